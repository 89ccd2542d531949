"""The HTML report: one page that holds all its pictures and runs no script."""

import base64
import io
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from steer_gym.evaluation.result_data import Replays, ResultData, Series
from steer_gym.evaluation.writers import charts, series_tables, tables, text
from steer_gym.scenario.saving import scenario_toml


def result_page(result: ResultData, shown: Sequence[text.TextTable], replays: Replays | None) -> str:
    """The last of the tables is that of every metric."""
    plots = charts.of_series(result.sweep) if result.sweep else ()
    everywhere = [result, *(result.sweep.results if result.sweep else [])]
    parts = [_details(result, replays)]
    return _page(tables.subject(result), result.scenario.description, everywhere, shown[:-1], plots, parts)


def benchmark_page(series: Series, shown: Sequence[text.TextTable], replays: Sequence[Replays | None]) -> str:
    parts = (_details(*each) for each in zip(series.results, replays, strict=True) if each[0].episodes)
    names = ", ".join(name for (name,) in series.points)
    about = f"On each task, every policy plays the same episodes. The tasks are {names}."
    return _page(series_tables.BENCHMARK, about, series.results, shown, charts.of_series(series), parts, True)


def _page(
    subject: str,
    about: str,
    results: Sequence[ResultData],
    shown: Sequence[text.TextTable],
    series_charts: Iterable[Figure],
    parts: Iterable[dict[str, Any]],
    is_benchmark: bool = False,
) -> str:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters.update(data_uri=_data_uri, png=_png, verdict=text.verdict_of)
    opponents = [opponent for result in results for opponent in result.opponents.values()]
    return environment.get_template("report.html").render(
        subject=subject,
        about=about,
        has_privileged=any(result.privileged for result in results) or any(each.privileged for each in opponents),
        tables=shown,
        series_charts=list(series_charts),
        parts=parts,
        is_benchmark=is_benchmark,
        versions=results[0].versions,
    )


def _details(result: ResultData, replays: Replays | None) -> dict[str, Any]:
    return {
        "result": result,
        "subject": tables.subject(result),
        "success_chart": charts.success_over_time(result),
        "collision_chart": charts.collision_maps(result),
        "draw_charts": charts.against_draws(result),
        "has_failures": any((columns["outcome"] != "success").any() for columns in result.episodes.values()),
        "replays": replays,
        "every_metric": tables.every_metric(result).printable(),
        "scenario_toml": scenario_toml(result.scenario),
    }


def _png(figure: Figure) -> str:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the tables show a name that the font cannot
        figure.savefig(file, format="png")
    return _data_uri(file.getvalue(), "image/png")


def _data_uri(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
