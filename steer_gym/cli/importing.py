import json
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steer_gym._errors import SteerGymError
from steer_gym._files import named_path, printable, write_text
from steer_gym.cli import common

if TYPE_CHECKING:
    from steer_gym.scenario.nav2 import Taken

BASE = "Navigate"
BODY = ("agent.radius", "agent.footprint", "agent.length")
LIDAR = tuple(f"sensor.{name}" for name in ("rays", "fov", "range", "mount", "noise"))
DRIVE = tuple(f"agent.{name}" for name in ("max_reverse_speed", "max_acceleration", "max_braking", "delay", "lag"))
OF_VEHICLE = {"unicycle": ("agent.max_turn_rate", "agent.max_turn_acceleration"), "car": ("agent.wheelbase",)}
USUAL_DOOR, DOOR_PLAY = 1.0, 0.1  # metres


def command(
    file: Annotated[str, typer.Argument(metavar="FILE.yaml", help="Nav2's parameters, such as nav2_params.yaml.")],
    out: Annotated[Path, typer.Option(metavar="FILE.toml", help="The scenario to write.")],
    map_file: Annotated[
        str | None, typer.Option("--map", metavar="FILE", show_default="generated floor plans", help="A ROS map.")
    ] = None,
    controller: Annotated[
        str | None, typer.Option(metavar="NAME", show_default="FollowPath, or the first", help="Of controller_plugins.")
    ] = None,
    changes: common.Changes = None,
    force: common.Force = False,
) -> None:
    """Make a scenario of the robot in a Nav2 parameter file."""
    from steer_gym.scenario import load_scenario
    from steer_gym.scenario.free_space import check_playable
    from steer_gym.scenario.nav2 import Taken
    from steer_gym.scenario.saving import seen_from
    from steer_gym.scenario.settings import flatten

    path, given = named_path(file), dict(flatten(common.changes_from(changes)))
    fields = _robot_in(path, controller, given | ({"world.map": map_file} if map_file else {}))
    try:
        fields |= _doors_for(fields)
        scenario = load_scenario(BASE, **{name: each.value for name, each in fields.items()})
        check_playable(scenario)
    except SteerGymError as error:
        raise SteerGymError(
            f"The robot in {path} makes no scenario as it is; --set changes any field. {error}"
        ) from None
    common.check_output(out, [".toml"], force)
    values = dict(flatten(seen_from(scenario, out.parent).model_dump(mode="json")))
    for name in fields.keys() & {"world.map", "obstacles.recording"}:
        fields[name] = Taken(values[name], fields[name].source)
    unknown = (*DRIVE, *OF_VEHICLE.get(scenario.agent.vehicle, ()), *LIDAR, "world.map")
    missing = {name: values[name] for name in unknown if not any(each.startswith(name) for each in fields)}
    write_text(out, _scenario_text(path, fields, missing))

    width = max(map(len, [*fields, *missing]))
    typer.echo(f"Taken from {path}:")
    for name, (value, source) in fields.items():
        typer.echo(printable(f"  {name:{width}}  {_toml(value):10}  {source}"))
    typer.echo(f"Not in that file, so these are {BASE}'s. Set your robot's own in {out}:")
    for name, value in missing.items():
        typer.echo(f"  {name:{width}}  {_toml(value)}")
    common.note(f"Wrote {out}")


def _robot_in(path: Path, controller: str | None, given: dict[str, Any]) -> dict[str, "Taken"]:
    """The file's fields with the `given` ones laid over them."""
    from steer_gym.scenario import load_unfitted
    from steer_gym.scenario.nav2 import Taken, read_nav2

    usual = load_unfitted(BASE, **{name: value for name, value in given.items() if name == "agent.wheelbase"})
    fields = read_nav2(path, controller, usual.world.step, usual.agent.wheelbase)
    if given.keys() & BODY:
        fields = {name: each for name, each in fields.items() if name not in BODY}
    fields |= {name: Taken(value, "the command line") for name, value in given.items()}
    for names, what in ((BODY, "size, which the costmaps hold"), (["agent.max_speed"], "top speed")):
        if not fields.keys() & names:
            raise SteerGymError(f"{path} does not give the robot's {what}. Add --set {names[0]}=NUMBER.")
    for name, (value, source) in fields.items():
        if value == 0 and name.startswith("agent.max_") and name != "agent.max_reverse_speed":
            raise SteerGymError(f"{path}: {source} gives 0 for {name}. Correct it, or add --set {name}=NUMBER.")
    return fields


def _doors_for(fields: dict[str, "Taken"]) -> dict[str, "Taken"]:
    """Generated floor plans get wider doors for a large robot."""
    from steer_gym.scenario import load_unfitted
    from steer_gym.scenario.nav2 import Taken

    agent = load_unfitted(BASE, **{name: each.value for name, each in fields.items()}).agent
    door = door_for(agent)
    if door == USUAL_DOOR or fields.keys() & {"world.map", "world.passage_width"}:
        return {}
    return {"world.passage_width": Taken(door, "doors in which this robot can turn")}


def door_for(agent: Any) -> float:
    """Metres, in which a body with these AgentSettings can turn."""
    return max(math.ceil(10 * (2 * (agent.outer_radius + agent.margin) + DOOR_PLAY)) / 10, USUAL_DOOR)


def _scenario_text(path: Path, fields: dict[str, "Taken"], missing: dict[str, Any]) -> str:
    """Each field has its source in a comment, and those that are missing stand ready to be filled in."""
    from steer_gym.scenario.loading import FORMAT

    tables = {"": [f"# The robot in {path.name}.", f"version = {FORMAT.version}", f'extends = "{BASE}"']}
    for name in (*fields, *missing):
        table, key = name.split(".", 1) if "." in name else ("", name)
        key = ".".join(part if re.fullmatch(r"[\w-]+", part, re.ASCII) else _toml(part) for part in key.split("."))
        tables.setdefault(table, [f"[{table}]"]).append(
            f"{key} = {_toml(fields[name].value)}  # {fields[name].source}"
            if name in fields
            else f"# {key} = {_toml(missing[name])}  # not in that file"
        )
    return "\n\n".join("\n".join(map(printable, lines)) for lines in tables.values()) + "\n"


def _toml(value: Any) -> str:
    """JSON's numbers, strings and lists are TOML's too, and stay on one line."""
    return json.dumps(value, ensure_ascii=False)
