"""Everything that turns observations into actions, and loading it by name."""

from steer_gym.policies.base import Policy
from steer_gym.policies.loading import load_policy, make_policy

__all__ = ["Policy", "load_policy", "make_policy"]
