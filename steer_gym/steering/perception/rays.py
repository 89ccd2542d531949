"""A sensor's rays in order of angle, as the kernels that look at neighbouring rays need them."""

import math
from typing import NamedTuple

import numpy as np

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.complex_lanes import ComplexLanes, scaled
from steer_gym.sim.maths.geometry import dot, length
from steer_gym.sim.maths.simd import Lanes
from steer_gym.sim.motion.vehicles import has_wheels
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.steering.body import OwnBody

WIDEST_GAP = np.radians(61.0)  # rays further apart than this say nothing of what lies between them


class SortedRay(Record):
    index: int  # in the observation
    angle: float  # radians, rising through less than one turn
    direction: complex
    range: float
    gap: float  # radians to the next ray, or 0 where a blind sector follows
    spacing: float  # the angle that the ray stands for


def sorted_rays(layout: ObservationLayout) -> Array:
    """(rays,) SortedRay records, anticlockwise from the end of the widest gap, or from behind if the gaps are equal."""
    angles = (layout.ray_angles + np.pi) % (2 * np.pi) - np.pi
    order = np.argsort(angles, kind="stable")
    gaps = np.diff(angles[order], append=angles[order[0]] + 2 * np.pi)
    shift = np.argmax(gaps[::-1].round(6))
    order, gaps = np.roll(order, shift), np.roll(gaps, shift)
    rays = SortedRay.zeros(len(order))
    rays["index"] = order
    rays["angle"] = angles[order[0]] + np.cumsum(gaps) - gaps
    rays["direction"] = np.exp(1j * angles[order])
    rays["range"] = layout.ray_ranges[order]
    rays["gap"] = np.where(gaps < WIDEST_GAP, gaps, 0.0)
    rays["spacing"] = np.minimum(np.minimum(gaps, np.roll(gaps, 1)), WIDEST_GAP)
    return rays


@kernel
def ray_before(rays: Array, point: complex) -> int:
    """The place in `rays` of the nearest ray clockwise from a point."""
    angle = (math.atan2(point.imag, point.real) - rays[0].angle) % (2 * math.pi) + rays[0].angle
    low, high = 0, len(rays)
    while high - low > 1:
        middle = (low + high) // 2
        if rays[middle].angle <= angle:
            low = middle
        else:
            high = middle
    return low


class BlindSector(NamedTuple):
    """The directions that a fan of rays leaves out."""

    middle: complex
    cosine: float  # of half its width
    turns_away: bool  # the rays turn with the heading


ALL_IN_VIEW = BlindSector(0j, 1.0, False)


def blind_sector(layout: ObservationLayout) -> BlindSector:
    """The widest gap between the rays, if it is clearly wider than the others."""
    angles = sorted_rays(layout)["angle"]
    width = 2 * np.pi - (angles[-1] - angles[0])
    if width < 1.5 * np.diff(angles).max(initial=0):
        return ALL_IN_VIEW
    middle = complex(np.exp(1j * (angles[-1] + width / 2)))
    return BlindSector(middle, math.cos(width / 2) + 1e-4, layout.frame == "heading")


@inline
def blindness(sector: BlindSector, body: OwnBody, heading: complex, command: ComplexLanes) -> Lanes:
    """Above 0 if a command leads into the blind sector. One that is faced as soon as it is taken does not."""
    velocity = scaled(heading, command.real) if has_wheels(body) else command
    cosine = 2.0 if sector.turns_away and not has_wheels(body) else sector.cosine
    return dot(velocity, sector.middle) - length(velocity) * cosine
