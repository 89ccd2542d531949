"""What each part of PursuitHard's recipe is worth in a short run. Writes the table in docs/training.md.

python baselines/ablation.py [--jobs N] [--out DIR]

It takes about 30 minutes on one core, and goes on where it was stopped.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import steer_gym
from pages import ROOT, replace_section
from steer_gym.scenario.settings import merge

# The trainer's closing comparison is not used here, so it is cut to one episode.
SHORT = {"steps": 2_000_000, "validation": {"checks": 2, "episodes": 500}, "seeds": {"test_episodes": 1}}
EPISODES = 2000
FIRST_SEED = 1_500_000  # validation episodes that pick no checkpoint


def stage(until: float, **changes: dict) -> dict:
    return {"until": until, "set": merge({"reward": {"collision": -2.0}}, changes)}


COLD = {"warm_start": {"teacher": ""}}
DENSE = {"network.ray_layers": []}
OWN_REWARD = {"curriculum": []}
FAR_SIGHTED = {"hyperparameters": {"gamma": 0.99, "gae_lambda": 0.9}}
EASY_FIRST = [
    stage(0.25, obstacles={"count": 12}, target={"speed": 1.5}),
    stage(0.5, obstacles={"count": 22}, target={"speed": 2.2}),
    stage(1.0),
]
VARIANTS = {
    "The recipe": {},
    "No ray layers": DENSE,
    "No warm start": COLD,
    "A curriculum in place of the warm start": COLD | {"curriculum": EASY_FIRST},
    "The task's own reward (collision -1, not -2)": OWN_REWARD,
    "Ten times the proximity penalty": {"curriculum": [stage(1.0, reward={"proximity": -2.0})]},
    "The default gamma and lambda (0.99 and 0.9, not 0.98 and 0.8)": FAR_SIGHTED,
    "Plain PPO: no ray layers or warm start; default reward, gamma and lambda": DENSE | COLD | OWN_REWARD | FAR_SIGHTED,
}


def measure(name: str, folder: Path) -> list[str]:
    settings = merge(SHORT, VARIANTS[name])
    runs = steer_gym.train(
        ROOT / "train" / "PursuitHard.toml", folder, seed=[0, 1], resume=True, progress=False, **settings
    )
    figures = steer_gym.evaluate("PursuitHard", runs, EPISODES, FIRST_SEED).policies.values()
    successes = [100 * each["success_rate"]["value"] for each in figures]
    seconds = sum(run.history[-1]["cpu_seconds"] for run in runs) / len(runs)
    return [name, f"{sum(successes) / len(runs):.1f}", ", ".join(f"{each:.1f}" for each in successes), f"{seconds:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("runs/ablation"))
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        rows = list(pool.map(measure, VARIANTS, (arguments.out / str(i) for i in range(len(VARIANTS)))))
    header = ["Variant", "Mean success (%)", "Each seed", "CPU time (s)"]
    replace_section("docs/training.md", "ablation", [header, *rows])


if __name__ == "__main__":
    main()
