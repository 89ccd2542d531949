"""How the agent has moved since its last observation, and where the actions still on their way will take it."""

import math

import numpy as np

from steer_gym.sim.compiler import entry, inline, kernel
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.complex_lanes import ComplexLanes
from steer_gym.sim.maths.formulas import split_delay
from steer_gym.sim.maths.geometry import cross, dot, length, unit
from steer_gym.sim.motion.vehicles import arc, enqueue, has_wheels, in_effect, is_car, turn_rate_of, turned
from steer_gym.steering.body import Kinematics, OwnBody, drawn_ranges, drive_freely
from steer_gym.steering.perception.observed import Observed
from steer_gym.steering.vectors import as_complex

RANGE_MISMATCH = 2e-4  # metres; within this, the target has moved just as its velocity says


class Odometry(Record):
    """One row's dead reckoning. The fixed frame is that of the episode's first observation."""

    is_fresh: bool  # nothing is known of the step before
    rotation: complex  # takes a vector from the last observation's frame to this one's
    travel: complex  # the last step's, in this observation's frame
    start: Kinematics  # in this observation's frame, at the moment when the next action takes effect
    frame: complex  # this observation's x axis, in the fixed frame
    now: Kinematics  # in the fixed frame
    target_offset: complex  # in the fixed frame; 0 while the target is out of sight
    compass: complex  # the last observation's x axis in the world's frame, where that is known
    action: complex  # the last one chosen
    next_step: int


@inline
def carried(odometry: Odometry, point: ComplexLanes) -> ComplexLanes:
    """A still point of the last observation's frame, in this one's."""
    return point * odometry.rotation - odometry.travel


def update_odometry(obs: Observed) -> Array:
    """(batch,) Odometry, brought up to this step."""
    unknown = np.zeros(obs.batch, complex)
    odometry = obs._memory.storage("odometry", Odometry.dtype)
    queue = obs._memory.storage("delayed actions", np.dtype(complex), _longest_delay(obs) + 2)
    compass = unknown
    if "orientation" in obs.layout:
        compass = as_complex(obs.orientation)
    elif obs.layout.frame == "world":
        compass = unknown + 1
    target_offset = target_velocity = unknown
    rivals = obs._scenario.teams.get(obs._scenario.target_kind)
    if "target_direction" in obs.layout and not (rivals and rivals.count > 1):  # the nearest of several is no landmark
        target_offset, target_velocity = as_complex(obs.target_offset), as_complex(obs.target_velocity)
    seen = as_complex(obs.velocity), as_complex(obs.heading), compass, target_offset, target_velocity
    moves = np.zeros((obs.batch, 2), complex) if obs._memory.moves is None else obs._memory.moves
    _update(obs._bodies, obs.layout.frame == "target", obs._playing, obs.steps, seen, moves, queue, odometry)
    return odometry


def _longest_delay(obs: Observed) -> int:
    """In whole steps, of any episode."""
    ranges = drawn_ranges(obs._scenario)
    return split_delay(
        max(obs.agent.delay, *ranges.get("agent.delay", [0])), min(obs.dt, *ranges.get("world.step", [10]))
    )[0]


@entry
def _update(
    bodies: Array, faces_target: bool, rows: Array, steps: Array, seen: tuple[Array, ...], moves: Array, queue: Array,
    odometries: Array,
) -> None:  # fmt: skip
    """The frame's turn comes from a compass, or else from the target's bearing, or else from the action taken.

    A real vehicle does not move quite as the simulator's does. Where that shows, its measured move is used.
    """
    velocities, headings, compasses, target_offsets, target_velocities = seen
    for row in rows:
        body, odometry, velocity, latest = bodies[row], odometries[row], velocities[row], queue[row]
        now = odometry.now
        odometry.is_fresh = steps[row] == 0 or steps[row] != odometry.next_step
        odometry.next_step = steps[row] + 1
        if odometry.is_fresh:
            odometry.frame = odometry.rotation = 1 + 0j
            odometry.travel = now.position = 0j
            now.turn = 0.0
            for age in range(len(latest)):
                latest[age] = 0j
        else:
            enqueue(body, latest, odometry.action, odometry.frame)
            old_position, old_heading = now.position, now.heading
            age, share = split_delay(body.delay, body.dt)
            drive_freely(body, now, in_effect(latest, age, share), body.dt)
            frame = now.heading * headings[row].conjugate()
            swing = turn_rate_of(body, dot(now.velocity, now.heading), now.turn) * body.dt if has_wheels(body) else 0.0
            odometry.travel = arc(velocity * body.dt, -swing)[0] if swing else velocity * body.dt
            old_offset = target_offsets[row] - target_velocities[row] * body.dt + odometry.travel
            old_range = length(odometry.target_offset)
            is_steady = abs(length(old_offset) - old_range) < RANGE_MISMATCH and old_range > body.radius
            if moves[row, 0] != 0 and not is_steady:
                frame = odometry.frame * moves[row, 0].conjugate()
                odometry.travel = moves[row, 1]
            elif compasses[row] != 0:
                frame = odometry.frame * compasses[row] * odometry.compass.conjugate()
            elif target_offsets[row] != 0 and (is_steady or faces_target):
                frame = odometry.target_offset * old_offset.conjugate()
            frame = unit(frame, odometry.frame)
            odometry.rotation = odometry.frame * frame.conjugate()
            odometry.frame = frame
            now.position = old_position + odometry.travel * frame
            heading = headings[row] * frame
            if not is_car(body):  # whose steering does not show while it stands
                now.turn = math.atan2(cross(old_heading, heading), dot(old_heading, heading)) / body.dt
        now.velocity = velocity * odometry.frame
        now.heading = unit(headings[row] * odometry.frame, 1 + 0j)
        odometry.target_offset = target_offsets[row] * odometry.frame
        odometry.compass = compasses[row]
        _play_out_delay(body, latest, velocity, headings[row], odometry)


@kernel
def _play_out_delay(body: OwnBody, latest: Array, velocity: complex, heading: complex, odometry: Odometry) -> None:
    """Set `odometry.start` to where the actions that are still on their way will take the agent."""
    start, into_frame = odometry.start, odometry.frame.conjugate()
    start.position, start.velocity, start.heading, start.turn = 0j, velocity, heading, odometry.now.turn
    steps, share = split_delay(body.delay, body.dt)
    for age in range(steps - 1, -1, -1):
        drive_freely(body, start, turned(body, in_effect(latest, age, share), into_frame), body.dt)
    if share > 0:
        drive_freely(body, start, turned(body, latest[0], into_frame), share * body.dt)
