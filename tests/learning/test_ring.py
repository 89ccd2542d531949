"""The ring, against plain formulas, torch's own gradients, its symmetry and onnxruntime."""

import numpy as np
import onnxruntime
import pytest
import torch

import steer_gym
from helpers import make, random_episode, staged
from own_tasks import task_with
from steer_gym import Disc, Scene, SteerGymError, load_scenario
from steer_gym.envs.sb3 import SteerVecEnv
from steer_gym.learning.muon import Muon
from steer_gym.learning.recipe import load_recipe
from steer_gym.learning.ring_tables import ring_tables
from steer_gym.learning.sb3.models import network_of, new_model
from steer_gym.learning.sb3.wrappers import Caution, wrapped
from steer_gym.policies.interface import interface_of
from steer_gym.policies.network_file import save_network
from steer_gym.policies.preprocessing import Preprocessing
from steer_gym.steering.memory import Memory

CAR = {"vehicle": "car", "length": 0.6, "width": 0.3, "delay": 0.2}
OWN = task_with(observe=lambda state: {"where": state.position, "pace": state.speed})


def untrained(tmp_path, name, changes, **fields):
    """A model on its training env, its scenario, and the file of its weights."""
    recipe, scenario = load_recipe(load_scenario(name, **changes), {"plain": True, "num_envs": 32, **fields})
    model = new_model(recipe, scenario, wrapped(SteerVecEnv(scenario, 32, seed=3), recipe), 0)
    model.policy.weights[2].data[-1] = 0.05 * torch.randn(model.policy.weights[2].shape[1:])  # so that scores differ
    model.policy.weights[3].data.normal_(0, 0.1)
    network = network_of(model.policy, recipe.network.preprocessing, interface_of(scenario))
    save_network(network, tmp_path / "policy.npz")
    return model, scenario, tmp_path / "policy.npz"


@pytest.mark.parametrize(("layers", "threads"), [([32, 32], 1), ([64] * 4, 2)])
def test_the_kernels_give_torchs_scores_and_gradients(tmp_path, layers, threads):
    model = untrained(tmp_path, "PursuitLidar", {}, network={"layers": layers})[0]
    policy, inputs = model.policy, torch.as_tensor(model.env.reset()).repeat(5, 1)
    pulls, found = [torch.randn(160, 33), torch.randn(160, layers[0])], []
    usual = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        for outputs in (policy.scores_and_pooled(inputs), policy.in_torch(inputs)):
            found.append([*outputs, *torch.autograd.grad(outputs, list(policy.weights), pulls)])
    finally:
        torch.set_num_threads(usual)
    for ours, theirs in zip(*found, strict=True):
        assert theirs.abs().max() > 0.1
        torch.testing.assert_close(ours, theirs, atol=1e-4 * theirs.abs().max().item(), rtol=0)


def test_turning_the_world_by_a_direction_turns_the_action_with_it(tmp_path):
    changes = {"sensor.frame": "world", "obstacles.radius": 0.7}
    _, scenario, file = untrained(tmp_path, "Pursuit", changes)

    def action(turn):
        def disc(position, velocity):
            return Disc(*((z.real, z.imag) for z in (position * turn, velocity * turn)), radius=None)

        scene = Scene(disc(0j, 1 + 2j), disc(6 - 3j, 1j), [disc(2 + 1j, -1 + 0j), disc(-1 - 3j, 0.5j)])
        return complex(*steer_gym.load_policy(file, scenario).predict(staged(scene, **changes)[1])[0])

    turn = np.exp(3j * np.pi / 8)
    assert abs(action(1)) > 0.02 and action(turn) == pytest.approx(action(1) * turn, abs=1e-4)


@pytest.mark.parametrize(
    "sensor",
    [
        {"rays": 1},
        {"rays": 3, "fov": 60},
        {"rays": 1081, "fov": 270},
        {"angles": [30, -100, 180, 0, 4]},
        {"rays": 21, "fov": 90, "mount": [0.1, 0, 180]},
    ],
)
def test_every_ray_reaches_the_directions_near_it_and_no_others(sensor):
    env = make(agent={"vehicle": "unicycle"}, sensor=sensor)
    tables, block = ring_tables(env.scenario, 1), env.layout.blocks["ray_distance"]
    is_distance = (tables.picks[0] >= block.start) & (tables.picks[0] < block.stop) & (tables.factors[0] != 0)
    rays, directions = tables.picks[0][is_distance] - block.start, np.nonzero(is_distance)[0]
    assert set(rays) == set(range(env.scenario.sensor.rays))
    apart = np.angle(env.layout.ray_directions[rays] @ [1, 1j] / np.exp(1j * directions * np.pi / 8), deg=True)
    assert abs(apart).max() <= 22.5 + 1e-6


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("PursuitLidar", {"world.time_limit": 1}),
        ("Search", {"world.time_limit": 1.5, "agent.vehicle": "velocity", "sensor.pose": True}),
        ("Pursuit", {"agent.actions": "discrete", "agent.directions": 100}),
        ("Pursuit", {"sensor.rays": 0, "sensor.neighbours": 2, "task": OWN}),
        ("Pursuit", {"agent": CAR, "sensor": {"fov": 200, "body": True, "waiting_actions": True}}),
        ("Tag", {"teams.runners.policy": "seek"}),
    ],
)
def test_plain_arrays_and_onnx_see_and_act_as_in_training(tmp_path, name, changes):
    model, scenario, file = untrained(tmp_path, name, changes)
    steer_gym.export(file, tmp_path / "policy.onnx", scenario)
    session, twin = onnxruntime.InferenceSession(tmp_path / "policy.onnx"), SteerVecEnv(scenario, 32, seed=0)
    policies = [steer_gym.load_policy(source, twin) for source in (file, tmp_path / "policy.onnx", model)]
    inputs, observations, dones = model.env.reset(), twin.reset(), None
    for _ in range(20):
        actions = model.predict(inputs, deterministic=True)[0]
        assert np.ptp(actions) > 0.05
        np.testing.assert_allclose(session.run(None, {"observation": inputs})[0], actions, atol=2e-4)
        for policy in policies:
            np.testing.assert_allclose(policy.predict(observations, episode_start=dones)[0], actions, atol=2e-4)
        inputs, (observations, _, dones, _) = model.env.step(actions)[0], twin.step(actions)


def test_a_row_acts_alike_in_any_batch(tmp_path):
    _, scenario, file = untrained(tmp_path, "Pursuit", {})
    policy, observations = steer_gym.load_policy(file, scenario), [step[0] for step in random_episode(make(), 0, 21)]
    np.testing.assert_array_equal([policy.predict(each)[0] for each in observations], policy.predict(observations)[0])


def test_a_trace_fades_by_its_span():
    stack, memory = Preprocessing(3, "first", None, (8, 1)), Memory(1)
    for step in range(12):
        inputs = stack(np.full((1, 1), step == 0, np.float32), memory)
        memory.end_step()
    assert inputs[0] == pytest.approx([(7 / 8) ** 9, 0, 0])


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("ring_picks", lambda picks: picks + 1),
        ("ring_picks", lambda picks: picks[:, 1:]),
        ("ring_factors", lambda factors: factors[:, :, 1:]),
        ("ring_fading", lambda fading: fading[1:]),
        ("ring_places", lambda places: places - 1),
        ("ring_places", lambda places: places * [1, 16]),
        ("ring_actions", lambda actions: actions[1:]),
        ("ring_filters", lambda filters: filters[0]),
        ("ring_layers", lambda layers: layers[1:]),
        ("ring_first", lambda first: first[0, 0]),
        ("header", lambda header: str(header).replace('"spans": []', '"spans": [0]')),
    ],
)
def test_damaged_tables_never_reach_the_kernel(tmp_path, name, change):
    _, scenario, file = untrained(tmp_path, "Pursuit", {})
    with np.load(file) as stored:
        arrays = dict(stored)
    np.savez(file, **arrays | {name: change(arrays[name])})
    with pytest.raises(SteerGymError, match=r"policy.npz (cannot run|is not a readable)"):
        steer_gym.load_policy(file, scenario)


def test_muon_moves_a_layer_alike_along_all_its_singular_directions():
    torch.manual_seed(0)
    layers, bias = torch.zeros(2, 25, 16, requires_grad=True), torch.zeros(3, requires_grad=True)
    left, _, right = torch.linalg.svd(torch.randn(2, 25, 16), full_matrices=False)
    layers.grad, bias.grad = left * torch.logspace(0, -2, 16) @ right, torch.tensor([3.0, -0.1, 0])
    Muon([layers], [bias], 0.1).step()
    along = (left.mT @ layers @ right.mT).detach() / (-0.1 * 0.2 * 5)
    torch.testing.assert_close(along, torch.eye(16).expand(2, -1, -1), atol=0.35, rtol=0)
    assert bias.tolist() == pytest.approx([-0.1, 0.1, 0])


def test_a_collision_costs_by_how_episodes_end_and_the_logs_keep_the_tasks_own_reward():
    def costs(success_rate, action, steps, **changes):
        env = Caution(SteerVecEnv("PursuitHard", 256, seed=0, **changes), 2.0, 4.0, success_rate)
        env.reset()
        paid = []
        for _ in range(steps):
            _, rewards, _, infos = env.step(np.tile(action, (256, 1)))
            paid += [-reward for reward, info in zip(rewards, infos, strict=True) if info.get("collided")]
            assert all(info["reward_collision"] in (0, -1) for info in infos if info)
        return paid, env.cost

    assert costs(0.0, [1.0, 0], 8)[0][0] == pytest.approx(1.0, abs=0.05)
    assert costs(0.75, [1.0, 0], 8)[0][0] == pytest.approx(4.0, abs=0.05)
    assert costs(0.99, [1.0, 0], 8)[0][0] == pytest.approx(8.0, abs=0.05)
    assert costs(0.99, [0.0, 0], 20, world={"time_limit": 0.1})[1] < 0.01  # it hides
