"""The manual's examples, and a task in every command."""

import json
import shlex
import sys
import types
from typing import Annotated

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import steer_gym
from helpers import python
from own_tasks import BLOCKS, TINY_RUN, Escort, Restless, task_with
from steer_gym import SteerGymError, load_scenario
from steer_gym.play.app import App
from steer_gym.play.session import Session
from steer_gym.render.backend import pygame
from steer_gym.steering import Steering, Tune

MODULE, SESSION, *OTHERS = BLOCKS["python"]
SHORT = {"seeds": {"test_episodes": 6}, "world": {"time_limit": 4}}
EMPTY = {"obstacles": {"count": 0}, "target": {"motion": "still"}}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with the manual's two files. Their episodes are short and few."""
    (tmp_path / "escort.py").write_text(MODULE)
    (tmp_path / "escort.toml").write_text(BLOCKS["toml"][0] + "[seeds]\ntest_episodes = 6\n[world]\ntime_limit = 4")
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    sys.modules.pop("escort", None)


def frames(path):
    with Image.open(path) as gif:
        return gif.n_frames


@pytest.mark.slow
def test_the_worked_example_runs_as_a_script_whose_run_then_needs_its_scenario(folder):
    assert len(MODULE.splitlines()) < 25
    shortened = SESSION.replace("1_200_000", "1, validation={'episodes': 8}").replace(
        '"Pursuit",', f'"Pursuit", **{SHORT},'
    )
    printed = python("-c", "\n".join([MODULE, shortened, *OTHERS]), cwd=folder).stdout
    assert all(word in printed for word in ("velocity-obstacle", "runs/escort", "in_place", "Failure"))
    assert frames("escort.gif") > 1

    for use in (
        lambda: steer_gym.evaluate("runs/escort/scenario.toml", "runs/escort"),
        lambda: steer_gym.export("runs/escort", "policy.onnx"),
    ):
        with pytest.raises(SteerGymError, match=r"Escort, was an object in a script.*Pass the scenario"):
            use()
    with pytest.raises(SteerGymError, match="trained with a task that observes gap"):
        steer_gym.evaluate("Pursuit", "runs/escort")
    notebook = types.ModuleType("notebook")
    exec(MODULE, vars(notebook))
    saved = steer_gym.load_result("runs/escort/results.json")
    scenario = load_scenario(saved.scenario, task={"type": notebook.Escort()})
    np.testing.assert_equal(
        steer_gym.evaluate(scenario, "runs/escort").episodes["runs/escort"], saved.episodes["runs/escort"]
    )
    assert steer_gym.train(scenario, "runs/escort", steps=20_000, resume=True, progress=False).steps >= 20_000


def test_the_worked_example_runs_from_its_file_and_its_run_stands_alone(cli, folder):
    for line in BLOCKS["sh"][0].replace("1200000", "1").splitlines():
        status, _, error = cli(*shlex.split(line)[1:])
        assert status == 0, error
    page = (folder / "report.html").read_text("utf-8")
    assert "Success against each randomised field" in page and "steer-gym render escort.toml " in page
    assert frames("both.gif") > 1
    assert cli("tune", "escort.toml", "reynolds", "--out", "tuned.toml", "--trials", 2, "--episodes", 3)[1].startswith(
        "Reward on validation"
    )

    (folder / "escort.py").unlink()
    sys.modules.pop("escort")
    (folder / "runs" / "from-file").rename(folder / "moved")
    assert cli("export", "moved", "--out", "policy.onnx")[0] == 0
    session = onnxruntime.InferenceSession("policy.onnx")
    episode = steer_gym.rollout("moved/scenario.toml", "moved")
    actions = session.run(None, {"observation": episode.observations[:-1]})[0]
    np.testing.assert_allclose(actions, episode.actions, atol=1e-5)
    assert "gap" in json.loads(session.get_modelmeta().custom_metadata_map["observation_layout"])["blocks"]


def test_a_run_does_not_go_on_with_an_edited_task(folder):
    run = steer_gym.train("escort.toml", "run", plain=True, **TINY_RUN)
    (folder / "escort.py").write_text(MODULE.replace("> 25", "> 20"))
    with pytest.raises(SteerGymError, match=r"escort.py has changed"):
        steer_gym.train("escort.toml", "run", resume=True)
    with pytest.raises(SteerGymError, match=r"run's folder.*scenario.toml"):
        load_scenario(run.folder)


def test_a_run_keeps_its_tasks_helpers_and_notices_an_edit_to_one(folder):
    (folder / "project").mkdir()
    (folder / "project" / "gap_sizes.py").write_text("SCALE = 10")
    (folder / "project" / "gaps.py").write_text("import gap_sizes\n" + MODULE.replace("/ 10", "/ gap_sizes.SCALE"))
    (folder / "project" / "own.toml").write_text('extends = "../escort.toml"\ntask.type = "gaps:Escort"')
    run = steer_gym.train("project/own.toml", "run", plain=True, **TINY_RUN)
    (folder / "project" / "gap_sizes.py").write_text("SCALE = 0.125")
    again = steer_gym.evaluate("run/scenario.toml", "run").episodes["run"]
    np.testing.assert_equal(again, run.result.episodes["run"])
    with pytest.raises(SteerGymError, match=r"gap_sizes.py has changed"):
        steer_gym.train("project/own.toml", "run", resume=True)
    with pytest.raises(SteerGymError, match="edited"):
        steer_gym.evaluate("project/own.toml", "run")
    assert steer_gym.train("run/recipe.toml", "run", resume=True, steps=4096, progress=False).steps == 4096


def test_a_run_does_not_go_on_with_a_task_that_was_edited_in_a_notebook(folder):
    def scenario(text):
        cell = {}
        exec(text, cell)
        return load_scenario("escort.toml", task={"type": cell["Escort"]()})

    steer_gym.train(scenario(MODULE), "run", plain=True, **TINY_RUN)
    with pytest.raises(SteerGymError, match="The code of Escort has changed"):
        steer_gym.train(scenario(MODULE.replace("> 25", "> 20")), "run", resume=True)


def test_options_stay_with_their_class_and_their_team(folder):
    (folder / "away").mkdir()
    (folder / "away" / "leashes.py").write_text("from own_tasks import Escort")
    (folder / "away" / "two.toml").write_text(
        '[teams]\na.task = {type = "leashes:Escort", options.leash = 3}\nb.task.type = "leashes:Escort"\nc = {}'
    )
    scenario = load_scenario("away/two.toml")
    assert [load_scenario(scenario, team=name).own_task.leash for name in "ab"] == [3, 14]
    assert load_scenario(load_scenario(scenario, team="c"), team="a").own_task.leash == 3
    assert load_scenario(scenario, task={"type": Restless}).task.options == {}
    assert load_scenario(scenario, team="b", teams={"a.task.type": Restless}).teams["a"].task.options == {}
    with pytest.raises(SteerGymError, match="a task is made once"):
        load_scenario(scenario, randomize={"task.options.leash": [1, 2]})


def test_a_saved_result_opens_and_reports_without_importing_the_task(folder):
    result = steer_gym.evaluate("escort.toml", ["seek", "reynolds"], sweep={"target.speed": [1]})
    result.save("saved.json")
    sys.modules.pop("escort")
    (folder / "escort.py").write_text("open('imported', 'w').close()")
    loaded = steer_gym.load_result("saved.json")
    for suffix in ("json", "csv", "md", "tex", "html"):
        loaded.save(f"again.{suffix}")
    assert (str(loaded), loaded._repr_html_()) == (str(result), result._repr_html_())
    assert "escort:Escort" in loaded.scenario._repr_html_() and loaded.to_pandas().equals(result.to_pandas())
    assert not (folder / "imported").exists()


def test_play_shows_the_episode_of_evaluate_with_its_marks_and_saves_the_task(folder):
    app = App(Session(load_scenario("escort.toml"), "reynolds", 7, "nothing"), folder)
    try:
        app.frame(1.05)
        assert app.session.now == steer_gym.rollout("escort.toml", "reynolds", 7).states[10]
        assert len(app.session.now.marks) == 2
        app.session.set_value(app.session.tunables()[-2], 180)  # the rays' field of view
        app.frame(0.5)
        assert app.session.now.steps == 15
        assert load_scenario(app.session.save(folder)[0]).task == app.session.scenario.task
        for change in (app.session.next_drive, app.session.next_drive, app.session.next_policy):
            change()
            app.frame(0.25)
            assert app.session.now.steps and len(app.session.now.marks) == 2
    finally:
        pygame.display.quit()


def test_a_slider_in_play_keeps_the_tasks_memory():
    session = Session(load_scenario(task={"type": Restless()}), "reynolds", 2, "nothing")
    for _ in range(3):
        session.advance(0)
    tunable = session.tunables()[0]
    session.set_value(tunable, tunable.value)
    session.advance(0)
    expected = steer_gym.rollout(session.scenario, "reynolds", 2).observations[4]
    np.testing.assert_equal(session.rollout.observations[0, -13:-1], expected[-13:-1])


def test_training_logs_the_tasks_terms_and_keeps_the_checkpoint_with_the_most_reward(tmp_path):
    run = steer_gym.train("Pursuit", tmp_path, task={"type": Escort(leash=11), "goal": "none"}, **SHORT, **TINY_RUN)
    assert run.best["objective_value"] == max(check["mean_reward"] for check in run.history)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    logged = {tag: events.Scalars(tag)[-1].value for tag in events.Tags()["scalars"]}
    terms = {tag: value for tag, value in logged.items() if tag.startswith("reward_terms/")}
    assert terms["reward_terms/near"] > 0 > terms["reward_terms/failure"] and logged["outcomes/failure_rate"] > 0
    assert sum(terms.values()) == pytest.approx(logged["rollout/ep_rew_mean"], abs=1e-5)
    assert run.extend(2048, progress=False).steps == 4096


class Keep(Steering):
    def __init__(self, gap: Annotated[float, Tune(0.0, 4.0)]):
        self.gap = gap

    def get_steering(self, obs):
        return obs.target_direction * np.clip(obs.target_distance - self.gap, -3, 3)[:, None] - obs.velocity


def test_tuning_goes_by_the_objective_and_so_stops_ramming_the_target():
    task = task_with(reward=lambda state: {"near": (abs(state.target_distance - 2) < 0.7) * state.dt})

    def tuned_gap(**changes):
        scenario = load_scenario(task=task | changes, world={"time_limit": 12}, **EMPTY)
        return steer_gym.tune(scenario, Keep(3.9), trials=16, episodes=6, progress=False).behaviour.gap

    assert tuned_gap(objective="success_rate") < 1 and abs(tuned_gap() - 2) < 0.7


@pytest.mark.parametrize(("objective", "verdict"), [("jerk", "better"), ("+jerk", "worse")])
def test_an_objective_is_compared_and_stored(tmp_path, objective, verdict):
    result = steer_gym.evaluate("Pursuit", ["random", "seek"], 30, task={"objective": objective})
    found = result.comparisons[0]["objective"]
    difference = np.nanmean(result.episodes["seek"]["jerk"] - result.episodes["random"]["jerk"])
    assert (found["metric"], found["value"], found["verdict"]) == ("jerk", pytest.approx(difference), verdict)
    result.save(tmp_path / "saved.json")
    assert steer_gym.load_result(tmp_path / "saved.json").to_dict() == result.to_dict()
