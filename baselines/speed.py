"""Time steer_gym beside its last release and its peers, and write the tables and the plot of docs/speed.md.

python baselines/speed.py [--peer-python FILE] [--map FILE] [--release FOLDER] [TABLE...]

Run it on an idle machine, in a clone of the repository. A peer that is not installed is left out.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

import steer_gym
from pages import ROOT, replace_section
from steer_gym import maps
from steer_gym._presets import PRESETS
from steer_gym.render import palette, plots
from timing import Program, Timer, Work, best_rates, peak_megabytes, run, timer
from workloads import PURSUIT, batch, flock, scattered_walls, single, swapping_robots

RELEASE, RELEASE_COMMIT = "0.2.0", "ef0b14e"
NAVIGATE = "SteerGym/Navigate-v0"
ONE, BATCH = "steer_gym, one env", "steer_gym, 1,024 envs"
CARTPOLE = "CartPole-v1, one env"
FIRST_STEP = "import gymnasium as g; e = g.make('steer_gym:{}', **{}); e.reset(); e.step(e.action_space.sample())"
MAKING = f"""
import time, gymnasium as gym, steer_gym
gym.make("{NAVIGATE}").reset(seed=10**6)
began = time.perf_counter()
gym.make_vec("{NAVIGATE}", 1024).reset(seed=0)
print(time.perf_counter() - began)
"""
Table = list[list[str]]


class Others:
    """The programs that steer_gym is compared with, and the map on which they meet."""

    def __init__(self, python: str, release: Path | None, map_file: Path, scratch: Path) -> None:
        self.python, self.release, self.map_file, self.scratch = python, release, map_file, scratch

    @cached_property
    def release_folder(self) -> str:
        if self.release:
            return str(self.release.absolute())
        run("git", "-C", ROOT, "archive", RELEASE_COMMIT, "steer_gym", "-o", self.scratch / "release.tar")
        shutil.unpack_archive(self.scratch / "release.tar", self.scratch / "release")
        return str(self.scratch / "release")

    def peer(self, module: str, *arguments: object) -> dict[str, Timer]:
        program = Program(self.python, "-m", f"peers.{module}", *arguments)
        return {program.name: program} if program.name else {}

    def arithmetic(self) -> dict[str, Timer]:
        if not shutil.which("gcc"):
            return {}
        run("gcc", "-O3", "-march=native", "-ffast-math", "peers/arithmetic.c", "-lm", "-o", self.scratch / "bare")
        program = Program(self.scratch / "bare")
        return {program.name: program}


def plain_rates(others: Others) -> Table:
    timers = {ONE: timer(single()), CARTPOLE: timer(single("CartPole-v1")), BATCH: timer(batch())}
    timers |= others.peer("time_vmas", "pursuit", 1024) | others.peer("time_vmas", "pursuit", 4096)
    rates = best_rates(timers | others.peer("time_highway") | others.peer("time_irsim") | others.arithmetic())
    plot(rates)
    rows = [["Simulator", "Steps per second", "Ours over it"]]
    for name, rate in rates.items():
        ours = ONE if name.endswith("one env") else BATCH
        ratio = f"{rates[ours] / rate:,.2f} x ({ours.removeprefix('steer_gym, ')})"
        rows.append([name, f"{rate:,.0f}", "" if name in (ONE, BATCH) else ratio])
    return rows


def preset_rates(others: Others) -> Table:
    rows = [["Preset", "Steps per second", f"In {RELEASE}", "Ratio"]]
    for name in ("one env", *PRESETS):
        folders = {"now": str(ROOT), "then": others.release_folder}
        timers = {key: Program(sys.executable, "workloads.py", name, PYTHONPATH=each) for key, each in folders.items()}
        now, then = best_rates(timers).values()
        rows.append(
            [name if name in PRESETS else "Pursuit, one env", f"{now:,.0f}", f"{then:,.0f}", f"{now / then:.2f} x"]
        )
    return rows


def plain_table(timers: dict[str, Timer]) -> Table:
    return [["Work", "Steps per second"], *([name, f"{rate:,.0f}"] for name, rate in best_rates(timers).items())]


def thread_rates() -> Table:
    works = {"Pursuit": batch(num_envs=4096), "Pursuit, two threads": batch(num_envs=4096, threads=2)}
    one, two = best_rates({name: timer(work, time.perf_counter) for name, work in works.items()}).values()
    return [
        ["4,096 envs", "One thread", "Two threads", "Ratio"],
        ["Pursuit", f"{one:,.0f}", f"{two:,.0f}", f"{two / one:.2f} x"],
    ]


def map_rates(others: Others, path: Path) -> Table:
    grid, image = maps.read_map(path), others.scratch / "free.png"
    Image.fromarray(np.flipud(grid.free).astype(np.uint8) * 255).save(image)
    timers = {}
    for rays in (32, 720):
        sensor = {"rays": rays, "range": 6.0, "channels": ["distance"]}
        work = batch(world={"map": str(path)}, sensor=sensor, obstacles={"count": 8})
        timers[f"Pursuit on `{path.stem}`, {rays} rays"] = timer(work)
        for name, peer in others.peer("time_irsim", image, grid.resolution, rays).items():
            timers[f"{name}, with no movers, {rays} rays"] = peer
    for count in (40, 9600):
        timers[f"Pursuit among {count:,} walls at equal density"] = timer(batch(**scattered_walls(count)))
    return plain_table(timers)


def team_rates(others: Others) -> Table:
    timers = {"Swap with 8 robots, 128 envs": timer(swapping_robots(8, 128))}
    timers |= {f"{name}, 8 agents": peer for name, peer in others.peer("time_vmas", "team", 1024).items()}
    for boids in (100, 1000, 10_000):
        timers[f"One world of {boids:,} boids, with `reynolds`"] = timer(flock(boids))
    return plain_table(timers)


def growth(scratch: Path) -> Table:
    def arena(times: int) -> dict[str, float]:
        return {"width": 20 * times**0.5, "height": 20 * times**0.5}

    def recording(times: int) -> dict[str, object]:
        path = scratch / f"walk-{times}.csv"
        rows = (f"{who + t},{who},{t},{who % 7}\n" for who in range(500 * times) for t in range(12))
        path.write_text("time,id,x,y\n" + "".join(rows))
        return {"env_id": "SteerGym/Replay-v0", "obstacles": {"recording": path}}

    def floor_plan(times: int) -> dict[str, object]:
        path = generated_map(scratch / f"plan-{times}.yaml", 25 * times**0.5, 20 * times**0.5)
        return {"env_id": NAVIGATE, "world": {"map": str(path)}, "obstacles": {"count": 8}}

    crowd = {"motion": "orca", "radius": 0.3}
    cases: dict[str, Callable[[int], dict[str, object]]] = {
        "Envs: 1,024 to 10,240": lambda times: {"num_envs": 1024 * times},
        "Rays: 32 to 320": lambda times: {"sensor": {"rays": 32 * times}},
        "Obstacles at equal density: 100 to 1,000": lambda times: {
            "world": arena(6 * times),
            "obstacles": {"count": 100 * times},
        },
        "Wall segments at equal density: 40 to 400": lambda times: scattered_walls(40 * times),
        "Recording: 6,000 to 60,000 samples": recording,
        "ORCA crowd at equal density: 50 to 500": lambda times: {
            "num_envs": 16,
            "world": arena(times),
            "obstacles": crowd | {"count": 50 * times},
        },
    }
    cases["Cells of a map: 200,000 to 2 million"] = floor_plan
    cases["Generated layouts: 50 to 500"] = lambda times: {"env_id": NAVIGATE, "world": {"layouts": 50 * times}}
    works = {name: lambda times, of=of: batch(**{"num_envs": 256} | of(times)) for name, of in cases.items()}
    works["Agents in a world, with `reynolds`: 1,000 to 10,000"] = lambda times: flock(1000 * times)
    return [["Ten times the", "Time per call", "Memory"], *([name, *tenfold(work)] for name, work in works.items())]


def tenfold(work_for: Callable[[int], Work]) -> list[str]:
    """How the time and the memory of a piece of work grow from `work_for(1)` to `work_for(10)`."""
    work_for(2)()  # what compiling allocates is left out
    timers, peaks, sizes = {}, [], []
    for times in (1, 10):
        tracemalloc.start()
        work = work_for(times)
        sizes.append(work())
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        timers[str(times)] = timer(work)
    small, large = (size / rate for size, rate in zip(sizes, best_rates(timers).values(), strict=True))
    return [f"{large / small:.1f} x", f"{peaks[1] / peaks[0]:.1f} x"]


def env_share_of_ppo() -> float:
    from steer_gym.learning.recipe import load_recipe
    from steer_gym.learning.sb3.models import new_model

    recipe, scenario = load_recipe("Pursuit", {"plain": True})
    envs, spent = steer_gym.make_sb3_env(scenario, recipe.num_envs), []
    step = envs.step

    def timed_step(actions: np.ndarray) -> object:
        began, result = time.perf_counter(), step(actions)
        spent.append(time.perf_counter() - began)
        return result

    envs.step = timed_step
    model, began = new_model(recipe, envs.scenario, envs, 0), time.perf_counter()
    model.learn(300_000)
    return sum(spent) / (time.perf_counter() - began)


def generated_map(path: Path, width: float, height: float) -> Path:
    maps.generate("floor-plan", 0, width, height).save(path)
    return path


def waits(others: Others, map_file: Path) -> Table:
    first_step = FIRST_STEP.format(PURSUIT, {})
    stepping = (
        f"import gymnasium as g; e = g.make_vec('steer_gym:{PURSUIT}', 1000); e.reset(); a = e.action_space.sample(); "
    )
    evaluating = "import steer_gym as s; s.evaluate('Pursuit', 'seek', {})"

    def warm(*words: str) -> str:
        return f"{min(run(sys.executable, *words)[1] for _ in range(3)):.2f} s"

    def evaluation(scenario: str, policy: str) -> str:
        str(steer_gym.evaluate(scenario, policy, 2))
        began = time.perf_counter()
        str(steer_gym.evaluate(scenario, policy))
        return f"{time.perf_counter() - began:.2f} s"

    def memory(code: str, *counts: int) -> str:
        return ", ".join(f"{peak_megabytes(code.format(count)):.0f} MB" for count in counts)

    def on_map(path: Path) -> str:
        code = FIRST_STEP.format("SteerGym/Navigate-v0", {"world": {"map": str(path)}})
        return f"{warm('-c', code)}, {peak_megabytes(code):.0f} MB"

    def beside_release(measure: Callable[[str], float]) -> str:
        return f"{measure(str(ROOT)):.1f} s; {measure(others.release_folder):.1f} s in {RELEASE}"

    def cold(folder: str) -> float:
        with tempfile.TemporaryDirectory() as cache:
            return run(sys.executable, "-c", first_step, NUMBA_CACHE_DIR=cache, PYTHONPATH=folder)[1]

    def making(folder: str) -> float:
        return float(run(sys.executable, "-c", MAKING, PYTHONPATH=folder)[0])

    return [
        ["Measure", "Result"],
        ["First run, with compilation", beside_release(cold)],
        ["Import to first step, warm", warm("-c", first_step)],
        [f"The same for Navigate on `{map_file.stem}`", on_map(map_file)],
        ["The same on 2,000 x 2,000 cells", on_map(generated_map(others.scratch / "large.yaml", 200, 200))],
        ["Making and resetting 1,024 Navigate envs, warm", beside_release(making)],
        ["`steer-gym --help`", warm("-m", "steer_gym", "--help")],
        ["1,000 Pursuit episodes with `reynolds`, with statistics", evaluation("Pursuit", "reynolds")],
        ["The same with `velocity-obstacle`", evaluation("Pursuit", "velocity-obstacle")],
        ["CrowdNav's 500 episodes with `orca`", evaluation("CrowdNav", "orca")],
        ["Step and `rgb_array` picture", f"{best_rates({'': timer(single(draw=True))})['']:.0f} frames/s"],
        ["The SB3 VecEnv's share of PPO's training time", f"{env_share_of_ppo():.1%}"],
        [
            "Peak memory after 1 and 10 million steps",
            memory(stepping + "any(e.step(a) is None for _ in range({}))", 1000, 10_000),
        ],
        ["Peak memory after 10,000 and 100,000 evaluated episodes", memory(evaluating, 10_000, 100_000)],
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
    count = {"obstacles.count": [8, 24]}
    others = {"obstacles.speed": [0.5, 1.5], "obstacles.radius": [0.4, 0.9], "agent.max_acceleration": [4, 8]}
    works = {
        "": batch(),
        "A task with a block, a term, a failure and a metric": batch(task={"type": Escort, "goal": "none"}),
        "A drawn obstacle count": batch(randomize=count),
        "Five drawn fields": batch(randomize=count | others | {"target.speed": [1.5, 2.5]}),
        "A drawn arena width": batch(randomize={"world.width": [16, 24]}),
    }
    rates = best_rates({name: timer(work) for name, work in works.items()})
    plain = rates.pop("")
    return [["With", "Share of the plain rate"], *([name, f"{rate / plain:.0%}"] for name, rate in rates.items())]


def plot(rates: dict[str, float]) -> None:
    figure, (axes,) = plots.chart(width=8, height=3.2)
    names = sorted(rates, key=lambda name: rates[name])
    colours = [palette.BLUE if name.startswith("steer_gym") else palette.OBSTACLE_EDGE for name in names]
    axes.bar_label(axes.barh(names, [rates[name] for name in names], color=colours), fmt="{:,.0f}", padding=3)
    axes.set(xscale="log", xlabel="Steps per second", xlim=(None, 8 * max(rates.values())))
    figure.savefig(ROOT / "docs" / "images" / "speed.png")


TABLES: dict[str, Callable[[Others], Table]] = {
    "presets": preset_rates,
    "rates": plain_rates,
    "maps": lambda others: map_rates(others, others.map_file),
    "teams": team_rates,
    "threads": lambda others: thread_rates(),
    "task-costs": lambda others: task_costs(),
    "growth": lambda others: growth(others.scratch),
    "waits": lambda others: waits(others, others.map_file),
}


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="write only these; by default all")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has the peers installed")
    parser.add_argument("--map", type=Path, help="a ROS map's YAML file; by default a generated floor plan")
    parser.add_argument("--release", type=Path, help=f"a folder that holds {RELEASE}; by default it is taken from git")
    arguments = parser.parse_args()
    if not set(arguments.tables) <= set(TABLES):
        parser.error(f"the tables are {', '.join(TABLES)}")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        map_file = arguments.map.absolute() if arguments.map else generated_map(scratch / "floor-plan.yaml", 30, 15)
        others = Others(str(Path(arguments.peer_python).absolute()), arguments.release, map_file, scratch)
        for name in arguments.tables or TABLES:
            replace_section("docs/speed.md", name, TABLES[name](others))


if __name__ == "__main__":
    main()
