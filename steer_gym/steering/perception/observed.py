"""One step's observations in real units, with each row's own body."""

from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steer_gym.scenario import Scenario
from steer_gym.sim.data.records import Array
from steer_gym.sim.sensing.layout import HOW_TO_GET, ObservationLayout
from steer_gym.steering.body import OwnBody, body_of, drawn_bodies
from steer_gym.steering.memory import Memory
from steer_gym.steering.perception.rays import SCANNER_FIELDS, Scanners, drawn_scanners, scanners_of
from steer_gym.steering.vectors import Floats, as_vectors, length, scale


def shared(array: NDArray[Any]) -> NDArray[Any]:
    """Read-only, as every behaviour of a policy gets the same array."""
    array.flags.writeable = False
    return array


def _by_name(bodies: Array) -> SimpleNamespace:
    return SimpleNamespace(**{name: shared(bodies[name].copy()) for name in OwnBody.fields})


class Observed:
    """Every block of the observation is a read-only attribute, such as `obs.velocity` (batch, 2)."""

    def __init__(
        self, observations: NDArray[Any], layout: ObservationLayout, scenario: Scenario, memory: Memory
    ) -> None:
        self.layout = layout
        settled = memory.constant("settled", lambda: scenario.settled)
        self.agent, self.dt = settled.agent, settled.world.step
        self.batch = len(observations)
        self._scenario = scenario
        self._observations = observations
        self._memory = memory
        self._playing = memory.playing

    def __getattr__(self, name: str) -> Floats:
        if name not in HOW_TO_GET and name not in vars(self).get("layout", ()):
            raise AttributeError(f"obs has no '{name}'. Its blocks are: {', '.join(self.layout.blocks)}")
        vars(self)[name] = block = shared(self._read(name))
        return block

    def _read(self, name: str) -> Floats:
        return self.layout.read(self._observations, name)

    @cached_property
    def body(self) -> SimpleNamespace:
        """Each row's own limits and step in this episode, as (batch,) attributes, such as `obs.body.radius`."""
        if self._memory.params is not None:
            return _by_name(self._bodies)
        return self._memory.constant("body", lambda: _by_name(self._bodies))

    @cached_property
    def _bodies(self) -> Array:
        """(batch,) OwnBody."""
        if self._memory.params is not None:
            return drawn_bodies(self._memory.params)
        return self._memory.constant("bodies", lambda: body_of(self._scenario).repeat(self.batch))

    @cached_property
    def _scanners(self) -> Scanners:
        if "ray_distance" not in self.layout:
            self.layout.read(self._observations, "ray_distance")  # says how to get rays
        if self._draws_scanner:
            return drawn_scanners(self._scenario, self._bodies, self._memory)
        return self._memory.constant("scanner", lambda: scanners_of(self.layout))

    @property
    def _draws_scanner(self) -> bool:
        is_known = self._memory.params is not None
        return is_known and any(name.startswith(SCANNER_FIELDS) for name in self._scenario.own_ranges)

    @cached_property
    def ray_points(self) -> Floats:
        """(batch, rays, 2) metres from the agent to where each ray ends. The scanner's mount is allowed for."""
        ends: Array = self._scanners.origins + self._scanners.directions * self.ray_distance
        return shared(as_vectors(ends))

    @cached_property
    def heading(self) -> Floats:
        """(batch, 2) where the agent faces."""
        if "heading" in self.layout:
            return self.__getattr__("heading")
        return self._memory.constant("ahead", lambda: shared(np.tile([1.0, 0.0], (self.batch, 1))))

    @cached_property
    def target_offset(self) -> Floats:
        """(batch, 2) metres from the agent to the target."""
        return shared(scale(self.target_direction, self.target_distance))

    @cached_property
    def route_offset(self) -> Floats:
        """(batch, 2) metres to the point to head for: on the route if the scenario has one, or else the target."""
        return self.route_point if "route_point" in self.layout else self.target_offset

    @cached_property
    def target_visible(self) -> NDArray[np.bool_]:
        if "target_visible" in self.layout:
            return shared(self.layout.read(self._observations, "target_visible") > 0.5)
        if self._scenario.target_kind in self._scenario.teams:  # once that team has gone, the blocks read 0
            return shared(length(self.target_direction) > 0)
        return shared(np.full(self.batch, "target_direction" in self.layout))

    @cached_property
    def ray_hit(self) -> NDArray[np.bool_]:
        """(batch, rays)."""
        return shared(self.ray_distance < self._scanners.ranges)

    @cached_property
    def steps(self) -> NDArray[np.int64]:
        """(batch,) steps since each row's episode began."""
        return self._memory.steps.astype(np.int64)
