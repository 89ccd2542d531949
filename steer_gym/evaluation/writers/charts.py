"""The report's charts."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from steer_gym._errors import SteerGymError
from steer_gym.evaluation import metrics
from steer_gym.evaluation.columns import all_names, has_collided, is_draw
from steer_gym.evaluation.comparison import UNCLEAR
from steer_gym.evaluation.result_data import ResultData, Series
from steer_gym.evaluation.statistics import NOTHING
from steer_gym.evaluation.writers import series_tables, tables
from steer_gym.maps import OccupancyMap
from steer_gym.render import map_picture, palette, plots
from steer_gym.scenario.sections.world import wall_segments
from steer_gym.sim.data.records import Array

LONGEST_LEGEND, LONGEST_TICK = 36, 24  # characters
MOST_SWEEP_CHARTS = 24
MAP_INCHES, MAP_CELLS = 4.6, 550  # along its longer side
FEW_COLLISIONS = 100  # small dots would be lost among a map's walls
MOST_BINS = 8
FEWEST_IN_A_BIN = 20  # episodes


def success_over_time(result: ResultData) -> Figure:
    figure, (axes,) = plots.chart(width=8)
    end = 1.02 * max(columns["time"].max() for columns in result.episodes.values())
    for index, (name, columns) in enumerate(result.episodes.items()):
        times = np.sort(columns["time"][columns["outcome"] == "success"])
        wins = np.append(np.arange(len(times) + 1), len(times))
        shares = 100 * wins / len(result.seeds)
        axes.step([0, *times, end], shares, where="post", label=_legend(result, name), **plots.style(index))
    axes.set(xlabel="Time (s)", ylabel="Episodes won by then (%)", xlim=(0, end), ylim=(0, 102))
    _add_legend(figure)
    return figure


def collision_maps(result: ResultData) -> Figure:
    count = len(result.episodes)
    grid = _map_played_on(result)
    if grid is None:
        figure, panels = _panels(count, most_across=4, width=2.6, height=3.1, spare_width=max(4 - 2.6 * count, 0))
    else:
        span = grid.bounds[1] - grid.bounds[0]
        span *= MAP_INCHES / max(span.real, span.imag)
        figure, panels = _panels(count, 2, width=max(span.real + 0.5, 2.6), height=span.imag + 0.9, spare_width=0)
    walls = wall_segments(result.scenario.world)[0]
    limits = {}
    with suppress(SteerGymError):  # a loaded result may have lost its recording or its map
        low, high = result.scenario.bounds
        limits = {"xlim": (low.real - 0.3, high.real + 0.3), "ylim": (low.imag - 0.3, high.imag + 0.3)}
    if grid is None and result.digests.map_sha256:
        limits = {}  # the file now holds another map
    for axes, (name, columns) in zip(panels, result.episodes.items(), strict=True):
        if grid is not None:
            map_picture.draw_map(axes, grid, MAP_CELLS, is_pale=True)
        axes.add_collection(LineCollection(walls, colors=palette.WALL))
        collided = int(has_collided(columns).sum())
        size, alpha = (30, 0.9) if grid is not None and collided < FEW_COLLISIONS else (12, 0.5)
        axes.scatter(columns["collision_x"], columns["collision_y"], size, palette.VERMILLION, alpha=alpha, lw=0)
        label = _shortened(tables.label(result, name), LONGEST_TICK)
        title = f"{label}\n{collided:,} episode{'s' * (collided != 1)} with a collision"
        axes.set_title(title, fontsize=9)
        axes.set(aspect="equal", **limits)
        axes.tick_params(labelsize=8)
    return figure


def _map_played_on(result: ResultData) -> OccupancyMap | None:
    """Nothing if each episode had its own, or if a loaded result's file has gone or changed."""
    with suppress(SteerGymError):
        grid = result.scenario.map
        return grid if grid is not None and grid.digest == result.digests.map_sha256 else None
    return None


def of_series(series: Series) -> Iterator[Figure]:
    """Success, its paired gain and time against the first field, in a chart for each combination of the others."""
    others, points = series.fields[1:], series_tables.shown_points(series)
    slices: dict[str, list[int]] = {}
    for index, point in enumerate(points):
        title = ", ".join(f"{name} = {value}" for name, value in zip(others, point[1:], strict=True))
        slices.setdefault(title, []).append(index)
    is_numeric = all(isinstance(point[0], int | float) for point in points)
    for title, indices in list(slices.items())[:MOST_SWEEP_CHARTS]:
        if is_numeric:
            indices.sort(key=lambda index: points[index][0])
        figure = _slice(series, [series.results[i] for i in indices], [points[i][0] for i in indices], is_numeric)
        figure.axes[0].set_title(plots.literal(title), loc="left", fontsize=11)
        yield figure


def _slice(series: Series, results: list[ResultData], values: list[Any], is_numeric: bool) -> Figure:
    """Choices have no order, so their points stand side by side, with no line."""
    has_gains = any(result.comparisons for result in series.results)
    figure, (success, *gains, time) = plots.chart(2 + has_gains, width=11, height=3.8 if is_numeric else 4.6)
    draw = _band if is_numeric else _whiskers
    for number, name in enumerate(series.methods):
        shift = 0.6 * ((number + 0.5) / len(series.methods) - 0.5)
        places = np.array(values, float) if is_numeric else np.arange(len(values)) + shift
        label = _shortened(series_tables.method_label(series, name), LONGEST_LEGEND)
        for axes, metric, factor in ((success, "success_rate", 100), (time, "time_to_success", 1)):
            estimates = [result.summaries.get(name, {}).get(metric, NOTHING) for result in results]
            draw(axes, places, estimates, factor, label, number)
            axes.set_ylabel(tables.heading(metric))
        for axes in gains if number else ():
            differences = [result.comparison_of(name).get("success_rate", NOTHING) for result in results]
            draw(axes, places, differences, 100, label, number)
        _mark_gaps(figure, places[[name in result.refusals for result in results]], number)
    success.set_ylim(-2, 102)
    success.plot([], [], "x", color=palette.MUTED, label="refused" * any(result.refusals for result in results))
    for axes in gains:
        axes.axhline(0, color=plots.style(0)["color"], linewidth=1)
        axes.set_ylabel(f"Gain over {_shortened(series.methods[0], LONGEST_TICK)} (points)")
        success.plot([], [], "o", color=palette.MUTED, markerfacecolor="white", label=UNCLEAR)
    for axes in figure.axes:
        axes.set_xlabel(plots.literal(series.fields[0]))
        if not is_numeric:
            labels = [_shortened(str(value), LONGEST_TICK) for value in values]
            axes.set_xticks(range(len(values)), labels, rotation=30, ha="right", fontsize=9)
            axes.set_xlim(-0.5, len(values) - 0.5)
    figure.legend(*success.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def _mark_gaps(figure: Figure, places: Array, series: int) -> None:
    """Crosses just above each panel, in a row for each series."""
    for axes in figure.axes if len(places) else ():
        heights = np.full(len(places), 1.03 + 0.03 * series)
        colour = plots.style(series)["color"]
        axes.plot(places, heights, "x", color=colour, transform=axes.get_xaxis_transform(), clip_on=False)
        axes.update_datalim(np.column_stack([places, heights]), updatey=False)


def against_draws(result: ResultData) -> dict[str, Figure]:
    """A chart of success, and one of the objective if that is another metric, by the metric's label."""
    fields = [name for name in all_names(result.episodes.values()) if is_draw(name)]
    names = dict.fromkeys(["success_rate", result.objective_metric[0]]) if fields else {}
    return {metrics.metric(name).label: _metric_against_draws(result, name, fields) for name in names}


def _metric_against_draws(result: ResultData, metric_name: str, fields: list[str]) -> Figure:
    """A panel for each randomised field, with episodes binned by the value that they drew."""
    metric = metrics.metric(metric_name)
    factor = 100 if metric.unit == "%" else 1
    figure, panels = _panels(len(fields), most_across=2, width=4, height=3.2, spare_width=2)
    for axes, field in zip(panels, fields, strict=True):
        for series, (name, columns) in enumerate(result.episodes.items()):
            draws = columns.get(field, np.empty(0))
            bins = draw_bins(draws)
            parts = ({key: column[members] for key, column in columns.items()} for members in bins)
            estimates = [metric.estimate(part, result.scenario) for part in parts]
            places = [draws[members].mean() for members in bins]
            _band(axes, places, estimates, factor, _legend(result, name), series)
        axes.set(xlabel=plots.literal(field), ylabel=plots.literal(tables.heading(metric_name)))
        if metric.is_rate:
            axes.set_ylim(-2, 102)
    _add_legend(figure)
    return figure


def draw_bins(draws: Array) -> list[Array]:
    """The episodes in each bin: a bin for each value if there are few, or else bins of about equal size."""
    known = np.flatnonzero(~np.isnan(draws))
    edges = np.unique(draws[known])
    if len(edges) > MOST_BINS:
        count = min(max(len(known) // FEWEST_IN_A_BIN, 2), MOST_BINS)
        edges = np.quantile(draws[known], np.arange(count) / count)
    numbers = np.searchsorted(edges, draws[known], "right")
    return [known[numbers == number] for number in np.unique(numbers)]


def _panels(count: int, most_across: int, width: float, height: float, spare_width: float) -> tuple[Figure, list[Any]]:
    """Sizes are in inches, for each panel."""
    across = min(count, most_across)
    down = math.ceil(count / across)
    figure, panels = plots.chart(across, down, width * across + spare_width, height * down)
    for axes in panels[count:]:
        axes.remove()
    return figure, list(panels[:count])


def _band(axes: Any, places: Any, estimates: Sequence[Any], factor: float, label: str, series: int) -> None:
    """A line through the estimates, within their shaded intervals. Whiskers show those that have no neighbour."""
    value, low, high = _scaled(estimates, factor)
    style = plots.style(series)
    axes.plot(places, value, **style)
    axes.fill_between(places, low, high, color=style["color"], alpha=0.15, linewidth=0)
    _whiskers(axes, places, estimates, factor, label, series, opacity=0.4)


def _whiskers(
    axes: Any, places: Any, estimates: Sequence[Any], factor: float, label: str, series: int, opacity: float = 1.0
) -> None:
    """A difference without a verdict is hollow."""
    value, low, high = _scaled(estimates, factor)
    colour = plots.style(series)["color"]
    axes.vlines(places, low, high, color=colour, alpha=opacity)
    axes.plot(places, value, "o", label=label, color=colour)
    is_unclear = np.array([each.get("verdict") == UNCLEAR for each in estimates], bool)
    if is_unclear.any():
        axes.plot(places, np.where(is_unclear, value, np.nan), "o", color=colour, markerfacecolor="white")


def _scaled(estimates: Sequence[Any], factor: float) -> list[Array]:
    return [factor * np.array([each[key] for each in estimates], float) for key in ("value", "low", "high")]


def _add_legend(figure: Figure) -> None:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)


def _legend(result: ResultData, name: str) -> str:
    return _shortened(tables.label(result, name), LONGEST_LEGEND)


def _shortened(label: str, most: int) -> str:
    """Paths differ at their ends, so the end is kept."""
    return plots.literal(label if len(label) <= most else f"…{label[1 - most :]}")
