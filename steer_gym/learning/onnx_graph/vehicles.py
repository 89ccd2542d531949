"""`sim/motion/vehicles.py` as nodes. A `body` is the scenario's OwnBody, as a NumPy record."""

from typing import Any, NamedTuple

import numpy as np

from steer_gym.learning.onnx_graph.graph import Tensor, Vector
from steer_gym.scenario.sections import AgentSettings


class Motion(NamedTuple):
    position: Vector
    heading: Vector
    velocity: Vector  # on wheels, the speed and the turn


def command_of(agent: AgentSettings, body: Any, velocity: Vector, action: Vector, seconds: float) -> Vector:
    speed = (action.x * agent.max_speed).apply("Max", -body["max_reverse_speed"])
    if agent.vehicle == "unicycle":
        return Vector(speed, action.y * body["max_turn_rate"])
    if agent.vehicle == "car":
        return Vector(speed, (action.y * body["max_steering_angle"]).apply("Tan") / agent.wheelbase)
    if agent.vehicle == "velocity":
        return action * agent.max_speed
    if agent.vehicle == "point-mass":
        return (velocity + action * (agent.max_acceleration * seconds)).limit(agent.max_speed)
    raise NotImplementedError("This vehicle has no rule for driving.")


def action_for(agent: AgentSettings, body: Any, velocity: Vector, command: Vector, seconds: float) -> Vector:
    if agent.vehicle == "point-mass":
        return ((command - velocity) / (agent.max_acceleration * seconds)).limit(1.0)
    if agent.vehicle == "velocity":
        return ((velocity + (command - velocity) * (body["dt"] / seconds)) / agent.max_speed).limit(1.0)
    if agent.vehicle == "car":
        return Vector(
            command.x / agent.max_speed, (command.y * agent.wheelbase).apply("Atan") / body["max_steering_angle"]
        )
    return Vector(command.x / agent.max_speed, command.y / body["max_turn_rate"])


def follow(agent: AgentSettings, body: Any, old: Vector, command: Vector, seconds: Tensor) -> Vector:
    wanted = command + (old - command) * (seconds / -agent.lag).apply("Exp") if agent.lag else command
    if agent.vehicle == "point-mass":
        size = (change := wanted - old).length()
        return old + change * (size.apply("Min", seconds * agent.max_acceleration) / size.apply("Max", 1e-12))
    if not agent.has_wheels:
        return wanted

    def least(speed: Tensor) -> Tensor:
        braked = speed.apply("Relu") - seconds * body["max_braking"]
        backed_up = braked.apply("Min", 0.0) * (agent.max_acceleration / body["max_braking"])
        return speed.apply("Min", 0.0) + braked.apply("Relu") + backed_up

    most = seconds * body["max_turn_acceleration"]
    speed = wanted.x.apply("Max", least(old.x)).apply("Min", least(old.x * -1.0) * -1.0)
    return Vector(speed, wanted.y.apply("Max", old.y - most).apply("Min", old.y + most))


def moved(agent: AgentSettings, old: Motion, mean: Vector, new: Vector, seconds: Any) -> Motion:
    """After going at the `mean` velocity for so long, and ending at the `new` one."""
    if not agent.has_wheels:
        return Motion(old.position + mean * seconds, old.heading, new)
    half = (mean.x * mean.y if agent.vehicle == "car" else mean.y) * seconds * 0.5
    turn = Vector.at_angle(half)
    chord = mean.x * seconds * (turn.y * half + 1e-20) / (half * half + 1e-20)
    course = turn.out_of(old.heading)
    return Motion(old.position + course * chord, turn.out_of(course), new)


def constant(vector: Any) -> Any:
    """From x + yj, or an array of them, for use as the second vector of an operation."""
    return Vector(np.real(vector), np.imag(vector))
