"""The stored forms of a result: JSON, which holds all of it and loads again, and CSV."""

import csv
import io
import math
from typing import Any

from steer_gym._files import Document, Format, printable
from steer_gym.evaluation.columns import STANDARD, Columns, all_names, with_names
from steer_gym.evaluation.opponents import Opponents, opponent_columns
from steer_gym.evaluation.result_data import Digests, ResultData
from steer_gym.evaluation.writers.tables import origin
from steer_gym.scenario import saving
from steer_gym.scenario.loading import FORMAT as SCENARIO_FORMAT


def _with_every_key(document: Document) -> Document:
    """Version 3 writes what earlier ones left out, and says which version its scenario has."""
    sweep = document.get("sweep")
    if isinstance(sweep, dict) and isinstance(values := sweep.get("values"), list):
        unknown = dict.fromkeys(Digests._fields)
        document["sweep"] = {"opponents": [{}] * len(values), "digests": [unknown] * len(values), **sweep}
    return {"opponents": {}, "map_sha256": None, "scenario_version": 2, **document}


def _with_first_scenario(document: Document) -> Document:
    return {"scenario_version": 1, **document}


FORMAT = Format(_with_first_scenario, _with_every_key)


def summary_document(result: ResultData) -> dict[str, Any]:
    """Everything but the episodes."""
    figures = result.figures
    return {
        "policies": figures.policies,
        "comparisons": figures.comparisons,
        "groups": {name: {"runs": list(runs), "metrics": figures.groups[name]} for name, runs in result.groups.items()},
        "sweep": _sweep_document(result),
        "privileged": list(result.privileged),
        "opponents": _opponents_document(result.opponents[0]),
        "seed": result.seeds.start,
        "episodes": len(result.seeds),
        "scenario": saving.stored_fields(result.scenario),
        "scenario_version": SCENARIO_FORMAT.version,
        **result.digests._asdict(),
        "versions": result.versions,
        "version": FORMAT.version,
    }


def whole_document(result: ResultData) -> dict[str, Any]:
    def cells(columns: Columns) -> dict[str, list[Any]]:
        return {name: [None if _is_nan(cell) else cell for cell in each.tolist()] for name, each in columns.items()}

    rows = [{name: cells(columns) for name, columns in episodes.items()} for episodes in _all_episodes(result)]
    return summary_document(result) | {"rows": rows}


def _sweep_document(result: ResultData) -> dict[str, Any] | None:
    if result.sweep is None:
        return None
    fields, points, _, digests = result.sweep
    played = {
        "policies": result.figures.sweep,
        "opponents": list(map(_opponents_document, result.opponents[1:])),
        "digests": [each._asdict() for each in digests],
    }
    if len(fields) == 1:
        return {"field": fields[0], "values": [value for (value,) in points], **played}
    return {"fields": list(fields), "values": list(map(list, points)), **played}


def _opponents_document(opponents: Opponents) -> dict[str, Any]:
    return {team: opponent._asdict() for team, opponent in opponents.items()}


def csv_text(result: ResultData) -> str:
    """A row for each episode. Optional columns come last, so that the others keep their places."""
    parts = _all_episodes(result)
    names = all_names(columns for episodes in parts for columns in episodes.values())
    standard = len(STANDARD)
    (about,) = origin(result).rows  # on the first row only, as it can be long
    text = io.StringIO()
    writer = csv.writer(text)
    labels = ["privileged", "sweep", "version", "scenario", "versions"]
    match_labels = all_names(map(opponent_columns, result.opponents))
    writer.writerow(map(csv_cell, ["policy", *names[:standard], *labels, *names[standard:], *match_labels]))
    for setting, episodes, opponents in zip(["", *_settings(result)], parts, result.opponents, strict=True):
        match = opponent_columns(opponents)
        for policy, columns in episodes.items():
            is_privileged = policy in result.privileged
            for row in zip(*(column.tolist() for column in with_names(columns, names).values()), strict=True):
                cells = [policy, *row[:standard], is_privileged, setting, FORMAT.version, *about, *row[standard:]]
                writer.writerow(map(csv_cell, [*cells, *(match.get(name, "") for name in match_labels)]))
                about = ["", ""]
    return text.getvalue()


def csv_cell(cell: Any) -> Any:
    """Spreadsheets run text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(cell, str):
        text = printable(cell)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return "" if _is_nan(cell) else cell


def _settings(result: ResultData) -> list[str]:
    """Each swept point, such as `obstacles.count=8; sensor.noise=0.1`."""
    if result.sweep is None:
        return []
    fields, points, *_ = result.sweep
    return ["; ".join(f"{field}={value}" for field, value in zip(fields, point, strict=True)) for point in points]


def _all_episodes(result: ResultData) -> list[dict[str, Columns]]:
    """The scenario's own episodes, then each swept point's."""
    return [result.episodes, *(result.sweep.episodes if result.sweep else [])]


def _is_nan(cell: Any) -> bool:
    return isinstance(cell, float) and math.isnan(cell)
