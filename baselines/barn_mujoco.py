"""Drive a two-wheeled robot through BARN's 50 test worlds in MuJoCo, whose wheels, motors, contacts and rays these are.

python baselines/barn_mujoco.py WORLDS POLICY... [--first N] [--publish]

WORLDS is as for barn.py, and a POLICY is anything that `load_controller` takes for Clutter. This needs mujoco.
"""

import argparse
import math
import time
from collections import Counter
from pathlib import Path

import mujoco
import numpy as np

import steer_gym
from barn import CYLINDER_RADIUS, GOAL, OUTCOMES, START, TEST_WORLDS, World, read_worlds
from pages import print_table, replace_section

LENGTH, WIDTH, WHEEL, TRACK = 0.508, 0.43, 0.098, 0.376  # metres; the wheel's is its radius
PHYSICS_STEP, PHYSICS_STEPS, TIME_LIMIT = 0.005, 20, 100.0  # seconds, steps for each scan, and seconds
ANGLES, RANGE = np.radians(np.linspace(-135, 135, 360)), 10.0
# What a user would measure on this robot.
MEASURED = {"length": LENGTH, "width": WIDTH, "max_acceleration": 3.0, "max_turn_acceleration": 600.0, "lag": 0.05}
MOUNT = 0.2, 0, 0
# Each wheel's motor follows its speed with at most 5.3 N m, which gives the 5 m/s² that a Jackal's tyres allow.
# Only the cylinders are in group 1, which the rays see.
MODEL = """
<mujoco>
  <option timestep="{step}" integrator="implicitfast"/>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" condim="1"/>
    {cylinders}
    <body pos="{start[0]} {start[1]} {wheel}" euler="0 0 90">
      <freejoint/>
      <geom type="box" size="{half_length} {half_width} 0.07" pos="0 0 0.04" mass="15.8"/>
      <geom type="sphere" size="0.03" pos="0.21 0 {caster}" mass="0.1" condim="1"/>
      <geom type="sphere" size="0.03" pos="-0.21 0 {caster}" mass="0.1" condim="1"/>
      <body pos="0 {side} 0">
        <joint name="left" axis="0 1 0" armature="0.02"/>
        <geom type="ellipsoid" size="{wheel} 0.02 {wheel}" mass="0.5"/>
      </body>
      <body pos="0 -{side} 0">
        <joint name="right" axis="0 1 0" armature="0.02"/>
        <geom type="ellipsoid" size="{wheel} 0.02 {wheel}" mass="0.5"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <velocity joint="left" kv="3" forcerange="-5.3 5.3"/>
    <velocity joint="right" kv="3" forcerange="-5.3 5.3"/>
  </actuator>
</mujoco>
"""
SEEN = np.array([0, 1, 0, 0, 0, 0], np.uint8)
HIT = np.empty(len(ANGLES), np.int32)


def model_of(world: World) -> mujoco.MjModel:
    cylinder = f'<geom type="cylinder" size="{CYLINDER_RADIUS} 0.5" pos="{{}} {{}} 0.5" group="1"/>'
    sizes = {"half_length": LENGTH / 2, "half_width": WIDTH / 2, "wheel": WHEEL, "side": TRACK / 2}
    cylinders = "".join(cylinder.format(*centre) for centre in world.centres)
    return mujoco.MjModel.from_xml_string(
        MODEL.format(step=PHYSICS_STEP, start=START, cylinders=cylinders, caster=0.031 - WHEEL, **sizes)
    )


def scan(model: mujoco.MjModel, data: mujoco.MjData, ahead: float) -> np.ndarray:
    """It pitches with the body."""
    axes, ranges = data.xmat[1].reshape(3, 3), np.empty(len(ANGLES))
    beams = np.outer(np.cos(ANGLES), axes[:, 0]) + np.outer(np.sin(ANGLES), axes[:, 1])
    origin = data.xpos[1] + axes @ (ahead, 0, 0.2)
    mujoco.mj_multiRay(model, data, origin, beams.ravel(), SEEN, True, 1, HIT, ranges, None, len(ANGLES), RANGE)
    return np.where(ranges < 0, np.inf, ranges)


def drive(controller: steer_gym.Controller, model: mujoco.MjModel) -> tuple[str, float]:
    """The outcome and its seconds. The velocity comes from the wheels' encoders, but the pose never drifts."""
    data, is_cylinder = mujoco.MjData(model), model.geom_group == 1
    mujoco.mj_forward(model, data)
    controller.reset()
    while data.time < TIME_LIMIT:
        pose = (*data.xpos[1, :2], math.atan2(*data.xmat[1, [3, 0]]))
        goal = (complex(*GOAL) - complex(*pose[:2])) * np.exp(-1j * pose[2])
        if abs(goal) < 1.0:
            return "success", data.time
        left, right = data.qvel[-2:] * WHEEL
        ranges = scan(model, data, controller.scenario.sensor.mount.ahead)
        velocity = (left + right) / 2, (right - left) / TRACK
        speed, turn = controller.act(ranges, ANGLES, (goal.real, goal.imag), velocity, pose=pose)
        data.ctrl[:] = (speed - turn * TRACK / 2) / WHEEL, (speed + turn * TRACK / 2) / WHEEL
        for _ in range(PHYSICS_STEPS):
            mujoco.mj_step(model, data)
            if is_cylinder[data.contact.geom].any():
                return "collision", data.time
    return "timeout", data.time


def controller_for(policy: str) -> steer_gym.Controller:
    return steer_gym.load_controller(policy, "Clutter", agent=MEASURED, sensor={"mount": MOUNT})


def row(controller: steer_gym.Controller, models: list[mujoco.MjModel]) -> list[str]:
    controller.act(np.full(len(ANGLES), 4.0), ANGLES, (5, 0), (0, 0))  # compiling is not timed
    began = time.process_time()
    runs = [drive(controller, model) for model in models]
    counts, times = Counter(outcome for outcome, _ in runs), [each for outcome, each in runs if outcome == "success"]
    rates = [f"{100 * counts[outcome] / len(runs):.0f}" for outcome in OUTCOMES]
    return [*rates, f"{np.mean(times):.1f}" if times else "-", f"{time.process_time() - began:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("worlds", type=Path, metavar="WORLDS")
    parser.add_argument("policies", nargs="+", metavar="POLICY")
    parser.add_argument("--first", type=int, choices=range(6), default=0, help="above 0, 50 worlds that are no test")
    parser.add_argument("--publish", action="store_true", help="write the table into docs/results.md")
    arguments = parser.parse_args()
    rows = [["Policy", "Success (%)", "Collision (%)", "Timeout (%)"]]
    rows[0] += ["Time to success (s)", "CPU (s)"]
    try:
        models = [model_of(each) for each in read_worlds(arguments.worlds, [n + arguments.first for n in TEST_WORLDS])]
        for policy in arguments.policies:
            rows.append([f"`{policy}`", *row(controller_for(policy), models)])
    except steer_gym.SteerGymError as error:
        raise SystemExit(f"Error: {error}") from None
    if arguments.publish:
        replace_section("docs/results.md", "mujoco", rows)
    else:
        print_table(rows)


if __name__ == "__main__":
    main()
