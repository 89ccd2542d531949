"""From columns to metrics. docs/evaluation.md defines each."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from steer_gym._errors import SteerGymError, suggest
from steer_gym.evaluation import statistics
from steer_gym.evaluation.columns import COST, IS_FAILURE, STANDARD, TEAM_COLUMNS, Columns, has_collided, is_draw
from steer_gym.evaluation.statistics import Estimate
from steer_gym.scenario import Scenario
from steer_gym.sim.data.records import Array
from steer_gym.sim.simulation import task_shapes

Bounds = tuple[float, float]
SHARE: Bounds = (0.0, 1.0)
POSITIVE: Bounds = (0.0, math.inf)
UNBOUNDED: Bounds = (-math.inf, math.inf)


class Metric(NamedTuple):
    label: str
    unit: str  # "%" marks a share from 0 to 1
    estimate: Callable[[Columns, Scenario], Estimate]
    bounds: Bounds = POSITIVE  # of the values that it can take
    is_rate: bool = False  # a share of the episodes


def _rate(label: str, happened: Callable[[Columns], Array]) -> Metric:
    return Metric(label, "%", lambda columns, scenario: statistics.rate(happened(columns)), SHARE, is_rate=True)


def _mean(label: str, unit: str, column: str, bounds: Bounds = POSITIVE) -> Metric:
    def estimate(columns: Columns, scenario: Scenario) -> Estimate:
        return statistics.clipped(statistics.mean(columns[column].astype(float)), *bounds)

    return Metric(label, unit, estimate, bounds)


def _time_quantile(label: str, share: float) -> Metric:
    return Metric(label, "s", lambda columns, scenario: statistics.quantile(columns["time_to_success"], share))


def _contacts_per(label: str, column: str, amount: float) -> Metric:
    def estimate(columns: Columns, scenario: Scenario) -> Estimate:
        if scenario.task.on_collision != "slide":
            return statistics.NOTHING
        contacts, amounts = columns["obstacle_collisions"] + columns["wall_collisions"], columns[column]
        if has_teams(columns):  # contacts are summed over the agents, so the amounts must be too
            contacts = contacts + columns["agent_collisions"]
            amounts = columns["agent_time" if column == "time" else column] * columns["agents"]
        return statistics.ratio(contacts, amounts / amount)

    return Metric(label, "", estimate)


def _agent_success(columns: Columns, scenario: Scenario) -> Estimate:
    return statistics.share(columns["agent_success_rate"])


TEAM_METRICS: dict[str, Metric] = {
    "agent_success_rate": Metric("Success by agent", "%", _agent_success, SHARE),
    "agent_collision_rate": _rate("Hit another agent", lambda columns: columns["agent_collisions"] > 0),
    "agent_collisions": _mean("Contacts with agents", "", "agent_collisions"),
    "extra_time": _mean("Extra time", "s", "extra_time", UNBOUNDED),
    "extra_distance": _mean("Extra distance", "m", "extra_distance", UNBOUNDED),
    "team_speed": _mean("Speed", "m/s", "team_speed"),
    "polarisation": _mean("Polarisation", "", "polarisation", SHARE),
    "spacing": _mean("Spacing", "m", "spacing"),
    "least_spacing": _mean("Least spacing", "m", "least_spacing"),
    "groups": _mean("Groups", "", "groups"),
    "largest_group": _mean("In the largest group", "%", "largest_group", SHARE),
}
METRICS: dict[str, Metric] = {
    "success_rate": _rate("Success", lambda columns: columns["outcome"] == "success"),
    "collision_rate": _rate("Collision", has_collided),
    "timeout_rate": _rate("Timeout", lambda columns: columns["outcome"] == "timeout"),
    "failure_rate": _rate("Failure", lambda columns: columns["outcome"] == "failure"),
    "ended_by_collision_rate": _rate("Ended by a collision", lambda columns: columns["outcome"] == "collision"),
    "time_to_success": _mean("Time to success", "s", "time_to_success"),
    "time_to_success_median": _time_quantile("Time to success, median", 0.5),
    "time_to_success_p90": _time_quantile("Time to success, 90th percentile", 0.9),
    "intercept_ratio": _mean("Time over the earliest intercept", "", "intercept_ratio"),
    "spl": _mean("Success weighted by path length", "", "spl", SHARE),
    "mean_distance": _mean("Mean distance to the target", "m", "mean_distance"),
    "final_distance": _mean("Final distance to the target", "m", "final_distance"),
    "cells_visited": _mean("Cells visited", "", "cells_visited"),
    "obstacle_collision_rate": _rate("Hit an obstacle", lambda columns: columns["obstacle_collisions"] > 0),
    "wall_collision_rate": _rate("Hit a wall", lambda columns: columns["wall_collisions"] > 0),
    "collisions_per_minute": _contacts_per("Collisions per minute", "time", 60),
    "collisions_per_100m": _contacts_per("Collisions per 100 m", "path_length", 100),
    COST: _mean("Cost", "", COST, UNBOUNDED),
    "min_clearance": _mean("Least clearance", "m", "min_clearance"),
    "near_miss_share": _mean("Steps in a near miss", "%", "near_miss_share", SHARE),
    "impact_speed": _mean("Impact speed", "m/s", "impact_speed"),
    "path_length": _mean("Path length", "m", "path_length"),
    "effort": _mean("Control effort", "", "effort"),
    "jerk": _mean("Jerk", "m/s³", "jerk"),
    "turning": _mean("Turning", "°/s", "turning"),
    "reward": _mean("Reward", "", "reward", UNBOUNDED),
    "discounted_reward": _mean("Discounted reward", "", "discounted_reward", UNBOUNDED),
    "discounted_reward_without_proximity": _mean(
        "Discounted reward, no proximity term", "", "discounted_reward_without_proximity", UNBOUNDED
    ),
    **TEAM_METRICS,
}
# The built-in metrics for which less is not better.
MORE_IS_BETTER = (
    "success_rate",
    "spl",
    "cells_visited",
    "min_clearance",
    *("agent_success_rate", "team_speed", "polarisation", "least_spacing", "largest_group"),
    *(name for name in METRICS if "reward" in name),
)
HEADLINE = ("success_rate", "collision_rate", "timeout_rate", "time_to_success")
# Names that stand beside the columns and metrics in CSV files and data frames.
_LABELS = (
    *("policy", "privileged", "given", "training_seconds", "opponents", "privileged_opponent"),
    *("sweep", "version", "scenario", "versions"),
)
RESERVED_NAMES = frozenset((*METRICS, *STANDARD, *TEAM_COLUMNS, IS_FAILURE, *_LABELS))


def metric(name: str) -> Metric:
    """A built-in metric, or else the mean of the optional column of that name."""
    return METRICS.get(name) or _mean(name, "", name, UNBOUNDED)


def has_teams(columns: Columns) -> bool:
    return "agent_success_rate" in columns


def metric_names(columns: Columns) -> list[str]:
    """The built-in metrics, then the users' own."""
    can_fail = IS_FAILURE in columns or (columns["outcome"] == "failure").any()
    exists = {"failure_rate": can_fail, COST: COST in columns}
    built_in = [name for name in METRICS if exists.get(name, True)]
    known = {*STANDARD, IS_FAILURE, COST}
    if has_teams(columns):
        known.update(TEAM_COLUMNS)
    else:
        built_in = [name for name in built_in if name not in TEAM_METRICS]
    return built_in + [name for name in columns if name not in known and not is_draw(name)]


def objective_among(scenario: Scenario, own_names: Sequence[str]) -> tuple[str, bool]:
    """The metric that says what is better, and whether more of it is. `own_names` are those of a user's task.

    `task.objective` may start with + or -, to say which.
    """
    has_own_terms = any(name.startswith("reward_") for name in own_names)
    asked = scenario.task.objective or ("reward" if has_own_terms else "success_rate")
    name = asked.lstrip("+-")
    if name not in METRICS and name not in own_names:
        raise SteerGymError(f"task.objective: there is no metric '{name}'. {suggest(name, [*own_names, *METRICS])}")
    if name in TEAM_METRICS and not scenario.teams:
        raise SteerGymError(f"task.objective: '{name}' is measured only in a scenario with teams.")
    return name, asked[0] == "+" if asked != name else name in own_names or name in MORE_IS_BETTER


def own_names_of(scenario: Scenario) -> list[str]:
    """The metrics that a user's task adds. This runs its code."""
    shapes = task_shapes(scenario)
    return [*(f"reward_{name}" for name in shapes.get("reward", ())), *shapes.get("metrics", ())]


def check_own_names(scenario: Scenario) -> None:
    names = own_names_of(scenario)
    objective_among(scenario, names)
    bounds = {f"{name}_{end}" for name in (*METRICS, *names) for end in ("low", "high")}  # as data frames name them
    for name in (RESERVED_NAMES | bounds).intersection(names):
        task = type(scenario.own_task).__name__
        method, key = ("reward", name.removeprefix("reward_")) if name.startswith("reward_") else ("metrics", name)
        raise SteerGymError(f"{task}.{method} returned the key '{key}', which is a built-in name. Choose another.")


def swept_among(names: Sequence[str]) -> list[str]:
    """The metrics that a sweep gives for each of its points."""
    return headline_among(names) + [name for name in names if name in (COST, *TEAM_METRICS)] + own_among(names)


def headline_among(names: Iterable[str]) -> list[str]:
    """The rates, of failure only where a task can fail, and the time."""
    return [name for name in names if name in HEADLINE or name == "failure_rate"]


def own_among(names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in METRICS]


def summarise(columns: Columns, scenario: Scenario, names: Iterable[str] | None = None) -> dict[str, Estimate]:
    names = metric_names(columns) if names is None else names
    return {name: metric(name).estimate(columns, scenario) for name in names}


def summarise_runs(runs: list[dict[str, Estimate]], episodes: int) -> dict[str, Estimate]:
    """Each metric across several runs of one method, which played the same `episodes` episodes."""
    summary = {}
    for name in runs[0]:
        estimate = statistics.student([run[name]["value"] for run in runs])
        if metric(name).is_rate and estimate["value"] is not None:
            # Runs that agree with each other are still no surer than their episodes allow.
            estimate = statistics.widened(estimate, statistics.wilson(estimate["value"], episodes))
        summary[name] = statistics.clipped(estimate, *metric(name).bounds)
    return summary
