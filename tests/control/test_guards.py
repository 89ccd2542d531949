import copy
from itertools import groupby

import numpy as np
import pygame
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

import steer_gym
from helpers import make
from own_maps import MANOR
from steer_gym import SteerGymError, load_controller
from steer_gym.steering import Guard, Planner, Pursue, Stop, Stroll, Switch
from steer_gym.steering.routing import Router, walls_of

LEVEL = {"map": MANOR, "resolution": 1 / 32, "solid": ["walls"]}
CONE = {"sight": 6, "sight_angle": 100}
NOWHERE = (-999, -999)


def on_level(policy="guard", **changes):
    return load_controller(policy, "Pursuit", units="pixels", world=LEVEL, **changes)


def frames(controller, positions, seconds, dt=1 / 30, **given):
    """Yields the positions after each frame. A function among `given` is called with the time."""
    positions = np.array(positions, float)
    velocities = np.zeros_like(positions)
    for frame in range(round(seconds / dt)):
        now = {name: each(frame * dt) if callable(each) else each for name, each in given.items()}
        velocities = controller.steer(positions, velocities, dt=dt, **now)
        positions = positions + velocities * dt
        yield positions


def track(*arguments, **given):
    return np.array(list(frames(*arguments, **given)))


@pytest.mark.parametrize("policy", ["guard", "planner"])
def test_all_guards_reach_a_player_two_doors_away_and_touch_nothing(policy):
    guards = on_level(policy)
    positions = np.array([(x, y) for x in range(700, 900, 36) for y in range(60, 180, 26)], float)
    velocities, ids, player = np.zeros_like(positions), np.arange(30), guards.places["player"]
    grid = guards.scenario.map
    solid = KDTree(np.argwhere(~grid.free[::-1])[:, ::-1] + 0.5)  # the pixels' middles
    for _ in range(30 * 40):
        velocities = guards.steer(positions, velocities, player, dt=1 / 30, ids=ids)
        positions += velocities / 30
        assert solid.query(positions)[0].min(initial=99) > 9.6 and pdist(positions).min(initial=99) > 19.2 - 1e-6
        is_out = np.linalg.norm(positions - player, axis=1) > 19.2
        positions, velocities, ids = positions[is_out], velocities[is_out], ids[is_out]
    assert len(ids) == 0


def test_pixels_are_metres_scaled_and_mirrored():
    def play(units, scale):
        guards = load_controller("guard", units=units, world=LEVEL, sensor=CONE)
        given = {"targets": np.multiply((8, -3), scale), "headings": [-0.5 * np.sign(scale[1])]}
        given |= {"discs": [(6 * scale[0], -2 * scale[1], 0, 0.1 * scale[1], 0.3 * scale[0])], "walls": guards.walls}
        last = track(guards, guards.places["guard"][:1], 1, max_speeds=2 * scale[0], **given)[-1]
        return [*(last / scale)[0], *guards.headings * np.sign(scale[1])]

    assert play("pixels", (32, -32)) == pytest.approx(play("metres", (1, 1)), abs=1e-6)
    assert on_level().places["player"].tolist() == [[64, 560]]
    assert on_level().patrols["east wing"].tolist() == [[720, 368], [880, 560]]
    bare = load_controller("guard", units="pixels", world={"resolution": 1 / 32})
    way = track(bare, [(0, 0)], 6, targets=(300, 0), walls=[pygame.Rect(100, -50, 20, 200)])[:, 0]
    assert way[:, 0].max() > 290 and way[:, 1].min() < -59


@pytest.mark.parametrize("policy", ["guard", "planner"])
def test_a_route_follows_a_door_that_shuts_and_opens(policy):
    def way(shut_until):
        guards = on_level(policy)
        with_gate = [*guards.walls, pygame.Rect(320, 416, 32, 64)]
        given = {"targets": (250, 450), "walls": lambda time: with_gate if 0.2 < time < shut_until else guards.walls}
        places = track(guards, [(560, 450)], 14, **given)[:, 0]
        assert np.linalg.norm(places - (250, 450), axis=1).min() < 20
        return places[:, 1].min()

    assert way(shut_until=99) < 140 and way(shut_until=1) > 320  # round by the north, or through the gate


def test_routes_among_changed_walls_are_those_of_a_new_router():
    scenario, random = on_level().scenario, np.random.default_rng(0)
    walls = walls_of(scenario, 0)
    router, (starts, ends) = (
        Router(scenario, walls),
        random.uniform(1, 29, (2, 200)) - 1j * random.uniform(1, 19, (2, 200)),
    )
    for _ in range(8):
        doors = np.tile(random.uniform((3, -17), (27, -3), (2, 2)), 2) + random.uniform(-2, 2, (2, 4))
        router.set_walls(changed := np.vstack([walls, doors]))
        np.testing.assert_allclose(
            router.points_ahead(starts, ends), Router(scenario, changed).points_ahead(starts, ends)
        )


@pytest.mark.parametrize("width", [0.9, 1.0, 1.5])
def test_a_guard_passes_a_door_that_it_fits(width):
    walls = [w for s in (-1, 1) for y in [s * width / 2] for w in ((3, y, 3, s * 9), (3, y, 4, y), (4, y, 4, s * 9))]
    for y in 0, -0.3, 2:
        guard = load_controller("guard", agent={"radius": 0.4, "max_speed": 4, "max_acceleration": 12})
        assert track(guard, [(0, y)], 6, targets=(6.5, 0), walls=walls)[:, 0, 0].max() > 6


def test_a_guard_patrols_chases_searches_where_it_lost_sight_and_returns():
    guards, seen = on_level(sensor=CONE), []
    for place in frames(guards, [(720, 368)], 30, targets=lambda time: (860, 520) if 1.5 < time < 2 else NOWHERE):
        seen.append((guards.modes[0], guards.sees_target[0], place[0]))
    spells = [(mode, np.array([each[2] for each in group])) for mode, group in groupby(seen, lambda each: each[0])]
    assert [mode for mode, _ in spells] == ["patrol", "chase", "search", "return", "patrol"]
    assert all(sees == (mode == "chase") for mode, sees, _ in seen)
    assert np.linalg.norm(spells[2][1][-1] - (860, 520)) < 32
    assert np.linalg.norm(spells[3][1][-1] - spells[0][1][-1]) < 20
    assert max(np.linalg.norm(spells[4][1] - end, axis=1).min() for end in guards.patrols["east wing"]) < 20


def test_each_guard_has_its_own_patrol_and_top_speed():
    guards = on_level(Planner(Guard(pace=1, idle=Stop())), sensor=CONE)
    patrols, starts = [[(80, 80), (80, 560)], None, np.array([(850, 100)])], [(80, 80), (500, 450), (500, 80)]
    places = track(guards, starts, 20, targets=NOWHERE, patrols=patrols, max_speeds=[96, 50, 40])
    assert np.linalg.norm(np.diff(places, axis=0), axis=2).max(axis=0) * 30 == pytest.approx([96, 0, 40], abs=0.5)
    farthest = (places[:, 0, 1] > 540).argmax()
    assert places[farthest, 0, 1] > 540 and places[farthest:, 0, 1].min() < 100
    assert np.linalg.norm(places[-1, 2] - (850, 100)) < 20


def test_a_stroll_curves_gently_under_the_planner_and_pauses():
    places = track(
        load_controller(Planner(Stroll(pause=2))), np.arange(20)[:, None] * (100, 0), 30, 0.1, targets=(9, 9)
    )
    steps = np.diff(places @ (1, 1j), axis=0) * 10
    is_walking = np.abs(steps) > 0.5
    turns = np.angle(steps[10:] * steps[:-10].conjugate(), deg=True)[is_walking[10:] & is_walking[:-10]]
    assert 5 < np.abs(turns).mean() < 20 and 0.1 < (np.abs(steps) < 0.05).mean() < 0.3


def test_a_route_leads_to_the_last_sighting_and_so_does_a_switch_that_holds():
    seen, sensor = [], {"sight": 8, "route": True, "frame": "world"}
    layout, rock = make(sensor=sensor).layout, [(0, 3, 0, 0, 1)]
    watcher = load_controller(lambda each: seen.append(layout.read(each, "route_point")) or [0, 0], sensor=sensor)
    for target in (0, 6), (6, 0), (0, 6):
        watcher.steer([(0, 0)], [(0, 0)], target, rock)
    np.testing.assert_allclose(seen, [(0, 0), (2, 0), (2, 0)], atol=1e-6)
    holder = load_controller(Switch("target-visible", Pursue(0), Stop(), hold=5), sensor={"sight": 8})
    places = track(holder, [(0, 0)], 5, targets=lambda time: (6, 2) if time < 0.2 else NOWHERE)
    assert np.linalg.norm(places[-1, 0] - (6, 2)) < 1


@pytest.mark.parametrize("rate", [30, 60, 144])
def test_a_crowd_takes_turns_to_decide_even_after_a_long_frame(rate):
    calls = []
    controller = load_controller(lambda observation: calls.append(observation) or [0, 0], sensor={"rays": 0})
    positions, counts = np.arange(300)[:, None] * (2.0, 0), []
    for dt in [1 / rate] * 7 + [1.0] + [1 / rate] * (2 * rate):
        controller.steer(positions, 0 * positions, (0, 9), dt=dt)
        counts.append(len(calls))
        calls.clear()
    assert max(counts[9:]) <= (100 if rate == 30 else 50) and sum(counts[8:]) == pytest.approx(6000, rel=0.04)


def test_a_guard_in_a_crowd_keeps_its_memory_as_others_leave_and_in_a_copy():
    guards, positions = load_controller("guard", sensor={"sight": 3}), np.arange(120)[:, None] * (20.0, 0)
    ids, targets = np.arange(120), positions + np.where(np.arange(120)[:, None] % 3, (0, 50), (0, 2))
    for _ in range(6):
        guards.steer(positions, 0 * positions, targets, dt=1 / 60, ids=ids)
    ids = np.random.default_rng(0).permutation(ids)[:90]
    for each in copy.deepcopy(guards), guards:
        for _ in range(7):
            each.steer(positions[ids], 0 * positions[ids], NOWHERE, dt=1 / 60, ids=ids)
        assert each.modes.tolist() == np.where(ids % 3, "patrol", "search").tolist()


@pytest.mark.parametrize("world", [LEVEL, {"map": "floor-plan"}])
def test_a_guard_is_scored_in_the_simulator_whatever_the_batch(world):
    scenario = steer_gym.load_scenario(world=world, obstacles={"count": 0}, target={"motion": "still"})
    together, alone = (steer_gym.evaluate(scenario, "guard", 6, num_envs=size) for size in (6, 1))
    assert set(together.episodes["guard"]["outcome"]) == {"success"}
    np.testing.assert_array_equal(together.episodes["guard"]["path_length"], alone.episodes["guard"]["path_length"])
    assert together.given["guard"] == ("the map and its own place",)


def test_mistakes_are_named():
    guards, one = on_level(), ([(80, 80)], [(0, 0)], (0, 0))
    for message, mistake in {
        "patrols must be a list of 1": lambda: guards.steer(*one, patrols=[(0, 0), (5, 5)]),
        "from 0 to 96. For more, raise agent.max_speed": lambda: guards.steer(*one, max_speeds=[200]),
        "needs world.resolution": lambda: load_controller("guard", units="pixels"),
        "Did you mean 'pixels'": lambda: load_controller("guard", units="pixel"),
        "works in metres": lambda: guards.act([1], [0], (1, 0), (0, 0)),
        "too large to find routes in": lambda: load_controller("guard").steer(*one, walls=[(0, 0, 3200, 1920)]),
        "must know the map": lambda: steer_gym.load_policy("guard", "Pursuit").predict(np.zeros(make().layout.size)),
    }.items():
        with pytest.raises(SteerGymError, match=message):
            mistake()
    with pytest.raises(KeyError, match="Did you mean 'guard'"):
        guards.places["guards"]
