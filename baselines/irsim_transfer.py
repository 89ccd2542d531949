"""Drive ir-sim's differential-drive robot through Clutter's test layouts.

The lidar, the motion and the collision test are ir-sim's own. A policy meets them only through `Controller.act`.
Without options, it writes the table in docs/results.md.

pip install ir-sim
python baselines/irsim_transfer.py [--layouts N] [--rate HZ] [--beams N] [POLICY...]
"""

import argparse
import cmath
import contextlib
import io
import json
import math
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

import steer_gym
from pages import print_table, replace_section

try:
    with contextlib.redirect_stdout(io.StringIO()):  # it prints notices about Matplotlib's backends
        import irsim
        import shapely
except ImportError:
    raise SystemExit("This program needs ir-sim: pip install ir-sim") from None

PUBLISHED = ["planner", "hybrid"]
OUTCOMES = ("success", "collision", "timeout")
LIDAR_RANGE = 10.0  # metres


def describe_world(scenario: steer_gym.Scenario, seed: int, rate: float, beams: int) -> dict[str, Any]:
    """The layout and the robot, as ir-sim's world file has them."""
    agent, world = scenario.agent, scenario.world
    segments = scenario.map_of(seed).segments
    outlines = shapely.line_merge(shapely.multilinestrings(np.stack([segments.real, segments.imag], axis=-1).round(9)))
    fastest = [agent.max_speed, math.radians(agent.max_turn_rate)]
    lidar = {"range_max": LIDAR_RANGE, "angle_range": math.radians(scenario.sensor.fov), "number": beams}
    robot = {
        "kinematics": {"name": "diff"},
        "shape": {"name": "circle", "radius": agent.radius},
        "state": [*agent.start, math.radians(agent.heading)],
        "goal": [*scenario.target.start, 0],
        "goal_threshold": scenario.task.tolerance,
        "vel_min": [-limit for limit in fastest],
        "vel_max": fastest,
        "acce": [agent.max_acceleration, math.radians(agent.max_turn_acceleration)],
        "sensors": [{"name": "lidar2d", **lidar}],
    }
    corner = [-world.width / 2, -world.height / 2]
    return {
        "world": {"width": world.width, "height": world.height, "offset": corner, "step_time": 1 / rate},
        "robot": [robot],
        "obstacle": [
            {"shape": {"name": "linestring", "vertices": list(outline.coords)}, "state": [0, 0, 0]}
            for outline in shapely.get_parts(outlines)
        ],
    }


def open_world(description: dict[str, Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "world.yaml"
        path.write_text(json.dumps(description), "utf-8")  # JSON is valid YAML
        return irsim.make(str(path), headless=True, log_level="ERROR", seed=0)


def drive(controller: steer_gym.Controller, env: Any, rate: float) -> str:
    """One trip's outcome, as ir-sim judges it."""
    robot, scenario = env.robot, controller.scenario
    controller.reset()
    for _ in range(round(scenario.world.time_limit * rate)):
        scan = env.get_lidar_scan()
        angles = np.linspace(scan["angle_min"], scan["angle_max"], len(scan["ranges"]))
        x, y, heading = robot.state[:3, 0]
        goal = (complex(*scenario.target.start) - complex(x, y)) * cmath.exp(-1j * heading)
        command = controller.act(scan["ranges"], angles, (goal.real, goal.imag), robot.velocity[:, 0], dt=1 / rate)
        env.step(np.reshape(command, (2, 1)))
        if robot.collision:
            return "collision"
        if robot.arrive:
            return "success"
    return "timeout"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("policies", nargs="*", default=PUBLISHED, metavar="POLICY")
    parser.add_argument("--layouts", type=int, default=100)
    parser.add_argument("--seed", type=int, help="the first layout's; by default the first test seed")
    parser.add_argument("--rate", type=float, default=40.0, help="ir-sim's steps and scans in a second")
    parser.add_argument("--beams", type=int, default=720)
    options = parser.parse_args()
    scenario = steer_gym.load_scenario("Clutter")
    rows = [["Policy", "Simulator", *(f"{outcome.title()} (%)" for outcome in OUTCOMES)]]
    for policy in options.policies:
        ours = steer_gym.evaluate(scenario, [policy], options.layouts, options.seed)
        (figures,) = ours.policies.values()
        rows.append([f"`{policy}`", "steer_gym", *(f"{100 * figures[f'{o}_rate']['value']:.0f}" for o in OUTCOMES)])
        controller, counts = steer_gym.load_controller(policy, scenario), Counter[str]()
        for seed in ours.seeds:
            env = open_world(describe_world(scenario, seed, options.rate, options.beams))
            counts[drive(controller, env, options.rate)] += 1
        rows.append([f"`{policy}`", "ir-sim", *(f"{100 * counts[o] / options.layouts:.0f}" for o in OUTCOMES)])
    if options == parser.parse_args([]):
        replace_section("docs/results.md", "irsim", rows)
    else:
        print_table(rows)


if __name__ == "__main__":
    try:
        main()
    except steer_gym.SteerGymError as error:
        raise SystemExit(str(error)) from None
