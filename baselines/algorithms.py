"""Each algorithm's defaults on Pursuit. Writes the first table in docs/training.md.

python baselines/algorithms.py [--out DIR]

It takes about 15 minutes, and goes on where it was stopped.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import steer_gym
from pages import replace_section
from steer_gym.evaluation.tables import figure
from steer_gym.learning.run import Run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("runs/algorithms"))
out = parser.parse_args().out

rows = [["`--algo`", "Steps", "CPU time (s)", "Success (%)", "`seek` on the same episodes (%)"]]
for name in ("ppo", "sac", "dqn", "recurrent-ppo"):
    command = ["train", "Pursuit", "--algo", name, "--out", str(out / name), "--resume"]
    subprocess.run([sys.executable, "-m", "steer_gym", *command], check=True)
    record, policies = Run(out / name).record, steer_gym.load_result(out / name / "results.json").policies
    rates = [figure(policies[who]["success_rate"], "%") for who in (str(out / name), "seek")]
    rows.append([f"`{name}`", f"{record['steps'] / 1e6:.1f} million", f"{record['cpu_seconds']:.0f}", *rates])
replace_section("docs/training.md", "algorithms", rows)
