"""The ring: a network that looks in 16 directions with the same layers, so what it learns for one holds for all.

One observation goes through all the layers, and in training back again, while they are in the processor's cache.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from steer_gym.policies.kernels import (
    LINEAR,
    RELU,
    WIDTH_STEP,
    Matrix,
    add,
    add_correlation,
    aligned,
    fill,
    keep_active,
    multiply,
    zeros,
)
from steer_gym.sim.compiler import entry, inline

DIRECTIONS = 16
NEAREST = 3.0  # a distance d becomes the nearness NEAREST / (1 + fading * d)³: small gaps matter most
# [source, direction]: the place in a filter of the weight that the direction gives to the source
SOURCES = (np.arange(DIRECTIONS)[:, None] - np.arange(DIRECTIONS)) % DIRECTIONS


class RingTables(NamedTuple):
    """What fits a ring to its sensor and its vehicle. They are stored with the weights, and are not learned."""

    fading: Matrix  # (inputs,): above 0 where an input is a distance
    picks: NDArray[np.int64]  # (2, directions, features): places in the inputs, after which stands a constant 1
    factors: Matrix  # (2, directions, features): a feature is the sum of its two picks, times these
    actions: Matrix  # (actions, 2); the first does nothing
    places: NDArray[np.int64]  # (actions - 1, 2): the direction and the channel that score each of the others

    def check(self, inputs: int, width: int) -> None:
        fading, picks, factors, actions, places = self
        has_shapes = (
            fading.shape == (inputs,)
            and picks.shape == factors.shape == (2, DIRECTIONS, picks.size // (2 * DIRECTIONS) or 1)
            and (len(places) + 1, *places.shape[1:]) == actions.shape == (len(actions), 2)
        )
        if not (has_shapes and _is_below(picks, inputs + 1) and _is_below(places, (DIRECTIONS, width))):
            raise ValueError("its ring is wired wrongly")


def _is_below(places: NDArray[np.int64], bound: int | tuple[int, int]) -> bool:
    return bool(np.all((places >= 0) & (places < bound)))


class RingWeights(NamedTuple):
    """Each direction has the values x = relu(features first + bias). Each block then adds relu(m layer + bias) to them,
    where m has each channel of x correlated round the ring with that channel's filter. The last layer is linear."""

    first: Matrix  # (features, width)
    filters: Matrix  # (blocks, directions, width)
    layers: Matrix  # (blocks + 1, width, width)
    biases: Matrix  # (blocks + 2, 1, width), from the first layer's to the last's

    @staticmethod
    def shapes(features: int, blocks: int, width: int) -> list[tuple[int, ...]]:
        return [(features, width), (blocks, DIRECTIONS, width), (blocks + 1, width, width), (blocks + 2, 1, width)]

    @property
    def width(self) -> int:
        _, _, width = self.filters.shape  # a ValueError for any other shape
        return width

    def check(self, features: int) -> None:
        width, blocks = self.width, len(self.filters)
        if not width or width % WIDTH_STEP or [each.shape for each in self] != self.shapes(features, blocks, width):
            raise ValueError("its layers do not fit together")


class _Values(NamedTuple):
    """One observation's values, each (directions, width)."""

    stream: Matrix  # x, before each block and after the last
    mixed: Matrix  # m, for each block
    added: Matrix  # what each block adds, and then the last layer's outputs
    spare: Matrix  # three more

    @classmethod
    def of(cls, weights: RingWeights) -> "_Values":
        blocks, _, width = weights.filters.shape
        return cls(*(zeros(count, DIRECTIONS, width) for count in (blocks + 1, blocks, blocks + 1, 3)))


@dataclass(frozen=True, eq=False)
class Ring:
    tables: RingTables
    weights: RingWeights

    sharpness = 6.0  # its action is a blend, which weighs each by exp(sharpness * its score)

    @property
    def actions(self) -> Matrix:
        return self.tables.actions

    def check(self, inputs: int) -> None:
        self.tables.check(inputs, self.weights.width)
        self.weights.check(self.tables.picks.shape[2])

    def features(self, inputs: Matrix) -> Matrix:
        """From (batch, inputs) to (batch, directions, features)."""
        fading, picks, factors, *_ = self.tables
        out = np.empty((len(inputs), *picks.shape[1:]), float32)
        inputs, near = np.require(inputs, float32, ["C", "W"]), np.ones(len(fading) + 1, float32)
        places = picks.astype(np.uint32).reshape(2, -1)
        _features(inputs, fading, places, factors.reshape(2, -1), near, out.reshape(len(out), picks[0].size))
        return out

    def score(self, features: Matrix) -> tuple[Matrix, Matrix]:
        """The (batch, actions) scores, and for a critic the (batch, width) means of the outputs' ReLU.

        Doing nothing scores the mean of channel 0. Means are over the directions.
        """
        weights = RingWeights(*map(aligned, self.weights))
        scores, pooled = zeros(len(features), len(self.actions)), zeros(len(features), weights.width)
        _forward(weights, self.tables.places, features, _Values.of(weights), scores, pooled)
        return scores, pooled

    def gradients(self, features: Matrix, of_scores: Matrix, of_pooled: Matrix) -> RingWeights:
        """From a loss's gradients with respect to the results of `score`."""
        first, filters, layers, biases = weights = RingWeights(*map(aligned, self.weights))
        reversed_filters = aligned(filters[:, -np.arange(DIRECTIONS)])
        backwards = RingWeights(first, reversed_filters, aligned(layers.transpose(0, 2, 1)), 0 * biases)
        gradients = RingWeights(*(zeros(*each.shape) for each in weights))
        _backward(
            weights, backwards, self.tables.places, features, of_scores, of_pooled, _Values.of(weights), gradients
        )
        return gradients


@entry
def _features(
    inputs: Matrix, fading: Matrix, picks: NDArray[np.uint32], factors: Matrix, near: Matrix, out: Matrix
) -> None:
    for row in range(len(out)):
        for i in range(len(fading)):
            spread = float32(1) + fading[i] * inputs[row, i]
            near[i] = float32(NEAREST) / (spread * spread * spread) if fading[i] > 0 else inputs[row, i]
        for i in range(out.shape[1]):
            out[row, i] = near[picks[0, i]] * factors[0, i] + near[picks[1, i]] * factors[1, i]


@entry
def _forward(
    weights: RingWeights, places: NDArray[np.int64], features: Matrix, values: _Values, scores: Matrix, pooled: Matrix
) -> None:
    outputs = values.added[-1]
    for row in range(len(features)):
        _run(weights, features[row], values)
        for action in range(len(places)):
            scores[row, action + 1] = outputs[places[action, 0], places[action, 1]]
        for direction in range(DIRECTIONS):
            scores[row, 0] += outputs[direction, 0] * float32(1 / DIRECTIONS)
        keep_active(outputs, outputs, outputs)
        for direction in range(DIRECTIONS):
            add(pooled[row], outputs[direction], 1 / DIRECTIONS)


@entry
def _backward(
    weights: RingWeights, backwards: RingWeights, places: NDArray[np.int64], features: Matrix, of_scores: Matrix,
    of_pooled: Matrix, values: _Values, gradients: RingWeights,
) -> None:  # fmt: skip
    of_sums, of_stream, of_mixed = values.spare[0], values.spare[1], values.spare[2]
    blocks = len(weights.filters)
    for row in range(len(features)):
        _run(weights, features[row], values)  # cheaper than keeping the values of a whole batch
        fill(of_sums, of_pooled[row], 1 / DIRECTIONS)
        keep_active(of_sums, of_sums, values.added[blocks])
        for action in range(len(places)):
            of_sums[places[action, 0], places[action, 1]] += of_scores[row, action + 1]
        for direction in range(DIRECTIONS):
            of_sums[direction, 0] += of_scores[row, 0] * float32(1 / DIRECTIONS)
        _add_gradients(gradients.layers[blocks], gradients.biases[blocks + 1], values.stream[blocks], of_sums)
        multiply(of_stream, backwards.biases[0], of_sums, backwards.layers[blocks], LINEAR)
        for block in range(blocks - 1, -1, -1):
            keep_active(of_sums, of_stream, values.added[block])
            _add_gradients(gradients.layers[block], gradients.biases[block + 1], values.mixed[block], of_sums)
            multiply(of_mixed, backwards.biases[0], of_sums, backwards.layers[block], LINEAR)
            add_correlation(gradients.filters[block], values.stream[block], of_mixed)
            add_correlation(of_stream, of_mixed, backwards.filters[block])
        keep_active(of_sums, of_stream, values.stream[0])
        _add_gradients(gradients.first, gradients.biases[0], features[row], of_sums)


@inline
def _run(weights: RingWeights, features: Matrix, values: _Values) -> None:
    stream, mixed, added, blocks = values.stream, values.mixed, values.added, len(weights.filters)
    multiply(stream[0], weights.biases[0], features, weights.first, RELU)
    for block in range(blocks):
        fill(mixed[block], weights.biases, 0)
        add_correlation(mixed[block], stream[block], weights.filters[block])
        multiply(added[block], weights.biases[block + 1], mixed[block], weights.layers[block], RELU)
        keep_active(stream[block + 1], stream[block], stream[block])  # a copy, as x is never negative
        add(stream[block + 1], added[block], 1)
    multiply(added[blocks], weights.biases[blocks + 1], stream[blocks], weights.layers[blocks], LINEAR)


@inline
def _add_gradients(of_layer: Matrix, of_bias: Matrix, inputs: Matrix, of_sums: Matrix) -> None:
    multiply(of_layer, of_layer, inputs.T, of_sums, LINEAR)
    for direction in range(DIRECTIONS):
        add(of_bias, of_sums[direction], 1)
