"""Small maps for tests, and slow, plain geometry on them that shares no method with the core."""

import cmath

import numpy as np

from helpers import ROOT, SHARED, make
from steer_gym.maps import FREE, OCCUPIED, OccupancyMap
from steer_gym.scenario.settings import merge

ROS_MAPS = [SHARED / "data/maps/ros" / name for name in ("depot.yaml", "tb3_sandbox.yaml", "small_warehouse/map.yaml")]
# An agent that goes exactly where it is told, alone on its map.
EXACT = {
    "agent": {"vehicle": "velocity", "delay": 0, "radius": 0.2, "margin": 0.1, "max_speed": 1},
    "sensor": {"frame": "world", "noise": 0, "route": True, "route_look_ahead": 2},
    "task": {"tolerance": 0.3},
    "obstacles": {"count": 0},
}

MANOR = ROOT / "baselines" / "manor.tmx"


def room(width, height, *blocks, cell=0.1, yaw=0.0, state=OCCUPIED):
    """Its lower left corner is (0, 0), and its free cells touch the border. A block is (x0, y0, x1, y1)."""
    cells = np.full((round(height / cell), round(width / cell)), FREE)
    for block in blocks:
        left, bottom, right, top = (round(each / cell) for each in block)
        cells[bottom:top, left:right] = state
    return OccupancyMap(cells, cell, 0j, yaw)


def speckled(seed=0, yaw=0.4, share=0.012):
    """Single cells, some of which share a corner, on a turned map far from (0, 0)."""
    solid = np.random.default_rng(seed).random((90, 120)) < share
    solid[1:, 1:] |= solid[:-1, :-1] & (np.arange(119) % 3 == 0)
    solid[40, 20:70] = True
    return OccupancyMap(np.where(solid, OCCUPIED, FREE), 0.1, 300 - 200j, yaw)


def saved(grid, folder, name="map.yaml"):
    grid.save(folder / name)
    return str(folder / name)


def exact_env(file="floor-plan", **changes):
    return make("Navigate", **merge(merge(EXACT, {"world.map": str(file)}), changes))


def follow_route(env, seed):
    """Drive `exact_env` straight at its route's point; yields each step's info and snapshot."""
    observation, has_ended = env.reset(seed=seed)[0], False
    while not has_ended:
        point = env.layout.read(observation, "route_point")
        observation, _, terminated, truncated, info = env.step(point / np.hypot(*point))
        has_ended = terminated or truncated
        yield info, env.snapshot()


def _solid_squares(grid):
    """The centres of the solid cells that touch free ones, counted in cells. The outside is solid."""
    free = np.pad(grid.free, 1)
    touches = np.roll(free, 1, 0) | np.roll(free, -1, 0) | np.roll(free, 1, 1) | np.roll(free, -1, 1)
    rows, columns = np.nonzero(~free & touches)
    return columns - 0.5 + 1j * (rows - 0.5)


def _on_grid(grid, points):
    return (np.asarray(points) - grid.origin) / cmath.rect(grid.resolution, grid.yaw)


def clearances(grid, points):
    """Each point's distance to the nearest solid cell, taken as a square. It is 0 in one, and off the map."""
    squares, found = _solid_squares(grid), []
    for spot in _on_grid(grid, points).ravel():
        is_inside = 0 <= spot.real < grid.cells.shape[1] and 0 <= spot.imag < grid.cells.shape[0]
        across, up = (np.maximum(np.abs(part) - 0.5, 0) for part in ((squares - spot).real, (squares - spot).imag))
        found.append(np.hypot(across, up).min() if is_inside and grid.free[int(spot.imag), int(spot.real)] else 0)
    return np.reshape(found, np.shape(points)) * grid.resolution


def cast(grid, origin, angles, reach, discs=()):
    """The metres to the first solid square, by the slab method, or to the first of the (centre, radius) discs."""
    offsets = _solid_squares(grid) - _on_grid(grid, origin)
    offsets = offsets[np.abs(offsets) < reach / grid.resolution + 1]
    turned = np.exp(1j * (np.asarray(angles)[:, None] - grid.yaw + 1e-13))
    slabs = [(part(offsets) + np.array([[[-0.5]], [[0.5]]])) / part(turned) for part in (np.real, np.imag)]
    enters, leaves = np.maximum(*(each.min(0) for each in slabs)), np.minimum(*(each.max(0) for each in slabs))
    found = np.where((enters <= leaves) & (enters > 0), enters * grid.resolution, reach).min(axis=1, initial=reach)
    for centre, radius in discs:
        offset = (centre - origin) * np.exp(-1j * np.asarray(angles))
        is_hit = (np.abs(offset.imag) < radius) & (offset.real > 0)
        found = np.where(is_hit, np.minimum(found, offset.real - np.abs(radius**2 - offset.imag**2) ** 0.5), found)
    return found
