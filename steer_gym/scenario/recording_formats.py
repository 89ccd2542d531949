"""Finding the four columns of a recording (time or frame, id, x, y) in the text of each file format."""

import csv
import json
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

Line = tuple[int, str]  # its number in the file, and its text
Sample = tuple[int, float, str, float, float]  # line number, time or frame, id, x, y

COLUMN_NAMES = {
    "time": {"time", "t", "timestamp", "seconds", "sec"},
    "frame": {"frame", "frames", "frameid", "framenumber", "frameno", "f", "step"},
    "id": {
        "id",
        "pedid",
        "pedestrianid",
        "personid",
        "trackid",
        "agentid",
        "agent",
        "ped",
        "pedestrian",
        "person",
        "track",
    },
    "x": {"x", "posx", "xpos", "positionx", "px"},
    "y": {"y", "posy", "ypos", "positiony", "py"},
}
METRES = {"m": 1.0, "metres": 1.0, "meters": 1.0, "cm": 0.01, "mm": 0.001}
UNITS = {"time": {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 0.001}, "x": METRES, "y": METRES}
HEADERLESS = {4: ("frame id x y", (0, 1, 2, 3)), 8: ("ETH obsmat", (0, 1, 2, 4))}
MISSING = {"nan", "inf", "-inf", "na", "n/a", "#n/a", "null", "none"}
DELIMITERS = ("\t", ";", ",", "|", " ")
# A row whose first cell is a spreadsheet's error, such as #N/A, is broken data rather than a comment.
COMMENT = re.compile(r'[\s"]*(%|//|#(?!N/A|[A-Z/0]+[!?]))')
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


class BrokenLine(Exception):
    def __init__(self, number: int, problem: str) -> None:
        super().__init__(f"line {number}: {problem}")


class Table(NamedTuple):
    format: str
    counts_frames: bool
    samples: Iterator[Sample]


class Columns(NamedTuple):
    delimiter: str
    width: int
    places: tuple[int, ...]  # of time or frame, id, x and y
    scales: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)


def parse(text: str) -> Table:
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip(' \t,;|"\xa0')]
    content = [line for line in lines if not COMMENT.match(line[1])]
    if not content:
        raise BrokenLine(1, "there are no samples in the file")
    if content[0][1].lstrip().startswith("{"):
        return Table("TrajNet++ ndjson", True, _ndjson_samples(content))
    is_content = {number for number, _ in content[:100]}
    for number, line in lines[:100]:  # titles and comments may stand above the header or the first row
        body = [each for each in content if each[0] > number]
        if table := _headed_table(number, line, body, commented=number not in is_content):
            return table
        if number in is_content and (table := _headerless_table([(number, line), *body])):
            return table
    raise BrokenLine(
        content[0][0],
        "found neither a header naming time (or frame), id, x and y, nor rows of 4 or 8 numbers",
    )


def _headed_table(number: int, line: str, body: list[Line], commented: bool) -> Table | None:
    partial: dict[str, list[tuple[int, str]]] = {}
    for delimiter in DELIMITERS:
        cells = _split(number, line.lstrip("#%/ ") if commented else line, delimiter)
        found: dict[str, list[tuple[int, str]]] = {}
        for place, cell in enumerate(cells):
            role, unit = _role_and_unit(cell)
            if role:
                found.setdefault(role, []).append((place, unit))
        clock = "time" if "time" in found else "frame"
        roles = (clock, "id", "x", "y")
        if not all(role in found for role in roles):
            partial = max(partial, found, key=len)
            continue
        if commented and body:
            # A comment is the header only if it fits the rows, which may be set apart differently.
            fits = [d for d in (delimiter, *DELIMITERS) if len(_split(*body[0], d)) == len(cells)]
            if _headed_table(*body[0], [], commented=False):
                return None
            if not fits:
                if clock == "frame" and sorted(found[role] for role in roles) == [found[role] for role in roles]:
                    return None  # it only confirms the order of a file without a header
                raise BrokenLine(number, f"this comment names {len(cells)} columns, which the rows do not have")
            delimiter = fits[0]
        for role in roles:
            if len(found[role]) > 1:
                raise BrokenLine(number, f"more than one column could be {role}; rename the others")
        places = tuple(found[role][0][0] for role in roles)
        scales = tuple(_scale(number, role, found[role][0][1]) for role in roles)
        rows = [each for each in body if each[1] != line]  # joined files repeat the header
        columns = Columns(delimiter, len(cells), places, scales)
        return Table(f"table with a header ({', '.join(roles)})", clock == "frame", _samples(rows, columns))
    # Reading such a file by position instead could swap its columns without a word.
    is_header = not commented or (body and len(_words(line.lstrip("#%/ "))) == len(_words(body[0][1])))
    if len(partial) >= 2 and is_header and body and _looks_like_data(body[0]):
        missing = [role for role in ("id", "x", "y") if role not in partial]
        missing += [] if {"time", "frame"} & set(partial) else ["time (or frame)"]
        raise BrokenLine(number, f"the header has no column named {' or '.join(missing)}")
    return None


def _headerless_table(rows: list[Line]) -> Table | None:
    number, line = rows[0]
    if not _looks_like_data(rows[0]):
        return None
    for delimiter in DELIMITERS:
        cells = _split(number, line, delimiter)
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) in HEADERLESS:
            name, places = HEADERLESS[len(cells)]
            columns = Columns(" " if delimiter == "\t" else delimiter, len(cells), places)
            return Table(name, True, _samples(rows, columns, by_position=True))
    raise BrokenLine(number, "without a header, rows need 4 columns (frame id x y) or 8 (ETH obsmat); add a header")


def _samples(rows: list[Line], columns: Columns, by_position: bool = False) -> Iterator[Sample]:
    marks: dict[str, int] = {}  # each decimal mark in use, and the first line that has it
    for number, line in rows:
        cells = _split(number, line, columns.delimiter)
        # Only a delimiter shows which cell is absent, so rows set apart by spaces must be whole.
        least = columns.width if columns.delimiter == " " else max(columns.places) + 1
        if len(cells) < least or any(cells[columns.width :]):
            raise BrokenLine(number, f"expected {columns.width} columns, but found {len(cells)}")
        clock, who, x, y = (cells[place] for place in columns.places)
        if not who:
            raise BrokenLine(number, "the id is empty")
        for mark in ".,":
            if mark in clock + x + y:
                marks.setdefault(mark, number)
        if len(marks) > 1:
            raise BrokenLine(number, f"decimal points (line {marks['.']}) and commas (line {marks[',']}) are mixed")
        if by_position and columns.width == 8 and _number(number, "z", cells[3]) != 0:
            raise BrokenLine(number, "8 columns mean ETH obsmat, whose 4th is 0; add a header to name yours")
        moment = _number(number, "the time or frame", clock)
        if by_position and abs(moment - round(moment)) > 1e-6:
            raise BrokenLine(number, f"frame {clock} is not whole; if it is seconds, add the header: time id x y")
        time_scale, _, x_scale, y_scale = columns.scales
        yield number, moment * time_scale, who, _number(number, "x", x) * x_scale, _number(number, "y", y) * y_scale


def _ndjson_samples(rows: list[Line]) -> Iterator[Sample]:
    for number, line in rows:
        try:
            entry = json.loads(line)
            if "scene" in entry or entry["track"].get("prediction_number") is not None:
                continue
            frame, who, x, y = (str(entry["track"][key]) for key in "fpxy")
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise BrokenLine(number, 'expected a TrajNet++ "scene", or a "track" with f, p, x and y') from None
        yield number, _number(number, "f", frame), who, _number(number, "x", x), _number(number, "y", y)


def _split(number: int, line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = " ".join(line.split())
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise BrokenLine(number, str(error)) from None
    return [cell.strip() for cell in cells]


def _role_and_unit(cell: str) -> tuple[str | None, str]:
    """What a header cell such as `Pos X (cm)` or `time_s` names."""
    cell = cell.lower()
    with_unit = re.fullmatch(r"(.+?)\s*(?:[(\[](.*)[)\]]|[_/ ](s|ms|m|cm|mm|px))", cell)
    name, unit = (with_unit[1], with_unit[2] or with_unit[3] or "") if with_unit else (cell, "")
    name = re.sub(r"[\s_.-]", "", name)
    return next((role for role, names in COLUMN_NAMES.items() if name in names), None), unit.strip()


def _scale(number: int, role: str, unit: str) -> float:
    if not unit or role not in UNITS:
        return 1.0
    if unit not in UNITS[role]:
        raise BrokenLine(number, f"{role} is in '{unit}'; use one of {', '.join(UNITS[role])}")
    return UNITS[role][unit]


def _words(text: str) -> list[str]:
    return re.findall(r'[^\s,;|"]+', text)


def _looks_like_data(line: Line) -> bool:
    words = _words(line[1])
    return sum(_is_number(word) or word.lower() in MISSING for word in words) >= max(2, len(words) / 2)


def _plain(text: str) -> str:
    return text.replace(",", ".").replace("\N{MINUS SIGN}", "-")


def _is_number(text: str) -> bool:
    return NUMBER.fullmatch(_plain(text)) is not None


def _number(line_number: int, name: str, text: str) -> float:
    if not (_is_number(text) and math.isfinite(value := float(_plain(text))) and abs(value) < 1e15):
        raise BrokenLine(line_number, f"{name} is '{text[:40]}', which is not a usable number")
    return value
