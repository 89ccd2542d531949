"""What the lines above a recording's rows say: the columns' names, their units and the frame rate."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from steer_gym.scenario.recordings.text import BrokenLine, Line, is_number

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
METRES = {"m": 1.0, "metres": 1.0, "meters": 1.0, "cm": 0.01, "mm": 0.001}
UNITS = {"time": {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 0.001}, "x": METRES, "y": METRES}
_RATE = r"(\d+(?:[.,]\d+)?)(?![\d/])"
STATED_RATE = re.compile(
    rf"\b(?:frame[ _-]?rate|fps|frames per second)(?: ?[(\[]\w+[)\]])?(?: is| of)?[\s:=,;\"]*{_RATE}"
    rf"|(?<![\w./]){_RATE} ?(?:fps|frames? ?(?:per|a|/) ?s(?:ec|econd)?)\b",
    re.IGNORECASE,
)
STATED_UNIT = re.compile(r"\b(?:coordinates|positions) (?:are )?\(?in (cm|mm|centimet|millimet)", re.IGNORECASE)


class Heading(NamedTuple):
    """A header's cell."""

    place: int
    unit: str


def headings(cells: list[str]) -> dict[str, list[Heading]]:
    """For each role that the cells name, such as "x", every cell that names it."""
    common = _headings(cells, COMMON_NAMES)
    others = _headings(cells, TOOLS_NAMES)
    if "frame" in common:
        others.pop("time", None)
    return others | common


def _headings(cells: list[str], names: dict[str, str]) -> dict[str, list[Heading]]:
    roles = {name.replace("_", ""): role for role, text in names.items() for name in text.split()}
    found: dict[str, list[Heading]] = {}
    for place, cell in enumerate(cells):
        name, unit = _name_and_unit(cell)
        if name in roles:
            found.setdefault(roles[name], []).append(Heading(place, unit))
    return found


def _name_and_unit(cell: str) -> tuple[str, str]:
    """Of a cell such as `Pos X (cm)`, `time_s` or Vadere's `startX-PID1`."""
    name = re.sub(r"-pid\d+$", "", unicodedata.normalize("NFKC", cell).lower())
    unit = ""
    if with_unit := re.fullmatch(r"(.+?)\s*(?:[(\[](.*)[)\]]|[_/ ](s|ms|m|cm|mm|px))", name):
        name = with_unit[1]
        unit = with_unit[2] or with_unit[3] or ""
    return re.sub(r"[\s_.$:-]", "", name), unit.strip()


def unknown_header(line: Line, found: Iterable[str]) -> BrokenLine:
    """The refusal of a header that names only the `found` roles."""
    missing = [role for role in ("id", "x", "y") if role not in found]
    if not {"time", "frame"} & set(found):
        missing += ["time", "frame"]
    accepted = "; ".join(
        f"{role}: {', '.join(f'{COMMON_NAMES[role]} {TOOLS_NAMES[role]}'.split())}" for role in missing
    )
    return BrokenLine(
        line.number,
        f"the header has no column named {' or '.join(missing)}. It reads '{line.text.strip()[:80]}'; "
        f"if that is a title, remove it. The accepted names, in any case, are {accepted}",
    )


def units_in(line: Line, delimiter: str, width: int, places: dict[str, int]) -> dict[str, str] | None:
    """Each role's unit, if the line below the header is a row of units."""
    cells = [cell.strip("()[] ").lower() for cell in line.cells(delimiter)]
    has_unit = any(cell in units for cell in cells for units in UNITS.values())
    is_dashes = not line.is_comment and not any(cell.strip("-") for cell in cells)
    if not (has_unit or is_dashes) or any(map(is_number, cells)):
        return None
    if len(cells) <= max(places.values()) or (delimiter == " " and len(cells) != width):
        if line.is_comment:
            return None
        raise BrokenLine(line.number, "this row of units does not fit the header; give each column a unit or '-'")
    if line.is_comment and len(cells) != width:
        return None
    return {role: cells[place].strip("-") for role, place in places.items() if role in UNITS}


def scale_of(line: Line, role: str, unit: str) -> float:
    """Seconds or metres in the unit."""
    if not unit or role not in UNITS:
        return 1.0
    if unit not in UNITS[role]:
        raise BrokenLine(line.number, f"{role} is in '{unit}'; use one of {', '.join(UNITS[role])}")
    return UNITS[role][unit]


def stated_length_unit(notes: list[Line]) -> str:
    """From a remark such as `coordinates (in cm)`."""
    for line in notes:
        if found := STATED_UNIT.search(line.text):
            return f"{found[1][0].lower()}m"
    return ""


def stated_rates(notes: list[Line]) -> list[float]:
    """The different frame rates that the remarks state.

    A line that begins with one, such as `framerate: 25 fps`, outranks a mention in the middle of a sentence.
    """
    mentions = [found for line in notes for found in STATED_RATE.finditer(line.content)]
    declarations = [found for found in mentions if found.start() == 0]
    texts = (found[1] or found[2] for found in declarations or mentions)
    return sorted({rate for text in texts if 1e-6 < (rate := float(text.replace(",", "."))) < 1e9})
