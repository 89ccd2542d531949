import contextlib
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from steer_gym.cli import common

MOST_DEFAULT_JOBS = 8  # each takes some hundreds of MB
POLICY_HELP = f"{common.POLICY_HELP} A folder may hold a policy for each task, under the task's name."


def command(
    policies: Annotated[list[str], typer.Argument(metavar="POLICY...", help=POLICY_HELP)],
    episodes: Annotated[int | None, typer.Option(min=1, show_default="each task's own number")] = None,
    task: Annotated[
        list[str] | None, typer.Option(metavar="SCENARIO", show_default="the suite", help="Play this. Repeatable.")
    ] = None,
    validation: Annotated[
        bool, typer.Option("--validation", help="Play validation episodes, to make choices.")
    ] = False,
    as_json: common.Json = False,
    every_metric: common.EveryMetric = False,
    report: common.Report = None,
    out: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Save as .json, .csv, .md or .tex. Repeatable.")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1, max=256, show_default="one for each core, up to 8", help="Local processes to share the work."
        ),
    ] = None,
    cluster: common.Cluster = None,
    trust: common.Trust = False,
) -> None:
    """Score policies on the suite of hard tasks. The first is the baseline."""
    from steer_gym.evaluation.benchmarking import SUITE, benchmark
    from steer_gym.evaluation.result import TABLE_SUFFIXES
    from steer_gym.policies.loading import check_not_an_input

    files = common.result_files(out, report, TABLE_SUFFIXES)
    jobs = jobs or (1 if cluster else min(os.cpu_count() or 1, MOST_DEFAULT_JOBS))
    with contextlib.redirect_stdout(sys.stderr):  # users' policies may print
        for file in files:
            for name in task or SUITE:
                check_not_an_input(file, common.scenario_from(name, None))
        common.note(f"Playing {', '.join(task or SUITE)}. This can take some minutes for each policy.")
        result = benchmark(
            policies, episodes, tasks=task or SUITE, validation=validation, jobs=jobs, cluster=cluster, trust=trust
        )
    common.deliver(result, files, as_json, every_metric)
