"""Choosing the first move of the cheapest path."""

import numpy as np

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.geometry import closest_approach, length, unit
from steer_gym.sim.maths.outlines import segment_gap
from steer_gym.sim.maths.simd import RAY_LANES, bits, least, load
from steer_gym.sim.motion.shapes import Shaped
from steer_gym.steering.body import Kinematics, OwnBody
from steer_gym.steering.gaps import NearObstacles, put, trailing_zeros
from steer_gym.steering.manoeuvres.records import Manoeuvre
from steer_gym.steering.manoeuvres.surroundings import Surroundings, keeps_to_seen_space, point_at
from steer_gym.steering.rollouts.costs import Problem, bound_costs, roll_out, widest_margin
from steer_gym.steering.rollouts.moves import SecondMoves, begin_second_moves
from steer_gym.steering.rollouts.records import FIRST_MOVES, SECOND_MOVES, Paths, Trace

MOST_CONTINUED = 20  # first moves that may be tried with second moves
ENDLESS = 1e30
HIDDEN_WITHIN = 2.5  # radii of the body, within which the points that it remembers count
UNSEEN, UNSEEN_SLACK = 200.0, 0.03  # the cost of a first move that leads so many metres into the unknown


@kernel
def gather_obstacles(
    problem: Problem, obstacles: Array, near: NearObstacles, manoeuvre: Manoeuvre, shaped: Shaped
) -> int:
    """Put those that a path could come near into `near`, and return their number."""
    settings, schedule, body, request = problem
    horizon, count = schedule.times[schedule.samples - 1], 0
    top_speed = max(body.max_speed, length(request.start.velocity))
    within = top_speed * horizon + widest_margin(settings, body, horizon) + (body.radius if body.outline.count else 0.0)
    for each in obstacles:
        offset, contact = each.position - request.start.position, each.radius + body.radius + settings.padding
        distance = length(closest_approach(offset, each.extent))
        room = distance
        if shaped is not None and body.outline.count:
            room, contact = _outline_gap(body, request.start, each.position, each.extent), contact - body.radius
        if each.age >= 0:  # not into the agent, or every path would collide and none be better than another
            contact = min(contact, room - 1e-3)
        if each.velocity != 0:
            distance = length(closest_approach(offset, each.velocity * horizon))
        put(near, count, each.position, each.extent, each.velocity, contact, -each.age)
        count += distance - contact < within
    if shaped is not None:
        count = _add_hidden_points(problem, manoeuvre.known, near, count)
    return count


@kernel
def _add_hidden_points(problem: Problem, known: Surroundings, near: NearObstacles, count: int) -> int:
    settings, _, body, request = problem
    for place in range(known.kept):
        point = point_at(known.points, place)
        room = length(point - request.start.position)
        contact = settings.padding + (0.0 if body.outline.count else body.radius)
        if room < HIDDEN_WITHIN * body.radius:
            room = _outline_gap(body, request.start, point, 0j) if body.outline.count else room
            put(near, count, point, 0j, 0j, min(contact, room - 1e-3), -1.0)
            count += 1
    return count


@inline
def _outline_gap(body: OwnBody, pose: Kinematics, start: complex, extent: complex) -> float:
    into_body = pose.heading.conjugate()
    offset, direction = (start - pose.position) * into_body, unit(extent, 1 + 0j) * into_body
    return segment_gap(body.outline, offset, direction, length(extent))[0]


@kernel
def best_first_move(
    problem: Problem,
    table: SecondMoves,
    near: NearObstacles,
    paths: Paths,
    points: Array,
    traces: Array,
    manoeuvre: Manoeuvre,
    shaped: Shaped,
) -> int:
    """Its lane. Second moves are tried only after first moves that could still be the best, or for `traces`, all."""
    schedule, is_traced = problem[1], len(points) > 0
    has_leg = shaped is not None and manoeuvre.leg.count > 0
    first_samples, samples = schedule.first_samples, schedule.samples
    for at in range(0, FIRST_MOVES, RAY_LANES):  # a literal 0 would compile `roll_out` a second time
        roll_out(problem, near, paths, at, at * 0, first_samples, ENDLESS, points, manoeuvre, shaped)
        if shaped is not None and manoeuvre.leg.count:
            _shun_the_unseen(problem, manoeuvre.known, paths, at)
        bound_costs(problem, paths, at, has_leg)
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
            begin_second_moves(problem, table, paths, pair, first, has_leg)
            enough = ENDLESS if is_traced else best_cost
            roll_out(
                problem, near, paths, FIRST_MOVES + first, first_samples, samples, enough, points, manoeuvre, shaped
            )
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


@kernel
def _shun_the_unseen(problem: Problem, known: Surroundings, paths: Paths, at: int) -> None:
    _, _, body, request = problem
    for lane in range(at, at + RAY_LANES):
        pose = point_at(paths.position, lane), point_at(paths.heading, lane)
        if not keeps_to_seen_space(
            known, body, (request.start.position, request.start.heading), pose, UNSEEN_SLACK, True
        ):
            paths.cost[lane] += UNSEEN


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
