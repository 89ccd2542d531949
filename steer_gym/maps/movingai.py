"""The `.map` files of the MovingAI pathfinding benchmarks: a short header, then one character for each cell."""

import re
from pathlib import Path

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym._files import read_text
from steer_gym.maps.occupancy import FREE, MAX_CELLS, OCCUPIED, OccupancyMap, too_large

PASSABLE = ".GSE"  # ground, ground, swamp and a warehouse's delivery point
BLOCKED = "@OTW"  # out of bounds twice, trees and water
MAX_BYTES = 60_000_000  # enough for the most cells in UTF-16

_GRID_START = re.compile(r"^[^\S\n]*map[^\S\n]*\n", re.IGNORECASE | re.MULTILINE)
_STRANGE_CELL = re.compile(f"[^{re.escape(PASSABLE + BLOCKED)}]")
_HEADER_CHARACTERS = 4096


def read_movingai_map(path: Path, resolution: float) -> OccupancyMap:
    text = read_text(path, MAX_BYTES)
    start = _GRID_START.search(text, 0, _HEADER_CHARACTERS)
    if start is None:
        raise SteerGymError(f"{path} is not a MovingAI map, which starts with the lines type, height, width and map.")
    header = text[: start.end()]
    height = _size(header, "height", path)
    width = _size(header, "width", path)
    if width * height > MAX_CELLS:
        raise too_large(path, f"{width:,} x {height:,}")

    rows = []
    for number, line in enumerate(text[start.end() :].split("\n"), header.count("\n") + 1):
        row = line.strip()
        if not row:
            continue
        if strange := _STRANGE_CELL.search(row):
            raise SteerGymError(
                f"{path}, line {number}: {strange[0]!r} is not a cell. "
                f"Free cells are {' '.join(PASSABLE)} and solid ones are {' '.join(BLOCKED)}."
            )
        if len(row) != width:
            raise SteerGymError(f"{path}, line {number}: the row has {len(row):,} cells, but the width is {width:,}.")
        rows.append(row)
    if len(rows) != height:
        raise SteerGymError(f"{path} has {len(rows):,} rows, but its height is {height:,}.")

    states = np.full(128, OCCUPIED, np.uint8)
    states[list(PASSABLE.encode())] = FREE
    characters = np.frombuffer("".join(reversed(rows)).encode(), np.uint8).reshape(height, width)
    return OccupancyMap.centred(states[characters], resolution, "MovingAI map")


def _size(header: str, name: str, path: Path) -> int:
    found = re.findall(rf"^[^\S\n]*{name}[^\S\n]+([0-9]{{1,18}})[^\S\n]*$", header, re.IGNORECASE | re.MULTILINE)
    if len(found) != 1 or int(found[0]) == 0:
        raise SteerGymError(f"{path} needs one line such as '{name} 32', with a whole number from 1, before 'map'.")
    return int(found[0])
