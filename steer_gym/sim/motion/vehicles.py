"""How each vehicle moves: for the simulator, dead reckoning, the planners, the networks' moves and the controller.

An action is a share of the vehicle's limits. It asks for a command, in real units: a velocity, or for a vehicle on
wheels, speed + j * turn rate. `advance` then follows the command as far as the limits allow.

A `body` is any record with the limits of `AgentParams`, and a `motion` any with a velocity, heading and turn rate.
"""

import math
from typing import Any

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import AgentParams, Vehicle
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.state import Agent
from steer_gym.sim.maths.complex_lanes import ComplexLanes, rotation, scaled, shortened
from steer_gym.sim.maths.formulas import split_delay
from steer_gym.sim.maths.geometry import clip, cross, dot, length, limit
from steer_gym.sim.maths.simd import Lanes

AT_ONCE = 1e9  # m/s²


@inline
def has_wheels(body: Any) -> bool:
    """Whether the vehicle moves only along a heading of its own. Any other faces the way that it moves."""
    return body.vehicle == Vehicle.UNICYCLE


@inline
def acceleration_of(body: Any) -> float:
    return AT_ONCE if body.vehicle == Vehicle.VELOCITY else body.max_acceleration


@inline
def advance(
    body: Any, velocity: ComplexLanes, heading: ComplexLanes, turn_rate: Lanes, command: ComplexLanes, dt: float
) -> tuple[ComplexLanes, ComplexLanes, Lanes]:
    """The velocity, heading and turn rate after `dt` seconds under a command: for one vehicle, or one in each lane."""
    if has_wheels(body):
        speed = _approach(dot(velocity, heading), command.real, body.max_acceleration * dt)
        turn_rate = _approach(turn_rate, command.imag, body.max_turn_acceleration * dt)
        heading = heading * rotation(turn_rate * dt)
        return scaled(heading, speed), heading, turn_rate
    if body.vehicle == Vehicle.VELOCITY:
        return command, heading, turn_rate
    return velocity + shortened(command - velocity, body.max_acceleration * dt), heading, turn_rate


@inline
def command_of(body: Any, velocity: complex, action: complex, dt: float) -> complex:
    """What a clamped action asks for. A point mass's is a push, so its command is the velocity after `dt`."""
    if body.vehicle == Vehicle.POINT_MASS:
        return limit(velocity + scaled(action, body.max_acceleration * dt), body.max_speed)
    if body.vehicle == Vehicle.VELOCITY:
        return scaled(action, body.max_speed)
    if body.vehicle == Vehicle.UNICYCLE:
        return complex(max(action.real * body.max_speed, -body.max_reverse_speed), action.imag * body.max_turn_rate)
    raise NotImplementedError("This vehicle has no rule for driving.")


@inline
def action_for(body: Any, velocity: complex, command: complex, dt: float, seconds: float) -> complex:
    """The reverse of `command_of`: the action that starts to take up a command over `seconds`, a step or more."""
    if body.vehicle == Vehicle.POINT_MASS:
        return clamp(body, scaled(command - velocity, 1 / (body.max_acceleration * seconds)))
    if body.vehicle == Vehicle.VELOCITY:
        return clamp(body, scaled(velocity + scaled(command - velocity, dt / seconds), 1 / body.max_speed))
    return clamp(body, complex(command.real / body.max_speed, command.imag / body.max_turn_rate))


@inline
def command_towards(body: Any, heading: complex, wanted: complex, seconds: float) -> complex:
    """The command that heads for a wanted velocity. On wheels it goes forwards only, and turns within `seconds`."""
    if not has_wheels(body):
        return wanted
    angle = math.atan2(cross(heading, wanted), dot(heading, wanted)) if length(wanted) > 1e-6 else 0.0
    return complex(max(dot(heading, wanted), 0.0), clip(angle / seconds, -body.max_turn_rate, body.max_turn_rate))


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
def take_action(body: Any, dt: float, motion: Any, action: complex) -> None:
    """One step under a clamped action, which is given in the motion's own frame. The position is left as it is."""
    command = command_of(body, motion.velocity, action, dt)
    motion.velocity, motion.heading, motion.turn_rate = advance(
        body, motion.velocity, motion.heading, motion.turn_rate, command, dt
    )


@inline
def drive(params: AgentParams, dt: float, agent: Agent, action: complex) -> None:
    """Set the agent's velocity for this step, and keep the action as it was clamped."""
    agent.action = clamp(params, action)
    take_action(params, dt, agent, turned(params, agent.action, agent.frame))


@inline
def face_motion(body: Any, motion: Any) -> None:
    """A vehicle with no heading of its own faces the way that it moves."""
    speed = length(motion.velocity)
    if not has_wheels(body) and speed > max(body.hold_speed, 1e-12):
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


@inline
def _approach(value: Lanes, wanted: Lanes, most: float) -> Lanes:
    return min(max(wanted, value - most), value + most)
