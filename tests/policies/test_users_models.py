"""A user's SB3 model is fed, and exported for, the inputs that it trained on."""

import json

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from gymnasium.wrappers import FlattenObservation, FrameStackObservation, NormalizeObservation
from stable_baselines3 import A2C, DDPG, PPO, SAC, TD3
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import steer_gym
from helpers import make, random_episode
from steer_gym import SteerGymError, load_policy
from steer_gym.policies.preprocessing import are_raw
from variants import VARIANTS

STEPS = 6  # of one episode
SETTINGS = {PPO: {"n_steps": 32, "batch_size": 32, "n_epochs": 1}, SAC: {"buffer_size": 100}}
WRAPPERS = {
    "alone": lambda env: VecNormalize(env, clip_obs=2.0),
    "then stacked": lambda env: VecFrameStack(VecNormalize(env), 3),
    "of a stack": lambda env: VecNormalize(VecFrameStack(env, 3)),
}


def learned(env, algorithm=PPO, **options):
    return algorithm("MlpPolicy", env, seed=0, device="cpu", **SETTINGS[algorithm]).learn(64, **options)


def normalised(algorithm=PPO, wrap=VecNormalize, **options):
    return learned(wrap(steer_gym.make_sb3_env("Pursuit", 1)), algorithm, **options)


def through_wrappers(model):
    """The raw observations of an episode's first steps, and the model's actions on its own env's inputs."""
    env = model.get_env()
    if model.get_vec_normalize_env():
        model.get_vec_normalize_env().training = False
    env.seed(3)
    inputs = env.reset()
    plain = make()
    observations = [plain.reset(seed=3)[0]]
    actions = []
    for _ in range(STEPS):
        actions.append(model.predict(inputs, deterministic=True)[0][0])
        inputs = env.step(np.ones((1, 2), np.float32))[0]
        observations.append(plain.step(np.ones(2, np.float32))[0])
    return np.array(observations[:STEPS]), np.array(actions)


def assert_acts(source, observations, expected):
    policy = load_policy(source, "Pursuit")
    np.testing.assert_allclose([policy.predict(each)[0] for each in observations], expected, atol=1e-6)


def exported(source, path, observations):
    """The ONNX model's actions and metadata, with its inputs stacked as the metadata says."""
    steer_gym.export(source, path, "Pursuit")
    session = onnxruntime.InferenceSession(path)
    metadata = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    before = observations[0] if metadata["padding"] == "first" else np.zeros_like(observations[0])
    padded = np.vstack([*[before] * (metadata["frames"] - 1), observations])
    inputs = np.hstack([padded[i : i + len(observations)] for i in range(metadata["frames"])])
    return session.run(None, {"observation": inputs})[0], metadata


@pytest.mark.parametrize(("algorithm", "wrappers"), [*((PPO, name) for name in WRAPPERS), (SAC, "alone")])
def test_vecnormalize_statistics_are_used(tmp_path, algorithm, wrappers):
    model = normalised(algorithm, WRAPPERS[wrappers])
    (tmp_path / "apart").mkdir()
    for folder in (tmp_path, tmp_path / "apart"):
        model.save(folder / "model.zip")
    model.get_vec_normalize_env().save(tmp_path / "vecnormalize.pkl")
    observations, expected = through_wrappers(model)
    for source in (model, tmp_path / "model.zip", f"{tmp_path}/apart/model.zip+{tmp_path}/vecnormalize.pkl"):
        assert_acts(source, observations, expected)
        np.testing.assert_allclose(exported(source, tmp_path / "p.onnx", observations)[0], expected, atol=1e-5)
    with pytest.raises(SteerGymError, match="VecNormalize"):
        load_policy(tmp_path / "apart" / "model.zip", "Pursuit")
    with pytest.raises(SteerGymError, match="VecNormalize"):
        steer_gym.export(algorithm.load(tmp_path / "model.zip"), tmp_path / "p.onnx", "Pursuit")


def test_a_checkpoint_finds_its_own_statistics_and_others_are_named(tmp_path):
    model = normalised(callback=CheckpointCallback(32, tmp_path, save_vecnormalize=True))
    model.get_vec_normalize_env().save(tmp_path / "vecnormalize.pkl")
    policy = load_policy(tmp_path / "rl_model_32_steps.zip", "Pursuit")
    own = VecNormalize.load(tmp_path / "rl_model_vecnormalize_32_steps.pkl", steer_gym.make_sb3_env())
    assert np.array_equal(policy.preprocessing.normaliser.mean, own.obs_rms.mean)
    (tmp_path / "rl_model_vecnormalize_32_steps.pkl").unlink()
    with pytest.raises(SteerGymError, match="name both"):
        load_policy(tmp_path / "rl_model_32_steps.zip", "Pursuit")
    load_policy(f"{tmp_path}/rl_model_32_steps.zip+{tmp_path}/vecnormalize.pkl", "Pursuit")
    (tmp_path / "vecnormalize.pkl").write_text("not a pickle")
    with pytest.raises(SteerGymError, match=r"vecnormalize\.pkl cannot be loaded"):
        load_policy(f"{tmp_path}/rl_model_32_steps.zip+{tmp_path}/vecnormalize.pkl", "Pursuit")


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_a_model_of_raw_observations_gets_them(tmp_path, algorithm):
    plain = normalised(algorithm, lambda env: env)
    plain.save(tmp_path / "plain.zip")
    normalised(algorithm, lambda env: VecNormalize(env, norm_obs=False)).save(tmp_path / "rewards.zip")
    assert load_policy(tmp_path / "rewards.zip", "Pursuit").preprocessing.normaliser is None
    normalised().get_vec_normalize_env().save(tmp_path / "vecnormalize.pkl")  # another model's
    assert_acts(tmp_path / "plain.zip", *through_wrappers(plain))


def test_no_sensor_gives_observations_that_pass_for_rescaled():
    for name, changes in VARIANTS.items():
        env = make(**changes)
        assert are_raw(np.array([step[0] for step in random_episode(env, 0, 30)]), env.layout), name


def test_another_wrapper_is_refused():
    with pytest.raises(SteerGymError, match="other observations"):
        load_policy(learned(NormalizeObservation(gym.make("SteerGym/Pursuit-v0"))), "Pursuit")


@pytest.mark.parametrize("padding_type", ["reset", "zero"])
def test_gymnasiums_frame_stack_keeps_its_padding(tmp_path, padding_type):
    stack = FrameStackObservation(gym.make("SteerGym/Pursuit-v0"), 4, padding_type=padding_type)
    model = learned(FlattenObservation(stack))
    observations, expected = through_wrappers(model)
    assert_acts(model, observations, expected)
    actions = exported(model, tmp_path / "p.onnx", observations)[0]
    np.testing.assert_allclose(actions, expected, atol=1e-5)
    model.save(tmp_path / "model.zip")
    with pytest.raises(SteerGymError, match="Load it with its env"):
        load_policy(tmp_path / "model.zip", "Pursuit")
    assert_acts(PPO.load(tmp_path / "model.zip", model.get_env()), observations, expected)


@pytest.mark.parametrize("algorithm", [PPO, A2C, TD3, DDPG])
def test_a_default_model_exports(tmp_path, algorithm):
    model = algorithm("MlpPolicy", make(), device="cpu", **({"buffer_size": 10} if algorithm in (TD3, DDPG) else {}))
    model.save(tmp_path / "plain.zip")
    observations, expected = through_wrappers(model)
    actions = exported(tmp_path / "plain.zip", tmp_path / "p.onnx", observations)[0]
    np.testing.assert_allclose(actions, expected, atol=1e-6)


def test_the_metadata_is_enough_to_read_an_observation(tmp_path):
    env = make()
    observations = np.array([step[0] for step in random_episode(env, 0, 10)])
    blocks = exported("ppo", tmp_path / "p.onnx", observations)[1]["observation_layout"]["blocks"]
    for name, block in blocks.items():
        places = slice(block["start"], block["start"] + int(np.prod(block["shape"])))
        values = observations[-1, places].astype(float).reshape(block["shape"], order=block["order"])
        np.testing.assert_allclose(values * block["scale"], env.layout.read(observations[-1], name))
        assert set(env.observation_space.low[places]) == {block["low"]}
        assert set(env.observation_space.high[places]) == {block["high"]}


def test_loading_one_zip_affects_neither_the_next_nor_the_global_generator(tmp_path):
    for n_steps in (3, 1):
        SAC("MlpPolicy", make(), n_steps=n_steps, buffer_size=10, seed=5).save(tmp_path / f"{n_steps}.zip")
    np.random.seed(1)  # noqa: NPY002
    for n_steps in (3, 1):
        assert load_policy(tmp_path / f"{n_steps}.zip", "Pursuit").predict(np.zeros(167))[0].shape == (2,)
    assert np.random.random() == np.random.RandomState(1).random()  # noqa: NPY002
