"""Turning any lidar's scan into the rays that a policy knows."""

from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.control.inputs import as_numbers, finite
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.steering.vectors import Floats

TURN = 2 * np.pi
SLACK = 1e-5  # radians; a beam on the border of two sectors counts for both, even after rounding to float32
WIDEST_SPACING = np.radians(45.0)  # beams further apart than this say nothing of what lies between them


def wrapped(angles: Floats) -> Floats:
    """From -π up to π."""
    return (angles + np.pi) % TURN - np.pi


def sectors_of(layout: ObservationLayout, widest_side: float = WIDEST_SPACING) -> tuple[Floats, Floats]:
    """(rays,) radians by which each ray's sector reaches to its right and to its left: half way to the next ray.

    A fan ends at its first and last rays, as the simulator's sectors do.
    """
    angles, places = np.unique(wrapped(layout.ray_angles).round(9), return_inverse=True)
    gaps = np.diff(angles, append=angles[:1] + TURN)
    left, right = gaps / 2, np.roll(gaps, 1) / 2
    widest = gaps.argmax()
    if gaps[widest] > np.delete(gaps, widest).max(initial=0) + SLACK:
        left[widest] = right[(widest + 1) % len(gaps)] = 0
    return np.minimum(right, widest_side)[places], np.minimum(left, widest_side)[places]


class Resampler:
    """Each ray reads the nearest return in its sector, so that nothing thin is lost. With none, the closest beam."""

    def __init__(self, layout: ObservationLayout, too_close: float) -> None:
        """`too_close` is the distance in metres that stands for -inf, and for any nearer reading."""
        self._layout = layout
        self._too_close = too_close
        self._right, self._left = sectors_of(layout)
        self._given = np.zeros(0)  # the last scan's angles

    def read(self, ranges: Any, angles: Any, range_max: Any) -> Floats:
        """(beams,) checked distances, with infinity for no return."""
        distances = as_numbers(ranges, "ranges")
        if distances.ndim != 1 or not len(distances):
            raise SteerGymError(f"ranges must be a flat list of distances in metres, not {ranges!r:.60}.")
        if as_numbers(angles, "angles").shape != distances.shape:
            raise SteerGymError(f"ranges has {len(distances)} beams, so angles must have as many: one for each.")
        if not np.array_equal(angles, self._given):
            self._learn(finite(angles, "angles", distances.shape, "in radians"))
        distances = np.where(distances == -np.inf, self._too_close, distances)
        if (distances < 0).any():
            raise SteerGymError("ranges holds a negative distance. Give inf, NaN or 0 for no return.")
        if not (range_max is None or (isinstance(range_max, int | float | np.number) and range_max > 0)):
            raise SteerGymError(f"range_max must be a distance in metres above 0, not {range_max!r}.")
        is_return = (distances > 0) & (distances < (range_max or np.inf))
        # No policy has met a hit inside its own body, and a network may drive straight at one.
        return np.where(is_return, np.maximum(distances, self._too_close), np.inf)

    def resample(self, distances: Floats, turn: float) -> Floats:
        """(rays,) metres, from the last scan that was read. The rays are turned by `turn` radians from the robot's."""
        centres = wrapped(self._layout.ray_angles + turn)
        first = np.searchsorted(self._angles, centres - self._right - SLACK)
        stop = np.searchsorted(self._angles, centres + self._left + SLACK)
        in_order = distances[self._beams]
        nearest = np.minimum.reduceat(in_order, np.stack([first, stop], axis=1).ravel())[::2]
        if (first == stop).any():
            nearest = np.where(first == stop, in_order[_closest(self._angles, centres)], nearest)
        return np.minimum(nearest, self._layout.ray_ranges)

    def _learn(self, angles: Floats) -> None:
        """Sort the beams, and repeat them so that no sector need wrap round."""
        if np.ptp(angles) > 1.05 * TURN or np.abs(angles).max() > 2 * TURN:
            raise SteerGymError(
                f"angles run from {angles.min():g} to {angles.max():g}, so they look like degrees. Give radians."
            )
        beams = np.argsort(wrapped(angles))
        around = (wrapped(angles)[beams] + TURN * np.arange(-2, 3)[:, None]).ravel()
        self._check_view(around, np.diff(around[: len(beams) + 1]))
        self._given, self._angles, self._beams = angles.copy(), around, np.tile(beams, 5)

    def _check_view(self, around: Floats, gaps: Floats) -> None:
        inner = np.sort(gaps[gaps > SLACK])[:-1]
        spacing = min(np.median(inner), WIDEST_SPACING) if len(inner) else 0.0
        rays = wrapped(self._layout.ray_angles)
        away = around[_closest(around, rays)] - rays
        is_blind = np.abs(away) > np.maximum(np.where(away > 0, self._left, self._right), spacing / 2) + 10 * SLACK
        if is_blind.any():
            view = np.degrees(TURN - gaps.max())
            worst = np.degrees(rays[np.abs(away).argmax()])
            raise SteerGymError(
                f"The scan's field of view, {view:.0f}°, is too narrow or leaves a gap: {is_blind.sum()} of the "
                f"policy's {len(rays)} rays have no beam near them, such as the one at {worst:.0f}° from straight "
                f"ahead. Load a scripted policy, or train a network, with your view: sensor={{'fov': {view:.0f}}}."
            )


def _closest(sorted_angles: Floats, angles: Floats) -> Any:
    after = np.searchsorted(sorted_angles, angles)
    return after - (angles - sorted_angles[after - 1] <= sorted_angles[after] - angles)
