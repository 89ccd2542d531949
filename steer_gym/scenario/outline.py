"""Checking a footprint, and measuring it. Corners are x + yj, from the point that the agent turns about."""

import functools

import numpy as np
from numpy.typing import NDArray

Corners = NDArray[np.complex128]

MAX_CORNERS = 32
ROUNDING = 1e-9
THINNEST = 1e-3  # an outline's least area, as a share of its greatest extent squared


@functools.lru_cache(maxsize=64)
def convex_corners(points: tuple[tuple[float, float], ...]) -> Corners:
    """Anticlockwise, without repeated corners or those along a side. Raises unless they make a convex outline."""
    corners = np.array([complex(*point) for point in points])
    corners = corners[corners != np.roll(corners, 1)]
    offsets = corners - corners[:1]
    # The triangles' areas are not summed with their signs, or an outline that crosses itself could pass for a line.
    areas = (offsets.conjugate() * np.roll(offsets, -1)).imag / 2
    if np.abs(areas).sum() <= THINNEST * np.abs(offsets).max(initial=0) ** 2:
        raise ValueError("footprint has no area. Give three or more corners that do not lie on one line")
    corners = corners if areas.sum() > 0 else corners[::-1]
    sides = np.roll(corners, -1) - corners
    bends = np.angle(sides / np.roll(sides, 1))
    if bends.min() < -ROUNDING or bends.sum() > 3 * np.pi:
        corner = corners[bends.argmin()]
        raise ValueError(
            f"footprint is not convex: it bends inwards or crosses itself at [{corner.real:g}, {corner.imag:g}]. "
            "List the corners of its convex hull, in order round it"
        )
    corners = corners[bends > ROUNDING]
    if distance_outside(corners, 0j) > ROUNDING:
        raise ValueError("footprint must hold [0, 0], the point that the agent turns about and is measured from")
    corners.flags.writeable = False
    return corners


def outward_normals(corners: Corners) -> Corners:
    """Of the side from each corner to the next."""
    sides = np.roll(corners, -1) - corners
    return -1j * sides / np.abs(sides)


def distance_outside(corners: Corners, point: complex) -> float:
    """Beyond the side that the point is farthest out from. It is negative inside."""
    return float(((point - corners) / outward_normals(corners)).real.max())
