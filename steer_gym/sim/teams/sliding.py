"""Keeping agents that slide from sinking into each other.

`meetings` lets each pair share a push. That is not enough where one of them cannot give way, as against a wall or a
third agent. So afterwards each takes back as much of its own step as leads into another.
"""

from steer_gym.sim.compiler import kernel
from steer_gym.sim.data.model import Model
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import World, first_agent_body
from steer_gym.sim.maths.geometry import dot, length, norm2, unit, wall_distance
from steer_gym.sim.motion.shapes import gap_to_body
from steer_gym.sim.phases import world_phase
from steer_gym.sim.space.neighbours import sweeps_near
from steer_gym.sim.space.walls import walls_near
from steer_gym.sim.teams.meetings import count_contact, is_a_chase, slides

SLACK = 0.01  # two agents may overlap by this share of their radii
GENTLE_ROUNDS = 6  # after these, an agent that is still in another's way goes back to where it began the step


@world_phase
def hold_apart(model: Model, scratch: Scratch, world: World) -> None:
    """Each round works from the places that the last one left, so no result depends on an agent's number."""
    for turn in range(GENTLE_ROUNDS + len(world.agents)):
        is_settled = True
        for number in range(len(world.agents)):
            scratch.jostles[number].push = _way_out(scratch, world, number) if slides(world, number) else 0j
            is_settled &= scratch.jostles[number].push == 0
        if is_settled:
            return
        for number in range(len(world.agents)):
            if scratch.jostles[number].push != 0:
                _take_back(model, scratch, world, number, turn < GENTLE_ROUNDS)


@kernel
def _way_out(scratch: Scratch, world: World, me: int) -> complex:
    """The part of the agent's step that led it into others, reversed."""
    first, agent, total = first_agent_body(world), world.agents[me], 0j
    start = scratch.sweeps.start[first + me]
    for body in sweeps_near(scratch, world, agent.position, agent.radius, first, len(world.bodies.radius)):
        you = body - first
        other = world.agents[you]
        depth = 0.0 if you == me else -gap_to_body(world, me, body, other.position)
        if depth <= SLACK * (agent.radius + other.radius) or is_a_chase(world, me, you):
            continue
        normal = unit(start - scratch.sweeps.start[body], 0j)
        advance = -dot(agent.position - start, normal)
        if agent.has_outline or other.has_outline:  # all of its step, and of its turn, may have led there
            swung = length(agent.heading - agent.old_heading) * agent.radius * agent.has_outline
            normal, advance = unit(start - agent.position, 1 + 0j), length(agent.position - start) + swung
            depth = advance
        if advance > 1e-12:
            total += normal * min(advance, depth)
            count_contact(world, me, you, advance / world.params.dt)
            agent.gap = 0.0
    return total


@kernel
def _take_back(model: Model, scratch: Scratch, world: World, number: int, is_gentle: bool) -> None:
    agent, start = world.agents[number], scratch.sweeps.start[first_agent_body(world) + number]
    travel = agent.position - start
    shorter = travel + scratch.jostles[number].push
    if agent.has_outline:
        agent.heading, is_gentle = agent.old_heading, False
    if not (is_gentle and norm2(shorter) < norm2(travel) and _is_clear(model, scratch, world, number, start, shorter)):
        shorter = 0j
    world.stats[number].path_length -= length(travel) - length(shorter)
    agent.position = start + shorter
    agent.velocity = shorter * (1 / world.params.dt)


@kernel
def _is_clear(model: Model, scratch: Scratch, world: World, number: int, start: complex, travel: complex) -> bool:
    """Of the walls on the way, and of the obstacles at its end."""
    radius = world.agents[number].radius * (1 - 1e-9)
    for index in walls_near(model, scratch, start, radius + length(travel)):
        if wall_distance(model.walls[index], start, travel) < radius:
            return False
    for index in sweeps_near(scratch, world, start + travel, radius, 0, first_agent_body(world)):
        if length(world.bodies.position[index] - start - travel) < radius + world.bodies.radius[index]:
            return False
    return True
