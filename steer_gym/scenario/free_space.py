"""The part of an episode's map, or of its arena, that the agent can get to."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.maps import FREE, KINDS, OccupancyMap
from steer_gym.maps.clearance import ClearanceGrid, measure_clearance, node_spacing
from steer_gym.scenario.scenario import Scenario
from steer_gym.scenario.sections import WorldSettings
from steer_gym.scenario.sections.world import wall_segments

BEYOND_MARGIN = 1.0  # metres for which the clearance is measured
OUTSKIRTS = 2.0  # metres round an arena without walls, through which routes may lead
# The share of the largest region's area from which other regions may be what the map's author meant.
RIVAL_SHARE, RIVAL_SHARE_OF_MARGIN = 0.05, 0.01
MARGIN_BORDER = 0.9  # a region that holds this share of a map's border is the blank page round a drawing
LEAST_COVER = 0.5  # of a region's area; an agent that gets to less is shut in
LAYOUTS_TRIED = 20
CHOOSE_A_PART = (
    "Give a point [x, y] of the part that you mean as agent.start, or as world.region to keep the starts random. "
    "'steer-gym inspect' with --out draws a map on axes."
)


class Site(NamedTuple):
    """Everything that decides the free space, so that scenarios which agree in it can share one."""

    world: WorldSettings
    map_from_file: OccupancyMap | None
    layout: int
    bounds: tuple[complex, complex]
    radius: float  # of the largest agent, or half the width of its outline
    has_outline: bool
    margin: float
    least_radius: float  # of the bodies that follow routes
    reach: float  # metres up to which the clearance is measured
    places: tuple[tuple[str, complex], ...]  # the points that are given, under their fields' names

    @property
    def room(self) -> float:
        """The clearance that the agent needs."""
        return self.radius + self.margin

    @property
    def name(self) -> str:
        world = self.world
        return f"the {world.map} with seed {self.layout}" if world.is_generated else world.map or "the arena"

    @property
    def agent(self) -> str:
        size = f"that needs a width of {2 * self.radius:g} m" if self.has_outline else f"of radius {self.radius:g} m"
        return f"an agent {size} with an agent.margin of {self.margin:g} m"


class FreeSpace(NamedTuple):
    map: OccupancyMap  # all free for an arena
    grid: ClearanceGrid
    region: np.ndarray  # (rows, columns) bool: the connected nodes where the agent fits with its margin

    @property
    def area(self) -> float:
        """The square metres that the agent's centre can reach."""
        return int(np.count_nonzero(self.region)) * self.grid.spacing**2

    @property
    def points(self) -> np.ndarray:
        """The region's nodes, as x + yj."""
        return self.grid.points(*np.nonzero(self.region))

    @property
    def any_cell(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of a cell of the map that lies in the region."""
        return self.map.to_cell(self.grid.points(*np.unravel_index(self.region.argmax(), self.region.shape)))

    def cells(self, corner: complex, size: float) -> int:
        """How many squares of a grid that starts at `corner` the agent can visit."""
        places = (self.points - corner) / size
        return len(np.unique(np.floor(places.real) + 1j * np.floor(places.imag)))


def free_space(scenario: Scenario, seed: int) -> FreeSpace:
    """That of the episode with this seed."""
    return measure(site_of(scenario, seed, walker_radius(scenario)))


def walker_radius(scenario: Scenario) -> float:
    """Of the largest person who follows routes, or 0."""
    groups = scenario.largest.obstacle_groups.values()
    return max((group.radius[1] for group in groups if group.motion == "route" and group.count), default=0.0)


def given_places(scenario: Scenario) -> tuple[tuple[str, complex], ...]:
    """The first of them chooses the region."""
    given = [("world.region", scenario.world.region), ("agent.start", scenario.agent.start)]
    given += [("target.start", scenario.target.start), *(("task.goals", goal) for goal in scenario.task.listed_goals)]
    return tuple((name, complex(*place)) for name, place in given if isinstance(place, tuple))


def site_of(scenario: Scenario, seed: int, walker_radius: float = 0.0) -> Site:
    radius, margin = scenario.largest.agent.half_width, scenario.agent.margin
    return Site(
        world=scenario.world.timeless,
        map_from_file=scenario.map,
        layout=scenario.world.layout_of(seed),
        bounds=scenario.bounds,
        radius=radius,
        has_outline=scenario.largest.agent.has_outline,
        margin=margin,
        least_radius=min(radius, walker_radius or radius),
        reach=max(radius + margin, walker_radius) + BEYOND_MARGIN,
        places=given_places(scenario),
    )


@functools.lru_cache(maxsize=2)  # fitting, checking and building ask for the same one in turn
def measure(site: Site) -> FreeSpace:
    world, room = site.world, site.room
    cells = world.generated_map(site.layout) if world.is_generated else site.map_from_file or _blank_map(site)
    grid = measure_clearance(cells, site.least_radius, site.reach, crop=world.has_map_file)
    _add_typed_walls(grid, world)
    if grid.clearance.max() < room and not grid.fits(room).any():
        raise SteerGymError(
            f"There is no room in {site.name} for {site.agent}: no place is over {grid.clearance.max():.2g} m from a "
            "wall. Use a smaller agent, or check the map's resolution."
        )
    region = grid.region(room, site.places[0][1] if site.places else None)
    for name, place in site.places:
        window, points = grid.nodes_near([place], room)
        if not (region[window] & (np.abs(points - place) <= room)).any():
            is_apart = grid.region(room, place).any()
            problem = f"cannot be reached from {site.places[0][0]} by" if is_apart else "has no room for"
            raise SteerGymError(f"In {site.name}, {name} at ({place.real:g}, {place.imag:g}) {problem} {site.agent}.")
    return FreeSpace(cells, grid, region)


def check_playable(scenario: Scenario) -> None:
    """Refuse episodes that would look right, but lie in the wrong part of the map or cannot be won."""
    site = site_of(scenario, 0, walker_radius(scenario))
    for layout in () if site.places else _doubtful_layouts(site):
        _check_region(site._replace(layout=layout))
    task = scenario.largest.task
    if task.cells and task.cells > (cells := measure(site).cells(site.bounds[0], task.cell_size)):
        raise SteerGymError(
            f"task.cells is {task.cells}, but in {site.name} the agent can get to only {cells} cells of "
            f"{task.cell_size:g} m. Lower task.cells or task.cell_size."
        )


def _doubtful_layouts(site: Site) -> range:
    """A generated map is connected for whatever fits its passages. For anything wider, it depends on the seed."""
    world = site.world
    if not world.is_generated:
        return range(1)
    passage: Any = KINDS[world.map].defaults["passage_width"] if world.passage_width == "auto" else world.passage_width
    return range(0 if 2 * site.room <= passage else LAYOUTS_TRIED)


@functools.lru_cache(maxsize=64)
def _check_region(site: Site) -> None:
    from scipy import ndimage

    cells, grid, region = space = measure(site)
    labels, _ = ndimage.label(cells.free)
    areas = np.bincount(labels.ravel()) * cells.resolution**2
    own = labels[space.any_cell]
    border = np.bincount(np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]]))
    margin = border.argmax() if border.max() >= MARGIN_BORDER * border.sum() else 0
    roomy = labels[cells.to_cell(grid.points(*np.nonzero((grid.clearance >= site.room) & ~region)))]
    rivals = areas[np.setdiff1d(roomy, [own, margin])]
    if rivals.sum() >= areas[own] * (RIVAL_SHARE_OF_MARGIN if own == margin else RIVAL_SHARE):
        listed = ", ".join(f"{area:,.1f}" for area in sorted([areas[own], *rivals], reverse=True)[:5])
        raise SteerGymError(
            f"{site.name} has separate free regions (of {listed} m²), and does not say in which one episodes take "
            f"place. {CHOOSE_A_PART}"
        )
    is_free, node_area = grid.clearance > 0, grid.spacing**2
    covered = ndimage.maximum_filter(region, 2 * math.ceil(site.room / grid.spacing) + 1) & is_free
    reached, whole = covered.sum() * node_area, min(areas[own], is_free.sum() * node_area)
    if reached < LEAST_COVER * whole:
        widen = " Or raise world.passage_width." * site.world.is_generated
        size = "agent.width" if site.has_outline else "agent.radius"
        raise SteerGymError(
            f"In {site.name}, {site.agent} would be shut into {reached:,.1f} of {whole:,.1f} m², as no passage of "
            f"{2 * site.room:g} m leads on. Lower {size} or agent.margin.{widen} If it is meant to stay in one "
            f"part, say so. {CHOOSE_A_PART}"
        )


def _add_typed_walls(grid: ClearanceGrid, world: WorldSettings) -> None:
    segments, polygon_edges = wall_segments(world)
    for start, end in segments[polygon_edges:]:
        grid.add_wall(complex(*start), complex(*end))
    for polygon in world.polygons:
        grid.add_polygon([complex(*corner) for corner in polygon])
    for x, y, radius in world.discs:
        grid.add_wall(complex(x, y), complex(x, y), radius)


def _blank_map(site: Site) -> OccupancyMap:
    """Free cells that cover the arena."""
    low, high = site.bounds
    if not site.world.walled:
        low, high = low - OUTSKIRTS * (1 + 1j), high + OUTSKIRTS * (1 + 1j)
    size = high - low
    cell = max(node_spacing(size.real * size.imag, site.least_radius), max(size.real, size.imag) / 5000)
    return OccupancyMap(np.full((int(size.imag / cell) + 1, int(size.real / cell) + 1), FREE), cell, low)
