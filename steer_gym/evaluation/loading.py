"""Opening a result that was saved as JSON. No code that the file names is imported."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
from pydantic import Field, TypeAdapter

from steer_gym._errors import SteerGymError
from steer_gym._files import Document, named_path
from steer_gym.evaluation.aggregate import Aggregate
from steer_gym.evaluation.columns import COUNTS, IS_FAILURE, STANDARD, Columns, is_draw
from steer_gym.evaluation.metrics import HEADLINE
from steer_gym.evaluation.opponents import OpponentName
from steer_gym.evaluation.result import Benchmark, Result
from steer_gym.evaluation.result_data import TRUE_STATE, Digests, Figures, Series, Summaries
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


class StoredDifference(StoredEstimate):
    verdict: Verdict


class StoredRateDifference(StoredDifference):
    p_value: Number | None
    adjusted_p_value: Number | None = None


class StoredMeanDifference(StoredDifference):
    episodes: Count


class StoredObjectiveDifference(StoredMeanDifference):
    metric: str


class StoredPair(Settings):
    policy: str
    baseline: str
    corrected_for: Count = 1


class StoredComparison(StoredPair):
    success_rate: StoredRateDifference
    collision_rate: StoredRateDifference
    time_to_success: StoredMeanDifference
    cost: StoredMeanDifference | None = None
    objective: StoredObjectiveDifference | None = None


class StoredAggregateComparison(StoredPair):
    success_rate: StoredDifference


StoredMetrics = dict[str, StoredEstimate]
Rows = dict[str, dict[str, Any]]  # by policy, then by column


class StoredGroup(Settings):
    runs: Annotated[tuple[str, ...], Field(min_length=1)]
    metrics: StoredMetrics


class StoredOpponent(Settings):
    policy: str
    privileged: bool


class StoredPoint(Settings):
    """What one evaluation found. Releases up to 0.2 wrote less."""

    policies: dict[str, StoredMetrics]
    comparisons: list[StoredComparison] = Field(default_factory=list)
    groups: dict[str, StoredGroup] = Field(default_factory=dict)
    privileged: tuple[str, ...] | None = None  # by default, as in the scenario itself
    given: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    training_seconds: dict[str, Number | None] = Field(default_factory=dict)
    refusals: dict[str, str] = Field(default_factory=dict)
    opponents: dict[str, StoredOpponent] = Field(default_factory=dict)
    recording_sha256: str | None = None
    map_sha256: str | None = None


class StoredSweep(Settings):
    """Of one `field` with its values, or of several `fields` with a list of values for each point."""

    field: str | None = None
    fields: tuple[str, ...] = ()
    values: list[Any]
    methods: tuple[str, ...] = ()
    points: list[StoredPoint]

    @pydantic.model_validator(mode="before")
    @classmethod
    def _by_point(cls, data: Any) -> Any:
        """The file has a list for each key of a point, and one of `digests`."""
        if not (isinstance(data, dict) and isinstance(data.get("values"), list)):
            return data
        lists = {key: each for key, each in data.items() if key in ("digests", *StoredPoint.model_fields)}
        if not all(isinstance(each, list) and len(each) == len(data["values"]) for each in lists.values()):
            raise ValueError(f"{', '.join(lists)} need an entry for each of values")
        points = [dict(zip(lists, each, strict=True)) for each in zip(*lists.values(), strict=True)]
        for point in points:
            point |= point.pop("digests") if isinstance(point.get("digests"), dict) else {}
        return {key: each for key, each in data.items() if key not in lists} | {"points": points}

    @pydantic.model_validator(mode="after")
    def _check_values(self) -> "StoredSweep":
        if (self.field is None) == (not self.fields):
            raise ValueError("a sweep has either field or fields")
        if self.fields and not all(isinstance(each, list) and len(each) == len(self.fields) for each in self.values):
            raise ValueError("each entry of values needs a value for each of fields")
        return self


class StoredResult(StoredPoint):
    sweep: StoredSweep | None
    seed: Count
    episodes: Annotated[int, Field(ge=1)]
    scenario: Scenario
    versions: dict[str, str]
    rows: list[Rows]  # the scenario's own episodes, then each swept point's


class StoredBenchmark(Settings):
    methods: Annotated[tuple[str, ...], Field(min_length=1)]
    policies: dict[str, dict[Literal["success_rate"], StoredEstimate]]
    comparisons: list[StoredAggregateComparison]
    tasks: Annotated[dict[str, Document], Field(min_length=1)]


def load_result(path: str | os.PathLike[str]) -> Result | Benchmark:
    """A result or a benchmark that was saved as JSON, with the figures and verdicts that it had then.

    It needs none of the policies, no recording or map, and none of a task's code.
    """
    file = named_path(os.fspath(path))
    document = FORMAT.read(file, MAX_BYTES, is_json=True)
    if "tasks" not in document:
        result = _result(document, file)
        if not result.episodes:
            raise SteerGymError(f"{path}: rows holds no policy's episodes.")
        return result
    stored = StoredBenchmark.parse(document, str(path))
    results = [_result(FORMAT.migrated(task, file), file) for task in stored.tasks.values()]
    series = Series(("task",), [(name,) for name in stored.tasks], results, stored.methods)
    return Benchmark(series, Aggregate(**stored.model_dump(include=set(Aggregate._fields))))


def _result(document: Document, path: Path) -> Result:
    if "rows" not in document:
        raise SteerGymError(f"{path} holds no episodes. Result.save and `eval --out FILE.json` write them.")
    version = document.pop("scenario_version", None)
    if isinstance(document.get("scenario"), dict):
        document["scenario"] = SCENARIO_FORMAT.migrated(document["scenario"] | {"version": version}, path)
    stored = StoredResult.parse(document, str(path))
    sweep = stored.sweep
    points = [stored, *(sweep.points if sweep else [])]
    if not len(stored.rows) == len(points) == 1 + len(sweep.values if sweep else []):
        raise SteerGymError(f"{path}: rows does not hold every point's episodes.")
    main, *swept = (_point(point, rows, stored, path) for point, rows in zip(points, stored.rows, strict=True))
    if sweep is None:
        return main
    fields = sweep.fields if sweep.field is None else (sweep.field,)
    values = [tuple(each) if sweep.fields else (each,) for each in sweep.values]
    return replace(main, sweep=Series(fields, values, swept, sweep.methods or tuple(main.episodes)))


def _point(point: StoredPoint, rows: Rows, stored: StoredResult, path: Path) -> Result:
    if not all(set(group.runs) <= rows.keys() for group in point.groups.values()):
        raise SteerGymError(f"{path}: rows does not hold every policy's episodes.")
    groups = {name: group.metrics for name, group in point.groups.items()}
    has_headline = all(each.keys() >= set(HEADLINE) for each in (point.policies | groups).values())
    if point.policies.keys() != rows.keys() or not has_headline:
        raise SteerGymError(f"{path} does not hold every policy's figures and episodes.")
    privileged = (stored.privileged or ()) if point.privileged is None else point.privileged
    comparisons = [each.model_dump(exclude_unset=True) for each in point.comparisons]
    return Result(
        scenario=stored.scenario,
        seeds=range(stored.seed, stored.seed + stored.episodes),
        episodes={name: _columns(cells, stored.episodes, path) for name, cells in rows.items()},
        privileged=privileged,
        given=point.given or dict.fromkeys(privileged, (TRUE_STATE,)),
        training_seconds=point.training_seconds,
        refusals=point.refusals,
        groups={name: group.runs for name, group in point.groups.items()},
        opponents={team: OpponentName(each.policy, each.privileged) for team, each in point.opponents.items()},
        versions=stored.versions,
        digests=Digests(point.recording_sha256, point.map_sha256),
        saved_figures=Figures(_summaries(point.policies), _summaries(groups), comparisons),
    )


def _summaries(stored: dict[str, StoredMetrics]) -> Summaries:
    return TypeAdapter(dict[str, StoredMetrics]).dump_python(stored)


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
