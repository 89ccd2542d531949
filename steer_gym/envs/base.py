"""What the env classes share: their simulation, resets, info and pictures."""

import dataclasses
import struct
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError, suggest
from steer_gym.envs.spec import scenario_behind
from steer_gym.policies.opponents import open_simulation
from steer_gym.render.viewer import Viewer
from steer_gym.scenario import Scenario, ScenarioSource, load_scenario
from steer_gym.sim.agents import Agents, Observations
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scene import Snapshot
from steer_gym.sim.data.state import EpisodeStats, StepResult
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.sim.simulation import Simulation

RENDER_MODES = ["human", "rgb_array"]

# A single env must turn its record into Python values quickly, or that costs more than the physics. One `struct`
# call reads them all, and a dataclass's constructor fills a dict twice as fast as `dict(zip(...))`.
_CODES = {"i": "q", "f": "d", "b": "?"}
read_step_result = struct.Struct(
    "".join(_CODES[np.dtype(kind).kind] for kind in StepResult.fields.values())
).unpack_from
StepValues: Any = dataclasses.make_dataclass("StepValues", StepResult.fields)


class BaseEnv:
    _drives: Literal["first agent", "team", "everyone"] = "first agent"  # all others follow their teams' policies

    def _open(
        self,
        source: ScenarioSource,
        changes: Mapping[str, Any],
        size: int,
        render_mode: str | None,
        max_steps: int | None,
        threads: int = 1,
    ) -> None:
        check_render_mode(render_mode)
        for key in changes.keys() & {"frameskip", "frame_skip"}:
            raise UnexpectedKeyword(f"{type(self).__name__} got an unexpected keyword argument '{key}'")
        scenario = load_scenario(scenario_behind(source), **changes)
        if self._drives == "everyone":
            self._simulation = Simulation(scenario, size, max_steps, threads, "everyone")
        else:
            self._simulation = open_simulation(scenario, size, max_steps, threads, self._drives == "team")
        self._viewers: dict[int, Viewer] = {}
        self._is_seeded = np.zeros(size, bool)
        self._metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 1 / self.scenario.world.step}

    @property
    def scenario(self) -> Scenario:
        return self._simulation.scenario

    @property
    def layout(self) -> ObservationLayout:
        return self._simulation.layout

    def snapshot(self, row: int = 0) -> Snapshot:
        """The true state of one world."""
        return self._simulation.snapshot(row)

    def _reset_rows(
        self, rows: Array, seeds: Sequence[int | None], scenes: Sequence[Any], generator: np.random.Generator
    ) -> Observations:
        """Start `rows` and observe all. A row without a seed goes on to the next episode of its sequence."""
        simulation, out = self._simulation, self._simulation.new_observations()
        placed = {row: scene for row, scene in zip(rows.tolist(), scenes, strict=True) if scene is not None}
        for scene in placed.values():
            simulation.check_scene(scene)
        for seed in seeds:
            check_seed(seed)

        has_seed = np.array([seed is not None for seed in seeds], bool)
        is_first = ~has_seed & ~self._is_seeded[rows]
        simulation.reset(out, rows[has_seed], [int(seed) % 2**63 for seed in seeds if seed is not None])
        if is_first.any():
            simulation.reset(out, rows[is_first], origins=generator.integers(2**63))
        simulation.reset(out, rows[~has_seed & ~is_first])
        self._is_seeded[rows] = True
        for row, scene in placed.items():
            simulation.rearrange(out, row, scene)
        if len(rows) < simulation.size:
            simulation.observe(out)
        return out

    def _infos_of(self, rows: Sequence[int]) -> list[dict[str, Any]]:
        return infos_of(self._simulation, rows)

    def _draw(self, row: int, mode: str | None) -> NDArray[np.uint8] | None:
        if mode is None:
            return None
        if row not in self._viewers:
            self._viewers[row] = Viewer(self.scenario)
        if mode == "rgb_array":
            return self._viewers[row].picture(self.snapshot(row))
        self._viewers[row].show(self.snapshot(row))
        return None

    def _close(self) -> None:
        self._simulation.close()
        for viewer in self._viewers.values():
            viewer.close()


class UnexpectedKeyword(SteerGymError, TypeError):
    """TorchRL offers every env keywords that it may not take, and withdraws one only on a TypeError in these words."""


def infos_of(agents: Agents, rows: Sequence[int]) -> list[dict[str, Any]]:
    stats: Any = agents.stats
    infos = [vars(StepValues(*read_step_result(stats, row * EpisodeStats.dtype.itemsize))) for row in rows]
    for info in infos:
        del info["reward"], info["terminated"], info["truncated"]
    if agents.has_extras and infos:
        for key, values in agents.extra_info().items():
            for info, value in zip(infos, values[rows].tolist(), strict=True):
                info[key] = value
    return infos


def copied(stats: Array) -> Array:
    """NumPy copies records field by field, and bytes all at once."""
    return stats.view(np.uint8).copy().view(EpisodeStats.dtype)


def check_render_mode(mode: str | None) -> None:
    if mode is not None and mode not in RENDER_MODES:
        raise SteerGymError(f"Unknown render_mode '{mode}'. {suggest(mode, RENDER_MODES)}")


def check_seed(seed: Any) -> None:
    if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
        raise SteerGymError("A seed must be a whole number from 0.")


def scene_in(options: Mapping[str, Any] | None, others: Sequence[str] = ()) -> Any:
    for key in options or {}:
        if key != "scene" and key not in others:
            raise SteerGymError(f"Unknown reset option '{key}'. {suggest(key, ['scene', *others])}")
    return (options or {}).get("scene")
