"""What the search for a path reads and writes."""

from typing import Annotated

import numpy as np

from steer_gym.sim.data.records import Array, Record
from steer_gym.steering.body import Kinematics
from steer_gym.steering.impatience import Patience

FIRST_MOVES, SECOND_MOVES = 64, 16
LANES = FIRST_MOVES + 2 * SECOND_MOVES  # all first moves, and the second moves that follow two of them
MAX_SAMPLES = 32

PerLane = Annotated[Array, (np.float32, LANES)]
VectorPerLane = Annotated[Array, (np.float32, (2, LANES))]
PerSample = Annotated[Array, (np.float32, MAX_SAMPLES)]


class Paths(Record):
    """Where each path has got to, and the move that it follows."""

    position: VectorPerLane
    velocity: VectorPerLane
    heading: VectorPerLane
    turn: PerLane
    command: VectorPerLane
    course: VectorPerLane  # on wheels, a direction to turn to, or 0 to keep to the command's arc
    following: PerLane  # the share of a leg's speed at which it follows that leg, or below 0 if it does not
    hunter: VectorPerLane
    hunter_heading: VectorPerLane
    has_collided: PerLane
    has_crashed: PerLane  # into something still
    is_running: PerLane  # 0 once the target is reached
    cost: PerLane
    bound: PerLane  # the least that the whole path can cost


class PlannerSettings(Record):
    """Fields mean what their namesakes in `Planner` mean, with angles in radians."""

    first_move: float
    second_move: float
    margin: float
    padding: float
    margin_growth: float
    lateness: float
    caution: float
    fade_time: float
    braking: float
    straightness: float
    inertia: float
    thickness: float
    memory: float
    rebounds: bool
    reach: float
    target_radius: float
    target_turn_rate: float
    predicts: bool  # or else it takes everything to stand still, and remembers nothing
    has_free_moves: bool  # whether moves outside the table may be taken
    first_actions: Annotated[Array, (np.complex128, FIRST_MOVES)]


class Schedule(Record):
    """The moves and the samples in time that suit one body."""

    first_moves: Annotated[Array, (np.float32, (2, FIRST_MOVES))]  # commands
    first_samples: int
    samples: int
    durations: PerSample
    times: PerSample  # at each sample's end, from the observation
    weights: PerSample  # each sample's share of the horizon
    fading: PerSample


class PathRequest(Record):
    """What one row asks of the search."""

    start: Kinematics
    direction: complex  # of the preferred velocity
    speed: float  # the preferred one
    slowness_cost: float
    target_offset: complex
    target_velocity: complex
    obstacles: int  # how many are near enough to matter


class PlannerMemory(Record):
    """What one row keeps from step to step."""

    patience: Patience
    move: complex  # the command that it chose last
    remembered: int  # how many obstacles


class Trace(Record):
    """For the overlay: a first move with its best second move."""

    points: Annotated[Array, (np.complex128, MAX_SAMPLES)]
    count: int
    has_collided: bool
    is_chosen: bool
