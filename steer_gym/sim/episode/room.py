"""Where there is room for a body while an episode is being laid out."""

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import AgentParams, Model, Params
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Body, Stream, World, first_agent_body
from steer_gym.sim.maths.geometry import norm2
from steer_gym.sim.maths.rng import any_point
from steer_gym.sim.maths.simd import part
from steer_gym.sim.space.floor import any_open_place, is_on_floor
from steer_gym.sim.space.neighbours import list_discs
from steer_gym.sim.space.walls import is_clear_of_walls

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
    return not is_taken and is_clear_place(model, scratch, world.params, agent, point, radius)


@kernel
def is_clear_place(
    model: Model, scratch: Scratch, params: Params, agent: AgentParams, point: complex, radius: float
) -> bool:
    """Whether a start or a goal from `any_place` is far enough from the walls."""
    room, low, high = radius + agent.clearance, params.low, params.high
    if model.floor.lattice.rows > 0:
        if not (low.real <= point.real <= high.real and low.imag <= point.imag <= high.imag):
            return False
        room = max(radius, agent.radius + 0.5 * agent.margin)  # a point may be a little off its open node
    return is_clear_of_walls(model, scratch, point, room)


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
