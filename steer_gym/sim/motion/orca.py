"""Optimal reciprocal collision avoidance.

After van den Berg, Guy, Lin and Manocha, "Reciprocal n-body collision avoidance" (2011): each neighbour
and wall forbids a half-plane of velocities, and a linear program finds the best velocity left.
"""

import math
from typing import NamedTuple

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import Model, OrcaParams
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Plane, Scratch
from steer_gym.sim.data.state import World
from steer_gym.sim.maths.geometry import clip, cross, dot, from_wall, length, limit, norm2, unit
from steer_gym.sim.space.neighbours import find_nearest

WALL_HORIZON = 1.0  # seconds; shorter than for neighbours, or nobody would dare to approach a door
PARALLEL = 1e-9


class Walker(NamedTuple):
    position: complex
    velocity: complex
    radius: float
    max_speed: float


@inline
def wall_reach(orca: OrcaParams, me: Walker, dt: float) -> float:
    """Metres beyond which a wall forbids no velocity."""
    return me.radius + orca.padding + me.max_speed * max(WALL_HORIZON, dt)


@inline
def choose_velocity(
    model: Model, scratch: Scratch, world: World, orca: OrcaParams, me: Walker, own_index: int, near_walls: Array,
    sees_agents: bool, preferred: complex,
) -> complex:  # fmt: skip
    """The safe velocity nearest to `preferred`. The grid must be filled.

    `own_index` is its body's, and `near_walls` lists at least those within `wall_reach`.
    """
    dt, planes, nearest = world.params.dt, scratch.planes, scratch.nearest
    per_horizon, count = 1 / max(WALL_HORIZON, dt), 0
    for index in near_walls:
        away = from_wall(model.walls[index], me.position)
        distance = length(away)
        allowed = (distance - me.radius - orca.padding) * per_horizon  # speed towards the wall
        _set(planes[count], away * (1 / distance) if distance > 1e-12 else 1 + 0j, -max(allowed, 0.0))
        count += allowed <= me.max_speed
    walls = count

    obstacles = world.bodies
    find_nearest(scratch, obstacles.position, me.position, own_index, orca.neighbour_range, orca.max_neighbours)
    for agent in world.agents[: len(world.agents) if sees_agents else 0]:
        is_full = nearest.count > 0 and nearest.count + count - walls == orca.max_neighbours
        bound2 = nearest.distance2[nearest.count - 1] if is_full else orca.neighbour_range**2
        if agent.is_solid and norm2(agent.position - me.position) < bound2:
            nearest.count -= is_full  # the agent takes the farthest neighbour's place
            avoid(planes[count], orca, dt, me, agent.position, agent.velocity, agent.radius)
            count += 1
    for i in range(nearest.count):
        other = obstacles[nearest.index[i]]
        avoid(planes[count], orca, dt, me, other.position, other.velocity, other.radius)
        count += 1
    return best_velocity(scratch, walls, count, me.max_speed, preferred)


@inline
def _set(plane: Plane, normal: complex, bound: float) -> None:
    plane.normal = normal
    plane.bound = bound


@inline
def avoid(
    plane: Plane, orca: OrcaParams, dt: float, me: Walker, position: complex, velocity: complex, radius: float
) -> None:
    """Set the half-plane that touches a neighbour's velocity obstacle nearest to the present relative velocity."""
    offset, relative = position - me.position, me.velocity - velocity
    radii = me.radius + radius + 2 * orca.padding
    leg2 = norm2(offset) - radii * radii
    rate = 1 / (orca.horizon if leg2 > 0 else dt)  # bodies that overlap must part within one step
    from_cap = relative - offset * rate
    along = dot(from_cap, offset)
    if leg2 <= 0 or (along < 0 and along * along > radii * radii * norm2(from_cap)):
        normal = unit(from_cap, 1 + 0j)
        depth = radii * rate - length(from_cap)
    else:
        side = 1.0 if cross(offset, from_cap) > 0 else -1.0
        normal = offset * complex(-radii, side * math.sqrt(leg2)) * (1 / norm2(offset))
        depth = -dot(relative, normal)
    _set(plane, normal, dot(normal, me.velocity) + orca.share * depth)


@kernel
def best_velocity(scratch: Scratch, walls: int, count: int, speed: float, preferred: complex) -> complex:
    """The best velocity under the first `count` of `scratch.planes`, which start with the walls'."""
    planes = scratch.planes[:count]
    velocity, satisfied = _solve(planes, speed, preferred, False)
    if satisfied < count:
        velocity = _least_unsafe(planes, scratch.projected_planes, walls, satisfied, speed, velocity)
    return limit(velocity, speed)


@kernel
def _solve(planes: Array, speed: float, desired: complex, is_direction: bool) -> tuple[complex, int]:
    """The velocity nearest to `desired` (or farthest along it), and how many planes it meets before one fails."""
    best = desired * speed if is_direction else limit(desired, speed)
    for i in range(len(planes)):
        normal, bound = planes[i].normal, planes[i].bound
        if dot(normal, best) >= bound:
            continue
        # The new optimum lies on this plane's edge, foot + t * tangent.
        if bound > speed:
            return best, i
        foot, tangent = normal * bound, normal * 1j
        high = math.sqrt(max(speed * speed - bound * bound, 0.0))
        low = -high
        for earlier in planes[:i]:
            slope, lack = dot(earlier.normal, tangent), earlier.bound - dot(earlier.normal, foot)
            crossing = lack / slope if abs(slope) > PARALLEL else 0.0
            low = max(low, crossing if slope > PARALLEL else low)
            high = min(high, crossing if slope < -PARALLEL else high)
            if (abs(slope) <= PARALLEL) & (lack > PARALLEL):
                return best, i
        if low > high:
            return best, i
        along = dot(desired, tangent)
        if is_direction:
            along = high if along > 0 else low
        best = foot + tangent * clip(along, low, high)
    return best, len(planes)


@kernel
def _least_unsafe(planes: Array, projected: Array, walls: int, first: int, speed: float, best: complex) -> complex:
    """With no safe velocity: the one whose worst violation is least. Walls stay strict."""
    worst = 0.0
    for i in range(first, len(planes)):
        normal, bound = planes[i].normal, planes[i].bound
        if bound - dot(normal, best) <= worst:
            continue
        count = 0
        for j in range(i):
            size = length(planes[j].normal - normal)
            if j < walls:
                _set(projected[count], planes[j].normal, planes[j].bound)
                count += 1
            elif size > PARALLEL:
                # Where plane j is violated no more than plane i.
                _set(projected[count], (planes[j].normal - normal) * (1 / size), (planes[j].bound - bound) / size)
                count += 1
        candidate, satisfied = _solve(projected[:count], speed, normal, True)
        if satisfied == count:
            best = candidate
        worst = bound - dot(normal, best)
    return best
