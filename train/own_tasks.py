"""Measure what a smoothness term and randomised obstacle speeds do to PPO on Pursuit, for docs/tasks.md.

python train/own_tasks.py [--out DIR]

Runs that are already in DIR are used again.
"""

import argparse
import sys
from pathlib import Path
from statistics import fmean

import steer_gym
from steer_gym.evaluation.statistics import student

sys.path.append(str(Path(__file__).parent.parent / "baselines"))
from pages import replace_section

STEPS = 2_000_000
SEEDS = (0, 1, 2)
SPEEDS = (1.0, 2.0, 3.0, 4.0)  # m/s; the last two are beyond what any run trains on


class Smooth(steer_gym.Task):
    def reward(self, state):
        return {"smooth": -0.005 * ((state.action - state.last_action) ** 2).sum(axis=1)}


VARIANTS = {
    "plain": {},
    "smooth": {"task": {"type": Smooth, "objective": "success_rate"}},  # so that only the reward differs
    "randomised": {"randomize": {"obstacles.speed": [0.5, 2.5]}},
}


def trained(name: str, out: Path) -> list[steer_gym.Run]:
    # The trainer's closing comparison is not used here, so it is cut to one episode.
    scenario = steer_gym.load_scenario("Pursuit", seeds={"test_episodes": 1}, **VARIANTS[name])
    folder = out / name
    validation = {"checks": 4, "episodes": 200}
    settings = {"steps": STEPS, "seed": SEEDS, "validation": validation, "plain": True, "network": {"ring": False}}
    return steer_gym.train(scenario, folder, resume=folder.exists(), **settings)


def scores(runs: list[steer_gym.Run], **sections: dict[str, float]) -> dict[str, list[float]]:
    """Each run's figures on Pursuit's test episodes."""
    frame = steer_gym.evaluate("Pursuit", runs, **sections).to_pandas()
    return {
        "Jerk (m/s³)": frame["jerk"].tolist(),
        "Success (%)": (100 * frame["success_rate"]).tolist(),
        "Time to success (s)": frame["time_to_success"].tolist(),
    }


def cells(before: list[float], after: list[float]) -> list[str]:
    """Each mean with its seeds, then the difference with its interval across the seeds."""
    gain = student([new - old for old, new in zip(before, after, strict=True)])
    means = [f"{fmean(each):.1f} ({', '.join(f'{value:.1f}' for value in each)})" for each in (before, after)]
    return [*means, "{value:+.1f} [{low:+.1f}, {high:+.1f}]".format(**gain)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/own-tasks"))
    out = parser.parse_args().out
    plain, smooth, randomised = (trained(name, out) for name in VARIANTS)

    before, after = scores(plain), scores(smooth)
    rows = [["Metric", "Plain", "With the term", "Difference"]]
    rows += [[name, *cells(before[name], after[name])] for name in before]
    replace_section("docs/tasks.md", "smoothness", rows)

    rows = [["Obstacles' speed (m/s)", "Plain", "Randomised", "Difference"]]
    for speed in SPEEDS:
        successes = (scores(runs, obstacles={"speed": speed})["Success (%)"] for runs in (plain, randomised))
        rows.append([f"{speed:g}", *cells(*successes)])
    replace_section("docs/tasks.md", "randomised-speeds", rows)
