"""`steer_gym.train`, and the run that it returns."""

import os
import warnings
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, Self, overload

from steer_gym._errors import SteerGymError, suggest
from steer_gym._files import named_path
from steer_gym.evaluation import Result
from steer_gym.evaluation.opponents import name_of
from steer_gym.learning.choosing import PLAIN, leaves_choices, network_for
from steer_gym.learning.hardware import Hardware
from steer_gym.learning.pipeline import describe_best, train_and_compare
from steer_gym.learning.recipe import RECIPE_KEYS, Recipe, is_recipe_file, load_recipe
from steer_gym.learning.resuming import remembered
from steer_gym.learning.run_files import RunFiles
from steer_gym.learning.training import plan_runs
from steer_gym.scenario import Scenario, ScenarioSource
from steer_gym.scenario.settings import flatten, merge

Folder = str | os.PathLike[str]


class _Trained(NamedTuple):
    files: RunFiles
    scenario: Scenario
    result: Result


class Run:
    """A training run. It stands for its folder as a path, and for its best checkpoint as a policy.

    After self-play it is a policy for every team, and its other attributes describe the team in play.
    """

    def __init__(
        self, files: RunFiles, scenario: Scenario, result: Result, sides: dict[str, _Trained] | None = None
    ) -> None:
        self._files = files
        self._sides = sides or {scenario.team: _Trained(files, scenario, result)}
        self.scenario = scenario  # as it was trained on
        self.result = result  # the comparison with the baselines on test episodes

    @property
    def folder(self) -> Path:
        return self._files.folder.parent if len(self._sides) > 1 else self._files.folder

    @property
    def steps(self) -> int:
        """How many have been trained."""
        return self._files.record["steps"]

    @property
    def history(self) -> list[dict[str, Any]]:
        """Each validation's `steps`, `cpu_seconds`, `success_rate` and `mean_reward`."""
        return self._files.record["history"]

    @property
    def best(self) -> dict[str, Any]:
        """The validation whose weights the run keeps."""
        return self._files.record["best"]

    def of_team(self, name: str) -> "Run":
        """The same run of self-play, with another team in play."""
        if name not in self._sides:
            hint = suggest(name, self._sides) if self.scenario.teams else "Its scenario has no teams."
            raise SteerGymError(f"{self.folder} did not train a team '{name}'. {hint}")
        return Run(*self._sides[name], self._sides)

    def extend(
        self,
        steps: int,
        *,
        jobs: int = 1,
        cluster: str | None = None,
        progress: bool = True,
        threads: int = 1,
        device: str = "cpu",
    ) -> Self:
        """Train for this many steps more, from the last checkpoint."""
        if not (isinstance(steps, Real) and steps >= 1 and steps % 1 == 0):  # 1e6 is a common way to write it
            raise SteerGymError(f"steps must be a whole number from 1, not {steps!r}.")
        sides = self._sides.values()
        length = max(max(side.files.recipe().steps, side.files.record["steps"]) for side in sides) + int(steps)
        plans = []
        for files, scenario, _ in sides:
            recipe = Recipe.parse(files.recipe().model_dump() | {"steps": length}, str(self.folder))
            plans.append(
                plan_runs(recipe, files.against_copies(scenario), self.folder, True, hardware=Hardware(threads, device))
            )
        results = train_and_compare(plans, self.folder, {"steps": length}, jobs, cluster, progress)
        self._sides.update({name: side._replace(result=results[name]) for name, side in self._sides.items()})
        self.result = results[self.scenario.team]
        return self

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run in {self.folder}: {self.steps:,} steps, {describe_best(self._files, self.scenario)}>"


@overload
def train(scenario: ScenarioSource, out: Folder, *, seed: int | None = None, **options: Any) -> Run: ...
@overload
def train(scenario: ScenarioSource, out: Folder, *, seed: Iterable[int], **options: Any) -> list[Run]: ...
def train(
    scenario: ScenarioSource,
    out: Folder,
    *,
    steps: int | None = None,
    seed: int | Iterable[int] | None = None,
    algo: str | None = None,
    resume: bool = False,
    self_play: bool | None = None,
    jobs: int = 1,
    cluster: str | None = None,
    progress: bool = True,
    plain: bool = False,
    threads: int = 1,
    device: str = "cpu",
    **settings: Any,
) -> Run | list[Run]:
    """Train a policy with Stable-Baselines3 in the folder `out`, and compare it with the baselines.

    `scenario` may also be a recipe file. Other keywords are a recipe's fields, such as `learning_rate`, or the
    scenario's sections. Several seeds give a list of runs, which `jobs` processes or a `cluster` train at once.
    Without a recipe or a `network`, PPO gets a network that suits the sensor, and first imitates the best scripted
    policy. With `plain`, it gets neither. Each run trains on `threads` threads, and on torch's `device`.
    With `resume`, a run goes on from its last checkpoint, and more `steps` extend it.
    With `self_play`, every team is trained, in turn, for `steps` each. Otherwise only the one that `team` names is.
    """
    folder = named_path(os.fspath(out))
    seeds: Any = [seed] if seed is not None and not isinstance(seed, Iterable) else seed
    seeds = None if seeds is None else list(map(_plain, seeds))
    given = {"algorithm": algo, "steps": steps, "seeds": seeds, "self_play": self_play}
    fields, teacher = _recipe_fields(settings)
    asked = merge(fields, {key: _plain(value) for key, value in given.items() if value is not None})
    if plain and is_recipe_file(scenario):
        raise SteerGymError(f"{scenario} is a recipe, which sets the network and the warm start itself. Drop --plain.")
    asked = merge(PLAIN, asked) if plain else asked
    old_flags, old_defaults = remembered(folder) if resume else ({}, {})
    flags = merge(old_flags, asked)
    is_automatic = leaves_choices(flags) and not is_recipe_file(scenario) and not old_defaults

    def settle(side: str) -> tuple[Recipe, Scenario]:
        side_flags, side_defaults = remembered(folder, side) if resume else ({}, {})
        changes = merge(side_flags or old_flags, asked)
        if is_automatic:
            changes["network"] = network_for(load_recipe(scenario, changes, side=side)[1])
        return load_recipe(scenario, changes, side_defaults, side)

    recipe, world = settle("")
    _warn_if_outranked(asked, recipe)
    settled = [(recipe, world)]
    if recipe.self_play:
        settled = [settle(name) for name in sorted(world.teams, key=lambda name: name != world.team)]
    plans = [plan_runs(*each, folder, resume, teacher, Hardware(_plain(threads), device)) for each in settled]
    if resume and not old_defaults:
        warnings.warn(f"{folder} holds no run to resume, so a new one starts there.", stacklevel=2)
    results = train_and_compare(plans, folder, flags, jobs, cluster, progress, is_automatic)
    runs = []
    for match in zip(*(plan.sides for plan in plans), strict=True):
        sides = {}
        for side in match:
            team = side.scenario.team
            sides[team] = _Trained(side.run, side.run.against_copies(side.scenario), results[team])
        runs.append(Run(*sides[world.team], sides))
    return runs if isinstance(seed, Iterable) or len(runs) > 1 else runs[0]


def _warn_if_outranked(asked: dict[str, Any], recipe: Recipe) -> None:
    """A stage that lasts to the end would silently keep a changed setting out of training."""
    lasting = {field for stage in recipe.curriculum if stage.until == 1 for field, _ in flatten(stage.set)}
    fields = [field for field, _ in flatten(asked.get("set", {})) if field in lasting]
    if fields and "curriculum" not in asked:
        warnings.warn(
            f"The recipe's curriculum sets {', '.join(fields)} until the end of training, so your value holds only in "
            "validation. To train with it, change that stage in a copy of the recipe.",
            stacklevel=3,
        )


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's, which a run's record can hold."""
    return value.item() if hasattr(value, "item") else value


def _recipe_fields(settings: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """Keywords as a recipe's fields, with sections under `set`; and the teacher, if it was given as an object."""
    fields: dict[str, Any] = {}
    for key, value in merge({}, settings).items():
        if key in RECIPE_KEYS:
            fields = merge(fields, {key: value})
        elif key == "seeds" and not isinstance(value, dict):
            raise SteerGymError("Give the seeds of training as seed=[...]. seeds is the scenario's section.")
        elif key in Scenario.model_fields:
            fields = merge(fields, {"set": {key: value}})
        else:
            known = ["seed", "algo", "resume", *sorted(RECIPE_KEYS), *Scenario.model_fields]
            raise SteerGymError(f"train takes no '{key}'. {suggest(key, known)}")
    warm_start = fields.get("warm_start")
    if not isinstance(warm_start, dict) or isinstance(warm_start.get("teacher", ""), str):
        return fields, None
    teacher = warm_start["teacher"]
    warm_start["teacher"] = name_of(teacher)
    return fields, teacher
