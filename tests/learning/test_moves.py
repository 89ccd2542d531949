"""The network that scores moves, against plain geometry, the simulator, torch's own gradients and onnxruntime."""

import numpy as np
import onnxruntime
import pytest
import torch

import steer_gym
from helpers import make, random_episode, staged
from steer_gym import Disc, Scene, SteerGymError
from steer_gym.envs.sb3 import SteerVecEnv
from steer_gym.learning.move_tables import moves_of
from steer_gym.learning.recipe import load_recipe
from steer_gym.learning.sb3.models import network_of, new_model
from steer_gym.policies.interface import interface_of
from steer_gym.policies.move_scoring import MoveLayers, ScoringWeights
from steer_gym.policies.moves import WIDEST_GAP
from steer_gym.policies.network_file import save_network


def paths_of(moves, velocity):
    """(spans + 1, paths) places in radii of the agent, for a velocity in top speeds."""
    places = [np.zeros(moves.carry.shape[2], complex)]
    for carry, drive, seconds in zip(moves.carry, moves.drive, moves.durations, strict=True):
        velocity = (carry[0] + 1j * carry[1]) * velocity + drive[0] + 1j * drive[1]
        velocity /= np.maximum(abs(velocity), 1)
        places.append(places[-1] + velocity * seconds * moves.top_speed[0])
    return np.array(places)


def test_gaps_are_those_of_closely_sampled_paths():
    env = make("PursuitHard")
    moves, radius = moves_of(env.scenario, 1), env.scenario.agent.radius
    times = np.cumsum([0, *moves.durations])
    for observation, *_ in random_episode(env, 3)[::4]:
        seen = {
            name: part @ [1, 1j] if part.shape[-1:] == (2,) else part
            for name, part in env.layout.unpack(observation).items()
        }
        is_hit = seen["ray_distance"] < 5
        centres = (seen["ray_distance"] * np.exp(1j * env.layout.ray_angles) - radius * seen["ray_normal"])[is_hit]
        places, expected = paths_of(moves, seen["velocity"] / 3) * radius, []
        for span in range(len(moves.durations)):
            discs = centres + np.linspace(*times[span : span + 2], 300)[:, None] * seen["ray_velocity"][is_hit]
            apart = abs(np.linspace(places[span], places[span + 1], 300)[:, :, None] - discs[:, None])
            gap = np.minimum(apart.min(axis=(0, 2), initial=99) / radius - 2, WIDEST_GAP)
            expected.append(1 - gap / (abs(gap) + 1))
        found = moves.features(observation[None]).ravel()[-np.size(expected) :]
        np.testing.assert_allclose(found, np.ravel(expected), atol=3e-3)


@pytest.mark.parametrize("vehicle", ["point-mass", "velocity", "unicycle"])
def test_a_path_begins_where_its_move_takes_the_vehicle(vehicle):
    settings = {
        "agent.vehicle": vehicle,
        "world.step": 0.01,
        "sensor.frame": "heading" if vehicle == "unicycle" else "world",
    }
    scene = Scene(Disc((0, 0), (2, 0), None), Disc((9, 9), (0, 0), None), [])
    env, _ = staged(scene, **settings)
    moves = moves_of(env.scenario, 1)
    ends = paths_of(moves, 2 / 3)[1] * env.scenario.agent.radius
    for action, end in zip(moves.actions, ends, strict=False):
        env.reset(seed=0, options={"scene": scene})
        for _ in range(round(moves.durations[0] / 0.01)):
            env.step(action)
        assert complex(*env.snapshot().agent.position) == pytest.approx(end, abs=0.05)


@pytest.mark.parametrize("speed", [0.0, 1.0])
def test_a_robots_paths_allow_for_its_delay_and_its_turn_acceleration(speed):
    limits = {"max_acceleration": 2, "max_turn_acceleration": 90, "max_speed": 1, "vehicle": "unicycle"}
    scene = Scene(Disc((0, 0), (speed, 0), None), Disc((9, 9), (0, 0), None), [])
    env, _ = staged(scene, agent=limits | {"delay": 0.0 if speed else 0.2, "heading": 0}, world={"step": 0.01})
    moves = moves_of(env.scenario, 1)
    for action, end in zip(moves.actions, paths_of(moves, speed + 0j)[2] * 0.3, strict=False):
        env.reset(seed=0, options={"scene": scene})
        for _ in range(round(moves.durations[:2].sum() / 0.01)):
            env.step(action)
        assert complex(*env.snapshot().agent.position) == pytest.approx(end, abs=0.02)


def test_a_network_has_reversing_moves_only_where_rays_look_behind():
    blind, seeing = (moves_of(steer_gym.load_scenario("Navigate", sensor={"fov": fov}), 1) for fov in (270, 360))
    assert blind.actions[:, 0].min() == 0 and seeing.actions[:, 0].min() < 0


@pytest.mark.parametrize("count", [9, 32])
def test_scores_and_gradients_are_torchs(count):
    torch.manual_seed(0)
    weights = [(0.3 * torch.randn(shape)).requires_grad_() for shape in ScoringWeights.shapes(7, 64, 32)]
    first, first_bias, second, sharing, second_bias, scoring = weights
    features, of_scores, of_pooled = torch.randn(5, 7, count), torch.randn(5, count), torch.randn(5, 64)
    values = (features.mT @ first + first_bias).relu()
    values = (values @ second + values.mean(1, keepdim=True) @ sharing + second_bias).relu()
    scores = values @ scoring
    pooled = torch.cat([values.mean(1), (scores.detach().softmax(1)[..., None] * values).sum(1)], 1)
    ((scores * of_scores).sum() + (pooled * of_pooled).sum()).backward()

    layers = MoveLayers(None, ScoringWeights(*(each.detach().numpy() for each in weights)))
    found = *layers.score(features.numpy()), *layers.gradients(features.numpy(), of_scores.numpy(), of_pooled.numpy())
    for ours, theirs in zip(found, (scores, pooled, *(each.grad for each in weights)), strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), atol=2e-4)


def untrained(tmp_path, name, changes):
    """A model, its scenario, and the file of its weights."""
    recipe, scenario = load_recipe(
        name, {"network.moves": True, "num_envs": 4, "hyperparameters.batch_size": 4, "set": changes}
    )
    model = new_model(recipe, scenario, SteerVecEnv(scenario, 4), 0)
    for weights in model.policy.weights:
        weights.data *= 3  # so that the moves' scores differ
    save_network(
        network_of(model.policy, recipe.network.preprocessing, interface_of(scenario)), tmp_path / "policy.npz"
    )
    return model, scenario, tmp_path / "policy.npz"


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("PursuitHard", {}),
        ("Wander", {}),
        ("Pursuit", {"agent.actions": "discrete"}),
        ("Search", {"agent.vehicle": "velocity", "sensor.pose": True}),
        ("Navigate", {}),
        ("Tag", {"teams.chasers.policy": "seek", "teams.runners.policy": "seek"}),
    ],
)
def test_plain_arrays_and_onnx_act_as_sb3_does(tmp_path, name, changes):
    model, scenario, file = untrained(tmp_path, name, changes)
    policy = steer_gym.load_policy(file, scenario)
    observations = np.array([step[0] for step in random_episode(make(scenario=scenario), 0, 40)])
    frames = policy.network.frames
    padded = np.vstack([np.zeros_like(observations[: frames - 1]), observations])
    inputs = np.hstack([padded[i : i + len(observations)] for i in range(frames)])
    expected = model.policy._predict(torch.as_tensor(inputs), deterministic=True).detach().numpy()
    assert np.ptp(expected) > 0.1
    one_by_one = np.array([policy.predict(each)[0] for each in observations])
    np.testing.assert_allclose(one_by_one, expected, atol=1e-5)
    np.testing.assert_array_equal(one_by_one, policy.network(inputs))
    steer_gym.export(file, tmp_path / "policy.onnx", scenario)
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    np.testing.assert_allclose(session.run(None, {"observation": inputs})[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("move_hits", lambda hits: hits + 1000),
        ("move_rest", lambda rest: rest - 1000),
        ("move_carry", lambda carry: carry[:, :, 1:]),
        ("move_views", lambda views: views[1:]),
        ("move_goals", lambda goals: goals.astype("f4")),
        ("move_sharing", lambda weights: weights[:, 1:]),
        ("move_depth", lambda depth: depth[:0]),
    ],
)
def test_damaged_tables_never_reach_the_kernel(tmp_path, name, change):
    _, scenario, file = untrained(tmp_path, "Pursuit", {})
    with np.load(file) as stored:
        arrays = dict(stored)
    np.savez(file, **arrays | {name: change(arrays[name])})
    with pytest.raises(SteerGymError, match=r"policy.npz (cannot run|is not a readable)"):
        steer_gym.load_policy(file, scenario)


def test_a_network_allows_for_another_radius_than_it_trained_with():
    trained, wider = (
        steer_gym.load_policy("hybrid", steer_gym.load_scenario("Replay", agent={"radius": r})) for r in (0.3, 0.6)
    )
    fresh = moves_of(wider.scenario, 1)
    for name in ("top_speed", "ray_ends", "goal_scales"):
        np.testing.assert_allclose(
            getattr(wider.network.scorer.tables, name), getattr(fresh, name), rtol=1e-5, atol=1e-6
        )
    assert trained.network.scorer.tables.top_speed == pytest.approx(2 * fresh.top_speed)
