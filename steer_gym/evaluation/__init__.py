"""Playing test episodes, and turning them into figures, comparisons and reports."""

from steer_gym.evaluation.benchmarking import benchmark
from steer_gym.evaluation.evaluating import evaluate
from steer_gym.evaluation.loading import load_result
from steer_gym.evaluation.result import Benchmark, Result

__all__ = ["Benchmark", "Result", "benchmark", "evaluate", "load_result"]
