"""Train `hybrid`, the one network for any robot, on all the lessons of hybrid/lessons.toml at once.

python train/hybrid.py [--steps N] [--out DIR] [--ship]

It learns from scratch, with no teacher, and keeps its last weights. DIR holds them as policy.npz, which is a POLICY,
and a checkpoint from which the same command goes on.

The built-in weights were trained so in three parts, up to 13, 20 and 27 million steps, and the lessons were widened
before each. A run from the start with the present lessons has not been made.
"""

import argparse
import time
import tomllib
from collections import Counter
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import DummyVecEnv

import steer_gym
from steer_gym._files import atomic, write_json
from steer_gym._version import versions
from steer_gym.envs.sb3 import SteerVecEnv
from steer_gym.learning.recipe.choosing import load_recipe
from steer_gym.learning.sb3.learner import LAST_ENTROPY, isolated
from steer_gym.learning.sb3.models import learning_rate_of, new_model
from steer_gym.learning.sb3.samples import ChooseSamples
from steer_gym.learning.sb3.wrappers import Translated
from steer_gym.learning.storage.checkpoint import load_model
from steer_gym.policies.interface import RANGES, VERSION
from steer_gym.policies.loading import SHIPPED
from steer_gym.policies.look_ahead.ranges import misfit
from steer_gym.policies.look_ahead.translating import LookAhead
from steer_gym.policies.network_file import save_network
from steer_gym.policies.own_route import needs_route
from steer_gym.scenario.settings import merge

LESSONS = Path(__file__).with_name("hybrid") / "lessons.toml"
STEPS = 27_000_000
SETTINGS = {"kept_share": 0.3, "hyperparameters": {"batch_size": 4096, "gamma": 0.993, "gae_lambda": 0.9}}
USUAL = {"reward": {"progress": 0.06}}
LAST_COST, RISING = 8.0, 0.4  # the factor on a collision's cost rises from 1 to this, over this share of the steps
ROLLOUTS_IN_A_REPORT = 25


class Lessons(DummyVecEnv):
    """Several envs as one. Only the attributes that SB3 asks for come from `DummyVecEnv`."""

    def __init__(self, table: dict[str, Any], seed: int) -> None:
        self.envs, self.names, self.collision_cost, self.outcomes = [], [], 1.0, Counter()
        for name, lesson in table["lessons"].items():
            own = {key: value for key, value in lesson.items() if key not in ("envs", "scenario", "shared")}
            sections = reduce(merge, [*(table["shared"][each] for each in lesson.get("shared", ())), own], USUAL)
            source = lesson.get("scenario", "Navigate")
            scenario = steer_gym.load_scenario(LESSONS.parent / source if "." in source else source, **sections)
            if trained_for := misfit(table[RANGES], scenario):
                raise SystemExit(f"The lesson {name} is not within the ranges, which have {trained_for}.")
            env = SteerVecEnv(scenario, lesson["envs"])
            env.seed(2**31 + 2**32 * (seed + len(self.envs)))  # far from every validation and test seed
            self.envs.append(Translated(env, LookAhead(scenario, needs_route(scenario), takes_other_blocks=False)))
            self.names += [name] * env.num_envs
        self._ends = np.cumsum([env.num_envs for env in self.envs])
        super(DummyVecEnv, self).__init__(len(self.names), self.envs[0].observation_space, self.envs[0].action_space)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs

    def reset(self) -> Any:
        return np.concatenate([env.reset() for env in self.envs])

    def step_wait(self) -> Any:
        results = [env.step(part) for env, part in zip(self.envs, np.split(self.actions, self._ends[:-1]), strict=True)]
        *arrays, infos = zip(*results, strict=True)
        (observations, rewards, dones), infos = map(np.concatenate, arrays), [info for each in infos for info in each]
        for row in np.flatnonzero(dones):
            self.outcomes[self.names[row], infos[row]["episode"]["outcome"]] += 1
            rewards[row] += (self.collision_cost - 1) * infos[row]["reward_collision"]
        return observations, rewards, dones, infos

    def report(self) -> str:
        """Each lesson's percentages of successes and collisions since the last report, while exploring."""
        counts, self.outcomes, parts = self.outcomes, Counter(), []
        for name in dict.fromkeys(self.names):
            share = 100 / max(sum(count for (lesson, _), count in counts.items() if lesson == name), 1)
            parts.append(f"{name} {share * counts[name, 'success']:.0f}/{share * counts[name, 'collision']:.0f}")
        return ", ".join(parts)


class Schedules(BaseCallback):
    """Raises the cost of a collision, lowers the bonus for entropy, and now and then reports and saves."""

    model: Any

    def __init__(self, lessons: Lessons, recipe: Any, ranges: dict[str, Any], folder: Path, seconds: float) -> None:
        super().__init__()
        self.lessons, self.recipe, self.ranges, self.folder = lessons, recipe, ranges, folder
        self.began, self.rollouts = time.process_time() - seconds, 0

    def _on_rollout_start(self) -> None:
        done = self.model.num_timesteps / self.recipe.steps
        self.lessons.collision_cost = 1 + (LAST_COST - 1) * min(done / RISING, 1)
        self.model.ent_coef = self.recipe.hyperparameters["ent_coef"] * (1 - (1 - LAST_ENTROPY) * done)
        self.rollouts += 1
        if self.rollouts % ROLLOUTS_IN_A_REPORT == 0:
            self._on_training_end()

    def _on_training_end(self) -> None:
        self.model.training_seconds = seconds = round(time.process_time() - self.began, 1)
        with atomic(self.folder / "latest.zip") as scratch:
            self.model.save(scratch, exclude=["_last_obs"])
        network = self.model.policy.looking_ahead({"version": VERSION, RANGES: self.ranges})
        save_network(replace(network, given=self.recipe.given, training_seconds=seconds), self.folder / "policy.npz")
        print(f"{self.model.num_timesteps:,} steps, {seconds:.0f} s: {self.lessons.report()}", flush=True)

    def _on_step(self) -> bool:
        return True


def train(steps: int, folder: Path) -> Any:
    table, checkpoint = tomllib.loads(LESSONS.read_text("utf-8")), folder / "latest.zip"
    recipe, scenario = load_recipe("Navigate", SETTINGS | {"steps": steps, "network": {"moves": True}})
    lessons = Lessons(table, seed=100 * checkpoint.is_file())
    if checkpoint.is_file():
        model = load_model(checkpoint, lessons, learning_rate_of(recipe), "cpu")
    else:
        model = new_model(recipe, scenario, lessons, seed=None)
    schedules = Schedules(lessons, recipe, table[RANGES], folder, getattr(model, "training_seconds", 0.0))
    model.learn(steps - model.num_timesteps, [schedules, ChooseSamples(recipe, False)], reset_num_timesteps=False)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=STEPS, metavar="N")
    parser.add_argument("--out", type=Path, default=Path("runs/hybrid"), metavar="DIR")
    parser.add_argument("--ship", action="store_true", help="make the result the built-in network")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with isolated():
        set_random_seed(0)
        model = train(arguments.steps, arguments.out)
    if arguments.ship:
        (SHIPPED / "hybrid.npz").write_bytes((arguments.out / "policy.npz").read_bytes())
        facts = versions("torch", "stable_baselines3")
        run = {"file": "hybrid.npz", "seed": 0, "steps": model.num_timesteps, "cpu_seconds": model.training_seconds}
        write_json(SHIPPED / "hybrid.json", {"version": 1, "runs": [run | {"versions": facts}]})


if __name__ == "__main__":
    main()
