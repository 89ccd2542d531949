"""The scripted policies with other sensors, vehicles and frame rates. Writes the tables in docs/robustness.md.

python baselines/robustness.py [--jobs N] [TABLE...]
"""

import argparse
from typing import Any

import steer_gym
from pages import replace_section
from steer_gym.policies.loading import built_in_names

EPISODES = 500
POLICIES = ["reynolds", "dwa", "social-force", "context", "velocity-obstacle", "planner"]
COLUMNS = [f"`{name}`" for name in POLICIES]
LIDAR = {"channels": ["distance"]}
SENSORS = [
    ("Pursuit", "32 rays, every channel", {}),
    ("Pursuit", "32 rays, distance only", LIDAR),
    ("Pursuit", "128 rays, distance only, 2 cm of noise", LIDAR | {"rays": 128, "noise": 0.02}),
    ("PursuitHard", "32 rays, every channel", {}),
    ("PursuitHard", "32 rays, distance only", LIDAR),
    ("CrowdNav", "32 rays, every channel", {}),
    ("CrowdNav", "32 rays, distance only", LIDAR),
    ("CrowdNav", "128 rays, distance only", LIDAR | {"rays": 128}),
    ("CrowdNav20", "32 rays, every channel", {}),
    ("CrowdNav20", "32 rays, distance only", LIDAR),
]
FRAME_RATE_TASKS = ("Pursuit", "PursuitHard", "Evade")


def play(task: str, jobs: int, **sections: Any) -> steer_gym.Result:
    scenario = steer_gym.load_scenario(task, **sections)
    policies = {name: f"{name}-rays" if f"{name}-rays" in built_in_names(scenario) else name for name in POLICIES}
    return steer_gym.evaluate(scenario, policies, min(EPISODES, scenario.seeds.test_episodes), jobs=jobs)


def rates(result: steer_gym.Result) -> list[str]:
    return [f"{100 * result.policies[name]['success_rate']['value']:.1f}" for name in POLICIES]


def sensors(jobs: int) -> None:
    rows = [[task, words, *rates(play(task, jobs, sensor=sensor))] for task, words, sensor in SENSORS]
    replace_section("docs/robustness.md", "sensors", [["Task", "Sensor", *COLUMNS], *rows])


def vehicles(jobs: int) -> None:
    names = ("point-mass", "velocity", "unicycle")
    rows = [[name, *rates(play("Arrive", jobs, agent={"vehicle": name}))] for name in names]
    replace_section("docs/robustness.md", "vehicles", [["Vehicle", *COLUMNS], *rows])


def frame_rates(jobs: int) -> None:
    rows = [["Task", *COLUMNS]]
    for task in FRAME_RATE_TASKS:
        slow, fast = (play(task, jobs, world={"step": 1 / hertz}) for hertz in (10, 60))
        rows.append([task, *map(", ".join, zip(rates(slow), rates(fast), strict=True))])
    replace_section("docs/robustness.md", "frame-rates", rows)


TABLES = {"sensors": sensors, "vehicles": vehicles, "frame-rates": frame_rates}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(TABLES)}; all by default")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"there is no table {', '.join(sorted(unknown))}; choose from {', '.join(TABLES)}")
    for name in arguments.tables or TABLES:
        TABLES[name](arguments.jobs)


if __name__ == "__main__":
    main()
