"""The scripted policies that a run is measured against, and the choice of its teacher among them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.learning.scoring.objective import Score, objective_of, validation_seeds
from steer_gym.policies import Policy, make_policy
from steer_gym.policies.loading import BUILT_IN, built_in_names
from steer_gym.scenario import Scenario

BASELINES = ("reynolds", "planner", "velocity-obstacle", "context", "social-force", "social-force-rays", "dwa", "seek")
TRIAL_EPISODES = 100  # for the policies that a teacher must beat, whose episodes may all run to the time limit


def score_baselines(scenario: Scenario, episodes: int, note: Callable[[str], None]) -> dict[str, Score]:
    """The validation scores of the unprivileged scripts that can run with this sensor, best first."""
    objective, seeds = objective_of(scenario), validation_seeds(scenario, episodes)
    scores = {}
    for name in filter(built_in_names(scenario).__contains__, BASELINES):
        try:
            if not (policy := make_policy(BUILT_IN + name, scenario)).privileged:
                scores[name] = objective.score(policy, seeds, name)
        except SteerGymError as error:
            note(f"Leaving a baseline out. {error}")
    return dict(sorted(scores.items(), key=lambda item: objective.rank_trial(item[1]), reverse=True))


def teacher_among(baselines: Mapping[str, Score], scenario: Scenario, episodes: int) -> str:
    """The best, unless acting at random or doing nothing is as good."""
    if not baselines:
        return ""
    objective, seeds = objective_of(scenario), validation_seeds(scenario, min(episodes, TRIAL_EPISODES))
    name, best = next(iter(baselines.items()))
    untaught = (make_policy(BUILT_IN + "random", scenario), _Idle(scenario))
    return "" if any(objective.score(policy, seeds).merit >= best.merit for policy in untaught) else name


class _Idle(Policy):
    def _choose(self, observations: Any) -> Any:
        return np.zeros(len(observations), int) if self.actions.is_discrete else np.zeros((len(observations), 2))

    def for_scenario(self, scenario: Scenario) -> Policy:
        return _Idle(scenario)
