"""Moved to `learning.train`."""

from steer_gym.learning.train import Run, train

__all__ = ["Run", "train"]
