"""What `train` chooses without a recipe, and what it says while it runs."""

import numpy as np
import onnxruntime
import pytest
import tomli_w
from stable_baselines3 import PPO

import steer_gym
from helpers import ROOT, make
from own_tasks import task_with
from steer_gym import SteerGymError, load_policy, load_scenario
from steer_gym.envs.sb3 import SteerVecEnv
from steer_gym.learning.recipe import Recipe, Request, load_recipe
from steer_gym.learning.recipe.choosing import completed
from steer_gym.learning.recipe.fields import NetworkShape
from steer_gym.learning.sb3.wrappers import wrapped
from steer_gym.learning.scoring import baselines
from steer_gym.learning.scoring.objective import Score, objective_of, validation_seeds
from steer_gym.learning.scoring.stalls import stall_in
from steer_gym.learning.storage.writer import RunWriter
from steer_gym.policies import make_policy

SMALL = {"steps": 2048, "num_envs": 32, "validation": {"checks": 1, "episodes": 8}, "seeds": {"test_episodes": 4}}


@pytest.fixture(autouse=True)
def few_baselines(monkeypatch):
    monkeypatch.setattr(baselines, "BASELINES", ("seek", "planner"))


def test_the_best_script_teaches_and_the_choices_outlast_a_resume(tmp_path, capsys, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda figure, path: (drawn.extend(figure.axes), path.touch())
    )
    trained = steer_gym.train("Pursuit", tmp_path, reward={"success": 500}, network={"ring": False}, **SMALL)
    said = capsys.readouterr().err
    assert "imitates planner (success 100.0%) for 205 steps. The learner sees rewards times 0.0039" in said
    assert "205 steps of imitation, success" in said and " 0 steps" not in said
    assert list(trained.result.policies)[:2] == ["planner", "seek"] and trained.imitation_steps == 205
    assert drawn[0].lines[0].get_xdata() == pytest.approx([205e-6, 2253e-6])
    recipe = RunWriter(tmp_path).recipe()
    assert (recipe.network.ring, recipe.warm_start.teacher, recipe.reward_scale) == (False, "planner", 2**-8)
    assert steer_gym.train("Pursuit", tmp_path, resume=True, steps=4096, threads=2).steps == 4096
    assert RunWriter(tmp_path).recipe() == recipe.model_copy(update={"steps": 4096})
    with pytest.raises(SteerGymError, match=r"started with \S+ = .*, not "):
        steer_gym.train("Pursuit", tmp_path, resume=True, plain=True)
    for source in (trained, tmp_path / "model.zip"):
        result = steer_gym.evaluate("Pursuit", {"it": source}, 1)
        assert list(result.given["it"]) == ["a teacher"] and result.training_seconds["it"] >= 0
    observation = make().reset(seed=0)[0]
    action = PPO.load(tmp_path / "model.zip").predict(observation, deterministic=True)[0]
    np.testing.assert_allclose(action, load_policy(trained, "Pursuit").predict(observation)[0], atol=1e-5)


@pytest.mark.parametrize(
    ("fields", "words", "network"),
    [
        ({}, [], (True, False, "")),
        ({"plain": True}, ["--plain"], (True, False, "")),
        ({"network": {"layers": [64, 64]}}, None, (True, False, "")),
        ({"network": {"layers": [64, 32]}}, None, (False, False, "planner")),
        ({"warm_start": {"network": "hybrid"}}, ["--from", "hybrid"], (False, True, "")),
    ],
)
def test_a_recipe_keywords_and_flags_mean_the_same(cli, tmp_path, monkeypatch, fields, words, network):
    def stop(plan, *others):
        recipes.append(plan[""][0].recipe)
        raise SteerGymError("far enough")

    recipes = []
    monkeypatch.setattr("steer_gym.learning.pipeline.train_runs", stop)
    (tmp_path / "near.toml").write_text("target = { motion = 'still', min_distance = 2 }\nworld.time_limit = 3")
    (tmp_path / "recipe.toml").write_text(tomli_w.dumps({"scenario": "near.toml", "steps": 5000, **fields}))
    cli("train", "recipe.toml", "--out", "run")
    with pytest.raises(SteerGymError, match="far enough"):
        steer_gym.train("near.toml", "run", steps=5000, **fields)
    if words is not None:
        cli("train", "near.toml", "--steps", 5000, "--out", "run", *words)
    assert recipes == [recipes[0]] * (2 + (words is not None))
    assert (recipes[0].network.ring, recipes[0].network.moves, recipes[0].warm_start.teacher) == network


def test_a_copy_of_an_old_runs_recipe_leaves_nothing_to_choose():
    request = Request.of(ROOT / "tests/frozen/version-1/run/recipe.toml", {})
    assert request.fields.keys() | {"scripted_share"} == Recipe.model_fields.keys()
    assert request.fields["network"].keys() == NetworkShape.model_fields.keys()


@pytest.mark.parametrize(
    ("name", "changes", "network"),
    [
        ("Pursuit", {}, {"ring": True}),
        ("PursuitLidar", {}, {"ring": True, "frames": 3, "traces": (3,)}),
        ("Search", {}, {"ring": True, "frames": 2, "traces": (4, 16, 64)}),
        ("Navigate", {}, {"moves": True}),
        ("Navigate", {"plain": True}, {"ring": True, "frames": 3, "traces": (3,)}),
        ("Navigate", {"set.agent.max_speed": 4}, {"ring": True, "frames": 3, "traces": (3,)}),
        ("Clutter", {}, {"moves": True, "own_route": True}),
        ("Clutter", {"plain": True}, {"ring": True, "frames": 2, "traces": (4, 16, 64)}),
        ("Swap", {}, {"ring": True}),
        ("Pursuit", {"initial_noise": 0.3}, {}),
    ],
)
def test_the_network_suits_the_sensor(name, changes, network):
    assert load_recipe(name, changes)[0].network.model_dump(exclude={"layers"}, exclude_defaults=True) == network


@pytest.mark.parametrize(("sign", "teacher"), [(1, "seek"), (-1, "")])
def test_a_teacher_must_help_with_the_users_own_objective(sign, teacher):
    task = task_with(metrics=lambda state: {"pace": sign * state.speed}) | {"objective": "pace"}
    recipe, scenario = load_recipe(load_scenario(task=task), {"validation.episodes": 16, "network.ring": False})
    scores = {"seek": objective_of(scenario).score(make_policy("seek", scenario), validation_seeds(scenario, 16))}
    assert completed(recipe, Request.of(scenario, {}), scenario, scores).warm_start.teacher == teacher


@pytest.mark.parametrize(("rate", "teacher"), [(0.98, "quick"), (0.95, "slow")])
def test_of_scripts_that_are_level_in_success_the_one_with_more_reward_teaches(rate, teacher):
    scores = {"slow": Score(0.99, 0.98, 0.99, 0.5), "quick": Score(rate, rate - 0.005, rate, 0.7)}
    assert baselines.teacher_among(scores, load_scenario(world={"time_limit": 1}), 300) == teacher


@pytest.mark.parametrize(
    ("policy", "mode"),
    [(lambda _: [0, 0], "hiding"), (lambda _: [0, 1], "spinning"), (lambda _: [1, 0], "crashing"), ("planner", "")],
)
def test_validation_recognises_a_failure_mode(policy, mode):
    scenario = load_scenario(obstacles={"count": 0}, agent={"vehicle": "unicycle"}, world={"time_limit": 12})
    assert objective_of(scenario).score(make_policy(policy, scenario), range(8)).failure_mode == mode


def test_a_stall_is_a_failure_mode_that_lasts_with_no_gain():
    def said(*rates, could_imitate=True):
        history = [{"success_rate": rate, "failure_mode": "hiding"} for rate in rates]
        return stall_in(history, could_imitate)

    assert "start from a teacher" in said(0, 0, 0, 0)
    assert "in a new run, raise reward.progress" in said(0, 0, 0, 0, could_imitate=False)
    assert said(0, 0, 0) == said(0, 0, 0.1, 0.2) == ""


def test_a_stalled_run_says_so_once(tmp_path, capsys):
    hopeless = SMALL | {"steps": 4096, "num_envs": 8, "validation": {"checks": 8, "episodes": 4}}
    steer_gym.train(
        "Pursuit", tmp_path, plain=True, world={"time_limit": 0.3}, hyperparameters={"batch_size": 256}, **hopeless
    )
    assert capsys.readouterr().err.count("Training has stalled") == 1


def test_a_device_that_torch_lacks_is_refused(cli, tmp_path):
    status, _, error = cli("train", "Pursuit", "--device", "abacus", "--out", "run")
    assert status == 2 and "cannot use the device 'abacus'" in error and not (tmp_path / "run").exists()


def test_a_network_finds_in_play_the_route_that_it_saw_in_training(tmp_path):
    taught = {"network": {"moves": True}, "warm_start": {"teacher": "planner"}}
    short = taught | {"world": {"time_limit": 2, "layouts": 2}, "progress": False}
    trained = steer_gym.train("Clutter", tmp_path, **SMALL, **short)
    recipe = RunWriter(tmp_path).recipe()
    model, bare = PPO.load(tmp_path / "model.zip"), SteerVecEnv(trained.scenario, 2, seed=5)
    env, twin = wrapped(bare, recipe), SteerVecEnv(trained.scenario, 2, seed=5)
    policies = [load_policy(source, twin) for source in (trained, tmp_path / "model.zip")]
    inputs, observations, dones = env.reset(), twin.reset(), None
    for _ in range(30):  # into a second episode
        moves = model.predict(inputs, deterministic=True)[0]
        actions = env._translator.actions_for(moves)
        for policy in policies:
            np.testing.assert_allclose(policy.predict(observations, episode_start=dones)[0], actions, atol=1e-3)
        inputs, (observations, _, dones, _) = env.step(moves)[0], twin.step(actions)
    steer_gym.export(trained, tmp_path / "policy.onnx", units="si")
    assert "route" in {each.name for each in onnxruntime.InferenceSession(tmp_path / "policy.onnx").get_inputs()}


STAGES = """
[[curriculum]]
until = 0.5
set = { reward.collision = -2.0, obstacles.count = 1 }
[[curriculum]]
until = 1.0
set.reward = { collision = -2.0, time = -0.5 }
"""


@pytest.mark.parametrize(
    ("name", "field"), [("Pursuit", "reward.collision"), ("Tag", "teams.chasers.reward.collision")]
)
def test_a_flag_outranks_a_lasting_stage_and_an_earlier_stage_leads_up_to_it(tmp_path, name, field):
    (tmp_path / "recipe.toml").write_text(f"scenario = '{name}'\n{STAGES}")
    recipe, scenario = load_recipe(tmp_path / "recipe.toml", {"set": {field: -9, "obstacles.count": 3}})
    early, late, _ = (stage for _, stage in recipe.stages(scenario))
    assert [(each.reward.collision, each.obstacles.count) for each in (early, late)] == [(-9, 1), (-9, 3)]
    assert late.reward.time == -0.5


def test_a_curriculum_takes_any_body_but_no_other_rays():
    scenario = load_scenario(ROOT / "baselines" / "robots" / "long.toml")
    recipe, _ = load_recipe(scenario, {"curriculum": [{"until": 0.5, "set": {"agent.length": 0.7}}]})
    assert [stage.agent.length for _, stage in recipe.stages(scenario)] == [0.7, "auto"]
    with pytest.raises(SteerGymError, match=r"sensor\.rays"):
        load_recipe(scenario, {"curriculum": [{"until": 0.5, "set": {"sensor.rays": 32}}]})


def test_only_a_presets_own_reward_is_shaped():
    for changes, caution, progress in (({}, 4, [0.06]), ({"reward.collision": -1}, 0, [])):
        recipe, scenario = load_recipe("Pursuit", {"set": changes})
        chosen = completed(recipe, Request.of("Pursuit", {"set": changes}), scenario, {})
        assert (chosen.caution, [stage.set["reward"]["progress"] for stage in chosen.curriculum]) == (caution, progress)
