"""A batch of worlds: the one way into the simulator."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal, NoReturn, Protocol

import numpy as np
from numpy.typing import ArrayLike

from steer_gym._errors import SteerGymError
from steer_gym.scenario import Scenario
from steer_gym.sim import step
from steer_gym.sim.agents import Agents, Observations
from steer_gym.sim.batch import Batch
from steer_gym.sim.building.features import each_team, features_of
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scene import Scene, Snapshot
from steer_gym.sim.data.state import Status
from steer_gym.sim.episode import scenes
from steer_gym.sim.episode.navigation import trace_route
from steer_gym.sim.no_room import no_room
from steer_gym.sim.phases import ANY, NoRoom, Plan
from steer_gym.sim.python_phases import PythonPhases
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.sim.tasks.hooks import Hooks, TaskShapes

NO_LIMIT = 2**62  # steps
TRIAL_WORLDS = 3  # neither 1 nor 2, so that no vector passes for a batch


class Opponent(Protocol):
    """Drives those agents of a team that the caller does not. `rows` are those of worlds."""

    policy: Any

    def restart(self, rows: Array) -> None: ...
    def act(self, rows: Array) -> None: ...


class Simulation(Agents):
    """Only `reset`, `step` and their like here change the state.

    As `Agents`, it stands for those that the caller drives. `teams` has every team, and `opponents` drive the others.
    `rows` is an int64 array of the worlds to act on, by default all. Their observations are written into `out`.
    An agent that has finished keeps its outcome, earns nothing more, and its actions are ignored.
    """

    def __init__(
        self,
        scenario: Scenario,
        size: int,
        max_steps: int | None = None,
        threads: int = 1,
        drives: Literal["first agent", "team", "everyone"] = "team",
        shapes_by_team: Mapping[str, TaskShapes] | None = None,
    ) -> None:
        """`max_steps` replaces the scenario's time limit; -1 means none, as in Gymnasium.

        A world ends once those whom the caller `drives` have finished. To drive everyone, set the other teams' actions.
        """
        _check_count("num_envs", size)
        _check_count("threads", threads)
        if max_steps not in (None, -1):
            _check_count("max_episode_steps", max_steps)
        self.max_steps = None if max_steps == -1 else int(max_steps or scenario.largest.max_steps)
        self.has_started = False
        self.opponents: dict[str, Opponent] = {}
        self._has = features_of(scenario)

        teams, shapes_by_team = (
            each_team(scenario),
            _shapes_by_team(scenario) if shapes_by_team is None else shapes_by_team,
        )
        layouts = [ObservationLayout(team, shapes_by_team.get(team.team, {}).get("observe", {})) for team in teams]
        given_steps = None if max_steps is None else self.max_steps or NO_LIMIT
        batch = Batch(scenario, layouts, int(size), given_steps, int(min(threads, size)))
        self.teams: dict[str, Agents] = {}
        for number, (team, layout) in enumerate(zip(teams, layouts, strict=True)):
            hooks = Hooks(team, number, layout, shapes_by_team.get(team.team, {}), batch) if team.task.type else None
            self.teams[team.team] = Agents(batch, team, layout, hooks, team.agents)
        self._python = PythonPhases(batch, self._has, [team._hooks for team in self.teams.values() if team._hooks])

        own = self.teams[scenario.team]
        super().__init__(batch, scenario, own.layout, own._hooks, 1 if drives == "first agent" else own.members)
        self._drives_all = self.members == batch.worlds.agents.shape[1]  # then the core writes straight into `out`
        if drives != "everyone":
            batch.worlds.params["first_player"], batch.worlds.params["players"] = self.first, self.members

    @cached_property
    def stats(self) -> Array:
        """Read-only EpisodeStats, one for each row, which follow the episodes as they run."""
        return self._readable(self._latest_records)

    @cached_property
    def _latest_records(self) -> Array:
        return np.ascontiguousarray(self._records())

    @property
    def policies(self) -> dict[str, Any]:
        """The opponents', by team."""
        return {name: opponent.policy for name, opponent in self.opponents.items()}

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
        rows, worlds = self.rows if rows is None else rows, self._batch.worlds
        if not len(rows):
            return
        with self._changing():
            if self._has.own_task and not self.has_started and len(rows) < self.size:  # a task is shown every row
                worlds.status[:] = Status.STARTING
                self._start.run(self.rows, self._batch.observations)
            origins = seeds if origins is None else origins
            if origins is not None:
                worlds.episode["origin"][rows], worlds.episode["number"][rows] = origins, 0
            if seeds is not None:
                worlds.episode["seed"][rows] = seeds
            worlds.status[rows] = int(Status.ENDED if seeds is None else Status.STARTING)
            self._run(self._start, rows, out)
            self.has_started = True
        for opponent in self.opponents.values():
            opponent.restart(rows)

    def rearrange(self, out: Observations, row: int, scene: Scene) -> None:
        """Start a world that has just been reset from a hand-placed scene, which has passed `check_scene`."""
        with self._changing():
            scenes.place(scene, self.scenario, self._batch.worlds, row)
            self._batch.worlds.status[row] = Status.STARTING
            self._run(self._start_from_scene, self.rows[row : row + 1], out)

    def step(self, actions: ArrayLike, out: Observations, rows: Array | None = None, autoreset: bool = False) -> None:
        """Advance by one step. `actions` has been through `self.actions.decode`.

        A world whose episode has ended is left alone or, with `autoreset`, starts its next episode.
        """
        rows, plan = self.rows if rows is None else rows, self._step_or_start if autoreset else self._step
        if not self._drives_all:
            return self._step_among_others(plan, actions, out, rows, autoreset)
        lock = self._batch.lock
        if not lock.acquire(False):  # `_changing` would cost a single env a third of its speed
            raise SteerGymError(lock.BUSY)
        try:
            self._actions[0 if type(actions) is complex else ...] = actions  # filling a slice is slow for one number
            plan.run(rows, out)
        except BaseException as error:
            self._abandon(error)
        finally:
            lock.release()

    def _step_among_others(
        self, plan: Plan, actions: ArrayLike, out: Observations, rows: Array, restarts: bool
    ) -> None:
        has_ended = self._batch.worlds.status[rows] == int(Status.ENDED)
        for opponent in self.opponents.values():
            opponent.act(rows[~has_ended])
        with self._changing():
            self.set_actions(actions)
            self._run(plan, rows, out)
        for opponent in self.opponents.values() if restarts and has_ended.any() else ():
            opponent.restart(rows[has_ended])

    def observe(self, out: Observations) -> None:
        with self._batch.lock:
            self._run(self._observe, self.rows, out)

    def take_over(self, other: "Simulation", out: Observations) -> None:
        """Go on with another simulation's episodes. `Batch.copy_from` says how its scenario may differ."""
        self._batch.copy_from(other._batch)
        for hooks, theirs in zip(self._python.tasks, other._python.tasks, strict=True):
            hooks.take_over(theirs)
        for name in self.opponents.keys() - {self.scenario.team}:
            self.policies[name].memory = other.policies[name].memory
        self.has_started = other.has_started
        self.observe(out)

    def drive_target(self, velocities: ArrayLike, batch: tuple[int, ...]) -> None:
        if self.scenario.target.motion != "external":
            raise SteerGymError('Driving the target needs target.motion = "external".')
        array = np.array(velocities, np.float64, order="C")
        if array.shape != (*batch, 2) or not (np.abs(array) < 1e100).all():
            raise SteerGymError(f"The target's velocity must be finite, with the shape {(*batch, 2)}.")
        self._batch.worlds.episode["target_command"] = array.view(complex)[..., 0]

    def check_scene(self, scene: Any) -> None:
        scenes.check_scene(scene, self.scenario.largest, self._batch.largest.groups)

    def snapshot(self, row: int, team: str | None = None) -> Snapshot:
        """A world, seen from the first agent of a team: by default the one in play."""
        if not self.has_started:
            raise SteerGymError("There is nothing to see before the first reset().")
        if not 0 <= row < self.size:
            raise SteerGymError(f"There is no row {row} among {self.size} envs.")
        batch, agents = self._batch, self if team is None else self.teams[team]
        with batch.lock:
            marks = self._python.marks(agents._hooks, row) if agents._hooks else []
            self._python.cast_rays(row, agents.first)
            snapshot = scenes.take_snapshot(batch.models, batch.scratch, batch.worlds, row, agents.first)
            points = batch.call(trace_route, row, agents.first) if agents.scenario.plans_routes else 0
            members = scenes.members_of(batch.worlds, row, list(self.scenario.teams))
            return dataclasses.replace(
                snapshot, marks=marks, members=members, route=batch.scratch.search.path[:points].copy()
            )

    def close(self) -> None:
        self._batch.close()

    # A plan is made when it is first used, so nothing is compiled that the caller never asks for.

    @cached_property
    def _start(self) -> Plan:
        return self._batch.plan(*step.on_reset(self._has, self._python))

    @cached_property
    def _start_from_scene(self) -> Plan:
        return self._batch.plan(*step.on_scene(self._has, self._python))

    @cached_property
    def _step(self) -> Plan:
        return self._batch.plan(*step.on_step(self._has, self._python, autoreset=False))

    @cached_property
    def _step_or_start(self) -> Plan:
        return self._batch.plan(*step.on_step(self._has, self._python, autoreset=True))

    @cached_property
    def _observe(self) -> Plan:
        return self._batch.plan((ANY, step.sensing(self._has)), (ANY, step.own_blocks(self._has, self._python)))

    @cached_property
    def _actions(self) -> Array:
        return self._batch.worlds.actions.reshape(-1)

    def _run(self, plan: Plan, rows: Array, out: Observations) -> None:
        if self._drives_all:
            return plan.run(rows, out)
        plan.run(rows, self._batch.observations)
        worlds: Any = slice(None) if rows is self.rows else rows
        out.reshape(self.size, self.members, -1)[worlds] = self._held_observations()[worlds]
        self._latest_records[:] = self._records()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._batch.lock:
            try:
                yield
            except BaseException as error:
                self._abandon(error)

    def _abandon(self, error: BaseException) -> NoReturn:
        """The work is half done, so only a reset can follow."""
        worlds = self._batch.worlds
        if isinstance(error, NoRoom):
            error = SteerGymError(no_room(self.scenario, worlds, int(np.argmax(worlds.status == Status.UNPLACED))))
        self.has_started = False
        worlds.status[:], worlds.given_starts[:] = Status.ENDED, 0
        raise error from error.__cause__


def _check_count(name: str, value: Any) -> None:
    if not (isinstance(value, int | np.integer) and value >= 1):
        raise SteerGymError(f"{name} must be a whole number from 1, not {value!r}.")


def _shapes_by_team(scenario: Scenario) -> dict[str, TaskShapes]:
    """What each team's own task returns, found by playing one step with it."""
    if not any(team.task.type for team in scenario.teams.values() or [scenario]):
        return {}
    if "shapes_by_team" not in scenario.cache:
        trial = Simulation(scenario, TRIAL_WORLDS, drives="everyone", shapes_by_team={})
        out = trial.new_observations()
        trial.reset(out, seeds=scenario.seeds.validation + trial.rows)
        for team in trial.teams.values():
            team.set_actions(0.5 + 0.5j)
        trial.step(np.full(len(out), 0.5 + 0.5j), out)
        scenario.cache["shapes_by_team"] = {hooks.scenario.team: hooks.shapes for hooks in trial._python.tasks}
    return scenario.cache["shapes_by_team"]


def task_shapes(scenario: Scenario) -> TaskShapes:
    """What the task of the team in play returns. A metric named cost is the step's cost, and so is left out."""
    shapes = dict(_shapes_by_team(scenario)[scenario.team]) if scenario.task.type else {}
    if "metrics" in shapes:
        shapes["metrics"] = {name: shape for name, shape in shapes["metrics"].items() if name != "cost"}
    return shapes


def share_task_shapes(scenario: Scenario, variant: Scenario) -> None:
    """Spare a variant with the same tasks the trial step, so that it can have a layout without being playable."""
    variant.cache["shapes_by_team"] = _shapes_by_team(scenario)


def layout_of(scenario: Scenario) -> ObservationLayout:
    return ObservationLayout(scenario, task_shapes(scenario).get("observe", {}))
