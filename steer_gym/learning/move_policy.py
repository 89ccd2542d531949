"""PPO's actor and critic as one small network that scores each of a few fixed moves.

Saved models name these classes by their import paths, so neither may move.
"""

import math
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.type_aliases import Schedule

from steer_gym.learning.choice_policy import ChoicePolicy, as_array
from steer_gym.learning.muon import Muon
from steer_gym.policies.look_ahead.moves import MOVES
from steer_gym.policies.move_scoring import DescribedMoves, MoveLayers, ScoringWeights
from steer_gym.policies.network import Network
from steer_gym.policies.preprocessing import Preprocessing
from steer_gym.policies.stored_moves import Moves
from steer_gym.steering.vectors import as_vectors


class MoveScoringPolicy(ChoicePolicy):
    """Its inputs are `frames` of what `look_ahead` gives, the oldest first, and its action is a move."""

    moves: DescribedMoves | Moves = DescribedMoves(as_vectors(MOVES).astype(np.float32))

    def __init__(self, *arguments: Any, frames: int = 1, **options: Any) -> None:
        self.frames = frames
        super().__init__(*arguments, **options)

    def _build(self, lr_schedule: Schedule) -> None:
        width, (first, second) = self.moves.width_for(self.features_dim), map(int, self.net_arch)
        inputs = (width, width, first, first, first, second)
        shapes = ScoringWeights.shapes(width, first, second)
        starts = [(2 * torch.rand(shape) - 1) / math.sqrt(count) for shape, count in zip(shapes, inputs, strict=True)]
        self._adopt(starts, 2 * second, self.moves.actions)
        self.optimizer = self._optimiser(lr_schedule(1))

    def _optimiser(self, rate: float) -> torch.optim.Optimizer:
        return Muon.of(self, [self.weights[0], self.weights[2], self.weights[3], self.critic[0].weight], rate)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"frames": self.frames}

    def scorer(self) -> MoveLayers:
        return MoveLayers(self.moves, ScoringWeights(*map(as_array, self.weights)))

    def start_from(self, weights: Any) -> None:
        """Take over trained ScoringWeights. Features that they lack, and the critic, at first count for nothing."""
        with torch.no_grad():
            for own, given in zip(self.weights, weights, strict=True):
                own.zero_()[: len(given)] = torch.tensor(given)
            self.get_parameter("critic.2.weight").zero_()

    def looking_ahead(self, interface: dict[str, Any]) -> Network:
        return Network([], "blend", Preprocessing(self.frames), interface, scorer=self.scorer())


class MovePolicy(MoveScoringPolicy):
    """That of the runs of version 2, which it resumes. It takes the env's observations, and has its moves as tables."""

    looking_ahead: Any = None

    def __init__(self, *arguments: Any, moves: dict[str, Any], **options: Any) -> None:
        self.moves = Moves(**moves)
        super().__init__(*arguments, **options)

    def _optimiser(self, rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), rate, **self.optimizer_kwargs)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"moves": self.moves._asdict()}
