from pathlib import Path
from typing import Annotated

import typer

from steer_gym.cli import common, render

OTHERS = ["planner", "velocity-obstacle", "context", "social-force", "dwa", "seek", "random"]


def command(out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("demo")) -> None:
    """Compare the built-in policies on Pursuit; write a report and two GIFs."""
    from steer_gym.evaluation import evaluate
    from steer_gym.policies.loading import BUILT_IN

    def built_in(*names: str) -> list[str]:
        return [BUILT_IN + name if Path(name).is_dir() else name for name in names]

    for name in ("report.html", "pursuit.gif", "wander.gif"):
        common.check_output(out / name)
    result = evaluate("Pursuit", built_in("reynolds", "ppo", *OTHERS), episodes=500)
    common.show_result(result)
    result.save(out / "report.html")
    common.note(f"Wrote {out / 'report.html'}")
    render.command("Pursuit", built_in("reynolds", "planner", "ppo"), out / "pursuit.gif", size=420)
    render.command("Wander", built_in("reynolds", "planner"), out / "wander.gif", overlay=True, size=420)
