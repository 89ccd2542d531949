"""The 32 moves, and the command that each asks of a body.

A move is pace + turn * 1j, both from -1 to 1. On wheels, these are shares of the speed and of the sharpest turn. Any
other vehicle goes at that pace in a direction that is turned so far from the way to its aim.
"""

import math

import numpy as np

from steer_gym.sim.compiler import entry, formula, inline
from steer_gym.sim.data.model import Vehicle
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.complex_lanes import rotation
from steer_gym.sim.motion.vehicles import AT_ONCE, action_for, has_wheels
from steer_gym.steering.body import REACTION_TIME, OwnBody
from steer_gym.steering.rollouts.moves import arcs

MOVES = np.array(
    arcs(1.0, 0, 0.12, 0.27, 0.46, 0.7, 1)
    + arcs(0.55, 0, 0.15, 0.45, 1)
    + arcs(0.22, 0, 0.3, 1)
    + arcs(0.0, 0, 0.35, 1)
    + arcs(-0.4, 0)
    + arcs(-1.0, 0, 1)
)
WIDEST_TURNS = math.radians(120.0), math.radians(-35.0)  # without wheels: at a pace above 0, and below
SEEN_AHEAD = 5.0  # metres at most; the body keeps to a speed from which it can brake in half of what it sees
TREND_TIME = 1.5  # seconds


class Course(Record):
    """What one row keeps of its moves. Vectors are in the latest observation's frame."""

    axis: complex  # the direction to the aim
    reverse_speed: float  # the top one, for now
    retreat: float  # metres by which the body could back up along the way that it has lately come
    last: complex  # move
    trend: complex  # the moves' fading mean
    liveliness: float  # the fading mean of its speed, over its cruising speed


@formula
def braking_of(body: OwnBody) -> float:
    return AT_ONCE if body.vehicle == Vehicle.VELOCITY.value else body.max_braking


@formula
def cruise_of(body: OwnBody) -> float:
    return min(body.max_speed, math.sqrt(braking_of(body) * min(body.range, SEEN_AHEAD)))


@inline
def command_for(body: OwnBody, course: Course, move: complex) -> complex:
    if has_wheels(body):
        return complex(
            move.real * (cruise_of(body) if move.real > 0 else course.reverse_speed), move.imag * body.max_turn
        )
    return course.axis * rotation(move.imag * WIDEST_TURNS[int(move.real < 0)]) * (move.real * cruise_of(body))


@entry
def put_actions(bodies: Array, odometries: Array, courses: Array, moves: Array) -> None:
    """Overwrite (batch, n) moves with the actions that begin them."""
    for row, body in enumerate(bodies):
        for number, move in enumerate(moves[row]):
            command, seconds = command_for(body, courses[row], move), max(body.dt, REACTION_TIME)
            moves[row, number] = action_for(body, odometries[row].start.velocity, command, body.dt, seconds)
