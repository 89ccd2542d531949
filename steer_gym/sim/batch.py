"""The memory of a batch of worlds, and the means to run compiled code on it."""

import copy
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.scenario import Scenario
from steer_gym.scenario.teams import full_name
from steer_gym.sim.building.draws import build_draws
from steer_gym.sim.building.features import each_team
from steer_gym.sim.building.layouts import LayoutModels
from steer_gym.sim.building.model import build_model, is_arena_drawn, layout_fields
from steer_gym.sim.building.params import build_settings
from steer_gym.sim.building.state import build_scratches, build_worlds
from steer_gym.sim.compiler import specialise
from steer_gym.sim.data.arrays import ArraysList
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.phases import Phases, Plan
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.sim.threads import ThreadPool

MAX_BYTES = 8 * 2**30


class Copyable:
    """A copy makes its cached properties anew, as they hold addresses, threads or views of the original's arrays."""

    def __getstate__(self) -> dict[str, Any]:
        kind = type(self)
        return {key: each for key, each in vars(self).items() if not isinstance(getattr(kind, key, 0), cached_property)}


class Batch(Copyable):
    """`models` has one for each team or, where each world has walls of its own, one for each team of each world."""

    def __init__(
        self, scenario: Scenario, layouts: Sequence[ObservationLayout], size: int, max_steps: int | None, threads: int
    ) -> None:
        """`layouts` has one for each team. `max_steps` replaces the time limit."""
        self.scenario, self.threads = scenario, threads
        self._teams = teams = each_team(scenario)
        walls = [layout_fields(team, scenario.seeds.validation) for team in teams]
        models = [build_model(*each) for each in zip(teams, layouts, walls, strict=True)]
        people = len(models[0].runs) - 1
        draws, effects = build_draws(scenario, people, max_steps)
        models = [model.replaced(draws=draws, effects=effects) for model in models]
        self.largest = build_settings([team.largest for team in teams], people, max_steps)
        width = max(layout.size for layout in layouts)
        self._check_size(models, width, size)
        self.worlds = worlds = build_worlds(self.largest, models, size)
        self.observations = np.zeros((worlds.agents.size, width), np.float32)  # of every agent of every team
        self._most_walls = max(len(model.walls.length) for model in models)
        self._layouts = [LayoutModels(*each) for each in zip(teams, models, strict=True) if scenario.world.is_generated]
        if is_arena_drawn(scenario):
            own_walls = [copy.deepcopy(models[0].walls) for _ in range(size)]
            models = [model.replaced(walls=each) for each in own_walls for model in models]
        elif scenario.world.is_generated:
            models *= size
        if len(models) > len(teams):
            worlds.episode["model"] += len(teams) * np.arange(size)
            worlds.agents["model"] += len(teams) * np.arange(size)[:, None]
        self.models = ArraysList(models)

    def _check_size(self, models: Sequence[Any], width: int, size: int) -> None:
        world = build_worlds(self.largest, models, 1)
        arrays = list(world.arrays())
        for model in models:
            arrays += model.walls.arrays() if is_arena_drawn(self.scenario) else ()
            arrays += model.floor.arrays() if self.scenario.world.is_generated else ()
        if size * (sum(array.nbytes for array in arrays) + 4 * width * world.agents.size) > MAX_BYTES:
            raise SteerGymError(f"num_envs = {size:,} would need over {MAX_BYTES >> 30} GB for this scenario.")

    def drawn(self, team: Scenario, name: str) -> Array:
        """(worlds,) the values of a randomised field, by its name in a team's scenario."""
        names = [full_name(each, self.scenario.team) for each in self.scenario.randomize]
        return self.worlds.drawn[:, names.index(full_name(name, team.team))]

    def plan(self, *lists: tuple[int, Phases]) -> Plan:
        return Plan(self.models, self.worlds, self._scratches, self._pool, *lists)

    def call(self, entry: Any, *arguments: Any) -> Any:
        """Run `entry(models, worlds, scratch, *arguments)`."""
        state = self.models, self.worlds, self.scratch
        if entry not in self._entries:
            self._entries[entry] = specialise(entry, *state, *arguments)
        return self._entries[entry](*state, *arguments)

    def choose_maps(self, indices: Array) -> None:
        """Give each world the generated map of its seed."""
        for index, seed in zip(indices.tolist(), self.worlds.episode["seed"][indices].tolist(), strict=True):
            for place, layouts in enumerate(self._layouts, index * len(self._teams)):
                self.models[place] = layouts.of_seed(seed)
        most_walls = max(layouts.most_walls for layouts in self._layouts)
        if most_walls > self._most_walls:
            self._most_walls = 2 * most_walls
            self._scratches[:] = self._new_scratches()
            vars(self).pop("scratch", None)

    def copy_from(self, other: "Batch") -> None:
        """Its scenario may differ in the sensors and, if nothing is drawn, in speeds and accelerations."""
        kept = () if self.scenario.randomize else (self.worlds.params, self.worlds.teams)
        for ours, theirs in zip(self.worlds.arrays(), other.worlds.arrays(), strict=True):
            if not any(ours is settings for settings in kept):
                ours[...] = theirs
        if kept and self.scenario.target.speed != other.scenario.target.speed:
            self.worlds.targets.speed[:, 0] = self.scenario.target.speed
        if self.scenario.world.is_generated:
            self.choose_maps(np.arange(len(self.worlds.agents)))
        for model, their_model in zip(self.models, other.models, strict=True) if is_arena_drawn(self.scenario) else ():
            for ours, theirs in zip(model.walls.arrays(), their_model.walls.arrays(), strict=True):
                ours[...] = theirs

    def close(self) -> None:
        """End the threads. The next step would start them again."""
        self._pool.close()

    @cached_property
    def scratch(self) -> Scratch:
        """The one that the calling thread last used for the first world of a chunk."""
        return self._scratches[0].at_zero()

    @cached_property
    def lock(self) -> "Exclusive":
        return Exclusive()

    @cached_property
    def _entries(self) -> dict[Any, Callable[..., Any]]:
        return {}

    @cached_property
    def _pool(self) -> ThreadPool:
        return ThreadPool(self.threads)

    @cached_property
    def _scratches(self) -> list[Scratch]:
        return self._new_scratches()

    def _new_scratches(self) -> list[Scratch]:
        models = self.models.items[: len(self._teams)]
        return [build_scratches(models, self.worlds, self._most_walls) for _ in range(self.threads)]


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
