"""The scripted baseline, composed by hand and run in a plain Gymnasium loop.

python baselines/run.py [--episodes N] [--watch]
"""

import argparse

import gymnasium as gym

import steer_gym
from steer_gym.steering import AvoidObstacles, Blend, Pursue

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--episodes", type=int, default=100)
parser.add_argument("--watch", action="store_true", help="show a window")
arguments = parser.parse_args()

env = gym.make("SteerGym/Pursuit-v0", render_mode="human" if arguments.watch else None)
behaviour = Blend([Pursue(), AvoidObstacles(length=3.0, whisker_angle=20.0, braking=2.0)], weights=[1.0, 3.0])
policy = steer_gym.load_policy(behaviour, env)

successes = collisions = 0
for episode in range(arguments.episodes):
    observation, info = env.reset(seed=2_000_000 + episode)
    is_first, has_ended = True, False
    while not has_ended:
        action, _ = policy.predict(observation, episode_start=is_first)
        observation, reward, terminated, truncated, info = env.step(action)
        is_first, has_ended = False, terminated or truncated
    successes += info["is_success"]
    collisions += info["collided"]
env.close()
print(f"Of {arguments.episodes} episodes, {successes} ended in success and {collisions} in a collision.")
