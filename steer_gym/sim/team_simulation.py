"""A batch of worlds with teams, in which the caller gives every agent's action."""

import dataclasses
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from steer_gym._errors import SteerGymError
from steer_gym.scenario import Scenario
from steer_gym.sim import step
from steer_gym.sim.agents import TRIAL_WORLDS, Agents
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scene import Snapshot
from steer_gym.sim.data.state import Outcome
from steer_gym.sim.episode import scenes
from steer_gym.sim.episode.hooks import Hooks, Outline
from steer_gym.sim.episode.task_state import TaskState
from steer_gym.sim.team_batch import TeamBatch


class TeamSimulation:
    """`teams` has each team's `Agents`, and `observations` their latest, which the next reset or step overwrites.

    An agent that has finished keeps its outcome, earns nothing more, and its actions are ignored.
    """

    def __init__(
        self,
        scenario: Scenario,
        size: int,
        max_steps: int | None = None,
        threads: int = 1,
        outlines: Mapping[str, Outline] | None = None,
    ) -> None:
        self.scenario = scenario
        self.teams: dict[str, Agents] = {}
        outlines = trial_outlines(scenario) if outlines is None else outlines
        for name in scenario.teams:
            beside = next(iter(self.teams.values()), None)
            self.teams[name] = Agents(scenario.of_team(name), size, max_steps, threads, outlines.get(name, {}), beside)
        self.rows = self.teams[scenario.team].rows
        self.observations = {name: np.zeros_like(team.new_observations()) for name, team in self.teams.items()}
        self.has_started = False
        self._batch = TeamBatch({name: team._batch for name, team in self.teams.items()})
        self._tasks: dict[str, Hooks] = {name: team._hooks for name, team in self.teams.items() if team._hooks}

    def reset(
        self, rows: Array | None = None, seeds: ArrayLike | None = None, origins: ArrayLike | None = None
    ) -> None:
        """As `Simulation.reset`."""
        rows, host = self.rows if rows is None else rows, self._batch.host
        if not len(rows):
            return
        with host.lock:
            if self._tasks and not self.has_started and len(rows) < len(self.rows):  # a task is shown every row
                self._batch.reset(np.setdiff1d(self.rows, rows))
            host.set_seeds(rows, seeds, origins)
            if seeds is None:
                host.next_seeds(rows)
            self._batch.reset(rows)
            if self._tasks:
                self._begin_tasks(rows)
            self._observe(rows)
            for name, hooks in self._tasks.items():
                team = self.teams[name]
                hooks.observe(team._state(hooks), team._mask(rows), team.stats["outcome"] == Outcome.RUNNING.value)
                hooks.write_blocks(self.observations[name])
            self.has_started = True

    def step(self, actions: Mapping[str, ArrayLike], rows: Array | None = None) -> None:
        """Advance by one step. Each team's actions have been through its `actions.decode`."""
        rows = self.rows if rows is None else rows
        with self._batch.host.lock:
            had_started, self.has_started = self.has_started, False  # only a reset can follow half a step
            for name, team in self.teams.items():
                team._batch.actions[:] = actions[name]
            has_moved = {
                name: (self.teams[name].stats["outcome"] == Outcome.RUNNING.value) & self.teams[name]._mask(rows)
                for name in self._tasks
            }
            self._batch.move(rows)
            self._observe(rows)
            states = {name: self._state(name, rows) for name in self._tasks}
            for name, hooks in self._tasks.items():
                hooks.score(states[name], has_moved[name])
            self._batch.judge(rows)
            for name, hooks in self._tasks.items():
                hooks.observe(self._state(name, rows), has_moved[name])
                hooks.write_blocks(self.observations[name])
            self.has_started = had_started

    def take_over(self, other: "TeamSimulation") -> None:
        """Go on with another simulation's episodes. Its scenario may differ in the sensors only."""
        self._batch.copy_from(other._batch)
        self._observe(self.rows)
        for name, hooks in self._tasks.items():
            hooks.take_over(other._tasks[name])
            hooks.write_blocks(self.observations[name])
        self.has_started = other.has_started

    def snapshot(self, row: int, name: str, number: int = 0) -> Snapshot:
        """A world, with one agent as the snapshot's `agent`."""
        if not self.has_started:
            raise SteerGymError("There is nothing to see before the first reset().")
        if not 0 <= row < len(self.rows):
            raise SteerGymError(f"There is no row {row} among {len(self.rows)} envs.")
        team, hooks = self.teams[name], self._tasks.get(name)
        batch = team._batch
        with self._batch.host.lock:
            marks = (
                hooks.marks(team._state(hooks), row * team.members + number) if hooks and "draw" in hooks.has else []
            )
            batch.cast_rays(row, number)
            snapshot = scenes.take_snapshot(
                batch.models, batch.scratch, batch.worlds, row, team.scenario, marks, number
            )
            members = [
                member
                for each, others in self._batch.batches.items()
                for member in scenes.members_of(each, others.worlds, row)
            ]
            return dataclasses.replace(snapshot, members=tuple(members), route=batch.route(row, number))

    def close(self) -> None:
        self._batch.close()
        for team in self.teams.values():
            team._batch.close()

    def _observe(self, rows: Array) -> None:
        for name, team in self.teams.items():
            team._batch.run(step.OBSERVE, rows, self.observations[name])

    def _state(self, name: str, rows: Array) -> TaskState:
        return self.teams[name]._state(self._tasks[name], self.observations[name] if rows is self.rows else None)

    def _begin_tasks(self, rows: Array) -> None:
        tasks = [(self.teams[name], hooks) for name, hooks in self._tasks.items()]
        self._observe(rows)  # which sets each agent's frame
        for team, hooks in tasks:
            hooks.clear(team._mask(rows))
        if any("start" in hooks.has for _, hooks in tasks):
            try:
                for team, hooks in tasks:
                    hooks.choose_starts(team._state(hooks), team._mask(rows))
                self._batch.reset(rows)  # again, so that the obstacles keep clear
                self._observe(rows)
            finally:
                for _, hooks in tasks:
                    hooks.forget_starts()
        for team, hooks in tasks:
            hooks.begin(team._state(hooks), team._mask(rows))


def trial_outlines(scenario: Scenario) -> dict[str, Outline]:
    """What each team's own task returns, found by playing one step with it."""
    if not any(team.task.type for team in scenario.teams.values()):
        return {}
    if "outlines" not in scenario.cache:
        trial = TeamSimulation(scenario, TRIAL_WORLDS, outlines={})
        trial.reset(seeds=scenario.seeds.validation + trial.rows)
        trial.step(dict.fromkeys(scenario.teams, 0.5 + 0.5j))
        scenario.cache["outlines"] = {name: hooks.outline for name, hooks in trial._tasks.items()}
    return scenario.cache["outlines"]
