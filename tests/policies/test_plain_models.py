"""A `predict` of observations alone, a torch module and an ONNX file as policies."""

import json
import pickle

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn

import steer_gym
from helpers import FROZEN, make, random_episode
from steer_gym import SteerGymError, evaluate, export, load_policy

ENV = make()
SIZE, AIM = ENV.layout.size, ENV.layout.blocks["target_direction"].start
OBSERVATIONS = np.array([step[0] for step in random_episode(ENV, 0, 8)])
RUN = FROZEN / "version-1" / "run"


def chase(observation):
    return observation[AIM : AIM + 2]


def steps(policy):
    return evaluate("Pursuit", {"it": policy}, 6).episodes["it"]["steps"].tolist()


@pytest.mark.parametrize(
    "predict",
    [
        lambda self, obs: chase(obs),
        lambda self, obs: tuple(chase(obs)),
        lambda self, obs: obs[:, AIM : AIM + 2],
        lambda self, obs: (obs[..., AIM : AIM + 2], None),
        lambda self, obs: obs[..., AIM : AIM + 2] / np.linalg.norm(obs[..., AIM : AIM + 2]),
        lambda self, obs, deterministic=False: obs[..., AIM : AIM + 2] * deterministic,
        lambda self, obs, episode_start: obs[:, AIM : AIM + 2],
    ],
    ids=["one", "tuple", "batch", "pair", "right only for one", "deterministic", "episode_start"],
)
def test_a_predict_may_take_fewer_arguments(predict):
    assert steps(type("Mine", (), {"predict": predict})()) == steps(chase)


def test_a_plain_predict_with_memory_starts_each_episode_afresh():
    class Late:
        count = 0

        def predict(self, obs):
            self.count += 1
            return obs[..., AIM : AIM + 2] * (self.count % 7 > 1)

    mine = Late()
    assert steps(mine) == steps(lambda obs, late=Late(): late.predict(obs)) != steps(chase) and mine.count == 0  # noqa: B008


def module(outputs=2):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(SIZE, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.LayerNorm(8), nn.Linear(8, outputs))


@pytest.mark.parametrize(("actions", "outputs"), [("continuous", 2), ("discrete", 9)])
def test_a_torch_module_plays_and_exports_in_evaluation_mode(tmp_path, actions, outputs):
    scenario, mine = steer_gym.load_scenario("Pursuit", agent={"actions": actions}), module(outputs)
    mine.given, mine.training_seconds = ["a teacher"], 90
    export(mine, tmp_path / "a.onnx", scenario)
    policies = [load_policy(source, scenario) for source in (mine, tmp_path / "a.onnx")]
    assert mine.training
    expected = mine.eval()(torch.tensor(OBSERVATIONS)).detach().numpy()
    for policy in (*policies, *pickle.loads(pickle.dumps(policies))):
        found = policy.predict(OBSERVATIONS)[0]
        np.testing.assert_allclose(found, expected if outputs == 2 else expected.argmax(1), atol=1e-5)
        assert policy.is_batched and (policy.given, policy.training_seconds) == (("a teacher",), 90)
    with pytest.raises(SteerGymError, match=r"agent\.max_acceleration"):
        load_policy(tmp_path / "a.onnx", steer_gym.load_scenario(scenario, agent={"max_acceleration": 1}))


def test_a_torch_module_exports_for_a_robot(tmp_path):
    scenario = steer_gym.load_scenario("Pursuit", sensor={"channels": ["distance"]}, agent={"vehicle": "unicycle"})
    torch.manual_seed(0)
    mine = nn.Sequential(nn.Linear(steer_gym.make_team_env(scenario).layouts["agent"].size, 2), nn.Sigmoid())
    export(mine, tmp_path / "a.onnx", scenario, units="si")
    session, angles = onnxruntime.InferenceSession(tmp_path / "a.onnx"), np.linspace(-3.1, 3.1, 90)
    inputs = {
        each.name: np.zeros([1 if size == "batch" else size for size in each.shape if size != "beams"])
        for each in session.get_inputs()
    }
    inputs |= {"ranges": np.full((1, 90), 4.0), "angles": angles, "goal": [[3, 1]]}
    found = session.run(["command"], {name: np.array(each, np.float32) for name, each in inputs.items()})[0][0]
    expected = steer_gym.load_controller(mine, scenario).act(np.full(90, 4.0), angles, (3, 1), (0, 0))
    assert found == pytest.approx(expected, abs=1e-4) and found.any()
    with pytest.raises(SteerGymError, match="without --units si"):
        load_policy(tmp_path / "a.onnx", scenario)


def test_a_module_that_does_not_fit_or_cannot_be_traced_is_refused(tmp_path):
    class Branching(nn.Module):
        def forward(self, obs):
            return obs[:, :2] if obs[0, 0] > 0 else -obs[:, :2]

    with pytest.raises(SteerGymError, match=f"of {SIZE} numbers"):
        load_policy(nn.Linear(5, 2), "Pursuit")
    with pytest.raises(SteerGymError, match="does not record the scenario"):
        export(module(), tmp_path / "a.onnx")
    with pytest.raises(SteerGymError, match=r"torch\.where"):
        export(Branching(), tmp_path / "a.onnx", "Pursuit")


@pytest.mark.parametrize("shape", [["n", SIZE], [1, SIZE], [SIZE]])
def test_another_programs_onnx_file_is_a_policy(tmp_path, shape):
    weights = onnx.numpy_helper.from_array(np.eye(SIZE, dtype=np.float32)[:, AIM : AIM + 2], "w")
    ends = ([onnx.helper.make_tensor_value_info(*each)] for each in (("x", 1, shape), ("y", 1, [*shape[:-1], 2])))
    graph = onnx.helper.make_graph([onnx.helper.make_node("MatMul", ["x", "w"], ["y"])], "g", *ends, [weights])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)], ir_version=7)
    onnx.save(model, tmp_path / "a.onnx", save_as_external_data=True)
    assert steps(tmp_path / "a.onnx") == steps(chase)
    with pytest.raises(SteerGymError, match="does not turn"):
        load_policy(tmp_path / "a.onnx", steer_gym.load_scenario(sensor={"rays": 8}))


def test_an_export_of_the_first_release_stacks_its_frames_and_knows_its_scenario(tmp_path):
    scenario = steer_gym.load_scenario(RUN / "scenario.toml")
    export(RUN, tmp_path / "a.onnx")
    model = onnx.load(tmp_path / "a.onnx")
    stored = json.loads((RUN.parent / "onnx-metadata.json").read_text("utf-8"))
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in stored.items()})
    onnx.save(model, tmp_path / "a.onnx")
    found, expected = (steer_gym.rollout(scenario, each).actions[:5] for each in (tmp_path / "a.onnx", RUN))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    with pytest.raises(SteerGymError, match=r"world\.step"):
        load_policy(tmp_path / "a.onnx", steer_gym.load_scenario(scenario, world={"step": 0.05}))
    (tmp_path / "a.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(SteerGymError, match="not a readable ONNX model"):
        load_policy(tmp_path / "a.onnx", scenario)
