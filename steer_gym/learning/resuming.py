"""Whether a folder can take a new run or go on with its own, and what that run began with."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from steer_gym._errors import SteerGymError
from steer_gym.learning import opponent_files
from steer_gym.learning.checkpoint import read_progress
from steer_gym.learning.recipe import Recipe
from steer_gym.learning.run_files import LOCK, RunFiles, task_modules
from steer_gym.maps import OccupancyMap, read_map
from steer_gym.policies.run_folder import (
    CHECKPOINT,
    MAP,
    MODEL,
    POOL,
    RECIPE,
    RECORDING,
    SCENARIO,
)
from steer_gym.scenario import Scenario
from steer_gym.scenario import loading as scenario_files
from steer_gym.scenario.recording_reader import read_recording
from steer_gym.scenario.saving import stored_fields
from steer_gym.scenario.settings import flatten, merge
from steer_gym.scenario.task import ONLY_IN_PYTHON

GO_ON = "Add {} to go on with it, or choose another folder."
# What may differ when a run goes on: names, where its files lie, which episodes test it, and its length.
INESSENTIAL = ("version", "name", "description", "obstacles.recording", "obstacles.fps", "world.resolution", "steps")


def remembered(folder: Path, side: str = "") -> tuple[dict[str, Any], dict[str, Any]]:
    """The flags and the defaults that the runs in `folder` began with, or nothing if it has none.

    So `--resume` need not repeat the flags, and works after an upgrade has changed the defaults.
    In self-play, they are those of `side`, or else of any.
    """
    homes = [RunFiles(folder)]
    if not (homes[0].exists or homes[0].sides):
        homes = [RunFiles(path) for path in sorted(folder.glob("seed-*"))]
    runs = [home for home in homes if home.exists]
    runs += [run for home in homes for name, run in home.sides.items() if side in ("", name)]
    if not runs:
        return {}, {}
    longest = max(runs, key=lambda run: run.recipe().steps)  # one seed may have been extended alone
    defaults = {"steps", "num_envs", "learning_rate", "network", "hyperparameters", "validation"}
    return longest.flags(), longest.recipe().model_dump(include=defaults | {"warm_start", "reward_scale", "curriculum"})


def check_folder(run: RunFiles, recipe: Recipe, scenario: Scenario, resume: bool) -> None:
    """Refuse to train in this folder if that would overwrite anything, or continue a different run."""
    if not run.exists and run.sides:
        raise SteerGymError(f"{run.folder} already holds self-play. {GO_ON.format('--self-play --resume')}")
    if not run.exists:
        _check_empty(run)
    elif not resume:
        folder = run.folder.parent if recipe.self_play else run.folder
        raise SteerGymError(f"{folder} already holds a run. {GO_ON.format('--resume (in Python, resume=True)')}")
    else:
        _check_settings(run, recipe, scenario)
        _check_task_modules(run, scenario)
        _check_checkpoint(run)


def side_in(run: RunFiles, scenario: Scenario) -> RunFiles:
    """The run of the team in play, inside a folder of self-play."""
    if run.exists:
        is_side = run.recipe().self_play
        held = f"one side of the self-play in {run.folder.parent}" if is_side else "a run without self-play"
        raise SteerGymError(f"{run.folder} holds {held}. Choose {'that' if is_side else 'another'} folder.")
    if not run.sides:
        _check_empty(run, scenario.teams)
    return RunFiles(run.folder / scenario.team)


def _check_empty(run: RunFiles, allowed: Collection[str] = ()) -> None:
    contents = {path.name for path in run.folder.iterdir()} if run.folder.is_dir() else set()
    # A run that was cut short while it was being created has left its lock, and some of its first files.
    copies = {name for name in contents if re.fullmatch(rf".+\.py|map-\w+\.png|{opponent_files.PREFIX}.+", name)}
    ours = {LOCK, RECIPE, SCENARIO, RECORDING, MAP, POOL, *copies} if LOCK in contents else set(allowed)
    if run.folder.is_file() or any(name not in ours and not name.startswith(".") for name in contents):
        raise SteerGymError(f"{run.folder} is not empty. Choose a new folder for the run.")


def _check_settings(run: RunFiles, recipe: Recipe, scenario: Scenario) -> None:
    first_recipe = run.recipe()
    document = scenario_files.FORMAT.read(run.folder / SCENARIO)
    copied = run.folder / RECORDING
    grid = read_map(run.folder / MAP) if (run.folder / MAP).is_file() else None
    stored = _essentials(first_recipe, document, read_recording(str(copied)) if copied.is_file() else None, grid)
    asked = _essentials(recipe, stored_fields(scenario), scenario.recording, scenario.map)
    copies = opponent_files.copies_in(run.folder)
    for name, file in opponent_files.originals(scenario).items():
        key = f"teams.{name}.policy"
        if name in copies and opponent_files.digest(file) != opponent_files.digest(copies[name]):
            raise SteerGymError(
                f"{run.folder} was started against another policy than {file} now holds. "
                f"To go on against its own copy, set {key} to {copies[name]}."
            )
        if name in copies:
            asked[key] = stored[key]
    for key in sorted(stored.keys() | asked.keys(), key=lambda key: (key != "team", key)):
        if stored.get(key) != asked.get(key):
            raise SteerGymError(
                f"{run.folder} was started with {key} = {stored.get(key)!r}, not {asked.get(key)!r}. "
                "Other settings need a new folder."
            )
    if recipe.steps < first_recipe.steps:
        raise SteerGymError(
            f"{run.folder} has steps = {first_recipe.steps}, not {recipe.steps}. "
            "A run can be extended, but not shortened."
        )


def _check_task_modules(run: RunFiles, scenario: Scenario) -> None:
    """The run would train on the edited task, while its folder went on showing the first."""
    for file in task_modules(scenario):
        copy = run.folder / file.name
        if copy.is_file() and copy.read_bytes() != file.read_bytes():
            raise SteerGymError(
                f"{file} has changed since {run.folder} was started. Start a new run, or if the task is still the "
                f"same, copy the file over {copy}."
            )


def _check_checkpoint(run: RunFiles) -> None:
    """Going on from a checkpoint that never saw the best weights would overwrite them."""
    best = run.record["best"]
    path = run.folder / CHECKPOINT
    if best is None or (path.is_file() and best in read_progress(path).history):
        return
    problem = "is older than the run's best weights" if path.is_file() else "is missing"
    raise SteerGymError(
        f"{path} {problem}, so the run cannot go on. To go on from its best weights, copy {MODEL} to "
        f"{CHECKPOINT}; or start a new run with this one as warm_start.teacher."
    )


def _essentials(
    recipe: Recipe, scenario_document: dict[str, Any], recording: Any, grid: OccupancyMap | None
) -> dict[str, Any]:
    """What must stay the same for a run to be the same run, by dotted name."""
    fields = merge(Scenario().model_dump(mode="json"), scenario_document)  # a file may leave out defaults
    fields |= recipe.model_dump(mode="json", exclude={"scenario", "set"})  # its `seeds` replaces the scenario's
    essentials = {key: value for key, value in flatten(fields) if key not in INESSENTIAL}
    for key in essentials:
        if re.fullmatch(r"(teams\.[^.]+\.)?task\.type", key):  # only the class counts
            essentials[key] = re.findall(r"\w+", essentials[key].removesuffix(ONLY_IN_PYTHON))[-1:]
    essentials.pop(f"teams.{fields['team']}.policy", None)  # the network takes its place
    essentials["recording"] = None if recording is None else recording.digest
    essentials["world.map"] = essentials["world.map"] if grid is None else f"the map with digest {grid.digest[:16]}"
    essentials["warm_start.teacher"] = Path(recipe.warm_start.teacher).name
    return essentials
