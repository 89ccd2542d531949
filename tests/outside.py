"""An env seen as a robot's driver would see it, worked out from snapshots with none of the controller's code."""

import cmath
import json
import math

import numpy as np
import onnx
import onnxruntime

import steer_gym
from helpers import motion, place
from steer_gym.policies.interface import interface_of
from steer_gym.policies.network import Network, NetworkPolicy
from steer_gym.policies.preprocessing import Preprocessing
from steer_gym.sim.simulation import layout_of

LIDAR = {"sensor.channels": ["distance"]}
UNICYCLE = LIDAR | {"agent.vehicle": "unicycle", "sensor.fov": 270}
LONG = UNICYCLE | {"agent.length": 0.9, "agent.width": 0.6, "sensor.mount": [0.35, 0.05, 10]}
CAR = LIDAR | {"agent.vehicle": "car", "agent.length": 0.58, "agent.width": 0.31, "sensor.mount": [0.3, 0, 180]}
SELF_AWARE = {"agent.delay": 0.25, "sensor.waiting_actions": True, "sensor.body": True}
# Unity's manual for Sentis lists each of these as supported on all three of its backends.
OPERATORS = """Abs Add And ArgMax ArgMin Atan Clip Concat Cos Div Exp Flatten Gather GatherElements Gemm Greater
Less MatMul Max Min Mul Not Or Pow ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Sigmoid Sign Sin Slice
Softmax Sqrt Sub Tan Tanh Transpose Where"""
VECTORS = ("ray_normal", "ray_velocity", "neighbour_offset", "neighbour_velocity", "mate_offset", "mate_velocity")


class Model:
    """An exported model, run as a user would run it."""

    def __init__(self, policy, scenario, folder, last_check=False):
        steer_gym.export(policy, folder / "si.onnx", scenario, units="si", last_check=last_check)
        assert {node.op_type for node in onnx.load(folder / "si.onnx").graph.node} <= set(OPERATORS.split())
        self.session = onnxruntime.InferenceSession(folder / "si.onnx")
        self.shapes = {each.name: each.shape for each in self.session.get_inputs()}
        self.memory = np.zeros(self.shapes.get("memory", [0])[-1])

    def act(self, **given):
        given["memory"] = self.memory
        # The batch has a second row, which must not disturb the first.
        inputs = {name: np.array([given[name], np.ones_like(given[name])], np.float32) for name in self.shapes}
        command, *memory, status = self.session.run(
            None, inputs | {"angles": inputs["angles"][0]} if "angles" in inputs else inputs
        )
        self.memory = memory[0][0] if memory else self.memory
        self.status = json.loads(self.session.get_modelmeta().custom_metadata_map["statuses"])[status[0]]
        return command[0]

    def drive(self, env, read=None):
        """What a lidar lacks is taken from the observation, and turned into the robot's frame."""
        blocks = env.layout.unpack(env._observations[0])
        turn = cmath.exp(1j * env.snapshot().frame) / facing_of(env)
        for name in set(VECTORS) & set(blocks):
            blocks[name] = blocks[name] @ [[turn.real, turn.imag], [-turn.imag, turn.real]]
        return self.act(**blocks | (read or readings)(env))


def pair(number):
    return number.real, number.imag


def facing_of(env):
    """A robot that can move sideways faces for good as it did at the start."""
    now = env.snapshot()
    if now.steps == 0 or env.scenario.agent.has_wheels:
        env.facing = cmath.exp(1j * now.heading)
    return env.facing


def readings(env):
    """The keywords of `Controller.act`."""
    now, facing, layout = env.snapshot(), facing_of(env), env.layout
    here = place(now.agent)
    ranges = np.abs(now.ray_ends @ [1, 1j] - here - complex(*env.scenario.sensor.mount[:2]) * facing)
    given = {
        "ranges": np.where(ranges < layout.ray_ranges - 1e-6, np.maximum(ranges, 1e-9), np.inf),
        "angles": layout.ray_angles + cmath.phase(cmath.exp(1j * now.frame) / facing),
        "velocity": pair(motion(now.agent) / facing),
    }
    if env.scenario.agent.has_wheels:
        given["velocity"] = (given["velocity"][0], _turn_rate(env, now))
    if now.target:
        given["goal"] = pair((place(now.target) - here) / facing)
        given["target_velocity"] = pair(motion(now.target) / facing)
    if "route_point" in layout:
        point = complex(*layout.read(env._observations[0], "route_point"))
        given["route"] = pair(point * cmath.exp(1j * now.frame) / facing)
    if layout.frame == "world" or "position" in layout:
        given["pose"] = (*pair(here), cmath.phase(facing))
    return given


def _turn_rate(env, now):
    headings = vars(env).setdefault("headings", {})
    headings[now.seed, now.steps] = now.heading
    turn = now.heading - headings.get((now.seed, now.steps - 1), now.heading)
    return math.remainder(turn, math.tau) / env.scenario.world.step


def action_for(env, command):
    """The env's action that carries out a command in SI units."""
    agent, now = env.scenario.agent, env.snapshot()
    if agent.vehicle == "unicycle":
        return np.array([command[0] / agent.max_speed, command[1] / math.radians(agent.max_turn_rate)])
    if agent.vehicle == "car":
        angle = math.atan(command[1] / command[0] * agent.wheelbase) if command[0] else 0.0
        assert abs(angle) < math.radians(agent.max_steering_angle) + 1e-6 and (command[0] or not command[1])
        return np.array([command[0] / agent.max_speed, angle / math.radians(agent.max_steering_angle)])
    wanted = complex(*command) * facing_of(env)
    if agent.vehicle == "velocity":
        action = wanted / agent.max_speed
    else:
        action = (wanted - motion(now.agent)) / (agent.max_acceleration * env.scenario.world.step)
    return np.array(pair(action / cmath.exp(1j * now.frame)))


def assert_drives_as(policy, env, command_of, seed, steps=60, within=2e-3):
    """In closed loop, `command_of(env)` must give the episode that the policy has in the env."""
    expected = steer_gym.rollout(env.scenario, policy, seed)
    env.reset(seed=seed)
    for state in expected.states[1 : steps + 1]:
        env.step(action_for(env, command_of(env)))
        assert abs(place(env.snapshot().agent) - place(state.agent)) < within, state.steps
    assert env.snapshot().outcome == state.outcome
    assert abs(place(state.agent) - place(expected.states[0].agent)) > 0.05


def untrained(scenario, frames=3):
    """A network with random weights, which heeds every number that it is given."""
    random = np.random.default_rng(0)
    outputs = scenario.agent.directions + 1 if scenario.agent.actions == "discrete" else 2
    width = layout_of(scenario).size * frames
    layers = [
        (random.normal(0, rows**-0.5, (rows, columns)).astype("f4"), np.zeros(columns, "f4"))
        for rows, columns in ((width, 16), (16, outputs))
    ]
    if scenario.agent.has_wheels and outputs == 2:  # `act` would not let it back up unseen
        layers[1][0][:, 0] /= 2
        layers[1][1][0] = 1.0
    network = Network(
        layers, "tanh" if outputs == 2 else "argmax", Preprocessing(frames), interface_of(scenario), "tanh"
    )
    return NetworkPolicy(scenario, network, "untrained")
