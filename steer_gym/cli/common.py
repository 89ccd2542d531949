"""Arguments and checks that several commands share."""

import contextlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steer_gym._files import check_output as check_output

if TYPE_CHECKING:
    from rich.console import Console

    from steer_gym.evaluation import Benchmark, Result
    from steer_gym.scenario import Scenario

ScenarioName = Annotated[str, typer.Argument(metavar="SCENARIO", help="A preset's name, an env id or a TOML file.")]
POLICY_HELP = "A built-in name, a policy TOML file, a run folder, an SB3 .zip, an .onnx file or module:object."
PolicyNames = Annotated[list[str], typer.Argument(metavar="POLICY...", help=POLICY_HELP)]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Change a scenario field. Repeatable.")
]
Team = Annotated[
    str | None, typer.Option(metavar="NAME", show_default="the first", help="The team in play, if there are teams.")
]
FirstSeed = Annotated[int | None, typer.Option(min=0, max=2**62, show_default="the scenario's first test seed")]
Jobs = Annotated[int, typer.Option(min=1, max=256, help="Local processes to share the work.")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to share the work.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]
Trust = Annotated[bool, typer.Option("--trust", help="Let a .zip or .pkl run code of its own.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
EveryMetric = Annotated[bool, typer.Option("--all", help="Show every metric.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the report.")]


def changes_from(changes: list[str] | None, team: str | None = None) -> dict[str, Any]:
    """What `--set` and `--team` ask of a scenario."""
    from steer_gym.scenario.loading import parse_assignments

    return parse_assignments(changes or []) | ({} if team is None else {"team": team})


def scenario_from(name: str, changes: list[str] | None, team: str | None = None) -> "Scenario":
    from steer_gym.scenario.loading import load_scenario

    return load_scenario(name, **changes_from(changes, team))


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    screen = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not screen.is_terminal:
        screen.width = 200  # a file or a pipe should get whole rows
    return screen


def show_result(result: "Result | Benchmark", every_metric: bool = False) -> None:
    from steer_gym.evaluation.writers import text

    text.show(result.tables(every_metric), console())


def result_files(out: list[Path] | None, report: Path | None, suffixes: Sequence[str]) -> list[Path]:
    """What `--out` and `--report` ask for, tried before any episode is played."""
    files = list(out or [])
    for file in files:
        check_output(file, suffixes)
    if report:
        check_output(report, [".html"])
        files.append(report)
    if any(file.suffix.lower() in (".html", ".gif") for file in files):
        from steer_gym.render import backend  # noqa: F401 (says now if replays cannot be drawn)
    return files


def deliver(result: "Result | Benchmark", files: list[Path], as_json: bool, every_metric: bool) -> None:
    try:
        with contextlib.redirect_stdout(sys.stderr):
            for file in files:
                result.save(file)
                note(f"Wrote {file}")
    finally:  # a disk that has filled up meanwhile must not cost the figures
        if as_json:
            typer.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False))
        else:
            show_result(result, every_metric)


def note(text: str) -> None:
    """A remark that stays out of standard output."""
    typer.echo(text, err=True)
