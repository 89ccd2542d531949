"""Behaviours that steer by the target. Each is idle while the target is out of sight."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, PositiveFloat

from steer_gym.sim.maths.formulas import look_ahead
from steer_gym.steering.base import Situation, Steering, Tune, parameters
from steer_gym.steering.crowding import is_crowded_out
from steer_gym.steering.vectors import Floats, dot, length, limit, pick, rotate, scale, unit

Point = tuple[float, float]
MaxForce = Annotated[PositiveFloat | None, Tune(0.3, 6.0)]
SlowingRadius = Annotated[PositiveFloat, Tune(0.3, 5.0)]
PanicRadius = Annotated[PositiveFloat | None, Tune(1.0, 15.0)]
LookAhead = Annotated[NonNegativeFloat, Tune(0.0, 3.0)]
ALIGNED = 0.999  # the cosine above which a route leads straight to the target
SLOWEST = 0.35  # the share of top speed for the tightest bends


def approach(obs: Situation, offset: Floats, slowing_radius: float | None = None) -> Floats:
    """The velocity that heads for `offset`: top speed, or falling linearly inside a slowing radius."""
    return scale(unit(offset) if slowing_radius is None else limit(offset / slowing_radius, 1), obs.body.max_speed)


def towards(obs: Situation, desired: Floats, max_force: float | None, active: ArrayLike = True) -> Floats:
    """Desired minus current velocity, clamped, and zero in rows that are not active."""
    force = desired - obs.velocity
    return scale(force if max_force is None else limit(force, max_force), active)


def _goal(obs: Situation, point: Point | None) -> tuple[Floats, ArrayLike]:
    """The offset of a fixed point in the world, or else of the target, and where that is known."""
    return (obs.target_offset, obs.target_visible) if point is None else (obs.offset_to(point), True)


def predict(obs: Situation, cap: float, fixed: float | None = None) -> Floats:
    lead = look_ahead(obs.target_distance, obs.body.max_speed, cap) if fixed is None else fixed
    predicted = obs.target_offset + scale(obs.target_velocity, lead)
    obs.mark(predicted, where=obs.target_visible)
    return predicted


def by_route(obs: Situation, offset: Floats) -> Floats:
    """Where the scenario's route leaves the straight line to the target, turn `offset` along the route."""
    if "route_point" not in obs.layout:
        return offset
    way = unit(obs.route_point)
    is_straight = dot(way, obs.target_direction) > ALIGNED
    return np.where(is_straight[:, None], offset, scale(way, length(offset)))


def follow(obs: Situation, aim: Floats, lead: float, slowing_radius: float) -> Floats:
    """The force towards a point on the way to the target. One nearer than `lead` means a bend, and so less speed."""
    obs.mark(aim, where=obs.target_visible)
    obs._aims = aim
    pace = np.maximum(length(aim) / np.minimum(lead, np.maximum(obs.target_distance, 1e-9)), SLOWEST)
    pace = np.minimum(np.minimum(pace, obs.target_distance / slowing_radius), 1)
    return towards(obs, scale(unit(aim), pace * obs.body.max_speed), None, obs.target_visible)


def _is_near(offset: Floats, radius: float | None) -> ArrayLike:
    return True if radius is None else length(offset) < radius


@parameters
class Seek(Steering):
    """Head for the target, or for `point`, at top speed."""

    max_force: MaxForce = None
    point: Point | None = None

    def get_steering(self, obs: Situation) -> Floats:
        offset, known = _goal(obs, self.point)
        return towards(obs, approach(obs, offset), self.max_force, known)


@parameters
class Flee(Steering):
    """Head away from the target, or from `point`, while it is within `panic_radius`."""

    panic_radius: PanicRadius = None
    max_force: MaxForce = None
    point: Point | None = None

    def get_steering(self, obs: Situation) -> Floats:
        offset, known = _goal(obs, self.point)
        active = np.logical_and(known, _is_near(offset, self.panic_radius))
        return towards(obs, -approach(obs, offset), self.max_force, active)


@parameters
class Arrive(Steering):
    """Seek, slowing down to stop on the spot, or at the edge of a crowd that has got there first.

    It goes to the target by the route, if there is one.
    """

    slowing_radius: SlowingRadius = 3.0
    max_force: MaxForce = None
    point: Point | None = None

    def get_steering(self, obs: Situation) -> Floats:
        offset, known = _goal(obs, self.point)
        obs.mark(offset, self.slowing_radius, known)
        must_wait = is_crowded_out(obs, self, offset)
        if self.point is None:
            offset, must_wait = by_route(obs, offset), must_wait & (length(obs.target_velocity) < 1e-6)
        return towards(obs, scale(approach(obs, offset, self.slowing_radius), ~must_wait), self.max_force, known)


@parameters
class Pursue(Steering):
    """Seek the target's predicted position, or with a slowing radius, arrive at it. A route leads round walls."""

    max_look_ahead: LookAhead = 1.0
    look_ahead: LookAhead | None = None  # fixed, in place of one that grows with distance
    slowing_radius: SlowingRadius | None = None
    max_force: MaxForce = None

    def get_steering(self, obs: Situation) -> Floats:
        predicted = predict(obs, self.max_look_ahead, self.look_ahead)
        if self.slowing_radius is not None:
            obs.mark(predicted, self.slowing_radius, obs.target_visible)
        desired = approach(obs, by_route(obs, predicted), self.slowing_radius)
        return towards(obs, desired, self.max_force, obs.target_visible)


@parameters
class FollowRoute(Steering):
    """Arrive at the target along the scenario's route, slowing down for its bends.

    In a scenario without a route, `otherwise` steers, or if that is left out, the way is straight.
    """

    lead: Annotated[PositiveFloat, Tune(0.3, 2.0)] = 1.0  # metres of straight way that allow top speed
    slowing_radius: SlowingRadius = 0.5
    otherwise: Steering | None = None

    def get_steering(self, obs: Situation) -> Floats:
        if self.otherwise is not None and "route_point" not in obs.layout:
            return obs.steer(self.otherwise)
        return follow(obs, obs.route_offset, self.lead, self.slowing_radius)


@parameters
class Evade(Steering):
    """Flee from the target's predicted position."""

    max_look_ahead: LookAhead = 0.5
    look_ahead: LookAhead | None = None
    panic_radius: PanicRadius = None
    max_force: MaxForce = None

    def get_steering(self, obs: Situation) -> Floats:
        predicted = predict(obs, self.max_look_ahead, self.look_ahead)
        active = obs.target_visible & _is_near(obs.target_offset, self.panic_radius)  # type: ignore[operator]
        return towards(obs, -approach(obs, predicted), self.max_force, active)


@parameters
class MatchVelocity(Steering):
    """Move as the target moves."""

    max_force: MaxForce = None

    def get_steering(self, obs: Situation) -> Floats:
        return towards(obs, obs.target_velocity, self.max_force, obs.target_visible)


def keep_station(obs: Situation, station: Floats, velocity: Floats, slowing_radius: float) -> Floats:
    """The velocity that arrives at a moving station and stays with it."""
    obs.mark(station, where=obs.target_visible)
    return limit(velocity + approach(obs, station, slowing_radius), obs.body.max_speed)


def facing_of_target(obs: Situation) -> Floats:
    """The way that it moves. A target that stands is taken to face away from the agent."""
    is_moving = length(obs.target_velocity) > 1e-6
    return np.where(is_moving[:, None], unit(obs.target_velocity), obs.target_direction)


@parameters
class OffsetPursuit(Steering):
    """Hold a place beside the target: `offset` is (ahead, left) along the target's motion."""

    offset: Point = (-2.0, 0.0)
    slowing_radius: SlowingRadius = 3.0
    max_force: MaxForce = None

    def get_steering(self, obs: Situation) -> Floats:
        station = obs.target_offset + rotate(np.array(self.offset), facing_of_target(obs))
        desired = keep_station(obs, station, obs.target_velocity, self.slowing_radius)
        return towards(obs, desired, self.max_force, obs.target_visible)


@parameters
class Interpose(Steering):
    """Stand between the target and `point`, or else the nearest neighbour, `share` of the way from the target."""

    point: Point | None = None
    share: Annotated[float, Tune(0.1, 0.9)] = 0.5
    slowing_radius: SlowingRadius = 3.0
    max_force: MaxForce = None

    def get_steering(self, obs: Situation) -> Floats:
        if self.point is None:
            other, velocity = obs.neighbour_offset[:, 0], obs.neighbour_velocity[:, 0]
            active = obs.target_visible & (obs.neighbour_radius[:, 0] > 0)
        else:
            other, velocity, active = obs.offset_to(self.point), np.zeros(2), obs.target_visible
        station = obs.target_offset + self.share * (other - obs.target_offset)
        motion = obs.target_velocity + self.share * (velocity - obs.target_velocity)
        return towards(obs, keep_station(obs, station, motion, self.slowing_radius), self.max_force, active)


@parameters
class Hide(Steering):
    """Go to the nearest place that has a neighbour between it and the target. With no neighbour, flee."""

    gap: Annotated[NonNegativeFloat, Tune(0.1, 2.0)] = 0.6
    slowing_radius: SlowingRadius = 3.0
    max_force: MaxForce = None

    def get_steering(self, obs: Situation) -> Floats:
        shade = unit(obs.neighbour_offset - obs.target_offset[:, None])
        places = obs.neighbour_offset + scale(shade, obs.neighbour_radius + obs.body.radius[:, None] + self.gap)
        distances = np.where(obs.neighbour_radius > 0, length(places), np.inf)
        best = distances.argmin(axis=1)
        hiding = keep_station(obs, pick(places, best), pick(obs.neighbour_velocity, best), self.slowing_radius)
        desired = np.where(np.isfinite(pick(distances, best))[:, None], hiding, -approach(obs, obs.target_offset))
        return towards(obs, desired, self.max_force, obs.target_visible)
