"""Finding the walls near a point, through a tree of boxes, so that far walls cost nothing.

Each node has eight children, which one vector instruction tests together: node k's are the nodes 8k + 1 to 8k + 8,
and their boxes are `wall_boxes[8k : 8k + 8]`. Each leaf holds eight walls. `build_tree` makes the tree.
"""

from typing import Any

import numpy as np

from steer_gym.sim.compiler import inline, kernel, view
from steer_gym.sim.data.arrays import Columns
from steer_gym.sim.data.model import Box, Model, Wall, WallSpan, WallTree
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.maths.geometry import cross, wall_distance
from steer_gym.sim.maths.simd import LANES, MOST_RAY_LANES, Lanes, append_true, least, load, padded, part, where
from steer_gym.sim.space.floor import least_clearance

FAR = 1e12  # metres; where the unused places of leaves and nodes lie
MARGIN_REACH = 2.0  # metres


def build_tree(segments: Array, polygon_edges: int, map_edges: int, is_arena_drawn: bool) -> dict[str, Any]:
    """The Model's fields for walls with (n, 2) complex ends. The first are polygons' edges, and the last a map's.

    If each episode draws the arena's size, the last four segments are the largest arena's.
    """
    depth = 0
    while LANES ** (depth + 1) < len(segments):
        depth += 1
    order = _neighbours_together(segments[:, 0] + segments[:, 1], LANES ** (depth + 1))
    segments = segments[order]
    start, along = segments[:, 0], segments[:, 1] - segments[:, 0]
    walls = Columns(Wall, padded(max(len(segments), 1)))
    walls.start[:], walls.direction[:] = FAR * (1 + 1j), 1
    used = slice(len(segments))
    walls.start[used] = start
    walls.length[used] = np.abs(along)
    walls.direction[used] = along / walls.length[used]
    walls.is_polygon_edge[used] = order < polygon_edges

    first_leaf = (LANES**depth - 1) // (LANES - 1)
    boxes = Columns(Box, first_leaf * LANES)
    corners = segments.view(float).reshape(-1, 2, 2)
    arena = np.argsort(order)[-4:] if is_arena_drawn else np.full(4, -1)
    if is_arena_drawn:  # these walls may come to lie anywhere
        corners[arena] = corners[arena[[0, 2]], 0]
    for column, gather, blank in ((boxes.low, np.minimum, FAR), (boxes.high, np.maximum, -FAR)):
        column[:], level, first = blank * (1 + 1j), gather(corners[:, 0], corners[:, 1]), len(column)
        for height in range(depth):
            level = gather.reduceat(level, np.arange(0, len(level), LANES))
            first -= LANES ** (depth - height)
            column[first : first + len(level)] = level.view(complex)[:, 0]
    reach = MARGIN_REACH if depth else 1e5  # a single leaf costs the same however far the search goes
    tree = WallTree.one(
        first_leaf=first_leaf, margin_reach=reach, has_polygons=polygon_edges > 0, has_map=map_edges > 0, arena=arena
    )
    spans = _spans_of(walls, len(segments), order >= len(segments) - map_edges)
    return {"walls": walls, "wall_spans": spans, "wall_boxes": boxes, "wall_tree": tree}


def _spans_of(walls: Columns, count: int, is_map_edge: Array) -> Columns:
    spans = Columns(WallSpan, padded(len(walls.length), MOST_RAY_LANES))
    spans.x[:] = FAR
    half = (walls.direction * walls.length)[:count] / 2
    middle = walls.start[:count] + half - walls.start[np.arange(count) // MOST_RAY_LANES * MOST_RAY_LANES]
    spans.x[:count], spans.y[:count] = middle.real, middle.imag
    spans.half_x[:count], spans.half_y[:count] = half.real, half.imag
    spans.half_length[:count] = np.abs(half)
    spans.back[:count] = np.where(is_map_edge, 0, -FAR)
    return spans


def _neighbours_together(centres: Array, capacity: int) -> Array:
    """An order in which each run of 8, 16, 32 ... points is compact, from halving across the longer side."""
    points, places, size = centres.view(float).reshape(-1, 2), np.arange(len(centres)), capacity
    order = places
    while size > LANES:
        starts, run = places[::size], places // size
        sides = (np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)).argmax(axis=1)
        moved = np.lexsort((points[places, sides[run]], run))
        order, points, size = order[moved], points.take(moved, axis=0), size // 2
    return order


@view
def leaves_in(model: Model, scratch: Scratch, low: complex, high: complex) -> Array:
    """The first wall of each leaf whose box overlaps the given one."""
    first, count = _search_tree(model, scratch.near_nodes, low, high)
    return part(scratch.near_nodes, first, count)


@kernel
def _search_tree(model: Model, queue: Array, low: complex, high: complex) -> tuple[int, int]:
    """Breadth first, so that the leaves end up together at the end of the queue."""
    first_leaf, head, count = model.wall_tree.first_leaf, 0, 1
    queue[0] = 0
    while head < count and queue[head] < first_leaf:
        children = LANES * queue[head]
        left, bottom = load(model.wall_boxes.low, children)
        right, top = load(model.wall_boxes.high, children)
        overlaps = (left <= high.real) & (right >= low.real) & (bottom <= high.imag) & (top >= low.imag)
        count = append_true(queue, count, children + 1, overlaps)
        head += 1
    for place in range(head, count):
        queue[place] = (queue[place] - first_leaf) * LANES
    return head, count


@inline
def relative_to_leaf(walls: Columns, leaf: int, point: complex) -> tuple[Lanes, Lanes, Lanes]:
    """For each wall of a leaf: the point's squared distance, and how far along it and to its left the point lies."""
    start_x, start_y = load(walls.start, leaf)
    direction_x, direction_y = load(walls.direction, leaf)
    x, y = point.real - start_x, point.imag - start_y
    along, side = x * direction_x + y * direction_y, y * direction_x - x * direction_y
    beyond = along - min(max(along, 0.0), load(walls.length, leaf))
    return beyond * beyond + side * side, along, side


@view
def walls_near(model: Model, scratch: Scratch, point: complex, distance: float) -> Array:
    """The indices of the walls within `distance` of `point`. The next search overwrites them."""
    return part(scratch.near_walls, 0, _list_walls(model, scratch, point, distance))


@inline
def _list_walls(model: Model, scratch: Scratch, point: complex, distance: float) -> int:
    if model.wall_tree.first_leaf == 0:
        return append_true(scratch.near_walls, 0, 0, relative_to_leaf(model.walls, 0, point)[0] <= distance * distance)
    return _list_walls_in_tree(model, scratch, point, distance)


@kernel
def _list_walls_in_tree(model: Model, scratch: Scratch, point: complex, distance: float) -> int:
    if model.wall_tree.has_map and least_clearance(model.floor, point) > distance:
        return 0
    corner, count = complex(distance, distance), 0
    for leaf in leaves_in(model, scratch, point - corner, point + corner):
        distance2 = relative_to_leaf(model.walls, leaf, point)[0]
        count = append_true(scratch.near_walls, count, leaf, distance2 <= distance * distance)
    return count


@inline
def wall_margin(model: Model, scratch: Scratch, point: complex, radius: float, course: complex) -> float:
    """How far a disc can surely go without meeting a wall: along the unit vector `course`, or with 0, anywhere."""
    margin = model.wall_tree.margin_reach
    corner = complex(margin + radius, margin + radius)
    if model.wall_tree.first_leaf == 0:
        return min(margin, _leaf_margin(model, 0, point, radius, course))
    if model.wall_tree.has_map:
        return least_clearance(model.floor, point) - radius
    for leaf in leaves_in(model, scratch, point - corner, point + corner):
        margin = min(margin, _leaf_margin(model, leaf, point, radius, course))
    return margin


@inline
def _leaf_margin(model: Model, leaf: int, point: complex, radius: float, course: complex) -> float:
    _, along, side = relative_to_leaf(model.walls, leaf, point)
    beyond = max(-along, along - load(model.walls.length, leaf))
    free = max(beyond, abs(side)) - radius  # no more than the true gap, and quicker
    if course != 0:  # the disc can go on at least until it comes level with the wall's line
        direction_x, direction_y = load(model.walls.direction, leaf)
        rightward = course.real * direction_y - course.imag * direction_x
        closing = where(side > 0.0, rightward, -rightward)
        free = max(free, (abs(side) - radius) / max(closing, 1e-9))
    return least(free)


@inline
def is_clear_of_walls(model: Model, scratch: Scratch, point: complex, radius: float) -> bool:
    return _list_walls(model, scratch, point, radius) == 0 and not is_in_polygon(model, scratch, point)


@inline
def is_in_polygon(model: Model, scratch: Scratch, point: complex) -> bool:
    return model.wall_tree.has_polygons and _winding_number(model, scratch, point) != 0


@kernel
def _winding_number(model: Model, scratch: Scratch, point: complex) -> int:
    """Counted from the polygons' edges that cross a line from the point to the right."""
    winding = 0
    level = 1.234e-9  # keeps a point level with a corner from depending on how the edge's end was rounded
    for leaf in leaves_in(model, scratch, point - 1e-6j, complex(FAR / 2, point.imag + 1e-6)):
        for index in range(leaf, leaf + LANES):
            edge = model.walls[index]
            start = edge.start - point
            end = start + edge.direction * edge.length
            rises = end.imag > start.imag
            if edge.is_polygon_edge and (start.imag > level) != (end.imag > level) and (cross(start, end) > 0) == rises:
                winding += 1 if rises else -1
    return winding


@kernel
def is_blocked(model: Model, scratch: Scratch, start: complex, end: complex) -> bool:
    """Whether a wall crosses the line between two points."""
    low = complex(min(start.real, end.real), min(start.imag, end.imag))
    high = complex(max(start.real, end.real), max(start.imag, end.imag))
    for leaf in leaves_in(model, scratch, low, high):
        for index in range(leaf, leaf + LANES):
            if wall_distance(model.walls[index], start, end - start) == 0:
                return True
    return False
