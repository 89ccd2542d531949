"""A sensor's rays in order of angle, as the kernels that look at neighbouring rays need them."""

import math
from typing import Any, NamedTuple

import numpy as np

from steer_gym.scenario import Scenario
from steer_gym.sim.compiler import inline, kernel, view
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.complex_lanes import ComplexLanes, scaled
from steer_gym.sim.maths.formulas import last_not_above
from steer_gym.sim.maths.geometry import dot, length
from steer_gym.sim.maths.simd import Lanes
from steer_gym.sim.motion.vehicles import has_wheels
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.steering.body import OwnBody
from steer_gym.steering.memory import Memory

WIDEST_GAP = np.radians(61.0)  # rays further apart than this say nothing of what lies between them
SCANNER_FIELDS = "sensor.range", "sensor.fov", "sensor.mount."


class SortedRay(Record):
    """In the observation's frame."""

    index: int  # in the observation
    angle: float  # radians, rising through less than one turn
    origin: complex
    direction: complex
    range: float
    gap: float  # radians to the next ray, or 0 where a blind sector follows
    spacing: float  # the angle that the ray stands for


class BlindSector(Record):
    """The directions that a fan of rays leaves out."""

    middle: complex
    cosine: float  # of half its width
    turns_away: bool  # the rays turn with the heading


ALL_IN_VIEW = BlindSector.one(middle=0, cosine=1, turns_away=False).reshape(1)


class Scanners(NamedTuple):
    """Each array has a row for each of a batch, or one for all. Kernels pick theirs with `of_row`."""

    rays: Array  # (rows, rays) SortedRay
    blind: Array  # (rows,) BlindSector
    origins: Array  # (rows, 1)
    directions: Array  # (rows, rays) in the observation's order
    ranges: Array  # likewise


def scanners_of(layout: ObservationLayout) -> Scanners:
    """The one that the scenario sets."""
    return _scanner(complex(*layout.mount[:2]), layout.ray_angles + layout.mount[2], layout.ray_ranges, layout.frame)


def drawn_scanners(scenario: Scenario, bodies: Array, memory: Memory) -> Scanners:
    """One for each row. It is worked out anew only in the rows whose bodies have changed."""
    sensor, drawn = scenario.sensor, np.column_stack([bodies[name] for name in ("mount", "mount_yaw", "fov", "range")])

    def of_body(body: Any) -> Scanners:
        angles = np.radians(sensor.model_copy(update={"fov": round(math.degrees(body["fov"]), 9)}).ray_angles)
        ranges = sensor.ray_ranges * (body["range"] / sensor.ray_ranges.max())
        return _scanner(body["mount"], angles + body["mount_yaw"], ranges, sensor.frame)

    parts = memory.constant("a scanner", lambda: of_body(bodies[0]))._asdict().items()
    scanners = Scanners(*(memory.storage(f"scanners' {name}", each.dtype, *each.shape[1:]) for name, each in parts))
    known = memory.storage("scanners' settings", drawn.dtype, drawn.shape[1])
    for row in np.flatnonzero((drawn != known).any(axis=1)):
        for array, own in zip(scanners, of_body(bodies[row]), strict=True):
            array[row] = own[0]
    known[:] = drawn
    return scanners


def _scanner(origin: complex, angles: Array, ranges: Array, frame: str) -> Scanners:
    ranges = ranges * (1 - 1e-6)  # or a miss at a drawn range might be rounded to a hit
    rays = _sorted(origin, angles, ranges)
    width, blind = 2 * np.pi - np.ptp(rays["angle"]), ALL_IN_VIEW
    if width >= 1.5 * np.diff(rays["angle"]).max(initial=0):  # the widest gap is clearly wider than the others
        middle = np.exp(1j * (rays["angle"][-1] + width / 2))
        blind = BlindSector.one(middle=middle, cosine=math.cos(width / 2) + 1e-4, turns_away=frame == "heading")
    return Scanners(rays[None], blind.reshape(1), np.array([[origin]]), np.exp(1j * angles)[None], ranges[None])


def _sorted(origin: complex, angles: Array, ranges: Array) -> Array:
    """Anticlockwise from the end of the widest gap, or from behind if the gaps are equal."""
    angles = (angles + np.pi) % (2 * np.pi) - np.pi
    order = np.argsort(angles, kind="stable")
    gaps = np.diff(angles[order], append=angles[order[0]] + 2 * np.pi)
    shift = np.argmax(gaps[::-1].round(6))
    order, gaps = np.roll(order, shift), np.roll(gaps, shift)
    rays = SortedRay.zeros(len(order))
    rays["index"], rays["origin"] = order, origin
    rays["angle"] = angles[order[0]] + np.cumsum(gaps) - gaps
    rays["direction"] = np.exp(1j * angles[order])
    rays["range"] = ranges[order]
    rays["gap"] = np.where(gaps < WIDEST_GAP, gaps, 0.0)
    rays["spacing"] = np.minimum(np.minimum(gaps, np.roll(gaps, 1)), WIDEST_GAP)
    return rays


@view
def of_row(array: Array, row: int) -> Any:
    return array[min(row, len(array) - 1)]


@inline
def end_of(ray: SortedRay, distance: float) -> complex:
    return ray.origin + scaled(ray.direction, distance)


@kernel
def ray_before(rays: Any, point: complex) -> tuple[int, float]:
    """The place in `rays` of the nearest ray clockwise from a point, and the point's distance from the scanner."""
    offset = point - rays[0].origin
    angle = (math.atan2(offset.imag, offset.real) - rays[0].angle) % (2 * math.pi) + rays[0].angle
    return last_not_above(rays.angle, 0, len(rays), angle), length(offset)


@inline
def blindness(sector: BlindSector, body: OwnBody, heading: complex, command: ComplexLanes) -> Lanes:
    """Above 0 if a command leads into the blind sector. One that is faced as soon as it is taken does not."""
    velocity = scaled(heading, command.real) if has_wheels(body) else command
    cosine = 2.0 if sector.turns_away and body.faces_motion else sector.cosine
    return dot(velocity, sector.middle) - length(velocity) * cosine
