"""What other programs read of an exported model. Change the code, never the stored files."""

import json

import gymnasium as gym
import onnxruntime
import pytest
from gymnasium.wrappers import FlattenObservation, FrameStackObservation
from stable_baselines3 import PPO

import steer_gym
from helpers import FROZEN, assert_holds

RUN = FROZEN / "version-1" / "run"


def padded_with_the_first():
    env = FrameStackObservation(gym.make("SteerGym/Pursuit-v0", scenario=RUN / "scenario.toml"), 2)
    return PPO("MlpPolicy", FlattenObservation(env), seed=0)


SAMPLES = {"onnx-padded.json": (padded_with_the_first, "scaled"), "onnx-si.json": (lambda: RUN, "si")}


def interface_of_export(name, path):
    make_policy, units = SAMPLES[name]
    steer_gym.export(make_policy(), path, RUN / "scenario.toml", units=units)
    session = onnxruntime.InferenceSession(path)
    return {
        "inputs": [[each.name, each.type, each.shape] for each in session.get_inputs()],
        "outputs": [[each.name, each.type, each.shape] for each in session.get_outputs()],
        "metadata": {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()},
    }


@pytest.mark.parametrize("name", SAMPLES)
def test_an_export_has_the_stored_inputs_outputs_and_metadata(name, tmp_path):
    stored = json.loads((FROZEN / "version-2" / name).read_text("utf-8"))
    found = interface_of_export(name, tmp_path / "policy.onnx")
    stored["metadata"]["version"] = 3
    if stored["metadata"].get("units") == "si":
        stored["outputs"].append(["status", "tensor(int64)", ["batch"]])
    assert_holds(found, stored)
