"""Adapters on the one simulator: Gymnasium's env and vector env, an SB3 VecEnv, teams as arrays, and PettingZoo."""

from typing import TYPE_CHECKING, Any

import gymnasium as gym

from steer_gym._errors import require
from steer_gym._presets import VERSIONED_NAMES

if TYPE_CHECKING:
    from steer_gym.envs.parallel import SteerParallelEnv
    from steer_gym.envs.sb3 import SteerVecEnv
    from steer_gym.envs.teams import TeamEnv
    from steer_gym.scenario import ScenarioSource


def register_envs() -> None:
    for name in VERSIONED_NAMES:
        gym.register(
            f"SteerGym/{name}",
            entry_point="steer_gym.envs.single:SteerEnv",
            vector_entry_point="steer_gym.envs.vector:SteerVectorEnv",
            order_enforce=False,  # the envs check the order themselves
            kwargs={"scenario": name},
        )


def make_sb3_env(scenario: "ScenarioSource" = "Pursuit", num_envs: int = 1, **options: Any) -> "SteerVecEnv":
    """A native, monitored Stable-Baselines3 VecEnv.

    `num_envs` counts worlds. With teams there is a row for each agent of `team`, and the others follow their policies.
    Options are `team`, `seed`, `render_mode`, `max_episode_steps`, `threads`, and the scenario's sections.
    """
    require("stable_baselines3", "train")
    from steer_gym.envs.sb3 import SteerVecEnv

    return SteerVecEnv(scenario, num_envs, **options)


def make_team_env(scenario: "ScenarioSource", num_envs: int = 1, **options: Any) -> "TeamEnv":
    """A batch of worlds in which the caller drives every agent of every team, with an array for each team.

    Options are `render_mode`, `max_episode_steps`, `threads`, and the scenario's sections.
    """
    from steer_gym.envs.teams import TeamEnv

    return TeamEnv(scenario, num_envs, **options)


def make_parallel_env(scenario: "ScenarioSource", **options: Any) -> "SteerParallelEnv":
    """A PettingZoo Parallel env, in which the caller drives every agent of every team.

    Options are `render_mode`, `max_episode_steps`, and the scenario's sections.
    """
    from steer_gym.envs.parallel import SteerParallelEnv

    return SteerParallelEnv(scenario, **options)
