"""An env seen as a robot's driver would see it, worked out from snapshots with none of the controller's code."""

import cmath
import math

import numpy as np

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


def assert_drives_as(policy, env, command_of, seed, steps=60):
    """In closed loop, `command_of(env)` must give the episode that the policy has in the env."""
    expected = steer_gym.rollout(env.scenario, policy, seed)
    env.reset(seed=seed)
    for state in expected.states[1 : steps + 1]:
        env.step(action_for(env, command_of(env)))
        assert abs(place(env.snapshot().agent) - place(state.agent)) < 2e-3, state.steps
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
