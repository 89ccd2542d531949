"""A warm start: PPO's actor learns to copy a scripted teacher, and its critic to value the result."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError
from steer_gym.evaluation.rollout import Rollout
from steer_gym.learning.choice_policy import ChoicePolicy
from steer_gym.learning.recipe import Recipe
from steer_gym.learning.sb3.wrappers import translated
from steer_gym.policies import Policy
from steer_gym.policies.look_ahead.translating import LookAhead
from steer_gym.sim.maths.formulas import episode_seed
from steer_gym.steering.memory import Memory

ROUNDS = 6
ROWS = 256  # the most agents that play at once
STEPS_EACH = 500  # a short warm start has fewer agents, so that each still plays whole episodes
FEWEST_ROWS = 32
EPOCHS = 4
BATCH_SIZE = 512
LEARNING_RATE = 2e-3


class Demonstrations(NamedTuple):
    inputs: torch.Tensor
    labels: torch.Tensor  # the teacher's actions
    returns: torch.Tensor


def imitate(model: Any, teacher: Policy, recipe: Recipe) -> None:
    """DAgger (Ross, Gordon and Bagnell, 2011): after the first round the student drives and the teacher
    only labels, so the student also learns to recover from its own mistakes."""
    collector = _Collector(model, teacher, recipe)
    optimiser = torch.optim.Adam(model.policy.parameters(), LEARNING_RATE)
    steps = max(recipe.warm_start.steps // (ROUNDS * collector.rows), 1)
    rounds = []
    for number in range(ROUNDS):
        rounds.append(collector.collect(steps, does_student_drive=number > 0))
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - number / ROUNDS)
        _fit(model.policy, optimiser, Demonstrations(*map(torch.cat, zip(*rounds, strict=True))))


class _Collector:
    def __init__(self, model: Any, teacher: Policy, recipe: Recipe) -> None:
        self.model = model
        self.recipe = recipe
        rows = min(ROWS, max(math.ceil(recipe.warm_start.steps / STEPS_EACH), FEWEST_ROWS))
        self.rollout = Rollout(teacher, math.ceil(rows / teacher.scenario.agents))
        self.rows = len(self.rollout.observations)
        self.memory = Memory(self.rows)  # the student's
        self.moves = LookAhead(teacher.scenario, recipe.network.own_route) if recipe.network.moves else None
        simulation = self.rollout.simulation
        origins = np.full(simulation.size, recipe.seeds[0] + 2**62, np.uint64)  # apart from the training that follows
        seeds = episode_seed(origins, simulation.rows.astype(np.uint64), np.uint64(0))
        simulation.reset(self.rollout.observations, seeds=seeds, origins=origins)
        self._forget(simulation.rows)

    def _forget(self, worlds: NDArray[np.intp]) -> None:
        simulation = self.rollout.simulation
        for memory in (self.memory, self.rollout.policy.memory):
            memory.restart(simulation.agent_rows(worlds), simulation.policy_seeds(worlds))

    def collect(self, steps: int, does_student_drive: bool) -> Demonstrations:
        """An agent that has finished gives no samples while it waits for its team-mates."""
        student = self.model.policy
        simulation = self.rollout.simulation
        observations = self.rollout.observations
        inputs, labels, rewards, ends, is_playing = [], [], [], [], []
        for _ in range(steps):
            is_playing.append(simulation.stats["outcome"] == 0)
            seen = translated(self.moves, observations, self.memory, simulation) if self.moves else observations.copy()
            inputs.append(self.recipe.network.preprocessing(seen, self.memory))
            self.memory.end_step()
            labels.append(self.moves.moves_like(self._ask_teacher()) if self.moves else self._ask_teacher())
            actions = student.predict(inputs[-1], deterministic=True)[0] if does_student_drive else labels[-1]
            if self.moves:
                actions = self.moves.actions_for(actions)
            simulation.step(simulation.actions.decode(actions, (self.rows,)), observations)
            rewards.append(simulation.stats["reward"] * self.recipe.reward_scale)
            ends.append(simulation.stats["outcome"] != 0)
            ended = simulation.rows[simulation.has_ended()]
            simulation.reset(observations, ended)
            self._forget(ended)
        with torch.no_grad():
            value = student.predict_values(torch.as_tensor(inputs[-1], device=student.device)).cpu().numpy()[:, 0]
        returns = []
        for reward, has_ended in zip(reversed(rewards), reversed(ends), strict=True):
            value = (reward + self.model.gamma * np.where(has_ended, 0, value)).astype(np.float32)
            returns.append(value)
        kept = np.concatenate(is_playing)
        parts = (np.concatenate(part)[kept] for part in (inputs, labels, returns[::-1]))
        return Demonstrations(*(torch.as_tensor(part, device=student.device) for part in parts))

    def _ask_teacher(self) -> NDArray[Any]:
        actions = self.rollout.simulation.actions
        try:
            labels = self.rollout.policy.act(self.rollout.observations.copy())
            actions.decode(labels, (self.rows,))  # refuses a wrong shape and NaN
        except Exception as error:  # a user's teacher may raise anything
            cause = str(error) if isinstance(error, SteerGymError) else f"{type(error).__name__}: {error}"
            raise SteerGymError(f"The teacher {self.recipe.warm_start.teacher} failed. {cause}") from error
        return np.array(labels, np.int64 if actions.is_discrete else np.float32)


def _fit(student: Any, optimiser: Any, samples: Demonstrations) -> None:
    inputs, labels, returns = samples
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(inputs)).split(BATCH_SIZE):
            loss, values = _mismatch(student, inputs[batch], labels[batch])
            loss += torch.nn.functional.mse_loss(values[:, 0], returns[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()


def _mismatch(student: Any, inputs: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The actor's loss, and the critic's values."""
    if isinstance(student, ChoicePolicy):
        scores, values = student.scores_and_values(inputs)
        return student.imitation_loss(scores, labels), values
    loss: Any = torch.nn.functional.mse_loss if labels.ndim == 2 else torch.nn.functional.cross_entropy
    actor, critic = student.mlp_extractor(student.features_extractor(inputs))
    return loss(student.action_net(actor), labels), student.value_net(critic)
