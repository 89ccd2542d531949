"""Each mistake in a task gets one message that names the class, the method and the key."""

import threading

import gymnasium as gym
import numpy as np
import pytest

import steer_gym
from helpers import STILL, make, random_episode
from own_tasks import Escort, task_with
from steer_gym import SteerGymError


def play(task, **sections):
    steer_gym.rollout("Pursuit", lambda observation: STILL, 0, task=task, **sections).save("episode.png")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("method", ["start", "reset", "reward", "outcome", "metrics", "observe", "draw"])
def test_a_method_that_raises_is_named_with_its_line(method):
    with pytest.raises(SteerGymError, match=rf"^Mine.{method} raised KeyError: 'lost' .*test_mistakes.py, line \d+"):
        play(task_with(**{method: lambda state: {}["lost"]}))


@pytest.mark.parametrize(
    ("method", "function", "message"),
    [
        ("reward", lambda state: state.time, "must return a dict"),
        ("observe", lambda state: None, "must return a dict"),
        ("reward", lambda state: {"a": state.position}, r"'a' must have the shape \(batch,\)"),
        ("reward", lambda state: {"a": state.time[:, None]}, r"'a' must have the shape \(batch,\)"),
        ("reward", lambda state: {"a": np.linalg.norm(state.position)}, "'a' must have the shape"),
        ("metrics", lambda state: {"a": state.position[0]}, "'a' must have the shape"),
        ("outcome", lambda state: {"failure": state.position > 0}, "'failure' must have the shape"),
        ("observe", lambda state: {"a": state.position.T}, "'a' must have the shape"),
        ("observe", lambda state: {"a": np.ones((state.batch, 1 + state.steps[0] // 3))}, "'a' must have the shape"),
        ("start", lambda state: {"position": state.time}, r"'position' must have the shape \(batch, 2\)"),
        ("reward", lambda state: {"a": "much"}, "'a' must be an array of real numbers"),
        ("observe", lambda state: {"a": state.time * 1j}, "'a' must be an array of real numbers"),
        ("observe", lambda state: {"a": [state.time, 1]}, "'a' must be an array of real numbers"),
        ("outcome", lambda state: {"success": state.time}, "'success' must hold booleans"),
        *(
            (method, lambda state, bad=bad: {"a": np.where(state.steps == 3, bad, 0)}, "'a' holds NaN, infinity")
            for method in ("reward", "metrics", "observe")
            for bad in (np.nan, -np.inf)
        ),
        ("start", lambda state: {"heading": np.nan}, "'heading' holds NaN"),
        ("reward", lambda state: {"a": 1} if state.steps[0] > 2 else {}, "'a' comes and goes"),
        ("outcome", lambda state: {"fail": True}, "'fail'.*Did you mean 'failure'"),
        ("start", lambda state: {"pos": (0, 0)}, "'pos'.*Did you mean 'position'"),
        ("reward", lambda state: {"a b": 1}, "'a b', but a key must be a word"),
        ("metrics", lambda state: {3: 1}, "3, but a key must be a word"),
        ("reward", lambda state: {"a": state.positon}, "no 'positon'. Did you mean 'position'"),
        ("reward", lambda state: state.position.fill(0), "read-only"),
        ("reward", lambda state: setattr(state, "position", 0), "read-only"),
        ("reward", lambda state: state.memory("m", np.zeros(2)), "the memory 'm' must start as"),
    ],
)
def test_a_bad_result_is_named(method, function, message):
    with pytest.raises(SteerGymError, match=f"^Mine.{method}.*{message}"):
        play(task_with(**{method: function}))


def test_no_built_in_name_can_be_reused():
    env = make(sensor={"pose": True, "clock": True, "neighbours": 1, "sight": 9, "frame": "world"})
    info, result = random_episode(env, 0)[-1][-1], steer_gym.evaluate("Pursuit", "seek", 1)
    taken = {
        "observe": [*env.layout.blocks, "dt", "memory", "ray_hit"],
        "reward": [key.removeprefix("reward_") for key in info if key.startswith("reward_")] + ["failure"],
        "metrics": [*info, *result.policies["seek"], *result.episodes["seek"], "failure_rate", "policy", "episode"],
    }
    for method, keys in taken.items():
        for key in set(keys) - {"cost"}:  # a metric of that name is the step's cost
            with pytest.raises(SteerGymError, match=f"^Mine.{method} returned the key '{key}', which is a built-in"):
                steer_gym.evaluate("Pursuit", "seek", 1, task=task_with(**{method: lambda state, key=key: {key: 0}}))


def test_a_part_that_the_scenario_lacks_is_named():
    with pytest.raises(SteerGymError, match=r"Mine.reward.*no rays"):
        make(task=task_with(reward=lambda state: {"a": state.ray_distance[:, 0]}), sensor={"rays": 0})
    for name in ("target_offset", "target_distance"):
        with pytest.raises(SteerGymError, match=r"Mine.reward.*no target"):
            make("Wander", task=task_with(reward=lambda state, name=name: {"a": getattr(state, name)}))


def test_an_env_whose_task_has_raised_is_as_new_after_a_reset():
    is_broken = []
    task = task_with(reward=lambda state: {"a": state.time, "b": np.nan if is_broken else 0})
    env = make(task=task)
    expected = random_episode(env, 0)
    env.reset(seed=1)
    is_broken.append(True)
    with pytest.raises(SteerGymError, match="NaN"):
        env.step(STILL)
    is_broken.clear()
    with pytest.raises(gym.error.ResetNeeded):
        env.step(STILL)
    np.testing.assert_equal(random_episode(env, 0), expected)


class Locked(steer_gym.Task):
    def __init__(self):
        self.lock = threading.Lock()


class Misspelt(steer_gym.Task):
    def rewards(self, state):
        return {"a": 1}


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"type": "Escort"}, "module:Class"),
        ({"type": lambda state: 0}, "give a steer_gym.Task"),
        ({"type": "nowhere:Escort"}, "Cannot load nowhere:Escort"),
        ({"type": "json:JSONDecoder"}, "not a subclass of steer_gym.Task"),
        ({"type": Escort, "options": {"lead": 3}}, "Cannot make .*Escort.*lead"),
        ({"type": Escort, "options": {"leash": object()}}, "options.*plain data"),
        ({"type": Escort(), "options": {"leash": 3}}, "options needs a class"),
        ({"options": {"leash": 3}}, "options needs a type"),
        ({"type": Locked}, "its own copy of Locked"),
        ({"type": Misspelt}, "Misspelt.*rewards.*Did you mean 'reward'"),
        ({"type": Escort, "objective": "inrange"}, "task.objective.*Did you mean 'in_range'"),
    ],
)
def test_a_bad_task_section_is_named(task, message):
    with pytest.raises(SteerGymError, match=message):
        steer_gym.evaluate("Pursuit", "seek", 1, task=task)


def test_the_command_line_prints_one_message(cli, tmp_path):
    (tmp_path / "broken.py").write_text(
        "import steer_gym\nclass Broken(steer_gym.Task):\n    def reward(self, state):\n        return {'a': 1 / 0}\n"
    )
    for words in (["eval", "Pursuit", "seek"], ["train", "Pursuit", "--out", "run"]):
        status, _, error = cli(*words, "--set", "task.type=broken:Broken")
        assert status == 2 and error.count("Broken.reward raised") == 1 and "Traceback" not in error
    assert not (tmp_path / "run").exists()


def test_a_team_needs_a_reset_after_its_task_has_raised():
    is_broken = []
    task = task_with(reward=lambda state: {"a": np.nan if is_broken else 0})
    env = steer_gym.make_parallel_env("Swap", task=task)
    env.reset(seed=0)
    actions = dict.fromkeys(env.agents, STILL)
    is_broken.append(True)
    with pytest.raises(SteerGymError, match="NaN"):
        env.step(actions)
    is_broken.clear()
    with pytest.raises(gym.error.ResetNeeded):
        env.step(actions)
    env.reset(seed=0)
    assert env.step(actions)[0].keys() == actions.keys()
