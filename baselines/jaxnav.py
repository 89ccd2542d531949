"""Score policies on JaxNav's published levels, in JaxNav's own simulator. Never tune or train on them.

python baselines/jaxnav.py FOLDER POLICY... [--robots N...] [--scenario SCENARIO] [--levels N...] [--publish]

It needs an environment with steer_gym and jaxmarl 0.2.0. FOLDER holds jaxnav_single_1000.npz and jaxnav_multi_1000.npz.
A POLICY is anything that `load_controller` takes. docs/benchmark.md has the rules and the files' arrays.
"""

import argparse
import zipfile
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxmarl.environments.jaxnav.jaxnav_env import EnvInstance, JaxNav

import steer_gym
from pages import print_table, replace_section
from steer_gym.evaluation.statistics import clipped, student, wilson
from steer_gym.evaluation.writers.tables import figure

SCENARIO = Path(__file__).with_name("jaxnav.toml")
FILES = {1: "jaxnav_single_1000.npz", 4: "jaxnav_multi_1000.npz"}
GOAL_RADIUS = 0.3  # metres, as in the paper; the library's default has since become 0.5
LEVELS_AT_ONCE = 200
CHUNK = 8  # JAX compiles for one size of batch, and a small one wastes little as levels finish


def read_levels(path: Path) -> EnvInstance:
    try:
        with np.load(path) as file:
            grids = file["grid"].astype(np.int32)
            start, heading, goal = (file[name].astype(np.float32) for name in ("start", "heading", "goal"))
        points = len(grids), -1, 2
        mixing = np.full(len(grids), 0.5, np.float32)  # of the rewards, which are not used
        return EnvInstance(start.reshape(points), heading.reshape(points[:2]), goal.reshape(points), grids, mixing)
    except (OSError, EOFError, ValueError, LookupError, zipfile.BadZipFile) as error:
        raise steer_gym.SteerGymError(f"Cannot read JaxNav's levels from {path}: {error}") from None


def rows_of(arrays: Any, rows: Any) -> Any:
    return jax.tree.map(lambda each: each[rows], arrays)


def batched(function: Callable) -> Callable:
    """`function` over any number of rows, with NumPy's arrays in and out."""
    compiled = jax.jit(jax.vmap(function))

    def call(*arguments: Any) -> Any:
        count = len(jax.tree.leaves(arguments)[0])
        chunks = np.minimum(np.arange(count + -count % CHUNK), count - 1).reshape(-1, CHUNK)
        results = [compiled(*rows_of(arguments, rows)) for rows in chunks]
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)

    return call


class Simulator:
    """JaxNav, with its step apart from its lidar. That is nearly all of its time, and only some robots need it."""

    def __init__(self, robots: int) -> None:
        self.env = env = JaxNav(num_agents=robots, goal_radius=GOAL_RADIUS)
        key = jax.random.PRNGKey(0)  # a step draws nothing
        self.start = batched(lambda level: env.set_env_instance(level)[1])
        self.step = batched(lambda state, acts: env.step_env(key, state, dict(zip(env.agents, acts, strict=True)))[1])
        self._scan = batched(lambda state, robot: env._lidar_sense(robot, state).squeeze())
        self.angles = np.asarray(env.lidar_angles, float)

    def sense(self, state: Any, levels: np.ndarray, robots: np.ndarray) -> tuple[np.ndarray, ...]:
        """These robots' ranges, goals and velocities: their observations, in metres. A goal's distance is cut."""
        offsets = (state.goal - state.pos)[levels, robots] @ [1, 1j] * np.exp(-1j * state.theta[levels, robots])
        offsets /= np.maximum(np.abs(offsets) / self.env.lidar_max_range, 1)
        goals = np.column_stack([offsets.real, offsets.imag])
        return self._scan(rows_of(state, levels), robots), goals, state.vel[levels, robots]


def play(simulator: Simulator, levels: EnvInstance, new_controller: Callable[[], steer_gym.Controller]) -> np.ndarray:
    """(levels, robots, 2): the seconds until each robot arrived and until it crashed, or infinity."""
    state, env = simulator.start(levels), simulator.env
    controllers = [[new_controller() for _ in robots] for robots in state.theta]
    playing, times = np.arange(len(controllers)), np.full((*state.theta.shape, 2), np.inf)
    is_parked = np.zeros(state.theta.shape, bool)  # at rest at its goal, where `act` would give zeros for ever
    while len(playing):
        actions = np.zeros(state.vel.shape, np.float32)
        driven = np.nonzero(~state.move_term & ~is_parked)
        for row, robot, ranges, goal, velocity in zip(*driven, *simulator.sense(state, *driven), strict=True):
            controller = controllers[playing[row]][robot]
            actions[row, robot] = controller.act(
                ranges, simulator.angles, goal, velocity, dt=env.dt, range_max=env.lidar_max_range
            )
            has_stopped = controller.status == "arrived" and not velocity.any()
            is_parked[row, robot] = has_stopped and state.goal_reached[row, robot]
        state = simulator.step(state, actions)
        has_happened = np.stack([state.goal_reached, state.move_term], axis=-1)
        times[playing] = np.minimum(times[playing], np.where(has_happened, state.step[0] * env.dt, np.inf))
        playing, is_parked, state = rows_of((playing, is_parked, state), ~state.ep_done)
    return times


def row(times: np.ndarray) -> list[str]:
    """A level's score is the share of its robots that arrive. The 95% interval is over levels."""
    has_arrived, has_crashed = np.isfinite(times).transpose(2, 0, 1)
    scores = np.sort(has_arrived.mean(axis=1))
    success = wilson(scores.mean(), len(scores)) if times.shape[1] == 1 else clipped(student(scores), 0, 1)
    shares = scores[: max(len(scores) // 10, 1)], has_crashed & ~has_arrived, ~has_crashed & ~has_arrived
    seconds = f"{times[has_arrived, 0].mean():.1f}" if has_arrived.any() else "-"
    return [f"{len(scores):,}", figure(success, "%"), *(f"{100 * share.mean():.1f}" for share in shares), seconds]


def score(simulator: Simulator, levels: EnvInstance, policy: str, scenario: steer_gym.Scenario) -> list[str]:
    parts = (rows_of(levels, slice(at, at + LEVELS_AT_ONCE)) for at in range(0, len(levels.map_data), LEVELS_AT_ONCE))
    times = [play(simulator, part, lambda: steer_gym.load_controller(policy, scenario)) for part in parts]
    return row(np.concatenate(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("policies", nargs="+", metavar="POLICY")
    parser.add_argument("--robots", type=int, nargs="+", choices=FILES, default=list(FILES), help="both by default")
    parser.add_argument("--scenario", default=SCENARIO, help="the robot and sensor that the policies plan for")
    parser.add_argument("--levels", type=int, nargs="+", default=[], metavar="N", help="the first N, for each --robots")
    parser.add_argument("--publish", action="store_true", help="write the table into docs/benchmark.md")
    arguments = parser.parse_args()
    if arguments.levels and (min(arguments.levels) < 1 or len(arguments.levels) != len(arguments.robots)):
        parser.error("--levels takes a number from 1 for each of --robots")
    rows = [
        ["Robots", "Policy", "Levels", "Success (%)", "Worst 10%", "Crash (%)", "Timeout (%)", "Time to arrive (s)"]
    ]
    try:
        scenario = steer_gym.load_scenario(arguments.scenario, sensor={"route": False})
        for robots, count in zip_longest(arguments.robots, arguments.levels):
            levels = rows_of(read_levels(arguments.folder / FILES[robots]), slice(count))
            simulator = Simulator(robots)
            for policy in arguments.policies:
                rows.append([str(robots), Path(policy).stem, *score(simulator, levels, policy, scenario)])
    except steer_gym.SteerGymError as error:
        raise SystemExit(f"Error: {error}") from None
    if arguments.publish:
        replace_section("docs/benchmark.md", "jaxnav", rows)
    else:
        print_table(rows)


if __name__ == "__main__":
    main()
