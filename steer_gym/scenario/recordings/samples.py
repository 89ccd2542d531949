"""From a recording's text to a table of numbers, whose index is the number of each sample's line."""

import io
import json
from typing import Any, NamedTuple

import pandas as pd

from steer_gym.scenario.recordings.columns import ColumnPlaces, find_columns, stated_rates
from steer_gym.scenario.recordings.lines import NUMBER, BrokenLine, TextLine, lines_of, plain_number


class Samples(NamedTuple):
    format: str  # in words
    table: pd.DataFrame  # with the columns id, x, y and tick, which is a time in seconds or else a frame
    counts_frames: bool
    stated_rates: list[float]  # frames a second, from titles and comments


def read_samples(text: str) -> Samples:
    lines = lines_of(text)
    data = [line for line in lines if not line.is_comment]
    if not data:
        raise BrokenLine(1, "there are no samples in the file")
    if data[0].text.lstrip().startswith("{"):
        format, cells, scales, first_row = "TrajNet++ ndjson", _trajnet_cells(data), {}, data[0].number
    else:
        columns = find_columns(lines)
        format, cells, scales = columns.format, _table_cells(columns), columns.scales
        first_row = columns.rows[0].number if columns.rows else 0
    if cells.empty:
        raise BrokenLine(lines[-1].number, "there are no samples in the file")
    _refuse(cells["id"] == "", "the id is empty")
    clock = "time" if "time" in cells else "frame"
    table = pd.DataFrame({role: _numbers(cells[role]) * scales.get(role, 1) for role in (clock, "x", "y")})
    has_point, has_comma = ((cells[clock] + cells["x"] + cells["y"]).str.contains(mark) for mark in (r"\.", ","))
    _refuse(
        has_point.cummax() & has_comma.cummax(),
        f"decimal points (line {has_point.idxmax()}) and commas (line {has_comma.idxmax()}) are mixed; "
        "use one of them, and no thousands separators",
    )
    rates = stated_rates([line for line in lines if line.number < first_row or line.is_comment])
    return Samples(format, table.rename(columns={clock: "tick"}).assign(id=cells["id"]), clock == "frame", rates)


def _table_cells(columns: ColumnPlaces) -> pd.DataFrame:
    """Text, in a column for each role."""
    delimiter, width, places = columns.delimiter, columns.width, columns.places
    is_spaced = delimiter == " "
    rows = [" ".join(row.text.split()) if is_spaced else row.text.rstrip(f"{delimiter} ") for row in columns.rows]
    text = "\n".join([delimiter.join(map(str, range(width))), *rows])  # the first line sets the width
    try:
        read: Any = pd.read_csv(
            io.StringIO(text), sep=delimiter, header=None, dtype=object, na_filter=False, skipinitialspace=True
        )
        table = read[1:].set_axis([row.number for row in columns.rows])
    except ValueError:
        for row in columns.rows:
            if (found := len(row.cells(delimiter))) > width:
                raise BrokenLine(row.number, f"expected {width} columns, but found {found}") from None
        quoted = next((row for row in columns.rows if row.text.count('"') % 2), columns.rows[0])
        raise BrokenLine(quoted.number, "a quote is not closed") from None
    if is_spaced:  # then nothing shows which cell is absent
        _refuse(table[width - 1] == "", f"expected {width} columns, but found fewer")
    cells = pd.DataFrame({role: table[place].str.strip() for role, place in places.items()})
    if "z" in cells:
        _refuse(_numbers(cells["z"]) != 0, "8 columns mean ETH obsmat, whose 4th is 0; add a header to name yours")
    if not columns.is_named:
        frames = _numbers(cells["frame"])
        problem = "frame {} is not whole; if it is seconds, add the header: time id x y"
        _refuse((frames - frames.round()).abs() > 1e-6, problem, cells["frame"])
    return cells


def _trajnet_cells(lines: list[TextLine]) -> pd.DataFrame:
    rows = {}
    for line in lines:
        try:
            entry = json.loads(line.text)
            if "scene" not in entry and entry["track"].get("prediction_number") is None:
                rows[line.number] = [str(entry["track"][key]) for key in "fpxy"]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise BrokenLine(line.number, 'expected a TrajNet++ "scene", or a "track" with f, p, x and y') from None
    return pd.DataFrame(list(rows.values()), list(rows), ["frame", "id", "x", "y"], object)


def _numbers(cells: pd.Series) -> pd.Series:
    plain = cells.map(plain_number).astype(object)
    numbers = plain.where(plain.str.fullmatch(NUMBER), "nan").astype(float)
    _refuse(~(numbers.abs() < 1e15), f"{cells.name} is '{{:.40}}', which is not a usable number", cells)
    return numbers


def _refuse(is_broken: pd.Series, problem: str, cells: pd.Series | None = None) -> None:
    """The first broken line's cell goes into the braces of `problem`."""
    if is_broken.any():
        line: Any = is_broken.idxmax()
        raise BrokenLine(line, problem if cells is None else problem.format(cells[line]))
