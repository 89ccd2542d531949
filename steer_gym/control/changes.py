"""Where a robot's scan has changed, which tells a wall from something that moves.

A policy follows movers in its few rays. There, a real scanner's lost beams and a small error in the pose make walls and
furniture seem to move. The full scans settle that: a mover has filled space that was empty, or emptied some.
"""

import cmath
import math
from collections import deque
from typing import NamedTuple

import numpy as np

from steer_gym.control.scans import Scan
from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.formulas import last_not_above
from steer_gym.sim.maths.geometry import length, norm2

SPAN = 0.6  # seconds between the scans that are compared, once there is one so old
SHIFT, TURN = 0.08, math.radians(2.0)  # by which a still point may seem to have moved, in metres and in bearing
SPACING = math.radians(1.0)  # of the points that are compared
NEAR = 0.5  # metres from a change, within which a hit may be on the same mover
LEAST_CHANGES = 2


class Sighting(NamedTuple):
    angles: Array  # as a Scan has them
    distances: Array
    valid: int
    position: complex  # the scanner's, in the fixed frame
    axis: complex


class Changes:
    def __init__(self, within: float) -> None:
        self._within = within + NEAR
        self._earlier: deque[tuple[float, Sighting]] = deque()

    def are_still(self, scan: Scan, position: complex, axis: complex, time: float, hits: Array) -> Array:
        """Whether nothing has changed near each of the `hits`, which are x + yj in the scanner's frame."""
        now = Sighting(scan.angles, scan.distances, scan.valid, position, axis)
        self._earlier.append((time, now))
        while len(self._earlier) > 2 and time - self._earlier[1][0] > SPAN - 1e-6:
            self._earlier.popleft()
        old, hits, counts = self._earlier[0][1], position + axis * hits, np.zeros(len(hits), np.int64)
        _count_changes(now, old, self._within, hits, counts)
        _count_changes(old, now, self._within, hits, counts)
        return counts < LEAST_CHANGES


@entry
def _count_changes(own: Sighting, other: Sighting, within: float, hits: Array, counts: Array) -> None:
    """Near each hit, count the points of one scan that lie in space which the other shows to be empty."""
    last = -1e9
    for beam in range(own.valid):
        if own.angles[beam] // SPACING > last and own.distances[beam] < within:
            point = own.position + own.axis * cmath.rect(own.distances[beam], own.angles[beam])
            for number in range(len(hits) if _is_empty(other, point) else 0):
                counts[number] += norm2(hits[number] - point) < NEAR**2
        last = own.angles[beam] // SPACING


@kernel
def _is_empty(seen: Sighting, point: complex) -> bool:
    """Whether the beams to both sides of a point went well past it."""
    offset = (point - seen.position) * seen.axis.conjugate()
    bearing, side = math.atan2(offset.imag, offset.real), TURN + SHIFT / max(length(offset), SHIFT)
    first = last_not_above(seen.angles, 0, len(seen.angles), bearing - side) + 1
    last = last_not_above(seen.angles, 0, len(seen.angles), bearing + side)
    for beam in range(first, last + 1):
        if seen.distances[beam] <= length(offset) + SHIFT:
            return False
    return first < last and seen.angles[first] < bearing <= seen.angles[last]
