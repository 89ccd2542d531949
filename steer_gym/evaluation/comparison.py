"""Comparing policies on the episodes that both played."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from steer_gym.evaluation import statistics
from steer_gym.evaluation.metrics import Columns
from steer_gym.evaluation.statistics import Estimate

UNCLEAR = "no clear difference"
FEWEST_SHARED_WINS = 10  # below this, a bootstrap interval is too narrow to judge by
RATES = {"success_rate": ("success", 1), "collision_rate": ("collision", -1)}  # the outcome, and its worth


def compare(policy: Columns, baseline: Columns) -> dict[str, dict[str, Any]]:
    """For each compared metric: the policy's figure minus the baseline's, its interval, and a verdict."""
    results: dict[str, dict[str, Any]] = {}
    for name, (outcome, worth) in RATES.items():
        ours, theirs = policy["outcome"] == outcome, baseline["outcome"] == outcome
        difference, p_value = ours.astype(float) - theirs, statistics.mcnemar(ours, theirs)
        verdict = UNCLEAR if p_value >= 0.05 else "better" if difference.sum() * worth > 0 else "worse"
        results[name] = {**statistics.mean(difference), "p_value": p_value, "verdict": verdict}
    lag = policy["time_to_success"] - baseline["time_to_success"]
    estimate, shared = statistics.mean(lag), int((~np.isnan(lag)).sum())
    verdict = _verdict(estimate, -1) if shared >= FEWEST_SHARED_WINS else UNCLEAR
    return results | {"time_to_success": {**estimate, "episodes": shared, "verdict": verdict}}


def compare_group(runs: Sequence[Columns], baseline: Columns) -> dict[str, dict[str, Any]]:
    """Like `compare`, for several runs of one method: the interval is across the runs.

    Runs can agree with each other by the luck of the episodes that they share, so a verdict needs both: that
    interval, and the one over episodes of the runs' mean.
    """
    gaps = {
        name: np.array([(run["outcome"] == outcome) * 1.0 - (baseline["outcome"] == outcome) for run in runs])
        for name, (outcome, _) in RATES.items()
    }
    gaps["time_to_success"] = np.array([run["time_to_success"] - baseline["time_to_success"] for run in runs])
    results = {}
    for name, gap in gaps.items():
        known, worth = np.ma.masked_invalid(gap), RATES[name][1] if name in RATES else -1
        estimate, by_episode = statistics.across_runs(known.mean(axis=1).tolist()), known.mean(axis=0).compressed()
        verdict = _verdict(estimate, worth)
        is_firm = len(by_episode) >= FEWEST_SHARED_WINS and verdict == _verdict(statistics.mean(by_episode), worth)
        detail = {"p_value": None} if name in RATES else {"episodes": len(by_episode)}
        results[name] = {**estimate, **detail, "verdict": verdict if is_firm else UNCLEAR}
    return results


def _verdict(difference: Estimate, worth: int) -> str:
    low, high = difference["low"], difference["high"]
    if low is None or high is None or low <= 0 <= high:
        return UNCLEAR
    return "better" if low * worth > 0 else "worse"
