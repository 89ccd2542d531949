"""Former names."""

from steer_gym.scenario.recordings import SIMULATED, read_recording  # noqa: F401
