"""Questions about a point on the floor: the grid of nodes that knows how far the nearest wall is."""

import math

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import Floor, Lattice
from steer_gym.sim.data.state import Stream
from steer_gym.sim.maths.geometry import clip, length, norm2, unit
from steer_gym.sim.maths.rng import uniform
from steer_gym.sim.maths.simd import part
from steer_gym.sim.space.search import SOLID, TIGHT

TRIES = 1000
MOST_STEP = 2.0  # spacings between the points at which a straight way is tested


@inline
def place_of(lattice: Lattice, node: int) -> complex:
    row = node // lattice.columns
    return lattice.origin + lattice.axis * complex(node - row * lattice.columns, row)


@inline
def spot_of(lattice: Lattice, point: complex) -> complex:
    """A point as column + row * j, or the nearest such place within the lattice."""
    spot = (point - lattice.origin) * lattice.per_axis
    return complex(clip(spot.real, 0.0, lattice.columns - 1.000001), clip(spot.imag, 0.0, lattice.rows - 1.000001))


@inline
def square_of(lattice: Lattice, point: complex) -> tuple[int, float, float]:
    """The lower left of the four nodes round a point, and how far across and up their square the point lies."""
    return _square_at(lattice, spot_of(lattice, point))


@inline
def _square_at(lattice: Lattice, spot: complex) -> tuple[int, float, float]:
    column, row = int(spot.real), int(spot.imag)
    return row * lattice.columns + column, spot.real - column, spot.imag - row


@inline
def corners_of(lattice: Lattice, node: int) -> tuple[int, int, int, int]:
    return node, node + 1, node + lattice.columns, node + lattice.columns + 1


@inline
def interpolate(
    lower_left: float, lower_right: float, upper_left: float, upper_right: float, x: float, y: float
) -> float:
    lower, upper = lower_left + (lower_right - lower_left) * x, upper_left + (upper_right - upper_left) * x
    return lower + (upper - lower) * y


@inline
def clearance_at(floor: Floor, point: complex) -> float:
    return _clearance_at_spot(floor, spot_of(floor.lattice, point))


@inline
def _clearance_at_spot(floor: Floor, spot: complex) -> float:
    node, x, y = _square_at(floor.lattice, spot)
    above = node + floor.lattice.columns
    lower, upper = part(floor.clearance, node, node + 2), part(floor.clearance, above, above + 2)
    return interpolate(lower[0], lower[1], upper[0], upper[1], x, y)


@kernel
def least_clearance(floor: Floor, point: complex) -> float:
    """No wall is nearer to the point than this."""
    return clearance_at(floor, point) - 0.71 * floor.lattice.spacing


@inline
def from_nearest_wall(floor: Floor, point: complex) -> complex:
    """About the vector to the point from the nearest wall, or 0 if none is within the floor's reach."""
    node, x, y = square_of(floor.lattice, point)
    clearance = floor.clearance
    a, b, c, d = corners_of(floor.lattice, node)
    across = (clearance[b] - clearance[a]) * (1 - y) + (clearance[d] - clearance[c]) * y
    up = (clearance[c] - clearance[a]) * (1 - x) + (clearance[d] - clearance[b]) * x
    return unit(complex(across, up) * floor.lattice.axis, 0j) * clearance_at(floor, point)


@kernel
def can_pass(floor: Floor, start: complex, end: complex, radius: float) -> bool:
    """Whether a disc can go straight from one point to the other."""
    first, last = spot_of(floor.lattice, start), spot_of(floor.lattice, end)
    # Even steps let the processor fetch many nodes at once. They are too short to jump a wall.
    longest_step = clip(0.5 * radius / floor.lattice.spacing, 0.5, MOST_STEP)
    steps = int(length(last - first) / longest_step) + 1
    step = (last - first) * (1 / steps)
    for done in range(1, steps):
        if _clearance_at_spot(floor, first + step * float(done)) < radius:
            return False
    return True


@inline
def is_open(floor: Floor, node: int) -> bool:
    """Whether the agent fits there with its margin."""
    return SOLID < floor.weights[node] < TIGHT


@kernel
def is_on_floor(floor: Floor, point: complex) -> bool:
    """Whether a point is in the free space that the agent can get to. Without a floor, every point is."""
    if floor.lattice.rows == 0:
        return True
    a, b, c, d = corners_of(floor.lattice, square_of(floor.lattice, point)[0])
    return max(floor.weights[a], floor.weights[b], floor.weights[c], floor.weights[d]) > SOLID


@kernel
def any_open_place(floor: Floor, random: Stream) -> complex:
    """A point near a random open node. On a floor that is nearly all solid, the node is the next after a random one."""
    nodes, node = len(floor.weights), 0
    for _ in range(TRIES):
        node = int(uniform(random) * nodes)
        if is_open(floor, node):
            break
    while not is_open(floor, node):
        node = (node + 1) % nodes
    across = uniform(random) - 0.5
    return place_of(floor.lattice, node) + floor.lattice.axis * complex(across, uniform(random) - 0.5)


@kernel
def nearest_open(floor: Floor, point: complex, within: float) -> int:
    """The nearest open node with no wall in between, or -1."""
    lattice = floor.lattice
    home, span = square_of(lattice, point)[0], math.ceil(within / lattice.spacing)
    home_row, home_column = home // lattice.columns, home % lattice.columns
    best, best_distance2 = -1, within * within
    if is_open(floor, home):  # then no node beyond its square is nearer
        span = 0
    room = min(0.5 * clearance_at(floor, point), 0.5 * lattice.spacing)
    for row in range(max(home_row - span, 0), min(home_row + span + 2, lattice.rows)):
        for column in range(max(home_column - span, 0), min(home_column + span + 2, lattice.columns)):
            node = row * lattice.columns + column
            place = lattice.origin + lattice.axis * complex(column, row)
            if is_open(floor, node) and norm2(place - point) < best_distance2 and can_pass(floor, point, place, room):
                best, best_distance2 = node, norm2(place - point)
    return best
