"""The steps that speed.py times in steer_gym."""

import itertools

import gymnasium as gym
import numpy as np

import steer_gym
from timing import Work

PURSUIT = "SteerGym/Pursuit-v0"


def random_actions(rows: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, (16, rows, 2)).astype(np.float32)


def single(env_id: str = PURSUIT) -> Work:
    env = gym.make(env_id)
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(1000)]

    def work() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return len(actions)

    return work


def batch(env_id: str = PURSUIT, num_envs: int = 1024, warm_up: int = 0, **options: object) -> Work:
    """After `warm_up` steps, which are not timed."""
    envs = gym.make_vec(env_id, num_envs, **options)
    envs.reset(seed=0)
    actions = itertools.cycle(random_actions(num_envs))

    def work(steps: int = 4) -> int:
        return sum(len(envs.step(each)[1]) for each in itertools.islice(actions, steps))

    work(warm_up)
    return work


def preset(name: str) -> Work:
    """In the steady state: episodes are at all stages, and the layouts that training draws from have been built."""
    scenario = steer_gym.load_scenario(name)
    return batch(f"SteerGym/{name}-v0", 128 if scenario.teams else 1024, warm_up=400 if scenario.world.map else 100)


def swapping_robots(robots: int, worlds: int) -> Work:
    """Steps of agents. Contacts do not end their episodes, so that none is parked and counted for no work."""
    options = {"teams": {"robots": {"count": robots}}, "task": {"on_collision": "slide"}}
    envs = steer_gym.make_sb3_env("Swap", worlds, seed=0, **options)
    envs.reset()
    actions = random_actions(envs.num_envs)
    return lambda: sum(len(envs.step(each)[1]) for each in actions)


def flock(boids: int) -> Work:
    """Steps of agents in one world, with their policy. It grows with the count, and a new episode begins every 4 s."""
    scale = (boids / 30) ** 0.5
    envs = steer_gym.make_sb3_env(
        "Flock",
        seed=0,
        world={"width": 40 * scale, "height": 24 * scale, "time_limit": 4.0},
        agent={"start": (-15 * scale, 0)},
        target={"start": (16 * scale, 0)},
        task={"tolerance": 3 * scale},
        obstacles={"count": round(14 * scale**2)},
        teams={"boids": {"count": boids, "spread": 3.5 * scale}},
    )
    policy = steer_gym.load_policy("reynolds", envs)

    def work() -> int:
        observations, state, starts = envs.reset(), None, np.ones(boids, bool)
        for _ in range(40):
            actions, state = policy.predict(observations, state, starts)
            observations, _, starts, _ = envs.step(actions)
        return 40 * boids

    return work
