"""Opening a zip or its statistics runs no code from them, unless the user trusts them."""

import base64
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.policies import ActorCriticPolicy

from helpers import make
from steer_gym import SteerGymError, load_policy
from steer_gym.policies.sb3_files import _unpickle, load_sb3_model

SMALL = {"net_arch": [8], "activation_fn": torch.nn.ELU, "optimizer_class": torch.optim.RMSprop}
OFF_POLICY = {"buffer_size": 20, "learning_starts": 4, "batch_size": 4}
ORDINARY = {
    sb3.PPO: {"n_steps": 8, "batch_size": 8, "clip_range": lambda left: 0.2 * left, "policy_kwargs": SMALL},
    sb3.A2C: {"use_sde": True},
    sb3.SAC: OFF_POLICY,
    sb3.TD3: OFF_POLICY | {"action_noise": NormalActionNoise(np.zeros(2), np.ones(2))},
    sb3.DQN: OFF_POLICY,
    sb3_contrib.RecurrentPPO: {"n_steps": 8, "batch_size": 8, "n_epochs": 1},
    sb3_contrib.TRPO: {"n_steps": 8, "batch_size": 8},
    sb3_contrib.TQC: OFF_POLICY,
    sb3_contrib.QRDQN: OFF_POLICY,
    sb3_contrib.CrossQ: OFF_POLICY | {"policy_kwargs": {"net_arch": [8]}},
    sb3_contrib.ARS: {"n_delta": 1},
}


class Marker:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


@pytest.mark.parametrize("algorithm", ORDINARY, ids=lambda algorithm: algorithm.__name__)
def test_an_ordinary_model_needs_no_trust(tmp_path, algorithm):
    env = make(agent={"actions": "discrete" if "DQN" in algorithm.__name__ else "continuous"}, world={"time_limit": 1})
    kind = "MlpLstmPolicy" if algorithm is sb3_contrib.RecurrentPPO else "MlpPolicy"
    model = algorithm(kind, env, learning_rate=lambda left: 1e-3 * left, device="cpu", **ORDINARY[algorithm]).learn(8)
    model.save(tmp_path / "model.zip")
    observation = env.reset(seed=0)[0]
    found = load_policy(tmp_path / "model.zip", env).predict(observation)[0]
    np.testing.assert_allclose(found, model.predict(observation, deterministic=True)[0], atol=1e-6)


@pytest.mark.parametrize("algorithm", [sb3.SAC, sb3_contrib.RecurrentPPO], ids=["SAC", "RecurrentPPO"])
def test_an_ordinary_model_can_go_on_learning(tmp_path, algorithm):
    kind = "MlpPolicy" if algorithm is sb3.SAC else "MlpLstmPolicy"
    algorithm(kind, make(), device="cpu", **ORDINARY[algorithm]).learn(8).save(tmp_path / "model.zip")
    model = load_sb3_model(tmp_path / "model.zip", make(), {})
    assert model.learn(8, reset_num_timesteps=False).num_timesteps == 16


def test_getattr_gives_an_enums_member_and_nothing_else(tmp_path):
    def opened(owner, name):
        content = f"cbuiltins\ngetattr\n(cstable_baselines3.common.type_aliases\n{owner}\nV{name}\ntR."
        return _unpickle(content.encode(), tmp_path)

    assert opened("TrainFrequencyUnit", "STEP").value == "step"
    with pytest.raises(KeyError):
        opened("TrainFrequencyUnit", "__class__")
    with pytest.raises(SteerGymError, match="getattr"):
        opened("TrainFreq", "__new__")


@pytest.mark.parametrize("key", ["policy_class", "policy_kwargs", "_last_obs", "anything", None])
def test_code_in_a_zip_or_its_statistics_runs_only_with_trust(tmp_path, key):
    sb3.PPO("MlpPolicy", make(), device="cpu").save(tmp_path / "plain.zip")
    marked = pickle.dumps(Marker(tmp_path / "ran"))
    (tmp_path / "marked.pkl").write_bytes(marked)
    with zipfile.ZipFile(tmp_path / "plain.zip") as plain, zipfile.ZipFile(tmp_path / "marked.zip", "w") as changed:
        for name in plain.namelist():
            content = plain.read(name)
            if name == "data" and key:
                content = json.dumps(json.loads(content) | {key: {":serialized:": base64.b64encode(marked).decode()}})
            changed.writestr(name, content)
    source = f"{tmp_path}/marked.zip" + ("" if key else f"+{tmp_path}/marked.pkl")
    with pytest.raises(SteerGymError, match=r"mkdir.*--trust"):
        load_policy(source, "Pursuit")
    assert not (tmp_path / "ran").exists()
    try:
        load_policy(source, "Pursuit", trust=True)
    except SteerGymError as error:  # the marker is no part of a model
        assert "--trust" not in str(error)
    assert (tmp_path / "ran").exists()


def test_a_users_policy_class_plays_with_trust(cli, tmp_path):
    class Own(ActorCriticPolicy):
        pass

    sb3.PPO(Own, make(), device="cpu").save(tmp_path / "own.zip")
    with pytest.raises(SteerGymError, match=r"own\.zip holds code of its own.*--trust"):
        load_policy("own.zip", "Pursuit")
    assert load_policy("own.zip", "Pursuit", trust=True).predict(np.zeros(167))[0].shape == (2,)
    for command in (["eval", "--episodes", 1, "--report", "a.html"], ["render", "--out", "a.png"]):
        words = [command[0], "Pursuit", "own.zip", "--set", "world.time_limit=0.2", *command[1:]]
        assert "--trust" in cli(*words)[2] and cli(*words, "--trust")[0] == 0
