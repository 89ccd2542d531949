"""One figure for each method of a benchmark: its success, averaged over training runs and then over tasks."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from steer_gym.evaluation import statistics
from steer_gym.evaluation.comparison import judged
from steer_gym.evaluation.result_data import ResultData, Series, Summaries
from steer_gym.evaluation.statistics import ALPHA, Estimate


class Aggregate(NamedTuple):
    """Of the methods that played every task."""

    policies: Summaries
    comparisons: list[dict[str, Any]]  # against the first method


def aggregate_of(series: Series) -> Aggregate:
    """`series` has a point for each task."""
    tasks, baseline = series.results, series.methods[0]
    whole = [name for name in series.methods if all(name in task.methods for task in tasks)]
    policies = {name: {"success_rate": statistics.clipped(mean_success(tasks, {name: 1}), 0, 1)} for name in whole}
    others = whole[1:] if baseline in whole else []
    comparisons = []
    for name in others:
        gain = statistics.clipped(mean_success(tasks, {name: 1, baseline: -1}, ALPHA / len(others)), -1, 1)
        about = {"policy": name, "baseline": baseline, "corrected_for": len(others)}
        comparisons.append(about | {"success_rate": judged(gain, passes_tests=True, more_is_better=True)})
    return Aggregate(policies, comparisons)


def mean_success(tasks: Sequence[ResultData], signs: Mapping[str, int], alpha: float = ALPHA) -> Estimate:
    """A method's success, or with the signs 1 and -1 the difference of two.

    A task's episodes are one stratum, and a method's runs on it another. Tasks that have the same seeds may have the
    same layouts, and a run may serve several tasks, so such strata are resampled as one.
    """
    value = 0.0
    strata: dict[Hashable, Any] = defaultdict(float)
    for task in tasks:
        for method, sign in signs.items():
            runs = task.methods[method]
            wins = np.array([task.episodes[run]["outcome"] == "success" for run in runs]) * (sign / len(tasks))
            value += float(wins.mean())
            strata[task.seeds] += wins.mean(axis=0)
            strata[runs] += wins.mean(axis=1)
    resolution = 1 / (len(tasks) * min(len(task.seeds) for task in tasks))
    return statistics.stratified(value, [stratum.round(12) for stratum in strata.values()], resolution, alpha)
