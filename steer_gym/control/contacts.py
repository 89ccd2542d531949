"""Correcting a game's velocities, so that one frame's straight move parts overlapping agents and enters nothing.

The team's `dt` is the frame's length, and the world's is the scenario's step.
"""

import cmath

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import Model, TeamParams
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Agent, World, first_agent_body
from steer_gym.sim.maths.geometry import NEVER, cross, disc_contact, dot, from_wall, length, limit, unit, wall_contact
from steer_gym.sim.motion.shapes import Shaped, gap_between, pass_wall
from steer_gym.sim.phases import world_phase
from steer_gym.sim.space.neighbours import bodies_near
from steer_gym.sim.space.walls import walls_near

PARTING_TIME = 0.2  # seconds in which an overlap would end at the speed that it is given
GOLDEN_ANGLE = 2.39996  # radians; its multiples spread evenly round a circle
MOST_SLIDES = 3  # an agent that is still in contact after so many is wedged, and stops there


@world_phase
def part_agents(model: Model, scratch: Scratch, world: World) -> None:
    _part_agents(scratch, world, None)


@world_phase
def part_outlines(model: Model, scratch: Scratch, world: World) -> None:
    _part_agents(scratch, world, True)


@inline
def _part_agents(scratch: Scratch, world: World, shaped: Shaped) -> None:
    """Make overlapping team-mates move apart. Rays cannot, as all of them read 0 inside a body."""
    team, agents = world.teams[0], world.agents
    for one in range(team.count):
        for body in bodies_near(scratch, world, agents[one].position, team.agent.radius):
            other = body - first_agent_body(world)
            if one < other < team.count:
                aside = cmath.exp(1j * GOLDEN_ANGLE * one) - cmath.exp(1j * GOLDEN_ANGLE * other)
                depth = 2 * team.agent.radius - length(agents[one].position - agents[other].position)
                if shaped is not None:
                    depth = -gap_between(world, one, other, 0.0)[0]
                if depth > 0:
                    _push_apart(team, agents[one], agents[other], depth, unit(aside, 1j))


@kernel
def _push_apart(team: TeamParams, one: Agent, other: Agent, depth: float, aside: complex) -> None:
    """Two on the very same point part along `aside`."""
    away = unit(one.position - other.position, aside)
    wanted = depth / max(team.dt, PARTING_TIME)
    push = away * (max(wanted - dot(one.velocity - other.velocity, away), 0.0) / 2)
    one.velocity = limit(one.velocity + push, max(team.agent.max_speed, length(one.velocity)))
    other.velocity = limit(other.velocity - push, max(team.agent.max_speed, length(other.velocity)))


@world_phase
def keep_out(model: Model, scratch: Scratch, world: World) -> None:
    _keep_out(model, scratch, world, None)


@world_phase
def keep_outlines_out(model: Model, scratch: Scratch, world: World) -> None:
    _keep_out(model, scratch, world, True)


@inline
def _keep_out(model: Model, scratch: Scratch, world: World, shaped: Shaped) -> None:
    """Turn each move that would enter a wall, a team-mate or, in a long frame, a disc, so that it slides along."""
    team = world.teams[0]
    for number in range(team.count):
        agent = world.agents[number]
        travel = agent.velocity * team.dt
        for slide in range(MOST_SLIDES + 1):
            share, normal = _first_contact(model, scratch, world, number, travel, shaped)
            if share >= 1:
                break
            if slide < MOST_SLIDES:  # a hair more than is needed, so that rounding cannot bring this contact back
                travel -= normal * (min(dot(travel, normal), 0.0) * (1 - share) - 1e-9)
            else:
                travel, agent.swing = travel * share, agent.swing * share
            agent.velocity = travel * (1 / team.dt)


@kernel
def _first_contact(
    model: Model, scratch: Scratch, world: World, number: int, travel: complex, shaped: Shaped
) -> tuple[float, complex]:
    """The share of `travel` that is free, and the normal where it ends. An outline gives up a swing into it."""
    agent, velocity = world.agents[number], world.agents[number].velocity
    first, away, lever, reach = NEVER, 0j, 0j, agent.radius + length(travel)
    agent.velocity = travel * (1 / world.params.dt)  # `shapes` moves it for a step
    for index in walls_near(model, scratch, agent.position, reach):
        share = wall_contact(model.walls[index], agent.position, travel, agent.radius)
        if shaped is not None:
            passing = pass_wall(world, number, model.walls[index], 0.0, 1.0, 0.0, False)
            if passing.fraction < first:
                first, away, lever = passing.fraction, passing.normal, passing.point - agent.position
        elif share < first:
            first, away = share, from_wall(model.walls[index], agent.position + travel * share)
    if world.teams[0].dt > world.params.dt:  # within a step, a disc is the policy's to avoid, or the game's to catch
        for index in bodies_near(scratch, world, agent.position, reach):
            offset = agent.position - world.bodies.position[index]
            share = disc_contact(offset, travel, agent.radius + world.bodies.radius[index])
            if share < first and index < first_agent_body(world):
                first, away, lever = share, offset + travel * share, 0j
    if shaped is None and agent.is_solid:  # each may take half of the gap, so two never overlap whatever both do
        for index in bodies_near(scratch, world, agent.position, reach + length(travel)):
            offset, other = agent.position - world.bodies.position[index], index - first_agent_body(world)
            closing = -dot(travel, unit(offset, 0j))
            if closing > 0 and 0 <= other < world.teams[0].count:
                share = max(length(offset) - 2 * agent.radius, 0.0) / (2 * closing)
                if share < first:
                    first, away = share, offset
    agent.velocity = velocity
    if cross(away, lever - travel * first) * agent.swing > 0:
        agent.swing = 0.0
    return first, unit(away, unit(-travel, 0j))
