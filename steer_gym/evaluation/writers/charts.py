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
from steer_gym.evaluation.result_data import ResultData
from steer_gym.evaluation.writers import tables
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


def sweeps(result: ResultData) -> Iterator[Figure]:
    """Success and time against the first swept field, in a chart for each combination of the others."""
    if result.sweep is None:
        return
    (field, *others), points = result.sweep.fields, tables.shown_points(result)
    slices: dict[str, list[int]] = {}
    for index, point in enumerate(points):
        title = ", ".join(f"{name} = {value}" for name, value in zip(others, point[1:], strict=True))
        slices.setdefault(title, []).append(index)
    is_numeric = all(isinstance(point[0], int | float) for point in points)
    for title, indices in list(slices.items())[:MOST_SWEEP_CHARTS]:
        if is_numeric:
            indices.sort(key=lambda index: points[index][0])
        values = [points[index][0] for index in indices]
        figure, panels = plots.chart(2, width=10, height=3.2 if is_numeric else 4.2)
        for axes, metric, factor in zip(panels, ("success_rate", "time_to_success"), (100, 1), strict=True):
            for series, name in enumerate(result.episodes):
                estimates = [result.figures.sweep[index][name][metric] for index in indices]
                if is_numeric:
                    _band(axes, values, estimates, factor, _legend(result, name), series)
                else:  # choices have no order, so their points stand side by side, with no line
                    places = np.arange(len(values)) + 0.5 * ((series + 0.5) / len(result.episodes) - 0.5)
                    _whiskers(axes, places, estimates, factor, _legend(result, name), series)
            if not is_numeric:
                labels = [_shortened(str(value), LONGEST_TICK) for value in values]
                axes.set_xticks(range(len(values)), labels, rotation=25, ha="right", fontsize=9)
                axes.set_xlim(-0.5, len(values) - 0.5)
            axes.set(xlabel=plots.literal(field), ylabel=tables.heading(metric))
        panels[0].set_ylim(-2, 102)
        if title:
            panels[0].set_title(plots.literal(title), loc="left", fontsize=11)
        _add_legend(figure)
        yield figure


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


def _band(axes: Any, places: Sequence[Any], estimates: Sequence[Any], factor: float, label: str, series: int) -> None:
    """A line through the estimates, within their shaded intervals."""
    value, low, high = _scaled(estimates, factor)
    style = plots.style(series)
    axes.plot(places, value, marker="o", label=label, **style)
    axes.fill_between(places, low, high, color=style["color"], alpha=0.15, linewidth=0)


def _whiskers(axes: Any, places: Array, estimates: Sequence[Any], factor: float, label: str, series: int) -> None:
    value, low, high = _scaled(estimates, factor)
    colour = plots.style(series)["color"]
    axes.plot(places, value, "o", label=label, color=colour)
    axes.vlines(places, low, high, color=colour)


def _scaled(estimates: Sequence[Any], factor: float) -> list[Array]:
    return [factor * np.array([each[key] for each in estimates], float) for key in ("value", "low", "high")]


def _add_legend(figure: Figure) -> None:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)


def _legend(result: ResultData, name: str) -> str:
    return _shortened(tables.label(result, name), LONGEST_LEGEND)


def _shortened(label: str, most: int) -> str:
    """Paths differ at their ends, so the end is kept."""
    return plots.literal(label if len(label) <= most else f"…{label[1 - most :]}")
