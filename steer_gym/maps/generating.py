"""Maps made from a seed: the kinds, their defaults and the checks of their settings."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from steer_gym._errors import SteerGymError, suggest
from steer_gym.maps import clutter, floor_plan, grid, maze
from steer_gym.maps.occupancy import OCCUPIED, OccupancyMap


class Kind(NamedTuple):
    build: Callable[..., np.ndarray]  # takes a generator and the settings; gives (rows, columns) bool, True if solid
    resolution: float
    defaults: dict[str, float | None]  # every setting that the kind has; None is drawn from the seed


KINDS = {
    "floor-plan": Kind(
        floor_plan.build,
        floor_plan.RESOLUTION,
        {"width": 16.0, "height": 12.0, "passage_width": 1.0, "room_size": 4.0, "density": 0.2},
    ),
    "maze": Kind(maze.build, maze.RESOLUTION, {"width": 12.0, "height": 12.0, "passage_width": 1.2, "density": 0.95}),
    "clutter": Kind(
        clutter.build, clutter.RESOLUTION, {"width": 4.5, "height": 12.0, "passage_width": 0.75, "density": None}
    ),
    "grid": Kind(grid.build, grid.RESOLUTION, {"width": 11.0, "height": 11.0, "passage_width": 1.0, "density": None}),
}
RANGES = {"width": (1, 200), "height": (1, 200), "passage_width": (0.2, 5), "room_size": (1, 200), "density": (0, 1)}


def generate(
    kind: str, seed: int, width: float | None = None, height: float | None = None, **settings: float | None
) -> OccupancyMap:
    """A map that is centred on (0, 0) and closed by a wall. Its width and height, in metres, include that wall.

    The settings are `passage_width` (m), `density` (0 to 1) and, for a floor plan, `room_size` (m).
    None stands for the kind's default.
    """
    if kind not in KINDS:
        raise SteerGymError(f"There is no kind of map called {kind!r}. {suggest(str(kind), KINDS)}")
    if not isinstance(seed, Integral) or seed < 0:
        raise SteerGymError(f"A map's seed must be a whole number from 0, not {seed!r}.")
    build, resolution, defaults = KINDS[kind]
    chosen = dict(defaults)
    for name, value in {"width": width, "height": height, **settings}.items():
        if value is None:
            continue
        if name not in defaults:
            raise SteerGymError(f"A {kind} map has no setting {name}. Its settings are {', '.join(defaults)}.")
        low, high = RANGES[name]
        if not isinstance(value, Real) or not low <= value <= high:
            raise SteerGymError(f"The {name} of a {kind} map must be from {low} to {high}, not {value!r}.")
        chosen[name] = float(value)
    # NumPy keeps RandomState's streams the same from version to version, which it does not promise for Generator.
    random = np.random.RandomState(np.random.PCG64(int(seed)))
    solid = build(random, **chosen)
    return OccupancyMap.centred(solid * np.uint8(OCCUPIED), resolution, f"generated {kind}")
