"""How a scenario's teams relate to its other sections.

Each team has an agent, sensor, task and reward of its own. Those at the top level of a scenario are always the ones of
the team in play, `scenario.team`, so whatever reads `scenario.agent` needs to know nothing of teams. They are also what
a team starts from when it is declared.
"""

from collections.abc import Container, Iterable, Mapping
from typing import Any

from steer_gym._errors import suggest
from steer_gym.scenario.settings import merge

SECTIONS = ("agent", "sensor", "task", "reward")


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


def draws_for_all(
    draws: Mapping[str, Any], teams: Iterable[str], playing: str, given: Container[str]
) -> dict[str, Any]:
    """Changes to `randomize` as teams are declared: each takes the top level's draws, unless it sets that field."""
    changes: dict[str, Any] = {}
    for name, ends in draws.items():
        for team in teams if name.partition(".")[0] in SECTIONS else ():
            own = full_name(name, team)
            if team == playing and own in given:
                changes[name] = []
            elif team != playing and own not in given and own not in draws:
                changes[own] = ends
    return changes
