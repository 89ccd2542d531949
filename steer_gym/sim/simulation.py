"""A batch of worlds: how Python drives the compiled core when there are no teams."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from steer_gym._errors import SteerGymError
from steer_gym.scenario import Scenario
from steer_gym.sim import step
from steer_gym.sim.agents import TRIAL_WORLDS, Agents, Observations
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scene import Scene, Snapshot
from steer_gym.sim.data.state import Outcome
from steer_gym.sim.episode import scenes
from steer_gym.sim.episode.hooks import Hooks, Outline
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.sim.team_simulation import trial_outlines


class Simulation(Agents):
    """Worlds with one agent each. Only `reset`, `step` and their like here change the state.

    `rows` is an int64 array of the worlds to act on, by default all. Observations are written into `out`, which
    has a row for each agent of each world.
    """

    def __init__(
        self,
        scenario: Scenario,
        size: int,
        max_steps: int | None = None,
        threads: int = 1,
        outline: Outline | None = None,
    ) -> None:
        assert not scenario.teams, "`policies.opponents.open_simulation` serves every scenario"
        super().__init__(scenario, size, max_steps, threads, outline_of(scenario) if outline is None else outline)

    def reset(
        self,
        out: Observations,
        rows: Array | None = None,
        seeds: ArrayLike | None = None,
        origins: ArrayLike | None = None,
    ) -> None:
        """Start the episodes with these seeds. Without seeds, each world goes on to the next of its sequence.

        A sequence's seeds are hashed from its origin, which is the last seed given, unless `origins` says otherwise.
        """
        rows = self.rows if rows is None else rows
        if not len(rows):
            return
        with self._batch.lock:
            self._batch.set_seeds(rows, seeds, origins)
            command = step.RESET_NEXT if seeds is None else step.RESET_SEEDED
            if self._hooks is None:
                self._batch.run(command, rows, out)
            else:
                self._reset_with_task(self._hooks, command, rows, out)
            self.has_started = True

    def rearrange(self, out: Observations, row: int, scene: Scene) -> None:
        """Start a world that has just been reset from a hand-placed scene, which has passed `check_scene`."""
        with self._batch.lock:
            scenes.place(scene, self.scenario, self._batch.worlds, row)
            if self._hooks is None:
                self._batch.run(step.RESET_PLACED, self.rows[row : row + 1], out)
            else:
                self._reset_with_task(self._hooks, step.RESET_PLACED, self.rows[row : row + 1], out)

    def step(self, actions: ArrayLike, out: Observations, rows: Array | None = None, autoreset: bool = False) -> None:
        """Advance by one step. `actions` has been through `self.actions.decode`.

        A world whose episode has ended stays as it is or, with `autoreset`, starts its next episode.
        """
        batch = self._batch
        if not batch.lock.acquire(False):  # a `with` block would cost a single env a tenth of its speed
            raise SteerGymError(batch.lock.BUSY)
        try:
            batch.actions[0 if type(actions) is complex else ...] = actions  # filling a slice is slow for one number
            if self._hooks is None:
                batch.run(step.STEP_OR_RESET if autoreset else step.STEP, self.rows if rows is None else rows, out)
            else:
                self._step_with_task(self._hooks, self.rows if rows is None else rows, out, autoreset)
        except SteerGymError:
            self.has_started = False  # the step is half done, so only a reset can follow
            raise
        finally:
            batch.lock.release()

    def observe(self, out: Observations) -> None:
        with self._batch.lock:
            self._batch.run(step.OBSERVE, self.rows, out)
            if self._hooks is not None:
                self._hooks.write_blocks(out)

    def take_over(self, other: "Simulation", out: Observations) -> None:
        """Go on with another simulation's episodes. Its scenario may differ in the sensor only."""
        self._batch.copy_from(other._batch)
        if self._hooks is not None and other._hooks is not None:
            self._hooks.take_over(other._hooks)
        self.observe(out)

    def check_scene(self, scene: Any) -> None:
        scenes.check_scene(scene, self.scenario.largest, self._batch.largest_groups[0])

    def snapshot(self, row: int) -> Snapshot:
        if not self.has_started:
            raise SteerGymError("There is nothing to see before the first reset().")
        if not 0 <= row < self.size:
            raise SteerGymError(f"There is no row {row} among {self.size} envs.")
        batch, hooks = self._batch, self._hooks
        with batch.lock:
            marks = hooks.marks(self._state(hooks), row) if hooks and "draw" in hooks.has else []
            batch.run(step.OBSERVE, self.rows[row : row + 1], self.new_observations())
            snapshot = scenes.take_snapshot(batch.models, batch.scratch, batch.worlds, row, self.scenario, marks)
            return dataclasses.replace(snapshot, route=batch.route(row, 0))

    def close(self) -> None:
        self._batch.close()

    # A user's task has its say between the core's phases.

    def _step_with_task(self, hooks: Hooks, rows: Array, out: Observations, autoreset: bool) -> None:
        was_running = self.stats["outcome"] == Outcome.RUNNING.value
        is_changed = has_moved = was_running if rows is self.rows else was_running & self._mask(rows)
        self._batch.run(step.MOVE, rows, out)
        hooks.score(self._state(hooks, out if rows is self.rows else None), has_moved)
        self._batch.call(step.judge, rows)
        if autoreset and len(ended := rows[~was_running[rows]]):
            is_changed = has_moved | self._begin_with_task(hooks, step.RESET_NEXT, ended, out)
        hooks.observe(self._state(hooks, out if rows is self.rows else None), is_changed)
        hooks.write_blocks(out)

    def _reset_with_task(self, hooks: Hooks, command: int, rows: Array, out: Observations) -> None:
        if not self.has_started and len(rows) < self.size:  # the task is shown every row, so each needs a world
            self._batch.run(step.RESET_SEEDED, np.setdiff1d(self.rows, rows), self.new_observations())
            self.has_started = True
        is_new = self._begin_with_task(hooks, command, rows, out)
        is_running = self.stats["outcome"] == Outcome.RUNNING.value
        hooks.observe(self._state(hooks), is_new, is_running)
        hooks.write_blocks(out)

    def _begin_with_task(self, hooks: Hooks, command: int, rows: Array, out: Observations) -> Array:
        """Returns `rows` as a mask."""
        is_new = self._mask(rows)
        self._batch.run(command, rows, out)
        hooks.clear(is_new)
        if "start" in hooks.has and command != step.RESET_PLACED:
            try:
                hooks.choose_starts(self._state(hooks), is_new)
                self._batch.run(step.RESET_SEEDED, rows, out)  # again, so that the obstacles keep clear
            finally:
                hooks.forget_starts()
        hooks.begin(self._state(hooks), is_new)
        return is_new


def outline_of(scenario: Scenario) -> Outline:
    """What a user's task returns, found by playing one step with it."""
    if not scenario.task.type:
        return {}
    if scenario.teams:
        return trial_outlines(scenario)[scenario.team]
    if "outline" not in scenario.cache:
        trial = Simulation(scenario, TRIAL_WORLDS, outline={})
        out = trial.new_observations()
        trial.reset(out, seeds=scenario.seeds.validation + trial.rows)
        trial.step(np.full(len(out), 0.5 + 0.5j), out)
        assert trial._hooks is not None
        scenario.cache["outline"] = trial._hooks.outline
    return scenario.cache["outline"]


def share_outlines(scenario: Scenario, variant: Scenario) -> None:
    """Spare a variant with the same tasks the trial step, so that it can have a layout without being playable."""
    outline_of(scenario)
    variant.cache.update({key: scenario.cache[key] for key in ("outline", "outlines") if key in scenario.cache})


def layout_of(scenario: Scenario) -> ObservationLayout:
    return ObservationLayout(scenario, outline_of(scenario).get("observe", {}))


__all__ = ["Observations", "Simulation", "layout_of", "outline_of", "share_outlines"]
