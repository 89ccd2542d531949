"""Reading a training run's folder, which needs no torch. `learning/run.py` writes one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from steer_gym._errors import SteerGymError
from steer_gym._files import read_document
from steer_gym.scenario.settings import Settings

FORMAT_VERSION = 1
RECORD, SCENARIO, RECIPE, RECORDING = "run.json", "scenario.toml", "recipe.toml", "recording.csv"
WEIGHTS, MODEL, CHECKPOINT = "policy.npz", "model.zip", "latest.zip"


class Check(Settings):
    """One validation."""

    steps: int
    cpu_seconds: float
    success_rate: float
    mean_reward: float


class Record(Settings):
    steps: int
    cpu_seconds: float
    finished: bool
    best: Check | None
    history: list[Check]
    flags: dict[str, Any]  # what the command line said, so that `--resume` need not say it again
    versions: dict[str, str]


@dataclass(frozen=True)
class RunFolder:
    folder: Path

    @classmethod
    def of_seed(cls, folder: Path, seed: int) -> Self:
        return cls(folder / f"seed-{seed}")

    @classmethod
    def of_seeds(cls, folder: Path) -> list[Self]:
        """The runs that training with several seeds has left in `folder`."""
        return [cls(path.parent) for path in sorted(folder.glob(f"seed-*/{RECORD}"))]

    @property
    def exists(self) -> bool:
        return (self.folder / RECORD).is_file()

    @property
    def record(self) -> dict[str, Any]:
        """The fields of a `Record`."""
        path = self.folder / RECORD
        return Record.parse(read_document(path, FORMAT_VERSION, is_json=True), str(path)).model_dump()

    def best_weights(self) -> Path:
        """Plain arrays, or for a recurrent network, SB3's own file."""
        if not self.exists:
            inner = next((path.parent for path in sorted(self.folder.glob(f"*/{RECORD}"))), None)
            raise SteerGymError(f"{self.folder} is not a training run." + (f" Did you mean {inner}?" if inner else ""))
        _ = self.record  # refuses a damaged run, or one from a later version
        for path in (self.folder / WEIGHTS, self.folder / MODEL):
            if path.is_file():
                return path
        raise SteerGymError(f"{self.folder} has no weights yet. Go on training it with --resume.")
