"""Discs and line segments rebuilt from the rays' hits, so that a behaviour need not care how many rays there are."""

from typing import NamedTuple

import numpy as np

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.complex_lanes import scaled
from steer_gym.sim.maths.geometry import cross, dot, length, limit, norm2, unit
from steer_gym.steering.body import OwnBody
from steer_gym.steering.perception.estimation import RayEstimates
from steer_gym.steering.perception.observed import Observed
from steer_gym.steering.perception.rays import of_row
from steer_gym.steering.vectors import as_complex

LARGEST_RADIUS = 3.0  # metres
STRAIGHTNESS = 0.02  # metres that a hit may be off its segment, before noise
NOISE_PADDING = 1.0  # a segment's radius, in standard deviations of the noise
MAX_REMEMBERED, MAX_REBOUNDS = 48, 16
COVER = 0.1  # metres within which a remembered point adds nothing to an obstacle
GUESSED_SHARE, LONGEST_GUESS = 0.7, 1.0  # of the way to the next ray, and in metres


class Obstacle(Record):
    """A disc, or a still segment from `position` to `position + extent`, in the observation's frame."""

    position: complex
    extent: complex
    velocity: complex
    radius: float
    is_measured: bool  # whether the radius is known, and not assumed
    is_guess: bool  # a stretch of wall that may lie between two rays
    may_be_still: bool  # its velocity is an estimate, and a doubtful one
    age: float  # seconds since it was seen; for a rebound, minus the seconds until it happens


class ScanHit(Record):
    is_hit: bool
    point: complex  # from the scanner
    normal: complex
    velocity: complex
    radius: float  # of its disc, where the estimate gives that
    may_be_still: bool
    width: float  # metres to the next ray, or 0 where a blind sector follows
    link: int  # to the next hit


APART, SAME_DISC, SAME_OUTLINE = range(3)


class ScanArrays(NamedTuple):
    """A batch's rays, with room for one row's obstacles at a time."""

    rays: Array  # (batch or 1, rays) SortedRay
    distances: Array  # (batch, rays)
    radii: Array  # (batch, rays): of the moving disc that the estimate finds at a hit, or 0; empty with true normals
    doubts: Array  # (batch, rays): whether a hit may only seem to move; empty with true velocities
    channels: Array  # (batch, size) float32, with normals and velocities laid out as in an observation
    normal_at: int
    velocity_at: int
    velocity_scale: float
    has_sectors: bool
    hits: Array  # (rays,) ScanHit
    found: Array  # (capacity,) Obstacle


def scan_of(obs: Observed, estimate: RayEstimates | None, assume_still: bool) -> ScanArrays:
    """`estimate` gives the channels that the sensor lacks."""
    layout, rays, count = obs.layout, obs._scanners.rays, obs.ray_distance.shape[1]
    if estimate is None:
        channels, normal_at = np.require(obs._observations, np.float32, ["C", "W"]), layout.blocks["ray_normal"].start
        block = layout.blocks["ray_normal" if assume_still else "ray_velocity"]
        velocity_at, scale = block.start, float(block.scale)
    else:
        channels, normal_at, velocity_at, scale = np.empty((obs.batch, 4 * count), np.float32), 0, 2 * count, 1.0
        for name, place in zip(("ray_normal", "ray_velocity"), np.hsplit(channels, 2), strict=True):
            vectors = as_complex(getattr(obs, name)) if name in layout else getattr(estimate, name)
            place[:, :count], place[:, count:] = vectors.real, vectors.imag
    radii = np.zeros((0, 0)) if estimate is None or "ray_normal" in layout else estimate.ray_radius
    doubts = np.zeros((0, 0), bool) if estimate is None or "ray_velocity" in layout else estimate.ray_doubt
    capacity = 3 * count + MAX_REMEMBERED + MAX_REBOUNDS
    scratch = obs._memory.constant("obstacles", lambda: (ScanHit.zeros(count), Obstacle.zeros(capacity)))
    wiring = normal_at, velocity_at, 0.0 if assume_still else scale
    return ScanArrays(rays, obs.ray_distance, radii, doubts, channels, *wiring, obs._scenario.sensor.sectors, *scratch)


@kernel
def find_obstacles(scan: ScanArrays, row: int, body: OwnBody, thickness: float) -> int:
    """Fill `scan.found`, and return the count. `thickness` is the radius assumed for what only one ray hits."""
    rays, hits, found, noise = of_row(scan.rays, row), scan.hits, scan.found, body.noise
    size, has_normals = len(rays), len(scan.radii) == 0
    _read_hits(scan, row, rays)
    if noise > 0:
        _smooth(hits, noise)
    start = -size  # the first hit of a run, so that no object is cut in two where the angles wrap round
    for i in range(size):
        after = i + 1 if i + 1 < size else 0
        hits[i].link = (
            _link(hits[i], hits[after], noise, 2 * body.half_width, has_normals) if rays[i].gap > 0 else APART
        )
        if hits[i].link == APART:
            start = after - size
    count, done, is_covered = 0, 0, False
    while done < size:
        first = hits[start + done]
        if not first.is_hit or (is_covered and first.link == APART):
            done, is_covered = done + 1, False
            continue
        span = _run_length(hits, start + done, size - done, noise)
        _fit(first, hits[start + done + span], span, thickness, found[count])
        if first.link == SAME_OUTLINE:
            found[count].radius = NOISE_PADDING * noise
        count += 1
        done, is_covered = done + max(span, 1), span > 0
    for i in range(size):
        after = i + 1 - size
        if scan.has_sectors and rays[i].gap > 0:
            count += _guess_corner(hits[i], hits[after], 1, found[count])
            count += _guess_corner(hits[after], hits[i], -1, found[count])
        elif has_normals and hits[i].link == APART and rays[i].gap > 0:
            count += _guess_wall(hits[i], hits[after], rays[after].direction, found[count])
            count += _guess_wall(hits[after], hits[i], rays[i].direction, found[count])
    for i in range(count if body.mount != 0 else 0):
        found[i].position += body.mount
    return count


@inline
def _read_hits(scan: ScanArrays, row: int, rays: Array) -> None:
    size, channels = len(rays), scan.channels[row]
    for i in range(size):
        hit, ray = scan.hits[i], rays[i]
        distance = scan.distances[row, np.uint64(ray.index)]
        hit.is_hit, hit.point, hit.width = distance < ray.range, scaled(ray.direction, distance), ray.spacing * distance
        hit.normal = _vector_at(channels, scan.normal_at + ray.index, size)
        hit.velocity = scaled(_vector_at(channels, scan.velocity_at + ray.index, size), scan.velocity_scale)
        hit.radius = scan.radii[row, ray.index] if len(scan.radii) else 0.0
        hit.may_be_still = len(scan.doubts) > 0 and scan.doubts[row, ray.index]


@inline
def _vector_at(channels: Array, at: int, stride: int) -> complex:
    return complex(channels[np.uint64(at)], channels[np.uint64(at + stride)])


@kernel
def _smooth(hits: Array, noise: float) -> None:
    """Average each still hit with its two neighbours, where they are so near that they differ mostly by noise."""
    before = hits[0].point
    for i in range(1, len(hits) - 1):
        hit, after = hits[i], hits[i + 1]
        point = hit.point
        is_run = hits[i - 1].is_hit and hit.is_hit and after.is_hit and hit.velocity == 0
        if is_run and max(norm2(before - point), norm2(after.point - point)) < (5 * noise) ** 2:
            hit.point = (before + point + after.point) * (1 / 3)
        before = point


@kernel
def _guess_wall(hit: ScanHit, other: ScanHit, direction: complex, obstacle: Obstacle) -> int:
    """A still surface may go on as far as the next ray, if that ray has gone past it. Returns 1 if so, else 0."""
    if not hit.is_hit or hit.velocity != 0 or dot(other.point - hit.point, hit.normal) > 0:
        return 0
    extent = direction * (dot(hit.point, hit.normal) / dot(direction, hit.normal)) - hit.point
    if norm2(extent) < COVER**2 or dot(direction, hit.normal) >= 0:
        return 0
    obstacle.position, obstacle.extent = hit.point, limit(extent * GUESSED_SHARE, LONGEST_GUESS)
    obstacle.velocity, obstacle.radius, obstacle.age, obstacle.is_guess = 0j, 0.0, 0.0, True
    return 1


@kernel
def _guess_corner(hit: ScanHit, other: ScanHit, side: int, obstacle: Obstacle) -> int:
    """If the next sector sees much farther, a still corner may reach their shared edge. Returns 1 if so, else 0."""
    goes_on = other.is_hit and length(other.point) < length(hit.point) + COVER + 3 * hit.width
    if not hit.is_hit or hit.velocity != 0 or goes_on:
        return 0
    obstacle.position, obstacle.extent = hit.point, unit(hit.point, 0j) * complex(0, side * hit.width / 2)
    obstacle.velocity, obstacle.radius, obstacle.age, obstacle.is_guess = 0j, 0.0, 0.0, True
    return 1


@kernel
def _link(first: ScanHit, second: ScanHit, noise: float, narrowest: float, has_normals: bool) -> int:
    if not (first.is_hit and second.is_hit) or norm2(first.velocity - second.velocity) > 1e-10:
        return APART
    chord, turn = second.point - first.point, second.normal - first.normal
    if first.radius > 0:
        return SAME_DISC if first.radius == second.radius else APART
    if has_normals and norm2(turn) > 1e-6:
        radius = dot(chord, turn) / norm2(turn)
        fits = norm2(chord - turn * radius) < (1e-3 + 4 * noise) ** 2 and 0 < radius < LARGEST_RADIUS
        if fits and (noise == 0 or first.velocity != 0):
            return SAME_DISC
    if first.velocity != 0:
        return SAME_DISC if norm2(chord) < (2 * first.width + 4 * noise) ** 2 and not has_normals else APART
    off_plane = max(abs(dot(chord, first.normal)), abs(dot(chord, second.normal)))
    if norm2(chord) < narrowest**2 or off_plane < STRAIGHTNESS + 3 * noise:
        return SAME_OUTLINE
    return APART


@kernel
def _run_length(hits: Array, start: int, most: int, noise: float) -> int:
    """How many links from hit `start` on belong to one disc or one straight segment."""
    first = hits[start]
    if first.link == APART:
        return 0
    tolerance = STRAIGHTNESS + 0.5 * noise
    # A segment may end on any hit whose bearing from the first keeps all those before it within the tolerance.
    axis, low, high = 0j, -1e9, 1e9
    span = 0
    while span < most and hits[start + span].link == first.link:
        if first.link == SAME_OUTLINE:
            chord = hits[start + span + 1].point - first.point
            distance = length(chord)
            if axis == 0 and distance > 2 * tolerance:
                axis = chord * (1 / distance)
            if axis != 0:
                along = dot(axis, chord)
                slope = cross(axis, chord) / max(along, 1e-9)
                if along <= 0 or slope < low or slope > high:
                    break
                low, high = max(low, slope - tolerance / along), min(high, slope + tolerance / along)
        span += 1
    return span


@kernel
def _fit(first: ScanHit, last: ScanHit, span: int, thickness: float, obstacle: Obstacle) -> None:
    obstacle.velocity, obstacle.extent, obstacle.age = first.velocity, 0j, 0.0
    obstacle.is_guess, obstacle.may_be_still = False, first.may_be_still
    obstacle.is_measured = span > 0 or first.radius > 0
    turn = last.normal - first.normal
    if first.link == SAME_OUTLINE:
        obstacle.position, obstacle.extent, obstacle.radius = first.point, last.point - first.point, 0.0
        return
    if first.radius > 0:
        obstacle.radius = first.radius
    elif norm2(turn) > 1e-6:
        obstacle.radius = min(length(last.point - first.point) / length(turn), LARGEST_RADIUS)
    elif first.velocity != 0:
        obstacle.radius = max(thickness, length(last.point - first.point) / 2)
    else:
        obstacle.radius = min(thickness, first.width / 2)
    obstacle.position = (first.point + last.point - (first.normal + last.normal) * obstacle.radius) * 0.5
