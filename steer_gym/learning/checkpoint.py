"""A checkpoint: an ordinary SB3 zip that also holds the run's progress, so that the two can never disagree.

The progress lies in the zip's JSON table, under the keys that version 1 of the run folder gives it.
"""

import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from steer_gym._errors import SteerGymError
from steer_gym._files import atomic
from steer_gym.policies.adapters import INTERFACE_KEY, load_sb3_model, read_sb3_data

KEYS = {
    "interface": INTERFACE_KEY,
    "first_length": "steer_gym_first_length",
    "history": "steer_gym_history",
    "cpu_seconds": "steer_gym_seconds",
}


@dataclass
class RunProgress:
    interface: dict[str, Any]  # what the model sees and does
    first_length: int  # the steps that the run was to have, before any extension
    history: list[dict[str, Any]] = field(default_factory=list)  # each validation
    cpu_seconds: float = 0.0


def save_checkpoint(model: Any, progress: RunProgress, path: Path) -> None:
    stored = copy.copy(model)  # SB3 stores every attribute
    vars(stored).update({key: getattr(progress, name) for name, key in KEYS.items()})
    with atomic(path) as scratch:
        stored.save(scratch)


def read_progress(path: Path) -> RunProgress:
    data = read_sb3_data(path)
    # A checkpoint without this key was never extended. SB3's own total is 0 until the first step.
    data.setdefault(KEYS["first_length"], data.get("_total_timesteps", 0))
    if not data.keys() >= set(KEYS.values()):
        raise SteerGymError(f"{path} is not a checkpoint that steer_gym wrote.")
    return RunProgress(**{name: data[key] for name, key in KEYS.items()})


def load_model(path: Path, env: Any, learning_rate: Any, device: str) -> Any:
    """The checkpoint's model, ready to go on learning."""
    # SB3 chooses the buffer's class again from `n_steps`, and warns if it finds its own earlier choice.
    model = load_sb3_model(path, env, {"replay_buffer_class": None, "learning_rate": learning_rate}, device)
    for key in KEYS.values():
        vars(model).pop(key, None)
    return model
