import json
from typing import get_args

import numpy as np
import onnxruntime
import pytest
from gymnasium.wrappers import FlattenObservation, FrameStackObservation
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import steer_gym
from helpers import make
from outside import (
    CAR,
    LIDAR,
    LONG,
    SELF_AWARE,
    UNICYCLE,
    Model,
    action_for,
    assert_drives_as,
    readings,
    untrained,
)
from steer_gym import SteerGymError, load_controller, load_scenario
from steer_gym.scenario.sections import AgentSettings
from steer_gym.steering.body import body_of, commands_of


class Grid(steer_gym.Task):
    def observe(self, state):
        return {"grid": np.sin(state.time[:, None, None] + np.arange(6).reshape(2, 3)), "late": state.time / 10}


@pytest.mark.parametrize("name", ["Pursuit", "Search", "CrowdNav", "PursuitLidar"])
def test_a_shipped_policy_reproduces_its_episodes(name, tmp_path):
    env = make(name)
    assert_drives_as("ppo", env, Model("ppo", env.scenario, tmp_path).drive, 1, steps=25)


@pytest.mark.parametrize(
    "changes",
    [
        UNICYCLE,
        LONG,
        CAR | SELF_AWARE,
        LIDAR | SELF_AWARE,
        LIDAR | {"agent.length": 0.5, "agent.width": 0.4, "sensor.mount": [0.1, 0, 90]},
        {"scenario": "Navigate", "sensor.noise": 0},
        {"scenario": "Wander", "sensor.fov": 360, "sensor.rays": 8},
        LIDAR | {"sensor.frame": "world", "sensor.pose": True, "sensor.clock": True},
        {"sensor.pose": True, "sensor.rays": 0, "sensor.neighbours": 2, "task.type": Grid},
    ],
)
def test_a_stack_of_frames_reproduces_its_episodes(changes, tmp_path):
    env = make(**changes)
    policy = untrained(env.scenario)
    assert_drives_as(policy, env, Model(policy, env.scenario, tmp_path).drive, 1)
    if "sensor.mount" in changes or "sensor.body" in changes:
        controller = load_controller(policy, last_check=False)
        assert_drives_as(policy, env, lambda env: controller.act(**readings(env)), 1)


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
    robot = UNICYCLE | {"sensor.fov": 360}  # these models may back up
    env, settings = make(**robot), {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "seed": 0}
    if kind == "recurrent":
        shape = {"lstm_hidden_size": 8, "n_lstm_layers": 2}
        model = RecurrentPPO("MlpLstmPolicy", make(**robot), policy_kwargs=shape, **settings)
    elif kind == "normalised":
        model = PPO("MlpPolicy", VecFrameStack(VecNormalize(steer_gym.make_sb3_env(env.scenario)), 3), **settings)
    else:
        model = PPO("MlpPolicy", FlattenObservation(FrameStackObservation(make(**robot), 3)), **settings)
    model.learn(32).policy.action_net.weight.data *= 50
    assert_drives_as(model, env, Model(model, env.scenario, tmp_path).drive, 1)
    controller = load_controller(model, env.scenario, last_check=False)
    assert_drives_as(model, env, lambda env: controller.act(**readings(env)), 1)


def random_call(random, angles):
    """Keywords for `act`, of which many are cause to stop or to refuse."""
    beams = len(angles)
    odd = random.choice([np.inf, np.nan, 0, 0.007, 20, -np.inf], beams, p=[0.6, 0.03, 0.03, 0.03, 0.308, 0.002])
    ranges = np.where(random.random(beams) < 0.3, random.uniform(0.25, 6, beams), odd)
    given = dict(zip(("goal", "velocity", "target_velocity"), random.normal(size=(3, 2)) * 2, strict=True))
    is_in_sector = np.cos(angles - random.uniform(0, 7)) > random.uniform(-1, 1)
    faults = [
        *({"ranges": np.where(is_in_sector, each, ranges)} for each in (np.nan, 0, -np.inf, 0.1, 0.45, -1)),
        *({"ranges": each} for each in (ranges * 1000, ranges * np.nan, np.full(beams, 0.001), np.full(beams, 0.1))),
        *({"angles": each} for each in (np.degrees(angles), angles / 3, np.where(is_in_sector, np.nan, angles))),
        *({"goal": each} for each in ((0.1, 0.2), (np.nan, 1))),
        {"velocity": (np.inf, 0)},
        {"velocity": (0, 0)},
    ]
    return given | {"ranges": ranges, "angles": angles} | (random.choice(faults) if random.random() < 0.6 else {})


@pytest.mark.parametrize("beams", [19, 720])
@pytest.mark.parametrize("changes", [UNICYCLE, LIDAR, LIDAR | {"agent.actions": "discrete"}, LONG | SELF_AWARE, CAR])
def test_the_model_reads_any_scan_as_act_does(changes, beams, tmp_path):
    scenario, random = load_scenario("Pursuit", **changes), np.random.default_rng(0)
    policy, statuses = untrained(scenario), set()
    model, controller = Model(policy, scenario, tmp_path, last_check=True), load_controller(policy)
    view = np.radians(scenario.sensor.fov + 20 * (scenario.sensor.fov < 360))
    angles = random.permutation(np.linspace(0.01 - view / 2, 0.01 + view / 2, beams, endpoint=False))
    for _ in range(150):
        given = random_call(random, angles)
        if given["angles"] is not angles:  # the view is checked on a trip's first scan
            controller.reset()
            model.memory[:] = 0
        try:
            command, status = controller.act(**given), controller.status
        except SteerGymError:
            command, status = (0, 0), "refused"
        np.testing.assert_allclose(model.act(**given), command, atol=1e-4)
        assert model.status == status
        statuses.add(status)
    assert statuses == {"driving", "arrived", "blocked", "blind", "refused"}


@pytest.mark.parametrize(
    "changes",
    [
        LONG | {"agent.delay": 0.25, "agent.lag": 0.2, "agent.max_braking": 2.0, "agent.max_turn_acceleration": 200},
        CAR | {"agent.delay": 0.1, "agent.lag": 0.1, "sensor.mount": [0.3, 0, 0]},
        LIDAR | {"agent.vehicle": "velocity", "agent.delay": 0.2, "agent.lag": 0.5},
    ],
)
def test_the_models_last_check_is_that_of_act(changes, tmp_path):
    scenario, random = load_scenario("Pursuit", **changes), np.random.default_rng(0)
    policy, angles, slowed = untrained(scenario), np.linspace(-np.pi, np.pi, 90, endpoint=False), []
    model = Model(policy, scenario, tmp_path, last_check=True)
    checked, unchecked = load_controller(policy), load_controller(policy, last_check=False)
    for call in range(120):
        ranges = random.uniform(0.6, 2.5) + random.uniform(0, 3, 90) if call % 10 else np.full(90, np.nan)
        given = {"ranges": ranges, "angles": angles, "goal": (5, 1), "target_velocity": (0, 0)}
        given["velocity"] = random.uniform((0, -1), (3, 1))
        command = checked.act(**given)
        np.testing.assert_allclose(model.act(**given), command, atol=1e-4)
        assert model.status == checked.status
        slowed.append(command != unchecked.act(**given))
    assert 0.03 < np.mean(slowed) < 0.9


@pytest.mark.parametrize("vehicle", get_args(AgentSettings.model_fields["vehicle"].annotation))
def test_the_models_command_is_the_simulators_for_every_vehicle(vehicle, tmp_path):
    limits = {"vehicle": vehicle, "max_reverse_speed": 0.4, "max_turn_rate": 100}
    settings = {"sensor": {"rays": 0, "frame": "world"}, "randomize": {"agent.max_acceleration": [4, 4]}}
    scenario, random = load_scenario("Pursuit", agent=limits, **settings), np.random.default_rng(0)
    body = body_of(scenario)
    policy = untrained(scenario)
    weights, biases = policy.network.layers[-1]
    weights[:] = 0
    for action in ((0.5, -0.3), (-0.6, 0.7), (0.1, 0.2)):
        biases[:] = np.arctanh(action)
        model = Model(policy, scenario, tmp_path)
        for velocity in random.uniform(-2.5, 2.5, (10, 2)):
            command = model.act(goal=(5, 0), velocity=velocity, target_velocity=(0, 0), pose=(0, 0, 0))
            expected = commands_of(body, [complex(*velocity)], [complex(*action)])[0]
            expected = complex(expected.real, expected.real * expected.imag) if vehicle == "car" else expected
            assert complex(*command) == pytest.approx(expected, abs=1e-5)


def test_navigates_shipped_model_stops_on_a_dead_lidar(tmp_path):
    steer_gym.export("hybrid", tmp_path / "si.onnx", "Navigate", units="si")
    session = onnxruntime.InferenceSession(tmp_path / "si.onnx")
    readings = np.array([4.0, np.nan, 0, -np.inf, 4000])
    given = {each.name: np.zeros((5, each.shape[-1])) for each in session.get_inputs() if "beams" not in each.shape}
    given["goal"][:, 0] = given["route"][:, 0] = 2
    given |= {"ranges": np.tile(readings[:, None], 1081), "angles": np.linspace(-2.356, 2.356, 1081)}
    command, status = session.run(["command", "status"], {name: each.astype("f4") for name, each in given.items()})
    assert command[0, 0] > 0 and not command[1:].any()
    assert status.tolist() == [0, 3, 3, 2, 4]


def test_a_network_that_finds_its_own_route_takes_one_as_an_input(tmp_path):
    steer_gym.export("hybrid", tmp_path / "si.onnx", "Navigate", units="si", sensor={"route": False})
    assert "route" in {each.name for each in onnxruntime.InferenceSession(tmp_path / "si.onnx").get_inputs()}
    with pytest.raises(SteerGymError, match="--units si"):
        steer_gym.export("hybrid", tmp_path / "scaled.onnx", "Navigate", sensor={"route": False})


def test_the_command_line_and_its_mistakes(cli, tmp_path):
    assert cli("export", "ppo", "--scenario", "Arrive", "--units", "si", "--out", "si.onnx")[0] == 0
    session = onnxruntime.InferenceSession(tmp_path / "si.onnx")
    names = {"ranges", "angles", "goal", "velocity", "ray_normal", "ray_velocity", "memory"}
    assert {each.name for each in session.get_inputs()} == names
    assert [each.name for each in session.get_outputs()] == ["command", "next_memory", "status"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["step"]) == 0.1
    with pytest.raises(SteerGymError, match="units must be"):
        steer_gym.export("ppo", tmp_path / "a.onnx", units="metric")
