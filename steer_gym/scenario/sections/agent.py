"""The agent's body, and what it senses."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from steer_gym.scenario.sections.fields import MAX_NEIGHBOURS, MAX_RAYS, Amount, Angle, Point, Size, setting
from steer_gym.scenario.settings import Settings


class AgentSettings(Settings):
    vehicle: Literal["point-mass", "velocity", "unicycle"] = setting(
        "point-mass", "", "What an [action](environments.md#actions) does."
    )
    radius: Size = setting(0.3, "m", "The agent is a disc of this radius.")
    max_speed: Size = setting(3.0, "m/s", "The top speed, which is also the scale of observed velocities.")
    max_acceleration: Annotated[float, Field(ge=1e-4, le=1e7)] = setting(
        6.0, "m/s²", "The greatest acceleration of a point mass or a unicycle."
    )
    max_turn_rate: Size = setting(180.0, "°/s", "The fastest that a unicycle turns.")
    max_reverse_speed: Literal["unlimited"] | Amount = setting(
        "unlimited", "m/s", "The top speed of a unicycle that backs up, if it is below `max_speed`."
    )
    max_turn_acceleration: Literal["unlimited"] | Annotated[float, Field(ge=1e-4, le=1e7)] = setting(
        "unlimited", "°/s²", "How quickly a unicycle's turn rate can change."
    )
    delay: Annotated[float, Field(ge=0, le=10)] = setting(
        0.0, "s", "The time until an action [takes effect](environments.md#actions)."
    )
    hold_speed: Amount = setting(0.05, "m/s", "Below this speed, a heading that follows the velocity holds still.")
    actions: Literal["continuous", "discrete"] = setting("continuous", "", "The kind of action space.")
    directions: Annotated[int, Field(ge=3, le=360)] = setting(
        8, "", "How many directions the discrete actions offer, beside doing nothing.", is_fixed=True
    )
    start: Literal["random"] | Point = setting("random", "m", "Where the agent starts, as `[x, y]`.")
    heading: Literal["random"] | Angle = setting("random", "°", "Where it faces at the start, anticlockwise from x.")
    clearance: Amount = setting(
        1.0, "m", "The free gap round the agent at the start, and between a randomly placed target and the walls."
    )
    margin: Amount = setting(
        0.1,
        "m",
        "On a map, the gap to the walls that starts, goals and [routes](maps.md#routes) keep, in place of `clearance`.",
        is_fixed=True,
    )


class SensorSettings(Settings):
    frame: Literal["heading", "target", "world"] = setting(
        "heading", "", "Where the x axis of observations, actions and rays points."
    )
    rays: Annotated[int, Field(ge=0, le=MAX_RAYS)] = setting(32, "", "The number of rays.", is_fixed=True)
    fov: Annotated[float, Field(gt=0, le=360)] = setting(
        360.0,
        "°",
        "The field of view. Rays go all round from straight ahead, or from right to left across a narrower field.",
        is_fixed=True,
    )
    angles: tuple[Angle, ...] = setting((), "°", "The angle of each ray, in place of `rays` and `fov`.")
    range: tuple[Size, ...] | Size = setting(5.0, "m", "The length of every ray, or a list of lengths.", is_fixed=True)
    sectors: bool = setting(
        False, "", "Whether each ray reads the nearest hit anywhere up to halfway to its neighbours."
    )
    channels: tuple[Literal["distance", "normal", "velocity", "team"], ...] = setting(
        ("distance", "normal", "velocity"), "", "What a ray reports of its hit. Distance alone is a lidar."
    )
    noise: Amount = setting(0.0, "m", "The standard deviation of the Gaussian noise on a hit's distance.")
    dropout: Annotated[float, Field(ge=0, le=1)] = setting(0.0, "", "The chance that a hit reads as a miss.")
    sight: Literal["always"] | Size = setting(
        "always", "m", "The distance within which the target is seen, if no wall is between."
    )
    neighbours: Annotated[int, Field(ge=0, le=MAX_NEIGHBOURS)] = setting(
        0, "", "How many of the nearest obstacles are observed by their true state.", is_fixed=True
    )
    mates: Annotated[int, Field(ge=0, le=MAX_NEIGHBOURS)] = setting(
        0, "", "How many of its nearest [team-mates](teams.md) an agent observes.", is_fixed=True
    )
    mate_range: Size = setting(5.0, "m", "Team-mates are observed within this distance.", is_fixed=True)
    pose: bool = setting(False, "", "Whether the agent observes its own place and orientation in the world.")
    clock: bool = setting(False, "", "Whether the agent observes the time that is left.")
    route: bool = setting(
        False, "", "Whether the agent observes a point ahead on its [route](maps.md#routes) to the target."
    )
    route_look_ahead: Size = setting(2.0, "m", "How far away that point is, at most.", is_fixed=True)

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
        if self.route and self.sight != "always":
            raise ValueError('route would give a hidden target away; it needs sight = "always"')
        if self.sectors and (self.angles or self.rays == 1):
            raise ValueError("sectors needs two or more evenly spaced rays: give rays and fov, not angles")
        return self
