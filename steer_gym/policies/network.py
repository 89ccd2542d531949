"""Trained networks as plain arrays, run without torch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError
from steer_gym.policies.base import Policy
from steer_gym.policies.interface import check_interface
from steer_gym.policies.kernels import Matrix, dense
from steer_gym.policies.move_scoring import DescribedMoves, MoveLayers
from steer_gym.policies.preprocessing import Preprocessing
from steer_gym.policies.ring import Ring
from steer_gym.policies.stored_moves import Moves
from steer_gym.scenario import Scenario
from steer_gym.steering.memory import Memory

OUTPUTS = ("clip", "tanh", "argmax")
ACTIVATIONS: dict[str, Any] = {"relu": lambda sums: np.maximum(sums, 0), "tanh": np.tanh}
# For ray layers, a distance d, as a share of its range, becomes NEAREST * exp(-FADING * d): small gaps matter most.
# Stored weights depend on both.
NEAREST = 3.0
FADING = 4.0
Layer = tuple[Matrix, Matrix]  # weights (inputs, outputs) and biases (outputs,)
Scorer = Ring | MoveLayers  # it scores each of a few fixed actions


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
        distances, picks, _, pooling, rest = self.wiring
        inputs = inputs.copy()
        inputs[:, distances] = NEAREST * np.exp(-FADING * inputs[:, distances])
        values = dense(inputs[:, : len(self._turning)], self._turning).reshape(-1, picks.shape[1])
        for layer in self.layers:
            values = np.maximum(dense(values, *layer), 0)
        batch, width = len(inputs), values.shape[1]
        by_unit = values.reshape(batch, len(picks), width).transpose(0, 2, 1).reshape(-1, len(picks))
        sectors = dense(by_unit, pooling.T).reshape(batch, width, len(pooling)).transpose(0, 2, 1)
        return np.concatenate([inputs[:, rest], sectors.reshape(batch, len(pooling) * width)], axis=1)

    @cached_property
    def _turning(self) -> Matrix:
        """From the inputs to every ray's features, in its own frame."""
        picks, turns = self.wiring.picks, self.wiring.turns
        matrix = np.zeros((picks.max() + 1, *picks.shape), np.float32)
        np.add.at(matrix, (picks, np.arange(len(picks))[:, None]), turns)
        return matrix.reshape(len(matrix), -1)

    def width_after(self, width: int) -> int:
        distances, picks, turns, pooling, rest = self.wiring
        rays, features = picks.shape
        is_inside = all(np.all((places >= 0) & (places < width)) for places in (distances, picks, rest))
        fits = turns.shape == (rays, features, features) and pooling.shape[1:] == (rays,)
        if not (is_inside and fits and picks.size and distances.ndim == rest.ndim == 1):
            raise ValueError("its rays are wired wrongly")
        return len(rest) + len(pooling) * _width_after(features, self.layers)


@dataclass(frozen=True, eq=False)
class Network:
    """A scorer alone. Or else optional ray layers, and then dense layers with one kind of activation between them."""

    layers: list[Layer]
    output: str  # one of OUTPUTS, or "blend" for a scorer: how the last layer becomes an action
    preprocessing: Preprocessing  # how observations are stacked into one input
    interface: dict[str, Any]  # what it was trained to see and do
    activation: str = "relu"  # a key of ACTIVATIONS
    rays: RayLayers | None = None
    scorer: Scorer | None = None
    given: tuple[str, ...] = ()  # as a Policy has them
    training_seconds: float | None = None

    @property
    def frames(self) -> int:
        return self.preprocessing.frames

    @property
    def looks_ahead(self) -> bool:
        """Whether its inputs and its actions are those of `look_ahead`, and not an env's."""
        return self.scorer is not None and isinstance(self.scorer.tables, DescribedMoves)

    def __call__(self, inputs: Matrix) -> NDArray[Any]:
        if self.scorer:
            scores = self.scorer.score(self.scorer.features(inputs))[0]
            return scores.argmax(axis=1) if self.output == "argmax" else _blend(self.scorer, scores)
        values = self.rays(inputs) if self.rays else inputs
        for layer in self.layers[:-1]:
            values = ACTIVATIONS[self.activation](dense(values, *layer))
        values = dense(values, *self.layers[-1])
        if self.output == "argmax":
            return values.argmax(axis=1)
        return np.tanh(values) if self.output == "tanh" else np.clip(values, -1, 1)

    def width_after(self, width: int) -> int:
        """The size of the last layer, given that of one observation. ValueError if the shapes do not fit."""
        width *= self.frames
        if self.scorer:
            self.scorer.check(width)
            return len(self.scorer.actions) if self.output == "argmax" else 2
        return _width_after(self.rays.width_after(width) if self.rays else width, self.layers)


def _blend(scorer: Scorer, scores: Matrix) -> Matrix:
    """A blend of the best actions steers more finely than the best one alone."""
    below_best = scorer.sharpness * (scores - scores.max(axis=1, keepdims=True))
    sums = dense(np.exp(np.maximum(below_best, -30)), np.insert(scorer.actions, 2, 1, axis=1))  # tinier ones are slow
    return sums[:, :2] / sums[:, 2:]


def _width_after(width: int, layers: list[Layer]) -> int:
    for weights, biases in layers:
        if biases.ndim != 1 or weights.shape != (width, len(biases)):
            raise ValueError("its layers do not fit together")
        width = len(biases)
    return width


def choose(network: Network, observations: NDArray[np.float32], memory: Memory) -> NDArray[Any]:
    inputs, playing = network.preprocessing(observations, memory), memory.playing
    if len(playing) == len(inputs):
        return network(inputs)
    chosen = network(inputs[playing])  # towards an evaluation's end, most rows have finished
    actions = np.zeros((len(inputs), *chosen.shape[1:]), chosen.dtype)
    actions[playing] = chosen
    return actions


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
        if isinstance(network.scorer, MoveLayers) and isinstance(network.scorer.tables, Moves):
            moves = network.scorer.tables.for_body(scenario.agent.max_speed / self.agent.radius)
            network = replace(network, scorer=replace(network.scorer, tables=moves))
        self.network = network
        self.given, self.training_seconds = network.given, network.training_seconds
        self.name = name

    def _choose(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        return choose(self.network, observations, self.memory)

    def for_scenario(self, scenario: Scenario) -> Policy:
        return NetworkPolicy(scenario, self.network, self.name)
