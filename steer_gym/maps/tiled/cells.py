"""Solid pieces as cells. A cell is solid if a shape covers any part of it, so no body ever overlaps a shape."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.maps.occupancy import MAX_CELLS, too_large
from steer_gym.maps.tiled.pieces import Outline, Piece

FINEST = 1 / 32  # metres; cells need be no smaller
USUAL_CELLS = 4_000_000  # a level that would have more gets larger cells
MAX_COVERED = 200_000_000  # cells that all shapes' boxes and edges hold together
STAMP, EDGE = 200, 30  # what one copy of a shape, and one cell of an edge, count among those
HAIR = 1e-6  # cells


def cell_size(path: Path, tile: complex, size: complex, resolution: float) -> int:
    """In pixels. Tiles are made of whole cells, so their edges are exact."""
    common = math.gcd(int(tile.real), int(tile.imag))
    sizes = [each for each in range(1, common + 1) if common % each == 0]
    finest = max((each for each in sizes if each * resolution <= FINEST * 1.001), default=1)
    cell = next((each for each in sizes if each >= finest and size.real * size.imag <= USUAL_CELLS * each**2), common)
    if size.real * size.imag > MAX_CELLS * cell**2:
        raise too_large(path, f"{size.real / cell:,.0f} x {size.imag / cell:,.0f}")
    return cell


def solid_cells(path: Path, pieces: Sequence[Piece], corner: complex, size: complex, cell: int) -> np.ndarray:
    """(rows, columns) bool, with row 0 at the top, for the pixels from `corner` on."""
    solid, covered = np.zeros((int(size.imag) // cell, int(size.real) // cell), bool), 0.0
    for piece in pieces:
        at = (piece.at - corner) / cell
        fraction = complex(at[0].real % 1, at[0].imag % 1)  # the same for all copies
        for points, is_filled in piece.outlines:
            points = points / cell + fraction
            box = (np.ptp(points.real) + 2) * (np.ptp(points.imag) + 2)
            covered += (box + STAMP) * len(at) + EDGE * (np.abs(np.diff(points)).sum() + len(points))
            if not covered < MAX_COVERED:
                raise SteerGymError(f"{path} has solid shapes over the limit of {MAX_COVERED:,} cells in all.")
            low = complex(math.floor(points.real.min()) - 1, math.floor(points.imag.min()) - 1)
            stamp = _cover(Outline(points - low, is_filled))
            for place in (at - fraction + low).round().tolist():
                top, left = int(place.imag), int(place.real)
                part = stamp[max(-top, 0) :, max(-left, 0) :]
                window = solid[max(top, 0) :, max(left, 0) :][: part.shape[0], : part.shape[1]]
                window |= part[: window.shape[0], : window.shape[1]]
    return solid


def _cover(outline: Outline) -> np.ndarray:
    """For an outline in cells from 1 up: those that its edges pass through, and those whose middles lie inside."""
    points = outline.points
    starts, sides = points[:-1], np.diff(points)
    cover = np.zeros((int(points.imag.max()) + 2, int(points.real.max()) + 2), bool)
    area = (starts.conjugate() * sides).imag.sum() * outline.is_filled
    if outline.is_filled:
        first, last = np.ceil(starts.imag - 0.5), np.ceil(points[1:].imag - 0.5)
        edge, step = _each_step(np.abs(last - first))
        rows = np.minimum(first, last)[edge] + step
        across = starts.real[edge] + (rows + 0.5 - starts.imag[edge]) * sides.real[edge] / sides.imag[edge]
        np.logical_xor.at(cover, (rows.astype(int), np.ceil(across - 0.5).astype(int)), True)
        cover = np.logical_xor.accumulate(cover, axis=1)
    counts = np.ceil(4 * np.abs(sides)) + (sides != 0)
    edge, step = _each_step(counts)
    along = sides[edge] / np.abs(sides[edge])
    # A hair inwards, so that an edge on the line between two cells takes only the inner one.
    spots = starts[edge] + (sides[edge] - 2 * HAIR * along) * step / (counts[edge] - 1)
    spots += HAIR * along * (1 + 1j * np.sign(area)) + (0 if area else 2 * HAIR * (1 + 1j))
    cover[spots.imag.astype(int), spots.real.astype(int)] = True
    return cover


def _each_step(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All pairs (i, j) with j below counts[i]."""
    counts = counts.astype(int)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
