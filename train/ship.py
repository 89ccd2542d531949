"""Make finished training its task's built-in `ppo`, with a record of what it took.

steer-gym train train/Pursuit.toml --out runs/Pursuit
python train/ship.py runs/Pursuit
"""

import argparse
import dataclasses
from pathlib import Path

from steer_gym._files import write_json
from steer_gym.learning.storage.writer import RunWriter
from steer_gym.policies.loading import shipped_folder
from steer_gym.policies.network_file import load_network, save_network


def ship(runs: list[RunWriter]) -> None:
    """The first seed gets the name, whatever its score. The others ship so that all can be published."""
    scenario, name = runs[0].scenario(), "ppo"
    folder, records = shipped_folder(scenario), []
    for old in folder.glob(f"other-seeds/{name}-*.npz"):
        old.unlink()
    for run in runs:
        seed, record = run.recipe().seeds[0], run.record
        file = f"{name}.npz" if run is runs[0] else f"other-seeds/{name}-{seed}.npz"
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        network = dataclasses.replace(load_network(run.best_weights()), training_seconds=record["cpu_seconds"])
        save_network(network, folder / file)
        facts = {key: record[key] for key in ("steps", "cpu_seconds", "best", "history", "versions")}
        records.append({"file": file, "seed": seed, **facts})
    write_json(folder / f"{name}.json", {"version": 1, "runs": records})
    print(f"Shipped {runs[0].folder} as {scenario.preset}'s {name}. Now run baselines/leaderboard.py.")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folders", type=Path, nargs="+", help="each holds a run, self-play, or those of several seeds")
for source in parser.parse_args().folders:
    seeds = [RunWriter(path) for path in sorted(source.glob("seed-*"))] or [RunWriter(source)]
    teams = [[seed.sides[team] for seed in seeds] for team in seeds[0].sides] or [seeds]
    for run in (run for runs in teams for run in runs):
        if not (run.exists and run.record["finished"] and run.recipe().algorithm == "ppo"):
            parser.error(f"{run.folder} is not a finished PPO run")
        if given := run.recipe().given:
            parser.error(f"{run.folder} was given {' and '.join(given)}, so it is no `ppo`")
    for runs in teams:
        ship(runs)
