"""Going on with a run. Its own recipe and scenario decide what is trained; a request is only checked against them."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from steer_gym._errors import SteerGymError
from steer_gym._files import named_path
from steer_gym._fingerprint import is_edited
from steer_gym._importing import import_object
from steer_gym.learning.recipe import Recipe, Request
from steer_gym.learning.recipe.choosing import yielding_to_flags
from steer_gym.learning.storage import copies
from steer_gym.learning.storage.checkpoint import read_progress
from steer_gym.learning.storage.writer import RunWriter, preset_digest, task_fingerprint
from steer_gym.policies.loading import BUILT_IN
from steer_gym.policies.run_folder import CHECKPOINT, MODEL, RECIPE, SCENARIO
from steer_gym.scenario import Scenario, load_scenario
from steer_gym.scenario.settings import flatten, merge
from steer_gym.scenario.task import ONLY_IN_PYTHON
from steer_gym.scenario.teams import SECTIONS, full_name

# A field that names a file, and the fields with which that file is read.
READ_WITH = {"world.map": ("world.resolution", "world.solid"), "obstacles.recording": ("obstacles.fps",)}
INESSENTIAL = ("name", "description", "seeds.test", "seeds.test_episodes", *sum(READ_WITH.values(), ()))


def runs_in(folder: Path) -> list[RunWriter]:
    """Those of every seed and side. The first shows best how the command was given."""
    runs = []
    for home in (RunWriter(path) for path in (folder, *sorted(folder.glob("seed-*")))):
        sides, shared = home.sides, home.folder / SCENARIO
        in_play = load_scenario(shared).team if sides and shared.is_file() else ""
        runs += [home] if home.exists else [sides[name] for name in sorted(sides, key=lambda name: name != in_play)]
    return runs


def with_first_flags(request: Request, folder: Path, runs: list[RunWriter]) -> Request:
    """The request, with the flags that began these runs, so that they need not be given again."""
    run = runs[0]
    recipe = run.recipe().model_dump(mode="json")
    recipe["steps"] = max(each.recipe().steps for each in runs)  # one seed may have been extended alone
    # Each seed's folder is made before any run, so none is missed after a kill.
    seeds = [int(path.name[5:]) for path in folder.glob("seed-*") if re.fullmatch(r"seed-\d+", path.name)]
    recipe["seeds"] = sorted(seeds) or recipe["seeds"]
    stored = dict(flatten({**recipe, "set": run.scenario().model_dump(mode="json")}))
    first = {name: stored[name] for name in run.record["flags"] if name in stored}
    again = dict(flatten(request.flags))
    for field, partners in READ_WITH.items():
        together = {f"set.{each}" for each in (field, *partners)}
        name, copy = again.get(f"set.{field}"), stored[f"set.{field}"]
        has_gone = "." in str(name) and "." in copy and not named_path(str(name)).exists()
        if has_gone or (name is None and first.keys() & together):
            again |= {each: stored[each] for each in together}
    return dataclasses.replace(request, flags=merge({}, first | again))


def resumed(run: RunWriter, request: Request, given: Scenario, team: str) -> tuple[Recipe, Scenario]:
    """What the run goes on with. `given` is the request's scenario, and `team` the one that this run trains."""
    stored = run.scenario()
    _check_scenario(run, stored, given.of_team(team), request, given.team)
    recipe = _checked_recipe(run, request, given.team, team)
    _check_task(run, given.of_team(team))
    return recipe, load_scenario(stored, **dict(_from_the_caller(given)))


def check_checkpoint(run: RunWriter) -> None:
    """Going on from a checkpoint that never saw the best weights would overwrite them."""
    best = run.record["best"]
    path = run.folder / CHECKPOINT
    if best is None or (path.is_file() and best in read_progress(path).checks):
        return
    problem = "is older than the run's best weights" if path.is_file() else "is missing"
    raise SteerGymError(
        f"{path} {problem}, so the run cannot go on. To go on from its best weights, copy {MODEL} to "
        f"{CHECKPOINT}; or start a new run with this one as warm_start.teacher."
    )


def _from_the_caller(given: Scenario) -> Iterator[tuple[str, Any]]:
    """The test episodes, and all code: a file cannot hold objects, and a downloaded run must not bring its own."""
    yield "seeds", given.seeds.model_dump()
    for each in copies.each_team(given):
        if source := each.task.type:
            found = import_object(source, each.task_folder) if isinstance(source, str) else source
            yield full_name("task", each.team), {"type": found, "options": dict(each.task.options)}
    for name, team in given.teams.items():
        if not isinstance(team.policy, str):
            yield f"teams.{name}.policy", team.policy


def _checked_recipe(run: RunWriter, request: Request, in_play: str, team: str) -> Recipe:
    recipe = run.recipe()
    stored = dict(flatten(recipe.model_dump(mode="json")))
    asked = dict(flatten(to_jsonable_python(request.fields, fallback=repr)))
    for table in (stored, asked):
        for key in table.keys() & {"warm_start.teacher", "warm_start.network"}:  # perhaps named from another folder
            table[key] = Path(str(table[key]).removeprefix(BUILT_IN)).name
    _refuse_differences(run, stored, asked, asked.keys() - {"steps", "seeds", "curriculum"})
    again = Recipe.parse(merge(recipe.model_dump(), request.fields), request.name)
    curriculum = yielding_to_flags(again, request, in_play, team)
    if recipe.curriculum not in (curriculum, again.curriculum):
        _refuse_differences(run, stored, {"curriculum": to_jsonable_python(curriculum)}, {"curriculum"})
    if "seeds" in request.fields and recipe.seeds[0] not in again.seeds:
        _refuse_differences(run, stored, asked, {"seeds"})
    if again.steps < recipe.steps:
        raise SteerGymError(
            f"{run.folder} has steps = {recipe.steps}, not {again.steps}. A run can be extended, but not shortened."
        )
    return recipe.model_copy(update={"steps": again.steps})


def _check_scenario(run: RunWriter, first: Scenario, given: Scenario, request: Request, in_play: str) -> None:
    stored, asked = _essentials(first), _essentials(given)
    names = stored.keys() | asked.keys()
    if run.record["preset_digest"] != preset_digest(first):
        # An upgrade may have changed the preset, so only what the user has stated counts.
        preset = _essentials(load_scenario(given.preset))
        stated = {full_name(name, in_play) for name, _ in flatten(request.changes)} | {"preset", "team"}
        names = {name for name in names if name in stated or name.endswith(("task.type", ".policy"))}
        names |= {name for name in asked if asked[name] != preset.get(name)}
    files = copies.opponent_files(given)
    for team, copy in copies.opponent_copies(run.folder).items():
        field = f"teams.{team}.policy"
        if team in files and files[team].read_bytes() != copy.read_bytes():
            raise SteerGymError(
                f"{run.folder} was started against another policy than {files[team]} now holds. "
                f"To go on against its own copy, set {field} to {copy}."
            )
        if team in files or team in copies.lost_opponents(given):
            names.discard(field)
    _refuse_differences(run, stored, asked, names)


def _refuse_differences(run: RunWriter, stored: Mapping[str, Any], asked: Mapping[str, Any], names: set[str]) -> None:
    for name in sorted(names, key=lambda name: (name not in ("preset", "team"), name)):
        if stored.get(name) != asked.get(name):
            raise SteerGymError(
                f"{run.folder} was started with {name} = {stored.get(name)!r}, not {asked.get(name)!r}. Other "
                f"settings need a new folder. To go on with its own, give {run.folder / RECIPE} as the scenario."
            )


def _check_task(run: RunWriter, given: Scenario) -> None:
    """The run would train on the edited task, while its folder and its history showed the first."""
    for team in copies.each_team(given):
        for name, file in copies.task_sources(team).items():
            copy = run.folder / name
            if copy.is_file() and copy.read_bytes() != file.read_bytes():
                raise SteerGymError(
                    f"{file} has changed since {run.folder} was started. Start a new run, or if the task is still the "
                    f"same, copy the file over {copy}."
                )
    if is_edited(run.record["task_fingerprint"], task_fingerprint(given)):
        name = type(given.own_task).__name__
        raise SteerGymError(f"The code of {name} has changed since {run.folder} was started. Start a new run.")


def _essentials(scenario: Scenario) -> dict[str, Any]:
    """What must stay the same for a run to be the same run, by full name."""
    fields = scenario.model_dump(mode="json", exclude=set(SECTIONS) if scenario.teams else None)
    essentials = {name: value for name, value in flatten(fields) if name not in INESSENTIAL}
    for name in essentials:
        if re.fullmatch(r"(teams\.[^.]+\.)?task\.type", name):  # only the class counts
            essentials[name] = "".join(re.findall(r"\w+", essentials[name].removesuffix(ONLY_IN_PYTHON))[-1:])
    essentials.pop(f"teams.{scenario.team}.policy", None)  # the network takes its place
    if scenario.recording is not None:
        essentials["obstacles.recording"] = f"the recording with digest {scenario.recording.digest[:16]}"
    if scenario.map is not None:
        essentials["world.map"] = f"the map with digest {scenario.map.digest[:16]}"
    return essentials
