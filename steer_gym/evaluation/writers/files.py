"""The stored forms of a result: JSON, which holds all of it and loads again, and CSV."""

import csv
import io
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from steer_gym._files import Document, Format, printable
from steer_gym.evaluation.aggregate import Aggregate
from steer_gym.evaluation.columns import STANDARD, Columns, all_names, with_names
from steer_gym.evaluation.opponents import opponent_columns
from steer_gym.evaluation.result_data import ResultData, Series
from steer_gym.evaluation.writers.tables import origin, policy_columns
from steer_gym.scenario import saving
from steer_gym.scenario.loading import FORMAT as SCENARIO_FORMAT


def _with_scenario_version(version: int, document: Document) -> Document:
    """Before version 3, a result's scenario had the result's own. All else that has been added is optional."""
    return {"scenario_version": version, **document}


FORMAT = Format(partial(_with_scenario_version, 1), partial(_with_scenario_version, 2))


def document(result: ResultData, with_episodes: bool = False) -> Document:
    rows = [_rows(each) for each in _evaluations(result)] if with_episodes else None
    return {
        **_point_document(result),
        "sweep": _sweep_document(result.sweep) if result.sweep else None,
        "seed": result.seeds.start,
        "episodes": len(result.seeds),
        "scenario": saving.stored_fields(result.scenario),
        "scenario_version": SCENARIO_FORMAT.version,
        **result.digests._asdict(),
        "versions": result.versions,
        "version": FORMAT.version,
    } | ({"rows": rows} if rows else {})


def benchmark_document(series: Series, aggregate: Aggregate, with_episodes: bool = False) -> Document:
    tasks = {name: document(each, with_episodes) for (name,), each in zip(series.points, series.results, strict=True)}
    return {"methods": list(series.methods), **aggregate._asdict(), "tasks": tasks, "version": FORMAT.version}


def _point_document(result: ResultData) -> Document:
    figures = result.figures
    return {
        "policies": figures.policies,
        "comparisons": figures.comparisons,
        "groups": {name: {"runs": list(runs), "metrics": figures.groups[name]} for name, runs in result.groups.items()},
        "privileged": list(result.privileged),
        "given": {name: list(phrases) for name, phrases in result.given.items()},
        "training_seconds": dict(result.training_seconds),
        "refusals": dict(result.refusals),
        "opponents": {team: opponent._asdict() for team, opponent in result.opponents.items()},
    }


def _sweep_document(sweep: Series) -> Document:
    """Each key of a point holds a list, with an entry for each point."""
    points = [_point_document(each) | {"digests": each.digests._asdict()} for each in sweep.results]
    played = {"methods": list(sweep.methods)} | {key: [point[key] for point in points] for key in all_names(points)}
    if len(sweep.fields) == 1:
        return {"field": sweep.fields[0], "values": [value for (value,) in sweep.points], **played}
    return {"fields": list(sweep.fields), "values": list(map(list, sweep.points)), **played}


def _rows(result: ResultData) -> Document:
    def cells(columns: Columns) -> dict[str, list[Any]]:
        return {name: [None if _is_nan(cell) else cell for cell in each.tolist()] for name, each in columns.items()}

    return {name: cells(columns) for name, columns in result.episodes.items()}


def csv_text(result: ResultData) -> str:
    """The column `sweep` names each swept point, as in `obstacles.count=8; sensor.noise=0.1`."""
    fields, points = result.sweep[:2] if result.sweep else ((), [])
    settings = ["; ".join(f"{field}={value}" for field, value in zip(fields, point, strict=True)) for point in points]
    return _csv_text(_evaluations(result), "sweep", ["", *settings], [result])


def benchmark_csv_text(series: Series) -> str:
    return _csv_text(series.results, "task", [name for (name,) in series.points], series.results)


def _csv_text(results: Sequence[ResultData], key: str, places: list[str], sources: Sequence[ResultData]) -> str:
    """A row for each episode, with its result's place under `key`. Optional columns come last, to move no others."""
    names = all_names(columns for result in results for columns in result.episodes.values())
    standard = len(STANDARD)
    (about,) = origin(sources).rows  # on the first row only, as it can be long
    text = io.StringIO()
    writer = csv.writer(text)
    labels = ["privileged", key, "version", "scenario", "versions"]
    last_labels = all_names(_last_columns(result, policy) for result in results for policy in result.episodes)
    writer.writerow(map(csv_cell, ["policy", *names[:standard], *labels, *names[standard:], *last_labels]))
    for place, result in zip(places, results, strict=True):
        for policy, columns in result.episodes.items():
            is_privileged = policy in result.privileged
            last = [_last_columns(result, policy).get(name, "") for name in last_labels]
            for row in zip(*(column.tolist() for column in with_names(columns, names).values()), strict=True):
                cells = [policy, *row[:standard], is_privileged, place, FORMAT.version, *about, *row[standard:], *last]
                writer.writerow(map(csv_cell, cells))
                about = ["", ""]
    return text.getvalue()


def _last_columns(result: ResultData, policy: str) -> dict[str, Any]:
    """Those that only some results have. Those of 0.2 and before say nothing of training."""
    return opponent_columns(result.opponents) | (policy_columns(result, policy) if result.training_seconds else {})


def csv_cell(cell: Any) -> Any:
    """Spreadsheets run text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(cell, str):
        text = printable(cell)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return "" if _is_nan(cell) else cell


def _evaluations(result: ResultData) -> list[ResultData]:
    """That of the scenario itself, then each swept point's."""
    return [result, *(result.sweep.results if result.sweep else [])]


def _is_nan(cell: Any) -> bool:
    return isinstance(cell, float) and math.isnan(cell)
