"""A result as pandas data frames."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from steer_gym._errors import SteerGymError, suggest
from steer_gym.evaluation.opponents import opponent_columns
from steer_gym.evaluation.result_data import ResultData
from steer_gym.evaluation.writers.tables import cross_play

ROWS = ("policies", "groups", "sweep", "episodes", "cross-play")


def data_frame(result: ResultData, rows: str) -> pd.DataFrame:
    if rows not in ROWS:
        raise SteerGymError(f"A data frame's rows cannot be {rows!r}. {suggest(str(rows), ROWS)}")
    if rows == "cross-play":
        return _cross_play_frame(result)
    match = opponent_columns(result.opponents[0])
    if rows == "episodes":
        frames = [
            pd.DataFrame({"policy": name, **columns, "privileged": name in result.privileged, **match})
            for name, columns in result.episodes.items()
        ]
        return pd.concat(frames, ignore_index=True)
    if rows == "sweep":
        if result.sweep is None:
            raise SteerGymError("This result has no sweep.")
        points = zip(result.sweep.points, result.figures.sweep, result.opponents[1:], strict=True)
        return pd.DataFrame(
            {**dict(zip(result.sweep.fields, point, strict=True)), "policy": name, **_row(result, name, metrics)}
            | opponent_columns(opponents)
            for point, summaries, opponents in points
            for name, metrics in summaries.items()
        )
    summaries = result.figures.groups if rows == "groups" else result.figures.policies
    index = pd.Index(list(summaries), name="group" if rows == "groups" else "policy")
    return pd.DataFrame([_row(result, name, metrics) | match for name, metrics in summaries.items()], index)


def _cross_play_frame(result: ResultData) -> pd.DataFrame:
    if not (result.sweep and result.crossed_team):
        raise SteerGymError("This result has no cross-play. Evaluate with against=[...].")
    rows = cross_play(result)
    index = pd.MultiIndex.from_tuples(list(rows), names=[*result.sweep.fields[:-1], result.scenario.team])
    rates = [{opponent: estimate["value"] for opponent, estimate in cells.items()} for cells in rows.values()]
    frame = pd.DataFrame(rates, index if index.nlevels > 1 else index.get_level_values(0))
    return frame.rename_axis(columns=result.crossed_team)


def _row(result: ResultData, name: str, metrics: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Each metric's value, then the intervals. NaN stands for a figure that does not exist."""
    row = {metric: estimate["value"] for metric, estimate in metrics.items()}
    for metric, estimate in metrics.items():
        for end in ("low", "high"):
            row.setdefault(f"{metric}_{end}", estimate[end])  # a user's metric of that very name comes first
    row = {key: float("nan") if value is None else value for key, value in row.items()}
    row["privileged"] = any(run in result.privileged for run in result.groups.get(name, [name]))
    return row
