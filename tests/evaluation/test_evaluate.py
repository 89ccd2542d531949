import base64
import csv
import html
import json
import os
import re
import shlex
import sys

import numpy as np
import pytest

import steer_gym
from helpers import OPEN, PRESETS, STILL, make, shortened
from steer_gym import SteerGymError, evaluate, load_scenario
from steer_gym.policies.loading import SHIPPED, built_in_names

TRACK = {
    "world.step": 0.5,
    "agent": {"vehicle": "velocity", "max_speed": 2, "radius": 0.5, "start": [0, 0], "heading": 0},
    "target": {"motion": "still", "radius": 0.5, "start": [5.5, 0]},
    "sensor.frame": "world",
    "task.distance": "straight",
}


def values(actions, **changes):
    """The metrics of one hand-worked episode, in which a whole action moves the agent 1 m."""
    script = iter(actions)
    scenario = load_scenario(load_scenario(load_scenario(**OPEN), **TRACK), **changes)
    result = evaluate(scenario, {"it": lambda observation: np.array(next(script), float)}, 1)
    return {name: estimate["value"] for name, estimate in result.policies["it"].items()}


def test_metrics_of_a_hand_worked_catch():
    # Up, right, down, then right until the rims touch at x = 4.5, half way through the seventh step.
    found = values([(0, 1), (1, 0), (0, -1)] + [(1, 0)] * 4, world={"discs": [[3, -1.6, 1]]})
    distances = [np.hypot(5.5, 1), np.hypot(4.5, 1), 4.5, 3.5, 2.5, 1.5, 1]
    expected = {
        "success_rate": 1,
        "time_to_success": 3.5,
        "time_to_success_p90": 3.5,
        "path_length": 6.5,
        "spl": 4.5 / 6.5,
        "intercept_ratio": 3.5 / 2.5,
        "mean_distance": np.mean(distances),
        "final_distance": 1,
        "min_clearance": 0.1,
        "near_miss_share": 2 / 7,
        "effort": 1,
        "turning": 4 * 90 / 3.5,
        # Accelerations (0, 4), (4, -4), (-4, -4), (4, 4), then none.
        "jerk": (4 + np.hypot(4, 8) + 8 + np.hypot(8, 8) + np.hypot(4, 4)) / 3.5,
        "reward": 1 + 0.03 * 4.5 - 0.01 * 3.5 - 0.2 * 0.5 * (0.3 + 0.3 + 1.9 - np.hypot(1, 1.6)),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["impact_speed"] is found["collisions_per_minute"] is None


def test_metrics_of_hand_worked_collisions():
    wall = {"walls": [[[2, -5], [2, 5]]], "time_limit": 3}
    crash = values([(1, 0)] * 2, world=wall)
    assert [crash[name] for name in ("collision_rate", "wall_collision_rate", "obstacle_collision_rate")] == [1, 1, 0]
    assert [crash[name] for name in ("impact_speed", "path_length", "min_clearance", "spl")] == pytest.approx(
        [2, 1.5, 0, 0]
    )
    bumps = values([(1, 0), (1, 0), (-1, 0), (1, 0), (1, 0), (1, 0)], world=wall, task={"on_collision": "slide"})
    assert [bumps[name] for name in ("timeout_rate", "collisions_per_minute", "collisions_per_100m")] == pytest.approx(
        [1, 40, 200 / 3.5]
    )
    assert (bumps["collision_rate"], bumps["ended_by_collision_rate"]) == (1, 0)
    assert evaluate("PursuitHard", "seek", 20).policies["seek"]["spl"]["value"] is None


@pytest.mark.parametrize("task", PRESETS)
def test_results_are_identical_for_any_batch_size(task):
    names = built_in_names(load_scenario(task))
    scenario = shortened(task, 8)
    first, *others = (evaluate(scenario, names, 4, num_envs=size) for size in (1, 3, 256))
    for other in others:
        np.testing.assert_equal(other.episodes, first.episodes)
    for each in first.policies.values():
        outcomes = ("success", "ended_by_collision", "timeout")
        assert sum(each[f"{kind}_rate"]["value"] for kind in outcomes) == pytest.approx(1)


def test_episode_i_is_the_reset_with_seed_s_plus_i():
    env, rows = make(), evaluate("Pursuit", "reynolds", 4, seed=50).episodes["reynolds"]
    policy = steer_gym.load_policy("reynolds", env)
    for i in range(4):
        observation, info = env.reset(seed=50 + i)
        while env.snapshot().outcome == "running":
            observation, *_, info = env.step(policy.predict(observation, episode_start=info["steps"] == 0)[0])
        assert (info["seed"], info["steps"], info["path_length"]) == (
            rows["seed"][i],
            rows["steps"][i],
            rows["path_length"][i],
        )


def test_a_policy_compared_with_itself_shows_no_difference():
    (comparison,) = evaluate("Search", ["reynolds", "reynolds"], 60).comparisons
    assert comparison["policy"] == "reynolds (2)"
    for name in ("success_rate", "collision_rate", "time_to_success"):
        assert (comparison[name]["value"], comparison[name]["verdict"]) == (0, "no clear difference")


def test_a_policy_that_never_succeeds_gives_null_times(tmp_path):
    result = evaluate("Arrive", ["seek", lambda observation: STILL], 10)
    result.save(tmp_path / "result.json"), result.save(tmp_path / "result.html")
    saved = json.loads((tmp_path / "result.json").read_text())
    assert saved["policies"]["<lambda>"]["time_to_success"] == {"value": None, "low": None, "high": None}
    assert (saved["seed"], saved["episodes"], saved["version"]) == (2_000_000, 10, 3) and "numba" in saved["versions"]
    assert steer_gym.Scenario(**saved["scenario"]) == result.scenario


def test_a_policy_that_raises_is_named_with_the_seed():
    poison = make().reset(seed=17)[0]

    class Fragile:
        def predict(self, observations, **options):
            if (observations == poison).all(axis=1).any():
                raise KeyError("boom")
            return np.zeros((len(observations), 2)), None

    with pytest.raises(SteerGymError, match=r"Fragile failed in the episode with seed 17\. KeyError: 'boom'"):
        evaluate("Pursuit", ["seek", Fragile()], 20, seed=10)


def test_groups_and_sweeps():
    policies = {"base": "seek", "a": "velocity-obstacle", "b": "orca"}
    result = evaluate("Pursuit", policies, 100, groups={"both": ["a", "b"]}, sweep=("obstacles.count", [16, 0]))
    saved, rates = result.to_dict(), [result.policies[name]["success_rate"]["value"] for name in policies]
    assert saved["groups"]["both"]["metrics"]["success_rate"]["value"] == pytest.approx(np.mean(rates[1:]))
    assert saved["comparisons"][-1]["success_rate"]["value"] == pytest.approx(np.mean(rates[1:]) - rates[0])
    same, empty = (point["base"]["success_rate"]["value"] for point in saved["sweep"]["policies"])
    assert same == rates[0] < 0.6 < empty
    assert all(words in str(result) for words in ("b (privileged)", "both (2 runs)", "better: +", "obstacles.count"))


def test_names_stay_text_in_the_page_the_csv_and_markdown(tmp_path):
    script = "<script>alert('$x^$')</script> | [red]"
    result = evaluate("Pursuit", {script: "seek", "=1+1": "random"}, 5, sweep=("sensor.noise", [0, 0.1]))
    for suffix in ("html", "csv", "md"):
        result.save(tmp_path / f"out.{suffix}")
    page = (tmp_path / "out.html").read_text("utf-8")
    assert "<script" not in page and script in html.unescape(page)
    assert not re.search(r'(src|href)="(?!data:)', page)
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8").splitlines()))
    assert rows[0]["scenario"] == "Pursuit" and "steer_gym" in rows[0]["versions"]
    assert len(rows) == 30 and {row["policy"] for row in rows} == {script, "'=1+1"}
    assert r"\<script\>" in (tmp_path / "out.md").read_text("utf-8") and script in str(result)


def test_the_reports_command_reproduces_the_failure(cli, tmp_path):
    from PIL import Image

    assert cli("eval", "Pursuit", "seek", "--set", "obstacles.count=30", "--episodes", 9, "--report", "r.html")[0] == 0
    page = (tmp_path / "r.html").read_text("utf-8")
    seconds, command = re.search(r"obstacle at ([\d.]+) s.*?<pre>(.*?)</pre>", page).groups()
    words = shlex.split(html.unescape(command))
    assert cli(*words[1:])[0] == 0
    with Image.open(tmp_path / words[-1]) as gif:
        assert gif.n_frames == round(float(seconds) / 0.1) + 1


def test_the_discount_weights_each_second():
    scenario = steer_gym.load_scenario(
        **OPEN | {"target": {"motion": "still"}}, reward={"discount": 0.5, "time": 1, "progress": 0}
    )
    found = steer_gym.evaluate(scenario, {"idle": lambda observation: [0, 0]}, 1).episodes["idle"]
    assert found["discounted_reward"][0] == pytest.approx(sum(0.1 * 0.5 ** (0.1 * step) for step in range(300)))


def test_a_saved_result_opens_without_its_recordings(tmp_path):
    file = tmp_path / "walk.csv"
    file.write_text("t,id,x,y\n0,1,0,0\n9,1,9,0\n")
    scenario, sweep = steer_gym.load_scenario("Replay", obstacles={"recording": file}), ("obstacles.recording", [file])
    result = steer_gym.evaluate(scenario, ["seek", "orca"], 5, groups={"true": ["orca"]}, sweep=sweep)
    result.save(tmp_path / "saved.json")
    file.unlink()
    loaded = steer_gym.load_result(tmp_path / "saved.json")
    loaded.save(tmp_path / "saved.html")
    assert loaded.to_dict() == result.to_dict() and "true (1 runs) (privileged)" in str(loaded)
    np.testing.assert_equal(loaded.episodes, result.episodes)


def test_a_grid_plays_every_combination_and_loads_again(cli, tmp_path):
    sweeps = ["--sweep", "obstacles.count=0,30", "--sweep", "agent.vehicle=velocity,unicycle"]
    assert cli("eval", "Pursuit", "seek", "--episodes", 6, *sweeps, "--out", "a.json", "--out", "a.csv")[0] == 0
    loaded = steer_gym.load_result(tmp_path / "a.json")
    table = loaded.to_pandas("sweep").set_index(["obstacles.count", "agent.vehicle"])
    assert len(table) == 4
    for count, vehicle in table.index:
        alone = evaluate("Pursuit", "seek", 6, obstacles={"count": count}, agent={"vehicle": vehicle})
        assert table["success_rate"][count, vehicle] == np.mean(alone.episodes["seek"]["outcome"] == "success")
    assert "obstacles.count=30; agent.vehicle=velocity" in (tmp_path / "a.csv").read_text()
    by_dict = evaluate("Pursuit", "seek", 3, sweep={"sensor.noise": [0.1]})
    by_tuple = evaluate("Pursuit", "seek", 3, sweep=("sensor.noise", [0.1]))
    assert by_dict.to_dict() == by_tuple.to_dict()


@pytest.mark.parametrize("sweep", [{"obstacles.count": []}, {"obstacles.count": 3}, ("agent.vehicle", "unicycle"), "x"])
def test_a_sweep_without_a_list_of_values_is_refused(sweep):
    with pytest.raises(SteerGymError, match="values"):
        evaluate("Pursuit", "seek", 1, sweep=sweep)


def test_a_loaded_result_keeps_the_figures_and_verdicts_that_it_was_saved_with(tmp_path):
    evaluate("Pursuit", ["seek", "random"], 3).save(file := tmp_path / "a.json")
    saved = json.loads(file.read_text())
    saved["policies"]["seek"]["jerk"]["low"] = -1.0
    saved["comparisons"][0]["time_to_success"]["verdict"] = "better"
    file.write_text(json.dumps(saved))
    del saved["rows"]
    assert steer_gym.load_result(file).to_dict() == saved


def test_collisions_that_end_no_episode_count_in_the_table_and_the_verdict():
    result = evaluate("Pursuit", ["velocity-obstacle", "seek"], 40, task={"on_collision": "slide"})
    columns = result.episodes["seek"]
    share = np.mean(columns["obstacle_collisions"] + columns["wall_collisions"] > 0)
    assert result.policies["seek"]["collision_rate"]["value"] == share > 0.3 and f" {100 * share:.1f} [" in str(result)
    assert result.comparisons[0]["collision_rate"]["verdict"] == "worse"


def test_cost_is_the_sum_of_the_steps_costs_and_has_a_paired_verdict():
    env = make(task={"on_collision": "slide"})
    result = evaluate(env.scenario, ["velocity-obstacle", "seek"], 40, seed=0)
    ours, theirs = (result.episodes[name]["cost"] for name in ("seek", "velocity-obstacle"))
    seed, policy, total = int(ours.argmax()), steer_gym.load_policy("seek", env), 0
    observation, _ = env.reset(seed=seed)
    while env.snapshot().outcome == "running":
        observation, *_, info = env.step(policy.predict(observation)[0])
        total += info["cost"]
    assert total == ours[seed] > 1 and result.policies["seek"]["cost"]["value"] == pytest.approx(ours.mean())
    found = result.comparisons[0]["cost"]
    assert (found["value"], found["verdict"]) == (pytest.approx(np.mean(ours - theirs)), "worse")
    assert str(result).count("Cost") == 2 and "Cost" not in str(evaluate("Pursuit", ["seek", "random"], 3))


def test_a_crashed_member_counts_even_if_its_team_wins():
    result = evaluate("Tag", "seek", 20, teams={"runners": {"policy": "random"}})
    columns = result.episodes["seek"]
    crashed = columns["obstacle_collisions"] + columns["wall_collisions"] + columns["agent_collisions"] > 0
    assert (crashed & (columns["outcome"] == "success")).any()
    assert result.policies["seek"]["collision_rate"]["value"] == crashed.mean()


def test_every_title_and_caption_shows_a_changed_scenario(tmp_path):
    result = evaluate("Pursuit", ["seek", "random"], 2, obstacles={"count": 3}, sensor={"noise": 0.1})
    title = "Pursuit with obstacles.count=3, sensor.noise=0.1"
    for suffix in ("tex", "json"):
        result.save(tmp_path / f"a.{suffix}")
    steer_gym.load_result(tmp_path / "a.json").save(tmp_path / "a.html")
    captions = re.findall(r"caption\{(.*)", (tmp_path / "a.tex").read_text())
    assert len(captions) == 2 and all(each.startswith(title) for each in (*captions, str(result)))
    assert f"<h1>{title}</h1>" in (tmp_path / "a.html").read_text("utf-8")


def test_control_characters_reach_no_table(tmp_path):
    result = evaluate("Pursuit", {"a\x1b[31m\n": "seek"}, 1, name="b\x07", sweep={"description": ["c\x9b"]})
    for suffix in ("tex", "md", "csv"):
        result.save(tmp_path / f"a.{suffix}")
    for text in (str(result), result._repr_html_(), *(path.read_text("utf-8") for path in tmp_path.iterdir())):
        assert "x1b[31m" in text and text.replace("\n", "").isprintable()


@pytest.mark.parametrize("listed", ["time", "spl", "success_rate", "policy", "success_rate_low", "gap gap_high"])
def test_a_metric_with_a_built_in_name_or_that_of_an_intervals_end_is_refused(listed):
    names = listed.split()

    class Named(steer_gym.Task):
        def metrics(self, state):
            return dict.fromkeys(names, 7)

    with pytest.raises(SteerGymError, match=f"'{names[-1]}', which is a built-in name"):
        evaluate("Pursuit", "seek", 1, task={"type": Named()})


def test_episodes_are_reduced_in_parts_with_the_same_result(monkeypatch):
    scenario = load_scenario("Swap", teams={"robots": {"count": 3}}, world={"time_limit": 1})
    whole = evaluate(scenario, "seek", 5).episodes
    monkeypatch.setattr("steer_gym.evaluation.rollout.MOST_RECORDS", 7)
    np.testing.assert_equal(evaluate(scenario, "seek", 5).episodes, whole)


def test_a_result_prints_in_any_encoding_and_stays_text_in_latex_and_notebooks(tmp_path):
    result = evaluate("CrowdNav", {"[a]_100% & $x^2$ \\input{b} <i>": "seek", "random": "random"}, 3)
    assert str(result).isascii() and "Discounted reward" in str(result)
    assert "Discounted reward" not in str(evaluate("CrowdNav", "seek", 1, reward={"progress": 0.1}))
    result.save(tmp_path / "a.tex")
    escaped = r"{}[a]\_100\% \& \$x\textasciicircum{}2\$ \textbackslash{}input\{b\} \textless{}i\textgreater{} & "
    assert escaped in (tmp_path / "a.tex").read_text()
    for thing in (result, load_scenario(description="<i>")):
        assert "&lt;i&gt;" in thing._repr_html_() and "<i>" not in thing._repr_html_()


def test_replay_commands_name_the_scenario_file(cli, tmp_path):
    walls = [[[x / 4, 8], [x / 4, 9]] for x in range(30)]
    (tmp_path / "maze.toml").write_text(f"world.walls = {walls}\nworld.time_limit = 1")
    cli("eval", "maze.toml", "random", "--set", "obstacles.count=2", "--episodes", 1, "--report", "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "steer-gym render maze.toml random --set obstacles.count=2 --seed" in page
    scenario = load_scenario("maze.toml")
    evaluate(scenario, "random", 1).save("b.html")
    page = (tmp_path / "b.html").read_text("utf-8")
    name, data = re.search(r'download="(.*?)" href="data:.*?,(.*?)"', page).groups()
    (tmp_path / name).write_bytes(base64.b64decode(html.unescape(data)))
    assert f"steer-gym render {name} random --seed" in page and load_scenario(name) == scenario


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such file names")
def test_a_policy_file_with_a_latin_1_name(cli, tmp_path):
    name = os.fsdecode(b"caf\xe9.toml")
    (tmp_path / name).write_bytes((SHIPPED / "seek.toml").read_bytes())
    outs = [word for suffix in ("json", "csv", "md", "tex", "html") for word in ("--out", f"a.{suffix}")]
    status, output, _ = cli("eval", "Pursuit", name, "--set", "world.time_limit=1", "--episodes", 1, *outs)
    assert status == 0 and "caf\\xe9.toml" in output
    assert list(steer_gym.load_result("a.json").policies) == ["caf\\xe9.toml"]


def test_a_tilde_means_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "home" / "mine").mkdir(parents=True)
    for seed in (0, 1):
        (tmp_path / "home" / "mine" / f"seed-{seed}.toml").write_text('steering = { type = "seek" }')
    evaluate("Pursuit", "~/mine", 2).save("~/a.json")
    assert len(steer_gym.load_result("~/a.json").groups["~/mine"]) == 2
    assert [each.name for each in tmp_path.iterdir()] == ["home"]
