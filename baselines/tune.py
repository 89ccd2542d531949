"""Tune the shipped scripted policies again, each with the same budget, starting from its present file.

python baselines/tune.py [--jobs N] [TASK...]
"""

import argparse
import subprocess
import sys
from pathlib import Path

SHIPPED = Path(__file__).parent.parent / "steer_gym" / "policies" / "shipped"
BUDGET = ["--trials", "120", "--episodes", "400"]
UNTUNED = {"CrowdNav/orca", "Wander/reynolds-equal"}  # published and classic settings

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tasks", nargs="*")
parser.add_argument("--jobs", default="1")
arguments = parser.parse_args()
for file in sorted(SHIPPED.glob("*/*.toml")):
    task = file.parent.name
    if f"{task}/{file.stem}" not in UNTUNED and task in (arguments.tasks or [task]):
        command = ["tune", task, str(file), "--out", str(file), "--force", "--jobs", arguments.jobs, *BUDGET]
        subprocess.run([sys.executable, "-m", "steer_gym", *command], check=True)
