"""The protocol that every policy follows."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steer_gym._errors import SteerGymError
from steer_gym.render.marks import Mark
from steer_gym.scenario import Scenario
from steer_gym.sim.agents import TrueState
from steer_gym.sim.maths.formulas import episode_seed
from steer_gym.sim.motion.actions import Actions
from steer_gym.sim.simulation import layout_of
from steer_gym.steering.body import drawn_ranges
from steer_gym.steering.memory import Memory


def marked(name: str, is_privileged: bool) -> str:
    """A policy's name as it is shown: one that reads the true state says so wherever it appears."""
    return f"{name} (privileged)" if is_privileged else name


class Policy(ABC):
    """What `load_policy` returns. Its public parts are `predict` and `privileged`."""

    privileged = False  # whether it reads the true state, not just the observation
    is_batched = True  # whether it can play several episodes at once
    plans_for_body = False  # whether it must know each episode's own body
    fits_any_sensor = False  # whether it can be made anew for other rays and channels, or with a route
    knows_level = False  # whether it is told the map and its own place
    given: tuple[str, ...] = ()  # what it had beyond its observation, in short phrases
    training_seconds: float | None = None  # of CPU time

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.layout = layout_of(scenario)
        self.actions = Actions(scenario.agent)
        self.agent = scenario.settled.agent  # with the fields that are drawn from a range of one value
        self.seed = 0
        self.simulation: TrueState | None = None  # lent to privileged policies only
        self._drawn = [name for name, (low, high) in drawn_ranges(scenario).items() if low < high]
        self._watched: TrueState | None = None  # where each row's drawn body is read
        self.marks: list[Mark] | None = None  # a list asks for the first row's overlay
        self.open(0)

    def predict(
        self,
        observation: ArrayLike,
        state: Any = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        """Stable-Baselines3's signature, for one observation or a batch.

        The policy keeps its own memory, so `state` is unused. Rows marked in `episode_start` forget theirs.
        """
        if isinstance(observation, tuple) and observation and isinstance(observation[-1], dict):
            raise SteerGymError("Give predict the observation alone. reset and step return it first, with an info.")
        given = np.asarray(observation, np.float32)
        if given.ndim not in (1, 2) or given.shape[-1] != self.layout.size:
            raise SteerGymError(
                f"Expected observations of {self.layout.size} numbers, but got the shape {given.shape}."
            )
        batch = given.reshape(-1, self.layout.size)
        if not np.isfinite(batch).all():
            row, place = np.argwhere(~np.isfinite(batch))[0]
            block = next(name for name, each in self.layout.blocks.items() if each.start <= place < each.stop)
            where = f" in row {row}" if given.ndim == 2 else ""
            raise SteerGymError(f"The observation{where} holds NaN or infinity, in {block}.")
        if self.plans_for_body and self._drawn and self._watched is None:
            raise self._body_unknown()
        if len(batch) != len(self._episodes):
            self.open(len(batch))
            episode_start = True
        if episode_start is not None:
            rows = np.flatnonzero(np.broadcast_to(episode_start, len(batch)))
            origins = np.full(len(rows), self.seed % 2**64, np.uint64)
            self.memory.restart(rows, episode_seed(origins, rows.astype(np.uint64), self._episodes[rows]))
            self._episodes[rows] += np.uint64(1)
        actions = self.act(batch)
        return (actions if given.ndim == 2 else actions[0]), None

    def open(self, size: int) -> None:
        """Forget everything, and expect batches of this size."""
        self.memory = Memory(size)
        self._episodes = np.zeros(size, np.uint64)  # how many each row has begun

    def keep(self, rows: NDArray[np.intp]) -> None:
        """Go on with a batch of these rows, in this order, each with its memory."""
        self.memory.keep(rows)
        self._episodes = self._episodes[rows]

    def watch(self, simulation: TrueState) -> None:
        self.simulation = simulation if self.privileged else None
        self._watched = simulation if self._drawn else None

    @property
    def needs_whole_batch(self) -> bool:
        """Whether its rows must be those of the simulation that it watches."""
        return self.privileged or self.knows_level or bool(self._drawn)

    def act(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        if self._watched is not None:
            params = self._watched.own_params()
            self.memory.params = params if len(params) == len(observations) else None
            if self.plans_for_body and self.memory.params is None:
                raise self._body_unknown()
        if self.marks is not None:
            self.marks = []
        actions = self._choose(observations)
        self.memory.end_step()
        return actions

    def _body_unknown(self) -> SteerGymError:
        names = ", ".join(self._drawn)
        return SteerGymError(
            f"This scenario draws {names} for each episode, and this policy plans for its own body: "
            "load it with the very env whose observations it gets, or with a scenario that has randomize = []."
        )

    @abstractmethod
    def _choose(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        """(batch, 2) or (batch,) actions."""

    @abstractmethod
    def for_scenario(self, scenario: Scenario) -> "Policy":
        """A fresh policy that acts the same way in `scenario`."""


class RandomPolicy(Policy):
    fits_any_sensor = True

    def _choose(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        if self.actions.is_discrete:
            return (self.memory.random() * len(self.actions.table)).astype(np.int64)
        return (2 * np.stack([self.memory.random(), self.memory.random()], axis=-1) - 1).astype(np.float32)

    def for_scenario(self, scenario: Scenario) -> Policy:
        return RandomPolicy(scenario)
