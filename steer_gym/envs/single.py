"""One world as a `gymnasium.Env`."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import ArrayLike

from steer_gym.envs.base import RENDER_MODES, BaseEnv, StepValues, read_step_result, scene_in
from steer_gym.envs.spec import completed, limit_given_to_make
from steer_gym.policies.interface import observation_space
from steer_gym.scenario import ScenarioSource
from steer_gym.sim.agents import Observations


class SteerEnv(BaseEnv, gym.Env[Observations, Any]):
    metadata = {"render_modes": RENDER_MODES, "render_fps": 10}  # noqa: RUF012 (Gymnasium's convention)
    _spec: EnvSpec | None = None

    def __init__(self, scenario: ScenarioSource = "Pursuit", render_mode: str | None = None, **changes: Any) -> None:
        self._open(scenario, changes, 1, render_mode, limit_given_to_make())
        self.metadata, self.render_mode = self._metadata, render_mode
        self.observation_space, self.action_space = observation_space(self.scenario), self._simulation.actions.space()
        self._observations = self._simulation.new_observations()
        self._generator: np.random.Generator | None = None
        self._is_running = False

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and completed(spec, self.scenario, self._simulation.max_steps)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        scene, simulation = scene_in(options), self._simulation
        super().reset(seed=int(seed) if isinstance(seed, np.integer) else seed)
        self._is_running = False
        if seed is None and scene is None and self._generator is self.np_random:
            simulation.reset(self._observations)
        else:
            # A generator that the user has put in `np_random` starts a new sequence of episodes.
            self._is_seeded &= self._generator is self.np_random
            self._observations = self._reset_rows(simulation.rows, [seed], [scene], self.np_random)
        self._generator, self._is_running = self.np_random, True
        if self.render_mode == "human":
            self.render()
        return self._observations[0].copy(), self._infos_of([0])[0]

    def step(self, action: Any) -> tuple[Observations, float, bool, bool, dict[str, Any]]:
        simulation = self._simulation
        if not (self._is_running and simulation.has_started):
            raise gym.error.ResetNeeded("No episode is running: call reset() first.")
        simulation.step(simulation.actions.decode_one(action), self._observations)
        info = StepValues(*read_step_result(simulation.stats)).__dict__  # type: ignore[arg-type, unused-ignore]
        reward, truncated, terminated = info.pop("reward"), info.pop("truncated"), info.pop("terminated")
        if simulation.has_extras:
            info |= {key: values.item() for key, values in simulation.extra_info().items()}
        self._is_running = not (terminated or truncated)
        if self.render_mode == "human":
            self.render()
        return self._observations[0].copy(), reward, terminated, truncated, info

    def drive_target(self, velocity: ArrayLike) -> None:
        """Set an external target's velocity: (x, y) in m/s, in the world's frame, until it is set again."""
        self._simulation.drive_target(velocity, ())

    def render(self) -> Any:
        return self._draw(0, self.render_mode)

    def close(self) -> None:
        self._close()
