"""The agent's body, and what it senses."""

from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from steer_gym.scenario.outline import MAX_CORNERS, Corners, convex_corners
from steer_gym.scenario.sections.fields import MAX_NEIGHBOURS, MAX_RAYS, Amount, Angle, Coordinate, Point, Size, setting
from steer_gym.scenario.settings import Settings

Rate = Annotated[float, Field(ge=1e-4, le=1e7)]
Seconds = Annotated[float, Field(ge=0, le=10)]
SQUARE = (0.5, 0.5), (-0.5, 0.5), (-0.5, -0.5), (0.5, -0.5)


class AgentSettings(Settings):
    vehicle: Literal["point-mass", "velocity", "unicycle", "car"] = setting(
        "point-mass", "", "What an [action](environments.md#actions) does."
    )
    radius: Size = setting(0.3, "m", "Without an outline, the agent is a disc of this radius.")
    footprint: Annotated[tuple[Point, ...], Field(max_length=MAX_CORNERS)] = setting(
        (), "m", f"Up to {MAX_CORNERS} `[ahead, left]` corners of a convex [outline](environments.md#bodies)."
    )
    length: Literal["auto"] | Size = setting(
        "auto", "m", "The length to stretch the footprint to. Without one, `length` and `width` make a rectangle."
    )
    width: Literal["auto"] | Size = setting("auto", "m", "The width to stretch the footprint to.")
    wheelbase: Size = setting(0.4, "m", "The distance between a car's axles.")
    max_steering_angle: Annotated[float, Field(ge=1, le=85)] = setting(30.0, "°", "How far a car's front wheels turn.")
    max_speed: Size = setting(3.0, "m/s", "The top speed, which is also the scale of observed velocities.")
    max_acceleration: Rate = setting(6.0, "m/s²", "The greatest acceleration of a point mass, a unicycle or a car.")
    max_braking: Literal["auto"] | Rate = setting(
        "auto", "m/s²", "How quickly a unicycle or a car slows down. By default it is `max_acceleration`."
    )
    max_turn_rate: Size = setting(180.0, "°/s", "The fastest that a unicycle turns.")
    max_reverse_speed: Literal["unlimited"] | Amount = setting(
        "unlimited", "m/s", "The top speed of a unicycle or a car that backs up, if it is below `max_speed`."
    )
    max_turn_acceleration: Literal["unlimited"] | Rate = setting(
        "unlimited", "°/s²", "How quickly a unicycle's turn rate can change."
    )
    delay: Seconds = setting(0.0, "s", "The time until an action [takes effect](environments.md#actions).")
    lag: Seconds = setting(0.0, "s", "The time constant with which any vehicle but a point mass follows a command.")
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

    @property
    def has_wheels(self) -> bool:
        """Whether the vehicle moves only along its heading."""
        return self.vehicle in ("unicycle", "car")

    @property
    def has_outline(self) -> bool:
        return bool(self.footprint) or self.length != "auto"

    @property
    def corners(self) -> Corners:
        """The outline as x + yj, anticlockwise. A disc has none, and a car's rectangle is centred between its axles."""
        if not self.has_outline:
            return np.zeros(0, complex)
        given = convex_corners(self.footprint or SQUARE)
        x = given.real if self.length == "auto" else given.real * (self.length / np.ptp(given.real))
        y = given.imag if self.width == "auto" else given.imag * (self.width / np.ptp(given.imag))
        ahead = self.wheelbase / 2 if self.vehicle == "car" and not self.footprint else 0
        return np.asarray(x + 1j * y + ahead, complex)

    @property
    def outer_radius(self) -> float:
        """Of the disc round the agent's position that holds its body."""
        return float(np.abs(self.corners).max()) if self.has_outline else self.radius

    @property
    def half_width(self) -> float:
        """The room that a straight way needs to each side. An outline without wheels goes any way without turning."""
        return float(np.abs(self.corners.imag).max()) if self.has_outline and self.has_wheels else self.outer_radius

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.footprint:
            convex_corners(self.footprint)
        elif (self.length == "auto") != (self.width == "auto"):
            raise ValueError("a rectangle needs both length and width. To stretch an outline, give its footprint")
        elif self.vehicle == "car" and self.length != "auto" and self.length < self.wheelbase:
            raise ValueError(f"length is {self.length:g} m, which is less than the wheelbase of {self.wheelbase:g} m")
        if self.max_braking != "auto" and not self.has_wheels:
            raise ValueError('max_braking needs vehicle = "unicycle" or "car". A point mass brakes by max_acceleration')
        if self.lag and self.vehicle == "point-mass":
            raise ValueError('lag needs a vehicle that is given a speed to follow: "velocity", "unicycle" or "car"')
        return self


class Mount(NamedTuple):
    """Where the scanner sits, in metres from the agent's position, and the degrees by which it is turned."""

    ahead: Coordinate = 0.0
    left: Coordinate = 0.0
    yaw: Angle = 0.0


class SensorSettings(Settings):
    frame: Literal["heading", "target", "world"] = setting(
        "heading", "", "Where the x axis of observations, actions and rays points."
    )
    rays: Annotated[int, Field(ge=0, le=MAX_RAYS)] = setting(32, "", "The number of rays.", is_fixed=True)
    fov: Annotated[float, Field(gt=0, le=360)] = setting(
        360.0,
        "°",
        "The field of view. Rays go all round from straight ahead, or from right to left across a narrower field.",
    )
    angles: tuple[Angle, ...] = setting((), "°", "The angle of each ray, in place of `rays` and `fov`.")
    range: tuple[Size, ...] | Size = setting(5.0, "m", "The length of every ray, or a list of lengths.")
    mount: Mount = setting(
        Mount(), "m, m, °", "The [scanner's place](environments.md#bodies) on the agent, as `[ahead, left, yaw]`."
    )
    sectors: bool = setting(
        False, "", "Whether each ray reads the nearest hit anywhere up to halfway to its neighbours."
    )
    channels: tuple[Literal["distance", "normal", "velocity", "team"], ...] = setting(
        ("distance", "normal", "velocity"), "", "What a ray reports of its hit. Distance alone is a lidar."
    )
    noise: Amount = setting(0.0, "m", "The standard deviation of the Gaussian noise on a hit's distance.")
    dropout: Annotated[float, Field(ge=0, le=1)] = setting(0.0, "", "The chance that a hit reads as a miss.")
    sight: Literal["always"] | Size = setting(
        "always", "m", "The distance within which the target is [seen](environments.md#sight), if nothing is between."
    )
    sight_angle: Literal["auto"] | Annotated[float, Field(gt=0, le=360)] = setting(
        "auto",
        "°",
        "The width of the cone in which the target is seen, with a limited `sight`. By default it is `fov`.",
    )
    sees_past_obstacles: bool = setting(False, "", "Whether only walls hide the target, with a limited `sight`.")
    neighbours: Annotated[int, Field(ge=0, le=MAX_NEIGHBOURS)] = setting(
        0, "", "How many of the nearest obstacles are observed by their true state.", is_fixed=True
    )
    mates: Annotated[int, Field(ge=0, le=MAX_NEIGHBOURS)] = setting(
        0, "", "How many of its nearest [team-mates](teams.md) an agent observes.", is_fixed=True
    )
    mate_range: Size = setting(5.0, "m", "Team-mates are observed within this distance.", is_fixed=True)
    pose: bool = setting(False, "", "Whether the agent observes its own place and orientation in the world.")
    clock: bool = setting(False, "", "Whether the agent observes the time that is left.")
    body: bool = setting(False, "", "Whether the agent observes its own size, limits and scanner in this episode.")
    waiting_actions: bool = setting(False, "", "Whether the agent observes the actions that `agent.delay` holds back.")
    route: bool = setting(
        False, "", "Whether the agent observes a point ahead on its [route](maps.md#routes) to the target."
    )
    route_look_ahead: Size = setting(2.0, "m", "How far away that point is, at most.", is_fixed=True)

    @property
    def ray_angles(self) -> NDArray[np.float64]:
        """(rays,) degrees, anticlockwise from the scanner's x axis."""
        if self.angles:
            return np.array(self.angles)
        if self.fov == 360 or self.rays < 2:
            return np.linspace(0, 360, self.rays, endpoint=False)
        return np.linspace(-self.fov / 2, self.fov / 2, self.rays)

    @property
    def cone(self) -> float:
        """The degrees within which the target can be seen."""
        return self.fov if self.sight_angle == "auto" else self.sight_angle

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
        if any(self.mount) and self.frame != "heading":
            raise ValueError('mount needs frame = "heading", as the rays of any other frame do not turn with the body')
        if self.sectors and (self.angles or self.rays == 1):
            raise ValueError("sectors needs two or more evenly spaced rays: give rays and fov, not angles")
        return self
