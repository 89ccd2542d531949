"""Choosing the reader for a map's file, and the checks that all formats share."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from steer_gym._errors import SteerGymError
from steer_gym._files import YAML_SUFFIXES, named_path
from steer_gym.maps import images
from steer_gym.maps.level import LDTK
from steer_gym.maps.movingai import read_movingai_map
from steer_gym.maps.occupancy import MAX_RESOLUTION, MIN_RESOLUTION, OccupancyMap
from steer_gym.maps.ros import read_ros_map

ROS_SUFFIXES = YAML_SUFFIXES
TILED_SUFFIXES = (".tmx", ".tmj", ".json")
LDTK_SUFFIXES = (".ldtk", ".ldtkl")
SUFFIXES = (*ROS_SUFFIXES, ".map", ".tmx", ".tmj", *LDTK_SUFFIXES, *images.SUFFIXES)  # that can only mean a map
SETTING = "world.resolution (--resolution for inspect)"


def read_map(path: str | Path, resolution: float | None = None, solid: Sequence[str] | None = None) -> OccupancyMap:
    """A ROS map's YAML file, an image, a MovingAI `.map` or a Tiled level, in which `solid` names what blocks.

    All but the first need `resolution`, in metres for each pixel or cell.
    """
    path = named_path(str(path))
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES + TILED_SUFFIXES:
        raise SteerGymError(
            f"Cannot tell the format of the map '{path}' from its name. "
            "Give a ROS map's .yaml, a MovingAI .map, a Tiled .tmx or .tmj, or an image such as a .png or .pgm."
        )
    if not path.is_file():
        raise SteerGymError(f"Cannot read {path}: there is no such file.")
    if suffix in LDTK_SUFFIXES:
        raise SteerGymError(LDTK.format(path))
    if suffix in TILED_SUFFIXES:
        from steer_gym.maps.tiled import read_tiled_map

        grid = read_tiled_map(path, _checked_resolution(resolution, path, "pixel"), solid)
        hint = "Name less in world.solid."
    elif solid is not None:
        raise SteerGymError(f"world.solid (--solid for inspect) is for a Tiled level, and {path} is none.")
    elif suffix in ROS_SUFFIXES:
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


def _checked_resolution(resolution: float | None, path: Path, unit: str = "cell") -> float:
    if resolution is None:
        beside = path.with_suffix(".yaml")
        hint = f" If it belongs to the ROS map {beside}, give that file instead." if beside.is_file() else ""
        raise SteerGymError(f"{path} does not say how large a {unit} is. Set {SETTING}, in metres per {unit}.{hint}")
    if not MIN_RESOLUTION <= resolution <= MAX_RESOLUTION:
        raise SteerGymError(
            f"{SETTING} must be from {MIN_RESOLUTION:g} to {MAX_RESOLUTION:g} metres per {unit}, not {resolution:g}."
        )
    return float(resolution)
