"""A recipe: everything but the scenario that decides what a run learns. docs/training.md describes the fields."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from steer_gym._files import Document, Format, unchanged
from steer_gym.policies.interface import check_interface, inputs_of, interface_of
from steer_gym.policies.kernels import WIDTH_STEP
from steer_gym.policies.network_file import LOOK_AHEAD, TEACHER
from steer_gym.policies.own_route import with_route
from steer_gym.policies.preprocessing import Preprocessing
from steer_gym.scenario import Scenario, load_scenario
from steer_gym.scenario.settings import Settings, merge


def _spelled_out(document: Document) -> Document:
    """A run's own recipe left out the fields that it did not use, and they would now be chosen for a copy of it."""
    is_a_runs = document.keys() >= {"set", "num_envs", "initial_noise", "curriculum", "warm_start", "validation"}
    network = {"moves": False, "own_route": False, "ring": False, "traces": []}
    unused = {"network": network, "reward_scale": 1.0, "caution": 0.0, "kept_share": 1.0, "self_play": False}
    unused["warm_start"] = {"network": ""}
    return merge(unused, document) if is_a_runs else document


FORMAT = Format(unchanged, _spelled_out)
START = "a trained network to start from"  # in `given`


def _distinct(seeds: tuple[int, ...]) -> tuple[int, ...]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("seeds must differ")
    return seeds


Seeds = Annotated[tuple[Annotated[int, Field(ge=0, lt=2**32)], ...], Field(min_length=1), AfterValidator(_distinct)]


class NetworkShape(Settings):
    layers: Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(max_length=16)]
    ray_layers: Annotated[tuple[Annotated[int, Field(ge=1, le=256)], ...], Field(max_length=4)] = ()
    ring: bool = False  # whether `layers` are the same in each of 16 directions
    moves: bool = False  # whether `layers` score each of a few fixed moves
    own_route: bool = False  # whether it also sees a route that is found on a map made from the rays
    frames: Annotated[int, Field(ge=1, le=32)] = 1
    memory: Annotated[int, Field(ge=1, le=2048)] = 64  # LSTM units of recurrent PPO
    traces: Annotated[tuple[Annotated[int, Field(ge=2, le=10_000)], ...], Field(max_length=8)] = ()  # steps

    @property
    def preprocessing(self) -> Preprocessing:
        """A ring's traces stand before its frames, the slowest first."""
        if not self.ring:
            return Preprocessing(self.frames)
        spans = (*sorted(self.traces, reverse=True), *[1] * (self.frames - 1))
        return Preprocessing(len(spans) + 1, "first", None, spans)


class CurriculumStage(Settings):
    until: Annotated[float, Field(gt=0, le=1)]  # share of the run's steps
    set: Annotated[dict[str, Any], AfterValidator(lambda changes: merge({}, changes))]  # with no dotted keys


class WarmStart(Settings):
    network: str = ""  # one that scores moves, whose weights training begins with
    teacher: str = ""
    steps: PositiveInt = 300_000


class Validation(Settings):
    checks: PositiveInt = 20
    episodes: Annotated[int, Field(ge=1, le=100_000)] = 500


class Recipe(Settings):
    algorithm: Literal["ppo", "sac", "dqn", "recurrent-ppo"]
    steps: Annotated[int, Field(ge=1, le=10**12)]
    seeds: Seeds = (0,)
    num_envs: Annotated[int, Field(ge=1, le=65_536)]
    learning_rate: Annotated[float, Field(gt=0, le=1)]  # falls linearly
    network: NetworkShape
    hyperparameters: dict[str, int | float | bool | str]  # passed to the SB3 class
    initial_noise: Annotated[float, Field(gt=0, le=10)] = 0.6  # PPO's standard deviation of actions
    reward_scale: Annotated[float, Field(gt=0)] = 1.0  # the learner sees rewards times this
    caution: Annotated[float, Field(ge=0, le=1000)] = 0.0  # the most that a collision costs, in rewards for success
    kept_share: Annotated[float, Field(ge=0.05, le=1)] = 1.0  # of a rollout's samples, which PPO learns from
    curriculum: tuple[CurriculumStage, ...] = ()
    warm_start: WarmStart = Field(default_factory=WarmStart)
    validation: Validation = Field(default_factory=Validation)
    self_play: bool = False
    scripted_share: Annotated[float, Field(ge=0, le=1)] = 0.3  # of self-play's worlds, against a team's own policy

    @classmethod
    def _known_keys(cls) -> list[str]:
        return ["scenario", "set", "plain", *cls.model_fields]

    @model_validator(mode="after")
    def _check(self) -> Self:
        ends = [stage.until for stage in self.curriculum]
        if ends != sorted(set(ends)):
            raise ValueError("each stage of the curriculum must last until later than the one before")
        if self.warm_start != WarmStart() and self.algorithm != "ppo":
            raise ValueError('warm_start needs algorithm = "ppo"')
        if self.kept_share < 1 and self.algorithm != "ppo":
            raise ValueError('kept_share needs algorithm = "ppo"')
        if self.initial_noise != Recipe.model_fields["initial_noise"].default and "ppo" not in self.algorithm:
            raise ValueError(f"initial_noise has no effect on {self.algorithm}")
        if self.network.memory != NetworkShape.model_fields["memory"].default and self.algorithm != "recurrent-ppo":
            raise ValueError('network.memory needs algorithm = "recurrent-ppo"')
        if self.scripted_share != Recipe.model_fields["scripted_share"].default and not self.self_play:
            raise ValueError("scripted_share needs self_play")
        if self.network.own_route and not self.network.moves:
            raise ValueError("network.own_route needs network.moves")
        if self.warm_start.network and not (self.network.moves and self.network.frames == 1):
            raise ValueError("warm_start.network, or --from, needs network.moves and one frame, so not --plain")
        if self.network.traces and not self.network.ring:
            raise ValueError("network.traces needs network.ring")
        if self.network.moves or self.network.ring:
            self._check_scorer("network.moves" if self.network.moves else "network.ring")
        return self

    def _check_scorer(self, name: str) -> None:
        network = self.network
        if self.algorithm != "ppo":
            raise ValueError(f'{name} needs algorithm = "ppo"')
        if network.moves and network.ring:
            raise ValueError("network.moves cannot be combined with network.ring")
        if network.moves and not can_score_moves(network.layers):
            raise ValueError(f"{name} needs two layers, each a multiple of {WIDTH_STEP} wide")
        if network.ring and not can_be_ring(network.layers):
            raise ValueError(f"{name} needs two layers or more, all of one width that is a multiple of {WIDTH_STEP}")
        has_noise = self.initial_noise != Recipe.model_fields["initial_noise"].default
        if network.ray_layers or has_noise or self.hyperparameters.get("use_sde"):
            raise ValueError(f"{name} cannot be combined with ray_layers, initial_noise or use_sde")

    @property
    def given(self) -> tuple[str, ...]:
        """What its network has beyond the observation. A route's search is named where it is played."""
        phrases = {LOOK_AHEAD: self.network.moves, TEACHER: self.warm_start.teacher, START: self.warm_start.network}
        return tuple(phrase for phrase, applies in phrases.items() if applies)

    @property
    def may_be_taught(self) -> bool:
        """Whether a teacher is chosen for it, if none is named. A ring or moves learn as soon without."""
        return self.algorithm == "ppo" and not (self.network.ring or self.network.moves)

    @property
    def imitation_steps(self) -> int:
        """They come before `steps`, and are not counted in them."""
        return self.warm_start.steps if self.warm_start.teacher else 0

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
            check_interface(interface_of(changed) | inputs_of(scenario), changed, "The network of a curriculum")
            end = self.steps if stage.until == 1 else round(stage.until * (first_length or self.steps))
            stages.append((end, changed))
        return [*stages, (self.steps, scenario)]


def can_be_ring(layers: Sequence[int]) -> bool:
    return len(layers) >= 2 and len(set(layers)) == 1 and not layers[0] % WIDTH_STEP


def can_score_moves(layers: Sequence[int]) -> bool:
    return len(layers) == 2 and not any(width % WIDTH_STEP for width in layers)
