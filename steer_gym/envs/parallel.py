"""A team env of one world as a PettingZoo Parallel env, which has an entry for each agent."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from steer_gym._errors import SteerGymError, suggest
from steer_gym.envs.base import infos_of
from steer_gym.envs.teams import ByTeam, TeamEnv
from steer_gym.scenario import ScenarioSource
from steer_gym.sim.agents import Agents, Observations
from steer_gym.sim.data.scene import Snapshot
from steer_gym.sim.sensing.layout import ObservationLayout

Infos = dict[str, dict[str, Any]]


class SteerParallelEnv(ParallelEnv[str, Observations, Any]):
    def __init__(
        self,
        scenario: ScenarioSource,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **changes: Any,
    ) -> None:
        self._env = env = TeamEnv(scenario, 1, render_mode, max_episode_steps, **changes)
        self._simulation, self._teams = env._simulation, env._teams
        self.scenario, self.render_mode, self.state_space = env.scenario, render_mode, env.state_space
        self.metadata = {"name": f"{env.scenario.name}_v0", **env.metadata}
        self._places = {f"{name}_{n}": (name, n) for name, count in env.teams.items() for n in range(count)}
        self.possible_agents = list(self._places)
        self.agents: list[str] = []
        # Each agent has spaces of its own, so that seeding one leaves the others alone.
        self.observation_spaces = {agent: self._team_of(agent).layout.space() for agent in self._places}
        self.action_spaces = {agent: self._team_of(agent).actions.space() for agent in self._places}

    def observation_space(self, agent: str) -> gym.Space[Observations]:
        self._check_known(agent)
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space[Any]:
        self._check_known(agent)
        return self.action_spaces[agent]

    def layout(self, agent: str) -> ObservationLayout:
        """What each number of this agent's observation means."""
        self._check_known(agent)
        return self._team_of(agent).layout

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[dict[str, Observations], Infos]:
        """PettingZoo requires that unknown `options` be ignored."""
        if "scene" in (options or {}):
            raise SteerGymError("The parallel env cannot start from a Scene. Use a Task's start().")
        self.agents = []
        observations = self._env._start(seed)
        self.agents = self.possible_agents.copy()
        return self._of_world(observations), self._infos()

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Observations], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        if self._simulation.has_started and not self.agents and not actions:  # SuperSuit's black_death asks once more
            return {}, {}, {}, {}, {}
        if not (self.agents and self._simulation.has_started):
            raise gym.error.ResetNeeded("No episode is running: call reset() first.")
        observations = self._of_world(self._env._advance(self._decoded(actions)))
        terminated, truncated = self._endings()
        result = observations, self._column("reward"), terminated, truncated, self._infos()
        self.agents = [agent for agent in self.agents if not (terminated[agent] or truncated[agent])]
        return result

    def state(self) -> NDArray[np.float32]:
        """The true state of the agents and the obstacles; docs/teams.md has its layout."""
        return self._env.state()[0]

    def snapshot(self) -> Snapshot:
        """The true state, seen from the first agent of the team in play."""
        return self._simulation.snapshot(0)

    def render(self) -> NDArray[np.uint8] | None:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def _decoded(self, actions: Mapping[str, Any]) -> dict[str, NDArray[np.complex128]]:
        """Each team's actions. Those of agents that have left are ignored, as TorchRL goes on sending them."""
        if not isinstance(actions, Mapping):
            raise SteerGymError(
                f"step() takes a dict from each agent's name to its action, not {type(actions).__name__}."
            )
        for agent in actions:
            self._check_known(agent)
        if missing := [agent for agent in self.agents if agent not in actions]:
            raise SteerGymError(f"No action was given for {', '.join(missing)}.")
        decoded = {name: np.zeros(team.members, complex) for name, team in self._teams.items()}
        for agent in self.agents:
            name, number = self._places[agent]
            try:
                decoded[name][number] = self._teams[name].actions.decode_one(actions[agent])
            except SteerGymError as error:
                raise SteerGymError(f"{agent}: {error}") from None
        return decoded

    def _check_known(self, agent: Any) -> None:
        if agent not in self._places:
            raise SteerGymError(f"There is no agent {agent!r}. {suggest(str(agent), self._places)}")

    def _team_of(self, agent: str) -> Agents:
        return self._teams[self._places[agent][0]]

    def _by_agent(self, by_team: Mapping[str, Any]) -> dict[str, Any]:
        """The rows of the agents that are playing."""
        return {agent: by_team[self._places[agent][0]][self._places[agent][1]] for agent in self.agents}

    def _of_world(self, observations: ByTeam) -> dict[str, Observations]:
        return self._by_agent({name: each[0] for name, each in observations.items()})

    def _endings(self) -> tuple[dict[str, bool], dict[str, bool]]:
        """Who is terminated, and who truncated.

        RLlib ends an episode only when all its last agents are the one, or all are the other. So when the time limit
        cuts some off, it is said of all who finish in that step, though those with an outcome are terminated as well.
        """
        terminated, truncated = self._column("terminated"), self._column("truncated")
        return terminated, dict.fromkeys(truncated, any(truncated.values()))

    def _column(self, field: str) -> dict[str, Any]:
        return self._by_agent({name: team.stats[field].tolist() for name, team in self._teams.items()})

    def _infos(self) -> Infos:
        return self._by_agent({name: infos_of(team, range(team.members)) for name, team in self._teams.items()})
