"""The choice of every field that a request leaves out.

`draft` chooses what follows from the scenario, and `completed` what needs the scripted policies' scores.
"""

import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from steer_gym._errors import SteerGymError
from steer_gym.learning.move_tables import missing_for_moves
from steer_gym.learning.recipe.fields import CurriculumStage, Recipe, Validation, WarmStart, can_score_moves
from steer_gym.learning.recipe.request import Request
from steer_gym.learning.scoring.baselines import teacher_among
from steer_gym.learning.scoring.objective import Objective, Score, objective_of
from steer_gym.policies.own_route import can_find_route
from steer_gym.scenario import Scenario, ScenarioSource
from steer_gym.scenario.loading import load_preset
from steer_gym.scenario.settings import flatten, merge
from steer_gym.scenario.teams import full_name

DEFAULTS = Path(__file__).parent / "defaults.toml"
OF_DENSE_NETWORK = {"network.ray_layers", "initial_noise", "hyperparameters.use_sde"}
MOST_MOVES = 64  # discrete actions; each one adds to the cost of a step
RAY_LAYERS = (16, 16)
MOVES_WARM_STEPS = 30_000  # a network that scores moves has less to learn from its teacher
FEWEST_EPISODES = 20  # in a validation with teams
HARD = 0.96  # a task in which no scripted policy succeeds this often
LONGER = 3  # times the usual steps, for such a task
CAUTION = 3.0  # times its cost, for a collision: the presets' rewards would trade a few of them for speed
USUAL_REWARDS = (0.25, 8.0)  # sizes of an episode's reward that need no scaling


def load_recipe(source: ScenarioSource, flags: Mapping[str, Any]) -> tuple[Recipe, Scenario]:
    """The draft for a scenario or a recipe file, and the scenario that it trains on."""
    request = Request.of(source, flags)
    scenario = request.scenario()
    return draft(request, scenario, scenario.team), scenario


def draft(request: Request, scenario: Scenario, team: str) -> Recipe:
    """A whole recipe for one team of the request's scenario, in which `completed` may still change a few choices."""
    side, asked = scenario.of_team(team), dict(flatten(request.fields))
    algorithm = str(asked.get("algorithm", "ppo"))
    network = _network_for(side, asked) if algorithm == "ppo" else {}
    has_moves = network.get("moves") is True
    kind = ("moves-on-a-map" if side.world.map else "moves") if has_moves else algorithm
    by_kind = tomllib.loads(DEFAULTS.read_text("utf-8"))
    usual = merge(by_kind.get(kind, by_kind["ppo"]), {"algorithm": algorithm, "network": network})
    if side.teams:
        usual = merge(usual, _sized_for_teams(usual, side))
    # Distances alone say nothing about motion, unless several are seen at once.
    if side.sensor.rays and "velocity" not in side.sensor.channels and algorithm != "recurrent-ppo":
        usual["network"]["frames"] = 2 if has_moves else 4
    recipe = Recipe.parse(merge(usual, request.fields), request.name)
    settled: dict[str, Any] = {"curriculum": yielding_to_flags(recipe, request, scenario.team, team)}
    if algorithm == "ppo" and "warm_start.steps" not in asked:
        steps = min(MOVES_WARM_STEPS if has_moves else WarmStart().steps, math.ceil(recipe.steps / 10))
        settled["warm_start"] = WarmStart(teacher=recipe.warm_start.teacher, steps=steps)
    recipe = recipe.model_copy(update=settled)
    _check_fit(recipe, side, request.name)
    return recipe


def completed(recipe: Recipe, request: Request, scenario: Scenario, baselines: Mapping[str, Score]) -> Recipe:
    """The draft, with the choices that need `baselines`, the scripted policies' scores. Only PPO has any."""
    if recipe.algorithm != "ppo":
        return recipe
    asked = dict(flatten(request.fields))
    chosen: dict[str, Any] = {}
    wants_success = objective_of(scenario) == Objective()
    if wants_success and recipe.network.moves and all(score.success_rate < HARD for score in baselines.values()):
        chosen["steps"] = LONGER * recipe.steps
    if "warm_start.teacher" not in asked:
        chosen["warm_start.teacher"] = teacher_among(baselines, scenario, recipe.validation.episodes)
    if wants_success and _has_presets_reward(scenario) and not _names_reward(request.changes):
        chosen["curriculum"] = [{"until": 1.0, "set": {"reward": {"collision": CAUTION * scenario.reward.collision}}}]
    size = max((abs(score.mean_reward) for score in baselines.values()), default=0.0)
    is_trained_on = not any(_names_reward(stage.set) for stage in recipe.curriculum)
    if is_trained_on and size and not USUAL_REWARDS[0] <= size <= USUAL_REWARDS[1]:
        chosen["reward_scale"] = 2.0 ** round(math.log2(2 / size))
    kept = {field: value for field, value in chosen.items() if field not in asked}
    return Recipe.parse(merge(recipe.model_dump(), kept), request.name)


def yielding_to_flags(recipe: Recipe, request: Request, in_play: str, team: str) -> tuple[CurriculumStage, ...]:
    """The curriculum of `team`, without the fields that a flag sets and that a file's stage would hold to the end.

    A field that only earlier stages set stays in them, as those lead up to the flag's value.
    """
    if "curriculum" in request.flags:
        return recipe.curriculum
    flagged = {full_name(name.removeprefix("randomize."), in_play) for name, _ in flatten(request.flags.get("set", {}))}
    lasting = {name for stage in recipe.curriculum if stage.until == 1 for name, _ in flatten(stage.set)}
    undone = {name for name in lasting if full_name(name.removeprefix("randomize."), team) in flagged}
    return tuple(
        CurriculumStage(until=stage.until, set={name: to for name, to in flatten(stage.set) if name not in undone})
        for stage in recipe.curriculum
    )


def _network_for(scenario: Scenario, asked: Mapping[str, Any]) -> dict[str, Any]:
    """It scores moves, unless the sensor, the vehicle or something that was asked for needs a dense one."""
    agent = scenario.agent
    suits_body = not missing_for_moves(scenario) and (agent.actions != "discrete" or agent.directions < MOST_MOVES)
    layers = asked.get("network.layers")
    are_numbers = isinstance(layers, list | tuple) and all(isinstance(width, int) for width in layers)
    suits_request = not asked.keys() & OF_DENSE_NETWORK and (not are_numbers or can_score_moves(layers or ()))
    if asked.get("network.moves", suits_body and suits_request):
        return {"moves": True, "own_route": bool(scenario.world.map) and can_find_route(scenario)}
    return {"ray_layers": RAY_LAYERS if scenario.sensor.rays else ()}


def _sized_for_teams(usual: dict[str, Any], scenario: Scenario) -> dict[str, Any]:
    """Fewer worlds and episodes, so that a rollout and a validation hold about as many agents as without teams."""
    everyone = sum(team.count for team in scenario.teams.values())
    episodes = max(Validation(**usual.get("validation", {})).episodes // everyone, FEWEST_EPISODES)
    return {"num_envs": math.ceil(usual["num_envs"] / scenario.agents), "validation": {"episodes": episodes}}


def _check_fit(recipe: Recipe, scenario: Scenario, source: str) -> None:
    if recipe.network.ray_layers and not scenario.sensor.rays:
        raise SteerGymError(f"{source}: network.ray_layers needs sensor.rays above 0.")
    if recipe.network.moves and (need := missing_for_moves(scenario)):
        raise SteerGymError(f"{source}: network.moves needs {need}.")
    if recipe.network.own_route and not can_find_route(scenario):
        raise SteerGymError(f"{source}: network.own_route needs a target that is always in sight, and no sensor.route.")
    recipe.stages(scenario)  # a bad stage should fail now, not when its turn comes


def _names_reward(changes: Mapping[str, Any]) -> bool:
    return any("reward." in name for name, _ in flatten(changes))


def _has_presets_reward(scenario: Scenario) -> bool:
    """A reward that the user has changed is theirs, and is trained on as it is."""
    preset = load_preset(scenario.preset)
    rewards = [preset.reward, *(preset.of_team(name).reward for name in preset.teams)]
    return scenario.reward in rewards and not (scenario.task.type or _names_reward(scenario.randomize))
