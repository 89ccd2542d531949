"""Behaviours that need no target."""

from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from steer_gym.sim.maths.formulas import drift
from steer_gym.steering.base import Situation, Steering, Tune, parameters
from steer_gym.steering.targeting import MaxForce, Point, approach, towards
from steer_gym.steering.vectors import Floats, at_angle, dot, left_of, length, pick, rotate, scale, unit, unrotate

Pace = Annotated[float, Field(gt=0, le=1), Tune(0.5, 1.0)]  # a share of top speed
HAIRPIN = np.cos(np.radians(135))  # a sharper turn is not cut short, as the point to aim at would lie behind


@parameters
class Stop(Steering):
    """Brake, and stand still."""

    max_force: MaxForce = None

    def get_steering(self, obs: Situation) -> Floats:
        return towards(obs, np.zeros(2), self.max_force)


@parameters
class Wander(Steering):
    """Seek a point on a circle ahead. The point drifts round it, or is redrawn every so many steps."""

    distance: Annotated[PositiveFloat, Tune(1.0, 6.0)] = 3.0
    radius: Annotated[NonNegativeFloat, Tune(0.5, 2.0)] = 0.8
    drift_time: Annotated[PositiveFloat, Tune(1.0, 5.0)] = 2.0  # seconds in which the point forgets its place
    redraw_every: NonNegativeInt = 0
    pace: Pace = 1.0
    max_force: MaxForce = None

    def get_steering(self, obs: Situation) -> Floats:
        chance = obs.random()
        anywhere = (2 * chance - 1) * np.pi
        angle = obs.memory(self, anywhere)
        if self.redraw_every:
            angle[:] = np.where(obs.steps % self.redraw_every == 0, anywhere, angle)
        else:
            angle[:] = drift(angle, 1.0, obs.body.dt / self.drift_time, chance)
        centre = obs.heading * self.distance
        point = centre + rotate(at_angle(angle), obs.heading) * self.radius
        obs.mark(centre, self.radius)
        obs.mark(point)
        return towards(obs, approach(obs, point) * self.pace, self.max_force)


@parameters
class FollowPath(Steering):
    """Follow a line of points in the world, aiming `lead` metres along it. An open path ends at rest.

    Where the line doubles back, as on a patrol between two points, the agent goes all the way to the turn.
    """

    points: Annotated[tuple[Point, ...], Field(min_length=2)]
    loop: bool = False
    lead: Annotated[PositiveFloat, Tune(0.5, 4.0)] = 1.5
    pace: Pace = 1.0
    max_force: MaxForce = None

    def get_steering(self, obs: Situation) -> Floats:
        corners = np.array(self.points + self.points[:1] if self.loop else self.points)
        corners = corners[np.append(True, length(np.diff(corners, axis=0)) > 0)]
        legs = np.diff(corners, axis=0, append=corners[: 2 - min(len(corners), 2)])
        milestones = np.append(0, np.cumsum(length(legs)))
        total = max(milestones[-1], 1e-9)
        offsets = obs.position[:, None] - corners[: len(legs)]
        along = np.clip(dot(offsets, unit(legs)), 0, length(legs))
        places, misses = milestones[:-1] + along, length(offsets - scale(unit(legs), along))
        hairpins = self._next_hairpins(legs)
        leg, progress = (
            obs.memory(self, misses.argmin(axis=1), "leg"),
            obs.memory(self, pick(places, misses.argmin(axis=1))),
        )
        # Where the path crosses itself, prefer the stretch that the agent was already on.
        jumps = np.abs(places - progress[:, None])
        jumps = np.minimum(jumps, total - jumps) if self.loop else jumps
        is_beyond_a_hairpin = hairpins != hairpins[leg.astype(int), None]
        best = np.where(is_beyond_a_hairpin, np.inf, misses + np.maximum(jumps - 2 * self.lead, 0)).argmin(axis=1)
        progress[:] = pick(places, best)
        to_hairpin = np.where(
            hairpins[best] < 0, np.inf, (milestones[hairpins[best] + 1] - milestones[best + 1]) % total
        )
        to_hairpin += milestones[best + 1] - progress
        leg[:] = np.where(to_hairpin < obs.body.radius, (hairpins[best] + 1) % len(legs), best)
        ahead = progress + np.minimum(self.lead, to_hairpin)
        ahead = ahead % total if self.loop else ahead
        aim = obs.offset_to(
            np.stack([np.interp(ahead, milestones[: len(corners)], axis) for axis in corners.T], axis=-1)
        )
        obs.mark(aim)
        left = np.inf if self.loop else np.maximum(total - progress, length(aim))
        desired = scale(approach(obs, aim), np.minimum(self.pace, left / (2 * self.lead)))
        return towards(obs, desired, self.max_force)

    def _next_hairpins(self, legs: Floats) -> NDArray[np.intp]:
        """For each leg: the number of the next one, itself included, that ends in a hairpin, or -1."""
        is_hairpin = dot(unit(legs), np.roll(unit(legs), -1, axis=0)) < HAIRPIN
        is_hairpin[-1] &= self.loop
        numbers = np.flatnonzero(is_hairpin)
        after_the_last = numbers[0] if self.loop and len(numbers) else -1
        return np.append(numbers, after_the_last)[np.searchsorted(numbers, np.arange(len(legs)))]


@parameters
class FollowWall(Steering):
    """Go along the nearest surface, keeping it `gap` metres off on one side. Idle while no ray hits."""

    gap: Annotated[PositiveFloat, Tune(0.3, 3.0)] = 1.0
    side: Literal["left", "right"] = "right"
    pace: Pace = 0.6
    max_force: MaxForce = None

    def get_steering(self, obs: Situation) -> Floats:
        nearest = np.where(obs.ray_hit, obs.ray_distance, np.inf).argmin(axis=1)
        normal = pick(obs.ray_normal, nearest)
        # Square on to the surface, which is nearer than along a slanting ray.
        gap = -dot(normal, pick(obs.ray_points, nearest)) - obs.body.radius
        course = left_of(normal) * (1 if self.side == "left" else -1) + scale(normal, 1 - gap / self.gap)
        return towards(obs, approach(obs, course) * self.pace, self.max_force, obs.ray_hit.any(axis=1))


@parameters
class Contain(Steering):
    """Stay in the world's box from `low` to `high`. Idle unless the next `look_ahead` seconds lead out of it."""

    low: Point
    high: Point
    look_ahead: Annotated[NonNegativeFloat, Tune(0.2, 3.0)] = 1.0
    max_force: MaxForce = None

    def get_steering(self, obs: Situation) -> Floats:
        velocity = rotate(obs.velocity, obs.orientation)
        future = obs.position + velocity * self.look_ahead
        inward = np.sign(np.clip(future, self.low, self.high) - future)
        desired = np.where(inward != 0, inward * obs.body.max_speed[:, None], velocity)
        return towards(obs, unrotate(desired, obs.orientation), self.max_force, inward.any(axis=1))
