import itertools
import math

import numpy as np
import pytest
from scipy.stats import multinomial, poisson, ttest_1samp, ttest_ind

from steer_gym.evaluation import statistics
from steer_gym.evaluation.comparison import UNCLEAR, compare, compare_runs
from steer_gym.evaluation.metrics import summarise_runs


def test_wilson_matches_a_published_example():
    # Newcombe (1998), "Two-sided confidence intervals for the single proportion": 81 of 263.
    estimate = statistics.rate(np.arange(263) < 81)
    assert (estimate["low"], estimate["high"]) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_mcnemar_is_the_exact_binomial_tail():
    first, second = np.array([[1, 0]] * 9 + [[0, 1]] * 2 + [[1, 1]] * 50, bool).T
    assert statistics.mcnemar(first, second) == pytest.approx(2 * sum(math.comb(11, k) for k in range(3)) / 2**11)


def test_too_few_values_give_a_percentile_no_interval():
    for share, fewest in ((0.5, 6), (0.9, 36)):
        assert statistics.quantile(np.arange(fewest - 1.0), share)["high"] is None
        assert statistics.quantile(np.arange(fewest + 0.0), share)["high"] == fewest - 1


def test_no_contacts_are_no_proof_of_none():
    highest = statistics.ratio(np.zeros(10), np.full(10, 2.0))["high"]
    assert poisson.pmf(0, 20 * highest) == pytest.approx(0.025)


def test_runs_get_students_interval():
    assert statistics.student([1, 2, 3, None])["high"] == pytest.approx(2 + 4.3027 / 3**0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("estimate", "truth"),
    [
        (lambda random: statistics.rate(random.random(200) < 0.9), 0.9),
        (lambda random: statistics.mean(random.gamma(4, 1.5, 150)), 6),
        (lambda random: statistics.mean(random.normal(5, 1, 4)), 5),
        (lambda random: statistics.quantile(random.exponential(1, 150), 0.5), math.log(2)),
        (lambda random: statistics.quantile(random.random(200), 0.9), 0.9),
        (lambda random: statistics.ratio(random.poisson(2 * (t := random.uniform(1, 3, 150))), t), 2),
        (lambda random: statistics.student(random.normal(5, 1, 3).tolist()), 5),
    ],
    ids=["rate", "mean", "mean of few", "median", "p90", "ratio", "runs"],
)
def test_intervals_cover_the_truth_about_95_percent_of_the_time(estimate, truth):
    random = np.random.default_rng(0)
    covered = [each["low"] <= truth <= each["high"] for each in (estimate(random) for _ in range(400))]
    assert 0.915 <= np.mean(covered) <= 0.98


def test_times_are_compared_only_where_both_won():
    def columns(times):
        return episodes(~np.isnan(times), np.array(times), "timeout")

    found = compare(columns([4.0] * 12 + [20.0] * 30), columns([5.0] * 12 + [np.nan] * 30))
    assert found["time_to_success"] == {"value": -1, "low": -1, "high": -1, "episodes": 12, "verdict": "better"}
    assert (found["success_rate"]["verdict"], found["collision_rate"]["verdict"]) == ("better", "no clear difference")


def test_runs_that_agree_on_one_lucky_episode_are_not_better():
    def winning(count):
        return episodes(np.arange(100) < count)

    assert compare_runs([winning(51)] * 3, [winning(50)])["success_rate"]["verdict"] == "no clear difference"
    assert compare_runs([winning(n) for n in (69, 70, 71)], [winning(50)])["success_rate"]["verdict"] == "better"
    assert compare_runs([winning(0)] * 2, [winning(50)])["time_to_success"]["value"] is None


def episodes(won, times=5.0, otherwise="collision"):
    outcomes = np.where(won, "success", otherwise)
    return {
        "outcome": outcomes,
        "time_to_success": np.where(won, times, np.nan),
        "collision_x": np.where(outcomes == "collision", 0.0, np.nan),
    }


def pairs(gained, lost, count):
    return np.array([[1, 0]] * gained + [[0, 1]] * lost + [[1, 1]] * (count - gained - lost), bool).T


@pytest.mark.parametrize(("gained", "lost", "count"), [(12, 2, 50), (0, 1, 44), (3, 3, 6), (0, 0, 5), (0, 4, 200)])
def test_tangos_ends_are_where_a_numerical_score_test_turns(gained, lost, count):
    found = statistics.rate_difference(*pairs(gained, lost, count))
    for difference, sign in ((found["low"], 1), (found["high"], -1)):
        losses = np.linspace(max(0, -difference), (1 - difference) / 2, 200_001)[1:-1]
        chances = np.array([losses + difference, losses, 1 - 2 * losses - difference])
        likeliest = losses[(np.array([gained, lost, count - gained - lost]) @ np.log(chances)).argmax()]
        deviation = math.sqrt(count * (2 * likeliest + difference - difference**2))
        assert (sign * (gained - lost - count * difference) - 0.5) / deviation == pytest.approx(1.96, abs=2e-3)


@pytest.mark.parametrize(
    ("count", "gain", "loss"), [(200, 0.005, 0), (200, 0.02, 0.005), (1000, 0.002, 0.002), (30, 0.3, 0.1), (5, 0.9, 0)]
)
def test_a_difference_in_rates_covers_the_truth_and_agrees_with_its_verdict(count, gain, loss):
    drawn = multinomial(count, [gain, loss, 1 - gain - loss], seed=0).rvs(20_000)
    covered = 0
    for (gained, lost, _), times in zip(*np.unique(drawn, axis=0, return_counts=True), strict=True):
        found = compare(*map(episodes, pairs(gained, lost, count)))["success_rate"]
        assert -1 <= found["low"] < found["high"] <= 1 and found["low"] <= found["value"] <= found["high"]
        assert (found["low"] <= 0 <= found["high"]) == (found["verdict"] == UNCLEAR) == (found["p_value"] >= 0.05)
        covered += times * (found["low"] <= gain - loss <= found["high"])
    assert covered / len(drawn) >= 0.945


def test_the_sign_flip_test_matches_a_plain_count():
    lags = [0.3, -0.1, 0.8, 0.5, 0.2, -0.2, 0.9]
    totals = [abs(np.dot(signs, lags)) for signs in itertools.product((1, -1), repeat=len(lags))]
    assert statistics.sign_flip(np.array([*lags, 0, np.nan])) == np.mean(np.array(totals) > sum(lags) - 1e-9)
    for wins, count in ((30, 45), (230, 420)):  # sampled, then taken as normal; with equal sizes it is McNemar's test
        first = np.arange(count) < wins
        assert statistics.sign_flip(2.0 * first - 1) == pytest.approx(statistics.mcnemar(first, ~first), abs=0.008)


def false_rates(draw, runs, trials):
    """The share of comparisons between equally good policies that get a verdict, for each metric."""
    random = np.random.default_rng(0)
    verdicts = []
    for _ in range(trials):
        baseline, *others = (draw(random) for _ in range(runs + 1))
        found = compare_runs(others, [baseline])
        known = [each for each in found.values() if each["low"] is not None]
        assert all((each["low"] <= 0 <= each["high"]) == (each["verdict"] == UNCLEAR) for each in known)
        verdicts.append([each["verdict"] != UNCLEAR for each in found.values()])
    return np.mean(verdicts, axis=0)


EQUALS = {
    "10 normal times": lambda random: episodes(np.ones(10, bool), random.normal(8, 1, 10)),
    "10 skewed times": lambda random: episodes(np.ones(10, bool), random.lognormal(1, 1, 10)),
    "12 tied times": lambda random: episodes(np.ones(12, bool), 5 + 0.1 * (random.random(12) < 0.2)),
    "even odds": lambda random: episodes(random.random(60) < 0.5, random.gamma(4, 2, 60)),
    "rare losses": lambda random: episodes(random.random(150) < 0.99, random.gamma(4, 2, 150)),
}


@pytest.mark.parametrize(("runs", "trials", "most"), [(1, 600, 0.07), (3, 150, 0.06)], ids=["policy", "group"])
@pytest.mark.parametrize("case", EQUALS)
def test_equal_policies_get_a_verdict_at_most_one_time_in_twenty(case, runs, trials, most):
    rates = false_rates(EQUALS[case], runs, trials)
    assert rates.max() <= most  # 5%, and the simulation's own error


@pytest.mark.parametrize(("wins", "most"), [(10, 0.075), (30, 0.055)])
def test_a_steady_and_an_erratic_policy_with_equal_mean_times_seldom_get_a_verdict(wins, most):
    random = np.random.default_rng(0)
    won = np.ones(wins, bool)

    def verdict(delay):
        erratic = episodes(won, 5 + delay + random.exponential(3, wins))
        return compare(erratic, episodes(won, random.normal(8, 0.3, wins)))["time_to_success"]["verdict"]

    assert np.mean([verdict(0) != UNCLEAR for _ in range(2000)]) < most  # a plain t-test gives 10% and 7%
    assert np.mean([verdict(3) == "worse" for _ in range(100)]) > 0.9


def test_without_skew_the_corrected_test_is_students():
    lags = np.array([-1.0, 0, 1, 2, 3])
    assert statistics.skew_corrected_t(np.append(lags, np.nan)) == pytest.approx(ttest_1samp(lags, 0).pvalue)
    assert (statistics.skew_corrected_t(np.zeros(10)), statistics.skew_corrected_t(np.ones(10))) == (1, 0)


def test_runs_that_share_four_extra_wins_are_no_better_than_each_of_them():
    run, baseline = (episodes(np.arange(1000) < wins) for wins in (904, 900))
    assert compare(run, baseline)["success_rate"]["p_value"] == 0.125
    found = compare_runs([run] * 3, [baseline])["success_rate"]
    assert found["verdict"] == UNCLEAR and found["low"] <= 0 and found["high"] > 0.01


def test_a_groups_interval_holds_only_possible_values_and_is_never_a_point():
    def summary(name, values):
        return summarise_runs([{name: {"value": value}} for value in values], 100)[name]

    assert summary("success_rate", [0.98, 1.0]) == pytest.approx({"value": 0.99, "low": 0.99 - 0.127062, "high": 1})
    assert summary("success_rate", [1.0] * 3)["low"] == pytest.approx(100 / (100 + 1.96**2), abs=1e-4)
    assert summary("jerk", [1.0, 5.0])["low"] == 0 and summary("reward", [1.0, 5.0])["low"] < 0


@pytest.mark.parametrize("family", [1, 6, 40, 500])
def test_a_corrected_interval_verdict_and_p_value_agree(family):
    for gained, lost in itertools.product(range(5, 30), (0, 1, 4)):
        found = compare(*map(episodes, pairs(gained, lost, 100)), family=family)["success_rate"]
        is_unclear = found["verdict"] == UNCLEAR
        assert (found["low"] <= 0 <= found["high"]) == is_unclear == (found["adjusted_p_value"] >= 0.05)
        assert is_unclear or found["p_value"] < 0.05 / family


def test_two_groups_get_welchs_interval():
    ours, theirs = [4.0, 4.5, 5.5], [7.0, 9.0, 7.5, 8.0]
    found = compare_runs(*([episodes(np.ones(20, bool), time) for time in runs] for runs in (ours, theirs)), family=2)
    expected = ttest_ind(ours, theirs, equal_var=False).confidence_interval(0.975)
    assert [found["time_to_success"][end] for end in ("low", "high")] == pytest.approx(list(expected))
    assert found["time_to_success"]["verdict"] == "better"
