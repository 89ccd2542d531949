"""Metres as whole cells, for the generators."""

import math

from steer_gym._errors import SteerGymError


def cells_to_cover(metres: float, resolution: float) -> int:
    """Rounded up, so that a passage is never narrower than was asked."""
    return math.ceil(metres / resolution - 1e-9)


def side_in_cells(name: str, metres: float, resolution: float, fewest: int, purpose: str) -> int:
    """The map's width or height to the nearest cell, if that is enough for its `purpose`."""
    cells = round(metres / resolution)
    if cells < fewest:
        raise SteerGymError(
            f"A {name} of {metres:g} m is too small for {purpose}. "
            f"Raise {name} to {fewest * resolution:g} m, or lower passage_width."
        )
    return cells
