"""The ROS node's logic, with stand-ins for its messages, in a world that the simulator runs."""

import cmath
import math
import sys
from types import SimpleNamespace as Message

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from helpers import make, place
from outside import action_for, readings
from steer_gym import SteerGymError, load_controller, load_scenario
from steer_gym.control.paths import PathAhead
from steer_gym.control.ros_driver import Driver

ROBOT = {
    "agent": {"length": 0.5, "width": 0.4, "start": [0, 0], "heading": 0},
    "world": {"map": "", "width": 12, "height": 10, "walls": [[[2, -5], [2, 1]], [[2, 2.2], [2, 5]]]},
    "target": {"start": [3.5, -1], "min_distance": 0},
    "obstacles": {"count": 0},
    "sensor.mount": [0.15, 0, 0],
}
SHIFT, TURN = 10 - 3j, 2.0  # of the map's frame in the odometry's
WAY = np.array([0, 1 + 1.6j, 3 + 1.6j, 3.5 - 1j])


def vector(point, z=0.0):
    return Message(x=point.real, y=point.imag, z=z)


def pose(point, yaw=0.0, roll=0.0):
    """It serves as a Transform too."""
    rotation = Message(**dict(zip("xyzw", Rotation.from_euler("xz", [roll, yaw]).as_quat(), strict=True)))
    return Message(position=vector(point), orientation=rotation, translation=vector(point), rotation=rotation)


def header(frame, seconds):
    return Message(frame_id=frame, stamp=Message(sec=int(seconds), nanosec=round(seconds % 1 * 1e9)))


class Rig:
    def __init__(self, follows_path=False, laser=(0.15, 0, 0)):
        self.env = make("Navigate", **ROBOT, **{"sensor.rays": 271, "sensor.sectors": False})
        self.env.reset(seed=0)
        frames = {("odom", "map"): pose(SHIFT, TURN), ("base", "laser"): pose(*laser)}
        controller = load_controller("planner", "Navigate", **ROBOT, **{"sensor.route": follows_path})
        self.driver, self.now, self.sign = Driver(controller, lambda *pair: frames.get(pair)), 100.0, math.cos(laser[2])

    def send(self, points, frame="map"):
        self.driver.take_poses(frame, [pose((each - SHIFT) * cmath.exp(-1j * TURN)) for each in points])

    def step(self, has_odometry=True, age=0.0):
        self.now += 0.1
        state, given = self.env.snapshot(), readings(self.env)
        twist = Message(linear=vector(given["velocity"][0]), angular=vector(0, given["velocity"][1]))
        motion = {"pose": Message(pose=pose(place(state.agent), state.heading)), "twist": Message(twist=twist)}
        if has_odometry:
            self.driver.take_odometry(Message(header=header("odom", self.now), child_frame_id="base", **motion))
        fan = {"angle_min": given["angles"][0], "angle_increment": math.radians(1), "range_min": 0.05, "range_max": 5.0}
        ranges = given["ranges"][:: round(self.sign)].tolist()
        self.driver.take_scan(Message(header=header("laser", self.now - age), ranges=ranges, **fan), self.now)
        self.env.step(action_for(self.env, self.driver.twist[::2]))
        return self.env.snapshot().outcome


@pytest.mark.parametrize(("follows_path", "roll"), [(False, 0), (True, 0), (True, math.pi)])
def test_it_drives_through_a_door_to_a_goal_in_the_maps_frame(follows_path, roll):
    rig = Rig(follows_path, (0.15, 0, roll))
    assert (rig.step(), rig.driver.status, rig.driver.twist) == ("running", "idle", (0, 0, 0))
    rig.send(WAY if follows_path else WAY[-1:])
    assert next(outcome for _ in range(600) if (outcome := rig.step()) != "running") == "success"


def test_it_stops_when_scans_or_odometry_do_and_drives_on_after():
    rig = Rig(True)
    rig.send(WAY)
    for _ in range(5):
        rig.step()
    assert not rig.driver.watch(rig.now + 0.15) and any(rig.driver.twist)
    assert rig.driver.watch(rig.now + 0.35) and (rig.driver.status, rig.driver.twist) == ("blind", (0, 0, 0))
    rig.step()
    assert rig.driver.status == "driving"
    for _ in range(6):
        rig.step(has_odometry=False)
    assert "odometry" in rig.driver.reason and rig.driver.twist == (0, 0, 0)
    rig.step()
    rig.send([])
    assert (rig.driver.status, rig.driver.twist) == ("idle", (0, 0, 0))


@pytest.mark.parametrize(
    ("laser", "sent", "age", "reason"),
    [
        ((0.15, math.pi, 0), ([3], "map"), 0, "sensor.mount = [0.150, 0.000, 180]"),
        ((0.15, 0, 0), ([3], "mpa"), 0, "tf does not link"),
        ((0.15, 0, 0), ([3], "base"), 0, "would move with the robot"),
        ((0.15, 0, 0), ([3], "map"), 50, "use_sim_time"),
        ((0.15, 0, 0), ([math.nan], "map"), 0, "must be finite"),
    ],
)
def test_a_wrong_setup_keeps_the_robot_still_and_is_named(laser, sent, age, reason):
    rig = Rig(laser=laser)
    rig.send(*sent)
    rig.step(age=age)
    assert reason in rig.driver.reason and rig.driver.twist == (0, 0, 0)


def test_a_route_cuts_no_corner_and_a_round_trip_is_driven_to_its_end():
    square = PathAhead(np.array([0, 3, 3 + 3j, 3j, 0]), 2.0)
    assert square.aims(0j) == pytest.approx((2, 2), abs=0.06)
    assert square.aims(2 + 0j)[1] == pytest.approx(3 + 0.1j, abs=0.06)
    for position in (3 + 1j, 3 + 3j, 1 + 3j, 2j):
        square.aims(position)
    assert square.aims(0.5j) == (0, 0)


def test_the_command_names_what_is_missing(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "rclpy", None)
    assert "Source your ROS setup" in cli("ros", "planner", "Navigate", "--ros-args", "-r", "scan:=/lidar")[2]
    assert "no option --stampd" in cli("ros", "planner", "Navigate", "--stampd")[2]
    with pytest.raises(SteerGymError, match="rays and a target"):
        Driver(load_controller("reynolds", load_scenario("Wander")), lambda *_: None)
