import json
import shlex
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import onnxruntime
import pytest

import steer_gym
from bare_training import carry_out, planned
from helpers import make, python, random_episode
from steer_gym import SteerGymError, load_policy
from steer_gym._shell import shell_line
from steer_gym.learning.recipe import load_recipe
from steer_gym.learning.sb3 import learner
from steer_gym.learning.sb3.models import ALGORITHMS
from steer_gym.learning.storage.writer import RunWriter
from steer_gym.policies.sb3_files import load_sb3_model
from steer_gym.scenario.settings import merge

SMALL = {"plain": True, "steps": 4096, "num_envs": 32, "validation": {"checks": 2, "episodes": 8}}
FEW_EPISODES = "plain = true\nnum_envs = 32\nvalidation = {checks = 8, episodes = 8}\nset = {seeds.test_episodes = 8}"
QUICK_START = {"hyperparameters": {"learning_starts": 500, "buffer_size": 5000}}


def trained(folder, changes=(), source="Pursuit", resume=False):
    return carry_out(planned(source, folder, merge(SMALL, dict(changes)), resume))[0]


def weights(path):
    return np.concatenate([each.detach().numpy().ravel() for each in load_sb3_model(path).policy.parameters()])


@pytest.mark.parametrize("network", [{"ring": False}, {"ring": True}, {"moves": True}], ids=["dense", "ring", "moves"])
def test_training_from_scratch_improves(tmp_path, network):
    task = {"obstacles.count": 0, "target.motion": "still", "world.time_limit": 10}
    learning = {"steps": 16_000, "hyperparameters": {"n_steps": 32, "batch_size": 256}, "validation.episodes": 100}
    first, *_, last = trained(tmp_path, {"set": task, "network": network, "learning_rate": 3e-3, **learning}).record[
        "history"
    ]
    assert first["success_rate"] < 0.5 and last["success_rate"] > 0.8


@pytest.mark.slow
def test_a_run_works_without_torch(cli, tmp_path):
    (tmp_path / "recipe.toml").write_text("validation = {checks = 4, episodes = 100}\nset = {seeds.test_episodes = 50}")
    status, table, _ = cli("train", "recipe.toml", "--steps", 40_000, "--out", "run")
    assert status == 0 and "reynolds" in table
    assert all((tmp_path / "run" / name).stat().st_size for name in ("curve.png", "results.json", "tensorboard"))
    code = (
        "import sys, steer_gym; result = steer_gym.evaluate('Pursuit', 'run', 50); "
        "assert not {'torch', 'pygame'} & set(sys.modules); print(result.policies['run']['path_length']['value'])"
    )
    saved = json.loads((tmp_path / "run" / "results.json").read_text())["policies"]["run"]
    assert float(python("-c", code, cwd=tmp_path).stdout) == saved["path_length"]["value"]
    alone, together = (steer_gym.evaluate("Pursuit", "run", 20, num_envs=n).episodes for n in (1, 20))
    np.testing.assert_equal(alone, together)

    before = (tmp_path / "run" / "latest.zip").read_bytes()
    status, _, error = cli("train", "Pursuit", "--out", "run")
    assert status == 2 and "--resume" in error
    assert "steps = 40000, not 5" in cli("train", "recipe.toml", "--out", "run", "--resume", "--steps", 5)[2]
    assert (tmp_path / "run" / "latest.zip").read_bytes() == before
    with pytest.raises(SteerGymError, match=r"trained with sensor.rays = 32, but the scenario has 16"):
        load_policy(tmp_path / "run", make(sensor={"rays": 16}))
    with pytest.raises(SteerGymError, match=r"sensor.range = 5.0"):
        load_policy(tmp_path / "run" / "model.zip", make(sensor={"range": 4}))


@pytest.mark.parametrize(
    "changes",
    [
        {"algorithm": "ppo"},
        {"algorithm": "ppo", "set": {"agent.actions": "discrete"}},
        {"algorithm": "ppo", "set": {"sensor.channels": ["distance"]}},
        {"algorithm": "sac", **QUICK_START},
        {"algorithm": "dqn", **QUICK_START},
    ],
    ids=["ppo", "discrete", "stacked", "sac", "dqn"],
)
@pytest.mark.parametrize("ray_layers", [[], [6, 5]], ids=["dense", "ray layers"])
def test_plain_arrays_and_onnx_act_as_sb3_does(tmp_path, changes, ray_layers):
    run = trained(tmp_path, changes | {"network.ray_layers": ray_layers})
    recipe, scenario = run.recipe(), run.scenario()
    frames, model = recipe.network.frames, load_sb3_model(tmp_path / "model.zip")
    assert frames == (1 if "normal" in scenario.sensor.channels else 4)
    observations = np.array([step[0] for step in random_episode(make(scenario=scenario), 0)])
    padded = np.vstack([np.zeros_like(observations[: frames - 1]), observations])
    inputs = np.hstack([padded[i : i + len(observations)] for i in range(frames)])
    expected = model.predict(inputs, deterministic=True)[0]
    for source in (tmp_path, tmp_path / "model.zip"):
        policy = load_policy(source, scenario)
        np.testing.assert_allclose([policy.predict(each)[0] for each in observations], expected, atol=1e-5)
    steer_gym.export(tmp_path, tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    np.testing.assert_allclose(session.run(None, {"observation": inputs})[0], expected, atol=1e-5)
    layout = json.loads(session.get_modelmeta().custom_metadata_map["observation_layout"])
    assert layout["blocks"]["ray_distance"]["start"] == 7 and layout["size"] * frames == inputs.shape[1]


def test_a_recipe_finds_the_files_beside_it(tmp_path):
    (tmp_path / "teacher").mkdir()
    (tmp_path / "walk.csv").write_text("t,id,x,y\n0,1,0,0\n9,1,9,0\n")
    text = 'scenario = "Replay"\nset.obstacles.recording = "walk.csv"\nwarm_start.teacher = "teacher"'
    (tmp_path / "recipe.toml").write_text(text)
    recipe, scenario = load_recipe(str(tmp_path / "recipe.toml"), {})
    assert (recipe.warm_start.teacher, scenario.recording.people) == (str(tmp_path / "teacher"), 1)


def test_a_recurrent_run_keeps_its_state_per_episode_and_exports_only_with_it(tmp_path):
    trained(tmp_path, {"algorithm": "recurrent-ppo"})
    model, env = load_sb3_model(tmp_path / "model.zip"), make()
    rows = steer_gym.evaluate("Pursuit", {"it": model}, 5, seed=0, num_envs=2).episodes["it"]
    for seed in range(5):
        observation, state = env.reset(seed=seed)[0], None
        while env.snapshot().outcome == "running":
            action, state = model.predict(observation, state, deterministic=True)
            observation, *_, info = env.step(action)
        assert info["path_length"] == pytest.approx(rows["path_length"][seed], rel=0.01)
    with pytest.raises(SteerGymError, match="recurrent"):
        steer_gym.export(tmp_path, tmp_path / "policy.onnx")


@pytest.mark.slow
def test_training_never_imports_pygame(tmp_path):
    code = "import sys; from steer_gym.cli import app; app(standalone_mode=False); assert 'pygame' not in sys.modules"
    (tmp_path / "recipe.toml").write_text(FEW_EPISODES)
    assert "Against" in python("-c", code, "train", "recipe.toml", "--steps", 1, "--out", "run", cwd=tmp_path).stdout


def test_the_same_seed_gives_the_same_weights(tmp_path):
    first, again, other = (
        weights(trained(tmp_path / str(i), {"seeds": [seed]}).folder / "latest.zip") for i, seed in enumerate((1, 1, 2))
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot signal one child process")
@pytest.mark.parametrize(
    "stop",
    [pytest.param(signal.SIGINT, marks=pytest.mark.slow), getattr(signal, "SIGKILL", signal.SIGTERM)],
    ids=["ctrl-c", "kill"],
)
def test_a_stopped_run_resumes_with_its_optimiser_and_schedule(cli, tmp_path, stop):
    (tmp_path / "recipe.toml").write_text(FEW_EPISODES)
    command, run = ["-m", "steer_gym", "train", "recipe.toml", "--out", "run"], RunWriter(tmp_path / "run")
    with subprocess.Popen(
        [sys.executable, *command, "--steps", "65536"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs inherit an ignored one
    ) as process:
        while process.poll() is None and not (run.exists and run.record["steps"]):
            time.sleep(0.02)
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate()[1]
    before = run.record
    assert 0 < before["steps"] < 65536 and load_policy(run.folder, "Pursuit")
    assert cli(*command[2:], "--resume")[0] == 0
    history = run.record["history"]
    assert run.record["finished"] and history[: len(before["history"])] == before["history"]
    assert [check["steps"] for check in history] == list(range(0, 65537, 8192))
    optimiser = load_sb3_model(run.folder / "latest.zip").policy.optimizer
    assert {int(each["step"]) for each in optimiser.state.values()} == {64}
    assert optimiser.param_groups[0]["lr"] == pytest.approx(run.recipe().learning_rate / 10)


@pytest.mark.parametrize("changes", [{}, {"algorithm": "sac", **QUICK_START}], ids=["ppo", "sac"])
def test_a_full_disk_leaves_the_last_checkpoint(tmp_path, monkeypatch, changes):
    algorithm = ALGORITHMS[changes.get("algorithm", "ppo")]
    save, changes = algorithm.save, changes | {"steps": 8192}

    def save_until_full(model, path):
        if model.num_timesteps > 4096:
            path.write_bytes(b"half")
            raise OSError(28, "No space left on device")
        save(model, path)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(algorithm, "save", save_until_full)
        trained(tmp_path, changes)
    assert RunWriter(tmp_path).record["steps"] == 4096 and not list(tmp_path.glob(".partial*"))
    halfway = weights(tmp_path / "latest.zip")
    assert trained(tmp_path, changes, resume=True).record["finished"]
    assert not np.array_equal(weights(tmp_path / "latest.zip"), halfway)


@pytest.mark.slow
def test_a_warm_start_begins_near_its_teacher(tmp_path):
    changes = {"warm_start": {"teacher": "velocity-obstacle", "steps": 200_000}, "validation.episodes": 300}
    start = trained(tmp_path, changes).record["history"][0]
    teacher = steer_gym.evaluate("Pursuit", "velocity-obstacle", 300, seed=1_000_000).policies["velocity-obstacle"]
    assert start["steps"] == 0 and start["success_rate"] > teacher["success_rate"]["value"] - 0.1


def test_a_curriculum_trains_on_each_stage_and_never_on_test_seeds(tmp_path, monkeypatch):
    seen, step = [], learner.SteerVecEnv.step_wait

    def spy(env):
        seen.append((env.scenario.obstacles.count, env._simulation.stats["seed"].min()))
        return step(env)

    monkeypatch.setattr(learner.SteerVecEnv, "step_wait", spy)
    (tmp_path / "recipe.toml").write_text(
        "\ufeff[[curriculum]]\r\nuntil = 0.5\r\nset.obstacles.count = 2\r\n", "utf-8", newline=""
    )
    trained(tmp_path / "run", {"plain": False, "network.moves": False}, tmp_path / "recipe.toml")
    assert [count for count, _ in seen] == [2] * 64 + [16] * 64
    assert min(seed for _, seed in seen) >= 2**31


def test_a_run_keeps_its_recording_and_admits_one_trainer(tmp_path):
    run = trained(tmp_path, source="Replay")
    assert run.scenario().recording.digest == steer_gym.load_scenario("Replay").recording.digest
    with run.locked(), pytest.raises(SteerGymError, match="Another process"):
        trained(tmp_path, source="Replay", resume=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algorithm": "pop"}, "Did you mean 'ppo'"),
        ({"hyperparameters": {"gama": 0.9}}, "Did you mean 'gamma'"),
        ({"algorithm": "sac", "set": {"agent": {"actions": "discrete"}}}, "continuous"),
        ({"curriculum": [{"until": 0.5, "set": {"sensor": {"rays": 4}}}]}, "sensor.rays"),
        ({"hyperparameters": {"gamma": "0.9"}}, "leave out the quotes"),
        ({"hyperparameters": {"n_epochs": 0}}, "n_epochs: input should be greater than 0"),
        ({"hyperparameters": {"gamma": 5.0}}, "gamma: input should be less than or equal to 1"),
        ({"hyperparameters": {"batch_size": 256.5}}, "batch_size: input should be a valid integer"),
        ({"algorithm": "dqn", "hyperparameters": {"train_freq": 0}}, "train_freq"),
        ({"algorithm": "sac", "hyperparameters": {"action_noise": 0.1}}, "cannot set action_noise"),
        ({"curriculum": [{"until": 0.5, "set": {"agent.clearance": 40}}]}, "Stage 1 of the curriculum.*no room"),
        ({"set": {"seeds.validation": 1_999_999}}, "test seeds"),
        ({"algorithm": "sac", "initial_noise": 0.1}, "no effect"),
        ({"warm_start": {"teacher": "nobody"}}, "nobody"),
        ({"network.ray_layers": [8], "set": {"sensor.rays": 0}}, "needs sensor.rays"),
    ],
)
def test_a_bad_recipe_is_refused_before_anything_is_written(tmp_path, changes, message):
    with pytest.raises(SteerGymError, match=message):
        trained(tmp_path / "run", changes)
    assert not (tmp_path / "run").exists()


def test_a_whole_number_may_be_typed_with_a_point(tmp_path):
    trained(tmp_path, {"hyperparameters.batch_size": 256.0})
    assert repr(load_sb3_model(tmp_path / "latest.zip").batch_size) == "256"


def test_weights_that_overflow_give_a_message(tmp_path):
    with pytest.raises(SteerGymError, match="Training failed at step 1,024"):
        trained(tmp_path, {"hyperparameters.ent_coef": 1e300})


def test_a_scenario_file_is_not_held_to_the_recipes_version(tmp_path, monkeypatch):
    monkeypatch.setattr("steer_gym.scenario.loading.FORMAT.version", 7)
    (tmp_path / "scenario.toml").write_text("version = 7\nobstacles.count = 3")
    (tmp_path / "recipe.toml").write_text("version = 7\nsteps = 3")
    assert load_recipe(tmp_path / "scenario.toml", {})[1].obstacles.count == 3
    with pytest.raises(SteerGymError, match="Upgrade"):
        load_recipe(tmp_path / "recipe.toml", {})


@pytest.mark.parametrize("problem", ["is missing", "is older"])
def test_resuming_never_overwrites_better_weights(tmp_path, problem):
    run = trained(tmp_path)
    if problem == "is missing":
        (tmp_path / "latest.zip").unlink()
    else:
        run.write_record(run.record | {"best": run.record["best"] | {"steps": 8192}})
    before = run.pack()
    with pytest.raises(SteerGymError, match=f"latest.zip {problem}"):
        trained(tmp_path, resume=True)
    assert run.pack() == before
    if problem == "is missing":
        shutil.copy(tmp_path / "model.zip", tmp_path / "latest.zip")  # as the message advises
        assert trained(tmp_path, resume=True).record["finished"]


@pytest.mark.parametrize("resume", [False, True])
def test_a_run_that_appears_after_the_first_check_is_left_alone(tmp_path, resume):
    late = planned("Pursuit", tmp_path, SMALL | {"seeds": [1]}, resume)
    before = trained(tmp_path).pack()
    with pytest.raises(SteerGymError, match="already holds a run"):
        carry_out(late)
    assert RunWriter(tmp_path).pack() == before


def test_the_hint_after_a_failure_repeats_the_flags(cli, monkeypatch):
    def fail(*arguments, **keywords):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("steer_gym.learning.train.train", fail)
    flags = ["--algo", "sac", "--steps", "9", "--seed", "0", "--seed", "4", "--set", "obstacles.speed=[1, 2]"]
    hint = cli("train", "Pursuit", "--out", "my run", *flags)[2].splitlines()[0].partition("To go on: ")[2]
    assert shlex.split(hint) == ["steer-gym", "train", "Pursuit", "--out", "my run", *flags, "--resume"]


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        ("runs/first", "runs/first"),
        ("my run", '"my run"'),
        ("a&b", '"a&b"'),
        ('world.map="x y"', '"world.map=""x y"""'),
        ("C:\\my runs\\", '"C:\\my runs\\\\"'),
        ("a%PATH%b", '"a"^%"PATH"^%"b"'),
    ],
)
def test_on_windows_a_hint_is_quoted_for_cmd(monkeypatch, word, quoted):
    monkeypatch.setattr("steer_gym._shell.IS_WINDOWS", True)
    assert shell_line(["--out", word]) == f"--out {quoted}"


def test_a_start_that_was_cut_short_is_made_again_where_the_lock_leaves_no_file(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(RunWriter, "write_record", lambda *arguments: 1 / 0)
        trained(tmp_path)
    (tmp_path / ".lock").unlink(missing_ok=True)
    assert (tmp_path / "scenario.toml").is_file() and trained(tmp_path).record["finished"]


def test_an_unwritable_output_is_refused_before_the_work(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("steer_gym.learning.scoring.objective.score_episodes", None)
    (tmp_path / "file").write_text("")
    for words in (["train", "Pursuit", "--out", "file/run"], ["tune", "Pursuit", "reynolds", "--out", "file/a.toml"]):
        status, _, error = cli(*words)
        assert status == 2 and "Cannot write" in error


def test_a_folder_with_other_files_is_refused(tmp_path):
    (tmp_path / "scenario.toml").write_text("# mine")
    with pytest.raises(SteerGymError, match="not empty"):
        trained(tmp_path, resume=True)
