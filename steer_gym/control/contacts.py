"""Correcting a game's velocities, so that one frame's straight move parts overlapping agents and crosses no wall."""

import cmath

from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.geometry import NEVER, disc_contact, dot, from_wall, length, limit, unit, wall_contact

PARTING_TIME = 0.2  # seconds in which an overlap would end at the speed that it is given
MOST_OVERLAPS = 8  # of an agent in one frame, so that a pile costs no more than a crowd
GOLDEN_ANGLE = 2.39996  # radians; its multiples spread evenly round a circle
MOST_SLIDES = 3  # an agent that is still in contact after so many is wedged, and stops there


@entry
def part_agents(positions: Array, velocities: Array, order: Array, radius: float, top_speed: float, dt: float) -> None:
    """Make overlapping agents move apart. Rays cannot, as all of them read 0 inside a body. `order` is along x."""
    for place, one in enumerate(order):
        overlaps = 0
        for later in range(place + 1, len(order)):
            other = order[later]
            offset = positions[one] - positions[other]
            if offset.real < -2 * radius or overlaps == MOST_OVERLAPS:
                break
            if dot(offset, offset) < 4 * radius * radius:
                overlaps += 1
                aside = cmath.exp(1j * GOLDEN_ANGLE * one) - cmath.exp(1j * GOLDEN_ANGLE * other)
                away = unit(offset, unit(aside, 1j))
                wanted = (2 * radius - length(offset)) / max(dt, PARTING_TIME)
                push = away * (max(wanted - dot(velocities[one] - velocities[other], away), 0.0) / 2)
                velocities[one] = limit(velocities[one] + push, max(top_speed, length(velocities[one])))
                velocities[other] = limit(velocities[other] - push, max(top_speed, length(velocities[other])))


@entry
def keep_out(positions: Array, velocities: Array, radius: float, dt: float, walls: Array, discs: Array) -> None:
    """Turn each move that would enter a wall or a disc, so that it ends sliding along it."""
    for row, position in enumerate(positions):
        travel = velocities[row] * dt
        for slide in range(MOST_SLIDES + 1):
            share, normal = _first_contact(position, travel, radius, walls, discs)
            if share >= 1:
                break
            # A hair more than is needed, so that rounding cannot bring the same contact back.
            travel = (
                travel * share if slide == MOST_SLIDES else travel - normal * (dot(travel, normal) * (1 - share) - 1e-9)
            )
            velocities[row] = travel * (1 / dt)


@kernel
def _first_contact(
    position: complex, travel: complex, radius: float, walls: Array, discs: Array
) -> tuple[float, complex]:
    """The share of `travel` that is free, and the normal where it ends."""
    first, away = NEVER, 0j
    for wall in walls:
        share = wall_contact(wall, position, travel, radius)
        if share < first:
            first, away = share, from_wall(wall, position + travel * share)
    for disc in discs:
        offset = position - complex(disc[0], disc[1])
        share = disc_contact(offset, travel, radius + disc[4])
        if share < first:
            first, away = share, offset + travel * share
    return first, unit(away, unit(-travel, 0j))
