"""A Result as tables of text, and those as terminal output or Markdown."""

import io
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from steer_gym.evaluation.comparison import FEWEST_SHARED_WINS
from steer_gym.evaluation.metrics import HEADLINE, METRICS
from steer_gym.policies.base import marked

if TYPE_CHECKING:
    from steer_gym.evaluation.result import Result


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def figure(estimate: Mapping[str, Any], unit: str, signed: bool = False) -> str:
    """Such as `97.3 [96.1, 98.1]`."""
    if estimate["value"] is None:
        return "-"
    factor, digits = {"%": (100, 1), "": (1, 3), "°/s": (1, 1), "m/s³": (1, 1)}.get(unit, (1, 2))

    def number(value: float) -> str:
        return f"{value * factor:{'+' if signed else ''}z.{digits}f}"

    interval = "" if estimate["low"] is None else f" [{number(estimate['low'])}, {number(estimate['high'])}]"
    return number(estimate["value"]) + interval


def heading(name: str) -> str:
    metric = METRICS[name]
    return f"{metric.label} ({metric.unit})" if metric.unit else metric.label


def label(result: "Result", name: str) -> str:
    if name in result.groups:
        runs = result.groups[name]
        return marked(f"{name} ({len(runs)} runs)", any(run in result.privileged for run in runs))
    return marked(name, name in result.privileged)


def tables_of(result: "Result", every_metric: bool = False) -> list[Table]:
    summaries, seeds = result.policies | result._group_metrics, result.seeds

    def rows(metrics: Mapping[str, Any], names: tuple[str, ...]) -> list[list[str]]:
        return [
            [label(result, who), *(figure(each[n], METRICS[n].unit) for n in names)] for who, each in metrics.items()
        ]

    title = f"{result.scenario.name}: {len(seeds):,} episodes from seed {seeds.start}, with 95% intervals"
    tables = [Table(title, ["Policy", *map(heading, HEADLINE)], rows(summaries, HEADLINE))]
    # Where contacts do not end episodes the collision rate says nothing, and CrowdNav is known by its reward.
    extra = ("collisions_per_minute", "collisions_per_100m") * (result.scenario.task.on_collision == "slide")
    extra += ("discounted_reward", "discounted_reward_without_proximity") * (result.scenario.preset == "CrowdNav")
    if extra and not every_metric:
        tables.append(Table("", ["Policy", *map(heading, extra)], rows(summaries, extra)))
    if result.comparisons:
        tables.append(_comparison_table(result))
    if result.sweep:
        swept = zip(result.sweep.values, result._sweep_metrics, strict=True)
        lines = [[str(value), *row] for value, metrics in swept for row in rows(metrics, HEADLINE)]
        tables.append(Table("Sweep", [result.sweep.field, "Policy", *map(heading, HEADLINE)], lines))
    if every_metric:
        lines = [
            [heading(name), *(figure(each[name], METRICS[name].unit) for each in summaries.values())]
            for name in METRICS
        ]
        header = ["Metric", *(label(result, name) for name in summaries)]
        tables.append(Table("Every metric", header, [line for line in lines if set(line[1:]) != {"-"}]))
    return tables


def _comparison_table(result: "Result") -> Table:
    rows = []
    for comparison in result.comparisons:
        success, time = comparison["success_rate"], comparison["time_to_success"]
        p_value = success["p_value"]
        caveat = f" (only {time['episodes']})" if time["episodes"] < FEWEST_SHARED_WINS else ""
        rows.append(
            [
                label(result, comparison["policy"]),
                f"{success['verdict']}: {figure(success, '%', signed=True)}",
                "-" if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}",
                "-" if time["value"] is None else f"{time['verdict']}: {figure(time, 's', signed=True)}{caveat}",
            ]
        )
    title = f"Against {label(result, result.comparisons[0]['baseline'])}, on the same episodes"
    return Table(title, ["Policy", "Success (points)", "McNemar p", "Time where both won (s)"], rows)


def show(tables: list[Table], console: Console) -> None:
    for table in tables:
        grid = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for name in table.header:
            grid.add_column(Text(name), overflow="fold")
        widths = [max(map(len, column)) + 3 for column in zip(table.header, *table.rows, strict=True)]
        for row in table.rows:
            if sum(widths) > console.width:  # break before an interval rather than within it
                row = [cell.replace(" [", "\n[") for cell in row]
            styles = ({"better": "bold blue", "worse": "bold red"}.get(cell.partition(":")[0], "") for cell in row)
            grid.add_row(*map(Text, row, styles))
        if table.title:
            console.print(Text(table.title, "bold"))
        console.print(grid, "")


def plain(tables: list[Table]) -> str:
    text = io.StringIO()
    show(tables, Console(file=text, width=160, force_terminal=False, force_jupyter=False))
    return "\n".join(line.rstrip() for line in text.getvalue().rstrip().splitlines())


def markdown(tables: list[Table]) -> str:
    def text(cell: str) -> str:
        return re.sub(r"([\\`*_<>|&]|\](?=[(\[]))", r"\\\1", " ".join(cell.split())).replace("](", "]\\(")

    def line(cells: list[str]) -> str:
        return f"| {' | '.join(map(text, cells))} |\n"

    return "\n".join(
        f"{text(table.title)}\n\n{line(table.header)}|{'---|' * len(table.header)}\n{''.join(map(line, table.rows))}"
        for table in tables
    )
