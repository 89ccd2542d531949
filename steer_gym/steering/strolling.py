"""Walking about at leisure."""

import cmath
import math
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat

from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.formulas import drift
from steer_gym.sim.maths.geometry import dot, length, unit
from steer_gym.steering.base import Situation, Steering, Tune, parameters
from steer_gym.steering.body import OwnBody
from steer_gym.steering.perception.rays import end_of, of_row
from steer_gym.steering.vectors import Floats, as_complex, as_vectors

WalkingPace = Annotated[float, Field(gt=0, le=1), Tune(0.1, 1.0)]  # a share of top speed
BEND_TIME = 3.0  # seconds in which a stroll forgets how it curved
SWERVE = math.radians(150)  # a second, right before a wall
ASTRAY = math.cos(math.radians(60))  # so far off its course, something else must have steered the agent


@parameters
class Stroll(Steering):
    """Walk in gentle curves, turn away from what lies ahead, and stand for `pause` seconds now and then.

    It keeps a course of its own, so it curves alike whichever behaviour has it as its `intent`.
    """

    pace: WalkingPace = 0.3
    turn_rate: Annotated[NonNegativeFloat, Tune(0.0, 60.0)] = 15.0  # deg/s, the standard deviation
    pause: Annotated[NonNegativeFloat, Tune(0.0, 6.0)] = 0.0
    walk_time: Annotated[PositiveFloat, Tune(1.0, 20.0)] = 8.0  # seconds between two pauses, on average
    look_ahead: Annotated[PositiveFloat, Tune(0.5, 5.0)] = 2.0  # metres

    def get_steering(self, obs: Situation) -> Floats:
        manner, walks = obs._constant(self, lambda: Manner.one(self).reshape(1)), obs._storage(self, Walk.dtype)
        velocities, scan = as_complex(obs.velocity), (obs._scanners.rays, obs.ray_distance)
        _stroll(manner, obs._bodies, obs._odometry, obs._playing, scan, obs.random(), walks, velocities)
        return as_vectors(velocities) - obs.velocity


class Manner(Record):
    pace: float
    turn_rate: float
    pause: float
    walk_time: float
    look_ahead: float


class Walk(Record):
    course: complex  # in the odometry's fixed frame
    bend: float  # radians a second
    side: float  # to which it is swerving: 1 for the left, -1 or 0
    left: float  # seconds until the next pause, and below 0 within one


@entry
def _stroll(
    manners: Array, bodies: Array, odometries: Array, rows: Array, scan: tuple[Array, Array], chances: Array,
    walks: Array, velocities: Array,
) -> None:  # fmt: skip
    """Overwrite each velocity with the wanted one."""
    manner, (rays, distances) = manners[0], scan
    for row in rows:
        body, walk, frame, chance = bodies[row], walks[row], odometries[row].frame, chances[row]
        speed, velocity = manner.pace * body.max_speed, velocities[row] * frame
        if odometries[row].is_fresh:
            walk.course, walk.bend, walk.side = unit(velocity, cmath.exp(200j * math.pi * chance)), 0.0, 0.0
            walk.left = manner.walk_time * chance
        walk.left = manner.walk_time * (0.5 + chance) if walk.left < -manner.pause else walk.left - body.dt
        if walk.left < 0 < manner.pause:
            velocities[row] = 0j
            continue
        if length(velocity) > 0.7 * speed and dot(unit(velocity, 0j), walk.course) < ASTRAY:
            walk.course = unit(velocity, 0j)
        way = walk.course * frame.conjugate()
        urgency = _look_ahead(manner, body, walk, way, of_row(rays, row), distances[row])
        walk.bend = drift(walk.bend, math.radians(manner.turn_rate), body.dt / BEND_TIME, chance)
        walk.course *= cmath.exp(1j * body.dt * (walk.side * urgency * SWERVE if urgency > 0 else walk.bend))
        velocities[row] = way * (speed * (1 - urgency * urgency))


@kernel
def _look_ahead(manner: Manner, body: OwnBody, walk: Walk, way: complex, rays: Array, distances: Array) -> float:
    """How near the way is to its end, from 0 to 1. The freer side is chosen, and kept until the way is clear."""
    urgency = crowding_left = 0.0
    for ray in rays:
        hit = end_of(ray, distances[ray.index]) * way.conjugate()
        if distances[ray.index] < ray.range and hit.real > 0:
            nearness = min(max(1 - (length(hit) - 2 * body.radius) / manner.look_ahead, 0.0), 1.0)
            crowding_left += math.copysign(nearness, hit.imag)
            urgency = max(urgency, nearness if abs(hit.imag) < 1.5 * body.radius else 0.0)
    if urgency == 0:
        walk.side = 0.0
    elif walk.side == 0:
        walk.side = -1.0 if crowding_left > 0 else 1.0
    return urgency
