"""Moving an agent through a step: what it touches first, how near it comes, and how it slides.

A disc that goes straight has closed forms, and `shapes` has the rest. Other agents are left to `teams.meetings`, which
has set the agent's `stop`.
"""

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import Goal, Model
from steer_gym.sim.data.scratch import Contact, Scratch
from steer_gym.sim.data.state import World, first_agent_body, target_of, team_of
from steer_gym.sim.maths.geometry import (
    NEVER,
    cross,
    dot,
    from_wall,
    length,
    limit,
    norm2,
    unit,
    wall_contact,
    wall_distance,
)
from steer_gym.sim.motion import shapes
from steer_gym.sim.motion.shapes import Shaped
from steer_gym.sim.motion.sweeps import first_contact, least_gap
from steer_gym.sim.phases import agent_phase
from steer_gym.sim.space.neighbours import sweeps_near
from steer_gym.sim.space.walls import walls_near

PARTED = 0.05  # metres; a contact is over, and the next one counts, once the gap is this wide
NEARBY = 2.0  # metres
MAX_SLIDES = 6  # in one step; an agent that is still in contact after so many is wedged, and waits
WALL = -1  # in place of a body's index


@agent_phase
def move_agent(model: Model, scratch: Scratch, world: World, number: int) -> None:
    _move(model, scratch, world, number, None)


@agent_phase
def move_shaped_agent(model: Model, scratch: Scratch, world: World, number: int) -> None:
    _move(model, scratch, world, number, True)


@inline
def _move(model: Model, scratch: Scratch, world: World, number: int, shaped: Shaped) -> None:
    """Move the agent along its way until something stops it, and set its `gap` and `touched_target`."""
    agent, episode = world.agents[number], world.episode
    travel = agent.velocity * world.params.dt
    touch, target_position = _meet_target(scratch, world, number, travel, 0.0, shaped)
    end = min(touch, agent.stop)
    gap = _least_gap(model, scratch, world, number, end, max(agent.gap, 2 * PARTED), shaped)
    if gap <= 0:
        touch, target_position = _resolve_contacts(model, scratch, world, number, shaped)
    else:
        shapes.go_on(agent, travel, end, shaped)
        world.stats[number].path_length += length(travel) * end
    agent.gap = max(min(gap, agent.gap), 0.0)
    agent.touched_target = touch <= agent.stop
    if agent.touched_target and agent.target == 0 and touch < episode.target_touched_at:
        episode.target_touched_at = touch
        world.targets[0].position = target_position  # it stops where it was first touched
        world.targets[0].wall_margin = 0.0


@kernel
def own_stop(model: Model, scratch: Scratch, world: World, number: int, shaped: Shaped) -> float:
    """The fraction of the step at which the target, a wall or an obstacle would stop the agent, or NEVER."""
    touch = _meet_target(scratch, world, number, world.agents[number].velocity * world.params.dt, 0.0, shaped)[0]
    if team_of(world, number).task.slides:
        return touch
    _find_contact(model, scratch, world, number, 0.0, min(touch, 1.0), shaped)
    return min(touch, scratch.contact.fraction)


@inline
def _meet_target(
    scratch: Scratch, world: World, number: int, travel: complex, elapsed: float, shaped: Shaped
) -> tuple[float, complex]:
    """The fraction of the step at which the agent, going on from `elapsed`, meets its target, and where that is."""
    team, agent, target = team_of(world, number), world.agents[number], target_of(world, number)
    if not target.present or team.target >= 0 or (team.task.goal != Goal.CATCH and team.task.goal != Goal.SURVIVE):
        return NEVER, 0j
    sweep = scratch.target_sweeps[min(agent.target, 1)]
    if agent.target > 0:  # a target of its own stands still
        sweep.start, sweep.travel, sweep.reach, sweep.bounces = target.position, 0j, target.radius + 1e-9, 0
    reach = agent.radius + sweep.reach + abs(travel.real) + abs(travel.imag)
    if norm2(agent.position - sweep.start) > reach * reach:
        return NEVER, 0j
    if shaped is not None and not shapes.is_plain(agent):
        passing = shapes.pass_disc(world, number, sweep, target.radius, elapsed, 1.0, 0.0, True)
        return passing.fraction, passing.place
    fraction, place, _ = first_contact(sweep, agent.position, travel, agent.radius + target.radius, elapsed, 1.0, True)
    return fraction, place


@inline
def _least_gap(
    model: Model, scratch: Scratch, world: World, number: int, end: float, widest: float, shaped: Shaped
) -> float:
    """The agent's least gap to an obstacle or a wall, up to the fraction `end` of the step."""
    agent = world.agents[number]
    travel, gap = agent.velocity * world.params.dt, widest
    reach = widest + agent.radius + length(travel)
    line, slack = shapes.straightened(agent, travel, shaped)
    for index in sweeps_near(scratch, world, agent.position, reach, 0, first_agent_body(world)):
        if not _is_ghost(world, number, index):
            sweep, radius = scratch.sweeps[index], world.bodies.radius[index]
            found = least_gap(sweep, agent.position, line, agent.radius + radius, end)
            if shaped is not None and shapes.needs_closer_look(agent.has_outline, found, slack, gap):
                found = shapes.pass_disc(world, number, sweep, radius, 0.0, end, gap, True).gap
            gap = min(gap, found)
    if model.wall_tree.first_leaf > 0 and gap > NEARBY:  # among many walls, a near one makes the search a small one
        gap = _gap_to_walls(model, scratch, world, number, end, gap, NEARBY + agent.radius, shaped)
    return _gap_to_walls(model, scratch, world, number, end, gap, reach - (widest - max(gap, 0.0)), shaped)


@inline
def _is_ghost(world: World, number: int, index: int) -> bool:
    return index < world.is_ghost.shape[1] and world.is_ghost[number, index]


@inline
def _gap_to_walls(
    model: Model, scratch: Scratch, world: World, number: int, end: float, gap: float, reach: float, shaped: Shaped
) -> float:
    agent = world.agents[number]
    for index in walls_near(model, scratch, agent.position, reach):
        line, slack = shapes.straightened(agent, agent.velocity * world.params.dt, shaped)
        found = wall_distance(model.walls[index], agent.position, line * end) - agent.radius
        if shaped is not None and shapes.needs_closer_look(agent.has_outline, found, slack, gap):
            found = shapes.pass_wall(world, number, model.walls[index], 0.0, end, gap, True).gap
        gap = min(gap, found)
    return gap


@kernel
def _resolve_contacts(
    model: Model, scratch: Scratch, world: World, number: int, shaped: Shaped
) -> tuple[float, complex]:
    """Move the agent from contact to contact. Returns what `_meet_target` does."""
    team, agent, stats, contact = team_of(world, number), world.agents[number], world.stats[number], scratch.contact
    elapsed = 0.0
    for _ in range(MAX_SLIDES):
        travel = agent.velocity * team.dt
        touch, target_position = _meet_target(scratch, world, number, travel, elapsed, shaped)
        _find_contact(model, scratch, world, number, elapsed, min(touch, agent.stop), shaped)
        until = min(touch, contact.fraction, agent.stop)
        shapes.go_on(agent, travel, until - elapsed, shaped)
        stats.path_length += length(travel) * (until - elapsed)
        if contact.fraction > until:
            return touch, target_position
        closing_speed = dot(contact.velocity - agent.velocity, contact.normal)
        swinging = cross(contact.normal, contact.point - agent.position) * agent.swing / team.dt * agent.has_outline
        is_new = begin_contact(world, number, contact.obstacle, max(closing_speed + swinging, 0.0))
        stats.wall_collisions += is_new and contact.obstacle == WALL
        stats.obstacle_collisions += is_new and contact.obstacle != WALL
        if not team.task.slides:
            return NEVER, 0j
        # A hair more than the closing speed, so that rounding cannot bring the same contact back.
        agent.velocity = limit(agent.velocity + contact.normal * (max(closing_speed, 0.0) + 1e-9), team.agent.max_speed)
        agent.bend, agent.swing, elapsed = 0.0, 0.0 if swinging > 0 else agent.swing, until
    if not agent.has_outline:  # a wedged disc can still turn
        shapes.go_on(agent, 0j, agent.stop - elapsed, shaped)
    return NEVER, 0j


@inline
def _find_contact(
    model: Model, scratch: Scratch, world: World, number: int, elapsed: float, end: float, shaped: Shaped
) -> None:
    """Fill `scratch.contact` with the first thing that the agent runs into after `elapsed`."""
    team, agent, contact, sweeps = team_of(world, number), world.agents[number], scratch.contact, scratch.sweeps
    travel = agent.velocity * team.dt
    reach = agent.radius + length(travel) + 1e-9
    contact.fraction = NEVER
    if shaped is not None and not shapes.is_plain(agent):
        return _find_shapes_contact(model, scratch, world, number, elapsed, end, reach)
    for index in walls_near(model, scratch, agent.position, reach):
        wall = model.walls[index]
        fraction = elapsed + wall_contact(wall, agent.position, travel, agent.radius)
        if not team.task.slides and length(from_wall(wall, agent.position)) < agent.radius:
            fraction = 0.0
        if fraction < contact.fraction:
            away = from_wall(wall, agent.position + travel * (fraction - elapsed))
            _set_contact(contact, fraction, WALL, away, 0j)
    for index in sweeps_near(scratch, world, agent.position, reach, 0, first_agent_body(world)):
        radii, is_new = agent.radius + world.bodies.radius[index], not is_touching(world, number, index)
        fraction, place, its_travel = first_contact(sweeps[index], agent.position, travel, radii, elapsed, end, is_new)
        if fraction < contact.fraction and not _is_ghost(world, number, index):
            away = agent.position + travel * (fraction - elapsed) - place
            _set_contact(contact, fraction, index, away, its_travel * (1 / team.dt))


@kernel
def _find_shapes_contact(
    model: Model, scratch: Scratch, world: World, number: int, elapsed: float, end: float, reach: float
) -> None:
    team, position, contact = team_of(world, number), world.agents[number].position, scratch.contact
    for index in walls_near(model, scratch, position, reach):
        passing = shapes.pass_wall(world, number, model.walls[index], elapsed, end, 0.0, not team.task.slides)
        if passing.fraction < contact.fraction:
            _set_contact(contact, passing.fraction, WALL, passing.normal, 0j)
            contact.point = passing.point
    for index in sweeps_near(scratch, world, position, reach, 0, first_agent_body(world)):
        radius, is_new = world.bodies.radius[index], not is_touching(world, number, index)
        passing = shapes.pass_disc(world, number, scratch.sweeps[index], radius, elapsed, end, 0.0, is_new)
        if passing.fraction < contact.fraction and not _is_ghost(world, number, index):
            _set_contact(contact, passing.fraction, index, passing.normal, passing.travel * (1 / team.dt))
            contact.point = passing.point


@kernel
def _set_contact(contact: Contact, fraction: float, obstacle: int, away: complex, velocity: complex) -> None:
    contact.fraction = fraction
    contact.obstacle = obstacle
    contact.normal = unit(away, 1 + 0j)
    contact.velocity = velocity


# A contact counts once, however long the agent slides along the same thing.


@inline
def is_touching(world: World, number: int, body: int) -> bool:
    for place in range(world.agents[number].contacts):
        if world.touching[number, place] == body:
            return True
    return False


@kernel
def begin_contact(world: World, number: int, body: int, closing_speed: float) -> bool:
    """Note a contact with a body or a WALL. Returns whether it is a new one."""
    agent, stats = world.agents[number], world.stats[number]
    if agent.touching_wall if body == WALL else is_touching(world, number, body):
        return False
    if body == WALL:
        agent.touching_wall = True
    elif agent.contacts < world.touching.shape[1]:
        world.touching[number, agent.contacts] = body
        agent.contacts += 1
    stats.collided = True
    stats.impact_speed = max(stats.impact_speed, closing_speed)
    return True


@kernel
def end_contact(world: World, number: int, body: int) -> None:
    agent, touching = world.agents[number], world.touching[number]
    for place in range(agent.contacts):
        if touching[place] == body:
            agent.contacts -= 1
            touching[place] = touching[agent.contacts]
            return


@agent_phase
def forget_old_contacts(model: Model, scratch: Scratch, world: World, number: int) -> None:
    agent = world.agents[number]
    for place in range(agent.contacts - 1, -1, -1):
        body = world.touching[number, place]
        if shapes.gap_to_body(world, number, body, scratch.sweeps.start[body]) >= PARTED:
            end_contact(world, number, body)
    if agent.touching_wall:
        agent.touching_wall = shapes.gap_to_walls(model, scratch, world, number, PARTED) < PARTED
