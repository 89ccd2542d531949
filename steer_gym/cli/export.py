from pathlib import Path
from typing import Annotated, Literal

import typer

from steer_gym.cli import common


def command(
    policy: Annotated[
        str, typer.Argument(metavar="POLICY", help="A run folder, an SB3 .zip, or module:object for a torch module.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx")],
    scenario: Annotated[str | None, typer.Option(show_default="the run's own, or Pursuit")] = None,
    team: Annotated[str | None, typer.Option(metavar="NAME", help="The side of self-play to export.")] = None,
    changes: common.Changes = None,
    units: Annotated[
        Literal["scaled", "si"],
        typer.Option(help="scaled maps the env's observation to its action; si maps a scan in metres to a command."),
    ] = "scaled",
    last_check: Annotated[
        bool, typer.Option(help="In si units, slow any command that the body could not brake from in time.")
    ] = True,
    trust: common.Trust = False,
) -> None:
    """Write a trained policy as ONNX."""
    from steer_gym.learning.export import export
    from steer_gym.policies.loading import own_scenario

    loaded = common.scenario_from(scenario or str(own_scenario(policy)), changes, team)
    export(policy, out, loaded, units=units, last_check=last_check, trust=trust)
    common.note(f"Wrote {out}" + (f", for the team {loaded.team}" if loaded.teams else ""))
