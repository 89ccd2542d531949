"""A result as tables of text."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from steer_gym._files import printable
from steer_gym.evaluation.columns import all_names
from steer_gym.evaluation.comparison import FEWEST_SHARED_WINS
from steer_gym.evaluation.metrics import TEAM_METRICS, headline_among, metric, own_among
from steer_gym.evaluation.opponents import policy_field
from steer_gym.evaluation.result_data import ResultData, Summaries
from steer_gym.evaluation.statistics import Estimate
from steer_gym.evaluation.writers.text import TextTable
from steer_gym.evaluation.writers.titles import match_title
from steer_gym.policies.base import marked
from steer_gym.scenario import Scenario
from steer_gym.scenario.saving import command_words

DIGITS = {"%": 1, "": 3, "°/s": 1, "m/s³": 1}  # after the point, by unit; any other has 2
ABSENT = "-"
# With teams, the printed tables of what the agents achieved and of how they kept together.
TEAM_TABLES = {
    "The agents": ("agent_success_rate", "agent_collision_rate", "extra_time", "extra_distance", "team_speed"),
    "Keeping together": ("polarisation", "spacing", "least_spacing", "groups", "largest_group"),
}


def figure(estimate: Mapping[str, Any] | None, unit: str, signed: bool = False) -> str:
    """Such as `97.3 [96.1, 98.1]`."""
    if estimate is None or estimate["value"] is None:
        return ABSENT
    factor = 100 if unit == "%" else 1
    style = f"{'+' if signed else ''}z.{DIGITS.get(unit, 2)}f"
    if not unit and 0 < abs(estimate["value"]) < 0.001:  # a user's metric can be of any size
        style = ".2e"
    value = format(estimate["value"] * factor, style)
    if estimate["low"] is None:
        return value
    return f"{value} [{estimate['low'] * factor:{style}}, {estimate['high'] * factor:{style}}]"


def heading(name: str) -> str:
    label, unit = metric(name).label, metric(name).unit
    return f"{label} ({unit})" if unit else label


def label(result: ResultData, name: str) -> str:
    if name in result.groups:
        runs = result.groups[name]
        return marked(f"{name} ({len(runs)} runs)", any(run in result.privileged for run in runs))
    return marked(name, name in result.privileged)


def tables_of(result: ResultData, every_metric: bool = False) -> list[TextTable]:
    summaries = result.figures.policies | result.figures.groups
    names = all_names(summaries.values())
    seeds = result.seeds
    title = f"{subject(result)}: {len(seeds):,} episodes from seed {seeds.start}, with 95% intervals"
    tables = [_metrics_table(result, title, summaries, headline_among(names))]
    for title, wanted in TEAM_TABLES.items():
        if measured := [name for name in wanted if any(_cell(each, name) != ABSENT for each in summaries.values())]:
            tables.append(_metrics_table(result, title, summaries, measured))
    further = own_among(names) if every_metric else [*_telling_metrics(result.scenario, summaries), *own_among(names)]
    is_shown = result.objective and any(result.objective[0] in wanted for wanted in TEAM_TABLES.values())
    if result.objective and not (every_metric or is_shown):
        further = list(dict.fromkeys([result.objective[0], *further]))
    if further:
        tables.append(_metrics_table(result, "", summaries, further))
    if result.figures.comparisons:
        tables.append(_comparison_table(result))
    if result.crossed_team:
        tables.append(_cross_play_table(result))
    if result.sweep and (every_metric or not result.crossed_team):
        tables.append(_sweep_table(result))
    if every_metric:
        rows = [[heading(name), *(_cell(metrics, name) for metrics in summaries.values())] for name in names]
        header = ["Metric", *(label(result, name) for name in summaries)]
        tables.append(TextTable("Every metric", header, [row for row in rows if set(row[1:]) != {ABSENT}]))
    return [table.printable() for table in tables]


def subject(result: ResultData) -> str:
    """What was played, such as `Pursuit with obstacles.count=30`."""
    return printable(match_title(result.scenario, result.opponents[0]))


def origin(result: ResultData) -> TextTable:
    """The scenario as a command line gives it, and the software's versions."""
    versions = ", ".join(f"{name} {number}" for name, number in result.versions.items())
    command = shlex.join(command_words(result.scenario))
    return TextTable("Measured with", ["Scenario", "Versions"], [[command, versions]]).printable()


def _telling_metrics(scenario: Scenario, summaries: Summaries) -> list[str]:
    """The built-in metrics that matter in this scenario, beyond the outcomes."""
    names = []
    ended = "ended_by_collision_rate"
    if any(
        each.get(ended, each["collision_rate"])["value"] != each["collision_rate"]["value"]
        for each in summaries.values()
    ):
        names.append(ended)
    if scenario.task.on_collision == "slide":
        names += ["collisions_per_minute", "collisions_per_100m"]
    if scenario.reward.progress == 0:  # a sparse reward is a score, not just an aid to training
        names += ["discounted_reward", "discounted_reward_without_proximity"]
    return names


def _cell(metrics: Mapping[str, Any], name: str) -> str:
    return figure(metrics.get(name), metric(name).unit)


def _metrics_table(result: ResultData, title: str, summaries: Summaries, names: Sequence[str]) -> TextTable:
    rows = [[label(result, who), *(_cell(metrics, name) for name in names)] for who, metrics in summaries.items()]
    return TextTable(title, ["Policy", *map(heading, names)], rows)


def _sweep_table(result: ResultData) -> TextTable:
    assert result.sweep is not None
    names = all_names(metrics for summaries in result.figures.sweep for metrics in summaries.values())
    left_out = TEAM_METRICS.keys() - {"agent_success_rate", result.objective_metric[0]}  # or it would be too wide
    names = [name for name in names if name not in left_out]
    rows = [
        [*map(str, point), *row]
        for point, summaries in zip(shown_points(result), result.figures.sweep, strict=True)
        for row in _metrics_table(result, "", summaries, names).rows
    ]
    return TextTable("Sweep", [*result.sweep.fields, "Policy", *map(heading, names)], rows)


def shown_points(result: ResultData) -> list[tuple[Any, ...]]:
    """The swept values, with a privileged opponent marked."""
    assert result.sweep is not None
    points = []
    for point, opponents in zip(result.sweep.points, result.opponents[1:], strict=True):
        labels = {policy_field(team): opponent.label for team, opponent in opponents.items()}
        points.append(tuple(map(labels.get, result.sweep.fields, point)))
    return points


def cross_play(result: ResultData) -> dict[tuple[str, ...], dict[str, Estimate]]:
    """Success by row and by opponent. A row is the values of any other swept fields, then a policy."""
    rows: dict[tuple[str, ...], dict[str, Estimate]] = {}
    for (*values, opponent), summaries in zip(shown_points(result), result.figures.sweep, strict=True):
        for name, metrics in summaries.items():
            row = rows.setdefault((*map(str, values), label(result, name)), {})
            row[str(opponent)] = metrics["success_rate"]
    return rows


def _cross_play_table(result: ResultData) -> TextTable:
    assert result.sweep is not None
    team, rows = result.scenario.team, cross_play(result)
    opponents = all_names(rows.values())
    return TextTable(
        f"Cross-play: success (%) of {team} in rows against {result.crossed_team} in columns, on the same episodes",
        [*result.sweep.fields[:-1], "Policy", *opponents],
        [[*names, *(figure(cells.get(each), "%") for each in opponents)] for names, cells in rows.items()],
    )


def _comparison_table(result: ResultData) -> TextTable:
    comparisons = result.figures.comparisons
    rows = []
    for comparison in comparisons:
        success = comparison["success_rate"]
        time = comparison["time_to_success"]
        time_cell = _difference(time, "s")
        if 0 < time["episodes"] < FEWEST_SHARED_WINS:
            time_cell += f" (only {time['episodes']})"
        who = label(result, comparison["policy"])
        rows.append([who, _difference(success, "%"), _p_value(success["p_value"]), time_cell])
        if objective := comparison.get("objective"):
            rows[-1].append(_difference(objective, metric(objective["metric"]).unit))
    title = f"Against {label(result, comparisons[0]['baseline'])}, on the same episodes"
    header = ["Policy", "Success (points)", "McNemar p", "Time where both won (s)"]
    if objective := comparisons[0].get("objective"):
        header.append(heading(objective["metric"]))
    return TextTable(title, header, rows)


def _difference(difference: Mapping[str, Any], unit: str) -> str:
    if difference["value"] is None:
        return ABSENT
    return f"{difference['verdict']}: {figure(difference, unit, signed=True)}"


def _p_value(value: float | None) -> str:
    if value is None:
        return ABSENT
    return "<0.001" if value < 0.001 else f"{value:.3f}"
