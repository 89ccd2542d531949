"""Write the snapshots in tests/frozen/ anew: episodes of each env id and variant, and the teams' default policies.

python tests/freeze.py

Run it when a change is meant to alter episodes. The samples of stored formats beside them never change.
"""

import json
import tomllib

import gymnasium as gym
import numpy as np

import steer_gym
from helpers import FROZEN
from steer_gym.policies.loading import SHIPPED
from variants import VARIANTS

EVERY = 8  # steps between stored observations


def trace(env, seed, choose):
    """One episode, as arrays. `choose` takes the step's number and the observation."""
    observations, actions, rewards, ended = [env.reset(seed=seed)[0]], [], [], (False, False)
    while not any(ended):
        actions.append(np.asarray(choose(len(actions), observations[-1]), env.action_space.dtype))
        if env.unwrapped.scenario.target.motion == "external":
            env.unwrapped.drive_target((3 * np.cos(len(actions) / 20), 1.0))
        observation, reward, *ended, info = env.step(actions[-1])
        observations.append(observation)
        rewards.append(reward)
    arrays = {"actions": actions, "observations": observations[::-EVERY] + observations[:1], "rewards": rewards}
    return {key: np.array(values) for key, values in (arrays | {"ended": ended} | info).items()}


def record(env, sources, path):
    """An episode by each of three policies, chosen so that every kind of ending is likely to be there."""
    arrays = {"scenario": json.dumps(env.unwrapped.scenario.model_dump(mode="json"))}
    for seed, source in enumerate(sources):
        policy = steer_gym.load_policy(source, env)
        episode = trace(env, seed, lambda step, observation, policy=policy: policy.predict(observation)[0])
        arrays |= {f"{seed} {key}": values for key, values in episode.items()}
    np.savez_compressed(path, **arrays)


def trajectory_file(name):
    """`name` is an env id or a variant's name."""
    folder = "variants" if name in VARIANTS else "trajectories"
    return FROZEN / folder / f"{name.removeprefix('SteerGym/')}.npz"


def env_of(name):
    """The other agents of a team task seek, since a planner's choice between near ties depends on the processor."""
    if name in VARIANTS:
        return gym.make("SteerGym/Pursuit-v0", **VARIANTS[name])
    teams = steer_gym.load_scenario(name).teams
    return gym.make(name, **{f"teams.{team}.policy": "seek" for team in teams})


def drivers():
    """The policy files that drive the teams of each env id by default, and so are a part of its behaviour."""
    found = {}
    for name in ENV_IDS:
        scenario = steer_gym.load_scenario(name)
        for team, settings in scenario.teams.items():
            text = (SHIPPED / scenario.preset / team / f"{settings.policy}.toml").read_text("utf-8")
            found[f"{name} {team}"] = tomllib.loads(text) | {"description": settings.policy}
    return found


ENV_IDS = [name for name in gym.registry if name.startswith("SteerGym/")]

if __name__ == "__main__":
    stored = FROZEN / "drivers.json"
    stored.write_text(json.dumps(drivers(), indent=1) + "\n", "utf-8")
    for name in (*ENV_IDS, *VARIANTS):
        env = env_of(name)
        scenario = env.unwrapped.scenario
        skilful = "planner" if scenario.world.map or scenario.teams else "orca"  # ORCA is skilful with any sensor
        record(env, [skilful, "random", "seek" if name in VARIANTS else lambda _: [0, 0]], trajectory_file(name))
