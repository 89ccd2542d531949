"""Where a robot has got to, from its measured velocity and turn rate."""

from collections import deque

from steer_gym.sim.motion.vehicles import arc

KEPT_READINGS = 256  # half a second's, at 500 Hz


class DeadReckoning:
    """A pose in the frame of the trip's start, as x + yj."""

    def __init__(self) -> None:
        self.position = 0j
        self.facing = 1 + 0j
        self._last: tuple[complex, float] | None = None
        self._seconds = 0.0  # until the next readings
        self._readings: deque[tuple[complex, float, float]] = deque(maxlen=KEPT_READINGS)  # the newest first

    def advance(self, velocity: complex, turn_rate: float, dt: float) -> None:
        """Take in readings in the robot's frame, which have changed evenly since the last. The next come in `dt` s."""
        (old_velocity, old_rate), self._last = self._last or (velocity, turn_rate), (velocity, turn_rate)
        velocity, turn_rate = (old_velocity + velocity) / 2, (old_rate + turn_rate) / 2
        step, turn = arc(velocity * self._seconds, turn_rate * self._seconds)
        self.position += self.facing * step
        self.facing *= turn
        self._readings.appendleft((velocity, turn_rate, self._seconds))
        self._seconds = dt

    def move_in_last(self, seconds: float) -> tuple[complex, float]:
        """Where the robot is now in its frame of so long ago, and by how many radians it has turned since."""
        position, turn = 0j, 0.0
        for number, (velocity, turn_rate, lasted) in enumerate(self._readings, 1):
            if seconds <= 0:
                break
            span = seconds if number == len(self._readings) else min(lasted, seconds)  # the oldest goes on backwards
            step, rotation = arc(velocity * span, turn_rate * span)
            position = step + position * rotation
            turn += turn_rate * span
            seconds -= span
        return position, turn
