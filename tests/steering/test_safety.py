"""Built-in policies drive only where they have looked, and get to where they are sent."""

import numpy as np
import pytest

import steer_gym
from helpers import make, motion, place, staged, steer
from steer_gym import Disc, Scene
from steer_gym import steering as s

EMPTY_ROOM = {"map": "", "width": 10, "height": 8, "time_limit": 20}


def robot(start, goal, heading, discs=(), **changes):
    """Navigate's robot, alone in a room."""
    sections = {
        "world": EMPTY_ROOM | {"discs": list(discs)},
        "agent": {"start": start, "heading": heading},
        "target": {"start": goal},
        "obstacles": {"count": 0},
    }
    return steer_gym.load_scenario(steer_gym.load_scenario("Navigate", **sections), **changes)


def outcomes(scenario, policy, episodes):
    return list(steer_gym.evaluate(scenario, {"it": policy}, episodes, 1_000_000).episodes["it"]["outcome"])


@pytest.mark.parametrize("policy", ["dwa", "planner", "reynolds", "hybrid"])
def test_a_robot_turns_to_look_before_it_goes_back(policy):
    episode = steer_gym.rollout(robot([2, 0], [-3, 0], 0, [[1, 0, 0.15]], sensor={"route": False}), policy)
    assert episode.outcome == "success" and np.array(episode.actions)[:, 0].min() >= 0


def test_a_robot_that_cannot_reverse_turns_back_out_of_a_dead_end():
    walls = [[[-4, 0.35], [1, 0.35]], [[1, 0.35], [1, -0.35]], [[1, -0.35], [-4, -0.35]]]
    scenario = robot([0, 0], [3, 0], 0, sensor={"route": False}, world={"walls": walls}, agent={"clearance": 0})
    x = np.array([place(state.agent).real for state in steer_gym.rollout(scenario, s.Dwa(s.Seek(), margin=0.1)).states])
    assert (np.maximum.accumulate(x) - x).max() > 0.4


def test_a_robot_that_sees_all_round_may_reverse():
    scenario = robot([2, 0], [-3, 0], 0, sensor={"fov": 360}, agent={"max_reverse_speed": 1.0})
    assert np.array(steer_gym.rollout(scenario, "dwa").actions)[:, 0].min() < -0.2


@pytest.mark.parametrize("avoiding", [s.Planner, s.Dwa, s.Context, s.VelocityObstacle, s.SocialForce])
def test_rays_that_do_not_turn_keep_the_agent_out_of_their_blind_sector(avoiding):
    env, observation = staged(Scene(Disc((0, 0)), Disc((-9, 0.5))), sensor={"frame": "world", "fov": 180})
    assert min(motion(state.agent).real for state in steer(env, observation, avoiding(s.Seek()), 20)) > -0.01


@pytest.mark.parametrize("policy", ["dwa", "planner"])
def test_a_robot_brakes_when_every_ray_touches_something(policy):
    env = make(scenario=robot([0, 0], [4, 0], 0))
    observation, blocks = env.reset(seed=0)[0], env.layout.blocks
    observation[blocks["velocity"].start] = 0.5
    observation[blocks["ray_distance"].start : blocks["ray_distance"].stop] = 0.22 / 5
    assert steer_gym.load_policy(policy, env).predict(observation)[0][0] == 0


@pytest.mark.parametrize(("offset", "radius"), [(0.1, 0.4), (0.0, 0.4), (-0.3, 0.4), (0.05, 0.8), (0.2, 0.15)])
def test_the_planner_passes_a_pillar_on_scans_that_are_three_steps_late(offset, radius):
    env = make(scenario=robot([-3.5, 0], [3.5, 0], 0, [[0, offset, radius]]))
    policy, observation = steer_gym.load_policy("planner", env), env.reset(seed=0)[0]
    route, rays = (
        slice(env.layout.blocks[n].start, env.layout.blocks[n].stop) for n in ("route_point", "ray_distance")
    )
    scans, is_over = [], False
    while not is_over:
        scans.append(observation[rays].copy())
        observation[route] = env.layout.read(observation, "target_direction")  # straight through the pillar
        observation[rays] = scans[max(len(scans) - 4, 0)]
        observation, _, terminated, truncated, info = env.step(policy.predict(observation)[0])
        is_over = terminated or truncated
    assert info["is_success"]


@pytest.mark.parametrize("turn_rate", [45, 120])
@pytest.mark.parametrize("distance", [0.45, 0.6, 0.8])
def test_the_planner_reaches_a_near_goal_from_any_heading(distance, turn_rate):
    scenario = robot([0, 0], [distance, 0], "random", agent={"max_turn_rate": turn_rate}, world={"time_limit": 8})
    assert set(outcomes(scenario, "planner", 24)) == {"success"}


@pytest.mark.parametrize("count", [10, 20])
def test_the_planners_of_swap_cross_an_exact_circle(count):
    scenario = steer_gym.load_scenario("Swap", teams={"robots": {"jitter": 0, "count": count}})
    assert outcomes(scenario, "planner", 1) == ["success"]


@pytest.mark.parametrize(
    ("policy", "count"), [("planner", 12), ("planner", 40), ("dwa", 12), ("velocity-obstacle", 12)]
)
def test_a_crowd_sent_to_one_point_comes_to_rest_and_moves_on_with_it(policy, count):
    spots = np.random.default_rng(0).uniform(6, 9, count) * np.exp(2j * np.pi * np.arange(count) / count)
    positions, velocities = np.c_[spots.real, spots.imag], np.zeros((count, 2))
    controller = steer_gym.load_controller(policy, "Arrive", world={"walled": False})
    for target in ((0, 0), (12, 0)):
        for _ in range(200):
            velocities = controller.steer(positions, velocities, targets=target, target_velocities=(0, 0), dt=0.1)
            positions += velocities * 0.1
        distances = np.linalg.norm(positions - target, axis=1)
        assert np.linalg.norm(velocities, axis=1).mean() < 0.1
        assert np.median(distances) < count**0.5 and distances.min() < 1 and distances.max() < 20 * 0.3 + 1


@pytest.mark.parametrize("pace", [0.4, 1.0])
@pytest.mark.parametrize("points", [[(0, 0), (8, 0)], [(0, 0), (4, 1), (8, 0), (8, 0), (4, 1)]])
def test_a_patrol_goes_to_and_fro(points, pace):
    env, observation = staged(Scene(Disc((0, 0)), Disc((50, 50))), sensor={"pose": True})
    states = steer(env, observation, s.FollowPath(points=points, loop=True, pace=pace), 290)
    x = np.array([place(state.agent).real for state in states])
    ends = np.sign(x[np.abs(x - 4) > 3.7] - 4)
    assert np.count_nonzero(np.diff(ends)) >= 3 and np.abs(x - 4).max() < 5
