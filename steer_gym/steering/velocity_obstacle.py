"""Velocity obstacles from rays alone: try many velocities, and take the best one that stays clear."""

import math
from typing import Annotated

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.geometry import cross, disc_contact, dot, length, norm2
from steer_gym.sim.motion.vehicles import acceleration_of, has_wheels
from steer_gym.steering import vectors
from steer_gym.steering.base import Situation, Steering, Tune, parameters
from steer_gym.steering.body import REACTION_TIME, OwnBody
from steer_gym.steering.impatience import Patience, cost_of_slowness
from steer_gym.steering.vectors import Floats, as_complex, as_vectors

# Candidates, as multiples of top speed in the preferred direction. The nearest come first: a good early
# find lets most of the rest be skipped.
_TURNS = np.radians([0, *(side * a for a in (6, 12, 20, 30, 42, 55, 70, 90, 110, 130, 155) for side in (1, -1)), 180])
_FAN = np.append(np.outer([1.0, 0.75, 0.5, 0.25], np.exp(1j * _TURNS)), 0)
FAN = _FAN[np.argsort(np.abs(_FAN - 1).round(9), kind="stable")]


@parameters
class VelocityObstacle(Steering):
    """Do what `intent` wants, as far as the moving surfaces that the rays have hit allow."""

    intent: Steering
    horizon: Annotated[PositiveFloat, Tune(0.3, 4.0)] = 1.5  # seconds
    margin: Annotated[PositiveFloat, Tune(0.02, 1.0)] = 0.3  # metres
    caution: Annotated[PositiveFloat, Tune(1.0, 10.0)] = 2.0
    thickness: Annotated[NonNegativeFloat, Tune(0.0, 0.9)] = 0.3  # radius of the disc assumed behind each hit
    inertia: Annotated[NonNegativeFloat, Tune(0.0, 1.0)] = 0.1
    target_radius: Annotated[NonNegativeFloat, Tune(0.3, 2.5)] = 0.0  # above 0, the target is avoided too
    assume_still: bool = False

    def get_steering(self, obs: Situation) -> Floats:
        preferred = vectors.limit(obs.velocity + obs.steer(self.intent), obs.body.max_speed)
        hits, directions = obs.ray_points, as_vectors(obs._scanners.directions)
        is_estimating = not self.assume_still and "ray_velocity" not in obs.layout
        normals = obs.ray_normal if "ray_normal" in obs.layout or is_estimating else -directions
        centres = hits - self.thickness * normals
        motions = np.zeros_like(hits) if self.assume_still else obs.ray_velocity
        is_there, radii = obs.ray_hit, np.full(hits.shape[1], self.thickness)
        if self.target_radius:
            centres = np.concatenate([centres, obs.target_offset[:, None]], axis=1)
            motions = np.concatenate([motions, obs.target_velocity[:, None]], axis=1)
            is_there = np.column_stack([is_there, obs.target_visible])
            radii = np.append(radii, self.target_radius)
        settings = obs._constant(self, lambda: Preferences.one(self).reshape(1))
        best = as_complex(preferred)
        patience = obs._storage(self, Patience.dtype)
        own = obs._bodies, as_complex(obs.velocity), as_complex(obs.heading), obs.steps, patience
        discs = as_complex(centres), as_complex(motions), radii, is_there
        _choose(settings, FAN, obs._playing, own, discs, np.empty(len(radii), np.int64), best)
        return as_vectors(best) - obs.velocity


class Preferences(Record):
    horizon: float
    margin: float
    caution: float
    inertia: float


@entry
def _choose(
    all_settings: Array,
    fan: Array,
    rows: Array,
    own: tuple[Array, ...],
    discs: tuple[Array, ...],
    near: Array,
    best: Array,
) -> None:
    """`best` holds each row's preferred velocity, and is overwritten with the chosen one."""
    settings, (bodies, velocities, headings, steps, patience) = all_settings[0], own
    centres, motions, radii, is_there = discs
    for row in rows:
        body, preferred, velocity, count = bodies[row], best[row], velocities[row], 0
        slowness_cost = cost_of_slowness(patience[row], steps[row] == 0, velocity, preferred, body.dt)
        for ray in range(len(near)):
            near[count] = ray
            count += is_there[row, ray]
        speed = length(preferred)
        forward = (preferred * (1 / speed) if speed > 1e-9 else headings[row]) * body.max_speed
        least = 1e300
        for i in range(-2, len(fan)):
            candidate = preferred if i == -2 else velocity if i == -1 else fan[i] * forward
            detour = (length(candidate - preferred) + settings.inertia * length(candidate - velocity)) / body.max_speed
            detour += slowness_cost * max(speed - length(candidate), 0.0) / body.max_speed
            cost = detour
            if cost < least:
                delay = min(_time_to_reach(body, velocity, headings[row], candidate), settings.horizon)
                for ray in near[:count]:
                    motion = motions[row, ray]
                    danger = _danger(
                        settings, body, centres[row, ray], radii[ray], velocity - motion, candidate - motion, delay
                    )
                    cost = max(cost, detour + settings.caution * danger)
                    if cost >= least:
                        break
            if cost < least:
                least, best[row] = cost, candidate


@kernel
def _time_to_reach(body: OwnBody, velocity: complex, heading: complex, candidate: complex) -> float:
    seconds = length(candidate - velocity) / acceleration_of(body)
    if has_wheels(body):
        angle = math.atan2(abs(cross(heading, candidate)), dot(heading, candidate))
        seconds = max(seconds, angle / body.max_turn_rate)
    return max(seconds - max(body.dt, REACTION_TIME), 0.0)  # the first step's change is at once


@kernel
def _danger(
    settings: Preferences, body: OwnBody, centre: complex, size: float, now: complex, then: complex, delay: float
) -> float:
    """How deep and how soon the agent intrudes on a disc, while its relative velocity goes from `now` to `then`."""
    offset, radius, worst = -centre, size + body.radius, 0.0
    clock = max(body.dt, REACTION_TIME)
    for leg in range(3):  # two while the velocity changes, and one after
        seconds = delay / 2 if leg < 2 else settings.horizon - delay
        travel = (now + (then - now) * min(0.25 + 0.5 * leg, 1.0)) * seconds
        closing = -dot(offset, travel)
        if closing > 0:
            share = min(closing / norm2(travel), 1.0)
            distance2 = norm2(offset + travel * share)
            if distance2 < (radius + settings.margin) ** 2:
                depth = 1 - (math.sqrt(distance2) - radius) / settings.margin
                if depth > 1:
                    depth, share = 2.0, min(disc_contact(offset, travel, radius), share)
                worst = max(worst, depth * depth / (clock + share * seconds))
        offset, clock = offset + travel, clock + seconds
    return worst
