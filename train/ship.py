"""Make finished training its task's built-in `ppo`, with a record of what it took.

steer-gym train train/Pursuit.toml --out runs/Pursuit
python train/ship.py runs/Pursuit
"""

import argparse
import shutil
from pathlib import Path

from steer_gym._files import write_json
from steer_gym.learning.storage.writer import RunWriter
from steer_gym.policies.loading import shipped_folder


def ship(runs: list[RunWriter]) -> None:
    """The first seed is `ppo`, whatever its score. The others ship so that all can be published."""
    scenario = runs[0].scenario()
    folder, records = shipped_folder(scenario), []
    for run in runs:
        seed = run.recipe().seeds[0]
        file = "ppo.npz" if run is runs[0] else f"other-seeds/seed-{seed}.npz"
        (folder / file).parent.mkdir(exist_ok=True)
        shutil.copyfile(run.best_weights(), folder / file)
        facts = {key: run.record[key] for key in ("steps", "cpu_seconds", "best", "versions")}
        records.append({"file": file, "seed": seed, **facts})
    write_json(folder / "ppo.json", {"version": 1, "runs": records})
    print(f"Shipped {runs[0].folder} as {scenario.preset}'s ppo. Now run baselines/leaderboard.py.")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folders", type=Path, nargs="+", help="each holds a run, self-play, or those of several seeds")
for source in parser.parse_args().folders:
    seeds = [RunWriter(path) for path in sorted(source.glob("seed-*"))] or [RunWriter(source)]
    teams = [[seed.sides[team] for seed in seeds] for team in seeds[0].sides] or [seeds]
    for run in (run for runs in teams for run in runs):
        if not (run.exists and run.record["finished"] and run.recipe().algorithm == "ppo"):
            parser.error(f"{run.folder} is not a finished PPO run")
    for runs in teams:
        ship(runs)
