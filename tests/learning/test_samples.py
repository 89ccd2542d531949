"""What a learner is fed when some agents of a team finish before the others."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import steer_gym
from bare_training import carry_out, planned
from own_teams import PLAIN
from steer_gym.learning.sb3 import imitation, learner
from steer_gym.learning.sb3.learner import isolated
from steer_gym.learning.sb3.models import ALGORITHMS
from steer_gym.learning.sb3.samples import _thin
from steer_gym.policies.sb3_files import load_sb3_model
from steer_gym.scenario.settings import merge

LIMIT, LIFE, GAMMA = 8, 3, 0.7


class Mayfly(steer_gym.Task):
    """Every step pays 1. The first agent sees its age and dies after LIFE steps; the second runs out of time."""

    def reward(self, state):
        return {"living": np.ones(state.batch)}

    def outcome(self, state):
        return {"failure": (state.number == 0) & (state.steps >= LIFE)}

    def observe(self, state):
        return {"age": np.where(state.number == 0, state.steps, LIFE + 1)[:, None] == np.arange(LIFE + 2)}


CHANGES = {
    "world.time_limit": LIMIT / 10,
    "agent.max_speed": 0.01,
    "sensor.rays": 0,
    "reward": dict.fromkeys(("time", "failure", "proximity"), 0),
    "teams.pair": {"count": 2, "policy": "random", "task.type": Mayfly},
}
SCENARIO = steer_gym.load_scenario("Pursuit", **merge(PLAIN, CHANGES))


def trained(folder, **fields):
    small = {"num_envs": 8, "network.layers": [16], "validation": {"checks": 1, "episodes": 1}}
    return carry_out(planned(SCENARIO, folder, merge(small, fields)))[0]


def ages(observations):
    """How many samples there are of each age of the first agent, of its last observation, and of the second agent."""
    counts = np.asarray(observations)[:, -(LIFE + 2) :].sum(axis=0).astype(int).tolist()
    assert sum(counts) == len(observations), "a parked row has no age"
    return counts


def test_the_critic_learns_that_an_ending_ends_the_reward_and_a_timeout_does_not(tmp_path):
    hyperparameters = {"gamma": GAMMA, "n_steps": 12, "batch_size": 192, "n_epochs": 10, "max_grad_norm": 10}
    trained(tmp_path, steps=4000, learning_rate=0.01, network={"layers": [64]}, hyperparameters=hyperparameters)
    envs = steer_gym.make_sb3_env(SCENARIO, 50, seed=0)
    model, observations = load_sb3_model(tmp_path / "latest.zip"), [envs.reset()]
    for _ in range(LIFE - 1):
        observations.append(envs.step(model.predict(observations[-1])[0])[0])
    values = (
        model.policy.predict_values(torch.as_tensor(np.concatenate(observations)))
        .detach()
        .numpy()
        .reshape(LIFE, 50, 2)
        .mean(axis=1)
    )
    np.testing.assert_allclose(values[:, 0], [1 + GAMMA + GAMMA**2, 1 + GAMMA, 1], atol=0.1)
    np.testing.assert_allclose(values[:, 1], 1 / (1 - GAMMA), atol=0.1)


@pytest.mark.parametrize("algorithm", ["ppo", "recurrent-ppo"])
def test_an_update_has_each_played_step_once_and_no_other_is_counted(tmp_path, monkeypatch, algorithm):
    batches = []

    def update(model):
        for batch in model.rollout_buffer.get(model.batch_size):
            is_real = batch.mask > 0 if hasattr(batch, "mask") else slice(None)
            batches.append(batch.observations[is_real])
            if hasattr(batch, "mask"):  # before any update, a sequence that was cut rightly gives the stored values
                values = model.policy.evaluate_actions(*batch[:2], batch.lstm_states, batch.episode_starts)[0]
                np.testing.assert_allclose(values.detach()[is_real, 0], batch.old_values[is_real], atol=1e-5)
        assert len(model.rollout_buffer.returns) == model.num_timesteps  # for the explained variance

    monkeypatch.setattr(ALGORITHMS[algorithm], "train", update)
    run = trained(tmp_path, algorithm=algorithm, steps=1, hyperparameters={"n_steps": 2 * LIMIT, "batch_size": 64})
    episodes = 2 * 8
    assert ages(torch.cat(batches)) == [*[episodes] * LIFE, 0, episodes * LIMIT]
    assert run.record["steps"] == episodes * (LIFE + LIMIT) and sorted(map(len, batches)) == [58, 59, 59]


@pytest.mark.parametrize("algorithm", ["sac", "dqn"])
def test_a_replay_buffer_gives_only_played_steps_with_their_true_endings(tmp_path, monkeypatch, algorithm):
    batches, update = [], ALGORITHMS[algorithm].train

    def spy(model, **sizes):
        batches.append(model.replay_buffer.sample(300))
        update(model, **sizes)

    monkeypatch.setattr(ALGORITHMS[algorithm], "train", spy)
    hyperparameters = {"learning_starts": 300, "buffer_size": 1000, "n_steps": 2, "batch_size": 16}
    trained(tmp_path, algorithm=algorithm, steps=8 * 4 * (LIFE + LIMIT), hyperparameters=hyperparameters)
    last = batches[-1]
    counts = ages(last.observations)
    assert (
        sum(counts) == 300 and counts[LIFE] == 0 and counts[-1] / 300 == pytest.approx(LIMIT / (LIFE + LIMIT), abs=0.1)
    )
    is_dying = last.observations[:, -4:-2].any(dim=1)  # within two steps
    assert last.dones[:, 0].tolist() == is_dying.tolist() and last.rewards.min() >= 1
    assert np.isfinite(load_sb3_model(tmp_path / "latest.zip").policy.parameters_to_vector()).all()


def test_a_warm_start_learns_from_played_steps_alone(tmp_path, monkeypatch):
    fitted = []
    monkeypatch.setattr(imitation, "_fit", lambda student, optimiser, samples: fitted.append(samples))
    monkeypatch.setattr(
        learner.Learner, "_train_to_checkpoint", lambda self, *_: setattr(self.model, "num_timesteps", 1)
    )
    warm_start = {"teacher": "random", "steps": imitation.ROUNDS * imitation.ROWS * LIMIT}
    trained(tmp_path, steps=1, warm_start=warm_start, hyperparameters={"gamma": GAMMA})
    inputs, _, returns = fitted[-1]
    episodes = imitation.ROUNDS * imitation.ROWS // 2
    assert ages(inputs) == [*[episodes] * LIFE, 0, episodes * LIMIT]
    np.testing.assert_allclose(returns[inputs[:, -(LIFE + 2)] == 1], 1 + GAMMA + GAMMA**2, rtol=1e-6)


def test_thinning_keeps_its_share_and_on_average_the_gradients_of_all_samples():
    random = np.random.default_rng(0)
    errors, slopes = random.standard_t(3, (32, 64)), random.normal(size=(32, 64))
    slopes += errors  # stands for each sample's gradient, which goes with its advantage
    is_played, shares, estimates = random.random(errors.shape) < 0.9, [], []
    with isolated():
        np.random.seed(0)  # noqa: NPY002
        for _ in range(200):
            buffer = SimpleNamespace(advantages=errors, values=np.zeros_like(errors))
            is_kept = _thin(buffer, is_played, 0.3, normalises=False)
            assert not (is_kept & ~is_played).any()
            shares.append(is_kept.sum() / is_played.sum())
            estimates.append([(each * slopes)[is_kept].mean() for each in (buffer.advantages, buffer.returns)])
    assert np.mean(shares) == pytest.approx(0.3, abs=0.01)
    assert np.mean(estimates, axis=0) == pytest.approx([(errors * slopes)[is_played].mean()] * 2, rel=0.01)
