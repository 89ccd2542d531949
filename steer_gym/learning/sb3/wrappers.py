"""What stands between the scenario's env and the learner."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecFrameStack

from steer_gym.envs.sb3 import SteerVecEnv
from steer_gym.learning.recipe import Recipe
from steer_gym.policies.own_route import RouteFinder
from steer_gym.steering.memory import Memory


def wrapped(bare: SteerVecEnv, recipe: Recipe) -> VecEnv:
    env: VecEnv = _OwnRoute(bare) if recipe.network.own_route else bare
    if recipe.reward_scale != 1:
        env = _ScaledRewards(env, recipe.reward_scale)
    return VecFrameStack(env, recipe.network.frames) if recipe.network.frames > 1 else env


class _ScaledRewards(VecEnvWrapper):
    """The logs of episodes keep the task's own rewards."""

    def __init__(self, env: VecEnv, scale: float) -> None:
        super().__init__(env)
        self._scale = scale

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        observations, rewards, *rest = self.venv.step_wait()
        return observations, rewards * self._scale, *rest


class _OwnRoute(VecEnvWrapper):
    def __init__(self, env: SteerVecEnv) -> None:
        self._finder = RouteFinder(env.scenario)
        super().__init__(env, self._finder.routed_layout.space())

    def reset(self) -> Any:
        self._memory = Memory(self.num_envs)
        return self._observe(self.venv.reset())

    def step_async(self, actions: Any) -> None:
        self._finder.note(actions)
        self.venv.step_async(actions)

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        ended, start = np.flatnonzero(dones), self._finder.start
        for row in ended:  # the last route point is near enough for valuing an episode that was cut short
            final = infos[row]["terminal_observation"]
            infos[row]["terminal_observation"] = np.insert(final, start, self._last[row, start : start + 2])
        self._memory.restart(ended, 0)
        return self._observe(observations), rewards, dones, infos

    def _observe(self, observations: Any) -> Any:
        self._last = self._finder.observe(observations, self._memory)
        self._memory.end_step()
        return self._last
