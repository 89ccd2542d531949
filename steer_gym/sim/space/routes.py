"""Routes over the floor's nodes: planning them, measuring them and looking along them.

A route is what a search from its end leaves at each node: the length of the way from there, and its first direction.
"""

import numpy as np

from steer_gym.sim.compiler import entry, inline, kernel
from steer_gym.sim.data.model import Floor, Lattice
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.geometry import length, norm2
from steer_gym.sim.space.floor import (
    can_pass,
    clearance_at,
    corners_of,
    interpolate,
    is_open,
    nearest_open,
    place_of,
    spot_of,
    square_of,
)
from steer_gym.sim.space.search import (
    ACROSS,
    END,
    NOWHERE,
    PLAIN,
    SOLID,
    UNREACHED,
    UP,
    Search,
    find_exits,
    search,
    search_towards,
)

BEYOND_ROOM = 0.5  # metres from a target within which a route must be able to end, beside the room that the agent needs
TIGHTENINGS = 4  # passes that pull a path straight
FIRST_LOOK = 16  # hops


class GivenGoal(Record):
    """A goal that the scenario gives. What every episode on a floor would plan for it is planned once."""

    position: complex
    start: complex
    radius: float  # of the agent that `shortest` is for, or 0 if no start is given
    shortest: float


@kernel
def plan(floor: Floor, work: Search, end: complex, room: float, lengths: Array, directions: Array) -> None:
    """The agent's route to `end` from every node. There is none if the agent, which needs `room`, cannot go there."""
    if len(floor.goal) > 0 and floor.goal[0].position == end:
        for node in range(len(lengths)):
            lengths[node], directions[node] = floor.goal_lengths[node], floor.goal_directions[node]
        return
    last = nearest_open(floor, end, room + BEYOND_ROOM)
    if last >= 0:
        search(work, floor.weights, floor.lattice.columns, floor.lattice.spacing, last, lengths, directions)
    else:
        for node in range(len(lengths)):
            lengths[node], directions[node] = UNREACHED, NOWHERE


@entry
def plan_goal(floor: Floor, work: Search, goals: Array, room: float, lengths: Array, directions: Array) -> None:
    """Work out the route and the shortest way for one GivenGoal, which the floor does not have yet."""
    goal = goals[0]
    plan(floor, work, goal.position, room, lengths, directions)
    if goal.radius > 0:
        goal.shortest = shortest_way(floor, work, goal.start, goal.position, goal.radius, room)


@entry
def plan_places(work: Search, weights: Array, columns: int, choices: Array, places: Array, directions: Array) -> None:
    """Choose `places` among the nodes `choices`, each the farthest from those before it, and plan routes to them."""
    apart, farthest = work.path, 0  # of each choice from the nearest place
    for number in range(len(places)):
        places[number] = choices[farthest]
        search(work, weights, columns, 1.0, places[number], work.lengths, directions[number])
        greatest = -1.0
        for choice in range(len(choices)):
            distance = min(work.lengths[choices[choice]], apart[choice].real if number else UNREACHED)
            apart[choice] = distance
            if distance > greatest:
                farthest, greatest = choice, distance


@kernel
def shortest_way(floor: Floor, work: Search, start: complex, end: complex, radius: float, room: float) -> float:
    """The length of the shortest way for a disc that may graze the walls, which is what SPL divides by."""
    for goal in floor.goal:
        if goal.position == end and goal.start == start and goal.radius == radius:
            return goal.shortest
    lattice, last = floor.lattice, nearest_open(floor, end, room + BEYOND_ROOM)
    if last < 0:
        return length(end - start)
    least, weights = np.float32(radius * (1 - 1e-6)), work.weights
    for node in range(len(weights)):
        weights[node] = PLAIN if (floor.clearance[node] >= least) | is_open(floor, node) else SOLID
    first = square_of(lattice, start)[0]
    for corner in corners_of(lattice, first):
        first = corner if floor.clearance[corner] > floor.clearance[first] else first
    find_exits(work, weights, lattice.columns)
    weights[first] = SOLID  # the search ends there
    first = search_towards(work, lattice.columns, last, spot_of(lattice, place_of(lattice, first)), 1.0)
    work.path[0] = start
    count = _extend(lattice, work.path, 1, work.directions, first, end, len(weights))[0]
    return tighten(floor, work.path, count, min(radius, clearance_at(floor, end)) * (1 - 1e-6))


@kernel
def length_from(floor: Floor, lengths: Array, point: complex) -> float:
    """Metres along the route from a point, or UNREACHED."""
    node, x, y = square_of(floor.lattice, point)
    a, b, c, d = corners_of(floor.lattice, node)
    least, most = (
        min(lengths[a], lengths[b], lengths[c], lengths[d]),
        max(lengths[a], lengths[b], lengths[c], lengths[d]),
    )
    if most < least + 4 * floor.lattice.spacing and most < UNREACHED / 2:
        return interpolate(lengths[a], lengths[b], lengths[c], lengths[d], x, y)
    best, has_open = UNREACHED, _has_open_corner(floor, node)
    for corner in (a, b, c, d):
        if is_open(floor, corner) or not has_open:
            best = min(best, lengths[corner] + length(place_of(floor.lattice, corner) - point))
    return best


@inline
def _has_open_corner(floor: Floor, square: int) -> bool:
    """If so, only its open corners count. A tight one's route may take a gap that theirs goes round."""
    a, b, c, d = corners_of(floor.lattice, square)
    return is_open(floor, a) or is_open(floor, b) or is_open(floor, c) or is_open(floor, d)


@kernel
def trace(floor: Floor, path: Array, directions: Array, start: complex, end: complex, most_hops: int) -> int:
    """Fill `path` with `start`, the nodes of its route and, if that is near enough, `end`. Returns their number.

    Where no route is known, the path goes straight to `end`.
    """
    path[0] = start
    return _extend(floor.lattice, path, 1, directions, _first_node(floor, directions, start), end, most_hops)[0]


@inline
def _first_node(floor: Floor, directions: Array, start: complex) -> int:
    """The nearest corner of the start's square that has a route, or -1."""
    square, x, y = square_of(floor.lattice, start)
    has_open, node, nearest = _has_open_corner(floor, square), -1, 1e300
    for number, corner in enumerate(corners_of(floor.lattice, square)):
        distance2 = norm2(complex(x - (number & 1), y - (number >> 1)))
        if directions[corner] != NOWHERE and (is_open(floor, corner) or not has_open) and distance2 < nearest:
            node, nearest = corner, distance2
    return node


@kernel
def _extend(
    lattice: Lattice, path: Array, count: int, directions: Array, node: int, end: complex, most_hops: int
) -> tuple[int, int]:
    """Add the route beyond `node` to a path of `count` points. Returns the new count and last node, or -1 at `end`."""
    place = place_of(lattice, max(node, 0))
    while node >= 0 and directions[node] != END:
        direction = directions[node]
        across, up = ACROSS[direction], UP[direction]
        hop, step = across + up * lattice.columns, lattice.axis * complex(across, up)
        while directions[node] == direction:  # along a straight run, the processor fetches the nodes ahead of time
            if count > most_hops:
                return count, node
            node, place = node + hop, place + step
            path[count] = place
            count += 1
    path[count] = end
    return count + 1, -1


@kernel
def point_ahead(
    floor: Floor, path: Array, directions: Array, start: complex, end: complex, room: float, most_hops: int
) -> complex:
    """A point as far along the route as a disc can go to in a straight line, keeping `room` from walls if it has it.

    It looks twice as far each time until something is in the way, so most of a long route is never read.
    """
    node = _first_node(floor, directions, start)
    count, node = _extend(floor.lattice, path, 1, directions, node, end, min(FIRST_LOOK, most_hops))
    slack = 0.2 * floor.lattice.spacing
    # Hardly any slack on the room at the start, or each step along the line could give a little more of it away.
    own_room = clearance_at(floor, start) - 0.01 * slack
    seen, hidden, tried = 1, count, count - 1
    while hidden - seen > 1:
        if can_pass(floor, start, path[tried], min(min(room, clearance_at(floor, path[tried])) - slack, own_room)):
            seen = tried
        else:
            hidden = tried
        tried = (seen + hidden) // 2
        if seen == count - 1 and node >= 0 and seen < most_hops:
            count, node = _extend(floor.lattice, path, count, directions, node, end, min(2 * seen, most_hops))
            hidden, tried = count, count - 1
    return path[seen]


@kernel
def tighten(floor: Floor, path: Array, count: int, radius: float) -> float:
    """Pull a path as straight as a disc's way can be, and return its length."""
    for turn in range(TIGHTENINGS):
        first, last, way = (0, count - 1, 1) if turn % 2 == 0 else (count - 1, 0, -1)
        while first != last:
            seen = first + way * _hops_in_sight(floor, path, first, way, abs(last - first), radius)
            for between in range(first + way, seen, way):
                path[between] = path[first] + (path[seen] - path[first]) * ((between - first) / (seen - first))
            first = seen
    total = 0.0
    for index in range(1, count):
        total += length(path[index] - path[index - 1])
    return total


@inline
def _hops_in_sight(floor: Floor, path: Array, first: int, way: int, most: int, radius: float) -> int:
    """How many points along the path, forwards or backwards, a disc can go straight. It doubles, and then halves."""
    seen, hidden = 1, most + 1
    while hidden - seen > 1:
        tried = min(2 * seen, most) if hidden > most else (seen + hidden) // 2
        if can_pass(floor, path[first], path[first + way * tried], radius):
            seen = tried
        else:
            hidden = tried
    return seen
