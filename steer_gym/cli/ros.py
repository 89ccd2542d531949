import importlib
from typing import Annotated, Any

import typer

from steer_gym._errors import SteerGymError
from steer_gym.cli import common

SETTINGS = {"ignore_unknown_options": True}  # ROS's own are passed on


def command(
    policy: Annotated[str, typer.Argument(metavar="POLICY", help=common.POLICY_HELP)],
    scenario: common.ScenarioName,
    ros_arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[--ros-args ...]", help="Such as --ros-args -r scan:=/lidar/scan.")
    ] = None,
    path: Annotated[
        bool, typer.Option("--path", help="Follow the Path on plan, in place of finding a way to goal_pose.")
    ] = False,
    stamped: Annotated[bool, typer.Option("--stamped", help="Publish a TwistStamped, in place of a Twist.")] = False,
    changes: common.Changes = None,
    trust: common.Trust = False,
) -> None:
    """Drive a robot as a ROS 2 node: from scan, odom and a goal or path to cmd_vel."""
    from steer_gym.control import load_controller

    if ros_arguments and ros_arguments[0] != "--ros-args":
        raise SteerGymError(f"There is no option {ros_arguments[0]}. ROS's own arguments go last, after --ros-args.")
    sections: dict[str, Any] = common.changes_from(changes) | {"sensor.route": path}
    controller = load_controller(policy, scenario, trust=trust, **sections)
    try:
        node = importlib.import_module("steer_gym.control.ros_node")
    except ImportError as error:
        raise SteerGymError(
            f"This needs ROS 2, but {error.name} cannot be imported ({error}). Source your ROS setup file, and "
            "install steer_gym for the Python that ROS uses."
        ) from None
    node.run(controller, path, stamped, ros_arguments or [])
