"""Finding a way to a point in short steps that the vehicle can take, with its real outline.

This is hybrid A* (Dolgov, Thrun, Montemerlo and Diebel, 2008): poses stay exact, and a grid over them only says which
have been tried. Costs are in metres of plain driving.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.geometry import clip, closest_approach, cross, dot, length
from steer_gym.sim.motion.vehicles import arc, is_car
from steer_gym.steering.body import OwnBody
from steer_gym.steering.manoeuvres.surroundings import Surroundings, gap_at, keeps_to_seen_space

MAX_NODES, MAX_STEPS, CELLS = 8192, 48, 16384
GREED = 1.7  # the weight of the estimate; above 1, the search is quicker and the way a little longer
UNSEEN_SLACK = 0.02  # metres
LOCK = 0.9  # the share of a car's steering that a way may use; the rest is for keeping to it
TURN_STEP = math.radians(14.0)  # a unicycle's
CROWDING = 4.0  # the extra cost of a step with no room to spare
# Each step's length and turn, as multiples of the usual ones. A turn of TOWARDS aims at the goal.
TOWARDS = 9.0
CAR_STEPS = np.array([(gear, turn) for gear in (1.0, -1.0) for turn in (TOWARDS, 0, 1, -1)])
UNICYCLE_STEPS = np.array([*CAR_STEPS, (0.5, 1.3), (0.5, -1.3), (0, 1), (0, -1)])


class Step(Record):
    """An arc, or a turn on the spot, and the pose at its end."""

    travel: float  # metres, and negative in reverse
    turn: float  # radians
    position: complex
    heading: complex
    gap: float


class Node(Step):
    fields = {"cost": float} | Step.fields  # first, or Numba warns that this is a subtype
    cost: float
    parent: int
    depth: int
    is_there: bool


class SearchSpace(Record):
    """Scratch space for one search."""

    nodes: Annotated[Any, (Node.dtype, MAX_NODES)]
    heap: Annotated[Array, (np.int32, MAX_NODES)]
    priorities: Annotated[Array, (np.float32, MAX_NODES)]  # of the heap's entries
    tried: Annotated[Array, (np.uint8, CELLS)]  # by a hash of the cell


class Goal(NamedTuple):
    point: complex
    tolerance: float
    gear: float  # in which it must be reached, or 0 for either
    least_gap: float
    forward_cost: float  # of a metre
    reverse_cost: float  # likewise, or 0 if the vehicle cannot back up


@inline
def gear_of(step: Step) -> float:
    """1 forwards, -1 in reverse, and 0 on the spot."""
    return 1.0 if step.travel > 0 else -1.0 if step.travel < 0 else 0.0


@inline
def step_length(body: OwnBody) -> float:
    return min(max(0.4 * body.radius, 0.25 * body.turning_radius, 0.12), body.radius)


@inline
def _turn_step(body: OwnBody) -> float:
    return min(step_length(body) * LOCK / body.turning_radius, 0.5) if is_car(body) else TURN_STEP


@inline
def _turn_cost(body: OwnBody) -> float:
    """Of a radian."""
    return (
        body.turning_radius if is_car(body) else clip(body.max_speed / body.max_turn_rate, body.radius, 2 * body.radius)
    )


@kernel
def find_way(
    space: SearchSpace, known: Surroundings, body: OwnBody, start: Any, goal: Goal, most_nodes: int, way: Array
) -> int:
    """Fill `way` with Steps, the first of which is only the `start`. Returns their number.

    If `most_nodes` do not reach the goal, the way ends at the pose that seems nearest to it.
    """
    nodes, speed = space.nodes, dot(start.velocity, start.heading)
    for cell in range(CELLS):
        space.tried[cell] = 0
    root = nodes[0]
    root.position, root.heading, root.travel, root.turn = start.position, start.heading, speed, 0.0
    root.cost, root.parent, root.depth, root.is_there = 0.0, -1, 0, False
    root.gap = gap_at(known, body, root.position, root.heading)
    if abs(speed) < 0.05 * body.max_speed:
        root.travel = 0.0
    steps = CAR_STEPS if is_car(body) else UNICYCLE_STEPS
    count, waiting, best, least = 1, _push(space, 0, 0, 0.0), 0, 1e300
    while waiting > 0 and count + len(steps) <= most_nodes:
        number, waiting = _pop(space, waiting)
        node = nodes[number]
        if node.is_there:
            best = number
            break
        if space.tried[_cell_of(body, node)] or node.depth + 1 >= MAX_STEPS:
            continue
        space.tried[_cell_of(body, node)] = True
        if _estimate(body, goal, node) + 0.1 * node.cost < least:
            best, least = number, _estimate(body, goal, node) + 0.1 * node.cost
        for kind in range(len(steps)):
            child = nodes[count]
            if _take_step(space, known, body, goal, node, steps[kind, 0], steps[kind, 1], child):
                child.parent, child.depth = number, node.depth + 1
                child.cost += node.cost + _gear_cost(body, node, child, speed)
                estimate = 0.0 if child.is_there else GREED * _estimate(body, goal, child)
                waiting, count = _push(space, waiting, count, child.cost + estimate), count + 1

    count = nodes[best].depth + 1
    for place in range(count - 1, -1, -1):
        step, node = way[place], nodes[best]
        step.travel, step.turn, step.gap = node.travel, node.turn, node.gap
        step.position, step.heading, best = node.position, node.heading, node.parent
    return count


@kernel
def _take_step(
    space: SearchSpace, known: Surroundings, body: OwnBody, goal: Goal, node: Node, travel: float, turn: float,
    child: Node,
) -> bool:  # fmt: skip
    """Fill `child`, with the step's own cost. Returns whether the step can be taken, and leads anywhere new."""
    price, offset, most = (
        goal.reverse_cost if travel < 0 else goal.forward_cost,
        goal.point - node.position,
        _turn_step(body),
    )
    if price == 0:
        return False
    child.travel, child.turn = travel * step_length(body), turn * most
    if turn == TOWARDS:
        angle = math.atan2(cross(node.heading * travel, offset), dot(node.heading * travel, offset))
        child.turn = angle * (1 + step_length(body) / max(length(offset), 1e-9))
        if abs(child.turn) > most:
            return False
    chord, swing = arc(node.heading * child.travel, child.turn)
    nearest = closest_approach(-offset, chord)
    child.is_there = length(nearest) < goal.tolerance and travel != 0 and travel * goal.gear >= 0
    if child.is_there:  # the way ends where it comes nearest
        share = max(length(nearest + offset) / length(chord), 0.1)
        child.travel, child.turn = child.travel * share, child.turn * share
        chord, swing = arc(node.heading * child.travel, child.turn)
    child.position, child.heading = node.position + chord, node.heading * swing
    if space.tried[_cell_of(body, child)] and not child.is_there:
        return False
    child.gap = gap_at(known, body, child.position, child.heading)
    if child.gap < min(goal.least_gap, node.gap - 1e-4):
        return False
    turning, comfort = abs(child.turn) * _turn_cost(body), 0.6 * body.half_width + 0.1
    child.cost = max(abs(child.travel) * price, turning) + 0.15 * turning
    child.cost += CROWDING * max(1 - child.gap / comfort, 0.0) ** 2 * step_length(body)
    before, after = (node.position, node.heading), (child.position, child.heading)
    # On its way to a later step the scanner will look into the shadows, if it faces that way.
    minds_shadows = node.depth < 3 or known.blind_axis.real * travel > 0
    return keeps_to_seen_space(known, body, before, after, UNSEEN_SLACK, minds_shadows)


@inline
def _gear_cost(body: OwnBody, node: Node, child: Node, speed: float) -> float:
    """Of stopping, to go the other way or to turn on the spot."""
    if node.travel * child.travel > 0 or (node.travel == 0 and (node.depth == 0 or child.travel == 0)):
        return 0.0
    braking = speed * speed / body.max_braking if node.depth == 0 else 0.0
    return (3.0 if node.travel * child.travel < 0 else 1.0) * step_length(body) + braking


@inline
def _estimate(body: OwnBody, goal: Goal, node: Node) -> float:
    offset = goal.point - node.position
    distance = length(offset)
    angle = math.acos(clip(dot(offset, node.heading) / max(distance, 1e-9), -1.0, 1.0))
    per_radian = _turn_cost(body) * (1.2 if is_car(body) else 0.7)
    forwards = distance * goal.forward_cost + angle * per_radian
    backwards = distance * goal.reverse_cost + (math.pi - angle) * per_radian
    if goal.gear > 0 or goal.reverse_cost == 0:
        return forwards
    return backwards if goal.gear < 0 else min(forwards, backwards)


@inline
def _cell_of(body: OwnBody, node: Node) -> int:
    place = node.position * (1 / (0.7 * step_length(body)))
    angle = math.atan2(node.heading.imag, node.heading.real) / (0.9 * _turn_step(body))
    return (round(place.real) + 41 * round(place.imag) + 1681 * round(angle)) % (CELLS - 3)


@inline
def _push(space: SearchSpace, size: int, node: int, priority: float) -> int:
    """Onto a binary heap. Returns its new size."""
    place = size
    while place > 0 and space.priorities[(place - 1) // 2] > priority:
        space.heap[place], space.priorities[place] = space.heap[(place - 1) // 2], space.priorities[(place - 1) // 2]
        place = (place - 1) // 2
    space.heap[place], space.priorities[place] = node, priority
    return size + 1


@inline
def _pop(space: SearchSpace, size: int) -> tuple[int, int]:
    """The node with the least priority, and the heap's new size."""
    first, size, place = int(space.heap[0]), size - 1, 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and space.priorities[child + 1] < space.priorities[child]
        if space.priorities[child] >= space.priorities[size]:
            break
        space.heap[place], space.priorities[place], place = space.heap[child], space.priorities[child], child
    space.heap[place], space.priorities[place] = space.heap[size], space.priorities[size]
    return first, size
