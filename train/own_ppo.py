"""PPO in plain torch, as a template for your own algorithm. With teams, each has a network that its agents share.

python train/own_ppo.py [TASK] [--steps N] [--seed N] [--out DIR]

It writes DIR/TASK/seed-N.onnx, so `steer-gym benchmark planner DIR` scores every task and seed that you have trained.
"""

import argparse
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import steer_gym

AGENTS = 512  # that play at once
HORIZON = 32  # steps between updates
EPOCHS, MINIBATCHES = 2, 16
LEARNING_RATE, GAMMA, LAMBDA, CLIP = 2e-3, 0.99, 0.9, 0.2
FIRST_SEED = 2**31  # of training, far from the validation and test episodes


class OneTeam:
    """Gymnasium's vector env in the form of a team env: one team, of one agent."""

    def __init__(self, scenario, num_envs):
        self.env = gym.make_vec("SteerGym/Pursuit-v0", num_envs, scenario=scenario)

    def reset(self, seed):
        observations, _ = self.env.reset(seed=seed)
        return self.team(observations), {"alive": self.team(np.ones(self.env.num_envs, bool))}

    def step(self, actions):
        observations, rewards, terminated, truncated, info = self.env.step(actions["agent"][:, 0])
        # An env whose episode has ended spends its next step on the reset, and ignores that action.
        info = {"alive": self.team(~(terminated | truncated)), "is_success": self.team(info["is_success"])}
        return *map(self.team, (observations, rewards, terminated, truncated)), info

    @staticmethod
    def team(array):
        return {"agent": array[:, None]}


def network(inputs, outputs):
    layers = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs))
    layers[-1].weight.data *= 0.01
    return layers


class Learner(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.actor, self.critic = network(size, 2), network(size, 1)
        self.log_std = nn.Parameter(torch.full((2,), -0.5))
        self.optimiser = torch.optim.Adam(self.parameters(), fused=True)

    def distribution(self, observations):
        return torch.distributions.Normal(self.actor(observations), self.log_std.exp(), validate_args=False)

    def update(self, steps, last_observations, learning_rate):
        """Each of `steps` has (worlds, agents, ...) arrays. `alive` marks the rows in which an agent really acted."""
        observations, actions, rewards, terminated, truncated, alive = (
            torch.from_numpy(np.stack(column)) for column in zip(*steps, strict=True)
        )
        with torch.no_grad():
            values = self.critic(torch.cat([observations, torch.from_numpy(last_observations)[None]]))[..., 0]
            old_log_chances = self.distribution(observations).log_prob(actions).sum(-1)
        # The observation after an episode's last step is still that episode's, so a timeout is bootstrapped.
        advantages = rewards.float() + GAMMA * values[1:] * ~terminated - values[:-1]
        for step in reversed(range(HORIZON - 1)):
            advantages[step] += GAMMA * LAMBDA * advantages[step + 1] * ~(terminated[step] | truncated[step])
        batch = [each[alive] for each in (observations, actions, old_log_chances, advantages, advantages + values[:-1])]

        self.optimiser.param_groups[0]["lr"] = learning_rate
        for _ in range(EPOCHS if alive.sum() > 2 * MINIBATCHES else 0):
            for rows in torch.randperm(int(alive.sum())).tensor_split(MINIBATCHES):
                self.optimiser.zero_grad()
                self.loss(*(each[rows] for each in batch)).backward()
                nn.utils.clip_grad_norm_(self.parameters(), 0.5)
                self.optimiser.step()

    def loss(self, observations, actions, old_log_chances, advantages, returns):
        ratios = (self.distribution(observations).log_prob(actions).sum(-1) - old_log_chances).exp()
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        gains = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
        return ((self.critic(observations)[:, 0] - returns) ** 2 - gains).mean()


def train(scenario, steps, seed):
    """`steps` counts those of all agents. Returns each team's actor, which maps observations to actions."""
    torch.manual_seed(seed)
    if scenario.teams:
        env = steer_gym.make_team_env(scenario, max(AGENTS // sum(team.count for team in scenario.teams.values()), 1))
    else:
        env = OneTeam(scenario, AGENTS)
    observations, info = env.reset(seed=FIRST_SEED + seed * AGENTS)
    learners = {team: Learner(each.shape[-1]) for team, each in observations.items()}
    outcomes = {team: [] for team in learners}
    began, updates = time.process_time(), max(steps // (AGENTS * HORIZON), 1)
    for update in range(updates):
        rollouts = {team: [] for team in learners}
        for _ in range(HORIZON):
            with torch.no_grad():
                actions = {
                    team: learner.distribution(torch.from_numpy(observations[team])).sample().numpy()
                    for team, learner in learners.items()
                }
            seen, alive = observations, info["alive"]
            observations, rewards, terminated, truncated, info = env.step(actions)
            for team in learners:
                rollouts[team].append([each[team] for each in (seen, actions, rewards, terminated, truncated, alive)])
                outcomes[team].extend(info["is_success"][team][terminated[team] | truncated[team]])
        for team, learner in learners.items():
            learner.update(rollouts[team], observations[team], LEARNING_RATE * (1 - update / updates))
            learner.actor.training_seconds = time.process_time() - began  # results show this
            if (update + 1) % 20 == 0 and outcomes[team]:
                print(f"{(update + 1) * AGENTS * HORIZON:>10,} steps, {team}: {np.mean(outcomes[team]):.1%} succeed")
                outcomes[team].clear()
    return {team: learner.actor for team, learner in learners.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", nargs="?", default="Pursuit", help="a preset or a scenario file")
    parser.add_argument("--steps", type=int, default=3_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("runs/own"))
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # a network this small gains nothing from more
    scenario = steer_gym.load_scenario(arguments.task)
    folders = {team: scenario.name + f"-{team}" * (team != scenario.team) for team in scenario.teams}
    files = {
        team: arguments.out / folder / f"seed-{arguments.seed}.onnx"
        for team, folder in (folders or {"agent": scenario.name}).items()
    }
    if taken := [file for file in files.values() if file.exists()]:
        parser.error(f"{taken[0]} exists; choose another --out or --seed")
    for team, actor in train(scenario, arguments.steps, arguments.seed).items():
        side = scenario.of_team(team) if scenario.teams else scenario
        steer_gym.export(actor, files[team], side)
        print(steer_gym.evaluate(side, {"reynolds": "reynolds", str(files[team]): actor}, episodes=200))
