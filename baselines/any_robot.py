"""Score `hybrid` and `planner` on robots that neither was trained or tuned for. Writes two tables in docs/results.md.

python baselines/any_robot.py [POLICY...] [--robots N] [--episodes N] [--validation] [--nav2 FILE... --maps DIR]

Without --nav2 the robots are drawn, and each plays layouts of Navigate of its own, with the doors that `steer-gym
import` would give it. With it, each Nav2 file is imported onto each of the maps that leaderboard.py plays.
"""

import argparse
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import steer_gym
from leaderboard import MAPS
from pages import print_table, replace_section
from steer_gym.cli.importing import door_for
from steer_gym.evaluation.statistics import clipped, student
from steer_gym.evaluation.writers.tables import figure

OUTCOMES = ("success", "collision", "timeout")
VEHICLES = ("unicycle", "unicycle", "car", "point-mass")
TRAITS = ("length", "max_speed", "max_acceleration", "delay", "lag", "fov", "range")  # by which the tenths are cut


def drawn_robot(number: int, random: np.random.Generator) -> dict[str, dict[str, Any]]:
    def spread(low: float, high: float) -> float:
        """Evenly on a logarithmic scale."""
        return math.exp(random.uniform(math.log(low), math.log(high)))

    vehicle, length = VEHICLES[number % len(VEHICLES)], random.uniform(0.2, 1.2)
    width = max(length * random.uniform(0.45, 0.6 if vehicle == "car" else 0.9), 0.15)
    is_disc = vehicle != "car" and random.random() < 0.5
    agent = {"vehicle": vehicle, "max_speed": spread(0.25, 3), "max_acceleration": spread(0.4, 6)}
    agent |= {"radius": length / 2} if is_disc else {"length": length, "width": width}
    agent |= {"delay": random.uniform(0, 0.3), "lag": random.uniform(0, 0.3) * (vehicle != "point-mass")}
    if vehicle == "unicycle":
        agent |= {"max_turn_rate": spread(40, 300), "max_turn_acceleration": spread(100, 1000)}
    if vehicle == "car":
        agent |= {"wheelbase": 0.6 * length, "max_steering_angle": random.uniform(24, 38)}
    fov = 360.0 if vehicle == "point-mass" or random.random() < 0.25 else random.uniform(180, 330)
    ahead = random.uniform(-0.15, 0.4) * length + agent.get("wheelbase", 0) / 2
    mount = [ahead, random.uniform(-0.2, 0.2) * width, random.uniform(-180, 180) * (fov == 360)]
    sensor = {"fov": fov, "range": random.uniform(3, 10), "noise": random.uniform(0, 0.03), "mount": mount}
    return {"agent": agent, "sensor": sensor}


def outcomes(scenario: steer_gym.Scenario, policies: list[str], episodes: int, seed: int) -> list[dict[str, Any]]:
    played = steer_gym.evaluate(scenario, policies, episodes, seed).episodes
    return [
        {"policy": name} | {each: np.mean(columns["outcome"] == each) for each in OUTCOMES}
        for name, columns in played.items()
    ]


def drawn_table(policies: list[str], count: int, episodes: int, first_seed: int) -> list[list[str]]:
    random, played = np.random.default_rng(first_seed), []
    for number in range(count):
        robot = drawn_robot(number, random)
        door = door_for(steer_gym.load_scenario("Navigate", **robot).agent)
        scenario = steer_gym.load_scenario("Navigate", world={"passage_width": door}, **robot)
        traits = {"length": 2 * robot["agent"].get("radius", 0)} | robot["agent"] | robot["sensor"]
        played += [traits | each for each in outcomes(scenario, policies, episodes, first_seed + number * episodes)]
    kinds = list(dict.fromkeys(VEHICLES))
    rows = [["Policy", "Success (%)", "Collision (%)", "Timeout (%)", *(f"`{each}`" for each in kinds), "Worst tenth"]]
    for policy, robots in pd.DataFrame(played).groupby("policy", sort=False):
        rates = (figure(clipped(student(robots[each].to_numpy()), 0, 1), "%") for each in OUTCOMES)
        by_kind = (f"{100 * robots['success'][robots['vehicle'] == kind].mean():.1f}" for kind in kinds)
        tenths = {
            trait: robots.groupby(pd.qcut(robots[trait].rank(method="first"), 10), observed=True)["success"]
            .mean()
            .min()
            for trait in TRAITS
        }
        worst = min(tenths, key=tenths.__getitem__)
        rows.append([f"`{policy}`", *rates, *by_kind, f"{100 * tenths[worst]:.1f}, by `{worst}`"])
    return rows


def nav2_table(policies: list[str], files: list[Path], maps: Path, episodes: int, seed: int) -> list[list[str]]:
    rows = [["Nav2 file", "Robot", "Maps", *(f"`{policy}`" for policy in policies)]]
    with tempfile.TemporaryDirectory() as folder:
        for file in files:
            out, played = Path(folder, f"{file.stem}.toml"), []
            subprocess.run(
                [sys.executable, "-m", "steer_gym", "import", file, "--out", out], check=True, capture_output=True
            )
            for name in MAPS.values():
                scenario = steer_gym.load_scenario(out, world={"map": str(maps / name)})
                try:
                    played += outcomes(scenario, policies, episodes, seed)
                except steer_gym.SteerGymError as error:  # such as a robot that is too large for the map
                    print(error, file=sys.stderr)
            agent, means = scenario.agent, pd.DataFrame(played).groupby("policy", sort=False).mean()
            size = (
                f"{np.ptp(agent.corners.real):.2f} x {np.ptp(agent.corners.imag):.2f}"
                if agent.has_outline
                else f"{2 * agent.radius:.2f}"
            )
            cells = (" / ".join(f"{100 * rate:.1f}" for rate in rates) for rates in means.to_numpy())
            rows.append([file.stem, f"{size} m, {agent.max_speed:g} m/s", str(len(played) // len(policies)), *cells])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("policies", nargs="*", default=["planner", "hybrid"], metavar="POLICY")
    parser.add_argument("--robots", type=int, default=200, metavar="N", help="how many are drawn (%(default)s)")
    parser.add_argument("--episodes", type=int, default=10, metavar="N", help="for each robot and map (%(default)s)")
    parser.add_argument("--validation", action="store_true", help="play other robots and episodes, and only print")
    parser.add_argument("--nav2", type=Path, nargs="+", metavar="FILE")
    parser.add_argument("--maps", type=Path, metavar="DIR", help="a folder with " + ", ".join(MAPS.values()))
    arguments = parser.parse_args()
    if bool(arguments.nav2) != bool(arguments.maps):
        parser.error("--nav2 and --maps go together")
    seeds, episodes = steer_gym.load_scenario("Navigate").seeds, arguments.episodes
    seed = seeds.validation if arguments.validation else seeds.test
    if arguments.nav2:
        name, rows = "nav2", nav2_table(arguments.policies, arguments.nav2, arguments.maps, episodes, seed)
        caption = f"Success / collision / timeout, in percent of {episodes} test episodes on each map that fits."
    else:
        name, rows = "drawn", drawn_table(arguments.policies, arguments.robots, episodes, seed)
        caption = f"{arguments.robots} robots, each on {episodes} test layouts, with 95% intervals over the robots."
    if arguments.validation:
        print_table(rows)
    else:
        replace_section("docs/results.md", name, rows, caption)


if __name__ == "__main__":
    main()
