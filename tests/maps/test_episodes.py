"""Episodes on maps: where they start, what walls stop, how people walk, and what decides a layout."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from scipy import ndimage

from helpers import STILL, make, needs_shared, place, random_episode
from own_maps import ROS_MAPS, clearances, exact_env, room, saved, speckled
from steer_gym import Disc, Scene, SteerGymError, load_scenario
from steer_gym.maps import FREE, OCCUPIED, UNKNOWN, OccupancyMap

MAPS = ["floor-plan", "maze", "clutter", *(pytest.param(each, marks=needs_shared) for each in ROS_MAPS)]
ACTIONS = np.random.default_rng(0).uniform(-0.3, 1, (150, 6, 2)).astype(np.float32)


def connected_parts(grid, radius):
    """Labels of the cells, halved, through which a disc can move. The outside is solid."""
    fine = OccupancyMap(grid.cells.repeat(2, 0).repeat(2, 1), grid.resolution / 2, grid.origin, grid.yaw)
    room = (ndimage.distance_transform_edt(np.pad(fine.free, 1))[1:-1, 1:-1] - 0.5) * fine.resolution
    return fine, ndimage.label(room >= radius - fine.resolution / 2)[0]


@pytest.mark.parametrize("task", ["Navigate", "Pursuit"])
@pytest.mark.parametrize("name", MAPS)
def test_everybody_starts_clear_of_walls_and_the_goal_can_be_reached(name, task):
    env, grid = make(task, world={"map": str(name)}, agent={"radius": 0.22}), None
    for seed in range(12 if env.scenario.world.is_generated else 100):
        env.reset(seed=seed)
        state = env.snapshot()
        if grid is not (grid := env.scenario.map_of(seed)):
            fine, parts = connected_parts(grid, state.agent.radius)
            regions = ndimage.label(grid.free)[0]
        bodies = [state.agent, state.target, *state.obstacles]
        places = np.array([place(body) for body in bodies])
        assert (clearances(grid, places) >= [body.radius for body in bodies]).all()
        assert len(set(regions[grid.to_cell(places)])) == 1
        assert parts[fine.to_cell(places[0])] == parts[fine.to_cell(places[1])] > 0


def test_nobody_starts_in_unknown_cells_or_beyond_a_narrow_gap(tmp_path):
    grid = room(14, 6, (8, 0, 8.2, 2.8), (8, 3.2, 8.2, 6))  # the gap is 0.4 m
    cells = grid.cells.copy()
    cells[:, :20] = UNKNOWN
    file = saved(OccupancyMap(cells, 0.1), tmp_path)
    for preset in ("Navigate", "Pursuit"):
        envs = gym.make_vec(f"SteerGym/{preset}-v0", 300, world={"map": file, "region": [4, 3]}, agent={"radius": 0.25})
        envs.reset(seed=0)
        states = [envs.snapshot(row) for row in range(300)]
        x = [body.position[0] for state in states for body in (state.agent, state.target, *state.obstacles)]
        assert 2 < min(x) < 2.5 and 7.5 < max(x) < 8


def test_a_given_start_chooses_the_region(tmp_path):
    env = exact_env(saved(room(14, 6, (9, 0, 9.2, 6)), tmp_path), agent={"start": [12, 1]})
    for seed in range(30):
        env.reset(seed=seed)
        assert env.snapshot().target.position[0] > 9.2


@pytest.mark.parametrize("motion", ["bounce", "wander", "orca", "route"])
def test_no_body_passes_between_diagonal_cells_or_off_an_open_border(tmp_path, motion):
    grid = OccupancyMap(np.where(np.eye(48)[::-1], OCCUPIED, FREE), 0.25)
    env = make(
        world={"map": saved(grid, tmp_path), "step": 0.25},
        agent={"radius": 0.05, "max_speed": 12, "max_acceleration": 200, "start": [2, 2]},
        target={"motion": "straight", "speed": 9, "radius": 0.05},
        obstacles={"motion": motion, "count": 8, "radius": 0.05, "speed": [3, 9]},
        task={"on_collision": "slide", "goal": "none"},
    )
    env.reset(seed=0)
    for action in np.random.default_rng(0).uniform(-1, 1, (30, 2)).repeat(4, 0)[:-1]:
        info, state = env.step(action)[-1], env.snapshot()
        places = np.array([place(body) for body in (state.agent, state.target, *state.obstacles)])
        assert (places.real + places.imag < 12).all() and clearances(grid, places).min() > 0.05 - 1e-6
    assert info["wall_collisions"] > 5


def test_a_collision_happens_on_the_cells_outline(tmp_path):
    grid = speckled()
    env = exact_env(saved(grid, tmp_path), agent={"max_speed": 8})
    for seed in range(30):
        env.reset(seed=seed)
        while not any(env.step(np.array([np.cos(seed), np.sin(seed)]))[2:4]):
            assert clearances(grid, place(env.snapshot().agent)) > 0.2
        state = env.snapshot()
        assert state.outcome == "success" or clearances(grid, place(state.agent)) == pytest.approx(0.2, abs=1e-4)


def test_a_maps_wall_hides_the_target(tmp_path):
    env = make(
        world={"map": saved(room(12, 10, (6, 0, 6.1, 5)), tmp_path)}, sensor={"sight": 20}, obstacles={"count": 0}
    )
    for height, is_seen in ((4.9, 0), (5.1, 1)):
        observation = env.reset(seed=0, options={"scene": Scene(Disc((2, height)), Disc((10, height)), [])})[0]
        assert env.layout.read(observation, "target_visible") == is_seen


@pytest.mark.parametrize("name", MAPS)
def test_people_keep_walking_and_get_about(name):
    env = make("Navigate", world={"map": str(name), "time_limit": 121}, task={"on_collision": "slide"})
    paths = []
    for seed in range(4):
        env.reset(seed=seed)
        states = [env.snapshot() for step in range(1200) if env.step(STILL) and step % 10 == 0]
        paths += np.array([[place(body) for body in state.obstacles] for state in states]).T.tolist()
    paths = np.array(paths)
    slowest = env.scenario.obstacles.speed[0]
    speeds = np.sort(np.abs(np.diff(paths)).mean(axis=1))
    assert speeds[1] > 0.6 * slowest, "about one person in 200 is held up for long"
    in_twenty_seconds = np.lib.stride_tricks.sliding_window_view(paths, 20, axis=1)
    assert np.mean(np.abs(in_twenty_seconds - in_twenty_seconds[..., :1]).max(axis=-1) < 1) < 0.02


def played(envs, seed=3):
    return [envs.reset(seed=seed)[0], *(envs.step(actions)[:4] for actions in ACTIONS)]


@pytest.mark.parametrize("name", ["Navigate", "Clutter"])
def test_threads_change_nothing_and_any_episode_replays_alone_from_its_seed(name):
    changes = {"world": {"time_limit": 2}, "randomize": {"agent.delay": [0, 0.3], "agent.radius": [0.2, 0.3]}}
    envs, threaded = (gym.make_vec(f"SteerGym/{name}-v0", 6, threads=threads, **changes) for threads in (1, 3))
    assert data_equivalence(played(envs), played(threaded), exact=True)
    alone, compared = make(name, **changes), 0
    for actions in ACTIONS:
        observations, *_, info = envs.step(actions)
        if info["steps"][4] == 0:
            assert np.array_equal(alone.reset(seed=int(info["seed"][4]))[0], observations[4])
            compared += 1
        elif compared:
            assert np.array_equal(alone.step(actions[4])[0], observations[4])
    assert compared > 3


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_identically_and_independently(duplicate, tmp_path):
    for name in ("floor-plan", saved(speckled(), tmp_path)):
        env = make("Navigate", world={"map": name}, task={"goals": 2}, render_mode="rgb_array")
        random_episode(env, 1, steps=5), env.render()
        twin = duplicate(env)
        ours, theirs = ([*(each.step(STILL) for _ in range(9)), each.reset(), each.step(STILL)] for each in (env, twin))
        assert data_equivalence(ours, theirs, exact=True) and np.array_equal(env.render(), twin.render())


def test_training_keeps_to_its_layouts_and_no_test_episode_has_one_of_them():
    env = make("Navigate", world={"layouts": 6})
    scenario = env.scenario
    env.reset(seed=scenario.seeds.test)
    seeds = [env.reset()[1]["seed"] for _ in range(80)]
    trained = {scenario.map_of(seed) for seed in seeds}
    tested = {
        scenario.map_of(first + n) for first in (0, scenario.seeds.validation, scenario.seeds.test) for n in range(20)
    }
    assert len(set(seeds)) == 80 and len(trained) == 6 and len(tested) == 60 and not trained & tested
    assert load_scenario("Navigate").map_of(scenario.seeds.test) == scenario.map_of(scenario.seeds.test)


def test_a_scene_must_lie_in_the_free_space(tmp_path):
    env = exact_env(saved(room(12, 10, (6, 0, 7, 5)), tmp_path))
    for spot in ((6.5, 2), (-1, 2)):
        with pytest.raises(SteerGymError, match="not in the map's free space"):
            env.reset(seed=0, options={"scene": Scene(Disc((2, 2)), Disc(spot), [])})
