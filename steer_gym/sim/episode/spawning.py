"""Placing everyone at the start of an episode, by drawing places until one is free."""

import cmath
import math

import numpy as np

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import Aim, Formation, Model, Motion, Start, TeamParams
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Status, Stream, World, team_of
from steer_gym.sim.episode.obstacle_spawning import draw_obstacles, place_obstacles, put_on_path, renew
from steer_gym.sim.episode.room import ATTEMPTS, any_place, can_pull_away, has_start_room, is_apart, outline_fits
from steer_gym.sim.maths.formulas import combine
from steer_gym.sim.maths.geometry import length, limit, norm2, unit
from steer_gym.sim.maths.rng import OBSTACLE_STREAM, TARGET_STREAM, any_direction, between, uniform
from steer_gym.sim.motion import replay
from steer_gym.sim.motion.shapes import Shaped
from steer_gym.sim.motion.vehicles import has_wheels, is_car
from steer_gym.sim.phases import world_phase

# The bodies placed first can block the others, as when an agent stands on an obstacle's short route.
RESTARTS = 30
ROOMY_RESTARTS = 2  # after these, an outline need only fit as it stands
MATE_ATTEMPTS = 1000  # for each agent but the first. When a mate finds no room, it is quicker to begin again
MATE_RESTARTS = 200


@world_phase
def place_discs(model: Model, scratch: Scratch, world: World) -> None:
    _place_everyone(model, scratch, world, None)


@world_phase
def place_shapes(model: Model, scratch: Scratch, world: World) -> None:
    _place_everyone(model, scratch, world, True)


@inline
def _place_everyone(model: Model, scratch: Scratch, world: World, shaped: Shaped) -> None:
    start_streams(world)
    for restart in range(RESTARTS if len(world.agents) == 1 else MATE_RESTARTS):
        world.episode.is_cramped = restart >= ROOMY_RESTARTS
        draw_obstacles(model, scratch, world)
        ready_agents_and_target(world)
        is_placed = True
        for team in world.teams:
            is_placed = is_placed and _place_team(model, scratch, world, team, shaped)
        if is_placed and place_obstacles(model, scratch, world, restart):
            return
        if is_placed and restart >= RESTARTS:
            break
    give_up(scratch, world)


@inline
def give_up(scratch: Scratch, world: World) -> None:
    """`episode.unplaced` says who found no room."""
    world.status = Status.UNPLACED
    scratch.failure.is_unplaced = True


@inline
def start_streams(world: World) -> None:
    episode = world.episode
    episode.obstacle_random.state = combine(np.uint64(episode.seed), np.uint64(OBSTACLE_STREAM))
    episode.target_random.state = combine(np.uint64(episode.seed), np.uint64(TARGET_STREAM))


@inline
def ready_agents_and_target(world: World) -> None:
    """All but their places."""
    params, target, random = world.params.target, world.targets[0], world.episode.target_random
    for number in range(len(world.agents)):
        team, agent, given = team_of(world, number), world.agents[number], world.given_starts[number]
        agent.radius, agent.has_outline = team.agent.radius, team.agent.outline.count > 0
        agent.velocity = limit(given.velocity, team.agent.max_speed)
        agent.heading = _draw_heading(given.agent if given.agent.has_heading else team.agent.start, random)
        renew(world.targets[1 + number], params.radius, 0.0)
    motion = params.mover.motion
    renew(target, params.radius, 0.0 if motion == Motion.STILL or motion == Motion.NONE else params.speed)
    target.present = motion != Motion.NONE
    if motion != Motion.EXTERNAL:
        target.velocity = target.speed * _draw_heading(params.start, random)


@kernel
def _draw_heading(start: Start, random: Stream) -> complex:
    return complex(math.cos(start.heading), math.sin(start.heading)) if start.has_heading else any_direction(random)


@inline
def target_start(world: World) -> Start:
    """Of the shared target. A user's task outranks the scenario."""
    given = world.given_starts[world.params.target_owner].target
    return given if given.has_position else world.params.target.start


@inline
def _place_team(model: Model, scratch: Scratch, world: World, team: TeamParams, shaped: Shaped) -> bool:
    """A team's centre is drawn along with its first agent's place, and the shared target with the first of all."""
    world.episode.unplaced = -1 - world.agents[team.first].team
    centre, facing = 0j, 1 + 0j
    for number in range(team.first, team.first + team.count):
        agent, given = world.agents[number], world.given_starts[number].agent
        is_given = given.has_position or (team.agent.start.has_position and team.count == 1)
        attempts, is_placed = ATTEMPTS if number == 0 else 1 if is_given else MATE_ATTEMPTS, False
        for attempt in range(attempts):
            if number == team.first and team.formation != Formation.RANDOM:
                centre, facing = _draw_centre(model, world, team), any_direction(world.episode.target_random)
            agent.position = _draw_start(model, world, number, centre, facing)
            if number == 0:
                _draw_shared_target(model, world)
            if is_given:
                agent.position = given.position if given.has_position else team.agent.start.position
            if not (given.has_heading or team.agent.start.has_heading):
                if team.formation == Formation.CIRCLE:
                    agent.heading = unit(centre - agent.position, facing)
                elif agent.has_outline or is_car(team.agent):  # whether it fits depends on that
                    agent.heading = any_direction(world.episode.target_random)
            leads_group = number == team.first and team.formation == Formation.GROUP and attempt < attempts // 2
            if leads_group and not _is_far_from_targets(world, number, centre, 0.5 * team.spread, is_given):
                continue
            is_placed = (
                _is_far_from_targets(world, number, agent.position, 0.0, is_given)
                and _agent_fits(model, scratch, world, number, is_given, shaped)
                and (number > 0 or _shared_target_fits(model, scratch, world))
            )
            if is_placed:
                break
        has_own_target = team.target == Aim.OWN or team.target == Aim.OPPOSITE
        if not is_placed or (has_own_target and not _place_own_target(model, scratch, world, number, centre)):
            return False
    return True


@inline
def _middle(world: World, team: TeamParams) -> complex:
    start = team.agent.start
    return start.position if start.has_position else (world.params.low + world.params.high) * 0.5


@inline
def _draw_centre(model: Model, world: World, team: TeamParams) -> complex:
    if team.formation == Formation.GROUP and not team.agent.start.has_position:
        return any_place(model, world.params, world.episode.target_random)
    return _middle(world, team)


@inline
def _draw_start(model: Model, world: World, number: int, centre: complex, facing: complex) -> complex:
    team, random = team_of(world, number), world.episode.target_random
    if team.formation == Formation.RANDOM:
        return any_place(model, world.params, random)
    if team.formation == Formation.GROUP:
        return centre + any_direction(random) * (team.spread * math.sqrt(uniform(random)))
    across = between(random, -0.5, 0.5)
    jitter = complex(across, between(random, -0.5, 0.5)) * team.jitter
    return centre + facing * cmath.rect(team.spread, 2 * math.pi * (number - team.first) / team.count) + jitter


@inline
def _draw_shared_target(model: Model, world: World) -> None:
    """Among recorded people, this also sets the clock and the first agent's place."""
    params, target, random = world.params, world.targets[0], world.episode.target_random
    target.position = any_place(model, params, random)
    if len(model.samples) > 0:
        replay.choose_crossing(model, world, world.agents[0])
    if target_start(world).has_position:
        target.position = target_start(world).position
    elif params.target.mover.motion == Motion.WAYPOINTS:
        put_on_path(model.waypoints, params.target.mover, target, random)


@inline
def _shared_target_fits(model: Model, scratch: Scratch, world: World) -> bool:
    params, target, widest = world.params, world.targets[0], world.teams[world.params.widest_team].agent
    is_drawn = not target_start(world).has_position and params.target.mover.motion != Motion.WAYPOINTS
    return not target.present or has_start_room(model, scratch, world, widest, target.position, target.radius, is_drawn)


@kernel
def _is_far_from_targets(world: World, number: int, place: complex, extra: float, is_given: bool) -> bool:
    """Whether a place is `target.min_distance` from the agent's target, and from those so far who aim at its team.

    Given places may be as near as their author likes. Only a lone agent's has a drawn target keep away from it.
    """
    team, target, least = team_of(world, number), world.targets[0], world.params.target.min_distance + extra - 1e-9
    is_settled = is_given and (len(world.agents) > 1 or target_start(world).has_position)
    keeps_away = team.target == Aim.SHARED and target.present and not is_settled
    if keeps_away and length(target.position - place) < max(least, target.radius + team.agent.radius):
        return False
    for other in world.agents[: 0 if is_given else team.first]:
        are_rivals = team.target == other.team or world.teams[other.team].target == world.agents[number].team
        if are_rivals and length(other.position - place) < least:
            return False
    return True


@inline
def _agent_fits(model: Model, scratch: Scratch, world: World, number: int, is_given: bool, shaped: Shaped) -> bool:
    team, agent, low, high = team_of(world, number), world.agents[number], world.params.low, world.params.high
    place, gap = agent.position, 0.0 if is_given else team.spacing
    is_inside = low.real < place.real < high.real and low.imag < place.imag < high.imag
    if shaped is not None and agent.has_outline and (is_given or world.episode.is_cramped):
        return (is_given or is_inside) and outline_fits(
            model, scratch, world, number, 0.5 * min(gap, team.agent.margin)
        )
    for other in world.agents[:number]:
        if norm2(other.position - place) < (agent.radius + other.radius + gap) ** 2:
            return False
    for index in range(len(model.runs) - 1):
        person = world.bodies[index]
        if person.present and not is_apart(person, place, agent.radius + team.agent.clearance):
            return False
    is_drawn = not is_given and team.formation == Formation.RANDOM
    if not (is_given or is_drawn or is_inside):
        return False
    needs_run = is_drawn and (is_car(team.agent) or (agent.has_outline and has_wheels(team.agent)))
    if (
        shaped is not None
        and needs_run
        and not world.episode.is_cramped
        and not can_pull_away(model, scratch, world, number)
    ):
        return False
    return has_start_room(model, scratch, world, team.agent, place, agent.radius + (0.0 if is_drawn else gap), is_drawn)


@kernel
def _place_own_target(model: Model, scratch: Scratch, world: World, number: int, centre: complex) -> bool:
    team, agent, target = team_of(world, number), world.agents[number], world.targets[1 + number]
    given, target.present = world.given_starts[number].target, True
    if given.has_position or team.target == Aim.OPPOSITE:
        middle = _middle(world, team) if team.formation == Formation.RANDOM else centre
        target.position = given.position if given.has_position else 2 * middle - agent.position
        return has_start_room(model, scratch, world, team.agent, target.position, target.radius, False)
    for _ in range(MATE_ATTEMPTS):
        target.position = any_place(model, world.params, world.episode.target_random)
        fits = length(target.position - agent.position) >= world.params.target.min_distance
        for other in range(1, 1 + number):  # an agent may come to stand on each
            apart = length(world.targets.position[other] - target.position)
            fits &= not world.targets.present[other] or apart >= 2 * agent.radius + team.spacing
        if fits and has_start_room(model, scratch, world, team.agent, target.position, target.radius, True):
            return True
    return False
