"""Recordings of people's tracks, and the files that hold them. Pandas is imported on use."""

from steer_gym.scenario.recordings.reading import SIMULATED, read_recording
from steer_gym.scenario.recordings.recording import Recording

__all__ = ["SIMULATED", "Recording", "read_recording"]
