"""Former names."""

from steer_gym.scenario.recordings import Recording  # noqa: F401
