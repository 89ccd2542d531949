"""Saying what was played, so that a changed scenario never passes for its preset."""

import json
from pathlib import PurePath
from typing import Any

from steer_gym.evaluation.opponents import Opponents
from steer_gym.scenario import Scenario
from steer_gym.scenario.loading import load_preset
from steer_gym.scenario.settings import flatten
from steer_gym.scenario.teams import SECTIONS

MOST_CHANGES = 5  # that a title spells out
LONGEST_VALUE = 30  # characters


def scenario_title(scenario: Scenario) -> str:
    """Its name, with the first few fields in which it differs from its preset."""
    preset = load_preset(scenario.preset)
    usual = _fields_of(preset.of_team(scenario.team) if scenario.team in preset.teams else preset)
    fields = _fields_of(scenario)
    changed = {key: value for key, value in fields.items() if value != usual.get(key)}
    # A new team or group stands by its count alone.
    shown = [
        key for key in changed if key in usual or key.endswith(".count") or not key.startswith(("teams.", "groups."))
    ]
    changes = [f"{key}={_short(changed[key])}" for key in shown]
    changes += [f"{key} unset" for key in sorted(usual.keys() - fields.keys()) if key.startswith("randomize.")]
    if not changes:
        return scenario.name
    changes.sort(key=lambda change: not change.startswith(("world.map=", "task.type=")))  # these say the most
    rest = len(changes) - MOST_CHANGES
    words = f"{preset.name} with {', '.join(changes[:MOST_CHANGES])}" + f" and {rest} more" * (rest > 0)
    return words if scenario.name == preset.name else f"{scenario.name} ({words})"


def _fields_of(scenario: Scenario) -> dict[str, Any]:
    """Those that shape an episode, each once. A title names the teams' policies and the seeds in its own way."""
    teams: dict[str, Any] = {team: {"policy"} for team in scenario.teams} | {scenario.team: {"policy", *SECTIONS}}
    left_out: Any = dict.fromkeys(("name", "preset", "description", "team", "seeds"), True) | {"teams": teams}
    return dict(flatten(scenario.model_dump(mode="json", exclude=left_out)))


def _short(value: Any) -> str:
    """A file is known by its name."""
    text = PurePath(value).name if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}..."


def match_title(scenario: Scenario, opponents: Opponents) -> str:
    """Such as `Tag with sensor.noise=0.1, chasers against runners driven by planner`."""
    title = scenario_title(scenario)
    others = " and ".join(f"{team} driven by {opponent.label}" for team, opponent in opponents.items())
    return f"{title}, {scenario.team} against {others}" if others else title
