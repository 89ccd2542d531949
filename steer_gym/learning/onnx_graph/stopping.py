"""`control/stopping.py` as nodes. Every tensor is (batch, 1), and a status is its place in `STATUSES`."""

import math
from typing import get_args

import numpy as np

from steer_gym.control import stopping
from steer_gym.control.scans import wrapped
from steer_gym.control.stopping import CONE, IN_THE_WAY, LEAST_SHARE, LOOKING_TURN, arrival_distance, cone_of
from steer_gym.learning.onnx_graph.graph import Tensor, Vector
from steer_gym.learning.onnx_graph.scans import ScanNodes
from steer_gym.scenario import Scenario
from steer_gym.sim.sensing.layout import ObservationLayout

STATUSES = [*get_args(stopping.Status), "refused"]  # the last is where `act` raises an error
DRIVING, ARRIVED, BLOCKED, BLIND, REFUSED = np.arange(len(STATUSES), dtype=np.int64)


def before_deciding(scenario: Scenario, scan: ScanNodes | None, distance: Tensor | None, is_refused: Tensor) -> Tensor:
    """`distance` is the goal's."""
    status: Tensor | np.int64 = DRIVING
    if scan:
        status = (scan.clear_share() < LEAST_SHARE).choose(BLOCKED, status)
    if distance:
        status = (distance > arrival_distance(scenario)).choose(status, ARRIVED)
    if scan:
        status = (scan.valid_share() < LEAST_SHARE).choose(BLIND, status)
        is_refused |= scan.is_refused()
    return is_refused.choose(REFUSED, status)


def check(
    scenario: Scenario, layout: ObservationLayout, command: Vector, scan: ScanNodes, way: Vector, knows_behind: bool
) -> tuple[Vector, Tensor]:
    """The command, without what leads out of sight, and the status."""
    agent, zero = scenario.settled.agent, command.x * 0.0
    velocity = Vector(command.x, zero) if agent.has_wheels else command
    ahead, speed = Vector(zero + 1.0, zero), velocity.length()
    course = velocity.direction(ahead)
    widest = np.abs(wrapped(layout.ray_angles)).max() if knows_behind else np.pi
    is_unseen = (speed > 0.0) & ~scan.sees(course, cone_of(layout), widest)
    is_in_the_way = (way.length() > 0.0) & (scan.least_gap(way.direction(ahead), CONE) < IN_THE_WAY * agent.half_width)
    status = (is_in_the_way & (speed < agent.hold_speed)).choose(BLOCKED, DRIVING)
    refused = velocity if stopping.turns_freely(agent) else command
    checked = command - refused * is_unseen.choose(1.0, 0.0)
    if not stopping.turns_freely(agent):
        return checked, is_unseen.choose(BLIND, status)
    must_look, least = is_unseen & (command.x < 0.0), LOOKING_TURN * math.radians(agent.max_turn_rate)
    looking = (command.y < 0.0).choose(command.y.apply("Min", -least), command.y.apply("Max", least))
    status = must_look.choose(DRIVING, is_unseen.choose(BLIND, status))
    return Vector(checked.x, must_look.choose(looking, checked.y)), status
