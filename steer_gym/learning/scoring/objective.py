"""What counts as better. Checkpoints and tuned parameters are chosen here and nowhere else."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from steer_gym._errors import SteerGymError
from steer_gym.evaluation.metrics import METRICS, objective_among, own_names_of, summarise
from steer_gym.evaluation.rollout import Others, score_episodes
from steer_gym.learning.scoring.stalls import failure_mode_in
from steer_gym.policies import Policy
from steer_gym.policies.run_folder import SUCCESS
from steer_gym.scenario import Scenario

SPEED_BONUS = 0.02  # in tuning, winning at once rather than at the time limit is worth this much success


class Score(NamedTuple):
    """One policy on a set of episodes."""

    value: float | None  # of the objective; None where no episode has one
    merit: float  # what tuning maximises
    success_rate: float
    mean_reward: float
    failure_mode: str = ""  # how most of the episodes go wrong, if they do


@dataclass(frozen=True)
class Objective:
    metric: str = SUCCESS  # a key of `Result.policies[...]`
    is_maximised: bool = True

    @property
    def label(self) -> str:
        return METRICS[self.metric].label if self.metric in METRICS else self.metric

    @property
    def unit(self) -> str:
        """A "%" marks a share from 0 to 1."""
        return METRICS[self.metric].unit if self.metric in METRICS else ""

    def show(self, value: float | None) -> str:
        if value is None:
            return "none"
        return f"{value:.1%}" if self.unit == "%" else f"{value:.4g} {self.unit}".strip()

    def score(self, policy: Policy, seeds: range, name: str = "The policy", others: Others = None) -> Score:
        """Play these episodes. `name` is for errors, and `others` has the opponents, if they are loaded."""
        scenario = policy.scenario
        columns = score_episodes(policy, seeds, name=name, others=others)
        value = summarise(columns, scenario, (self.metric,))[self.metric]["value"]
        has_won = columns["outcome"] == "success"
        if self.metric == SUCCESS and self.is_maximised:
            merit = float((has_won * (1 - SPEED_BONUS * columns["time"] / scenario.world.time_limit)).mean())
        else:
            merit = self.signed(value)
        return Score(
            value, merit, float(has_won.mean()), float(columns["reward"].mean()), failure_mode_in(columns, scenario)
        )

    def rank_trial(self, score: Score) -> tuple[float, float]:
        return score.merit, score.success_rate

    def recorded(self, score: Score) -> dict[str, Any]:
        """The figures that a run records for one validation."""
        figures: dict[str, Any] = {"success_rate": score.success_rate, "mean_reward": score.mean_reward}
        figures |= {"failure_mode": score.failure_mode} if score.failure_mode else {}
        return figures if self.metric == SUCCESS else {**figures, "objective_value": score.value}

    def value_in(self, check: Mapping[str, Any]) -> float | None:
        """The objective's value in a recorded validation."""
        return check["success_rate" if self.metric == SUCCESS else "objective_value"]

    def rank_check(self, check: Mapping[str, Any]) -> tuple[float, float]:
        return self.signed(self.value_in(check)), check["mean_reward"]

    def signed(self, value: float | None) -> float:
        if value is None:
            return -math.inf
        return value if self.is_maximised else -value


def objective_of(scenario: Scenario) -> Objective:
    return Objective(*objective_among(scenario, own_names_of(scenario)))


def validation_seeds(scenario: Scenario, episodes: int) -> range:
    seeds = scenario.seeds
    chosen = range(seeds.validation, seeds.validation + episodes)
    if chosen.start < seeds.test + seeds.test_episodes and chosen.stop > seeds.test:
        raise SteerGymError(
            f"{episodes} validation episodes would run into the test seeds, which start at {seeds.test}."
        )
    return chosen
