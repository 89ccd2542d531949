"""Finding the bodies near a point: by one pass for a single question, through a grid for many.

Each search returns indices of bodies that are present, and the next search overwrites them.
"""

import math

from steer_gym.sim.compiler import inline, kernel, view
from steer_gym.sim.data.model import Model
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Nearest, Scratch
from steer_gym.sim.data.state import World
from steer_gym.sim.maths.geometry import cell_of, locate, norm2
from steer_gym.sim.maths.simd import LANES, append_true, load, part
from steer_gym.sim.phases import world_phase

FEW_BODIES = 48  # so few share one cell of the grid


@view
def bodies_near(scratch: Scratch, world: World, point: complex, distance: float) -> Array:
    """Those whose surface is within `distance` of `point`. In a crowded world, this follows `index_bodies`."""
    bodies = world.bodies
    count = list_discs(
        scratch, bodies.position, bodies.radius, bodies.present, point, distance, 0, len(bodies.radius),
        world.params.is_crowded,
    )  # fmt: skip
    return part(scratch.near_bodies, 0, count)


@view
def sweeps_near(scratch: Scratch, world: World, point: complex, distance: float, first: int, stop: int) -> Array:
    """Those from `first` to `stop` that may have come so near in this step."""
    sweeps = scratch.sweeps
    count = list_discs(
        scratch, sweeps.start, sweeps.reach, world.bodies.present, point, distance, first, stop, world.params.is_crowded
    )
    return part(scratch.near_bodies, 0, count)


@world_phase
def index_bodies(model: Model, scratch: Scratch, world: World) -> None:
    fill_grid(scratch, world.bodies.position, world.bodies.radius, world.bodies.present)


@inline
def list_discs(
    scratch: Scratch, centres: Array, radii: Array, present: Array, point: complex, distance: float, first: int,
    stop: int, uses_grid: bool,
) -> int:  # fmt: skip
    """List them in `scratch.near_bodies`, and return how many there are. `first` and `stop` are whole lanes."""
    if uses_grid:
        return _list_from_grid(scratch, centres, radii, present, point, distance, first, stop)
    count = 0
    for lane in range(first, stop, LANES):
        centre_x, centre_y = load(centres, lane)
        x, y, reach = centre_x - point.real, centre_y - point.imag, load(radii, lane) + distance
        count = append_true(scratch.near_bodies, count, lane, (x * x + y * y < reach * reach) & load(present, lane))
    return count


@kernel
def _list_from_grid(
    scratch: Scratch, centres: Array, radii: Array, present: Array, point: complex, distance: float, first: int,
    stop: int,
) -> int:  # fmt: skip
    grid, links, count = scratch.grid, scratch.links, 0
    corner = (distance + grid.largest) * (1 + 1j)
    left, bottom = locate(grid, point - corner)
    right, top = locate(grid, point + corner)
    for row in range(bottom, top + 1):
        for column in range(left, right + 1):
            index = links[_first_head(scratch) + row * grid.columns + column]
            while index >= 0:
                scratch.near_bodies[count] = index
                is_near = norm2(centres[index] - point) < (radii[index] + distance) ** 2
                count += is_near & present[index] & (index >= first) & (index < stop)
                index = links[index]
    return count


@inline
def _first_head(scratch: Scratch) -> int:
    return len(scratch.sweeps.reach)


@kernel
def clear_grid(scratch: Scratch, low: complex, high: complex, bodies: int) -> None:
    """Lay the grid out for so many bodies between two corners. It then has fewer than twice as many cells."""
    grid, size = scratch.grid, high - low + (1e-9 + 1e-9j)
    grid.origin, grid.largest, grid.cell = low, 0.0, max(size.real, size.imag)
    if bodies > FEW_BODIES:
        grid.cell = max(1.5 * math.sqrt(size.real * size.imag / bodies), (size.real + size.imag) / bodies)
    grid.columns, grid.rows = math.ceil(size.real / grid.cell), math.ceil(size.imag / grid.cell)
    for cell in range(grid.columns * grid.rows):
        scratch.links[_first_head(scratch) + cell] = -1


@kernel
def add_to_grid(scratch: Scratch, index: int, centre: complex, radius: float) -> None:
    head = _first_head(scratch) + cell_of(scratch.grid, centre)
    scratch.links[index] = scratch.links[head]
    scratch.links[head] = index
    scratch.grid.largest = max(scratch.grid.largest, radius)


@kernel
def fill_grid(scratch: Scratch, centres: Array, radii: Array, present: Array) -> None:
    """With as many bodies as `present` has. The grid is fitted to where they are."""
    left, right, bottom, top, count = 1e300, -1e300, 1e300, -1e300, 0
    for index in range(len(present)):
        if present[index]:
            left, right = min(left, centres[index].real), max(right, centres[index].real)
            bottom, top = min(bottom, centres[index].imag), max(top, centres[index].imag)
            count += 1
    clear_grid(scratch, complex(left, bottom) if count else 0j, complex(right, top) if count else 0j, count)
    for index in range(len(present)):
        if present[index]:
            add_to_grid(scratch, index, centres[index], radii[index])


@inline
def offer(nearest: Nearest, most: int, index: int, distance2: float) -> None:
    """Keep a body if it is among the `most` nearest so far."""
    place = nearest.count
    while place > 0 and nearest.distance2[place - 1] > distance2:
        nearest.index[place] = nearest.index[place - 1]
        nearest.distance2[place] = nearest.distance2[place - 1]
        place -= 1
    nearest.index[place] = index
    nearest.distance2[place] = distance2
    nearest.count = min(nearest.count + 1, most)


@inline
def find_nearest(scratch: Scratch, positions: Array, point: complex, skip: int, within: float, most: int) -> None:
    """Fill `scratch.nearest` with the `most` bodies nearest to `point`, searching the grid in widening rings."""
    nearest, grid, links = scratch.nearest, scratch.grid, scratch.links
    nearest.count = 0
    home_column, home_row = locate(grid, point) if grid.columns * grid.rows > 1 else (0, 0)
    bound2 = within * within
    for ring in range(max(grid.columns, grid.rows)):
        if ring > 1 and ((ring - 1) * grid.cell) ** 2 >= bound2:
            return
        for row in range(max(home_row - ring, 0), min(home_row + ring + 1, grid.rows)):
            stride = 1 if abs(row - home_row) == ring else 2 * ring
            for column in range(home_column - ring, home_column + ring + 1, stride):
                index = links[_first_head(scratch) + row * grid.columns + column] if 0 <= column < grid.columns else -1
                while index >= 0:
                    distance2 = norm2(positions[index] - point)
                    if distance2 < bound2 and index != skip:
                        offer(nearest, most, index, distance2)
                        if nearest.count == most:
                            bound2 = nearest.distance2[most - 1]
                    index = links[index]
