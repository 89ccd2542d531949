"""Writing a run's folder. Every file in it is replaced whole, so a run that is cut short is never broken."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w

from steer_gym._errors import SteerGymError, require
from steer_gym._files import atomic, read_document, write_json, write_text
from steer_gym._version import versions
from steer_gym.learning import recipe as recipes
from steer_gym.learning.recipe import Recipe
from steer_gym.policies.run_folder import FORMAT_VERSION, RECIPE, RECORD, RECORDING, SCENARIO, RunFolder
from steer_gym.scenario import Scenario, load_scenario, save_scenario
from steer_gym.scenario.settings import flatten

LOCK = ".lock"


class Run(RunFolder):
    def write_record(self, record: dict[str, Any]) -> None:
        write_json(self.folder / RECORD, {"version": FORMAT_VERSION, **record})

    def settings(self) -> tuple[Recipe, Scenario]:
        path = self.folder / RECIPE
        recipe = Recipe.parse(read_document(path, recipes.FORMAT_VERSION), str(path))
        return recipe, load_scenario(self.folder / SCENARIO)

    def check(self, recipe: Recipe, scenario: Scenario, resume: bool) -> None:
        """Refuse to train here if that would overwrite anything, or continue a different run."""
        if not self.exists:
            ours = {LOCK, RECIPE, SCENARIO, RECORDING} if (self.folder / LOCK).exists() else set()
            contents = {path.name for path in self.folder.iterdir()} if self.folder.is_dir() else set()
            if self.folder.is_file() or any(name not in ours and not name.startswith(".") for name in contents):
                raise SteerGymError(f"{self.folder} is not empty. Choose a new folder for the run.")
        elif not resume:
            raise SteerGymError(
                f"{self.folder} already holds a run. Add --resume to go on with it, or choose another folder."
            )
        else:
            stored, asked = _essentials(*self.settings()), _essentials(recipe, scenario)
            for key in sorted(stored.keys() | asked.keys()):
                if stored.get(key) != asked.get(key):
                    raise SteerGymError(
                        f"{self.folder} was started with {key} = {stored.get(key)!r}, not {asked.get(key)!r}. "
                        "Other settings need a new folder."
                    )

    def create(self, recipe: Recipe, scenario: Scenario, flags: dict[str, Any]) -> None:
        if scenario.recording is not None:
            write_text(self.folder / RECORDING, scenario.recording.to_csv())
            obstacles = scenario.obstacles.model_copy(update={"recording": RECORDING, "fps": 0.0})
            scenario = scenario.model_copy(update={"obstacles": obstacles})
        save_scenario(scenario, self.folder / SCENARIO)
        fields = recipe.model_dump(mode="json") | {"scenario": SCENARIO, "set": {}}
        write_text(self.folder / RECIPE, tomli_w.dumps({"version": recipes.FORMAT_VERSION, **fields}))
        libraries = versions("stable-baselines3", "sb3-contrib", "torch")
        self.write_record(
            {"steps": 0, "cpu_seconds": 0.0, "finished": False, "best": None, "history": []}
            | {"flags": flags, "versions": libraries}
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        filelock = require("filelock", "train")
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.folder / LOCK, blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise SteerGymError(f"Another process is training in {self.folder}.") from None
        try:
            for leftover in self.folder.glob(".partial-*"):
                leftover.unlink()
            yield
        finally:
            lock.release()

    def pack(self) -> dict[str, bytes]:
        """The run's files, to travel to or from a worker. The record comes last, as it vouches for the rest."""
        paths = [path for path in self.folder.rglob("*") if path.is_file() and not path.name.startswith(".")]
        paths.sort(key=lambda path: path.name == RECORD)
        return {path.relative_to(self.folder).as_posix(): path.read_bytes() for path in paths}

    def unpack(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            with atomic(self.folder / name) as scratch:
                scratch.write_bytes(content)


def _essentials(recipe: Recipe, scenario: Scenario) -> dict[str, Any]:
    """What must stay the same for a run to be the same run; where its files lie need not."""
    skipped: Any = {"name": True, "description": True, "seeds": True, "obstacles": {"recording", "fps"}}
    fields = recipe.model_dump(exclude={"scenario", "set"}) | scenario.model_dump(exclude=skipped)
    digest, teacher = scenario.recording and scenario.recording.digest, Path(recipe.warm_start.teacher).name
    return dict(flatten(fields)) | {"recording": digest, "warm_start.teacher": teacher}
