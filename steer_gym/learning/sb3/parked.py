"""Keeping parked rows out of learning. SB3 stores a sample for every row, even one whose agent has finished."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.callbacks import BaseCallback


class SkipParked(BaseCallback):
    """Leaves the samples of parked rows out of every update, its statistics, and the count of steps."""

    model: Any

    def _on_training_start(self) -> None:
        if hasattr(self.model, "replay_buffer") and not isinstance(self.model.replay_buffer, _PlayedReplay):
            self.model.replay_buffer = _PlayedReplay(self.model.replay_buffer)

    def _on_rollout_start(self) -> None:
        self._is_parked: list[NDArray[np.bool_]] = []

    def _on_step(self) -> bool:
        self._is_parked.append(_parked(self.locals["infos"]))
        self.model.num_timesteps -= int(self._is_parked[-1].sum())
        return True

    def _on_rollout_end(self) -> None:
        if hasattr(self.model, "rollout_buffer"):
            _keep_played(self.model.rollout_buffer, ~np.array(self._is_parked))


def _parked(infos: list[dict[str, Any]]) -> NDArray[np.bool_]:
    return np.array(["parked" in info for info in infos])


def _keep_played(buffer: Any, is_played: NDArray[np.bool_]) -> None:
    """`is_played` is (steps, rows). The returns and advantages have been worked out by now."""
    next(type(buffer).get(buffer, 1))  # this flattens the arrays, one row after another
    kept = np.flatnonzero(is_played.T)
    for name, array in list(vars(buffer).items()):
        if isinstance(array, np.ndarray) and len(array) == is_played.size:
            setattr(buffer, name, array[kept])
    buffer.get = partial(_batches, buffer, kept % len(is_played) == 0)


def _batches(buffer: Any, starts_row: NDArray[np.bool_], batch_size: int) -> Iterator[Any]:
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
