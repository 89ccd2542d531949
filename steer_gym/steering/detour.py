"""Finding a way round still things, on a small map that the rays fill in as the agent goes."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveFloat

from steer_gym.render.marks import Path
from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.geometry import length
from steer_gym.sim.space.search import ACROSS, PLAIN, SOLID, UP, search_dtype, search_towards
from steer_gym.steering.base import Situation, Steering, Tune, parameters
from steer_gym.steering.perception.odometry import Odometry
from steer_gym.steering.perception.rays import end_of, of_row, ray_before
from steer_gym.steering.targeting import SlowingRadius, follow
from steer_gym.steering.vectors import Floats, as_complex, as_vectors

SIDE = 80  # cells; the map is centred on the agent
CENTRE = SIDE // 2 * SIDE + SIDE // 2
CELLS_PER_RADIUS = 3
MAX_POINTS = 1024
SEARCH_INTERVAL = 0.2  # seconds
GREED = 1.25  # the weight of A*'s estimate; above 1, the search is quicker and the route a little longer
# The extra cost of a cell with no room to spare, and for each cell's width by which its room is below TOO_NEAR.
CROWDING, SQUEEZE, TOO_NEAR = np.float32(3), np.float32(40), np.float32(0.4)
MOST_PRICE = np.float32(250)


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
        return follow(obs, detour_points(obs, self, self.margin, self.lead), self.lead, self.slowing_radius)


def detour_points(obs: Situation, owner: object, margin: ArrayLike, lead: ArrayLike) -> Floats:
    """(batch, 2) metres to the point to head for. `margin` and `lead` are `Detour`'s, and may differ by row."""
    settings, radii = np.empty(obs.batch, DetourSettings.dtype), obs._bodies["half_width"]
    settings["margin"], settings["lead"], settings["dt"] = margin, lead, obs._bodies["dt"]
    settings["radius"], settings["cell"] = radii, np.minimum(obs._bodies["radius"] / CELLS_PER_RADIUS, radii / 2)
    maps = obs._storage(owner, Map.dtype)
    scan = obs.ray_distance, obs._ray_vectors("ray_velocity"), obs._odometry, as_complex(obs.target_offset)
    aims = np.zeros(obs.batch, complex)
    grid = obs._memory.constant("detour's grid", lambda: LocalGrid.zeros(1))
    _find_ways(settings, obs._scanners.rays, obs._playing, scan, maps, grid, aims)
    if obs._marks is not None and obs.target_visible[0]:
        pose = obs._odometry[0]
        route = (maps["route"][0, : maps["route_length"][0]] - pose["now"]["position"]) / pose["frame"]
        obs._marks.append(Path((0j, *route.tolist())))
    return as_vectors(aims)


class DetourSettings(Record):
    margin: float
    lead: float
    radius: float  # or half the width of an outline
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


class LocalGrid(Record):
    """Scratch space for one search."""

    corner: complex
    point_in: Annotated[Array, (np.int32, SIDE * SIDE)]
    clearance2: Annotated[Array, (np.float32, SIDE * SIDE)]  # to the nearest point, in cells, squared
    search: Annotated[Any, search_dtype(SIDE * SIDE, np.float32)]


@entry
def _find_ways(
    all_settings: Array, rays: Array, rows: Array, scan: tuple[Array, ...], maps: Array, grids: Array, aims: Array
) -> None:
    grid = grids[0]
    distances, motions, odometries, targets = scan
    for row in rows:
        settings, known, odometry = all_settings[row], maps[row], odometries[row]
        position = odometry.now.position
        if odometry.is_fresh:
            known.count, known.wait = 0, 0.0
        if known.wait < 1e-9:
            known.wait += max(SEARCH_INTERVAL, settings.dt)
            place = position * (1 / settings.cell)
            grid.corner = complex(math.floor(place.real) - SIDE // 2, math.floor(place.imag) - SIDE // 2)
            _update_map(settings, of_row(rays, row), distances[row], motions[row], odometry, known, grid)
            _measure_clearance(settings, known, grid)
            goal = position + targets[row] * odometry.frame
            end = _search(settings, grid, goal)
            _choose_aim(settings, grid, end, position, goal, known)
        known.wait -= settings.dt
        aims[row] = (known.aim - position) * odometry.frame.conjugate()


@kernel
def _cell_of(settings: DetourSettings, grid: LocalGrid, point: complex) -> int:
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
    settings: DetourSettings,
    rays: Array,
    distances: Array,
    motions: Array,
    odometry: Odometry,
    known: Map,
    grid: LocalGrid,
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
        hit = odometry.now.position + end_of(ray, distances[ray.index]) * odometry.frame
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
    low, distance = ray_before(rays, offset)
    nearest = min(distances[rays[low].index], distances[rays[low + 1 - len(rays)].index])
    return 0 < rays[low].gap * distance < 2 * cell and nearest > distance + cell / 2


@kernel
def _measure_clearance(settings: DetourSettings, known: Map, grid: LocalGrid) -> None:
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
def _search(settings: DetourSettings, grid: LocalGrid, goal: complex) -> int:
    """From the agent's cell. Returns the cell at which the route meets the goal, or else leaves the grid."""
    work, per_margin = grid.search, np.float32(settings.cell / settings.margin)
    radius = np.float32(settings.radius / settings.cell)
    for cell in range(SIDE * SIDE):
        room = math.sqrt(grid.clearance2[cell]) - radius
        lack = np.float32(1) - room * per_margin
        price = np.float32(1) + CROWDING * lack * lack + SQUEEZE * max(TOO_NEAR - room, np.float32(0))
        work.weights[cell], work.exits[cell] = min(price, MOST_PRICE) * np.float32(PLAIN), 0xFF
    for along in range(SIDE):
        for cell in (along, along * SIDE, along * SIDE + SIDE - 1, SIDE * (SIDE - 1) + along):
            work.weights[cell] = SOLID
    if _cell_of(settings, grid, goal) >= 0:
        work.weights[_cell_of(settings, grid, goal)] = SOLID
    return search_towards(work, SIDE, CENTRE, goal * (1 / settings.cell) - grid.corner - (0.5 + 0.5j), GREED)


@kernel
def _before(grid: LocalGrid, cell: int) -> int:
    """The cell from which the route comes to this one."""
    direction = grid.search.directions[cell]
    return cell + ACROSS[direction] + UP[direction] * SIDE


@kernel
def _choose_aim(
    settings: DetourSettings, grid: LocalGrid, end: int, position: complex, goal: complex, known: Map
) -> None:
    """Aim at the farthest point of the route to which a straight line has about as much room as the route has."""
    steps, cell = 0, end
    while cell != CENTRE:
        steps, cell = steps + 1, _before(grid, cell)
    cell = end
    for step in range(steps - 1, -1, -1):
        if step < SIDE:
            known.route[step] = (grid.corner + _centre(cell)) * settings.cell
        cell = _before(grid, cell)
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
