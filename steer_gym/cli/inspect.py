import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steer_gym._errors import SteerGymError
from steer_gym._files import named_path, printable
from steer_gym._presets import PRESETS, VERSIONED_NAMES
from steer_gym.cli import common

if TYPE_CHECKING:
    from steer_gym.maps import OccupancyMap
    from steer_gym.scenario import Scenario

FILE_HELP = "A map (a ROS .yaml, an image, a MovingAI .map or a Tiled level), a scenario with one, or a recording."


def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help=FILE_HELP)],
    fps: Annotated[float | None, typer.Option(help="Frames a second, if a recording counts frames.")] = None,
    as_json: common.Json = False,
    resolution: Annotated[float | None, typer.Option(help="Metres per pixel or cell, except for a ROS map.")] = None,
    solid: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="What blocks in a Tiled level. Give it once for each.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the map in a .png, .svg or .pdf.")] = None,
    force: common.Force = False,
    seed: common.FirstSeed = None,
    changes: common.Changes = None,
    team: common.Team = None,
) -> None:
    """Show what was understood of a map, a scenario's map or a recording."""
    from steer_gym.maps import SUFFIXES, read_map

    is_scenario = Path(file).suffix.lower() == ".toml" or file.split("SteerGym/")[-1] in (*PRESETS, *VERSIONED_NAMES)
    if is_scenario:
        if fps is not None or resolution is not None or solid:
            raise SteerGymError("--solid, --fps and --resolution do not go with a scenario. Use --set.")
        _describe_scenario(common.scenario_from(file, changes, team), seed, as_json, out, force)
        return
    if seed is not None or changes or team is not None:
        raise SteerGymError("--seed, --set and --team are for a scenario.")
    is_map = Path(file).suffix.lower() in SUFFIXES or resolution is not None or out is not None or solid
    if not is_map:
        _describe_recording(file, fps, as_json)
    elif fps is not None:
        raise SteerGymError("--fps is for a recording. A map, --resolution and --out do not go with it.")
    else:
        _describe_map(read_map(file, resolution, solid or None), named_path(file).name, as_json, out, force, {})


def _describe_scenario(scenario: "Scenario", seed: int | None, as_json: bool, out: Path | None, force: bool) -> None:
    """An episode's map, with the part that the agent can get to and the fields that are fitted to a map."""
    from steer_gym.scenario.free_space import free_space

    world, seed = scenario.world, scenario.seeds.test if seed is None else seed
    grid = scenario.map_of(seed)
    if grid is None:
        raise SteerGymError(f"{scenario.name} has no map. Give it one with --set world.map=FILE.")
    facts = {
        "reachable_area": _tidy(free_space(scenario, seed).area),
        "time_limit": world.time_limit,
        "min_distance": scenario.target.min_distance,
        "obstacles": scenario.obstacles.count,
    }
    title = f"{world.map}, seed {seed}" if world.is_generated else Path(world.map).name
    _describe_map(grid, title, as_json, out, force, facts)
    if not as_json:
        typer.echo(
            f"Reachable      {facts['reachable_area']:,.0f} m² for the agent's centre, with its margin\n"
            f"Time limit     {world.time_limit:g} s\n"
            f"Target         at least {scenario.target.min_distance:g} m away\n"
            f"Obstacles      {scenario.obstacles.count:,}"
        )


def _describe_map(
    grid: "OccupancyMap", title: str, as_json: bool, out: Path | None, force: bool, more_facts: dict[str, float]
) -> None:
    if out is not None:
        from steer_gym.policies.loading import check_not_an_input
        from steer_gym.render import map_picture

        check_not_an_input(out, None, grid.files)
        common.check_output(out, map_picture.SUFFIXES, may_replace=force)
        map_picture.save_map_picture(grid, title, out)
        common.note(f"Wrote {out}")
    rows, columns = grid.cells.shape
    low, high = grid.bounds
    regions, level = grid.region_areas(), grid.level
    if as_json:
        names = ("width", "height", "free_area", "occupied_area", "unknown_area")
        facts: dict[str, Any] = {name: _tidy(getattr(grid, name)) for name in names} | {
            "segments": len(grid.segments),
            "regions": len(regions),
            "largest_region_area": _tidy(regions[0]),
            "resolution": grid.resolution,
            "origin": [_tidy(grid.origin.real), _tidy(grid.origin.imag), grid.yaw],
            "x": [_tidy(low.real), _tidy(high.real)],
            "y": [_tidy(low.imag), _tidy(high.imag)],
            "format": grid.format,
            "digest": grid.digest,
        }
        if level.pixel:
            facts["solid"] = level.solid
            for key, named in ("places", level.places), ("patrols", level.patrols):
                facts[key] = {name: [[_tidy(each.real), _tidy(each.imag)] for each in named[name]] for name in named}
        typer.echo(json.dumps(facts | more_facts))
        return
    turn = f", turned by {math.degrees(grid.yaw):.1f} degrees" if grid.yaw else ""
    largest = f"; the largest has {regions[0]:,.2f} m²" if len(regions) > 1 else ""
    typer.echo(
        f"Format         {grid.format}\n"
        f"Size           {grid.width:g} x {grid.height:g} m, in {columns:,} x {rows:,} cells of {grid.resolution:g} m\n"
        f"Lower left     ({grid.origin.real:.2f}, {grid.origin.imag:.2f}){turn}\n"
        f"Free           {grid.free_area:,.2f} m², "
        f"with x from {low.real:.2f} to {high.real:.2f} m and y from {low.imag:.2f} to {high.imag:.2f} m\n"
        f"Occupied       {grid.occupied_area:,.2f} m²\n"
        f"Unknown        {grid.unknown_area:,.2f} m²\n"
        f"Free regions   {len(regions):,}{largest}\n"
        f"Wall segments  {len(grid.segments):,}\n"
        f"Digest         {grid.digest}"
    )
    if level.pixel:
        places = [
            f"{name} ({len(at)})" if len(at) > 1 else f"{name} at ({at[0].real:.2f}, {at[0].imag:.2f})"
            for name, at in level.places.items()
        ]
        for label, listed in ("Solid", level.solid), ("Places", places), ("Patrols", level.patrols):
            typer.echo(printable(f"{label:15}{', '.join(listed) or 'none'}"))


def _tidy(number: float) -> float:
    """Without the rounding error of multiplying by the resolution."""
    return round(float(number), 9)


def _describe_recording(file: str, fps: float | None, as_json: bool) -> None:
    from steer_gym.scenario.recordings import read_recording

    tracks = read_recording(file, fps)
    (low, high), speed = tracks.bounds, tracks.median_speed
    if as_json:
        names = ("people", "seconds", "median_speed", "most_at_once", "format")
        extent = {"samples": len(tracks.time), "x": [low.real, high.real], "y": [low.imag, high.imag]}
        typer.echo(json.dumps({name: getattr(tracks, name) for name in names} | extent))
        return
    typer.echo(
        f"Format        {tracks.format}\n"
        f"People        {tracks.people:,} in {len(tracks.time):,} samples, at most {tracks.most_at_once:,} at once\n"
        f"Span          {tracks.seconds:.1f} s\n"
        f"Median speed  {'-' if speed is None else f'{speed:.2f} m/s'}\n"
        f"Area          x from {low.real:.1f} to {high.real:.1f} m, y from {low.imag:.1f} to {high.imag:.1f} m"
    )
