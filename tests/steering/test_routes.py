"""Following a route, and driving a robot whose actions come late."""

import numpy as np
import pytest

import steer_gym
from helpers import make, motion, place, staged
from steer_gym import Disc, Scene
from steer_gym import steering as s

# The straight way is blocked, and the way round is about 13 m.
BEHIND_A_WALL = {
    "world": {"width": 12, "height": 12, "walls": [[[0, -6], [0, 3]]]},
    "agent": {"start": [-3, -2], "max_speed": 1.5},
    "target": {"motion": "still", "start": [3, -2]},
    "obstacles": {"count": 0},
}


def episode(task, policy, route):
    no_pillars = {"groups.pillars.count": 0} if task == "Arrive" else {}
    result = steer_gym.evaluate(task, {"it": policy}, 1, sensor={"route": route}, **BEHIND_A_WALL, **no_pillars)
    return {name: column[0] for name, column in result.episodes["it"].items()}


@pytest.mark.parametrize(
    "behaviour", [s.FollowRoute(), s.Arrive(1.0), s.Pursue()], ids=lambda each: type(each).__name__
)
def test_a_route_leads_round_a_wall_by_nearly_the_shortest_way(behaviour):
    assert episode("Pursuit", behaviour, route=False)["outcome"] == "collision"
    routed, round_the_tip = episode("Pursuit", behaviour, route=True), 2 * np.hypot(3, 5)
    assert routed["outcome"] == "success" and round_the_tip - 1 < routed["path_length"] < 1.2 * round_the_tip


@pytest.mark.parametrize("task", ["Pursuit", "Arrive"])
@pytest.mark.parametrize("name", ["planner", "velocity-obstacle"])
def test_the_built_in_policies_of_other_tasks_take_the_route(task, name):
    assert episode(task, name, route=True)["outcome"] == "success"


def test_seek_stays_a_floor():
    assert episode("Pursuit", "seek", route=True)["outcome"] == "collision"


def test_otherwise_steers_only_without_a_route():
    behaviour = s.FollowRoute(otherwise=s.Flee())
    assert episode("Pursuit", behaviour, route=True)["outcome"] == "success"
    fled, alone = (episode("Pursuit", each, route=False) for each in (behaviour, s.Flee()))
    assert fled["path_length"] == alone["path_length"]


@pytest.mark.parametrize("name", ["planner", "hybrid"])
def test_a_detour_is_planned_for_the_body_that_was_drawn(name):
    given, drawn = (
        steer_gym.evaluate("Clutter", name, 4, world={"time_limit": 8}, **changes).episodes[name]["path_length"]
        for changes in ({"agent.radius": 0.2}, {"randomize": {"agent.radius": [0.2, 0.2]}})
    )
    assert np.array_equal(given, drawn) and given.min() > 3


def test_the_people_of_navigate_keep_walking():
    env = make("Navigate")
    for seed in range(1_000_000, 1_000_003):
        env.reset(seed=seed)
        speeds = []
        for _ in range(300):
            assert not env.step(np.zeros(2))[2], "somebody walked into a robot that stood still"
            speeds.append([abs(motion(person)) for person in env.snapshot().obstacles])
        slowest_first = np.sort(np.mean(speeds, axis=0))
        assert np.mean(speeds[-100:]) > 0.5 and slowest_first[1] > 0.35  # the parked robot may shut one person in


class Weave(s.Steering):
    """Changes its mind at every step, and notes where the odometry expects its next action to take effect."""

    def __init__(self):
        self.expected = []

    def get_steering(self, obs):
        odometry = obs._odometry[0]
        self.expected.append(odometry["now"]["position"] + odometry["start"]["position"] * odometry["frame"])
        return 4 * np.stack([obs.random(), 2 * obs.random() - 1], axis=1) - obs.velocity


@pytest.mark.parametrize("vehicle", ["point-mass", "velocity", "unicycle"])
@pytest.mark.parametrize("delay", [0.0, 0.1, 0.13, 0.3, 0.37])
def test_the_odometry_foresees_the_delayed_actions(vehicle, delay):
    agent = {"vehicle": vehicle, "delay": delay, "max_turn_acceleration": 500}
    # With no target, a unicycle's turns are known from its actions alone.
    sensor = {"frame": "heading" if vehicle == "unicycle" else "world"}
    changes = {"agent": agent, "sensor": sensor, "target": {"motion": "none"}, "task": {"goal": "none"}}
    env, observation = staged(Scene(Disc((0, 0))), **changes)
    weave, places = Weave(), [0j]
    policy = steer_gym.load_policy(weave, env)
    for _ in range(40):
        observation = env.step(policy.predict(observation)[0])[0]
        places.append(place(env.snapshot().agent))
    true = np.interp(np.arange(35) + delay / 0.1, np.arange(41), places)
    # Within the step that mixes two actions, the later one is not yet known.
    tolerance = 1e-4 if delay in (0.0, 0.1, 0.3) else 0.12
    assert abs(true[-1]) > 3 and weave.expected[:35] == pytest.approx(true, abs=tolerance)
