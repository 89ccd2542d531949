"""A batch of worlds in which the caller drives every agent, with an array for each team."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError
from steer_gym.envs.base import BaseEnv, check_seed, copied
from steer_gym.envs.state import true_state
from steer_gym.scenario import ScenarioSource
from steer_gym.sim.agents import Observations
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.state import INFO_KEYS
from steer_gym.sim.sensing.layout import MAX_OWN

LONE_TEAM = "agent"  # the name of the one team of a scenario without teams
ByTeam = dict[str, Array]  # each is (worlds, agents, ...)
Info = dict[str, ByTeam]


class TeamEnv(BaseEnv):
    """A world starts anew in the step after its last agent has finished, as in Gymnasium's vector envs.

    `info["alive"]` marks the agents whose next action counts. An agent's last observation comes with its flag for
    `terminated` or `truncated`. From then on its observation, reward and cost are 0, and both flags are false.
    """

    _drives = "everyone"

    def __init__(
        self,
        scenario: ScenarioSource,
        num_envs: int = 1,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        threads: int = 1,
        **changes: Any,
    ) -> None:
        self._open(scenario, changes, num_envs, render_mode, max_episode_steps, threads)
        self.num_envs, self.render_mode, self.metadata = self._simulation.size, render_mode, self._metadata
        self._teams = {name or LONE_TEAM: team for name, team in self._simulation.teams.items()}
        self._in_play = self.scenario.team or LONE_TEAM
        self._generator = np.random.default_rng()
        self.teams = {name: team.members for name, team in self._teams.items()}  # how many agents each has
        self.layouts = {name: team.layout for name, team in self._teams.items()}
        # Those of one agent, and of one world.
        self.observation_spaces = {name: team.layout.space() for name, team in self._teams.items()}
        self.action_spaces = {name: team.actions.space() for name, team in self._teams.items()}
        size = true_state(list(self._teams.values())).shape[1]
        self.state_space = gym.spaces.Box(-MAX_OWN, MAX_OWN, (size,), np.float32)

    def reset(self, *, seed: int | None = None) -> tuple[ByTeam, Info]:
        """With a seed, world i plays the episode `seed + i`."""
        observations = self._start(seed)
        info = self._info({name: self._stats_of(name) for name in self._teams})
        self._alive = {name: mask.copy() for name, mask in info["alive"].items()}
        return observations, info

    def step(self, actions: Mapping[str, Any]) -> tuple[ByTeam, ByTeam, ByTeam, ByTeam, Info]:
        """`actions` has an array for each team: (worlds, agents, 2), or (worlds, agents) if they are discrete."""
        if not self._simulation.has_started:
            raise gym.error.ResetNeeded("Call reset() before step().")
        observations = self._advance(self._decoded(actions))
        stats = {name: self._stats_of(name) for name in self._teams}
        info = self._info(stats)
        rewards, terminated, truncated = {}, {}, {}
        for name, acted in self._alive.items():
            rewards[name] = np.where(acted, stats[name]["reward"], 0)
            terminated[name] = stats[name]["terminated"] & acted
            truncated[name] = stats[name]["truncated"] & acted
            observations[name][~(acted | info["alive"][name])] = 0
            self._alive[name] = info["alive"][name].copy()
        return observations, rewards, terminated, truncated, info

    def state(self) -> NDArray[np.float32]:
        """(worlds, size): the true state of the agents and the obstacles. docs/teams.md has its layout."""
        if not self._is_seeded.all():
            raise gym.error.ResetNeeded("Call reset() before state().")
        return true_state(list(self._teams.values()))

    def render(self) -> NDArray[np.uint8] | None:
        """Of the first world."""
        return self._draw(0, self.render_mode)

    def close(self) -> None:
        self._close()

    def _start(self, seed: int | None) -> ByTeam:
        check_seed(seed)
        seeds = [None if seed is None else int(seed) + world for world in range(self.num_envs)]
        return self._observed(self._reset_rows(self._simulation.rows, seeds, [None] * len(seeds), self._generator))

    def _advance(self, decoded: ByTeam) -> ByTeam:
        for name in self._teams.keys() - {self._in_play}:
            self._teams[name].set_actions(decoded[name])
        own = self._simulation.new_observations()
        self._simulation.step(decoded[self._in_play].reshape(-1), own, autoreset=True)
        return self._observed(own)

    def _observed(self, own: Observations) -> ByTeam:
        """Every team's observations, given those of the team in play."""
        if self.render_mode == "human":
            self.render()
        return {
            name: (own if name == self._in_play else team.latest_observations()).reshape(team.size, team.members, -1)
            for name, team in self._teams.items()
        }

    def _decoded(self, actions: Mapping[str, Any]) -> ByTeam:
        if not isinstance(actions, Mapping) or actions.keys() != self._teams.keys():
            raise SteerGymError(f"step() takes a dict with an array of actions for each of {', '.join(self._teams)}.")
        decoded = {}
        for name, team in self._teams.items():
            try:
                decoded[name] = team.actions.decode(actions[name], (team.size, team.members))
            except SteerGymError as error:
                raise SteerGymError(f"{name}: {error}") from None
        return decoded

    def _stats_of(self, name: str) -> Array:
        return copied(self._teams[name].stats).reshape(self.num_envs, -1)

    def _info(self, stats: ByTeam) -> Info:
        info: Info = {"alive": {name: each["outcome"] == 0 for name, each in stats.items()}}
        info |= {key: {name: each[key] for name, each in stats.items()} for key in INFO_KEYS}
        for name, team in self._teams.items():
            for key, values in team.extra_info().items() if team.has_extras else ():
                info.setdefault(key, {})[name] = values.reshape(self.num_envs, -1)
        return info
