"""Each algorithm with dense layers on Pursuit. Writes that table in docs/training.md.

python baselines/algorithms.py [--out DIR]

It takes about 15 minutes, and goes on where it was stopped.
"""

import argparse
from pathlib import Path

import steer_gym
from pages import replace_section
from steer_gym.evaluation.writers.tables import figure

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("runs/algorithms"))
out = parser.parse_args().out

rows = [["`--algo`", "Steps", "CPU time (s)", "Success (%)", "`seek` on the same episodes (%)"]]
for name in ("ppo", "sac", "dqn", "recurrent-ppo"):
    run = steer_gym.train(
        "Pursuit", out / name, algo=name, plain=True, network={"ring": False}, resume=(out / name).exists()
    )
    rates = [figure(run.result.policies[who]["success_rate"], "%") for who in (str(run), "seek")]
    seconds = run.history[-1]["cpu_seconds"]
    rows.append([f"`{name}`", f"{run.steps / 1e6:.1f} million", f"{seconds:.0f}", *rates])
replace_section("docs/training.md", "algorithms", rows)
