"""A whole scenario, and the rules that tie its sections together."""

import html
import math
import textwrap
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, field_validator, model_validator

from steer_gym._errors import SteerGymError, suggest
from steer_gym._presets import PRESETS
from steer_gym.maps import OccupancyMap, read_map
from steer_gym.scenario import crowdnav20, draws, navigation, sections
from steer_gym.scenario import teams as team_rules
from steer_gym.scenario.recording import Recording
from steer_gym.scenario.recording_reader import read_recording
from steer_gym.scenario.sections.fields import MAX_CELLS, MAX_OBSTACLES, About, setting
from steer_gym.scenario.settings import FrozenDict, Settings, flatten, merge
from steer_gym.scenario.task import Task, make_task

# Placing discs one by one at random jams when they cover about 55% of the floor.
MAX_COVER = 0.5


# What is read from files, and the fields that say which.
_READ_FROM = {
    "recording": lambda scenario: (scenario.obstacles.recording, scenario.obstacles.fps),
    "map": lambda scenario: (scenario.world.map, scenario.world.resolution),
    "task_folder": lambda scenario: [each.task.type for each in scenario.teams.values() or [scenario]],
    "own_task": lambda scenario: (scenario.task.type, scenario.task.options),
}


class Scenario(Settings):
    """Everything that defines an env. Frozen: `load_scenario(scenario, ...)` gives a changed copy."""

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
    teams: dict[str, sections.TeamSettings] = Field(
        default_factory=FrozenDict, max_length=32, json_schema_extra=About(is_new=True)
    )
    team: str = setting(
        "",
        "",
        "The [team](teams.md) in play, by default the first. `agent`, `sensor`, `task` and `reward` describe it.",
        is_new=True,
    )
    seeds: sections.SeedSettings = Field(default_factory=sections.SeedSettings)
    randomize: Annotated[dict[str, Any], PlainValidator(draws.checked_ranges)] = setting(
        FrozenDict(),
        "",
        "Fields to [draw anew](tasks.md#randomisation) for each episode, each with its `[least, greatest]`.",
        is_new=True,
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

    @cached_property
    def recording(self) -> Recording | None:
        """Read once, then pickled along with the scenario, so that workers need no file."""
        source = self.obstacles.recording
        return read_recording(source, self.obstacles.fps or None) if source else None

    @cached_property
    def map(self) -> OccupancyMap | None:
        """The map in `world.map`'s file, kept as the recording is. `floors.map_of` also gives generated ones."""
        world = self.world
        if not world.has_map_file:
            return None
        return read_map(world.map, None if world.resolution == "auto" else world.resolution)

    @cached_property
    def task_folder(self) -> Path | None:
        """The folder of the file that set `task.type`, where its module is looked for first."""
        return None

    @cached_property
    def own_task(self) -> Task | None:
        """Imported on first use, then pickled along with the scenario, so that workers need no file."""
        return make_task(self.task.type, self.task.options, self.task_folder) if self.task.type else None

    @cached_property
    def cache(self) -> dict[Any, Any]:
        """For what the simulator works out from the scenario, and would rather not work out twice."""
        return {}

    def changed(self, changes: Mapping[str, Any], source: str) -> "Scenario":
        """A changed copy, which keeps what has been read from files if their fields are the same."""
        fields = self.model_dump()
        fields["task"]["type"] = self.task.type  # an object stays the very same
        for name, team in self.teams.items():
            fields["teams"][name]["policy"] = team.policy
            fields["teams"][name]["task"]["type"] = team.task.type
        team_rules.put_in_play(fields, changes.get("team") or self.team)
        given = dict(flatten(merge({}, changes)))
        for prefix, table in [("", fields), *((f"teams.{name}.", each) for name, each in fields["teams"].items())]:
            if (task := table.get("task")) and given.get(f"{prefix}task.type", task["type"]) != task["type"]:
                task["options"] = {}  # they were another class's
        scenario = Scenario.parse(merge(fields, changes), source)
        for name, fields_of in _READ_FROM.items():
            if name in vars(self) and fields_of(self) == fields_of(scenario):
                vars(scenario)[name] = vars(self)[name]
        return scenario

    def of_team(self, name: str) -> "Scenario":
        """The same scenario with another team in play."""
        if name == self.team:
            return self
        if ("team", name) not in self.cache:
            self.cache["team", name] = self.changed({"team": name}, f"Scenario {self.name}, team {name}")
        return self.cache["team", name]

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

    def drawn(self, values: Mapping[str, float]) -> "Scenario":
        """The plain scenario in which the randomised fields have these values, or else their least."""
        if not self.randomize:
            return self
        least = {name: low for name, (low, _) in self.randomize.items()}
        return self.changed({**least, **values, "randomize": []}, "randomize")

    @property
    def largest(self) -> "Scenario":
        """The draw that needs the most room: the most obstacles, cells and steps."""
        return self._largest_draw if self.randomize else self  # a scenario that cached itself could not be compared

    @cached_property
    def _largest_draw(self) -> "Scenario":
        is_divisor = ("world.step", "task.cell_size")
        return self.drawn({name: ends[not name.endswith(is_divisor)] for name, ends in self.randomize.items()})

    def _repr_html_(self) -> str:
        """For notebooks: a row for each section, with its fields."""
        rows = []
        for section, fields in self.model_dump(mode="json").items():
            if isinstance(fields, dict) and fields:
                text = ", ".join(f"{key} = {textwrap.shorten(repr(value), 80)}" for key, value in flatten(fields))
                rows.append(f'<tr><th>{section}</th><td style="text-align: left">{html.escape(text)}</td></tr>')
        title = f"<strong>{html.escape(self.name)}</strong> {html.escape(self.description)}"
        return f"<p>{title}</p><table>{''.join(rows)}</table>"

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
        is_wanted = self.task.distance == "route" or (self.task.distance == "auto" and bool(self.world.map))
        return is_wanted and self.has_still_target and self.task.goal in navigation.GOALS_AT_TARGET

    @property
    def plans_routes(self) -> bool:
        """Whether the simulator must know the agent's way to the target."""
        return self.sensor.route or self.measures_along_route

    @property
    def max_steps(self) -> int:
        return self.world.steps_in(self.world.time_limit)

    @property
    def bounds(self) -> tuple[complex, complex]:
        """The lower left and upper right corners of where things happen, as x + yj."""
        if self.map is not None:
            return self.map.bounds
        if self.recording is not None and not self.world.walled:
            margin = (1 + 1j) * (self.target.min_distance / 2 + 1)
            low, high = self.recording.bounds
            return low - margin, high + margin
        corner = complex(self.world.width, self.world.height) / 2
        return -corner, corner

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        team_rules.check(self)
        crowdnav20.check(self)
        navigation.check(self)
        task = self.task
        if not self.has_target and task.goal not in ("survive", "none"):
            hint = f". Give teams.{self.team}.target" if self.teams else ""
            raise ValueError(f'task.goal = "{task.goal}" needs a target, but target.motion is "none"{hint}')
        if not self.has_target and self.sensor.frame == "target":
            raise ValueError('sensor.frame = "target" needs a target, but target.motion is "none"')
        if task.goal == "survive" and task.duration > self.world.time_limit:
            raise ValueError(
                f"task.duration is longer than world.time_limit ({task.duration:g} s against "
                f"{self.world.time_limit:g} s), so nobody could succeed"
            )
        if task.cells and task.goal != "survive":
            raise ValueError('task.cells needs task.goal = "survive"')
        cells = math.ceil(self.world.width / task.cell_size) * math.ceil(self.world.height / task.cell_size)
        if task.cells and not self.world.has_map_file and not task.cells <= cells <= MAX_CELLS:
            raise ValueError(f"task.cell_size gives {cells:,} cells; it must give from task.cells to {MAX_CELLS:,}")
        return self

    @model_validator(mode="after")
    def _check_room(self) -> Self:
        world, groups = self.world, self.obstacle_groups
        if any(group.recording for group in self.groups.values()):
            raise ValueError("only the main group, obstacles, can replay a recording")
        if sum(group.count for group in groups.values()) + len(world.discs) > MAX_OBSTACLES:
            raise ValueError(f"all groups and world.discs together may hold {MAX_OBSTACLES:,} obstacles")
        cover = 0.0
        for name, group in groups.items() if not world.has_map_file else ():
            radius = (sum(group.radius) + group.spacing) / 2
            cover += group.count * math.pi * radius**2 / (world.width * world.height)
            if cover > MAX_COVER:
                raise ValueError(
                    f"{name}.count = {group.count} would cover {cover:.0%} of the arena, and at most "
                    f"{MAX_COVER:.0%} can be placed. Use fewer or smaller obstacles, or a larger world."
                )
        return self

    @model_validator(mode="after")
    def _check_inside(self) -> Self:
        places = {"agent.start": [self.agent.start], "target.start": [self.target.start]}
        places["target.waypoints"] = list(self.target.waypoints)
        places["task.goals"] = list(self.task.listed_goals)
        for name, group in self.obstacle_groups.items():
            reach = (group.circle_radius + group.circle_jitter / 2) * (group.placement == "circle")
            places |= {f"{name}.waypoints": list(group.waypoints), f"{name}.circle_radius": [(reach, reach)]}
        for name, points in places.items() if self.world.walled and not self.world.has_map_file else ():
            for x, y in (point for point in points if point != "random"):
                if abs(x) >= self.world.width / 2 or abs(y) >= self.world.height / 2:
                    raise ValueError(f"{name} reaches outside the arena, whose centre is (0, 0)")
        return self

    @model_validator(mode="after")
    def _check_draws(self) -> Self:
        for name in self.randomize:
            draws.is_whole(self, name)
        try:
            for end in (0, 1) if self.randomize else ():
                self.drawn({name: ends[end] for name, ends in self.randomize.items()})
        except SteerGymError as error:
            raise ValueError(str(error)) from None
        return self
