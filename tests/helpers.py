import os
import re
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import steer_gym
from steer_gym._presets import PRESETS
from steer_gym.scenario.settings import merge

__all__ = ["PRESETS"]

ROOT = Path(__file__).parent.parent
FROZEN = ROOT / "tests" / "frozen"
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference data in ../shared is absent")
STILL = np.zeros(2, np.float32)
OPEN = {
    "world": {"width": 200, "height": 200, "walled": False},
    "target": {"motion": "straight"},
    "obstacles": {"count": 0},
}


def assert_holds(found, stored, place=""):
    """Everything stored is still there, to within rounding. `found` may have gained keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value, f"{place}.{key}")
    elif isinstance(stored, list):
        for ours, theirs in zip(found, stored, strict=True):
            assert_holds(ours, theirs, place)
    else:
        assert found == (pytest.approx(stored, abs=1e-4) if isinstance(stored, float) else stored), place


def assert_same_episodes(found, stored):
    """Two CSV files of results. A new save has the newest version, and may name what a migration has pinned."""
    found, stored = (pd.read_csv(each, dtype=str, keep_default_na=False) for each in (found, stored))
    for new, old in zip(found["scenario"], stored["scenario"], strict=True):
        assert set(re.findall(r"[\w.]+", old)) <= set(re.findall(r"[\w.]+", new))
    pd.testing.assert_frame_equal(*(each.drop(columns=["version", "scenario"]) for each in (found, stored)))


def make(name="Pursuit", **changes):
    return gym.make(f"steer_gym:SteerGym/{name}-v0", **changes).unwrapped


def shortened(name, seconds, **changes):
    """A preset whose episodes last no longer than this."""
    changes |= {"world.time_limit": seconds, "task.duration": seconds}
    changes |= {"teams.runners.task.duration": seconds} if name == "Tag" else {}
    return steer_gym.load_scenario(name, **changes)


def staged(scene, **changes):
    """An env on an open plain, reset to a hand-placed scene; returns it and the first observation."""
    env = make(**merge(merge(OPEN, {"obstacles.count": len(scene.obstacles)}), changes))
    return env, env.reset(seed=0, options={"scene": scene})[0]


def steer(env, observation, behaviour, steps):
    """Let a behaviour or policy drive; returns the snapshot after each step."""
    is_loaded = isinstance(behaviour, steer_gym.Policy)
    policy, snapshots = behaviour if is_loaded else steer_gym.load_policy(behaviour, env), []
    for _ in range(steps):
        observation, _, terminated, truncated, _ = env.step(policy.predict(observation)[0])
        snapshots.append(env.snapshot())
        if terminated or truncated:
            break
    return snapshots


def random_episode(env, seed, steps=400):
    """Every step's result under actions that depend on the seed alone."""
    env.action_space.seed(seed)
    results = [env.reset(seed=seed)]
    for _ in range(steps):
        results.append(env.step(env.action_space.sample()))
        if results[-1][2] or results[-1][3]:
            break
    return results


def place(disc):
    return complex(*disc.position)


def motion(disc):
    return complex(*disc.velocity)


def python(*words, cwd=None, **environment):
    """Run Python in a new process; a variable set to None is removed."""
    variables = {key: str(value) for key, value in (os.environ | environment).items() if value is not None}
    done = subprocess.run([sys.executable, *map(str, words)], cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:] + done.stdout[-3000:]
    return done
