"""A recipe: everything that decides what a training run learns. docs/training.md describes the fields."""

import math
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from steer_gym._errors import SteerGymError
from steer_gym._files import Format, named_path, read_document, unchanged
from steer_gym._presets import PRESETS
from steer_gym.learning.move_tables import missing_for_moves
from steer_gym.maps import KINDS
from steer_gym.policies.interface import check_interface, interface_of
from steer_gym.policies.move_scoring import WIDTH_STEP
from steer_gym.policies.own_route import can_find_route, with_route
from steer_gym.scenario import Scenario, ScenarioSource, load_scenario
from steer_gym.scenario.settings import Settings, flatten, merge

FORMAT = Format(unchanged)
DEFAULTS = Path(__file__).parent / "defaults.toml"
FILE_FIELDS = re.compile(r"scenario|set\.(obstacles\.recording|world\.map|teams\.[^.]+\.policy)|warm_start\.teacher")
MOVES_WARM_STEPS = 30_000  # a network that scores moves has less to learn from its teacher
FEWEST_EPISODES = 20  # in a validation with teams, by default


class NetworkShape(Settings):
    layers: Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(max_length=16)]
    ray_layers: Annotated[tuple[Annotated[int, Field(ge=1, le=256)], ...], Field(max_length=4)] = ()
    moves: bool = False  # whether `layers` score each of a few fixed moves
    own_route: bool = False  # whether it also sees a route that is found on a map made from the rays
    frames: Annotated[int, Field(ge=1, le=32)] = 1
    memory: Annotated[int, Field(ge=1, le=2048)] = 64  # LSTM units of recurrent PPO


class CurriculumStage(Settings):
    until: Annotated[float, Field(gt=0, le=1)]  # share of the run's steps
    set: dict[str, Any]


class WarmStart(Settings):
    teacher: str = ""
    steps: PositiveInt = 300_000


class Validation(Settings):
    checks: PositiveInt = 20
    episodes: Annotated[int, Field(ge=1, le=100_000)] = 500


class Recipe(Settings):
    scenario: str = "Pursuit"
    set: dict[str, Any] = Field(default_factory=dict)
    algorithm: Literal["ppo", "sac", "dqn", "recurrent-ppo"]
    steps: Annotated[int, Field(ge=1, le=10**12)]
    seeds: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**32)], ...], Field(min_length=1)] = (0,)
    num_envs: Annotated[int, Field(ge=1, le=65_536)]
    learning_rate: Annotated[float, Field(gt=0, le=1)]  # falls linearly
    network: NetworkShape
    hyperparameters: dict[str, int | float | bool | str]  # passed to the SB3 class
    initial_noise: Annotated[float, Field(gt=0, le=10)] = 0.6  # PPO's standard deviation of actions
    reward_scale: Annotated[float, Field(gt=0)] = 1.0  # the learner sees rewards times this
    curriculum: tuple[CurriculumStage, ...] = ()
    warm_start: WarmStart = Field(default_factory=WarmStart)
    validation: Validation = Field(default_factory=Validation)
    self_play: bool = False
    scripted_share: Annotated[float, Field(ge=0, le=1)] = 0.3  # of self-play's worlds, against a team's own policy

    @model_validator(mode="after")
    def _check(self) -> Self:
        ends = [stage.until for stage in self.curriculum]
        if ends != sorted(set(ends)):
            raise ValueError("each stage of the curriculum must last until later than the one before")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds must differ")
        if self.warm_start.teacher and self.algorithm != "ppo":
            raise ValueError('warm_start needs algorithm = "ppo"')
        if self.initial_noise != Recipe.model_fields["initial_noise"].default and "ppo" not in self.algorithm:
            raise ValueError(f"initial_noise has no effect on {self.algorithm}")
        if self.network.memory != NetworkShape.model_fields["memory"].default and self.algorithm != "recurrent-ppo":
            raise ValueError('network.memory needs algorithm = "recurrent-ppo"')
        if not self.warm_start.teacher and self.warm_start != WarmStart():
            raise ValueError("warm_start.steps needs warm_start.teacher")
        if self.scripted_share != Recipe.model_fields["scripted_share"].default and not self.self_play:
            raise ValueError("scripted_share needs self_play")
        if self.network.moves:
            self._check_moves()
        elif self.network.own_route:
            raise ValueError("network.own_route needs network.moves")
        return self

    def _check_moves(self) -> None:
        layers = self.network.layers
        if self.algorithm != "ppo":
            raise ValueError('network.moves needs algorithm = "ppo"')
        if len(layers) != 2 or any(width % WIDTH_STEP for width in layers):
            raise ValueError(f"network.moves needs two layers, each a multiple of {WIDTH_STEP} wide")
        has_noise = self.initial_noise != Recipe.model_fields["initial_noise"].default
        if self.network.ray_layers or has_noise or self.hyperparameters.get("use_sde"):
            raise ValueError("network.moves cannot be combined with ray_layers, initial_noise or use_sde")

    def document(self) -> dict[str, Any]:
        """What its file holds, in the oldest version of the format that can say it."""
        additions: list[tuple[bool, dict[str, Any]]] = [  # of version 2: whether each is used, and its fields
            (self.self_play, {"self_play": True, "scripted_share": True}),
            (self.network.moves, {"network": {"moves", "own_route"}}),
            (self.reward_scale != 1, {"reward_scale": True}),
        ]
        unused = {name: parts for is_used, fields in additions if not is_used for name, parts in fields.items()}
        version = FORMAT.version if any(is_used for is_used, _ in additions) else 1
        return {"version": version, **self.model_dump(mode="json", exclude=unused)}

    def as_seen(self, scenario: Scenario) -> Scenario:
        """The scenario whose observations the network takes."""
        return with_route(scenario) if self.network.own_route else scenario

    def stages(self, scenario: Scenario, first_length: int | None = None) -> list[tuple[int, Scenario]]:
        """Each scenario to train on, after the step at which it ends. The last is `scenario` itself.

        Shares are of `first_length`, the steps that the run began with, so that extending it repeats no stage.
        """
        stages = []
        for stage in self.curriculum:
            changed = load_scenario(scenario, **stage.set)
            check_interface(interface_of(scenario), changed, "The network of a curriculum")
            end = self.steps if stage.until == 1 else round(stage.until * (first_length or self.steps))
            stages.append((end, changed))
        return [*stages, (self.steps, scenario)]


RECIPE_KEYS = Recipe.model_fields.keys() - Scenario.model_fields.keys()


def load_recipe(
    source: ScenarioSource, changes: dict[str, Any], defaults: dict[str, Any] | None = None, side: str = ""
) -> tuple[Recipe, Scenario]:
    """`source` is a scenario or a recipe file. Fields left out get `defaults`, or else the algorithm's.

    `side` is a team to put in play once every change has been made.
    """
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        base = None
        fields = _fields_in(name)
    else:
        base = load_scenario(source)
        name = base.name
        fields = {"scenario": name}
    asked = merge({"algorithm": "ppo"}, merge(fields, changes))
    by_algorithm = FORMAT.read(DEFAULTS)
    kind = "moves" if dict(flatten(asked)).get("network.moves") is True else str(asked["algorithm"])
    usual = defaults or by_algorithm.get(kind, by_algorithm["ppo"])
    scenario = _scenario_of(Recipe.parse(merge(usual, asked), name), base)
    scenario = scenario.of_team(side or scenario.team)
    if kind == "moves" and scenario.world.map and not defaults:
        usual = by_algorithm["moves-on-a-map"]
    if scenario.teams and not defaults:
        usual = merge(usual, _sized_for_teams(usual, scenario))
    # Distances alone say nothing about motion, unless several are seen at once.
    if scenario.sensor.rays and "velocity" not in scenario.sensor.channels and asked["algorithm"] != "recurrent-ppo":
        usual = merge({"network": {"frames": 2 if kind == "moves" else 4}}, usual)
    if kind == "moves" and dict(flatten(asked)).get("warm_start.teacher"):
        usual = merge({"warm_start": {"steps": MOVES_WARM_STEPS}}, usual)
    recipe = Recipe.parse(merge(usual, asked), name)
    if recipe.network.ray_layers and not scenario.sensor.rays:
        raise SteerGymError(f"{name}: network.ray_layers needs sensor.rays above 0.")
    if recipe.network.moves and (need := missing_for_moves(scenario)):
        raise SteerGymError(f"{name}: network.moves needs {need}.")
    if recipe.network.own_route and not can_find_route(scenario):
        raise SteerGymError(f"{name}: network.own_route needs a target that is always in sight, and no sensor.route.")
    recipe.stages(scenario)  # a bad stage should fail now, not when its turn comes
    return recipe, scenario


def _sized_for_teams(usual: dict[str, Any], scenario: Scenario) -> dict[str, Any]:
    """Fewer worlds and episodes, so that a rollout and a validation hold about as many agents as without teams."""
    everyone = sum(team.count for team in scenario.teams.values())
    episodes = max(Validation(**usual.get("validation", {})).episodes // everyone, FEWEST_EPISODES)
    return {"num_envs": math.ceil(usual["num_envs"] / scenario.agents), "validation": {"episodes": episodes}}


def is_recipe_file(source: ScenarioSource) -> bool:
    """Any other source is a scenario."""
    if not isinstance(source, str | os.PathLike) or source in PRESETS:
        return False
    path = named_path(os.fspath(source))
    # Which version is too new depends on the kind of file.
    document = read_document(path) if path.is_file() else {}
    return bool(document.keys() & RECIPE_KEYS) or isinstance(document.get("seeds"), list)


def _fields_in(source: str) -> dict[str, Any]:
    if not is_recipe_file(source):
        return {"scenario": source}
    path = named_path(source)
    fields = merge({}, FORMAT.read(path))
    files = {key: name for key, name in flatten(fields) if FILE_FIELDS.fullmatch(key) and isinstance(name, str)}
    return merge(fields, {key: _beside(path.parent, name) for key, name in files.items()})


def _scenario_of(recipe: Recipe, base: Scenario | None) -> Scenario:
    scenario = load_scenario(base or recipe.scenario, **recipe.set)
    if recipe.self_play and len(scenario.teams) < 2:
        has = f"only {scenario.team}, whose agents share one policy in ordinary training" if scenario.teams else "none"
        raise SteerGymError(f"Self-play needs two teams or more, but {scenario.name} has {has}.")
    rivals = [name for name in scenario.teams if recipe.self_play and name != scenario.team]
    needs = {"dqn": "discrete", "sac": "continuous"}.get(recipe.algorithm)
    for field in ("agent.actions", *(f"teams.{name}.agent.actions" for name in rivals)) if needs else ():
        if needs == "discrete" and field not in dict(flatten(recipe.set)):
            scenario = load_scenario(scenario, **{field: needs})
        if dict(flatten(scenario.model_dump()))[field] != needs:
            raise SteerGymError(f'{recipe.algorithm} needs {field} = "{needs}".')
    return scenario


def _beside(folder: Path, name: str) -> str:
    """A name in a recipe means the file beside the recipe, if there is one."""
    path = named_path(name, folder)
    return str(path) if name and name not in (*PRESETS, *KINDS) and path.exists() else name
