"""Routes for many agents to many places, among walls that are given as segments.

A search of the whole floor for each of them would take too long. So a route leads to an anchor: a node of a coarse
grid from which the place can be reached in a straight line. Places that lie close together share one search.
"""

import math
from collections import Counter

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.maps.clearance import MAX_NODES, ClearanceGrid, node_spacing
from steer_gym.scenario import Scenario
from steer_gym.scenario.sections.world import wall_segments
from steer_gym.sim.building.layouts import COMFORT, call_search, search_memory, whole_floor
from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.model import Floor, Lattice
from steer_gym.sim.data.records import Array
from steer_gym.sim.episode.navigation import ROUTE_GAP, ROUTE_HOPS
from steer_gym.sim.maths.geometry import clip, closest_approach, length, unit
from steer_gym.sim.space.floor import clearance_at, is_open, nearest_open, place_of, spot_of
from steer_gym.sim.space.routes import BEYOND_ROOM, point_ahead
from steer_gym.sim.space.search import Search, search
from steer_gym.steering.vectors import Floats, as_complex, as_vectors

ANCHORS_APART = (16, 8, 4, 2)  # nodes; the first grid that has a fitting anchor is taken
KEPT_BYTES = 64 * 2**20  # of searches, at one for each node
FARTHEST_LOOK = 200.0  # metres; a wall that is farther along a straight way does not count yet
LEAST_GAP = 0.03  # metres to each side; planners refuse a tighter door, so a route must not lead through it
RIM = 3  # nodes at the edge of a patch of floor, whose weights depend on what lies beyond it
STRAIGHT = -1  # in place of an anchor
NOT_YET = np.zeros(0, np.uint8)  # in place of directions


def walls_of(scenario: Scenario, seed: int | None) -> Floats:
    """(walls, 4) in the episode with this seed, or with None, without the map's."""
    grid = None if seed is None else scenario.map_of(seed)
    typed = np.array(wall_segments(scenario.world)[0], float).reshape(-1, 4)
    return typed if grid is None else np.concatenate([typed, as_vectors(grid.segments).reshape(-1, 4)])


class Router:
    """For the scenario's agent, round these walls and `world.discs`. Points are x + yj.

    While `allowance` lasts, a route depends on nothing but its two ends.
    """

    def __init__(self, scenario: Scenario, walls: Floats) -> None:
        self.allowance = math.inf  # nodes that may still be searched; the last search may overdraw it
        agent = scenario.largest.agent
        self._radius = agent.half_width + min(agent.margin, LEAST_GAP)
        self._room = agent.half_width + agent.margin + ROUTE_GAP
        self._discs = np.reshape(scenario.world.discs, (-1, 3))
        self._floor: Floor | None = None
        self._searched: dict[int, Array] = {}  # each anchor's directions, the oldest first
        self._ends: set[tuple[complex, complex]] = set()
        self.set_walls(walls)

    def set_walls(self, walls: Floats) -> None:
        """If they span the same area as the last, old routes stand in until there is time to search anew."""
        ends = as_complex(np.concatenate([walls, self._discs[:, [0, 1, 0, 1]]]).reshape(-1, 2, 2))
        thicknesses = np.append(np.zeros(len(walls)), self._discs[:, 2])
        listed, floor = set(zip(*ends.T.tolist(), strict=True)), self._floor
        grid = self._grid_round(ends, thicknesses) if listed else None
        if grid and floor and (floor.lattice["origin"], len(floor.weights)) == (grid.origin, grid.clearance.size):
            if changed := listed ^ self._ends:
                self._mend(floor, grid, np.ravel(list(changed)), ends, thicknesses)
        else:
            self._floor, self._searched = self._measure(grid, ends, thicknesses) if grid else None, {}
        self.walls, self._ends, self._stale = walls.copy(), listed, set(self._searched)

    def points_ahead(self, starts: Array, ends: Array) -> Array:
        """(n,) as far along each route as the agent can go straight. One that must wait for its search gets its start.

        Where there is no route, the point is the end.
        """
        floor, points = self._floor, ends.copy()
        if floor is None or not len(ends):
            return points
        starts, nears, anchors = starts.copy(), ends.copy(), np.empty(len(ends), np.int64)
        call_search(_choose_anchors, floor, self._radius, self._room, starts, nears, anchors)
        counts, path = Counter(anchors.tolist()), np.empty(ROUTE_HOPS + 3, complex)
        del counts[STRAIGHT]
        for anchor, _ in counts.most_common():
            if self.allowance > 0 and (anchor not in self._searched or anchor in self._stale):
                self._search(floor, anchor)
            directions = self._searched.get(anchor, NOT_YET)
            call_search(_look, floor, path, anchor, directions, self._room, anchors, starts, nears, points)
        return points

    def _search(self, floor: Floor, anchor: int) -> None:
        nodes = len(floor.weights)
        if len(self._searched) * nodes > KEPT_BYTES:
            del self._searched[next(iter(self._searched))]
        self._searched[anchor] = np.empty(nodes, np.uint8)
        call_search(_search_from, floor, search_memory(nodes), anchor, self._searched[anchor])
        self._stale.discard(anchor)
        self.allowance -= nodes

    def _grid_round(self, ends: Array, thicknesses: Array) -> ClearanceGrid:
        """An unmeasured one, which reaches so far beyond the walls that a way leads all round them."""
        reach, low = self._room + COMFORT, complex(ends.real.min(), ends.imag.min())
        size = complex(ends.real.max(), ends.imag.max()) - low
        border = (reach + thicknesses.max() + 5 * self._radius) * (1 + 1j)
        whole = size + 2 * border
        spacing = node_spacing(whole.real * whole.imag, self._radius)
        shape = math.ceil(whole.imag / spacing), math.ceil(whole.real / spacing)
        if math.prod(shape) > MAX_NODES:
            raise SteerGymError(
                f"The walls span {size.real:,.0f} x {size.imag:,.0f} m, which is too large to find routes in for a "
                "body of this size. Give metres, or load the controller with units='pixels'."
            )
        return ClearanceGrid(low - border, complex(spacing), np.empty(shape, np.float32), reach)

    def _measure(self, grid: ClearanceGrid, ends: Array, thicknesses: Array) -> Floor:
        grid.clearance[:] = grid.reach
        _add_walls(grid.clearance, grid.on_grid(ends), thicknesses, grid.spacing, grid.reach)
        return whole_floor(grid, self._radius, self._room)

    def _mend(self, floor: Floor, grid: ClearanceGrid, changed: Array, ends: Array, thicknesses: Array) -> None:
        """Measure anew only round the `changed` points, such as a door's corners."""
        window, points = grid.nodes_near(changed.tolist(), grid.reach + (RIM + 2) * grid.spacing)
        near = ClearanceGrid(points[0, 0], grid.axis, np.empty(points.shape, np.float32), grid.reach)
        patch, inner = self._measure(near, ends, thicknesses), np.s_[RIM:-RIM, RIM:-RIM]
        for old, new in (floor.clearance, patch.clearance), (floor.weights, patch.weights):
            old.reshape(grid.clearance.shape)[window][inner] = new.reshape(points.shape)[inner]


@entry
def _add_walls(clearance: Array, ends: Array, thicknesses: Array, spacing: float, reach: float) -> None:
    """As `ClearanceGrid.add_wall`, but quick enough for a frame of a game. `ends` are counted in nodes."""
    rows, columns = clearance.shape
    for number in range(len(ends)):
        start, end, pad = ends[number, 0], ends[number, 1], (reach + thicknesses[number]) / spacing + 1
        left, right = max(int(min(start.real, end.real) - pad), 0), min(int(max(start.real, end.real) + pad), columns)
        for row in range(max(int(min(start.imag, end.imag) - pad), 0), min(int(max(start.imag, end.imag) + pad), rows)):
            for column in range(left, right):
                distance = length(closest_approach(start - complex(column, row), end - start)) * spacing
                clearance[row, column] = min(clearance[row, column], max(distance - thicknesses[number], 0.0))


@entry
def _choose_anchors(floor: Floor, radius: float, room: float, starts: Array, ends: Array, anchors: Array) -> None:
    """An end that has an anchor is moved to where the agent fits on the floor."""
    lattice = floor.lattice
    for row in range(len(starts)):
        end, anchors[row] = ends[row], STRAIGHT
        last = nearest_open(floor, _inside(lattice, end), room + BEYOND_ROOM)
        if last < 0:
            continue
        if clearance_at(floor, end) < radius:
            end = place_of(lattice, last)
        if _is_clear(floor, starts[row], end, radius, room):
            continue
        ends[row], anchors[row] = _inside(lattice, end), last
        for apart in ANCHORS_APART:
            node = _middle_of_block(lattice, last, apart)
            is_roomy = is_open(floor, node) and floor.clearance[node] >= room
            if is_roomy and _is_clear(floor, place_of(lattice, node), ends[row], radius, room):
                anchors[row] = node
                break


@kernel
def _middle_of_block(lattice: Lattice, node: int, side: int) -> int:
    row, column = node // lattice.columns // side * side, node % lattice.columns // side * side
    return min(row + side // 2, lattice.rows - 1) * lattice.columns + min(column + side // 2, lattice.columns - 1)


@entry
def _search_from(floor: Floor, work: Search, anchor: int, directions: Array) -> None:
    search(work, floor.weights, floor.lattice.columns, floor.lattice.spacing, anchor, work.lengths, directions)


@entry
def _look(
    floor: Floor, path: Array, anchor: int, directions: Array, room: float, anchors: Array, starts: Array, ends: Array,
    points: Array,
) -> None:  # fmt: skip
    """Fill in the points of the rows that have this anchor."""
    for row in range(len(anchors)):
        if anchors[row] == anchor and len(directions) == 0:
            points[row] = starts[row]
        elif anchors[row] == anchor:
            start = _inside(floor.lattice, starts[row])
            points[row] = point_ahead(floor, path, directions, start, ends[row], room, ROUTE_HOPS)


@kernel
def _inside(lattice: Lattice, point: complex) -> complex:
    """The nearest point that lies within the floor's solid rim."""
    spot = spot_of(lattice, point)
    inner = complex(clip(spot.real, 1.0, lattice.columns - 2.0), clip(spot.imag, 1.0, lattice.rows - 2.0))
    return point if inner == spot else lattice.origin + lattice.axis * inner


@kernel
def _is_clear(floor: Floor, start: complex, end: complex, radius: float, room: float) -> bool:
    """Whether a straight way keeps `room` from the walls, or as much as its ends have. It may leave the floor."""
    spacing, way = floor.lattice.spacing, unit(end - start, 0j)
    least = max(min(room, clearance_at(floor, start), clearance_at(floor, end)), radius) - 0.2 * spacing
    gone = 0.5 * spacing
    while gone < min(length(end - start), FARTHEST_LOOK):
        spare = clearance_at(floor, start + way * gone) - least
        if spare < 0:
            return False
        gone += max(spare, 0.5 * spacing)
    return True
