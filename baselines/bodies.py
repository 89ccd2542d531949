"""Score `planner` and `dwa` on the robots in baselines/robots/, and time a step with an outline against a disc's.

python baselines/bodies.py [TABLE...] [--episodes N]

The tables are `bodies`, in docs/robustness.md, and `outlines`, in docs/speed.md. No policy is tuned for these robots.
"""

import argparse
from pathlib import Path

import numpy as np

import steer_gym
from pages import replace_section
from timing import best_rates, timer
from workloads import batch

ROBOTS = {
    "long": "0.9 x 0.6 m, 0.8 m/s, 0.5 m/s², 57°/s, lidar 0.35 m ahead, 1.2 m doors",
    "quick": "0.51 x 0.43 m, 2 m/s, a lag of 0.2 s, lidar 0.2 m ahead",
    "car": "A car of 0.58 x 0.31 m, with a wheelbase of 0.33 m and 24° of steering",
    "door": "The first robot, with 1 m doors and no people",
}
POLICIES = ("planner", "dwa")
OUTCOMES = ("success", "collision", "timeout")
OUTLINED = {
    "Navigate": ("Navigate", {}, {"length": 0.51, "width": 0.43}),
    "Pursuit": ("Pursuit", {}, {"length": 0.6, "width": 0.4}),
    "Pursuit, as a unicycle": ("Pursuit", {"vehicle": "unicycle"}, {"length": 0.6, "width": 0.4}),
}


def scores(episodes: int) -> list[list[str]]:
    rows = [["File", "Robot", *(f"`{policy}`" for policy in POLICIES)]]
    for name, words in ROBOTS.items():
        result = steer_gym.evaluate(Path(__file__).with_name("robots") / f"{name}.toml", POLICIES, episodes)
        outcomes = [result.episodes[policy]["outcome"] for policy in POLICIES]
        cells = [" / ".join(f"{100 * np.mean(each == outcome):.1f}" for outcome in OUTCOMES) for each in outcomes]
        rows.append([f"`{name}.toml`", words, *cells])
    return rows


def costs() -> list[list[str]]:
    rows = [["Task", "Steps per second, as a disc", "As a rectangle", "Cost of a step"]]
    for title, (preset, agent, outline) in OUTLINED.items():
        bodies = {"disc": agent, "outline": agent | outline}
        works = {key: batch(f"SteerGym/{preset}-v0", warm_up=400, agent=each) for key, each in bodies.items()}
        disc, rectangle = best_rates({key: timer(work) for key, work in works.items()}).values()
        rows.append([title, f"{disc:,.0f}", f"{rectangle:,.0f}", f"{disc / rectangle:.2f} x"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="both by default")
    parser.add_argument("--episodes", type=int, default=500, metavar="N", help="for each robot (%(default)s)")
    arguments = parser.parse_args()
    if not (tables := set(arguments.tables) or {"bodies", "outlines"}) <= {"bodies", "outlines"}:
        parser.error("the tables are bodies and outlines")
    if "bodies" in tables:
        caption = f"Success / collision / timeout, in percent of {arguments.episodes} test episodes."
        replace_section("docs/robustness.md", "bodies", scores(arguments.episodes), caption)
    if "outlines" in tables:
        replace_section("docs/speed.md", "outlines", costs())


if __name__ == "__main__":
    main()
