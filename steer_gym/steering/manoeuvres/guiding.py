"""Choosing the point to make for, and keeping the way there up to date."""

from typing import NamedTuple

import numpy as np

from steer_gym.sim.compiler import entry, inline, kernel
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.complex_lanes import rotation
from steer_gym.sim.maths.geometry import closest_approach, cross, dot, length, limit, unit
from steer_gym.sim.motion.vehicles import has_wheels, is_car
from steer_gym.steering.base import Situation
from steer_gym.steering.body import Kinematics, OwnBody
from steer_gym.steering.manoeuvres.posts import lay_leg
from steer_gym.steering.manoeuvres.records import Manoeuvre
from steer_gym.steering.manoeuvres.search import (
    MAX_NODES,
    UNSEEN_SLACK,
    Goal,
    SearchSpace,
    find_way,
    gear_of,
    step_length,
)
from steer_gym.steering.manoeuvres.surroundings import gap_at, is_blind_in, keeps_to_seen_space, look_round
from steer_gym.steering.perception.odometry import Odometry, carried
from steer_gym.steering.perception.rays import of_row
from steer_gym.steering.vectors import as_complex

REACH = 14  # steps to the farthest point that is searched for
USUAL_NODES = 2500  # of a search; a stalled body's has all that there is room for
SEARCH_INTERVAL = 0.3  # seconds
STALLED = 2.0  # seconds
HELD, RETREAT = 15.0, 6.0  # seconds in one place after which the body makes way, and for which it does
COMMITTED = 3  # a way that turns on the spot or changes gear within so many steps is seen through
ALIGNED = 0.99  # the cosine above which the intent is taken to make for a point


class Wishes(NamedTuple):
    """(batch,) arrays of x + yj."""

    velocities: Array  # the intent's
    aims: Array  # the point that it may be making for
    targets: Array  # a still target, or else a point far away
    headings: Array


def has_shape(obs: Situation) -> bool:
    """Whether any row's body may be more than a disc that turns freely to where it looks."""

    def decide() -> bool:
        scenario, blind = obs._scenario, obs._scanners.blind[0]
        may_be_blind = obs._draws_scanner or blind["middle"].real > blind["cosine"]
        return (
            scenario.largest.agent.has_outline or obs.agent.vehicle == "car" or (obs.agent.has_wheels and may_be_blind)
        )

    return obs._memory.constant("has shape", decide)


def guide(obs: Situation, owner: object, forces: Array, still_margin: Array, predicts: bool) -> Array:
    """(batch,) Manoeuvre, for an intent's forces. `still_margin` is the gap that each row keeps at top speed."""
    manoeuvres, far = obs._storage(owner, Manoeuvre.dtype), np.full(obs.batch, 1e9 + 0j)
    aims = targets = far
    if "target_direction" in obs.layout:
        aims = as_complex(obs.route_offset if obs._aims is None else obs._aims)
        targets = np.where(as_complex(obs.target_velocity) == 0, as_complex(obs.target_offset), far)
    wishes = Wishes(as_complex(obs.velocity) + forces, aims, targets, as_complex(obs.heading))
    motions = obs._ray_vectors("ray_velocity") if predicts else np.zeros(obs.ray_distance.shape, complex)
    scan = obs._scanners.rays, obs._scanners.blind, obs.ray_distance, motions
    space = obs._memory.constant("manoeuvres' search", lambda: SearchSpace.zeros(1))
    tolerance = 0.5 * obs._scenario.task.tolerance
    _guide(space, obs._playing, obs._bodies, obs._odometry, scan, wishes, tolerance, still_margin, manoeuvres)
    obs._memory.keeps_to_seen_space = True
    return manoeuvres


@entry
def _guide(
    spaces: Array, rows: Array, bodies: Array, odometries: Array, scan: tuple[Array, ...], wishes: Wishes,
    tolerance: float, still_margins: Array, manoeuvres: Array,
) -> None:  # fmt: skip
    rays, blinds, distances, motions = scan
    for row in rows:
        body, odometry, own, heading = bodies[row], odometries[row], manoeuvres[row], wishes.headings[row]
        within = (REACH + 1) * step_length(body) + 2 * body.radius
        blind = of_row(blinds, row)
        look_round(own.known, body, odometry, heading, blind, of_row(rays, row), distances[row], motions[row], within)
        own.leg.count = 0
        if not has_wheels(body) or not (body.outline.count > 0 or is_car(body) or is_blind_in(own.known, 1.0)):
            continue
        _keep_up(own, body, odometry, heading)
        wanted = limit(wishes.velocities[row], body.max_speed)
        point = _make_way(own, body, odometry, _point_to_reach(body, wanted, wishes.aims[row]), wanted, tolerance)
        is_target = length(point - wishes.targets[row]) < 1e-3
        goal = _goal(own, body, point, tolerance if is_target else 0.0)
        if length(point - odometry.start.position) < goal.tolerance or length(wanted) < 1e-6:
            own.steps, own.stalled_for = 0, 0.0
        elif _needs_search(own, body, odometry.start, goal):
            most_nodes = MAX_NODES if own.stalled_for > STALLED else USUAL_NODES
            own.steps = find_way(spaces[0], own.known, body, odometry.start, goal, most_nodes, own.way)
            own.step, own.age, own.step_age = 1, 0.0, 0.0
            own.ends_at_rest = is_target or length(own.way[own.steps - 1].position - point) > 1.01 * goal.tolerance
        lay_leg(own, body, odometry.start, length(wanted), still_margins[row])


@inline
def _point_to_reach(body: OwnBody, wanted: complex, aim: complex) -> complex:
    direction, farthest = unit(wanted, 0j), REACH * step_length(body)
    return limit(aim, farthest) if dot(direction, unit(aim, 0j)) > ALIGNED else direction * farthest


@kernel
def _make_way(
    own: Manoeuvre, body: OwnBody, odometry: Odometry, point: complex, wanted: complex, tolerance: float
) -> complex:
    """`point`, or one to retreat to. A large body that waits at a door may be what keeps others from leaving it."""
    own.held_at = carried(odometry, own.held_at)
    own.retreat = carried(odometry, own.retreat)
    own.held_for, own.retreat_left = own.held_for + body.dt, own.retreat_left - body.dt
    if odometry.is_fresh:
        own.retreat_left, own.retreats = 0.0, 0
    is_free = length(own.held_at) > 2 * body.radius or length(point) < 2 * tolerance or length(wanted) < 1e-6
    if odometry.is_fresh or is_free or own.retreat_left > 0:
        own.held_at, own.held_for = 0j, 0.0
    if own.held_for > HELD:
        own.retreats += 1
        own.retreat = -unit(point, 0j) * rotation(0.7 * (own.retreats % 3 - 1)) * (2.5 * body.radius)
        own.retreat_left, own.steps = RETREAT, 0
    return own.retreat if own.retreat_left > 0 else point


@inline
def _usual_gear(own: Manoeuvre) -> float:
    return -1.0 if is_blind_in(own.known, 1.0) else 1.0


@inline
def _goal(own: Manoeuvre, body: OwnBody, point: complex, tolerance: float) -> Goal:
    """Without a `tolerance`, the point is only one on the way. It is passed at some distance, in the usual gear."""
    gear = 0.0 if tolerance or own.retreat_left > 0 else _usual_gear(own)
    tolerance = tolerance or max(0.25 * length(point), min(0.5 * length(point), 0.7 * body.half_width))
    forward, reverse = (
        (4.0, 1.0) if is_blind_in(own.known, 1.0) else (1.0, 3.0 if is_blind_in(own.known, -1.0) else 2.0)
    )
    # A way that stalls the body may be too tight for the rollouts, so every other try asks for more room.
    least_gap = 0.02 + 0.5 * body.noise + 0.04 * (int(own.stalled_for / STALLED) % 2)
    return Goal(point, tolerance, gear, least_gap, forward, reverse * (body.max_reverse_speed > 0))


@kernel
def _keep_up(own: Manoeuvre, body: OwnBody, odometry: Odometry, heading: complex) -> None:
    """Move the way into this observation's frame, and go on past the steps that have been taken."""
    own.age, own.step_age = own.age + body.dt, own.step_age + body.dt
    own.stalled_at, own.stalled_for = carried(odometry, own.stalled_at), own.stalled_for + body.dt
    own.stalled_heading *= odometry.rotation
    if odometry.is_fresh or length(own.stalled_at) / body.radius + length(own.stalled_heading - heading) > 0.3:
        own.stalled_at, own.stalled_heading, own.stalled_for = 0j, heading, 0.0
    if odometry.is_fresh:
        own.steps = own.step = 0
    for number in range(own.steps):
        step = own.way[number]
        step.position, step.heading = (
            carried(odometry, step.position),
            step.heading * odometry.rotation,
        )
    while own.step < own.steps and _is_taken(own, body, odometry.start):
        own.step, own.step_age = own.step + 1, 0.0


@inline
def _is_taken(own: Manoeuvre, body: OwnBody, now: Kinematics) -> bool:
    """The last step before a stop counts as taken once braking will carry the body to its end."""
    step, gear = own.way[own.step], gear_of(own.way[own.step])
    if gear == 0:
        return cross(now.heading, step.heading) * step.turn < 0.25 * step.turn**2
    speed = max(dot(now.velocity, now.heading) * gear, 0.0)
    is_last = own.step + 1 == own.steps or gear_of(own.way[own.step + 1]) != gear
    stopping = speed * (0.5 * speed / body.max_braking + body.lag) + 0.1 * abs(step.travel) if is_last else 0.0
    return dot(step.position - now.position, step.heading) * gear < stopping


@kernel
def _needs_search(own: Manoeuvre, body: OwnBody, now: Kinematics, goal: Goal) -> bool:
    """A plain way is renewed often. A manoeuvre stands until it is done, blocked or lost, or it would never end."""
    if own.step >= own.steps:
        return own.steps != 1 or own.age > SEARCH_INTERVAL  # a search that found nothing is not repeated at once
    is_committed = False
    for number in range(own.step, min(own.step + COMMITTED, own.steps)):
        step = own.way[number]
        is_committed |= gear_of(step) != _usual_gear(own)
        if gap_at(own.known, body, step.position, step.heading) < min(goal.least_gap, step.gap) - 0.02 - body.noise:
            return True
    before, step = own.way[own.step - 1], own.way[own.step]
    poses = (before.position, before.heading), (step.position, step.heading)
    if not keeps_to_seen_space(own.known, body, poses[0], poses[1], 2 * UNSEEN_SLACK, True):
        return True
    astray = length(closest_approach(before.position - now.position, step.position - before.position))
    is_lost = astray > step_length(body) or dot(now.heading, step.heading) < 0.7
    is_patient = own.stalled_for > STALLED or (is_committed and not is_lost)
    return own.step_age > STALLED if is_patient else own.age > SEARCH_INTERVAL - 1e-9
