"""Add what is new to tests/frozen/: public names, and a trajectory for each env id. It never changes what is there.

python tests/freeze.py
"""

import json

import gymnasium as gym
import numpy as np

import steer_gym
from helpers import FROZEN
from surface import surface

EVERY = 8  # steps between stored observations


def trace(env, seed, choose):
    """One episode, as arrays. `choose` takes the step's number and the observation."""
    observations, actions, rewards, ended = [env.reset(seed=seed)[0]], [], [], (False, False)
    while not any(ended):
        actions.append(np.asarray(choose(len(actions), observations[-1]), np.float32))
        observation, reward, *ended, info = env.step(actions[-1])
        observations.append(observation)
        rewards.append(reward)
    arrays = {"actions": actions, "observations": observations[::-EVERY] + observations[:1], "rewards": rewards}
    return {key: np.array(values) for key, values in (arrays | {"ended": ended} | info).items()}


def record(env_id, path):
    """A skilful episode, a clumsy one and an idle one, so that every kind of ending is likely to be there."""
    env = gym.make(env_id)
    arrays = {"scenario": json.dumps(env.unwrapped.scenario.model_dump(mode="json"))}
    for seed, source in enumerate(["velocity-obstacle", "random", lambda observation: [0, 0]]):
        policy = steer_gym.load_policy(source, env)
        episode = trace(env, seed, lambda step, observation, policy=policy: policy.predict(observation)[0])
        arrays |= {f"{seed} {key}": values for key, values in episode.items()}
    np.savez_compressed(path, **arrays)


def trajectory_file(env_id):
    return FROZEN / "trajectories" / f"{env_id.removeprefix('SteerGym/')}.npz"


ENV_IDS = [name for name in gym.registry if name.startswith("SteerGym/")]

if __name__ == "__main__":
    promises = FROZEN / "api.txt"
    lines = {*promises.read_text("utf-8").splitlines(), *surface()}
    promises.write_text("".join(f"{line}\n" for line in sorted(lines)), "utf-8")
    for name in ENV_IDS:
        if not trajectory_file(name).exists():
            record(name, trajectory_file(name))
