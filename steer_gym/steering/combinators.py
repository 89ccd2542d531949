"""Behaviours made of other behaviours. All children run on every step, so their memory stays current."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from steer_gym._errors import suggest
from steer_gym.steering.base import Situation, Steering, Tune, parameters
from steer_gym.steering.vectors import Floats, as_complex, as_vectors, length, limit, scale, unit

CONDITIONS = ("target-visible", "target-within", "obstacle-within")


@parameters
class Combinator(Steering):
    behaviours: Annotated[tuple[Steering, ...], Field(min_length=1)]
    weights: tuple[float, ...] = ()  # 1 each by default

    only_combines: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.weights and len(self.weights) != len(self.behaviours):
            raise ValueError(f"there are {len(self.behaviours)} behaviours but {len(self.weights)} weights")

    def weighted_forces(self, obs: Situation) -> list[Floats]:
        weights = self.weights or (1.0,) * len(self.behaviours)
        forces = zip(weights, map(obs.steer, self.behaviours), strict=True)
        return [force if weight == 1 else weight * force for weight, force in forces]  # a plan survives no arithmetic


@parameters
class Blend(Combinator):
    """The weighted forces' sum, divided by the number of behaviours, idle ones included."""

    def get_steering(self, obs: Situation) -> Floats:
        return sum(self.weighted_forces(obs), np.zeros(2)) / len(self.behaviours)


@parameters
class Priority(Combinator):
    """The first weighted force that exceeds `threshold`, or else the last."""

    threshold: Annotated[NonNegativeFloat, Tune(0.0, 2.0)] = 0.01

    def get_steering(self, obs: Situation) -> Floats:
        *urgent, chosen = self.weighted_forces(obs)
        for force in reversed(urgent):
            chosen = np.where((length(force) > self.threshold)[:, None], force, chosen)
        return chosen


@parameters
class Budget(Combinator):
    """Add the weighted forces in order, until their lengths have used up `max_force`."""

    max_force: Annotated[PositiveFloat, Tune(0.3, 6.0)] = 3.0

    def get_steering(self, obs: Situation) -> Floats:
        total, left = np.zeros((obs.batch, 2)), np.full(obs.batch, self.max_force)
        for force in self.weighted_forces(obs):
            total += limit(force, left)
            left = np.maximum(left - length(force), 0)
        return total


@parameters
class Switch(Steering):
    """`then` while a condition holds and for `hold` seconds after, else `otherwise`.

    While it holds, `then` takes a target that has gone out of sight to stand where it was last seen.
    In Python, `when` may also be a function from the Situation to (batch,) booleans.
    """

    when: str | Callable[[Situation], Any]
    then: Steering
    otherwise: Steering
    distance: Annotated[PositiveFloat, Tune(0.5, 12.0)] = 3.0
    hold: Annotated[NonNegativeFloat, Tune(0.0, 3.0)] = 0.0

    only_combines: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if isinstance(self.when, str) and self.when not in CONDITIONS:
            raise ValueError(f"when: unknown value '{self.when}'. {suggest(self.when, CONDITIONS)}")

    def get_steering(self, obs: Situation) -> Floats:
        since = obs.memory(self, np.inf)
        since[:] = np.where(self._holds(obs), 0.0, since + obs.body.dt)
        remembers = self.hold > 0 and "target_visible" in obs.layout
        then = self._steer_by_sighting(obs) if remembers else obs.steer(self.then)
        return np.where((since <= self.hold + 1e-9)[:, None], then, obs.steer(self.otherwise))

    def _steer_by_sighting(self, obs: Situation) -> Floats:
        offset, has_seen = obs.memory(self, np.zeros((obs.batch, 2)), "offset"), obs.memory(self, 0.0, "has seen")
        carried = as_vectors(as_complex(offset) * obs._odometry["rotation"] - obs._odometry["travel"])
        offset[:] = np.where(obs.target_visible[:, None], obs.target_offset, scale(carried, has_seen))
        has_seen[obs.target_visible] = 1
        recalled = {
            "offset": offset.copy(),
            "direction": unit(offset),
            "distance": length(offset),
            "visible": has_seen > 0,
        }
        sensed = {f"target_{name}": getattr(obs, f"target_{name}") for name in recalled}
        vars(obs).update(zip(sensed, recalled.values(), strict=True))
        force = obs.steer(self.then)
        vars(obs).update(sensed)
        return force

    def _holds(self, obs: Situation) -> Any:
        if callable(self.when):
            return self.when(obs)
        if self.when == "obstacle-within":
            return (obs.ray_hit & (obs.ray_distance < self.distance)).any(axis=1)
        is_near = self.when == "target-visible" or obs.target_distance < self.distance
        return obs.target_visible & is_near
