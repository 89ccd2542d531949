"""Code whose episodes would depend on `num_envs` is refused."""

import numpy as np
import pytest

from steer_gym import SteerGymError, Task, evaluate
from steer_gym.steering import Blend, Flee, Seek, Steering, Switch


class Normalised(Steering):
    def __init__(self, axis=None):
        self.axis = axis

    def get_steering(self, obs):
        direction = obs.target_offset / np.linalg.norm(obs.target_offset, axis=self.axis, keepdims=True)
        return obs.agent.max_speed * direction - obs.velocity


class Tiring(Steering):
    calls = 0

    def get_steering(self, obs):
        self.calls += 1
        return obs.target_offset / self.calls


class Noisy:
    def __init__(self):
        self.random = np.random.default_rng(0)

    def predict(self, observations, **options):
        return self.random.uniform(-1, 1, (len(observations), 2)), None


@pytest.mark.parametrize(
    "policy",
    [
        Normalised(),
        Blend([Normalised()]),
        Switch(lambda obs: obs.target_distance > obs.target_distance.mean(), Seek(), Flee()),
        Tiring(),
    ],
    ids=["norm", "nested", "condition", "memory"],
)
def test_a_behaviour_is_refused(policy):
    with pytest.raises(SteerGymError, match="mine acts differently in a batch"):
        evaluate("Pursuit", {"mine": policy}, 4)


def test_right_or_random_policies_and_single_episodes_pass():
    assert len(evaluate("Pursuit", [Normalised(-1), Noisy()], 4).policies) == 2
    alone = evaluate("Pursuit", {"wrong": Normalised(), "right": Normalised(-1)}, 4, num_envs=1).episodes
    assert alone["wrong"]["path_length"] == pytest.approx(alone["right"]["path_length"])


def test_an_opponent_is_refused():
    with pytest.raises(SteerGymError, match=r"teams\.runners\.policy acts differently"):
        evaluate("Tag", "seek", 4, against=["random", Normalised()])


@pytest.mark.parametrize(
    ("method", "values"),
    [
        ("outcome", lambda state: {"success": bool(np.linalg.norm(state.target_offset) < 5)}),
        ("reward", lambda state: {"near": state.target_distance / state.target_distance.max()}),
        ("metrics", lambda state: {"speed": float(state.speed.mean())}),
        ("observe", lambda state: {"gap": state.target_distance - state.target_distance.mean()}),
    ],
)
def test_a_task_is_refused(method, values):
    task = type("Mixer", (Task,), {method: lambda self, state: values(state)})
    with pytest.raises(SteerGymError, match="Mixer treats an episode differently in a batch"):
        evaluate("Pursuit", "seek", 4, task={"type": task})
