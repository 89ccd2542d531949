"""Gaps between a convex outline and points, segments or another outline, all in the first one's own frame.

Each function returns a `Gap`: the distance, which is negative for an overlap, the unit normal that leads out of the
outline towards the other thing, and the outline's nearest point.
"""

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import Outline
from steer_gym.sim.maths.geometry import closest_approach, dot, length

Gap = tuple[float, complex, complex]


@inline
def corner_after(outline: Outline, number: int) -> complex:
    return outline.corners[number + 1 if number + 1 < outline.count else 0]


@kernel
def point_gap(outline: Outline, point: complex) -> Gap:
    """The nearest point lies on the side that `point` is farthest out from."""
    height, side = -1e300, 0
    for number in range(outline.count):
        above = dot(point - outline.corners[number], outline.normals[number])
        if above > height:
            height, side = above, number
    if height <= 1e-12:
        return height, outline.normals[side], point - outline.normals[side] * height
    away = -closest_approach(outline.corners[side] - point, corner_after(outline, side) - outline.corners[side])
    distance = length(away)
    return distance, away * (1 / distance), point - away


@kernel
def segment_gap(outline: Outline, start: complex, direction: complex, size: float) -> Gap:
    """Along a line the gap falls and then rises, so it is least at an end, or else across from a corner."""
    at_start = point_gap(outline, start)
    if size == 0 or dot(at_start[1], direction) >= 0:
        return at_start
    at_end = point_gap(outline, start + direction * size)
    if dot(at_end[1], direction) <= 0:
        return at_end
    normal = direction * 1j
    lowest = highest = outline.corners[0]
    for number in range(1, outline.count):
        corner = outline.corners[number]
        lowest = corner if dot(corner - lowest, normal) < 0 else lowest
        highest = corner if dot(corner - highest, normal) > 0 else highest
    above, below = dot(lowest - start, normal), dot(start - highest, normal)
    return (above, -normal, lowest) if above > below else (below, normal, highest)


@kernel
def outline_gap(outline: Outline, other: Outline, position: complex, heading: complex) -> Gap:
    """`other` stands at `position`, and faces along `heading`."""
    depth, normal, _ = point_gap(other, -position * heading.conjugate())
    least = (depth, -normal * heading, 0j) if depth < 0 else (1e300, 0j, 0j)  # it may lie wholly inside the other
    for number in range(other.count):
        start, size = (
            position + other.corners[number] * heading,
            length(corner_after(other, number) - other.corners[number]),
        )
        found = segment_gap(outline, start, other.normals[number] * heading * 1j, size)
        least = found if found[0] < least[0] else least
    return least
