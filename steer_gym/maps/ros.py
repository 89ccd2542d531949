"""ROS maps: a YAML file that names an image and says how to read it.

The rules are those of the map server in Nav2 1.3 (Jazzy) to 1.5, but for the grey of unmapped space.
"""

import reprlib
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from steer_gym._errors import SteerGymError
from steer_gym._files import named_path, read_text, refuse_nav2_file
from steer_gym._yaml import read_yaml
from steer_gym.maps.images import DARKNESS, OPAQUE, read_pixels, trinary
from steer_gym.maps.level import Level
from steer_gym.maps.occupancy import FREE, MAX_RESOLUTION, MIN_RESOLUTION, OCCUPIED, ROS_GREYS, UNKNOWN, OccupancyMap

SOLID_PERCENT = 50  # in the scale and raw modes, a cell is solid when it is as likely to be occupied as not
Coordinate = Annotated[float, Field(ge=-1e8, le=1e8)]  # leaves room for UTM coordinates
Share = Annotated[float, Field(ge=0, le=1)]


class MapFile(BaseModel):
    """Other tools add keys of their own, which are ignored."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)

    image: Annotated[str, Field(min_length=1)]
    resolution: Annotated[float, Field(ge=MIN_RESOLUTION, le=MAX_RESOLUTION)]
    origin: Annotated[list[Coordinate], Field(min_length=3, max_length=3)]  # x, y and yaw
    mode: Annotated[
        Literal["trinary", "scale", "raw"], BeforeValidator(lambda mode: mode.lower() if type(mode) is str else mode)
    ] = "trinary"
    negate: bool = False
    occupied_thresh: Share = 1
    free_thresh: Share = 0
    patrols: dict[str, Annotated[list[tuple[Coordinate, Coordinate]], Field(min_length=1)]] = {}  # in a level's copy

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in ("negate", "occupied_thresh", "free_thresh") if self.mode != "raw" else ():
            if key not in self.model_fields_set:
                raise ValueError(f"it has no '{key}'")
        if self.free_thresh > self.occupied_thresh:
            raise ValueError(f"free_thresh, {self.free_thresh:g}, is above occupied_thresh, {self.occupied_thresh:g}")
        return self

    def states(self) -> np.ndarray:
        """The state of each grey level."""
        if self.mode == "raw":  # the level is the occupancy in percent
            return np.repeat(np.array([FREE, OCCUPIED, UNKNOWN], np.uint8), np.diff([0, SOLID_PERCENT, 101, 256]))
        occupancy, free, occupied = DARKNESS[::-1] if self.negate else DARKNESS, self.free_thresh, self.occupied_thresh
        states = trinary(occupancy, free, occupied)
        if self.mode == "scale":
            is_between = states == UNKNOWN
            percent = np.rint(100 * (occupancy[is_between] - free) / (occupied - free))
            states[is_between] = np.where(percent < SOLID_PERCENT, FREE, OCCUPIED)
        # ROS 2 saves unmapped space in this grey, together with a free_thresh that would make it free.
        if not self.negate and states[ROS_GREYS[UNKNOWN]] == FREE:
            states[ROS_GREYS[UNKNOWN]] = UNKNOWN
        return states


def read_ros_map(path: Path) -> OccupancyMap:
    try:
        file = MapFile.model_validate(_read_table(path))
    except ValidationError as error:
        raise SteerGymError(f"{path}: {_explain(error.errors()[0])}.") from None
    image_path = _image_path(path, file.image)
    grey, alpha = read_pixels(image_path, turn_upright=False)
    cells = file.states()[grey]
    if alpha is not None and file.mode != "raw":
        cells[alpha < OPAQUE] = UNKNOWN
    x, y, yaw = file.origin
    level = Level(patrols={name: np.array([complex(*point) for point in line]) for name, line in file.patrols.items()})
    return OccupancyMap(cells, file.resolution, complex(x, y), yaw, f"ROS map, {file.mode}", (image_path,), level)


def _read_table(path: Path) -> dict[Any, Any]:
    refuse_nav2_file(path)
    table, text = read_yaml(path), read_text(path)
    if not isinstance(table, dict):
        raise SteerGymError(f"{path} is not a ROS map, which has lines such as 'image: office.pgm'.")
    for key in MapFile.model_fields:  # PyYAML would take the last of them, and Nav2 the first
        if f"\n{text}".count(f"\n{key}:") > 1:
            raise SteerGymError(f"{path}: {key} is given twice.")
    return table


def _explain(problem: Any) -> str:
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if not problem["loc"]:
        return message
    if problem["type"] == "missing":
        return f"it has no '{problem['loc'][0]}'"
    return f"{problem['loc'][0]} has {reprlib.repr(problem['input'])}, but {message[0].lower()}{message[1:]}"


def _image_path(yaml_path: Path, name: str) -> Path:
    """ROS 1 saves a full path, which is wrong once the map has moved. The image has then moved with it."""
    named, beside = (named_path(each, yaml_path.parent) for each in (name, PureWindowsPath(name).name))
    for path in (named, beside):
        if path.is_file():
            return path
    raise SteerGymError(f"{yaml_path}: image names {named}, but there is no such file, nor one of that name beside it.")
