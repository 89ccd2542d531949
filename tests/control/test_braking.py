"""The last check in `act`, against closed forms and against the simulator's own contacts."""

import math

import numpy as np
import pytest

from helpers import make
from outside import LIDAR, action_for, readings
from steer_gym import load_controller

ROUND = np.linspace(-np.pi, np.pi, 720, endpoint=False)
DISC = {"vehicle": "unicycle", "max_speed": 2.0, "max_acceleration": 1.0}
LONG = DISC | {"length": 0.9, "width": 0.6, "max_turn_rate": 90, "max_turn_acceleration": 180}
BODIES = {
    "point mass": {"vehicle": "point-mass", "max_acceleration": 2.0},
    "velocity": {"vehicle": "velocity", "lag": 0.3, "delay": 0.1},
    "disc": DISC | {"delay": 0.3, "max_acceleration": 4.0, "max_braking": 1.0},
    "sluggish": DISC | {"max_turn_rate": 120, "max_turn_acceleration": 200},
    "quick": DISC | {"max_acceleration": 20.0, "max_turn_rate": 230},
    "long": LONG | {"delay": 0.15, "lag": 0.2},
    "car": {"vehicle": "car", "length": 0.58, "width": 0.31, "wheelbase": 0.33, "lag": 0.1, "delay": 0.25},
}


def wall_at(metres):
    return np.where(np.cos(ROUND) > 0.1, metres / np.maximum(np.cos(ROUND), 0.1), np.inf)


def flat_out(agent, **options):
    return load_controller(lambda _: [1, 0], "Pursuit", agent=agent, **LIDAR | options)


def touches_a_wall(env, seed, last_check):
    """Always at full speed, with a turn that changes now and then. Also returns the metres driven."""
    random, action = np.random.default_rng(seed), np.array([1.0, 0.0])
    controller = load_controller(lambda _: action, env.scenario, last_check=last_check)
    env.reset(seed=seed)
    for step in range(150):
        if step % 15 == 14:
            action[1] = random.uniform(-1, 1)
        *_, terminated, truncated, info = env.step(action_for(env, controller.act(**readings(env))))
        if terminated or truncated:
            return env.snapshot().outcome == "collision", info["path_length"]
    raise AssertionError("The time limit has not ended the episode.")


def walled(body):
    """The partitions are thick, as no beam finds the end of a wall without thickness."""
    partitions = [[[-2, -4], [-1.8, -4], [-0.8, 0], [-1, 0]], [[1, 1], [4.5, 2], [4.5, 2.2], [1, 1.2]]]
    world = {"width": 9, "height": 8, "time_limit": 12, "polygons": partitions}
    sensor = {"channels": ["distance"], "rays": 360, "mount": [0.1, 0.05, 0] if "length" in body else [0, 0, 0]}
    rest = {"obstacles": {"count": 0}, "target": {"motion": "none"}, "task": {"goal": "none"}}
    return make(world=world, agent=body, sensor=sensor, **rest)


@pytest.mark.parametrize("body", BODIES)
def test_a_policy_that_always_asks_for_full_speed_never_touches_a_wall(body):
    env = walled(BODIES[body])
    touches, metres = zip(*(touches_a_wall(env, seed, True) for seed in range(4)), strict=True)
    assert not any(touches) and np.mean(metres) > 1.5
    assert touches_a_wall(env, 0, False)[0]


@pytest.mark.parametrize(("agent", "nose"), [(DISC, 0.3), (LONG, 0.45), (DISC | {"max_braking": 4.0}, 0.3)])
@pytest.mark.parametrize("age", [0, 0.2])
def test_a_command_is_changed_just_where_braking_would_come_too_late(agent, nose, age):
    needed = nose + 2.0 * (age + 0.1) + 2.0**2 / (2 * agent.get("max_braking", 1.0)) + 0.02
    speeds = [flat_out(agent).act(wall_at(needed + more), ROUND, (9, 0), (2, 0), age=age)[0] for more in (0.01, -0.01)]
    assert speeds[0] == 2 and speeds[1] < 2


def test_it_drives_no_faster_than_it_can_brake_within_the_scanners_range():
    controller, speed = flat_out(DISC, **{"sensor.range": 1.3}), 0.0
    for _ in range(40):
        speed += np.clip(controller.act(np.full(720, np.inf), ROUND, (9, 0), (speed, 0))[0] - speed, -0.1, 0.1)
        assert speed < math.sqrt(2 * (1.3 - 0.3))
    assert speed > 1.1


def test_a_robot_within_the_margin_may_leave_but_not_come_nearer():
    for side, speed, status in ((1, 0, "blocked"), (-1, 2, "driving")):
        controller = flat_out(DISC)
        ranges = np.roll(wall_at(0.31), 360 * (side < 0))
        assert (controller.act(ranges, ROUND, (9, 0), (0, 0))[0], controller.status) == (speed, status)
