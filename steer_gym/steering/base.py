"""What a behaviour is, and what it is given."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, dataclass_transform

import numpy as np
import pydantic
from numpy.typing import ArrayLike, NDArray

from steer_gym._errors import SteerGymError
from steer_gym.render.marks import Force, Mark, Ring, Spot
from steer_gym.scenario import Scenario
from steer_gym.sim.agents import TrueState
from steer_gym.sim.data.records import Array
from steer_gym.sim.sensing.layout import MissingBlock, ObservationLayout
from steer_gym.steering.memory import Constant, Memory
from steer_gym.steering.perception.estimation import RayEstimates, estimate
from steer_gym.steering.perception.hunted import hide_target, hunts_a_team
from steer_gym.steering.perception.observed import Observed
from steer_gym.steering.perception.obstacles import ScanArrays, scan_of
from steer_gym.steering.perception.odometry import update_odometry
from steer_gym.steering.planned import Planned
from steer_gym.steering.vectors import Floats, as_vectors, unrotate

Class = TypeVar("Class", bound=type)
ESTIMATED = ("ray_normal", "ray_velocity")  # where the sensor does not give them


class Steering(ABC):
    """A behaviour. It holds only parameters; what changes during an episode goes in `obs.memory`."""

    @abstractmethod
    def get_steering(self, obs: "Situation") -> Floats:
        """(batch, 2) steering force in the observation's frame: the wanted change of velocity, in m/s."""


@dataclass(frozen=True)
class Tune:
    """Marks a parameter for `steer-gym tune` and the inspector: `Annotated[float, Tune(0.5, 4.0)]`."""

    low: float
    high: float


@dataclass_transform(frozen_default=True, eq_default=False)
def parameters(cls: Class) -> Class:
    """Make a behaviour's annotated fields its frozen, validated parameters."""
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True)
    return pydantic.dataclasses.dataclass(cls, frozen=True, eq=False, config=config)  # type: ignore[return-value]


def name_of(cls: type) -> str:
    """`AvoidObstacles` is `avoid-obstacles` in files and overlays."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", cls.__name__).lower()


class Situation(Observed):
    """One step of a batch, as a behaviour sees it.

    Every block of the observation is a read-only attribute in real units, such as `obs.velocity`
    (batch, 2) or `obs.ray_distance` (batch, rays). `agent` holds the scenario's vehicle, `dt` its step, and
    `body` each row's own limits and step, which `[randomize]` may have drawn.
    The rays' normals and velocities are estimated if the sensor lacks them. An agent that is to be caught is in the
    target's blocks only.
    """

    def __init__(
        self,
        observations: NDArray[Any],
        layout: ObservationLayout,
        scenario: Scenario,
        memory: Memory,
        marks: list[Mark] | None,
        simulation: TrueState | None,
    ) -> None:
        super().__init__(observations, layout, scenario, memory)
        self._marks = marks
        self._aims: Floats | None = None  # (batch, 2): the points on a way that the last behaviour made for
        self._simulation = simulation  # lent to privileged policies only

    def _read(self, name: str) -> Floats:
        if name in ESTIMATED and name not in self.layout and "ray_distance" in self.layout:
            return as_vectors(getattr(self._estimate, name))
        block = super()._read(name)
        if hunts_a_team(self._scenario):
            hide_target(self, name, block)
        return block

    @cached_property
    def _odometry(self) -> Array:
        return update_odometry(self)

    @cached_property
    def _estimate(self) -> RayEstimates:
        return estimate(self, self._odometry)

    def _scan(self, assume_still: bool = False) -> ScanArrays:
        """The rays for a kernel that finds obstacles."""
        is_complete = "ray_normal" in self.layout and (assume_still or "ray_velocity" in self.layout)
        return scan_of(self, None if is_complete else self._estimate, assume_still)

    def _ray_vectors(self, name: str) -> Array:
        """`ray_normal` or `ray_velocity` as (batch, rays) x + yj."""
        if name not in self.layout:
            return getattr(self._estimate, name)
        block = self.layout.blocks[name]
        vectors = np.empty((self.batch, block.shape[0]), complex)
        vectors.real, vectors.imag = np.hsplit(self._observations[:, block.start : block.stop], 2)
        return vectors if block.scale == 1 else vectors * block.scale

    def _constant(self, owner: object, make: Callable[[], Constant]) -> Constant:
        """A behaviour's settings for its kernel, made once."""
        return self._memory.constant((self._memory.number_of(owner), Situation), make)

    def _storage(self, owner: object, dtype: np.dtype[Any], *shape: int) -> Array:
        """A behaviour's (batch, *shape) records for its kernel, which clears a row as its episode starts."""
        return self._memory.storage((self._memory.number_of(owner), dtype), dtype, *shape)

    def offset_to(self, point: ArrayLike) -> Floats:
        """(batch, 2) metres from the agent to a point given in the world's frame."""
        return unrotate(np.asarray(point, float) - self.position, self.orientation)

    def memory(self, owner: object, initial: ArrayLike, name: str = "") -> NDArray[Any]:
        """An array to change in place. A row holds `initial`, a number or (batch, ...), as its episode starts."""
        return self._memory.recall((self._memory.number_of(owner), name), initial)

    def random(self) -> Floats:
        """(batch,) new numbers in [0, 1), each from its own row's episode seed."""
        return self._memory.random()

    def steer(self, behaviour: Steering) -> Floats:
        """Ask another behaviour for its force, as a combinator does."""
        name = name_of(type(behaviour))
        try:
            force = behaviour.get_steering(self)
        except MissingBlock as error:
            raise SteerGymError(f"The behaviour {name} cannot run here: {error}.") from None
        if not isinstance(force, Planned):
            force = np.asarray(force, np.float64)
        if force.shape != (self.batch, 2):
            raise SteerGymError(f"{name} must return the shape (batch, 2), here {(self.batch, 2)}, not {force.shape}.")
        if not np.isfinite(force).all():
            raise SteerGymError(f"{name} must return finite numbers, but gave NaN or infinity.")
        if self._marks is not None and not getattr(behaviour, "only_combines", False):
            self._marks.append(Force(name, complex(*force[0])))
        return force

    def mark(self, offset: Floats, radius: float | None = None, where: ArrayLike = True) -> None:
        """In the overlay, draw a cross at a (batch, 2) offset, or with a radius, a circle."""
        if self._marks is not None and np.ravel(where)[0]:
            centre = complex(*offset[0])
            self._marks.append(Spot(centre) if radius is None else Ring(centre, radius))
