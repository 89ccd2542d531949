"""The tables that a scenario consists of, and what follows from them without reading any file."""

from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, field_validator, model_validator

from steer_gym._errors import suggest
from steer_gym._presets import PRESETS
from steer_gym.scenario import draws, sections
from steer_gym.scenario import teams as team_rules
from steer_gym.scenario.sections.fields import setting
from steer_gym.scenario.settings import FrozenDict, Settings

GOALS_AT_TARGET = ("catch", "reach", "arrive")


class ScenarioTables(Settings):
    """Each table is valid by itself. `checks` has the rules that tie them together."""

    name: str = setting("Pursuit", "", "The label in tables and pictures. A file's name is its default.")
    preset: str = setting(
        "Pursuit",
        "",
        "Whose tuned and trained policies the built-in names mean. `extends` hands it down. If the task has been "
        "changed into another preset's, that one's policies are used.",
    )
    description: str = setting("", "", "A sentence about the task.")
    world: sections.WorldSettings = Field(default_factory=sections.WorldSettings)
    agent: sections.AgentSettings = Field(default_factory=sections.AgentSettings)
    target: sections.TargetSettings = Field(default_factory=sections.TargetSettings)
    obstacles: sections.ObstacleSettings = Field(default_factory=sections.ObstacleSettings)
    groups: dict[str, sections.ObstacleSettings] = Field(default_factory=FrozenDict, max_length=100)
    sensor: sections.SensorSettings = Field(default_factory=sections.SensorSettings)
    task: sections.TaskSettings = Field(default_factory=sections.TaskSettings)
    reward: sections.RewardSettings = Field(default_factory=sections.RewardSettings)
    teams: dict[str, sections.TeamSettings] = Field(default_factory=FrozenDict, max_length=32)
    team: str = setting(
        "",
        "",
        "The [team](teams.md) in play, by default the first. `agent`, `sensor`, `task` and `reward` describe it.",
    )
    seeds: sections.SeedSettings = Field(default_factory=sections.SeedSettings)
    randomize: Annotated[dict[str, Any], PlainValidator(draws.checked_ranges)] = setting(
        FrozenDict(),
        "",
        "Fields to [draw anew](tasks.md#randomisation) for each episode, each with its `[least, greatest]`.",
    )

    @classmethod
    def _known_keys(cls) -> list[str]:
        return [*cls.model_fields, "extends", "version"]

    @field_validator("preset")
    @classmethod
    def _check_preset(cls, preset: str) -> str:
        if preset not in PRESETS:
            raise ValueError(f"unknown preset. {suggest(preset, PRESETS)}")
        return preset

    @field_validator("groups", "teams")
    @classmethod
    def _freeze(cls, tables: dict[str, Any]) -> dict[str, Any]:
        return FrozenDict(tables)

    @model_validator(mode="before")
    @classmethod
    def _fill_teams_in(cls, fields: Any) -> Any:
        return team_rules.filled_in(fields)

    @property
    def agents(self) -> int:
        """How many agents the team in play has, or 1 without teams."""
        return self.teams[self.team].count if self.teams else 1

    @property
    def target_kind(self) -> str:
        """ "shared", "own", "opposite" or a team's name; see `teams.NAME.target`."""
        return self.teams[self.team].target if self.teams else "shared"

    @property
    def has_still_target(self) -> bool:
        return self.target.motion == "still" if self.target_kind == "shared" else self.target_kind not in self.teams

    @property
    def obstacle_groups(self) -> dict[str, sections.ObstacleSettings]:
        """Every group, under the name of its section."""
        return {"obstacles": self.obstacles} | {f"groups.{name}": each for name, each in self.groups.items()}

    @property
    def has_target(self) -> bool:
        return self.target.motion != "none" or self.target_kind != "shared"

    @property
    def measures_along_route(self) -> bool:
        """Whether progress and SPL go by the way round the walls."""
        world, distance = self.world, self.task.distance
        is_obstructed = bool(world.map or world.walls or world.polygons or world.discs) and not self.draws_arena
        is_wanted = distance == "route" or (distance == "auto" and is_obstructed)
        return is_wanted and self.has_still_target and self.task.goal in GOALS_AT_TARGET

    @property
    def plans_routes(self) -> bool:
        """Whether the simulator must know the agent's way to the target."""
        return self.sensor.route or self.measures_along_route

    @property
    def needs_floor(self) -> bool:
        """Whether bodies are placed, or find their ways, on a grid of the free space."""
        has_walkers = any(group.motion == "route" for group in self.obstacle_groups.values())
        return bool(self.world.map) or self.plans_routes or has_walkers

    @property
    def draws_arena(self) -> bool:
        """Whether each episode draws the arena's size."""
        return not self.randomize.keys().isdisjoint(("world.width", "world.height"))

    @property
    def own_ranges(self) -> dict[str, tuple[float, float]]:
        """`randomize`, with the fields of the team in play under their short names."""
        return {team_rules.short_name(name, self.team): ends for name, ends in self.randomize.items()}

    @property
    def settled(self) -> Self:
        """An unchecked copy whose agent, sensor and step have what is drawn from a range of one value."""
        scenario = self
        for name, (low, high) in self.own_ranges.items():
            if low == high and name.startswith(("agent.", "sensor.", "world.step")):
                scenario = draws.with_value(scenario, name.split("."), float(low))
        return scenario

    @property
    def max_steps(self) -> int:
        return self.world.steps_in(self.world.time_limit)
