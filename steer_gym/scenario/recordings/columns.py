"""What the lines above a recording's rows say: which columns it has, their units and the frame rate."""

import re
import unicodedata
from typing import NamedTuple

from steer_gym.scenario.recordings.lines import DELIMITERS, BrokenLine, TextLine, is_number

COMMON_NAMES = {
    "time": "time t timestamp seconds sec",
    "frame": "frame frames frame_id frame_number frame_no f step",
    "id": "id ped_id pedestrian_id person_id track_id agent_id agent ped pedestrian person track",
    "x": "x pos_x x_pos position_x px",
    "y": "y pos_y y_pos position_y py",
}
# From JuPedSim, the Jülich archive, inD, Vadere and Vissim. They count only where no common name does.
TOOLS_NAMES = {
    "time": "sim_time sim_sec",
    "frame": "fr time_step",
    "id": "pers_id pedestrian_no",
    "x": "x_center start_x coord_cent_x",
    "y": "y_center start_y coord_cent_y",
}
HEADERLESS = {  # by the number of columns
    4: ("frame id x y", {"frame": 0, "id": 1, "x": 2, "y": 3}),
    8: ("ETH obsmat", {"frame": 0, "id": 1, "x": 2, "y": 4, "z": 3}),
}
METRES = {"m": 1.0, "metres": 1.0, "meters": 1.0, "cm": 0.01, "mm": 0.001}
UNITS = {"time": {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 0.001}, "x": METRES, "y": METRES}
MOST_LINES_ABOVE = 100  # titles and comments above the header or the first row
_RATE = r"(\d+(?:[.,]\d+)?)(?![\d/])"
STATED_RATE = re.compile(
    rf"\b(?:frame[ _-]?rate|fps|frames per second)(?: ?[(\[]\w+[)\]])?(?: is| of)?[\s:=,;\"]*{_RATE}"
    rf"|(?<![\w./]){_RATE} ?(?:fps|frames? ?(?:per|a|/) ?s(?:ec|econd)?)\b",
    re.IGNORECASE,
)
STATED_UNIT = re.compile(r"\b(?:coordinates|positions) (?:are )?\(?in (cm|mm|centimet|millimet)", re.IGNORECASE)
Headings = dict[str, list[tuple[int, str]]]  # for a role such as "x", the place and unit of each cell that names it


class ColumnPlaces(NamedTuple):
    format: str  # in words
    delimiter: str
    width: int
    places: dict[str, int]  # by role
    scales: dict[str, float]  # to seconds and metres
    rows: list[TextLine]
    is_named: bool


def find_columns(lines: list[TextLine]) -> ColumnPlaces:
    top = lines[:MOST_LINES_ABOVE]
    above = top[: next((index for index, line in enumerate(top) if line.is_row), len(top))]
    headers = [index for index, line in enumerate(above) if len(_headings_in(line)[1]) == 4]
    if headers:  # a header outranks comments that describe it
        return _by_name(lines, next((index for index in headers if not lines[index].is_comment), headers[-1]))
    for line in above:
        if not line.is_comment and len(_headings_in(line)[1]) >= 2:
            raise _unknown_header(line)
    if len(above) == len(top):
        problem = "found neither a header naming time (or frame), id, x and y, nor rows of 4 or 8 numbers"
        raise BrokenLine(top[0].number, problem)
    return _by_position(above, lines[len(above) :])


def _by_name(lines: list[TextLine], index: int) -> ColumnPlaces:
    header, below = lines[index], lines[index + 1 :]
    delimiter, headings = _headings_in(header)
    width, places = len(header.cells(delimiter)), {role: found[0][0] for role, found in headings.items()}
    unit_row = _units_in(below[0], delimiter, width, places) if below else {}
    repeated = (header.text, below[0].text) if unit_row else (header.text,)  # as in files that were joined
    rows = [line for line in below if not line.is_comment and line.text not in repeated]
    if header.is_comment and rows:  # its rows may be set apart differently
        fitting = [each for each in (delimiter, *DELIMITERS) if len(rows[0].cells(each)) == width]
        if not fitting and "frame" in places and list(places.values()) == sorted(places.values()):
            return _by_position(lines[:index], rows)  # it only confirms their order
        if not fitting:
            raise BrokenLine(header.number, f"this comment names {width} columns, which the rows do not have")
        delimiter = fitting[0]
    scales = {}
    for role, ((_, unit), *others) in headings.items():
        if others:
            raise BrokenLine(header.number, f"more than one column could be {role}; rename the others")
        unit = unit or _stated_unit(lines[:index], role)
        scales[role] = _scale(header, role, unit)
        if unit_below := unit_row.get(role):
            if unit and _scale(below[0], role, unit_below) != scales[role]:
                raise BrokenLine(below[0].number, f"this row of units has {role} in {unit_below}, not in {unit}")
            scales[role] = _scale(below[0], role, unit_below)
    return ColumnPlaces(f"table with a header ({', '.join(places)})", delimiter, width, places, scales, rows, True)


def _by_position(above: list[TextLine], below: list[TextLine]) -> ColumnPlaces:
    first = below[0]
    delimiter = next((each for each in DELIMITERS if len(first.cells(each)) >= 4), " ")
    width = len(first.cells(delimiter))
    for line in above:  # under a header that we do not know, the columns could be in any order
        is_wordy = len(line.words) == width and not any(map(is_number, line.words))
        is_set_apart = len(re.split(r"\s{2,}|\t", line.text.strip())) == width
        is_delimited = delimiter != " " and len(line.cells(delimiter)) == width
        is_exposed = line is above[-1] or not line.is_comment or _headings_in(line)[1]
        if is_set_apart or is_delimited or (is_wordy and is_exposed):
            raise _unknown_header(line)
    if width not in HEADERLESS:
        raise BrokenLine(
            first.number,
            "without a header, rows need 4 columns (frame id x y) or 8 (ETH obsmat). Add a header, "
            "such as 'id frame x/cm y/cm z/cm' for the older files of the Jülich archive",
        )
    name, places = HEADERLESS[width]
    scales = {role: _scale(first, role, _stated_unit(above, role)) for role in places}
    rows = [line for line in below if not line.is_comment]
    return ColumnPlaces(name, " " if delimiter == "\t" else delimiter, width, places, scales, rows, False)


def _headings_in(line: TextLine) -> tuple[str, Headings]:
    """The delimiter by which the line names most of time or frame, id, x and y, and those that it names."""
    named = []
    for delimiter in DELIMITERS:
        common, others = (_headings(line.cells(delimiter), names) for names in (COMMON_NAMES, TOOLS_NAMES))
        found = others | common
        clock = "time" if "time" in common or ("time" in others and "frame" not in common) else "frame"
        named.append((delimiter, {role: found[role] for role in (clock, "id", "x", "y") if role in found}))
    return max(named, key=lambda each: len(each[1]))


def _headings(cells: list[str], names: dict[str, str]) -> Headings:
    """Of cells such as `Pos X (cm)`, `time_s` or Vadere's `startX-PID1`."""
    roles = {name.replace("_", ""): role for role, text in names.items() for name in text.split()}
    found: Headings = {}
    for place, cell in enumerate(cells):
        name, unit = re.sub(r"-pid\d+$", "", unicodedata.normalize("NFKC", cell[:100]).lower()), ""
        if with_unit := re.fullmatch(r"(.+?)\s*(?:[(\[](.*)[)\]]|[_/ ](s|ms|m|cm|mm|px))", name):
            name, unit = with_unit[1], with_unit[2] or with_unit[3] or ""
        if role := roles.get(re.sub(r"[\s_.$:-]", "", name)):
            found.setdefault(role, []).append((place, unit.strip()))
    return found


def _unknown_header(line: TextLine) -> BrokenLine:
    found = _headings_in(line)[1]
    missing = [role for role in ("id", "x", "y") if role not in found]
    missing += ["time", "frame"] if found.keys().isdisjoint(("time", "frame")) else []
    names = {role: f"{COMMON_NAMES[role]} {TOOLS_NAMES[role]}".replace(" ", ", ") for role in missing}
    return BrokenLine(
        line.number,
        f"the header has no column named {' or '.join(missing)}. It reads '{line.text.strip()[:80]}'; if that is a "
        f"title, remove it. The accepted names, in any case, are {'; '.join(map(': '.join, names.items()))}",
    )


def _units_in(line: TextLine, delimiter: str, width: int, places: dict[str, int]) -> dict[str, str]:
    """Each role's unit, if the line below the header is a row of units."""
    cells = [cell.strip("()[] ").lower() for cell in line.cells(delimiter)]
    has_unit = any(cell in units for cell in cells for units in UNITS.values())
    is_dashes = not line.is_comment and not any(cell.strip("-") for cell in cells)
    if not (has_unit or is_dashes) or any(map(is_number, cells)) or (line.is_comment and len(cells) != width):
        return {}
    if delimiter == " " and len(cells) != width:
        raise BrokenLine(line.number, "this row of units does not fit the header; give each column a unit or '-'")
    return {role: "".join(cells[place : place + 1]).strip("-") for role, place in places.items() if role in UNITS}


def _scale(line: TextLine, role: str, unit: str) -> float:
    """Seconds or metres in the unit."""
    if not unit or role not in UNITS:
        return 1.0
    if unit not in UNITS[role]:
        raise BrokenLine(line.number, f"{role} is in '{unit}'; use one of {', '.join(UNITS[role])}")
    return UNITS[role][unit]


def _stated_unit(notes: list[TextLine], role: str) -> str:
    """From a remark such as `coordinates (in cm)`."""
    found = STATED_UNIT.search("\n".join(line.text for line in notes))
    return f"{found[1][0].lower()}m" if found and role in ("x", "y") else ""


def stated_rates(notes: list[TextLine]) -> list[float]:
    """The different frame rates that the remarks state.

    A line that begins with one, such as `framerate: 25 fps`, outranks a mention in the middle of a sentence.
    """
    mentions = [found for line in notes for found in STATED_RATE.finditer(line.text)]
    declarations = [found for found in mentions if found.start() == 0]
    texts = (found[1] or found[2] for found in declarations or mentions)
    return sorted({rate for text in texts if 1e-6 < (rate := float(text.replace(",", "."))) < 1e9})
