"""Opening a result that was saved as JSON. No code that the file names is imported."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
from pydantic import Field, TypeAdapter

from steer_gym._errors import SteerGymError
from steer_gym.evaluation.columns import COUNTS, IS_FAILURE, STANDARD, Columns, is_draw
from steer_gym.evaluation.metrics import HEADLINE
from steer_gym.evaluation.opponents import OpponentName, Opponents
from steer_gym.evaluation.result import Result
from steer_gym.evaluation.result_data import Digests, Figures, Summaries, SweepData
from steer_gym.evaluation.writers.files import FORMAT
from steer_gym.scenario import Scenario
from steer_gym.scenario.loading import FORMAT as SCENARIO_FORMAT
from steer_gym.scenario.settings import Settings
from steer_gym.sim.data.records import Array

MAX_BYTES = 4_000_000_000
Number = Annotated[float, Field(ge=-1e100, le=1e100)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Verdict = Literal["better", "worse", "no clear difference"]
# By the kind of a column's dtype. JSON has no NaN, so a figure that does not exist is null.
COLUMN_TYPES: dict[str, TypeAdapter[Any]] = {
    "b": TypeAdapter(list[pydantic.StrictBool]),
    "i": TypeAdapter(list[Annotated[int, Field(ge=-(2**63), lt=2**63)]]),
    "f": TypeAdapter(list[Number | None]),
    "O": TypeAdapter(list[Literal["success", "collision", "timeout", "failure"]]),
}


class StoredEstimate(Settings):
    value: Number | None
    low: Number | None
    high: Number | None

    @pydantic.model_validator(mode="after")
    def _check_interval(self) -> "StoredEstimate":
        if (self.low is None) != (self.high is None):
            raise ValueError("an interval needs both low and high")
        return self


class StoredRateDifference(StoredEstimate):
    p_value: Number | None
    verdict: Verdict


class StoredTimeDifference(StoredEstimate):
    episodes: Count
    verdict: Verdict


class StoredObjectiveDifference(StoredTimeDifference):
    metric: str


class StoredComparison(Settings):
    policy: str
    baseline: str
    success_rate: StoredRateDifference
    collision_rate: StoredRateDifference
    time_to_success: StoredTimeDifference
    objective: StoredObjectiveDifference | None = None


StoredMetrics = dict[str, StoredEstimate]


class StoredGroup(Settings):
    runs: Annotated[tuple[str, ...], Field(min_length=1)]
    metrics: StoredMetrics


class StoredOpponent(Settings):
    policy: str
    privileged: bool


StoredOpponents = dict[str, StoredOpponent]


class StoredDigests(Settings):
    recording_sha256: str | None
    map_sha256: str | None


class StoredSweep(Settings):
    """Of one `field` with its values, or of several `fields` with a list of values for each point."""

    field: str | None = None
    fields: tuple[str, ...] = ()
    values: list[Any]
    policies: list[dict[str, StoredMetrics]]
    opponents: list[StoredOpponents]
    digests: list[StoredDigests]

    @pydantic.model_validator(mode="after")
    def _check_points(self) -> "StoredSweep":
        if (self.field is None) == (not self.fields):
            raise ValueError("a sweep has either field or fields")
        if self.fields and not all(isinstance(each, list) and len(each) == len(self.fields) for each in self.values):
            raise ValueError("each entry of values needs a value for each of fields")
        if not len(self.opponents) == len(self.digests) == len(self.values):
            raise ValueError("opponents and digests need an entry for each of values")
        return self


class StoredResult(StoredDigests):
    policies: dict[str, StoredMetrics]
    comparisons: list[StoredComparison]
    groups: dict[str, StoredGroup]
    sweep: StoredSweep | None
    privileged: tuple[str, ...]
    opponents: StoredOpponents
    seed: Count
    episodes: Annotated[int, Field(ge=1)]
    scenario: Scenario
    versions: dict[str, str]
    # The scenario's own episodes, then each swept point's: by policy, then by column.
    rows: Annotated[list[dict[str, dict[str, Any]]], Field(min_length=1)]


def load_result(path: str | os.PathLike[str]) -> Result:
    """A result that was saved as JSON, with the figures and verdicts that it had then.

    It needs none of the policies, no recording or map, and none of a task's code.
    """
    document = FORMAT.read(Path(path), MAX_BYTES, is_json=True)
    if "rows" not in document:
        raise SteerGymError(f"{path} holds no episodes. Result.save and `eval --out FILE.json` write them.")
    version = document.pop("scenario_version", None)
    if isinstance(document.get("scenario"), dict):
        document["scenario"] = SCENARIO_FORMAT.migrated(document["scenario"] | {"version": version}, Path(path))
    stored = StoredResult.parse(document, str(path))
    _check_whole(stored, path)
    main, *swept = (
        {name: _columns(cells, stored.episodes, path) for name, cells in rows.items()} for rows in stored.rows
    )
    figures = Figures(
        policies=_summaries(stored.policies),
        groups=_summaries({name: group.metrics for name, group in stored.groups.items()}),
        comparisons=[comparison.model_dump(exclude_unset=True) for comparison in stored.comparisons],
        sweep=list(map(_summaries, stored.sweep.policies)) if stored.sweep else [],
    )
    return Result(
        scenario=stored.scenario,
        seeds=range(stored.seed, stored.seed + stored.episodes),
        episodes=main,
        privileged=stored.privileged,
        groups={name: group.runs for name, group in stored.groups.items()},
        sweep=_sweep(stored.sweep, swept) if stored.sweep else None,
        opponents=_opponents(stored),
        versions=stored.versions,
        digests=_digests(stored),
        saved_figures=figures,
    )


def _check_whole(stored: StoredResult, path: object) -> None:
    names = stored.rows[0].keys()
    points = stored.sweep.values if stored.sweep else []
    has_everyone = names and all(rows.keys() == names for rows in stored.rows)
    has_runs = all(set(group.runs) <= names for group in stored.groups.values())
    if not (has_everyone and has_runs and len(stored.rows) == 1 + len(points)):
        raise SteerGymError(f"{path}: rows does not hold every policy's episodes.")
    summaries = [stored.policies, *(stored.sweep.policies if stored.sweep else [])]
    metrics = [each for summary in summaries for each in summary.values()]
    metrics += [group.metrics for group in stored.groups.values()]
    has_everyone = len(summaries) == len(stored.rows) and all(summary.keys() == names for summary in summaries)
    if not (has_everyone and all(each.keys() >= set(HEADLINE) for each in metrics)):
        raise SteerGymError(f"{path} does not hold every policy's figures.")


def _summaries(stored: dict[str, StoredMetrics]) -> Summaries:
    return TypeAdapter(dict[str, StoredMetrics]).dump_python(stored)


def _opponents(stored: StoredResult) -> list[Opponents]:
    swept = stored.sweep.opponents if stored.sweep else []
    return [
        {team: OpponentName(each.policy, each.privileged) for team, each in opponents.items()}
        for opponents in (stored.opponents, *swept)
    ]


def _digests(stored: StoredDigests) -> Digests:
    return Digests(stored.recording_sha256, stored.map_sha256)


def _sweep(stored: StoredSweep, episodes: list[dict[str, Columns]]) -> SweepData:
    digests = list(map(_digests, stored.digests))
    if stored.field is not None:
        return SweepData((stored.field,), [(value,) for value in stored.values], episodes, digests)
    return SweepData(stored.fields, list(map(tuple, stored.values)), episodes, digests)


def _columns(cells: dict[str, Any], episodes: int, path: object) -> Columns:
    """Every standard column, and whichever optional ones the file has."""
    columns = {}
    for name in dict.fromkeys([*STANDARD, *cells]):
        column = _column(name, cells.get(name))
        if len(column) != episodes:
            raise SteerGymError(f"{path}: rows needs a valid {name} for each of {episodes:,} episodes.")
        columns[name] = column
    return columns


def _column(name: str, cells: Any) -> Array:
    """Empty if the cells are not valid."""
    dtype: np.dtype[Any] = np.dtype(float)
    if name in STANDARD:
        dtype = STANDARD[name]
    elif name == IS_FAILURE:
        dtype = np.dtype(bool)
    elif (is_draw(name) or name in COUNTS) and isinstance(cells, list) and all(type(cell) is int for cell in cells):
        dtype = np.dtype(np.int64)
    try:
        return np.array(COLUMN_TYPES[dtype.kind].validate_python(cells), dtype)
    except pydantic.ValidationError:
        return np.empty(0)
