import copy
import pickle

import numpy as np
import pygame
import pytest
from scipy.spatial.distance import pdist

import steer_gym
from helpers import make
from outside import untrained
from steer_gym import SteerGymError, load_controller
from variants import VARIANTS, WALLS

ARENA = [(-10, -10, 10, -10), (10, -10, 10, 10), (10, 10, -10, 10), (-10, 10, -10, -10)]
POSTS = [(3, 0.2, 0, 0, 1), (6, -2, 0, 0, 0.8), (6, 3, 0, 0, 0.8)]
ROBOTS = {
    "sectors": {"sensor": {"sectors": True}, "agent": {"delay": 0.25}, "world": {"walls": WALLS}},
    "a fan of sectors": {
        "sensor": {"sectors": True, "fov": 200, "rays": 9},
        "agent": {"vehicle": "unicycle", "delay": 0.1, "max_turn_acceleration": 300, "max_reverse_speed": 0.2},
        "world": {"walls": WALLS},
    },
}


@pytest.mark.parametrize(
    ("name", "variant"),
    [
        *((name, "target-straight") for name in ("ppo", "reynolds", "planner")),
        *(("network", variant) for variant in ("unicycle", "discrete-velocity", "neighbours", "target-frame")),
        *(("network", variant) for variant in ("pose-in-world-frame", "many-walls", "ray-list", "long-steps")),
        *(("network", variant) for variant in ROBOTS),
    ],
)
def test_steer_reproduces_the_envs_episodes(name, variant):
    scenario = steer_gym.load_scenario("Pursuit", **(VARIANTS | ROBOTS)[variant])
    policy = untrained(scenario) if name == "network" else name
    walls = np.vstack([ARENA, *(np.hstack([line[:-1], line[1:]]) for line in scenario.world.walls)])
    states = steer_gym.rollout(scenario, policy, 1).states[:40]
    controller = load_controller(policy, scenario)
    position, velocity = np.array([states[0].agent.position]), np.array([states[0].agent.velocity])
    assert len(states) > 8
    for now in states[:-1]:
        np.testing.assert_allclose(position[0], now.agent.position, atol=2e-3)
        discs = [(*disc.position, *disc.velocity, disc.radius) for disc in now.obstacles]
        known = {"target_velocities": now.target.velocity, "headings": [now.heading] if now.steps == 0 else None}
        velocity = controller.steer(position, velocity, now.target.position, discs, walls, **known)
        turn = np.angle(np.exp(1j * (controller.headings[0] - now.heading))) * scenario.agent.has_wheels
        chord = (
            complex(*velocity[0]) * np.exp(-0.5j * turn) * np.sinc(turn / (2 * np.pi))
        )  # the env's wheels go in arcs
        position += np.array([chord.real, chord.imag]) * scenario.world.step


@pytest.mark.parametrize("name", ["reynolds", "velocity-obstacle", "planner", "ppo"])
@pytest.mark.parametrize("rate", [8, 30, 60, 144, "uneven"])
def test_an_enemy_reaches_the_player_round_posts_at_any_frame_rate(name, rate):
    controller, random = load_controller(name), np.random.default_rng(0)
    posts = POSTS[:1] if name == "reynolds" else POSTS  # it stalls before a gap, in the simulator too
    position, velocity, time = np.zeros((1, 2)), np.zeros((1, 2)), 0.0
    while np.linalg.norm(position - (9, 0)) > 0.6:
        dt = random.uniform(0.005, 0.05) if rate == "uneven" else 1 / rate
        before, velocity = velocity, controller.steer(position, velocity, (9, 0), posts, dt=dt)
        position, time = position + velocity * dt, time + dt
        assert np.linalg.norm(velocity - before) <= 6 * dt + 1e-9
        assert min(np.linalg.norm(position - post[:2]) - post[4] for post in posts) > 0.3
        assert time < 10


@pytest.mark.parametrize("name", ["reynolds", "planner", "network", "random"])
def test_an_agent_keeps_its_memory_as_others_come_and_go(name):
    policy = untrained(make().scenario) if name == "network" else name
    alone, crowded, random = load_controller(policy), load_controller(policy), np.random.default_rng(0)
    position, velocity = np.zeros(2), np.zeros(2)
    for _ in range(90):
        ids = random.permutation(["hero", *random.choice(list("abcde"), random.integers(4), replace=False)]).tolist()
        row = ids.index("hero")
        positions, velocities = random.normal(size=(2, len(ids), 2))
        positions[row], velocities[row] = position, velocity
        together = crowded.steer(positions, velocities, (9, 0), POSTS, dt=1 / 30, ids=ids, see_each_other=False)
        velocity = alone.steer([position], [velocity], (9, 0), POSTS, dt=1 / 30, ids=["hero"])[0]
        np.testing.assert_array_equal(together[row], velocity)
        position = position + velocity / 30


def test_agents_see_each_other_and_the_targets_motion():
    seen, layout = [], make().layout
    controller = load_controller(lambda observation: seen.append(layout.unpack(observation)) or [0, 0])
    for target in ((5, 5), (5, 5.2), (-50, 0)):
        controller.steer([(0, 0), (2, 0)], [(1, 0), (0, 1)], target)
    assert seen[0]["ray_distance"][0] == pytest.approx(1.7)
    np.testing.assert_allclose(seen[0]["ray_velocity"][0], (0, 1), atol=1e-6)
    np.testing.assert_allclose([each["target_velocity"] for each in seen[::2]], [(0, 0), (0, 2), (0, 0)], atol=1e-5)


@pytest.mark.parametrize("sectors", [False, True])
def test_a_team_observes_what_it_would_in_the_simulator(sectors):
    teams = {"chasers": {"policy": "seek", "count": 8}, "runners": {"policy": "random", "count": 12}}
    env, seen = (
        make(
            "Tag", teams=teams, sensor={"sectors": sectors, "range": 25, "rays": 360, "mate_range": 12, "neighbours": 3}
        ),
        [],
    )
    env.reset(seed=0)
    for _ in range(3):
        observation = env.step(np.ones(2))[0]
    now = env.snapshot()
    ours, theirs = ([each for each in now.members if each.team == team] for team in teams)
    load_controller(lambda observation: seen.append(observation) or [0, 0], env.scenario).steer(
        [each.body.position for each in ours],
        [each.body.velocity for each in ours],
        now.target.position,
        [(*disc.position, *disc.velocity, disc.radius) for disc in now.obstacles],
        np.multiply(ARENA, env.scenario.world.width / 20),
        target_velocities=now.target.velocity,
        rivals=[(*each.body.position, *each.body.velocity, each.body.radius) for each in theirs],
    )
    np.testing.assert_allclose(seen[0], observation, atol=1e-4)
    assert env.layout.read(observation, "mate_visible").any()
    assert set(env.layout.read(observation, "ray_team")) == {-1, 0, 1}


@pytest.mark.parametrize("reach", [4.1, 4.2, 8.2])
def test_a_miss_reads_exactly_the_full_range(reach):
    seen, layout = [], make(sensor={"range": reach}).layout
    controller = load_controller(lambda observation: seen.append(observation) or [0, 0], sensor={"range": reach})
    controller.steer([(0, 0)], [(0, 0)], (1, 1))
    assert (layout.read(seen[0], "ray_distance") == reach).all()


def test_a_far_crowd_and_far_walls_change_nothing_that_a_few_agents_see():
    sensor = {"channels": ["distance", "normal", "velocity", "team"], "neighbours": 2}
    seen, random = [], np.random.default_rng(0)
    positions, velocities = random.uniform(-4, 4, (2, 600, 2))
    positions[8:] = positions[8:] * 10 + 1000
    walls = np.vstack([(-3, -5, 5, 2), random.uniform(900, 1100, (200, 4))])
    controller = load_controller(lambda observation: seen.append(observation) or [0, 0], "Flock", sensor=sensor)
    for agents, segments in ((8, 1), (600, 201), (8, 1)):
        known = {"walls": walls[:segments], "target_velocities": (0, 0), "headings": np.zeros(agents)}
        controller.steer(positions[:agents], velocities[:agents], (9, 0), POSTS, **known)
    np.testing.assert_allclose(seen[8:16], seen[:8], atol=1e-6)
    np.testing.assert_allclose(seen[-8:], seen[:8], atol=1e-6)


def test_a_copy_goes_on_as_the_original_does():
    controller = load_controller("reynolds")
    last = play(controller, [(0, 0), (0, 1)], [0.05] * 5, targets=(9, 0), discs=POSTS)[-1]
    copies = [copy.deepcopy(controller), pickle.loads(pickle.dumps(controller)), controller]
    tracks = [play(each, last, [0.05] * 20, targets=(9, 0), discs=POSTS, walls=ARENA) for each in copies]
    assert (tracks[0] == tracks[2]).all() and (tracks[1] == tracks[2]).all()


def test_a_given_route_is_observed():
    seen, layout = [], make("Navigate").layout
    controller = load_controller(lambda observation: seen.append(layout.unpack(observation)) or [0, 0], "Navigate")
    controller.steer([(1, 1)], [(0, 0)], (9, 9), routes=[(2, 1)], headings=[np.pi / 2])
    np.testing.assert_allclose(seen[0]["route_point"], (0, -1), atol=1e-6)


def test_no_agents_a_pause_and_a_pile_are_all_fine():
    controller = load_controller("reynolds")
    assert controller.steer([], [], (0, 0)).shape == (0, 2)
    np.testing.assert_array_equal(controller.steer([(0, 0)], [(1, 0)], (0, 5), dt=0), [(1, 0)])
    pile = np.zeros((3, 2))
    assert np.isfinite(controller.steer(pile, pile, (0, 0), [(0, 0, 0, 0, 1)], [(0, 0, 0, 0), (-1, 0, 1, 0)])).all()
    assert not pile.any()


def play(controller, positions, frames, velocities=None, **world):
    """(frames, n, 2) positions in a game that resolves no contacts. `frames` holds their lengths."""
    track = [np.array(positions, float)]
    velocities = np.zeros_like(track[0]) if velocities is None else velocities
    for dt in frames:
        velocities = controller.steer(track[-1], velocities, dt=dt, **world)
        track.append(track[-1] + velocities * dt)
    return np.array(track)


def distance(track, segment):
    """The least from a segment, at 500 points of each frame's move."""
    points, (start, end) = np.linspace(track[:-1], track[1:], 500) @ (1, 1j), np.reshape(segment, (2, 2)) @ (1, 1j)
    along = np.clip(((points - start) / (end - start or 1)).real, 0, 1)
    return np.abs(points - start - along * (end - start)).min()


@pytest.mark.parametrize("name", ["context", "dwa", "reynolds", "ppo", "planner", "seek"])
def test_agents_that_spawn_on_one_point_part(name):
    last = play(load_controller(name), np.zeros((6, 2)), [1 / 30] * 90, targets=(40, 0))[-1]
    assert pdist(last).min() > 0.55 and last[:, 0].mean() > 2


@pytest.mark.parametrize("name", ["context", "seek"])
@pytest.mark.parametrize("long_frame", [0.3, 1.0, 20.0])
def test_a_long_frame_puts_nobody_into_a_wall_or_a_rock(name, long_frame):
    walls, rock = [(4, -30, 4, 2), (4, 2, 0, 4)], (1, -6, 0, 0, 1)
    starts = np.c_[np.full(9, -1.0), np.linspace(-9, 3, 9)]
    frames = [1 / 30] * 10 + [long_frame] + [1 / 30] * 30 + [long_frame, 0]
    track = play(load_controller(name), starts, frames, targets=(9, -1), walls=walls, discs=[rock])
    assert min(distance(track, wall) for wall in walls) > 0.3 - 1e-6
    assert distance(track[10:12], (*rock[:2], *rock[:2])) > 1.3 - 1e-6
    assert track[-1, :, 0].max() > 2


def test_the_scenarios_own_walls_and_discs_count_unless_others_are_given():
    def reached(world, **given):
        return play(load_controller("seek", world=world), [(0, 0)], [0.2] * 30, targets=(15, 0), **given)[..., 0].max()

    fence = {"walls": [[[3, -10], [3, 10]]]}
    assert reached(fence) == pytest.approx(2.7)
    assert reached({"discs": [[4, 0, 1]]}) == pytest.approx(2.7)
    assert reached({"width": 12}) == pytest.approx(5.7)
    assert reached(fence, walls=[]) > 12 and reached({}) > 12


def test_a_pygame_rect_is_a_box():
    for walls in (pygame.Rect(4, -3, 2, 6), [(0, 9, 1, 9), pygame.FRect(4, -3, 2, 6)]):
        track = play(load_controller("planner"), [(0, 0)], [1 / 30] * 260, targets=(9, 0), walls=walls)[:, 0]
        assert distance(track, (5, -2, 5, 2)) > 1.3 and track[:, 0].max() > 8


@pytest.mark.parametrize("vehicle", ["point-mass", "velocity", "unicycle"])
@pytest.mark.parametrize("blow", [(-15, 0), (0, 15)])
def test_a_knock_back_fades_at_the_greatest_acceleration(vehicle, blow):
    controller = load_controller("seek", agent={"vehicle": vehicle, "max_acceleration": 12})
    velocity = controller.steer([(0, 0)], [blow], (7, 0), dt=1 / 60, headings=[0])
    assert np.linalg.norm(velocity) == pytest.approx(14.8, abs=0.02)


def test_a_controller_gives_its_scenarios_walls():
    assert {tuple(wall) for wall in load_controller("seek").walls} == set(ARENA)
    env = make("Navigate", obstacles={"count": 0}, sensor={"noise": 0, "sectors": False, "route": False})
    observation, agent, seen = env.reset(seed=0)[0], env.snapshot().agent, []
    controller = load_controller(lambda observation: seen.append(observation) or [0, 0], env.scenario)
    controller.steer([agent.position], [(0, 0)], (0, 0), walls=controller.walls, headings=[env.snapshot().frame])
    np.testing.assert_allclose(*(env.layout.read(each, "ray_distance") for each in (seen[0], observation)), atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"positions": (0, 0)}, r"rows of \(x, y\)"),
        ({"velocities": [(0, 0)]}, "2 rows"),
        ({"targets": None}, "Pass targets"),
        ({"targets": np.zeros((3, 2))}, "2 rows"),
        ({"discs": [(0, 0, 1)]}, "vx, vy, radius"),
        ({"discs": [(0, 0, 0, 0, -1)]}, "negative radius"),
        ({"walls": [(0, 0, 1, np.inf)]}, "infinity"),
        ({"ids": [1, 1]}, "each of the 2 agents once"),
        ({"ids": [[1], [2]]}, "hashed"),
        ({"dt": 16}, "milliseconds"),
    ],
)
def test_a_mistake_is_named(changes, message):
    given = {"positions": np.eye(2), "velocities": np.eye(2), "targets": (5, 5)}
    with pytest.raises(SteerGymError, match=message):
        load_controller("reynolds").steer(**given | changes)
