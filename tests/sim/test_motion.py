import functools
import math
import operator
import typing

import gymnasium as gym
import numpy as np
import pytest

import oracle
import steer_gym
from helpers import PRESETS, STILL, make, motion, place, staged, steer
from steer_gym import Disc, Scene, SteerGymError, steering
from steer_gym.sim.data import model
from steer_gym.sim.data.state import EpisodeStats


@pytest.mark.parametrize("angle", [0.4, 1.5, 2.6])
def test_capture_times_approach_the_closed_forms(angle):
    p, q, d = 3.0, 2.0, 10.0
    pure = d * (p + q * math.cos(angle)) / (p**2 - q**2)
    earliest = d / (math.sqrt(p**2 - (q * math.sin(angle)) ** 2) - q * math.cos(angle))

    def capture(behaviour, step):
        scene = Scene(Disc((0, 0)), Disc((d, 0), (q * math.cos(angle), q * math.sin(angle)), step))
        agent = {"radius": step, "max_acceleration": 10 / step}
        env, observation = staged(scene, world={"step": step}, agent=agent, sensor={"rays": 0})
        policy = steer_gym.load_policy(behaviour, env)
        policy.response_time = 0
        last = steer(env, observation, policy, 10_000)[-1]
        assert last.outcome == "success"
        return last.time

    coarse, fine = (abs(capture(steering.Seek(), step) - pure) for step in (0.1, 0.004))
    assert fine < 0.02 and fine <= coarse
    assert earliest - 0.02 <= capture(steering.Pursue(max_look_ahead=10), 0.004) < pure


def test_vehicles_follow_their_equations():
    def after(vehicle, action, steps, **agent):
        env, _ = staged(Scene(Disc((0, 0)), Disc((0, 90))), agent={"vehicle": vehicle, **agent})
        for _ in range(steps):
            env.step(action)
        return env.snapshot()

    assert motion(after("point-mass", np.array([3.0, 4.0]), 1).agent) == pytest.approx(0.36 + 0.48j)
    assert place(after("point-mass", np.array([1.0, 0.0]), 6).agent) == pytest.approx(0.1 * (0.6 * 15 + 3))
    assert place(after("velocity", np.array([0.0, 0.5]), 1).agent) == pytest.approx(0.15j)
    circle = after("unicycle", np.array([0.5, 0.5]), 20, max_acceleration=1000)  # half a turn at 90°/s
    assert abs(circle.heading) == pytest.approx(math.pi)
    assert abs(place(circle.agent)) == pytest.approx(2 * 1.5 / (math.pi / 2))
    assert place(after("velocity", 3, 1, actions="discrete").agent) == pytest.approx(0.3j)


def test_a_bouncing_disc_follows_the_folded_line():
    env, _ = staged(
        Scene(Disc((0, 9)), Disc((5, 9)), [Disc((1, 0), (7, 0), 0.5)]),
        world={"width": 20, "height": 20, "walled": True},
    )
    for step in range(1, 100):
        env.step(STILL)
        assert env.snapshot().obstacles[0].position[0] == pytest.approx(9.5 - abs((10.5 + 0.7 * step) % 38 - 19))


@pytest.mark.parametrize("kind", ["still", "bounce", "wander", "orca"])
def test_zero_speed_means_no_movement(kind):
    env = make(obstacles={"motion": kind, "speed": 0}, target={"speed": 0})
    env.reset(seed=1)
    before = env.snapshot()
    for _ in range(20):
        env.step(STILL)
    after = env.snapshot()
    assert (after.obstacles, after.target) == (before.obstacles, before.target)


@pytest.mark.parametrize("obstacles", [{"motion": "bounce"}, {"motion": "wander"}, {"motion": "orca"}])
def test_obstacles_take_the_same_path_under_any_policy(obstacles):
    env, paths = make(obstacles=obstacles, target={"motion": "evade"}, task={"on_collision": "slide"}), []
    for policy in ("random", "seek"):
        paths.append([state.obstacles for state in steer(env, env.reset(seed=5)[0], policy, 25)])
    assert len(paths[0]) == 25 and paths[0] == paths[1]


def test_waypoints_are_followed_in_a_loop():
    square = [[-4, -4], [4, -4], [4, 4], [-4, 4]]
    route = {"motion": "waypoints", "waypoints": square, "speed": 2}
    env = make(agent={"start": [-9, 9]}, obstacles={"count": 0}, groups={"guards": {**route, "count": 2}}, target=route)
    env.reset(seed=0)
    first = env.snapshot()
    for _ in range(160):
        env.step(STILL)
        state = env.snapshot()
        assert [max(map(abs, body.position)) for body in (state.target, *state.obstacles)] == pytest.approx([4] * 3)
        assert 1.4 < abs(motion(state.target)) < 2.001
    assert place(state.obstacles[1]) == pytest.approx(place(first.obstacles[1]))


def test_the_target_steers_round_obstacles():
    def overlaps(avoid_distance):
        env, count = make(target={"avoid_distance": avoid_distance}, task={"on_collision": "slide"}), 0
        for seed in range(8):
            for state in steer(env, env.reset(seed=seed)[0], lambda observation: STILL, 300):
                count += any(abs(place(state.target) - place(each)) < 0.3 + each.radius for each in state.obstacles)
        return count

    assert overlaps(1.5) < overlaps(0) / 5


def test_an_evader_flees_and_a_hunter_closes_in():
    scene = Scene(Disc((0, 0)), Disc((3, 0), (0, 2)))
    for kind, low, high in (("evade", 4, 9), ("pursue", 0, 1)):
        env, observation = staged(scene, target={"motion": kind})
        assert low < abs(place(steer(env, observation, lambda observation: STILL, 16)[-1].target)) < high


def test_an_external_target_goes_where_it_is_driven_within_its_speed():
    env, _ = staged(Scene(Disc((0, 0)), Disc((5, 0))), target={"motion": "external"})
    env.drive_target((0, 10))
    env.step(STILL)
    assert env.snapshot().target.position == pytest.approx((5, 0.2))
    with pytest.raises(SteerGymError, match="external"):
        make().drive_target((0, 1))


@pytest.mark.parametrize(
    "name", [name for name in PRESETS if not steer_gym.load_scenario(name).teams]
)  # see test_teams.py
def test_thousands_of_resets_start_free_of_overlap(name):
    # On maps, these share ten layouts and plan no routes. tests/maps checks starts against the maps' walls.
    cheap = {"world": {"layouts": 10}, "sensor": {"route": False}, "task": {"distance": "straight"}}
    has_map = bool(make(name).scenario.world.map)
    envs = gym.make_vec(f"SteerGym/{name}-v0", 1000 if has_map else 10_000, **cheap if has_map else {})
    envs.reset(seed=[2**31 + (row << 32) for row in range(1000)] if has_map else 0)
    worlds, scenario = envs._simulation._batch.worlds, envs.scenario
    agents = {"position": worlds.agents["position"], "radius": worlds.agents["radius"], "present": worlds.actions == 0}
    position, radius, present = (
        np.column_stack([own, getattr(worlds.targets, name), getattr(worlds.bodies, name)])
        for name, own in agents.items()
    )
    for i in range(1 if name == "Replay" else position.shape[1]):  # recorded people may brush each other
        gaps = np.abs(position[:, [i]] - position[:, i + 1 :]) - radius[:, [i]] - radius[:, i + 1 :]
        assert (gaps[present[:, [i]] & present[:, i + 1 :]] >= 0).all()
    for pair in oracle.wall_pairs(scenario):
        assert (oracle.segment_distance(position, *pair) > radius)[present].all()
    if scenario.has_target and name != "CrowdNav":
        assert worlds.stats["target_distance"].min() >= scenario.target.min_distance - 1e-6


def test_nobody_starts_inside_a_polygon():
    env = make(world={"polygons": [[[-5, -5], [-5, 5], [5, 5], [5, -5]]]})
    for seed in range(100):
        env.reset(seed=seed)
        state = env.snapshot()
        assert all(max(map(abs, body.position)) > 5 for body in (state.agent, state.target, *state.obstacles))


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"obstacles": {"count": 2000}}, "obstacles.count"),
        ({"obstacles": {"count": 40, "placement": "circle"}}, "obstacles.count"),
        ({"groups": {"big": {"count": 1, "radius": 10.5, "motion": "still"}}}, "groups.big.count"),
        ({"target": {"min_distance": 40}}, "target.min_distance"),
    ],
)
def test_an_impossible_density_names_the_field(changes, field):
    with pytest.raises(SteerGymError, match=field):
        make(**changes).reset(seed=0)


def test_task_rules():
    def outcome(name, policy, **changes):
        env = make(name, obstacles={"count": 0}, **changes)
        return steer(env, env.reset(seed=1)[0], policy, 1000)[-1]

    assert outcome("Wander", lambda observation: STILL).outcome == "timeout"
    assert outcome("Wander", lambda observation: np.array([0.2, 1.0]), agent={"start": [0, 0]}).outcome == "timeout"
    assert outcome("Wander", "reynolds").outcome == "success"
    assert outcome("Evade", lambda observation: STILL).outcome == "collision"
    survivor = outcome("Evade", lambda observation: STILL, target={"speed": 0.1})
    assert (survivor.outcome, survivor.time) == ("success", pytest.approx(15))
    parked = outcome("Arrive", steering.Arrive(), groups={"pillars": {"count": 0}})
    assert parked.outcome == "success" and abs(motion(parked.agent)) <= 0.2
    assert abs(place(parked.agent) - place(parked.target)) < 0.3


def test_a_layout_that_blocks_itself_is_drawn_again():
    route = {"motion": "waypoints", "waypoints": [[-1, 0], [1, 0]], "count": 1, "radius": 0.5}
    env = make(world={"width": 6, "height": 6}, target={"min_distance": 1}, obstacles=route)
    for seed in range(300):  # in some, the agent is first drawn in the middle of the route
        env.reset(seed=seed)
        assert abs(place(env.snapshot().agent) - place(env.snapshot().obstacles[0])) >= 1.8


def test_a_placement_failure_names_its_seed():
    with pytest.raises(SteerGymError, match="seed 2000000"):
        steer_gym.evaluate("Pursuit", "seek", 3, target={"min_distance": 40})


def test_every_word_in_the_scenario_has_a_code_and_a_code_without_a_rule_is_an_error():
    sections = steer_gym.load_scenario()
    for section, field, codes in ((sections.agent, "vehicle", model.Vehicle), (sections.task, "goal", model.Goal)):
        words = typing.get_args(type(section).model_fields[field].annotation)
        assert {word.upper().replace("-", "_") for word in words} == {code.name for code in codes}
    for table, *path in (
        ["teams", "agent", "vehicle"],
        ["teams", "task", "goal"],
        ["params", "target", "mover", "motion"],
    ):
        env = make()
        env.reset(seed=0)
        functools.reduce(operator.getitem, path, getattr(env._simulation._batch.worlds, table))[...] = 99
        with pytest.raises(NotImplementedError, match="no rule"):
            env.step(STILL)


def test_every_reward_weight_has_its_term():
    weights = set(type(steer_gym.load_scenario().reward).model_fields) - {"proximity_range", "discount"}
    assert weights == {name[7:] for name in EpisodeStats.fields if name.startswith("reward_")}
