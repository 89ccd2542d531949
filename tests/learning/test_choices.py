"""What `train` chooses without a recipe, and what it says while it runs."""

import numpy as np
import onnxruntime
import pytest
from stable_baselines3 import PPO

import steer_gym
from helpers import make
from own_tasks import task_with
from steer_gym import SteerGymError, load_policy, load_scenario
from steer_gym.envs.sb3 import SteerVecEnv
from steer_gym.learning import pipeline
from steer_gym.learning.choosing import completed, network_for
from steer_gym.learning.objective import objective_of, validation_seeds
from steer_gym.learning.recipe import load_recipe
from steer_gym.learning.run_files import RunFiles
from steer_gym.learning.stalls import stall_in
from steer_gym.learning.wrappers import wrapped
from steer_gym.policies import make_policy

SMALL = {"steps": 2048, "num_envs": 32, "validation": {"checks": 1, "episodes": 8}, "seeds": {"test_episodes": 4}}


@pytest.fixture(autouse=True)
def few_baselines(monkeypatch):
    monkeypatch.setattr(pipeline, "BASELINES", ("seek", "planner"))


def test_the_best_script_teaches_and_the_choices_outlast_a_resume(tmp_path, capsys):
    trained = steer_gym.train("Pursuit", tmp_path, reward={"success": 500}, **SMALL)
    assert "imitates planner (success 100.0%). The learner sees rewards times 0.0039" in capsys.readouterr().err
    recipe = RunFiles(tmp_path).recipe()
    assert (recipe.network.moves, recipe.warm_start.teacher, recipe.reward_scale) == (True, "planner", 2**-8)
    assert steer_gym.train("Pursuit", tmp_path, resume=True, steps=4096, threads=2).steps == 4096
    assert RunFiles(tmp_path).recipe() == recipe.model_copy(update={"steps": 4096})
    with pytest.raises(SteerGymError, match=r"started with network.moves = True"):
        steer_gym.train("Pursuit", tmp_path, resume=True, plain=True)
    observation = make().reset(seed=0)[0]
    action = PPO.load(tmp_path / "model.zip").predict(observation, deterministic=True)[0]
    np.testing.assert_allclose(action, load_policy(trained, "Pursuit").predict(observation)[0], atol=1e-5)


@pytest.mark.parametrize("settings", [{"plain": True}, {"network": {"layers": [128, 64]}}, {"initial_noise": 0.5}])
def test_a_plain_network_starts_from_scratch_in_the_first_formats(tmp_path, settings):
    steer_gym.train("Pursuit", tmp_path, progress=False, **SMALL, **settings)
    recipe = RunFiles(tmp_path).recipe()
    assert (recipe.network.layers, recipe.network.moves, recipe.warm_start.teacher) == ((128, 64), False, "")
    assert (tmp_path / "recipe.toml").read_text("utf-8").startswith("version = 1")
    with np.load(tmp_path / "policy.npz") as arrays:
        assert str(arrays["header"]).startswith('{"version": 1')


@pytest.mark.parametrize(
    ("name", "changes", "network"),
    [
        ("Navigate", {}, {"moves": True, "own_route": False}),
        ("Clutter", {}, {"moves": True, "own_route": True}),
        ("Pursuit", {"sensor.rays": 0, "sensor.neighbours": 4}, {}),
        ("Pursuit", {"agent.vehicle": "unicycle", "sensor.frame": "world"}, {"ray_layers": (16, 16)}),
        ("Pursuit", {"agent.actions": "discrete", "agent.directions": 360}, {"ray_layers": (16, 16)}),
    ],
)
def test_the_network_suits_the_sensor(name, changes, network):
    assert network_for(load_scenario(name, **changes)) == network


@pytest.mark.parametrize(("sign", "teacher"), [(1, "seek"), (-1, "")])
def test_a_teacher_must_help_with_the_users_own_objective(sign, teacher):
    task = task_with(metrics=lambda state: {"pace": sign * state.speed}) | {"objective": "pace"}
    recipe, scenario = load_recipe(load_scenario(task=task), {"validation.episodes": 16})
    scores = {"seek": objective_of(scenario).score(make_policy("seek", scenario), validation_seeds(scenario, 16))}
    assert completed(recipe, scenario, scores, {}).warm_start.teacher == teacher


@pytest.mark.parametrize(
    ("policy", "mode"),
    [(lambda _: [0, 0], "hiding"), (lambda _: [0, 1], "spinning"), (lambda _: [1, 0], "crashing"), ("planner", "")],
)
def test_validation_recognises_a_failure_mode(policy, mode):
    scenario = load_scenario(obstacles={"count": 0}, agent={"vehicle": "unicycle"}, world={"time_limit": 12})
    assert objective_of(scenario).score(make_policy(policy, scenario), range(8)).failure_mode == mode


def test_a_stall_is_a_failure_mode_that_lasts_with_no_gain():
    def said(*rates, **changes):
        history = [{"success_rate": rate, "failure_mode": "hiding"} for rate in rates]
        return stall_in(history, load_recipe("Pursuit", changes)[0])

    assert "start from a teacher" in said(0, 0, 0, 0)
    assert "reward.progress" in said(0, 0, 0, 0, algorithm="sac") and "teacher" not in said(0, 0, 0, 0, algorithm="sac")
    assert said(0, 0, 0) == said(0, 0, 0.1, 0.2) == ""


def test_a_stalled_run_says_so_once(tmp_path, capsys):
    hopeless = SMALL | {"steps": 4096, "num_envs": 8, "validation": {"checks": 8, "episodes": 4}}
    steer_gym.train(
        "Pursuit", tmp_path, plain=True, world={"time_limit": 0.3}, hyperparameters={"batch_size": 512}, **hopeless
    )
    assert capsys.readouterr().err.count("Training has stalled") == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["Pursuit", "--device", "abacus"], "cannot use the device 'abacus'"),
        (["recipe.toml", "--plain"], "Drop --plain"),
    ],
)
def test_flags_that_cannot_be_met_are_refused(cli, tmp_path, words, message):
    (tmp_path / "recipe.toml").write_text("steps = 5")
    status, _, error = cli("train", *words, "--out", "run")
    assert status == 2 and message in error and not (tmp_path / "run").exists()


def test_a_network_finds_in_play_the_route_that_it_saw_in_training(tmp_path):
    short = {"world": {"time_limit": 2, "layouts": 2}, "warm_start": {"teacher": ""}, "progress": False}
    trained = steer_gym.train("Clutter", tmp_path, **SMALL, **short)
    recipe = RunFiles(tmp_path).recipe()
    model, bare = PPO.load(tmp_path / "model.zip"), SteerVecEnv(trained.scenario, 2, seed=5)
    env, twin = wrapped(bare, recipe), SteerVecEnv(trained.scenario, 2, seed=5)
    policies = [load_policy(source, twin) for source in (trained, tmp_path / "model.zip")]
    inputs, observations, dones = env.reset(), twin.reset(), None
    for _ in range(30):  # into a second episode
        actions = model.predict(inputs, deterministic=True)[0]
        for policy in policies:
            np.testing.assert_allclose(policy.predict(observations, episode_start=dones)[0], actions, atol=1e-3)
        inputs, (observations, _, dones, _) = env.step(actions)[0], twin.step(actions)
    with pytest.warns(UserWarning, match="takes a point on the route"):
        steer_gym.export(trained, tmp_path / "policy.onnx", units="si")
    assert "route" in {each.name for each in onnxruntime.InferenceSession(tmp_path / "policy.onnx").get_inputs()}


def test_a_setting_that_a_lasting_stage_outranks_gets_a_warning(tmp_path):
    (tmp_path / "recipe.toml").write_text("curriculum = [{ until = 1.0, set.reward.collision = -2.0 }]")
    with pytest.warns(UserWarning, match="sets reward.collision until the end"):
        steer_gym.train(tmp_path / "recipe.toml", tmp_path / "run", reward={"collision": -9}, **SMALL)
