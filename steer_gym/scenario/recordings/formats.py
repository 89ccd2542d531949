"""Finding the four columns of a recording (time or frame, id, x, y) in the text of each file format."""

import json
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from steer_gym.scenario.recordings import header
from steer_gym.scenario.recordings.text import DELIMITERS, BrokenLine, Line, is_number, lines_of, number_in

HEADERLESS = {4: ("frame id x y", (0, 1, 2, 3)), 8: ("ETH obsmat", (0, 1, 2, 4))}
MOST_LINES_ABOVE = 100  # titles and comments above the header or the first row


class Sample(NamedTuple):
    line: int
    tick: float  # a time in seconds, or a frame
    id: str
    x: float
    y: float


class Contents(NamedTuple):
    format: str
    counts_frames: bool
    samples: Iterator[Sample]
    stated_rates: list[float]  # frames a second, from titles and comments


class Layout(NamedTuple):
    delimiter: str
    width: int
    places: tuple[int, ...]  # of time or frame, id, x and y
    scales: tuple[float, ...]


def parse(text: str) -> Contents:
    lines = list(lines_of(text))
    first = next((line for line in lines if not line.is_comment), None)
    if first is None:
        raise BrokenLine(1, "there are no samples in the file")
    if first.text.lstrip().startswith("{"):
        return Contents("TrajNet++ ndjson", True, _ndjson_samples(lines), _stated_rates(lines, 0))
    for index, line in enumerate(lines[:MOST_LINES_ABOVE]):
        if contents := _with_header(lines, index):
            return contents
        if line.looks_like_data and not _is_title(lines, index):
            _refuse_unknown_header(lines[:index], line)
            return _without_header(lines, index)
    _refuse_partial_header([line for line in lines[:MOST_LINES_ABOVE] if not line.is_comment])
    raise BrokenLine(
        first.number, "found neither a header naming time (or frame), id, x and y, nor rows of 4 or 8 numbers"
    )


def _is_title(lines: list[Line], index: int) -> bool:
    """Whether a line with numbers, such as `Survey 12 2024`, is too short for a row and has a header below it."""
    below = range(index + 1, min(len(lines), MOST_LINES_ABOVE))
    return len(lines[index].words) < 4 and any(_named_columns(lines[each]) for each in below)


def _named_columns(line: Line) -> tuple[str, dict[str, list[header.Heading]]] | None:
    """The delimiter and the headings of time or frame, id, x and y, if the line names them all."""
    for delimiter in DELIMITERS:
        found = header.headings(line.cells(delimiter))
        roles = ("time" if "time" in found else "frame", "id", "x", "y")
        if all(role in found for role in roles):
            return delimiter, {role: found[role] for role in roles}
    return None


def _with_header(lines: list[Line], index: int) -> Contents | None:
    """The file's contents, if this line is its header."""
    line = lines[index]
    named = _named_columns(line)
    if named is None:
        return None
    delimiter, found = named
    width = len(line.cells(delimiter))
    places = {role: headings[0].place for role, headings in found.items()}
    below = lines[index + 1 :]
    unit_row = header.units_in(below[0], delimiter, width, places) if below else None
    # Joined files repeat the header and its units.
    repeated = (line.text, below[0].text) if unit_row is not None else (line.text,)
    rows = [each for each in below if not each.is_comment and each.text not in repeated]
    if line.is_comment and rows:
        # A comment is the header only if it fits the rows, which may be set apart differently.
        if _named_columns(rows[0]):
            return None
        fitting = [each for each in (delimiter, *DELIMITERS) if len(rows[0].cells(each)) == width]
        if not fitting:
            if "frame" in places and list(places.values()) == sorted(places.values()):
                return None  # it only confirms the order of a file without a header
            raise BrokenLine(line.number, f"this comment names {width} columns, which the rows do not have")
        delimiter = fitting[0]
    scales = []
    for role, (heading, *others) in found.items():
        if others:
            raise BrokenLine(line.number, f"more than one column could be {role}; rename the others")
        unit = heading.unit or (header.stated_length_unit(lines[:index]) if role in ("x", "y") else "")
        scale = header.scale_of(line, role, unit)
        if unit_row and unit_row.get(role):
            row_scale = header.scale_of(below[0], role, unit_row[role])
            if unit and row_scale != scale:
                raise BrokenLine(below[0].number, f"this row of units has {role} in {unit_row[role]}, not in {unit}")
            scale = row_scale
        scales.append(scale)
    layout = Layout(delimiter, width, tuple(places.values()), tuple(scales))
    name = f"table with a header ({', '.join(places)})"
    return Contents(name, "frame" in places, _samples(rows, layout), _stated_rates(lines, index))


def _refuse_partial_header(lines: list[Line]) -> None:
    for line in lines:
        if len(found := _roles_in(line)) >= 2:
            raise header.unknown_header(line, found)


def _refuse_unknown_header(above: list[Line], row: Line) -> None:
    """Reading a file by position under a header that we do not know could swap its columns without a word."""
    delimiter = next((each for each in DELIMITERS if len(row.filled_cells(each)) >= 4), " ")
    width = len(row.filled_cells(delimiter))
    above = [line for line in above if not _named_columns(line)]
    _refuse_partial_header([line for line in above if not line.is_comment])
    for line in above:
        by_gaps = re.split(r"\s{2,}|\t", line.content.strip())
        by_delimiter = line.filled_cells(delimiter)
        is_wordy = len(line.words) == width and not any(map(is_number, line.words))
        is_set_apart = len(by_gaps) == width or (delimiter != " " and len(by_delimiter) == width)
        found = _roles_in(line)
        if is_set_apart or (is_wordy and (found or not line.is_comment)):
            raise header.unknown_header(line, found)
        if is_wordy and line is above[-1] and width in HEADERLESS:
            warnings.warn(
                f"The comment '{line.text[:80]}' may name the recording's columns, but not by names that are known. "
                f"They are read as {HEADERLESS[width][0]}; if that is wrong, name them frame or time, id, x and y.",
                stacklevel=2,
            )


def _roles_in(line: Line) -> list[str]:
    by_delimiter = [list(header.headings(line.cells(delimiter))) for delimiter in DELIMITERS]
    return max(by_delimiter, key=len)


def _without_header(lines: list[Line], index: int) -> Contents:
    first = lines[index]
    for delimiter in DELIMITERS:
        width = len(first.filled_cells(delimiter))
        if width in HEADERLESS:
            name, places = HEADERLESS[width]
            metres = header.scale_of(first, "x", header.stated_length_unit(lines[:index]))
            layout = Layout(" " if delimiter == "\t" else delimiter, width, places, (1.0, 1.0, metres, metres))
            rows = [line for line in lines[index:] if not line.is_comment]
            return Contents(name, True, _samples(rows, layout, by_position=True), _stated_rates(lines, index))
    raise BrokenLine(
        first.number,
        "without a header, rows need 4 columns (frame id x y) or 8 (ETH obsmat). Add a header, "
        "such as 'id frame x/cm y/cm z/cm' for the older files of the Jülich archive",
    )


def _stated_rates(lines: list[Line], first_row: int) -> list[float]:
    return header.stated_rates([line for index, line in enumerate(lines) if index < first_row or line.is_comment])


def _samples(rows: list[Line], layout: Layout, by_position: bool = False) -> Iterator[Sample]:
    marks: dict[str, int] = {}  # each decimal mark in use, and the first line that has it
    # Only a delimiter shows which cell is absent, so rows set apart by spaces must be whole.
    fewest = layout.width if layout.delimiter == " " else max(layout.places) + 1
    tick_scale, _, x_scale, y_scale = layout.scales
    for line in rows:
        cells = line.cells(layout.delimiter)
        if len(cells) < fewest or any(cells[layout.width :]):
            raise BrokenLine(line.number, f"expected {layout.width} columns, but found {len(cells)}")
        clock, who, x, y = (cells[place] for place in layout.places)
        tick = number_in(line, "the time or frame", clock)
        if not who:
            raise BrokenLine(line.number, "the id is empty")
        for mark in ".,":
            if mark in clock + x + y:
                marks.setdefault(mark, line.number)
        if len(marks) > 1:
            raise BrokenLine(
                line.number,
                f"decimal points (line {marks['.']}) and commas (line {marks[',']}) are mixed; "
                "use one of them, and no thousands separators",
            )
        if by_position and layout.width == 8 and number_in(line, "z", cells[3]) != 0:
            raise BrokenLine(line.number, "8 columns mean ETH obsmat, whose 4th is 0; add a header to name yours")
        if by_position and abs(tick - round(tick)) > 1e-6:
            raise BrokenLine(line.number, f"frame {clock} is not whole; if it is seconds, add the header: time id x y")
        position = number_in(line, "x", x) * x_scale, number_in(line, "y", y) * y_scale
        yield Sample(line.number, tick * tick_scale, who, *position)


def _ndjson_samples(lines: list[Line]) -> Iterator[Sample]:
    for line in lines:
        if line.is_comment:
            continue
        try:
            entry = json.loads(line.text)
            if "scene" in entry or entry["track"].get("prediction_number") is not None:
                continue
            frame, who, x, y = (str(entry["track"][key]) for key in "fpxy")
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise BrokenLine(line.number, 'expected a TrajNet++ "scene", or a "track" with f, p, x and y') from None
        yield Sample(line.number, number_in(line, "f", frame), who, number_in(line, "x", x), number_in(line, "y", y))
