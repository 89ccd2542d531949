"""Playing test episodes, and turning them into figures, comparisons and reports."""

from steer_gym.evaluation.contest import evaluate
from steer_gym.evaluation.result import Result

__all__ = ["Result", "evaluate"]
