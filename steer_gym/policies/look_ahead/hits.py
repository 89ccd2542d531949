"""A scan's hits as small obstacles, with a guess at their motion, and those that have passed out of view.

The planner's tracker and its memory of viewpoints do more, but a graph of ONNX nodes could not hold them.
"""

import math
from typing import NamedTuple

from steer_gym.sim.compiler import formula, inline, kernel
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.geometry import cross, dot, length, norm2
from steer_gym.steering.body import OwnBody
from steer_gym.steering.gaps import FAR, NearObstacles, height_above, put
from steer_gym.steering.manoeuvres.surroundings import LATELY
from steer_gym.steering.perception.odometry import Odometry
from steer_gym.steering.perception.rays import BlindSector, end_of, of_row, ray_before

BASELINE, MOST_SCANS = 0.4, 8  # seconds back to the scan that motion is judged against, and the most steps
FASTEST = 3.0  # m/s; a hit that would have come faster has only just been found
COVER = 1.2  # spacings to each side of a point, within which the rays must all have passed it
SLACK = 0.06  # metres by which two sightings of a still thing may differ, before noise
DEPTH = 0.25  # metres: a hit with a normal is a disc of this radius, which fills the space between sparse rays
BEARINGS = 32  # in each of which the nearest point out of view is kept
KEPT_BEYOND, KEPT_WITHIN = 1.0, 0.04  # metres beyond two radii of the body, and within its outline


class KeptPoint(Record):
    place: complex  # in the odometry's fixed frame
    age: float  # seconds; from LATELY on, it is no point


class Scans(NamedTuple):
    """A batch's rays, and what each row keeps of them. Vectors are x + yj."""

    rays: Array  # (batch or 1, rays) SortedRay
    blind: Array  # (batch or 1,) BlindSector
    distances: Array  # (batch, rays)
    normals: Array  # likewise, or (batch, 0) if the sensor has none
    velocities: Array  # likewise
    viewpoints: Array  # (batch, MOST_SCANS) Viewpoint
    earlier: Array  # (batch, MOST_SCANS, rays) distances
    kept: Array  # (batch, BEARINGS + rays) KeptPoint: those out of view, and then the last scan's
    nearest: Array  # (BEARINGS,) KeptPoint, as scratch space


@formula
def steps_back(dt: float) -> int:
    return min(max(math.floor(BASELINE / dt + 0.5), 1), MOST_SCANS)


@kernel
def gather_hits(scans: Scans, row: int, body: OwnBody, odometry: Odometry, near: NearObstacles) -> int:
    """Fill `near`, and return the count. A hit whose motion is a guess counts twice: as moving, and as still."""
    rays, distances, kept = of_row(scans.rays, row), scans.distances[row], scans.kept[row]
    if odometry.is_fresh:
        for viewpoint in scans.viewpoints[row]:
            viewpoint.is_kept = False
        for each in kept:
            each.age = LATELY
    count = _recall(kept, scans.nearest, rays[0].origin, of_row(scans.blind, row), body, odometry, near)
    slot = odometry.next_step % steps_back(body.dt)
    then, earlier = scans.viewpoints[row, slot], scans.earlier[row, slot]
    is_guess, depth = scans.velocities.shape[1] == 0, DEPTH if scans.normals.shape[1] else 0.0
    for ray in rays:
        own, point = kept[BEARINGS + ray.index], end_of(ray, distances[ray.index])
        own.place, own.age = odometry.now.position + point * odometry.frame, LATELY
        if distances[ray.index] >= ray.range:
            continue
        velocity = 0j if is_guess else scans.velocities[row, ray.index]
        if is_guess and then.is_kept:
            way = _way_since(rays, earlier, (own.place - then.position) * then.frame.conjugate(), body)
            velocity = way * then.frame * odometry.frame.conjugate() * (1 / (steps_back(body.dt) * body.dt))
        if depth:
            point -= scans.normals[row, ray.index] * depth
        put(near, count, point, 0j, velocity, depth, -1.0)
        count += 1
        if velocity == 0:
            own.age = 0.0
        elif is_guess:
            put(near, count, point, 0j, 0j, depth, -1.0)
            count += 1
    then.position, then.frame, then.is_kept = odometry.now.position, odometry.frame, True
    for index in range(len(rays)):
        earlier[index] = distances[index]
    return count


@inline
def _way_since(rays: Array, earlier: Array, point: complex, body: OwnBody) -> complex:
    """If an earlier scan saw past a point of its frame, the way to it from that scan's nearest hit. Otherwise 0."""
    low, distance = ray_before(rays, point)
    offset, slack, passing = point - rays[0].origin, SLACK + 3 * body.noise, 0
    for place in range(low - 1, low + 3):
        ray = rays[place % len(rays)]
        if dot(ray.direction, offset) > 0 and abs(cross(ray.direction, offset)) < COVER * ray.spacing * distance:
            if earlier[ray.index] < distance + slack:
                return 0j
            passing += 1
    way = complex(FAR)
    for ray in rays:
        if earlier[ray.index] < ray.range and norm2(point - end_of(ray, earlier[ray.index])) < norm2(way):
            way = point - end_of(ray, earlier[ray.index])
    return way if passing > 1 and slack < length(way) < FASTEST * steps_back(body.dt) * body.dt else 0j


@kernel
def _recall(
    kept: Array, nearest: Array, scanner: complex, blind: BlindSector, body: OwnBody, odometry: Odometry,
    near: NearObstacles,
) -> int:  # fmt: skip
    """Put the nearest point of each bearing that no ray now faces into `near`, and first in `kept`."""
    if blind.cosine >= 1:
        return 0
    position, into_frame = odometry.now.position, odometry.frame.conjugate()
    for each in nearest:
        each.place, each.age = position + (2 * body.radius + KEPT_BEYOND), LATELY
    for each in kept:
        point = (each.place - position) * into_frame
        if each.age + body.dt >= LATELY or dot(point - scanner, blind.middle) <= length(point - scanner) * blind.cosine:
            continue
        own = (each.place - position) * odometry.now.heading.conjugate()
        gap = height_above(body.outline, own) if body.outline.count else length(own) - body.radius
        best = nearest[math.floor(math.atan2(own.imag, own.real) * (BEARINGS / (2 * math.pi)) + 0.5) % BEARINGS]
        if gap > -KEPT_WITHIN and norm2(own) < norm2(best.place - position):
            best.place, best.age = each.place, each.age + body.dt
    count = 0
    for bearing, each in enumerate(nearest):
        kept[bearing].place, kept[bearing].age = each.place, each.age
        put(near, count, (each.place - position) * into_frame, 0j, 0j, 0.0, -1.0)
        count += each.age < LATELY
    return count
