"""The `steer-gym` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import io
import sys
import warnings
from concurrent.futures import BrokenExecutor
from typing import Annotated

import typer

from steer_gym._errors import SteerGymError
from steer_gym._version import __version__
from steer_gym.cli import benchmark, demo, evaluate, export, importing, inspect, listing, play, render, ros, train, tune

app = typer.Typer(
    help="Simulate, train, evaluate and render moving agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name, module in {
    "demo": demo,
    "list": listing,
    "eval": evaluate,
    "benchmark": benchmark,
    "render": render,
    "play": play,
    "train": train,
    "tune": tune,
    "export": export,
    "inspect": inspect,
    "import": importing,
}.items():
    app.command(name)(module.command)
app.command("ros", context_settings=ros.SETTINGS)(ros.command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"steer_gym {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a narrow encoding must not cost a finished table
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *details, **more: print(f"Warning: {message}", file=sys.stderr)
        try:
            app(prog_name="steer-gym")
        except (SteerGymError, OSError, BrokenExecutor) as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)
        except MemoryError:
            print("Error: there is not enough memory. Ask for fewer episodes, envs or agents.", file=sys.stderr)
            sys.exit(2)
