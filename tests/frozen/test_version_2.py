"""Files that hold a user's task, draws, an objective, a grid and moves. Change the code, never the stored files."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

import steer_gym
from helpers import FROZEN, assert_holds, assert_same_episodes

SAMPLES = FROZEN / "version-2"


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def assert_saved_again(stored):
    found, stored = (json.loads(Path(name).read_text("utf-8")) for name in ("again.json", stored))
    assert_holds(found, stored | {"version": 3})


def test_a_stored_scenario_means_what_it_meant():
    resolved = tomllib.loads((SAMPLES / "run" / "scenario.toml").read_text("utf-8"))
    assert resolved.pop("version") == 2
    for path in ("scenario.toml", "run/scenario.toml"):
        assert_holds(steer_gym.load_scenario(path).model_dump(mode="json"), resolved)


def test_a_stored_result_opens_whole():
    result = steer_gym.load_result("results.json")
    for suffix in ("json", "csv", "md", "tex", "html"):
        result.save(f"again.{suffix}")
    assert_saved_again("results.json")
    assert_same_episodes("again.csv", "results.csv")


def test_a_stored_run_plays_the_same_draws_and_random_numbers():
    found = steer_gym.evaluate("run/scenario.toml", "run").episodes["run"]
    stored = steer_gym.load_result("results.json").episodes["run"]
    assert found["outcome"].tolist() == stored.pop("outcome").tolist()
    for name, column in stored.items():
        np.testing.assert_allclose(found[name], column, atol=1e-3, err_msg=name)


def test_a_stored_run_is_extended_by_its_objective(cli, tmp_path):
    before = json.loads((SAMPLES / "run" / "run.json").read_text("utf-8"))["history"]
    assert cli("train", "run/recipe.toml", "--out", "run", "--resume", "--steps", 1024)[0] == 0
    after = json.loads((tmp_path / "run" / "run.json").read_text("utf-8"))
    assert (after["steps"], after["objective"], after["history"][: len(before)]) == (1024, "in_range", before)
    assert after["best"]["objective_value"] == max(check["objective_value"] for check in after["history"])


def test_stored_cross_play_opens_whole():
    result = steer_gym.load_result("cross-play.json")
    for suffix in ("json", "csv", "tex"):
        result.save(f"again.{suffix}")
    assert_saved_again("cross-play.json")
    assert result.to_pandas("cross-play").columns.tolist() == ["random", "Orca (privileged)"]


def test_a_stored_network_that_scores_moves_acts_as_it_did_and_is_extended(cli):
    with np.load("moves-actions.npz") as stored:
        for source in ("moves", "moves/model.zip"):
            actions = steer_gym.load_policy(source, "Pursuit").predict(stored["observations"])[0]
            np.testing.assert_allclose(actions, stored["actions"], atol=1e-4)
    assert cli("train", "moves/scenario.toml", "--out", "moves", "--resume", "--steps", 4096)[0] == 0
    assert json.loads(Path("moves/run.json").read_text("utf-8"))["steps"] == 4096
