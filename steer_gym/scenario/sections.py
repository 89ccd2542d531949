"""The sections of a scenario. Units are metres, seconds and degrees; the origin is the arena's centre.

The defaults are those of Pursuit. docs/scenarios.md describes each field.
"""

from contextlib import suppress
from itertools import pairwise
from numbers import Real
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from steer_gym.scenario.settings import Settings

MAX_OBSTACLES = 10_000
MAX_SEGMENTS = 10_000
MAX_RAYS = 2048
MAX_NEIGHBOURS = 64
MAX_STEPS = 10_000_000
MAX_CELLS = 250_000


def _as_pair(value: Any) -> Any:
    return (value, value) if isinstance(value, Real) else value


def _ordered(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError(f"give [least, greatest], not {list(span)}")
    return span


Coordinate = Annotated[float, Field(ge=-1e4, le=1e4)]
Size = Annotated[float, Field(ge=1e-4, le=1e4)]
Amount = Annotated[float, Field(ge=0, le=1e4)]
Weight = Annotated[float, Field(ge=-1e6, le=1e6)]
Angle = Annotated[float, Field(ge=-360, le=360)]
Point = tuple[Coordinate, Coordinate]
Path = Annotated[tuple[Point, ...], Field(max_length=MAX_SEGMENTS)]
SizeSpan = Annotated[tuple[Size, Size], BeforeValidator(_as_pair), AfterValidator(_ordered)]
AmountSpan = Annotated[tuple[Amount, Amount], BeforeValidator(_as_pair), AfterValidator(_ordered)]
Seed = Annotated[int, Field(ge=0, lt=2**62)]


class World(Settings):
    width: Size = 20.0
    height: Size = 20.0
    walled: bool = True
    step: Annotated[float, Field(ge=1e-5, le=10)] = 0.1
    time_limit: Annotated[float, Field(gt=0, le=1e8)] = 30.0
    walls: tuple[Annotated[Path, Field(min_length=2)], ...] = ()
    polygons: tuple[Annotated[Path, Field(min_length=3)], ...] = ()
    discs: tuple[tuple[Coordinate, Coordinate, Size], ...] = ()

    def steps_in(self, seconds: float) -> int:
        """The fewest whole steps that cover `seconds`."""
        return max(1, int(np.ceil(seconds / self.step - 1e-6)))

    @field_validator("walls", "polygons", mode="before")
    @classmethod
    def _check_brackets(cls, lines: Any) -> Any:
        with suppress(TypeError, LookupError):
            if isinstance(lines[0][0], Real):
                raise ValueError("give a list of lists of [x, y] points, such as [[[-5, 3], [4, 3], [4, 8]]]")
        return lines

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.steps_in(self.time_limit) > MAX_STEPS:
            raise ValueError(f"time_limit / step is over the limit of {MAX_STEPS:,} steps")
        if sum(len(wall) - 1 for wall in self.walls) + sum(map(len, self.polygons)) > MAX_SEGMENTS:
            raise ValueError(f"walls and polygons are over the limit of {MAX_SEGMENTS:,} segments")
        if any(len(set(line)) < 2 for line in self.walls + self.polygons):
            raise ValueError("walls and polygons need at least two different points each")
        return self


class Agent(Settings):
    vehicle: Literal["point-mass", "velocity", "unicycle"] = "point-mass"
    radius: Size = 0.3
    max_speed: Size = 3.0
    max_acceleration: Annotated[float, Field(ge=1e-4, le=1e7)] = 6.0
    max_turn_rate: Size = 180.0
    hold_speed: Amount = 0.05
    actions: Literal["continuous", "discrete"] = "continuous"
    directions: Annotated[int, Field(ge=3, le=360)] = 8
    start: Literal["random"] | Point = "random"
    heading: Literal["random"] | Angle = "random"
    clearance: Amount = 1.0


class Mover(Settings):
    """What the target and the obstacles have in common."""

    motion: str
    waypoints: Path = ()
    wander_rate: Amount = 45.0
    max_turn_rate: Size = 180.0
    avoid_distance: Amount = 1.5

    @model_validator(mode="after")
    def _check_waypoints(self) -> Self:
        if self.motion == "waypoints" and len(set(self.waypoints)) < 2:
            raise ValueError('motion = "waypoints" needs at least two different waypoints')
        if self.waypoints and self.motion != "waypoints":
            raise ValueError(f'waypoints need motion = "waypoints", not "{self.motion}"')
        return self


class Target(Mover):
    motion: Literal["none", "still", "straight", "wander", "waypoints", "evade", "pursue", "external"] = "wander"
    radius: Size = 0.3
    speed: Amount = 2.0
    start: Literal["random"] | Point = "random"
    heading: Literal["random"] | Angle = "random"
    min_distance: Amount = 10.0
    panic_radius: Size = 6.0
    max_look_ahead: Amount = 1.0


class Obstacles(Mover):
    motion: Literal["still", "bounce", "wander", "waypoints", "orca", "replay"] = "bounce"
    count: Annotated[int, Field(ge=0, le=MAX_OBSTACLES)] = 16
    radius: SizeSpan = (0.4, 0.9)
    speed: AmountSpan = (0.5, 1.5)
    spacing: Amount = 0.0
    placement: Literal["random", "circle"] = "random"
    circle_radius: Size = 4.0
    circle_jitter: Amount = 1.0
    sees_agent: bool = False
    horizon: Size = 5.0
    padding: Amount = 0.01
    neighbour_range: Size = 10.0
    max_neighbours: Annotated[int, Field(ge=1, le=MAX_NEIGHBOURS)] = 10
    recording: str = ""
    fps: Amount = 0.0

    @model_validator(mode="after")
    def _check_motion(self) -> Self:
        if bool(self.recording) != (self.motion == "replay"):
            raise ValueError('a recording and motion = "replay" go together; the Replay preset has both')
        if self.recording and self.count:
            raise ValueError("count must be 0 with a recording, which says who is there")
        if self.fps and not self.recording:
            raise ValueError("fps needs a recording")
        if self.sees_agent and self.motion != "orca":
            raise ValueError('sees_agent needs motion = "orca"')
        if self.placement == "circle" and self.motion in ("waypoints", "replay"):
            raise ValueError(f'placement = "circle" does not go with motion = "{self.motion}"')
        return self


class Sensor(Settings):
    frame: Literal["heading", "target", "world"] = "heading"
    rays: Annotated[int, Field(ge=0, le=MAX_RAYS)] = 32
    fov: Annotated[float, Field(gt=0, le=360)] = 360.0
    angles: tuple[Angle, ...] = ()
    range: tuple[Size, ...] | Size = 5.0
    channels: tuple[Literal["distance", "normal", "velocity"], ...] = ("distance", "normal", "velocity")
    noise: Amount = 0.0
    dropout: Annotated[float, Field(ge=0, le=1)] = 0.0
    sight: Literal["always"] | Size = "always"
    neighbours: Annotated[int, Field(ge=0, le=MAX_NEIGHBOURS)] = 0
    pose: bool = False

    @property
    def ray_angles(self) -> NDArray[np.float64]:
        """(rays,) degrees, anticlockwise from the frame's x axis."""
        if self.angles:
            return np.array(self.angles)
        if self.fov == 360 or self.rays < 2:
            return np.linspace(0, 360, self.rays, endpoint=False)
        return np.linspace(-self.fov / 2, self.fov / 2, self.rays)

    @property
    def ray_ranges(self) -> NDArray[np.float64]:
        """(rays,) metres."""
        return np.full(self.rays, self.range)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, values in (("angles", self.angles or None), ("range", self.range)):
            if isinstance(values, tuple) and len(values) != self.rays:
                raise ValueError(f"{name} lists {len(values)} values, but rays is {self.rays}")
        if "distance" not in self.channels:
            raise ValueError('channels must include "distance"; for no rays at all, set rays = 0')
        if self.frame == "target" and self.sight != "always":
            raise ValueError('frame = "target" would give a hidden target away; it needs sight = "always"')
        return self


class Task(Settings):
    goal: Literal["catch", "reach", "arrive", "survive"] = "catch"
    tolerance: Size = 0.3
    rest_speed: Size = 0.2
    duration: Annotated[float, Field(gt=0, le=1e8)] = 30.0
    cells: Annotated[int, Field(ge=0, le=MAX_CELLS)] = 0
    cell_size: Size = 2.0
    on_collision: Literal["end", "slide"] = "end"
    near_miss: Amount = 0.2
    contact_test: Literal["swept", "previous-velocity"] = "swept"
    timeout_first: bool = False


class Reward(Settings):
    success: Weight = 1.0
    collision: Weight = -1.0
    progress: Weight = 0.03
    time: Weight = -0.01
    proximity: Weight = -0.2
    effort: Weight = 0.0
    proximity_range: Amount = 0.4
    discount: Annotated[float, Field(gt=0, le=1)] = 0.9


class Seeds(Settings):
    validation: Seed = 1_000_000
    test: Seed = 2_000_000
    test_episodes: Annotated[int, Field(ge=1, le=10_000_000)] = 1000


def segments_of(line: tuple[Point, ...], closed: bool = False) -> list[tuple[Point, Point]]:
    """The (start, end) pairs along a line of points, without those of no length."""
    return [(a, b) for a, b in pairwise(line + line[:1] if closed else line) if a != b]
