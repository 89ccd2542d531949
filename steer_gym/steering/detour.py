"""Finding a way round still things, on a small map that the rays fill in as the agent goes."""

import math
from typing import Annotated

import numpy as np
from pydantic import PositiveFloat

from steer_gym.render.marks import Path
from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.geometry import length, norm2
from steer_gym.steering.base import Situation, Steering, Tune, parameters
from steer_gym.steering.odometry import Odometry
from steer_gym.steering.rays import ray_before, ray_vectors
from steer_gym.steering.targeting import SlowingRadius, follow
from steer_gym.steering.vectors import Floats, as_complex, as_vectors

SIDE = 80  # cells; the map is centred on the agent
CELLS_PER_RADIUS = 3
MAX_POINTS = 1024
SEARCH_INTERVAL = 0.2  # seconds
GREED = 1.25  # the weight of A*'s estimate; above 1, the search is quicker and the route a little longer
CROWDING, SQUEEZE = 3.0, 40.0  # the extra cost of a cell with no room to spare, and for each cell's width too little
NEIGHBOURS = np.array([1, -1, SIDE, -SIDE, SIDE + 1, SIDE - 1, 1 - SIDE, -1 - SIDE])


@parameters
class Detour(Steering):
    """Arrive at the target by the shortest way round the still things that the rays have shown.

    What has not been seen is taken to be free, and so is all that lies more than about 13 of the agent's radii away.
    This only shows the way: it is an `intent` for a behaviour that avoids.
    """

    margin: Annotated[PositiveFloat, Tune(0.1, 0.6)] = 0.3  # metres of room to keep where there is some
    lead: Annotated[PositiveFloat, Tune(0.6, 3.0)] = 1.5  # the most metres along the route to aim
    slowing_radius: SlowingRadius = 0.5

    def get_steering(self, obs: Situation) -> Floats:
        return follow(obs, self._aim(obs), self.lead, self.slowing_radius)

    def _aim(self, obs: Situation) -> Floats:
        """(batch, 2) metres to the point to head for."""
        agent, owner = obs.agent, obs._memory.number_of(self)
        settings = obs._constant(
            self, lambda: Settings.one(self, agent, cell=agent.radius / CELLS_PER_RADIUS, dt=obs.dt)
        )
        maps = obs._memory.storage((owner, "maps"), Map.dtype)
        scan = obs.ray_distance, ray_vectors(obs, "ray_velocity"), obs._odometry, as_complex(obs.target_offset)
        aims = np.zeros(obs.batch, complex)
        grid = obs._memory.constant("detour's grid", lambda: Grid.zeros(1))
        _find_ways(settings.reshape(1), obs._rays, obs._playing, scan, maps, grid, aims)
        if obs._marks is not None and obs.target_visible[0]:
            pose = obs._odometry[0]
            route = (maps["route"][0, : maps["route_length"][0]] - pose["now"]["position"]) / pose["frame"]
            obs._marks.append(Path((0j, *route.tolist())))
        return as_vectors(aims)


class Settings(Record):
    margin: float
    lead: float
    radius: float
    cell: float
    dt: float


class Map(Record):
    """What one row has seen, in the odometry's fixed frame: a point for each cell with something still in it."""

    points: Annotated[Array, (np.complex128, MAX_POINTS)]
    count: int
    route: Annotated[Array, (np.complex128, SIDE)]
    route_length: int
    aim: complex
    wait: float  # seconds until the next search


class Grid(Record):
    """Scratch space for one search."""

    corner: complex
    point_in: Annotated[Array, (np.int32, SIDE * SIDE)]
    clearance2: Annotated[Array, (np.float32, SIDE * SIDE)]  # to the nearest point, in cells, squared
    cost: Annotated[Array, (np.float32, SIDE * SIDE)]  # from the agent
    parent: Annotated[Array, (np.int32, SIDE * SIDE)]
    is_done: Annotated[Array, (np.uint8, SIDE * SIDE)]
    heap_keys: Annotated[Array, (np.float32, 8 * SIDE * SIDE)]
    heap_cells: Annotated[Array, (np.int32, 8 * SIDE * SIDE)]
    heap_size: int


@entry
def _find_ways(
    all_settings: Array, rays: Array, rows: Array, scan: tuple[Array, ...], maps: Array, grids: Array, aims: Array
) -> None:
    settings, grid = all_settings[0], grids[0]
    distances, motions, odometries, targets = scan
    for row in rows:
        known, odometry = maps[row], odometries[row]
        position = odometry.now.position
        if odometry.is_fresh:
            known.count, known.wait = 0, 0.0
        if known.wait < 1e-9:
            known.wait += max(SEARCH_INTERVAL, settings.dt)
            place = position * (1 / settings.cell)
            grid.corner = complex(math.floor(place.real) - SIDE // 2, math.floor(place.imag) - SIDE // 2)
            _update_map(settings, rays, distances[row], motions[row], odometry, known, grid)
            _measure_clearance(settings, known, grid)
            goal = position + targets[row] * odometry.frame
            end = _search(settings, grid, goal * (1 / settings.cell) - grid.corner)
            _choose_aim(settings, grid, end, position, goal, known)
        known.wait -= settings.dt
        aims[row] = (known.aim - position) * odometry.frame.conjugate()


@kernel
def _cell_of(settings: Settings, grid: Grid, point: complex) -> int:
    """-1 outside the grid."""
    place = point * (1 / settings.cell) - grid.corner
    if min(place.real, place.imag) < 0 or max(place.real, place.imag) >= SIDE:
        return -1
    return int(place.imag) * SIDE + int(place.real)


@kernel
def _centre(cell: int) -> complex:
    """In cells from the grid's corner."""
    return complex(cell % SIDE + 0.5, cell // SIDE + 0.5)


@kernel
def _update_map(
    settings: Settings, rays: Array, distances: Array, motions: Array, odometry: Odometry, known: Map, grid: Grid
) -> None:
    """Forget the points that are far off or that the rays now pass, and add the still hits."""
    for cell in range(SIDE * SIDE):
        grid.point_in[cell] = -1
    count = 0
    for point in known.points[: known.count]:
        cell = _cell_of(settings, grid, point)
        offset = (point - odometry.now.position) * odometry.frame.conjugate()
        if cell >= 0 and grid.point_in[cell] < 0 and not _is_passed(rays, distances, offset, settings.cell):
            known.points[count], grid.point_in[cell] = point, count
            count += 1
    for ray in rays:
        hit = odometry.now.position + ray.direction * odometry.frame * distances[ray.index]
        cell = _cell_of(settings, grid, hit)
        if cell < 0 or distances[ray.index] >= ray.range or motions[ray.index] != 0:
            continue
        if grid.point_in[cell] >= 0:
            known.points[grid.point_in[cell]] += (hit - known.points[grid.point_in[cell]]) * 0.3  # averages the noise
        elif count < MAX_POINTS:
            known.points[count], grid.point_in[cell] = hit, count
            count += 1
    known.count = count


@kernel
def _is_passed(rays: Array, distances: Array, offset: complex, cell: float) -> bool:
    """Whether the rays on both sides of a point go past it, and are too close together to have missed it."""
    low = ray_before(rays, offset)
    distance = length(offset)
    nearest = min(distances[rays[low].index], distances[rays[low + 1 - len(rays)].index])
    return 0 < rays[low].gap * distance < 2 * cell and nearest > distance + cell / 2


@kernel
def _measure_clearance(settings: Settings, known: Map, grid: Grid) -> None:
    reach = (settings.radius + settings.margin) / settings.cell
    for cell in range(SIDE * SIDE):
        grid.clearance2[cell] = reach * reach
    for point in known.points[: known.count]:
        place = point * (1 / settings.cell) - grid.corner - (0.5 + 0.5j)
        left, right = max(math.ceil(place.real - reach), 0), min(int(place.real + reach) + 1, SIDE)
        for y in range(max(math.ceil(place.imag - reach), 0), min(int(place.imag + reach) + 1, SIDE)):
            for x in range(left, right):
                near = np.uint64(y * SIDE + x)  # unsigned, so that the loop needs no test for a negative index
                grid.clearance2[near] = min(grid.clearance2[near], (x - place.real) ** 2 + (y - place.imag) ** 2)


@kernel
def _search(settings: Settings, grid: Grid, goal: complex) -> int:
    """A* from the agent's cell. Returns the cell at which the route meets the goal or leaves the grid."""
    for cell in range(SIDE * SIDE):
        grid.cost[cell], grid.is_done[cell] = 1e30, False
    cell = SIDE // 2 * SIDE + SIDE // 2
    grid.cost[cell], grid.parent[cell], grid.heap_size = 0.0, -1, 0
    margin = settings.margin / settings.cell
    while 0 < cell % SIDE < SIDE - 1 and 0 < cell // SIDE < SIDE - 1 and norm2(_centre(cell) - goal) > 1:
        grid.is_done[cell] = True
        for k in range(8):
            other = cell + NEIGHBOURS[k]
            if not grid.is_done[other]:
                room = math.sqrt(grid.clearance2[other]) - CELLS_PER_RADIUS
                price = 1 + CROWDING * (1 - room / margin) ** 2 + SQUEEZE * max(0.4 - room, 0.0)
                cost = grid.cost[cell] + price * (1.0 if k < 4 else math.sqrt(2))
                if cost < grid.cost[other]:
                    grid.cost[other], grid.parent[other] = cost, cell
                    _push(grid, cost + GREED * length(_centre(other) - goal), other)
        while grid.is_done[cell]:
            cell = _pop(grid)
    return cell


@kernel
def _push(grid: Grid, key: float, cell: int) -> None:
    at = grid.heap_size
    grid.heap_size += 1
    while at > 0 and grid.heap_keys[(at - 1) // 2] > key:
        above = (at - 1) // 2
        grid.heap_keys[at], grid.heap_cells[at] = grid.heap_keys[above], grid.heap_cells[above]
        at = above
    grid.heap_keys[at], grid.heap_cells[at] = key, cell


@kernel
def _pop(grid: Grid) -> int:
    first = int(grid.heap_cells[0])
    grid.heap_size -= 1
    last, at = grid.heap_size, 0
    while 2 * at + 1 < last:
        below = 2 * at + 1
        if grid.heap_keys[below + 1] < grid.heap_keys[below]:
            below += 1
        if grid.heap_keys[below] >= grid.heap_keys[last]:
            break
        grid.heap_keys[at], grid.heap_cells[at] = grid.heap_keys[below], grid.heap_cells[below]
        at = below
    grid.heap_keys[at], grid.heap_cells[at] = grid.heap_keys[last], grid.heap_cells[last]
    return first


@kernel
def _choose_aim(settings: Settings, grid: Grid, end: int, position: complex, goal: complex, known: Map) -> None:
    """Aim at the farthest point of the route to which a straight line has about as much room as the route has."""
    steps, cell = 0, end
    while grid.parent[cell] >= 0:
        steps, cell = steps + 1, grid.parent[cell]
    cell = end
    for step in range(steps - 1, -1, -1):
        if step < SIDE:
            known.route[step] = (grid.corner + _centre(cell)) * settings.cell
        cell = grid.parent[cell]
    known.route_length = min(steps, SIDE)
    if steps <= SIDE and length((grid.corner + _centre(end)) * settings.cell - goal) <= settings.cell * 1.01:
        known.route_length = max(steps, 1)
        known.route[known.route_length - 1] = goal
    tightest = math.sqrt(grid.clearance2[cell])
    for step in range(known.route_length):
        point = known.route[step]
        tightest = min(tightest, math.sqrt(grid.clearance2[_cell_of(settings, grid, point)]))
        is_clear = length(point - position) <= settings.lead
        for k in range(1, step + 1 if is_clear else 0):
            between = position + (point - position) * (k / (step + 1))
            is_clear = is_clear and math.sqrt(grid.clearance2[_cell_of(settings, grid, between)]) > tightest - 0.6
        if is_clear or step <= CELLS_PER_RADIUS:
            known.aim = point
