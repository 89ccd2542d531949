"""The choice of every field that a request leaves out.

`draft` chooses what follows from the scenario, and `completed` what needs the scripted policies' scores.
"""

import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from steer_gym._errors import SteerGymError
from steer_gym.learning.recipe.fields import (
    CurriculumStage,
    Recipe,
    Validation,
    WarmStart,
    can_be_ring,
)
from steer_gym.learning.recipe.request import Request
from steer_gym.learning.scoring.baselines import teacher_among
from steer_gym.learning.scoring.objective import Objective, Score, objective_of
from steer_gym.policies import make_policy
from steer_gym.policies.loading import BUILT_IN, HYBRID
from steer_gym.policies.own_route import can_find_route, needs_route
from steer_gym.scenario import Scenario, ScenarioSource
from steer_gym.scenario.loading import load_preset
from steer_gym.scenario.settings import flatten, merge
from steer_gym.scenario.teams import full_name

DEFAULTS = Path(__file__).parent / "defaults.toml"
OF_DENSE_NETWORK = {"network.ray_layers", "initial_noise", "hyperparameters.use_sde"}
SCORER_WARM_STEPS = 30_000  # a network that scores actions has less to learn from its teacher
SHORT_TRACES, LONG_TRACES = (3,), (4, 16, 64)  # steps
FEWEST_EPISODES = 20  # in a validation with teams
HARD = 0.96  # a task in which no scripted policy succeeds this often
CAUTION, TEAM_CAUTION = 4.0, 10.0  # one agent's collision fails its whole team
LEAST_PROGRESS = 0.06  # for each metre, in rewards for success: with less, a beginner hardly finds its goal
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
    start = asked.get("warm_start.network", _network_to_start_from(side, asked) if algorithm == "ppo" else "")
    network = _network_for(side, asked, start) if algorithm == "ppo" else {}
    scorer = next((name for name in ("moves", "ring") if network.get(name) is True), None)
    usual = merge(_defaults(scorer or algorithm, side), {"algorithm": algorithm, "network": network})
    if start:
        usual = merge(usual, _defaults("fine-tuning", side) | {"warm_start": {"network": start}})
    usual.pop("steps_if_hard", None)
    if side.teams:
        usual = merge(usual, _sized_for_teams(usual, side))
    if algorithm != "recurrent-ppo":
        usual["network"] |= _memory_for(side, scorer)
    recipe = Recipe.parse(merge(usual, request.fields), request.name)
    settled: dict[str, Any] = {"curriculum": yielding_to_flags(recipe, request, scenario.team, team)}
    if algorithm == "ppo" and "warm_start.steps" not in asked:
        steps = min(SCORER_WARM_STEPS if scorer else WarmStart().steps, math.ceil(recipe.steps / 10))
        settled["warm_start"] = recipe.warm_start.model_copy(update={"steps": steps})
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
    is_hard = wants_success and all(score.success_rate < HARD for score in baselines.values())
    if is_hard and (recipe.network.moves or recipe.network.ring) and not recipe.warm_start.network:
        chosen["steps"] = _defaults("moves" if recipe.network.moves else "ring", scenario)["steps_if_hard"]
    if recipe.may_be_taught and "warm_start.teacher" not in asked:
        chosen["warm_start.teacher"] = teacher_among(baselines, scenario, recipe.validation.episodes)
    is_trained_on = not any(_names_reward(stage.set) for stage in recipe.curriculum)
    if wants_success and is_trained_on and _has_presets_reward(scenario) and not _names_reward(request.changes):
        chosen["caution"] = TEAM_CAUTION if scenario.agents > 1 else CAUTION
        least = LEAST_PROGRESS * scenario.reward.success
        if not recipe.may_be_taught and scenario.task.goal != "survive" and scenario.reward.progress < least:
            chosen["curriculum"] = [{"until": 1.0, "set": {"reward": {"progress": least}}}]
    size = max((abs(score.mean_reward) for score in baselines.values()), default=0.0)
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


def _defaults(kind: str, scenario: Scenario) -> dict[str, Any]:
    by_kind = tomllib.loads(DEFAULTS.read_text("utf-8"))
    usual = by_kind.get(kind, by_kind["ppo"])
    special = {"in_a_team": scenario.teams, "on_a_map": scenario.world.map}
    for name, applies in special.items():
        changes = usual.pop(name, {})
        usual = merge(usual, changes) if applies else usual
    return usual


def _network_to_start_from(scenario: Scenario, asked: Mapping[str, Any]) -> str:
    """On a map, `hybrid` begins better than a ring is after ten minutes. Asking for any network rules it out."""
    names_network = any(name.startswith(("network.", "warm_start.")) or name in OF_DENSE_NETWORK for name in asked)
    if names_network or not scenario.world.map:
        return ""
    try:
        make_policy(BUILT_IN + HYBRID, scenario)
    except SteerGymError:
        return ""
    return BUILT_IN + HYBRID


def _network_for(scenario: Scenario, asked: Mapping[str, Any], start: Any) -> dict[str, Any]:
    """It scores moves if anything that was asked needs that. Otherwise it is the ring, unless that is ruled out."""
    if asked.get("network.moves", bool(start or asked.get("network.own_route"))):
        return {"moves": True, "own_route": needs_route(scenario)}
    layers = asked.get("network.layers")
    are_numbers = isinstance(layers, list | tuple) and all(isinstance(width, int) for width in layers)
    suits_ring = not asked.keys() & OF_DENSE_NETWORK and (not are_numbers or can_be_ring(asked["network.layers"]))
    return {"ring": asked.get("network.ring", suits_ring)}


def _memory_for(scenario: Scenario, scorer: str | None) -> dict[str, Any]:
    """Distances alone say nothing of motion, unless several are seen at once. Only a ring has longer traces."""
    sensor = scenario.sensor
    needs_frames = sensor.rays and "velocity" not in sensor.channels
    if scorer != "ring":
        return {"frames": 4} if needs_frames and not scorer else {}
    if (scenario.world.map and not sensor.route) or sensor.sight != "always" or scenario.task.cells:
        return {"frames": 2, "traces": LONG_TRACES}  # for dead ends, a lost target, and places visited
    return {"frames": 3, "traces": SHORT_TRACES} if needs_frames else {}


def _sized_for_teams(usual: dict[str, Any], scenario: Scenario) -> dict[str, Any]:
    """Fewer worlds and episodes, so that a rollout and a validation hold about as many agents as without teams."""
    everyone = sum(team.count for team in scenario.teams.values())
    episodes = max(Validation(**usual.get("validation", {})).episodes // everyone, FEWEST_EPISODES)
    return {"num_envs": math.ceil(usual["num_envs"] / scenario.agents), "validation": {"episodes": episodes}}


def _check_fit(recipe: Recipe, scenario: Scenario, source: str) -> None:
    for name in ("ray_layers", "moves"):
        if getattr(recipe.network, name) and not scenario.sensor.rays:
            raise SteerGymError(f"{source}: network.{name} needs sensor.rays above 0.")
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
