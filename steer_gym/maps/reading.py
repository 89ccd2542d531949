"""Choosing the reader for a map's file, and the checks that all formats share."""

import dataclasses
from pathlib import Path

from steer_gym._errors import SteerGymError
from steer_gym._files import YAML_SUFFIXES, named_path
from steer_gym.maps import images
from steer_gym.maps.movingai import read_movingai_map
from steer_gym.maps.occupancy import MAX_RESOLUTION, MIN_RESOLUTION, OccupancyMap
from steer_gym.maps.ros import read_ros_map

ROS_SUFFIXES = YAML_SUFFIXES
SUFFIXES = (*ROS_SUFFIXES, ".map", *images.SUFFIXES)
SETTING = "world.resolution (--resolution for inspect)"


def read_map(path: str | Path, resolution: float | None = None) -> OccupancyMap:
    """A ROS map's YAML file, an image or a MovingAI `.map`. The last two need `resolution`, in metres per cell."""
    path = named_path(str(path))
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise SteerGymError(
            f"Cannot tell the format of the map '{path}' from its name. "
            "Give a ROS map's .yaml, a MovingAI .map, or an image such as a .png or .pgm."
        )
    if not path.is_file():
        raise SteerGymError(f"Cannot read {path}: there is no such file.")
    if suffix in ROS_SUFFIXES:
        if resolution is not None:
            raise SteerGymError(f"{path} is a ROS map, which states its own resolution. Leave out {SETTING}.")
        grid = read_ros_map(path)
        hint = "Check its mode, negate and free_thresh, and that the floor is opaque and not grey 205."
    elif suffix == ".map":
        grid = read_movingai_map(path, _checked_resolution(resolution, path))
        hint = "A free cell is written as a dot."
    else:
        grid = images.read_image_map(path, _checked_resolution(resolution, path))
        hint = "The floor must be white, or lighter than grey 205 of 255."
    if not grid.free.any():
        raise SteerGymError(f"{path} has no free cell. {hint}")
    return dataclasses.replace(grid, files=tuple(each.resolve() for each in (path, *grid.files)))


def _checked_resolution(resolution: float | None, path: Path) -> float:
    if resolution is None:
        beside = path.with_suffix(".yaml")
        hint = f" If it belongs to the ROS map {beside}, give that file instead." if beside.is_file() else ""
        raise SteerGymError(f"{path} does not say how large a cell is. Set {SETTING}, in metres per cell.{hint}")
    if not MIN_RESOLUTION <= resolution <= MAX_RESOLUTION:
        raise SteerGymError(
            f"{SETTING} must be from {MIN_RESOLUTION:g} to {MAX_RESOLUTION:g} metres per cell, not {resolution:g}."
        )
    return float(resolution)
