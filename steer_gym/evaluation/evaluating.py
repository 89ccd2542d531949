"""Several policies on the same episodes."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple

from steer_gym._errors import SteerGymError
from steer_gym._version import versions
from steer_gym.evaluation import arguments
from steer_gym.evaluation.columns import Columns, all_names, concatenate, with_names
from steer_gym.evaluation.opponents import load_opponents, name_opponents
from steer_gym.evaluation.result import Result
from steer_gym.evaluation.result_data import Digests, SweepData
from steer_gym.evaluation.rollout import DEFAULT_NUM_ENVS, score_episodes
from steer_gym.evaluation.row_mixing import refuse_mixed_rows
from steer_gym.evaluation.workers import InlineExecutor, open_executor, submit
from steer_gym.policies import Policy, make_policy
from steer_gym.policies.loading import input_files
from steer_gym.policies.sb3_files import trusting
from steer_gym.scenario import Scenario, ScenarioSource, load_scenario
from steer_gym.scenario.settings import merge

MAX_EPISODES = 10_000_000
FEWEST_IN_A_JOB = 250  # episodes, counted once for each agent of a team
MOST_JOBS = 64  # for one policy in one scenario


def evaluate(
    scenario: ScenarioSource,
    policies: Any,
    episodes: int | None = None,
    seed: int | None = None,
    *,
    num_envs: int | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    sweep: arguments.SweptValues | None = None,
    against: Any = None,
    jobs: int = 1,
    cluster: str | None = None,
    trust: bool = False,
    **sections: Any,
) -> Result:
    """Play the episodes `seed`, `seed + 1`, ... with each policy, and compare the others with the first.

    `policies` is one policy, a list, or a dict by name, of anything that `load_policy` takes. `episodes` and
    `seed` default to the scenario's test set. `groups` names several policies as runs of one method, and a
    folder of several seeds' runs is such a group by itself.
    `sweep` gives values for fields, such as `{"obstacles.count": [8, 16], "sensor.noise": [0, 0.1]}`, and every
    combination is played too. `against` gives policies for the other team, and each of `policies` meets each of them.
    `jobs` local processes, or the Dask scheduler at `cluster`, share the work. Neither they nor `num_envs` change the
    result. `trust` lets a `.zip` or a `.pkl` run code of its own.
    Other keywords change the scenario, as in `load_scenario`: `team` names the team that `policies` drive.
    """
    base = load_scenario(scenario, **sections)
    episodes = base.seeds.test_episodes if episodes is None else episodes
    episodes = arguments.whole_number("episodes", episodes, 1, MAX_EPISODES)
    num_envs = arguments.whole_number("num_envs", DEFAULT_NUM_ENVS if num_envs is None else num_envs, 1, MAX_EPISODES)
    first = arguments.first_seed(seed, base)
    seeds = range(first, first + episodes)
    sources, seed_groups = arguments.with_seeds_apart(arguments.name_policies(policies), base)
    runs_by_group = arguments.checked_groups({**seed_groups, **(groups or {})}, sources)
    plan = _plan(base, sweep, against)
    base = plan.points[0].scenario
    digests = [_digests(each.scenario) for each in plan.points]

    with trusting(trust):
        policy_sets = [
            {name: make_policy(source, each.scenario) for name, source in sources.items()} for each in plan.points
        ]
        others = [load_opponents(each.scenario) for each in plan.points]
    if min(num_envs, episodes) > 1:
        _refuse_mixing(policy_sets, others)
    with open_executor(jobs, cluster) as executor:
        main, *swept = _play_all(executor, policy_sets, others, seeds, num_envs)
    values = [tuple(each.shown.values()) for each in plan.points[1:]]
    return Result(
        scenario=base,
        seeds=seeds,
        episodes=main,
        privileged=tuple(name for name, policy in policy_sets[0].items() if policy.privileged),
        groups=runs_by_group,
        sweep=SweepData(plan.fields, values, swept, digests[1:]) if swept else None,
        opponents=[
            name_opponents(each.scenario, loaded, each.shown) for each, loaded in zip(plan.points, others, strict=True)
        ],
        versions=versions(),
        digests=digests[0],
        input_files=tuple({file: None for each in plan.points for file in input_files(each.scenario)}),
        loaded_policies=policy_sets[0],
        loaded_opponents=others[0],
        policy_words=arguments.policy_words(sources, base),
        scenario_words=arguments.scenario_words(scenario, merge(merge({}, sections), plan.changes)),
    )


def _digests(scenario: Scenario) -> Digests:
    return Digests(*(None if file is None else file.digest for file in (scenario.recording, scenario.map)))


def _refuse_mixing(policy_sets: list[dict[str, Policy]], others: list[dict[str, Policy]]) -> None:
    """Of a sweep's points, only those that bring another task or opponent are checked."""
    checked = set()
    for policies, opponents in zip(policy_sets, others, strict=True):
        for name, policy in policies.items():
            teams = policy.scenario.teams.values()
            code = repr((name, policy.scenario.task.type, [(team.task.type, team.policy) for team in teams]))
            if code not in checked:
                checked.add(code)
                refuse_mixed_rows(policy, name, opponents)


class _Point(NamedTuple):
    scenario: Scenario
    shown: dict[str, Any]  # what has been changed, by field, as results show it


class _Plan(NamedTuple):
    fields: tuple[str, ...]  # that are swept
    points: list[_Point]  # the scenario itself, then each combination
    changes: dict[str, Any]  # to the scenario as it was given


def _plan(base: Scenario, sweep: arguments.SweptValues | None, against: Any) -> _Plan:
    """Cross-play is a sweep whose last field is the opponent's policy. The scenario itself gets the first of those."""
    fields, grid = arguments.sweep_grid(sweep) if sweep else ((), [])
    points = [_Point(base, {})]
    for values in grid:
        changes = dict(zip(fields, values, strict=True))
        points.append(_Point(load_scenario(base, **changes), arguments.recorded(changes)))
    if against is None:
        return _Plan(fields, points, {})
    field = arguments.opposing_field(base)
    rivals, _ = arguments.with_seeds_apart(arguments.name_policies(against), base)
    if field in fields:
        raise SteerGymError(f"Give the opponents with against, or sweep {field}, but not both.")

    def crossed(point: _Point) -> list[_Point]:
        return [
            _Point(load_scenario(point.scenario, **{field: source}), point.shown | {field: name})
            for name, source in rivals.items()
        ]

    own = crossed(points[0])
    swept = [each for point in points[1:] for each in crossed(point)] or own
    return _Plan((*fields, field), [own[0], *swept], {field: next(iter(rivals.values()))})


def _play_all(
    executor: Executor,
    policy_sets: list[dict[str, Policy]],
    others: list[dict[str, Policy]],
    seeds: range,
    num_envs: int,
) -> list[dict[str, Columns]]:
    """For each scenario's policies and opponents, the episodes. Every job is sent before any is awaited."""
    jobs: dict[tuple[int, str], list[Future[Columns]]] = {}  # by the scenario's identity, as one may recur
    for policies, opponents in zip(policy_sets, others, strict=True):
        for name, policy in policies.items():
            if (key := (id(policy.scenario), name)) not in jobs:
                parts = _parts(executor, seeds, policy.scenario)
                jobs[key] = [
                    submit(executor, score_episodes, policy, part, num_envs, name, opponents) for part in parts
                ]
    played = []
    for policies in policy_sets:
        episodes = {
            name: concatenate([job.result() for job in jobs[id(policy.scenario), name]])
            for name, policy in policies.items()
        }
        names = all_names(episodes.values())
        played.append({name: with_names(columns, names) for name, columns in episodes.items()})
    return played


def _parts(executor: Executor, seeds: range, scenario: Scenario) -> list[range]:
    """The seeds of each job."""
    if isinstance(executor, InlineExecutor):
        return [seeds]
    size = max(math.ceil(FEWEST_IN_A_JOB / scenario.agents), len(seeds) // MOST_JOBS)
    return [seeds[start : start + size] for start in range(0, len(seeds), size)]
