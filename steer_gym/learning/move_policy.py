"""PPO's actor and critic as one small network that scores each of a few fixed moves.

Saved models name `MovePolicy` by its import path and call it with their stored tables: neither may change.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.distributions import CategoricalDistribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule

from steer_gym.policies.move_scoring import ScoringWeights, score_moves, weight_gradients
from steer_gym.policies.moves import Matrix, Moves
from steer_gym.policies.network import SHARPNESS

CRITIC_WIDTH = 64
FEWEST_ROWS = 64  # that are worth a thread
LABEL_SPREAD = 0.25  # of a teacher's action over the moves near it, as a standard deviation


class MoveDistribution(CategoricalDistribution):
    """A choice among the moves, which the env receives as that move's continuous action."""

    def __init__(self, actions: torch.Tensor) -> None:
        super().__init__(len(actions))
        self.actions = actions

    def proba_distribution(self, action_logits: torch.Tensor) -> Self:
        self.distribution = torch.distributions.Categorical(logits=action_logits, validate_args=False)
        return self

    def log_prob(self, actions: torch.Tensor) -> torch.Tensor:
        return super().log_prob(torch.cdist(actions, self.actions).argmin(dim=1))

    def sample(self) -> torch.Tensor:
        return self.actions[super().sample()]

    def mode(self) -> torch.Tensor:
        """A blend of the best moves steers more finely than the best one alone."""
        return (SHARPNESS * self.distribution.logits).softmax(dim=1) @ self.actions


class _Scoring(torch.autograd.Function):
    """Torch's own layers would write every move's activations to memory, and take several times as long."""

    @staticmethod
    def forward(context: Any, moves: Moves, inputs: Matrix, *weights: torch.Tensor) -> tuple[torch.Tensor, ...]:
        def run(share: Matrix) -> tuple[Matrix, ...]:
            features = moves.features(share)
            return features, *score_moves(context.weights, features)

        context.weights = ScoringWeights(*map(_array, weights))
        context.features, *results = zip(*_on_threads(run, _shares(inputs)), strict=True)
        return tuple(torch.as_tensor(np.concatenate(parts), device=weights[0].device) for parts in results)

    @staticmethod
    def backward(context: Any, *of_outputs: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        shares = (np.array_split(_array(each), len(context.features)) for each in of_outputs)
        gradients = zip(
            *_on_threads(partial(weight_gradients, context.weights), context.features, *shares), strict=True
        )
        return None, None, *(torch.as_tensor(sum(parts), device=of_outputs[0].device) for parts in gradients)


def _shares(rows: Matrix) -> list[Matrix]:
    return np.array_split(rows, min(torch.get_num_threads(), len(rows) // FEWEST_ROWS) or 1)


def _on_threads(function: Callable[..., Any], *shares: Sequence[Any]) -> list[Any]:
    if len(shares[0]) == 1:
        return list(map(function, *shares))
    with ThreadPoolExecutor(len(shares[0])) as pool:
        return list(pool.map(function, *shares))


def _array(tensor: torch.Tensor) -> Matrix:
    return tensor.detach().cpu().contiguous().numpy()


class MovePolicy(ActorCriticPolicy):
    """`policies.network.MoveLayers` for training, with a critic on the same layers."""

    def __init__(self, *arguments: Any, moves: dict[str, Any], **options: Any) -> None:
        self.moves = Moves(**moves)
        super().__init__(*arguments, **options)

    def _build(self, lr_schedule: Schedule) -> None:
        first, second = map(int, self.net_arch)
        inputs = (self.moves.width, self.moves.width, first, first, first, second)
        shapes = ScoringWeights.shapes(self.moves.width, first, second)
        starts = [(2 * torch.rand(shape) - 1) / math.sqrt(count) for shape, count in zip(shapes, inputs, strict=True)]
        self.weights = torch.nn.ParameterList(starts)
        self.critic = torch.nn.Sequential(
            torch.nn.Linear(2 * second, CRITIC_WIDTH), torch.nn.ReLU(), torch.nn.Linear(CRITIC_WIDTH, 1)
        )
        self.register_buffer("actions", torch.tensor(self.moves.actions), persistent=False)
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"moves": self.moves._asdict()}

    def scores_and_values(self, observations: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """(batch, moves) and (batch, 1)."""
        scores, pooled = _Scoring.apply(self.moves, _array(observations.float()), *self.weights)
        return scores, self.critic(pooled)

    def arrays(self) -> ScoringWeights:
        return ScoringWeights(*(_array(each).copy() for each in self.weights))

    def imitation_loss(self, scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        if labels.ndim == 2:
            labels = (-0.5 * (torch.cdist(labels, self.get_buffer("actions")) / LABEL_SPREAD) ** 2).softmax(dim=1)
        return torch.nn.functional.cross_entropy(scores, labels)

    def _choice(self, scores: torch.Tensor) -> CategoricalDistribution:
        if isinstance(self.action_space, spaces.Discrete):
            return CategoricalDistribution(scores.shape[1]).proba_distribution(scores)
        return MoveDistribution(self.get_buffer("actions")).proba_distribution(scores)

    def forward(self, obs: torch.Tensor, deterministic: bool = False) -> tuple[Any, Any, Any]:
        scores, values = self.scores_and_values(obs)
        choice = self._choice(scores)
        actions = choice.get_actions(deterministic)
        return actions, values, choice.log_prob(actions)

    def evaluate_actions(self, obs: Any, actions: torch.Tensor) -> tuple[Any, Any, Any]:
        scores, values = self.scores_and_values(obs)
        choice = self._choice(scores)
        return values, choice.log_prob(actions), choice.entropy()

    def get_distribution(self, obs: Any) -> CategoricalDistribution:
        return self._choice(self.scores_and_values(obs)[0])

    def predict_values(self, obs: Any) -> torch.Tensor:
        return self.scores_and_values(obs)[1]
