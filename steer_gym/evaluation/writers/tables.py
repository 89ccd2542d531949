"""One evaluation as tables of text."""

import math
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from steer_gym._files import printable
from steer_gym.evaluation.columns import COST, all_names
from steer_gym.evaluation.comparison import FEWEST_SHARED_WINS
from steer_gym.evaluation.metrics import headline_among, metric, own_among
from steer_gym.evaluation.result_data import ResultData
from steer_gym.evaluation.writers.text import TextTable
from steer_gym.evaluation.writers.titles import match_title
from steer_gym.policies.base import marked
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


def given(results: Iterable[ResultData], name: str) -> tuple[str, ...]:
    """What a policy had beyond its observation, in any of these results."""
    return tuple(dict.fromkeys(phrase for result in results for phrase in result.given.get(name, ())))


def training_minutes(results: Iterable[ResultData], name: str) -> str:
    """Of CPU time for one run, such as `19.5` or `5.2 to 60.0`. Empty if none of the results knows."""
    known = sorted(each / 60 for result in results if (each := result.training_seconds.get(name)) is not None)
    return " to ".join(dict.fromkeys(f"{each:.{1 if each >= 1 else 2}f}" for each in known[:1] + known[-1:]))


def note(results: Sequence[ResultData], names: Iterable[str]) -> str:
    """What these policies were given and what they cost to train, to stand under a table."""
    sentences = []
    for name in names:
        phrases, minutes = ", ".join(given(results, name)), training_minutes(results, name)
        facts = [f"was given {phrases}"] * bool(phrases) + [f"trained for {minutes} CPU minutes"] * bool(minutes)
        sentences += [f"{name} {', and '.join(facts)}."] * bool(facts)
    return " ".join(sentences)


def policy_columns(result: ResultData, name: str) -> dict[str, Any]:
    """The same in a row of a CSV file or a data frame."""
    seconds = result.training_seconds.get(name)
    return {"given": "; ".join(given([result], name)), "training_seconds": math.nan if seconds is None else seconds}


def tables_of(result: ResultData, every_metric: bool = False) -> list[TextTable]:
    """With `every_metric`, those are left out that would only repeat the table of that name."""
    summaries = result.summaries
    names = all_names(summaries.values())
    seeds = result.seeds
    title = f"{subject(result)}: {len(seeds):,} episodes from seed {seeds.start}, with 95% intervals"
    tables = [_metrics_table(result, title, headline_among(names))]
    for title, wanted in TEAM_TABLES.items():
        if measured := [name for name in wanted if any(cell(each, name) != ABSENT for each in summaries.values())]:
            tables.append(_metrics_table(result, title, measured))
    further = own_among(names) if every_metric else [*_telling_metrics(result), *own_among(names)]
    is_shown = result.objective and any(result.objective[0] in wanted for wanted in TEAM_TABLES.values())
    if result.objective and not (every_metric or is_shown):
        further = list(dict.fromkeys([result.objective[0], *further]))
    if further:
        tables.append(_metrics_table(result, "", further))
    if result.comparisons:
        tables.append(_comparison_table(result))
    return tables


def every_metric(result: ResultData, title: str = "Every metric") -> TextTable:
    summaries = result.summaries
    rows = [
        [heading(name), *(cell(each, name) for each in summaries.values())] for name in all_names(summaries.values())
    ]
    header = ["Metric", *(label(result, name) for name in summaries)]
    return TextTable(title, header, [row for row in rows if set(row[1:]) != {ABSENT}], note([result], result.methods))


def subject(result: ResultData) -> str:
    """What was played, such as `Pursuit with obstacles.count=30`."""
    return printable(match_title(result.scenario, result.opponents))


def origin(results: Sequence[ResultData]) -> TextTable:
    """The scenarios as a command line gives them, and the software's versions."""
    versions = ", ".join(f"{name} {number}" for name, number in results[0].versions.items())
    commands = "; ".join(shlex.join(command_words(result.scenario)) for result in results)
    return TextTable("Measured with", ["Scenario", "Versions"], [[commands, versions]]).printable()


def _telling_metrics(result: ResultData) -> list[str]:
    """The built-in metrics that matter in this scenario, beyond the outcomes."""
    names = []
    ended = "ended_by_collision_rate"
    if any(
        each.get(ended, each["collision_rate"])["value"] != each["collision_rate"]["value"]
        for each in result.summaries.values()
    ):
        names.append(ended)
    if result.scenario.task.on_collision == "slide":
        names += ["collisions_per_minute", "collisions_per_100m"]
    if result.shows_cost:
        names.append(COST)
    if result.scenario.reward.progress == 0:  # a sparse reward is a score, not just an aid to training
        names += ["discounted_reward", "discounted_reward_without_proximity"]
    return names


def cell(metrics: Mapping[str, Any], name: str) -> str:
    return figure(metrics.get(name), metric(name).unit)


def _metrics_table(result: ResultData, title: str, names: Sequence[str]) -> TextTable:
    rows = [[label(result, who), *(cell(each, name) for name in names)] for who, each in result.summaries.items()]
    return TextTable(title, ["Policy", *map(heading, names)], rows, note([result], result.methods))


def _comparison_table(result: ResultData) -> TextTable:
    first = result.comparisons[0]
    success, *others = (key for key in result.verdict_keys if first.get(key))
    p_key = "adjusted_p_value" if "corrected_for" in first else "p_value"
    rows = [
        [label(result, each["policy"]), verdict(each, success), _p_value(each[success].get(p_key))]
        + [verdict(each, key) for key in others]
        for each in result.comparisons
    ]
    header = ["Policy", verdict_heading(first, success), "Adjusted p" if "corrected_for" in first else "McNemar p"]
    header += [verdict_heading(first, key) for key in others]
    return TextTable(against(label(result, first["baseline"]), first), header, rows, note([result], result.methods))


def against(baseline: str, comparison: Mapping[str, Any]) -> str:
    """The title of a table of comparisons such as this one."""
    family = comparison.get("corrected_for", 1)
    return f"Against {baseline}, on the same episodes" + f", corrected for {family:,} comparisons" * (family > 1)


def verdict_heading(comparison: Mapping[str, Any], key: str) -> str:
    special = {"success_rate": "Success (points)", "time_to_success": "Time where both won (s)"}
    return special.get(key) or heading(comparison[key].get("metric", key))


def verdict(comparison: Mapping[str, Any], key: str) -> str:
    """Such as `better: +2.1 [+0.4, +3.8]`."""
    difference = comparison.get(key)
    if not difference or difference["value"] is None:
        return ABSENT
    words = f"{difference['verdict']}: {figure(difference, metric(difference.get('metric', key)).unit, signed=True)}"
    is_few = key == "time_to_success" and difference["episodes"] < FEWEST_SHARED_WINS
    return f"{words} (only {difference['episodes']})" if is_few else words


def _p_value(value: float | None) -> str:
    if value is None:
        return ABSENT
    return "<0.001" if value < 0.001 else f"{value:.3f}"
