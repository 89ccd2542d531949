"""Checking what `evaluate` and `rollout` are given, before any episode is played."""

import itertools
import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from steer_gym._errors import SteerGymError, suggest
from steer_gym._files import check_output, named_path, printable
from steer_gym.evaluation.opponents import name_of, other_teams, policy_field
from steer_gym.evaluation.result_data import ResultData
from steer_gym.policies.loading import built_in_names, check_not_an_input, name_for, seeds_in
from steer_gym.scenario import Scenario, ScenarioSource
from steer_gym.scenario.saving import set_words
from steer_gym.scenario.settings import flatten

MAX_SEED = 2**62
MAX_EPISODES = 10_000_000
MAX_SWEEP_POINTS = 10_000
SweptValues = Mapping[str, Iterable[Any]] | tuple[str, Iterable[Any]]


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise SteerGymError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def first_seed(seed: int | None, scenario: Scenario) -> int:
    return whole_number("seed", scenario.seeds.test if seed is None else seed, 0, MAX_SEED)


def seeds_of(scenario: Scenario, episodes: int | None, seed: int | None) -> range:
    """Either defaults to the scenario's test set."""
    count = whole_number("episodes", scenario.seeds.test_episodes if episodes is None else episodes, 1, MAX_EPISODES)
    first = first_seed(seed, scenario)
    return range(first, first + count)


def output_file(
    path: str | os.PathLike[str], suffixes: Sequence[str], scenario: Scenario | None, inputs: Iterable[Path] = ()
) -> Path:
    """A file that can be written, and that is neither read by the scenario nor among the other `inputs`."""
    file = named_path(os.fspath(path))
    check_output(file, suffixes)
    check_not_an_input(file, scenario, inputs)
    return file


def name_policies(policies: Any) -> dict[str, Any]:
    """Each policy under its name as typed. A name that is taken gets a suffix."""
    if isinstance(policies, Mapping):
        named = {printable(str(name)): source for name, source in policies.items()}
    else:
        named = {}
        for source in policies if isinstance(policies, list | tuple) else [policies]:
            stem = name_of(source)
            names = itertools.chain([stem], (f"{stem} ({copy})" for copy in itertools.count(2)))
            named[next(name for name in names if name not in named)] = source
    if not named:
        raise SteerGymError("Name at least one policy.")
    return named


def with_seeds_apart(sources: Mapping[str, Any], scenario: Scenario) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """The policies, with a folder of several seeds replaced by its runs; and the groups that those runs make."""
    policies: dict[str, Any] = {}
    groups = {}
    for name, source in sources.items():
        is_path = isinstance(source, str | os.PathLike) and source not in built_in_names(scenario)
        seeds = seeds_in(named_path(os.fspath(source))) if is_path else []
        runs = {str(Path(name, path.name)): str(path) for path in seeds}
        policies |= runs or {name: source}
        if runs:
            groups[name] = list(runs)
    return policies, groups


def opposing_field(scenario: Scenario) -> str:
    """The field that `against` sets: the policy of the only other team, or else of the team in play's target."""
    others = other_teams(scenario)
    if not others:
        raise SteerGymError(f"Cross-play needs a second team, and {scenario.name} has none.")
    if len(others) > 1 and scenario.target_kind not in others:
        raise SteerGymError(
            f"{scenario.team} could play against {' or '.join(others)}. For cross-play, sweep the policy of one of "
            f"them, as in --sweep {policy_field(others[0])}=A,B."
        )
    return policy_field(others[0] if len(others) == 1 else scenario.target_kind)


def checked_groups(groups: Mapping[str, Sequence[str]], policies: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    checked = {printable(name): tuple(printable(str(run)) for run in runs) for name, runs in groups.items()}
    for group, members in checked.items():
        if group in policies or not members:
            raise SteerGymError(f"The group '{group}' needs members, and a name that no policy has.")
        for member in members:
            if member not in policies:
                raise SteerGymError(
                    f"The group '{group}' lists '{member}', which is no policy here. {suggest(member, policies)} "
                    "(To change the scenario's groups of obstacles, use load_scenario.)"
                )
    return checked


def sweep_grid(sweep: SweptValues) -> tuple[tuple[str, ...], list[tuple[Any, ...]]]:
    """The swept fields, and every combination of their values. The last field changes fastest."""
    if isinstance(sweep, tuple | list) and len(sweep) == 2 and isinstance(sweep[0], str):
        sweep = {sweep[0]: sweep[1]}
    if not isinstance(sweep, Mapping):
        raise SteerGymError('sweep takes a dict of fields and their values, such as {"obstacles.count": [8, 16]}.')
    axes = {}
    for field, values in flatten(sweep):
        is_several = isinstance(values, Iterable) and not isinstance(values, str)
        axes[field] = [_plain(value) for value in itertools.islice(values, MAX_SWEEP_POINTS + 1)] if is_several else []
        if not axes[field]:
            raise SteerGymError(f"The sweep needs a list of one or more values for {field}.")
    if math.prod(map(len, axes.values())) > MAX_SWEEP_POINTS:
        raise SteerGymError(f"A sweep may have up to {MAX_SWEEP_POINTS:,} combinations of values.")
    return tuple(axes), list(itertools.product(*axes.values()))


def _plain(value: Any) -> Any:
    """Without paths and NumPy's types, which JSON cannot hold."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


def recorded(value: Any) -> Any:
    """A swept value as results show and store it. An object, such as a task, stands as its `repr`."""
    return json.loads(json.dumps(value, default=repr))


def policy_words(sources: Mapping[str, Any], scenario: Scenario) -> dict[str, str]:
    """Each policy as a command line names it, if one can. Forward slashes need no quotes in any shell."""
    words = {}
    for name, source in sources.items():
        if isinstance(source, os.PathLike):
            source = name_for(Path(source), scenario)
        if isinstance(source, str):
            words[name] = source.replace(os.sep, "/")
    return words


def scenario_words(source: ScenarioSource, changes: Mapping[str, Any], result: ResultData) -> tuple[str, ...]:
    """The result's scenario as a command line names it, or nothing if it was not given by name and plain changes."""
    if not isinstance(source, str | os.PathLike):
        return ()
    fields = dict(flatten(changes))
    if rival := result.crossed_team:
        fields[policy_field(rival)] = result.scenario.teams[rival].policy
    team = ["--team", fields.pop("team")] if "team" in fields else []
    try:
        return os.fspath(source).replace(os.sep, "/"), *team, *set_words(_plain(fields))
    except TypeError:
        return ()
