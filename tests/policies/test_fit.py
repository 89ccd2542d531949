"""A policy never runs where its numbers mean something else, or with what it remembers of another episode."""

import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecFrameStack

import steer_gym
from helpers import FROZEN, make
from steer_gym import SteerGymError, evaluate, load_policy, load_scenario
from steer_gym.policies.interface import interface_of
from steer_gym.policies.loading import SHIPPED, own_scenario
from steer_gym.policies.network import Network
from steer_gym.policies.network_file import load_network, save_network
from steer_gym.policies.preprocessing import Preprocessing
from steer_gym.sim.simulation import layout_of


def save_blank_network(scenario, path):
    layer = np.zeros((layout_of(scenario).size, 2), np.float32), np.zeros(2, np.float32)
    save_network(Network([layer], "clip", Preprocessing(), interface_of(scenario)), path)
    return path


@pytest.mark.parametrize(
    ("preset", "changes", "cause"),
    [
        ("Navigate", {"agent.max_turn_rate": 240}, "agent.max_turn_rate = 120, but the scenario has 240"),
        ("Navigate", {"randomize.agent.max_turn_rate": [240, 240]}, "agent.max_turn_rate = 120, but .* has 240"),
        ("Navigate", {"randomize.agent.max_speed": [0.4, 0.6]}, "agent.max_speed = 1, but .* has 0.4 to 0.6"),
        ("Pursuit", {"agent.max_acceleration": 12}, "agent.max_acceleration = 6"),
        ("Pursuit", {"world.step": 0.05}, "world.step = 0.1"),
        ("Pursuit", {"task.goal": "survive"}, "task.goal = catch"),
    ],
)
def test_another_scale_step_or_goal_is_refused_everywhere(tmp_path, preset, changes, cause):
    weights, scenario = SHIPPED / preset / "ppo.npz", load_scenario(preset, **changes)
    for use in (
        lambda: evaluate(scenario, weights, 1),
        lambda: steer_gym.load_controller(weights, scenario),
        lambda: steer_gym.export(weights, tmp_path / "a.onnx", scenario),
    ):
        with pytest.raises(SteerGymError, match=cause):
            use()


def test_draws_round_the_trained_value_and_values_within_the_trained_draws_fit(tmp_path):
    drawn = load_scenario(randomize={"agent.max_acceleration": [4, 8]})
    load_policy("ppo", drawn)
    load_policy("ppo", load_scenario(agent={"max_turn_rate": 30}))  # which a point mass does not have
    weights = save_blank_network(drawn, tmp_path / "drawn.npz")
    load_policy(weights, load_scenario(agent={"max_acceleration": 7.5}))
    with pytest.raises(SteerGymError, match="4 to 8, but the scenario has 9"):
        load_policy(weights, load_scenario(agent={"max_acceleration": 9}))


def test_a_network_drives_another_team_only_if_that_has_the_same_aims(tmp_path):
    sides = load_scenario(teams={"red": {"count": 2}, "blue": {"count": 2}})
    weights = save_blank_network(sides, tmp_path / "red.npz")
    load_policy(weights, sides.of_team("blue"))
    with pytest.raises(SteerGymError, match="trained for the team red"):
        load_policy(weights, load_scenario(sides, team="blue", reward={"progress": -1}))


@pytest.mark.parametrize("run", ["version-1/run", "version-2/moves"])
def test_a_stored_run_learns_its_step_from_its_scenario(tmp_path, run):
    quicker = load_scenario(FROZEN / run / "scenario.toml", world={"step": 0.02})
    for source in (FROZEN / run, FROZEN / run / "model.zip"):
        with pytest.raises(SteerGymError, match=r"world\.step"):
            load_policy(source, quicker)
    load_policy(shutil.copy(FROZEN / run / "policy.npz", tmp_path), FROZEN / run / "scenario.toml")


def test_a_damaged_interface_is_named(tmp_path):
    network = load_network(SHIPPED / "Pursuit" / "ppo.npz")
    save_network(replace(network, interface=network.interface | {"scales": 3}), tmp_path / "odd.npz")
    with pytest.raises(SteerGymError, match=r"odd\.npz has a damaged record of scales"):
        load_policy(tmp_path / "odd.npz", "Pursuit")


def test_every_shipped_network_records_its_meaning():
    assert all({"scales", "ranges"} & load_network(path).interface.keys() for path in SHIPPED.rglob("*.npz"))


def test_a_users_zip_is_not_taken_for_pursuits(tmp_path):
    env = make(sensor={"range": 2.0})
    PPO("MlpPolicy", env, device="cpu").save(tmp_path / "own.zip")
    load_policy(tmp_path / "own.zip", env)
    with pytest.raises(SteerGymError, match=r"sensor\.range = 2"):
        steer_gym.export(tmp_path / "own.zip", tmp_path / "own.onnx")
    PPO("MlpPolicy", VecFrameStack(steer_gym.make_sb3_env(), 2), device="cpu").save(tmp_path / "stacked.zip")
    for source in (tmp_path / "stacked.zip", PPO.load(tmp_path / "stacked.zip")):
        with pytest.raises(SteerGymError, match="does not record the scenario"):
            own_scenario(source)


def test_a_name_that_is_both_built_in_and_a_run_is_refused(cli, tmp_path):
    shutil.copytree(FROZEN / "version-2" / "moves", tmp_path / "ppo")
    status, _, message = cli("eval", "Pursuit", "ppo")
    assert status == 2 and "Write ./ppo or built-in:ppo" in message
    assert load_policy("./ppo", "Pursuit").given and not load_policy("built-in:ppo", "Pursuit").given


class Smooth:
    def __init__(self):
        self.action = np.zeros(2)

    def __call__(self, observation):
        self.action = 0.9 * self.action + 0.3 * (observation[2:4] - observation[0:2])
        return self.action


def in_a_closure():
    smooth = Smooth()
    return lambda observation: smooth(observation)


@pytest.mark.parametrize("new", [Smooth, in_a_closure])
def test_a_function_with_memory_starts_each_episode_afresh(new):
    env, function = make(), new()
    expected = []
    for seed in range(4):
        observation, fresh, is_over = env.reset(seed=seed)[0], Smooth(), False
        while not is_over:
            observation, _, *ends, info = env.step(fresh(observation))
            is_over = any(ends)
        expected.append(info["path_length"])
    for _ in range(2):
        assert evaluate("Pursuit", {"it": function}, 4, 0).episodes["it"]["path_length"] == pytest.approx(expected)


def test_a_functions_random_numbers_follow_the_episodes_seed():
    random = np.random.default_rng()
    first, again, other = (
        steer_gym.rollout("Pursuit", lambda observation: random.uniform(-1, 1, 2), seed).actions[0]
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_a_function_with_memory_that_cannot_be_copied_is_refused():
    smooth = Smooth()
    smooth.lock = threading.Lock()
    with pytest.raises(SteerGymError, match="keeps state"):
        load_policy(smooth, "Pursuit")
