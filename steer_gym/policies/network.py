"""Trained networks as plain arrays, run without torch."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError
from steer_gym.policies.base import Policy
from steer_gym.policies.interface import check_interface
from steer_gym.policies.move_scoring import ScoringWeights, score_moves
from steer_gym.policies.moves import Matrix, Moves
from steer_gym.policies.preprocessing import stack_frames
from steer_gym.scenario import Scenario
from steer_gym.sim.compiler import entry

OUTPUTS = ("clip", "tanh", "argmax")
ACTIVATIONS: dict[str, Any] = {"relu": lambda sums: np.maximum(sums, 0), "tanh": np.tanh}
# A ray's distance d, as a share of its range, becomes NEAREST * exp(-FADING * d): small gaps matter most.
# Stored weights depend on both.
NEAREST = 3.0
FADING = 4.0
SHARPNESS = 2.0  # a blend weighs each move by exp(SHARPNESS * its score)
Layer = tuple[Matrix, Matrix]  # weights (inputs, outputs) and biases (outputs,)


class Wiring(NamedTuple):
    """How a network's input reaches the layers that the rays share, and how their results are gathered."""

    distances: NDArray[np.int64]  # the places in the input that are first turned into nearness
    picks: NDArray[np.int64]  # (rays, features): where each ray's features lie in the input
    turns: Matrix  # (rays, features, features): a ray's features times this are in its own frame
    pooling: Matrix  # (sectors, rays): each ray's weight in a sector's sum
    rest: NDArray[np.int64]  # the places in the input that pass straight through


@dataclass(frozen=True, eq=False)
class RayLayers:
    """ReLU layers that every ray passes through alone. The output is `rest`, then each sector's sum."""

    wiring: Wiring
    layers: list[Layer]

    def __call__(self, inputs: Matrix) -> Matrix:
        distances, picks, turns, pooling, rest = self.wiring
        batch = len(inputs)
        rays, features = picks.shape
        inputs = inputs.copy()
        inputs[:, distances] = NEAREST * np.exp(-FADING * inputs[:, distances])
        values = _products(inputs[:, picks].reshape(-1, 1, features), turns)[:, 0]
        for layer in self.layers:
            values = np.maximum(_dense(values, layer), 0)
        width = values.shape[1]
        sectors = _products(np.tile(pooling, (batch, 1, 1)), values.reshape(batch, rays, width))
        return np.concatenate([inputs[:, rest], sectors.reshape(batch, len(pooling) * width)], axis=1)

    def width_after(self, width: int) -> int:
        distances, picks, turns, pooling, rest = self.wiring
        rays, features = picks.shape
        is_inside = all(np.all((places >= 0) & (places < width)) for places in (distances, picks, rest))
        fits = turns.shape == (rays, features, features) and pooling.shape[1:] == (rays,)
        if not (is_inside and fits and picks.size and distances.ndim == rest.ndim == 1):
            raise ValueError("its rays are wired wrongly")
        return len(rest) + len(pooling) * _width_after(features, self.layers)


@dataclass(frozen=True, eq=False)
class MoveLayers:
    """Two ReLU layers that every move passes through, and a sum that gives its score."""

    moves: Moves
    weights: ScoringWeights

    def __call__(self, inputs: Matrix) -> Matrix:
        """(batch, moves) scores."""
        return score_moves(self.weights, self.moves.features(inputs))[0]

    def blend(self, scores: Matrix) -> Matrix:
        weights = np.exp(SHARPNESS * (scores - scores.max(axis=1, keepdims=True)))
        sums = _products(weights[None], np.insert(self.moves.actions, 2, 1, axis=1)[None])[0]
        return sums[:, :2] / sums[:, 2:]

    def width_after(self, width: int) -> int:
        self.moves.check(width)
        self.weights.check(self.moves.width)
        return len(self.moves.actions)


@dataclass(frozen=True, eq=False)
class Network:
    """Optional ray layers, then dense layers with one kind of activation between them. Or else move layers alone."""

    layers: list[Layer]
    output: str  # one of OUTPUTS, or "blend" for move layers: how the last layer becomes an action
    frames: int  # observations in one input, oldest first
    interface: dict[str, Any]  # what it was trained to see and do
    activation: str = "relu"  # a key of ACTIVATIONS
    rays: RayLayers | None = None
    moves: MoveLayers | None = None

    def __call__(self, inputs: Matrix) -> NDArray[Any]:
        if self.moves:
            scores = self.moves(inputs)
            return scores.argmax(axis=1) if self.output == "argmax" else self.moves.blend(scores)
        values = self.rays(inputs) if self.rays else inputs
        for layer in self.layers[:-1]:
            values = ACTIVATIONS[self.activation](_dense(values, layer))
        values = _dense(values, self.layers[-1])
        if self.output == "argmax":
            return values.argmax(axis=1)
        return np.tanh(values) if self.output == "tanh" else np.clip(values, -1, 1)

    def width_after(self, width: int) -> int:
        """The size of the last layer, given that of one observation. ValueError if the shapes do not fit."""
        width *= self.frames
        if self.moves:
            count = self.moves.width_after(width)
            return count if self.output == "argmax" else 2
        return _width_after(self.rays.width_after(width) if self.rays else width, self.layers)


def _width_after(width: int, layers: list[Layer]) -> int:
    for weights, biases in layers:
        if biases.ndim != 1 or weights.shape != (width, len(biases)):
            raise ValueError("its layers do not fit together")
        width = len(biases)
    return width


def _dense(inputs: Matrix, layer: Layer) -> Matrix:
    return _products(inputs[None], layer[0][None])[0] + layer[1]


def _products(left: Matrix, right: Matrix) -> Matrix:
    """`left[k] @ right[k % len(right)]` for each k. BLAS would round differently for each batch size."""
    products = np.zeros((*left.shape[:2], right.shape[2]), np.float32)
    left, right = (np.require(each, np.float32, ["C", "W"]) for each in (left, right))
    _accumulate(left, right, products)
    return products


@entry
def _accumulate(left: Matrix, right: Matrix, products: Matrix) -> None:
    for k in range(len(left)):
        weights = right[k % len(right)]
        for row in range(left.shape[1]):
            for i in range(weights.shape[0]):
                value = left[k, row, i]
                if value != 0:
                    for j in range(weights.shape[1]):
                        products[k, row, j] += value * weights[i, j]


class NetworkPolicy(Policy):
    def __init__(self, scenario: Scenario, network: Network, name: str) -> None:
        super().__init__(scenario)
        check_interface(network.interface, scenario, name)
        expected = (True, len(self.actions.table)) if self.actions.is_discrete else (False, 2)
        try:
            if (network.output == "argmax", network.width_after(self.layout.size)) != expected:
                raise ValueError("its last layer does not give an action")
        except ValueError as error:
            raise SteerGymError(f"{name} cannot run: {error}.") from None
        if network.moves:
            moves = network.moves.moves.for_body(scenario.agent.max_speed / self.agent.radius)
            network = replace(network, moves=replace(network.moves, moves=moves))
        self.network = network
        self.name = name

    def _choose(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        inputs, playing = stack_frames(observations, self.network.frames, self.memory), self.memory.playing
        if len(playing) == len(inputs):
            return self.network(inputs)
        chosen = self.network(inputs[playing])  # towards an evaluation's end, most rows have finished
        actions = np.zeros((len(inputs), *chosen.shape[1:]), chosen.dtype)
        actions[playing] = chosen
        return actions

    def for_scenario(self, scenario: Scenario) -> Policy:
        return NetworkPolicy(scenario, self.network, self.name)
