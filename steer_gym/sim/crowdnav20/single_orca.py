"""ORCA in single precision, rounded as the RVO2 library rounds it.

A crowd of 20 is chaotic: with `motion.orca`, whose answers differ in the seventh digit, some test cases end in
another way. So every number here is a float32, and no sum or product may be regrouped.
"""

import math
from typing import Any

import numpy as np

from steer_gym.sim.compiler import exact
from steer_gym.sim.data.arrays import Columns
from steer_gym.sim.data.humans import Line
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.simd import Lanes, load, store, where

Single = Any  # a float32, or a complex64 for a vector
HALF, ONE, ZERO, PARALLEL = (np.float32(number) for number in (0.5, 1.0, 0.0, 1e-5))


@exact
def set_lines(neighbours: Columns, first: int, slot: int, radii: Lanes, horizon: Single, dt: Single) -> None:
    """The limits that a bundle of neighbours set to the one in `slot`. Each lane works out both kinds of limit."""
    me = neighbours[slot]
    x, y = load(neighbours.x, first) - me.x, load(neighbours.y, first) - me.y
    relative_x = me.velocity_x - load(neighbours.velocity_x, first)
    relative_y = me.velocity_y - load(neighbours.velocity_y, first)
    distance2, radii2 = x * x + y * y, radii * radii
    overlaps = distance2 <= radii2
    rate = where(overlaps, ONE / dt, radii * ZERO + ONE / horizon)
    from_cap_x, from_cap_y = relative_x - x * rate, relative_y - y * rate
    along, size2 = from_cap_x * x + from_cap_y * y, from_cap_x * from_cap_x + from_cap_y * from_cap_y
    is_at_cap = overlaps | ((along < ZERO) & (along * along > radii2 * size2))

    size = math.sqrt(size2)
    normal_x = where(size > ZERO, from_cap_x * (ONE / size), ONE)
    normal_y = where(size > ZERO, from_cap_y * (ONE / size), ZERO)
    depth = radii * rate - size

    leg = math.sqrt(distance2 - radii2)
    leg = where(x * from_cap_y - y * from_cap_x > ZERO, leg, -leg)
    leg_x, leg_y = (x * leg - y * radii) * (ONE / distance2), (x * radii + y * leg) * (ONE / distance2)
    along_leg = relative_x * leg_x + relative_y * leg_y

    change_x = where(is_at_cap, normal_x * depth, leg_x * along_leg - relative_x)
    change_y = where(is_at_cap, normal_y * depth, leg_y * along_leg - relative_y)
    store(neighbours.distance2, first, distance2)
    store(neighbours.point_x, first, me.velocity_x + change_x * HALF)
    store(neighbours.point_y, first, me.velocity_y + change_y * HALF)
    store(neighbours.direction_x, first, where(is_at_cap, normal_y, leg_x))
    store(neighbours.direction_y, first, where(is_at_cap, -normal_x, leg_y))


@exact
def best_velocity(lines: Array, projected: Array, speed: Single, preferred: Single) -> Single:
    """The allowed velocity nearest to `preferred` or, if there is none, the one whose worst violation is least."""
    best, satisfied = _solve(lines, speed, preferred, False)
    worst = ZERO
    for i in range(satisfied, len(lines)):
        line = lines[i]
        if _violation(line, best) > worst:
            count = 0
            for earlier in lines[:i]:
                count += _bisect(line, earlier, projected[count])
            inward = _vector(-line.direction.imag, line.direction.real)
            candidate, met = _solve(projected[:count], speed, inward, True)
            best = candidate if met == count else best
            worst = _violation(line, best)
    return best


@exact
def _solve(lines: Array, speed: Single, desired: Single, is_direction: bool) -> tuple[Single, int]:
    """The velocity nearest to `desired` (or farthest along it), and how many lines it obeys before one fails."""
    best = desired
    if is_direction or _dot(desired, desired) > speed * speed:
        best = _scaled(desired if is_direction else _unit(desired), speed)
    for i in range(len(lines)):
        line = lines[i]
        if _violation(line, best) > 0:
            low, high = _free_stretch(line, lines[:i], speed)
            if low > high:
                return best, i
            if is_direction:
                along = high if _dot(desired, line.direction) > 0 else low
            else:
                along = min(max(_dot(line.direction, desired - line.point), low), high)
            best = line.point + _scaled(line.direction, along)
    return best, len(lines)


@exact
def _free_stretch(line: Line, others: Array, speed: Single) -> tuple[Single, Single]:
    """From where to where along the line the top speed and the others are obeyed. It may end before it starts."""
    foot = _dot(line.point, line.direction)
    half2 = foot * foot + speed * speed - _dot(line.point, line.point)
    if half2 < 0:
        return ONE, ZERO
    low, high = -foot - math.sqrt(half2), -foot + math.sqrt(half2)
    for other in others:
        slope, room = _cross(line.direction, other.direction), _cross(other.direction, line.point - other.point)
        crossing = room / slope
        high = min(high, crossing if slope > PARALLEL else high)
        low = max(low, crossing if slope < -PARALLEL else low)
        if (abs(slope) <= PARALLEL) & (room < 0):
            return ONE, ZERO
    return low, high


@exact
def _bisect(line: Line, other: Line, out: Line) -> bool:
    """Set the line on which the two are violated equally. Returns whether there is one."""
    slope = _cross(line.direction, other.direction)
    if abs(slope) > PARALLEL:
        out.point = line.point + _scaled(line.direction, _cross(other.direction, line.point - other.point) / slope)
    elif _dot(line.direction, other.direction) > 0:
        return False
    else:
        out.point = _scaled(line.point + other.point, HALF)
    out.direction = _unit(other.direction - line.direction)
    return True


@exact
def _violation(line: Line, velocity: Single) -> Single:
    return _cross(line.direction, line.point - velocity)


@exact
def _unit(vector: Single) -> Single:
    size = math.sqrt(_dot(vector, vector))
    return _scaled(vector, ONE / size) if size > 0 else _vector(ONE, ZERO)


@exact
def _dot(a: Single, b: Single) -> Single:
    return a.real * b.real + a.imag * b.imag


@exact
def _cross(a: Single, b: Single) -> Single:
    return a.real * b.imag - a.imag * b.real


@exact
def _scaled(vector: Single, factor: Single) -> Single:
    return _vector(vector.real * factor, vector.imag * factor)


@exact
def _vector(x: Single, y: Single) -> Single:
    return np.complex64(complex(x, y))
