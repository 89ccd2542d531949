"""What a Nav2 parameter file says of its robot, as a scenario's fields. It covers Humble to Lyrical."""

import math
import re
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from steer_gym._errors import SteerGymError, suggest
from steer_gym._files import ROS_PARAMETERS
from steer_gym._yaml import read_yaml
from steer_gym.scenario.settings import flatten

SERVER, SMOOTHER, PLANNER = "controller_server", "velocity_smoother", "planner_server"
COSTMAPS = ("local_costmap", "global_costmap")  # the controller obeys the first
RADIUS, PADDING = 0.1, 0.01  # metres; Nav2's defaults
DWB, MPPI, PURE_PURSUIT = "DWBLocalPlanner", "MPPIController", "RegulatedPurePursuitController"

# The smoother's lists, each with the forward value first and the turning one last.
SMOOTHER_LIMITS = {
    "max_velocity": ("max_speed", "max_turn_rate"),
    "min_velocity": ("max_reverse_speed", "max_turn_rate"),
    "max_accel": ("max_acceleration", "max_turn_acceleration"),
    "max_decel": ("max_braking", "max_turn_acceleration"),
}
# Any other controller is read as DWB, whose names most of them borrow.
CONTROLLER_LIMITS: dict[str, dict[str, tuple[str, ...]]] = {
    DWB: {
        "max_speed": ("max_vel_x", "max_speed_xy"),
        "max_reverse_speed": ("min_vel_x",),
        "max_acceleration": ("acc_lim_x",),
        "max_braking": ("decel_lim_x",),
        "max_turn_rate": ("max_vel_theta", "max_rot_vel"),
        "max_turn_acceleration": ("acc_lim_theta", "decel_lim_theta"),
    },
    MPPI: {
        "max_speed": ("vx_max",),
        "max_reverse_speed": ("vx_min",),
        "max_acceleration": ("ax_max",),
        "max_braking": ("ax_min",),
        "max_turn_rate": ("wz_max",),
        "max_turn_acceleration": ("az_max",),
    },
    PURE_PURSUIT: {
        "max_speed": ("max_linear_vel", "desired_linear_vel"),
        "max_reverse_speed": ("min_linear_vel",),
        "max_acceleration": ("max_linear_accel",),
        "max_braking": ("max_linear_decel",),
        "max_turn_rate": ("max_angular_vel",),
        "max_turn_acceleration": ("max_angular_accel", "max_angular_decel"),
    },
    "GracefulController": {"max_speed": ("v_linear_max",), "max_turn_rate": ("v_angular_max",)},
}
# Those that every release has.
CONTROLLER_DEFAULTS = {
    DWB: {"max_reverse_speed": 0.0},
    MPPI: {"max_speed": 0.5, "max_reverse_speed": -0.35, "max_turn_rate": 1.9},
    PURE_PURSUIT: {"max_speed": 0.5},
    "GracefulController": {"max_speed": 0.5, "max_turn_rate": 1.0},
}
ALLOWS_REVERSING = {PURE_PURSUIT: "allow_reversing", "GracefulController": "allow_backward"}


class Taken(NamedTuple):
    value: Any
    source: str  # where the file has it, in words


class Parameters(dict[str, Any]):
    """A file's values, by `node.dotted.name`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        nodes = list(_nodes_in(read_yaml(path)))
        for node in (SERVER, SMOOTHER, PLANNER, *COSTMAPS):
            names = {name for name, _ in nodes if name.rpartition("/")[2] == node}
            if len(robots := sorted(name for name in names if set(name.split("/")) - {node, "*", "**"})) > 1:
                raise SteerGymError(f"{path} has both {robots[0]} and {robots[1]}. Give a file of one robot.")
            for name, table in nodes:
                if name in names or name == "**":
                    self.update(flatten(table, f"{node}."))
        self.nodes = {name.rpartition("/")[2] for name, _ in nodes}

    def error(self, key: str, need: str) -> SteerGymError:
        return SteerGymError(f"{self.path}: {key} is {reprlib.repr(self[key])}, but it must be {need}.")

    def number(self, key: str, default: float | None = None) -> Taken:
        if key not in self:
            return Taken(default, f"Nav2's default for {key}")
        return Taken(self.numbers(key, [self[key]], "a number")[0], key)

    def numbers(self, key: str, values: Any, need: str) -> list[float]:
        """PyYAML leaves a number such as 5e-2 as text."""
        try:
            numbers = [float(str(value)) for value in values]
        except ValueError:
            raise self.error(key, need) from None
        if not all(map(math.isfinite, numbers)):
            raise self.error(key, need)
        return numbers

    def flag(self, key: str, default: bool) -> bool:
        if not isinstance(self.get(key, default), bool):
            raise self.error(key, "true or false")
        return self.get(key, default)

    def names(self, key: str, default: str) -> list[str]:
        names = self.get(key) or default
        return [str(name) for name in names] if isinstance(names, list) else [str(names)]


def _nodes_in(table: Any, name: str = "") -> Iterator[tuple[str, dict[Any, Any]]]:
    """Each node's full name and parameters. A namespace is a table round the node, or a part of its key."""
    for key, value in table.items() if isinstance(table, dict) else ():
        if key != ROS_PARAMETERS:
            yield from _nodes_in(value, f"{name}/{str(key).strip('/')}")
        elif isinstance(value, dict):
            yield name.strip("/"), value


def read_nav2(path: Path, controller: str | None, step: float, wheelbase: float) -> dict[str, Taken]:
    """The fields that the file gives, by dotted name. `controller` is one of its `controller_plugins`.

    The scenario's `step` is lengthened for a slower controller, and a car's steering angle suits its `wheelbase`.
    """
    file = Parameters(path)
    if not file.nodes & {SERVER, SMOOTHER, *COSTMAPS}:
        raise SteerGymError(
            f"{path} is not Nav2's parameter file: it has no {ROS_PARAMETERS} for {SERVER} or a costmap. "
            "If it is a map, give it as --map."
        )
    block, plugin = _controller(file, controller)
    limits, (turning_radius, source) = _limits(file, block, plugin), _turning_radius(file, block, plugin)
    agent = {"vehicle": Taken("car" if turning_radius > 0 else "unicycle", source), **_body(file), **limits}
    if turning_radius > 0:
        agent = {name: each for name, each in agent.items() if "turn" not in name}
        angle = round(math.degrees(math.atan(wheelbase / turning_radius)), 2)
        agent["max_steering_angle"] = Taken(
            angle, f"for a radius of {turning_radius:g} m and a wheelbase of {wheelbase:g}"
        )
    if plugin == MPPI and (delay := file.number(f"{block}.model_delay_vx")).value:
        agent["delay"] = delay

    taken = {f"agent.{name}": each for name, each in agent.items()}
    checker = file.names(f"{SERVER}.goal_checker_plugins", "goal_checker")[0]
    taken["task.tolerance"] = file.number(f"{SERVER}.{checker}.xy_goal_tolerance", 0.25)
    frequency = file.number(f"{SERVER}.controller_frequency", 20.0)
    if 0 < frequency.value * step < 1:
        taken["world.step"] = Taken(round(1 / frequency.value, 4), frequency.source)
    return taken


def _controller(file: Parameters, name: str | None) -> tuple[str, str]:
    """The start of the controller's keys, and its class. A rotation shim stands for the controller behind it."""
    names = file.names(f"{SERVER}.controller_plugins", "FollowPath")
    name = name or ("FollowPath" if "FollowPath" in names else names[0])
    if name not in names:
        raise SteerGymError(f"{file.path} has no controller '{name}'. {suggest(name, names)}")
    block = f"{SERVER}.{name}"
    if f"{block}.primary_controller.plugin" in file:
        block += ".primary_controller"
    plugin = file.get(f"{block}.primary_controller") or file.get(f"{block}.plugin", DWB * (SERVER in file.nodes))
    return block, re.split("[:/]", str(plugin))[-1]


def _limits(file: Parameters, block: str, plugin: str) -> dict[str, Taken]:
    """The robot gets the tighter of the controller's limit and the smoother's."""
    found: dict[str, list[Taken]] = {field: [] for field in CONTROLLER_LIMITS[DWB]}
    for field, names in CONTROLLER_LIMITS.get(plugin, CONTROLLER_LIMITS[DWB]).items():
        found[field] = [file.number(f"{block}.{name}") for name in names if f"{block}.{name}" in file]
        if not found[field] and field in CONTROLLER_DEFAULTS.get(plugin, ()):
            found[field] = [file.number(f"{block}.{names[0]}", CONTROLLER_DEFAULTS[plugin][field])]
    # DWB's max_speed_xy is switched off by a value that is not above 0.
    found["max_speed"] = [each for each in found["max_speed"] if each.value > 0 or not each.source.endswith("_xy")]
    if plugin in ALLOWS_REVERSING and not file.flag(key := f"{block}.{ALLOWS_REVERSING[plugin]}", False):
        found["max_reverse_speed"] = [Taken(0.0, f"{key} is not true")]

    for name, (forward, turning) in SMOOTHER_LIMITS.items():
        if (key := f"{SMOOTHER}.{name}") in file:
            if not isinstance(file[key], list) or len(file[key]) not in (3, 6):
                raise file.error(key, "a list of 3 or 6 numbers")
            numbers = file.numbers(key, file[key], "a list of numbers")
            found[forward].append(Taken(numbers[0], key))
            found[turning].append(Taken(numbers[-1], key))
    if not found["max_turn_rate"] and plugin == PURE_PURSUIT:
        found["max_turn_rate"] = [file.number(f"{block}.rotate_to_heading_angular_vel", 1.8)]
    sizes = {field: [Taken(_size(field, value), key) for value, key in each] for field, each in found.items() if each}
    return {field: min(each, key=lambda size: size.value) for field, each in sizes.items()}


def _size(field: str, value: float) -> float:
    """In the scenario's units. A least speed above 0 allows no reversing."""
    if field == "max_reverse_speed":
        return max(0.0, -value)
    return round(math.degrees(abs(value)), 2) if "turn" in field else abs(value)


def _turning_radius(file: Parameters, block: str, plugin: str) -> Taken:
    """In metres, or 0 for a robot that turns on the spot."""
    name = str(file.get(f"{block}.motion_model", "")) if plugin == MPPI else ""
    model = str(file.get(f"{block}.{name}.plugin", name)).lower()  # a plugin since Lyrical
    if "ackermann" in model:
        table = name if f"{block}.{name}.plugin" in file else "AckermannConstraints"
        return file.number(f"{block}.{table}.min_turning_r", 0.2)
    if plugin == PURE_PURSUIT and not file.flag(f"{block}.use_rotate_to_heading", True):
        planner = file.names(f"{PLANNER}.planner_plugins", "GridBased")[0]
        if (key := f"{PLANNER}.{planner}.minimum_turning_radius") in file:
            return file.number(key)
    elif plugin not in CONTROLLER_LIMITS and f"{block}.min_turning_radius" in file:  # TEB's name
        return file.number(f"{block}.min_turning_radius")
    if "omni" in model or file.number(f"{block}.max_vel_y", 0.0).value:
        return Taken(0.0, "it can go sideways too, which is left out")
    return Taken(0.0, "no turning radius is given")


def _body(file: Parameters) -> dict[str, Taken]:
    for node in COSTMAPS:
        margin = {"margin": file.number(f"{node}.footprint_padding", PADDING)}
        if re.sub(r"[\s\[\]]", "", str(file.get(f"{node}.footprint") or "")):
            return {"footprint": _footprint(file, f"{node}.footprint")} | margin
        if f"{node}.robot_radius" in file:
            return {"radius": file.number(f"{node}.robot_radius")} | margin
    if COSTMAPS[0] not in file.nodes:
        return {}
    defaults = {"radius": ("robot_radius", RADIUS), "margin": ("footprint_padding", PADDING)}
    return {field: file.number(f"{COSTMAPS[0]}.{name}", default) for field, (name, default) in defaults.items()}


def _footprint(file: Parameters, key: str) -> Taken:
    """Nav2 takes any polygon, in a string. Its convex hull never fits where the polygon would not."""
    from scipy.spatial import ConvexHull, QhullError

    need = "three or more [x, y] corners that do not lie on one line"
    points = [file.numbers(key, pair.split(","), need) for pair in re.findall(r"\[([^\[\]]*)\]", str(file[key]))]
    if {len(point) for point in points} != {2} or str(file[key]).count("[") != len(points) + 1:
        raise file.error(key, need)
    try:
        hull = ConvexHull(points)
    except QhullError:
        raise file.error(key, need) from None
    source = key if len(hull.vertices) == len(np.unique(points, axis=0)) else f"the convex hull of {key}"
    return Taken(hull.points[hull.vertices].tolist(), source)
