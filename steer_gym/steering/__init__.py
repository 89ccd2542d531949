"""Steering behaviours over a batch of observations. docs/behaviours.md describes each."""

from steer_gym.steering.avoidance import AvoidCollisions, AvoidObstacles, Separate
from steer_gym.steering.base import Situation, Steering, Tune
from steer_gym.steering.combinators import Blend, Budget, Priority, Switch
from steer_gym.steering.context import Context
from steer_gym.steering.detour import Detour
from steer_gym.steering.groups import Align, Cohere, FollowLeader, Surround
from steer_gym.steering.guarding import Guard
from steer_gym.steering.planner import Dwa, Planner
from steer_gym.steering.roaming import Contain, FollowPath, FollowWall, Stop, Wander
from steer_gym.steering.social_force import SocialForce
from steer_gym.steering.strolling import Stroll
from steer_gym.steering.targeting import (
    Arrive,
    Evade,
    Flee,
    FollowRoute,
    Hide,
    Interpose,
    MatchVelocity,
    OffsetPursuit,
    Pursue,
    Seek,
)
from steer_gym.steering.velocity_obstacle import VelocityObstacle

__all__ = [
    "Align",
    "Arrive",
    "AvoidCollisions",
    "AvoidObstacles",
    "Blend",
    "Budget",
    "Cohere",
    "Contain",
    "Context",
    "Detour",
    "Dwa",
    "Evade",
    "Flee",
    "FollowLeader",
    "FollowPath",
    "FollowRoute",
    "FollowWall",
    "Guard",
    "Hide",
    "Interpose",
    "MatchVelocity",
    "OffsetPursuit",
    "Planner",
    "Priority",
    "Pursue",
    "Seek",
    "Separate",
    "Situation",
    "SocialForce",
    "Steering",
    "Stop",
    "Stroll",
    "Surround",
    "Switch",
    "Tune",
    "VelocityObstacle",
    "Wander",
]
