"""Time steer_gym and its peers, and write the tables of docs/speed.md.

python baselines/speed.py [--peer-python FILE] [--map FILE] [TABLE...]

Run it on an idle machine. A peer that is not installed is left out.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

import steer_gym
from pages import replace_section
from steer_gym import maps
from steer_gym._presets import PRESETS
from timing import Program, Timer, best_rates, peak_megabytes, run, timer
from workloads import PURSUIT, batch, flock, preset, single, swapping_robots

NAVIGATE = "SteerGym/Navigate-v0"
ONE, BATCH = "steer_gym, one env", "steer_gym, 1,024 envs"
CARTPOLE = "CartPole-v1, one env"
FIRST_STEP = "import gymnasium as g; e = g.make('steer_gym:{}', **{}); e.reset(); e.step(e.action_space.sample())"
Table = list[list[str]]


class Others:
    """The programs that steer_gym is compared with, and the map on which they meet."""

    def __init__(self, python: str, map_file: Path, scratch: Path) -> None:
        self.python, self.map_file, self.scratch = python, map_file, scratch

    def peer(self, module: str, *arguments: object) -> dict[str, Timer]:
        program = Program(self.python, "-m", f"peers.{module}", *arguments)
        return {program.name: program} if program.name else {}


def plain_rates(others: Others) -> Table:
    timers = {ONE: timer(single()), CARTPOLE: timer(single("CartPole-v1")), BATCH: timer(batch())}
    timers |= others.peer("time_vmas", "pursuit", 1024)
    rates = best_rates(timers | others.peer("time_highway") | others.peer("time_irsim"))
    rows = [["Simulator", "Steps per second", "Ours over it"]]
    for name, rate in rates.items():
        ours = ONE if name.endswith("one env") else BATCH
        ratio = f"{rates[ours] / rate:,.2f} x ({ours.removeprefix('steer_gym, ')})"
        rows.append([name, f"{rate:,.0f}", "" if name in (ONE, BATCH) else ratio])
    return rows


def preset_rates() -> Table:
    rates = {name: best_rates({name: timer(preset(name))})[name] for name in PRESETS}
    return [["Preset", "Steps per second"], *([name, f"{rate:,.0f}"] for name, rate in rates.items())]


def thread_rates() -> Table:
    works = {"Pursuit": batch(num_envs=4096), "Pursuit, two threads": batch(num_envs=4096, threads=2)}
    one, two = best_rates({name: timer(work, time.perf_counter) for name, work in works.items()}).values()
    return [
        ["4,096 envs", "One thread", "Two threads", "Ratio"],
        ["Pursuit", f"{one:,.0f}", f"{two:,.0f}", f"{two / one:.2f} x"],
    ]


def load_rates(others: Others) -> Table:
    path = others.map_file
    grid, image = maps.read_map(path), others.scratch / "free.png"
    Image.fromarray(np.flipud(grid.free).astype(np.uint8) * 255).save(image)
    timers = {}
    for rays in (32, 720):
        sensor = {"rays": rays, "range": 6.0, "channels": ["distance"]}
        work = batch(world={"map": str(path)}, sensor=sensor, obstacles={"count": 8})
        timers[f"Pursuit on `{path.stem}`, {rays} rays"] = timer(work)
        for name, peer in others.peer("time_irsim", image, grid.resolution, rays).items():
            timers[f"{name}, with no movers, {rays} rays"] = peer
    timers["Swap with 8 robots, 128 envs"] = timer(swapping_robots(8, 128))
    timers |= {f"{name}, 8 agents": peer for name, peer in others.peer("time_vmas", "team", 1024).items()}
    timers["One world of 1,000 boids, with `reynolds`"] = timer(flock(1000))
    return [["Work", "Steps per second"], *([name, f"{rate:,.0f}"] for name, rate in best_rates(timers).items())]


def generated_map(path: Path, width: float, height: float) -> Path:
    maps.generate("floor-plan", 0, width, height).save(path)
    return path


def waits(others: Others) -> Table:
    first_step = FIRST_STEP.format(PURSUIT, {})

    def warm(*words: str) -> str:
        return f"{min(run(sys.executable, *words)[1] for _ in range(3)):.2f} s"

    def evaluation(scenario: str, policy: str) -> str:
        str(steer_gym.evaluate(scenario, policy, 2))
        began = time.perf_counter()
        str(steer_gym.evaluate(scenario, policy))
        return f"{time.perf_counter() - began:.2f} s"

    def on_map(path: Path) -> str:
        code = FIRST_STEP.format(NAVIGATE, {"world": {"map": str(path)}})
        return f"{warm('-c', code)}, {peak_megabytes(code):.0f} MB"

    with tempfile.TemporaryDirectory() as cache:
        cold = run(sys.executable, "-c", first_step, NUMBA_CACHE_DIR=cache)[1]
    return [
        ["Measure", "Result"],
        ["First run, with compilation", f"{cold:.1f} s"],
        ["Import to first step, warm", warm("-c", first_step)],
        [f"The same for Navigate on `{others.map_file.stem}`", on_map(others.map_file)],
        ["The same on 2,000 x 2,000 cells", on_map(generated_map(others.scratch / "large.yaml", 200, 200))],
        ["1,000 Pursuit episodes with `reynolds`, with statistics", evaluation("Pursuit", "reynolds")],
    ]


class Escort(steer_gym.Task):
    def observe(self, state):
        return {"gap": (state.target_distance - 2) / 10}

    def reward(self, state):
        return {"near": (abs(state.target_distance - 2) < 1) * state.dt}

    def outcome(self, state):
        return {"failure": state.target_distance > 25}

    def metrics(self, state):
        return {"in_place": abs(state.target_distance - 2) < 1}


def task_costs() -> Table:
    """Each range is centred on Pursuit's own value, so that the mean work stays the same."""
    ranges = {"obstacles.count": [8, 24], "obstacles.speed": [0.5, 1.5], "obstacles.radius": [0.4, 0.9]}
    ranges |= {"agent.max_acceleration": [4, 8], "target.speed": [1.5, 2.5]}
    works = {
        "": batch(),
        "A task with a block, a term, a failure and a metric": batch(task={"type": Escort, "goal": "none"}),
        "Five drawn fields": batch(randomize=ranges),
    }
    rates = best_rates({name: timer(work) for name, work in works.items()})
    plain = rates.pop("")
    return [["With", "Share of the plain rate"], *([name, f"{rate / plain:.0%}"] for name, rate in rates.items())]


TABLES: dict[str, Callable[[Others], Table]] = {
    "presets": lambda others: preset_rates(),
    "rates": plain_rates,
    "loads": load_rates,
    "task-costs": lambda others: task_costs(),
    "threads": lambda others: thread_rates(),
    "waits": waits,
}


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="write only these; by default all")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has the peers installed")
    parser.add_argument("--map", type=Path, help="a ROS map's YAML file; by default a generated floor plan")
    arguments = parser.parse_args()
    if not set(arguments.tables) <= set(TABLES):
        parser.error(f"the tables are {', '.join(TABLES)}")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        map_file = arguments.map.absolute() if arguments.map else generated_map(scratch / "floor-plan.yaml", 30, 15)
        others = Others(str(Path(arguments.peer_python).absolute()), map_file, scratch)
        for name in arguments.tables or TABLES:
            replace_section("docs/speed.md", name, TABLES[name](others))


if __name__ == "__main__":
    main()
