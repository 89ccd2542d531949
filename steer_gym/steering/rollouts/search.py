"""Choosing the first move of the cheapest path."""

import numpy as np

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.geometry import closest_approach, length
from steer_gym.sim.maths.simd import RAY_LANES, bits, least, load
from steer_gym.steering.rollouts.costs import Problem, bound_costs, roll_out, widest_margin
from steer_gym.steering.rollouts.gaps import NearObstacles, put, trailing_zeros
from steer_gym.steering.rollouts.moves import SecondMoves, begin_second_moves
from steer_gym.steering.rollouts.records import FIRST_MOVES, SECOND_MOVES, Paths, Trace

MOST_CONTINUED = 20  # first moves that may be tried with second moves
ENDLESS = 1e30


@kernel
def gather_obstacles(problem: Problem, obstacles: Array, near: NearObstacles) -> int:
    """Put those that a path could come near into `near`, and return their number."""
    settings, schedule, body, request = problem
    horizon, count = schedule.times[schedule.samples - 1], 0
    top_speed = max(body.max_speed, length(request.start.velocity))
    within = top_speed * horizon + widest_margin(settings, body, horizon)
    for each in obstacles:
        offset, contact = each.position - request.start.position, each.radius + body.radius + settings.padding
        distance = length(closest_approach(offset, each.extent))
        if each.age >= 0:  # not into the agent, or every path would collide and none be better than another
            contact = min(contact, distance - 1e-3)
        if each.velocity != 0:
            distance = length(closest_approach(offset, each.velocity * horizon))
        put(near, count, each.position, each.extent, each.velocity, contact, -each.age)
        count += distance - contact < within
    return count


@kernel
def best_first_move(
    problem: Problem, table: SecondMoves, near: NearObstacles, paths: Paths, points: Array, traces: Array
) -> int:
    """Its lane. Second moves are tried only after first moves that could still be the best, or for `traces`, all."""
    schedule, is_traced = problem[1], len(points) > 0
    first_samples, samples = schedule.first_samples, schedule.samples
    for at in range(0, FIRST_MOVES, RAY_LANES):  # a literal 0 would compile `roll_out` a second time
        roll_out(problem, near, paths, at, at * 0, first_samples, ENDLESS, points)
        bound_costs(problem, paths, at)
    for lane in range(FIRST_MOVES if is_traced else 0):
        _trace(points, paths, lane, 0, first_samples, traces[lane])

    best, best_cost = _cheapest(paths.bound, 0, FIRST_MOVES), ENDLESS
    for number in range(0, FIRST_MOVES if samples > first_samples else 0, 2):
        former = _cheapest(paths.bound, 0, FIRST_MOVES)
        is_promising = paths.bound[former] < best_cost and number < MOST_CONTINUED
        if not (is_promising or is_traced):
            break
        paths.bound[former] = ENDLESS
        pair = former, _cheapest(paths.bound, 0, FIRST_MOVES)
        paths.bound[pair[1]] = ENDLESS
        for first in range(0, 2 * SECOND_MOVES, RAY_LANES):
            begin_second_moves(problem, table, paths, pair, first)
            enough = ENDLESS if is_traced else best_cost
            roll_out(problem, near, paths, FIRST_MOVES + first, first_samples, samples, enough, points)
        lane = _cheapest(paths.cost, FIRST_MOVES, 2 * SECOND_MOVES)
        if is_promising and paths.cost[lane] < best_cost:
            best, best_cost = pair[(lane - FIRST_MOVES) // SECOND_MOVES], paths.cost[lane]
        for half in range(2 if is_traced else 0):
            lane = FIRST_MOVES + half * SECOND_MOVES
            lane += int(paths.cost[lane : lane + SECOND_MOVES].argmin())
            _trace(points, paths, lane, first_samples, samples, traces[pair[half]])
    if is_traced:
        traces[best].is_chosen = True
    return best


@inline
def _cheapest(costs: Array, first: int, count: int) -> int:
    """The first lane with the least cost, of so many from `first` on."""
    lanes = load(costs, first)
    for at in range(first + RAY_LANES, first + count, RAY_LANES):
        lanes = min(lanes, load(costs, at))
    cheapest, pattern = least(lanes), np.uint64(0)
    for offset in range(0, count, RAY_LANES):
        pattern |= bits(load(costs, first + offset) <= cheapest) << np.uint64(offset)
    return first + min(int(np.int64(trailing_zeros(pattern))), count - 1)


@inline
def _trace(points: Array, paths: Paths, lane: int, first: int, last: int, trace: Trace) -> None:
    trace.has_collided, trace.count = paths.has_collided[lane] > 0, last
    for sample in range(first, last):
        trace.points[sample] = complex(points[sample, 0, lane], points[sample, 1, lane])
