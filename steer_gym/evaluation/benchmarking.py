"""Several policies on each task of a suite."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from glob import escape
from pathlib import Path
from typing import Any

from steer_gym._errors import SteerGymError, suggest
from steer_gym._files import named_path
from steer_gym._presets import PRESETS
from steer_gym.evaluation import arguments
from steer_gym.evaluation.aggregate import aggregate_of
from steer_gym.evaluation.playing import Plan, play
from steer_gym.evaluation.result import Benchmark
from steer_gym.evaluation.result_data import Series
from steer_gym.evaluation.rollout import DEFAULT_NUM_ENVS
from steer_gym.policies.loading import BUILT_IN, POLICY_SUFFIXES, built_in_names, seeds_in, shipped_runs
from steer_gym.policies.run_folder import RunFolder
from steer_gym.scenario import Scenario, ScenarioSource, load_scenario

SUITE = ("PursuitHard", "PursuitLidar", "PursuitDelay", "Maze", "Rush", "SwapDense")


def benchmark(
    policies: Any,
    episodes: int | None = None,
    *,
    tasks: Sequence[ScenarioSource] = SUITE,
    validation: bool = False,
    jobs: int = 1,
    cluster: str | None = None,
    trust: bool = False,
) -> Benchmark:
    """Play each task's test episodes with each policy, and compare the others with the first.

    `policies` is as in `evaluate`. A folder may hold a policy for each task, under the task's name. In a dict by
    name, an entry may be a dict by task, and a list stands for the runs of several training seeds.
    `episodes` defaults to each task's own number. `validation` plays the validation episodes instead, for making
    choices. `jobs`, `cluster` and `trust` are those of `evaluate`.
    """
    tasks = [tasks] if isinstance(tasks, str | os.PathLike | Scenario) else tasks
    scenarios = [load_scenario(task) for task in tasks]
    names = [scenario.name for scenario in scenarios]
    if not names or len(set(names)) < len(names):
        raise SteerGymError(f"A benchmark needs one or more tasks, each with a name of its own, not {names}.")
    methods = arguments.name_policies(policies)
    for name, source in methods.items():
        for task in source if isinstance(source, Mapping) else ():
            if task not in (*names, *PRESETS):
                raise SteerGymError(f"{name} has a policy for '{task}', which is no task. {suggest(str(task), names)}")
    plans = [_plan(methods, scenario, episodes, validation) for scenario in scenarios]
    results = [
        replace(result, scenario_words=arguments.scenario_words(task, {}, result))
        for task, result in zip(tasks, play(plans, DEFAULT_NUM_ENVS, jobs, cluster, trust), strict=True)
    ]
    series = Series(("task",), [(name,) for name in names], results, tuple(methods)).paired()
    return Benchmark(series, aggregate_of(series))


def _plan(methods: Mapping[str, Any], scenario: Scenario, episodes: int | None, validation: bool) -> Plan:
    seeds = arguments.seeds_of(scenario, episodes, scenario.seeds.validation if validation else None)
    plan = Plan(scenario, seeds, {}, {})
    for name, source in methods.items():
        runs = _runs(name, source, scenario)
        if len(runs) == 1:
            (plan.sources[name],) = runs.values()
        else:
            plan.sources |= runs
            plan.groups[name] = tuple(runs)
    return plan


def _runs(name: str, source: Any, scenario: Scenario) -> dict[str, Any]:
    """A method's runs for one task. A run's name has the task's in it, unless the same run serves every task."""
    task = scenario.name
    missing = SteerGymError(f"{name} has no policy for {task}.")
    if isinstance(source, Mapping):
        return _runs(f"{name}/{task}", source.get(task, missing), scenario)
    if isinstance(source, list | tuple):
        return {f"{name}/{index}": run for index, run in enumerate(source or [missing])}
    if isinstance(source, str) and source.removeprefix(BUILT_IN) in built_in_names(scenario):
        if not source.startswith(BUILT_IN) and Path(source).is_dir() and any(Path(source).glob(f"{escape(task)}*")):
            raise SteerGymError(
                f"'{source}' is both a built-in policy and a folder. Write ./{source} or {BUILT_IN}{source}."
            )
        shipped = {f"{name}/{task}/seed-{run['seed']}": run["file"] for run in shipped_runs(source, scenario)}
        return shipped if len(shipped) > 1 else {name: source}
    folder = named_path(os.fspath(source)) if isinstance(source, str | os.PathLike) else None
    if not (folder and folder.is_dir()) or RunFolder(folder).exists or RunFolder(folder).sides:
        return {name: source}
    if seeds := seeds_in(folder):
        return {f"{name}/{path.name}": path for path in seeds}
    return _runs(f"{name}/{task}", _entry(folder, task), scenario)


def _entry(folder: Path, task: str) -> Path | SteerGymError:
    """What a folder of several tasks holds for one."""
    found = [path for path in (folder / f"{task}{suffix}" for suffix in ("", *POLICY_SUFFIXES)) if path.exists()]
    if len(found) > 1:
        raise SteerGymError(f"{folder} holds both {found[0].name} and {found[1].name}. Keep the one to be scored.")
    if not found:
        return SteerGymError(f"{folder} has no policy for {task}, such as the folder {task} or the file {task}.onnx.")
    is_empty = found[0].is_dir() and not (RunFolder(found[0]).exists or RunFolder(found[0]).sides or seeds_in(found[0]))
    return SteerGymError(f"{found[0]} holds neither a run nor any seed-N.") if is_empty else found[0]
