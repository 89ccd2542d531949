"""What stands between the scenario's env and the learner."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecFrameStack

from steer_gym.envs.sb3 import SteerVecEnv
from steer_gym.learning.recipe import Recipe
from steer_gym.policies.look_ahead.translating import LookAhead
from steer_gym.policies.own_route import RouteFinder
from steer_gym.policies.preprocessing import Preprocessing
from steer_gym.sim.agents import TrueState
from steer_gym.steering.memory import Memory

RECENT = 1000  # episodes, over which the shares of outcomes are kept
FIRST_COST = 0.5  # of a collision while every episode ends in one, in rewards for success
TIMEOUT_WEIGHT = 3.0
TURNING = 2.0  # metres of progress that a car is paid for each metre of arc by which it turns to its aim


def wrapped(bare: SteerVecEnv, recipe: Recipe, success_rate: float = 0.0, has_stored_moves: bool = False) -> VecEnv:
    """`success_rate` is the policy's, as far as that is known. A run of version 2 may have moves of its own."""
    env: VecEnv = bare
    if recipe.network.moves and not has_stored_moves:
        env = Translated(bare, LookAhead(bare.scenario, recipe.network.own_route))
    elif recipe.network.own_route:
        env = Translated(bare, RouteFinder(bare.scenario))
    if recipe.caution:
        env = Caution(env, bare.scenario.reward.success, recipe.caution, success_rate)
    if recipe.reward_scale != 1:
        env = _ScaledRewards(env, recipe.reward_scale)
    stack = recipe.network.preprocessing
    if stack.frames == 1:
        return env
    return _FadingFrames(env, stack) if recipe.network.ring else VecFrameStack(env, stack.frames)


class Caution(VecEnvWrapper):
    """A collision costs more as collisions grow rare, and less as episodes run out of time.

    A beginner that fears collisions learns to hide, and an expert that does not trades them for speed. With this cost,
    collisions never take more than half of what the episodes that end in time could earn.
    """

    def __init__(self, env: VecEnv, unit: float, most: float, success_rate: float) -> None:
        super().__init__(env)
        self._unit, self._most = unit, most
        self._failures, self._timeouts = 1 - success_rate, 0.0  # shares of recent episodes, apart from each other

    @property
    def cost(self) -> float:
        setbacks = self._failures + TIMEOUT_WEIGHT * self._timeouts
        return self._unit * min(FIRST_COST * (1 - self._timeouts) / max(setbacks, 1e-9), self._most)

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        for row in np.flatnonzero(dones):
            if outcome := infos[row].get("episode", {}).get("outcome"):  # a parked row has none
                if outcome == "collision":
                    rewards[row] -= self.cost + infos[row]["reward_collision"]
                self._failures += ((outcome not in ("success", "timeout")) - self._failures) / RECENT
                self._timeouts += ((outcome == "timeout") - self._timeouts) / RECENT
        return observations, rewards, dones, infos


class _FadingFrames(VecEnvWrapper):
    def __init__(self, env: VecEnv, preprocessing: Preprocessing) -> None:
        one: Any = env.observation_space
        low, high = (np.tile(bound, preprocessing.frames) for bound in (one.low, one.high))
        super().__init__(env, spaces.Box(low, high))
        self._preprocessing = preprocessing

    def reset(self) -> Any:
        first: Any = self.venv.reset()
        self._stack = np.repeat(first[:, None], self._preprocessing.frames, axis=1)
        return self._preprocessing.push(self._stack, first)

    def step_wait(self) -> Any:
        results: Any = self.venv.step_wait()
        observations, rewards, dones, infos = results
        for row in np.flatnonzero(dones):
            final = self._preprocessing.push(self._stack[row : row + 1], infos[row]["terminal_observation"])
            infos[row]["terminal_observation"] = final[0]
            self._stack[row] = observations[row]
        return self._preprocessing.push(self._stack, observations), rewards, dones, infos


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


class Translated(VecEnvWrapper):
    """The env, with the observations and the actions of a translator."""

    def __init__(self, env: SteerVecEnv, translator: LookAhead | RouteFinder) -> None:
        super().__init__(env, translator.observation_space, translator.action_space)
        self._translator, self._simulation = translator, env._simulation

    def reset(self) -> Any:
        self._memory = Memory(self.num_envs)
        return self._observe(self.venv.reset())

    def step_async(self, actions: Any) -> None:
        self.venv.step_async(self._translator.actions_for(actions))

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        ended = np.flatnonzero(dones)
        for row in ended:  # the last inputs are near enough for valuing an episode that was cut short
            infos[row]["terminal_observation"] = self._last[row]
        self._memory.restart(ended, 0)
        if not (isinstance(translator := self._translator, LookAhead) and translator.scenario.agent.vehicle == "car"):
            return self._observe(observations), rewards, dones, infos
        # A car that is paid for progress alone stands still rather than drive away from its aim to turn round.
        arcs, inputs, rate = translator.arcs_to_aims(), self._observe(observations), translator.scenario.reward.progress
        return inputs, rewards + TURNING * rate * (arcs - translator.arcs_to_aims()) * ~dones, dones, infos

    def _observe(self, observations: Any) -> Any:
        self._last = translated(self._translator, observations, self._memory, self._simulation)
        self._memory.end_step()
        return self._last


def translated(translator: LookAhead | RouteFinder, observations: Any, memory: Memory, simulation: TrueState) -> Any:
    if translator.scenario.randomize:
        memory.params = simulation.own_params()
    return translator.observe(observations, memory)
