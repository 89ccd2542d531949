"""The numbers that a network is told of each move.

A move is held for a short stretch. Three longer ones each go on from there: the body brakes, heads for its aim, or
carries on. Each stretch gives its gaps to what stands still and to what moves, and its progress.
"""

import math
from typing import NamedTuple

import numpy as np

from steer_gym.policies.look_ahead.hits import Scans, gather_hits
from steer_gym.policies.look_ahead.moves import MOVES, TREND_TIME, Course, braking_of, command_for, cruise_of
from steer_gym.sim.compiler import entry, formula, inline, kernel
from steer_gym.sim.data.model import Vehicle
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.complex_lanes import load_vectors, scaled, store_vectors
from steer_gym.sim.maths.geometry import clip, cross, dot, length, unit
from steer_gym.sim.maths.simd import RAY_LANES, Lanes, load, store
from steer_gym.sim.motion.shapes import Shaped
from steer_gym.sim.motion.vehicles import has_wheels
from steer_gym.steering.body import Kinematics, OwnBody
from steer_gym.steering.gaps import FAR, NearObstacles, height_above, least_gaps, passing
from steer_gym.steering.manoeuvres.posts import BLIND_SPEED
from steer_gym.steering.manoeuvres.surroundings import LATELY
from steer_gym.steering.perception.rays import BlindSector, blindness, of_row
from steer_gym.steering.rollouts.paths import drive
from steer_gym.steering.rollouts.records import Paths

COUNT = len(MOVES)
TIMES = np.array([0.0, 0.09, 0.2, 0.35, 0.53, 0.75, 1.0])  # between the samples, as shares of the horizon
HELD, SAMPLES = 2, len(TIMES) - 1
BRAKES, HEADS_FOR_AIM, CARRIES_ON = range(3)
LEAST_PACE = 0.4  # of a stretch that goes on from standing
WIDEST_GAP = 0.8  # metres; wider ones all look alike
STILL_SCALE, MOVER_SCALE, GOAL_SCALE, DISTANCE_SCALE = 0.15, 0.3, 0.5, 1.5  # metres at which a nearness is a half
RETREAT = 3.0  # radii, the most that a body backs up where its scanner does not look
LIVELY_TIME = 4.0  # seconds
WIDTH = 2 * (HELD + 3 * (SAMPLES - HELD)) + 4 * 6 + 7 + 8 + 15  # gaps, progress, the move, the moment and the traits


class Goals(NamedTuple):
    """Of one row, or as (batch,) arrays. Vectors are x + yj."""

    aim: complex  # the point to head for: on the route, or else the target
    aim_velocity: complex
    target: complex
    target_velocity: complex
    reach: float  # metres from the target at which it is reached


@formula
def horizon_of(body: OwnBody) -> float:
    """Seconds. It is long enough to brake in."""
    return max(min(max(10 * body.radius / cruise_of(body), 1.4), 4.0), 1.3 * _stopping_time(body))


@formula
def _stopping_time(body: OwnBody) -> float:
    return cruise_of(body) / braking_of(body) + 2 * body.lag


@formula
def _turn_rate(body: OwnBody) -> float:
    return body.max_turn * cruise_of(body) if body.vehicle == Vehicle.CAR.value else body.max_turn_rate


@formula
def turn_within(body: OwnBody, seconds: float) -> float:
    """In quarter turns, up to one."""
    return min(_turn_rate(body) * seconds * (2 / math.pi), 1.0)


@formula
def traits_of(
    body: OwnBody, spacing: float, blind_cosine: float, must_stop: bool, sees_motion: bool
) -> tuple[float, ...]:
    """What holds for a whole episode, in numbers of about 1."""
    horizon, is_car = horizon_of(body), body.vehicle == Vehicle.CAR.value
    is_wheeled = is_car or body.vehicle == Vehicle.UNICYCLE.value
    turn_rate = _turn_rate(body)
    turn_time = min(turn_rate / body.max_turn_acceleration, 1.0) * is_wheeled
    kind = 1.0 * is_wheeled, 1.0 * is_car, 1.0 * must_stop, 1.0 * sees_motion
    size = 2 * body.radius, body.half_width / body.radius
    motion = math.log(cruise_of(body)), horizon / 3, _stopping_time(body) / horizon, math.log(turn_rate) * is_wheeled
    return kind + size + motion + (turn_time + 2 * (body.delay + body.lag), 4 * body.dt) + (
        10 * body.noise, 5 * spacing, 1 - blind_cosine,
    )  # fmt: skip


@formula
def nearness(gap: Lanes, scale: float) -> Lanes:
    """1 at contact, where it is steepest, and towards 0 far away."""
    return 1 - gap / (abs(gap) + scale)


@entry
def describe(
    rows: Array, bodies: Array, odometries: Array, scans: Scans, all_goals: tuple[Array, ...], must_stop: bool,
    courses: Array, work: tuple[Array, NearObstacles], shaped: Shaped, out: Array,
) -> None:  # fmt: skip
    """Fill the first WIDTH features of `out`, which is (batch, features, moves), for these rows."""
    aims, aim_velocities, targets, target_velocities, reaches = all_goals
    paths, near = work[0][0], work[1]
    for row in rows:
        body, odometry, course, blind = bodies[row], odometries[row], courses[row], of_row(scans.blind, row)
        goals = Goals(aims[row], aim_velocities[row], targets[row], target_velocities[row], reaches[row])
        start, features = odometry.start, out[row]
        if odometry.is_fresh:
            course.retreat, course.last, course.trend, course.liveliness = 0.0, 0j, 0j, 1.0
        _keep_up(course, body, start, goals, blind, odometry.now.heading * odometry.frame.conjugate())
        count, at = gather_hits(scans, row, body, odometry, near), row * 0
        for stretch in range(-1, 3):
            _begin(body, course, start, goals, stretch, paths)
            at = _put_stretch(body, course, start, goals, near, count, stretch >= 0, paths, shaped, features, at)
        at = _put_moves(body, course, start, features, at)
        for value in _moment(body, course, start, goals) + traits_of(
            body, of_row(scans.rays, row)[0].spacing, blind.cosine, must_stop, scans.velocities.shape[1] > 0
        ):
            for first in range(0, COUNT, RAY_LANES):
                store(features[at], first, value)
            at += 1


@inline
def _keep_up(
    course: Course, body: OwnBody, start: Kinematics, goals: Goals, blind: BlindSector, heading: complex
) -> None:
    """Where the scanner does not look, a body backs up slowly, and no farther than it has lately come."""
    course.axis = unit(goals.aim - start.position, start.heading)
    course.retreat = course.retreat * math.exp(-body.dt / LATELY) + dot(start.velocity, start.heading) * body.dt
    course.retreat = clip(course.retreat, 0.0, RETREAT * body.radius)
    course.reverse_speed = min(body.max_reverse_speed, cruise_of(body))
    if blindness(blind, body, heading, -1 + 0j) > 0:
        course.reverse_speed = min(course.reverse_speed, BLIND_SPEED, course.retreat)
    course.liveliness += (length(start.velocity) / cruise_of(body) - course.liveliness) * min(body.dt / LIVELY_TIME, 1)
    course.trend += (course.last - course.trend) * min(body.dt / TREND_TIME, 1)


@kernel
def _begin(body: OwnBody, course: Course, start: Kinematics, goals: Goals, stretch: int, paths: Paths) -> None:
    """The held moves take the first COUNT lanes, and each later `stretch` in turn the next COUNT."""
    for at in range(0, COUNT, RAY_LANES):
        if stretch < 0:
            store_vectors(paths.position, at, start.position)
            store_vectors(paths.velocity, at, start.velocity)
            store_vectors(paths.heading, at, start.heading)
            store(paths.turn, at, start.turn)
        for vectors in (paths.position, paths.velocity, paths.heading):
            store_vectors(vectors, COUNT + at, load_vectors(vectors, at))
        store(paths.turn, COUNT + at, load(paths.turn, at))
    aim = goals.aim + goals.aim_velocity * (horizon_of(body) / 2)
    for lane in range(COUNT):
        move, command, way, at = MOVES[lane], 0j, 0j, lane + COUNT * (stretch >= 0)
        if stretch < 0:
            command = command_for(body, course, move)
        elif stretch == HEADS_FOR_AIM:
            way = unit(aim - complex(paths.position[0, lane], paths.position[1, lane]), course.axis)
            command = (1 + 0j if has_wheels(body) else way) * (cruise_of(body) * max(abs(move.real), LEAST_PACE))
        elif stretch == CARRIES_ON:
            onward = complex(move.real or LEAST_PACE, move.imag * (body.vehicle != Vehicle.UNICYCLE))
            command = command_for(body, course, onward)
        paths.command[0, at], paths.command[1, at] = command.real, command.imag
        paths.course[0, at], paths.course[1, at] = way.real, way.imag


@kernel
def _put_stretch(
    body: OwnBody, course: Course, start: Kinematics, goals: Goals, near: NearObstacles, count: int, is_later: bool,
    paths: Paths, shaped: Shaped, features: Array, first_feature: int,
) -> int:  # fmt: skip
    """Returns the number of the next feature."""
    horizon, cruise, distance = horizon_of(body), cruise_of(body), length(goals.aim - start.position)
    inner = -height_above(body.outline, 0j) if body.outline.count else body.radius
    first, last = (HELD, SAMPLES) if is_later else (0, HELD)
    for lane in range(0, COUNT, RAY_LANES):
        at, feature = lane + COUNT * is_later, first_feature
        position = heading = load_vectors(paths.position, at)
        to_aim = to_target = position.real * 0 + FAR
        for sample in range(first, last):
            seconds, time = horizon * (TIMES[sample + 1] - TIMES[sample]), horizon * TIMES[sample + 1] + body.delay
            step = drive(body, paths, at, seconds, (position, to_aim, to_aim), False, None)
            position, heading = load_vectors(paths.position, at), load_vectors(paths.heading, at)
            # An outline is measured at the sample's end alone, so the disc within it sweeps the way there.
            movers, still = least_gaps(near, count, position, step, time, seconds, WIDEST_GAP + inner, None, None, None)
            movers, still = min(movers - inner, WIDEST_GAP), min(still - inner, WIDEST_GAP)
            if shaped is not None and body.outline.count:
                widest = WIDEST_GAP + body.radius
                gaps = least_gaps(near, count, position, step, time, seconds, widest, shaped, body.outline, heading)
                movers, still = min(movers, gaps[0]), min(still, gaps[1])
            store(features[feature], lane, nearness(still, STILL_SCALE))
            store(features[feature + 1], lane, nearness(movers, MOVER_SCALE))
            feature += 2
            to_aim = min(to_aim, _passing(position, step, goals.aim, goals.aim_velocity, time, seconds))
            to_target = min(to_target, _passing(position, step, goals.target, goals.target_velocity, time, seconds))
        travel = cruise * horizon * TIMES[last]
        store(features[feature], lane, dot(position - start.position, course.axis) * (1 / travel))
        store(features[feature + 1], lane, (distance - to_aim) * (1 / min(travel, distance + STILL_SCALE)))
        store(features[feature + 2], lane, nearness(to_target - goals.reach, GOAL_SCALE))
        store(features[feature + 3], lane, dot(heading, course.axis) * (1.0 * has_wheels(body)))
        store(features[feature + 4], lane, dot(load_vectors(paths.velocity, at), course.axis) * (1 / cruise))
        turned = _off_course(start.heading, course.axis) - _off_course(heading, course.axis)
        store(features[feature + 5], lane, turned * (has_wheels(body) / turn_within(body, horizon * TIMES[last])))
    return first_feature + 2 * (last - first) + 6


@inline
def _off_course(heading: Lanes, axis: complex) -> Lanes:
    """About the angle between them, in quarter turns, less 1. Unlike a cosine, it has a slope at a half turn."""
    return -dot(heading, axis) / (abs(dot(heading, axis)) + abs(cross(heading, axis)))


@inline
def _passing(position: Lanes, step: Lanes, point: complex, velocity: complex, time: float, seconds: float) -> Lanes:
    return passing(position - (point + scaled(velocity, time)), step - scaled(velocity, seconds))


@inline
def _put_moves(body: OwnBody, course: Course, start: Kinematics, features: Array, at: int) -> int:
    """The move, and how it goes with the past. Only its turn tells left from right, which breaks a tie."""
    swerve = start.turn / body.max_turn if has_wheels(body) else cross(course.axis, start.velocity) / cruise_of(body)
    aside = cross(start.heading, course.axis) * has_wheels(body)
    for lane in range(COUNT):
        pace, turn = MOVES[lane].real, MOVES[lane].imag
        change, kept = abs(MOVES[lane] - course.last), turn * course.trend.imag
        for number, value in enumerate((pace, turn, abs(turn), change, kept, turn * swerve, turn * aside)):
            features[at + number, lane] = value
    return at + 7


@inline
def _moment(body: OwnBody, course: Course, start: Kinematics, goals: Goals) -> tuple[float, ...]:
    per_speed, ahead = 1 / cruise_of(body), start.heading if has_wheels(body) else course.axis
    return (
        dot(start.velocity, ahead) * per_speed,
        dot(ahead, course.axis),
        nearness(length(goals.aim - start.position), DISTANCE_SCALE),
        nearness(length(goals.target - start.position), 2 * DISTANCE_SCALE),
        min(length(goals.target_velocity) * per_speed, 2.0),
        min(course.reverse_speed / BLIND_SPEED, 1.0) * has_wheels(body),
        course.trend.real,
        course.liveliness,
    )
