"""Levels of the Tiled map editor. A level's upper left corner is at (0, 0), so all of it lies at y below 0."""

import re
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from steer_gym._errors import SteerGymError, suggest
from steer_gym.maps.level import Level
from steer_gym.maps.occupancy import FREE, OCCUPIED, OccupancyMap
from steer_gym.maps.tiled.cells import cell_size, solid_cells
from steer_gym.maps.tiled.files import Files
from steer_gym.maps.tiled.pieces import TILE_SHAPES, Piece, Pieces

SOUNDS_SOLID = re.compile(rf"wall|colli|solid|blocked|blocking|obstacle|{TILE_SHAPES}", re.IGNORECASE)
SETTING = "world.solid (--solid for inspect)"
MOST_LISTED = 40
MAX_TILE_SIDE, FARTHEST = 10_000, 1e7  # pixels


def read_tiled_map(path: Path, resolution: float, solid: Sequence[str] | None) -> OccupancyMap:
    """`resolution` is in metres for each pixel. Without `solid`, the level must leave no doubt of what blocks."""
    try:
        with np.errstate(all="raise", under="ignore"):
            return _read(path, resolution, solid)
    except SteerGymError:
        raise
    except KeyError as error:
        raise SteerGymError(f"{path} is not a whole Tiled level: {error} is missing.") from None
    except (
        ValueError,
        TypeError,
        AttributeError,
        IndexError,
        ArithmeticError,
        RuntimeError,
        AssertionError,
        OSError,
        zlib.error,
    ) as error:
        raise SteerGymError(f"{path} is not a valid Tiled level: {str(error)[:200]}.") from None


def _read(path: Path, resolution: float, solid: Sequence[str] | None) -> OccupancyMap:
    files = Files(path)
    document = files.document(path)
    if (orientation := document.fields["orientation"]) != "orthogonal":
        raise SteerGymError(f"{path} is {orientation}, which is not supported. Only orthogonal levels are.")
    pieces = Pieces(files, document)
    tile = pieces.tile_size
    corner, size = 0j, complex(int(document.fields["width"]) * tile.real, int(document.fields["height"]) * tile.imag)
    if pieces.is_infinite and pieces.extents:
        xs, ys = np.real(pieces.extents), np.imag(pieces.extents)
        corner, size = complex(xs.min(), ys.min()), complex(np.ptp(xs), np.ptp(ys))
    if min(tile.real, tile.imag, size.real, size.imag) < 1 or max(tile.real, tile.imag) > MAX_TILE_SIDE:
        raise ValueError(f"it needs a width and a height, and tiles of 1 to {MAX_TILE_SIDE:,} pixels")
    points = [outline.points for each in pieces.all for outline in each.outlines] + [each.at for each in pieces.all]
    if not np.abs(np.concatenate([[corner], *points])).max() < FARTHEST:
        raise ValueError(f"something lies over {FARTHEST:,.0f} pixels away")

    names = _solid_names(path, pieces.all, solid)
    cell = cell_size(path, tile, size, resolution)
    is_solid = solid_cells(path, [each for each in pieces.all if each.names & names], corner, size, cell)
    art = tuple(each.sprite for each in pieces.all if each.sprite and each.sprite.opacity > 0)
    level = Level(*_places_and_patrols(pieces.all, names, resolution), tuple(sorted(names)), art, resolution)
    cells = np.where(is_solid[::-1], np.uint8(OCCUPIED), np.uint8(FREE))
    origin = (corner + 1j * size.imag).conjugate() * resolution
    return OccupancyMap(cells, cell * resolution, origin, 0.0, "Tiled level", tuple(files.paths[1:]), level)


def _solid_names(path: Path, pieces: list[Piece], given: Sequence[str] | None) -> set[str]:
    """If none are given, all names that sound solid must mean the same pieces."""
    blocking = [piece.names for piece in pieces if piece.outlines]
    choices = sorted(set().union(*blocking), key=str.lower)
    listed = (", ".join(map(repr, choices[:MOST_LISTED])) or "none") + ", ..." * (len(choices) > MOST_LISTED)
    for name in set(given or ()).difference(choices):
        hint = suggest(name, choices)
        raise SteerGymError(
            f"{SETTING}: nothing in {path} that could block is called {name!r}. "
            f"{hint + ' ' if hint.endswith('?') else ''}Choose from: {listed}."
        )
    likely = set(filter(SOUNDS_SOLID.search, choices))
    if given is None and choices and (not likely or any(names & likely and not names >= likely for names in blocking)):
        raise SteerGymError(f"{path} does not say what blocks. Set {SETTING} to a list of some of these: {listed}.")
    return likely if given is None else set(given)


def _places_and_patrols(
    pieces: list[Piece], solid: set[str], resolution: float
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Tiled makes a polygon of a polyline that is closed, so one with "patrol" among its names counts too."""
    places: dict[str, list[complex]] = {}
    lines: dict[str, list[np.ndarray]] = {}
    for piece in pieces:
        is_line = piece.line is not None and piece.outlines and not piece.names & solid
        if is_line and (not piece.outlines[0].is_filled or any("patrol" in name.lower() for name in piece.names)):
            lines.setdefault((*piece.labels, piece.layer)[0], []).append(np.conjugate(piece.line) * resolution)  # type: ignore[arg-type]
        else:
            for label in piece.labels:
                places.setdefault(label, []).append(piece.centre.conjugate() * resolution)
    patrols = {
        f"{name} {n}" if len(same) > 1 else name: line for name, same in lines.items() for n, line in enumerate(same, 1)
    }
    return {name: np.array(centres) for name, centres in places.items()}, patrols
