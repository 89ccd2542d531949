"""One world as a PettingZoo Parallel env, in which the caller drives every agent."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from steer_gym._errors import SteerGymError, suggest
from steer_gym.envs.base import RENDER_MODES, check_render_mode, check_seed, draw, infos_of
from steer_gym.envs.state import true_state
from steer_gym.render.viewer import Viewer
from steer_gym.scenario import ScenarioSource, load_scenario
from steer_gym.sim.agents import Agents, Observations
from steer_gym.sim.data.scene import Snapshot
from steer_gym.sim.sensing.layout import MAX_OWN, ObservationLayout
from steer_gym.sim.simulation import Simulation

LONE_TEAM = "agent"  # so that a scenario without teams has agent_0
Infos = dict[str, dict[str, Any]]


class SteerParallelEnv(ParallelEnv[str, Observations, Any]):
    def __init__(
        self,
        scenario: ScenarioSource,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **changes: Any,
    ) -> None:
        check_render_mode(render_mode)
        self.scenario = scenario = load_scenario(scenario, **changes)
        self.render_mode = render_mode
        self.metadata = {
            "name": f"{scenario.name}_v0",
            "render_modes": RENDER_MODES,
            "render_fps": 1 / scenario.world.step,
        }
        self._simulation = Simulation(scenario, 1, max_episode_steps, drives="everyone")
        self._teams = {name or LONE_TEAM: team for name, team in self._simulation.teams.items()}
        self._in_play = scenario.team or LONE_TEAM
        self._own_observations = self._simulation.new_observations()
        self._places = {f"{name}_{n}": (name, n) for name, team in self._teams.items() for n in range(team.members)}
        self._viewer = Viewer(scenario)
        self._is_seeded = False
        self.possible_agents = list(self._places)
        self.agents: list[str] = []
        # Each agent has spaces of its own, so that seeding one leaves the others alone.
        self.observation_spaces = {agent: self._team_of(agent).layout.space() for agent in self._places}
        self.action_spaces = {agent: self._team_of(agent).actions.space() for agent in self._places}
        size = len(true_state(list(self._teams.values())))
        self.state_space = gym.spaces.Box(-MAX_OWN, MAX_OWN, (size,), np.float32)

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
        check_seed(seed)
        if "scene" in (options or {}):
            raise SteerGymError("The parallel env cannot start from a Scene. Use a Task's start().")
        self.agents = []
        if seed is not None:
            self._simulation.reset(self._own_observations, seeds=[int(seed) % 2**63])
        else:
            origin = None if self._is_seeded else np.random.default_rng().integers(2**63)
            self._simulation.reset(self._own_observations, origins=origin)
        self._is_seeded = True
        self.agents = self.possible_agents.copy()
        if self.render_mode == "human":
            self.render()
        return self._observations(), self._infos()

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Observations], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        if self._is_seeded and not self.agents and not actions:  # SuperSuit's black_death asks once more
            return {}, {}, {}, {}, {}
        if not (self.agents and self._simulation.has_started):
            raise gym.error.ResetNeeded("No episode is running: call reset() first.")
        decoded = self._decoded(actions)
        for name, team in self._teams.items():
            team.set_actions(decoded[name])
        self._simulation.step(decoded[self._in_play], self._own_observations)
        terminated, truncated = self._endings()
        result = self._observations(), self._column("reward"), terminated, truncated, self._infos()
        self.agents = [agent for agent in self.agents if not (terminated[agent] or truncated[agent])]
        if self.render_mode == "human":
            self.render()
        return result

    def state(self) -> NDArray[np.float32]:
        """The true state of the agents and the obstacles; docs/teams.md has its layout."""
        if not self._is_seeded:
            raise gym.error.ResetNeeded("Call reset() before state().")
        return true_state(list(self._teams.values()))

    def snapshot(self) -> Snapshot:
        """The true state, seen from the first agent of the team in play."""
        return self._simulation.snapshot(0)

    def render(self) -> NDArray[np.uint8] | None:
        return draw(self._viewer, self.snapshot(), self.render_mode) if self.render_mode else None

    def close(self) -> None:
        self._simulation.close()
        self._viewer.close()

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

    def _observations(self) -> dict[str, Observations]:
        by_team = {name: team.latest_observations() for name, team in self._teams.items() if name != self._in_play}
        return self._by_agent(by_team | {self._in_play: self._own_observations.copy()})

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
