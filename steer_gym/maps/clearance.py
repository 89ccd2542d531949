"""Where a disc fits: the distance to the nearest wall, at each node of a square grid."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from steer_gym._errors import SteerGymError
from steer_gym.maps.occupancy import OccupancyMap

USUAL_NODES = 20_000
MAX_NODES = 8_000_000
LEAST_CLEARANCE = 0.75  # spacings; no wall passes between two neighbours that have so much
SIDES = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)  # the neighbours that join nodes into regions


@dataclass(frozen=True, eq=False)
class ClearanceGrid:
    """The nodes lie on the corners of a map's cells, where distances are exact. The outermost are never free."""

    origin: complex  # the node in row 0 and column 0
    axis: complex  # from a node to the next in its row
    clearance: np.ndarray  # (rows, columns) float32 metres, up to `reach`
    reach: float

    @property
    def spacing(self) -> float:
        return abs(self.axis)

    def points(self, rows: ArrayLike, columns: ArrayLike) -> np.ndarray:
        """The places of nodes, as x + yj."""
        return self.origin + self.axis * np.add(columns, np.multiply(rows, 1j))

    def on_grid(self, points: np.ndarray | complex) -> np.ndarray:
        """Points as column + row * j, with fractions."""
        return np.subtract(points, self.origin) / self.axis

    def nodes_near(self, points: Sequence[complex], distance: float) -> tuple[tuple[slice, slice], np.ndarray]:
        """A window that holds every node within `distance` of the box round the points, and those nodes' places."""
        spots, pad = self.on_grid(np.array(points)), distance / self.spacing
        rows, columns = (
            slice(*np.clip([math.ceil(axis.min() - pad), math.floor(axis.max() + pad) + 1], 0, size))
            for axis, size in zip((spots.imag, spots.real), self.clearance.shape, strict=True)
        )
        return (rows, columns), self.points(*np.ogrid[rows, columns])

    def add_wall(self, start: complex, end: complex, thickness: float = 0.0) -> None:
        """A disc is a wall of no length, whose `thickness` is its radius."""
        window, points = self.nodes_near([start, end], self.reach + thickness)
        share = np.clip(((points - start) / (end - start)).real, 0, 1) if end != start else 0.0
        distance = np.maximum(np.abs(points - start - share * (end - start)) - thickness, 0)
        np.minimum(self.clearance[window], distance, out=self.clearance[window])

    def add_polygon(self, corners: Sequence[complex]) -> None:
        from PIL import Image, ImageDraw

        inside = Image.new("1", self.clearance.shape[::-1])
        spots = self.on_grid(np.array(corners)).round()
        ImageDraw.Draw(inside).polygon(list(zip(spots.real.tolist(), spots.imag.tolist(), strict=True)), fill=1)
        for start, end in zip(corners, [*corners[1:], corners[0]], strict=True):
            self.add_wall(start, end)
        self.clearance[np.array(inside) & (self.clearance > self.spacing / 2)] = 0  # nearer ones may lie outside

    def coarsened(self, every: int, among: np.ndarray) -> "ClearanceGrid":
        """Every so many nodes of every so many rows. Those that are not `among` the given ones count as solid."""
        kept = self.clearance[::every, ::every] * among[::every, ::every]
        clearance = np.zeros(np.add(kept.shape, 1), np.float32)
        clearance[:-1, :-1] = kept
        return ClearanceGrid(self.origin, self.axis * every, clearance, self.reach)

    def fits(self, radius: float) -> np.ndarray:
        """(rows, columns) bool: where a disc fits, or passes between the node and the next.

        The middle of a gap seldom lies on a node. There the clearance has a ridge, whose two slopes give its height.
        """
        least, flat = radius * (1 - 1e-6), self.clearance.reshape(-1)
        fits = flat >= least
        is_near = flat >= max(radius - self.spacing, LEAST_CLEARANCE * self.spacing)
        is_doubtful = is_near & ~fits
        for step in (1, self.clearance.shape[1]):
            before, a, b, after = (slice(each * step, (each - 3) * step or None) for each in range(4))
            is_ridge = (flat[a] > flat[before]) & (flat[b] > flat[after]) & is_near[a] & is_near[b]
            first = step + np.flatnonzero(is_ridge & (is_doubtful[a] | is_doubtful[b]))
            if len(first):
                here, there = flat[first], flat[first + step]
                rise, fall = here - flat[first - step], there - flat[first + 2 * step]
                share = (there - here + fall) / (rise + fall)  # of the way from here to there, where the slopes meet
                first = first[(np.abs(share - 0.5) < 0.499) & (here + rise * share >= least)]
                fits[first] = fits[first + step] = True
        return fits.reshape(self.clearance.shape)

    def region(self, radius: float, near: complex | None = None) -> np.ndarray:
        """(rows, columns) bool: the nodes among which a disc can move, nearest to a point or else the most of them.

        None is set if the disc fits nowhere, or nowhere within its radius of the point.
        """
        from scipy import ndimage

        labels, count = ndimage.label(self.fits(radius), SIDES)
        if near is None and count <= 1:
            return labels > 0
        if near is None:
            sizes = np.bincount(labels.ravel(), minlength=2)[1:]
            return labels == 1 + sizes.argmax()
        window, points = self.nodes_near([near], radius)
        distances = np.where(labels[window] > 0, np.abs(points - near), np.inf)
        is_found = distances.min(initial=np.inf) <= radius
        return labels == (labels[window].flat[distances.argmin()] if is_found else count + 1)

    def longest_route(self, region: np.ndarray) -> float:
        """About the most metres between two nodes of a region, going along rows and columns only."""
        from scipy import sparse
        from scipy.sparse import csgraph

        number = np.cumsum(region, dtype=np.int32).reshape(region.shape) - 1
        across, up = region[:, :-1] & region[:, 1:], region[:-1] & region[1:]
        starts = np.concatenate([number[:, :-1][across], number[:-1][up]])
        ends = np.concatenate([number[:, 1:][across], number[1:][up]])
        graph = sparse.csr_array((np.ones(len(starts)), (starts, ends)), shape=(int(region.sum()),) * 2)
        farthest = csgraph.breadth_first_order(graph, 0, directed=False, return_predecessors=False)[-1]
        return float(csgraph.dijkstra(graph, directed=False, indices=farthest).max()) * self.spacing


def node_spacing(area: float, radius: float) -> float:
    """Fine enough that no thin wall fits between two nodes where a disc of this radius does."""
    return min(max(math.sqrt(area / USUAL_NODES), radius / 6), 0.7 * radius)


def measure_clearance(grid: OccupancyMap, radius: float, reach: float, crop: bool) -> ClearanceGrid:
    """The grid for discs of `radius` or more. With `crop`, it covers only the box round the free cells."""
    free, corner = grid.free, 0j
    if crop:
        rows, columns = np.flatnonzero(free.any(axis=1)), np.flatnonzero(free.any(axis=0))
        free, corner = free[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], complex(columns[0], rows[0])
    cells_apart = node_spacing(free.size * grid.resolution**2, radius) / grid.resolution
    every = max(1, math.floor(cells_apart + 0.25))
    split = 1 if cells_apart >= 0.75 else 2 * math.ceil(0.5 / cells_apart)  # even, so that a cell's middle is a node
    if free.size * (split / every) ** 2 > MAX_NODES:
        raise SteerGymError(
            f"An area of {free.size * grid.resolution**2:,.0f} m² is too large to plan routes in for a radius of "
            f"{radius:g} m: that takes over {MAX_NODES:,} nodes. Crop the map, or check world.resolution. "
            'Without a map, task.distance = "straight" needs no routes.'
        )
    cell = grid.resolution / split
    distances = _corner_distances(free.repeat(split, 0).repeat(split, 1), every, math.ceil(reach / cell))
    origin = grid.origin + corner * cmath.rect(grid.resolution, grid.yaw)
    return ClearanceGrid(origin, cmath.rect(cell * every, grid.yaw), np.minimum(distances * cell, reach), reach)


def _corner_distances(free: np.ndarray, every: int, reach: int) -> np.ndarray:
    """The distance in cells, up to `reach`, from every so many corners of the cells to the nearest solid one.

    SciPy's distance transform would do this for all corners, at 30 bytes for each.
    """
    reach = min(reach, min(free.shape))
    rows, columns = (-(-size // every) + 1 for size in free.shape)
    cells = np.zeros([size + 2 * reach + every + 2 for size in free.shape], bool)
    cells[reach + 1 :, reach + 1 :][: free.shape[0], : free.shape[1]] = free
    is_free = cells[:-1, :-1] & cells[1:, :-1] & cells[:-1, 1:] & cells[1:, 1:]  # of corners
    along_column = is_free * np.min_scalar_type(2 * reach).type(reach)
    for offset in (2**power for power in range(reach.bit_length())):  # each pass sees twice as far
        np.minimum(along_column[offset:], along_column[:-offset] + offset, out=along_column[offset:])
        np.minimum(along_column[:-offset], along_column[offset:] + offset, out=along_column[:-offset])
    # Turned, so that the next loop too works on whole rows.
    beside = np.square(along_column[reach::every][:rows].T, order="C", dtype=np.min_scalar_type(2 * reach**2))
    squared = beside[reach::every][:columns].copy()
    for offset in range(1, reach + 1):
        nearer = np.minimum(beside[reach + offset :: every][:columns], beside[reach - offset :: every][:columns])
        np.minimum(squared, nearer + offset**2, out=squared)
    return np.sqrt(squared.T, dtype=np.float32, order="C")
