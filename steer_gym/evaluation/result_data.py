"""An evaluation's episodes and figures as plain data, which is all that the writers are given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from steer_gym.evaluation.columns import Columns
from steer_gym.evaluation.comparison import Objective, compare, compare_group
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

Summaries = dict[str, dict[str, Estimate]]  # by policy or group, then by metric


class Digests(NamedTuple):
    """Of the files that a scenario read."""

    recording_sha256: str | None
    map_sha256: str | None


class SweepData(NamedTuple):
    fields: tuple[str, ...]
    points: list[tuple[Any, ...]]  # each has a value for every field
    episodes: list[dict[str, Columns]]  # for each point, by policy
    digests: list[Digests]  # for each point


class Figures(NamedTuple):
    policies: Summaries
    groups: Summaries
    comparisons: list[dict[str, Any]]  # each other policy, and each group, against the first policy
    sweep: list[Summaries]  # for each point


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ResultData:
    scenario: Scenario
    seeds: range
    episodes: dict[str, Columns]  # by policy: one array per column of the CSV file
    privileged: tuple[str, ...]
    groups: dict[str, tuple[str, ...]]
    sweep: SweepData | None
    opponents: list[Opponents]  # the scenario's, then each swept point's
    versions: dict[str, str]  # of the software that played the episodes
    digests: Digests
    saved_figures: Figures | None = None  # a loaded result keeps these, even if the statistics have changed since

    @cached_property
    def figures(self) -> Figures:
        if self.saved_figures:
            return self.saved_figures
        policies = {name: summarise(columns, self.scenario) for name, columns in self.episodes.items()}
        groups = {
            name: summarise_runs([policies[run] for run in runs], len(self.seeds)) for name, runs in self.groups.items()
        }
        points = self.sweep.episodes if self.sweep else []
        return Figures(policies, groups, self._compare(), list(map(self._summarise_point, points)))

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
    def crossed_team(self) -> str | None:
        """The opposing team, if this is cross-play: a sweep whose last field is that team's policy."""
        last = self.sweep.fields[-1] if self.sweep else None
        return next((team for team in other_teams(self.scenario) if policy_field(team) == last), None)

    def _compare(self) -> list[dict[str, Any]]:
        baseline, *others = self.episodes
        theirs = self.episodes[baseline]
        objective = self.objective
        found = {name: compare(self.episodes[name], theirs, objective) for name in others}
        for group, members in self.groups.items():
            if baseline not in members:
                found[group] = compare_group([self.episodes[member] for member in members], theirs, objective)
        return [{"policy": name, "baseline": baseline, **metrics} for name, metrics in found.items()]

    def _summarise_point(self, episodes: dict[str, Columns]) -> Summaries:
        return {
            policy: summarise(columns, self.scenario, swept_among(metric_names(columns)))
            for policy, columns in episodes.items()
        }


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
