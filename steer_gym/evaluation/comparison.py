"""Comparing policies on the episodes that both played. An interval leaves out 0 exactly where there is a verdict."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from steer_gym.evaluation import statistics
from steer_gym.evaluation.columns import Columns, has_collided
from steer_gym.evaluation.metrics import MORE_IS_BETTER
from steer_gym.evaluation.statistics import Estimate

UNCLEAR = "no clear difference"
SIGNIFICANCE = 0.05
FEWEST_SHARED_WINS = 10  # for a verdict on time
RATES = {"success_rate": lambda columns: columns["outcome"] == "success", "collision_rate": has_collided}
Objective = tuple[str, bool]  # a column to compare too, and whether more of it is better
Differences = dict[str, dict[str, Any]]  # by metric


def compare(policy: Columns, baseline: Columns, objective: Objective | None = None) -> Differences:
    """For each compared metric: the policy's figure minus the baseline's, its interval, and a verdict."""
    results: Differences = {}
    for name, happened in RATES.items():
        ours, theirs = happened(policy), happened(baseline)
        p_value = statistics.mcnemar(ours, theirs)
        judged = _judged(statistics.rate_difference(ours, theirs), p_value < SIGNIFICANCE, name in MORE_IS_BETTER)
        results[name] = {**judged, "p_value": p_value}
    results["time_to_success"] = _compare_means(_gains("time_to_success", policy, baseline), more_is_better=False)
    if objective:
        name, more_is_better = objective
        results["objective"] = {"metric": name, **_compare_means(_gains(name, policy, baseline), more_is_better)}
    return results


def _compare_means(differences: np.ndarray, more_is_better: bool) -> dict[str, Any]:
    """`differences` is NaN for an episode in which either policy has no figure."""
    episodes = int((~np.isnan(differences)).sum())
    estimate = statistics.student(differences)
    # Times are whole steps, so many differences can be 0, and the t-interval alone would trust a few that are not.
    is_clear = episodes >= FEWEST_SHARED_WINS and statistics.sign_flip(differences) < SIGNIFICANCE
    # It would also favour a policy that is usually quick but now and then very slow.
    is_clear = is_clear and statistics.skew_corrected_t(differences) < SIGNIFICANCE
    return {**_judged(estimate, is_clear, more_is_better), "episodes": episodes}


def compare_group(runs: Sequence[Columns], baseline: Columns, objective: Objective | None = None) -> Differences:
    """Like `compare`, for several runs of one method: the interval is across the runs.

    Runs can agree with each other by the luck of the episodes that they share. So a verdict needs both that
    interval and the same verdict for most of the runs, each compared on its own.
    """
    alone = [compare(run, baseline, objective) for run in runs]
    results: Differences = {}
    for name in alone[0]:
        estimate = statistics.student([run[name]["value"] for run in alone])
        column, more_is_better = objective if objective and name == "objective" else (name, name in MORE_IS_BETTER)
        direction = _direction(estimate, more_is_better)
        is_clear = sum(run[name]["verdict"] == direction for run in alone) > len(runs) / 2
        if name in RATES:
            # Runs that agree with each other are still no surer than their episodes allow.
            low, high = (float(np.mean([run[name][end] for run in alone])) for end in ("low", "high"))
            estimate = statistics.widened(statistics.clipped(estimate, -1, 1), Estimate(value=None, low=low, high=high))
            results[name] = {**_judged(estimate, is_clear, more_is_better), "p_value": None}
        else:
            is_shared = ~np.isnan([_gains(column, run, baseline) for run in runs]).all(axis=0)
            results[name] = {**_judged(estimate, is_clear, more_is_better), "episodes": int(is_shared.sum())}
    if objective:
        results["objective"] = {"metric": objective[0], **results["objective"]}
    return results


def _gains(column: str, policy: Columns, baseline: Columns) -> np.ndarray:
    """The policy's figure minus the baseline's in each episode; NaN unless both have one."""
    return policy[column].astype(float) - baseline[column]


def _judged(difference: Estimate, passes_tests: bool, more_is_better: bool) -> dict[str, Any]:
    """With its verdict. Where a stricter test cannot rule out 0, the interval reaches that far."""
    low, high = difference["low"], difference["high"]
    if passes_tests and low is not None and high is not None and not low <= 0 <= high:
        return {**difference, "verdict": _direction(difference, more_is_better)}
    return {**statistics.widened(difference, Estimate(value=None, low=0.0, high=0.0)), "verdict": UNCLEAR}


def _direction(difference: Estimate, more_is_better: bool) -> str:
    is_more = (difference["value"] or 0.0) > 0
    return "better" if is_more == more_is_better else "worse"
