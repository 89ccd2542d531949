"""Every task by every built-in policy on test episodes. Writes docs/results.md's tables and leaderboard.json.

python baselines/leaderboard.py [--jobs N] [--recordings DIR]
"""

import argparse
import json
from pathlib import Path

import steer_gym
from pages import replace_section
from steer_gym._presets import PRESETS
from steer_gym.evaluation.metrics import HEADLINE, METRICS
from steer_gym.evaluation.tables import figure, heading, label
from steer_gym.policies.loading import built_in_names

EPISODES = 2000
RECORDINGS = {"ETH": ("biwi_eth.txt", 15), "zara01": ("crowds_zara01.txt", 25), "students001": ("students001.txt", 25)}
REWARDS = ("discounted_reward", "discounted_reward_without_proximity")
ORDER = ("random", "seek", "reynolds-equal", "reynolds", "velocity-obstacle", "ppo", "orca", "orca-tuned")


def measure(scenario: steer_gym.Scenario, jobs: int) -> steer_gym.Result:
    names = [name for name in ORDER if name in built_in_names(scenario)]
    episodes = None if scenario.preset == "CrowdNav" else EPISODES
    return steer_gym.evaluate(scenario, names, episodes, jobs=jobs)


def table(results: dict[str, steer_gym.Result], metrics: tuple[str, ...]) -> list[list[str]]:
    rows = [["Task", "Policy", *map(heading, metrics)]]
    for task, result in results.items():
        fair = {n: each["success_rate"]["value"] for n, each in result.policies.items() if n not in result.privileged}
        for index, (name, figures) in enumerate(result.policies.items()):
            who = f"**{name}**" if fair.get(name) == max(fair.values()) else label(result, name)
            rows.append(["" if index else task, who, *(figure(figures[m], METRICS[m].unit) for m in metrics)])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--recordings", type=Path, help="a folder with " + ", ".join(f for f, _ in RECORDINGS.values()))
    arguments = parser.parse_args()

    results = {name: measure(steer_gym.load_scenario(name), arguments.jobs) for name in PRESETS}
    replace_section("results.md", "tasks", table({n: r for n, r in results.items() if n != "CrowdNav"}, HEADLINE))
    replace_section("results.md", "crowdnav", table({"CrowdNav": results["CrowdNav"]}, HEADLINE + REWARDS))
    if arguments.recordings:
        recorded = {}
        for name, (file, fps) in RECORDINGS.items():
            scenario = steer_gym.load_scenario(
                "Replay", obstacles={"recording": arguments.recordings / file, "fps": fps}
            )
            recorded[name] = measure(scenario, arguments.jobs)
        replace_section("results.md", "recordings", table(recorded, HEADLINE))

    # The tests replay these episodes, to catch a change that outdates the tables.
    wins = {
        task: {name: int((each["outcome"][:200] == "success").sum()) for name, each in result.episodes.items()}
        for task, result in results.items()
    }
    document = {"version": 1, "successes_in_first_200": wins}
    Path(__file__).with_name("leaderboard.json").write_text(json.dumps(document, indent=2) + "\n")


if __name__ == "__main__":
    main()
