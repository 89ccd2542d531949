"""Following clusters of hits from scan to scan, each as a disc under a Kalman filter.

Any outline seems to move a little as the view of it changes. So a track counts as moving only after it has entered
space that was seen to be empty, or left space that it was seen to fill.
"""

import math
from typing import Annotated

import numpy as np

from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.geometry import clip, dot, length, unit
from steer_gym.steering.perception.observed import Observed
from steer_gym.steering.perception.odometry import Odometry
from steer_gym.steering.perception.rays import end_of, of_row, ray_before

MISS, WALL = -1, -2  # labels of rays that belong to no cluster
X, Y, RADIUS, VX, VY = range(5)
MAX_TRACKS = 32
SCAN_INTERVAL, SCAN_HISTORY = 0.1, 0.4  # seconds between the scans that are kept, and back to the oldest
MOST_SCANS = 6  # that are kept, whatever the step
TRACK_LIFE = 0.6  # seconds for which an unseen track is kept
PROOF_LIFE = 1.5  # seconds for which a proof of motion holds
RADIUS_PRIOR, RADIUS_SPREAD = 0.5, 0.2  # metres
SPEED_SPREAD = 0.9  # m/s, of a new track along each axis
ACCELERATION_NOISE = 0.3  # m²/s³
SHAPE_ERROR = 0.02  # metres by which a hit may be off its disc, before noise
SURE_TRAVEL = 1.0  # metres; late scans can make a still thing seem to move this far as the agent turns
SLOWEST = 0.15  # m/s; anything slower is still


class Track(Record):
    """In the odometry's fixed frame."""

    mean: Annotated[Array, (np.float64, 5)]
    covariance: Annotated[Array, (np.float64, (5, 5))]
    gain: Annotated[Array, (np.float64, 5)]
    is_alive: bool
    origin: complex  # where it was first seen
    unseen: float  # seconds
    proof: float  # seconds for which the track still counts as moving
    old_hits: Annotated[Array, (np.complex128, 3)]
    old_hits_age: float


class Viewpoint(Record):
    position: complex
    frame: complex
    is_kept: bool


def track_movers(obs: Observed, odometry: Array, labels: Array, found: tuple[Array, ...]) -> None:
    """`found` has (batch, rays) arrays, as in `RayEstimates`. Overwrite the hits on things that move."""
    kept = (
        obs._memory.storage("tracks", Track.dtype, MAX_TRACKS),
        obs._memory.storage("viewpoints", Viewpoint.dtype, MOST_SCANS),
        obs._memory.storage("scans", np.dtype(float), MOST_SCANS, obs.ray_distance.shape[1]),
    )
    _track(obs._scanners.rays, obs._bodies, obs._playing, (odometry, obs.ray_distance, labels), kept, found)


@entry
def _track(
    all_rays: Array, bodies: Array, rows: Array, scan: tuple[Array, ...], kept: tuple[Array, ...],
    found: tuple[Array, ...],
) -> None:  # fmt: skip
    odometries, all_distances, labels = scan
    all_tracks, viewpoints, old_scans = kept
    normals, velocities, radii, doubts = found
    count = all_rays.shape[1]
    for row in rows:
        rays, odometry, distances, tracks = of_row(all_rays, row), odometries[row], all_distances[row], all_tracks[row]
        noise, dt = bodies[row].noise, bodies[row].dt
        stride = max(round(SCAN_INTERVAL / dt), 1)
        slots = min(max(round(SCAN_HISTORY / (stride * dt)), 1), MOST_SCANS)
        if odometry.is_fresh:
            for track in tracks:
                track.is_alive = False
            for viewpoint in viewpoints[row]:
                viewpoint.is_kept = False
        for track in tracks:
            if track.is_alive:
                _predict(track, dt)
        for first in range(count):
            label = labels[row, first]
            if label < 0 or labels[row, first - 1] == label:
                continue
            size = 1
            while labels[row, first + size - count] == label:
                size += 1
            track = tracks[_match(rays, distances, odometry, first, size, tracks)]
            _measure(rays, distances, odometry, first, size, noise, track)
            for k in range(3):
                hit = _hit(rays, distances, odometry, first + (size - 1) * k // 2)
                for slot in range(slots):
                    old = viewpoints[row, slot]
                    is_due = old.is_kept and track.proof < PROOF_LIFE / 2
                    if is_due and _is_empty(
                        rays, old_scans[row, slot], (hit - old.position) * old.frame.conjugate(), noise
                    ):
                        track.proof = PROOF_LIFE
                old_hit = (track.old_hits[k] - odometry.now.position) * odometry.frame.conjugate()
                if track.old_hits_age < 2 * SCAN_HISTORY and _is_empty(rays, distances, old_hit, noise):
                    track.proof = PROOF_LIFE
                if track.old_hits_age >= SCAN_HISTORY:
                    track.old_hits[k] = hit
            if track.old_hits_age >= SCAN_HISTORY:
                track.old_hits_age = 0.0
            velocity = complex(track.mean[VX], track.mean[VY])
            if track.proof > 0 and length(velocity) > SLOWEST:
                for i in range(first, first + size):
                    index = rays[_wrap(rays, i)].index
                    outward = _hit(rays, distances, odometry, i) - complex(track.mean[X], track.mean[Y])
                    normals[row, index] = unit(outward * odometry.frame.conjugate(), normals[row, index])
                    velocities[row, index] = velocity * odometry.frame.conjugate()
                    radii[row, index] = track.mean[RADIUS]
                    doubts[row, index] = length(complex(track.mean[X], track.mean[Y]) - track.origin) < SURE_TRAVEL
        step = odometry.next_step - 1
        if step % stride == 0:
            slot = step // stride % slots
            viewpoint = viewpoints[row, slot]
            viewpoint.position, viewpoint.frame, viewpoint.is_kept = odometry.now.position, odometry.frame, True
            for i in range(count):
                old_scans[row, slot, i] = distances[i]


@kernel
def _wrap(rays: Array, i: int) -> int:
    return i - len(rays) if i >= len(rays) else i


@kernel
def _hit(rays: Array, distances: Array, odometry: Odometry, i: int) -> complex:
    ray = rays[_wrap(rays, i)]
    return odometry.now.position + end_of(ray, distances[ray.index]) * odometry.frame


@kernel
def _scanner(rays: Array, odometry: Odometry) -> complex:
    return odometry.now.position + rays[0].origin * odometry.frame


@kernel
def _is_empty(rays: Array, distances: Array, point: complex, noise: float) -> bool:
    """Whether the rays on both sides of a point went well past it."""
    low, distance = ray_before(rays, point)
    beyond = distance + 0.04 + 5 * noise + 0.1 * rays[low].gap * distance  # a corner may stick out between two rays
    extra = min(int((0.04 + 2 * noise) / max(rays[low].gap * distance, 1e-9)), len(rays) // 8)
    for i in range(low - extra, low + extra + 2):
        ray = rays[_wrap(rays, i)]
        if distances[ray.index] < beyond or (ray.gap == 0 and i <= low + extra):
            return False
    return True


@kernel
def _predict(track: Track, dt: float) -> None:
    covariance = track.covariance
    for axis in range(2):
        track.mean[X + axis] += track.mean[VX + axis] * dt
        for k in range(5):
            covariance[X + axis, k] += covariance[VX + axis, k] * dt
        for k in range(5):
            covariance[k, X + axis] += covariance[k, VX + axis] * dt
        covariance[VX + axis, VX + axis] += ACCELERATION_NOISE * dt
    track.unseen += dt
    track.proof -= dt
    track.old_hits_age += dt
    track.is_alive = track.unseen < TRACK_LIFE


@kernel
def _match(rays: Array, distances: Array, odometry: Odometry, first: int, size: int, tracks: Array) -> int:
    """The track that best explains a cluster, or else a new one."""
    left, right = _hit(rays, distances, odometry, first), _hit(rays, distances, odometry, first + size - 1)
    middle = _hit(rays, distances, odometry, first + size // 2)
    best, least, spare = -1, 1.0, 0
    for number in range(len(tracks)):
        track = tracks[number]
        if not track.is_alive or (tracks[spare].is_alive and track.unseen > tracks[spare].unseen):
            spare = number
        if track.is_alive and track.unseen > 0:
            centre, radius = complex(track.mean[X], track.mean[Y]), track.mean[RADIUS]
            error = abs(length(left - centre) - radius) + abs(length(right - centre) - radius)
            error += abs(length(middle - centre) - radius)
            gate = 0.15 + 1.5 * math.sqrt(track.covariance[X, X] + track.covariance[Y, Y])
            if error < 3 * gate and (best < 0 or error < least):
                best, least = number, error
    if best >= 0:
        return best
    track = tracks[spare]
    outward = unit((left + right) * 0.5 - _scanner(rays, odometry), 1 + 0j)
    radius = max(RADIUS_PRIOR, length(right - left) * 0.55)
    centre = (left + right) * 0.5 + outward * math.sqrt(radius**2 - length(right - left) ** 2 / 4)
    for k in range(5):
        track.mean[k] = 0.0
        for other in range(5):
            track.covariance[k, other] = 0.0
    track.mean[X], track.mean[Y], track.mean[RADIUS] = centre.real, centre.imag, radius
    track.covariance[X, X] = track.covariance[Y, Y] = 1.0
    track.covariance[RADIUS, RADIUS] = RADIUS_SPREAD**2
    track.covariance[VX, VX] = track.covariance[VY, VY] = SPEED_SPREAD**2
    track.is_alive, track.origin, track.proof, track.old_hits_age = True, centre, 0.0, 2 * SCAN_HISTORY
    return spare


@kernel
def _measure(
    rays: Array, distances: Array, odometry: Odometry, first: int, size: int, noise: float, track: Track
) -> None:
    """Each measurement says that a line touches the disc: a ray that just misses it, or the tangent at a hit."""
    for side in (-1, 1):
        end = first if side < 0 else first + size - 1
        ray, outer = rays[_wrap(rays, end)], rays[_wrap(rays, end + side)]
        gap, distance = outer.gap if side < 0 else ray.gap, distances[ray.index]
        if gap > 0 and distances[outer.index] > distance + RADIUS_PRIOR:  # the edge is not hidden or out of range
            grazing = unit(ray.direction + outer.direction, ray.direction) * odometry.frame
            _update(
                track, _scanner(rays, odometry), grazing * complex(0, -side), (0.35 * gap * distance + SHAPE_ERROR) ** 2
            )
    used = min(size, 5)
    for k in range(used):
        hit = _hit(rays, distances, odometry, first + (size - 1) * k // max(used - 1, 1))
        inward = unit(complex(track.mean[X], track.mean[Y]) - hit, 1 + 0j)
        # The tangent is only as right as the centre that it was drawn from.
        tilt = (track.covariance[X, X] * inward.imag**2 + track.covariance[Y, Y] * inward.real**2
                - 2 * track.covariance[X, Y] * inward.real * inward.imag) / (2 * track.mean[RADIUS])  # fmt: skip
        _update(track, hit, inward, SHAPE_ERROR**2 + noise**2 + 2 * tilt**2)
    track.unseen = 0.0


@kernel
def _update(track: Track, point: complex, inward: complex, variance: float) -> None:
    """The Kalman update for a centre that lies one radius from `point`, along the unit vector `inward`."""
    mean, covariance, gain = track.mean, track.covariance, track.gain
    for k in range(5):
        gain[k] = covariance[k, X] * inward.real + covariance[k, Y] * inward.imag - covariance[k, RADIUS]
    weight = 1 / (variance + gain[X] * inward.real + gain[Y] * inward.imag - gain[RADIUS])
    surprise = mean[RADIUS] - dot(complex(mean[X], mean[Y]) - point, inward)
    for k in range(5):
        mean[k] += gain[k] * weight * surprise
        for other in range(5):
            covariance[k, other] -= gain[k] * gain[other] * weight
    mean[RADIUS] = clip(mean[RADIUS], 0.1, 2.0)
