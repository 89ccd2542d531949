"""Several evaluations as tables of text: a sweep, cross-play or a benchmark."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from steer_gym.evaluation.aggregate import Aggregate
from steer_gym.evaluation.columns import COST, all_names
from steer_gym.evaluation.metrics import HEADLINE, TEAM_METRICS, headline_among
from steer_gym.evaluation.opponents import policy_field
from steer_gym.evaluation.result_data import ResultData, Series
from steer_gym.evaluation.statistics import Estimate
from steer_gym.evaluation.writers import tables
from steer_gym.evaluation.writers.tables import ABSENT, heading
from steer_gym.evaluation.writers.text import TextTable
from steer_gym.evaluation.writers.titles import match_title
from steer_gym.policies.base import marked

BENCHMARK = "Benchmark"
REFUSED = "refused"
ABOUT = ["Given", "Training (CPU min)"]


def sweep_tables(result: ResultData, every_metric: bool) -> list[TextTable]:
    sweep = result.sweep
    if sweep is None:
        return []
    found = [_cross_play_table(result, sweep)] if result.crossed_team else []
    if every_metric or not result.crossed_team:
        left_out = TEAM_METRICS.keys() - {"agent_success_rate"}  # or it would be too wide
        left_out |= set() if any(each.shows_cost for each in sweep.results) else {COST}
        names = [name for name in _metric_names(sweep) if name not in left_out - {result.objective_metric[0]}]
        rows = _rows(sweep, names)
        header = [*sweep.fields, "Policy", *map(heading, names)]
        found += [TextTable("Sweep", header, rows, _note(sweep)), *_verdict_tables(sweep, sweep.fields)]
    own = [[*["as given"] * len(sweep.fields), name, reason] for name, reason in result.refusals.items()]
    return found + _refusals(sweep, sweep.fields, own)


def benchmark_tables(series: Series, aggregate: Aggregate) -> list[TextTable]:
    names = headline_among(_metric_names(series)) + [COST] * any(each.shows_cost for each in series.results)
    rows = _rows(series, names, lambda result, name: _about([result], name))
    title = f"Each task: {_episodes(series)}, with 95% intervals"
    each_task = TextTable(title, ["Task", "Policy", *map(heading, names), *ABOUT], rows, _changes(series))
    first = map(_without_empty_labels, (_aggregate_table(series, aggregate), each_task))
    return [*first, *_verdict_tables(series, ["Task"]), *_refusals(series, ["Task"])]


def shown_points(series: Series) -> list[tuple[Any, ...]]:
    """The swept values, with a privileged opponent marked."""
    points = []
    for point, result in zip(series.points, series.results, strict=True):
        labels = {policy_field(team): opponent.label for team, opponent in result.opponents.items()}
        points.append(tuple(map(labels.get, series.fields, point)))
    return points


def method_label(series: Series, name: str) -> str:
    """The same for every point, although a method's runs may differ among them."""
    runs = ((result, run) for result in series.results for run in result.methods.get(name, ()))
    return marked(name, any(run in result.privileged for result, run in runs))


def cross_play(sweep: Series) -> dict[tuple[str, ...], dict[str, Estimate]]:
    """Success by row and by opponent. A row is the values of any other swept fields, then a policy."""
    rows: dict[tuple[str, ...], dict[str, Estimate]] = {}
    for (*values, opponent), result in _places(sweep):
        for name, metrics in result.policies.items():
            rows.setdefault((*values, tables.label(result, name)), {})[opponent] = metrics["success_rate"]
    return rows


def _places(series: Series) -> Iterator[tuple[list[str], ResultData]]:
    return zip([list(map(str, point)) for point in shown_points(series)], series.results, strict=True)


def _metric_names(series: Series) -> list[str]:
    return all_names(metrics for result in series.results for metrics in result.policies.values()) or list(HEADLINE)


def _note(series: Series) -> str:
    return tables.note(series.results, series.methods)


def _about(results: Sequence[ResultData], name: str) -> list[str]:
    return [", ".join(tables.given(results, name)) or ABSENT, tables.training_minutes(results, name) or ABSENT]


def _without_empty_labels(table: TextTable) -> TextTable:
    """Scripts alone have nothing to say in the columns of ABOUT."""
    columns = zip(table.header, *table.rows, strict=True)
    kept = [column for column in columns if column[0] not in ABOUT or set(column[1:]) != {ABSENT}]
    header, *rows = map(list, zip(*kept, strict=True))
    return table._replace(header=header, rows=rows)


def _rows(
    series: Series, names: Sequence[str], more: Callable[[ResultData, str], list[str]] = lambda result, name: []
) -> list[list[str]]:
    """One for each point and method, with these metrics and any `more` cells."""
    rows = []
    for place, result in _places(series):
        for method in series.methods:
            cells = [tables.cell(result.summaries.get(method, {}), name) for name in names]
            cells[0] = REFUSED if method in result.refusals else cells[0]
            rows.append([*place, tables.label(result, method), *cells, *more(result, method)])
    return rows


def _verdict_tables(series: Series, fields: Sequence[str]) -> Iterator[TextTable]:
    """One for each metric, with a row for each point and a column for each method but the baseline."""
    baseline, *others = series.methods
    compared = [(each, key) for result in series.results for each in result.comparisons for key in result.verdict_keys]
    for key, comparison in {key: each for each, key in compared if each.get(key)}.items():
        rows = [[*place, *(_verdict(result, name, key) for name in others)] for place, result in _places(series)]
        title = tables.against(method_label(series, baseline), comparison)
        header = [*fields, *(method_label(series, name) for name in others)]
        yield TextTable(f"{tables.verdict_heading(comparison, key)}. {title}", header, rows, _note(series))


def _verdict(result: ResultData, name: str, key: str) -> str:
    return REFUSED if name in result.refusals else tables.verdict(result.comparison_of(name), key)


def _refusals(series: Series, fields: Sequence[str], first: Sequence[list[str]] = ()) -> list[TextTable]:
    rows = [
        [*place, name, result.refusals[name]]
        for place, result in _places(series)
        for name in series.methods
        if name in result.refusals
    ]
    rows = [*first, *rows]
    return [TextTable("Why policies were refused", [*fields, "Policy", "Reason"], rows, is_prose=True)] * bool(rows)


def _cross_play_table(result: ResultData, sweep: Series) -> TextTable:
    team, rows = result.scenario.team, cross_play(sweep)
    opponents = all_names(rows.values())
    return TextTable(
        f"Cross-play: success (%) of {team} in rows against {result.crossed_team} in columns, on the same episodes",
        [*sweep.fields[:-1], "Policy", *opponents],
        [
            [*names, *(tables.figure(cells[each], "%") if each in cells else REFUSED for each in opponents)]
            for names, cells in rows.items()
        ],
        _note(sweep),
    )


def _aggregate_table(series: Series, aggregate: Aggregate) -> TextTable:
    policies, comparisons = aggregate
    gains = {each["policy"]: tables.verdict(each, "success_rate") for each in comparisons}
    count = len(series.results)
    rows = []
    for name in series.methods:
        played = sum(name in result.methods for result in series.results)
        success = tables.cell(policies[name], "success_rate") if name in policies else f"only {played} of {count} tasks"
        rows.append([method_label(series, name), success, gains.get(name, ABSENT), *_about(series.results, name)])
    title = f"{BENCHMARK}: the mean over {count} task{'s' * (count > 1)} and over training runs, with 95% intervals"
    header = ["Policy", heading("success_rate"), f"Against {method_label(series, series.methods[0])} (points)", *ABOUT]
    note = f"The verdicts are corrected for {len(gains)} comparisons." if len(gains) > 1 else ""
    return TextTable(title, header, rows, note)


def _episodes(series: Series) -> str:
    """Such as `1,000 episodes (200 of SwapDense) from seed 2000000`."""
    counts = {name: len(result.seeds) for (name,), result in _places(series)}
    usual = max(counts.values(), key=list(counts.values()).count)
    others = ", ".join(f"{count:,} of {name}" for name, count in counts.items() if count != usual)
    seeds = " or ".join(dict.fromkeys(str(result.seeds.start) for result in series.results))
    return f"{usual:,} episodes{f' ({others})' * bool(others)} from seed {seeds}"


def _changes(series: Series) -> str:
    """So that a changed task never passes for its preset."""
    titles = ((name, match_title(result.scenario, result.opponents)) for (name,), result in _places(series))
    return " ".join(f"{name} is {title}." for name, title in titles if title != name)
