import contextlib
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from steer_gym._errors import SteerGymError
from steer_gym.cli import common


def command(
    scenario: common.ScenarioName,
    policies: common.PolicyNames,
    episodes: Annotated[int | None, typer.Option(min=1, show_default="1000; CrowdNav's 500")] = None,
    seed: common.FirstSeed = None,
    changes: common.Changes = None,
    as_json: common.Json = False,
    every_metric: Annotated[bool, typer.Option("--all", help="Show every metric.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the report.")] = None,
    out: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Save as .json, .csv or .md. Repeatable.")
    ] = None,
    sweep: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=A,B,...", help="Also try these values of a field.")
    ] = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="NAME=POLICY,...", help="Add runs of one method. Repeatable.")
    ] = None,
    num_envs: Annotated[int, typer.Option(min=1, help="Episodes at once; changes only the speed.")] = 256,
    jobs: common.Jobs = 1,
    cluster: common.Cluster = None,
) -> None:
    """Compare policies on the same episodes. The first is the baseline."""
    from steer_gym.evaluation import evaluate, tables
    from steer_gym.evaluation.result import SUFFIXES
    from steer_gym.scenario.loading import parse_value

    files = [*(out or []), *([report] if report else [])]
    for file in files:
        common.check_output(file, [".html"] if file is report else SUFFIXES)
    names, groups = _gather(policies, group or [])
    if sweep and len(sweep) > 1:
        raise SteerGymError("--sweep takes one field; run the command once for each.")
    field, values = _split("--sweep", sweep[0]) if sweep else ("", "")
    swept = parse_value(f"[{values}]")
    if not isinstance(swept, list):
        swept = [parse_value(value) for value in values.split(",")]
    with contextlib.redirect_stdout(sys.stderr):  # users' policies may print
        result = evaluate(
            common.scenario_from(scenario, changes),
            names,
            episodes,
            seed,
            num_envs=num_envs,
            groups=groups,
            sweep=(field, swept) if sweep else None,
            jobs=jobs,
            cluster=cluster,
        )
        for file in files:
            result.save(file)
            common.note(f"Wrote {file}")
    if as_json:
        typer.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        tables.show(tables.tables_of(result, every_metric), common.console())


def _gather(policies: list[str], options: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    """All policies, and the groups among them. A folder of several seeds' runs is a group by itself."""
    from steer_gym.policies.run_folder import RunFolder

    names, groups = [], {}
    for name in policies:
        runs = [str(run.folder) for run in RunFolder.of_seeds(Path(name))]
        names += runs or [name]
        if runs:
            groups[name] = runs
    for option in options:
        name, members = _split("--group", option)
        groups[name] = members.split(",")
        names += [member for member in groups[name] if member not in names]
    return names, groups


def _split(flag: str, text: str) -> tuple[str, str]:
    name, _, values = text.partition("=")
    if not (name and values):
        raise SteerGymError(f"{flag} takes NAME=A,B,..., not '{text}'.")
    return name.strip(), values
