"""Values beyond EpisodeStats reach every output. Here they are made up from the seeds."""

import numpy as np
import pandas as pd
import pytest

from steer_gym import Task, evaluate, load_result
from steer_gym.evaluation.writers.charts import against_draws
from steer_gym.sim.simulation import Simulation


@pytest.fixture
def result(monkeypatch):
    def values(simulation):
        seeds = simulation.stats["seed"]
        draws = {"obstacles.count": seeds % 3, "target.speed": seeds / 10}
        return draws | {"reward_near": seeds * 2.0, "in_place": seeds % 2 == 0}

    monkeypatch.setattr(Simulation, "episode_values", values)
    policies = {"seek": "seek", "a": "reynolds", "b": "random"}
    return evaluate("Pursuit", policies, 12, 0, num_envs=5, groups={"g": ["a", "b"]}, sweep={"sensor.noise": [0.1]})


def test_draws_are_columns_and_the_rest_are_metrics(result):
    assert result.episodes["seek"]["obstacles.count"].tolist() == [0, 1, 2] * 4
    row = result.to_pandas().loc["b"]
    assert (row["reward_near"], row["in_place"]) == (11, 0.5)
    assert "obstacles.count" not in row
    assert result.to_pandas("groups").loc["g", "reward_near"] == result.to_pandas("sweep")["reward_near"][0] == 11
    assert "11.000 [" in str(result)


def test_every_file_has_them(result, tmp_path):
    for suffix in ("json", "csv", "tex"):
        result.save(tmp_path / f"a.{suffix}")
    loaded = load_result(tmp_path / "a.json")
    assert loaded.to_dict() == result.to_dict()
    pd.testing.assert_frame_equal(loaded.to_pandas("episodes"), result.to_pandas("episodes"))
    rows = pd.read_csv(tmp_path / "a.csv")
    assert (rows["reward_near"] == 2 * rows["seed"]).all()
    assert r"reward\_near & in\_place" in (tmp_path / "a.tex").read_text()
    loaded.save(tmp_path / "a.html")
    assert "Success against each randomised field" in (tmp_path / "a.html").read_text("utf-8")


def test_the_report_plots_success_against_each_draw(result):
    counts, speeds = against_draws(result)["Success"].axes
    won = result.episodes["seek"]["outcome"] == "success"
    assert counts.lines[0].get_xydata() == pytest.approx(np.array([[k, 100 * won[k::3].mean()] for k in range(3)]))
    assert speeds.lines[0].get_xdata() == pytest.approx([0.25, 0.85])


def test_only_a_task_that_can_fail_has_a_failure_rate(tmp_path):
    class Impatient(Task):
        def outcome(self, state):
            return {"failure": state.time > 3}

    evaluate("Pursuit", "seek", 12, task={"type": Impatient()}).save(tmp_path / "a.json")
    loaded = load_result(tmp_path / "a.json")
    row, columns = loaded.to_pandas().loc["seek"], loaded.episodes["seek"]
    assert row["failure_rate"] == columns["is_failure"].mean() == np.mean(columns["outcome"] == "failure") > 0
    assert row[["success_rate", "collision_rate", "failure_rate"]].sum() == pytest.approx(1)
    assert "Failure (%)" in str(loaded) and "failure_rate" not in evaluate("Pursuit", "seek", 2).policies["seek"]


def test_a_stored_metric_whose_name_has_since_been_reserved_still_shows(result, tmp_path):
    result.save(tmp_path / "a.json")
    (tmp_path / "b.json").write_text((tmp_path / "a.json").read_text().replace("in_place", "privileged_opponent"))
    assert "privileged_opponent" in str(load_result(tmp_path / "b.json"))
