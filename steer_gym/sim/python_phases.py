"""The phases that run in Python: choosing a generated map, and calling the users' tasks.

Each is given the `indices` of the worlds that it applies to, and the observations of every agent of the batch.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from steer_gym.sim import step
from steer_gym.sim.batch import Batch, Copyable
from steer_gym.sim.building.features import Features
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scene import TaskMark
from steer_gym.sim.phases import ANY, Plan
from steer_gym.sim.tasks.hooks import Hooks
from steer_gym.sim.tasks.task_state import TaskState


class PythonPhases(Copyable):
    def __init__(self, batch: Batch, has: Features, tasks: Sequence[Hooks]) -> None:
        self.tasks = tasks
        self._batch, self._has = batch, has

    def choose_maps(self, indices: Array, out: Array) -> None:
        self._batch.choose_maps(indices)

    def score_tasks(self, indices: Array, out: Array) -> None:
        for hooks in self.tasks:
            hooks.score(self._state(hooks, indices, out), indices)

    def clear_tasks(self, indices: Array, out: Array) -> None:
        for hooks in self.tasks:
            hooks.clear(indices)

    def ask_for_starts(self, indices: Array, out: Array) -> None:
        for hooks in self.tasks:
            hooks.choose_starts(self._state(hooks, indices, out), indices)

    def begin_tasks(self, indices: Array, out: Array) -> None:
        for hooks in self.tasks:
            if "reset" in hooks.has:
                hooks.begin(self._state(hooks, indices, out), indices)

    def observe_tasks(self, indices: Array, out: Array) -> None:
        for hooks in self.tasks:
            hooks.observe(self._state(hooks, indices, out), out)

    def marks(self, hooks: Hooks, index: int) -> list[TaskMark]:
        """What a task draws for its team's first agent in one world."""
        return hooks.marks(self._state(hooks, np.zeros(0, np.int64), self._batch.observations), index)

    def cast_rays(self, index: int, number: int) -> None:
        """Leave one agent's hits in the batch's scratch."""
        skips = self._batch.worlds.agents["skips_observing"][index]
        skips[:] = np.arange(len(skips)) != number
        try:
            self._sense.run(np.array([index], np.int64), self._batch.observations)
        finally:
            skips[:] = False

    @cached_property
    def _sense(self) -> Plan:
        return self._batch.plan((ANY, step.sensing(self._has)))

    def _state(self, hooks: Hooks, observed: Array, out: Array) -> TaskState:
        """A task is shown every world. Those that `out` lacks are observed only if it asks for their rays."""

        def observations() -> Array:
            self._sense.run(np.setdiff1d(np.arange(len(self._batch.worlds.agents)), observed), out)
            return hooks.own_observations(out).reshape(hooks.batch, -1)

        return TaskState(hooks, observations)
