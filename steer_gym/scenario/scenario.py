"""A whole scenario: its tables, what it reads from files, and changed copies of it."""

import html
import re
import textwrap
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from steer_gym._errors import SteerGymError
from steer_gym.maps import OccupancyMap, read_map
from steer_gym.scenario import checks, draws
from steer_gym.scenario import teams as team_rules
from steer_gym.scenario.recordings import Recording, read_recording
from steer_gym.scenario.settings import flatten, merge
from steer_gym.scenario.tables import ScenarioTables
from steer_gym.scenario.task import Task, make_task

# What is read from files, and the fields that say which.
_READ_FROM = {
    "recording": lambda scenario: (scenario.obstacles.recording, scenario.obstacles.fps),
    "map": lambda scenario: (scenario.world.map, scenario.world.resolution, scenario.world.solid),
    "task_folder": lambda scenario: [each.task.type for each in scenario.teams.values() or [scenario]],
    "own_task": lambda scenario: (scenario.task.type, scenario.task.options),
}


def _without_old_outlines(given: Mapping[str, Any]) -> dict[str, Any]:
    """The changes that let a later radius, or a later footprint, take the place of the body that there was."""
    changes: dict[str, Any] = {}
    for agent, _, field in (name.rpartition(".") for name in given):
        if re.fullmatch(r"(teams\.[^.]+\.)?agent", agent) and field in ("radius", "footprint"):
            changes |= {f"{agent}.footprint": [], f"{agent}.length": "auto", f"{agent}.width": "auto"}
    return {name: value for name, value in changes.items() if name not in given}


class Scenario(ScenarioTables):
    """Everything that defines an env. Frozen: `load_scenario(scenario, ...)` gives a changed copy."""

    @cached_property
    def recording(self) -> Recording | None:
        """Read on first use, then pickled along with the scenario, so that workers need no file."""
        source = self.obstacles.recording
        return read_recording(source, self.obstacles.fps or None) if source else None

    @cached_property
    def map(self) -> OccupancyMap | None:
        """The map in `world.map`'s file, kept as the recording is. `map_of` also gives generated ones."""
        world = self.world
        if not world.has_map_file:
            return None
        resolution = None if world.resolution == "auto" else world.resolution
        return read_map(world.map, resolution, None if world.solid == "auto" else world.solid)

    def map_of(self, seed: int) -> OccupancyMap | None:
        """The map of the episode with this seed, if the scenario has any."""
        return self.world.generated_map(self.world.layout_of(seed)) if self.world.is_generated else self.map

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
        fields["sensor"]["mount"] = self.sensor.mount._asdict()  # so that one of its parts can change
        for name, team in self.teams.items():
            fields["teams"][name]["policy"] = team.policy
            fields["teams"][name]["task"]["type"] = team.task.type
            fields["teams"][name]["sensor"]["mount"] = team.sensor.mount._asdict()
        team_rules.put_in_play(fields, changes.get("team") or self.team)
        given = dict(flatten(merge({}, changes)))
        for prefix, table in [("", fields), *((f"teams.{name}.", each) for name, each in fields["teams"].items())]:
            if (task := table.get("task")) and given.get(f"{prefix}task.type", task["type"]) != task["type"]:
                task["options"] = {}  # they were another class's
        scenario = Scenario.parse(merge(fields, {**changes, **_without_old_outlines(given)}), source)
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
    def _check(self) -> Self:
        checks.check(self)
        for name in self.randomize:
            draws.is_whole(self, name)
        try:
            for end in (0, 1) if self.randomize else ():
                self.drawn({name: ends[end] for name, ends in self.randomize.items()})
        except SteerGymError as error:
            raise ValueError(str(error)) from None
        return self
