"""`control/braking.py` as nodes. All the choices of command are followed side by side, in (batch, choices) tensors."""

from itertools import pairwise
from typing import Any

import numpy as np

from steer_gym.control.braking import (
    BRAKING,
    DRIFT,
    HOLDING,
    LAGS,
    MARGIN,
    MOST_DRIFT,
    ROLLING,
    ROUNDING,
    SHORT,
    STOPS,
    choices_of,
)
from steer_gym.control.stopping import turns_freely
from steer_gym.learning.onnx_graph.graph import Tensor, Vector
from steer_gym.learning.onnx_graph.vehicles import Motion, constant, follow, moved
from steer_gym.scenario import Scenario
from steer_gym.scenario.outline import outward_normals
from steer_gym.scenario.sections import AgentSettings
from steer_gym.sim.maths.formulas import split_delay
from steer_gym.sim.motion.vehicles import AT_ONCE
from steer_gym.steering.body import body_of


def waiting_commands(scenario: Scenario) -> int:
    """How many the delay holds back."""
    steps, share = split_delay(scenario.settled.agent.delay, scenario.settled.world.step)
    return steps + (share > 0)


def checked(
    scenario: Scenario, command: Vector, points: Vector, velocity: Vector, waiting: list[Vector]
) -> tuple[Vector, Tensor]:
    """The command to send, and whether it has lost all its speed. `waiting` has the newest command first."""
    agent, body, zero = scenario.settled.agent, body_of(scenario)[0], command.x * 0.0
    motion = Motion(Vector(zero, zero), Vector(zero + 1.0, zero), _in_own_terms(agent, body, velocity))
    (steps, share), dt = split_delay(agent.delay, body["dt"]), body["dt"]
    earlier = [*waiting, Vector(zero, zero)]
    for age in reversed(range(steps)):
        motion = _move(agent, body, motion, earlier[age] * (1 - share) + earlier[age + 1] * share, zero + dt, 0.0)
    of_x, of_y, added = choices_of(agent)
    choices = Vector(command.x * of_x, command.y * of_y + added)
    if turns_freely(agent):
        choices = Vector(choices.x, choices.y.clip(-body["max_turn_rate"], body["max_turn_rate"]))
    count, zero = len(added), choices.x * 0.0
    path = [Motion(*(each + Vector(zero, zero) for each in motion))]
    for _ in range(HOLDING - 1):
        mixed = choices * (1 - share) + earlier[0] * share
        path.append(_move(agent, body, path[-1], mixed, zero + dt / (HOLDING - 1), 0.0))
    path.append(_move(agent, body, path[-1], choices * share, zero + dt * (share > 0), 0.0))
    seconds = _time_to_stop(agent, body, path[-1].velocity)
    for part in BRAKING:
        path.append(_move(agent, body, path[-1], Vector(zero, zero), seconds * part, 0.5))

    gaps = _least_gaps(agent, dt, path, points)
    needed = gaps.columns(count - 1, count).apply("Max", 0.0) - ROUNDING
    number = (gaps > needed).choose(np.arange(count, dtype=float), count - 1.0).least()
    weights = ((number - np.arange(count, dtype=float)).apply("Abs") < 0.5).choose(1.0, 0.0)
    return Vector((choices.x * weights).total(), (choices.y * weights).total()), number > count - STOPS - 0.5


def _in_own_terms(agent: AgentSettings, body: Any, command: Vector) -> Vector:
    if agent.vehicle != "car":
        return command
    curvature = command.y / (command.x.apply("Abs") > ROLLING).choose(command.x, 1e30)
    return Vector(command.x, curvature.clip(-body["max_turn"], body["max_turn"]))


def _move(agent: AgentSettings, body: Any, old: Motion, command: Vector, seconds: Tensor, old_share: float) -> Motion:
    command = _in_own_terms(agent, body, command)
    new = follow(agent, body, old.velocity, command, seconds)
    mean = follow(agent, body, old.velocity, command, seconds * (1 - old_share)) if old_share else new
    return moved(agent, old, mean, new, seconds)


def _time_to_stop(agent: AgentSettings, body: Any, velocity: Vector) -> Tensor:
    if agent.has_wheels:
        turning = velocity.y.apply("Abs") / body["max_turn_acceleration"]
        return (velocity.x.apply("Abs") / body["max_braking"]).apply("Max", turning) + LAGS * agent.lag
    return velocity.length() / (AT_ONCE if agent.vehicle == "velocity" else agent.max_acceleration) + LAGS * agent.lag


def _least_gaps(agent: AgentSettings, dt: float, path: list[Motion], points: Vector) -> Tensor:
    """Up to MARGIN. Between the stretches, tensors are (batch, choices, beams)."""
    seen, gaps = [], path[0].position.x * 0.0 + MARGIN
    for motion in path:
        offset = points.shaped(1, -1) - motion.position.shaped(-1, 1)
        seen.append(offset.into(motion.heading.shaped(-1, 1)) if agent.has_outline else offset)
    held, lever_arm = path[HOLDING], agent.outer_radius * agent.has_outline
    spread = (held.velocity.y * (held.velocity.x if agent.vehicle == "car" else 1.0)).apply("Abs") * (dt / 2)
    for number, (start, end) in enumerate(pairwise(seen)):
        to_each = (_to_outline if agent.has_outline else _to_disc)(agent, start, end - start)
        before, after = path[number : number + 2]
        way = (before.position - path[0].position).length() + (before.heading - path[0].heading).length() * lever_arm
        gap = to_each.apply("ReduceMin", axes=[2], keepdims=0) - (way * DRIFT).apply("Min", MOST_DRIFT)
        if number >= HOLDING and agent.has_wheels:
            gap -= spread * ((after.position - held.position).length() + lever_arm)
        gaps = gaps.apply("Min", gap)
    return gaps


def _to_disc(agent: AgentSettings, start: Vector, extent: Vector) -> Tensor:
    share = (start.dot(extent) / extent.dot(extent).apply("Max", 1e-20)).clip(-1, 0)
    return (start - extent * share).length() - agent.radius


def _to_outline(agent: AgentSettings, start: Vector, extent: Vector) -> Tensor:
    heights, asides = [], []
    for corner, normal in zip(agent.corners.tolist(), outward_normals(agent.corners).tolist(), strict=True):
        offset = start - constant(corner)
        heights.append(offset.dot(constant(normal)) + extent.dot(constant(normal)).apply("Min", 0.0))
        asides.append(extent.x * offset.y - extent.y * offset.x)
    aside = asides[0].apply("Min", *asides[1:]).apply("Max", asides[0].apply("Max", *asides[1:]) * -1.0)
    return (aside / extent.length().apply("Max", SHORT)).apply("Max", *heights)
