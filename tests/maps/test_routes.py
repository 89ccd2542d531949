"""Floors, routes, progress and SPL, against published lengths, closed forms and brute force."""

import cmath
import math

import numpy as np
import pytest

import oracle
import steer_gym
from helpers import SHARED, make, needs_shared, place
from own_maps import EXACT, ROS_MAPS, clearances, exact_env, follow_route, room, saved, speckled
from steer_gym import Disc, Scene
from steer_gym.maps import read_map
from steer_gym.maps.clearance import measure_clearance
from steer_gym.scenario.free_space import free_space
from steer_gym.scenario.settings import merge
from steer_gym.sim.space.routes import plan_places
from steer_gym.sim.space.search import PLAIN, SOLID, TIGHT, new_search

RADIUS, TOLERANCE = EXACT["agent"]["radius"], EXACT["task"]["tolerance"]
POCKET = room(12, 10, (4, 3, 8, 3.2), (4, 6.8, 8, 7), (7.8, 3, 8, 7))  # open to the left
IN_POCKET = {"agent.start": [7, 5], "target.start": [10, 5]}


def searched(weights, source):
    """The working memory after a search from (row, column)."""
    work, node = new_search(weights.size), np.array([np.ravel_multi_index(source, weights.shape)])
    plan_places(work, weights.astype(np.uint8).ravel(), weights.shape[1], node, node.copy(), work.directions[None])
    return work


@needs_shared
def test_the_search_gives_all_621_movingai_lengths():
    errors = []
    for name, cases in (("arena", "arena.map.scen"), ("random-32-32-10", "random-32-32-10-random-1.scen")):
        free = np.pad(read_map(SHARED / f"data/maps/movingai/{name}.map", 1).free[::-1], 1)
        for *places, length in np.loadtxt(SHARED / "data/maps/movingai" / cases, skiprows=1, usecols=range(4, 9)):
            x, y, to_x, to_y = (int(each) + 1 for each in places)
            work = searched(np.where(free, PLAIN, SOLID), (to_y, to_x))
            errors.append(work.lengths.reshape(free.shape)[y, x] - length)
    assert len(errors) == 621 and np.abs(errors).max() < 1e-4


def test_a_weighted_search_finds_scipys_costs():
    from scipy.sparse import csgraph

    random, side = np.random.default_rng(0), 30
    weights = np.pad(random.integers(PLAIN, 41, (side - 2,) * 2) * (random.random((side - 2,) * 2) > 0.2), 1)
    weights[(weights > 0) & (random.random(weights.shape) < 0.15)] = TIGHT
    weights[15, 15] = PLAIN
    graph = np.zeros((side, side, side, side))
    for row, column in np.argwhere(weights):
        for up, across in np.argwhere(np.ones((3, 3))) - 1:
            own, other = weights[row, column], weights[row + up, column + across]
            if (
                other
                and weights[row + up, column]
                and weights[row, column + across]
                and (own != TIGHT or other == TIGHT)
            ):
                graph[row, column, row + up, column + across] = math.hypot(up, across) * own
    expected = csgraph.dijkstra(graph.reshape(side**2, -1), indices=15 * side + 15) / PLAIN
    work = searched(weights, (15, 15))
    assert np.isfinite(expected).sum() > 400
    np.testing.assert_allclose(work.costs, np.minimum(expected, 1e30), rtol=1e-5)


@pytest.mark.parametrize(("radius", "yaw"), [(0.05, 0.0), (0.2, 0.4), (0.7, -2.0), (1.5, 1.0)])
def test_a_floors_clearance_is_the_distance_to_the_nearest_solid_square(radius, yaw):
    grid = speckled(yaw=yaw)
    floor = measure_clearance(grid, radius, reach=1.0, crop=True)
    rows, columns = np.random.default_rng(0).integers(floor.clearance.shape, size=(1500, 2)).T
    expected = np.minimum(clearances(grid, floor.points(rows, columns)), 1.0)
    np.testing.assert_allclose(floor.clearance[rows, columns], expected, atol=1e-5)
    assert floor.spacing <= 0.7 * radius * 1.34


@pytest.mark.parametrize("yaw", [0.0, 0.6])
@pytest.mark.parametrize("door", [0.75, 0.8, 0.85, 0.9])
def test_a_disc_passes_a_door_that_it_only_just_fits_wherever_the_nodes_lie(door, yaw):
    for left in (2, 2.05, 2.1):
        cells = room(20, 20, (0, 5, left, 5.2), (left + door, 5, 20, 5.2), cell=0.05, yaw=yaw)
        grid = measure_clearance(cells, 0.36, reach=1.5, crop=True)
        areas = [grid.region(door / 2 + spare).sum() * grid.spacing**2 for spare in (-0.01, 0.01)]
        assert grid.spacing == pytest.approx(0.15) and areas[0] > 340 and areas[1] < 290


def test_a_robot_of_72_cm_has_a_route_through_all_clutter():
    env = make("Clutter", agent={"radius": 0.36}, sensor={"route": True, "rays": 0})
    for seed in range(2_000_000, 2_000_060):
        observation = env.reset(seed=seed)[0]
        assert np.hypot(*env.layout.read(observation, "route_point")) > 0


def test_typed_walls_polygons_and_discs_enter_the_floor():
    shapes = {"walls": [[[-6, -3], [-2, 4]]], "polygons": [[[2, 2], [7, 1], [3, 7]]], "discs": [[0, -5, 1.5]]}
    scenario = steer_gym.load_scenario("Arrive", world=shapes | {"width": 20, "height": 20}, sensor={"route": True})
    floor = free_space(scenario, 0).grid
    points = floor.points(*np.indices(floor.clearance.shape))[1:-2, 1:-2]
    gaps = [oracle.segment_distance(points, *pair) for pair in oracle.wall_pairs(scenario)]
    corners = [complex(*corner) for corner in shapes["polygons"][0]]
    is_inside = np.all(
        [((points - a) / (b - a)).imag > 0 for a, b in zip(corners, np.roll(corners, -1), strict=True)], 0
    )
    expected = np.where(is_inside, 0, np.min([*gaps, np.abs(points + 5j) - 1.5], axis=0)).clip(0, floor.reach)
    errors = np.abs(floor.clearance[1:-2, 1:-2] - expected)
    assert errors[~is_inside].max() < 1e-5 and errors.max() <= floor.spacing


def shortest_way(env):
    """What SPL divides by, worked back from an episode that takes a longer way."""
    scenario = env.scenario

    def follow(observation):
        point = env.layout.read(observation, "route_point")
        return point / np.hypot(*point) + 0.3 * np.sin(9 * env.layout.read(observation, "target_distance"))

    columns = steer_gym.evaluate(scenario, follow, 1, task={"on_collision": "slide"}).episodes["follow"]
    assert columns["outcome"][0] == "success" and columns["spl"][0] < 1
    return columns["spl"][0] * columns["path_length"][0] + TOLERANCE


def round_a_disc(start, end, centre, radius, turn):
    """Two tangents and the arc between them. `turn` is the angle from start to end, seen from the centre."""
    distances = [abs(start - centre), abs(end - centre)]
    arc = turn - sum(math.acos(radius / each) for each in distances)
    return sum(math.sqrt(each**2 - radius**2) for each in distances) + radius * arc


@pytest.mark.parametrize("yaw", [0.0, 0.7])
def test_the_shortest_way_round_a_corner_and_across_open_floor(tmp_path, yaw):
    file, turn = saved(room(12, 10, (4, 0, 12, 6), yaw=yaw), tmp_path), cmath.rect(1, yaw)
    corner_turn = 2 * math.pi + cmath.phase((2 + 1j - (4 + 6j)) / (11 + 7.3j - (4 + 6j)))
    for end, expected in (
        (11 + 7.3j, round_a_disc(2 + 1j, 11 + 7.3j, 4 + 6j, RADIUS, corner_turn)),
        (3.1 + 9j, abs(1.1 + 8j)),
    ):
        start, end = (2 + 1j) * turn, end * turn
        env = exact_env(file, agent={"start": [start.real, start.imag]}, target={"start": [end.real, end.imag]})
        assert shortest_way(env) == pytest.approx(expected, rel=0.01)


def test_a_given_goal_gets_the_route_that_a_reset_would_plan(tmp_path):
    file, scene = saved(POCKET, tmp_path), Scene(Disc((7, 5)), Disc((10, 5)), [], heading=0.0)
    played = []
    for given in (IN_POCKET, {"target.start": [10, 5]}, {"agent.start": [7, 5], "target.start": [1, 1]}, {}):
        env = exact_env(file, **given)
        env.reset(seed=0, options={"scene": scene})
        observation, reward, *_ = env.step(np.array([-1.0, 0.0]))
        played.append((observation.tolist(), reward, env._simulation.stats["intercept_path"][0]))
    assert played.count(played[0]) == 4 and played[0][1] > 0 and played[0][2] > 9


def test_the_shortest_way_round_a_disc_without_a_map():
    changes = {"world.discs": [[0, 0, 3]], "agent.start": [-7, 0], "target.start": [7, 0]}
    env = make("Arrive", **merge(EXACT, changes | {"task.goal": "reach", "world.width": 20}))
    assert shortest_way(env) == pytest.approx(round_a_disc(-7, 7, 0, 3 + RADIUS, math.pi), rel=0.01)


def test_progress_is_paid_along_the_route_out_of_a_pocket(tmp_path):
    file = saved(POCKET, tmp_path)
    along, straight = (
        np.array([info["reward_progress"] for info, _ in follow_route(exact_env(file, **IN_POCKET, task=task), 0)])
        for task in ({}, {"distance": "straight"})
    )
    weight = steer_gym.load_scenario("Navigate").reward.progress
    assert len(along) == len(straight) > 100 and (straight[:20] < 0).all()
    assert (along / weight > 0.05).all() and (along / weight < 0.25).all()  # a step is 0.1 m, and may cut a corner
    assert straight.sum() / weight == pytest.approx(3 - TOLERANCE, abs=0.1)


def test_typed_walls_pay_progress_along_the_route_as_a_map_does():
    pocket = {"world.walls": [[[-2, -2], [2, -2], [2, 2], [-2, 2]]], "agent.start": [1, 0], "target.start": [5, 0]}
    env = make("Arrive", **merge(EXACT, pocket | {"groups.pillars.count": 0, "sensor.route": False}))
    env.reset(seed=0)
    assert env.step(np.array([-1.0, 0.0]))[-1]["reward_progress"] > 0


def test_going_round_in_a_circle_earns_no_progress(tmp_path):
    env = exact_env(saved(POCKET, tmp_path), **IN_POCKET)
    env.reset(seed=0)
    steps = [env.step(np.array([-math.sin(angle), math.cos(angle)])) for angle in np.arange(50) * math.tau / 50]
    earned = [info["reward_progress"] for *_, info in steps]
    assert abs(sum(earned)) < 1e-6 < np.abs(earned).mean()


def test_a_moving_target_keeps_straight_progress_and_is_still_followed_round_walls(tmp_path):
    target = {"motion": "waypoints", "waypoints": [[10, 2], [10, 8]], "speed": 0.5, "min_distance": 0}
    env = exact_env(saved(POCKET, tmp_path), agent={"start": [7, 5]}, target=target, task={"goal": "catch"})
    infos = [info for info, _ in follow_route(env, 0)]
    assert infos[-1]["is_success"] and infos[0]["reward_progress"] < 0


@pytest.mark.parametrize("frame", ["world", "heading"])
def test_in_the_open_the_route_point_lies_towards_the_target(tmp_path, frame):
    env = exact_env(saved(room(12, 10), tmp_path), sensor={"frame": frame})
    for end in (9 + 7j, 4 + 4.5j):
        scene = Scene(Disc((3, 4)), Disc((end.real, end.imag)), [], heading=1.0)
        point = complex(*env.layout.read(env.reset(seed=0, options={"scene": scene})[0], "route_point"))
        offset = (end - (3 + 4j)) * (cmath.rect(1, -1.0) if frame == "heading" else 1)
        assert point == pytest.approx(offset * min(2 / abs(offset), 1), abs=1e-5)


@pytest.mark.parametrize(
    "name", ["floor-plan", "maze", "clutter", *(pytest.param(each, marks=needs_shared) for each in ROS_MAPS)]
)
def test_following_the_route_always_reaches_the_goal_untouched(name):
    env = exact_env(name, sensor={"rays": 0})
    for seed in range(15):
        *_, (info, _) = follow_route(env, seed)
        assert info["is_success"], seed


def test_a_route_takes_no_gap_that_is_too_narrow_for_the_agent(tmp_path):
    file = saved(room(10, 10, (5, 0, 5.2, 1.6), (5, 2.4, 5.2, 8)), tmp_path)  # a gap of 0.8 m, and one of 2 m
    for radius, is_short in ((0.25, True), (0.42, False)):
        env = exact_env(file, agent={"start": [2, 2], "radius": radius}, target={"start": [8, 2]})
        *_, (info, _) = follow_route(env, 0)
        assert info["is_success"] and (info["path_length"] < 7) == is_short


def test_a_task_reads_the_routes_length_and_point(tmp_path):
    class Reader(steer_gym.Task):
        def metrics(self, state):
            seen.append((state.route_distance[0], state.route_point[0] @ [1, 1j]))
            return {}

    seen = []
    env = exact_env(saved(POCKET, tmp_path), **IN_POCKET, task={"type": Reader()})
    seen.clear()
    steps = list(follow_route(env, 0))
    left = [steps[-1][0]["path_length"] - info["path_length"] + TOLERANCE for info, _ in steps]
    ratios = np.array([length for length, _ in seen[-len(steps) :]]) / left
    assert np.median(ratios) > 0.95 and ratios.max() < 1.2  # the route goes by eight directions, and wide of corners
    for (_, point), (_, state), (_, after) in zip(seen[-len(steps) :], steps, steps[1:], strict=False):
        assert cmath.phase((point - place(state.agent)) / (place(after.agent) - place(state.agent))) == pytest.approx(
            0, abs=1e-4
        )


def test_listed_goals_are_taken_in_turn(tmp_path):
    goals = [[10, 2], [2, 8], [10, 8]]
    env = exact_env(saved(room(12, 10), tmp_path), agent={"start": [2, 2]}, task={"goals": goals})
    steps = list(follow_route(env, 0))
    paid = [(info["goals_reached"], place(state.agent)) for info, state in steps if info["reward_success"]]
    assert [count for count, _ in paid] == [1, 2, 3] and steps[-1][0]["is_success"]
    assert all(abs(spot - complex(*goal)) <= TOLERANCE for (_, spot), goal in zip(paid, goals, strict=True))
    assert min(info["reward_progress"] for info, _ in steps) > 0  # a new goal costs no progress
    seek = steer_gym.evaluate(env.scenario, "seek", 1).policies["seek"]
    assert seek["goals_reached"]["value"] == 3 and seek["spl"]["value"] == pytest.approx(1, abs=0.015)


def test_drawn_goals_are_apart_and_the_same_for_every_policy():
    def goals(speed, seed):
        env = exact_env(agent={"max_speed": speed}, task={"goals": 4}, world={"time_limit": 300}, sensor={"rays": 0})
        steps = list(follow_route(env, seed))
        assert steps[-1][0]["goals_reached"] == 4
        return list(dict.fromkeys(place(state.target) for _, state in steps))

    for seed in range(3):
        assert goals(1, seed) == goals(1.5, seed) and np.abs(np.diff(goals(1, seed))).min() > 5
