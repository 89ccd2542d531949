"""The former names of `perception.rays`."""

from steer_gym.steering.base import Situation
from steer_gym.steering.perception.rays import ray_before

ray_vectors = Situation._ray_vectors
__all__ = ["ray_before", "ray_vectors"]
