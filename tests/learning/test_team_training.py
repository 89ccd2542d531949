"""Training one team against given opponents, and every team by self-play."""

import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import steer_gym
from bare_training import carry_out, planned
from own_maps import room, saved
from steer_gym import SteerGymError, load_policy, load_scenario
from steer_gym.envs.sb3 import SteerVecEnv
from steer_gym.learning.recipe import load_recipe
from steer_gym.learning.reporting import comparison
from steer_gym.learning.sb3 import self_play
from steer_gym.learning.scoring import baselines
from steer_gym.learning.storage.copies import opponent_files
from steer_gym.learning.storage.writer import RunWriter

GAME = """
extends = "Tag"
world.time_limit = 2.0
seeds.test_episodes = 2
teams.chasers.policy = "reynolds"
teams.runners = { policy = "reynolds", task.duration = 2.0 }
"""
RECIPE = """
scenario = "game.toml"
plain = true
steps = 256
num_envs = 4
network.layers = [8]
hyperparameters = { n_steps = 8, batch_size = 32 }
validation = { checks = 2, episodes = 2 }
"""
TEAMS = ("chasers", "runners")


@pytest.fixture(autouse=True)
def game(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(baselines, "BASELINES", ("reynolds",))
    monkeypatch.setattr(comparison, "save_curve", lambda *arguments: arguments[-1].touch())
    Path("game.toml").write_text(GAME)
    Path("recipe.toml").write_text(RECIPE)


def train(out, **settings):
    return steer_gym.train("recipe.toml", out, progress=False, **settings)


def reward(scenario, policy, **sections):
    return steer_gym.evaluate(scenario, {"it": policy}, 2, 1_000_000, **sections).policies["it"]["reward"]["value"]


def test_the_defaults_give_a_team_about_as_many_rows_as_a_lone_agent():
    for name in ("Swap", "Tag", "Flock"):
        recipe, scenario = load_recipe(name, {})
        assert 256 <= recipe.num_envs * scenario.agents < 300 and recipe.validation.episodes < 500
    assert load_recipe("Flock", {"num_envs": 64})[0].num_envs == 64


def test_a_run_is_an_opponent_and_the_next_one_outlives_it(cli):
    assert cli("train", "recipe.toml", "--team", "runners", "--out", "runner")[0] == 0
    assert cli("train", "recipe.toml", "--set", "teams.runners.policy=runner", "--out", "chasers")[0] == 0
    best = RunWriter(Path("chasers")).record["best"]["mean_reward"]
    against = {
        name: reward("game.toml", "chasers", **{"teams.runners.policy": name}) for name in ("runner", "reynolds")
    }
    assert against["runner"] == pytest.approx(best) != against["reynolds"]
    assert (
        "started with team = 'runners'"
        in cli("train", "recipe.toml", "--team", "chasers", "--out", "runner", "--resume")[2]
    )

    shutil.copy("chasers/policy.npz", "runner/policy.npz")  # as if it had been trained further
    again = ["train", "recipe.toml", "--set", "teams.runners.policy=runner", "--out", "chasers", "--resume"]
    assert "set teams.runners.policy to chasers" in cli(*again)[2]
    assert cli("train", "recipe.toml", "--out", "chasers", "--resume")[0] == 0
    shutil.rmtree("runner")
    assert cli(*again, "--steps", 512)[0] == 0 and RunWriter(Path("chasers")).record["steps"] >= 512
    moved = Path("chasers").rename("moved")
    assert reward(moved / "scenario.toml", moved) == pytest.approx(RunWriter(moved).record["best"]["mean_reward"])
    (moved / "opponent-runners.npz").unlink()
    status, _, error = cli("eval", "moved/scenario.toml", "moved")
    assert status == 2 and "teams.runners.policy" in error and "opponent-runners.npz" in error


def test_teams_train_with_own_tasks_a_map_randomisation_and_a_teacher(tmp_path):
    for module, block in (("herding", "gap"), ("hiding", "fear")):
        (tmp_path / f"{module}.py").write_text(
            f"import steer_gym\nclass Own(steer_gym.Task):\n"
            f"    def observe(self, state): return {{'{block}': state.target_distance / 30}}\n"
            f"    def reward(self, state): return {{'{block}': state.speed / 100}}\n"
        )
    changes = {
        "world.map": saved(room(16, 16, (7, 4, 8, 12), cell=0.5), tmp_path),
        "obstacles.count": 2,
        "randomize": {"teams.runners.agent.max_acceleration": [4, 8]},
        "teams": {"chasers.task.type": "herding:Own", "runners.task.type": "hiding:Own"},
    }
    trained = train("run", warm_start={"teacher": "reynolds", "steps": 1}, **changes)
    rows = trained.extend(100, progress=False).result.episodes["run"]
    assert (
        trained.steps >= 356
        and rows["reward_gap"].all()
        and len(set(rows["teams.runners.agent.max_acceleration"])) == 2
    )
    for name in ("herding.py", "hiding.py", "map.yaml"):
        Path(name).unlink()
    assert {"herding.py", "hiding.py"} <= {path.name for path in trained.folder.iterdir()}
    assert reward("run/scenario.toml", "run") == pytest.approx(trained.best["mean_reward"])
    assert steer_gym.train("run/recipe.toml", "run", resume=True, progress=False).history == trained.history


def test_an_opponent_that_was_a_python_object_is_asked_for_again():
    trained = train("run", teams={"runners": {"policy": lambda observation: [1.0, 0.0]}})
    assert reward(trained.scenario, trained) == pytest.approx(trained.best["mean_reward"])
    with pytest.raises(SteerGymError, match=r"teams.runners.policy: <lambda> was an object in Python"):
        reward("run/scenario.toml", trained)


def test_self_play_takes_turns_against_the_pool_and_gives_a_policy_for_either_team(monkeypatch, cli):
    turns, set_policy = [], SteerVecEnv._set_policy

    def spy(env, team, lineup):
        turns.append((env.scenario.team, lineup.sources, RunWriter(Path("both", team)).pool()))
        set_policy(env, team, lineup)

    monkeypatch.setattr(SteerVecEnv, "_set_policy", spy)
    both = train("both", self_play=True).extend(256, progress=False)
    assert [team for team, *_ in turns[:4]] == [*TEAMS, *TEAMS]
    assert all(sources[:2] == ["reynolds", past[-1]] and set(sources[1:]) == set(past) for _, sources, past in turns)
    assert both.folder == both.of_team("runners").folder == Path("both")
    for team in TEAMS:
        side = both.of_team(team)
        assert side.steps >= 512 and side.best == side.history[-1] and side.result.scenario.team == team
        assert [int(path.stem) for path in RunWriter(Path("both", team)).pool()] == [
            each["steps"] for each in side.history
        ]
        assert reward("both/scenario.toml", both, team=team) == pytest.approx(side.best["mean_reward"])
        assert steer_gym.load_result(f"both/results-{team}.json").policies == side.result.policies
        assert cli("export", "both", "--team", team, "--out", "side.onnx")[0] == 0
        observations = steer_gym.make_sb3_env(
            "game.toml", 2, team=team, teams={name: {"policy": both} for name in TEAMS}
        ).reset()
        exported = onnxruntime.InferenceSession("side.onnx").run(None, {"observation": observations})[0]
        np.testing.assert_allclose(exported, load_policy(both, side.scenario).predict(observations)[0], atol=1e-5)

    for call, message in [
        (lambda: train("both", self_play=True), "both already holds a run. Add --resume"),
        (lambda: train("both"), "already holds self-play"),
        (lambda: train("both", resume=True, seed=[0, 1]), "a run with one seed"),
        (lambda: train("both/runners", resume=True), "one side of the self-play in both"),
        (lambda: train(".", self_play=True), "not empty"),
        (lambda: train("new", scripted_share=1), "scripted_share needs self_play"),
        (lambda: steer_gym.train("Swap", "new", self_play=True), "two teams or more, but Swap has only robots"),
        (lambda: steer_gym.train("Pursuit", "new", self_play=True), "has none"),
        (lambda: load_policy(both, "Pursuit"), "policies for the teams chasers, runners"),
        (lambda: both.of_team("runner"), "Did you mean 'runners'"),
    ]:
        with pytest.raises(SteerGymError, match=message):
            call()
    assert not Path("new").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")
@pytest.mark.slow
def test_self_play_goes_on_after_a_kill(cli):
    Path("recipe.toml").write_text(RECIPE.replace("checks = 2", "checks = 8").replace("256", "1024"))
    command, sides = ["train", "recipe.toml", "--out", "both"], [RunWriter(Path("both", team)) for team in TEAMS]
    with subprocess.Popen(
        [sys.executable, "-m", "steer_gym", *command, "--self-play"], stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and not (sides[1].exists and sides[1].record["steps"]):
            time.sleep(0.01)
        process.kill()
    before = [side.record for side in sides]
    assert process.returncode == -signal.SIGKILL and not any(record["finished"] for record in before)
    sides[1].pool()[-1].unlink()  # as if the kill had come just after the checkpoint
    assert cli(*command, "--resume")[0] == 0
    for side, old in zip(sides, before, strict=True):
        history = side.record["history"]
        assert side.record["finished"] and history[: len(old["history"])] == old["history"]
        assert [check["steps"] // 128 for check in history] == list(range(9))
        assert len(side.pool()) >= 8 and int(side.pool()[-1].stem) == history[-1]["steps"]


def test_self_play_that_was_killed_before_a_side_was_made_gives_it_the_same_recipe():
    small = {"steps": 64, "num_envs": 2, "validation": {"checks": 1, "episodes": 2}, "hyperparameters.batch_size": 64}
    steer_gym.train("game.toml", "both", self_play=True, team="runners", reward={"time": -0.5}, progress=False, **small)
    before = {name: Path("both/chasers", name).read_text() for name in ("recipe.toml", "scenario.toml")}
    shutil.rmtree("both/chasers")
    assert steer_gym.train("game.toml", "both", resume=True, progress=False).scenario.team == "runners"
    assert {name: Path("both/chasers", name).read_text() for name in before} == before
    assert "ring = true" in before["recipe.toml"]


@pytest.mark.parametrize(("text", "is_copied"), [('"Seek"  # type = "a:b"', True), ("'''own:Seek'''", False)])
def test_a_policy_file_is_copied_unless_it_names_a_module(text, is_copied):
    Path("rival.toml").write_text(f'[steering]\ntype = "Blend"\n[[steering.parts]]\n"type" = {text}')
    assert bool(opponent_files(load_scenario("game.toml", **{"teams.runners.policy": "rival.toml"}))) == is_copied


@pytest.mark.parametrize("algorithm", ["dqn", "recurrent-ppo"])
def test_other_algorithms_play_themselves_on_workers(algorithm):
    changes = {"algorithm": algorithm, "self_play": True, "steps": 64}
    if algorithm == "dqn":
        changes["hyperparameters"] = {"buffer_size": 200, "learning_starts": 10}
    plan = planned("recipe.toml", "both", changes)
    with ThreadPoolExecutor(1) as executor:
        carry_out(plan, executor)
    for (job,) in plan.values():
        record = job.run.record
        assert record["finished"] and len(job.run.pool()) == len(record["history"])
        assert reward(job.scenario, "both") == pytest.approx(record["best"]["mean_reward"])


def test_the_same_seed_plays_the_same_match():
    weights = []
    for name in "ab":
        carry_out(planned("recipe.toml", name, {"self_play": True}))
        # A header holds the CPU time.
        weights.append([dict(np.load(Path(name, team, "policy.npz")), header=None) for team in TEAMS])
    np.testing.assert_equal(*weights)


def test_each_world_meets_its_own_opponent_as_it_would_alone():
    scenario = load_scenario("game.toml", team="runners")
    sources, choices = ["random", "reynolds", "orca"], np.array([2, 0, 1, 0])
    sources[2] = load_policy("orca", "Swap")  # it reads the true state

    def seen(policy):
        envs = steer_gym.make_sb3_env(scenario, 4, seed=0, teams={"chasers": {"policy": policy}})
        envs.reset()
        return np.array([envs.step(np.zeros((4, 2)))[0] for _ in range(45)])  # more than two episodes

    alone = [seen(source) for source in sources]
    together = seen(self_play.Lineup(scenario.of_team("chasers"), sources, choices))
    for world, choice in enumerate(choices):
        assert [np.array_equal(together[:, world], each[:, world]) for each in alone] == list(np.arange(3) == choice)


def test_the_shares_of_the_opponents(monkeypatch):
    monkeypatch.setattr(self_play, "Lineup", lambda scenario, sources, choices: [sources[each] for each in choices])
    generator, scenario = np.random.default_rng(0), load_scenario("game.toml")

    def shares(past):
        met = [each for _ in range(300) for each in self_play.draw_opponents(scenario, past, 0.2, 50, generator)]
        return [met.count(each) / len(met) for each in ("reynolds", *past)]

    assert shares(list("abcdefghz")) == pytest.approx([0.2, *[0.05] * 8, 0.4], abs=0.015)
    assert shares(["z"]) == pytest.approx([0.2, 0.8], abs=0.015) and shares([]) == [1]
