"""Writing a run's folder. Every file in it is replaced whole, so a run that is cut short is never broken."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import tomli_w

from steer_gym._errors import SteerGymError, require
from steer_gym._files import write_bytes, write_json, write_text
from steer_gym._fingerprint import fingerprint
from steer_gym._version import versions
from steer_gym.learning import recipe as recipes
from steer_gym.learning.recipe import Recipe
from steer_gym.learning.scoring.objective import objective_of
from steer_gym.learning.storage import copies
from steer_gym.policies.run_folder import CHECKPOINT, FORMAT, MAP, POOL, RECIPE, RECORD, RECORDING, SCENARIO, RunFolder
from steer_gym.scenario import Scenario, load_scenario, save_scenario
from steer_gym.scenario import loading as scenario_files

LOCK = ".lock"
BEGUN = ".begun"  # marks a folder that holds only the first files of a run; the lock's file may not outlast the lock


def preset_digest(scenario: Scenario) -> str:
    """It differs once an upgrade has changed the preset, or the fields that scenarios have."""
    return hashlib.sha256(load_scenario(scenario.preset).model_dump_json().encode()).hexdigest()[:16]


def task_fingerprint(scenario: Scenario) -> str:
    """Of a task from a script or a notebook. One from a module is compared with its copy."""
    if scenario.own_task is None or copies.task_sources(scenario):
        return ""
    return fingerprint(scenario.own_task, ("start", "reset", "reward", "outcome", "observe"))


class RunWriter(RunFolder):
    def recipe(self) -> Recipe:
        path = self.folder / RECIPE
        fields = {key: value for key, value in recipes.FORMAT.read(path).items() if key not in ("scenario", "set")}
        return Recipe.parse(fields, str(path))

    def scenario(self) -> Scenario:
        return load_scenario(self.folder / SCENARIO)

    def against_copies(self, scenario: Scenario) -> Scenario:
        """The scenario, with the opponents that the run has copied in place of their originals."""
        return copies.with_opponents(scenario, copies.opponent_copies(self.folder))

    def check_empty(self, allowed: Collection[str] = ()) -> None:
        contents = {path.name for path in self.folder.iterdir()} if self.folder.is_dir() else set()
        others = [name for name in contents if name not in allowed and not name.startswith(".")]
        if self.folder.is_file() or (others and BEGUN not in contents):
            raise SteerGymError(f"{self.folder} is not empty. Choose a new folder for the run.")

    def create(self, recipe: Recipe, scenario: Scenario, flags: list[str]) -> None:
        """The record comes last, as it is what makes the folder a run."""
        write_bytes(self.folder / BEGUN, b"")
        for team in copies.each_team(scenario):
            self.unpack({name: file.read_bytes() for name, file in copies.task_sources(team).items()})
        if recipe.self_play:
            (self.folder / POOL).mkdir(exist_ok=True)
        save_scenario(self._with_files_copied(scenario), self.folder / SCENARIO)
        self._write_recipe(recipe)
        self.write_record(
            {
                "steps": 0,
                "cpu_seconds": 0.0,
                "finished": False,
                "best": None,
                "history": [],
                "objective": objective_of(scenario).metric,
                "versions": versions("stable-baselines3", "sb3-contrib", "torch"),
                "flags": flags,
                "preset_digest": preset_digest(scenario),
                "task_fingerprint": task_fingerprint(scenario),
            }
        )
        (self.folder / BEGUN).unlink()

    def extend(self, steps: int, flags: list[str]) -> None:
        """Make `steps` the run's length, if it was shorter."""
        recipe, record = self.recipe(), self.record
        if steps > recipe.steps:
            self.write_record(record | {"finished": False, "flags": sorted({*record["flags"], *{"steps"} & {*flags}})})
            self._write_recipe(recipe.model_copy(update={"steps": steps}))

    def write_record(self, record: dict[str, Any]) -> None:
        write_json(self.folder / RECORD, {"version": FORMAT.version, **record})

    def write_parent_scenario(self, scenario: Scenario) -> None:
        """Give the folder of self-play that holds this side a scenario file, as every other run has."""
        fields = {
            "version": scenario_files.FORMAT.version,
            "extends": f"{self.folder.name}/{SCENARIO}",
            "name": scenario.name,
            "description": scenario.description,
        }
        write_text(self.folder.parent / SCENARIO, tomli_w.dumps(fields))

    def _write_recipe(self, recipe: Recipe) -> None:
        document = {"version": recipes.FORMAT.version, "scenario": SCENARIO, **recipe.model_dump(mode="json")}
        write_text(self.folder / RECIPE, tomli_w.dumps(document))

    def _with_files_copied(self, scenario: Scenario) -> Scenario:
        """Copy the opponents, the recording and the map, and return the scenario that names the copies."""
        files = copies.opponent_files(scenario)
        names = {team: f"{copies.OPPONENT}{team}{file.suffix.lower()}" for team, file in files.items()}
        contents = {names[team]: file.read_bytes() for team, file in files.items()}
        for leftover in copies.opponent_copies(self.folder).values():  # of a start that was cut short
            leftover.unlink()
        self.unpack(contents)
        scenario = copies.with_opponents(scenario, names)
        if scenario.recording is not None:
            write_text(self.folder / RECORDING, scenario.recording.to_csv())
            obstacles = scenario.obstacles.model_copy(update={"recording": RECORDING, "fps": 0.0})
            scenario = scenario.model_copy(update={"obstacles": obstacles})
        if scenario.map is not None:
            scenario.map.save(self.folder / MAP)
            world = scenario.world.model_copy(update={"map": MAP, "resolution": "auto", "solid": "auto"})
            scenario = scenario.model_copy(update={"world": world})
        return scenario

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
