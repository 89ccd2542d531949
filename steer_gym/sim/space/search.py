"""The search for the cheapest ways over a grid, which serves routes, people's ways and detours.

A node has eight neighbours, and a weight that says what a step from it costs. A search leaves at each node that it
reaches the length of the way back to its source, and that way's first direction.
"""

import math
from typing import Any

import numpy as np

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.arrays import Arrays
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.geometry import length
from steer_gym.sim.maths.simd import part

# Weights. A way may lead out of TIGHT nodes to its source, but never into them.
SOLID, PLAIN, TIGHT = 0, 16, 48
UNREACHED = 1e30  # a length
# A direction is the number of a neighbour. The diagonal ones come last.
ACROSS, UP = np.array([1, 0, -1, 0, 1, -1, -1, 1]), np.array([0, 1, 0, -1, 1, 1, -1, -1])
STEP_LENGTHS = np.hypot(ACROSS, UP).astype(np.float32)
END, NOWHERE = 8, 9
BUCKETS, BUCKETS_PER_STEP = 2048, 4  # they form a ring, which must be longer than the dearest step
LOWEST_BIT = np.array([(bits & -bits).bit_length() - 1 for bits in range(256)], np.int8)


class Search(Arrays):
    """Working memory. Unless noted, an array has an entry for each node."""

    costs: Array
    exits: Array  # a bit for each direction from which a way may still come to the node
    heads: Array  # for each bucket, the first entry of a linked list of the nodes that wait in it, or 0
    entries: Array  # nodes; each may be entered once by every neighbour
    links: Array  # for each entry, the next
    weights: Array  # these three are for a search whose result is not kept
    lengths: Array
    directions: Array
    path: Array  # complex


def search_dtype(nodes: int, weight: type = np.uint8) -> np.dtype[Any]:
    """A record with the fields of `Search`, which kernels take in its place."""
    entries = 8 * nodes + 2
    fields = {
        "path": (complex, nodes + 3),
        "costs": (np.float32, nodes),
        "lengths": (np.float32, nodes),
        "heads": (np.uint32, BUCKETS),
        "entries": (np.uint32, entries),
        "links": (np.uint32, entries),
        "weights": (weight, nodes),
        "exits": (np.uint8, nodes),
        "directions": (np.uint8, nodes),
    }
    return np.dtype([(name, kind, (size,)) for name, (kind, size) in fields.items()], align=True)


def new_search(nodes: int) -> Search:
    dtype = search_dtype(nodes)
    memory = np.empty((), dtype)  # most of it is never touched
    return Search(**{name: memory[name] for name in dtype.names or ()})


@kernel
def search(
    work: Search, weights: Array, columns: int, spacing: float, source: int, lengths: Array, directions: Array
) -> None:
    """Dijkstra's search of all that can be reached. The outermost nodes must be solid."""
    find_exits(work, weights, columns)
    _spread(work, weights, columns, spacing, source, 0j, 0.0, lengths, directions)


@kernel
def search_towards(work: Search, columns: int, source: int, goal: complex, greed: float) -> int:
    """A* by `work.weights` and `work.exits`, which ends at the first solid node that it takes. Returns that, or -1.

    `goal` is column + row * j. With a `greed` above 1, the search is quicker and its way a little dearer.
    """
    return _spread(work, work.weights, columns, 1.0, source, goal, greed, work.lengths, work.directions)


@kernel
def find_exits(work: Search, weights: Array, columns: int) -> None:
    """No step touches a solid node, even at a corner."""
    first, stop = columns + 1, len(weights) - columns - 1
    own, exits = part(weights, first, stop), part(work.exits, first, stop)
    for node in range(len(weights)):
        work.exits[node] = 0
    for direction in range(8):
        across, up, bit = ACROSS[direction], UP[direction] * columns, np.uint8(1 << direction)
        other = part(weights, first - across - up, stop - across - up)
        beside, above = part(weights, first - across, stop - across), part(weights, first - up, stop - up)
        for node in range(len(own)):
            is_free = (other[node] != SOLID) & (beside[node] != SOLID) & (above[node] != SOLID)
            exits[node] |= bit if is_free & ((own[node] != TIGHT) | (other[node] == TIGHT)) else np.uint8(0)


@inline
def _spread(
    work: Search,
    weights: Array,
    columns: int,
    spacing: float,
    source: int,
    goal: complex,
    greed: float,
    lengths: Array,
    directions: Array,
) -> int:
    """No step costs less than 1, so nodes of nearly the same cost can be taken in any order (Dial's buckets)."""
    costs, exits, heads, entries, links = work.costs, work.exits, work.heads, work.entries, work.links
    _clear(work, lengths, directions)
    costs[source] = lengths[source] = 0.0
    directions[source] = END
    bucket = int(greed * length(_spot(source, columns) - goal) * BUCKETS_PER_STEP)
    heads[bucket % BUCKETS], entries[1], links[1] = 1, source, 0
    taken, entered = 0, 1
    while taken < entered:
        while heads[np.uint64(bucket) % np.uint64(BUCKETS)] == 0:
            bucket += 1
        entry = heads[np.uint64(bucket) % np.uint64(BUCKETS)]
        heads[np.uint64(bucket) % np.uint64(BUCKETS)], node = links[entry], entries[entry]
        taken += 1
        if greed > 0 and weights[node] == SOLID:
            return node
        cost, price, so_far = costs[node], np.float32(weights[node]) * np.float32(1 / PLAIN), lengths[node]
        to_goal = goal - _spot(node, columns) if greed > 0 else 0j
        gaining = _gaining(costs, node, columns, cost, price) & exits[node]
        exits[node] = 0
        while gaining:
            direction = np.uint64(LOWEST_BIT[np.uint64(gaining)])
            gaining &= gaining - 1
            other = np.uint64(node - ACROSS[direction] - UP[direction] * columns)
            costs[other] = estimate = cost + price * STEP_LENGTHS[direction]
            lengths[other] = so_far + np.float32(spacing) * STEP_LENGTHS[direction]
            directions[other] = direction
            if greed > 0:
                estimate += np.float32(greed * length(to_goal + complex(ACROSS[direction], UP[direction])))
            its_bucket = int(estimate * np.float32(BUCKETS_PER_STEP))
            bucket = min(bucket, its_bucket) if greed > 0 else bucket
            entered += 1
            slot = np.uint64(its_bucket) % np.uint64(BUCKETS)
            entries[np.uint64(entered)], links[np.uint64(entered)], heads[slot] = other, heads[slot], entered
    return -1


@inline
def _clear(work: Search, lengths: Array, directions: Array) -> None:
    for node in range(len(lengths)):
        work.costs[node] = lengths[node] = UNREACHED
        directions[node] = NOWHERE
    for slot in range(BUCKETS):
        work.heads[slot] = 0


@inline
def _gaining(costs: Array, node: int, columns: int, cost: np.float32, price: np.float32) -> int:
    """A bit for each neighbour whose way is cheaper through the node. Branches here would be mispredicted."""
    bits = 0
    for direction in range(8):
        other = np.uint64(node - ACROSS[direction] - UP[direction] * columns)
        bits |= int(cost + price * STEP_LENGTHS[direction] < costs[other]) << direction
    return bits


@inline
def _spot(node: int, columns: int) -> complex:
    row = math.floor((node + 0.5) / columns)
    return complex(node - row * columns, row)
