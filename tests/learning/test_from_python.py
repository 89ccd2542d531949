"""`steer_gym.train`, `Run` and `steer_gym.tune`."""

import json
import random
import shutil
from contextlib import closing
from types import SimpleNamespace
from typing import Annotated

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import steer_gym
from steer_gym import SteerGymError, load_policy, load_scenario
from steer_gym.learning import tuning
from steer_gym.learning.sb3 import learner
from steer_gym.learning.sb3.tensorboard_log import TensorBoardLog
from steer_gym.learning.storage.writer import RunWriter
from steer_gym.policies.sb3_files import load_sb3_model
from steer_gym.steering import AvoidObstacles, Blend, Pursue, Seek, Steering, Switch, Tune

SMALL = {"steps": 4096, "num_envs": 32, "validation": {"checks": 2, "episodes": 8}, "seeds": {"test_episodes": 8}}
EMPTY = {"obstacles": {"count": 0}, "world": {"time_limit": 10}}


def train(folder, scenario="Pursuit", **settings):
    return steer_gym.train(scenario, folder, **(SMALL | settings))


def validated(scenario, policy, episodes, metric="success_rate"):
    return steer_gym.evaluate(scenario, {"it": policy}, episodes, 1_000_000).policies["it"][metric]["value"]


def test_a_run_is_a_policy_and_can_be_extended(tmp_path, capsys):
    states = (random.getstate(), torch.get_rng_state().tolist())
    scenario = load_scenario(obstacles={"count": 3})
    trained = train(tmp_path, scenario, seed=np.int64(2), reward={"collision": -3}, plain=True, progress=False)
    assert (random.getstate(), torch.get_rng_state().tolist()) == states
    assert capsys.readouterr() == ("", "")
    assert (trained.scenario.obstacles.count, trained.scenario.reward.collision, trained.steps) == (3, -3, 4096)
    assert validated(trained.scenario, trained, 8, "reward") == pytest.approx(trained.best["mean_reward"])
    assert str(tmp_path) in trained.result.policies and load_policy(trained, scenario)
    steer_gym.export(trained, tmp_path / "policy.onnx")

    before = trained.history
    assert trained.extend(4096).steps == 8192 and trained.history[:3] == before
    assert "4,096 steps, success" in capsys.readouterr().err
    optimiser = load_sb3_model(tmp_path / "latest.zip").policy.optimizer
    assert {int(each["step"]) for each in optimiser.state.values()} == {8}
    rates = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("train/learning_rate")
    shares = [1 / 4, 2 / 4, 3 / 4, 1, 5 / 8, 6 / 8, 7 / 8, 1]  # of the run's length at that time
    assert [each.value for each in rates] == pytest.approx([0.015 * (1 - 0.9 * share) for share in shares])
    assert steer_gym.train(scenario, tmp_path, resume=True).history == trained.history


def test_the_command_trains_the_same_weights_and_extends_without_repeating_a_stage(cli, tmp_path, monkeypatch):
    (tmp_path / "recipe.toml").write_text(
        "plain = true\nnum_envs = 32\nvalidation = {checks = 2, episodes = 8}\nset.seeds.test_episodes = 8\n"
        "curriculum = [{until = 0.5, set.obstacles.count = 2}, {until = 1.0, set.obstacles.count = 5}]"
    )
    assert cli("train", "recipe.toml", "--out", "command", "--steps", 4096)[0] == 0
    steer_gym.train("recipe.toml", "python", steps=4096, resume=True)
    weights = (load_sb3_model(tmp_path / name / "latest.zip").policy for name in ("command", "python"))
    np.testing.assert_equal(*(each.parameters_to_vector() for each in weights))

    counts = []
    step = learner.SteerVecEnv.step_wait
    monkeypatch.setattr(
        learner.SteerVecEnv, "step_wait", lambda env: counts.append(env.scenario.obstacles.count) or step(env)
    )
    assert cli("train", "recipe.toml", "--out", "command", "--resume", "--steps", 16384)[0] == 0
    assert counts == [5] * ((16384 - 4096) // 32)
    assert cli("train", "recipe.toml", "--out", "command", "--resume")[0] == 0
    assert RunWriter(tmp_path / "command").record["steps"] == 16384


def test_several_seeds_give_several_runs(tmp_path):
    runs = train(tmp_path, seed=range(2), steps=1, plain=True)
    shutil.rmtree(tmp_path / "seed-1")
    (tmp_path / "seed-1").mkdir()  # as a kill leaves it
    assert [each.history for each in runs[:1]] == [steer_gym.train("Pursuit", tmp_path, resume=True)[0].history]
    assert [each.folder.name for each in runs] == ["seed-0", "seed-1"]
    assert runs[0].result.groups == {str(tmp_path): tuple(map(str, runs))}
    again = steer_gym.evaluate(runs[0].scenario, {"mine": tmp_path, "last": runs[1]})
    assert again.groups == {"mine": ("mine/seed-0", "mine/seed-1")}
    np.testing.assert_array_equal(again.episodes["mine/seed-1"]["path_length"], again.episodes["last"]["path_length"])


def logged(folder):
    """The last value under each TensorBoard tag."""
    events = EventAccumulator(str(folder)).Reload()
    return {tag: events.Scalars(tag)[-1].value for tag in events.Tags()["scalars"]}


def test_tensorboard_takes_any_outcome_and_term(tmp_path):
    episodes = [
        {"r": 9.0},  # from a checkpoint that recorded neither
        {"outcome": "success", "terms": {"near": 3.0}},
        {"outcome": "failure", "terms": {"near": 2.0}},
    ]
    with closing(TensorBoardLog(tmp_path, SimpleNamespace(ep_info_buffer=episodes))) as board:
        board.dump(1)
    rates = {"success": 0.5, "failure": 0.5, "collision": 0, "timeout": 0}
    assert logged(tmp_path) == {"reward_terms/near": 2.5} | {f"outcomes/{name}_rate": rates[name] for name in rates}


class Fragile(Steering):
    def get_steering(self, obs):
        if obs.batch > 2:  # so it passes the trial before training
            raise KeyError("lost")
        return obs.target_offset


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        (lambda observation: 1 / 0, "The teacher <lambda> failed.*ZeroDivisionError"),
        (lambda observation: [np.nan, 0], "The teacher <lambda> failed.*NaN"),
        (Fragile(), "The teacher Fragile failed. KeyError: 'lost'"),
    ],
)
def test_a_teacher_that_fails_is_named(tmp_path, teacher, message):
    with pytest.raises(SteerGymError, match=message):
        train(tmp_path, warm_start={"teacher": teacher})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"obstacle": {}}, "Did you mean 'obstacles'"),
        ({"seeds": [0, 1]}, r"seed=\[\.\.\.\]"),
        ({"steps": 0}, "steps"),
        ({"jobs": 0}, "jobs"),
    ],
)
def test_a_bad_keyword_is_named(tmp_path, settings, message):
    with pytest.raises(SteerGymError, match=message):
        train(tmp_path, **settings)


def test_another_objective_picks_checkpoints_and_parameters(tmp_path, capsys):
    shortest = {"objective": "-path_length"}
    trained = train(tmp_path, task=shortest)
    assert trained.best["objective_value"] == min(check["objective_value"] for check in trained.history)
    assert trained.best["objective_value"] == pytest.approx(validated("Pursuit", trained, 8, "path_length"))
    record = json.loads((tmp_path / "run.json").read_text())
    assert record["objective"] == "path_length"
    assert "path length" in capsys.readouterr().err
    tuned = steer_gym.tune("Pursuit", Lean(0.2), trials=8, episodes=10, task=shortest, **EMPTY)
    assert tuned.objective == "path_length" and tuned.after < tuned.before


class Lean(Steering):
    def __init__(self, gain: Annotated[float, Tune(0.01, 3.0)], bias=None):
        self.gain = gain
        self.bias = bias

    def get_steering(self, obs):
        return self.gain * obs.target_offset - obs.velocity


class Pooled(Lean):
    def get_steering(self, obs):
        return self.gain * obs.target_offset / np.linalg.norm(obs.target_offset) - obs.velocity  # no axis


class Averaged(steer_gym.Task):
    def reward(self, state):
        return {"pace": state.speed - state.speed.mean()}


def test_training_and_tuning_refuse_code_that_mixes_rows(tmp_path):
    rival = {"runners": {"policy": Pooled(3.0)}}
    for call, culprit in [
        (lambda: steer_gym.tune("Pursuit", Pooled(3.0)), "Pooled"),
        (lambda: steer_gym.tune("Pursuit", "reynolds", task={"type": Averaged}), "Averaged"),
        (lambda: train(tmp_path, task={"type": Averaged}), "Averaged"),
        (lambda: train(tmp_path, warm_start={"teacher": Pooled(3.0)}), "The teacher Pooled"),
        (lambda: train(tmp_path, "Tag", teams=rival), "teams.runners.policy"),
    ]:
        with pytest.raises(SteerGymError, match=f"{culprit}.* differently in a batch"):
            call()
    assert not list(tmp_path.iterdir())


def test_a_python_behaviour_is_tuned_and_left_unchanged():
    scenario = load_scenario(**EMPTY)
    start = Lean(0.05, bias=np.zeros(2))
    tuned = steer_gym.tune(scenario, start, trials=8, episodes=20)
    assert start.gain == 0.05 < tuned.behaviour.gain and tuned.behaviour.bias is start.bias
    assert validated(scenario, start, 40) == tuned.before < tuned.after == validated(scenario, tuned, 40)


def test_a_tuned_behaviour_saves_as_a_policy_file(tmp_path, monkeypatch):
    (tmp_path / "leaning.py").write_text(
        "from steer_gym.steering import Steering\n"
        "class Lean(Steering):\n"
        "    def __init__(self, gain=1.0, bias=None):\n"
        "        self.gain, self.bias = gain, bias\n"
        "    def get_steering(self, obs):\n"
        "        return self.gain * obs.target_offset\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    start = Blend([Pursue(), AvoidObstacles(), __import__("leaning").Lean(0.1)])
    tuned = steer_gym.tune("Pursuit", start, tmp_path / "tuned.toml", trials=8, episodes=20)
    assert tuned.behaviour.weights[0] == 1 != tuned.behaviour.weights[1]
    episodes = steer_gym.evaluate("Pursuit", {"object": tuned, "file": tmp_path / "tuned.toml"}, 10).episodes
    np.testing.assert_equal(episodes["object"], episodes["file"])


def test_what_cannot_be_tuned_or_saved_is_refused_before_the_search(tmp_path, monkeypatch):
    class Local(Lean):
        pass

    class Doubling(Lean):
        def __init__(self, gain):
            self.gain = 2 * gain

    class Renaming(Lean):
        def __init__(self, strength):
            self.gain = strength

    monkeypatch.setattr(tuning, "_search", None)
    for policy, message in (
        (Local(1.0), "Move the class to a module"),
        (Switch(lambda obs: obs.target_visible, Seek(), Pursue()), "cannot hold Switch's when"),
        (Doubling(1.0), "2.0 became 4.0"),
        (Renaming(1.0), r"self\.strength"),
        (lambda observation: [0, 0], "Only a scripted policy"),
    ):
        with pytest.raises(SteerGymError, match=message):
            steer_gym.tune("Pursuit", policy, tmp_path / "tuned.toml")
