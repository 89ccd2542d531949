"""What `steer-gym train` reaches with no recipe, and what it costs. Writes that table in docs/training.md.

python baselines/defaults.py [--seeds N...] [--out DIR] [COMMAND...]

Only the named commands, such as "Navigate --plain", and seeds are run. The other cells come from defaults.json.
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
from steer_gym.policies.run_folder import RunFolder

COMMANDS = ("Pursuit", "PursuitHard", "Navigate", "Navigate --plain", "Clutter", "Swap")
RECORD = Path(__file__).with_name("defaults.json")
HEADER = ["`steer-gym train`", "Given", "Success (%), each seed", "Best scripted policy"]
HEADER += ["Training (CPU s)", "Whole command (CPU s)"]


def timed(*words: object) -> float:
    """The CPU seconds of a whole command."""
    before = os.times()
    subprocess.run([sys.executable, "-m", "steer_gym", "train", *map(str, words)], check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def figures(folder: Path, seconds: float) -> dict:
    """From the comparison that ends the command, in which the run comes last."""
    result = steer_gym.load_result(folder / "results.json")
    rates = {name: each["success_rate"]["value"] for name, each in result.policies.items()}
    *scripted, run = rates
    best = max(scripted, key=rates.__getitem__)
    verdict = compare(result.episodes[run], result.episodes[best])["success_rate"]["verdict"]
    facts = {"success": rates[run], "best": best, "best_success": rates[best], "verdict": verdict}
    training = round(RunFolder(folder).record["cpu_seconds"])
    return facts | {"given": ", ".join(result.given[run]), "training": training, "seconds": round(seconds)}


def publish(record: dict) -> None:
    rows = [HEADER]
    for command in filter(record.__contains__, COMMANDS):
        runs = [record[command][seed] for seed in sorted(record[command])]
        marks = ["**" if run["verdict"] == "worse" else "" for run in runs]
        rates = [f"{mark}{100 * run['success']:.1f}{mark}" for run, mark in zip(runs, marks, strict=True)]
        best = f"`{runs[0]['best']}`: {100 * runs[0]['best_success']:.1f}"
        costs = (", ".join(str(run[key]) for run in runs) for key in ("training", "seconds"))
        rows.append([f"`{command}`", runs[0]["given"] or "nothing", ", ".join(rates), best, *costs])
    write_json(RECORD, record)
    replace_section("docs/training.md", "defaults", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", metavar="COMMAND", help="all by default: " + ", ".join(COMMANDS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("runs/defaults"))
    arguments = parser.parse_args()
    if unknown := set(arguments.commands) - set(COMMANDS):
        parser.error(f"there is no row for {', '.join(sorted(unknown))}")
    record = json.loads(RECORD.read_text("utf-8"))
    for command in arguments.commands or COMMANDS:
        words = command.split()
        folder = arguments.out / "".join(words)
        timed(*words, "--steps", 1, "--set", "seeds.test_episodes=1", "--out", folder / "compiling")
        for seed in arguments.seeds:
            seconds = timed(*words, "--seed", seed, "--out", folder / f"run-{seed}")
            record.setdefault(command, {})[str(seed)] = figures(folder / f"run-{seed}", seconds)
            publish(record)


if __name__ == "__main__":
    main()
