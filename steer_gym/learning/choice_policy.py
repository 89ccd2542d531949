"""What the ring and the network that scores moves share as SB3 policies: both choose among a few fixed actions."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.distributions import CategoricalDistribution
from stable_baselines3.common.policies import ActorCriticPolicy

from steer_gym.policies.kernels import Matrix
from steer_gym.policies.network import Scorer

CRITIC_WIDTH = 64
FEWEST_ROWS = 64  # that are worth a thread
LABEL_SPREAD = 0.25  # of a teacher's action over the actions near it, as a standard deviation


class Choice(CategoricalDistribution):
    """A choice among (actions, 2) continuous actions, which the env receives as they are, or else among discrete ones.

    It does without torch's `Categorical`, which would take as long as the network.
    """

    def __init__(self, scores: torch.Tensor, actions: torch.Tensor | None, sharpness: float) -> None:
        super().__init__(scores.shape[1])
        self.logs = scores.log_softmax(dim=1)
        self.actions = actions
        self.sharpness = sharpness

    @property
    def distribution(self) -> torch.distributions.Categorical:
        return torch.distributions.Categorical(logits=self.logs)

    @distribution.setter
    def distribution(self, unused: Any) -> None:
        """SB3's constructor sets it."""

    def log_prob(self, actions: torch.Tensor) -> torch.Tensor:
        if self.actions is not None:  # the nearest
            actions = (
                torch.addmm(self.actions.square().sum(dim=1), actions, self.actions.T, alpha=-2).min(dim=1).indices
            )
        return self.logs.gather(1, actions.long()[:, None])[:, 0]

    def entropy(self) -> torch.Tensor:
        return -(self.logs.exp() * self.logs).sum(dim=1)

    def draw(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Actions, and the logarithms of their chances."""
        shares = self.logs.exp().cumsum(dim=1)
        if not shares[:, -1].isfinite().all():
            raise ArithmeticError("the network's scores are not finite")
        chosen = torch.searchsorted(shares, torch.rand_like(shares[:, -1:]) * shares[:, -1:])
        return chosen[:, 0] if self.actions is None else self.actions[chosen[:, 0]], self.logs.gather(1, chosen)[:, 0]

    def sample(self) -> torch.Tensor:
        return self.draw()[0]

    def mode(self) -> torch.Tensor:
        if self.actions is None:
            return self.logs.argmax(dim=1)
        return (self.sharpness * self.logs).softmax(dim=1) @ self.actions


class _OnKernels(torch.autograd.Function):
    """Torch's own layers would write every activation to memory, and take several times as long."""

    @staticmethod
    def forward(context: Any, scorer: Scorer, inputs: Matrix, *weights: torch.Tensor) -> tuple[torch.Tensor, ...]:
        def run(share: Matrix) -> tuple[Matrix, ...]:
            features = scorer.features(share)
            return features, *scorer.score(features)

        shares = np.array_split(inputs, min(torch.get_num_threads(), len(inputs) // FEWEST_ROWS) or 1)
        context.scorer = scorer
        context.features, *results = zip(*_on_threads(run, shares), strict=True)
        return tuple(torch.as_tensor(np.concatenate(parts), device=weights[0].device) for parts in results)

    @staticmethod
    def backward(context: Any, *of_outputs: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        shares = (np.array_split(as_array(each), len(context.features)) for each in of_outputs)
        gradients = zip(*_on_threads(context.scorer.gradients, context.features, *shares), strict=True)
        return None, None, *(torch.as_tensor(sum(parts), device=of_outputs[0].device) for parts in gradients)


def _on_threads(function: Callable[..., Any], *shares: Sequence[Any]) -> list[Any]:
    count = len(shares[0])
    return list((map if count == 1 else _pool(count, os.getpid()).map)(function, *shares))


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A forked process needs its own."""
    return ThreadPoolExecutor(threads)


def as_array(tensor: torch.Tensor) -> Matrix:
    return tensor.detach().cpu().contiguous().numpy()


class ChoicePolicy(ActorCriticPolicy):
    """A subclass's `_build` calls `_adopt`. The critic stands on the actor's layers."""

    def _adopt(self, weights: Sequence[torch.Tensor], pooled_width: int, actions: Matrix) -> None:
        self.weights = torch.nn.ParameterList(weights)
        self.critic = torch.nn.Sequential(
            torch.nn.Linear(pooled_width, CRITIC_WIDTH), torch.nn.ReLU(), torch.nn.Linear(CRITIC_WIDTH, 1)
        )
        self.register_buffer("actions", torch.tensor(actions), persistent=False)
        self.sharpness = self.scorer().sharpness

    def scorer(self) -> Scorer:
        """On the CPU, it shares the present weights."""
        raise NotImplementedError

    def scores_and_pooled(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return _OnKernels.apply(self.scorer(), as_array(observations), *self.weights)

    def scores_and_values(self, observations: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """(batch, actions) and (batch, 1)."""
        scores, pooled = self.scores_and_pooled(observations.float())
        return scores, self.critic(pooled)

    def imitation_loss(self, scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        if labels.ndim == 2:
            labels = (-0.5 * (torch.cdist(labels, self.get_buffer("actions")) / LABEL_SPREAD) ** 2).softmax(dim=1)
        return torch.nn.functional.cross_entropy(scores, labels)

    def _choice(self, scores: torch.Tensor) -> Choice:
        return Choice(scores, self.get_buffer("actions") if self.action_space.shape else None, self.sharpness)

    def forward(self, obs: torch.Tensor, deterministic: bool = False) -> tuple[Any, Any, Any]:
        scores, values = self.scores_and_values(obs)
        choice = self._choice(scores)
        actions, logs = (choice.mode(), choice.log_prob(choice.mode())) if deterministic else choice.draw()
        return actions, values, logs

    def evaluate_actions(self, obs: Any, actions: torch.Tensor) -> tuple[Any, Any, Any]:
        scores, values = self.scores_and_values(obs)
        choice = self._choice(scores)
        return values, choice.log_prob(actions), choice.entropy()

    def get_distribution(self, obs: Any) -> Choice:
        return self._choice(self.scores_and_values(obs)[0])

    def predict_values(self, obs: Any) -> torch.Tensor:
        return self.scores_and_values(obs)[1]
