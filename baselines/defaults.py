"""What `steer-gym train` reaches with no recipe, and what it costs. Writes that table in docs/results.md.

python baselines/defaults.py [--seeds N...] [--out DIR] [COMMAND...]

Only the named commands, such as "Navigate --plain", are run, and they go on from what DIR already holds. The other
rows come from defaults.json.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import steer_gym
from pages import replace_section
from steer_gym._files import write_json
from steer_gym.evaluation.comparison import compare
from steer_gym.policies.run_folder import RunFolder

COMMANDS = ("Pursuit --plain", "PursuitHard --plain", "Navigate --plain", "Navigate")
RECORD = Path(__file__).with_name("defaults.json")
HEADER = ["`steer-gym train`", "Given", "Success (%), each seed", "Best scripted policy", "CPU seconds, each seed"]


def row(command: str, folder: Path) -> list[str]:
    """From the comparison that ends the command, in which the best script comes first."""
    result = steer_gym.load_result(folder / "results.json")
    rates = {name: f"{100 * each['success_rate']['value']:.1f}" for name, each in result.policies.items()}
    runs, best = [name for name in rates if Path(name).is_dir()], next(iter(rates))
    verdicts = (compare(result.episodes[run], result.episodes[best], family=len(runs)) for run in runs)
    marks = ("**" if each["success_rate"]["verdict"] == "worse" else "" for each in verdicts)
    return [
        f"`{command}`",
        ", ".join(result.given[runs[0]]) or "nothing",
        ", ".join(mark + rates[run] + mark for run, mark in zip(runs, marks, strict=True)),
        f"`{best}`: {rates[best]}",
        ", ".join(f"{RunFolder(Path(run)).record['cpu_seconds']:.0f}" for run in runs),
    ]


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
        folder, seeds = arguments.out / "".join(words), [f"--seed={seed}" for seed in arguments.seeds]
        subprocess.run(
            [sys.executable, "-m", "steer_gym", "train", *words, *seeds, "--resume", "--out", folder], check=True
        )
        record[command] = row(command, folder)
        write_json(RECORD, record)
        rows = [record[each] for each in COMMANDS if each in record]
        replace_section("docs/results.md", "defaults", [HEADER, *rows])


if __name__ == "__main__":
    main()
