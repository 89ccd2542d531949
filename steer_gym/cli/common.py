"""Arguments and checks that several commands share."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from steer_gym._files import check_output as check_output

if TYPE_CHECKING:
    from rich.console import Console

    from steer_gym.evaluation import Result
    from steer_gym.scenario import Scenario

ScenarioName = Annotated[str, typer.Argument(metavar="SCENARIO", help="A preset's name, an env id or a TOML file.")]
POLICY_HELP = "A built-in name, a policy TOML file, a run folder, an SB3 .zip or module:object."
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


def show_result(result: "Result", every_metric: bool = False) -> None:
    from steer_gym.evaluation.writers import tables, text

    text.show(tables.tables_of(result, every_metric), console())


def note(text: str) -> None:
    """A remark that stays out of standard output."""
    typer.echo(text, err=True)
