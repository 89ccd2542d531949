"""Drawing the obstacles' sizes and speeds, and placing them clear of the agents and their targets."""

import math

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.humans import Twister
from steer_gym.sim.data.model import GroupParams, Model, Motion, MoverParams, Placement
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Body, Stream, World, first_agent_body
from steer_gym.sim.episode.room import ATTEMPTS, has_room, is_apart
from steer_gym.sim.maths.geometry import unit
from steer_gym.sim.maths.rng import any_direction, any_point, between, seed_twister, twister_uniform, uniform
from steer_gym.sim.space.floor import any_open_place
from steer_gym.sim.space.neighbours import add_to_grid, clear_grid


@inline
def draw_obstacles(model: Model, scratch: Scratch, world: World) -> None:
    """Their sizes and speeds. Only `world.discs` have their places after this."""
    clear_grid(scratch, world.params.low, world.params.high, first_agent_body(world))
    for index in range(len(world.bodies.radius)):
        renew(world.bodies[index], 0.0, 0.0)
    for group in world.groups:
        for index in range(group.first, group.first + group.count):
            _draw_size_and_speed(model, scratch, world, group, index)


@inline
def place_obstacles(model: Model, scratch: Scratch, world: World, restart: int) -> bool:
    for person in range(len(model.runs) - 1):
        if world.bodies.present[person]:
            _add_obstacle(scratch, world, person)
    is_twister_seeded = False
    for group_number in range(len(world.groups)):
        group = world.groups[group_number]
        world.episode.unplaced = group_number
        if group.placement == Placement.GIVEN or group.mover.motion == Motion.REPLAY:
            continue
        if group.placement == Placement.CIRCLE and not is_twister_seeded:
            seed_twister(scratch.twister, world.episode.seed ^ (restart << 26))
            is_twister_seeded = True
        for index in range(group.first, group.first + group.count):
            if not _place_obstacle(model, scratch, world, group, index):
                return False
            _add_obstacle(scratch, world, index)
    return True


@inline
def renew(body: Body, radius: float, speed: float) -> None:
    """The body stays absent until it has been placed."""
    body.radius = radius
    body.speed = speed
    body.present = False
    body.velocity = 0j
    body.turn_rate = 0.0
    body.waypoint = body.patience = 0
    body.walls_nearby = -1


@inline
def _add_obstacle(scratch: Scratch, world: World, index: int) -> None:
    body = world.bodies[index]
    body.present = True
    if scratch.grid.columns * scratch.grid.rows > 1:  # a few obstacles are quicker to test all at once
        add_to_grid(scratch, index, body.position, body.radius)


@inline
def _draw_size_and_speed(model: Model, scratch: Scratch, world: World, group: GroupParams, index: int) -> None:
    body, random = world.bodies[index], world.episode.obstacle_random
    body.radius = between(random, group.min_radius, group.max_radius)
    speed = between(random, group.min_speed, group.max_speed)
    body.speed = 0.0 if group.mover.motion == Motion.STILL else speed
    if group.placement == Placement.GIVEN:
        disc = model.given_discs[index - group.first]
        body.position = disc.position
        body.radius = disc.radius
        _add_obstacle(scratch, world, index)


@inline
def _place_obstacle(model: Model, scratch: Scratch, world: World, group: GroupParams, index: int) -> bool:
    params, body, random = world.params, world.bodies[index], world.episode.obstacle_random
    motion, inset = group.mover.motion, body.radius * (1 + 1j)
    way_round = 2 * world.teams[params.widest_team].agent.radius  # so that agents can get at a target that stands still
    for _ in range(ATTEMPTS):
        if group.placement == Placement.CIRCLE:
            fits = _put_on_circle(world, group, index, scratch.twister)
        else:
            if motion == Motion.WAYPOINTS:
                put_on_path(model.waypoints, group.mover, body, random)
            elif model.floor.lattice.rows:
                body.position = any_open_place(model.floor, random)
            else:
                body.position = any_point(random, params.low + inset, params.high - inset)
            fits = True
            for number in range(len(world.targets.radius)):
                target = world.targets[number]
                fits &= not target.present or is_apart(body, target.position, target.radius + way_round)
        for agent in world.agents:
            fits &= is_apart(body, agent.position, agent.radius + world.teams[agent.team].agent.clearance)
        if fits and has_room(model, scratch, world, body.position, body.radius + group.spacing, 0):
            if motion == Motion.BOUNCE or motion == Motion.WANDER:
                body.velocity = any_direction(random) * body.speed
            return True
    return False


@kernel
def put_on_path(waypoints: Array, mover: MoverParams, body: Body, random: Stream) -> None:
    leg = int(uniform(random) * mover.waypoints)
    body.waypoint = (leg + 1) % mover.waypoints
    start, end = waypoints[mover.first_waypoint + leg], waypoints[mover.first_waypoint + body.waypoint]
    body.position = start + (end - start) * uniform(random)
    body.velocity = unit(end - start, 0j) * body.speed


@kernel
def _put_on_circle(world: World, group: GroupParams, index: int, twister: Twister) -> bool:
    """CrowdNav's draw: a place near the circle, bound for the opposite one and clear of others' goals."""
    body, target = world.bodies[index], world.targets[0]
    angle = 2 * math.pi * twister_uniform(twister)
    jitter_x = twister_uniform(twister) - 0.5
    jitter = complex(jitter_x, twister_uniform(twister) - 0.5) * group.circle_jitter
    body.position = complex(math.cos(angle), math.sin(angle)) * group.circle_radius + jitter
    body.goal = -body.position
    for earlier in range(group.first, index):
        other = world.bodies[earlier]
        if not is_apart(body, other.goal, other.radius + group.spacing):
            return False
    return not target.present or is_apart(body, target.position, target.radius + group.spacing)
