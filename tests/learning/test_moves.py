"""The network that scores moves, against plain geometry, the simulator, torch's own gradients and onnxruntime."""

import math
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import shapely
import torch

import steer_gym
from helpers import make, place, random_episode, staged
from outside import CAR, LIDAR, LONG, UNICYCLE, Model, action_for, assert_drives_as, readings
from steer_gym import Disc, Scene, SteerGymError
from steer_gym.envs.sb3 import SteerVecEnv
from steer_gym.learning.recipe import load_recipe
from steer_gym.learning.sb3.models import network_of, new_model
from steer_gym.learning.sb3.wrappers import wrapped
from steer_gym.policies.interface import interface_of
from steer_gym.policies.look_ahead import features, hits
from steer_gym.policies.look_ahead.moves import MOVES
from steer_gym.policies.look_ahead.translating import LookAhead
from steer_gym.policies.move_scoring import MoveLayers, ScoringWeights
from steer_gym.policies.network_file import save_network
from steer_gym.steering.body import body_of
from steer_gym.steering.memory import Memory

STORED = Path(__file__).parents[1] / "frozen" / "version-2" / "moves"
FAR_TARGET = Disc((9, 0), (0, 0), None)
AHEAD, BACK = (int(np.argmin(abs(MOVES - each))) for each in (1, -1))
# The features of the held stretch: its last gaps to what stands still and to what moves, and its travel to the aim.
STILL, MOVING, TRAVEL = 2, 3, 4


class Watcher:
    """Takes moves in an env, and gives their (features, moves)."""

    def __init__(self, env, observation):
        self.env, self.look_ahead, self.memory = env, LookAhead(env.scenario, False), Memory(1)
        self.body = body_of(env.scenario).view(np.recarray)[0]
        self.held = features.horizon_of(self.body) * features.TIMES[features.HELD]
        self._see(observation)

    def take(self, move, steps=1):
        for _ in range(steps):
            self._see(self.env.step(self.look_ahead.actions_for(np.array([[move.real, move.imag]]))[0])[0])
        return self.features

    def _see(self, observation):
        self.features = self.look_ahead.observe(observation[None], self.memory).reshape(-1, len(MOVES))
        self.memory.end_step()


def gap_of(nearness, scale):
    return scale * (1 - nearness) / (1 - abs(1 - nearness))


@pytest.mark.parametrize(
    "changes", [LIDAR | {"agent.vehicle": "velocity"}, UNICYCLE, CAR | {"sensor.mount": [0, 0, 0]}]
)
def test_a_held_move_travels_as_far_as_the_vehicle_does(changes):
    scene = Scene(Disc((0, 0), (1, 0), None), FAR_TARGET, [])
    env, observation = staged(scene, **changes, **{"agent.max_speed": 1, "agent.heading": 0, "agent.max_turn_rate": 90})
    first = Watcher(env, observation)
    for number in np.flatnonzero(MOVES.real == 1):
        Watcher(env, env.reset(seed=0, options={"scene": scene})[0]).take(MOVES[number], round(first.held / 0.1))
        # A move is taken from the way to the aim, which turns a little as the body goes aside.
        assert first.features[TRAVEL, number] * first.held == pytest.approx(env.snapshot().agent.position[0], abs=0.02)


def test_the_gaps_of_an_outline_are_shapelys():
    discs = [Disc((1.4, 0.95), (0, 0), 0.3), Disc((1.7, -0.7), (0, 0), 0.3)]
    body = {"agent.max_speed": 1, "agent.heading": 0, "sensor.rays": 256}
    watcher = Watcher(*staged(Scene(Disc((0, 0), (1, 0), None), FAR_TARGET, discs), **LONG, **body))
    outline, found = shapely.box(-0.45, -0.3, 0.45, 0.3), gap_of(watcher.features[STILL], features.STILL_SCALE)
    points = shapely.MultiPoint(watcher.env.snapshot().ray_ends)
    for move, gap in zip(MOVES, found, strict=True):
        if move.real == 1 and 0 < abs(move.imag) < 0.2:  # an arc about a centre to the side
            rate = move.imag * math.pi
            moved = shapely.affinity.rotate(outline, rate * watcher.held, (0, move.real / rate), use_radians=True)
            assert gap == pytest.approx(moved.distance(points), abs=2e-3)


@pytest.mark.parametrize("speed", [0.0, 1.5])
def test_a_lidar_shows_what_comes_towards_the_body_and_no_motion_in_what_stands(speed):
    scene = Scene(Disc((0, 0), (0, 0), None), FAR_TARGET, [Disc((1.6 + 0.6 * speed, 0), (-speed, 0), 0.4)])
    settings = {"agent.max_speed": 1, "agent.heading": 0, "sensor.rays": 64, "obstacles.motion": "bounce"}
    watcher = Watcher(*staged(scene, **UNICYCLE, **settings))
    watcher.take(0.1j, 6)  # it turns on the spot, so every reading changes
    gap = gap_of(watcher.features[MOVING, np.argmin(abs(MOVES))], features.MOVER_SCALE)
    assert gap == pytest.approx(max(0.9 - speed * watcher.held, 0) if speed else features.WIDEST_GAP, abs=0.08)


def test_a_body_backs_up_unseen_no_farther_than_it_came_and_remembers_what_it_passed():
    scene = Scene(Disc((0, 0), (0, 0), None), FAR_TARGET, [Disc((0.8, 0.6), (0, 0), 0.1)])
    settings = LONG | {"agent.max_speed": 1, "agent.heading": 0, "sensor.fov": 180, "sensor.rays": 128}
    watcher = Watcher(*staged(scene, **settings))
    watcher.take(-1 + 0j, 5)
    assert place(watcher.env.snapshot().agent) == 0
    watcher.take(1 + 0j, 9)
    watcher.take(0j, 5)
    assert (watcher.env.layout.read(watcher.env._observations[0], "ray_distance") > 4.9).all()
    assert gap_of(watcher.features[STILL, BACK], features.STILL_SCALE) == pytest.approx(0.2, abs=0.04)
    watcher.take(-1 + 0j, 40)
    assert -0.02 < place(watcher.env.snapshot().agent).real < 0.2
    watcher.take(0j, round(hits.LATELY / 0.1))
    assert watcher.features[STILL, AHEAD] > watcher.features[STILL, BACK]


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


def untrained(tmp_path, scenario):
    """A model, and the file of its weights."""
    fields = {"network.moves": True, "num_envs": 4, "hyperparameters.batch_size": 4}
    recipe, scenario = load_recipe(scenario, fields)
    model = new_model(recipe, scenario, wrapped(SteerVecEnv(scenario, 4), recipe), 0)
    for weights in model.policy.weights:
        weights.data *= 2  # so that the moves' scores differ
    network = network_of(model.policy, recipe.network.preprocessing, interface_of(scenario))
    save_network(network, tmp_path / "policy.npz")
    return model, tmp_path / "policy.npz"


def with_pose(env):
    now = env.snapshot()
    given = readings(env)
    return given | {"pose": (*now.agent.position, np.angle(env.facing))}


SLOW = {"agent.max_speed": 1.2, "obstacles.speed": [0.3, 0.8], "agent.delay": 0.15}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        LIDAR,
        LIDAR | SLOW | {"agent.vehicle": "velocity"},
        LONG | SLOW | {"agent.lag": 0.1, "sensor.fov": 200},
        CAR | SLOW | {"agent.lag": 0.1},
        {"scenario": "Navigate", "sensor.noise": 0},
        {"scenario": "Replay", "sensor.pose": True},
    ],
)
def test_hybrid_drives_alike_in_the_env_through_act_and_as_onnx(changes, tmp_path):
    env = make(**changes)
    model = Model("hybrid", env.scenario, tmp_path)
    env.reset(seed=1)
    # The env follows the policy's own actions, as in a closed loop small errors would grow.
    for action in steer_gym.rollout(env.scenario, "hybrid", 1).actions[:20]:
        np.testing.assert_allclose(action_for(env, model.drive(env, with_pose)), action, atol=0.02)
        env.step(action)
    if "ray_velocity" not in env.layout:
        controller = steer_gym.load_controller("hybrid", env.scenario, last_check=False)
        assert_drives_as("hybrid", env, lambda env: controller.act(**with_pose(env)), 1, steps=20, within=0.02)


def test_a_network_of_ones_own_takes_the_other_blocks_and_discrete_actions(tmp_path):
    env = make("Search", agent={"actions": "discrete"}, sensor={"pose": True, "sight": 30}, target={"speed": 0.0})
    model, file = untrained(tmp_path, env.scenario)
    policy, observation = steer_gym.load_policy(file, env), env.reset(seed=0)[0]
    inputs = policy.look_ahead.observe(observation[None], Memory(1))
    assert inputs.shape == (1, (features.WIDTH + 5) * len(MOVES))
    np.testing.assert_allclose(policy.network(inputs), model.predict(inputs, deterministic=True)[0], atol=1e-5)
    assert policy.predict(observation)[0] in env.action_space
    with pytest.raises(SteerGymError, match="--units si"):
        steer_gym.export(file, tmp_path / "policy.onnx", env.scenario)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"agent.max_speed": 3.5}, "agent.max_speed from 0.15 to 3, but the scenario has 3.5"),
        ({"randomize": {"agent.delay": [0, 0.4]}}, "agent.delay from 0 to 0.3"),
        ({"agent.length": 1.5, "agent.width": 0.5}, "a body's length from 0.2 to 1.2"),
        ({"sensor.rays": 16}, "sensor.rays of 32 or more"),
        ({"sensor.mount": [0, 0, 180]}, "to each side of straight ahead"),
        ({"agent.actions": "discrete"}, "continuous"),
    ],
)
def test_hybrid_is_refused_outside_its_ranges(changes, words):
    with pytest.raises(SteerGymError, match=words):
        steer_gym.load_policy("hybrid", steer_gym.load_scenario("Navigate", **changes))


def test_hybrid_finds_its_way_round_a_row_of_posts():
    posts = [(x, 0.0, 0.1) for x in np.arange(-1.5, 1.6, 0.25)]
    scenario = steer_gym.load_scenario("Clutter", world={"map": "", "width": 12, "discs": posts, "time_limit": 15})
    result = steer_gym.evaluate(scenario, "hybrid", 1)
    assert result.episodes["hybrid"]["outcome"][0] == "success" and "a route search" in result.given["hybrid"]


@pytest.mark.parametrize("robot", ["long", "quick", "car"])
def test_hybrid_drives_robots_that_it_has_never_met(robot):
    file = Path(__file__).parents[2] / "baselines" / "robots" / f"{robot}.toml"
    result = steer_gym.evaluate(file, "hybrid", 20, 1_000_000)
    assert result.policies["hybrid"]["success_rate"]["value"] >= 0.85


def test_fine_tuning_begins_with_hybrids_weights_and_its_zip_plays_as_its_arrays_do(tmp_path):
    small = {"num_envs": 4, "hyperparameters": {"batch_size": 64}, "validation": {"checks": 1, "episodes": 4}}
    small |= {"seeds": {"test_episodes": 4}, "sensor": {"clock": True}, "progress": False}
    run = steer_gym.train("Arrive", tmp_path / "run", steps=128, warm_start={"network": "hybrid"}, **small)
    played = steer_gym.evaluate(run.scenario, ["hybrid", run, run.folder / "model.zip"], 4, 1_000_000)
    assert run.history[0]["mean_reward"] == pytest.approx(played.episodes["hybrid"]["reward"].mean(), abs=1e-4)
    _, arrays, zipped = played.episodes.values()
    np.testing.assert_array_equal(arrays["reward"], zipped["reward"])
    assert "a trained network to start from" in played.given[str(run)]
    assert played.training_seconds[str(run)] >= played.training_seconds["hybrid"] > 600
    child = steer_gym.train("Arrive", tmp_path / "child", steps=128, warm_start={"network": str(run)}, **small)
    run.folder.rename(tmp_path / "moved")
    steer_gym.train("Arrive", child.folder, steps=256, resume=True, progress=False)
    assert steer_gym.load_policy(child.folder / "latest.zip", child.scenario).training_seconds > 600
    with pytest.raises(SteerGymError, match="only from the hybrid"):
        steer_gym.train("Arrive", tmp_path / "other", warm_start={"network": "planner"}, **small)


def test_a_stored_network_with_tables_of_moves_exports_as_it_plays(tmp_path):
    scenario = steer_gym.load_scenario(STORED / "scenario.toml")
    policy = steer_gym.load_policy(STORED, scenario)
    inputs = np.array([step[0] for step in random_episode(make(scenario=scenario), 0, 40)])
    inputs = np.tile(inputs, policy.network.frames)
    steer_gym.export(STORED, tmp_path / "policy.onnx")
    found = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(None, {"observation": inputs})[0]
    np.testing.assert_allclose(found, policy.network(inputs), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("move_hits", lambda hits: hits + 1000),
        ("move_rest", lambda rest: rest - 1000),
        ("move_carry", lambda carry: carry[:, :, 1:]),
        ("move_goals", lambda goals: goals.astype("f4")),
        ("move_depth", lambda depth: depth[:0]),
        ("described_actions", lambda actions: actions[1:]),
        ("described_first", lambda weights: weights[1:]),
        ("described_sharing", lambda weights: weights[:, 1:]),
    ],
)
def test_damaged_tables_never_reach_the_kernel(tmp_path, name, change):
    scenario = steer_gym.load_scenario(STORED / "scenario.toml")
    with np.load(STORED / "policy.npz" if name.startswith("move") else untrained(tmp_path, scenario)[1]) as stored:
        arrays = dict(stored)
    np.savez(tmp_path / "policy.npz", **arrays | {name: change(arrays[name])})
    with pytest.raises(SteerGymError, match=r"policy.npz (cannot run|is not a readable)"):
        steer_gym.load_policy(tmp_path / "policy.npz", scenario)
