"""How each vehicle moves: for the simulator, dead reckoning, the planners, the networks' moves and the controller.

An action is a share of the vehicle's limits. It asks for a command, in real units: a velocity, or for a vehicle on
wheels, speed + j * turn. A unicycle's turn is its turn rate, and a car's the curvature of its path, in radians a metre.
`follow` takes up the command as far as the limits allow. Speed and turn are then held for the step, along an arc.

A `body` is any record with the fields of `AgentParams`, and a `motion` any with a velocity, a heading and a turn.
"""

import math
from typing import Any

from steer_gym.sim.compiler import formula, inline, kernel
from steer_gym.sim.data.model import AgentParams, Vehicle
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.state import Agent
from steer_gym.sim.maths.complex_lanes import ComplexLanes, rotation, scaled, shortened
from steer_gym.sim.maths.formulas import split_delay
from steer_gym.sim.maths.geometry import clip, cross, dot, length, limit
from steer_gym.sim.maths.simd import Lanes

AT_ONCE = 1e9  # m/s²
ROLLING = 0.4  # the share of the wanted speed that a car keeps while it turns round


@inline
def has_wheels(body: Any) -> bool:
    """Whether the vehicle moves only along a heading of its own."""
    return body.vehicle >= Vehicle.UNICYCLE


@inline
def is_car(body: Any) -> bool:
    return body.vehicle == Vehicle.CAR


@inline
def acceleration_of(body: Any) -> float:
    return AT_ONCE if body.vehicle == Vehicle.VELOCITY else body.max_acceleration


@inline
def follow(
    body: Any, velocity: ComplexLanes, heading: ComplexLanes, turn: Lanes, command: ComplexLanes, dt: float
) -> tuple[ComplexLanes, Lanes]:
    """The velocity with which a step of `dt` seconds begins, and its turn: for one vehicle, or one in each lane."""
    kept = math.exp(-dt / body.lag) if body.lag > 0 else 0.0
    if has_wheels(body):
        speed, most = dot(velocity, heading), body.max_turn_acceleration * dt
        wanted = command + scaled(complex(speed, turn) - command, kept)
        speed = clip(wanted.real, _least_speed(body, speed, dt), -_least_speed(body, -speed, dt))
        return scaled(heading, speed), clip(wanted.imag, turn - most, turn + most)
    if body.vehicle == Vehicle.VELOCITY:
        return command + scaled(velocity - command, kept), turn
    return velocity + shortened(command - velocity, body.max_acceleration * dt), turn


@inline
def _least_speed(body: Any, speed: Lanes, dt: float) -> Lanes:
    """After braking for `dt` seconds, or for as long as it takes and then backing up."""
    braked = max(speed, 0.0) - body.max_braking * dt
    return min(speed, 0.0) + max(braked, 0.0) + min(braked, 0.0) * (body.max_acceleration / body.max_braking)


@inline
def turn_rate_of(body: Any, speed: Lanes, turn: Lanes) -> Lanes:
    return speed * turn if is_car(body) else turn


@formula
def arc(travel: ComplexLanes, angle: Lanes) -> tuple[ComplexLanes, ComplexLanes]:
    """The chord and the rotation of a way that sets off along `travel`, is as long, and bends evenly by `angle`."""
    half = angle * 0.5
    turn = rotation(half)
    shortening = (turn.imag * half + 1e-20) / (half * half + 1e-20)
    return travel * complex(turn.real * shortening, turn.imag * shortening), turn * turn


@inline
def advance(
    body: Any, velocity: ComplexLanes, heading: ComplexLanes, turn: Lanes, command: ComplexLanes, dt: float,
    old_share: float,
) -> tuple[ComplexLanes, ComplexLanes, Lanes, ComplexLanes]:  # fmt: skip
    """The velocity, heading and turn after `dt` seconds in free space, and the step taken.

    `old_share` is the old velocity's share in that step. It is 0 in the simulator, but not in a stretch of several.
    """
    new, turn = follow(body, velocity, heading, turn, command, dt)
    mean = new + scaled(velocity - new, old_share)
    if not has_wheels(body):
        return new, heading, turn, scaled(mean, dt)
    step, swing = arc(scaled(mean, dt), turn_rate_of(body, dot(mean, heading), turn) * dt)
    return new * swing, heading * swing, turn, step


@inline
def command_of(body: Any, velocity: complex, action: complex, dt: float) -> complex:
    """What a clamped action asks for. A point mass's is a push, so its command is the velocity after `dt`."""
    if body.vehicle == Vehicle.POINT_MASS:
        return limit(velocity + scaled(action, body.max_acceleration * dt), body.max_speed)
    if body.vehicle == Vehicle.VELOCITY:
        return scaled(action, body.max_speed)
    speed = max(action.real * body.max_speed, -body.max_reverse_speed)
    if body.vehicle == Vehicle.UNICYCLE:
        return complex(speed, action.imag * body.max_turn_rate)
    if body.vehicle == Vehicle.CAR:
        return complex(speed, math.tan(action.imag * body.max_steering_angle) / body.wheelbase)
    raise NotImplementedError("This vehicle has no rule for driving.")


@inline
def action_for(body: Any, velocity: complex, command: complex, dt: float, seconds: float) -> complex:
    """The reverse of `command_of`: the action that starts to take up a command over `seconds`, a step or more."""
    if body.vehicle == Vehicle.POINT_MASS:
        return clamp(body, scaled(command - velocity, 1 / (body.max_acceleration * seconds)))
    if body.vehicle == Vehicle.VELOCITY:
        return clamp(body, scaled(velocity + scaled(command - velocity, dt / seconds), 1 / body.max_speed))
    if body.vehicle == Vehicle.CAR:
        angle = math.atan(command.imag * body.wheelbase)
        return clamp(body, complex(command.real / body.max_speed, angle / body.max_steering_angle))
    return clamp(body, complex(command.real / body.max_speed, command.imag / body.max_turn_rate))


@inline
def command_towards(body: Any, heading: complex, wanted: complex, seconds: float) -> complex:
    """The command that heads for a wanted velocity. On wheels it goes forwards only, and turns within `seconds`."""
    if not has_wheels(body):
        return wanted
    angle = math.atan2(cross(heading, wanted), dot(heading, wanted)) if length(wanted) > 1e-6 else 0.0
    speed = max(dot(heading, wanted), ROLLING * length(wanted) if is_car(body) else 0.0)
    turn = angle / (max(speed * seconds, 0.5 * body.turning_radius) if is_car(body) else seconds)
    return complex(speed, clip(turn, -body.max_turn, body.max_turn))


@inline
def clamp(body: Any, action: complex) -> complex:
    if has_wheels(body):
        return complex(clip(action.real, -1.0, 1.0), clip(action.imag, -1.0, 1.0))
    return limit(complex(clip(action.real, -1e100, 1e100), clip(action.imag, -1e100, 1e100)), 1.0)


@inline
def turned(body: Any, action: complex, turn: complex) -> complex:
    """An action or a command in a frame that `turn` leads to. One for wheels is the same in every frame."""
    return action if has_wheels(body) else action * turn


@inline
def take_action(body: Any, dt: float, motion: Any, action: complex) -> complex:
    """One step in free space, under a clamped action in the motion's own frame. Returns the change of position."""
    command = command_of(body, motion.velocity, action, dt)
    motion.velocity, motion.heading, motion.turn, step = advance(
        body, motion.velocity, motion.heading, motion.turn, command, dt, 0.0
    )
    return step


@inline
def drive(params: AgentParams, dt: float, agent: Agent, action: complex) -> None:
    """Set the way that the agent means to take in this step, and keep the action as it was clamped."""
    agent.action = clamp(params, action)
    command = command_of(params, agent.velocity, turned(params, agent.action, agent.frame), dt)
    agent.velocity, agent.turn = follow(params, agent.velocity, agent.heading, agent.turn, command, dt)
    if has_wheels(params):
        agent.swing = agent.bend = turn_rate_of(params, dot(agent.velocity, agent.heading), agent.turn) * dt


@inline
def face_motion(body: Any, motion: Any) -> None:
    """A bare disc without wheels faces the way that it moves."""
    speed = length(motion.velocity)
    if body.faces_motion and speed > max(body.hold_speed, 1e-12):
        motion.heading = motion.velocity * (1 / speed)


@kernel
def delayed(params: AgentParams, dt: float, agent: Agent, latest: Array, action: complex) -> complex:
    """Add an action to `latest`, and return the one that takes effect now."""
    enqueue(params, latest, action, agent.frame)
    steps, share = split_delay(params.delay, dt)
    return turned(params, in_effect(latest, steps, share), agent.frame.conjugate())


@inline
def enqueue(body: Any, latest: Array, action: complex, frame: complex) -> None:
    """Put an action first in `latest`, in the fixed frame, so that it keeps the direction that was meant."""
    for age in range(len(latest) - 1, 0, -1):
        latest[age] = latest[age - 1]
    latest[0] = turned(body, clamp(body, action), frame)


@inline
def in_effect(latest: Array, age: int, share: float) -> complex:
    """A delay that is no whole number of steps mixes two actions, each by its share of the step."""
    return latest[age] * (1 - share) + latest[age + 1] * share
