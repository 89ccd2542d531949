"""What the user asked of training. A recipe file, keywords and flags are three spellings of the same fields."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from steer_gym._errors import SteerGymError
from steer_gym._files import named_path, read_document
from steer_gym._presets import PRESETS
from steer_gym.learning.recipe.fields import FORMAT, Recipe, Seeds
from steer_gym.maps import KINDS
from steer_gym.scenario import Scenario, ScenarioSource, load_scenario
from steer_gym.scenario.settings import Settings, flatten, merge

FILE_FIELDS = re.compile(r"scenario|set\.(obstacles\.recording|world\.map|teams\.[^.]+\.policy)|warm_start\.\w+")
PLAIN = {"network": {"moves": False, "own_route": False}, "warm_start": {"teacher": "", "network": ""}}


class _Outer(Settings):
    """The fields that say which runs there are, and so are needed before any run's recipe."""

    scenario: str = "Pursuit"
    set: dict[str, Any] = Field(default_factory=dict)
    plain: bool = False  # stands for `PLAIN`
    seeds: Seeds = (0,)
    self_play: bool = False

    @classmethod
    def among(cls, fields: Mapping[str, Any], source: str) -> Self:
        return cls.parse({key: fields[key] for key in cls.model_fields if key in fields}, source)


RECIPE_KEYS = (Recipe.model_fields.keys() | _Outer.model_fields.keys()) - Scenario.model_fields.keys()


@dataclass(frozen=True)
class Request:
    name: str  # for messages
    source: ScenarioSource  # the scenario, before `set`
    in_file: dict[str, Any] = field(default_factory=dict)
    flags: dict[str, Any] = field(default_factory=dict)  # or keywords; they outrank the file

    @classmethod
    def of(cls, source: ScenarioSource, flags: Mapping[str, Any]) -> Self:
        """`source` is a scenario or a recipe file."""
        if not isinstance(source, str | os.PathLike):
            scenario = load_scenario(source)
            return cls(scenario.name, scenario, flags=_expanded(flags, scenario.name))
        name = os.fspath(source)
        in_file = _expanded(_fields_in(name), name)
        return cls(name, in_file.pop("scenario", "Pursuit"), in_file, _expanded(flags, name))

    @property
    def fields(self) -> dict[str, Any]:
        """Those of a `Recipe`."""
        return {key: value for key, value in merge(self.in_file, self.flags).items() if key != "set"}

    @property
    def changes(self) -> dict[str, Any]:
        """To the scenario."""
        return merge(self.in_file.get("set", {}), self.flags.get("set", {}))

    @property
    def seeds(self) -> tuple[int, ...]:
        return _Outer.among(self.fields, self.name).seeds

    @property
    def self_play(self) -> bool:
        return _Outer.among(self.fields, self.name).self_play

    def scenario(self) -> Scenario:
        scenario = load_scenario(self.source, **self.changes)
        if self.self_play and len(scenario.teams) < 2:
            alone = f"only {scenario.team}, whose agents share one policy in ordinary training"
            raise SteerGymError(
                f"Self-play needs two teams or more, but {scenario.name} has {alone if scenario.teams else 'none'}."
            )
        rivals = [name for name in scenario.teams if self.self_play and name != scenario.team]
        fields = ["agent.actions", *(f"teams.{name}.agent.actions" for name in rivals)]
        return _with_actions(scenario, fields, str(self.fields.get("algorithm")), dict(flatten(self.changes)))


def _with_actions(scenario: Scenario, fields: list[str], algorithm: str, changed: Collection[str]) -> Scenario:
    """DQN switches the learning teams to discrete actions."""
    needs = {"dqn": "discrete", "sac": "continuous"}.get(algorithm)
    for name in fields if needs else ():
        if needs == "discrete" and name not in changed:
            scenario = load_scenario(scenario, **{name: needs})
        if dict(flatten(scenario.model_dump()))[name] != needs:
            raise SteerGymError(f'{algorithm} needs {name} = "{needs}".')
    return scenario


def _expanded(fields: Mapping[str, Any], source: str) -> dict[str, Any]:
    fields = merge({}, fields)
    is_plain = _Outer.among(fields, source).plain
    fields.pop("plain", None)
    return merge(PLAIN if is_plain else {}, fields)


def _fields_in(source: str) -> dict[str, Any]:
    path = named_path(source)
    # Which version is too new depends on the kind of file.
    document = read_document(path) if source not in PRESETS and path.is_file() else {}
    if not (document.keys() & RECIPE_KEYS or isinstance(document.get("seeds"), list)):
        return {"scenario": source}
    fields = merge({}, FORMAT.migrated(document, path))
    files = {key: name for key, name in flatten(fields) if FILE_FIELDS.fullmatch(key) and isinstance(name, str)}
    return merge(fields, {key: _beside(path.parent, name) for key, name in files.items()})


def _beside(folder: Path, name: str) -> str:
    """A name in a recipe means the file beside the recipe, if there is one."""
    path = named_path(name, folder)
    return str(path) if name and name not in (*PRESETS, *KINDS) and path.exists() else name
