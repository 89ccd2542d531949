"""The learned part of a network that scores moves: its layers, and their gradients for training.

One observation's moves go through all the layers while they are in the processor's cache.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import float32

from steer_gym.policies.kernels import LINEAR, RELU, WIDTH_STEP, Matrix, add, fill, keep_active, multiply, zeros
from steer_gym.policies.stored_moves import Moves
from steer_gym.sim.compiler import entry, inline


class DescribedMoves(NamedTuple):
    """The moves of `look_ahead`, whose features are the inputs themselves."""

    actions: Matrix  # (moves, 2): each one's pace and turn

    def width_for(self, size: int) -> int:
        if self.actions.shape[1:] != (2,) or not self.actions.size or size % len(self.actions):
            raise ValueError("its moves are wired wrongly")
        return size // len(self.actions)

    def features(self, inputs: Matrix) -> Matrix:
        return np.require(inputs, float32, ["C", "W"]).reshape(len(inputs), self.width_for(inputs.shape[1]), -1)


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
        shapes = (moves, first), (1, first), (1, second), (moves, second), (moves,), (moves,)
        return cls(*(zeros(*shape) for shape in shapes))


@dataclass(frozen=True, eq=False)
class MoveLayers:
    """Two ReLU layers that every move passes through, and a sum that gives its score."""

    tables: DescribedMoves | Moves
    weights: ScoringWeights

    @property
    def sharpness(self) -> float:
        """Its action is a blend, which weighs each move by exp(sharpness * its score)."""
        return 2.0 if isinstance(self.tables, Moves) else 4.0

    @property
    def actions(self) -> Matrix:
        return self.tables.actions

    def check(self, inputs: int) -> None:
        self.weights.check(self.tables.width_for(inputs))

    def features(self, inputs: Matrix) -> Matrix:
        return self.tables.features(inputs)

    def score(self, features: Matrix) -> tuple[Matrix, Matrix]:
        """From (batch, features, moves) to (batch, moves) scores, and to (batch, 2 * width) inputs for a critic.

        Those are the second layer's mean over the moves, and its mean weighted by the softmax of the scores.
        """
        batch, _, moves = features.shape
        scores, pooled = zeros(batch, moves), zeros(batch, 2 * len(self.weights.scoring))
        _forward(self.weights, features, _Layers.of(self.weights, moves), scores, pooled)
        return scores, pooled

    def gradients(self, features: Matrix, of_scores: Matrix, of_pooled: Matrix) -> ScoringWeights:
        """From a loss's gradients with respect to the results of `score`. The softmax counts as a constant."""
        weights, gradients = self.weights, ScoringWeights(*map(np.zeros_like, self.weights))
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
            add(pooled[row, :width], layers.second[move], 1 / moves)
            add(pooled[row, width:], layers.second[move], layers.probabilities[move])


@entry
def _backward(
    weights: ScoringWeights, backwards: ScoringWeights, features: Matrix, of_scores: Matrix, of_pooled: Matrix,
    layers: _Layers, of_layers: _Layers, gradients: ScoringWeights,
) -> None:  # fmt: skip
    moves, width = layers.second.shape
    for row in range(len(features)):
        _run(weights, features[row], layers)  # cheaper than keeping the values of a whole batch
        fill(of_layers.shared, of_pooled[row], 0)
        fill(of_layers.second, of_pooled[row], 1 / moves)
        for move in range(moves):
            add(gradients.scoring, layers.second[move], of_scores[row, move])
            add(of_layers.second[move], weights.scoring, of_scores[row, move])
            add(of_layers.second[move], of_pooled[row, width:], layers.probabilities[move])
            keep_active(of_layers.second[move], of_layers.second[move], layers.second[move])
            add(of_layers.shared[0], of_layers.second[move], 1)
        add(gradients.second_bias, of_layers.shared[0], 1)
        _add_product(gradients.second, layers.first.T, of_layers.second)
        _add_product(gradients.sharing, layers.mean.T, of_layers.shared)
        fill(of_layers.mean, weights.first_bias, 0)
        _add_product(of_layers.mean, of_layers.shared, backwards.sharing)
        fill(of_layers.first, of_layers.mean[0], 1 / moves)
        _add_product(of_layers.first, of_layers.second, backwards.second)
        for move in range(moves):
            keep_active(of_layers.first[move], of_layers.first[move], layers.first[move])
            add(gradients.first_bias, of_layers.first[move], 1)
        _add_product(gradients.first, features[row], of_layers.first)


@inline
def _run(weights: ScoringWeights, features: Matrix, layers: _Layers) -> None:
    moves, scores = len(layers.scores), layers.scores
    fill(layers.first, weights.first_bias, 1)
    multiply(layers.first, layers.first, features.T, weights.first, RELU)
    fill(layers.mean, weights.first_bias, 0)
    for move in range(moves):
        add(layers.mean[0], layers.first[move], 1 / moves)
    fill(layers.shared, weights.second_bias, 1)
    _add_product(layers.shared, layers.mean, weights.sharing)
    multiply(layers.second, layers.shared, layers.first, weights.second, RELU)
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
def _add_product(out: Matrix, left: Matrix, right: Matrix) -> None:
    multiply(out, out, left, right, LINEAR)
