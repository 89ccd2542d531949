"""How near each of many paths comes to the obstacles, in one stretch of time."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe import numbers

from steer_gym.sim.compiler import inline
from steer_gym.sim.data.model import Outline
from steer_gym.sim.data.records import Array, aligned_zeros
from steer_gym.sim.maths.complex_lanes import ComplexLanes, load_vectors, scaled
from steer_gym.sim.maths.geometry import clip, cross, dot, length, norm2
from steer_gym.sim.maths.outlines import corner_after
from steer_gym.sim.maths.simd import MOST_RAY_LANES, RAY_LANES, Lanes, bits, least, load, padded, where
from steer_gym.sim.motion.shapes import Shaped

FAR = 1e3  # the gap to nothing
TINY = 1e-9
trailing_zeros: Any = numbers.trailing_zeros  # its annotations count the typing context among the arguments


class NearObstacles(NamedTuple):
    """Discs, and still segments from `position` to `position + extent`, in float32. A vector has two rows."""

    position: Array  # at the time 0
    extent: Array
    velocity: Array
    contact: Array  # the distance at which the agent touches it: from its centre, or from its outline
    begins: Array  # the time from which it counts

    @classmethod
    def with_room_for(cls, count: int) -> "NearObstacles":
        rows = aligned_zeros((8, padded(count, MOST_RAY_LANES)), np.float32)
        return cls(rows[0:2], rows[2:4], rows[4:6], rows[6], rows[7])


@inline
def put(
    near: NearObstacles, at: int, position: complex, extent: complex, velocity: complex, contact: float, begins: float
) -> None:
    near.position[0, at], near.position[1, at] = position.real, position.imag
    near.extent[0, at], near.extent[1, at] = extent.real, extent.imag
    near.velocity[0, at], near.velocity[1, at] = velocity.real, velocity.imag
    near.contact[at], near.begins[at] = contact, begins


@inline
def least_gaps(
    near: NearObstacles, count: int, end: ComplexLanes, step: ComplexLanes, time: float, seconds: float, widest: Any,
    shaped: Shaped, outline: Any, heading: ComplexLanes,
) -> tuple[Lanes, Lanes]:  # fmt: skip
    """Each path's least gap to what moves and to what stands still, among the first `count` obstacles.

    The paths take `step` in the `seconds` that lead up to `time`, and arrive at `end`. A gap over `widest` may be FAR.
    If `shaped`, an `outline` is measured at the end only, facing along `heading`. `widest` includes its outer radius.
    """
    to_movers = to_still = end.real * 0 + FAR
    centre, size = _box_round(end, end - step)
    per_step = 1 / (norm2(step) + TINY)
    for first in range(0, count, RAY_LANES):
        pattern = _within(near, first, centre, size, time, seconds, widest)
        pattern &= (np.uint64(1) << np.uint64(min(count - first, RAY_LANES))) - np.uint64(1)
        while pattern:
            at = first + np.int64(trailing_zeros(pattern))
            pattern &= pattern - np.uint64(1)
            extent, velocity = _one(near.extent, at), _one(near.velocity, at)
            offset = end - _one(near.position, at)
            if shaped is not None and outline.count > 0:
                into_body = complex(heading.real, -heading.imag)
                point = (scaled(velocity, time) - offset) * into_body
                gap = _to_side(outline, point, into_body * extent) if extent != 0 else _to_point(outline, point)
                if velocity == 0:
                    to_still = min(to_still, gap - near.contact[at])
                else:
                    to_movers = min(to_movers, gap - near.contact[at])
            elif extent != 0:  # measured at the end only, as steps are too short to pass over a wall
                miss = offset - scaled(extent, clip(dot(offset, extent) * (1 / (norm2(extent) + TINY)), 0.0, 1.0))
                to_still = min(to_still, length(miss) - near.contact[at])
            elif velocity == 0:
                to_still = min(to_still, _passing(offset, step, per_step) - near.contact[at])
            else:
                gap = passing(offset - scaled(velocity, time), step - scaled(velocity, seconds)) - near.contact[at]
                to_movers = min(to_movers, gap)
    return to_movers, to_still


@inline
def height_above(outline: Outline, point: ComplexLanes) -> Lanes:
    """How far a point, in the outline's frame, lies beyond the side that it is farthest out from."""
    height = dot(point - outline.corners[0], outline.normals[0])
    for side in range(1, outline.count):
        height = max(height, dot(point - outline.corners[side], outline.normals[side]))
    return height


@inline
def _to_point(outline: Outline, point: ComplexLanes) -> Lanes:
    """`outlines.point_gap` in each lane."""
    height = beyond = point.real * 0 - FAR
    for side in range(outline.count):
        offset, normal = point - outline.corners[side], outline.normals[side]
        above, along = dot(offset, normal), cross(normal, offset)
        size = cross(normal, corner_after(outline, side) - outline.corners[side])
        height, beyond = max(above, height), where(above > height, along - clip(along, 0.0, size), beyond)
    return where(height > 0, math.sqrt(height * height + beyond * beyond), height)


@inline
def _to_side(outline: Outline, start: ComplexLanes, extent: ComplexLanes) -> Lanes:
    """The gap to a segment along the axis that parts the two best. It is too small only from corner to corner."""
    gap = left = right = start.real * 0 - FAR
    for side in range(outline.count):
        offset, normal = start - outline.corners[side], outline.normals[side]
        gap = max(gap, dot(offset, normal) + min(dot(extent, normal), 0))
        left, right = max(left, cross(extent, offset)), max(right, -cross(extent, offset))
    return max(gap, -min(left, right) / (length(extent) + TINY))


@inline
def passing(offset: ComplexLanes, step: ComplexLanes) -> Lanes:
    """The least distance from the origin during a step that ends at `offset`."""
    return _passing(offset, step, 1 / (norm2(step) + TINY))


@inline
def _passing(offset: ComplexLanes, step: ComplexLanes, per_step: Lanes) -> Lanes:
    return math.sqrt(norm2(offset - scaled(step, clip(dot(offset, step) * per_step, 0.0, 1.0))))


@inline
def _one(vectors: Array, at: np.int64) -> complex:
    return complex(vectors[0, np.uint64(at)], vectors[1, np.uint64(at)])


@inline
def _box_round(a: ComplexLanes, b: ComplexLanes) -> tuple[complex, complex]:
    """Its centre, and half its width and height."""
    low = complex(least(min(a.real, b.real)), least(min(a.imag, b.imag)))
    high = -complex(least(-max(a.real, b.real)), least(-max(a.imag, b.imag)))
    return scaled(low + high, np.float32(0.5)), scaled(high - low, np.float32(0.5))


@inline
def _within(
    near: NearObstacles, first: int, centre: complex, size: complex, time: float, seconds: float, widest: float
) -> np.uint64:
    """A bit for each obstacle from `first` on that comes within `widest` of a box. Most do not."""
    velocity = load_vectors(near.velocity, first)
    half = scaled(load_vectors(near.extent, first) - scaled(velocity, seconds), 0.5)
    offset = load_vectors(near.position, first) + scaled(velocity, time) + half - centre
    outside_x = max(abs(offset.real) - abs(half.real) - size.real, 0)
    outside_y = max(abs(offset.imag) - abs(half.imag) - size.imag, 0)
    reach = load(near.contact, first) + widest
    return bits((outside_x * outside_x + outside_y * outside_y < reach * reach) & (load(near.begins, first) < time))
