import sys
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Annotated, Any

import typer

from steer_gym._shell import shell_line
from steer_gym.cli import common


def command(
    source: Annotated[str, typer.Argument(metavar="SCENARIO", help="A preset, a scenario file or a recipe file.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The run's folder.")],
    algo: Annotated[str | None, typer.Option(help="ppo, sac, dqn or recurrent-ppo.", show_default="ppo")] = None,
    steps: Annotated[int | None, typer.Option(min=1, show_default="the algorithm's own; see docs/training.md")] = None,
    seed: Annotated[list[int] | None, typer.Option(help="Repeat it for several runs.", show_default="0")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run; more --steps extend it.")] = False,
    self_play: Annotated[bool, typer.Option("--self-play", help="Train every team in turn, for --steps each.")] = False,
    plain: Annotated[
        bool, typer.Option("--plain", help="Learn from scratch, with no teacher and no hand-made look-ahead.")
    ] = False,
    start: Annotated[
        str | None, typer.Option("--from", metavar="POLICY", help="Fine-tune hybrid, or a run that began with it.")
    ] = None,
    team: common.Team = None,
    changes: common.Changes = None,
    jobs: common.Jobs = 1,
    cluster: common.Cluster = None,
    threads: Annotated[int, typer.Option(min=1, max=256, help="Threads for each run.")] = 1,
    device: Annotated[str, typer.Option(help="Where torch trains, such as cuda or mps.")] = "cpu",
    trust: common.Trust = False,
) -> None:
    """Train a policy with Stable-Baselines3, and compare it with the baselines."""
    from steer_gym.learning.train import train

    sections = common.changes_from(changes, team)
    fields: dict[str, Any] = {"warm_start": {"network": start}} if start else {}
    try:
        trained = train(
            source,
            out,
            steps=steps,
            seed=seed or None,
            algo=algo,
            resume=resume,
            self_play=self_play or None,
            jobs=jobs,
            cluster=cluster,
            plain=plain,
            threads=threads,
            device=device,
            trust=trust,
            set=sections,
            **fields,
        )
    except (KeyboardInterrupt, OSError, BrokenExecutor):
        # Every flag is repeated, as the run may have stopped before it could record them.
        words = ["steer-gym", *sys.argv[1:], *["--resume"] * (not resume)]
        common.note(f"Stopped. To go on: {shell_line(words)}")
        raise
    first = trained[0] if isinstance(trained, list) else trained
    for result in first._results.values():
        common.show_result(result)
    common.note(f"Wrote {out}")
