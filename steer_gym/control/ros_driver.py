"""What the ROS 2 node does with its messages. It reads only their attributes, so it runs without ROS."""

import cmath
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.control.controller import Controller
from steer_gym.control.paths import PathAhead
from steer_gym.control.stopping import OLDEST_SCAN
from steer_gym.sim.motion.vehicles import arc

# The Transform that takes points from the second frame into the first, or None while that is unknown.
Locate = Callable[[str, str], Any]
Twist = tuple[float, float, float]  # m/s ahead, m/s to the left, and rad/s
STILL = 0.0, 0.0, 0.0
MISSED_SCANS, LEAST_PATIENCE = 3, 0.2  # the robot stops after so many scans' time without one, or so many seconds
MOUNT_SHIFT, MOUNT_TURN = 0.05, math.radians(5.0)  # by which tf and sensor.mount may differ
JITTER = 0.1  # the share by which the scans' interval may vary unheeded, as each new one costs a behaviour time
NEW_TRIP = 0.5  # metres by which the goal must move for the policy to forget the last


class Driver:
    """`twist` is the command to publish. `status` is the controller's, or "idle", and `reason` explains a "blind".

    `now` is in seconds, by the clock that stamps the messages.
    """

    def __init__(self, controller: Controller, locate: Locate) -> None:
        scenario = controller.scenario
        if not (scenario.sensor.rays and scenario.has_target) or scenario.sensor.pose:
            raise SteerGymError("The node needs a scenario with rays and a target, and without sensor.pose.")
        self._controller, self._locate, self._scenario = controller, locate, scenario.settled
        self._odometry: Any = None
        self._path: PathAhead | None = None
        self._frame, self._end = "", 0j
        self._scanned_at, self._interval = -math.inf, float(self._scenario.world.step)
        self._dt = self._interval
        self._stop("idle")
        self._compile()

    def take_odometry(self, odometry: Any) -> None:
        self._odometry = odometry

    def take_poses(self, frame: str, poses: list[Any]) -> None:
        """A path's Poses, or one that is the goal. With none, the robot stops."""
        points = np.array([_point(pose.position) for pose in poses], complex)
        self._path = None
        try:
            if len(points):
                self._path = PathAhead(points, self._scenario.sensor.route_look_ahead)
        except SteerGymError as error:
            return self._stop("idle", str(error))
        if not len(points):
            return self._stop("idle")
        if frame != self._frame or abs(points[-1] - self._end) > NEW_TRIP:  # Nav2 plans anew every second
            self._controller.reset()
        self._frame, self._end = frame, points[-1]

    def take_scan(self, scan: Any, now: float) -> None:
        if 0 < now - self._scanned_at <= OLDEST_SCAN:
            self._interval += (now - self._scanned_at - self._interval) / 4  # scans come unevenly
        if abs(self._interval - self._dt) > JITTER * self._dt:
            self._dt = self._interval
        self._scanned_at = now
        if self._path:
            try:
                self._drive(self._path, scan, now)
            except SteerGymError as error:
                self._stop("blind", str(error))

    def watch(self, now: float) -> bool:
        """Stop if scans have. Returns whether they have."""
        is_late = (
            not 0 <= now - self._scanned_at <= min(max(MISSED_SCANS * self._interval, LEAST_PATIENCE), OLDEST_SCAN)
        )
        if is_late and self._path:
            self._stop("blind", "No scans are coming in.")
            self._controller.reset()  # it cannot know how the robot moves meanwhile
        return is_late

    def _drive(self, path: PathAhead, scan: Any, now: float) -> None:
        if self._odometry is None:
            raise SteerGymError("No odometry has come in.")
        age = _age(scan, now, "scan")
        position, facing, velocity = self._motion(now)
        shift, turn = self._to_odometry(self._frame)
        goal, route = ((shift + each * turn - position) / facing for each in path.aims((position - shift) / turn))
        first, second = self._controller.act(
            scan.ranges,
            self._angles(scan),
            (goal.real, goal.imag),
            velocity,
            dt=self._dt,
            range_min=scan.range_min,
            range_max=scan.range_max,
            age=age,
            route=(route.real, route.imag),
            pose=(position.real, position.imag, cmath.phase(facing)),
        )
        self.twist: Twist = (first, 0.0, second) if self._scenario.agent.has_wheels else (first, second, 0.0)
        self.status: str = self._controller.status
        self.reason = "The scan has too few valid beams where the robot would go." * (self.status == "blind")

    def _motion(self, now: float) -> tuple[complex, complex, tuple[float, float]]:
        """The position and facing, carried on to `now` as the scan will be, and the velocity for `act`."""
        pose, twist = self._odometry.pose.pose, self._odometry.twist.twist
        age, facing = _age(self._odometry, now, "odometry"), _x_axis(pose.orientation)
        if not cmath.isfinite(_point(pose.position) + _point(twist.linear) + twist.angular.z + facing):
            raise SteerGymError("The odometry holds NaN or infinity.")
        step, turn = arc(_point(twist.linear) * age, twist.angular.z * age)
        velocity = twist.linear.x, twist.angular.z if self._scenario.agent.has_wheels else twist.linear.y
        return _point(pose.position) + step * facing, facing * turn, velocity

    def _to_odometry(self, frame: str) -> tuple[complex, complex]:
        """The shift and the turn that take a frame's points into the odometry's."""
        own = self._odometry.header.frame_id
        if frame == own:
            return 0j, 1 + 0j
        if frame == self._odometry.child_frame_id:
            raise SteerGymError(
                f"A goal in '{frame}' would move with the robot. Give it in '{own}' or the map's frame."
            )
        if (transform := self._locate(own, frame)) is None:
            raise SteerGymError(f"The goal is in the frame '{frame}', but tf does not link that to '{own}'.")
        return _point(transform.translation), _x_axis(transform.rotation)

    def _angles(self, scan: Any) -> Any:
        """Where tf knows the scanner, it must be where the scenario says, and it may hang upside down."""
        angles = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
        if (transform := self._locate(self._odometry.child_frame_id, scan.header.frame_id)) is None:
            return angles
        place, rotation, mount = _point(transform.translation), transform.rotation, self._scenario.sensor.mount
        yaw = cmath.phase(_x_axis(rotation))
        turned = math.remainder(yaw - math.radians(mount.yaw), math.tau)
        if abs(place - complex(mount.ahead, mount.left)) > MOUNT_SHIFT or abs(turned) > MOUNT_TURN:
            raise SteerGymError(
                f"tf puts the scanner elsewhere than the scenario does. Set sensor.mount = "
                f"[{place.real:.3f}, {place.imag:.3f}, {math.degrees(yaw):.0f}]."
            )
        return -angles if rotation.x**2 + rotation.y**2 > 0.5 else angles

    def _stop(self, status: str, reason: str = "") -> None:
        self.twist, self.status, self.reason = STILL, status, reason

    def _compile(self) -> None:
        """A few calls in an imagined room, so that no real scan has to wait. A policy that cannot drive raises here."""
        angles, far = np.linspace(-np.pi, np.pi, 360, endpoint=False), 100.0 + self._scenario.task.tolerance
        for _ in range(3):
            self._controller.act(np.full(360, 4.0), angles, (far, 0), (0.1, 0), age=0.01, route=(1, 0), pose=(0, 0, 0))
        self._controller.reset()


def _age(message: Any, now: float, name: str) -> float:
    age = now - (message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec)
    if abs(age) > OLDEST_SCAN:
        raise SteerGymError(
            f"The latest {name} is stamped over {OLDEST_SCAN:g} s from now. If it is still coming in, "
            "check the clocks and use_sim_time."
        )
    return max(age, 0.0)


def _point(vector: Any) -> complex:
    return complex(vector.x, vector.y)


def _x_axis(quaternion: Any) -> complex:
    """Seen from above."""
    x, y, z, w = quaternion.x, quaternion.y, quaternion.z, quaternion.w
    return cmath.exp(1j * math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z))
