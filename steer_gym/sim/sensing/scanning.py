"""Casting rays among a map's many walls, or by sectors.

`rays.observe_rays` tests every wall in range against every ray. Here the angles of a wall's ends first say which
rays can hit it, so most of a map's short walls are tested against few rays or none.
"""

import math

import numpy as np

from steer_gym.sim.compiler import inline
from steer_gym.sim.data.model import Model
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch, SeenWall
from steer_gym.sim.data.state import Agent, World
from steer_gym.sim.maths.geometry import cross, dot
from steer_gym.sim.maths.simd import (
    LANES,
    MOST_RAY_LANES,
    RAY_LANES,
    append_bits,
    bits,
    load,
    store,
    where,
)
from steer_gym.sim.motion.shapes import Shaped
from steer_gym.sim.phases import sensing_phase
from steer_gym.sim.sensing import rays
from steer_gym.sim.sensing.outlines import cast_at_outlines, see_outlines
from steer_gym.sim.sensing.scanner import aim
from steer_gym.sim.sensing.sectors import TURN, angle_of, fill_sectors, wrapped
from steer_gym.sim.space.walls import leaves_in

SLACK = 2e-3  # radians added to each side of a wall, for the rounding of float32


@sensing_phase
def scan(model: Model, scratch: Scratch, world: World, number: int, out: Array) -> None:
    _scan(model, scratch, world, number, out, None)


@sensing_phase
def scan_outlines(model: Model, scratch: Scratch, world: World, number: int, out: Array) -> None:
    _scan(model, scratch, world, number, out, True)


@inline
def _scan(model: Model, scratch: Scratch, world: World, number: int, out: Array, shaped: Shaped) -> None:
    if model.sensor.rays == 0:
        return
    agent, casts = world.agents[number], model.sensor.rays + model.sensor.has_sectors
    aim(model, scratch, world, number, casts)
    walls = _list_walls(model, scratch, agent)
    for place in range(walls):
        _cast_at_wall(model, scratch, agent, scratch.near_walls[place], scratch.seen_walls[place], casts)
    discs, around = rays.see_bodies(scratch, world, number)
    if shaped is not None:
        around = see_outlines(scratch, world, discs, around, agent.frame)
    rays.cast_at_discs(scratch, discs, casts)
    if shaped is not None:
        cast_at_outlines(scratch, world, discs, casts, agent.frame)
    if model.sensor.has_sectors:
        fill_sectors(model, scratch, walls, discs)
    rays.report_hits(model, scratch, world, number, around, out)


@inline
def _list_walls(model: Model, scratch: Scratch, agent: Agent) -> int:
    """List the walls that a ray may hit in `scratch.near_walls`, set their `ray_spans`, and return how many."""
    origin, corner = scratch.scanner.position, scratch.scanner.max_range * (1 + 1j)
    first_angle = math.atan2(agent.frame.imag, agent.frame.real) + scratch.scanner.first_angle
    count, last_first = 0, -1
    for leaf in leaves_in(model, scratch, origin - corner, origin + corner):
        first = leaf // RAY_LANES * RAY_LANES
        if first == last_first:
            continue
        last_first = first
        offset = model.walls.start[first // MOST_RAY_LANES * MOST_RAY_LANES] - origin
        pattern = _find_spans(model, scratch, first, offset, first_angle)
        for lane in range(0, RAY_LANES, LANES):
            count = append_bits(scratch.near_walls, count, first + lane, (pattern >> np.uint64(lane)) & np.uint64(255))
    return count


@inline
def _find_spans(model: Model, scratch: Scratch, first: int, offset: complex, first_angle: float) -> np.uint64:
    """Set the spans of a bundle of walls. Returns a bit for each wall that a ray may hit."""
    sensor, scanner, walls = model.sensor, scratch.scanner, model.wall_spans
    if model.wall_tree.arena[0] >= 0:  # the arena's walls move from episode to episode, so all walls are tested
        store(scratch.ray_spans.first, first, 0.0)
        store(scratch.ray_spans.last, first, sensor.rays)
        return bits(load(walls.half_length, first) > 0.0)
    x, y = load(walls.x, first) + offset.real, load(walls.y, first) + offset.imag
    half_x, half_y = load(walls.half_x, first), load(walls.half_y, first)
    reach, turning = load(walls.half_length, first) * 1.001 + scanner.max_range * 1.001, x * half_y - y * half_x
    is_seen = (x * x + y * y < reach * reach) & (turning > load(walls.back, first))
    if not bits(is_seen):
        return np.uint64(0)
    if scanner.spacing == 0:
        store(scratch.ray_spans.first, first, 0.0)
        store(scratch.ray_spans.last, first, sensor.rays)
        return bits(is_seen)
    start, end = angle_of(x - half_x, y - half_y), angle_of(x + half_x, y + half_y)
    right = where(turning > 0.0, start, end)
    width = wrapped(where(turning > 0.0, end, start) - right + SLACK) + SLACK
    right = wrapped(right - (first_angle + SLACK))
    # A sector's edges lie half a ray before its own, and any wall within a sector may hold its nearest point.
    extra = 1.5 if sensor.has_sectors else 0.0
    first_ray, last_ray = right * (1 / scanner.spacing), (right + width) * (1 / scanner.spacing) + extra
    store(scratch.ray_spans.first, first, first_ray)
    store(scratch.ray_spans.last, first, last_ray)
    is_between_rays = (math.floor(last_ray) < first_ray) & (last_ray < TURN / scanner.spacing)
    return bits(is_seen) & ~bits(is_between_rays)


@inline
def _cast_at_wall(model: Model, scratch: Scratch, agent: Agent, index: int, seen: SeenWall, casts: int) -> None:
    wall, span = model.walls[index], scratch.ray_spans[index]
    offset = scratch.scanner.position - wall.start
    side, along = cross(wall.direction, offset), dot(wall.direction, offset)
    sign = math.copysign(1.0, side)
    normal, half = wall.direction * agent.frame.conjugate(), 0.5 * wall.length
    seen.normal_x, seen.normal_y, seen.height = -sign * normal.imag, sign * normal.real, abs(side)
    seen.low = sign * (half - along) - half - rays.SEAM
    seen.high = sign * (half - along) + half + rays.SEAM
    if casts <= RAY_LANES:
        rays.cast_at_wall(scratch, seen, 0)
        return
    for first in range(int(span.first) // RAY_LANES * RAY_LANES, min(int(span.last) + 1, casts), RAY_LANES):
        rays.cast_at_wall(scratch, seen, first)
    past_turn = span.last - TURN / scratch.scanner.spacing if scratch.scanner.spacing > 0 else -1.0
    for first in range(0, min(int(past_turn + 1), casts), RAY_LANES):
        rays.cast_at_wall(scratch, seen, first)
