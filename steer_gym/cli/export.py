from pathlib import Path
from typing import Annotated

import typer

from steer_gym.cli import common


def command(
    policy: Annotated[str, typer.Argument(metavar="POLICY", help="A run folder, or an SB3 .zip.")],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx")],
    scenario: Annotated[str | None, typer.Option(show_default="the run's own, or Pursuit")] = None,
    changes: common.Changes = None,
) -> None:
    """Write a trained policy as ONNX, with its observation layout. Recurrent policies do not export."""
    from steer_gym.learning.export import export_onnx
    from steer_gym.policies.run_folder import SCENARIO, RunFolder

    common.check_output(out, [".onnx"])
    stored = (folder / SCENARIO for folder in (Path(policy), Path(policy).parent) if RunFolder(folder).exists)
    export_onnx(policy, common.scenario_from(scenario or str(next(stored, "Pursuit")), changes), out)
    common.note(f"Wrote {out}")
