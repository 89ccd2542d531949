"""Which samples are learned from. SB3 stores one for every row in every step, and would spend as long on each."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.callbacks import BaseCallback

from steer_gym.learning.recipe import Recipe

LEAST_CHANCE = 0.3  # of the mean error, which is added to each sample's own


class ChooseSamples(BaseCallback):
    """Thins a rollout to the recipe's `kept_share`. A parked row, whose agent has finished and waits for its
    team-mates, is left out of every update, its statistics, and the count of steps."""

    model: Any

    def __init__(self, recipe: Recipe, has_parking: bool) -> None:
        super().__init__()
        self._recipe, self._has_parking = recipe, has_parking

    def _on_training_start(self) -> None:
        if hasattr(self.model, "replay_buffer") and not isinstance(self.model.replay_buffer, _PlayedReplay):
            self.model.replay_buffer = _PlayedReplay(self.model.replay_buffer)

    def _on_rollout_start(self) -> None:
        self._is_parked: list[NDArray[np.bool_]] = []
        if buffer := getattr(self.model, "rollout_buffer", None):  # fresh memory is slow to fill
            buffer.observations = vars(self).setdefault("_observations", buffer.observations)

    def _on_step(self) -> bool:
        infos = self.locals["infos"]
        self._is_parked.append(_parked(infos) if self._has_parking else np.zeros(len(infos), bool))
        self.model.num_timesteps -= int(self._is_parked[-1].sum())
        return True

    def _on_rollout_end(self) -> None:
        model, is_kept, share = self.model, ~np.array(self._is_parked), self._recipe.kept_share
        if share < 1:
            normalises = bool(self._recipe.hyperparameters.get("normalize_advantage", True))
            is_kept, model.normalize_advantage = _thin(model.rollout_buffer, is_kept, share, normalises), False
        if hasattr(model, "rollout_buffer"):
            _keep(model.rollout_buffer, is_kept, model.batch_size * share)


def _parked(infos: list[dict[str, Any]]) -> NDArray[np.bool_]:
    return np.array(["parked" in info for info in infos])


def _keep(buffer: Any, is_kept: NDArray[np.bool_], batch_size: float) -> None:
    """`is_kept` is (steps, rows). The returns and advantages have been worked out by now."""
    observations = buffer.observations
    buffer.observations = np.broadcast_to(np.float32(0), observations.shape)  # they are too large to copy whole
    next(type(buffer).get(buffer, 1))  # this flattens the arrays, one row after another
    kept = np.flatnonzero(is_kept.T)
    for name, array in list(vars(buffer).items()):
        if name != "observations" and isinstance(array, np.ndarray) and len(array) == is_kept.size:
            setattr(buffer, name, array[kept])
    buffer.observations = observations.swapaxes(0, 1)[is_kept.T]
    buffer.get = lambda _: _batches(buffer, kept % len(is_kept) == 0, batch_size)


def _thin(buffer: Any, is_played: NDArray[np.bool_], share: float, normalises: bool) -> NDArray[np.bool_]:
    """Draw about this share of the samples, those that surprised the critic most often, and return which.

    Most steps teach next to nothing. One that is drawn stands in for those like it that are not, so on average the
    gradients are those of all the samples.
    """
    errors, played = buffer.advantages, buffer.advantages[is_played]
    chances = is_played * (np.abs(errors) + LEAST_CHANCE * np.abs(played).mean() + 1e-12)
    for _ in range(3):  # no chance can be above 1, so the others must make up for it
        chances = np.minimum(chances * (share * len(played) / chances.sum()), 1)
    is_kept = np.random.random(chances.shape) < chances  # noqa: NPY002
    is_kept.flat[chances.argmax()] = True  # a tiny rollout might lose all
    weights = np.divide(is_kept.sum() / len(played), chances, out=np.zeros_like(errors), where=is_kept)
    buffer.returns = buffer.values + weights * errors
    buffer.advantages = weights * ((errors - played.mean()) / (played.std() + 1e-8) if normalises else errors)
    return is_kept


def _batches(buffer: Any, starts_row: NDArray[np.bool_], batch_size: float) -> Iterator[Any]:
    """They are of equal size, as a small remainder would make a noisy update."""
    size = len(starts_row)
    count = math.ceil(size / batch_size)
    if hasattr(buffer, "hidden_state_shape"):  # a recurrent network needs the steps in order
        order = np.roll(np.arange(size), np.random.randint(size))  # noqa: NPY002 (SB3 seeds this generator)
        return (buffer._get_samples(batch, starts_row[:, None]) for batch in np.array_split(order, count))
    return map(buffer._get_samples, np.array_split(np.random.permutation(size), count))  # noqa: NPY002


class _PlayedReplay:
    """A replay buffer that marks parked samples with NaN, and draws others in their place."""

    def __init__(self, buffer: Any) -> None:
        self._buffer = buffer

    def add(self, observations: Any, following: Any, actions: Any, rewards: Any, dones: Any, infos: Any) -> None:
        marked = np.where(_parked(infos)[:, None], np.nan, observations)
        self._buffer.add(marked, following, actions, rewards, dones, infos)

    def sample(self, batch_size: int, env: Any = None) -> Any:
        draws, is_played = [], torch.zeros(0, dtype=torch.bool)
        while is_played.sum() < batch_size:
            draws.append(self._buffer.sample(2 * batch_size, env))
            is_played = torch.cat([is_played, ~draws[-1].observations[:, 0].isnan().cpu()])
        kept = is_played.nonzero()[:batch_size, 0]
        fields = zip(*draws, strict=True)
        return draws[0]._make(None if parts[0] is None else torch.cat(parts)[kept] for parts in fields)
