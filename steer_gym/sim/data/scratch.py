"""The working memory that a thread needs to step a world."""

from typing import Annotated, Any

import numpy as np

from steer_gym.scenario.sections.fields import MAX_NEIGHBOURS
from steer_gym.sim.data.arrays import Arrays, Columns
from steer_gym.sim.data.humans import CrowdScratch, Twister
from steer_gym.sim.data.model import Grid
from steer_gym.sim.data.records import Array, Float32, Int32, Record
from steer_gym.sim.data.state import EpisodeStats, Stream

MAX_BOUNCES = 8  # in one step; a body that is still going after so many is wedged in a corner, and waits


class Sweep(Record):
    """The way that a body took in this step."""

    start: complex
    travel: complex  # from there to its end, as the contact test sees it
    reach: float  # no part of the body was farther than this from `start`
    old_velocity: complex  # kept only for `task.contact_test = "previous-velocity"`
    bounces: Int32
    bounce_fractions: Annotated[Array, (np.float64, MAX_BOUNCES)]  # of the step
    bounce_points: Annotated[Array, (np.complex128, MAX_BOUNCES)]


class Scanner(Record):
    """One agent's, in its present episode and pose. Angles are in the observation's frame."""

    position: complex
    max_range: float
    stretch: float  # of the model's ranges
    is_round: bool
    first_angle: float
    spacing: float


class SeenWall(Record):
    """A wall in the observation's frame. Its ends lie `low` and `high` right of the normal through the scanner."""

    normal_x: Float32
    normal_y: Float32
    height: Float32  # of the scanner above the wall's line
    low: Float32
    high: Float32


class SeenDisc(Record):
    """A body in the observation's frame."""

    x: Float32
    y: Float32
    radius: Float32
    velocity_x: Float32
    velocity_y: Float32
    body: Float32  # its index


class Hit(Record):
    """What a ray meets first, in the observation's frame."""

    distance: Float32
    normal_x: Float32
    normal_y: Float32
    velocity_x: Float32
    velocity_y: Float32
    body: Float32  # its index, or -1 for a wall or a miss


class NearestPoint(Record):
    """Of a wall or a disc that has been seen."""

    distance: Float32
    sector: Float32  # that holds it, or -1


class Contact(Record):
    """An agent's first contact within a step."""

    fraction: float  # of the step; above 1 for none
    obstacle: int  # -1 for a wall
    normal: complex
    velocity: complex
    point: complex  # where an outline touches


class Meeting(Record):
    """Two agents whose paths touch."""

    fraction: float  # of the step
    first: Int32
    second: Int32


class Jostle(Record):
    """What the other agents do to one in a step."""

    own_stop: float  # the fraction of the step at which anything else would stop it; below 0 while that is not known
    push: complex


class Failure(Record):
    is_unplaced: bool


class Plane(Record):
    """A half-plane of allowed velocities: dot(normal, velocity) >= bound."""

    normal: complex
    bound: float


class Nearest(Record):
    """The nearest obstacles found so far, nearest first."""

    count: int
    index: Annotated[Array, (np.int64, MAX_NEIGHBOURS + 1)]
    distance2: Annotated[Array, (np.float64, MAX_NEIGHBOURS + 1)]


class RaySpan(Record):
    """The rays that may hit a wall, counted anticlockwise from the first, and on beyond a full turn."""

    first: Float32
    last: Float32


class Scratch(Arrays):
    """Kernels get it indexed by a world's place in its chunk."""

    indexed = "sweeps", "target_sweeps", "grid", "links"

    # Each world keeps its own of these from one phase of a step to the next.
    sweeps: Columns  # (bodies,) Sweep
    target_sweeps: Columns  # (2,) Sweep: the shared target's, and that of an agent's own
    grid: Grid
    links: Array  # the grid as linked lists: the next body after each, then each cell's first
    # The rest are shared, and last only while one phase works on one world.
    failure: Failure
    chunk: Array  # the worlds that the present phase works on
    scanner: Scanner
    casts: Columns  # (rays,) Ray: the model's, as the scanner points them in the observation's frame
    seen_walls: Columns  # (walls,) SeenWall
    seen_side: SeenWall  # of another agent's outline
    seen_discs: Columns  # (bodies,) SeenDisc
    hits: Columns  # (rays,) Hit
    nearest_points: Columns  # (walls or bodies,) NearestPoint
    ray_spans: Columns  # (walls,) RaySpan
    search: Any  # a `space.search.Search`
    near_bodies: Array  # uint32 lists: the answers of `space`'s searches
    near_walls: Array
    near_nodes: Array
    meetings: Array  # Meeting
    jostles: Array  # (agents,) Jostle
    planes: Array  # Plane
    projected_planes: Array
    crowd: CrowdScratch
    contact: Contact
    nearest: Nearest
    twister: Twister
    sensor_random: Stream
    blank_stats: EpisodeStats
