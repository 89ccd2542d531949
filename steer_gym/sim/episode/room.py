"""Where there is room for a body while an episode is being laid out."""

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import AgentParams, Model, Params
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Body, Stream, World, first_agent_body, team_of
from steer_gym.sim.maths.geometry import norm2, wall_distance
from steer_gym.sim.maths.rng import any_point
from steer_gym.sim.maths.simd import part
from steer_gym.sim.motion.shapes import gap_to_body, gap_to_walls
from steer_gym.sim.space.floor import any_open_place, is_on_floor
from steer_gym.sim.space.neighbours import list_discs
from steer_gym.sim.space.walls import is_clear_of_walls, is_in_polygon, walls_near

ATTEMPTS = 20_000  # for one body


@kernel
def any_place(model: Model, params: Params, random: Stream) -> complex:
    """A point of the arena, or of the floor that the agents can get to."""
    return (
        any_open_place(model.floor, random) if model.floor.lattice.rows else any_point(random, params.low, params.high)
    )


@inline
def is_apart(body: Body, point: complex, distance: float) -> bool:
    return norm2(body.position - point) >= (body.radius + distance) ** 2


@kernel
def has_start_room(
    model: Model, scratch: Scratch, world: World, agent: AgentParams, point: complex, radius: float, is_drawn: bool
) -> bool:
    """For such an agent, or for its target. A place that was given needs no gap. Recorded people do not count."""
    people = len(model.runs) - 1
    if not is_drawn:
        return has_room(model, scratch, world, point, radius, people)
    is_taken = _meets_obstacle(scratch, world, point, radius + agent.clearance, people)
    return not is_taken and is_clear_place(model, scratch, world, agent, point, radius)


@kernel
def is_clear_place(
    model: Model, scratch: Scratch, world: World, agent: AgentParams, point: complex, radius: float
) -> bool:
    """Whether a start or a goal from `any_place` is far enough from the walls."""
    room, low, high = radius + agent.clearance, world.params.low, world.params.high
    if model.floor.lattice.rows > 0:
        if not (low.real <= point.real <= high.real and low.imag <= point.imag <= high.imag):
            return False
        needed = agent.half_width if world.episode.is_cramped else agent.radius
        room = max(radius, needed + 0.5 * agent.margin)  # a point may be a little off its open node
    return is_clear_of_walls(model, scratch, point, room)


@kernel
def can_pull_away(model: Model, scratch: Scratch, world: World, number: int) -> bool:
    """Whether a body that must not turn on the spot, as it may not see behind it, has room to drive ahead first."""
    agent, body = world.agents[number], team_of(world, number).agent
    run = max(body.radius, body.turning_radius)
    for index in walls_near(model, scratch, agent.position, run + body.radius):
        if wall_distance(model.walls[index], agent.position, agent.heading * run) < body.radius:
            return False
    return True


@kernel
def outline_fits(model: Model, scratch: Scratch, world: World, number: int, gap: float) -> bool:
    """Whether an agent, as it stands, keeps `gap` from the walls, the agents before it and the obstacles so far."""
    bodies, position, first = world.bodies, world.agents[number].position, first_agent_body(world)
    for index in range(first):
        if bodies.present[index] and gap_to_body(world, number, index, bodies.position[index]) <= gap:
            return False
    for other in range(number):
        if gap_to_body(world, number, first + other, world.agents[other].position) <= gap:
            return False
    is_inside = is_on_floor(model.floor, position) and not is_in_polygon(model, scratch, position)
    return is_inside and gap_to_walls(model, scratch, world, number, gap + 1.0) > gap


@inline
def has_room(model: Model, scratch: Scratch, world: World, point: complex, radius: float, first: int) -> bool:
    """Whether a disc is clear of the walls, and of the obstacles from `first` on that have been placed."""
    is_free = not _meets_obstacle(scratch, world, point, radius, first)
    return is_free and is_clear_of_walls(model, scratch, point, radius) and is_on_floor(model.floor, point)


@inline
def _meets_obstacle(scratch: Scratch, world: World, point: complex, radius: float, first: int) -> bool:
    bodies, uses_grid = world.bodies, scratch.grid.columns * scratch.grid.rows > 1
    count = list_discs(
        scratch, bodies.position, bodies.radius, bodies.present, point, radius, 0, first_agent_body(world), uses_grid
    )
    for index in part(scratch.near_bodies, 0, count):
        if index >= first:
            return True
    return False
