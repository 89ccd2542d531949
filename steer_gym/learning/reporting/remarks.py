"""What the trainer says of its choices, and of a validation."""

from collections.abc import Mapping
from typing import Any

from steer_gym.learning.recipe import Recipe
from steer_gym.learning.scoring.objective import Score, objective_of
from steer_gym.policies.loading import BUILT_IN
from steer_gym.policies.run_folder import SUCCESS
from steer_gym.scenario import Scenario


def describe_recipe(recipe: Recipe, scenario: Scenario, baselines: Mapping[str, Score], was_teacher_free: bool) -> str:
    objective, network, teacher = objective_of(scenario), recipe.network, recipe.warm_start.teacher
    if network.moves:
        kind = "a network that scores each move by where it leads among the rays' hits"
    elif network.ring:
        kind = "the same layers in each of 16 directions"
    else:
        kind = "layers that all rays share" if network.ray_layers else "dense layers"
    whose = f" for {scenario.team}" if scenario.teams else ""
    parts = [
        f"Training{whose} takes {recipe.steps:,} steps, with {kind}"
        + (f", on {network.frames} frames" if network.frames > 1 else "")
        + (" and a fading trace of earlier ones." if network.traces else ".")
    ]
    if network.own_route:
        parts.append("It also sees a route, found on a map that the rays fill in.")
    if teacher:
        score = (
            f" ({objective.label.lower()} {objective.show(baselines[teacher].value)})" if teacher in baselines else ""
        )
        parts.append(f"Before those, it imitates {teacher}{score} for {recipe.imitation_steps:,} steps.")
    elif recipe.warm_start.network:
        parts.append(f"It starts from the weights of {recipe.warm_start.network.removeprefix(BUILT_IN)}.")
    elif was_teacher_free:
        parts.append(f"It starts from scratch: no script beats chance or doing nothing in {objective.label.lower()}.")
    else:
        parts.append("It starts from scratch.")
    own, first = scenario.reward, recipe.stages(scenario)[0][1].reward
    if recipe.caution:
        parts.append(f"A collision costs more as collisions grow rare, up to {recipe.caution * first.success:g}.")
    elif first.collision != own.collision:
        parts.append(f"A collision costs {-first.collision:g} in training, not {-own.collision:g}.")
    if first.progress != own.progress:
        parts.append(f"Progress earns {first.progress:g} in training, not {own.progress:g}.")
    if recipe.reward_scale != 1:
        parts.append(f"The learner sees rewards times {recipe.reward_scale:g}.")
    if recipe.given:
        parts.append("For a network that learns from the observation alone, use --plain.")
    return " ".join(parts)


def describe_steps(steps: int, recipe: Recipe) -> str:
    if not recipe.imitation_steps:
        return f"{steps:,} steps"
    return f"{recipe.imitation_steps:,} steps of imitation" + (f" and {steps:,} of PPO" if steps else "")


def describe_check(check: Mapping[str, Any], scenario: Scenario) -> str:
    objective = objective_of(scenario)
    text = f"{objective.label.lower()} {objective.show(objective.value_in(check))}"
    if scenario.teams and objective.metric == SUCCESS:  # a whole team succeeds long after its agents start to learn
        text += f" (reward {check['mean_reward']:.2f})"
    return text


def describe_best(best: Mapping[str, Any], recipe: Recipe, scenario: Scenario) -> str:
    return f"{describe_check(best, scenario)} after {describe_steps(best['steps'], recipe)}"
