"""The former names of `body` and `perception.odometry`."""

from steer_gym.steering.body import Motion, drive_each
from steer_gym.steering.body import body_of as limits_of
from steer_gym.steering.perception.odometry import Odometry

__all__ = ["Motion", "Odometry", "drive_each", "limits_of"]
