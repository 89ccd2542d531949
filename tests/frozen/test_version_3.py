"""Runs of a ring and of a network that scores moves, for a car with a mounted lidar. Change the code, never these."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import steer_gym
from helpers import FROZEN, assert_holds

pytestmark = pytest.mark.parametrize("run", ["ring", "moves"])


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch):
    shutil.copytree(FROZEN / "version-3", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_a_stored_network_acts_as_it_did(run):
    with np.load(f"{run}-actions.npz") as stored:
        for source in (run, f"{run}/latest.zip"):
            policy = steer_gym.load_policy(source, f"{run}/scenario.toml")
            actions = [policy.predict(observation)[0] for observation in stored["observations"]]
            np.testing.assert_allclose(actions, stored["actions"], atol=2e-4)


def test_a_stored_run_is_extended_and_its_result_opens_whole(run, cli):
    steer_gym.load_result(f"{run}/results.json").save("again.json")
    assert_holds(*(json.loads(Path(name).read_text("utf-8")) for name in ("again.json", f"{run}/results.json")))
    assert cli("train", f"{run}/recipe.toml", "--out", run, "--resume", "--steps", 256)[0] == 0
    assert json.loads(Path(run, "run.json").read_text("utf-8"))["steps"] == 256
