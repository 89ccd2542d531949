"""A scripted policy plans for the body of each episode, whether that is set or drawn."""

import numpy as np
import pytest

import steer_gym
from helpers import make
from steer_gym import SteerGymError
from steer_gym import steering as s

RANGES = {
    "agent.radius": [0.3, 0.7],
    "agent.delay": [0.0, 0.4],
    "agent.max_acceleration": [2.0, 6.0],
    "agent.max_turn_rate": [90.0, 180.0],
    "world.step": [0.05, 0.1],
    "sensor.noise": [0.0, 0.05],
}
SHORT = {"world.time_limit": 3.0}
LIDAR_ROBOT = {"agent.vehicle": "unicycle", "sensor.channels": ["distance"]}


def play(policy, episodes, first, **changes):
    return steer_gym.evaluate("Pursuit", {"it": policy}, episodes, first, **SHORT | changes).episodes["it"]


@pytest.mark.parametrize(
    ("policy", "changes"),
    [
        *((name, {}) for name in ("planner", "dwa", "reynolds", "context", "social-force", "velocity-obstacle")),
        ("planner", LIDAR_ROBOT),
        (s.Planner(s.Detour()), LIDAR_ROBOT),
    ],
)
def test_an_episode_with_a_drawn_body_is_the_one_with_that_body_set(policy, changes):
    drawn = play(policy, 3, 1_000_000, randomize=RANGES, **changes)
    for number in range(3):
        alone = play(policy, 1, 1_000_000 + number, **{name: float(drawn[name][number]) for name in RANGES}, **changes)
        assert alone["path_length"][0] == pytest.approx(drawn["path_length"][number], abs=1e-3)


def test_a_behaviour_reads_each_rows_own_limits():
    class Spy(s.Steering):
        def get_steering(self, obs):
            self.speeds = obs.body.max_speed
            return np.zeros((obs.batch, 2))

    env = make(randomize={"agent.max_speed": [1.0, 2.0]})
    spy, (observation, info) = Spy(), env.reset(seed=0)
    steer_gym.load_policy(spy, env).predict(observation)
    assert spy.speeds == pytest.approx([info["agent.max_speed"]])


def test_without_its_env_a_script_needs_a_body_that_does_not_vary():
    def action(**changes):
        scenario = steer_gym.load_scenario("Pursuit", **changes)
        return steer_gym.load_policy("planner", scenario).predict(make().reset(seed=0)[0])[0]

    weak = action(agent={"max_acceleration": 60})
    assert list(action(randomize={"agent.max_acceleration": [60, 60]})) == list(weak) != list(action())
    with pytest.raises(SteerGymError, match=r"draws agent\.radius for each episode"):
        action(randomize={"agent.radius": [0.3, 0.6]})
