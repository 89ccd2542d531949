"""A checkpoint: an ordinary SB3 zip that also holds the run's progress, so that the two can never disagree."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from steer_gym._files import Document, Format, atomic
from steer_gym.policies.interface import INTERFACE_KEY
from steer_gym.policies.run_folder import Check
from steer_gym.policies.sb3_files import load_sb3_model, read_sb3_data
from steer_gym.scenario.settings import Settings

PREFIX = "steer_gym_"  # of our entries in the zip's JSON table
PROGRESS_KEY = f"{PREFIX}progress"


def _gathered(table: Document) -> Document:
    """The progress once lay loose among SB3's own entries, and had a first length only where runs could be extended."""
    return {
        "first_length": table.get(f"{PREFIX}first_length", table.get("_total_timesteps")),
        "history": table.get(f"{PREFIX}history"),
        "cpu_seconds": table.get(f"{PREFIX}seconds"),
    }


FORMAT = Format(_gathered)


class RunProgress(Settings):
    first_length: int = 0  # the steps that the run was to have when it took its first, before any extension
    history: tuple[Check, ...] = ()
    cpu_seconds: float = 0.0

    @property
    def checks(self) -> list[dict[str, Any]]:
        """The history, as a run's record has it."""
        return [check.model_dump(exclude_unset=True) for check in self.history]


def save_checkpoint(
    model: Any, interface: dict[str, Any], given: Sequence[str], seconds: float, progress: RunProgress, path: Path
) -> None:
    stored = copy.copy(model)  # SB3 stores every attribute
    document = {"version": FORMAT.version, **progress.model_dump(), "history": progress.checks}
    vars(stored).update({INTERFACE_KEY: interface, PROGRESS_KEY: document})
    stored.given, stored.training_seconds = list(given), seconds  # as a Policy has them
    with atomic(path) as scratch:
        stored.save(scratch)


def read_progress(path: Path) -> RunProgress:
    table = read_sb3_data(path)
    document = table[PROGRESS_KEY] if isinstance(table.get(PROGRESS_KEY), dict) else table
    return RunProgress.parse(FORMAT.migrated(document, path), f"{path} is not a checkpoint that steer_gym wrote")


def has_stored_moves(path: Path) -> bool:
    """Whether its network is one of version 2 that scores moves, and so takes the env's own observations."""
    return "moves" in read_sb3_data(path).get("policy_kwargs", ())


def load_model(path: Path, env: Any, learning_rate: Any, device: str) -> Any:
    """The checkpoint's model, ready to go on learning."""
    # SB3 chooses the buffer's class again from `n_steps`, and warns if it finds its own earlier choice.
    model = load_sb3_model(path, env, {"replay_buffer_class": None, "learning_rate": learning_rate}, device)
    for key in [key for key in vars(model) if key.startswith(PREFIX)]:
        delattr(model, key)
    return model
