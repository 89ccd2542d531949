"""Writing an agent's observation, as `layout` describes it.

An observation is a function of the state alone: observing twice gives the same numbers, noise and all.
"""

import numpy as np

from steer_gym.sim.compiler import inline
from steer_gym.sim.data.model import Frame, Goal, Model
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Agent, Body, World, first_agent_body, target_of, team_of
from steer_gym.sim.maths.geometry import clip, length, limit, norm2, unit
from steer_gym.sim.phases import sensing_phase
from steer_gym.sim.sensing.layout import LENGTH_SCALE, MAX_LENGTH, MAX_SPEED, MAX_TIME, TIME_SCALE
from steer_gym.sim.sensing.sight import sees_target
from steer_gym.sim.space.neighbours import find_nearest, offer


@sensing_phase
def observe_state(model: Model, scratch: Scratch, world: World, number: int, out: Array) -> None:
    """Set the agent's frame, and write the blocks that tell of the agent itself and of its target."""
    sensor, agent, at = model.sensor, world.agents[number], model.sensor.at
    agent.frame = _frame_of(model, agent, target_of(world, number))
    into_frame = agent.frame.conjugate()
    put_vector(out, at.velocity, 1, agent.velocity * into_frame * sensor.per_speed, sensor.max_own_speed)
    if at.heading >= 0:
        put_vector(out, at.heading, 1, agent.heading * into_frame, 1.0)
    if at.position >= 0:
        put_vector(out, at.position, 1, (agent.position - sensor.origin) * (1 / LENGTH_SCALE), sensor.max_position)
        put_vector(out, at.orientation, 1, agent.frame, 1.0)
    if at.target_direction >= 0:
        _put_target(model, scratch, world, number, out)
    if at.time_left >= 0:
        task, last_step = team_of(world, number).task, world.params.max_steps
        if task.goal == Goal.SURVIVE:
            last_step = min(last_step, task.survive_steps)
        seconds = (last_step - world.stats[number].steps) * world.params.dt
        out[at.time_left] = clip(seconds * (1 / TIME_SCALE), 0.0, MAX_TIME)
    if at.route_point >= 0:
        offset = limit(agent.route_point - agent.position, sensor.route_look_ahead) * into_frame
        put_vector(out, at.route_point, 1, offset * (1 / sensor.route_look_ahead), 1.0)


@inline
def _frame_of(model: Model, agent: Agent, target: Body) -> complex:
    if model.sensor.frame == Frame.HEADING:
        return agent.heading
    if model.sensor.frame == Frame.TARGET:
        return unit(target.position - agent.position, agent.heading)
    if model.sensor.frame == Frame.WORLD:
        return 1 + 0j
    raise NotImplementedError("This frame has no x axis.")


@inline
def put_vector(out: Array, x_at: int, stride: int, vector: complex, bound: float) -> None:
    out[np.uint64(x_at)] = clip(vector.real, -bound, bound)  # unsigned, so that no test for a negative is needed
    out[np.uint64(x_at + stride)] = clip(vector.imag, -bound, bound)


@inline
def _put_target(model: Model, scratch: Scratch, world: World, number: int, out: Array) -> None:
    at, agent, target = model.sensor.at, world.agents[number], target_of(world, number)
    offset, into_frame = target.position - agent.position, agent.frame.conjugate()
    seen = 1.0 if target.present else 0.0  # a team that is a target may have left
    if at.target_visible >= 0:
        seen = 1.0 if sees_target(model, scratch, world, number) else 0.0
        out[at.target_visible] = seen
    put_vector(out, at.target_direction, 1, unit(offset, agent.frame) * into_frame * seen, 1.0)
    out[at.target_distance] = min(length(offset) * (seen / LENGTH_SCALE), MAX_LENGTH)
    put_vector(out, at.target_velocity, 1, target.velocity * into_frame * (seen * model.sensor.per_speed), MAX_SPEED)


@sensing_phase
def observe_neighbours(model: Model, scratch: Scratch, world: World, number: int, out: Array) -> None:
    """The nearest bodies' true states, nearest first. Places left over are all zero."""
    at, count, nearest, bodies = model.sensor.at, model.sensor.neighbours, scratch.nearest, world.bodies
    agent, own_body = world.agents[number], first_agent_body(world) + number
    into_frame = agent.frame.conjugate()
    nearest.count = 0
    if world.params.is_crowded and count > 0:
        find_nearest(scratch, bodies.position, agent.position, own_body, 1e150, count)
    else:
        for index in range(len(bodies.radius)):
            if bodies.present[index] and index != own_body:
                offer(nearest, count, index, norm2(bodies.position[index] - agent.position))
    for i in range(count):
        offset, velocity, radius = 0j, 0j, 0.0
        if i < nearest.count:
            body = bodies[nearest.index[i]]
            offset, velocity, radius = body.position - agent.position, body.velocity, body.radius
        put_vector(out, at.neighbour_offset + i, count, offset * into_frame * (1 / LENGTH_SCALE), MAX_LENGTH)
        put_vector(out, at.neighbour_velocity + i, count, velocity * into_frame * model.sensor.per_speed, MAX_SPEED)
        out[at.neighbour_radius + i] = min(radius, MAX_LENGTH)
