from pathlib import Path
from typing import Annotated

import typer

from steer_gym.cli import common


def command(
    scenario: common.ScenarioName,
    policy: Annotated[str, typer.Argument(metavar="POLICY", help="A scripted built-in, policy file or module:object.")],
    out: Annotated[Path, typer.Option(metavar="FILE.toml", help="The tuned policy file.")],
    trials: Annotated[int, typer.Option(min=1)] = 120,
    episodes: Annotated[int, typer.Option(min=1, max=100_000, help="Validation episodes per trial.")] = 400,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of the search.")] = 0,
    changes: common.Changes = None,
    jobs: common.Jobs = 1,
    cluster: common.Cluster = None,
    force: common.Force = False,
    team: common.Team = None,
    trust: common.Trust = False,
) -> None:
    """Tune a scripted policy's numbers on validation seeds."""
    from steer_gym.learning.tuning import tune
    from steer_gym.policies.loading import check_not_an_input

    world = common.scenario_from(scenario, changes, team)
    check_not_an_input(out, None, [Path(scenario)])
    tuned = tune(
        world,
        policy,
        out,
        trials=trials,
        episodes=episodes,
        seed=seed,
        jobs=jobs,
        cluster=cluster,
        force=force,
        trust=trust,
    )
    typer.echo(f"{tuned} Wrote {out}")
