"""A grid of free, occupied and unknown cells, placed in the world."""

import cmath
import hashlib
import struct
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from steer_gym._errors import SteerGymError
from steer_gym._files import atomic, write_text
from steer_gym.maps.level import Level

FREE, OCCUPIED, UNKNOWN = 0, 1, 2
MAX_CELLS = 25_000_000
MIN_RESOLUTION, MAX_RESOLUTION = 0.001, 100.0  # m

# The greys of FREE, OCCUPIED and UNKNOWN in the images that ROS saves, and the thresholds that tell them apart.
ROS_GREYS = np.array([254, 0, 205], np.uint8)
ROS_FREE_THRESHOLD, ROS_OCCUPIED_THRESHOLD = 0.196, 0.65


@dataclass(frozen=True, eq=False)
class OccupancyMap:
    """Only free cells can be entered or seen through. Two maps are equal when their digests are."""

    cells: np.ndarray  # (rows, columns) uint8, read-only; row 0 is the bottom
    resolution: float  # metres per cell
    origin: complex = 0j  # the grid's lower left corner in the world
    yaw: float = 0.0  # radians, anticlockwise about the origin
    format: str = "array"  # in words, for `steer-gym inspect`
    files: tuple[Path, ...] = ()  # that it was read from
    level: Level = field(default_factory=Level)

    def __post_init__(self) -> None:
        object.__setattr__(self, "cells", _read_only(np.array(self.cells, np.uint8, order="C")))

    @classmethod
    def centred(cls, cells: np.ndarray, resolution: float, format: str) -> Self:
        """A map whose middle is at (0, 0)."""
        rows, columns = cells.shape
        return cls(cells, resolution, -complex(columns, rows) * resolution / 2, 0.0, format)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies go through the constructor, so they are read-only too and carry no cached arrays."""
        return type(self), (self.cells, self.resolution, self.origin, self.yaw, self.format, self.files, self.level)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OccupancyMap) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the cells, their place in the world and any patrols, in hexadecimal, whatever the format."""
        geometry = (self.resolution, self.origin.real, self.origin.imag, self.yaw)
        header = struct.pack("<2q4d", *self.cells.shape, *(each + 0.0 for each in geometry))  # -0.0 + 0.0 is 0.0
        patrols = b"".join((line + 0j).tobytes() for line in self.level.patrols.values())
        return hashlib.sha256(header + self.cells.tobytes() + patrols).hexdigest()

    @cached_property
    def free(self) -> np.ndarray:
        """(rows, columns) bool."""
        return _read_only(self.cells == FREE)

    @property
    def width(self) -> float:
        """Metres along a row of the grid, whatever the yaw."""
        return self.cells.shape[1] * self.resolution

    @property
    def height(self) -> float:
        return self.cells.shape[0] * self.resolution

    @property
    def free_area(self) -> float:
        """In square metres, as are the other areas."""
        return self._area(FREE)

    @property
    def occupied_area(self) -> float:
        return self._area(OCCUPIED)

    @property
    def unknown_area(self) -> float:
        return self._area(UNKNOWN)

    def _area(self, state: int) -> float:
        return int(np.count_nonzero(self.cells == state)) * self.resolution**2

    def region_areas(self) -> np.ndarray:
        """The area of each separate free region, largest first. Cells that share only a corner are not joined."""
        from scipy import ndimage

        labels, _ = ndimage.label(self.free)
        return np.sort(np.bincount(labels[self.free])[1:])[::-1] * self.resolution**2

    @cached_property
    def bounds(self) -> tuple[complex, complex]:
        """The low and high corners of the smallest box, along the world's axes, that holds every free cell."""
        rows = np.flatnonzero(self.free.any(axis=1))
        left = self.free.argmax(axis=1)[rows]
        right = self.cells.shape[1] - self.free[:, ::-1].argmax(axis=1)[rows]
        corners = self._place(np.concatenate([x + 1j * y for x in (left, right) for y in (rows, rows + 1)]))
        return complex(corners.real.min(), corners.imag.min()), complex(corners.real.max(), corners.imag.max())

    def to_world(self, rows: ArrayLike, columns: ArrayLike) -> np.ndarray:
        """The centres of cells, as complex points. Fractions are allowed: (-0.5, -0.5) is the origin."""
        return self._place(np.add(columns, 0.5) + 1j * np.add(rows, 0.5))

    def to_cell(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The rows and the columns that hold complex points. For a point off the map, they are off the grid."""
        on_grid = np.subtract(points, self.origin) / cmath.rect(self.resolution, self.yaw)
        return np.floor(on_grid.imag).astype(np.int64), np.floor(on_grid.real).astype(np.int64)

    def _place(self, on_grid: np.ndarray) -> np.ndarray:
        """From points counted in cells from the grid's lower left corner, to the world."""
        points = on_grid * cmath.rect(self.resolution, self.yaw)
        points += self.origin
        return points

    @cached_property
    def segments(self) -> np.ndarray:
        """(n, 2) complex: the start and end of each straight run of edges between free cells and anything else.

        The outside counts as solid, so the segments form closed loops. Free space is on the left of each.
        """
        free = np.zeros(np.add(self.cells.shape, 2), np.int8)
        free[1:-1, 1:-1] = self.free
        along_rows = _runs(free[1:] - free[:-1], along=1, across=1j)
        along_columns = _runs((free[:, :-1] - free[:, 1:]).T, along=1j, across=1)
        return _read_only(self._place(np.concatenate([along_rows, along_columns])))

    def save(self, yaml_path: str | Path) -> None:
        """Write a ROS map that reads back with the same digest: the YAML file, and a PNG beside it."""
        import yaml
        from PIL import Image

        path = Path(yaml_path)
        if path.suffix.lower() not in (".yaml", ".yml"):
            raise SteerGymError(f"Cannot write '{path}': end the name with .yaml or .yml.")
        # With the digest in the image's name, an earlier map at this path stays whole until its YAML is replaced.
        image_path = path.with_name(f"{path.stem}-{self.digest[:8]}.png")
        with atomic(image_path) as scratch:
            Image.fromarray(ROS_GREYS[self.cells[::-1]]).save(scratch)
        fields = {
            "image": image_path.name,
            "mode": "trinary",
            "resolution": float(self.resolution),
            "origin": [float(self.origin.real), float(self.origin.imag), float(self.yaw)],
            "negate": 0,
            "occupied_thresh": ROS_OCCUPIED_THRESHOLD,
            "free_thresh": ROS_FREE_THRESHOLD,
        }
        if self.level.patrols:  # ROS ignores the key
            fields["patrols"] = {
                name: np.c_[line.real, line.imag].tolist() for name, line in self.level.patrols.items()
            }
        write_text(path, yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, allow_unicode=True))


def too_large(path: Path, size: str) -> SteerGymError:
    return SteerGymError(
        f"{path} has {size} cells, and the limit is {MAX_CELLS:,} (5,000 x 5,000). Crop it or scale it down."
    )


def _runs(edges: np.ndarray, along: complex, across: complex) -> np.ndarray:
    """(n, 2) complex: both ends of each run of 1, and in reverse of -1, in rows that begin and end with a spare 0."""
    signs = edges.ravel()
    changes = np.flatnonzero(signs[1:] != signs[:-1])
    lines, places = np.divmod(changes, edges.shape[1])
    points, signs = places * along + lines * across, signs[changes[:-1] + 1]
    ends = np.stack([points[:-1], points[1:]], axis=1)
    return np.concatenate([ends[signs > 0], ends[signs < 0, ::-1]])


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
