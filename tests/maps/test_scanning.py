"""Rays and sectors on maps, against a plain cast at every solid cell."""

import numpy as np
import pytest

import oracle
from helpers import needs_shared, place, staged
from own_maps import ROS_MAPS, cast, exact_env, room, saved, speckled
from steer_gym import Disc, Scene
from steer_gym.maps import FREE, OCCUPIED, OccupancyMap

LIDAR = {"frame": "heading", "sectors": False, "route": False, "range": 6, "fov": 360, "channels": ["distance"]}
MOVERS = {"motion": "bounce", "count": 6, "sees_agent": False}
SENSORS = [
    *({"rays": rays} for rays in (1, 2, 3, 7, 16, 17, 32, 33, 100, 720)),
    *({"rays": rays, "fov": 270} for rays in (2, 15, 64, 541)),
    {"rays": 40, "fov": 10},
    {"rays": 50, "fov": 359},
    {"angles": [170, -3, 0, 0, 95, -179.5, 300]},
    {"angles": list(np.linspace(-3, 3, 45) ** 3 * 6), "range": list(np.linspace(0.5, 9, 45))},
]


def views(env, seeds):
    """For states after a step: the map, the agent's place, the rays' angles in the world, the discs and the reading."""
    for seed in seeds:
        env.reset(seed=seed)
        reading = env.layout.read(env.step(np.array([0.3, 0.2]))[0], "ray_distance")
        state = env.snapshot()
        discs = [(place(each), each.radius) for each in state.obstacles]
        yield env.scenario.map_of(seed), place(state.agent), env.layout.ray_angles + state.frame, discs, reading


def assert_rays_match(env, seeds):
    """A ray that grazes a corner may fall on either side, so a reading must lie between its close neighbours'."""
    ranges, hits = env.layout.ray_ranges, 0
    for grid, origin, angles, discs, reading in views(env, seeds):
        casts = [
            np.minimum(cast(grid, origin, angles + each, ranges.max(), discs), ranges) for each in (-2e-4, 0, 2e-4)
        ]
        assert (reading > np.min(casts, 0) - 1e-3).all() and (reading < np.max(casts, 0) + 1e-3).all()
        hits += (casts[1] < ranges).sum()
    assert hits


@pytest.mark.parametrize("sensor", SENSORS, ids=lambda sensor: str(sensor)[:30])
def test_rays_on_a_turned_map_equal_a_plain_cast(tmp_path, sensor):
    sensor = {key: value for key, value in LIDAR.items() if key != "fov" or "angles" not in sensor} | sensor
    assert_rays_match(exact_env(saved(speckled(), tmp_path), sensor=sensor, obstacles=MOVERS), range(12))


@pytest.mark.parametrize(
    "name", ["floor-plan", "maze", "clutter", *(pytest.param(each, marks=needs_shared) for each in ROS_MAPS)]
)
def test_rays_on_generated_and_real_maps_equal_a_plain_cast(name):
    assert_rays_match(exact_env(name, sensor=LIDAR | {"rays": 90}, obstacles=MOVERS | {"count": 2}), range(12))


@pytest.mark.parametrize(("rays", "fov"), [(2, 360), (3, 90), (16, 360), (31, 360), (32, 270), (64, 270), (200, 360)])
def test_a_sector_reads_the_least_of_very_dense_rays(tmp_path, rays, fov):
    sensor = LIDAR | {"rays": rays, "fov": fov, "sectors": True, "range": 3}
    env = exact_env(saved(speckled(), tmp_path), sensor=sensor, obstacles=MOVERS)
    for grid, origin, angles, discs, reading in views(env, range(5)):
        dense = angles[:, None] + np.linspace(-0.5, 0.5, 6000 // rays) * (angles[1] - angles[0])
        dense = dense if fov == 360 else dense.clip(angles[0], angles[-1])
        least = cast(grid, origin, dense.ravel(), 3, discs).reshape(rays, -1).min(axis=1)
        # Dense rays only come near a corner's tip, so they read a little more.
        assert (
            (reading < least + 1e-3).all() and np.mean(least - reading < 0.02) > 0.95 and (least - reading).max() < 0.15
        )


def test_a_thin_post_between_rays_is_lost_without_sectors():
    scene = Scene(Disc((0, 0)), Disc((50, 50)), [Disc((3 * np.cos(0.3), 3 * np.sin(0.3)), radius=0.02)])
    readings = []
    for sectors in (False, True):
        env, observation = staged(scene, sensor={"rays": 8, "sectors": sectors}, obstacles={"motion": "still"})
        readings.append(env.layout.read(observation, "ray_distance"))
    np.testing.assert_allclose(readings, [[5] * 8, [2.98] + [5] * 7], atol=1e-5)


def test_normals_and_velocities_on_a_map_with_typed_walls(tmp_path):
    grid, wall = room(8, 6, (3, 2, 4, 3), yaw=0.2), [[1, 1], [2, 5]]
    sensor = LIDAR | {"rays": 37, "channels": ["distance", "normal", "velocity"], "frame": "world"}
    env = exact_env(saved(grid, tmp_path), world={"walls": [wall]}, sensor=sensor, obstacles=MOVERS)
    for seed in range(6):
        blocks, state = env.layout.unpack(env.reset(seed=seed)[0]), env.snapshot()
        discs = [(place(each), each.radius, complex(*each.velocity)) for each in state.obstacles]
        walls = [*grid.segments, (1 + 1j, 2 + 5j)]
        expected = [
            oracle.cast(place(state.agent), np.exp(1j * angle), 6, discs, walls) for angle in env.layout.ray_angles
        ]
        found = [blocks["ray_distance"], blocks["ray_normal"] @ [1, 1j], blocks["ray_velocity"] @ [1, 1j]]
        np.testing.assert_allclose(np.transpose(found), expected, atol=2e-3)


@pytest.mark.parametrize("rays", [8, 360])
def test_no_ray_passes_between_diagonal_cells_or_off_an_open_border(tmp_path, rays):
    grid = OccupancyMap(np.where(np.eye(40)[::-1], OCCUPIED, FREE), 0.25)  # a diagonal wall of cells that only touch
    changes = {"world.region": [2, 2], "target.min_distance": 1}
    env = exact_env(saved(grid, tmp_path), sensor=LIDAR | {"rays": rays, "range": 30}, **changes)
    for x, y in np.mgrid[0.5:3.6:0.25, 0.5:3.6:0.25].reshape(2, -1).T:  # rays at 45 degrees meet the corners exactly
        env.reset(seed=0, options={"scene": Scene(Disc((x, y)), Disc((1, 6)), [], heading=0.0)})
        ends = env.snapshot().ray_ends
        assert ends.sum(axis=1).max() < 10.001 and ends.min() > -0.001
