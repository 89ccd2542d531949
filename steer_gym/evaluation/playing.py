"""Carrying out planned evaluations: one, the points of a sweep, or the tasks of a benchmark."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym._version import versions
from steer_gym.evaluation import arguments
from steer_gym.evaluation.columns import Columns, all_names, concatenate, with_names
from steer_gym.evaluation.opponents import load_opponents, name_of, name_opponents, other_teams
from steer_gym.evaluation.result import Result
from steer_gym.evaluation.result_data import TRUE_STATE, Digests, Groups, methods_among
from steer_gym.evaluation.rollout import refusal_to_start, score_episodes
from steer_gym.evaluation.row_mixing import refuse_mixed_rows
from steer_gym.evaluation.workers import InlineExecutor, open_executor, submit
from steer_gym.policies import Policy, make_policy
from steer_gym.policies.loading import input_files
from steer_gym.policies.sb3_files import trusting
from steer_gym.scenario import Scenario

FEWEST_IN_A_JOB = 250  # episodes, counted once for each agent of a team
MOST_JOBS = 64  # for one policy in one scenario


@dataclass(eq=False)
class Plan:
    """One evaluation. A source that is a SteerGymError stands for a policy that this scenario does not have."""

    scenario: Scenario
    seeds: range
    sources: dict[str, Any]
    groups: Groups
    shown: dict[str, Any] = field(default_factory=dict)  # what has been changed, by field, as results show it
    policies: dict[str, Policy] = field(default_factory=dict, init=False)  # those that will play
    others: dict[str, Policy] = field(default_factory=dict, init=False)  # the opponents, by team
    refusals: dict[str, str] = field(default_factory=dict, init=False)

    @property
    def methods(self) -> Groups:
        return methods_among(self.sources, self.groups)

    def load(self) -> None:
        for name, source in self.sources.items():
            try:
                if isinstance(source, SteerGymError):
                    raise source
                self.policies[name] = make_policy(source, self.scenario)
            except SteerGymError as error:
                self._refuse(name, error)
        try:
            self.others = load_opponents(self.scenario)
        except SteerGymError as error:
            for name in list(self.policies):
                self._refuse(name, error)

    def try_out(self) -> None:
        """A script finds out only as it acts that the sensor lacks what it needs."""
        for name, policy in list(self.policies.items()):
            if error := refusal_to_start(policy, self.seeds.start, name, self.others):
                self._refuse(name, error)

    def _refuse(self, name: str, error: SteerGymError) -> None:
        """A group needs all its runs."""
        self.policies.pop(name, None)
        for each in (name, *(group for group, runs in self.groups.items() if name in runs)):
            self.refusals.setdefault(each, str(error))


def play(plans: Sequence[Plan], num_envs: int, jobs: int, cluster: str | None, trust: bool) -> list[Result]:
    """A policy that only some of the plans refuse leaves gaps there. One that all refuse is a mistake."""
    digests = [_digests(plan.scenario) for plan in plans]
    with trusting(trust):
        for plan in plans:
            plan.load()
    _check_each_plays(plans)
    if len(plans) > 1:
        for plan in plans:
            plan.try_out()
        _check_each_plays(plans)
    if num_envs > 1:
        _refuse_mixing([plan for plan in plans if len(plan.seeds) > 1])
    with open_executor(jobs, cluster) as executor:
        played = _play_all(executor, plans, num_envs)
    software = versions()
    return [_result(*each, software) for each in zip(plans, played, digests, strict=True)]


def _digests(scenario: Scenario) -> Digests:
    return Digests(*(None if file is None else file.digest for file in (scenario.recording, scenario.map)))


def _check_each_plays(plans: Sequence[Plan]) -> None:
    """Each method must play somewhere, and so must each opponent."""
    refusals: dict[Any, list[str | None]] = {}
    for plan in plans:
        for method in plan.methods:
            refusals.setdefault(method, []).append(plan.refusals.get(method))
        for team in other_teams(plan.scenario):
            opponent = team, name_of(plan.scenario.teams[team].policy)
            refusals.setdefault(opponent, []).append(None if plan.others else next(iter(plan.refusals.values())))
    for reasons in refusals.values():
        if all(reasons):
            raise SteerGymError(reasons[0])


def _refuse_mixing(plans: Sequence[Plan]) -> None:
    """Of a sweep's points, only those that bring another task or opponent are checked."""
    checked = set()
    for plan in plans:
        scenario = plan.scenario
        rules = repr((scenario.task.type, [(team.task.type, team.policy) for team in scenario.teams.values()]))
        for name, policy in plan.policies.items():
            if (key := (name, id(plan.sources[name]), rules)) not in checked:
                checked.add(key)
                refuse_mixed_rows(policy, name, plan.others)


def _play_all(executor: Executor, plans: Sequence[Plan], num_envs: int) -> list[dict[str, Columns]]:
    """Each plan's episodes, by policy. Every job is sent before any is awaited."""
    jobs: dict[tuple[int, str], list[Future[Columns]]] = {}  # by the scenario's identity, as one may recur
    for plan in plans:
        for name, policy in plan.policies.items():
            if (key := (id(plan.scenario), name)) not in jobs:
                parts = _parts(executor, plan.seeds, plan.scenario)
                jobs[key] = [
                    submit(executor, score_episodes, policy, part, num_envs, name, plan.others) for part in parts
                ]
    played = []
    for plan in plans:
        episodes = {
            name: concatenate([job.result() for job in jobs[id(plan.scenario), name]]) for name in plan.policies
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


def _result(plan: Plan, episodes: dict[str, Columns], digests: Digests, software: dict[str, str]) -> Result:
    groups = {name: runs for name, runs in plan.groups.items() if name not in plan.refusals}
    everyone = {name: [policy] for name, policy in plan.policies.items()}
    everyone |= {name: [plan.policies[run] for run in runs] for name, runs in groups.items()}
    return Result(
        scenario=plan.scenario,
        seeds=plan.seeds,
        episodes=episodes,
        privileged=tuple(name for name, policy in plan.policies.items() if policy.privileged),
        given={name: _given(runs) for name, runs in everyone.items()},
        training_seconds={name: _training_seconds(runs) for name, runs in everyone.items()},
        refusals=plan.refusals,
        groups=groups,
        opponents=name_opponents(plan.scenario, plan.others, plan.shown),
        versions=software,
        digests=digests,
        input_files=tuple(input_files(plan.scenario)),
        loaded_policies=plan.policies,
        loaded_opponents=plan.others,
        policy_words=arguments.policy_words(plan.sources, plan.scenario),
    )


def _given(runs: Sequence[Policy]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(phrase for run in runs for phrase in (*[TRUE_STATE] * run.privileged, *run.given)))


def _training_seconds(runs: Sequence[Policy]) -> float | None:
    known = [run.training_seconds for run in runs if run.training_seconds is not None]
    return float(np.mean(known)) if len(known) == len(runs) else None
