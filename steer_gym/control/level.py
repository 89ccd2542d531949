"""A game's walls, discs and patrols: those that it passes, or else its scenario's own. All are returned in metres."""

from collections.abc import Iterable, Mapping
from itertools import compress, pairwise
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError, suggest
from steer_gym.control import inputs
from steer_gym.control.units import Units
from steer_gym.scenario import Scenario
from steer_gym.scenario.loading import load_preset
from steer_gym.sim.data.records import Array
from steer_gym.steering.routing import walls_of
from steer_gym.steering.vectors import Floats, as_complex, as_vectors
from steer_gym.steering.whereabouts import Patrols


class Named(dict[str, Floats]):
    """A level's places or patrols, as new (n, 2) arrays in the game's units."""

    def __missing__(self, name: str) -> Floats:
        hint = suggest(str(name), self) if self else "It has none at all."
        raise KeyError(f"The level has no {name!r}. {hint}")

    @classmethod
    def of(cls, points: Mapping[str, Array], units: Units) -> "Named":
        return cls({name: as_vectors(units.points_out(each)) for name, each in points.items()})


def own_walls(scenario: Scenario) -> Floats:
    """A preset's bare arena and a generated map are only places to practise, and no part of a game."""
    world, preset = scenario.world, load_preset(scenario.preset).world
    if world.is_generated:
        return walls_of(scenario, None)
    is_sized = (world.width, world.height) != (preset.width, preset.height)
    return walls_of(scenario, 0) if world.walls or world.polygons or world.map or is_sized else np.zeros((0, 4))


def own_discs(scenario: Scenario) -> Floats:
    return np.reshape([(x, y, 0.0, 0.0, radius) for x, y, radius in scenario.world.discs], (-1, 5))


def read_walls(given: Any, units: Units) -> Floats:
    """A pygame.Rect would pass for a row of four numbers, but is a box."""
    if hasattr(given, "bottomright"):
        given = [given]
    if isinstance(given, Iterable) and not isinstance(given, np.ndarray):
        given = [row for each in given for row in (_sides_of(each) if hasattr(each, "bottomright") else [each])]
    rows = inputs.finite(given, "walls", (-1, 4), "rows of (x1, y1, x2, y2), or pygame.Rect boxes")
    return as_vectors(units.points_in(as_complex(rows.reshape(-1, 2)))).reshape(-1, 4)


def _sides_of(box: Any) -> list[tuple[float, ...]]:
    corners = box.topleft, box.topright, box.bottomright, box.bottomleft, box.topleft
    return [(*start, *end) for start, end in pairwise(corners)]


def read_discs(given: Any, name: str, units: Units) -> Floats:
    rows = inputs.finite(() if given is None else given, name, (-1, 5), "rows of (x, y, vx, vy, radius)")
    if not len(rows):
        return rows
    if (rows[:, 4] < 0).any():
        raise SteerGymError(f"{name} holds a negative radius. A row is (x, y, vx, vy, radius).")
    motion = units.points_in(as_complex(rows[:, :2])), units.vectors_in(as_complex(rows[:, 2:4]))
    return np.column_stack([*map(as_vectors, motion), rows[:, 4] * units.size])


def read_patrols(given: Any, count: int, units: Units) -> Patrols:
    meaning = f"a list of {count}, each of them None or rows of (x, y)"
    try:
        lines = [() if line is None else line for line in given]
        counts = list(map(len, lines))
        points = np.concatenate([np.zeros((0, 2)), *compress(lines, counts)])
    except (TypeError, ValueError):
        counts = []
    if len(counts) != count:
        raise SteerGymError(f"patrols must be {meaning}.")
    return Patrols.of(units.points_in(as_complex(inputs.finite(points, "patrols", (-1, 2), meaning))), counts)
