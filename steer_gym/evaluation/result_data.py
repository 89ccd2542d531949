"""An evaluation's episodes and figures as plain data, which is all that the writers are given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from steer_gym.evaluation.columns import COST, Columns, has_collided
from steer_gym.evaluation.comparison import Objective, compare_runs
from steer_gym.evaluation.metrics import (
    metric_names,
    objective_among,
    own_among,
    summarise,
    summarise_runs,
    swept_among,
)
from steer_gym.evaluation.opponents import Opponents, other_teams, policy_field
from steer_gym.evaluation.statistics import Estimate
from steer_gym.scenario import Scenario

TRUE_STATE = "the true state"  # what a privileged policy is given
Summaries = dict[str, dict[str, Estimate]]  # by policy or group, then by metric
Groups = dict[str, tuple[str, ...]]  # the names of each one's runs


def methods_among(policies: Iterable[str], groups: Groups) -> Groups:
    """The groups and the policies that are in none, in order. A policy is a method of one run."""
    methods: Groups = {}
    for name in policies:
        methods |= {group: runs for group, runs in groups.items() if name in runs} or {name: (name,)}
    return methods


class Digests(NamedTuple):
    """Of the files that a scenario read."""

    recording_sha256: str | None
    map_sha256: str | None


class Series(NamedTuple):
    """Several evaluations of the same methods: the points of a sweep, or the tasks of a benchmark."""

    fields: tuple[str, ...]
    points: list[tuple[Any, ...]]  # each has a value for every field
    results: Sequence["ResultData"]  # for each point
    methods: tuple[str, ...]  # the first is the baseline

    def paired(self) -> Self:
        """With every point compared against the same baseline, as one family of verdicts for each metric."""
        baseline, *others = self.methods
        family = sum(name in each.methods for each in self.results if baseline in each.methods for name in others)
        return self._replace(results=[replace(each, baseline=baseline, family=family) for each in self.results])

    @property
    def episodes(self) -> list[dict[str, Columns]]:
        return [result.episodes for result in self.results]


class Figures(NamedTuple):
    policies: Summaries
    groups: Summaries
    comparisons: list[dict[str, Any]]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ResultData:
    scenario: Scenario
    seeds: range
    episodes: dict[str, Columns]  # by policy: one array per column of the CSV file
    privileged: tuple[str, ...]
    given: Mapping[str, tuple[str, ...]]  # by policy and group: what it had beyond its observation
    training_seconds: Mapping[str, float | None]  # of CPU time, likewise; a group's is the mean of its runs'
    refusals: Mapping[str, str]  # why a policy or a group did not play here
    groups: Groups
    opponents: Opponents
    versions: dict[str, str]  # of the software that played the episodes
    digests: Digests
    sweep: Series | None = None
    baseline: str | None = None  # by default, the first method
    family: int = 0  # how many verdicts the comparisons are corrected for; by default, those of their own table
    is_brief: bool = False  # a sweep's point has only some metrics, since a sweep can have thousands of points
    saved_figures: Figures | None = None  # a loaded result keeps these, even if the statistics have changed since

    @property
    def policies(self) -> Summaries:
        return self.figures.policies

    @property
    def comparisons(self) -> list[dict[str, Any]]:
        """Each other policy and group, against the first policy or else against its group."""
        return self.figures.comparisons

    @cached_property
    def methods(self) -> Groups:
        return methods_among(self.episodes, self.groups)

    @property
    def summaries(self) -> Summaries:
        return self.figures.policies | self.figures.groups

    def comparison_of(self, name: str) -> dict[str, Any]:
        """Empty if there is none."""
        return next((each for each in self.comparisons if each["policy"] == name), {})

    @cached_property
    def figures(self) -> Figures:
        if self.saved_figures:
            return self.saved_figures
        policies = {
            name: summarise(columns, self.scenario, swept_among(metric_names(columns)) if self.is_brief else None)
            for name, columns in self.episodes.items()
        }
        groups = {
            name: summarise_runs([policies[run] for run in runs], len(self.seeds)) for name, runs in self.groups.items()
        }
        return Figures(policies, groups, self._compare())

    @property
    def objective_metric(self) -> Objective:
        """What the task calls better. This goes by the columns, so it runs none of a user's code."""
        return objective_among(self.scenario, own_among(metric_names(next(iter(self.episodes.values())))))

    @property
    def objective(self) -> Objective | None:
        """The same, if that is the mean of a column and is not compared anyway."""
        columns = next(iter(self.episodes.values()))
        name, more_is_better = self.objective_metric
        return (name, more_is_better) if name in columns and name != "time_to_success" else None

    @property
    def shows_cost(self) -> bool:
        """Whether cost tells more than the rate of collisions, as it does where agents slide or a task defines it."""
        own = self.scenario.task.on_collision == "slide" or self.scenario.task.type
        return bool(own) and any(COST in each and _differs_from_collisions(each) for each in self.episodes.values())

    @property
    def verdict_keys(self) -> list[str]:
        """The parts of a comparison that tables show."""
        if not self.episodes:
            return []
        has_cost = self.shows_cost and self.objective_metric[0] != COST
        return ["success_rate", "time_to_success", *[COST] * has_cost, *["objective"] * bool(self.objective)]

    @property
    def crossed_team(self) -> str | None:
        """The opposing team, if this is cross-play: a sweep whose last field is that team's policy."""
        last = self.sweep.fields[-1] if self.sweep else None
        return next((team for team in other_teams(self.scenario) if policy_field(team) == last), None)

    def _compare(self) -> list[dict[str, Any]]:
        baseline = next(iter(self.methods), "") if self.baseline is None else self.baseline
        if baseline not in self.methods:
            return []
        everyone = {name: (name,) for name in self.episodes} | self.groups
        theirs = [self.episodes[run] for run in everyone[baseline]]
        others = {name: runs for name, runs in everyone.items() if not set(runs) & set(everyone[baseline])}
        family = self.family or len(others) * len(self.verdict_keys)
        return [
            {"policy": name, "baseline": baseline, "corrected_for": family}
            | compare_runs([self.episodes[run] for run in runs], theirs, self.objective, family)
            for name, runs in others.items()
        ]


def _differs_from_collisions(columns: Columns) -> bool:
    return bool(((columns[COST] != 0) != has_collided(columns)).any() or (columns[COST] > 1).any())


class Replay(NamedTuple):
    """A failure as the report shows it."""

    policy: str
    caption: str
    gif: bytes
    command: str


class Replays(NamedTuple):
    shown: list[Replay]
    seconds: float  # of each episode's end
    scenario_file: str | None  # the name under which the commands expect the scenario that the report offers
