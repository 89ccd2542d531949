from pathlib import Path
from typing import Annotated, Literal

import typer

from steer_gym.cli import common


def command(
    scenario: common.ScenarioName,
    policy: Annotated[str, typer.Argument(metavar="[POLICY]", help=common.POLICY_HELP)] = "reynolds",
    drive: Annotated[Literal["nothing", "target", "agent"], typer.Option(help="What you steer.")] = "nothing",
    seed: common.FirstSeed = None,
    changes: common.Changes = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the inspector saves files.")] = Path(),
    team: common.Team = None,
    trust: common.Trust = False,
) -> None:
    """Watch a policy in a window, be its target, or drive the agent yourself."""
    from steer_gym.play.app import App
    from steer_gym.play.session import Session
    from steer_gym.policies.sb3_files import trusting

    loaded = common.scenario_from(scenario, changes, team)
    if out != Path():  # just watching needs no writable folder
        common.check_output(out / "scenario.toml")
    with trusting(trust):
        session = Session(loaded, policy, loaded.seeds.test if seed is None else seed, drive)
        App(session, out).run()
