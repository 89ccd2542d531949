"""Score policies on the 50 test worlds of the BARN challenge, copied into two dimensions. Never tune or train on them.

python baselines/barn.py WORLDS POLICY... [--sensor SCENARIO] [--radius METRES] [--runs N] [--publish]

WORLDS is a clone of github.com/Daffan/the-barn-challenge, or its folder jackal_helper/worlds/BARN.
A POLICY is anything that `steer-gym eval Clutter` takes. docs/results.md has the rules and what the copy leaves out.
"""

import argparse
import math
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

import steer_gym
from pages import print_table, replace_section
from steer_gym.evaluation.statistics import clipped, student, wilson
from steer_gym.evaluation.writers.tables import figure
from steer_gym.policies.base import marked

TITLE = "BARN worlds, 2D kinematic"
TEST_WORLDS = range(0, 300, 6)
RUNS = 10
START, GOAL, HEADING = (-2.25, 3.0), (-2.25, 13.0), math.degrees(1.57)
CYLINDER_RADIUS = 0.075
PATH_CELL, PATH_ORIGIN = 0.15, (-4.575, 5.075)  # metres
LIDAR_NOISE = 0.001  # metres
CLOCK_STARTS = 0.1  # metres from the start
OPTIMAL_SPEED = 2.0  # m/s
OUTCOMES = ("success", "collision", "timeout")


class World(NamedTuple):
    centres: np.ndarray  # (cylinders, 2) metres
    path: np.ndarray  # (points, 2) metres; the reference path, without the start and the goal

    @property
    def optimal_time(self) -> float:
        steps = np.diff(np.vstack([START, self.path, GOAL]), axis=0)
        return float(np.linalg.norm(steps, axis=1).sum()) / OPTIMAL_SPEED


class Stopwatch(steer_gym.Task):
    """The challenge's clock starts once the robot has been seen to leave the start."""

    def metrics(self, state):
        has_left = state.memory("has_left", False)
        is_timed = has_left.copy()
        has_left |= np.linalg.norm(state.position - START, axis=1) >= CLOCK_STARTS
        return {"timed_share": is_timed}


def read_worlds(source: Path, numbers: Iterable[int]) -> list[World]:
    """From the challenge's files, or from an .npz of `centres` and `path_points`, each with its offsets by world."""
    try:
        if source.suffix == ".npz":
            return _read_archive(source, numbers)
        in_clone = source / "jackal_helper" / "worlds" / "BARN"
        return [_read_world(in_clone if in_clone.is_dir() else source, number) for number in numbers]
    except (OSError, EOFError, ValueError, LookupError, ElementTree.ParseError, zipfile.BadZipFile) as error:
        raise steer_gym.SteerGymError(f"Cannot read BARN's worlds from {source}: {error}") from None


def _read_world(folder: Path, number: int) -> World:
    models = ElementTree.parse(folder / f"world_{number}.world").findall("world/model")
    cylinders = [model for model in models if model.get("name", "").startswith("unit_cylinder_")]
    if not cylinders:
        raise ValueError(f"world_{number}.world has no cylinders")
    centres = np.array([model.findtext("pose", "").split()[:2] for model in cylinders], float).reshape(
        len(cylinders), 2
    )
    paths = folder / "path_files" if (folder / "path_files").is_dir() else folder
    return World(centres, np.load(paths / f"path_{number}.npy") * PATH_CELL + PATH_ORIGIN)


def _read_archive(path: Path, numbers: Iterable[int]) -> list[World]:
    with np.load(path) as archive:
        centres = np.split(archive["centres"], archive["centre_offsets"][1:-1])
        paths = np.split(archive["path_points"], archive["path_offsets"][1:-1])
    return [World(centres[number], paths[number]) for number in numbers]


def scenario_of(world: World, sensor: dict, radius: float) -> steer_gym.Scenario:
    """Clutter has the challenge's limits and end rules. Here its map gives way to the world's cylinders."""
    discs = [(x, y, CYLINDER_RADIUS) for x, y in world.centres.tolist()]
    return steer_gym.load_scenario(
        "Clutter",
        world={"map": "", "walled": False, "width": 12, "height": 30, "discs": discs},
        agent={"start": START, "heading": HEADING, "radius": radius},
        target={"start": GOAL},
        sensor=sensor | {"noise": max(sensor["noise"], LIDAR_NOISE)},
        task={"type": Stopwatch(), "distance": "straight"},  # the score uses the challenge's own path
    )


def score(has_succeeded: np.ndarray, seconds: np.ndarray, optimal_time: float) -> np.ndarray:
    """The formula in use since 2024, from 0 to 0.5."""
    return has_succeeded * optimal_time / np.clip(seconds, 2 * optimal_time, 8 * optimal_time)


def play(world: World, scenario: steer_gym.Scenario, policies: list, runs: int) -> dict[str, dict[str, float]]:
    """Each policy's means over its runs in one world. The time is NaN if none succeeded."""
    result = steer_gym.evaluate(scenario, policies, runs)
    means = {}
    for name, episodes in result.episodes.items():
        has_succeeded, seconds = episodes["outcome"] == "success", episodes["time"] * episodes["timed_share"]
        label = marked(name, name in result.privileged) + " (given the map)" * scenario.sensor.route
        means[label] = {outcome: np.mean(episodes["outcome"] == outcome) for outcome in OUTCOMES}
        means[label]["time"] = seconds[has_succeeded].mean() if has_succeeded.any() else math.nan
        means[label]["score"] = score(has_succeeded, seconds, world.optimal_time).mean()
    return means


def table(by_world: list[dict[str, dict[str, float]]]) -> list[list[str]]:
    """Means over worlds. So are the 95% intervals, as the runs in one world are far from independent."""
    rows = [["Policy", "Success (%)", "Collision (%)", "Timeout (%)", "Time to success (s)", "Score"]]
    for name in by_world[0]:
        values = {key: [means[name][key] for means in by_world] for key in by_world[0][name]}
        rates = [figure(wilson(np.mean(values[outcome]), len(by_world)), "%") for outcome in OUTCOMES]
        seconds, scores = clipped(student(values["time"]), 0, math.inf), clipped(student(values["score"]), 0, 0.5)
        rows.append([name, *rates, figure(seconds, "s"), figure(scores, "")])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("worlds", type=Path, metavar="WORLDS")
    parser.add_argument("policies", nargs="+", metavar="POLICY")
    parser.add_argument("--sensor", default="Clutter", metavar="SCENARIO", help="whose sensor to use (%(default)s)")
    parser.add_argument("--radius", type=float, default=0.31, metavar="METRES", help="of the robot (%(default)s)")
    parser.add_argument("--runs", type=int, default=RUNS, metavar="N", help="in each world (%(default)s)")
    parser.add_argument("--publish", action="store_true", help="write the table into docs/results.md")
    arguments = parser.parse_args()
    try:
        sensor = steer_gym.load_scenario(arguments.sensor).sensor.model_dump()
        by_world = [
            play(world, scenario_of(world, sensor, arguments.radius), arguments.policies, arguments.runs)
            for world in read_worlds(arguments.worlds, TEST_WORLDS)
        ]
    except steer_gym.SteerGymError as error:
        raise SystemExit(f"Error: {error}") from None
    print(f"{TITLE}: {len(by_world)} worlds, {arguments.runs} runs in each, a disc of radius {arguments.radius:g} m\n")
    if arguments.publish:
        replace_section("docs/results.md", "barn", table(by_world))
    else:
        print_table(table(by_world))


if __name__ == "__main__":
    main()
