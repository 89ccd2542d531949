"""A run goes on by its own recipe and scenario, whichever release began it and wherever it came from."""

import base64
import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import pytest

import steer_gym
from helpers import ROOT
from steer_gym import SteerGymError
from steer_gym.learning.scoring import baselines
from steer_gym.learning.storage.checkpoint import read_progress
from steer_gym.learning.storage.writer import RunWriter

SMALL = {
    "steps": 512,
    "num_envs": 8,
    "hyperparameters": {"batch_size": 256},
    "validation": {"checks": 1, "episodes": 4},
}
RUN = RunWriter(Path("run"))


@pytest.fixture(autouse=True)
def own_scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(baselines, "BASELINES", ("seek",))
    Path("own.toml").write_text("seeds.test_episodes = 2\nobstacles.count = 5\nworld.time_limit = 3")


def begin(**settings):
    return steer_gym.train("own.toml", "run", plain=True, progress=False, **SMALL, **settings)


def resume(source="own.toml", **settings):
    return steer_gym.train(source, "run", resume=True, progress=False, **settings)


def test_flags_need_not_be_given_again_but_may_not_change():
    first = begin(obstacles={"count": 2}, learning_rate=0.002, seed=3)
    recipe = RUN.recipe()
    assert resume(steps=1024).scenario == first.scenario and RUN.recipe() == recipe.model_copy(update={"steps": 1024})
    for settings, message in [
        ({"obstacles": {"count": 5}}, "obstacles.count = 2, not 5"),
        ({"learning_rate": 0.001}, "learning_rate = 0.002, not 0.001"),
        ({"algo": "sac"}, "algorithm = 'ppo', not 'sac'"),
        ({"seed": 0}, r"seeds = \[3\], not \[0\]"),
        ({"curriculum": [{"until": 0.5, "set": {"obstacles.count": 1}}]}, "started with curriculum = "),
        ({"source": "Evade"}, "preset = 'Pursuit', not 'Evade'"),
    ]:
        with pytest.raises(SteerGymError, match=message):
            resume(**settings)
    Path("own.toml").write_text("seeds.test_episodes = 2")
    with pytest.raises(SteerGymError, match=r"world.time_limit = 3.0, not"):
        resume()


def test_after_an_upgrade_has_changed_the_preset_a_run_keeps_its_own_scenario():
    begin(target={"speed": 0.75})
    RUN.write_record(RUN.record | {"preset_digest": "of a preset with a slower target", "flags": []})
    assert resume(steps=1024).scenario.target.speed == 0.75
    with pytest.raises(SteerGymError, match=r"target.speed = 0.75, not 1.25"):
        resume(target={"speed": 1.25})


@pytest.mark.parametrize(("sample", "first_length"), [("version-1/run", 1024), ("version-2/moves", 2048)])
def test_a_run_of_an_earlier_release_goes_on_and_is_written_in_the_newest_form(sample, first_length):
    shutil.copytree(ROOT / "tests" / "frozen" / sample, "run")
    before = json.loads(Path("run/run.json").read_text("utf-8"))["history"]
    recipe = RUN.recipe()
    after = resume("run/scenario.toml", steps=2 * first_length, seeds={"test_episodes": 2})
    assert after.steps == 2 * first_length and after.history[: len(before)] == before
    assert RUN.recipe() == recipe.model_copy(update={"steps": after.steps})
    assert read_progress(Path("run/latest.zip")).first_length == first_length


def test_self_play_that_the_last_release_left_unfinished_goes_on_with_its_flags():
    """`train recipe.toml --steps 1024 --self-play --set reward.time=-0.1` was stopped after each side's first turn."""
    shutil.copytree(Path(__file__).with_name("unfinished-0.2.0"), ".", dirs_exist_ok=True)
    before = {team: side.record["history"] for team, side in RUN.sides.items()}
    both = resume("recipe.toml")
    assert len(before) == 2 and both.scenario.reward.time == -0.1
    for team, history in before.items():
        side = both.of_team(team)
        assert history[-1]["steps"] < 1024 <= side.steps and side.history[: len(history)] == history


class Marker:
    def __reduce__(self):
        return os.mkdir, ("RAN",)


def test_resuming_a_downloaded_run_runs_none_of_its_code():
    begin()
    with zipfile.ZipFile("run/model.zip") as honest, zipfile.ZipFile("run/latest.zip", "w") as changed:
        for name in honest.namelist():
            if name != "data":
                changed.writestr(name, honest.read(name))
        extra = {":serialized:": base64.b64encode(pickle.dumps(Marker())).decode()}
        changed.writestr("data", json.dumps(json.loads(honest.read("data")) | {"extra": extra}))
    RUN.write_record(RUN.record | {"best": None})
    with pytest.raises(SteerGymError, match="trust"):
        resume(steps=1024)

    Path("run/theirs.py").write_text("import os; os.mkdir('RAN')")
    Path("run/scenario.toml").write_text('extends = "../own.toml"\ntask.type = "theirs:Task"')
    with pytest.raises(SteerGymError, match=r"task.type = 'Task', not ''"):
        resume(steps=1024)
    assert not Path("RAN").exists()
