"""The ray caster.

The walls and bodies in range are first turned into the observation's frame. Each is then tested against a whole bundle
of rays at once, in float32. `scratch.hits` is left with what each ray from the scanner meets first.
"""

import math

import numpy as np

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.arrays import Columns
from steer_gym.sim.data.model import Model
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Hit, Scratch, SeenDisc, SeenWall
from steer_gym.sim.data.state import Agent, World, first_agent_body, team_of
from steer_gym.sim.maths.formulas import combine
from steer_gym.sim.maths.geometry import clip, norm2, unit
from steer_gym.sim.maths.rng import FIRST_SENSOR_STREAM, gaussian, uniform
from steer_gym.sim.maths.simd import LANES, RAY_LANES, Lanes, append_true, load, part, store, store_first, where
from steer_gym.sim.phases import sensing_phase
from steer_gym.sim.sensing.layout import MAX_SPEED
from steer_gym.sim.sensing.scanner import aim, pokes_through_wall
from steer_gym.sim.space.neighbours import bodies_near
from steer_gym.sim.space.walls import leaves_in, relative_to_leaf

TINY = 1e-12
SEAM = 1e-5  # metres added to each end of a wall, so that no ray slips through a corner
NO_BODY = -1.0
Hits = tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]  # the fields of a `Hit`, for each ray of a bundle


@sensing_phase
def observe_rays(model: Model, scratch: Scratch, world: World, number: int, out: Array) -> None:
    rays = model.sensor.rays
    if rays == 0:
        return
    aim(model, scratch, world, number, rays)
    for index in part(scratch.near_walls, 0, _see_walls(model, scratch, world.agents[number])):
        for first in range(0, rays, RAY_LANES):
            cast_at_wall(scratch, scratch.seen_walls[index], first)
    discs, around = see_bodies(scratch, world, number)
    cast_at_discs(scratch, discs, rays)
    report_hits(model, scratch, world, number, around, out)


@inline
def _into_frame(x: Lanes, y: Lanes, frame: complex) -> tuple[Lanes, Lanes]:
    return x * frame.real + y * frame.imag, y * frame.real - x * frame.imag


@inline
def _see_walls(model: Model, scratch: Scratch, agent: Agent) -> int:
    """Fill `scratch.seen_walls`, list those in range in `scratch.near_walls`, and return how many there are."""
    origin, corner = scratch.scanner.position, scratch.scanner.max_range * (1 + 1j)
    if model.wall_tree.first_leaf == 0:
        return _see_leaf(model, scratch, agent, 0, 0, 0)
    count, place = 0, 0
    for leaf in leaves_in(model, scratch, origin - corner, origin + corner):
        count = _see_leaf(model, scratch, agent, leaf, place, count)
        place += LANES
    return count


@inline
def _see_leaf(model: Model, scratch: Scratch, agent: Agent, leaf: int, place: int, count: int) -> int:
    # Ends are measured from the foot of the perpendicular, so that float32 stays exact for long walls.
    seen, reach = scratch.seen_walls, scratch.scanner.max_range
    distance2, along, side = relative_to_leaf(model.walls, leaf, scratch.scanner.position)
    direction_x, direction_y = load(model.walls.direction, leaf)
    x, y = _into_frame(direction_x, direction_y, agent.frame)
    start, end = -along, load(model.walls.length, leaf) - along
    is_left = side >= 0.0
    store(seen.normal_x, place, where(is_left, -y, y))
    store(seen.normal_y, place, where(is_left, x, -x))
    store(seen.height, place, abs(side))
    store(seen.low, place, where(is_left, start, -end) - SEAM)
    store(seen.high, place, where(is_left, end, -start) + SEAM)
    return append_true(scratch.near_walls, count, place, distance2 < reach * reach)


@inline
def cast_at_wall(scratch: Scratch, wall: SeenWall, first: int) -> Lanes:
    """The bundle of rays from `first` on. Returns which of them now end on the wall."""
    ray_x, ray_y, hits = load(scratch.casts.x, first), load(scratch.casts.y, first), scratch.hits
    towards = -(ray_x * wall.normal_x + ray_y * wall.normal_y)
    distance, nearest = wall.height / max(towards, TINY), load(hits.distance, first)
    along = distance * (ray_x * wall.normal_y - ray_y * wall.normal_x)
    is_nearer = (towards > TINY) & (along >= wall.low) & (along <= wall.high) & (distance < nearest)
    store(hits.distance, first, where(is_nearer, distance, nearest))
    store(hits.normal_x, first, where(is_nearer, wall.normal_x, load(hits.normal_x, first)))
    store(hits.normal_y, first, where(is_nearer, wall.normal_y, load(hits.normal_y, first)))
    return is_nearer


@inline
def cast_at_discs(scratch: Scratch, discs: int, casts: int) -> None:
    """After the walls."""
    columns = scratch.hits
    for first in range(0, casts, RAY_LANES):
        ray_x, ray_y, distance = (
            load(scratch.casts.x, first),
            load(scratch.casts.y, first),
            load(columns.distance, first),
        )
        zero = distance * 0.0
        hits = distance, load(columns.normal_x, first), load(columns.normal_y, first), zero, zero, zero + NO_BODY
        for index in range(discs):
            hits = _cast_at_disc(hits, ray_x, ray_y, scratch.seen_discs[index])
        store_hits(columns, first, hits)


@inline
def load_hits(columns: Columns, first: int) -> Hits:
    normal = load(columns.normal_x, first), load(columns.normal_y, first)
    velocity = load(columns.velocity_x, first), load(columns.velocity_y, first)
    return load(columns.distance, first), normal[0], normal[1], velocity[0], velocity[1], load(columns.body, first)


@inline
def store_hits(columns: Columns, first: int, hits: Hits) -> None:
    store(columns.distance, first, hits[0])
    store(columns.normal_x, first, hits[1])
    store(columns.normal_y, first, hits[2])
    store(columns.velocity_x, first, hits[3])
    store(columns.velocity_y, first, hits[4])
    store(columns.body, first, hits[5])


@inline
def see_bodies(scratch: Scratch, world: World, number: int) -> tuple[int, int]:
    """Fill `scratch.seen_discs`. Returns how many there are, and which is round the scanner, or -1."""
    agent, own_body = world.agents[number], first_agent_body(world) + number
    position, into_frame, count, around = scratch.scanner.position, agent.frame.conjugate(), 0, -1
    for index in bodies_near(scratch, world, position, scratch.scanner.max_range):
        body, disc = world.bodies[index], scratch.seen_discs[count]
        centre, velocity = (body.position - position) * into_frame, body.velocity * into_frame
        disc.x, disc.y, disc.radius = centre.real, centre.imag, body.radius
        disc.velocity_x, disc.velocity_y, disc.body = velocity.real, velocity.imag, index
        around = count if (norm2(centre) <= body.radius**2) & (index != own_body) else around
        count += index != own_body
    return count, around


@inline
def _cast_at_disc(hits: Hits, ray_x: Lanes, ray_y: Lanes, disc: SeenDisc) -> Hits:
    along, aside = disc.x * ray_x + disc.y * ray_y, disc.y * ray_x - disc.x * ray_y
    depth2 = disc.radius * disc.radius - aside * aside
    per_radius = np.float32(1) / disc.radius
    depth = math.sqrt(max(depth2, 0.0))
    distance = max(along - depth, 0.0)
    is_nearer = (depth2 > 0.0) & (along > 0.0) & (distance < hits[0])
    return (
        where(is_nearer, distance, hits[0]),
        where(is_nearer, (aside * ray_y - depth * ray_x) * per_radius, hits[1]),
        where(is_nearer, -(aside * ray_x + depth * ray_y) * per_radius, hits[2]),
        where(is_nearer, disc.velocity_x, hits[3]),
        where(is_nearer, disc.velocity_y, hits[4]),
        where(is_nearer, disc.body, hits[5]),
    )


@inline
def set_hit(hit: Hit, distance: float, normal: complex, velocity: complex, body: float) -> None:
    hit.distance, hit.body = distance, body
    hit.normal_x, hit.normal_y = normal.real, normal.imag
    hit.velocity_x, hit.velocity_y = velocity.real, velocity.imag


@inline
def report_hits(model: Model, scratch: Scratch, world: World, number: int, around: int, out: Array) -> None:
    """Write `scratch.hits` into the observation, as the sensor gives them."""
    sensor = team_of(world, number).sensor
    if around >= 0:
        disc = scratch.seen_discs[around]
        way_out = unit(-complex(disc.x, disc.y) + 0j, -1 + 0j)
        _read_zero(model, scratch, way_out, complex(disc.velocity_x, disc.velocity_y) + 0j, disc.body)
    if world.agents[number].is_in_polygon or pokes_through_wall(model, scratch, world, number):
        _read_zero(model, scratch, 0j, 0j, NO_BODY)
    if sensor.noise > 0 or sensor.dropout > 0:
        _add_noise(model, scratch, world, number)
    _put_rays(model, scratch, out)
    if model.sensor.at.ray_team >= 0:
        _put_teams(model, scratch, world, number, out)


@kernel
def _read_zero(model: Model, scratch: Scratch, normal: complex, velocity: complex, body: float) -> None:
    """From inside something, every ray reads 0. Inside a body, they also read the way out and its velocity."""
    for ray in range(model.sensor.rays):
        set_hit(scratch.hits[ray], 0.0, normal, velocity, body)


@kernel
def _add_noise(model: Model, scratch: Scratch, world: World, number: int) -> None:
    """Drop some hits, and add noise to the distance of the others."""
    sensor, stats, random = team_of(world, number).sensor, world.stats[number], scratch.sensor_random
    stream = FIRST_SENSOR_STREAM + stats.steps * len(world.agents) + number
    random.state = combine(np.uint64(stats.seed), np.uint64(stream))
    for ray in range(model.sensor.rays):
        hit, full_range = scratch.hits[ray], model.ray_ranges[ray] * np.float32(scratch.scanner.stretch)
        if hit.distance < full_range:
            hit.distance = clip(hit.distance + sensor.noise * gaussian(random), 0.0, full_range)
            if hit.distance >= full_range or (sensor.dropout > 0 and uniform(random) < sensor.dropout):
                set_hit(hit, full_range, 0j, 0j, NO_BODY)


@inline
def _put_rays(model: Model, scratch: Scratch, out: Array) -> None:
    at, count, hits = model.sensor.at, model.sensor.rays, scratch.hits
    for first in range(0, count, RAY_LANES):
        left = count - first
        shares = min(load(hits.distance, first) / load(model.ray_ranges, first), scratch.scanner.stretch)
        store_first(out, at.ray_distance + first, shares, left)
        if at.ray_normal >= 0:
            x_at = at.ray_normal + first
            store_first(out, x_at, _bounded(load(hits.normal_x, first), 1.0), left)
            store_first(out, x_at + count, _bounded(load(hits.normal_y, first), 1.0), left)
        if at.ray_velocity >= 0:
            x_at, scale = at.ray_velocity + first, model.sensor.per_speed
            store_first(out, x_at, _bounded(load(hits.velocity_x, first) * scale, MAX_SPEED), left)
            store_first(out, x_at + count, _bounded(load(hits.velocity_y, first) * scale, MAX_SPEED), left)


@inline
def _bounded(values: Lanes, bound: float) -> Lanes:
    return min(max(values, -bound), bound)


@kernel
def _put_teams(model: Model, scratch: Scratch, world: World, number: int, out: Array) -> None:
    """1 where a ray hits a team-mate, -1 for any other agent, and 0 otherwise."""
    team, count = team_of(world, number), model.sensor.rays
    for first in range(0, count, RAY_LANES):
        other = load(scratch.hits.body, first) - first_agent_body(world)
        is_mate = (other >= team.first) & (other < team.first + team.count)
        teams = where(is_mate, 1.0, where(other >= 0.0, -1.0, other * 0.0))
        store_first(out, model.sensor.at.ray_team + first, teams, count - first)
