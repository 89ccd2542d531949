import json
from typing import Annotated

import typer

from steer_gym.cli import common


def command(
    recording: Annotated[str, typer.Argument(metavar="RECORDING", help="A file of people's tracks.")],
    fps: Annotated[float | None, typer.Option(help="Frames a second, if the file counts frames.")] = None,
    as_json: common.Json = False,
) -> None:
    """Show what was understood of a recording."""
    from steer_gym.scenario.recording_reader import read_recording

    tracks = read_recording(recording, fps)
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
