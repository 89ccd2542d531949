"""Behaviours for members of a team: keeping with team-mates, following a leader and surrounding a target."""

from functools import reduce
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat

from steer_gym.steering.base import Situation, Steering, Tune, parameters
from steer_gym.steering.targeting import (
    LookAhead,
    MaxForce,
    SlowingRadius,
    approach,
    by_route,
    facing_of_target,
    keep_station,
    predict,
    towards,
)
from steer_gym.steering.vectors import Floats, at_angle, cross, dot, left_of, length, rotate, scale

Within = Annotated[PositiveFloat | None, Tune(1.0, 6.0)]


def _mates_within(obs: Situation, distance: float | None) -> NDArray[np.bool_]:
    """(batch, mates)."""
    is_seen = obs.mate_visible > 0.5
    return is_seen if distance is None else is_seen & (length(obs.mate_offset) < distance)


def _mean(vectors: Floats, counted: NDArray[np.bool_]) -> Floats:
    """(batch, 2) of the (batch, mates, 2) vectors that count, or zero if none does."""
    return scale(vectors, counted).sum(axis=1) / np.maximum(counted.sum(axis=1), 1)[:, None]


@parameters
class Align(Steering):
    """Take the mean velocity of the team-mates in view, or of those within `distance`. Idle with none."""

    distance: Within = None
    max_force: MaxForce = None

    def get_steering(self, obs: Situation) -> Floats:
        counted = _mates_within(obs, self.distance)
        return towards(obs, _mean(obs.mate_velocity, counted), self.max_force, counted.any(axis=1))


@parameters
class Cohere(Steering):
    """A pull to the centre of the team-mates in view, or of those within `distance`. Idle with none.

    It grows linearly up to the top speed at `slowing_radius`. Unlike `Arrive` it never brakes, or a flock would stop.
    """

    distance: Within = None
    slowing_radius: SlowingRadius = 3.0

    def get_steering(self, obs: Situation) -> Floats:
        counted = _mates_within(obs, self.distance)
        centre = _mean(obs.mate_offset, counted)
        obs.mark(centre, where=counted.any(axis=1))
        return approach(obs, centre, self.slowing_radius)


@parameters
class FollowLeader(Steering):
    """Keep `distance` behind the target, and step aside while within `width` of the way that it will take next."""

    distance: Annotated[NonNegativeFloat, Tune(0.5, 4.0)] = 1.5
    width: Annotated[NonNegativeFloat, Tune(0.5, 3.0)] = 1.2  # metres to each side
    look_ahead: LookAhead = 2.0  # seconds of that way
    slowing_radius: SlowingRadius = 3.0
    max_force: MaxForce = None

    def get_steering(self, obs: Situation) -> Floats:
        facing = facing_of_target(obs)
        behind = obs.target_offset - self.distance * facing
        desired = keep_station(obs, behind, obs.target_velocity, self.slowing_radius)
        ahead, left = -dot(facing, obs.target_offset), -cross(facing, obs.target_offset)
        way = self.width + self.look_ahead * length(obs.target_velocity)
        is_in_the_way = (ahead > 0) & (ahead < way) & (np.abs(left) < self.width)
        aside = scale(left_of(facing), np.where(left < 0, -1, 1) * obs.body.max_speed)
        return towards(obs, np.where(is_in_the_way[:, None], aside, desired), self.max_force, obs.target_visible)


@parameters
class Surround(Steering):
    """Pursue the target, veering towards the wider gap in the ring that the team-mates make round it.

    The course turns by up to `max_angle` degrees, in proportion to the difference between the gaps on either side.
    The turn fades between twice `strike_distance` and that distance. With no team-mate in view, it is `Pursue`.
    """

    max_angle: Annotated[float, Field(ge=0, le=90), Tune(20.0, 90.0)] = 60.0
    strike_distance: Annotated[PositiveFloat, Tune(0.5, 5.0)] = 1.5
    max_look_ahead: LookAhead = 1.0
    max_force: MaxForce = None

    def get_steering(self, obs: Situation) -> Floats:
        aim = by_route(obs, predict(obs, self.max_look_ahead))
        fading = np.clip(obs.target_distance / self.strike_distance - 1, 0, 1)
        # To go anticlockwise round the target is to pass it on the right.
        turn = at_angle(-np.radians(self.max_angle) * _imbalance(obs) * fading)
        return towards(obs, approach(obs, rotate(aim, turn)), self.max_force, obs.target_visible)


def _imbalance(obs: Situation) -> Floats:
    """(batch,) as seen from the target, the angle to the next team-mate anticlockwise less that clockwise, in turns."""
    own, mates = -obs.target_offset[:, None], obs.mate_offset - obs.target_offset[:, None]
    turns = np.arctan2(cross(own, mates), dot(own, mates)) / (2 * np.pi)
    # Two in one line must not both take the same side, so the nearer one counts as slightly clockwise.
    turns += 1e-5 * np.sign(length(mates) - length(own))
    turns -= np.floor(turns)
    is_seen = obs.mate_visible > 0.5
    anticlockwise, clockwise = (reduce(np.minimum, np.where(is_seen, each, 1).T) for each in (turns, 1 - turns))
    return anticlockwise - clockwise
