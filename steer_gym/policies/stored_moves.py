"""The look-ahead of the networks that version 2 of the weights holds, whose moves are tables fitted to one body.

New networks use `look_ahead`. Stored weights depend on every number that `Moves.features` gives, and on their order.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from steer_gym.sim.compiler import entry, inline
from steer_gym.sim.maths.complex_lanes import ComplexLanes, load_vectors, scaled, shortened
from steer_gym.sim.maths.geometry import length
from steer_gym.sim.maths.simd import MOST_RAY_LANES, RAY_LANES, Lanes, load, padded, store_first
from steer_gym.steering.gaps import NearObstacles, least_gaps, passing, put

Matrix = NDArray[np.float32]
Places = NDArray[np.int64]  # in the input, after `CONSTANTS` have been put before it

CONSTANTS = (0.0, 1.0)  # stand in for blocks that the sensor lacks
ZERO_AT, ONE_AT = range(2)
# The columns of `hits` and of `goals`. A vector's y follows its x.
HIT_DISTANCE, HIT_NORMAL, HIT_VELOCITY, HIT_TEAM = 0, 1, 3, 5
GOAL_DIRECTION, GOAL_DISTANCE, GOAL_VELOCITY = 0, 2, 3
WIDEST_GAP = float32(3)  # in radii of the agent; wider gaps all look alike
GOAL_FEATURES = 3


class Moves(NamedTuple):
    """Each move begins several paths, and path p belongs to move p % moves. Lengths are in radii of the agent.

    In each span of time, a path's velocity becomes `carry * velocity + drive`, as complex numbers, within top speed.
    """

    actions: Matrix  # (moves, 2)
    directions: Matrix  # (moves, 2): unit vectors, where each move leads
    durations: Matrix  # (spans,) seconds
    carry: Matrix  # (spans, 2, paths)
    drive: Matrix  # (spans, 2, paths), in top speeds
    top_speed: Matrix  # (1,)
    velocity: Places  # (2,)
    hits: Places  # (rays, 6): distance, normal x and y, velocity x and y, team
    ray_ends: Matrix  # (rays, 2)
    depth: Matrix  # (kinds,): a hit is a disc of this radius. The second kind, if any, is a hit on another team
    goals: Places  # (goals, 5): direction x and y, distance, velocity x and y
    goal_scales: Matrix  # (goals,): of their distances
    vectors: Places  # (vectors, 2): each is given along and across every move's direction
    scans: Places  # (scans, rays): each is averaged round every move's direction
    views: Matrix  # (rays, moves): the weights of that average
    rest: Places  # (n,): given to every move as they are

    @property
    def width(self) -> int:
        """How many features a move has."""
        spans, _, paths = self.carry.shape
        of_path = len(self.depth) * spans + len(self.goals) * GOAL_FEATURES
        return paths // len(self.actions) * of_path + 2 * len(self.vectors) + len(self.scans) + len(self.rest) + 2

    def features(self, inputs: Matrix) -> Matrix:
        """From (batch, size) to (batch, width, moves): the action, the context, then its paths' progress and gaps."""
        values = np.empty((len(inputs), len(CONSTANTS) + inputs.shape[1]), np.float32)
        values[:, : len(CONSTANTS)] = CONSTANTS
        values[:, len(CONSTANTS) :] = inputs
        out = np.empty((len(inputs), self.width, len(self.actions)), np.float32)
        discs = NearObstacles.with_room_for(len(self.hits))
        _describe(self._replace(views=pad(self.views)), pad(self.carry), pad(self.drive), values, discs, out)
        return out

    def for_body(self, top_speed: float) -> "Moves":
        """The same moves for an agent of another radius, whose top speed is this many of its radii a second."""
        ratio = float32(top_speed) / self.top_speed[0]
        lengths = ("top_speed", "ray_ends", "goal_scales")
        return self._replace(**{name: getattr(self, name) * ratio for name in lengths})

    def width_for(self, size: int) -> int:
        """ValueError unless the arrays fit each other and an input of this size. The kernel checks no index."""
        moves, (rays, _), (spans, _, paths) = len(self.actions), self.hits.shape, self.carry.shape
        shapes = {
            "actions": (moves, 2),
            "directions": (moves, 2),
            "durations": (spans,),
            "carry": (spans, 2, paths),
            "drive": (spans, 2, paths),
            "top_speed": (1,),
            "velocity": (2,),
            "hits": (rays, 6),
            "ray_ends": (rays, 2),
            "depth": (min(max(self.depth.size, 1), 2),),
            "goals": (self.goal_scales.size, 5),
            "goal_scales": (self.goal_scales.size,),
            "vectors": (self.vectors.size // 2, 2),
            "scans": (self.scans.size // max(rays, 1), rays),
            "views": (rays, moves),
            "rest": (self.rest.size,),
        }
        has_shapes = all(getattr(self, name).shape == shape for name, shape in shapes.items())
        is_inside = all(np.all((each >= 0) & (each < len(CONSTANTS) + size)) for each in self if each.dtype.kind == "i")
        if not (has_shapes and is_inside and moves and spans and paths and paths % moves == 0 and self.top_speed > 0):
            raise ValueError("its moves are wired wrongly")
        return self.width


PLACES = ("velocity", "hits", "goals", "vectors", "scans", "rest")  # the fields that hold whole numbers


def pad(array: Matrix) -> Matrix:
    """With zeros along the last axis, up to a whole number of lanes."""
    result = np.zeros((*array.shape[:-1], padded(array.shape[-1], MOST_RAY_LANES)), np.float32)
    result[..., : array.shape[-1]] = array
    return result


@entry
def _describe(moves: Moves, carry: Matrix, drive: Matrix, inputs: Matrix, discs: NearObstacles, out: Matrix) -> None:
    spans, _, paths = moves.carry.shape
    for row in range(len(inputs)):
        values, features = inputs[row], out[row]
        at = _put_context(moves, values, features) * len(moves.actions)
        for goal in range(len(moves.goals)):
            for first in range(0, paths, RAY_LANES):
                _put_progress(moves, carry, drive, values, goal, first, features, at + first)
            at += GOAL_FEATURES * paths
        for kind in range(len(moves.depth)):
            found = _find_discs(moves, values, kind, discs)
            for first in range(0, paths, RAY_LANES):
                _put_gaps(moves, carry, drive, values, discs, found, first, features, at + first)
            at += spans * paths


@inline
def _put_context(moves: Moves, values: Matrix, features: Matrix) -> int:
    """Returns the number of features."""
    count, directions, at = len(moves.actions), moves.directions, 2
    for move in range(count):
        features[0, move], features[1, move] = moves.actions[move, 0], moves.actions[move, 1]
    for number in range(len(moves.vectors)):
        x, y = values[moves.vectors[number, 0]], values[moves.vectors[number, 1]]
        for move in range(count):
            features[at, move] = x * directions[move, 0] + y * directions[move, 1]
            features[at + 1, move] = y * directions[move, 0] - x * directions[move, 1]
        at += 2
    for number in range(len(moves.scans)):
        for first in range(0, count, RAY_LANES):
            total = load(moves.views, first) * 0
            for ray in range(len(moves.views)):
                total = total + load(moves.views[ray], first) * values[moves.scans[number, ray]]
            store_first(features[at], first, total, count - first)
        at += 1
    for place in moves.rest:
        for move in range(count):
            features[at, move] = values[place]
        at += 1
    return at


@inline
def _find_discs(moves: Moves, values: Matrix, kind: int, discs: NearObstacles) -> int:
    """A disc behind each hit of a kind. Returns their number."""
    found, depth = 0, moves.depth[kind]
    for ray in range(len(moves.hits)):
        hit = moves.hits[ray]
        distance = values[hit[HIT_DISTANCE]]
        if distance < 1 and kind == (len(moves.depth) - 1 if values[hit[HIT_TEAM]] < 0 else 0):
            point = scaled(complex(moves.ray_ends[ray, 0], moves.ray_ends[ray, 1]), distance)
            centre = point - scaled(_vector(values, hit, HIT_NORMAL), depth)
            put(discs, found, centre, 0j, scaled(_vector(values, hit, HIT_VELOCITY), moves.top_speed[0]), depth + 1, 0)
            found += 1
    return found


@inline
def _put_progress(
    moves: Moves, carry: Matrix, drive: Matrix, values: Matrix, goal: int, first: int, features: Matrix, at: int
) -> None:
    """The speed of approach to a goal up to the middle span and up to the last, and how near each path comes."""
    places, paths, spans = moves.goals[goal], moves.carry.shape[2], len(moves.durations)
    scale = values[places[GOAL_DISTANCE]] * moves.goal_scales[goal]
    offset = _in_every_lane(carry, -scaled(_vector(values, places, GOAL_DIRECTION), scale))  # from the goal
    velocity, travel = _in_every_lane(carry, _vector(values, moves.velocity, 0)), 0.0
    distance = nearest = length(offset)
    for span in range(spans):
        reach = moves.durations[span] * moves.top_speed[0]
        velocity = _next_velocity(carry[span], drive[span], first, velocity)
        step = scaled(velocity - _vector(values, places, GOAL_VELOCITY), reach)
        offset, travel = offset + step, travel + reach
        nearest = min(nearest, passing(offset, step))
        approach = (distance - length(offset)) / travel
        if span == spans // 2:
            store_first(features, at, approach, paths - first)
        store_first(features, at + paths, approach, paths - first)
    store_first(features, at + 2 * paths, _nearness(nearest * 0.5 - 1), paths - first)


@inline
def _put_gaps(
    moves: Moves, carry: Matrix, drive: Matrix, values: Matrix, discs: NearObstacles, found: int, first: int,
    features: Matrix, at: int,
) -> None:  # fmt: skip
    """How near each path comes in each span to the discs, if they keep their velocities."""
    paths, time = moves.carry.shape[2], float32(0)
    position, velocity = _in_every_lane(carry, 0j), _in_every_lane(carry, _vector(values, moves.velocity, 0))
    for span, seconds in enumerate(moves.durations):
        velocity = _next_velocity(carry[span], drive[span], first, velocity)
        step = scaled(velocity, seconds * moves.top_speed[0])
        position, time = position + step, time + seconds
        to_movers, to_still = least_gaps(discs, found, position, step, time, seconds, WIDEST_GAP, None, None, None)
        store_first(features, at + span * paths, _nearness(min(min(to_movers, to_still), WIDEST_GAP)), paths - first)


@inline
def _vector(values: Matrix, places: Places, column: int) -> complex:
    return complex(values[places[column]], values[places[column + 1]])


@inline
def _in_every_lane(carry: Matrix, vector: complex) -> ComplexLanes:
    return scaled(load_vectors(carry[0], 0), 0) + vector


@inline
def _next_velocity(carry: Matrix, drive: Matrix, first: int, velocity: ComplexLanes) -> ComplexLanes:
    return shortened(load_vectors(carry, first) * velocity + load_vectors(drive, first), 1.0)


@inline
def _nearness(gap: Lanes) -> Lanes:
    """1 at contact, where it is steepest, and towards 0 far away."""
    return 1 - gap / (abs(gap) + 1)
