"""Teams in evaluate, rollout, render, tune and inspect, and cross-play."""

import html
import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from helpers import FROZEN, place
from own_teams import PEEKING
from steer_gym import Task, evaluate, load_policy, load_result, load_scenario, rollout, tune
from steer_gym.evaluation.frames import viewer_for
from steer_gym.render import palette
from steer_gym.steering import Flee, Seek

SHORT = {"world.time_limit": 5, "teams.runners": {"policy": "reynolds", "task.duration": 5}}
SHORT_WORDS = [
    *("--set", "world.time_limit=5"),
    *("--set", "teams.runners.task.duration=5"),
    *("--set", "teams.runners.policy=reynolds"),
]


@pytest.fixture(scope="module")
def tag():
    return load_scenario("Tag", **SHORT)


def stand(observation):
    return [0.0, 0.0]


def test_each_cell_of_cross_play_is_that_pair_evaluated_alone(tag):
    runners = {"still": stand, "orca": PEEKING, "flee": Flee()}
    result = evaluate(tag, ["seek", "reynolds"], 6, against=runners)
    table = result.to_pandas("cross-play")
    assert table.columns.tolist() == ["still", "orca (privileged)", "flee"] and table.stack().nunique() > 2
    for column, (runner, episodes) in enumerate(zip(runners.values(), result.sweep.episodes, strict=True)):
        alone = evaluate(tag, ["seek", "reynolds"], 6, teams={"runners": {"policy": runner}})
        np.testing.assert_equal(episodes, alone.episodes)
        assert table.iloc[:, column].tolist() == alone.to_pandas()["success_rate"].tolist()
    np.testing.assert_equal(result.episodes, result.sweep.episodes[0])
    assert "chasers against runners driven by still" in str(result)


def test_cross_play_goes_with_a_sweep(tag):
    result = evaluate(tag, "seek", 3, against=["random", "seek"], sweep={"teams.chasers.count": [1, 4]})
    assert result.to_pandas("cross-play").index.tolist() == [("1", "seek"), ("4", "seek")]
    assert [each["seek"]["agents"][0] for each in result.sweep.episodes] == [1, 1, 4, 4]


def test_one_command_makes_the_table_and_every_file_marks_a_privileged_opponent(cli, tmp_path):
    files = [f"a.{suffix}" for suffix in ("json", "csv", "tex", "md")]
    outs = [word for file in files for word in ("--out", file)]
    words = ["Tag", "random", "--team", "runners", "--against", f"seek,{PEEKING}", "--episodes", 3, *SHORT_WORDS]
    status, printed, _ = cli("eval", *words, *outs)
    assert status == 0 and "runners in rows against chasers in columns" in printed
    loaded = load_result(tmp_path / "a.json")
    loaded.save(tmp_path / "a.html")
    for text in (printed, str(loaded), *((tmp_path / name).read_text("utf-8") for name in ("a.tex", "a.md", "a.html"))):
        assert "peeking (privileged)" in text and "seek (privileged)" not in text
    stored = json.loads((tmp_path / "a.json").read_text())
    assert stored["sweep"]["opponents"][1] == {"chasers": {"policy": PEEKING, "privileged": True}}
    assert stored["opponents"] == {"chasers": {"policy": "seek", "privileged": False}}
    for rows in (pd.read_csv(tmp_path / "a.csv"), loaded.to_pandas("sweep")):
        assert set(zip(rows["opponents"], rows["privileged_opponent"], strict=True)) == {
            ("chasers=seek", False),
            (f"chasers={PEEKING}", True),
        }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        *(
            ([*command, "--team", "runner"], "no team 'runner'. Did you mean 'runners'")
            for command in (
                ["eval", "Tag", "seek"],
                ["render", "Tag", "seek", "--out", "a.gif"],
                ["tune", "Tag", "reynolds", "--out", "a.toml"],
                ["play", "Tag"],
                ["inspect", "Tag"],
            )
        ),
        (["eval", "Tag", "seek", "--team", "x"], "Choose from: chasers, runners"),
        (["eval", "Pursuit", "seek", "--team", "x"], "has no teams"),
        (["eval", "Swap", "seek", "--against", "seek"], "needs a second team"),
        (["eval", "Tag", "seek", "--against", "sek"], "teams.runners.policy: 'sek' is not"),
        (["eval", "Tag", "seek", "--against", "seek", "--sweep", "teams.runners.policy=seek"], "not both"),
    ],
)
def test_mistakes_are_named(cli, words, message):
    status, _, error = cli(*words)
    assert status == 2 and message in error


def test_a_function_a_model_and_a_behaviour_drive_a_team_alike():
    import torch
    from stable_baselines3.common.policies import ActorCriticPolicy

    scenario = load_scenario("Swap", teams={"robots": {"count": 3}}, world={"time_limit": 2})
    seek = load_policy(Seek(), scenario)
    spaces = seek.layout.space(), seek.actions.space()
    model = ActorCriticPolicy(*spaces, lambda progress: 0.0, net_arch=[], ortho_init=False)
    # Mostly straight ahead: near a standstill, the heading would magnify the rounding that differs by batch size.
    weights = np.random.default_rng(0).normal(0, 0.005, (2, seek.layout.size))
    model.action_net.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor([0.3, 0.0])})
    for whole, function in (
        (Seek(), lambda observation: seek.predict(observation)[0]),
        (model, lambda observation: model.predict(observation, deterministic=True)[0]),
    ):
        found = evaluate(scenario, {"whole": whole, "function": function}, 3).to_pandas()
        assert found["path_length"]["whole"] > 0.01
        for name in ("path_length", "spacing", "reward"):
            assert found[name]["function"] == pytest.approx(found[name]["whole"], rel=1e-4, abs=1e-6)


def test_a_run_drives_a_team_as_it_does_when_that_team_is_the_opponent():
    run = FROZEN / "version-1" / "run"
    teams = {"own_side": {"count": 2, "policy": run}, "idlers": {"policy": stand, "task.goal": "none"}}
    scenario = load_scenario(run / "scenario.toml", teams=teams, world={"time_limit": 2})
    driving, watching = rollout(scenario, run, 1), rollout(scenario, stand, 1, team="idlers")
    assert [state.members for state in driving.states] == [
        state.members for state in watching.states[: driving.steps + 1]
    ]
    assert evaluate(scenario, run, 2, 0).episodes[str(run)]["reward"][1] == pytest.approx(driving.rewards.sum() / 2)
    assert driving.states[-1].members[1].body.position != driving.states[0].members[1].body.position


def test_an_episode_has_every_agent(tag, tmp_path):
    episode = rollout(tag, "random", 3, team="chasers", obstacles={"count": 30}, teams={"runners.policy": stand})
    episode.save(tmp_path / "a.csv")
    rows = pd.read_csv(tmp_path / "a.csv")
    pd.testing.assert_frame_equal(rows, episode.to_pandas(), check_dtype=False)
    assert rows["agent"].tolist() == ["chasers_0", "chasers_1", "chasers_2", "runners_0"] * (episode.steps + 1)
    assert (rows["x"] + 1j * rows["y"]).tolist() == pytest.approx(
        [place(member.body) for state in episode.states for member in state.members]
    )
    chasers = rows[rows["team"] == "chasers"].groupby("agent")
    lengths = chasers["outcome"].agg(lambda outcomes: (outcomes == "running").sum())
    assert lengths.nunique() > 1 and chasers["action_0"].count().tolist() == lengths.tolist()
    scored = evaluate(episode.scenario, "random", 1, 3).episodes["random"]
    crashes = rows.query("outcome == 'collision' and team == 'chasers'")
    assert np.hypot(crashes["x"] - scored["collision_x"][0], crashes["y"] - scored["collision_y"][0]).min() < 1e-9
    assert (scored["outcome"][0], scored["reward"][0]) == (
        episode.outcome,
        pytest.approx(chasers["reward"].sum().mean()),
    )


class Gather(Task):
    def reward(self, state):
        return {"pace": state.speed * state.dt}

    def metrics(self, state):
        return {"number": state.number}


def test_a_task_a_map_and_draws_work_with_teams(cli, tmp_path):
    cells = np.full((40, 60), 255, np.uint8)
    cells[:25, 30] = 0
    Image.fromarray(cells).save(tmp_path / "room.png")
    (tmp_path / "room.toml").write_text(
        '[world]\nmap = "room.png"\nresolution = 0.25\ntime_limit = 3\n[target]\nmotion = "still"\nmin_distance = 3\n'
        f'[obstacles]\ncount = 2\n[randomize]\n"agent.max_speed" = [1, 2]\n[task]\ngoal = "reach"\n'
        f'[teams.walkers]\ncount = 3\ntarget = "own"\ntask.type = "{__name__}:Gather"\n'
        "[teams.carts]\ncount = 2\nagent.radius = 0.6\n"
    )
    columns = evaluate("room.toml", "reynolds", 3, 0).episodes["reynolds"]
    assert columns["number"].tolist() == [1, 1, 1] and len(set(columns["agent.max_speed"])) == 3
    episode = rollout("room.toml", "reynolds", 2)
    assert episode.reward_terms["reward_pace"].sum() / 3 == pytest.approx(columns["reward_pace"][2])
    assert episode.to_pandas().query("team == 'walkers'").eval("sqrt(vx ** 2 + vy ** 2)").max() == pytest.approx(
        columns["agent.max_speed"][2], rel=0.05
    )
    tuned = tune("room.toml", "reynolds", trials=2, episodes=2, progress=False)
    assert tuned.objective == "reward" and tuned.after >= tuned.before > 0
    assert cli("render", "room.toml", "reynolds", "--team", "carts", "--out", "a.png")[0] == 0
    areas = [json.loads(cli("inspect", "room.toml", "--json", *words)[1]) for words in ([], ["--team", "carts"])]
    assert areas[1]["reachable_area"] < areas[0]["reachable_area"]


def test_a_replays_command_keeps_the_team_and_the_opponent(cli, tmp_path):
    words = ["Tag", "seek", "--team", "runners", "--against", PEEKING, "--episodes", 2, *SHORT_WORDS]
    assert cli("eval", *words, "--report", "a.html")[0] == 0
    page = html.unescape((tmp_path / "a.html").read_text("utf-8"))
    time, command = re.search(r" at ([\d.]+) s, and .*?<pre>steer-gym (.*?)</pre>", page).groups()
    assert "--team runners" in command and f'teams.chasers.policy="{PEEKING}"' in command
    assert cli(*shlex.split(command), "--size", 160)[0] == 0
    (gif,) = tmp_path.glob("seed-*.gif")
    with Image.open(gif) as video:
        assert video.n_frames == round(float(time) / 0.1) + 1


def test_a_teams_replay_ends_where_it_lost(tmp_path):
    robots = {"count": 5, "spread": 3.5, "agent": {"radius": 1.9}}
    scenario = load_scenario("Swap", teams={"robots": robots}, world={"time_limit": 8, "walled": False})
    evaluate(scenario, "random", 1, 0).save(tmp_path / "a.html")
    episode = rollout(scenario, "random", 0)
    first = episode.to_pandas().query("outcome == 'collision'")["time"].min()
    assert first < episode.states[-1].time
    assert f"Hit another agent at {first:g} s" in (tmp_path / "a.html").read_text("utf-8")


def test_teams_have_their_colours_and_the_legend_marks_a_privileged_opponent(tag):
    scenario = load_scenario(tag, teams={"runners.policy": PEEKING})
    viewer, state = viewer_for("seek", load_policy("seek", scenario), 800), rollout(scenario, "seek").states[0]
    picture = viewer.picture(state)
    assert viewer.legend.drivers == {"runners": f"{PEEKING} (privileged)"}
    for member in state.members:
        x, y = viewer.painter.to_screen(place(member.body) + 0.22j * np.exp(1j * member.heading))
        colour = {"chasers": palette.BLUE, "runners": palette.ORANGE}[member.team]
        assert f"#{bytes(picture[round(y), round(x)]).hex().upper()}" == colour
