"""From a preset's name, an env id or a TOML file to a Scenario."""

import functools
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from steer_gym._errors import SteerGymError, suggest
from steer_gym._files import MAX_NESTING, Document, Format, is_too_deep, named_path, refuse_nav2_file, unchanged
from steer_gym._presets import FOLDER, PRESETS, VERSIONED_NAMES
from steer_gym.maps import SUFFIXES as MAP_SUFFIXES
from steer_gym.scenario import fitting
from steer_gym.scenario.recordings import SIMULATED
from steer_gym.scenario.scenario import Scenario
from steer_gym.scenario.settings import flatten, merge
from steer_gym.scenario.teams import draws_for_all, full_name

ScenarioSource = str | os.PathLike[str] | Scenario
Fit = Callable[[Scenario, Scenario, Scenario, Mapping[str, Any], str], Scenario]  # see `fitting.fitted`


def _with_straight_progress(document: Document) -> Document:
    """Before version 3, routes were the default only on a map. Stored runs and results keep what they measured."""
    with suppress(LookupError, TypeError, AttributeError):  # only a stored scenario has all of these
        world, teams = document["world"], document.get("teams", {}).values()
        has_goal = document["target"]["motion"] == "still" or any(team["target"] != "shared" for team in teams)
        is_obstructed = any([world["walls"], world["polygons"], world["discs"]]) and not world.get("map")
        for table in (document, *teams) if document["preset"] and has_goal and is_obstructed else ():
            table.get("task", {}).setdefault("distance", "straight")
    return document


def _with_plain_sight(document: Document) -> Document:
    """Before version 3, sight went all round, and only walls blocked it."""
    with suppress(LookupError, TypeError, AttributeError):
        for table in (document, *document.get("teams", {}).values()) if document["preset"] else ():
            if table.get("sensor", {}).get("sight", "always") != "always":
                table["sensor"] = {"sight_angle": 360.0, "sees_past_obstacles": True} | table["sensor"]
    return document


FORMAT = Format(unchanged, lambda document: _with_plain_sight(_with_straight_progress(document)))


def load_scenario(source: ScenarioSource = "Pursuit", /, **changes: Any) -> Scenario:
    """A preset, an env id, a TOML file or a Scenario, with sections changed by keyword.

    `load_scenario("Pursuit", obstacles={"count": 24})` changes one field and keeps the rest.
    """
    scenario = _load(source, changes, fitting.fitted)
    if "obstacles.recording" in dict(flatten(changes)):
        scenario.recording  # noqa: B018 (a file that has just been named is read now, as fitting reads a map)
    return scenario


def load_unfitted(source: ScenarioSource = "Pursuit", /, **changes: Any) -> Scenario:
    """As `load_scenario`, but it opens no map or recording. This suits a controller, which plays no episodes."""
    return _load(source, changes, lambda scenario, *_: scenario)


def _load(source: ScenarioSource, changes: Mapping[str, Any], fit: Fit) -> Scenario:
    if isinstance(source, dict) and "preset" in source:  # as an env's spec stores a Scenario
        source = _extend(Scenario(), source, "The scenario", fit)
    if not isinstance(source, str | os.PathLike | Scenario):
        raise SteerGymError(
            f"Expected a scenario's name, a file or a Scenario, not {type(source).__name__}. "
            "An env has its own in env.unwrapped.scenario."
        )
    base = source if isinstance(source, Scenario) else _resolve(os.fspath(source), Path(), (), fit)
    if changes:
        base = _extend(base, changes, f"Scenario {base.name}", fit)
    for name in base.teams:  # check each team against the rest
        base.of_team(name)
    return base


@functools.cache
def load_preset(name: str) -> Scenario:
    """`name` may have a version, as in `Pursuit-v0`. Without one it means version 0, for good."""
    fields = FORMAT.read(_preset_file(name))
    fields.pop("listing", None)
    bare = name.partition("-v")[0]
    return Scenario.parse({"name": bare, "preset": bare, **fields}, bare)


def _preset_file(name: str) -> Path:
    return FOLDER / f"{name if name in VERSIONED_NAMES else name + '-v0'}.toml"


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Nested changes from `section.key=value` texts."""
    changes: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not (equals and key.strip()):
            raise SteerGymError(f"Expected section.key=value, but got '{assignment}'.")
        if key.count(".") > MAX_NESTING:
            raise SteerGymError(f"The key '{key[:40]}...' is nested more than {MAX_NESTING} deep.")
        changes = merge(changes, {key.strip(): parse_value(text)})
    return changes


def parse_value(text: str) -> Any:
    """A TOML value; bare words need no quotes, even in a list."""
    text = text.strip()
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if re.fullmatch(r"\[[\w\s,-]+\]", text):
            return [word.strip() for word in text[1:-1].split(",")]
        return text
    except (RecursionError, ValueError):
        raise SteerGymError(f"The value '{text[:40]}...' is nested too deep or has too many digits.") from None
    if is_too_deep(value):
        raise SteerGymError(f"The value '{text[:40]}...' is nested more than {MAX_NESTING} deep.")
    return value


def _resolve(source: str, folder: Path, chain: tuple[Path, ...], fit: Fit) -> Scenario:
    name = re.sub(r"^(steer_gym:)?SteerGym/", "", source)
    if name in PRESETS or name in VERSIONED_NAMES:
        return load_preset(name)
    path = named_path(source, folder)
    if (path / "scenario.toml").is_file():
        raise SteerGymError(f"{path} is a run's folder. Its scenario is {path / 'scenario.toml'}.")
    if path.suffix.lower() != ".toml" and not path.is_file():
        where = f"{chain[-1]}: extends: " if chain else ""
        raise SteerGymError(f"{where}'{source}' is neither a preset nor a TOML file. {suggest(name, PRESETS)}")
    refuse_nav2_file(path)
    if path.suffix.lower() in MAP_SUFFIXES:
        raise SteerGymError(f"{path} is a map, not a scenario. Name a task too: Navigate --set world.map=FILE")
    if path.resolve() in chain or len(chain) > 50:
        raise SteerGymError(f"{path}: extends goes round in a circle.")
    fields = merge({"name": path.stem, "description": ""}, FORMAT.read(path))
    for key, kind in (("steering", "a policy file"), ("scenario", "a recipe"), ("algorithm", "a recipe")):
        if key in fields:
            raise SteerGymError(f"{path} is {kind}, not a scenario: it has '{key}'.")
    parent = fields.pop("extends", "Pursuit")
    if not isinstance(parent, str):
        raise SteerGymError(f"{path}: extends must name a preset or a TOML file.")
    base = _resolve(parent, path.parent, (*chain, path.resolve()), fit)
    return _extend(base, fields, str(path), fit, path.parent)


def _extend(base: Scenario, changes: Mapping[str, Any], source: str, fit: Fit, folder: Path | None = None) -> Scenario:
    changes = merge({}, changes)
    teams = changes.get("teams")
    team_tables = [table for table in teams.values() if isinstance(table, dict)] if isinstance(teams, dict) else []
    for name, table in teams.items() if isinstance(teams, dict) and base.teams else ():
        if name not in base.teams and isinstance(table, dict) and "target" not in table:
            hint = f"{suggest(name, base.teams)} To add a team, give its target."
            raise SteerGymError(f"{source}: there is no team '{name}'. {hint}")
    for table in (changes, *team_tables):
        _settle_rays(table.get("sensor"))
    for table in team_tables:
        if folder and isinstance(name := table.get("policy"), str) and name and named_path(name, folder).exists():
            table["policy"] = os.fspath(named_path(name, folder))
    obstacles = changes.get("obstacles")
    if isinstance(obstacles, dict) and isinstance(file := obstacles.get("recording"), str | os.PathLike):
        if folder and file not in ("", SIMULATED):
            file = named_path(os.fspath(file), folder)
        obstacles["recording"] = os.fspath(file)
    world = changes.get("world")
    if isinstance(world, dict) and isinstance(file := world.get("map"), str | os.PathLike):
        is_file = "." in os.fspath(file)  # or it is a kind to generate
        world["map"] = os.fspath(named_path(os.fspath(file), folder) if folder and is_file else file)
    # A field that is set is no longer drawn, or the new value would be silently ignored.
    playing = changes.get("team") or base.team
    given = {full_name(name, playing) for name, _ in flatten(changes)}
    drawn = [name if playing == base.team else full_name(name, base.team) for name in base.randomize]
    fixed: dict[str, Any] = {name: [] for name in drawn if _is_set(full_name(name, base.team), given)}
    own, preset = dict(flatten(changes)), load_preset(base.preset)
    cleared = merge({"randomize": fixed}, fitting.without_layout(base, preset, own))
    scenario = base.changed(merge(cleared, changes), source)
    if scenario.randomize and scenario.teams and not (base.teams or "team" in changes):
        draws = draws_for_all(scenario.randomize, scenario.teams, scenario.team, given)
        scenario = scenario.changed({"randomize": draws}, source)
    scenario = fit(scenario, base, preset, own, source)
    if folder and any(
        isinstance(table.get("task"), dict) and "type" in table["task"] for table in (changes, *team_tables)
    ):
        vars(scenario).pop("own_task", None)  # this folder may have its own module of that name
        vars(scenario)["task_folder"] = folder.resolve()
    return scenario


def _is_set(name: str, given: set[str]) -> bool:
    """A whole mount sets its parts, and a radius or a footprint the body's length and width."""
    table, _, field = name.rpartition(".")
    bodies = (f"{table}.radius", f"{table}.footprint") if field in ("length", "width") else ()
    return not given.isdisjoint((name, table, *bodies))


def _settle_rays(sensor: Any) -> None:
    """Rays are given by a list of angles or by a count and a field of view: the later way wins."""
    if not isinstance(sensor, dict):
        return
    if hasattr(sensor.get("angles"), "__len__") and len(sensor["angles"]):
        sensor.setdefault("rays", len(sensor["angles"]))
        sensor.setdefault("sectors", False)
    elif "rays" in sensor or "fov" in sensor:
        sensor.setdefault("angles", [])
