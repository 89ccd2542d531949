"""A batch of worlds as a native Stable-Baselines3 VecEnv, with its own monitor."""

import time
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from steer_gym._errors import SteerGymError
from steer_gym.envs.base import BaseEnv, scene_in
from steer_gym.policies.interface import observation_space
from steer_gym.policies.opponents import set_opponent
from steer_gym.scenario import ScenarioSource
from steer_gym.sim.agents import Observations
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.state import Outcome


class SteerVecEnv(BaseEnv, VecEnv):
    """It has a row for each agent of the team in play: row = world * members + agent.

    SB3 cannot mask rows. So an agent that finishes before its team-mates is parked: its row plays a dummy episode of
    zero observations and zero rewards, which ends when its world restarts.
    """

    _drives = "team"

    def __init__(
        self,
        scenario: ScenarioSource,
        num_envs: int,
        seed: int | None = None,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        threads: int = 1,
        team: str | None = None,
        **changes: Any,
    ) -> None:
        """`num_envs` counts worlds here, but rows as an attribute, where SB3 reads it."""
        changes |= {} if team is None else {"team": team}
        self._open(scenario, changes, num_envs, render_mode, max_episode_steps, threads)
        self.render_mode = render_mode
        rows = self._simulation.size * self._simulation.members
        VecEnv.__init__(self, rows, observation_space(self.scenario), self._simulation.actions.space())
        self.metadata = self._metadata
        self._generator, self._began = np.random.default_rng(), time.time()
        if seed is not None:
            self.seed(seed)

    def reset(self) -> Observations:
        """After `seed(s)`, world i plays the episode s + i."""
        simulation = self._simulation
        scenes = [scene_in(options) for options in self._options[:: simulation.members]]
        observations = self._reset_rows(simulation.rows, self._seeds[: simulation.size], scenes, self._generator)
        self._term_sums: dict[str, Any] = {}
        self._is_parked = np.zeros(self.num_envs, bool)
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = self._infos_of(list(range(self.num_envs)))
        return observations

    def step_async(self, actions: Any) -> None:
        simulation = self._simulation
        if not simulation.has_started:
            raise gym.error.ResetNeeded("Call reset() before step().")
        try:
            self._actions = simulation.actions.decode(actions, (self.num_envs,)).copy()
        except SteerGymError as error:
            if simulation.members == 1:
                raise
            rows = f"Each world has a row for each of the {simulation.members} {self.scenario.team}."
            raise SteerGymError(f"{error} {rows}") from None

    def step_wait(self) -> VecEnvStepReturn:
        simulation = self._simulation
        observations = simulation.new_observations()
        simulation.step(self._actions, observations)
        rewards = simulation.stats["reward"].astype(np.float32)
        dones = simulation.stats["outcome"] != 0
        for name, term in simulation.reward_terms().items():
            self._term_sums[name] = self._term_sums.get(name, 0) + term
        if simulation.members == 1:
            infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
            ended = simulation.rows[dones]
            self._report_ends(ended, observations, infos)
            self._restart(ended, ended, observations)
        else:
            dones, infos = self._park_or_restart(dones, observations)
        if self.render_mode == "human":
            self.render()
        return observations, rewards, dones, infos

    def _park_or_restart(self, has_finished: Array, observations: Observations) -> tuple[Array, list[dict[str, Any]]]:
        """Returns the step's dones and infos."""
        simulation, was_parked = self._simulation, self._is_parked
        infos: list[dict[str, Any]] = [{"parked": True} if each else {} for each in was_parked.tolist()]
        dones = has_finished & ~was_parked
        self._report_ends(np.flatnonzero(dones), observations, infos)
        observations[has_finished] = 0
        worlds = np.flatnonzero(has_finished.reshape(simulation.size, -1).all(axis=1))
        rows = simulation.agent_rows(worlds)
        for row in rows[was_parked[rows]].tolist():
            infos[row] |= {"terminal_observation": observations[row].copy(), "TimeLimit.truncated": False}
        self._restart(worlds, rows, observations)
        dones[rows] = True
        has_finished[rows] = False
        self._is_parked = has_finished
        return dones, infos

    def _report_ends(self, rows: Array, observations: Observations, infos: list[dict[str, Any]]) -> None:
        stats, now = self._simulation.stats, round(time.time() - self._began, 6)
        for row, info in zip(rows.tolist(), self._infos_of(rows.tolist()), strict=True):
            infos[row] = info
            info["terminal_observation"] = observations[row].copy()
            info["TimeLimit.truncated"] = bool(stats["truncated"][row])
            info["episode"] = {
                "r": float(stats["total_reward"][row]),
                "l": info["steps"],
                "t": now,
                "outcome": Outcome(stats["outcome"][row]).name.lower(),
                "terms": {name: float(sums[row]) for name, sums in self._term_sums.items()},
            }

    def _restart(self, worlds: Array, rows: Array, observations: Observations) -> None:
        """`rows` are those of the worlds' agents."""
        self._simulation.reset(observations, worlds)
        for sums in self._term_sums.values():
            sums[rows] = 0
        for row, info in zip(rows.tolist(), self._infos_of(rows.tolist()), strict=True):
            self.reset_infos[row] = info

    def _set_policy(self, team: str, policy: Any) -> None:
        """Change an opponent, without ending the episodes."""
        set_opponent(self._simulation, team, policy)

    def render(self, mode: str | None = None) -> Any:
        if (mode or self.render_mode) == "human":
            return self._draw(0, "human")
        return VecEnv.render(self, mode)

    def get_images(self) -> Sequence[Any]:
        return [self._draw(world, "rgb_array") for world in range(self._simulation.size)]

    def close(self) -> None:
        self._close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise SteerGymError(f"Cannot set {attr_name}: a scenario is frozen, so make a new env instead.")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        if method_name != "snapshot":
            raise AttributeError(f"The rows are not separate envs; they have snapshot(), but no {method_name}().")
        return [self.snapshot(row // self._simulation.members) for row in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
