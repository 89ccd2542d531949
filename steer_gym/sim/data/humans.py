"""What CrowdNav20's humans need beyond their bodies. In any other scenario these arrays are empty."""

from typing import Annotated

import numpy as np

from steer_gym.sim.data.arrays import Arrays, Columns
from steer_gym.sim.data.records import MOST_RAY_LANES, Array, Float32, Record


class Twister(Record):
    """The state of NumPy's legacy generator, which draws the cases of both crowd benchmarks."""

    next: int
    words: Annotated[Array, (np.int64, 624)]


class Line(Record):
    """One of ORCA's limits, in single precision. The velocities to its left are allowed."""

    point: Annotated[complex, np.complex64]
    direction: Annotated[complex, np.complex64]


class Sighting(Record):
    """Where the authors' scripted robots believe a human to be."""

    position: complex
    velocity: complex
    radius: float


class Humans(Arrays):
    """A human's slot is its index among the obstacles. A newcomer takes over the slot of the one who left."""

    random: Array  # (1,) Twister: the episode's one stream
    last_range: Array  # (1,) the neighbour range that was drawn last, by anyone
    is_new: Array  # (slots,) bool: has not taken a step yet
    ranges: Array  # (slots,) the neighbour range that each took up at its first step
    radii: Array  # (slots, lanes) float32: the padded radius that each then saw in every slot
    sightings: Array  # (slots,) Sighting


class Neighbour(Record):
    """A human, or after the last of them the robot, and the limit that it sets to the human who is choosing."""

    x: Float32
    y: Float32
    velocity_x: Float32
    velocity_y: Float32
    point_x: Float32
    point_y: Float32
    direction_x: Float32
    direction_y: Float32
    slot: Float32
    distance2: Float32
    rank: Float32  # how many are nearer


class CrowdScratch(Arrays):
    neighbours: Columns  # (lanes,) Neighbour
    lines: Array  # (2, lanes) Line: their limits, nearest first, and room for their projections


def _lanes(slots: int) -> int:
    return (slots // MOST_RAY_LANES + 1) * MOST_RAY_LANES


def new_crowd_scratch(slots: int) -> CrowdScratch:
    neighbours = Columns(Neighbour, _lanes(slots))
    neighbours.slot[:] = np.arange(_lanes(slots))
    return CrowdScratch(neighbours=neighbours, lines=Line.zeros(2, _lanes(slots)))


def new_humans(worlds: int, slots: int) -> Humans:
    return Humans(
        random=Twister.zeros(worlds, min(slots, 1)),
        last_range=np.zeros((worlds, min(slots, 1))),
        is_new=np.zeros((worlds, slots), bool),
        ranges=np.zeros((worlds, slots)),
        radii=np.zeros((worlds, slots, _lanes(slots)), np.float32),
        sightings=Sighting.zeros(worlds, slots),
    )
