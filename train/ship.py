"""Make a finished run its task's built-in `ppo`, with a record of what it took.

steer-gym train train/Pursuit.toml --out runs/Pursuit
python train/ship.py runs/Pursuit
"""

import argparse
import shutil
from pathlib import Path

from steer_gym._files import write_json
from steer_gym.learning.run import Run
from steer_gym.policies.loading import SHIPPED

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("runs", type=Path, nargs="+")
for run in map(Run, parser.parse_args().runs):
    (recipe, scenario), record = run.settings(), run.record
    if not record["finished"] or recipe.algorithm != "ppo":
        parser.error(f"{run.folder} is not a finished PPO run")
    folder = SHIPPED / scenario.preset
    shutil.copyfile(run.folder / "policy.npz", folder / "ppo.npz")
    facts = {key: record[key] for key in ("steps", "cpu_seconds", "best", "versions")}
    write_json(folder / "ppo.json", {"version": 1, "seed": recipe.seeds[0], **facts})
    print(f"Shipped {run.folder} as {scenario.preset}'s ppo. Now run baselines/leaderboard.py.")
