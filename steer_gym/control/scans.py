"""Reading any lidar's scan, and turning it into the rays that a policy knows."""

import cmath
import math
from typing import Any, NamedTuple

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.control import inputs
from steer_gym.control.rim import LEAST_RANGE, Rim
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.steering.vectors import Floats

TURN = 2 * np.pi
SLACK = 1e-5  # radians; a beam on the border of two sectors counts for both, even after rounding to float32
WIDEST_SPACING = math.radians(45.0)  # beams further apart than this say nothing of what lies between them
LEAST_COVER = math.radians(5.0)  # a beam speaks for this much to each side, so that a few lost beams leave no gap
MILLIMETRES = 100.0, 1e5  # readings between these are too far to be metres, and too near to stand for a miss
COPIES = np.arange(-1, 3)[:, None] * TURN  # beams are repeated a turn apart, so that no sector need wrap round


def wrapped(angles: Any) -> Any:
    """From -π up to π."""
    return (angles + np.pi) % TURN - np.pi


def sectors_of(layout: ObservationLayout) -> tuple[Floats, Floats]:
    """(rays,) radians by which each ray's sector reaches to its right and to its left: half way to the next ray.

    A fan ends at its first and last rays, as the simulator's sectors do.
    """
    angles, places = np.unique(wrapped(layout.ray_angles).round(9), return_inverse=True)
    gaps = np.diff(angles, append=angles[:1] + TURN)
    left, right = gaps / 2, np.roll(gaps, 1) / 2
    widest = gaps.argmax()
    if gaps[widest] > np.delete(gaps, widest).max(initial=0) + SLACK:
        left[widest] = right[(widest + 1) % len(gaps)] = 0
    return np.minimum(right, WIDEST_SPACING)[places], np.minimum(left, WIDEST_SPACING)[places]


def cover_of(beams: int) -> float:
    """Radians to each side for which one of so many beams speaks."""
    return min(max(np.pi / beams, LEAST_COVER), WIDEST_SPACING) + 10 * SLACK


class Scan(NamedTuple):
    """The valid beams, in order of their angles from the scanner's own x axis, once for each of `COPIES`."""

    angles: Floats
    distances: Floats  # metres, with infinity for no return
    gaps: Floats  # the part of each distance that lies beyond the body
    beams: int  # how many there were, valid or not

    @property
    def valid(self) -> int:
        return len(self.angles) // len(COPIES)

    @property
    def clear_share(self) -> float:
        """The share of all beams that are valid and reach beyond the body."""
        return np.count_nonzero(self.gaps[: self.valid] > 0) / self.beams

    def sees(self, directions: Floats) -> bool:
        """Whether a valid beam covers each of these angles."""
        cover = cover_of(self.beams)
        beams = self.angles.searchsorted(directions + cover) - self.angles.searchsorted(directions - cover)
        return np.count_nonzero(beams) == len(beams)

    def least_gap(self, right: float, left: float) -> float:
        """Between two angles."""
        first, stop = self.angles.searchsorted((right, left))
        return float(self.gaps[first:stop].min(initial=np.inf))

    def moved(self, position: complex, turn: float, rim: Rim) -> "Scan":
        """As it looks after the robot has moved to `position`, in its frame at this scan, and turned."""
        angles, distances = self.angles[: self.valid], self.distances[: self.valid]
        shift = (position + rim.mount * (cmath.exp(1j * turn) - 1)) / rim.axis  # the scanner's, in its own frame
        per_metre = np.exp(1j * angles) - shift * (1 / distances)  # a beam with no return keeps its direction
        angles = wrapped(np.angle(per_metre) - turn)
        order = angles.argsort()
        angles = angles[order]
        return _scan_of(angles + COPIES, (distances * np.abs(per_metre))[order], rim.distances(angles), self.beams)


def _scan_of(around: Floats, readings: Floats, inside: Floats | float, beams: int) -> Scan:
    """No policy has met a hit `inside` its own body, and a network may drive straight at one. So that is moved out."""
    distances = np.maximum(readings, inside)
    return Scan(around.ravel(), np.tile(distances, len(COPIES)), np.tile(distances - inside, len(COPIES)), beams)


class ScanReader:
    def __init__(self, layout: ObservationLayout, rim: Rim) -> None:
        self._layout = layout
        self._rim = rim
        self._right, self._left = sectors_of(layout)
        self._given = b""  # the last scan's angles

    def read(self, ranges: Any, angles: Any, range_min: Any, range_max: Any) -> Scan:
        """Check a scan, and discard its invalid readings: NaN, 0 and those below `range_min`."""
        readings, angles = inputs.as_numbers(ranges, "ranges"), inputs.as_numbers(angles, "angles")
        if readings.ndim != 1 or not len(readings):
            raise SteerGymError(f"ranges must be a flat list of distances in metres, not {ranges!r:.60}.")
        if angles.shape != readings.shape:
            raise SteerGymError(f"ranges has {len(readings)} beams, so angles must have as many: one for each.")
        if angles.tobytes() != self._given:
            self._sort_beams(inputs.finite(angles, "angles", readings.shape, "in radians"))
        shortest, longest = _read_limits(range_min, range_max)
        _check_metres(readings, shortest, longest)

        readings, around, inside = readings[self._order], self._around, self._inside
        is_valid = readings >= shortest
        if np.count_nonzero(is_valid) < len(readings):
            is_valid |= readings == -np.inf
            if (readings[~is_valid] < 0).any():
                raise SteerGymError("ranges holds a negative distance. Give inf for no return, and NaN for no reading.")
            readings, around, inside = readings[is_valid], around[:, is_valid], inside[is_valid]
        if longest < np.inf:
            readings[readings >= longest] = np.inf
        return _scan_of(around, readings, inside, len(angles))

    def rays(self, scan: Scan, turn: float) -> Floats:
        """(rays,) metres, for the policy's rays turned by `turn` radians from the robot's heading.

        Each reads the nearest return in its sector, so that nothing thin is lost. With no beam there, the closest beam.
        """
        centres = wrapped(self._layout.ray_angles + turn)
        first = scan.angles.searchsorted(centres - self._right - SLACK)
        stop = scan.angles.searchsorted(centres + self._left + SLACK)
        nearest = np.minimum.reduceat(scan.distances, np.array([first, stop]).T.ravel())[::2]
        if (first == stop).any():
            nearest = np.where(first == stop, scan.distances[_closest(scan.angles, centres)], nearest)
        return np.minimum(nearest, self._layout.ray_ranges)

    def _sort_beams(self, angles: Floats) -> None:
        if np.ptp(angles) > 1.05 * TURN or np.abs(angles).max() > 2 * TURN:
            raise SteerGymError(
                f"angles run from {angles.min():g} to {angles.max():g}, so they look like degrees. Give radians."
            )
        order = np.argsort(wrapped(angles))
        around = wrapped(angles)[order] + COPIES
        if not self._given:  # later, what a scan lacks counts as invalid, as an error would leave the robot driving
            self._check_view(around.ravel(), len(angles))
        self._inside = np.broadcast_to(self._rim.distances(around[1]), len(angles))
        self._given, self._around, self._order = angles.tobytes(), around, order

    def _check_view(self, around: Floats, beams: int) -> None:
        rays = wrapped(self._layout.ray_angles)
        away = np.abs(around[_closest(around, rays)] - rays)
        cover = min(cover_of(beams), WIDEST_SPACING / 2 + 10 * SLACK)
        is_blind = away > np.maximum(np.maximum(self._left, self._right) + 10 * SLACK, cover)
        if is_blind.any():
            view = np.degrees(TURN - np.diff(around).max())
            worst = np.degrees(rays[away.argmax()])
            raise SteerGymError(
                f"The scan's field of view, {view:.0f}°, is too narrow or leaves a gap: {is_blind.sum()} of the "
                f"policy's {len(rays)} rays have no beam near them, such as the one at {worst:.0f}° from straight "
                f"ahead. Load a scripted policy, or train a network, with your view: sensor={{'fov': {view:.0f}}}. "
                "Give the scanner's own angles and ranges, and its place as sensor.mount."
            )


def _read_limits(range_min: Any, range_max: Any) -> tuple[float, float]:
    shortest = max(inputs.amount(range_min, "range_min", "metres"), LEAST_RANGE)
    if not (range_max is None or (isinstance(range_max, inputs.NUMBERS) and range_max > shortest)):
        raise SteerGymError(f"range_max must be a distance in metres above 0 and range_min, not {range_max!r}.")
    if shortest > 10:
        raise SteerGymError(f"range_min is {shortest:g}, which looks like millimetres. Give metres.")
    return shortest, np.inf if range_max is None else float(range_max)


def _check_metres(readings: Floats, shortest: float, longest: float) -> None:
    """Most returns of a scan in metres are nearer than 100."""
    far = readings[(readings > MILLIMETRES[0]) & (readings < MILLIMETRES[1])]
    if len(far) and far.max() >= longest:  # the one value that the driver gives for a miss
        far = far[far < far.max()]
    if len(far) and len(far) > np.count_nonzero((readings >= shortest) & (readings <= MILLIMETRES[0])):
        raise SteerGymError(
            f"Most of ranges are near {np.median(far):g}, so they look like millimetres or centimetres. Give metres. "
            "If that number stands for a miss, pass range_max."
        )


def _closest(sorted_angles: Floats, angles: Floats) -> Any:
    after = np.searchsorted(sorted_angles, angles)
    return after - (angles - sorted_angles[after - 1] <= sorted_angles[after] - angles)
