"""Comparing policies on the episodes that both played. An interval leaves out 0 exactly where there is a verdict.

`family` is the number of verdicts that are read together, as in one table. Each test and each interval then gets an
equal share of the 5% (Bonferroni's correction). Holm's would find a little more, but has no intervals to match.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from steer_gym.evaluation import statistics
from steer_gym.evaluation.columns import COST, Columns, has_collided
from steer_gym.evaluation.metrics import MORE_IS_BETTER
from steer_gym.evaluation.statistics import ALPHA, Estimate

UNCLEAR = "no clear difference"
FEWEST_SHARED_WINS = 10  # for a verdict on time
RATES = {"success_rate": lambda columns: columns["outcome"] == "success", "collision_rate": has_collided}
Objective = tuple[str, bool]  # a column to compare too, and whether more of it is better
Differences = dict[str, dict[str, Any]]  # by metric


def compare(policy: Columns, baseline: Columns, objective: Objective | None = None, family: int = 1) -> Differences:
    """For each compared metric: the policy's figure minus the baseline's, its interval, and a verdict."""
    results: Differences = {}
    for name, happened in RATES.items():
        ours, theirs = happened(policy), happened(baseline)
        p_value = statistics.mcnemar(ours, theirs)
        # Far out in the tails, the interval's own test is the stricter one.
        adjusted = min(family * max(p_value, statistics.tango(ours, theirs)), 1.0)
        difference = statistics.rate_difference(ours, theirs, ALPHA / family)
        results[name] = judged(difference, adjusted < ALPHA, name in MORE_IS_BETTER)
        results[name] |= {"p_value": p_value, "adjusted_p_value": adjusted}
    for name, (column, more_is_better) in _means(policy, objective).items():
        results[name] = _compare_means(_gains(column, policy, baseline), more_is_better, ALPHA / family)
    return _naming(objective, results)


def _means(columns: Columns, objective: Objective | None) -> dict[str, Objective]:
    """The means to compare, by their names in a comparison."""
    means = {name: (name, False) for name in ("time_to_success", COST) if name in columns}
    return means | ({"objective": objective} if objective else {})


def _naming(objective: Objective | None, results: Differences) -> Differences:
    return results | {"objective": {"metric": objective[0], **results["objective"]}} if objective else results


def _compare_means(differences: np.ndarray, more_is_better: bool, alpha: float) -> dict[str, Any]:
    """`differences` is NaN for an episode in which either policy has no figure."""
    episodes = int((~np.isnan(differences)).sum())
    # Times are whole steps, so many differences can be 0, and the t-interval alone would trust a few that are not.
    is_clear = episodes >= FEWEST_SHARED_WINS and statistics.sign_flip(differences) < alpha
    # It would also favour a policy that is usually quick but now and then very slow.
    is_clear = is_clear and statistics.skew_corrected_t(differences) < alpha
    return {**judged(statistics.student(differences, alpha), is_clear, more_is_better), "episodes": episodes}


def compare_runs(
    runs: Sequence[Columns], baselines: Sequence[Columns], objective: Objective | None = None, family: int = 1
) -> Differences:
    """Like `compare`, for two methods of which either may have several runs: the interval is then across the runs.

    Runs can agree with each other by the luck of the episodes that they share. So a verdict needs both that
    interval and the same verdict for most pairs of runs, each compared on its own.
    """
    pairs = [(run, baseline) for run in runs for baseline in baselines]
    alone = [compare(*pair, objective, family) for pair in pairs]
    if len(pairs) == 1:
        return alone[0]
    results: Differences = {}
    means = _means(runs[0], objective)
    for name in alone[0]:
        values = np.array([each[name]["value"] for each in alone], float).reshape(len(runs), len(baselines))
        estimate = _across_runs(values, ALPHA / family)
        column, more_is_better = means.get(name, (name, name in MORE_IS_BETTER))
        direction = _direction(estimate, more_is_better)
        is_clear = sum(each[name]["verdict"] == direction for each in alone) > len(pairs) / 2
        if name in RATES:
            # Runs that agree with each other are still no surer than their episodes allow.
            low, high = (float(np.mean([each[name][end] for each in alone])) for end in ("low", "high"))
            estimate = statistics.widened(statistics.clipped(estimate, -1, 1), Estimate(value=None, low=low, high=high))
            results[name] = {**judged(estimate, is_clear, more_is_better), "p_value": None, "adjusted_p_value": None}
        else:
            is_shared = ~np.isnan([_gains(column, *pair) for pair in pairs]).all(axis=0)
            results[name] = {**judged(estimate, is_clear, more_is_better), "episodes": int(is_shared.sum())}
    return _naming(objective, results)


def _across_runs(differences: np.ndarray, alpha: float) -> Estimate:
    """From (runs, baselines) differences, which are NaN where a pair has none."""
    known = np.ma.masked_invalid(differences)
    if not known.count():
        return statistics.NOTHING
    return statistics.welch(float(known.mean()), [known.mean(axis).compressed() for axis in (0, 1)], alpha)


def _gains(column: str, policy: Columns, baseline: Columns) -> np.ndarray:
    """The policy's figure minus the baseline's in each episode; NaN unless both have one."""
    return policy[column].astype(float) - baseline[column]


def judged(difference: Estimate, passes_tests: bool, more_is_better: bool) -> dict[str, Any]:
    """With its verdict. Where a stricter test cannot rule out 0, the interval reaches that far."""
    low, high = difference["low"], difference["high"]
    if passes_tests and low is not None and high is not None and not low <= 0 <= high:
        return {**difference, "verdict": _direction(difference, more_is_better)}
    return {**statistics.widened(difference, Estimate(value=None, low=0.0, high=0.0)), "verdict": UNCLEAR}


def _direction(difference: Estimate, more_is_better: bool) -> str:
    is_more = (difference["value"] or 0.0) > 0
    return "better" if is_more == more_is_better else "worse"
