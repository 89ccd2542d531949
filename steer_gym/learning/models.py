"""Moved to `learning.sb3.models`."""

from steer_gym.learning.sb3.models import lstm_of, network_of, network_without_lstm, new_model

__all__ = ["lstm_of", "network_of", "network_without_lstm", "new_model"]
