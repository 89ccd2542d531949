"""When a robot stands still, whatever its policy asks. `learning/onnx_graph/stopping.py` has the same rules."""

import math
from typing import Literal

import numpy as np

from steer_gym.control.scans import LEAST_COVER, Scan, wrapped
from steer_gym.scenario import Scenario
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.steering.body import settled
from steer_gym.steering.vectors import Floats

Status = Literal["driving", "arrived", "blocked", "blind"]

LEAST_SHARE = 0.25  # of a scan's beams must be valid, and as many must reach beyond the body
OLDEST_SCAN = 0.5  # seconds
CONE = math.radians(30.0)  # to each side of the way that the robot moves; it holds all the path beyond two radii
LOOKING_TURN = 0.5  # the least share of its top turn rate at which a unicycle turns to see where it would back up
IN_THE_WAY = 2.0  # radii; a robot at rest is blocked by a return so near on the way to its goal


def arrival_distance(scenario: Scenario) -> float:
    """Metres from the goal within which the robot has arrived. It is negative if the task is not to get there."""
    if scenario.task.goal == "catch":
        return settled(scenario)[0].radius + scenario.target.radius
    return scenario.task.tolerance if scenario.task.goal in ("reach", "arrive") else -1.0


def cone_of(layout: ObservationLayout) -> Floats:
    """The angles from the way of travel that must be seen. A policy with a narrow view needs no more than that."""
    side = min(CONE, np.abs(wrapped(layout.ray_angles)).max())
    return np.linspace(-side, side, 2 * round(side / LEAST_COVER) + 1)


class StopRules:
    """Vectors are x + yj in the robot's frame, and `turn` is the radians by which it has turned since the scan."""

    def __init__(self, scenario: Scenario, layout: ObservationLayout) -> None:
        self._agent = settled(scenario)[0]
        self._arrival = arrival_distance(scenario)
        self._cone = cone_of(layout) if "ray_distance" in layout else np.zeros(0)

    def before_deciding(self, scan: Scan | None, age: float, goal: complex | None) -> Status:
        """Anything but "driving" stops the robot, and its policy is not asked."""
        if scan and (age > OLDEST_SCAN or scan.valid < LEAST_SHARE * scan.beams):
            return "blind"
        if goal is not None and abs(goal) <= self._arrival:
            return "arrived"
        return "blocked" if scan and scan.share_beyond(self._agent.radius) < LEAST_SHARE else "driving"

    def check(self, command: complex, scan: Scan, turn: float, way: complex) -> tuple[complex, Status]:
        """The command, without its speed if that leads into something or out of sight. `way` is to the goal, or 0.

        A unicycle's command is speed + turn rate * 1j. It may always turn, as a disc then covers no new ground.
        """
        agent, is_unicycle = self._agent, self._agent.vehicle == "unicycle"
        velocity = command.real if is_unicycle else command
        at_rest = command - velocity
        if velocity and not scan.sees(_bearing(velocity, turn) + self._cone):
            if is_unicycle and command.real < 0:
                least = LOOKING_TURN * math.radians(agent.max_turn_rate)
                return 1j * (min(command.imag, -least) if command.imag < 0 else max(command.imag, least)), "driving"
            return at_rest, "blind"
        if velocity and _nearest(scan, velocity, turn) <= agent.radius:
            return at_rest, "blocked"
        is_held_up = way and abs(velocity) < agent.hold_speed and _nearest(scan, way, turn) < IN_THE_WAY * agent.radius
        return command, "blocked" if is_held_up else "driving"


def _bearing(vector: complex, turn: float) -> float:
    return wrapped(math.atan2(vector.imag, vector.real) + turn)


def _nearest(scan: Scan, towards: complex, turn: float) -> float:
    bearing = _bearing(towards, turn)
    return scan.nearest(bearing - CONE, bearing + CONE)
