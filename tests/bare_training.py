"""Training with no baselines, choices or comparison, which would take most of a short test's time."""

from pathlib import Path

from steer_gym.evaluation.workers import InlineExecutor
from steer_gym.learning.planning import plan_runs
from steer_gym.learning.recipe import Request
from steer_gym.learning.sb3.hardware import Hardware
from steer_gym.learning.scheduling import train_runs


def planned(source, folder, fields, resume=False):
    return plan_runs(Request.of(source, fields), Path(folder), resume)


def carry_out(plan, executor=None):
    """Returns the runs, by team and then by seed."""
    train_runs(plan, [], Hardware(), executor or InlineExecutor(), lambda *progress: None)
    return [job.run for jobs in plan.values() for job in jobs]
