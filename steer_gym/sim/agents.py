"""Some agents of one team in each world of a batch, and all that can be read of them."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steer_gym.scenario import Scenario
from steer_gym.scenario.draws import is_whole
from steer_gym.sim.batch import Batch, Copyable
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.state import REWARD_TERMS, EpisodeStats
from steer_gym.sim.maths.formulas import scramble
from steer_gym.sim.motion.actions import Actions
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.sim.tasks.hooks import Hooks

Observations = NDArray[np.float32]
_BYTES = np.dtype((np.void, EpisodeStats.dtype.itemsize))


class TrueState(Protocol):
    """What a policy is lent. Any may know its own body, a guard its place, and a privileged one consults the rest."""

    scenario: Scenario
    size: int
    first: int
    members: int

    def own_params(self) -> Array: ...
    def own_places(self) -> tuple[Array, Array, Array]: ...
    def consult(self, function: Callable[..., Any], *arguments: Any) -> None: ...


class Agents(Copyable):
    """The first `members` agents of the team that `scenario` has in play, in each of `size` worlds.

    `rows` numbers the worlds. Observations, actions and statistics have a row for each agent: world * members + agent.
    """

    def __init__(
        self, batch: Batch, scenario: Scenario, layout: ObservationLayout, hooks: Hooks | None, members: int
    ) -> None:
        self.scenario, self.layout, self.members = scenario, layout, members
        self.actions = Actions(scenario.agent)
        self.size = len(batch.worlds.agents)
        self.rows = np.arange(self.size, dtype=np.int64)
        self.has_extras = bool(hooks or scenario.randomize or scenario.task.goal_count > 1 or scenario.teams)
        self._batch, self._hooks = batch, hooks
        self._team = list(scenario.teams).index(scenario.team) if scenario.teams else 0
        self.first = int(batch.largest.teams["first"][self._team])  # their first number among all agents
        self._own = np.s_[:, self.first : self.first + members]
        self._draws = {name: is_whole(scenario, name) for name in scenario.randomize}

    @property
    def stats(self) -> Array:
        """Read-only EpisodeStats, one for each row."""
        return self._readable(np.ascontiguousarray(self._records()))

    def _records(self) -> Array:
        """(worlds, members) statistics as plain bytes, which NumPy copies all at once and not field by field."""
        return self._batch.worlds.stats.view(_BYTES)[self._own]

    @staticmethod
    def _readable(records: Array) -> Array:
        stats = records.reshape(-1).view(EpisodeStats.dtype)
        stats.flags.writeable = False
        return stats

    def own_params(self) -> Array:
        """(rows,) TeamParams: each agent's settings in its present episode, as they were drawn."""
        params = self._batch.worlds.teams[:, self._team, None]
        return np.broadcast_to(params, (self.size, self.members)).reshape(-1)

    def own_places(self) -> tuple[Array, Array, Array]:
        """(rows,) each agent's position and the x axis of its observation, as x + yj, and its episode's seed."""
        agents, seeds = self._batch.worlds.agents[self._own], self._batch.worlds.episode["seed"]
        return agents["position"].flatten(), agents["frame"].flatten(), seeds.repeat(self.members)

    def new_observations(self) -> Observations:
        return np.empty((self.size * self.members, self.layout.size), np.float32)

    def latest_observations(self) -> Observations:
        """A copy of those that the batch holds. It holds none if the caller drives every agent there is."""
        return self._held_observations().copy().reshape(-1, self.layout.size)

    def _held_observations(self) -> Observations:
        """(worlds, members, size)."""
        held = self._batch.observations
        return held.reshape(self.size, -1, held.shape[1])[*self._own, : self.layout.size]

    def set_actions(self, actions: ArrayLike) -> None:
        """For the next step. They have been through `self.actions.decode`."""
        self._batch.worlds.actions[self._own] = np.reshape(actions, (-1, self.members) if np.ndim(actions) else ())

    def agent_rows(self, rows: Array) -> Array:
        """The rows of all the agents of these worlds."""
        return (rows[:, None] * self.members + np.arange(self.members)).reshape(-1)

    def policy_seeds(self, rows: Array) -> Array:
        """For each of `agent_rows(rows)`: what starts its policy's random numbers in the present episode."""
        seeds = self._batch.worlds.episode["seed"][rows, None].astype(np.uint64)
        return (seeds ^ scramble(np.arange(self.first, self.first + self.members, dtype=np.uint64))).reshape(-1)

    def undriven_rows(self, rows: Array) -> Array:
        """Those of `agent_rows(rows)` that still play, and whose actions do not come from the caller."""
        params, numbers = self._batch.worlds.params[0], self.first + np.arange(self.members)
        is_undriven = (numbers < params["first_player"]) | (numbers >= params["first_player"] + params["players"])
        is_playing = self._batch.worlds.stats["outcome"][self._own][rows] == 0
        return self.agent_rows(rows)[(is_playing & is_undriven).reshape(-1)]

    def has_ended(self) -> Array:
        """(worlds,) bool: whether all of these agents have finished."""
        return np.asarray(self._batch.worlds.stats["outcome"][self._own].all(axis=1))

    def consult(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Lend the true state to a privileged policy's kernel: `function(models, worlds, scratch, *arguments)`."""
        with self._batch.lock:
            self._batch.call(function, *arguments)

    # Each of the next three gives (rows,) arrays, by name.

    def reward_terms(self) -> dict[str, Array]:
        """The terms of the last step's reward, without the `reward_` that `info` puts before their names."""
        stats = self.stats
        terms = {name: stats[f"reward_{name}"] for name in REWARD_TERMS}
        return terms | self._of_team(self._hooks.reward_terms()) if self._hooks else terms

    def extra_info(self) -> dict[str, Array]:
        """What `info` holds beyond EpisodeStats, as new arrays."""
        info = self._built_in_extras()
        if self.scenario.teams:
            info["agent_collisions"] = self.stats["agent_collisions"].copy()
        if self._hooks is None:
            return info
        terms = {f"reward_{name}": values.copy() for name, values in self._hooks.reward_terms().items()}
        return info | self._of_team(terms | self._hooks.metrics())

    def episode_values(self) -> dict[str, Array]:
        """The optional columns of results, for the episodes so far."""
        return self._built_in_extras() | (self._of_team(self._hooks.episode_values()) if self._hooks else {})

    def _of_team(self, columns: dict[str, Array]) -> dict[str, Array]:
        """These agents' rows of arrays that have a row for each agent of their team."""
        if self.members == self.scenario.agents:
            return columns
        return {name: each.reshape(self.size, -1)[:, : self.members].reshape(-1) for name, each in columns.items()}

    def _built_in_extras(self) -> dict[str, Array]:
        extras = {
            name: self._batch.drawn(self.scenario, name)
            .repeat(self.members)
            .astype(np.int64 if is_count else np.float64)
            for name, is_count in self._draws.items()
        }
        if self.scenario.task.goal_count > 1:
            extras["goals_reached"] = self.stats["goals_passed"] + self.stats["is_success"]
        return extras
