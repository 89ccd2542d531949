"""The target and the obstacles."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from steer_gym.scenario.sections.fields import (
    MAX_NEIGHBOURS,
    MAX_OBSTACLES,
    Amount,
    AmountSpan,
    Angle,
    Path,
    Point,
    Size,
    SizeSpan,
    setting,
)
from steer_gym.scenario.settings import Settings


class MoverSettings(Settings):
    """What the target and the obstacles have in common."""

    motion: str
    waypoints: Path = setting((), "m", 'The loop of `[x, y]` points for "waypoints". A wall that crosses it blocks it.')
    wander_rate: Amount = setting(45.0, "°/s", "The typical turn rate while wandering.")
    max_turn_rate: Size = setting(180.0, "°/s", "The greatest turn rate of a body that steers.")
    avoid_distance: Amount = setting(
        1.5, "m", "The gap at which a body that steers starts to avoid walls. The target avoids obstacles too."
    )

    @model_validator(mode="after")
    def _check_waypoints(self) -> Self:
        if self.motion == "waypoints" and len(set(self.waypoints)) < 2:
            raise ValueError('motion = "waypoints" needs at least two different waypoints')
        if self.waypoints and self.motion != "waypoints":
            raise ValueError(f'waypoints need motion = "waypoints", not "{self.motion}"')
        return self


class TargetSettings(MoverSettings):
    motion: Literal["none", "still", "straight", "wander", "waypoints", "evade", "pursue", "external"] = setting(
        "wander",
        "",
        'How the target moves. "straight" bounces off walls, and "external" obeys `env.unwrapped.drive_target`. '
        "Obstacles never stop the target.",
    )
    radius: Size = setting(0.3, "m", "The target is a disc of this radius.")
    speed: Amount = setting(2.0, "m/s", "The speed at which the target moves.")
    start: Literal["random"] | Point = setting("random", "m", "Where the target starts, as `[x, y]`.")
    heading: Literal["random"] | Angle = setting("random", "°", "The direction in which the target sets off.")
    min_distance: Amount = setting(
        10.0, "m", "The least distance from the agent at the start, unless both starts are given."
    )
    panic_radius: Size = setting(6.0, "m", "An evader reacts to an agent within this distance.")
    max_look_ahead: Amount = setting(1.0, "s", "How far ahead an evader or a hunter predicts the agent.")


class ObstacleSettings(MoverSettings):
    motion: Literal["still", "bounce", "wander", "waypoints", "orca", "route", "replay"] = setting(
        "bounce",
        "",
        'How the obstacles move. "orca" makes a [crowd](crowds.md#orca), and "route" one that '
        "[finds its way](maps.md#people) round walls. Only the main group can replay.",
    )
    count: Annotated[int, Field(ge=0, le=MAX_OBSTACLES)] = setting(16, "", "The number of obstacles in the group.")
    radius: SizeSpan = setting((0.4, 0.9), "m", "The span from which each obstacle draws its radius.", is_span=True)
    speed: AmountSpan = setting((0.5, 1.5), "m/s", "The span from which each obstacle draws its speed.", is_span=True)
    spacing: Amount = setting(0.0, "m", "The least gap between an obstacle and anything else at the start.")
    placement: Literal["random", "circle", "crowdnav20"] = setting(
        "random",
        "",
        "Whether obstacles start anywhere, or near a circle and bound for its other side, or come and go by the "
        "[rules of CrowdNav20](crowds.md#crowdnav20).",
    )
    varied: bool = setting(
        False, "", "Whether CrowdNav20's humans differ in size, speed and range, and change their goals."
    )
    circle_radius: Size = setting(4.0, "m", "The radius of that circle.")
    circle_jitter: Amount = setting(1.0, "m", "Each start on the circle is moved within a square of this side.")
    sees_agent: bool = setting(False, "", "Whether a crowd avoids the agent.")
    horizon: Size = setting(5.0, "s", "How far ahead a crowd's members avoid each other.")
    padding: Amount = setting(0.01, "m", "What a crowd's members add to every radius.")
    neighbour_range: Size = setting(10.0, "m", "A crowd's members ignore whoever is farther away than this.")
    max_neighbours: Annotated[int, Field(ge=1, le=MAX_NEIGHBOURS)] = setting(
        10, "", "How many of their nearest neighbours they avoid."
    )
    recording: str = setting("", "", "The [file](crowds.md#recordings) to replay, relative to the scenario's file.")
    fps: Amount = setting(0.0, "1/s", "The frame rate of a recording that counts frames.", is_fixed=True)

    @model_validator(mode="after")
    def _check_motion(self) -> Self:
        if bool(self.recording) != (self.motion == "replay"):
            raise ValueError('a recording and motion = "replay" go together; the Replay preset has both')
        if self.recording and self.count:
            raise ValueError("count must be 0 with a recording, which says who is there")
        if self.fps and not self.recording:
            raise ValueError("fps needs a recording")
        if self.sees_agent and self.motion not in ("orca", "route"):
            raise ValueError('sees_agent needs motion = "orca" or "route"')
        if self.varied and self.placement != "crowdnav20":
            raise ValueError('varied needs placement = "crowdnav20"; the CrowdNav20 preset has that')
        if self.placement == "circle" and self.motion in ("waypoints", "route", "replay"):
            raise ValueError(f'placement = "circle" does not go with motion = "{self.motion}"')
        return self
