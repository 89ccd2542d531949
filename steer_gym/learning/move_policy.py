"""PPO's actor and critic as one small network that scores each of a few fixed moves.

Saved models name `MovePolicy` by its import path and call it with their stored tables: neither may change.
"""

import math
from typing import Any

import torch
from stable_baselines3.common.type_aliases import Schedule

from steer_gym.learning.choice_policy import ChoicePolicy, as_array
from steer_gym.policies.move_scoring import MoveLayers, ScoringWeights
from steer_gym.policies.moves import Moves


class MovePolicy(ChoicePolicy):
    def __init__(self, *arguments: Any, moves: dict[str, Any], **options: Any) -> None:
        self.moves = Moves(**moves)
        super().__init__(*arguments, **options)

    def _build(self, lr_schedule: Schedule) -> None:
        first, second = map(int, self.net_arch)
        inputs = (self.moves.width, self.moves.width, first, first, first, second)
        shapes = ScoringWeights.shapes(self.moves.width, first, second)
        starts = [(2 * torch.rand(shape) - 1) / math.sqrt(count) for shape, count in zip(shapes, inputs, strict=True)]
        self._adopt(starts, 2 * second, self.moves.actions)
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"moves": self.moves._asdict()}

    def scorer(self) -> MoveLayers:
        return MoveLayers(self.moves, ScoringWeights(*map(as_array, self.weights)))
