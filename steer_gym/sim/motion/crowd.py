"""Obstacles that walk to goals of their own, and avoid each other by ORCA."""

from steer_gym.sim.compiler import inline, kernel, view
from steer_gym.sim.data.model import GroupParams, Model, Motion, Placement
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Body, World, first_agent_body
from steer_gym.sim.maths.geometry import length, limit, norm2, unit
from steer_gym.sim.maths.rng import any_point, uniform
from steer_gym.sim.maths.simd import part
from steer_gym.sim.motion.orca import Walker, choose_velocity, wall_reach
from steer_gym.sim.phases import world_phase
from steer_gym.sim.space.neighbours import fill_grid
from steer_gym.sim.space.routes import point_ahead
from steer_gym.sim.space.walls import walls_near

ARRIVED = 1.0  # metres from a place
SLOW = 0.3  # of a person's own speed
PATIENCE = 1.0  # seconds of being slow, after which a person makes for another place
WALL_GAP = 0.15  # metres that a person would like to keep from corners
PERSON_HOPS = 12  # nodes that a person looks ahead
LOOK_SHARE = 0.5  # of the way to the point that they saw, after which they look again
LONGEST_LOOK = 1.0  # seconds
WALL_SLACK = 0.5  # metres that a walker goes before it lists the walls near it again


@world_phase
def plan_crowd(model: Model, scratch: Scratch, world: World) -> None:
    """Choose each walker's velocity for the coming step."""
    bodies = world.bodies
    fill_grid(scratch, bodies.position, bodies.radius, part(bodies.present, 0, first_agent_body(world)))
    for group in world.groups:
        if group.mover.motion == Motion.ORCA or group.mover.motion == Motion.ROUTE:
            _plan_group(model, scratch, world, group)


@inline
def _plan_group(model: Model, scratch: Scratch, world: World, group: GroupParams) -> None:
    for index in range(group.first, group.first + group.count):
        body = world.bodies[index]
        if group.mover.motion == Motion.ROUTE:
            preferred = _along_route(model, scratch, world, body)
        else:
            if group.placement != Placement.CIRCLE:
                _renew_goal(world, body)
            # A second's walk from the goal, the walker starts to slow down.
            preferred = limit((body.goal - body.position) * (1 / max(world.params.dt, 1.0)), body.speed)
        walker = Walker(body.position, body.velocity, body.radius, body.speed)
        walls = _walls_nearby(model, scratch, world, index, wall_reach(group.orca, walker, world.params.dt))
        world.crowd_velocities[index] = choose_velocity(
            model, scratch, world, group.orca, walker, index, walls, group.sees_agent, preferred
        )


@view
def _walls_nearby(model: Model, scratch: Scratch, world: World, index: int, reach: float) -> Array:
    """At least those within reach. Searching a map's walls anew in every step would cost more than ORCA itself."""
    body, listed = world.bodies[index], world.walls_nearby[index]
    if body.walls_nearby >= 0 and norm2(body.position - body.listed_at) <= WALL_SLACK**2:
        return part(listed, 0, body.walls_nearby)
    walls = walls_near(model, scratch, body.position, reach + WALL_SLACK)
    body.listed_at, body.walls_nearby = body.position, len(walls) if len(walls) <= len(listed) else -1
    for place in range(body.walls_nearby):
        listed[place] = walls[place]
    return walls


@kernel
def _renew_goal(world: World, body: Body) -> None:
    """Pick a new goal on arrival, or on running out of patience with one behind a wall."""
    params = world.params
    body.patience -= 1
    if body.patience <= 0 or length(body.goal - body.position) < 2 * body.radius:
        body.goal = any_point(world.episode.obstacle_random, params.low, params.high)
        steps = length(body.goal - body.position) / max(body.speed * params.dt, 1e-9)
        body.patience = int(min(1.5 * steps, 1e9))


@inline
def _along_route(model: Model, scratch: Scratch, world: World, body: Body) -> complex:
    """The velocity that a person prefers."""
    floor, patience = model.floor.people, int(PATIENCE / world.params.dt) + 1
    if body.patience > 0:
        body.patience = body.patience - 1 if length(body.velocity) < SLOW * body.speed else patience
    if body.patience <= 0 or length(body.goal - body.position) < ARRIVED:
        body.place = int(uniform(world.episode.obstacle_random) * len(floor.places))
        body.goal = floor.places[body.place]
        body.patience, body.steps_ahead = patience, 0
    body.steps_ahead -= 1
    if body.steps_ahead <= 0:
        directions, room = floor.directions[body.place], body.radius + WALL_GAP
        body.ahead = point_ahead(floor, scratch.search.path, directions, body.position, body.goal, room, PERSON_HOPS)
        seconds = min(LOOK_SHARE * length(body.ahead - body.position) / max(body.speed, 1e-9), LONGEST_LOOK)
        body.steps_ahead = int(seconds / world.params.dt)
    return unit(body.ahead - body.position, 0j) * body.speed
