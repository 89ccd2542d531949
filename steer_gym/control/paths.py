"""Following a global planner's path: which of its points is the route, and when its end is the goal."""

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.sim.data.records import Array

SPACING = 0.05  # metres
LONGEST = 10_000.0  # metres
SHORTCUT = 0.1  # metres by which the straight line to the route's point may leave the path


class PathAhead:
    """Points are x + yj in the path's own frame. It moves on only forwards, so a path may cross itself."""

    def __init__(self, points: Array, look_ahead: float) -> None:
        along = np.append(0, np.abs(np.diff(points)).cumsum())
        if not (np.isfinite(points).all() and along[-1] < LONGEST):
            raise SteerGymError(f"A goal or path must be finite, and a path shorter than {LONGEST:g} m.")
        self._points = np.interp(np.linspace(0, along[-1], int(along[-1] / SPACING) + 2), along, points)
        self._look_ahead, self._window = look_ahead, round(look_ahead / SPACING) + 1

    def aims(self, position: complex) -> tuple[complex, complex]:
        """The goal and the route's point. An end that is near, but a long way off along the path, is no goal yet."""
        while nearest := int(np.abs(self._points[: self._window] - position).argmin()):
            self._points = self._points[nearest:]
        ahead, end = self._points[: self._window], self._points[-1]
        offsets = ahead[1:] - ahead[0]
        asides = np.tril(np.abs((offsets * np.exp(-1j * np.angle(offsets))[:, None]).imag))  # (lines, points before)
        straight = np.logical_and.accumulate(asides.max(axis=1, initial=0) < SHORTCUT)
        is_early = len(self._points) > self._window and abs(end - position) < self._look_ahead
        return complex(ahead[-1] if is_early else end), complex(ahead[np.count_nonzero(straight)])
