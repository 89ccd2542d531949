import contextlib
import dataclasses
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from steer_gym._errors import SteerGymError
from steer_gym.cli import common


def command(
    scenario: common.ScenarioName,
    policies: common.PolicyNames,
    episodes: Annotated[int | None, typer.Option(min=1, show_default="1000, or a benchmark's own")] = None,
    seed: common.FirstSeed = None,
    changes: common.Changes = None,
    as_json: common.Json = False,
    every_metric: common.EveryMetric = False,
    report: common.Report = None,
    out: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Save as .json, .csv, .md, .tex or, of one episode, .gif. Repeatable."),
    ] = None,
    sweep: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=A,B,...", help="Also try these values. Repeat it for a grid.")
    ] = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="NAME=POLICY,...", help="Add runs of one method. Repeatable.")
    ] = None,
    num_envs: Annotated[int, typer.Option(min=1, help="Episodes at once; changes only the speed.")] = 256,
    jobs: common.Jobs = 1,
    cluster: common.Cluster = None,
    team: common.Team = None,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="POLICY,...", help="Cross-play: meet each of these as the other team. Repeatable."),
    ] = None,
    trust: common.Trust = False,
) -> None:
    """Compare policies on the same episodes. The first is the baseline."""
    from steer_gym.evaluation import evaluate
    from steer_gym.evaluation.arguments import scenario_words
    from steer_gym.evaluation.result import SUFFIXES
    from steer_gym.policies.loading import check_not_an_input

    files = common.result_files(out, report, SUFFIXES)
    names, groups = _gather(policies, group or [])
    swept = _swept_values(sweep or [])
    rivals = [name for option in against or [] for name in option.split(",")]
    with contextlib.redirect_stdout(sys.stderr):  # users' policies may print
        loaded = common.scenario_from(scenario, changes, team)
        for file in files:
            check_not_an_input(file, loaded)
        result = evaluate(
            loaded,
            names,
            episodes,
            seed,
            num_envs=num_envs,
            groups=groups,
            sweep=swept,
            against=rivals or None,
            jobs=jobs,
            cluster=cluster,
            trust=trust,
        )
    words = scenario_words(scenario, common.changes_from(changes, team), result)
    common.deliver(dataclasses.replace(result, scenario_words=words), files, as_json, every_metric)


def _swept_values(options: list[str]) -> dict[str, list[Any]]:
    from steer_gym.scenario.loading import parse_value

    swept = {}
    for option in options:
        field, text = _split("--sweep", option)
        if field in swept:
            raise SteerGymError(f"--sweep names {field} twice; give all its values at once.")
        values = parse_value(f"[{text}]")  # as one list, since a value can have commas of its own
        if not isinstance(values, list):
            values = [parse_value(word) for word in text.split(",")]
        swept[field] = values
    return swept


def _gather(policies: list[str], options: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    """All policies, and the groups among them."""
    names, groups = list(policies), {}
    for option in options:
        name, members = _split("--group", option)
        groups[name] = members.split(",")
        names += [member for member in groups[name] if member not in names]
    return names, groups


def _split(flag: str, text: str) -> tuple[str, str]:
    name, _, values = text.partition("=")
    if not (name.strip() and values.strip()):
        raise SteerGymError(f"{flag} takes NAME=A,B,..., not '{text}'.")
    return name.strip(), values
