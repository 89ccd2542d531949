"""A game's walls and discs: those that it passes, or else its scenario's own."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.control import inputs
from steer_gym.scenario import Scenario
from steer_gym.scenario.loading import load_preset
from steer_gym.scenario.sections.world import wall_segments
from steer_gym.steering.vectors import Floats, as_vectors


def all_walls(scenario: Scenario) -> Floats:
    """(walls, 4). A generated map has the seed 0."""
    grid, typed = scenario.map_of(0), _typed_walls(scenario)
    return typed if grid is None else np.concatenate([typed, as_vectors(grid.segments).reshape(-1, 4)])


def own_walls(scenario: Scenario) -> Floats:
    """A preset's bare arena and a generated map are only places to practise, and no part of a game."""
    world, preset = scenario.world, load_preset(scenario.preset).world
    if world.is_generated:
        return _typed_walls(scenario)
    is_sized = (world.width, world.height) != (preset.width, preset.height)
    return all_walls(scenario) if world.walls or world.polygons or world.map or is_sized else np.zeros((0, 4))


def own_discs(scenario: Scenario) -> Floats:
    return np.reshape([(x, y, 0.0, 0.0, radius) for x, y, radius in scenario.world.discs], (-1, 5))


def _typed_walls(scenario: Scenario) -> Floats:
    return np.array(wall_segments(scenario.world)[0], float).reshape(-1, 4)


def read_walls(given: Any) -> Floats:
    """A pygame.Rect would pass for a row of four numbers, but is a box."""
    if hasattr(given, "bottomright"):
        given = [given]
    if isinstance(given, Iterable) and not isinstance(given, np.ndarray):
        given = [row for each in given for row in (_sides_of(each) if hasattr(each, "bottomright") else [each])]
    return inputs.finite(given, "walls", (-1, 4), "rows of (x1, y1, x2, y2), or pygame.Rect boxes")


def _sides_of(box: Any) -> list[tuple[float, ...]]:
    corners = box.topleft, box.topright, box.bottomright, box.bottomleft, box.topleft
    return [(*start, *end) for start, end in pairwise(corners)]


def read_discs(given: Any, name: str) -> Floats:
    rows = inputs.finite(() if given is None else given, name, (-1, 5), "rows of (x, y, vx, vy, radius)")
    if (rows[:, 4] < 0).any():
        raise SteerGymError(f"{name} holds a negative radius. A row is (x, y, vx, vy, radius).")
    return rows
