"""A run's TensorBoard log."""

from pathlib import Path
from statistics import fmean
from typing import Any

from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

OUTCOMES = ("success", "collision", "timeout")  # logged even while they do not happen


class TensorBoardLog(Logger):
    """Adds outcome rates and reward terms to what SB3 logs, over the same recent episodes as its mean reward."""

    def __init__(self, folder: Path, model: Any, imitation_steps: int = 0) -> None:
        super().__init__(None, [TensorBoardOutputFormat(str(folder))])
        self._model = model
        self._imitation_steps = imitation_steps  # which SB3 does not count
        self._outcomes = set(OUTCOMES)

    def dump(self, step: int = 0) -> None:
        episodes = self._model.ep_info_buffer or ()
        outcomes = [episode["outcome"] for episode in episodes if "outcome" in episode]
        self._outcomes.update(outcomes)
        if outcomes:
            for name in self._outcomes:
                self.record(f"outcomes/{name}_rate", outcomes.count(name) / len(outcomes))
        terms = [episode["terms"] for episode in episodes if "terms" in episode]
        for name in set().union(*terms):
            self.record(f"reward_terms/{name}", fmean(each.get(name, 0.0) for each in terms))
        super().dump(self._imitation_steps + step)
