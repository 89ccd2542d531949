"""The stored forms of findings: JSON, which holds all of them and loads again, and CSV."""

import csv
import io
import math
from typing import Any

from steer_gym._files import Format, unchanged
from steer_gym.evaluation.columns import STANDARD, Columns, all_names, with_names
from steer_gym.evaluation.findings import Findings
from steer_gym.evaluation.opponents import Opponents, opponent_columns
from steer_gym.evaluation.writers.tables import origin
from steer_gym.scenario import saving

FORMAT = Format(unchanged)


def format_version(findings: Findings) -> int:
    """The oldest version that can hold these findings, so that older releases open all that they can."""
    is_grid = findings.sweep is not None and len(findings.sweep.fields) > 1
    has_new_columns = any(
        columns.keys() != STANDARD.keys() or (columns["outcome"] == "failure").any()
        for episodes in _all_episodes(findings)
        for columns in episodes.values()
    )
    has_new_fields = saving.format_version(findings.scenario) > 1
    has_objective = any("objective" in comparison for comparison in findings.figures.comparisons)
    return 2 if is_grid or has_new_columns or has_new_fields or has_objective else 1


def summary_document(findings: Findings) -> dict[str, Any]:
    """Everything but the episodes."""
    figures = findings.figures
    return {
        "policies": figures.policies,
        "comparisons": figures.comparisons,
        "groups": {
            name: {"runs": list(runs), "metrics": figures.groups[name]} for name, runs in findings.groups.items()
        },
        "sweep": _sweep_document(findings),
        "privileged": list(findings.privileged),
        **({"opponents": _opponents_document(findings.opponents[0])} if findings.opponents[0] else {}),
        "seed": findings.seeds.start,
        "episodes": len(findings.seeds),
        "scenario": saving.stored_fields(findings.scenario),
        "recording_sha256": findings.recording_sha256,
        **({"map_sha256": findings.map_sha256} if findings.map_sha256 else {}),  # version 1 has no such key
        "versions": findings.versions,
        "version": format_version(findings),
    }


def whole_document(findings: Findings) -> dict[str, Any]:
    def cells(columns: Columns) -> dict[str, list[Any]]:
        return {name: [None if _is_nan(cell) else cell for cell in each.tolist()] for name, each in columns.items()}

    rows = [{name: cells(columns) for name, columns in episodes.items()} for episodes in _all_episodes(findings)]
    return summary_document(findings) | {"rows": rows}


def _sweep_document(findings: Findings) -> dict[str, Any] | None:
    if findings.sweep is None:
        return None
    fields, points, _ = findings.sweep
    played: dict[str, Any] = {"policies": findings.figures.sweep}
    if any(findings.opponents[1:]):
        played["opponents"] = list(map(_opponents_document, findings.opponents[1:]))
    if len(fields) == 1:
        return {"field": fields[0], "values": [value for (value,) in points], **played}
    return {"fields": list(fields), "values": list(map(list, points)), **played}


def _opponents_document(opponents: Opponents) -> dict[str, Any]:
    return {team: opponent._asdict() for team, opponent in opponents.items()}


def csv_text(findings: Findings) -> str:
    """A row for each episode. Optional columns come last, so that the others keep their places."""
    parts = _all_episodes(findings)
    names = all_names(columns for episodes in parts for columns in episodes.values())
    standard = len(STANDARD)
    version = format_version(findings)
    (about,) = origin(findings).rows  # on the first row only, as it can be long
    text = io.StringIO()
    writer = csv.writer(text)
    labels = ["privileged", "sweep", "version", "scenario", "versions"]
    match_labels = all_names(map(opponent_columns, findings.opponents))
    writer.writerow(map(csv_cell, ["policy", *names[:standard], *labels, *names[standard:], *match_labels]))
    for setting, episodes, opponents in zip(["", *_settings(findings)], parts, findings.opponents, strict=True):
        match = opponent_columns(opponents)
        for policy, columns in episodes.items():
            is_privileged = policy in findings.privileged
            for row in zip(*(column.tolist() for column in with_names(columns, names).values()), strict=True):
                cells = [policy, *row[:standard], is_privileged, setting, version, *about, *row[standard:]]
                writer.writerow(map(csv_cell, [*cells, *(match.get(name, "") for name in match_labels)]))
                about = ["", ""]
    return text.getvalue()


def csv_cell(cell: Any) -> Any:
    """Spreadsheets run text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))):
        return f"'{cell}"
    return "" if _is_nan(cell) else cell


def _settings(findings: Findings) -> list[str]:
    """Each swept point, such as `obstacles.count=8; sensor.noise=0.1`."""
    if findings.sweep is None:
        return []
    fields, points, _ = findings.sweep
    return ["; ".join(f"{field}={value}" for field, value in zip(fields, point, strict=True)) for point in points]


def _all_episodes(findings: Findings) -> list[dict[str, Columns]]:
    """The scenario's own episodes, then each swept point's."""
    return [findings.episodes, *(findings.sweep.episodes if findings.sweep else [])]


def _is_nan(cell: Any) -> bool:
    return isinstance(cell, float) and math.isnan(cell)
