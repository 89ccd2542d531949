"""The walls and the floor of each layout, as a Model holds them. They are kept, as many episodes may share them."""

import functools
import random
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cachetools
import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.maps import OCCUPIED, OccupancyMap
from steer_gym.maps.clearance import LEAST_CLEARANCE, SIDES, ClearanceGrid
from steer_gym.scenario import Scenario, sections
from steer_gym.scenario.free_space import FreeSpace, Site, check_playable, measure, site_of, walker_radius
from steer_gym.scenario.sections.world import FIRST_TRAINING_SEED, wall_segments
from steer_gym.sim.compiler import specialise
from steer_gym.sim.data import model
from steer_gym.sim.data.records import Array
from steer_gym.sim.space.routes import GivenGoal, plan_goal, plan_places
from steer_gym.sim.space.search import PLAIN, SOLID, TIGHT, new_search
from steer_gym.sim.space.walls import build_tree

KEPT_BYTES = 256 * 2**20
MAX_MAP_WALLS = 2_000_000
PLACES = 10  # that people walk between
PERSON_MARGIN = 0.05  # metres
COMFORT = 0.4  # metres beyond the margin within which a route would rather not pass a wall
WALL_WEIGHT = 1.5  # the extra cost of a step right at the margin, as a share of a plain one
PEOPLES_SPACING = 0.85  # the most between their nodes, as a share of their radius
NO_GRID, NO_WEIGHTS = ClearanceGrid(0j, 1, np.zeros((0, 0), np.float32), 0), np.zeros((0, 0), np.uint8)
_COMPILED: dict[Any, Callable[..., Any]] = {}
search_memory, _SEARCHING = functools.lru_cache(maxsize=2)(new_search), threading.Lock()


def plain_walls(world: sections.WorldSettings, is_arena_drawn: bool) -> dict[str, Any]:
    """The Model's fields for a scenario that needs no floor."""
    ends, polygon_edges = _typed_walls(world)
    return build_tree(ends, polygon_edges, 0, is_arena_drawn) | {"floor": _floor(NO_GRID, NO_WEIGHTS)}


def walls_and_floor(scenario: Scenario, seed: int) -> dict[str, Any]:
    """The Model's fields in the episode with this seed, for a scenario that needs a floor."""
    check_playable(scenario)
    walkers = walker_radius(scenario)
    return _build(site_of(scenario, seed, walkers), walkers)


class LayoutModels:
    """The Model of each generated layout: `base`, with that layout's walls and floor."""

    def __init__(self, scenario: Scenario, base: model.Model) -> None:
        self.most_walls = len(base.walls.length)  # of the models so far
        self._scenario, self._base = scenario, base
        self._walker_radius = walker_radius(scenario)
        self._site = site_of(scenario, 0, self._walker_radius)
        self._models = _new_cache(vars)

    def of_seed(self, seed: int) -> model.Model:
        layout = self._scenario.world.layout_of(seed)
        found = self._models.get(layout)
        if found is None:
            found = self._base.replaced(**_build(self._site._replace(layout=layout), self._walker_radius))
            self.most_walls = max(self.most_walls, len(found.walls.length))
            if layout >= FIRST_TRAINING_SEED:  # the others come only once
                with suppress(ValueError):  # it is too large to keep
                    self._models[layout] = found
        return found

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_models": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _models=_new_cache(vars))


def _new_cache(fields_of: Callable[[Any], dict[str, Any]]) -> cachetools.RRCache[Any, Any]:
    """It forgets at random. Policies play the same layouts in turn, so the oldest is the next to be needed."""

    def bytes_of(item: Any) -> int:
        fields = fields_of(item)
        return sum(array.nbytes for name in ("floor", "walls", "wall_spans") for array in fields[name].arrays())

    return cachetools.RRCache(KEPT_BYTES, random.Random(0).choice, bytes_of)


@cachetools.cached(_new_cache(dict), lock=threading.Lock())
def _build(site: Site, walker_radius: float) -> dict[str, Any]:
    space = measure(site)
    ends, polygon_edges = _typed_walls(site.world)
    edges = _visible_edges(space, site.world.is_generated) if site.world.map else np.zeros((0, 2), complex)
    floor = _floor(space.grid, _weights(space.grid, space.region, _within_reach(space, site.radius), site.room))
    if walker_radius:
        floor = floor.replaced(people=_peoples_floor(space.grid, floor.weights != SOLID, walker_radius))
    given = dict(reversed(site.places))  # of several goals, the first
    if (goal := given.get("target.start", given.get("task.goals"))) is not None:
        floor = _with_goal(floor, goal, given.get("agent.start"), site)
    return build_tree(np.concatenate([ends, edges]), polygon_edges, len(edges), False) | {"floor": floor}


def whole_floor(grid: ClearanceGrid, radius: float, room: float) -> model.Floor:
    """All regions are open, and so is any gap that the body fits. Routes keep `room` from walls where they can."""
    inside = np.pad(np.ones(np.subtract(grid.clearance.shape, 2), bool), 1)
    return _floor(grid, _weights(grid, grid.fits(radius) & inside, _squeezable(grid, radius) & inside, room))


def _nodes(grid: ClearanceGrid, weights: Array) -> dict[str, Any]:
    rows, columns = weights.shape
    lattice = model.Lattice.one(grid, per_axis=1 / grid.axis, columns=columns, rows=rows)
    return {"lattice": lattice, "clearance": grid.clearance.ravel(), "weights": weights.ravel()}


def _floor(grid: ClearanceGrid, weights: Array) -> model.Floor:
    """With no people, and no route planned."""
    return model.Floor(
        **_nodes(grid, weights),
        goal=np.zeros(0, GivenGoal.dtype),
        goal_lengths=np.zeros(0, np.float32),
        goal_directions=np.zeros(0, np.uint8),
        people=_no_people(),
    )


@functools.cache
def _no_people() -> model.Floor:
    return model.Floor(places=np.zeros(0, complex), directions=NO_WEIGHTS, **_nodes(NO_GRID, NO_WEIGHTS))


def _with_goal(floor: model.Floor, position: complex, start: complex | None, site: Site) -> model.Floor:
    radius, nodes = 0 if start is None else site.radius, len(floor.weights)
    goal = GivenGoal.one(position=position, start=start or 0, radius=radius, shortest=0).reshape(1)
    lengths, directions = np.empty(nodes, np.float32), np.empty(nodes, np.uint8)
    call_search(plan_goal, floor, search_memory(nodes), goal, site.room, lengths, directions)
    return floor.replaced(goal=goal, goal_lengths=lengths, goal_directions=directions)


def _typed_walls(world: sections.WorldSettings) -> tuple[Array, int]:
    segments, polygon_edges = wall_segments(world)
    return np.array(segments, float).reshape(-1, 4).view(complex), polygon_edges


def _visible_edges(space: FreeSpace, is_connected: bool) -> Array:
    """Without those of sealed pockets, which no ray or body can get into."""
    from scipy import ndimage

    cells = space.map
    if not is_connected:
        labels, _ = ndimage.label(cells.free)
        is_inside = labels == labels[space.any_cell]
        cells = OccupancyMap(np.where(is_inside, cells.cells, OCCUPIED), cells.resolution, cells.origin, cells.yaw)
    if len(cells.segments) > MAX_MAP_WALLS:
        raise SteerGymError(
            f"The map has {len(cells.segments):,} wall segments, and the limit is {MAX_MAP_WALLS:,}. "
            "Remove its speckles, or scale it down."
        )
    return cells.segments


def _within_reach(space: FreeSpace, radius: float) -> Array:
    """(rows, columns) bool: the nodes to which a disc could squeeze from the region."""
    from scipy import ndimage

    labels, _ = ndimage.label(_squeezable(space.grid, radius) | space.region, SIDES)
    return labels == labels.flat[space.region.argmax()]


def _squeezable(grid: ClearanceGrid, radius: float) -> Array:
    slack = LEAST_CLEARANCE * grid.spacing
    return grid.clearance >= max(radius - slack, slack)


def _weights(grid: ClearanceGrid, region: Array, within_reach: Array, room: float) -> Array:
    """(rows, columns) uint8. The nodes that are within reach but outside the region are tight."""
    nearness = np.maximum((room + COMFORT - grid.clearance) * (1 / COMFORT), 0)
    open_weights = np.minimum(PLAIN + 0.5 + PLAIN * WALL_WEIGHT * nearness**2, TIGHT - 1).astype(np.uint8)
    return open_weights * region + np.uint8(TIGHT) * (within_reach & ~region)


def _peoples_floor(agents_grid: ClearanceGrid, agents_reach: Array, radius: float) -> model.Floor:
    """Places that are spread over the (nodes,) that the agent can reach, and the directions to each from everywhere.

    People steer round walls by themselves, so few nodes will do.
    """
    every = max(int(PEOPLES_SPACING * radius / agents_grid.spacing), 1)
    grid, room = agents_grid.coarsened(every, agents_reach.reshape(agents_grid.clearance.shape)), radius + PERSON_MARGIN
    walkable = grid.region(room)
    if not walkable.any():
        raise SteerGymError(f"There is no room for people of radius {radius:g} m. Lower obstacles.radius.")
    weights = _weights(grid, walkable, _squeezable(grid, radius), room)
    clearances = np.sort(grid.clearance[walkable])
    roomy = np.flatnonzero(walkable & (grid.clearance >= clearances[len(clearances) // 2]))
    nodes, directions = np.empty(PLACES, np.int64), np.empty((PLACES, weights.size), np.uint8)
    call_search(plan_places, search_memory(weights.size), weights.ravel(), weights.shape[1], roomy, nodes, directions)
    places = grid.points(*np.unravel_index(nodes, weights.shape))
    return model.Floor(places=places, directions=directions, **_nodes(grid, weights))


def call_search(entry: Any, *arguments: Any) -> Any:
    """Working out the arguments' types anew would cost as much as the search."""
    with _SEARCHING:  # all threads share the searches' memory
        if entry not in _COMPILED:
            _COMPILED[entry] = specialise(entry, *arguments)
        return _COMPILED[entry](*arguments)
