"""The agents of a batch that share one vehicle, sensor and task, and all that can be read of them."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steer_gym._errors import SteerGymError
from steer_gym.scenario import Scenario
from steer_gym.scenario.draws import is_whole
from steer_gym.sim import step
from steer_gym.sim.batch import Batch
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.state import REWARD_TERMS
from steer_gym.sim.episode.hooks import Hooks, Outline
from steer_gym.sim.episode.task_state import TaskState
from steer_gym.sim.maths.formulas import combine
from steer_gym.sim.motion.actions import Actions
from steer_gym.sim.sensing.layout import ObservationLayout

NO_LIMIT = 2**62  # steps
TRIAL_WORLDS = 3  # neither 1 nor 2, so that no vector passes for a batch
Observations = NDArray[np.float32]


class TrueState(Protocol):
    """What a privileged policy is lent."""

    scenario: Scenario
    size: int
    members: int

    def own_params(self) -> Array: ...
    def consult(self, function: Callable[..., Any], *arguments: Any) -> None: ...


class Agents:
    """The lone agent of each of `size` worlds, or a team's `members` in each.

    `rows` numbers the worlds. Observations, actions and statistics have a row for each agent: world * members + agent.
    """

    def __init__(
        self,
        scenario: Scenario,
        size: int,
        max_steps: int | None,
        threads: int,
        outline: Outline,
        beside: "Agents | None" = None,
    ) -> None:
        """`max_steps` replaces the scenario's time limit; -1 means none, as in Gymnasium."""
        _check_count("num_envs", size)
        _check_count("threads", threads)
        if max_steps not in (None, -1):
            _check_count("max_episode_steps", max_steps)
        self.scenario = scenario
        self.size = int(size)
        self.max_steps = None if max_steps == -1 else int(max_steps or scenario.largest.max_steps)
        self.members = scenario.agents
        self.layout = ObservationLayout(scenario, outline.get("observe", {}))
        self.actions = Actions(scenario.agent)
        self.has_started = False
        self.has_extras = bool(
            scenario.task.type or scenario.randomize or scenario.task.goal_count > 1 or scenario.teams
        )
        given_steps = None if max_steps is None else self.max_steps or NO_LIMIT
        others = beside._batch if beside else None
        batch = Batch(scenario, self.layout, self.size, given_steps, int(min(threads, size)), others)
        self._batch: Batch = batch
        self._is_whole = [is_whole(scenario, name) for name in scenario.randomize]
        self._hooks = None
        if scenario.task.type:
            self._hooks = Hooks(scenario, self.layout, outline, batch.worlds, batch.clearances)
        self.rows = np.arange(self.size, dtype=np.int64)

    @property
    def stats(self) -> Array:
        """Read-only EpisodeStats, one for each row, which follow the episodes as they run."""
        return self._batch.stats

    def own_params(self) -> Array:
        """(rows,) Params: each agent's settings in its present episode, as they were drawn."""
        params = self._batch.worlds.params
        return np.broadcast_to(params[:, None], (self.size, self.members)).reshape(-1)

    def new_observations(self) -> Observations:
        return np.empty((len(self._batch.actions), self.layout.size), np.float32)

    def agent_rows(self, rows: Array) -> Array:
        """The rows of all the agents of these worlds."""
        return (rows[:, None] * self.members + np.arange(self.members)).reshape(-1)

    def policy_seeds(self, rows: Array) -> Array:
        """For each of `agent_rows(rows)`: what starts its policy's random numbers in the present episode."""
        agent_rows = self.agent_rows(rows)
        seeds = self.stats["seed"][agent_rows]
        if not self.scenario.teams:
            return seeds
        numbers = agent_rows % self.members + self._batch.worlds.params["team"]["first"][0]
        return combine(seeds.astype(np.uint64), numbers.astype(np.uint64))

    def has_ended(self) -> Array:
        """(worlds,) bool: whether all of these agents have finished."""
        return (self.stats["outcome"] != 0).reshape(self.size, -1).all(axis=1)

    def drive_target(self, velocities: ArrayLike, batch: tuple[int, ...]) -> None:
        if self.scenario.target.motion != "external":
            raise SteerGymError('Driving the target needs target.motion = "external".')
        array = np.array(velocities, np.float64, order="C")
        if array.shape != (*batch, 2) or not (np.abs(array) < 1e100).all():
            raise SteerGymError(f"The target's velocity must be finite, with the shape {(*batch, 2)}.")
        self._batch.worlds.episode["target_command"] = array.view(complex)[..., 0]

    def consult(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Lend the true state to a privileged policy's kernel: `function(models, worlds, scratch, *arguments)`."""
        with self._batch.lock:
            self._batch.call(function, *arguments)

    # Each of the next three gives (rows,) arrays, by name.

    def reward_terms(self) -> dict[str, Array]:
        """The terms of the last step's reward, without the `reward_` that `info` puts before their names."""
        terms = {name: self.stats[f"reward_{name}"] for name in REWARD_TERMS}
        return terms | self._hooks.reward_terms() if self._hooks else terms

    def extra_info(self) -> dict[str, Array]:
        """What `info` holds beyond EpisodeStats, as new arrays."""
        info = self._built_in_extras()
        if self.scenario.teams:
            info["agent_collisions"] = self.stats["agent_collisions"].copy()
        if self._hooks is None:
            return info
        terms = {f"reward_{name}": values.copy() for name, values in self._hooks.reward_terms().items()}
        return info | terms | self._hooks.metrics()

    def episode_values(self) -> dict[str, Array]:
        """The optional columns of results, for the episodes so far."""
        return self._built_in_extras() | (self._hooks.episode_values() if self._hooks else {})

    def _built_in_extras(self) -> dict[str, Array]:
        extras = self._draws()
        if self.scenario.task.goal_count > 1:
            extras["goals_reached"] = self.stats["goals_passed"] + self.stats["is_success"]
        return extras

    def _draws(self) -> dict[str, Array]:
        fields = zip(
            self.scenario.randomize,
            self._batch.worlds.drawn.T.repeat(self.members, axis=1),
            self._is_whole,
            strict=True,
        )
        return {name: values.astype(np.int64 if is_whole else np.float64) for name, values, is_whole in fields}

    def _state(self, hooks: Hooks, observations: Observations | None = None) -> TaskState:
        """Without `observations` of the whole batch, they are made only if the task asks for its rays."""

        def observe() -> Array:
            if observations is not None:
                return observations
            out = self.new_observations()
            self._batch.run(step.OBSERVE, self.rows, out)
            return out

        return TaskState(hooks, observe)

    def _mask(self, rows: Array) -> Array:
        """For each agent: whether its world is among `rows`."""
        mask = np.zeros((self.size, self.members), bool)
        mask[rows] = True
        return mask.reshape(-1)


def _check_count(name: str, value: Any) -> None:
    if not (isinstance(value, int | np.integer) and value >= 1):
        raise SteerGymError(f"{name} must be a whole number from 1, not {value!r}.")
