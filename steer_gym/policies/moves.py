"""What each of a few fixed moves would lead to, worked out from one observation. Nothing here is learned.

Stored weights depend on every number that `Moves.features` gives, and on their order.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from steer_gym.sim.compiler import entry, inline
from steer_gym.sim.maths.simd import MOST_RAY_LANES, RAY_LANES, Lanes, least, load, padded, store_first

Matrix = NDArray[np.float32]
Places = NDArray[np.int64]  # in the input, after `CONSTANTS` have been put before it

CONSTANTS = (0.0, 1.0)  # stand in for blocks that the sensor lacks
ZERO_AT, ONE_AT = range(2)
# The columns of `hits`, of `goals` and of the kernel's discs. A vector's y follows its x.
HIT_DISTANCE, HIT_NORMAL, HIT_VELOCITY, HIT_TEAM = 0, 1, 3, 5
GOAL_DIRECTION, GOAL_DISTANCE, GOAL_VELOCITY = 0, 2, 3
X, Y, VELOCITY_X, VELOCITY_Y, SPEED, KIND = range(6)
WIDEST_GAP = float32(3)  # in radii of the agent; wider gaps all look alike
GOAL_FEATURES = 3
TINY = 1e-9
ZERO = float32(0)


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
        discs = np.empty((len(self.hits), 6), np.float32)
        _describe(self._replace(views=pad(self.views)), pad(self.carry), pad(self.drive), values, discs, out)
        return out

    def for_body(self, top_speed: float) -> "Moves":
        """The same moves for an agent of another radius, whose top speed is this many of its radii a second."""
        ratio = float32(top_speed) / self.top_speed[0]
        lengths = ("top_speed", "ray_ends", "goal_scales")
        return self._replace(**{name: getattr(self, name) * ratio for name in lengths})

    def check(self, size: int) -> None:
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


PLACES = ("velocity", "hits", "goals", "vectors", "scans", "rest")  # the fields that hold whole numbers


def pad(array: Matrix) -> Matrix:
    """With zeros along the last axis, up to a whole number of lanes."""
    result = np.zeros((*array.shape[:-1], padded(array.shape[-1], MOST_RAY_LANES)), np.float32)
    result[..., : array.shape[-1]] = array
    return result


@entry
def _describe(moves: Moves, carry: Matrix, drive: Matrix, inputs: Matrix, discs: Matrix, out: Matrix) -> None:
    count, paths = len(moves.actions), moves.carry.shape[2]
    for row in range(len(inputs)):
        values, features = inputs[row], out[row]
        start = _put_context(moves, values, features) * count
        found = _find_discs(moves, values, discs)
        for first in range(0, paths, RAY_LANES):
            at = start + first
            for goal in range(len(moves.goals)):
                _put_progress(moves, carry, drive, values, goal, first, features, at)
                at += GOAL_FEATURES * paths
            for kind in range(len(moves.depth)):
                _put_gaps(moves, carry, drive, values, discs[:found], kind, first, features, at)
                at += len(moves.durations) * paths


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
def _find_discs(moves: Moves, values: Matrix, discs: Matrix) -> int:
    """Each hit's centre, velocity, speed and kind. Returns their number."""
    found = 0
    for ray in range(len(moves.hits)):
        hit, disc = moves.hits[ray], discs[found]
        if values[hit[HIT_DISTANCE]] < 1:
            kind = len(moves.depth) - 1 if values[hit[HIT_TEAM]] < 0 else 0
            for axis in range(2):
                end = values[hit[HIT_DISTANCE]] * moves.ray_ends[ray, axis]
                disc[X + axis] = end - values[hit[HIT_NORMAL + axis]] * moves.depth[kind]
                disc[VELOCITY_X + axis] = values[hit[HIT_VELOCITY + axis]] * moves.top_speed[0]
            disc[SPEED] = math.sqrt(disc[VELOCITY_X] * disc[VELOCITY_X] + disc[VELOCITY_Y] * disc[VELOCITY_Y])
            disc[KIND] = kind
            found += 1
    return found


@inline
def _put_progress(
    moves: Moves, carry: Matrix, drive: Matrix, values: Matrix, goal: int, first: int, features: Matrix, at: int
) -> None:
    """The speed of approach to a goal up to the middle span and up to the last, and how near each path comes."""
    places, paths, spans = moves.goals[goal], moves.carry.shape[2], len(moves.durations)
    scale = values[places[GOAL_DISTANCE]] * moves.goal_scales[goal]
    goal_x, goal_y = values[places[GOAL_VELOCITY]], values[places[GOAL_VELOCITY + 1]]
    travel = ZERO
    velocity_x, velocity_y, zero = _start(moves, carry, values)
    to_x = zero + values[places[GOAL_DIRECTION]] * scale
    to_y = zero + values[places[GOAL_DIRECTION + 1]] * scale
    nearest = to_x * to_x + to_y * to_y
    distance = math.sqrt(nearest)
    for span in range(spans):
        length = moves.durations[span] * moves.top_speed[0]
        velocity_x, velocity_y = _drive(carry[span], drive[span], first, velocity_x, velocity_y)
        by_x, by_y = (velocity_x - goal_x) * length, (velocity_y - goal_y) * length
        nearest = min(nearest, _least_square(to_x, to_y, by_x, by_y, _inverse_square(by_x, by_y)))
        to_x, to_y, travel = to_x - by_x, to_y - by_y, travel + length
        approach = (distance - math.sqrt(to_x * to_x + to_y * to_y)) / travel
        if span == spans // 2:
            store_first(features, at, approach, paths - first)
        store_first(features, at + paths, approach, paths - first)
    store_first(features, at + 2 * paths, _nearness(math.sqrt(nearest) * 0.5 - 1), paths - first)


@inline
def _put_gaps(
    moves: Moves, carry: Matrix, drive: Matrix, values: Matrix, discs: Matrix, kind: int, first: int,
    features: Matrix, at: int,
) -> None:  # fmt: skip
    """How near each path comes in each span to the discs of a kind, if they keep their velocities."""
    paths = moves.carry.shape[2]
    top_speed = moves.top_speed[0]
    contact = moves.depth[kind] + float32(1)
    time = ZERO
    velocity_x, velocity_y, zero = _start(moves, carry, values)
    x = y = zero
    for span in range(len(moves.durations)):
        seconds = moves.durations[span]
        velocity_x, velocity_y = _drive(carry[span], drive[span], first, velocity_x, velocity_y)
        step_x, step_y = velocity_x * (seconds * top_speed), velocity_y * (seconds * top_speed)
        of_still, nearest = _inverse_square(step_x, step_y), zero + 1e9
        # Most discs are far from the box round the paths, and are skipped.
        left, right = least(min(x, x + step_x)), -least(-max(x, x + step_x))
        bottom, top = least(min(y, y + step_y)), -least(-max(y, y + step_y))
        for number in range(len(discs)):
            move_x, move_y = discs[number, VELOCITY_X], discs[number, VELOCITY_Y]
            disc_x, disc_y = discs[number, X] + move_x * time, discs[number, Y] + move_y * time
            reach = contact + WIDEST_GAP + discs[number, SPEED] * seconds
            out_x, out_y = max(left - disc_x, disc_x - right, ZERO), max(bottom - disc_y, disc_y - top, ZERO)
            if discs[number, KIND] != kind or out_x * out_x + out_y * out_y > reach * reach:
                continue
            if discs[number, SPEED] == 0:
                nearest = min(nearest, _least_square(disc_x - x, disc_y - y, step_x, step_y, of_still))
            else:
                by_x, by_y = step_x - move_x * seconds, step_y - move_y * seconds
                nearest = min(nearest, _least_square(disc_x - x, disc_y - y, by_x, by_y, _inverse_square(by_x, by_y)))
        gap = min(math.sqrt(nearest) - contact, WIDEST_GAP)
        store_first(features, at + span * paths, _nearness(gap), paths - first)
        x, y, time = x + step_x, y + step_y, time + seconds


@inline
def _start(moves: Moves, carry: Matrix, values: Matrix) -> tuple[Lanes, Lanes, Lanes]:
    """The agent's velocity, and zero, in every lane."""
    zero = load(carry, 0) * 0
    return zero + values[moves.velocity[0]], zero + values[moves.velocity[1]], zero


@inline
def _drive(carry: Matrix, drive: Matrix, first: int, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """The velocity in a span, from the one before."""
    real, imaginary = load(carry[0], first), load(carry[1], first)
    x, y = real * x - imaginary * y + load(drive[0], first), real * y + imaginary * x + load(drive[1], first)
    share = 1 / max(math.sqrt(x * x + y * y), 1)
    return x * share, y * share


@inline
def _inverse_square(x: Lanes, y: Lanes) -> Lanes:
    return 1 / (x * x + y * y + TINY)


@inline
def _least_square(to_x: Lanes, to_y: Lanes, by_x: Lanes, by_y: Lanes, inverse_square: Lanes) -> Lanes:
    """The least squared distance to a point, on a step from the origin."""
    share = min(max((to_x * by_x + to_y * by_y) * inverse_square, 0), 1)
    to_x, to_y = to_x - by_x * share, to_y - by_y * share
    return to_x * to_x + to_y * to_y


@inline
def _nearness(gap: Lanes) -> Lanes:
    """1 at contact, where it is steepest, and towards 0 far away."""
    return 1 - gap / (abs(gap) + 1)
