"""Casting rays among a map's many walls, or by sectors.

`rays.observe_rays` tests every wall in range against every ray. Here the angles of a wall's ends first say which
rays can hit it, so most of a map's short walls are tested against few rays or none.

A sector's nearest hit lies on one of its two edges, or where a wall or a disc comes nearest to the agent.
So the edges are cast as rays, and those points are then offered to the sectors that hold them.
"""

import math

import numpy as np

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import Model
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Agent, World
from steer_gym.sim.maths.geometry import cross, dot, length, norm2
from steer_gym.sim.maths.simd import (
    LANES,
    MOST_RAY_LANES,
    RAY_LANES,
    Lanes,
    append_bits,
    bits,
    load,
    part,
    store,
    where,
)
from steer_gym.sim.phases import sensing_phase
from steer_gym.sim.sensing import rays
from steer_gym.sim.space.walls import leaves_in

TURN = 2 * math.pi
SLACK = 2e-3  # radians added to each side of a wall, for the rounding of float32


@sensing_phase
def scan(model: Model, scratch: Scratch, world: World, number: int, out: Array) -> None:
    if model.sensor.rays == 0:
        return
    agent, casts = world.agents[number], model.sensor.rays + model.sensor.has_sectors
    rays.clear_hits(model, scratch, casts)
    walls = _list_walls(model, scratch, agent)
    for index in part(scratch.near_walls, 0, walls):
        _cast_at_wall(model, scratch, agent, index, casts)
    discs = rays.cast_at_bodies(model, scratch, world, number, casts)
    if model.sensor.has_sectors:
        _fill_sectors(model, scratch, walls, discs)
    rays.report_hits(model, scratch, world, number, discs, out)


@inline
def _list_walls(model: Model, scratch: Scratch, agent: Agent) -> int:
    """List the walls that a ray may hit in `scratch.near_walls`, set their `ray_spans`, and return how many."""
    corner = model.sensor.max_range * (1 + 1j)
    first_angle = math.atan2(agent.frame.imag, agent.frame.real) + model.sensor.first_angle
    count, last_first = 0, -1
    for leaf in leaves_in(model, scratch, agent.position - corner, agent.position + corner):
        first = leaf // RAY_LANES * RAY_LANES
        if first == last_first:
            continue
        last_first = first
        offset = model.walls.start[first // MOST_RAY_LANES * MOST_RAY_LANES] - agent.position
        pattern = _find_spans(model, scratch, first, offset, first_angle)
        for lane in range(0, RAY_LANES, LANES):
            count = append_bits(scratch.near_walls, count, first + lane, (pattern >> np.uint64(lane)) & np.uint64(255))
    return count


@inline
def _find_spans(model: Model, scratch: Scratch, first: int, offset: complex, first_angle: float) -> np.uint64:
    """Set the spans of a bundle of walls. Returns a bit for each wall that a ray may hit."""
    sensor, walls = model.sensor, model.wall_spans
    if model.wall_tree.arena[0] >= 0:  # the arena's walls move from episode to episode, so all walls are tested
        store(scratch.ray_spans.first, first, 0.0)
        store(scratch.ray_spans.last, first, sensor.rays)
        return bits(load(walls.half_length, first) > 0.0)
    x, y = load(walls.x, first) + offset.real, load(walls.y, first) + offset.imag
    half_x, half_y = load(walls.half_x, first), load(walls.half_y, first)
    reach, turning = load(walls.half_length, first) * 1.001 + sensor.max_range * 1.001, x * half_y - y * half_x
    is_seen = (x * x + y * y < reach * reach) & (turning > load(walls.back, first))
    if not bits(is_seen):
        return np.uint64(0)
    if sensor.spacing == 0:
        store(scratch.ray_spans.first, first, 0.0)
        store(scratch.ray_spans.last, first, sensor.rays)
        return bits(is_seen)
    start, end = _angle(x - half_x, y - half_y), _angle(x + half_x, y + half_y)
    right = where(turning > 0.0, start, end)
    width = _wrapped(where(turning > 0.0, end, start) - right + SLACK) + SLACK
    right = _wrapped(right - (first_angle + SLACK))
    # A sector's edges lie half a ray before its own, and any wall within a sector may hold its nearest point.
    extra = 1.5 if sensor.has_sectors else 0.0
    first_ray, last_ray = right * (1 / sensor.spacing), (right + width) * (1 / sensor.spacing) + extra
    store(scratch.ray_spans.first, first, first_ray)
    store(scratch.ray_spans.last, first, last_ray)
    is_between_rays = (math.floor(last_ray) < first_ray) & (last_ray < TURN / sensor.spacing)
    return bits(is_seen) & ~bits(is_between_rays)


@inline
def _angle(x: Lanes, y: Lanes) -> Lanes:
    """atan2, to 1e-5. The polynomial is 4.4.47 in Abramowitz and Stegun's Handbook of Mathematical Functions."""
    ratio = min(abs(x), abs(y)) / max(max(abs(x), abs(y)), 1e-30)
    square = ratio * ratio
    angle = ratio * (
        0.9998660 + square * (-0.3302995 + square * (0.1801410 + square * (-0.0851330 + square * 0.0208351)))
    )
    angle = where(abs(y) > abs(x), math.pi / 2 - angle, angle)
    angle = where(x < 0.0, math.pi - angle, angle)
    return where(y < 0.0, -angle, angle)


@inline
def _wrapped(angle: Lanes) -> Lanes:
    """From 0 to a full turn."""
    return angle - math.floor(angle * (1 / TURN)) * TURN


@inline
def _cast_at_wall(model: Model, scratch: Scratch, agent: Agent, index: int, casts: int) -> None:
    wall, seen, span = model.walls[index], scratch.seen_walls[index], scratch.ray_spans[index]
    offset = agent.position - wall.start
    side, along = cross(wall.direction, offset), dot(wall.direction, offset)
    is_left, normal = side >= 0, wall.direction * agent.frame.conjugate()
    seen.normal_x = -normal.imag if is_left else normal.imag
    seen.normal_y = normal.real if is_left else -normal.real
    seen.height = abs(side)
    seen.low = (-along if is_left else along - wall.length) - rays.SEAM
    seen.high = (wall.length - along if is_left else along) + rays.SEAM
    if casts <= RAY_LANES:
        rays.cast_at_wall(model, scratch, seen, 0)
        return
    for first in range(int(span.first) // RAY_LANES * RAY_LANES, min(int(span.last) + 1, casts), RAY_LANES):
        rays.cast_at_wall(model, scratch, seen, first)
    past_turn = span.last - TURN / model.sensor.spacing if model.sensor.spacing > 0 else -1.0
    for first in range(0, min(int(past_turn + 1), casts), RAY_LANES):
        rays.cast_at_wall(model, scratch, seen, first)


@kernel
def _fill_sectors(model: Model, scratch: Scratch, walls: int, discs: int) -> None:
    """From the hits of the sectors' edges to those of the sectors."""
    hits, reach = scratch.hits, model.sensor.max_range
    for ray in range(model.sensor.rays):
        if hits.distance[ray + 1] < hits.distance[ray]:
            edge = hits[ray + 1]
            normal, velocity = complex(edge.normal_x, edge.normal_y), complex(edge.velocity_x, edge.velocity_y)
            rays.set_hit(hits[ray], edge.distance, normal + 0j, velocity + 0j, edge.body)
    for index in part(scratch.near_walls, 0, walls):
        wall = scratch.seen_walls[index]
        normal = complex(wall.normal_x, wall.normal_y) + 0j
        # If the wall's nearest point is in another sector, this sector's nearest is on an edge.
        point = -normal * complex(wall.height, min(max(0.0, wall.low), wall.high))
        if norm2(point) < reach * reach:
            _offer(scratch, _sector_of(model, point), length(point), normal, 0j, rays.NO_BODY)
    for index in range(discs):
        disc = scratch.seen_discs[index]
        centre, velocity = complex(disc.x, disc.y) + 0j, complex(disc.velocity_x, disc.velocity_y) + 0j
        distance = max(length(centre), 1e-12)
        gap, normal = max(distance - disc.radius, 0.0), centre * (-1 / distance)
        _offer(scratch, _sector_of(model, centre), gap, normal, velocity, disc.body)
    for ray in range(model.sensor.rays):
        if hits.distance[ray] >= model.rays.range[ray]:
            rays.set_hit(hits[ray], model.rays.range[ray], 0j, 0j, rays.NO_BODY)


@inline
def _sector_of(model: Model, point: complex) -> int:
    """-1 outside the field of view, whose first and last sectors end at their rays."""
    sensor = model.sensor
    slot = (math.atan2(point.imag, point.real) - sensor.first_angle) % TURN / sensor.spacing
    if sensor.rays * sensor.spacing > TURN - 1e-9 and sensor.first_angle == 0:
        return int(slot + 0.5) % sensor.rays
    return int(slot + 0.5) if slot <= sensor.rays - 1 else -1


@inline
def _offer(scratch: Scratch, ray: int, distance: float, normal: complex, velocity: complex, body: float) -> None:
    if ray >= 0 and distance < scratch.hits.distance[ray]:
        rays.set_hit(scratch.hits[ray], distance, normal, velocity, body)
