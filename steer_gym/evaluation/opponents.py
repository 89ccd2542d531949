"""The policies of the teams that are not in play, and how results and pictures name them."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from steer_gym._errors import SteerGymError
from steer_gym._files import printable
from steer_gym.policies import Policy, make_policy
from steer_gym.policies.base import marked
from steer_gym.scenario import Scenario


class OpponentName(NamedTuple):
    policy: str
    privileged: bool

    @property
    def label(self) -> str:
        return marked(self.policy, self.privileged)


Opponents = dict[str, OpponentName]  # by team


def name_of(source: Any) -> str:
    """A policy's name as typed, or else its function's or its class's."""
    if isinstance(source, str | os.PathLike):
        return printable(os.fspath(source))
    return getattr(source, "__name__", type(source).__name__)


def policy_field(team: str) -> str:
    return f"teams.{team}.policy"


def other_teams(scenario: Scenario) -> list[str]:
    return [team for team in scenario.teams if team != scenario.team]


def load_opponents(scenario: Scenario) -> dict[str, Policy]:
    """By team. Jobs carry these, as a worker may have none of the files that the scenario names."""
    loaded = {}
    for team in other_teams(scenario):
        try:
            loaded[team] = make_policy(scenario.teams[team].policy, scenario.of_team(team))
        except SteerGymError as error:
            raise SteerGymError(f"{policy_field(team)}: {error}") from None
    return loaded


def name_opponents(
    scenario: Scenario, loaded: Mapping[str, Policy], names: Mapping[str, Any] | None = None
) -> Opponents:
    """`names` has any that the user gave, by the scenario's field."""
    given = {policy_field(team): name_of(scenario.teams[team].policy) for team in loaded} | dict(names or {})
    return {team: OpponentName(str(given[policy_field(team)]), policy.privileged) for team, policy in loaded.items()}


def labels_of(opponents: Opponents) -> dict[str, str]:
    return {team: opponent.label for team, opponent in opponents.items()}


def opponent_columns(opponents: Opponents) -> dict[str, Any]:
    """What a row of a CSV file or a data frame says of them, if there are any."""
    if not opponents:
        return {}
    return {
        "opponents": "; ".join(f"{team}={opponent.policy}" for team, opponent in opponents.items()),
        "privileged_opponent": any(opponent.privileged for opponent in opponents.values()),
    }
