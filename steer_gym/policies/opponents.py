"""One team's view of worlds with teams, in which every other agent follows its team's policy."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from steer_gym._errors import SteerGymError
from steer_gym.policies.base import Policy
from steer_gym.policies.loading import make_policy
from steer_gym.scenario import Scenario
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scene import Snapshot
from steer_gym.sim.simulation import Observations, Simulation
from steer_gym.sim.team_simulation import TeamSimulation


def open_simulation(
    scenario: Scenario,
    size: int,
    max_steps: int | None = None,
    threads: int = 1,
    whole_team: bool = True,
    others: Mapping[str, Any] | None = None,
) -> "Simulation | TeamView":
    """`size` worlds of any scenario. The caller drives the team in play or, without `whole_team`, its first agent.

    `others` has policies, by team, that take the place of the scenario's.
    """
    if not scenario.teams:
        return Simulation(scenario, size, max_steps, threads)
    return TeamView(TeamSimulation(scenario, size, max_steps, threads), scenario.agents if whole_team else 1, others)


class TeamView:
    """It does what a `Simulation` does, for `members` agents in each world. A world ends once those have finished."""

    has_extras = True

    def __init__(self, everyone: TeamSimulation, members: int, others: Mapping[str, Any] | None = None) -> None:
        self.everyone = everyone
        self.scenario = scenario = everyone.scenario
        self.team = team = everyone.teams[scenario.team]
        self.members = members
        self.size, self.rows, self.max_steps = team.size, team.rows, team.max_steps
        self.layout, self.actions = team.layout, team.actions
        self._own = slice(None, None, 1 if members == team.members else team.members)  # the caller's rows of the team's
        self._stats = team.stats[self._own].copy()
        self.policies: dict[str, Policy] = {}
        for name, settings in scenario.teams.items():
            if name != scenario.team or members < team.members:
                self.set_policy(name, (others or {}).get(name, settings.policy))

    def set_policy(self, name: str, source: Any) -> None:
        """Have a team follow this policy from now on. Its memory starts afresh."""
        team = self.everyone.teams[name]
        try:
            policy = make_policy(source, team.scenario)
        except SteerGymError as error:
            raise SteerGymError(f"teams.{name}.policy: {error}") from None
        policy.open(len(team.stats))
        policy.watch(team)
        policy.memory.restart(team.agent_rows(self.rows), team.policy_seeds(self.rows))
        self.policies[name] = policy

    @property
    def has_started(self) -> bool:
        return self.everyone.has_started

    @property
    def stats(self) -> Array:
        return self.team.stats if self.members == self.team.members else self._stats

    def own_params(self) -> Array:
        return self.team.own_params()[self._own]

    def new_observations(self) -> Observations:
        return np.empty((self.size * self.members, self.layout.size), np.float32)

    def agent_rows(self, rows: Array) -> Array:
        return self.team.agent_rows(rows) if self.members > 1 else rows

    def policy_seeds(self, rows: Array) -> Array:
        return self.team.policy_seeds(rows)[self._own]

    def has_ended(self) -> Array:
        return self.team.has_ended() if self.members > 1 else self.stats["outcome"] != 0

    def reset(
        self,
        out: Observations,
        rows: Array | None = None,
        seeds: ArrayLike | None = None,
        origins: ArrayLike | None = None,
    ) -> None:
        rows = self.rows if rows is None else rows
        if not len(rows):
            return
        self.everyone.reset(rows, seeds, origins)
        for name, policy in self.policies.items():
            team = self.everyone.teams[name]
            policy.memory.restart(team.agent_rows(rows), team.policy_seeds(rows))
        self._report(out, rows)

    def step(self, actions: ArrayLike, out: Observations, rows: Array | None = None, autoreset: bool = False) -> None:
        rows = self.rows if rows is None else rows
        has_ended = self.has_ended()[rows]
        chosen = {name: self._actions_of(name, rows) for name in self.policies}
        if self.scenario.team in chosen:
            chosen[self.scenario.team][self._own] = actions
        else:
            chosen[self.scenario.team] = np.asarray(actions)
        self.everyone.step(chosen, rows[~has_ended] if has_ended.any() else rows)
        self._report(out, rows)
        if autoreset:
            self.reset(out, rows[has_ended])

    def observe(self, out: Observations) -> None:
        self._report(out, self.rows)

    def take_over(self, other: "TeamView", out: Observations) -> None:
        self.everyone.take_over(other.everyone)
        for name, policy in self.policies.items():
            policy.memory = other.policies[name].memory if name != self.scenario.team else policy.memory
        self.observe(out)

    def check_scene(self, *arguments: Any) -> NoReturn:
        raise SteerGymError("A Scene places one agent, so it cannot start a world with teams. Use a Task's start().")

    rearrange = check_scene

    def snapshot(self, row: int) -> Snapshot:
        """Seen from the team's first agent."""
        return self.everyone.snapshot(row, self.scenario.team)

    def drive_target(self, velocities: ArrayLike, batch: tuple[int, ...]) -> None:
        self.team.drive_target(velocities, batch)

    def consult(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.team.consult(function, *arguments)

    def close(self) -> None:
        self.everyone.close()

    def reward_terms(self) -> dict[str, Array]:
        return self._own_rows(self.team.reward_terms())

    def extra_info(self) -> dict[str, Array]:
        return self._own_rows(self.team.extra_info())

    def episode_values(self) -> dict[str, Array]:
        return self._own_rows(self.team.episode_values())

    def _own_rows(self, columns: dict[str, Array]) -> dict[str, Array]:
        return {name: values[self._own] for name, values in columns.items()}

    def _actions_of(self, name: str, rows: Array) -> Array:
        observations = self.everyone.observations[name]
        self.policies[name].memory.playing = self.everyone.teams[name].agent_rows(rows)
        try:
            chosen = self.policies[name].act(observations.copy())
            return self.everyone.teams[name].actions.decode(chosen, (len(observations),)).copy()
        except SteerGymError as error:
            raise SteerGymError(f"teams.{name}.policy: {error}") from error

    def _report(self, out: Observations, rows: Array) -> None:
        own = self.everyone.observations[self.scenario.team][self._own]
        changed = slice(None) if rows is self.rows else self.agent_rows(rows)
        out[changed] = own[changed]
        if self.members < self.team.members:
            self._stats[:] = self.team.stats[self._own]
