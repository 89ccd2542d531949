"""Several evaluations at once: the benchmark, and sweeps with verdicts and gaps."""

import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import steer_gym
from helpers import FROZEN
from steer_gym import SteerGymError, benchmark, evaluate, load_result, load_scenario
from steer_gym.evaluation.aggregate import mean_success
from steer_gym.evaluation.benchmarking import SUITE
from steer_gym.evaluation.comparison import UNCLEAR
from steer_gym.evaluation.writers import charts
from steer_gym.policies.loading import SHIPPED, built_in_names, shipped_runs

TASKS = ["Pursuit", "PursuitHard"]
NETWORK = "ppo"


def wins(task, policy, episodes):
    return evaluate(task, {"it": policy}, episodes).episodes["it"]["outcome"] == "success"


def test_the_suite_has_the_two_scripts_of_the_manuals_command():
    assert len(SUITE) == 6
    assert all({"planner", "reynolds"} <= set(built_in_names(load_scenario(task))) for task in SUITE)


def test_a_folder_gives_each_task_its_runs_and_every_file_holds_the_result(cli, tmp_path):
    runs = {"Pursuit": ["reynolds", "context"], "PursuitHard": ["context"]}
    (tmp_path / "mine" / "Pursuit").mkdir(parents=True)
    for seed, name in enumerate(runs["Pursuit"]):
        shutil.copy(SHIPPED / "Pursuit" / f"{name}.toml", tmp_path / "mine" / "Pursuit" / f"seed-{seed}.toml")
    shutil.copy(SHIPPED / "PursuitHard" / "context.toml", tmp_path / "mine" / "PursuitHard.toml")
    outs = [word for suffix in ("json", "csv", "md", "tex", "html") for word in ("--out", f"a.{suffix}")]
    tasks = [word for task in TASKS for word in ("--task", task)]
    status, printed, _ = cli("benchmark", "seek", "mine", "orca", *tasks, "--episodes", 30, "--jobs", 1, *outs)
    assert status == 0 and "mine (2 runs)" in printed and "corrected for 4 comparisons" in printed

    loaded = load_result("a.json")
    expected = {task: np.mean([wins(task, name, 30) for name in names]) for task, names in runs.items()}
    table = loaded.to_pandas().set_index(["task", "policy"])
    assert len(table) == 6 and table["success_rate"].xs("mine", level=1).to_dict() == pytest.approx(expected)
    assert loaded.policies["mine"]["success_rate"]["value"] == pytest.approx(np.mean(list(expected.values())))
    gain = np.mean([expected[task] - wins(task, "seek", 30).mean() for task in TASKS])
    assert loaded.comparisons[0]["success_rate"]["value"] == pytest.approx(gain)
    assert loaded.given == {"seek": (), "mine": (), "orca": ("the true state",)}
    assert len(pd.read_csv("a.csv").groupby(["task", "policy"])) == len(loaded.to_pandas("runs")) == 7
    assert len(loaded.to_pandas("episodes")) == 7 * 30
    loaded.save("b.json")
    assert json.loads((tmp_path / "b.json").read_text()) == json.loads((tmp_path / "a.json").read_text())
    for suffix in ("md", "tex", "html"):
        assert "orca was given the true state" in (tmp_path / f"a.{suffix}").read_text("utf-8")


def test_a_task_without_the_policy_leaves_a_gap_and_no_aggregate(tmp_path):
    result = benchmark({"seek": "seek", "half": {"PursuitHard": ["reynolds", "context"]}}, 3, tasks=TASKS)
    assert list(result.policies) == ["seek"] and result.comparisons == [] and "only 1 of 2 tasks" in str(result)
    rows = result.to_pandas().set_index(["task", "policy"])
    assert np.isnan(rows["success_rate"]["Pursuit", "half"]) and "no policy for" in rows["refusal"]["Pursuit", "half"]
    alone = benchmark({"half": {"PursuitHard": "seek"}}, 3, tasks=TASKS, validation=True)
    alone.save(tmp_path / "a.json")
    assert str(load_result(tmp_path / "a.json")) == str(alone) and "from seed 1000000" in str(alone)


@pytest.mark.parametrize(
    ("policies", "tasks", "words"),
    [
        (["seek", "plannr"], TASKS, "Did you mean 'planner'"),
        ({"mine": {"Pursiut": "seek"}}, TASKS, "Did you mean 'Pursuit'"),
        (str(FROZEN), TASKS, "has no policy for Pursuit"),
        ("planner", TASKS, "both a built-in policy and a folder"),
        ("seek", ["Pursuit", "Pursuit"], "a name of its own"),
    ],
)
def test_a_mistake_ends_the_benchmark(policies, tasks, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "planner" / "Pursuit").mkdir(parents=True)
    with pytest.raises(SteerGymError, match=words):
        benchmark(policies, 1, tasks=tasks)


def test_a_built_in_network_counts_with_all_its_seeds():
    files = [run["file"].as_posix() for run in shipped_runs("ppo", load_scenario("PursuitHard"))]
    result = benchmark(["ppo", "seek"], 4, tasks=["PursuitHard"]).tasks["PursuitHard"]
    assert [result.policy_words[run] for run in result.methods["ppo"]] == files and len(files) == 3
    assert [each["baseline"] for each in result.comparisons] == ["ppo"]


def test_a_sweep_has_each_points_verdicts_and_marks_a_refusal(tmp_path):
    result = evaluate("Pursuit", ["seek", NETWORK, "reynolds"], 40, sweep={"sensor.rays": [0, 16, 32]})
    none, few, usual = result.sweep.results
    assert (set(none.refusals), set(few.refusals), usual.refusals) == ({NETWORK, "reynolds"}, {NETWORK}, {})
    assert "sensor.rays" in few.refusals[NETWORK]
    gained = (
        wins(load_scenario("Pursuit", sensor={"rays": 16}), "reynolds", 40).mean() - wins("Pursuit", "seek", 40).mean()
    )
    assert few.comparisons[0]["success_rate"]["value"] == pytest.approx(gained)
    assert {each["corrected_for"] for point in (few, usual) for each in point.comparisons} == {3}
    rows = result.to_pandas("sweep").set_index(["sensor.rays", "policy"])
    assert len(rows) == 9 and rows["success_rate_verdict"][32, NETWORK] == "better"
    assert re.search(rf"16 +{NETWORK} +refused", str(result))
    (chart,) = charts.of_series(result.sweep)
    crosses = [x for line in chart.axes[0].lines if line.get_marker() == "x" for x in line.get_xdata()]
    assert sorted(crosses) == [0, 0, 16]
    result.save(tmp_path / "a.json")
    assert load_result(tmp_path / "a.json").to_dict() == result.to_dict()


def test_a_policy_need_fit_only_one_point_but_must_fit_that():
    result = evaluate("Pursuit", [NETWORK, "seek"], 2, sweep={"sensor.rays": [16, 32]}, sensor={"rays": 8})
    assert list(result.policies) == ["seek"] and [len(each.comparisons) for each in result.sweep.results] == [0, 1]
    assert "refused" in str(evaluate("Pursuit", NETWORK, 2, sweep={"sensor.rays": [16]}))
    with pytest.raises(SteerGymError, match="does not fit"):
        evaluate("Pursuit", ["seek", NETWORK], 2, sweep={"sensor.rays": [16]}, sensor={"rays": 8})
    with pytest.raises(SteerGymError, match="Did you mean 'planner'"):
        evaluate("Tag", "seek", 1, against=["random", "plannr"])


class Taught:
    given = ("a teacher",)

    def __init__(self, seconds):
        self.training_seconds = seconds

    def predict(self, observations):
        return np.zeros((len(observations), 2))


def test_every_table_says_what_a_policy_was_given_and_what_it_cost(tmp_path):
    policies = {"seek": "seek", "a": Taught(60), "b": Taught(180)}
    result = evaluate("Pursuit", policies, 2, groups={"mine": ["a", "b"]}, sweep={"obstacles.count": [1]})
    result.save(tmp_path / "a.json")
    loaded = load_result(tmp_path / "a.json")
    assert loaded.given == {"seek": (), **dict.fromkeys(["a", "b", "mine"], ("a teacher",))}
    assert loaded.training_seconds == {"seek": None, "a": 60, "b": 180, "mine": 120}
    assert loaded.to_pandas("groups").loc["mine", ["given", "training_seconds"]].tolist() == ["a teacher", 120]
    loaded.save(tmp_path / "a.tex")
    for text in (str(loaded), loaded._repr_html_(), (tmp_path / "a.tex").read_text()):
        assert text.count("mine was given a teacher, and trained for 2.0 CPU minutes.") == len(loaded.tables()) == 5
    assert load_result(FROZEN / "version-2" / "results.json").training_seconds == {}


def simulated_tasks(random, chances, runs, spread, episodes, is_one_run_for_all=False):
    """Two equally good methods. Each episode has a difficulty that they share, and each run a skill of its own."""
    tasks = []
    skills = random.uniform(-spread, spread, (len(chances), 2, runs, 1))
    for number, chance in enumerate(chances):
        luck = random.random(episodes)
        draws = np.where(random.random((2, runs, episodes)) < 0.5, luck, random.random((2, runs, episodes)))
        place = 0 if is_one_run_for_all else number
        methods = {name: tuple(f"{name}/{place}/{run}" for run in range(runs)) for name in "ab"}
        outcomes = np.where(draws < chance + skills[place], "success", "timeout").reshape(2 * runs, -1)
        columns = {run: {"outcome": each} for run, each in zip(methods["a"] + methods["b"], outcomes, strict=True)}
        tasks.append(SimpleNamespace(methods=methods, episodes=columns, seeds=range(number, number + episodes)))
    return tasks


@pytest.mark.parametrize(("runs", "spread", "is_one_run_for_all"), [(1, 0, False), (3, 0.15, False), (5, 0.15, True)])
def test_the_aggregate_covers_the_truth(monkeypatch, runs, spread, is_one_run_for_all):
    monkeypatch.setattr("steer_gym.evaluation.statistics.STRATIFIED_RESAMPLES", 200)
    random, chances = np.random.default_rng(0), [0.2, 0.4, 0.5, 0.6, 0.8, 0.85]
    covered = []
    for _ in range(200):
        tasks = simulated_tasks(random, chances, runs, spread, 200, is_one_run_for_all)
        own, gain = mean_success(tasks, {"a": 1}), mean_success(tasks, {"a": 1, "b": -1})
        covered.append([own["low"] <= np.mean(chances) <= own["high"], gain["low"] <= 0 <= gain["high"]])
    assert all(0.9 <= share <= 0.99 for share in np.mean(covered, axis=0))


def test_equal_policies_seldom_get_any_verdict_in_a_table():
    sample = evaluate("Pursuit", "seek", 60)
    random, found = np.random.default_rng(0), []
    for _ in range(80):
        won = random.random((7, 60)) < 0.5
        episodes = {
            str(index): sample.episodes["seek"]
            | {"outcome": np.where(each, "success", "timeout"), "time_to_success": random.gamma(4, 2, 60)}
            for index, each in enumerate(won)
        }
        comparisons = steer_gym.Result(**vars(sample) | {"episodes": episodes})._compare()
        cells = [each[key] for each in comparisons for key in ("success_rate", "time_to_success")]
        assert all((each["low"] <= 0 <= each["high"]) == (each["verdict"] == UNCLEAR) for each in cells)
        found.append(any(each["verdict"] != UNCLEAR for each in cells))
    assert np.mean(found) <= 0.1  # 5%, and the simulation's own error
