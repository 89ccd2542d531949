import cmath
import json

import numpy as np
import onnx
import onnxruntime
import pytest
from gymnasium.wrappers import FlattenObservation, FrameStackObservation
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import steer_gym
from helpers import make
from outside import LIDAR, UNICYCLE, action_for, assert_drives_as, facing_of, readings, untrained
from steer_gym import SteerGymError, load_controller, load_scenario

# Unity's manual for Sentis lists each of these as supported on all three of its backends.
OPERATORS = """Abs Add And ArgMax ArgMin Clip Concat Cos Div Exp Flatten Gather GatherElements Gemm Greater Less MatMul
Max Min Mul ReduceMax Relu Reshape Sigmoid Sign Sin Slice Sqrt Sub Tanh Transpose Where"""
VECTORS = ("ray_normal", "ray_velocity", "neighbour_offset", "neighbour_velocity", "mate_offset", "mate_velocity")


class Model:
    """An exported model, run as a user would run it."""

    def __init__(self, policy, scenario, folder):
        steer_gym.export(policy, folder / "si.onnx", scenario, units="si")
        assert {node.op_type for node in onnx.load(folder / "si.onnx").graph.node} <= set(OPERATORS.split())
        self.session = onnxruntime.InferenceSession(folder / "si.onnx")
        self.shapes = {each.name: each.shape for each in self.session.get_inputs()}
        self.memory = np.zeros(self.shapes.get("memory", [0])[-1])

    def act(self, **given):
        given["memory"] = self.memory
        # The batch has a second row, which must not disturb the first.
        inputs = {name: np.array([given[name], np.ones_like(given[name])], np.float32) for name in self.shapes}
        command, *memory = self.session.run(
            None, inputs | {"angles": inputs["angles"][0]} if "angles" in inputs else inputs
        )
        self.memory = memory[0][0] if memory else self.memory
        return command[0]

    def drive(self, env):
        """What a lidar lacks is taken from the observation, and turned into the robot's frame."""
        blocks = env.layout.unpack(env._observations[0])
        turn = cmath.exp(1j * env.snapshot().frame) / facing_of(env)
        for name in set(VECTORS) & set(blocks):
            blocks[name] = blocks[name] @ [[turn.real, turn.imag], [-turn.imag, turn.real]]
        return self.act(**blocks | readings(env))


class Grid(steer_gym.Task):
    def observe(self, state):
        return {"grid": np.sin(state.time[:, None, None] + np.arange(6).reshape(2, 3)), "late": state.time / 10}


@pytest.mark.parametrize("name", ["Pursuit", "Search", "CrowdNav", "Wander"])
def test_a_shipped_policy_reproduces_its_episodes(name, tmp_path):
    env = make(name)
    assert_drives_as("ppo", env, Model("ppo", env.scenario, tmp_path).drive, 1, steps=25)


@pytest.mark.parametrize(
    "changes",
    [
        UNICYCLE,
        {"scenario": "Navigate", "sensor.noise": 0},
        LIDAR | {"sensor.frame": "world", "sensor.pose": True, "sensor.clock": True},
        {"sensor.pose": True, "sensor.rays": 0, "sensor.neighbours": 2, "task.type": Grid},
    ],
)
def test_a_stack_of_frames_reproduces_its_episodes(changes, tmp_path):
    env = make(**changes)
    policy = untrained(env.scenario)
    assert_drives_as(policy, env, Model(policy, env.scenario, tmp_path).drive, 1)


def test_a_team_members_model_acts_as_its_policy_does(tmp_path):
    env = make("Tag", sensor={"range": 20}, teams={"chasers": {"policy": "seek"}, "runners": {"policy": "random"}})
    policy = untrained(env.scenario)
    model, observation = Model(policy, env.scenario, tmp_path), env.reset(seed=0)[0]
    for _ in range(15):
        action = policy.predict(observation)[0]
        np.testing.assert_allclose(action_for(env, model.drive(env)), action / max(np.hypot(*action), 1), atol=1e-3)
        observation = env.step(action / 4)[0]


@pytest.mark.parametrize("kind", ["recurrent", "normalised", "padded with the first"])
def test_a_users_model_reproduces_its_episodes(kind, tmp_path):
    env, settings = make(**UNICYCLE), {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "seed": 0}
    if kind == "recurrent":
        shape = {"lstm_hidden_size": 8, "n_lstm_layers": 2}
        model = RecurrentPPO("MlpLstmPolicy", make(**UNICYCLE), policy_kwargs=shape, **settings)
    elif kind == "normalised":
        model = PPO("MlpPolicy", VecFrameStack(VecNormalize(steer_gym.make_sb3_env(env.scenario)), 3), **settings)
    else:
        model = PPO("MlpPolicy", FlattenObservation(FrameStackObservation(make(**UNICYCLE), 3)), **settings)
    model.learn(32).policy.action_net.weight.data *= 50
    assert_drives_as(model, env, Model(model, env.scenario, tmp_path).drive, 1)
    controller = load_controller(model, env.scenario)
    assert_drives_as(model, env, lambda env: controller.act(**readings(env)), 1)


@pytest.mark.parametrize("beams", [19, 720])
@pytest.mark.parametrize("changes", [UNICYCLE, LIDAR, LIDAR | {"agent.actions": "discrete"}])
def test_the_model_reads_any_scan_as_act_does(changes, beams, tmp_path):
    scenario, random = load_scenario("Pursuit", **changes), np.random.default_rng(0)
    policy = untrained(scenario)
    model, controller = Model(policy, scenario, tmp_path), load_controller(policy)
    angles = random.permutation(np.linspace(0.01, 2 * np.pi + 0.01, beams, endpoint=False))
    for _ in range(20):
        misses = random.choice([np.inf, np.nan, 0, 20, -np.inf], beams, p=[0.3, 0.3, 0.3, 0.09, 0.01])
        ranges = np.where(random.random(beams) < 0.3, random.uniform(0.1, 6, beams), misses)
        given = dict(zip(("goal", "velocity", "target_velocity"), random.normal(size=(3, 2)), strict=True))
        given |= {"ranges": ranges, "angles": angles}
        np.testing.assert_allclose(model.act(**given), controller.act(**given), atol=1e-4)


def test_the_command_line_and_its_mistakes(cli, tmp_path):
    assert cli("export", "ppo", "--scenario", "Arrive", "--units", "si", "--out", "si.onnx")[0] == 0
    session = onnxruntime.InferenceSession(tmp_path / "si.onnx")
    names = {"ranges", "angles", "goal", "velocity", "ray_normal", "ray_velocity", "memory"}
    assert {each.name for each in session.get_inputs()} == names
    assert [each.name for each in session.get_outputs()] == ["command", "next_memory"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["step"]) == 0.1
    with pytest.raises(SteerGymError, match="units must be"):
        steer_gym.export("ppo", tmp_path / "a.onnx", units="metric")
