"""What `train` chooses when it is given no recipe: a network for the sensor, a teacher, and the scale of rewards."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from steer_gym.learning.move_tables import why_not_moves
from steer_gym.learning.objective import Score, objective_of, validation_seeds
from steer_gym.learning.recipe import MOVES_WARM_STEPS, Recipe, WarmStart
from steer_gym.policies import Policy, make_policy
from steer_gym.policies.own_route import can_find_route
from steer_gym.scenario import Scenario
from steer_gym.scenario.settings import flatten, merge

# What a program that gives any of these expects is the plain network, which it shapes itself.
OF_PLAIN_NETWORK = ("network.", "initial_noise", "hyperparameters.use_sde")
PLAIN = {"network": {"moves": False}}
MOST_MOVES = 64  # discrete actions; each one adds to the cost of a step
RAY_LAYERS = (16, 16)
USUAL_REWARDS = (0.25, 8.0)  # sizes of an episode's reward that need no scaling


def leaves_choices(asked: Mapping[str, Any]) -> bool:
    """Whether these fields of a recipe, given as flags or keywords, leave the choices to the trainer."""
    return asked.get("algorithm", "ppo") == "ppo" and not any(
        key.startswith(OF_PLAIN_NETWORK) for key, _ in flatten(asked)
    )


def network_for(scenario: Scenario) -> dict[str, Any]:
    """The recipe's `network` that suits the sensor and the vehicle."""
    agent = scenario.agent
    if not scenario.sensor.rays:
        return {}
    if why_not_moves(scenario) or (agent.actions == "discrete" and agent.directions >= MOST_MOVES):
        return {"ray_layers": RAY_LAYERS}
    return {"moves": True, "own_route": bool(scenario.world.map) and can_find_route(scenario)}


def with_teacher_and_scale(
    recipe: Recipe, scenario: Scenario, baselines: Mapping[str, Score], asked: Mapping[str, Any]
) -> Recipe:
    """`baselines` are the scripted policies' scores in validation. Whatever was `asked` for stays."""
    chosen: dict[str, Any] = {}
    if "teacher" not in asked.get("warm_start", {}):
        name = _teacher_among(baselines, recipe, scenario)
        steps = min(MOVES_WARM_STEPS if recipe.network.moves else WarmStart().steps, math.ceil(recipe.steps / 10))
        chosen["warm_start"] = {"teacher": name, "steps": steps} if name else {}
    size = max((abs(score.mean_reward) for score in baselines.values()), default=0.0)
    if "reward_scale" not in asked and size and not USUAL_REWARDS[0] <= size <= USUAL_REWARDS[1]:
        chosen["reward_scale"] = 2.0 ** round(math.log2(2 / size))
    return Recipe.parse(merge(recipe.model_dump(), chosen), scenario.name)


def _teacher_among(baselines: Mapping[str, Score], recipe: Recipe, scenario: Scenario) -> str:
    """The best by the task's objective, unless acting at random or doing nothing is as good."""
    objective = objective_of(scenario)
    seeds = validation_seeds(scenario, recipe.validation.episodes)[:100]
    best = max(baselines, key=lambda name: objective.rank_trial(baselines[name]), default="")
    untaught = (make_policy("random", scenario), _Idle(scenario)) if best else ()
    # Standing still is the way to fail slowest, so on a map its episodes are long. Few of them are enough.
    is_matched = any(objective.score(policy, seeds).merit >= baselines[best].merit for policy in untaught)
    return "" if is_matched else best


class _Idle(Policy):
    def _choose(self, observations: Any) -> Any:
        return np.zeros(len(observations), int) if self.actions.is_discrete else np.zeros((len(observations), 2))

    def for_scenario(self, scenario: Scenario) -> Policy:
        return _Idle(scenario)


def describe(recipe: Recipe, scenario: Scenario, baselines: Mapping[str, Score]) -> str:
    """The choices, in a few sentences."""
    objective, network, teacher = objective_of(scenario), recipe.network, recipe.warm_start.teacher
    if network.moves:
        kind = "a network that scores each move by where it leads among the rays' hits"
    else:
        kind = "layers that all rays share" if network.ray_layers else "a plain network, as the sensor has no rays"
    whose = f" for {scenario.team}" if scenario.teams else ""
    parts = [f"Training{whose} uses {kind}" + (f", on {network.frames} frames." if network.frames > 1 else ".")]
    if network.own_route:
        parts.append("It also sees a route, found on a map that the rays fill in.")
    if teacher in baselines:
        score = objective.show(baselines[teacher].value)
        parts.append(f"It first imitates {teacher} ({objective.label.lower()} {score}).")
    else:
        unhelpful = f"It starts from scratch, as no scripted policy helps with {objective.label.lower()}."
        parts.append(f"It first imitates {teacher}." if teacher else unhelpful)
    if recipe.reward_scale != 1:
        parts.append(f"The learner sees rewards times {recipe.reward_scale:g}.")
    return " ".join([*parts, "For plain PPO from scratch, add --plain."])
