"""Writing a run's folder. Every file in it is replaced whole, so a run that is cut short is never broken."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import tomli_w

from steer_gym._errors import SteerGymError, require
from steer_gym._files import named_path, write_bytes, write_json, write_text
from steer_gym._version import versions
from steer_gym.learning import opponent_files
from steer_gym.learning import recipe as recipes
from steer_gym.learning.objective import objective_of
from steer_gym.learning.recipe import Recipe
from steer_gym.policies.run_folder import (
    CHECKPOINT,
    MAP,
    POOL,
    RECIPE,
    RECORD,
    RECORDING,
    SCENARIO,
    SUCCESS,
    RunFolder,
)
from steer_gym.scenario import Scenario, load_scenario, save_scenario
from steer_gym.scenario.saving import format_version
from steer_gym.scenario.settings import flatten, merge
from steer_gym.scenario.task import module_file, name_of_source

LOCK = ".lock"

# A flag that names a file, the run's copy of that, and the other flags with which the copy is read.
_COPIES: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("set.world.map", MAP, {"set.world.resolution": "auto"}),
    ("set.obstacles.recording", RECORDING, {"set.obstacles.fps": 0}),
)


def task_modules(scenario: Scenario) -> Iterator[Path]:
    """Those that a run copies, so that its scenario file finds its tasks. One inside a package must stay installed."""
    for each in [scenario.of_team(name) for name in scenario.teams] or [scenario]:
        module, is_named, _ = name_of_source(each.task.type).partition(":")
        file = module_file(type(each.own_task)) if is_named else None
        if file and file.name == f"{module.removesuffix('.py')}.py":
            yield file


class RunFiles(RunFolder):
    def write_record(self, record: dict[str, Any]) -> None:
        is_second = "objective" in record or any("failure_mode" in check for check in record["history"])
        write_json(self.folder / RECORD, {"version": 2 if is_second else 1, **record})

    def recipe(self) -> Recipe:
        path = self.folder / RECIPE
        return Recipe.parse(recipes.FORMAT.read(path), str(path))

    def settings(self) -> tuple[Recipe, Scenario]:
        """Training never calls this: a scenario may hold objects that its file cannot bring back."""
        return self.recipe(), load_scenario(self.folder / SCENARIO)

    def write_parent_scenario(self, scenario: Scenario) -> None:
        """Give the folder of self-play that holds this side a scenario file, as every other run has."""
        fields = {
            "extends": f"{self.folder.name}/{SCENARIO}",
            "name": scenario.name,
            "description": scenario.description,
        }
        write_text(self.folder.parent / SCENARIO, tomli_w.dumps({"version": format_version(scenario), **fields}))

    def create(self, recipe: Recipe, scenario: Scenario, flags: dict[str, Any]) -> None:
        record: dict[str, Any] = {
            "steps": 0,
            "cpu_seconds": 0.0,
            "finished": False,
            "best": None,
            "history": [],
            "flags": _storable(flags),
            "versions": versions("stable-baselines3", "sb3-contrib", "torch"),
        }
        metric = objective_of(scenario).metric
        if metric != SUCCESS:
            record["objective"] = metric
        for file in task_modules(scenario):
            write_bytes(self.folder / file.name, file.read_bytes())
        scenario = self._copy_opponents(scenario)
        if recipe.self_play:
            (self.folder / POOL).mkdir(exist_ok=True)
        if scenario.recording is not None:
            write_text(self.folder / RECORDING, scenario.recording.to_csv())
            obstacles = scenario.obstacles.model_copy(update={"recording": RECORDING, "fps": 0.0})
            scenario = scenario.model_copy(update={"obstacles": obstacles})
        if scenario.map is not None:
            scenario.map.save(self.folder / MAP)
            world = scenario.world.model_copy(update={"map": MAP, "resolution": "auto"})
            scenario = scenario.model_copy(update={"world": world})
        save_scenario(scenario, self.folder / SCENARIO)
        self._write_recipe(recipe)
        self.write_record(record)

    def flags(self) -> dict[str, Any]:
        """Those that the run began with. Where they name a file that has gone, they now name the run's copy."""
        flags = self.record["flags"]
        given = dict(flatten(flags))
        for field, name, others in _COPIES:
            if given.get(field) and (self.folder / name).is_file() and not named_path(given[field]).is_file():
                flags = merge(flags, {field: str(self.folder / name), **others})
        for team, copy in opponent_files.copies_in(self.folder).items():
            if f"set.teams.{team}.policy" in given:  # even if it is still there, it may have been trained further
                flags = merge(flags, {f"set.teams.{team}.policy": str(copy)})
        return flags

    def against_copies(self, scenario: Scenario) -> Scenario:
        """The scenario, with the opponents that the run has copied in place of their originals."""
        return opponent_files.with_opponents(scenario, opponent_files.copies_in(self.folder))

    def _copy_opponents(self, scenario: Scenario) -> Scenario:
        """Returns the scenario as its file names them."""
        files = opponent_files.originals(scenario)
        names = {team: f"{opponent_files.PREFIX}{team}{file.suffix.lower()}" for team, file in files.items()}
        contents = {names[team]: file.read_bytes() for team, file in files.items()}
        for leftover in opponent_files.copies_in(self.folder).values():  # of a start that was cut short
            leftover.unlink()
        self.unpack(contents)
        return opponent_files.with_opponents(scenario, names)

    def extend(self, steps: int, flags: dict[str, Any]) -> None:
        """Make `steps` the run's length, if it was shorter."""
        recipe = self.recipe()
        if steps > recipe.steps:
            record = self.record
            record["finished"] = False
            if "steps" in flags:
                record["flags"]["steps"] = steps  # so that a later `--resume` need not say it
            self.write_record(record)
            self._write_recipe(recipe.model_copy(update={"steps": steps}))

    def _write_recipe(self, recipe: Recipe) -> None:
        document = recipe.model_copy(update={"scenario": SCENARIO, "set": {}}).document()
        write_text(self.folder / RECIPE, tomli_w.dumps(document))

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
                leftover.unlink(missing_ok=True)
            yield
        finally:
            lock.release()

    def pack(self) -> dict[str, bytes]:
        """The run's files, to travel to or from a worker. The checkpoint and the record vouch for the rest."""
        paths = [path for path in self.folder.rglob("*") if path.is_file() and not path.name.startswith(".")]
        paths.sort(key=lambda path: (path.name == RECORD, path.name == CHECKPOINT))  # so they are written last
        return {path.relative_to(self.folder).as_posix(): path.read_bytes() for path in paths}

    def unpack(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            write_bytes(self.folder / name, content)


def _storable(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that JSON can hold. Python callers give the others again when they resume."""
    kept = {}
    for key, value in flags.items():
        plain = _storable(value) if isinstance(value, dict) else value
        with suppress(TypeError, ValueError):
            kept[key] = json.loads(json.dumps(plain, allow_nan=False, default=os.fspath))
    return kept
