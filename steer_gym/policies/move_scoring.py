"""The learned part of a network that scores moves: its layers, and their gradients for training.

One observation's moves go through all the layers while they are in the processor's cache.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from steer_gym.policies.moves import Matrix
from steer_gym.sim.compiler import entry, inline
from steer_gym.sim.maths.simd import MOST_RAY_LANES, RAY_LANES, load, store, where

WIDTH_STEP = MOST_RAY_LANES  # a layer's width is a multiple of this


class ScoringWeights(NamedTuple):
    """For a move's features x: a = relu(x first + first_bias), and its score is b · scoring, where
    b = relu(a second + mean(a) sharing + second_bias). The mean is over all moves, so each knows of the others."""

    first: Matrix
    first_bias: Matrix
    second: Matrix
    sharing: Matrix
    second_bias: Matrix
    scoring: Matrix

    @staticmethod
    def shapes(features: int, first: int, second: int) -> list[tuple[int, ...]]:
        return [(features, first), (first,), (first, second), (first, second), (second,), (second,)]

    def check(self, features: int) -> None:
        widths = self.first_bias.size, self.second_bias.size
        is_whole = all(width and width % WIDTH_STEP == 0 for width in widths)
        if not is_whole or [each.shape for each in self] != self.shapes(features, *widths):
            raise ValueError("its layers do not fit together")


class _Layers(NamedTuple):
    """One observation's values in the layers, or the loss's gradients with respect to them."""

    first: Matrix  # (moves, width)
    mean: Matrix  # (1, first width)
    shared: Matrix  # (1, second width)
    second: Matrix
    scores: Matrix  # (moves,)
    probabilities: Matrix

    @classmethod
    def of(cls, weights: ScoringWeights, moves: int) -> "_Layers":
        first, second = weights.second.shape
        shapes = (moves, first), (1, first), (1, second), (moves, second), moves, moves
        return cls(*(np.empty(shape, np.float32) for shape in shapes))


def score_moves(weights: ScoringWeights, features: Matrix) -> tuple[Matrix, Matrix]:
    """From (batch, features, moves) to (batch, moves) scores, and to (batch, 2 * width) inputs for a critic.

    Those are the second layer's mean over the moves, and its mean weighted by the softmax of the scores.
    """
    batch, _, moves = features.shape
    scores, pooled = np.empty((batch, moves), np.float32), np.zeros((batch, 2 * len(weights.scoring)), np.float32)
    _forward(weights, features, _Layers.of(weights, moves), scores, pooled)
    return scores, pooled


def weight_gradients(weights: ScoringWeights, features: Matrix, of_scores: Matrix, of_pooled: Matrix) -> ScoringWeights:
    """From a loss's gradients with respect to the results of `score_moves`. The softmax counts as a constant."""
    gradients = ScoringWeights(*map(np.zeros_like, weights))
    backwards = weights._replace(second=weights.second.T.copy(), sharing=weights.sharing.T.copy())
    layers, of_layers = (_Layers.of(weights, features.shape[2]) for _ in range(2))
    _backward(weights, backwards, features, of_scores, of_pooled, layers, of_layers, gradients)
    return gradients


@entry
def _forward(weights: ScoringWeights, features: Matrix, layers: _Layers, scores: Matrix, pooled: Matrix) -> None:
    moves, width = layers.second.shape
    for row in range(len(features)):
        _run(weights, features[row], layers)
        for move in range(moves):
            scores[row, move] = layers.scores[move]
            _add(pooled[row, :width], layers.second[move], 1 / moves)
            _add(pooled[row, width:], layers.second[move], layers.probabilities[move])


@entry
def _backward(
    weights: ScoringWeights, backwards: ScoringWeights, features: Matrix, of_scores: Matrix, of_pooled: Matrix,
    layers: _Layers, of_layers: _Layers, gradients: ScoringWeights,
) -> None:  # fmt: skip
    moves, width = layers.second.shape
    for row in range(len(features)):
        _run(weights, features[row], layers)  # cheaper than keeping the values of a whole batch
        _fill(of_layers.shared, of_pooled[row], 0)
        _fill(of_layers.second, of_pooled[row], 1 / moves)
        for move in range(moves):
            _add(gradients.scoring, layers.second[move], of_scores[row, move])
            _add(of_layers.second[move], weights.scoring, of_scores[row, move])
            _add(of_layers.second[move], of_pooled[row, width:], layers.probabilities[move])
            _keep_active(of_layers.second[move], layers.second[move])
            _add(of_layers.shared[0], of_layers.second[move], 1)
        _add(gradients.second_bias, of_layers.shared[0], 1)
        _add_product(gradients.second, layers.first.T, of_layers.second)
        _add_product(gradients.sharing, layers.mean.T, of_layers.shared)
        _fill(of_layers.mean, weights.first_bias, 0)
        _add_product(of_layers.mean, of_layers.shared, backwards.sharing)
        _fill(of_layers.first, of_layers.mean[0], 1 / moves)
        _add_product(of_layers.first, of_layers.second, backwards.second)
        for move in range(moves):
            _keep_active(of_layers.first[move], layers.first[move])
            _add(gradients.first_bias, of_layers.first[move], 1)
        _add_product(gradients.first, features[row], of_layers.first)


@inline
def _run(weights: ScoringWeights, features: Matrix, layers: _Layers) -> None:
    moves, scores = len(layers.scores), layers.scores
    _fill(layers.first, weights.first_bias, 1)
    _add_product(layers.first, features.T, weights.first)
    _keep_active(layers.first, layers.first)
    _fill(layers.mean, weights.first_bias, 0)
    for move in range(moves):
        _add(layers.mean[0], layers.first[move], 1 / moves)
    _fill(layers.shared, weights.second_bias, 1)
    _add_product(layers.shared, layers.mean, weights.sharing)
    _fill(layers.second, layers.shared[0], 1)
    _add_product(layers.second, layers.first, weights.second)
    _keep_active(layers.second, layers.second)
    for move in range(moves):
        scores[move] = 0
    for unit in range(len(weights.scoring)):
        for move in range(moves):
            scores[move] += layers.second[move, unit] * weights.scoring[unit]
    best, total = scores[0], float32(0)
    for move in range(moves):
        best = max(best, scores[move])
    for move in range(moves):
        layers.probabilities[move] = math.exp(max(scores[move] - best, float32(-30)))  # tinier numbers are slow
        total += layers.probabilities[move]
    for move in range(moves):
        layers.probabilities[move] /= total


@inline
def _fill(out: Matrix, values: Matrix, factor: float) -> None:
    """Every row of `out` becomes the first of the values, times the factor."""
    for row in range(len(out)):
        for first in range(0, out.shape[1], RAY_LANES):
            store(out[row], first, load(values, first) * factor)


@inline
def _add(out: Matrix, values: Matrix, factor: float) -> None:
    for first in range(0, len(out), RAY_LANES):
        store(out, first, load(out, first) + load(values, first) * factor)


@inline
def _keep_active(out: Matrix, values: Matrix) -> None:
    """Zero `out` wherever `values` are not positive: a ReLU, or its derivative."""
    for first in range(0, out.size, RAY_LANES):
        store(out, first, where(load(values, first) > 0, load(out, first), 0))


@inline
def _add_product(out: Matrix, left: Matrix, right: Matrix) -> None:
    """`out += left @ right`. Four rows at a time keep the processor busy, and the last is repeated to make up four."""
    last = len(out) - 1
    for first in range(0, out.shape[1], RAY_LANES):
        for a in range(0, len(out), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            sums = load(out[a], first), load(out[b], first), load(out[c], first), load(out[d], first)
            for inner in range(len(right)):
                values = load(right[inner], first)
                sums = (
                    sums[0] + values * left[a, inner],
                    sums[1] + values * left[b, inner],
                    sums[2] + values * left[c, inner],
                    sums[3] + values * left[d, inner],
                )
            store(out[a], first, sums[0])
            store(out[b], first, sums[1])
            store(out[c], first, sums[2])
            store(out[d], first, sums[3])
