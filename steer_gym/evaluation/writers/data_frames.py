"""A result as pandas data frames."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from steer_gym._errors import SteerGymError, suggest
from steer_gym.evaluation.opponents import opponent_columns
from steer_gym.evaluation.result_data import ResultData, Series
from steer_gym.evaluation.writers.series_tables import cross_play
from steer_gym.evaluation.writers.tables import policy_columns

ROWS = ("policies", "groups", "sweep", "episodes", "cross-play")
BENCHMARK_ROWS = ("policies", "runs", "episodes")


def data_frame(result: ResultData, rows: str) -> pd.DataFrame:
    _check(rows, ROWS)
    if rows == "cross-play":
        return _cross_play_frame(result)
    if rows == "episodes":
        return pd.concat(_episode_frames(result), ignore_index=True)
    if rows == "sweep":
        if result.sweep is None:
            raise SteerGymError("This result has no sweep.")
        return _series_frame(result.sweep, _everyone)
    names = list(result.groups if rows == "groups" else result.episodes)
    index = pd.Index(names, name="group" if rows == "groups" else "policy")
    return pd.DataFrame([_row(result, name) for name in names], index)


def benchmark_frame(series: Series, rows: str) -> pd.DataFrame:
    _check(rows, BENCHMARK_ROWS)
    if rows == "episodes":
        tasks = zip(series.points, series.results, strict=True)
        frames = [frame for (name,), result in tasks for frame in _episode_frames(result, task=name)]
        return pd.concat(frames, ignore_index=True)
    return _series_frame(series, (lambda result: result.episodes) if rows == "runs" else (lambda _: series.methods))


def _check(rows: str, choices: tuple[str, ...]) -> None:
    if rows not in choices:
        raise SteerGymError(f"A data frame's rows cannot be {rows!r}. {suggest(str(rows), choices)}")


def _everyone(result: ResultData) -> Iterable[str]:
    return dict.fromkeys([*result.summaries, *result.refusals])


def _episode_frames(result: ResultData, **first: str) -> list[pd.DataFrame]:
    match = opponent_columns(result.opponents)
    return [
        pd.DataFrame({**first, "policy": name, **columns, "privileged": name in result.privileged, **match})
        for name, columns in result.episodes.items()
    ]


def _series_frame(series: Series, names_in: Callable[[ResultData], Iterable[str]]) -> pd.DataFrame:
    """A refused policy's row has the reason, and NaN for its figures."""
    return pd.DataFrame(
        {**dict(zip(series.fields, point, strict=True)), "policy": name}
        | _row(result, name)
        | _differences(result, name)
        | {"refusal": result.refusals.get(name, "")}
        for point, result in zip(series.points, series.results, strict=True)
        for name in names_in(result)
    )


def _cross_play_frame(result: ResultData) -> pd.DataFrame:
    if not (result.sweep and result.crossed_team):
        raise SteerGymError("This result has no cross-play. Evaluate with against=[...].")
    rows = cross_play(result.sweep)
    index = pd.MultiIndex.from_tuples(list(rows), names=[*result.sweep.fields[:-1], result.scenario.team])
    rates = [{opponent: estimate["value"] for opponent, estimate in cells.items()} for cells in rows.values()]
    frame = pd.DataFrame(rates, index if index.nlevels > 1 else index.get_level_values(0))
    return frame.rename_axis(columns=result.crossed_team)


def _row(result: ResultData, name: str) -> dict[str, Any]:
    row = _estimates(result.summaries.get(name, {}))
    row["privileged"] = any(run in result.privileged for run in result.groups.get(name, [name]))
    return row | policy_columns(result, name) | opponent_columns(result.opponents)


def _differences(result: ResultData, name: str) -> dict[str, Any]:
    """Its paired differences from the baseline, as `<metric>_difference` and `<metric>_verdict`."""
    parts = {key: each for key, each in result.comparison_of(name).items() if isinstance(each, dict)}
    verdicts = {f"{key}_verdict": each["verdict"] for key, each in parts.items()}
    return _estimates({f"{key}_difference": each for key, each in parts.items()}) | verdicts


def _estimates(metrics: dict[str, Any]) -> dict[str, Any]:
    """Each one's value, then the intervals. NaN stands for a figure that does not exist."""
    row = {metric: estimate["value"] for metric, estimate in metrics.items()}
    for metric, estimate in metrics.items():
        for end in ("low", "high"):
            row.setdefault(f"{metric}_{end}", estimate[end])  # a user's metric of that very name comes first
    return {key: float("nan") if value is None else value for key, value in row.items()}
