"""From the hits of the sectors' edges to those of the sectors.

A sector's nearest hit lies on one of its two edges, or where a wall or a disc comes nearest to the scanner.
So the edges are cast as rays, and those points are then offered to the sectors that hold them.
"""

import math

from steer_gym.sim.compiler import inline
from steer_gym.sim.data.model import Model
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.maths.geometry import unit
from steer_gym.sim.maths.simd import RAY_LANES, Lanes, load, store, where
from steer_gym.sim.sensing.rays import NO_BODY, Hits, load_hits, set_hit, store_hits

TURN = 2 * math.pi


@inline
def fill_sectors(model: Model, scratch: Scratch, walls: int, discs: int) -> None:
    """`scratch` holds so many seen walls and discs."""
    hits, points = scratch.hits, scratch.nearest_points
    for first in range(0, model.sensor.rays, RAY_LANES):
        reach = load(model.ray_ranges, first) * scratch.scanner.stretch
        zero = reach * 0.0
        miss = reach, zero, zero, zero, zero, zero + NO_BODY
        store_hits(hits, first, _nearer(_nearer(miss, load_hits(hits, first)), load_hits(hits, first + 1)))

    seen = scratch.seen_walls
    for first in range(0, walls, RAY_LANES):
        normal_x, normal_y, height = load(seen.normal_x, first), load(seen.normal_y, first), load(seen.height, first)
        aside = min(max(load(seen.low, first), 0.0), load(seen.high, first))
        x, y = normal_y * aside - normal_x * height, -(normal_x * aside + normal_y * height)
        _locate(model, scratch, first, x, y, math.sqrt(x * x + y * y))
    for index in range(walls):
        if _is_nearer(scratch, index):
            normal = complex(seen.normal_x[index], seen.normal_y[index]) + 0j
            set_hit(hits[int(points.sector[index])], points.distance[index], normal, 0j, NO_BODY)

    for first in range(0, discs, RAY_LANES):
        x, y = load(scratch.seen_discs.x, first), load(scratch.seen_discs.y, first)
        _locate(
            model, scratch, first, x, y, max(math.sqrt(x * x + y * y) - load(scratch.seen_discs.radius, first), 0.0)
        )
    for index in range(discs):
        if _is_nearer(scratch, index):
            disc = scratch.seen_discs[index]
            normal, velocity = unit(-complex(disc.x, disc.y) + 0j, 0j), complex(disc.velocity_x, disc.velocity_y) + 0j
            set_hit(hits[int(points.sector[index])], points.distance[index], normal, velocity, disc.body)


@inline
def _nearer(one: Hits, other: Hits) -> Hits:
    is_nearer = other[0] < one[0]
    return (
        where(is_nearer, other[0], one[0]),
        where(is_nearer, other[1], one[1]),
        where(is_nearer, other[2], one[2]),
        where(is_nearer, other[3], one[3]),
        where(is_nearer, other[4], one[4]),
        where(is_nearer, other[5], one[5]),
    )


@inline
def _locate(model: Model, scratch: Scratch, first: int, x: Lanes, y: Lanes, distance: Lanes) -> None:
    """Store a bundle of nearest points. In a field of view, the first and last sectors end at their rays."""
    sensor, scanner = model.sensor, scratch.scanner
    slot = wrapped(angle_of(x, y) - scanner.first_angle) * (1 / scanner.spacing)
    sector = max(math.floor(slot + 0.5), 0.0)
    if scanner.is_round:
        sector = where(sector < sensor.rays, sector, 0.0)
    else:
        sector = where(slot <= sensor.rays - 1, sector, -1.0)
    store(scratch.nearest_points.sector, first, sector)
    store(scratch.nearest_points.distance, first, distance)


@inline
def _is_nearer(scratch: Scratch, index: int) -> bool:
    point = scratch.nearest_points[index]
    return (point.sector >= 0) & (point.distance < scratch.hits.distance[max(int(point.sector), 0)])


@inline
def angle_of(x: Lanes, y: Lanes) -> Lanes:
    """atan2, as exact as float32 is. The polynomial is 4.4.49 in Abramowitz and Stegun's Handbook."""
    ratio = min(abs(x), abs(y)) / max(max(abs(x), abs(y)), 1e-30)
    square = ratio * ratio
    tail = -0.0752896400 + square * (0.0429096138 + square * (-0.0161657367 + square * 0.0028662257))
    tail = -0.3333314528 + square * (0.1999355085 + square * (-0.1420889944 + square * (0.1065626393 + square * tail)))
    angle = ratio * (1.0 + square * tail)
    angle = where(abs(y) > abs(x), math.pi / 2 - angle, angle)
    angle = where(x < 0.0, math.pi - angle, angle)
    return where(y < 0.0, -angle, angle)


@inline
def wrapped(angle: Lanes) -> Lanes:
    """From 0 to a full turn."""
    return angle - math.floor(angle * (1 / TURN)) * TURN
