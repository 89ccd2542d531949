"""Where a robot has got to, from its measured velocity and turn rate."""

import cmath
from collections import deque

KEPT_READINGS = 256  # half a second's, at 500 Hz


class DeadReckoning:
    """A pose in the frame of the trip's start, as x + yj."""

    def __init__(self) -> None:
        self.position = 0j
        self.facing = 1 + 0j
        self._landmark = 0j  # the last one's offset, in that frame
        self._seconds = 0.0  # until the next readings
        self._readings: deque[tuple[complex, float, float]] = deque(maxlen=KEPT_READINGS)  # the newest first

    def advance(self, velocity: complex, turn_rate: float, landmark: complex, dt: float) -> None:
        """Take in readings in the robot's frame, after which the next come in `dt` seconds.

        They do not say whether the robot turned before it moved, as the simulator's does, or after, or meanwhile.
        The shift of `landmark`, a still point's offset or 0, does. It is trusted with nothing more, as a goal may jump.
        """
        step, old_facing = velocity * self._seconds, self.facing
        self.facing *= cmath.exp(1j * turn_rate * self._seconds)
        travel = self.facing * step
        leeway = old_facing * step - travel
        landmark *= self.facing
        if leeway and landmark and self._landmark:
            share = ((self._landmark - landmark - travel) / leeway).real
            travel += leeway * min(max(share, 0.0), 1.0)
        self.position += travel
        self._landmark = landmark
        self._readings.appendleft((velocity, turn_rate, self._seconds))
        self._seconds = dt

    def move_in_last(self, seconds: float) -> tuple[complex, float]:
        """Where the robot is now in its frame of so long ago, and by how many radians it has turned since."""
        position, turn = 0j, 0.0
        for number, (velocity, turn_rate, lasted) in enumerate(self._readings, 1):
            if seconds <= 0:
                break
            span = seconds if number == len(self._readings) else min(lasted, seconds)  # the oldest goes on backwards
            half = cmath.exp(0.5j * turn_rate * span)
            position = (velocity * span + position * half) * half
            turn += turn_rate * span
            seconds -= span
        return position, turn
