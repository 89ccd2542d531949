"""Gymnasium environments, steering baselines and evaluation for moving agents.

docs/api.md lists the public API. Everything else is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from steer_gym._errors import SteerGymError
from steer_gym._version import __version__
from steer_gym.envs import make_parallel_env, make_sb3_env, make_team_env, register_envs

if TYPE_CHECKING:
    from steer_gym.control import Controller, load_controller
    from steer_gym.evaluation import Benchmark, Result, benchmark, evaluate, load_result
    from steer_gym.evaluation.episode import Episode, rollout
    from steer_gym.learning.export import export
    from steer_gym.learning.train import Run, train
    from steer_gym.learning.tuning import TunedPolicy, tune
    from steer_gym.policies import Policy, load_policy
    from steer_gym.scenario import Scenario, load_scenario
    from steer_gym.scenario.task import Task
    from steer_gym.sim.data.scene import Disc, Scene, Snapshot
    from steer_gym.sim.sensing.layout import ObservationLayout
    from steer_gym.sim.tasks.task_state import TaskState

__all__ = [
    "Benchmark",
    "Controller",
    "Disc",
    "Episode",
    "ObservationLayout",
    "Policy",
    "Result",
    "Run",
    "Scenario",
    "Scene",
    "Snapshot",
    "SteerGymError",
    "Task",
    "TaskState",
    "TunedPolicy",
    "__version__",
    "benchmark",
    "evaluate",
    "export",
    "load_controller",
    "load_policy",
    "load_result",
    "load_scenario",
    "make_parallel_env",
    "make_sb3_env",
    "make_team_env",
    "rollout",
    "train",
    "tune",
]

# Imported on first use, so that `steer-gym --help` need not wait for Numba.
_HOMES = {
    "control": ("Controller", "load_controller"),
    "evaluation": ("Benchmark", "Result", "benchmark", "evaluate", "load_result"),
    "learning.export": ("export",),
    "learning.train": ("Run", "train"),
    "learning.tuning": ("TunedPolicy", "tune"),
    "evaluation.episode": ("Episode", "rollout"),
    "policies": ("Policy", "load_policy"),
    "scenario": ("Scenario", "load_scenario"),
    "scenario.task": ("Task",),
    "sim.tasks.task_state": ("TaskState",),
    "sim.sensing.layout": ("ObservationLayout",),
    "sim.data.scene": ("Disc", "Scene", "Snapshot"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"steer_gym.{home}"), name)
    raise AttributeError(f"module 'steer_gym' has no attribute '{name}'")


register_envs()
