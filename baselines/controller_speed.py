"""How long `Controller.act` and `Controller.steer` take. Writes the table in docs/speed.md.

python baselines/controller_speed.py
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from threadpoolctl import threadpool_limits

import steer_gym
from pages import ROOT, replace_section

AGENTS, SIDE, CALLS = 500, 40.0, 600
ANGLES = np.linspace(-np.pi, np.pi, 1081)
RANGES = 3 + np.sin(7 * ANGLES)
LONG = ROOT / "baselines" / "robots" / "long.toml"


def timed(call: Callable[[], object], period: int) -> list[str]:
    """The policy decides once in `period` calls. The first few may compile."""
    seconds = []
    for _ in range(CALLS + period):
        start = time.process_time()
        call()
        seconds.append(time.process_time() - start)
    milliseconds = 1000 * np.array(seconds[period:])
    return [f"{milliseconds.mean():.2f}", f"{np.median(milliseconds.reshape(-1, period).max(axis=1)):.2f}"]


def act(controller: steer_gym.Controller) -> list[str]:
    return timed(lambda: controller.act(RANGES, ANGLES, (6, 1), (0, 0), dt=1 / 40, age=0.02, route=(2, 0)), 4)


def exported(scenario: Path) -> list[str]:
    """Every call decides."""
    with tempfile.TemporaryDirectory() as folder:
        steer_gym.export("hybrid", Path(folder, "model.onnx"), scenario, units="si")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(Path(folder, "model.onnx"), options)
    inputs = {each.name: np.ones((1, each.shape[-1])) for each in session.get_inputs() if "beams" not in each.shape}
    inputs |= {"ranges": RANGES[None], "angles": ANGLES}
    inputs = {name: each.astype(np.float32) for name, each in inputs.items()}
    return timed(lambda: session.run(None, inputs), 1)


def steer(controller: steer_gym.Controller, agents: int = AGENTS) -> list[str]:
    """With more agents, the square and its discs grow to keep the density."""
    random, side, rocks = np.random.default_rng(0), SIDE * (agents / AGENTS) ** 0.5, 30 * agents // AGENTS
    positions, velocities = random.uniform(0, side, (agents, 2)), np.zeros((agents, 2))
    discs = np.c_[random.uniform(0, side, (rocks, 2)), np.zeros((rocks, 2)), np.full(rocks, 0.6)]
    walls = side * np.array([(0, 0, 1, 0), (1, 0, 1, 1), (1, 1, 0, 1), (0, 1, 0, 0)])

    def frame() -> None:
        velocities[:] = controller.steer(positions, velocities, (side / 2, side / 2), discs, walls, dt=1 / 60)
        positions[:] += velocities / 60

    return timed(frame, 6)


def main() -> None:
    load = steer_gym.load_controller
    rows = [
        ["Call", "Policy", "Mean", "Slowest of a step"],
        ["`act`", "Clutter's `planner`", *act(load("planner", "Clutter"))],
        ["`act`", "Navigate's `planner`", *act(load("planner", "Navigate"))],
        ["`act`", "The same for a robot of 0.9 x 0.6 m", *act(load("planner", LONG))],
        ["`act`", "`hybrid` for that robot", *act(load("hybrid", LONG))],
        ["ONNX", "The same, exported", *exported(LONG)],
        ["`act`", "`hybrid` for Navigate", *act(load("hybrid", "Navigate"))],
        ["`act`", "`hybrid` for Clutter, where it finds its own route", *act(load("hybrid", "Clutter"))],
        ["`act`", "Navigate's `ppo`", *act(load("ppo", "Navigate"))],
        *(["`steer`", f"Pursuit's `{name}`", *steer(load(name))] for name in ("reynolds", "velocity-obstacle", "ppo")),
        *(
            ["`steer`", f"Flock's `reynolds`, {agents:,} agents", *steer(load("reynolds", "Flock"), agents)]
            for agents in (1000, 10_000)
        ),
    ]
    replace_section("docs/speed.md", "controller-speed", rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
