"""The arrays of a batch of worlds, and the commands that the compiled core applies to them."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from steer_gym._errors import SteerGymError
from steer_gym.scenario import Scenario
from steer_gym.sim import step
from steer_gym.sim.building.model import build_model, is_arena_drawn, layout_fields, navigates, with_own_walls
from steer_gym.sim.building.params import build_params
from steer_gym.sim.building.state import build_scratch, build_worlds
from steer_gym.sim.compiler import specialise
from steer_gym.sim.crowdnav20 import stepping as crowdnav20
from steer_gym.sim.data.arrays import ArraysList
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Outcome
from steer_gym.sim.episode.measures import measure_clearances
from steer_gym.sim.episode.navigation import navigate, trace_route
from steer_gym.sim.maths.formulas import episode_seed
from steer_gym.sim.motion.crowd import plan_crowds
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.sim.sensing.scanning import scan, scan_one
from steer_gym.sim.threads import ThreadPool

MAX_BYTES = 8 * 2**30
NOTICE = "steer_gym: compiling the simulator; this happens once and takes up to a minute."


class Batch:
    """The lone agent's, or one team's. A `TeamBatch` steps the batches of all teams together."""

    def __init__(
        self,
        scenario: Scenario,
        layout: ObservationLayout,
        size: int,
        max_steps: int | None,
        threads: int,
        beside: "Batch | None" = None,
    ) -> None:
        """A team's batch shares its episodes and its obstacles with that of another team, `beside`."""
        self.scenario = scenario
        self.threads = threads
        self._observation_size = layout.size
        model = build_model(scenario, layout, max_steps)
        params, self.largest_groups = build_params(scenario.largest, len(model.runs) - 1, max_steps)
        arrays = list(build_worlds(scenario, params, self.largest_groups, 1, model).arrays())
        arrays += model.walls.arrays() if is_arena_drawn(scenario) else ()
        arrays += model.floor.arrays() if scenario.world.is_generated else ()
        if size * (sum(array.nbytes for array in arrays) + 4 * layout.size * scenario.agents) > MAX_BYTES:
            raise SteerGymError(f"num_envs = {size:,} would need over {MAX_BYTES >> 30} GB for this scenario.")
        self.worlds = build_worlds(scenario, params, self.largest_groups, size, model)
        if beside is not None:
            self.worlds = self.worlds.replaced(episode=beside.worlds.episode, obstacles=beside.worlds.obstacles)
        self.models = ArraysList([model])
        if is_arena_drawn(scenario) or scenario.world.is_generated:
            self.models = ArraysList(
                [with_own_walls(model) if is_arena_drawn(scenario) else model for _ in range(size)]
            )
            self.worlds.episode["model"] = np.arange(size)
        self._has_crowd = self.worlds.crowd_velocities.size > 0
        self._is_scanned = bool(model.sensor["is_scanned"])
        self.navigates = navigates(scenario)
        self._most_walls = len(model.walls.length)
        self._make_transients()

    def run(self, command: int, indices: Array, out: Array) -> None:
        """Apply one of `step`'s commands to the worlds at `indices`, and write their observations."""
        if self._is_scanned and (self.navigates or self.scenario.world.is_generated):
            if command == step.STEP_OR_RESET:
                has_ended = (self.worlds.stats["outcome"][indices] != Outcome.RUNNING.value).all(axis=1)
                if has_ended.any():
                    self.run(step.RESET_NEXT, indices[has_ended], out)
                command, indices = step.STEP, indices[~has_ended]
            if command in (step.RESET_NEXT, step.RESET_SEEDED) and self.scenario.world.is_generated:
                if command == step.RESET_NEXT:
                    self.next_seeds(indices)
                self.choose_layouts(indices)
                command = step.RESET_SEEDED
        if self.threads > 1 and len(indices) >= self.threads:
            shares = zip(np.array_split(indices, self.threads), self.scratches, strict=True)
            unplaced = max(self._pool.map(self._run_share, [(command, *share, out) for share in shares]))
        elif self._has_crowd or self._is_scanned or self._step is None:
            unplaced = self._run_share(command, indices, self.scratch, out)
        else:
            unplaced = self._step(command, indices, self.models, self.worlds, self.scratch, out)
        if unplaced >= 0:
            raise SteerGymError(self.no_room(unplaced))

    def call(self, entry: Any, *arguments: Any, scratch: Scratch | None = None) -> Any:
        """Run `entry(models, worlds, scratch, *arguments)`, which is compiled only once a scenario needs it."""
        state = self.models, self.worlds, scratch or self.scratch
        if entry not in self._entries:
            self._entries[entry] = specialise(entry, *state, *arguments)
        return self._entries[entry](*state, *arguments)

    def clearances(self) -> Array:
        """(worlds, agents) metres."""
        out = np.empty(self.worlds.agents.shape)
        self.call(measure_clearances, out)
        return out

    def cast_rays(self, index: int, number: int) -> None:
        """Leave the hits of a team's agent in `scratch`."""
        self.call(scan_one, index, number, np.empty(self._observation_size, np.float32))

    def route(self, index: int, number: int) -> Array:
        """(points,) complex: an agent's way to the target, or nothing if the scenario plans none."""
        count = self.call(trace_route, index, number) if self.scenario.plans_routes else 0
        return self.scratch.search.path[:count].copy()

    def copy_from(self, other: "Batch") -> None:
        for ours, theirs in zip(self.worlds.arrays(), other.worlds.arrays(), strict=True):
            ours[...] = theirs
        if self.scenario.world.is_generated:
            self.choose_layouts(np.arange(len(self.worlds.agents)))
        for model, their_model in zip(self.models, other.models, strict=True) if is_arena_drawn(self.scenario) else ():
            for ours, theirs in zip(model.walls.arrays(), their_model.walls.arrays(), strict=True):
                ours[...] = theirs

    def close(self) -> None:
        """End the threads. The next step would start them again."""
        self._pool = ThreadPool(self.threads)

    def _run_share(self, command: int, indices: Array, scratch: Scratch, out: Array) -> int:
        if self.scenario.obstacles.placement == "crowdnav20":
            call, run = partial(self.call, scratch=scratch), partial(self._run_core, scratch=scratch, out=out)
            return crowdnav20.apply(command, indices, self.worlds, call, run)
        if self._has_crowd and command <= step.STEP_OR_RESET:
            self.call(plan_crowds, indices, scratch=scratch)
        return self._run_core(command, indices, scratch, out)

    def _run_core(self, command: int, indices: Array, scratch: Scratch, out: Array) -> int:
        if self._is_scanned and command == step.OBSERVE:
            self.call(scan, indices, out, scratch=scratch)
            return -1
        waits = self.navigates and command == step.STEP
        arguments = step.MOVE if waits else command, indices, self.models, self.worlds, scratch, out
        self._step = self._step or specialise(step.run, *arguments, notice=NOTICE)
        unplaced = self._step(*arguments)
        if unplaced < 0 and self.navigates:
            self.call(navigate, indices, scratch=scratch)
        if waits:
            self.call(step.judge, indices, scratch=scratch)
        if unplaced < 0 and self._is_scanned:
            self.call(scan, indices, out, scratch=scratch)
        return unplaced

    def set_seeds(self, indices: Array, seeds: ArrayLike | None, origins: ArrayLike | None) -> None:
        """See `Simulation.reset`."""
        episodes, origins = self.worlds.episode, seeds if origins is None else origins
        if origins is not None:
            episodes["origin"][indices] = origins
            episodes["number"][indices] = 0
        if seeds is not None:
            episodes["seed"][indices] = seeds

    def next_seeds(self, indices: Array) -> None:
        """Go on in each world's sequence, as RESET_NEXT does."""
        episodes = self.worlds.episode
        episodes["number"][indices] += 1
        origins, numbers = (episodes[field][indices].astype(np.uint64) for field in ("origin", "number"))
        episodes["seed"][indices] = episode_seed(origins, indices.astype(np.uint64), numbers)

    def choose_layouts(self, indices: Array) -> None:
        """Give each world the generated map of its seed."""
        for index, seed in zip(indices.tolist(), self.worlds.episode["seed"][indices].tolist(), strict=True):
            model = self.models[index].replaced(**layout_fields(self.scenario, seed))
            if len(model.walls.length) > self._most_walls:
                self._most_walls = 2 * len(model.walls.length)
                self._make_scratches()
            self.models[index] = model

    def no_room(self, index: int) -> str:
        episode = self.worlds.episode[index]
        start = f"in the episode with seed {episode['seed']}"
        if episode["unplaced"] >= 0:
            name = list(self.scenario.obstacle_groups)[episode["unplaced"]]
            return f"Found no room for all of {name}.count {start}. Use fewer or smaller obstacles, or a larger world."
        agent = self.worlds.agents[index, 0]
        is_given = agent["given_target_start"]["has_position"] or agent["given_start"]["has_position"]
        starts = "the places that the task's start() gives" if is_given else "agent.start and target.start"
        return (
            f"Found no room for the agent and the target {start}. Lower target.min_distance or agent.clearance, "
            f"or move {starts} clear of walls and discs."
        ) + " If the agent is too large for the passages, raise world.passage_width." * self.scenario.world.is_generated

    _step: Callable[..., int] | None
    _TRANSIENTS = ("_step", "_entries", "_pool", "scratches", "scratch", "lock", "actions", "stats")

    def _make_transients(self) -> None:
        """What a copy must make for itself."""
        self._step = None
        self._entries: dict[Any, Callable[..., Any]] = {}
        self._pool = ThreadPool(self.threads)
        self._make_scratches()
        self.lock = Exclusive()
        self.actions = self.worlds.actions.reshape(-1)
        self.stats = self.worlds.stats.reshape(-1)
        self.stats.flags.writeable = False

    def _make_scratches(self) -> None:
        self.scratches = [build_scratch(self.models[0], self.worlds, self._most_walls) for _ in range(self.threads)]
        self.scratch = self.scratches[0]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(self._TRANSIENTS)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._make_transients()


class Exclusive:
    """Refuses a second thread at once. Two threads inside the core would corrupt its lists, and could hang."""

    BUSY = "Another thread is using this env. Give each thread an env of its own, or pass threads=N to one batch."

    def __init__(self) -> None:
        lock = threading.Lock()
        self.acquire = lock.acquire
        self.release = lock.release

    def __enter__(self) -> None:
        if not self.acquire(False):
            raise SteerGymError(self.BUSY)

    def __exit__(self, *error: object) -> None:
        self.release()
