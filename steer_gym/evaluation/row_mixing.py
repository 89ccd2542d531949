"""Refusing a policy or a task whose episodes depend on the others of their batch, or on those that went before."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.evaluation.opponents import load_opponents, other_teams, policy_field
from steer_gym.evaluation.rollout import Others, Rollout
from steer_gym.policies import Policy
from steer_gym.policies.adapters import ModelPolicy, PlainModel
from steer_gym.policies.base import RandomPolicy
from steer_gym.policies.copying import Original
from steer_gym.policies.parameters import has_users_code
from steer_gym.policies.scripted import ScriptedPolicy
from steer_gym.sim.data.records import Array

EPISODES = 16
MOST_STEPS = 200  # of each
STEPS_ALONE = 800  # after which no further episode is played alone
ACTION_TOLERANCE = 0.01  # far above a network's rounding, which varies with the batch's size
STATE_TOLERANCE = 1e-4
CHECKED = "the task keeps its rows apart"  # a key of a scenario's cache
HOW = "Arrays have a row for each agent: reduce along the last axis only, as in np.linalg.norm(d, axis=-1)"


class Transcript(NamedTuple):
    """The start of some episodes. Each array is (steps, agents, ...)."""

    states: Array  # all that a task has a hand in, before each action and after the last
    actions: Array


def refuse_mixed_rows(policy: Policy, name: str, others: Others = None) -> None:
    """Play a few episodes together and then one by one, for each team whose policy or task is a user's own code."""
    others = load_opponents(policy.scenario) if others is None else others
    for label, each in {name: policy, **{policy_field(team): each for team, each in others.items()}}.items():
        scenario = each.scenario
        if not (_may_mix(each) or (scenario.task.type and CHECKED not in scenario.cache)):
            continue
        culprit = None
        with contextlib.suppress(Exception):  # playing the real episodes reports it better
            culprit = _culprit(each if each.is_batched else RandomPolicy(scenario))
        if culprit == "actions":
            raise SteerGymError(
                f"{label} acts differently in a batch than alone, so its figures would depend on num_envs. {HOW}, "
                "and keep what it remembers in obs.memory, or a model's in its state."
            )
        if culprit == "states":
            task = type(scenario.own_task).__name__ if scenario.task.type else "Another team's task"
            raise SteerGymError(
                f"{task} treats an episode differently in a batch than alone, so figures would depend on num_envs. "
                f"{HOW}, and keep what it remembers in state.memory."
            )
        scenario.cache[CHECKED] = True


def _may_mix(policy: Policy) -> bool:
    if isinstance(policy, ModelPolicy):
        is_known = type(policy.model).__module__.startswith(("stable_baselines3.", "sb3_contrib.", "steer_gym."))
        return isinstance(policy.model, PlainModel) or not is_known
    return isinstance(policy, ScriptedPolicy) and has_users_code(policy.steering)


def _culprit(policy: Policy) -> str | None:
    """The field of `Transcript` in which an episode first differs when it is played alone, with the batch's actions."""
    copy = _copier(policy)
    others = {team: RandomPolicy(policy.scenario.of_team(team)) for team in other_teams(policy.scenario)}
    seeds = policy.scenario.seeds.validation + np.arange(EPISODES)
    batch = _transcript(Rollout(copy(0), EPISODES, others=others), seeds)
    alone = Rollout(copy(0), 1, others=others)
    steps = 0
    for index in range(EPISODES):
        seed = seeds[index : index + 1]
        share = Transcript(*(np.split(part, EPISODES, axis=1)[index] for part in batch))
        transcript = _transcript(alone, seed, share.actions)
        if culprit := _first_difference(share, transcript):
            twins = (_transcript(Rollout(copy(number), 1, others=others), seed, share.actions) for number in (1, 2))
            return None if _first_difference(*twins) else culprit  # randomness of its own explains any difference
        steps += len(transcript.actions)
        if steps >= STEPS_ALONE:
            break
    return None


def _copier(policy: Policy) -> Callable[[int], Policy]:
    """Copies leave the user's own objects as they were."""
    try:
        return Original(policy).copy
    except Exception:  # pickling runs a user's code
        return lambda seed: policy


def _transcript(rollout: Rollout, seeds: Array, imposed: Array | None = None) -> Transcript:
    simulation = rollout.simulation
    playing = simulation.rows
    rollout.start(playing, seeds)

    def state() -> Array:
        stats = simulation.stats
        own: list[Any] = list(simulation.episode_values().values())
        return np.column_stack([rollout.observations, stats["reward"], stats["outcome"], *own])

    states, actions = [state()], []
    with contextlib.suppress(Exception):  # code that fails part of the way is judged by the steps before
        for step in range(MOST_STEPS if imposed is None else len(imposed)):
            rollout.decide()
            actions.append(rollout.actions.copy())
            if imposed is not None:
                rollout.actions = imposed[step]
            rollout.step(playing)
            states.append(state())
            playing = playing[~simulation.has_ended()[playing]]
            if not len(playing):
                break
    return Transcript(np.array(states), np.array(actions))


def _first_difference(one: Transcript, other: Transcript) -> str | None:
    """Over the steps that both have."""
    for step in range(min(len(one.states), len(other.states))):
        if not np.allclose(one.states[step], other.states[step], STATE_TOLERANCE, STATE_TOLERANCE, equal_nan=True):
            return "states"
        has_acted = step < min(len(one.actions), len(other.actions))
        if has_acted and not np.allclose(one.actions[step], other.actions[step], 0, ACTION_TOLERANCE):
            return "actions"
    return None
