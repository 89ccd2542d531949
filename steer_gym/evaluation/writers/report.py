"""The HTML report: one page that holds all its pictures and runs no script."""

import base64
import io
import warnings
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from steer_gym.evaluation.result_data import Replays, ResultData
from steer_gym.evaluation.writers import charts, tables, text
from steer_gym.scenario.saving import scenario_toml


def report_page(result: ResultData, replays: Replays | None) -> str:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters.update(data_uri=_data_uri, png=_png, verdict=text.verdict_of)
    return environment.get_template("report.html").render(
        result=result,
        subject=tables.subject(result),
        tables=tables.tables_of(result, every_metric=True),
        success_chart=charts.success_over_time(result),
        collision_chart=charts.collision_maps(result),
        sweep_charts=charts.sweeps(result),
        draw_charts=charts.against_draws(result),
        has_privileged=result.privileged or any(each.privileged for met in result.opponents for each in met.values()),
        has_failures=any((columns["outcome"] != "success").any() for columns in result.episodes.values()),
        replays=replays,
        scenario_toml=scenario_toml(result.scenario),
    )


def _png(figure: Figure) -> str:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the tables show a name that the font cannot
        figure.savefig(file, format="png")
    return _data_uri(file.getvalue(), "image/png")


def _data_uri(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
