"""`policies.stored_moves` as nodes.

Values of paths are (batch, paths, 1), and those of rays are (batch, 1, rays), so that they combine in pairs.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from steer_gym.learning.onnx_graph.graph import Tensor, Vector
from steer_gym.learning.onnx_graph.hits import passing
from steer_gym.policies.stored_moves import (
    CONSTANTS,
    GOAL_DIRECTION,
    GOAL_DISTANCE,
    GOAL_VELOCITY,
    HIT_DISTANCE,
    HIT_NORMAL,
    HIT_TEAM,
    HIT_VELOCITY,
    WIDEST_GAP,
    Moves,
)

FAR = 1e9


def features(moves: Moves, inputs: Tensor) -> Tensor:
    """(batch, moves, features), in the order of `Moves.features`."""
    zero = inputs.columns(0, 1) * 0.0
    values = inputs.graph.join(*(zero + constant for constant in CONSTANTS), inputs)
    velocities = list(_velocities(moves, _vector(values, moves.velocity)))
    parts = list(_context(moves, values, zero.reshape(0, 1, 1) + np.zeros((len(moves.actions), 1))))
    for goal, scale in zip(moves.goals, moves.goal_scales, strict=True):
        offset = _vector(values, goal[GOAL_DIRECTION:]) * (_pick(values, goal[GOAL_DISTANCE]) * scale)
        parts += _progress(moves, velocities, offset, _vector(values, goal[GOAL_VELOCITY:]))
    for kind in range(len(moves.depth)):
        parts += _gaps(moves, values, velocities, kind)
    return inputs.graph.join(*parts).reshape(0, moves.width, len(moves.actions)).apply("Transpose", perm=[0, 2, 1])


def _pick(values: Tensor, places: Any) -> Tensor:
    """(batch, 1, places)."""
    return values.apply("Gather", np.reshape(places, (1, -1)), axis=1)


def _vector(values: Tensor, places: Any) -> Vector:
    return Vector(_pick(values, places[0]), _pick(values, places[1]))


def _table(pairs: Any) -> Any:
    """A constant for each move or path, from (2, n), to use as the second vector of an operation."""
    return Vector(pairs[0, :, None], pairs[1, :, None])


def _velocities(moves: Moves, velocity: Vector) -> Iterator[Vector]:
    for carry, drive in zip(moves.carry, moves.drive, strict=True):
        velocity = (velocity.out_of(_table(carry)) + _table(drive)).limit(1.0)
        yield velocity


def _context(moves: Moves, values: Tensor, zeros: Tensor) -> Iterator[Tensor]:
    """`zeros` is (batch, moves, 1)."""
    yield from (zeros + part[:, None] for part in moves.actions.T)
    for places in moves.vectors:
        turned = _vector(values, places).into(_table(moves.directions.T))
        yield from (turned.x, turned.y)
    yield from (_pick(values, scan).apply("MatMul", moves.views).reshape(0, -1, 1) for scan in moves.scans)
    yield from (zeros + _pick(values, place) for place in moves.rest)


def _progress(moves: Moves, velocities: list[Vector], offset: Vector, goal_velocity: Vector) -> list[Tensor]:
    lengths = moves.durations * moves.top_speed
    distance, approaches, misses = offset.length(), [], []
    for velocity, length, travel in zip(velocities, lengths, np.cumsum(lengths), strict=True):
        step = (velocity - goal_velocity) * length
        misses.append(passing(offset, step))
        offset -= step
        approaches.append((distance - offset.length()) / travel)
    nearest = distance.graph.add("Min", *misses)
    return [approaches[len(lengths) // 2], approaches[-1], _nearness(nearest * 0.5 - 1.0)]


def _gaps(moves: Moves, values: Tensor, velocities: list[Vector], kind: int) -> Iterator[Tensor]:
    hits, depth = moves.hits.T, moves.depth[kind]
    distance, disc_velocity = _pick(values, hits[HIT_DISTANCE]), _vector(values, hits[HIT_VELOCITY:])
    counts = distance < 1.0
    if len(moves.depth) > 1:
        is_rival = _pick(values, hits[HIT_TEAM]) < 0.0
        counts &= is_rival if kind else is_rival.apply("Not")
    offset = Vector(*(distance * end for end in moves.ray_ends.T)) - _vector(values, hits[HIT_NORMAL:]) * depth
    for velocity, length in zip(velocities, moves.durations * moves.top_speed, strict=True):
        step = (velocity - disc_velocity) * length
        nearest = counts.choose(passing(offset, step), FAR).apply("ReduceMin", axes=[2])
        yield _nearness((nearest - (depth + 1)).apply("Min", WIDEST_GAP))
        offset -= step


def _nearness(gap: Tensor) -> Tensor:
    return gap / (gap.apply("Abs") + 1.0) * -1.0 + 1.0
