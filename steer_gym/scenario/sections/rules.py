"""What counts as success, what a step earns, and which episodes are scored."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainSerializer, model_validator

from steer_gym.scenario.sections.fields import MAX_CELLS, Amount, Point, Seed, Size, Weight, setting
from steer_gym.scenario.settings import FrozenDict, Settings
from steer_gym.scenario.task import checked_options, checked_source, name_of_source

TaskSource = Annotated[Any, AfterValidator(checked_source), PlainSerializer(name_of_source, when_used="json")]


class TaskSettings(Settings):
    goal: Literal["catch", "reach", "arrive", "survive", "none"] = setting(
        "catch",
        "",
        'What counts as success. To "catch" is to touch the target, to "reach" is to end a step near it, to "arrive" '
        'is to be slow there too, and to "survive" is to last for `duration`. With "none", only your own task decides.',
    )
    goals: Annotated[tuple[Point, ...], Field(min_length=1, max_length=1000)] | Annotated[int, Field(ge=1, le=1000)] = (
        setting(
            1,
            "",
            "How many places a still target takes [in turn](maps.md#several-goals), or a list of them as `[x, y]`.",
            is_fixed=True,
        )
    )
    distance: Literal["auto", "straight", "route"] = setting(
        "auto",
        "",
        "How progress and SPL measure the way to a still target. By default it is along the "
        "[route](maps.md#routes) round a map's or typed walls, polygons and discs, unless the arena's size is drawn.",
    )
    tolerance: Size = setting(0.3, "m", "How near the target's centre counts as there.")
    rest_speed: Size = setting(0.2, "m/s", "The greatest speed at which the agent has arrived.")
    duration: Annotated[float, Field(gt=0, le=1e8)] = setting(30.0, "s", "How long the agent must survive.")
    cells: Annotated[int, Field(ge=0, le=MAX_CELLS)] = setting(0, "", "How many cells a survivor must also visit.")
    cell_size: Size = setting(2.0, "m", "The side of those cells.")
    on_collision: Literal["end", "slide"] = setting(
        "end", "", "Whether a contact ends the episode, or is counted. It counts again after a gap of 5 cm."
    )
    near_miss: Amount = setting(0.2, "m", "A smaller gap than this, short of contact, is a near miss.")
    contact_test: Literal["swept", "previous-velocity", "end-of-step"] = setting(
        "swept",
        "",
        "How contacts are found. The first is exact, and the others are [benchmarks'](crowds.md#crowdnav).",
    )
    timeout_first: bool = setting(False, "", "Whether the last step times out, whatever else happens in it.")
    type: TaskSource = setting("", "", "[Your own task](tasks.md): `module:Class`, or in Python a `Task` or its class.")
    options: Annotated[dict[str, Any], AfterValidator(checked_options)] = setting(
        FrozenDict(), "", "The keywords with which that class is called."
    )
    objective: str = setting(
        "",
        "",
        "The [metric](tasks.md#what-counts-as-better) that picks checkpoints and tuned parameters. By default it is "
        "success, or reward if your task has terms of its own.",
    )

    @property
    def goal_count(self) -> int:
        return self.goals if isinstance(self.goals, int) else len(self.goals)

    @property
    def listed_goals(self) -> tuple[Point, ...]:
        return () if isinstance(self.goals, int) else self.goals

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.options and not self.type:
            raise ValueError("options needs a type")
        return self


class RewardSettings(Settings):
    success: Weight = setting(1.0, "", "The reward for success.")
    collision: Weight = setting(-1.0, "", "The reward for each collision.")
    failure: Weight = setting(-1.0, "", "The reward for a failure by the rules of your own task.")
    progress: Weight = setting(0.03, "1/m", "The reward for [progress](environments.md#rewards-outcomes-and-info).")
    time: Weight = setting(-0.01, "1/s", "The reward for the passing of time.")
    proximity: Weight = setting(-0.2, "1/(m s)", "The reward for being nearer to something than `proximity_range`.")
    effort: Weight = setting(0.0, "1/s", "The reward for the action's squared length.")
    proximity_range: Amount = setting(0.4, "m", "The gap below which the proximity term is paid.")
    discount: Annotated[float, Field(gt=0, le=1)] = setting(
        0.9, "", "The discount for each second. Only the discounted metrics use it."
    )


class SeedSettings(Settings):
    validation: Seed = setting(1_000_000, "", "The seed of the first validation episode.", is_fixed=True)
    test: Seed = setting(2_000_000, "", "The seed of the first test episode.", is_fixed=True)
    test_episodes: Annotated[int, Field(ge=1, le=10_000_000)] = setting(
        1000, "", "How many episodes an evaluation plays by default.", is_fixed=True
    )
