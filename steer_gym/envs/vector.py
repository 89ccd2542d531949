"""A batch of worlds as a native Gymnasium vector env."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from steer_gym._errors import SteerGymError
from steer_gym.envs.base import RENDER_MODES, BaseEnv, copied, scene_in
from steer_gym.policies.interface import observation_space
from steer_gym.scenario import ScenarioSource
from steer_gym.sim.agents import Observations
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.state import INFO_KEYS

MASK_KEYS = tuple(f"_{key}" for key in INFO_KEYS)


class SteerVectorEnv(BaseEnv, VectorEnv):
    metadata = {"render_modes": RENDER_MODES, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        scenario: ScenarioSource = "Pursuit",
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        **changes: Any,
    ) -> None:
        self._open(scenario, changes, num_envs, render_mode, max_episode_steps, threads)
        self.num_envs, self.render_mode, self.autoreset_mode = num_envs, render_mode, AutoresetMode(autoreset_mode)
        self.metadata = {**self._metadata, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space = observation_space(self.scenario)
        self.single_action_space = self._simulation.actions.space()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """With one seed, row i plays the episode `seed + i`."""
        scene, count = scene_in(options, ["reset_mask"]), self.num_envs
        mask = np.asarray((options or {}).get("reset_mask", np.ones(count, bool)))
        if mask.shape != (count,) or mask.dtype != bool:
            raise SteerGymError(f"reset_mask must hold {count} booleans.")
        if not (mask.all() or self._simulation.has_started):
            raise gym.error.ResetNeeded("The first reset() must start every env.")
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(int(seed), int(seed) + count)
        if seed is not None and len(seed) != count:
            raise SteerGymError(f"Expected one seed or {count}, but got {len(seed)}.")
        rows = self._simulation.rows[mask]
        seeds = [None if seed is None else seed[row] for row in rows.tolist()]
        observations = self._reset_rows(rows, seeds, [scene] * len(rows), self.np_random)
        return observations, self._info(copied(self._simulation.stats), mask)

    def step(self, actions: Any) -> tuple[Observations, Array, Array, Array, dict[str, Any]]:
        simulation, mode = self._simulation, self.autoreset_mode
        if not simulation.has_started:
            raise gym.error.ResetNeeded("Call reset() before step().")
        if mode == AutoresetMode.DISABLED and simulation.stats["outcome"].any():
            raise gym.error.ResetNeeded("An episode has ended: reset it with options={'reset_mask': ...}.")
        observations = simulation.new_observations()
        decoded = simulation.actions.decode(actions, (self.num_envs,))
        simulation.step(decoded, observations, autoreset=mode == AutoresetMode.NEXT_STEP)
        results = copied(self._simulation.stats)
        reward, terminated, truncated = (results[name].copy() for name in ("reward", "terminated", "truncated"))
        if mode == AutoresetMode.SAME_STEP and (ended := terminated | truncated).any():
            info = self._restart(ended, observations, results)
        else:
            info = self._info(results, True)
        if self.render_mode == "human":
            self.render()
        return observations, reward, terminated, truncated, info

    def _restart(self, ended: Array, observations: Observations, final_results: Array) -> dict[str, Any]:
        rows, final = self._simulation.rows[ended], np.full(self.num_envs, None, object)
        for row in rows:
            final[row] = observations[row].copy()
        final_info = self._info(final_results, ended)
        self._simulation.reset(observations, rows)
        return self._info(copied(self._simulation.stats), True) | {
            "final_obs": final,
            "_final_obs": ended,
            "final_info": final_info,
            "_final_info": ended.copy(),
        }

    def _info(self, results: Array, mask: Array | bool) -> dict[str, Any]:
        """Every key is given for the same rows, so they share one mask."""
        shared = np.full(len(results), mask)
        info = {key: results[key] for key in INFO_KEYS} | dict.fromkeys(MASK_KEYS, shared)
        if self._simulation.has_extras:
            for key, values in self._simulation.extra_info().items():
                info[key], info[f"_{key}"] = values, shared
        return info

    def drive_target(self, velocity: ArrayLike) -> None:
        """Set the external targets' velocities: (num_envs, 2) in m/s, in the world's frame."""
        self._simulation.drive_target(velocity, (self.num_envs,))

    def render(self) -> Any:
        """A picture of every world; in `human` mode, a window on the first."""
        if self.render_mode == "rgb_array":
            return tuple(self._draw(row, "rgb_array") for row in range(self.num_envs))
        return self._draw(0, self.render_mode)

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_viewers"):
            self._close()
