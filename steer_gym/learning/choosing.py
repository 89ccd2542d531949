"""What `train` chooses when it is given no recipe: a network for the sensor, a teacher, and how to weigh rewards."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from steer_gym.learning.move_tables import missing_for_moves
from steer_gym.learning.objective import Objective, Score, objective_of, validation_seeds
from steer_gym.learning.recipe import MOVES_WARM_STEPS, Recipe, WarmStart
from steer_gym.policies import Policy, make_policy
from steer_gym.policies.own_route import can_find_route
from steer_gym.scenario import Scenario
from steer_gym.scenario.loading import load_preset
from steer_gym.scenario.settings import flatten, merge

# What a program that gives any of these expects is the plain network, which it shapes itself.
OF_PLAIN_NETWORK = ("network.", "initial_noise", "hyperparameters.use_sde")
PLAIN = {"network": {"moves": False}}
MOST_MOVES = 64  # discrete actions; each one adds to the cost of a step
RAY_LAYERS = (16, 16)
TRIAL_EPISODES = 100  # for the policies that a teacher must beat, whose episodes may all run to the time limit
HARD = 0.96  # a task in which no scripted policy succeeds this often
LONGER = 3  # times the usual steps, for such a task
CAUTION = 3.0  # times its cost, for a collision: the presets' rewards would trade a few of them for speed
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
    if missing_for_moves(scenario) or (agent.actions == "discrete" and agent.directions >= MOST_MOVES):
        return {"ray_layers": RAY_LAYERS}
    return {"moves": True, "own_route": bool(scenario.world.map) and can_find_route(scenario)}


def completed(recipe: Recipe, scenario: Scenario, baselines: Mapping[str, Score], asked: Mapping[str, Any]) -> Recipe:
    """The recipe with the choices that need `baselines`, the scripted policies' scores. What was `asked` for stays."""
    chosen: dict[str, Any] = {}
    wants_success = objective_of(scenario) == Objective()
    if wants_success and recipe.network.moves and all(score.success_rate < HARD for score in baselines.values()):
        chosen["steps"] = LONGER * recipe.steps
    if "warm_start" not in asked and (name := _teacher_among(baselines, recipe, scenario)):
        steps = MOVES_WARM_STEPS if recipe.network.moves else WarmStart().steps
        chosen["warm_start"] = {"teacher": name, "steps": min(steps, math.ceil(recipe.steps / 10))}
    if wants_success and _has_presets_reward(scenario):
        chosen["curriculum"] = [{"until": 1.0, "set": {"reward": {"collision": CAUTION * scenario.reward.collision}}}]
    size = max((abs(score.mean_reward) for score in baselines.values()), default=0.0)
    if size and not USUAL_REWARDS[0] <= size <= USUAL_REWARDS[1]:
        chosen["reward_scale"] = 2.0 ** round(math.log2(2 / size))
    kept = {field: value for field, value in chosen.items() if field not in asked}
    return Recipe.parse(merge(recipe.model_dump(), kept), scenario.name)


def _has_presets_reward(scenario: Scenario) -> bool:
    """A reward that the user has changed is theirs, and is trained on as it is."""
    preset = load_preset(scenario.preset)
    rewards = [preset.reward, *(preset.of_team(name).reward for name in preset.teams)]
    is_drawn = any("reward." in field for field in scenario.randomize)
    return scenario.reward in rewards and not (scenario.task.type or is_drawn)


def _teacher_among(baselines: Mapping[str, Score], recipe: Recipe, scenario: Scenario) -> str:
    """The best by the task's objective, unless acting at random or doing nothing is as good."""
    objective = objective_of(scenario)
    seeds = validation_seeds(scenario, recipe.validation.episodes)[:TRIAL_EPISODES]
    best = max(baselines, key=lambda name: objective.rank_trial(baselines[name]), default="")
    untaught = (make_policy("random", scenario), _Idle(scenario)) if best else ()
    is_matched = any(objective.score(policy, seeds).merit >= baselines[best].merit for policy in untaught)
    return "" if is_matched else best


class _Idle(Policy):
    def _choose(self, observations: Any) -> Any:
        return np.zeros(len(observations), int) if self.actions.is_discrete else np.zeros((len(observations), 2))

    def for_scenario(self, scenario: Scenario) -> Policy:
        return _Idle(scenario)


def describe(recipe: Recipe, scenario: Scenario, baselines: Mapping[str, Score], asked: Mapping[str, Any]) -> str:
    """The choices, in a few sentences."""
    objective, network, teacher = objective_of(scenario), recipe.network, recipe.warm_start.teacher
    if network.moves:
        kind = "a network that scores each move by where it leads among the rays' hits"
    else:
        kind = "layers that all rays share" if network.ray_layers else "a plain network, as the sensor has no rays"
    whose = f" for {scenario.team}" if scenario.teams else ""
    parts = [
        f"Training{whose} takes {recipe.steps:,} steps, with {kind}"
        + (f", on {network.frames} frames." if network.frames > 1 else ".")
    ]
    if network.own_route:
        parts.append("It also sees a route, found on a map that the rays fill in.")
    if teacher in baselines:
        score = objective.show(baselines[teacher].value)
        parts.append(f"It first imitates {teacher} ({objective.label.lower()} {score}).")
    elif "warm_start" in asked:
        parts.append(f"It first imitates {teacher}." if teacher else "It starts from scratch.")
    else:
        parts.append(f"It starts from scratch: no script beats chance or doing nothing in {objective.label.lower()}.")
    if (collision := recipe.stages(scenario)[0][1].reward.collision) != scenario.reward.collision:
        parts.append(f"A collision costs {-collision:g} in training, not {-scenario.reward.collision:g}.")
    if recipe.reward_scale != 1:
        parts.append(f"The learner sees rewards times {recipe.reward_scale:g}.")
    return " ".join([*parts, "For plain PPO from scratch, add --plain."])
