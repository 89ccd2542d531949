"""How a scenario's teams relate to its other sections.

Each team has an agent, sensor, task and reward of its own. Those at the top level of a scenario are always the ones of
the team in play, `scenario.team`, so whatever reads `scenario.agent` needs to know nothing of teams. They are also what
a team starts from when it is declared.
"""

import math
import re
from collections.abc import Container, Mapping
from typing import TYPE_CHECKING, Any

from steer_gym._errors import suggest
from steer_gym.scenario.sections.fields import MAX_AGENTS
from steer_gym.scenario.sections.teams import TARGET_WORDS
from steer_gym.scenario.settings import merge

if TYPE_CHECKING:
    from steer_gym.scenario.scenario import Scenario

SECTIONS = ("agent", "sensor", "task", "reward")
MAX_COVER = 0.45  # of the area where a team starts; placing discs one by one at random jams at about 0.55


def filled_in(fields: Any) -> Any:
    """A scenario's fields with every team's sections complete, and those of the team in play at the top level."""
    if not isinstance(fields, Mapping):
        return fields
    teams, playing = fields.get("teams") or {}, fields.get("team", "")
    if not (isinstance(teams, Mapping) and all(isinstance(table, Mapping) for table in teams.values())):
        return fields  # validation says what is wrong
    if isinstance(playing, Mapping):
        raise ValueError("team names the team in play. To declare one, write [teams.NAME]")
    if playing != "" and not (isinstance(playing, str) and playing in teams):
        hint = suggest(str(playing), teams) if teams else "The scenario has no teams."
        raise ValueError(f"team: there is no team {playing!r}. {hint}")
    if not teams:
        return fields
    filled = {
        name: {**table, **{key: _laid_over(fields, table, key) for key in SECTIONS}} for name, table in teams.items()
    }
    playing = playing or next(iter(teams))
    return {**fields, "team": playing, "teams": filled, **{key: filled[playing][key] for key in SECTIONS}}


def _laid_over(fields: Mapping[str, Any], table: Mapping[str, Any], section: str) -> Any:
    default, own = fields.get(section, {}), table.get(section, {})
    if not (isinstance(default, Mapping) and isinstance(own, Mapping)):
        return own or default
    if section == "task" and "type" in own:  # options belong to the class that they were given with
        default = {**default, "options": {}}
    return merge(default, own)


def put_in_play(fields: dict[str, Any], name: Any) -> None:
    """Prepare a scenario's dumped fields for changes: the team's sections move to the top level."""
    if not (isinstance(name, str) and name in fields["teams"]):
        return
    if name != fields["team"]:
        fields["randomize"] = {full_name(key, fields["team"]): ends for key, ends in fields["randomize"].items()}
    fields |= {key: fields["teams"][name].pop(key) for key in SECTIONS}


def full_name(field: str, team: str) -> str:
    """A field's dotted name, such that it means the same whichever team is in play."""
    return f"teams.{team}.{field}" if team and field.partition(".")[0] in SECTIONS else field


def short_name(field: str, team: str) -> str:
    """The reverse of `full_name`."""
    rest = field.removeprefix(f"teams.{team}.")
    return rest if rest.partition(".")[0] in SECTIONS else field


def draws_for_all(scenario: "Scenario", given: Container[str]) -> dict[str, Any]:
    """Changes to `randomize` as teams are declared: each takes the top level's draws, unless it sets that field."""
    changes: dict[str, Any] = {}
    for name, ends in scenario.randomize.items():
        for team in scenario.teams if name.partition(".")[0] in SECTIONS else ():
            own = full_name(name, team)
            if team == scenario.team and own in given:
                changes[name] = []
            elif team != scenario.team and own not in given and own not in scenario.randomize:
                changes[own] = ends
    return changes


def check(scenario: "Scenario") -> None:
    teams, sensor = scenario.teams, scenario.sensor
    if not teams:
        if sensor.mates or "team" in sensor.channels:
            raise ValueError('sensor.mates, and "team" in sensor.channels, need a [teams.NAME] table')
        return
    if sum(team.count for team in teams.values()) > MAX_AGENTS:
        raise ValueError(f"teams: all teams together may have {MAX_AGENTS:,} agents")
    if scenario.obstacles.recording or scenario.task.contact_test != "swept":
        raise ValueError('teams need task.contact_test = "swept", and do not go with a recording')
    for name, team in teams.items():
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name) or name in TARGET_WORDS:
            raise ValueError(
                f"teams: {name!r} cannot name a team. Start with a letter, go on with letters, digits, _ or -, "
                f"and avoid {', '.join(TARGET_WORDS)}."
            )
        targets = [*TARGET_WORDS, *(other for other in teams if other != name)]
        if team.target not in targets:
            raise ValueError(f"teams.{name}.target: {team.target!r} is no other team. {suggest(team.target, targets)}")
        _check_room(scenario, name)


def _check_room(scenario: "Scenario", name: str) -> None:
    team, world = scenario.teams[name], scenario.world
    radius = team.agent.radius + team.spacing / 2
    if team.placement == "circle":
        most = int(math.pi / math.asin(radius / team.spread)) if radius < team.spread else 1
        where = f"on a circle of radius {team.spread:g} m. Raise teams.{name}.spread"
        if world.walled and not world.map and team.spread + team.agent.radius >= min(world.width, world.height) / 2:
            raise ValueError(f"teams.{name}.spread = {team.spread:g} m reaches outside the arena")
    elif team.placement == "group":
        most = max(int(MAX_COVER * (1 + team.spread / radius) ** 2), 1)
        where = f"in a group of radius {team.spread:g} m. Raise teams.{name}.spread"
    elif team.agent.start != "random":
        most, where = 1, f'at agent.start. Set teams.{name}.placement to "group" or "circle"'
    else:
        most = MAX_AGENTS if world.has_map_file else int(MAX_COVER * world.width * world.height / (math.pi * radius**2))
        where = "in the arena. Make the world larger"
    if team.count > most:
        raise ValueError(f"teams.{name}.count = {team.count}, but only {most} can start {where}, or use fewer agents.")
