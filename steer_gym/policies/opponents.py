"""Having every agent that the caller does not drive follow its team's policy."""

from collections.abc import Mapping
from typing import Any

from steer_gym._errors import SteerGymError
from steer_gym.policies.loading import make_policy
from steer_gym.scenario import Scenario
from steer_gym.sim.agents import Agents
from steer_gym.sim.data.records import Array
from steer_gym.sim.simulation import Simulation


def open_simulation(
    scenario: Scenario,
    size: int,
    max_steps: int | None = None,
    threads: int = 1,
    whole_team: bool = True,
    others: Mapping[str, Any] | None = None,
) -> Simulation:
    """`size` worlds in which the caller drives the team in play or, without `whole_team`, its first agent.

    `others` has policies, by team, that take the place of the scenario's.
    """
    simulation = Simulation(scenario, size, max_steps, threads, "team" if whole_team else "first agent")
    for name, team in scenario.teams.items():
        if name != scenario.team or simulation.members < team.count:
            set_opponent(simulation, name, (others or {}).get(name, team.policy))
    return simulation


def set_opponent(simulation: Simulation, name: str, source: Any) -> None:
    """Have a team follow this policy from now on. Its memory starts afresh."""
    simulation.opponents[name] = PolicyOpponent(simulation.teams[name], source)


class PolicyOpponent:
    def __init__(self, team: Agents, source: Any) -> None:
        self._team = team
        try:
            self.policy = make_policy(source, team.scenario)
        except SteerGymError as error:
            raise self._blamed(error) from None
        self.policy.open(team.size * team.members)
        self.policy.watch(team)
        self.restart(team.rows)

    def restart(self, rows: Array) -> None:
        self.policy.memory.restart(self._team.agent_rows(rows), self._team.policy_seeds(rows))

    def act(self, rows: Array) -> None:
        team, observations = self._team, self._team.latest_observations()
        self.policy.memory.playing = team.undriven_rows(rows)
        try:
            team.set_actions(team.actions.decode(self.policy.act(observations), (len(observations),)))
        except SteerGymError as error:
            raise self._blamed(error) from error

    def _blamed(self, error: SteerGymError) -> SteerGymError:
        return SteerGymError(f"teams.{self._team.scenario.team}.policy: {error}")
