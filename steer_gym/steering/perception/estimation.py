"""Normals and velocities for a sensor that gives only distances.

A scan is split into walls and small clusters of hits. `tracking` follows each cluster from scan to scan, to tell
whether and how it moves. What stands still takes its normal from the neighbouring hits.
"""

from typing import NamedTuple

import numpy as np

from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.geometry import cross, dot, length, norm2, unit
from steer_gym.steering.perception.observed import Observed
from steer_gym.steering.perception.rays import of_row
from steer_gym.steering.perception.tracking import MISS, WALL, track_movers
from steer_gym.steering.vectors import as_complex

SHORTEST_WALL = 1.0  # metres of hits in a straight line
FLATNESS = 0.015  # metres that a wall's hits may be off its line, before noise
JOIN_DISTANCE = 0.15  # metres between hits on one object, before noise and the rays' spacing


class RayEstimates(NamedTuple):
    """(batch, rays) arrays. Vectors are x + yj."""

    ray_normal: Array
    ray_velocity: Array
    ray_radius: Array  # of the moving disc that was hit, or 0
    ray_doubt: Array  # whether that disc may only seem to move


def estimate(obs: Observed, odometry: Array) -> RayEstimates:
    rays, distances = obs._scanners.rays, obs.ray_distance
    labels = np.empty(distances.shape, np.int64)
    normals, velocities = np.zeros(distances.shape, complex), np.zeros(distances.shape, complex)
    found = RayEstimates(normals, velocities, np.zeros(distances.shape), np.zeros(distances.shape, bool))
    headings = as_complex(obs.heading)
    _segment(rays, obs._bodies, obs._playing, distances, headings, np.empty(rays.shape[1], complex), labels, normals)
    still = obs._memory.still_rays
    untracked = [] if still is None else [each[:, still] for each in found]
    track_movers(obs, odometry, labels, tuple(found))
    for each, before in zip(found, untracked, strict=False):
        each[:, still] = before
    return found


@entry
def _segment(
    all_rays: Array,
    bodies: Array,
    rows: Array,
    distances: Array,
    headings: Array,
    points: Array,
    labels: Array,
    normals: Array,
) -> None:
    """Label the hits, in the order of `rays`: MISS, WALL, or a number that the hits on one object share.

    `points` are measured from the scanner.
    """
    count = all_rays.shape[1]
    for row in rows:
        rays, label, noise = of_row(all_rays, row), labels[row], bodies[row].noise
        for i in range(count):
            distance = distances[row, rays[i].index]
            points[i] = rays[i].direction * distance
            label[i] = 0 if distance < rays[i].range else MISS
        for i in range(count):
            if label[i] != MISS:
                normals[row, rays[i].index] = _normal(rays, points, label, i, noise, headings[row])
        _label_walls(rays, points, label, noise)
        for i in range(count):
            if label[i] >= 0:
                label[i] = label[i - 1] if i > 0 and _is_joined(rays, points, label, i - 1, noise) else i
        if count > 2 and label[0] >= 0 and _is_joined(rays, points, label, count - 1, noise):
            seam = label[count - 1]
            for i in range(seam, count):
                label[i] = label[0]


@kernel
def _next(rays: Array, i: int) -> int:
    return i + 1 if i + 1 < len(rays) else 0


@kernel
def _is_close(rays: Array, points: Array, label: Array, i: int, noise: float, slant: float) -> bool:
    """Whether hit i and the next may lie on one surface, which `slant` allows to face away from the agent."""
    after = _next(rays, i)
    if rays[i].gap == 0 or label[i] == MISS or label[after] == MISS:
        return False
    spacing = rays[i].gap * min(length(points[i]), length(points[after]))
    return length(points[after] - points[i]) < JOIN_DISTANCE + 4 * noise + slant * spacing


@kernel
def _is_joined(rays: Array, points: Array, label: Array, i: int, noise: float) -> bool:
    """Whether hit i and the next lie on one convex object."""
    after = _next(rays, i)
    if label[i] < 0 or label[after] < 0 or not _is_close(rays, points, label, i, noise, 2.0):
        return False
    # Where two objects meet, the outline has a notch. It is cut at the longer of the notch's two sides.
    step = points[after] - points[i]
    for side in range(2):
        other = i - 1 if side == 0 else after
        if label[other] >= 0 and _is_close(rays, points, label, other, noise, 2.0):
            other_step = points[_next(rays, other)] - points[other]
            bend = cross(other_step, step) if side == 0 else cross(step, other_step)
            if bend > (FLATNESS + 4 * noise) * length(step + other_step) and norm2(step) > norm2(other_step):
                return False
    return True


@kernel
def _label_walls(rays: Array, points: Array, label: Array, noise: float) -> None:
    count, first = len(rays), 0
    while first < count:
        last, span = first, 0
        while span < count // 2 and (span < 2 or norm2(points[last] - points[first]) < SHORTEST_WALL**2):
            if label[last] == MISS or rays[last].gap == 0:
                break
            last = _next(rays, last)
            span += 1
        chord = points[last] - points[first]
        is_wall = span >= 2 and label[last] != MISS and norm2(chord) >= SHORTEST_WALL**2
        tolerance = (FLATNESS + 3.5 * noise) * length(chord)
        i = first
        while is_wall and i != last:
            is_wall = abs(cross(chord, points[i] - points[first])) < tolerance
            i = _next(rays, i)
        if is_wall:
            for offset in range(span + 1):
                label[first + offset - count] = WALL
        first += max(span // 8, 1)


@kernel
def _normal(rays: Array, points: Array, label: Array, i: int, noise: float, heading: complex) -> complex:
    """Square to the chord through the neighbouring hits, which is made long enough to outweigh the noise."""
    first = last = i
    for _ in range(8):
        before = first - 1 if first > 0 else len(rays) - 1
        if _is_close(rays, points, label, before, noise, 3.0):
            first = before
        if _is_close(rays, points, label, last, noise, 3.0):
            last = _next(rays, last)
        if norm2(points[last] - points[first]) >= (10 * noise) ** 2:
            break
    direction = rays[i].direction
    if first != last:
        return unit((points[last] - points[first]) * 1j, -direction)
    # A lone hit is taken to lie on the near edge of something that extends away from the agent's path.
    side = cross(heading, direction)
    if dot(heading, direction) <= 0 or abs(side) < 1e-6:
        return -direction
    return -direction * complex(0.8, 0.6 if side > 0 else -0.6)
