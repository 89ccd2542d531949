"""`steer_gym.train`, and the run that it returns."""

import os
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any, Self, overload

from steer_gym._errors import SteerGymError, suggest
from steer_gym._files import named_path
from steer_gym.evaluation import Result
from steer_gym.evaluation.opponents import name_of
from steer_gym.evaluation.workers import open_executor
from steer_gym.learning.pipeline import train_and_compare
from steer_gym.learning.planning import Job, check_folder, plan_runs
from steer_gym.learning.recipe import Recipe
from steer_gym.learning.recipe.request import RECIPE_KEYS, Request
from steer_gym.learning.reporting.progress import Bars
from steer_gym.learning.reporting.remarks import describe_best
from steer_gym.learning.sb3.hardware import Hardware
from steer_gym.learning.storage.resuming import runs_in, with_first_flags
from steer_gym.policies.sb3_files import trusting
from steer_gym.scenario import Scenario, ScenarioSource
from steer_gym.scenario.settings import merge

Folder = str | os.PathLike[str]


class Run:
    """A training run. It stands for its folder as a path, and for its best checkpoint as a policy.

    After self-play it is a policy for every team, and its other attributes describe the team in play.
    """

    def __init__(self, team: str, sides: dict[str, Job], results: dict[str, Result]) -> None:
        self._sides = sides
        self._results = results
        self._files = sides[team].run
        self.scenario = self._files.against_copies(sides[team].scenario)  # as it was trained on

    @property
    def folder(self) -> Path:
        return self._files.folder.parent if len(self._sides) > 1 else self._files.folder

    @property
    def result(self) -> Result:
        """The comparison with the scripted policies on test episodes."""
        return self._results[self.scenario.team]

    @property
    def imitation_steps(self) -> int:
        """Those in which it copied its teacher. They come before all others, and `steps` does not count them."""
        return self._files.recipe().imitation_steps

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
        return Run(name, self._sides, self._results)

    def extend(
        self,
        steps: int,
        *,
        jobs: int = 1,
        cluster: str | None = None,
        progress: bool = True,
        threads: int = 1,
        device: str = "cpu",
        trust: bool = False,
    ) -> Self:
        """Train for this many steps more, from the last checkpoint."""
        if not (isinstance(steps, Real) and steps >= 1 and steps % 1 == 0):  # 1e6 is a common way to write it
            raise SteerGymError(f"steps must be a whole number from 1, not {steps!r}.")
        hardware = Hardware(_plain(threads), device)
        hardware.check()
        runs = [job.run for job in self._sides.values()]
        longer = {"steps": max(max(run.recipe().steps, run.record["steps"]) for run in runs) + int(steps)}
        plan = {}
        for team, job in self._sides.items():
            recipe = Recipe.parse(job.run.recipe().model_dump() | longer, str(self.folder))
            plan[team] = [job._replace(recipe=recipe, is_new=False)]
            check_folder(*plan[team])
        request = Request(str(self.folder), self.scenario, flags=longer)
        with trusting(trust), open_executor(jobs, cluster) as executor:
            self._results.update(train_and_compare(plan, request, self.folder, hardware, executor, Bars(progress))[1])
        return self

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        best = describe_best(self.best, self._files.recipe(), self.scenario)
        return f"<Run in {self.folder}: {self.steps:,} steps, {best}>"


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
    trust: bool = False,
    **settings: Any,
) -> Run | list[Run]:
    """Train a policy with Stable-Baselines3 in the folder `out`, and compare it with the baselines.

    `scenario` may also be a recipe file. Other keywords are a recipe's fields, such as `learning_rate`, or the
    scenario's sections. Several seeds give a list of runs, which `jobs` processes or a `cluster` train at once.
    What is left out is chosen: on a map, PPO fine-tunes `hybrid` if that fits. With `plain`, it learns from scratch.
    Each run trains on `threads` threads, and on torch's `device`.
    With `resume`, a run goes on from its last checkpoint, and more `steps` extend it.
    With `self_play`, every team is trained, in turn, for `steps` each. Otherwise only the one that `team` names is.
    With `trust`, a checkpoint, a teacher or an opponent in an SB3 `.zip` may run code of its own.
    """
    if not isinstance(out, str | os.PathLike):
        raise SteerGymError(f"The second argument, out, is the run's folder, not {out!r}.")
    folder = named_path(os.fspath(out))
    seeds: Any = [seed] if seed is not None and not isinstance(seed, Iterable) else seed
    seeds = None if seeds is None else list(map(_plain, seeds))
    named = {"algorithm": algo, "steps": steps, "seeds": seeds, "self_play": self_play, "plain": plain or None}
    fields, teacher = _recipe_fields(settings)
    request = Request.of(scenario, fields | {key: _plain(value) for key, value in named.items() if value is not None})
    hardware, bars = Hardware(_plain(threads), device), Bars(progress)
    hardware.check()
    if resume and (earlier := runs_in(folder)):
        request = with_first_flags(request, folder, earlier)
    elif resume:
        bars.note(f"{folder} holds no run to resume, so a new one starts there.")
    with trusting(trust), open_executor(jobs, cluster) as executor:
        plan = plan_runs(request, folder, resume, teacher)
        plan, results = train_and_compare(plan, request, folder, hardware, executor, bars)
    matches = zip(*plan.values(), strict=True)
    runs = [Run(next(iter(plan)), dict(zip(plan, match, strict=True)), dict(results)) for match in matches]
    return runs if isinstance(seed, Iterable) or len(runs) > 1 else runs[0]


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's, which a recipe can hold."""
    return value.item() if hasattr(value, "item") else value


def _recipe_fields(settings: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """Keywords as a recipe's fields, with sections under `set`; and the teacher, if it was given as an object."""
    fields: dict[str, Any] = {}
    for key, value in merge({}, settings).items():
        if key in RECIPE_KEYS - {"scenario"}:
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
