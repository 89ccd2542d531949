"""From a Scenario back to a file, or to the words of a command."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from steer_gym._files import named_path, write_text
from steer_gym.scenario.fitting import NO_LAYOUT, fit_inputs, fitted_names
from steer_gym.scenario.loading import FORMAT, load_scenario
from steer_gym.scenario.recordings import SIMULATED
from steer_gym.scenario.scenario import Scenario
from steer_gym.scenario.sections import ObstacleSettings
from steer_gym.scenario.settings import flatten
from steer_gym.scenario.teams import SECTIONS


def stored_fields(scenario: Scenario) -> dict[str, Any]:
    """Every field as plain data. The sections of the team in play stand only at the top level."""
    return scenario.model_dump(mode="json", exclude={"teams": {scenario.team: set(SECTIONS)}})


def scenario_toml(scenario: Scenario) -> str:
    """The fields are spelled out, so that the text means the same whatever presets later hold."""
    return tomli_w.dumps({"version": FORMAT.version, **stored_fields(scenario)})


def save_scenario(scenario: Scenario, path: Path) -> None:
    write_text(path, scenario_toml(scenario))


def seen_from(scenario: Scenario, folder: Path) -> Scenario:
    """For a file in `folder`: the same scenario, whose map and recording are named from there."""
    world, obstacles = scenario.world, scenario.obstacles
    if world.has_map_file:
        world = world.model_copy(update={"map": os.path.relpath(named_path(world.map), folder)})
    if obstacles.recording not in ("", SIMULATED):
        obstacles = obstacles.model_copy(update={"recording": os.path.relpath(named_path(obstacles.recording), folder)})
    return scenario.model_copy(update={"world": world, "obstacles": obstacles})


def command_words(scenario: Scenario) -> list[str]:
    """The scenario on a command line: its preset, and `--set` for each field that differs."""
    preset = load_scenario(scenario.preset)
    if preset.groups.keys() - scenario.groups.keys():
        preset = load_scenario("Pursuit")
    usual_team = preset.of_team(scenario.team) if scenario.team in preset.teams else preset
    usual = dict(flatten(usual_team.model_dump(mode="json"))) | {"team": preset.team}
    left_out: Any = {"name": True, "description": True, "teams": {scenario.team: set(SECTIONS)}}
    fields = dict(flatten(scenario.model_dump(mode="json", exclude=left_out)))
    for name in scenario.groups.keys() - preset.groups.keys():  # its count alone makes a group with the defaults
        usual |= dict(flatten(ObstacleSettings().model_dump(mode="json", exclude={"count"}), f"groups.{name}."))
    if scenario.world.map != preset.world.map:  # or another map would reset them
        usual |= dict.fromkeys((*fitted_names(load_scenario(scenario.preset)), "obstacles.motion"))
        usual |= {f"teams.{name}.placement": None for name in preset.teams}
        usual |= json.loads(json.dumps(NO_LAYOUT))
    elif scenario.world.map and fit_inputs(scenario) != fit_inputs(preset):
        usual["world.time_limit"] = None
    return [preset.name, *set_words({key: value for key, value in fields.items() if value != usual.get(key)})]


def set_words(changes: Mapping[str, Any]) -> list[str]:
    """A `--set` for each dotted name. A value that JSON cannot hold raises a TypeError."""
    texts = {key: json.dumps(value, ensure_ascii=False, separators=(",", ":")) for key, value in changes.items()}
    return [word for key, text in texts.items() for word in ("--set", f"{key}={text}")]
