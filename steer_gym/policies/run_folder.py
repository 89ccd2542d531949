"""Reading a training run's folder, which needs no torch. `learning/storage/` writes one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from steer_gym._errors import SteerGymError
from steer_gym._files import Document, Format, unchanged
from steer_gym.scenario.settings import Settings, flatten

SUCCESS = "success_rate"
RECORD = "run.json"
SCENARIO = "scenario.toml"
RECIPE = "recipe.toml"
RECORDING = "recording.csv"
MAP = "map.yaml"  # beside its image, whose name starts with `map-`
WEIGHTS = "policy.npz"
MODEL = "model.zip"
CHECKPOINT = "latest.zip"
POOL = "pool"  # a folder with the weights at every checkpoint, which only a side of self-play has


def _naming_flags(record: Document) -> Document:
    """The flags' values are those in the run's recipe and scenario, so only their names are kept."""
    flags = record.get("flags")
    names = [name for name, _ in flatten(flags)] if isinstance(flags, dict) else flags
    return {"objective": SUCCESS, "preset_digest": "", "task_fingerprint": "", **record, "flags": names}


FORMAT = Format(unchanged, _naming_flags)


class Check(Settings):
    """One validation."""

    steps: int
    cpu_seconds: float
    success_rate: float
    mean_reward: float
    objective_value: float | None = None  # only where the objective is not success
    failure_mode: str = ""  # how most of its episodes went wrong


class RunRecord(Settings):
    steps: int
    cpu_seconds: float
    finished: bool
    best: Check | None
    history: list[Check]
    objective: str  # the metric that picks `best`
    versions: dict[str, str]
    # The rest is for checking that a command which resumes the run means the same run.
    flags: list[str]  # the fields that flags or keywords gave, and so need not be given again
    preset_digest: str
    task_fingerprint: str  # of a task whose code the run could not copy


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
    def sides(self) -> dict[str, Self]:
        """The run of each team, if the folder holds self-play."""
        runs = [type(self)(path.parent) for path in sorted(self.folder.glob(f"*/{POOL}"))]
        return {run.folder.name: run for run in runs if run.exists}

    def of_team(self, team: str) -> Self:
        """The side of self-play that drives this team. Any other run is its own."""
        sides = {} if self.exists else self.sides
        if sides and team not in sides:
            raise SteerGymError(
                f"{self.folder} holds policies for the teams {', '.join(sides)}. Put one of them in play with "
                f"--team, or name its own folder, such as {next(iter(sides.values())).folder}."
            )
        return sides.get(team, self)

    def pool(self) -> list[Path]:
        """Oldest first."""
        return sorted((self.folder / POOL).glob("[0-9]*"))

    @property
    def exists(self) -> bool:
        return (self.folder / RECORD).is_file()

    @property
    def record(self) -> dict[str, Any]:
        """The fields of a `RunRecord` that the file holds."""
        path = self.folder / RECORD
        document = FORMAT.read(path, is_json=True)
        return RunRecord.parse(document, str(path)).model_dump(exclude_unset=True)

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
