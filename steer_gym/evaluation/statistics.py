"""Estimates with intervals that miss the truth with a chance of `alpha`.

SciPy is slow to import, so each function imports it on use.
"""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any, TypedDict

import numpy as np

from steer_gym.sim.data.records import Array

ALPHA = 0.05
RESAMPLES = 1000
STRATIFIED_RESAMPLES = 20_000  # corrected intervals reach far into the tails
BATCH_NUMBERS = 1_000_000  # resampled at once, which bounds the memory
MOST_EXACT_FLIPS = 12  # differences for which every choice of signs is tried
MOST_SAMPLED_FLIPS = 100  # beyond this many differences, their sum is taken as normal


class Estimate(TypedDict):
    value: float | None
    low: float | None
    high: float | None


NOTHING = Estimate(value=None, low=None, high=None)


def rate(happened: Array) -> Estimate:
    """The share of true entries, with Wilson's interval."""
    return wilson(float(happened.mean()), len(happened))


def wilson(share: float, count: int) -> Estimate:
    from scipy.stats import binomtest

    interval = binomtest(round(share * count), count).proportion_ci(method="wilson")
    return Estimate(value=share, low=float(interval.low), high=float(interval.high))


def mean(values: Array) -> Estimate:
    """Over the entries that are not NaN. The bootstrap allows for skew, and Student's interval for few entries."""
    return widened(_bootstrap([values[~np.isnan(values)]], np.mean), student(values))


def share(shares: Array) -> Estimate:
    """The mean of a share in each episode. Episodes that all agree are no proof, so then the interval is Wilson's."""
    estimate = clipped(mean(shares), 0.0, 1.0)
    return widened(estimate, wilson(float(shares[0]), len(shares))) if np.ptp(shares) == 0 else estimate


def quantile(values: Array, share: float) -> Estimate:
    """Its interval lies between two of the values that are not NaN. Too few of them give none."""
    from scipy.stats import quantile_test

    known = values[~np.isnan(values)]
    if len(known) == 0:
        return NOTHING
    ends = [float(end) for end in quantile_test(known, p=share).confidence_interval()]
    low, high = (None, None) if np.isnan(ends).any() else ends
    return Estimate(value=float(np.quantile(known, share)), low=low, high=high)


def ratio(counts: Array, amounts: Array) -> Estimate:
    """The total count over the total amount."""
    if not amounts.any():
        return NOTHING
    if not counts.any():  # no resample would have any either, so this is Poisson's exact interval
        return Estimate(value=0.0, low=0.0, high=float(-math.log(0.025) / amounts.sum()))
    return _bootstrap([counts, amounts], lambda a, b, axis: a.sum(axis) / np.maximum(b.sum(axis), 1e-12))


def rate_difference(first: Array, second: Array, alpha: float = ALPHA) -> Estimate:
    """Of two paired series of yes and no: the first's rate minus the second's, with Tango's score interval.

    It has a continuity correction of half an episode, without which it covers as little as 92%.
    """
    from scipy.optimize import brentq

    count, gained, lost = len(first), int((first & ~second).sum()), int((second & ~first).sum())
    z = _standard_errors(alpha)

    def upper_end(gained: int, lost: int) -> float:
        def excess(difference: float) -> float:
            """Positive where the score test rejects this difference as too large."""
            linear = (2 * count - gained + lost) * difference - gained - lost
            root = math.sqrt(max(linear**2 + 8 * count * lost * difference * (1 - difference), 0))
            loss_rate = (root - linear) / (4 * count)  # the likeliest one, given the difference
            variance = count * (2 * loss_rate + difference * (1 - difference))
            return count * difference - (gained - lost + 0.5) - z * math.sqrt(max(variance, 0))

        return 1.0 if gained == count else float(brentq(excess, (gained - lost) / count, 1))

    return Estimate(value=(gained - lost) / count, low=-upper_end(lost, gained), high=upper_end(gained, lost))


def tango(first: Array, second: Array) -> float:
    """The `alpha` at which the interval of `rate_difference` just reaches 0."""
    lead, disagreements = abs(int(first.sum()) - int(second.sum())), int((first != second).sum())
    return math.erfc((lead - 0.5) / math.sqrt(2 * disagreements)) if lead else 1.0


def mcnemar(first: Array, second: Array) -> float:
    """The exact two-sided p-value that two paired series of yes and no have the same rate."""
    from scipy.stats import binomtest

    disagreements = int((first != second).sum())
    return float(binomtest(int((first & ~second).sum()), disagreements).pvalue) if disagreements else 1.0


def sign_flip(differences: Array) -> float:
    """The two-sided p-value that each paired difference is as likely to have the other sign. NaN is left out."""
    differences = differences[np.abs(differences) > 0]
    count = len(differences)
    if count == 0:
        return 1.0
    total = abs(differences.sum())
    if count > MOST_SAMPLED_FLIPS:
        return math.erfc(total / math.sqrt(2 * np.square(differences).sum()))
    if count <= MOST_EXACT_FLIPS:
        flips = (np.arange(2**count)[:, None] >> np.arange(count)) & 1
    else:
        flips = np.random.default_rng(0).integers(0, 2, (2**MOST_EXACT_FLIPS, count))
        flips[0] = 0  # the signs as observed are one of the possibilities
    totals = np.abs((1 - 2 * flips) @ differences)
    return float(np.mean(totals >= total * (1 - 1e-9)))


def skew_corrected_t(differences: Array) -> float:
    """The two-sided p-value of a t-test for a mean of 0, after Hall's correction for skew. NaN is left out."""
    from scipy.special import stdtr

    differences = differences[~np.isnan(differences)]
    count = len(differences)
    if np.ptp(differences) == 0:
        return float(differences[0] == 0)
    t = differences.mean() / differences.std(ddof=1) * math.sqrt(count)
    skew = np.mean(((differences - differences.mean()) / differences.std()) ** 3) / math.sqrt(count)
    corrected = t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6
    return float(2 * stdtr(count - 1, -abs(corrected)))


def student(values: Sequence[float | None] | Array, alpha: float = ALPHA) -> Estimate:
    """The mean of independent values, with Student's t-interval. None and NaN are left out."""
    known = np.array(values, float)
    known = known[~np.isnan(known)]
    return welch(float(known.mean()), [known], alpha) if len(known) else NOTHING


def welch(value: float, samples: Sequence[Array], alpha: float, known_variance: float = 0.0) -> Estimate:
    """Welch's t-interval for a value whose error is the sum of those of independent samples' means."""
    from scipy.special import stdtrit

    samples = [sample for sample in samples if len(sample) > 1]
    if not samples:
        return Estimate(value=value, low=None, high=None)
    counts = np.array([len(sample) for sample in samples])
    variances = np.array([sample.var(ddof=1) for sample in samples]) / counts
    total = variances.sum() + known_variance
    freedom = 1 / (np.square(variances / total) / (counts - 1)).sum() if variances.sum() > 1e-30 else math.inf
    half = float(stdtrit(freedom, 1 - alpha / 2) * math.sqrt(total))
    return Estimate(value=value, low=value - half, high=value + half)


def stratified(value: float, strata: Sequence[Array], resolution: float, alpha: float = ALPHA) -> Estimate:
    """A percentile bootstrap that resamples each stratum by itself. The value's error is the sum of their means'.

    Of a few training runs it is far too narrow, so it is widened to hold Welch's interval. That allows for a few more
    episodes going the other way, as Wilson's does: `resolution` is what one episode adds to the value.
    """
    random = np.random.default_rng(0)
    errors = np.zeros(STRATIFIED_RESAMPLES)
    for stratum in strata:
        levels, counts = np.unique(stratum - stratum.mean(), return_counts=True)
        errors += random.multinomial(len(stratum), counts / len(stratum), len(errors)) @ levels / len(stratum)
    low, high = value + np.quantile(errors, [alpha / 2, 1 - alpha / 2])
    resampled = Estimate(value=value, low=float(low), high=float(high))
    return widened(welch(value, strata, alpha, (_standard_errors(alpha) * resolution) ** 2), resampled)


def _standard_errors(alpha: float) -> float:
    """On either side of a normal interval."""
    return NormalDist().inv_cdf(1 - alpha / 2)


def clipped(estimate: Estimate, least: float, most: float) -> Estimate:
    """Without the part of the interval where the truth cannot lie."""
    if estimate["low"] is None or estimate["high"] is None:
        return estimate
    return Estimate(value=estimate["value"], low=max(estimate["low"], least), high=min(estimate["high"], most))


def widened(estimate: Estimate, other: Estimate) -> Estimate:
    """With an interval that holds the other's too."""
    if estimate["low"] is None or estimate["high"] is None or other["low"] is None or other["high"] is None:
        return estimate
    low = min(estimate["low"], other["low"])
    high = max(estimate["high"], other["high"])
    return Estimate(value=estimate["value"], low=low, high=high)


def _bootstrap(samples: list[Array], statistic: Callable[..., Any]) -> Estimate:
    """A percentile interval, resampling whole episodes. Seeded, so that the same episodes give the same table."""
    from scipy.stats import bootstrap

    count = len(samples[0])
    if count == 0:
        return NOTHING
    value = float(statistic(*samples, axis=-1))
    if count == 1:
        return Estimate(value=value, low=None, high=None)
    if all(np.ptp(sample) == 0 for sample in samples):
        return Estimate(value=value, low=value, high=value)
    interval = bootstrap(
        samples,
        statistic,
        n_resamples=RESAMPLES,
        batch=max(1, BATCH_NUMBERS // count),
        vectorized=True,
        paired=len(samples) > 1,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(value=value, low=float(interval.low), high=float(interval.high))
