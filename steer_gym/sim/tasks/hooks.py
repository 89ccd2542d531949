"""Running a user's task beside the compiled core.

A task's methods see the whole batch, even when only some rows have been reset. What they then do to the other
rows is undone, so that an episode never depends on when its neighbours start.
"""

import copy
import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from steer_gym._errors import SteerGymError
from steer_gym.scenario import Scenario
from steer_gym.scenario.task import Task, check_method_names, overrides
from steer_gym.sim.batch import Batch
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scene import TaskMark
from steer_gym.sim.data.state import Outcome
from steer_gym.sim.episode.measures import measure_clearances
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.sim.tasks.hook_results import Shapes, call, checked
from steer_gym.sim.tasks.task_state import TaskState

METHODS = ("start", "reset", "reward", "outcome", "metrics", "observe", "draw", "cost")
TaskShapes = dict[str, Shapes]  # what each method returns


class Hooks:
    """The task of one team. Masks and arrays have a row for each of its agents in each world."""

    def __init__(
        self, scenario: Scenario, team: int, layout: ObservationLayout, shapes: TaskShapes, batch: Batch
    ) -> None:
        """`team` is its number. What `shapes` lacks is learned from the first call."""
        self.task = _copy_of(scenario.own_task)
        check_method_names(self.task)
        self.scenario, self.layout = scenario, layout
        self.team: int = team
        self.shapes = dict(shapes)
        self.worlds = batch.worlds
        self.first = int(batch.largest.teams["first"][team])
        self.shape = len(self.worlds.agents), scenario.agents
        self.batch = math.prod(self.shape)
        self.own = np.s_[:, self.first : self.first + scenario.agents]  # of the worlds' arrays of agents
        self.obstacles = batch.largest.obstacles
        self.has = {method for method in METHODS if overrides(self.task, method)}
        self.terms = {name: np.zeros(self.batch) for name in shapes.get("reward", ())}  # of the last step
        self._batch = batch
        self._is_changed = np.zeros(self.batch, bool)  # since the blocks were last renewed
        self._term_sums = copy.deepcopy(self.terms)
        self._metric_sums = {name: np.zeros(self.batch) for name in shapes.get("metrics", ()) if name != "cost"}
        self._blocks = np.zeros((self.batch, layout.size - layout.built_in_size), np.float32)
        self._memories: dict[str, Array] = {}
        self._is_stale: dict[str, Array] = {}  # for each memory: the rows whose episodes have not used it yet

    @property
    def can_fail(self) -> bool:
        return "failure" in self.shapes.get("outcome", ())

    def clearances(self) -> Array:
        out = np.empty(self.shape)
        self._batch.call(measure_clearances, self.first, out)
        return out.reshape(-1)

    def drawn(self, name: str) -> Array:
        return self._batch.drawn(self.scenario, name).repeat(self.shape[1])

    def own_observations(self, everyones: Array) -> Array:
        """(worlds, agents, size)."""
        return everyones.reshape(self.shape[0], -1, everyones.shape[1])[*self.own, : self.layout.size]

    def clear(self, indices: Array) -> None:
        """Forget the last episodes of these worlds, before the task is first shown the new ones."""
        for sums in (*self.terms.values(), *self._term_sums.values(), *self._metric_sums.values()):
            sums.reshape(self.shape)[indices] = 0
        for flags in (self._is_changed, *self._is_stale.values()):
            flags.reshape(self.shape)[indices] = True

    def choose_starts(self, state: TaskState, indices: Array) -> None:
        """Leave the task's starts in the new worlds, for the next placing to use."""
        if "start" not in self.has:
            return
        is_new = self._mask(indices)
        with self._only(is_new):
            given = self._ask("start", state, is_new)
        self._check_inside(given, is_new)
        starts, mask = self.worlds.given_starts[self.own], is_new.reshape(self.shape)
        points = {key: array[is_new] @ [1, 1j] for key, array in given.items() if key != "heading"}
        for key, whose in (("position", "agent"), ("target_position", "target")):
            if key in given:
                starts[whose]["has_position"][mask], starts[whose]["position"][mask] = True, points[key]
        if "heading" in given:
            starts["agent"]["has_heading"][mask], starts["agent"]["heading"][mask] = True, given["heading"][is_new]
        if "velocity" in given:
            starts["velocity"][mask] = points["velocity"]

    def begin(self, state: TaskState, indices: Array) -> None:
        state._stream = METHODS.index("reset") << 40
        is_new = self._mask(indices)
        with self._only(is_new):
            call(self.task, "reset", state, np.flatnonzero(is_new))

    def score(self, state: TaskState, indices: Array) -> None:
        """Leave the task's reward, outcome and cost with the agents, for the core to judge."""
        agents = self.worlds.agents[self.own]
        has_moved = self._mask(indices)
        if self.worlds.agents.shape[1] > 1:  # or a world runs just as long as its agent plays
            has_moved &= self._is_playing()
        self._is_changed |= has_moved
        (idle,) = (~has_moved).nonzero()
        if "reward" in self.has:
            self.terms = self._ask("reward", state, has_moved)
            _accumulate(self._term_sums, self.terms, idle)
            if self.terms:
                agents["own_reward"] = functools.reduce(np.add, self.terms.values()).reshape(agents.shape)
        if "outcome" in self.has:
            for name, values in self._ask("outcome", state, has_moved).items():
                agents["has_failed" if name == "failure" else "has_succeeded"] = values.reshape(agents.shape)
        metrics = self._ask("metrics", state, has_moved) if "metrics" in self.has else {}
        metrics |= self._ask("cost", state, has_moved) if "cost" in self.has else {}
        if "cost" in metrics:  # it is summed, and not averaged
            agents["has_own_cost"], agents["own_cost"] = True, metrics.pop("cost").reshape(agents.shape)
        _accumulate(self._metric_sums, metrics, idle)

    def observe(self, state: TaskState, out: Array) -> None:
        """Write the task's blocks, renewed in the rows that have changed. Others that still play must not notice."""
        if "observe" not in self.has:
            return
        is_changed, self._is_changed = self._is_changed, np.zeros(self.batch, bool)
        changed = np.count_nonzero(is_changed)
        if changed:
            with nullcontext() if changed == self.batch else self._only(is_changed | ~self._is_playing()):
                blocks = self._ask("observe", state, is_changed)
            rows = slice(None) if changed == self.batch else is_changed
            for name in blocks if self._blocks.size else ():  # a trial has no room for them yet
                block, offset = self.layout.blocks[name], self.layout.built_in_size
                values = blocks[name].reshape(self.batch, -1, order="F")
                self._blocks[rows, block.start - offset : block.stop - offset] = values[rows]
        self.own_observations(out)[..., self.layout.built_in_size :] = self._blocks.reshape(
            *self.shape, self._blocks.shape[1]
        )

    def marks(self, state: TaskState, index: int) -> list[TaskMark]:
        if "draw" not in self.has:
            return []
        state._stream = METHODS.index("draw") << 40
        with self._only(np.zeros(self.batch, bool)):
            call(self.task, "draw", state)
        return state._marks_of(index * self.shape[1])

    def reward_terms(self) -> dict[str, Array]:
        """The last step's, by name."""
        return ({"failure": self._of_stats("reward_failure")} if self.can_fail else {}) | self.terms

    def metrics(self) -> dict[str, Array]:
        """The means so far, by name."""
        steps = np.maximum(self._of_stats("steps"), 1.0) if self._metric_sums else 1
        return {name: sums / steps for name, sums in self._metric_sums.items()}

    def episode_values(self) -> dict[str, Array]:
        """As `evaluation.columns` names them."""
        values = {"is_failure": self._of_stats("outcome") == Outcome.FAILURE} if self.can_fail else {}
        return values | {f"reward_{name}": sums for name, sums in self._term_sums.items()} | self.metrics()

    def recall(self, name: str, initial: ArrayLike) -> Array:
        start = np.asarray(initial)
        if start.ndim and len(start) != self.batch:
            raise ValueError(f"the memory '{name}' must start as a number or as (batch, ...), not as {start.shape}")
        if name not in self._memories:
            dtype = np.float64 if start.dtype.kind in "iu" and not start.ndim else start.dtype  # 0 means 0.0
            self._memories[name] = np.zeros((self.batch, *start.shape[1:]), dtype)
            self._is_stale[name] = np.ones(self.batch, bool)
        is_stale = self._is_stale[name]
        self._memories[name][is_stale] = start[is_stale] if start.ndim else start
        is_stale[:] = False
        return self._memories[name]

    def take_over(self, other: "Hooks") -> None:
        for name in ("task", "terms", "_term_sums", "_metric_sums", "_blocks", "_memories", "_is_stale"):
            setattr(self, name, getattr(other, name))

    def _check_inside(self, starts: dict[str, Array], is_new: Array) -> None:
        low, high = (self.worlds.params[corner][:, None] for corner in ("low", "high"))
        for key in starts.keys() & {"position", "target_position"} if self.scenario.world.walled else ():
            x, y = starts[key].T.reshape(2, len(self.worlds.agents), -1)
            is_inside = (low.real < x) & (x < high.real) & (low.imag < y) & (y < high.imag)
            if len(outside := starts[key][is_new & ~is_inside.reshape(-1)]):
                place = "({:g}, {:g})".format(*outside[0])
                raise SteerGymError(f"{type(self.task).__name__}.start: '{key}' is outside the arena, at {place}.")

    def _of_stats(self, field: str) -> Array:
        return self.worlds.stats[field][self.own].reshape(-1)

    def _is_playing(self) -> Array:
        return self._of_stats("outcome") == Outcome.RUNNING.value

    def _mask(self, indices: Array) -> Array:
        """For each agent: whether its world is among these."""
        mask = np.zeros(self.shape[0], bool)
        mask[indices] = True
        return mask if self.shape[1] == 1 else mask.repeat(self.shape[1])

    def _ask(self, method: str, state: TaskState, rows: Array) -> dict[str, Array]:
        state._stream = METHODS.index(method) << 40
        given = call(self.task, method, state)
        given = {method: given} if method == "cost" else given
        arrays = checked(self.task, method, given, self.batch, rows, self.shapes.get(method))
        if method not in self.shapes:
            self.shapes[method] = {key: array.shape[1:] for key, array in arrays.items()}
        return arrays

    @contextmanager
    def _only(self, may_change: Array) -> Iterator[None]:
        """Afterwards, put back the other rows of the memories, and of the task's attributes that have batch rows."""
        others = ~may_change
        stores = (vars(self.task), self._memories, self._is_stale)
        before = [{name: value.copy() for name, value in store.items() if self._has_rows(value)} for store in stores]
        yield
        for name in self._is_stale.keys() - before[2].keys():
            self._is_stale[name] |= others
        for store, saved in zip(stores, before, strict=True):
            for name, old in saved.items():
                new: Any = store.get(name)
                if self._has_rows(new) and new.shape == old.shape:
                    store[name] = np.where(others.reshape(-1, *[1] * (old.ndim - 1)), old, new)

    def _has_rows(self, value: Any) -> bool:
        return isinstance(value, np.ndarray) and value.shape[:1] == (self.batch,)


def _accumulate(sums: dict[str, Array], step_values: dict[str, Array], idle: Array) -> None:
    """The rows `idle` took no step, so their values are set to 0."""
    for name, values in step_values.items():
        values[idle] = 0
        if name in sums:
            sums[name] += values
        else:
            sums[name] = values.copy()


def _copy_of(task: Task | None) -> Task:
    assert task is not None
    try:
        return copy.deepcopy(task)
    except Exception as error:  # copying runs a user's code
        raise SteerGymError(f"Each env needs its own copy of {type(task).__name__}, but: {error}") from error
