"""What stands still near the body, and where the scanner has looked lately. All is in the latest observation's frame.

A long body's tail is beside a door's jambs when the scanner has long passed them, and a car backs up where its scanner
does not look. So hits are kept while they are out of view, and so are the poses from which scans were taken.
"""

import math
from typing import Annotated

import numpy as np

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.records import MOST_RAY_LANES, Array, Record
from steer_gym.sim.maths.complex_lanes import ComplexLanes, load_vectors, store_vectors
from steer_gym.sim.maths.geometry import dot, length, norm2
from steer_gym.sim.maths.outlines import corner_after
from steer_gym.sim.maths.simd import RAY_LANES, Lanes, bits, least, load, store, where
from steer_gym.steering.body import OwnBody
from steer_gym.steering.gaps import FAR, height_above, trailing_zeros
from steer_gym.steering.perception.odometry import Odometry, carried
from steer_gym.steering.perception.rays import BlindSector, end_of, ray_before

MAX_POINTS, MAX_KEPT = 14 * MOST_RAY_LANES, 8 * MOST_RAY_LANES
VIEWPOINTS, BEARINGS = MOST_RAY_LANES, 64
LATELY = 20.0  # seconds for which a hit, and the space that a scan has shown, are trusted
# Radii of the body. An old viewpoint counts within this of the body, and shows as far. Hits are kept twice as far.
NEARBY = 3.0
POINT_SPACING, SPACING_GROWTH = 0.04, 0.04  # metres, and metres for each metre from the scanner
HIDDEN = 0.1  # metres behind what the rays now hit, from which an old hit is hidden and not just seen again
NEW_VIEW = 0.4  # radii that the body's rim moves between viewpoints
ROUND_A_DISC = np.exp(2j * np.pi * np.arange(8) / 8)


class Surroundings(Record):
    """A vector has two rows. Unused places are FAR away."""

    points: Annotated[Array, (np.float32, (2, MAX_POINTS))]
    ages: Annotated[Array, (np.float32, MAX_POINTS)]
    kept: int  # the first so many points are from earlier scans
    count: int
    positions: Annotated[Array, (np.float32, (2, VIEWPOINTS))]  # the first is the present one
    headings: Annotated[Array, (np.float32, (2, VIEWPOINTS))]
    view_ages: Annotated[Array, (np.float32, VIEWPOINTS)]
    depths: Annotated[Array, (np.float32, (VIEWPOINTS, BEARINGS))]  # the least reading towards each bearing
    latest: int  # of the other viewpoints
    blind_axis: complex  # the middle of the blind sector, in the body's frame
    blind_cosine: float


@kernel
def look_round(
    known: Surroundings, body: OwnBody, odometry: Odometry, heading: complex, blind: BlindSector, rays: Array,
    distances: Array, motions: Array, within: float,
) -> None:  # fmt: skip
    """Take in a scan's still hits up to `within` metres away."""
    if odometry.is_fresh:
        known.count, known.latest = 0, 1
        for first in range(0, VIEWPOINTS, RAY_LANES):
            store(known.view_ages, first, LATELY)
    known.blind_axis, known.blind_cosine = blind.middle * heading.conjugate(), blind.cosine
    _keep_hidden_points(known, body, odometry, rays, distances)
    last = complex(FAR)
    for ray in rays:
        distance = distances[ray.index]
        point, is_still = end_of(ray, distance), distance < ray.range and motions[ray.index] == 0
        is_new = length(point - last) > max(POINT_SPACING / 2, SPACING_GROWTH * distance)
        if is_still and is_new and length(point) < within:
            _put(known.points, known.count, point)
            known.ages[known.count], last = 0.0, point
            known.count = min(known.count + 1, MAX_POINTS - 1)
    for place in range(known.count, min(known.count + MOST_RAY_LANES, MAX_POINTS)):
        _put(known.points, place, complex(FAR))
    _measure_depths(known.depths[0], heading, rays, distances)
    _add_viewpoint(known, body, odometry, heading)


@kernel
def _measure_depths(depths: Array, heading: complex, rays: Array, distances: Array) -> None:
    for bearing in range(BEARINGS):
        depths[bearing] = FAR
    facing = math.atan2(heading.imag, heading.real)
    for ray in rays:
        angle = ray.angle - facing
        for bearing in range(_bearing_of(angle - 0.5 * ray.spacing), _bearing_of(angle + 0.5 * ray.spacing) + 1):
            depths[bearing % BEARINGS] = min(depths[bearing % BEARINGS], distances[ray.index])


@inline
def _bearing_of(angle: float) -> int:
    return math.floor(angle * (BEARINGS / (2 * math.pi)))


@kernel
def _keep_hidden_points(known: Surroundings, body: OwnBody, odometry: Odometry, rays: Array, distances: Array) -> None:
    kept = 0
    for place in range(known.count):
        point, age = carried(odometry, point_at(known.points, place)), known.ages[place] + body.dt
        if age > LATELY or length(point) > 2 * NEARBY * body.radius or kept == MAX_KEPT:
            continue
        low, distance = ray_before(rays, point)
        nearest = min(distances[rays[low].index], distances[rays[low + 1 - len(rays)].index])
        is_new = rays[low].gap == 0 or nearest < distance - HIDDEN
        for other in range(kept if is_new else 0):
            is_new &= norm2(point_at(known.points, other) - point) > POINT_SPACING**2
        if is_new:
            _put(known.points, kept, point)
            known.ages[kept] = age
            kept += 1
    known.kept = known.count = kept


@kernel
def _add_viewpoint(known: Surroundings, body: OwnBody, odometry: Odometry, heading: complex) -> None:
    for first in range(0, VIEWPOINTS, RAY_LANES):
        store_vectors(known.positions, first, carried(odometry, load_vectors(known.positions, first)))
        store_vectors(known.headings, first, load_vectors(known.headings, first) * odometry.rotation)
        is_near = length(load_vectors(known.positions, first)) < NEARBY * body.radius
        store(known.view_ages, first, where(is_near, load(known.view_ages, first) + body.dt, LATELY))
    turned = length(point_at(known.headings, known.latest) - heading)
    has_moved = length(point_at(known.positions, known.latest)) / body.radius + turned > NEW_VIEW
    is_due = has_moved or odometry.is_fresh or known.view_ages[known.latest] > LATELY / 2
    if is_due:
        known.latest = known.latest % (VIEWPOINTS - 1) + 1
    for place in (0, known.latest if is_due else 0):
        _put(known.positions, place, 0j)
        _put(known.headings, place, heading)
        known.view_ages[place] = 0.0
        for bearing in range(BEARINGS):
            known.depths[place, bearing] = known.depths[0, bearing]


@inline
def is_blind_in(known: Surroundings, gear: float) -> bool:
    """Whether the scanner does not look forwards, for a `gear` of 1, or backwards, for -1."""
    return known.blind_axis.real * gear > known.blind_cosine


@kernel
def gap_at(known: Surroundings, body: OwnBody, position: complex, heading: complex) -> float:
    """The body's least gap to the points, in a pose. Across from a corner it is up to a third too small."""
    gaps = load(known.ages, 0) * 0 + FAR
    for first in range(0, known.count, RAY_LANES):
        gaps = min(gaps, _outside(body, (load_vectors(known.points, first) - position) * heading.conjugate()))
    return float(least(gaps))


@kernel
def keeps_to_seen_space(
    known: Surroundings, body: OwnBody, before: tuple[complex, complex], after: tuple[complex, complex], slack: float,
    minds_shadows: bool,
) -> bool:  # fmt: skip
    """Whether a move from one position and heading to another takes no part of the rim `slack` metres into the unknown.

    What the body fills or the scanner faces in the pose `before` is known. So is what they have filled or seen lately.
    Unless it `minds_shadows`, that includes what lay behind a hit.
    """
    if known.blind_cosine >= 1:
        return True
    outline = body.outline
    for number in range(2 * outline.count or len(ROUND_A_DISC)):
        if outline.count == 0:
            rim = ROUND_A_DISC[number] * body.radius
        else:
            corner = outline.corners[number // 2]
            rim = (corner + corner_after(outline, number // 2)) * 0.5 if number % 2 else corner
        point = after[0] + rim * after[1]
        own = (point - before[0]) * before[1].conjugate()
        if (
            _blindness(known, body, own) > 0
            and _outside(body, own) > slack
            and not _was_seen(known, body, point, slack, minds_shadows)
        ):
            return False
    return True


@inline
def _was_seen(known: Surroundings, body: OwnBody, point: complex, slack: float, minds_shadows: bool) -> bool:
    for first in range(0, VIEWPOINTS, RAY_LANES):
        heading = load_vectors(known.headings, first)
        own = (point - load_vectors(known.positions, first)) * complex(heading.real, -heading.imag)
        age = load(known.view_ages, first)
        reach = min(where(age > 0, age * 0 + NEARBY * body.radius, FAR), body.range)
        is_in_view = (_blindness(known, body, own) <= 0) & (norm2(own) < reach * reach)
        if bits((_outside(body, own) <= slack) & (age < LATELY)):
            return True
        pattern = bits(is_in_view & (age < LATELY))
        while pattern:
            view = first + int(np.int64(trailing_zeros(pattern)))
            pattern &= pattern - np.uint64(1)
            offset = (point - point_at(known.positions, view)) * point_at(known.headings, view).conjugate() - body.mount
            depth = known.depths[view, _bearing_of(math.atan2(offset.imag, offset.real)) % BEARINGS]
            if length(offset) < depth + HIDDEN or not minds_shadows:
                return True
    return False


@inline
def _blindness(known: Surroundings, body: OwnBody, point: ComplexLanes) -> Lanes:
    """Above 0 for a point, in the body's frame, that lies in the blind sector."""
    return dot(point - body.mount, known.blind_axis) - length(point - body.mount) * known.blind_cosine


@inline
def _outside(body: OwnBody, point: ComplexLanes) -> Lanes:
    return height_above(body.outline, point) if body.outline.count else length(point) - body.radius


@inline
def point_at(vectors: Array, place: int) -> complex:
    return complex(float(vectors[0, place]), float(vectors[1, place])) + 0j


@inline
def _put(vectors: Array, place: int, vector: complex) -> None:
    vectors[0, place], vectors[1, place] = vector.real, vector.imag
