"""The scripted policies that a run is measured against, and the choice of its teacher among them."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.learning.scoring.objective import Objective, Score, objective_of, validation_seeds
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
    if objective == Objective():  # a few lucky episodes should not make a slow script the teacher
        noise = math.sqrt(2 * best.success_rate * (1 - best.success_rate) / episodes)
        level = [each for each, score in baselines.items() if score.success_rate >= best.success_rate - 2 * noise]
        name = max(level, key=lambda each: baselines[each].mean_reward)
    untaught = (make_policy(BUILT_IN + "random", scenario), _Idle(scenario))
    return "" if any(objective.score(policy, seeds).merit >= best.merit for policy in untaught) else name


class _Idle(Policy):
    def _choose(self, observations: Any) -> Any:
        return np.zeros(len(observations), int) if self.actions.is_discrete else np.zeros((len(observations), 2))

    def for_scenario(self, scenario: Scenario) -> Policy:
        return _Idle(scenario)
