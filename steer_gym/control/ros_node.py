"""The topics of `steer-gym ros`. This alone imports ROS 2, which is the user's own."""

import signal
from typing import Any

import rclpy
import tf2_ros
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry, Path
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from sensor_msgs.msg import LaserScan
from std_msgs.msg import String

from steer_gym.control.controller import Controller
from steer_gym.control.ros_driver import Driver

WATCH_INTERVAL = 0.05  # seconds
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)  # it takes any publisher, and queues nothing


def run(controller: Controller, follows_path: bool, is_stamped: bool, ros_arguments: list[str]) -> None:
    """Drive until interrupted, and then stop the robot."""
    # rclpy's own handlers would close the publishers before the last command is out.
    rclpy.init(args=ros_arguments, signal_handler_options=SignalHandlerOptions.NO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        Topics(controller, follows_path, is_stamped).spin()
    except KeyboardInterrupt:
        pass
    finally:
        rclpy.shutdown()


class Topics:
    def __init__(self, controller: Controller, follows_path: bool, is_stamped: bool) -> None:
        self._node = node = rclpy.create_node("steer_gym")
        self._frames = tf2_ros.Buffer()
        self._listener = tf2_ros.TransformListener(self._frames, node)
        self._driver = Driver(controller, self._locate)
        self._is_stamped, self._has_driven, self._base, self._said = is_stamped, False, "", ""
        self._commands = node.create_publisher(TwistStamped if is_stamped else Twist, "cmd_vel", 1)
        self._statuses = node.create_publisher(String, "~/status", 1)
        node.create_subscription(LaserScan, "scan", self._on_scan, NEWEST)
        node.create_subscription(Odometry, "odom", self._on_odometry, NEWEST)
        if follows_path:
            node.create_subscription(Path, "plan", lambda path: self._on_poses(path.header, path.poses), 1)
        else:
            node.create_subscription(PoseStamped, "goal_pose", lambda goal: self._on_poses(goal.header, [goal]), 1)
        node.create_timer(WATCH_INTERVAL, self._on_timer)
        node.get_logger().info(f"Ready, and waiting for {'plan' if follows_path else 'goal_pose'}.")

    def spin(self) -> None:
        try:
            rclpy.spin(self._node)
        finally:
            self._driver.take_poses("", [])
            self._publish()
            self._node.destroy_node()

    def _on_poses(self, header: Any, poses: list[Any]) -> None:
        self._driver.take_poses(header.frame_id, [each.pose for each in poses])

    def _on_odometry(self, odometry: Any) -> None:
        self._base = odometry.child_frame_id
        self._driver.take_odometry(odometry)

    def _on_scan(self, scan: Any) -> None:
        self._driver.take_scan(scan, self._now())
        self._publish()

    def _on_timer(self) -> None:
        if self._driver.watch(self._now()):
            self._publish()

    def _now(self) -> float:
        return self._node.get_clock().now().nanoseconds * 1e-9

    def _locate(self, into: str, frame: str) -> Any:
        try:
            return self._frames.lookup_transform(into, frame, Time()).transform
        except tf2_ros.TransformException:
            return None

    def _publish(self) -> None:
        """Before its first goal, the node leaves cmd_vel to others."""
        driver, command = self._driver, TwistStamped()
        self._has_driven |= driver.status != "idle"
        if self._has_driven:
            command.header.stamp, command.header.frame_id = self._node.get_clock().now().to_msg(), self._base
            command.twist.linear.x, command.twist.linear.y, command.twist.angular.z = driver.twist
            self._commands.publish(command if self._is_stamped else command.twist)
        self._statuses.publish(String(data=driver.status))
        if driver.reason and driver.reason != self._said:
            self._node.get_logger().warning(driver.reason)
        self._said = driver.reason
