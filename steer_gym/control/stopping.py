"""When a robot stands still, whatever its policy asks. `learning/onnx_graph/stopping.py` has the same rules."""

import cmath
import math
from typing import Literal

import numpy as np

from steer_gym.control.rim import Rim
from steer_gym.control.scans import LEAST_COVER, Scan, wrapped
from steer_gym.scenario import Scenario
from steer_gym.scenario.outline import distance_outside
from steer_gym.scenario.sections import AgentSettings
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.steering.vectors import Floats

Status = Literal["driving", "arrived", "blocked", "blind"]

LEAST_SHARE = 0.25  # of a scan's beams must be valid, and as many must reach beyond the body
OLDEST_SCAN = 0.5  # seconds
CONE = math.radians(30.0)  # to each side of the way that the robot moves; it holds all the path beyond two radii
LOOKING_TURN = 0.5  # the least share of its top turn rate at which a unicycle turns to see where it would back up
IN_THE_WAY = 1.0  # half widths; a robot at rest is blocked by a return so near to its body on the way to its goal


def arrival_distance(scenario: Scenario) -> float:
    """Metres from the goal within which the robot has arrived. It is negative if the task is not to get there."""
    if scenario.task.goal == "catch":
        agent = scenario.settled.agent
        return (-distance_outside(agent.corners, 0j) if agent.has_outline else agent.radius) + scenario.target.radius
    return scenario.task.tolerance if scenario.task.goal in ("reach", "arrive") else -1.0


def cone_of(layout: ObservationLayout) -> Floats:
    """The angles from the way of travel that must be seen. A policy with a narrow view needs no more than that."""
    side = min(CONE, np.abs(wrapped(layout.ray_angles)).max())
    return np.linspace(-side, side, 2 * round(side / LEAST_COVER) + 1)


def turns_freely(agent: AgentSettings) -> bool:
    """Whether it can turn on the spot, and covers no new ground in doing so."""
    return agent.vehicle == "unicycle" and not agent.has_outline


class StopRules:
    """Vectors are x + yj in the robot's frame, and `turn` is the radians by which it has turned since the scan."""

    def __init__(self, scenario: Scenario, layout: ObservationLayout) -> None:
        self._agent, self._rim = scenario.settled.agent, Rim(scenario.settled.agent, layout)
        self._arrival, self._near = arrival_distance(scenario), IN_THE_WAY * self._agent.half_width
        self._cone = cone_of(layout) if "ray_distance" in layout else np.zeros(0)
        self._widest_angle = np.abs(wrapped(layout.ray_angles)).max(initial=0)

    def before_deciding(self, scan: Scan | None, age: float, goal: complex | None) -> Status:
        """Anything but "driving" stops the robot, and its policy is not asked."""
        if scan and (age > OLDEST_SCAN or scan.valid < LEAST_SHARE * scan.beams):
            return "blind"
        if goal is not None and abs(goal) <= self._arrival:
            return "arrived"
        return "blocked" if scan and scan.clear_share < LEAST_SHARE else "driving"

    def check(
        self, command: complex, scan: Scan, turn: float, way: complex, knows_behind: bool
    ) -> tuple[complex, Status]:
        """The command, without what leads out of sight. `way` is to the goal, or 0.

        On wheels, the command is speed + turn rate * 1j. A policy that `knows_behind` may leave its field of view.
        """
        agent = self._agent
        velocity = command.real if agent.has_wheels else command
        at_rest = command - velocity if turns_freely(agent) else 0j
        needed = wrapped(self._bearing(velocity, turn) + self._cone)
        if velocity and not scan.sees(needed[np.abs(needed) <= self._widest_angle] if knows_behind else needed):
            if turns_freely(agent) and command.real < 0:
                least = LOOKING_TURN * math.radians(agent.max_turn_rate)
                return 1j * (min(command.imag, -least) if command.imag < 0 else max(command.imag, least)), "driving"
            return at_rest, "blind"
        ahead = self._bearing(way, turn)
        is_held_up = (
            way and abs(velocity) < agent.hold_speed and scan.least_gap(ahead - CONE, ahead + CONE) < self._near
        )
        return command, "blocked" if is_held_up else "driving"

    def _bearing(self, vector: complex, turn: float) -> float:
        """From the scanner's x axis at the time of the scan."""
        return wrapped(cmath.phase(vector / self._rim.axis) + turn) if vector else 0.0
