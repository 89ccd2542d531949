"""What `steer-gym train TASK` reaches with no recipe, and what it costs. Writes that table in docs/training.md.

python baselines/defaults.py [--seeds N...] [--out DIR] [TASK...]

Only the named tasks and seeds are trained. The other cells come from defaults.json. All of it takes about two hours.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import steer_gym
from pages import replace_section
from steer_gym._files import write_json
from steer_gym.evaluation.comparison import compare

TASKS = ("Pursuit", "PursuitHard", "Navigate", "Clutter", "Swap")
RECORD = Path(__file__).with_name("defaults.json")


def timed(*words: object) -> float:
    """The CPU seconds of a whole command."""
    before = os.times()
    subprocess.run([sys.executable, "-m", "steer_gym", *map(str, words)], check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def figures(folder: Path, seconds: float, unit: float) -> dict:
    """From the comparison that ends the command, in which the run comes last."""
    result = steer_gym.load_result(folder / "results.json")
    rates = {name: each["success_rate"]["value"] for name, each in result.policies.items()}
    *scripted, run = rates
    best = max(scripted, key=rates.__getitem__)
    verdict = compare(result.episodes[run], result.episodes[best])["success_rate"]["verdict"]
    facts = {"success": rates[run], "best": best, "best_success": rates[best], "verdict": verdict}
    return facts | {"seconds": round(seconds), "unit": round(unit)}


def publish(record: dict) -> None:
    rows = [["Task", "Success (%), each seed", "Best scripted policy", "CPU time (s)", "As a multiple of plain PPO's"]]
    for task in filter(record.__contains__, TASKS):
        runs = [record[task][seed] for seed in sorted(record[task])]
        marks = ["**" if run["verdict"] == "worse" else "" for run in runs]
        rates = [f"{mark}{100 * run['success']:.1f}{mark}" for run, mark in zip(runs, marks, strict=True)]
        best = f"`{runs[0]['best']}`: {100 * runs[0]['best_success']:.1f}"
        costs = [str(run["seconds"]) for run in runs], [f"{run['seconds'] / run['unit']:.1f}" for run in runs]
        rows.append([task, ", ".join(rates), best, *map(", ".join, costs)])
    write_json(RECORD, record)
    replace_section("docs/training.md", "defaults", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help="all by default: " + ", ".join(TASKS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("runs/defaults"))
    arguments = parser.parse_args()
    if unknown := set(arguments.tasks) - set(TASKS):
        parser.error(f"there is no row for {', '.join(sorted(unknown))}")
    record = json.loads(RECORD.read_text("utf-8"))
    for task in TASKS:  # so that no timed command compiles anything
        timed(
            "train", task, "--steps", 1, "--set", "seeds.test_episodes=1", "--out", arguments.out / "compiling" / task
        )
    unit = timed("train", "Pursuit", "--plain", "--out", arguments.out / "plain")
    for task in arguments.tasks or TASKS:
        for seed in arguments.seeds:
            folder = arguments.out / f"{task}-{seed}"
            seconds = timed("train", task, "--seed", seed, "--out", folder)
            record.setdefault(task, {})[str(seed)] = figures(folder, seconds, unit)
            publish(record)


if __name__ == "__main__":
    main()
