"""Score policies on the 60 DynaBARN worlds, copied into two dimensions. Never tune or train on them.

python baselines/dynabarn.py FOLDER POLICY... [--scenario SCENARIO] [--runs N] [--publish]

FOLDER holds dynabarn_worlds.csv and dynabarn_keyframes.csv. A POLICY is anything that `load_controller` takes.
docs/benchmark.md has the rules and the files' columns. Points and vectors are x + yj.
"""

import argparse
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import steer_gym
from pages import print_table, replace_section
from steer_gym.evaluation.statistics import clipped, student
from steer_gym.evaluation.writers.tables import figure

SCENARIO = Path(__file__).with_name("dynabarn.toml")
SENSORS = {"hybrid": {"range": 9.0}}  # chosen on tracks of our own. The scripts keep the range of their tuning
RUNS = 10  # in run k, the robot sets off k seconds after the obstacles
LEVELS = {"Easy": slice(0, 20), "Medium": slice(20, 40), "Hard": slice(40, 60)}
START, HEADING, GOAL, TOLERANCE, TIME_LIMIT = 11 + 0j, 3.14, -9 + 0j, 1.0, 100.0
CYLINDER_RADIUS = 0.5
WALLS = np.array([[-10.25 - 10j, -9.75 + 10j], [-10 + 9.75j, 10 + 10.25j], [-10 - 10.25j, 10 - 9.75j]])  # boxes
HALF_BODY = complex(0.458, 0.416) / 2
CORNERS = np.array([HALF_BODY, -HALF_BODY.conjugate(), -HALF_BODY, HALF_BODY.conjugate()])
TOP_RATES, TOP_ACCELERATIONS = np.array([2.0, 4.0]), np.array([20.0, 25.0])  # forward and turning
LIDAR_AHEAD, LIDAR_RANGE, LIDAR_NOISE = 0.055, 30.0, 0.001  # metres
ANGLES = np.linspace(-2.35619, 2.35619, 720)
BEAMS = np.exp(1j * ANGLES)
TICK, TICKS_IN_STEP = 0.01, 10  # contacts are tested at every tick, and the policy acts at every step


class Track(NamedTuple):
    times: np.ndarray  # of the key frames, from 0 to the period
    points: np.ndarray

    def at(self, times: np.ndarray) -> np.ndarray:
        """Gazebo's spline: its tangents ignore time, and an open track jumps back to its first point."""
        points = self.points
        ends = (points[-2], points[1]) if points[0] == points[-1] else (points[0], points[-1])
        padded = np.array([ends[0], *points, ends[1]])
        tangents = (padded[2:] - padded[:-2]) / 2
        place = np.interp(times % self.times[-1], self.times, np.arange(len(points)))
        i = np.minimum(place.astype(int), len(points) - 2)
        u = place - i
        eased = points[i] + (points[i + 1] - points[i]) * u**2 * (3 - 2 * u)
        return eased + u * (1 - u) * (tangents[i] * (1 - u) - tangents[i + 1] * u)


def read_worlds(folder: Path) -> list[list[Track]]:
    try:
        frames = pd.read_csv(folder / "dynabarn_keyframes.csv").groupby("track")
        tracks = {
            name: Track(each["time"].to_numpy(), (each["x"] + 1j * each["y"]).to_numpy()) for name, each in frames
        }
        worlds = pd.read_csv(folder / "dynabarn_worlds.csv").groupby("world")
        return [[tracks[name] for name in each["track"]] for _, each in worlds]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise steer_gym.SteerGymError(f"Cannot read DynaBARN's worlds from {folder}: {error}") from None


def centres_of(world: list[Track], seconds: float) -> np.ndarray:
    """(ticks, cylinders), from time 0."""
    times = np.arange(round(seconds / TICK) + 1) * TICK
    return np.stack([track.at(times) for track in world], axis=1)


def touches(positions: np.ndarray, facings: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(ticks,) whether the body touches one of the (ticks, cylinders), or has a corner in a wall."""
    offsets = (centres - positions[:, None]) / facings[:, None]
    beyond = [np.maximum(np.abs(part(offsets)) - part(HALF_BODY), 0) for part in (np.real, np.imag)]
    corners = (positions[:, None] + facings[:, None] * CORNERS)[..., None]
    within = [
        (part(WALLS[:, 0]) <= part(corners)) & (part(corners) <= part(WALLS[:, 1])) for part in (np.real, np.imag)
    ]
    return (np.hypot(*beyond) <= CYLINDER_RADIUS).any(axis=1) | (within[0] & within[1]).any(axis=(1, 2))


def scan(origin: complex, facing: complex, centres: np.ndarray) -> np.ndarray:
    """(beams,) metres, with infinity for no return."""
    beams = BEAMS * facing
    offsets = (centres - origin)[:, None] * beams.conjugate()
    is_hit = (np.abs(offsets.imag) < CYLINDER_RADIUS) & (offsets.real > 0)
    ranges, hits = np.full(len(beams), np.inf), offsets[is_hit]
    np.minimum.at(ranges, is_hit.nonzero()[1], hits.real - np.sqrt(CYLINDER_RADIUS**2 - hits.imag**2))
    with np.errstate(divide="ignore"):
        xs, ys = ((part(WALLS.T - origin)[..., None] / part(beams)) for part in (np.real, np.imag))
    enters, leaves = np.maximum(xs.min(axis=0), ys.min(axis=0)), np.minimum(xs.max(axis=0), ys.max(axis=0))
    return np.minimum(ranges, np.where((enters > 0) & (enters <= leaves), enters, np.inf).min(axis=0))


def drive(position: complex, heading: float, rates: np.ndarray, command: tuple[float, float]) -> tuple[np.ndarray, ...]:
    """The positions, headings and (speed, turn rate) after each tick of one step."""
    most = TOP_ACCELERATIONS * TICK * np.arange(1, TICKS_IN_STEP + 1)[:, None]
    rates = rates + np.clip(np.clip(command, -TOP_RATES, TOP_RATES) - rates, -most, most)
    turns = rates[:, 1] * TICK
    headings = heading + turns.cumsum()
    return position + (rates[:, 0] * TICK * np.exp(1j * (headings - turns / 2))).cumsum(), headings, rates


def play(controller: steer_gym.Controller, centres: np.ndarray, delay: int) -> tuple[str, float]:
    """One run's outcome, and its seconds. A hit while the robot waits for `delay` seconds counts."""
    controller.reset()
    position, heading, rates = START, HEADING, np.zeros(2)
    first, noise = round(delay / TICK), np.random.default_rng(delay)
    if touches(np.array([position]), np.exp([1j * heading]), centres[: first + 1]).any():
        return "collision", 0.0
    for tick in range(first, first + round(TIME_LIMIT / TICK), TICKS_IN_STEP):
        facing = np.exp(1j * heading)
        ranges = scan(position + LIDAR_AHEAD * facing, facing, centres[tick]) + noise.normal(0, LIDAR_NOISE, len(BEAMS))
        goal = (GOAL - position) / facing
        command = controller.act(
            ranges, ANGLES, (goal.real, goal.imag), rates, dt=TICK * TICKS_IN_STEP, range_min=0.1, range_max=LIDAR_RANGE
        )
        positions, headings, all_rates = drive(position, heading, rates, command)
        position, heading, rates = positions[-1], headings[-1], all_rates[-1]
        seconds = (tick + TICKS_IN_STEP - first) * TICK
        if touches(positions, np.exp(1j * headings), centres[tick + 1 : tick + 1 + TICKS_IN_STEP]).any():
            return "collision", seconds
        if abs(position - GOAL) <= TOLERANCE:
            return "success", seconds
    return "timeout", TIME_LIMIT


def row(name: str, runs: list[list[tuple[str, float]]]) -> list[str]:
    """From the runs of each world. The 95% intervals are over worlds, whose runs are not independent."""
    outcomes, seconds = (np.array([[run[part] for run in world] for world in runs]) for part in (0, 1))
    has_won = outcomes == "success"
    times = [each[won].mean() for each, won in zip(seconds, has_won, strict=True) if won.any()]
    shares = [*(has_won[level] for level in LEVELS.values()), has_won[:, 0], outcomes == "timeout"]
    success = figure(clipped(student(has_won.mean(axis=1)), 0, 1), "%")
    time = figure(clipped(student(times), 0, math.inf), "s")
    return [name, success, *(f"{100 * share.mean():.1f}" for share in shares), time]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("policies", nargs="+", metavar="POLICY")
    parser.add_argument("--scenario", default=SCENARIO, help="the robot and sensor that the policies plan for")
    parser.add_argument("--runs", type=int, default=RUNS, choices=range(1, RUNS + 1), metavar="N", help="in each world")
    parser.add_argument("--publish", action="store_true", help="write the table into docs/benchmark.md")
    arguments = parser.parse_args()
    rows = [["Policy", "Success (%)", *LEVELS, "With no delay", "Timeout (%)", "Time to success (s)"]]
    try:
        worlds = read_worlds(arguments.folder)
        for policy in arguments.policies:
            sensor = {"route": False} | SENSORS.get(policy, {})
            controller = steer_gym.load_controller(policy, arguments.scenario, sensor=sensor)
            all_centres = (centres_of(world, TIME_LIMIT + arguments.runs) for world in worlds)
            runs = [[play(controller, centres, delay) for delay in range(arguments.runs)] for centres in all_centres]
            rows.append(row(Path(policy).stem, runs))
    except steer_gym.SteerGymError as error:
        raise SystemExit(f"Error: {error}") from None
    print(f"DynaBARN worlds, 2D kinematic: {len(worlds)} worlds, {arguments.runs} runs in each\n")
    if arguments.publish:
        replace_section("docs/benchmark.md", "dynabarn", rows)
    else:
        print_table(rows)


if __name__ == "__main__":
    main()
