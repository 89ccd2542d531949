"""The arena, what stands still in it, and the clock."""

import functools
from contextlib import suppress
from itertools import pairwise
from numbers import Real
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from steer_gym._errors import suggest
from steer_gym.maps import KINDS, OccupancyMap, generate
from steer_gym.scenario.sections.fields import MAX_SEGMENTS, MAX_STEPS, Coordinate, Path, Point, Size, setting
from steer_gym.scenario.settings import Settings

GENERATOR_FIELDS = ("passage_width", "room_size", "density")
FIRST_TRAINING_SEED = 2**31

_generate = functools.lru_cache(maxsize=16)(generate)  # each frame of a picture asks for its map


class WorldSettings(Settings):
    width: Size = setting(20.0, "m", "The arena's extent along x. Bodies are placed within the arena.")
    height: Size = setting(20.0, "m", "The arena's extent along y.")
    walled: bool = setting(True, "", "Whether walls surround the arena.")
    step: Annotated[float, Field(ge=1e-5, le=10)] = setting(0.1, "s", "The time that one action lasts.")
    time_limit: Annotated[float, Field(gt=0, le=1e8)] = setting(30.0, "s", "An episode times out after this long.")
    walls: tuple[Annotated[Path, Field(min_length=2)], ...] = setting(
        (), "m", "Thin walls, each a list of `[x, y]` points that are joined in turn."
    )
    polygons: tuple[Annotated[Path, Field(min_length=3)], ...] = setting(
        (), "m", "Solid shapes, each a list of `[x, y]` corners. Hitting one counts as hitting a wall."
    )
    discs: tuple[tuple[Coordinate, Coordinate, Size], ...] = setting((), "m", "Still obstacles, each `[x, y, radius]`.")
    map: str = setting(
        "",
        "",
        'A [map](maps.md) in place of the arena: a file, relative to the scenario\'s, or one of "floor-plan", "maze", '
        '"clutter" and "grid", which each episode generates at the arena\'s size.',
    )
    resolution: Literal["auto"] | Size = setting(
        "auto", "m", "The side of a pixel of an image or a Tiled level, or of a MovingAI map's cell.", is_fixed=True
    )
    solid: Literal["auto"] | tuple[str, ...] = setting(
        "auto", "", "What blocks in a [Tiled level](maps.md#tiled-levels): a list of layers, names or classes."
    )
    region: Literal["auto"] | Point = setting(
        "auto",
        "m",
        "A point `[x, y]` of the [part of a map](maps.md#which-part-of-a-map) that episodes take place in.",
    )
    passage_width: Literal["auto"] | Size = setting(
        "auto", "m", "The width of a [generated map's](maps.md#generated-maps) doors and gaps.", is_fixed=True
    )
    room_size: Literal["auto"] | Size = setting("auto", "m", "The typical side of a floor plan's rooms.", is_fixed=True)
    density: Literal["auto"] | Annotated[float, Field(ge=0, le=1)] = setting(
        "auto", "", "How much stands in the way on a generated map.", is_fixed=True
    )
    layouts: Annotated[int, Field(ge=1, le=10**9)] = setting(
        500, "", "How many generated maps training uses. Each validation or test episode has its own.", is_fixed=True
    )

    @property
    def is_generated(self) -> bool:
        return self.map in KINDS

    @property
    def has_map_file(self) -> bool:
        return bool(self.map) and not self.is_generated

    @property
    def timeless(self) -> Self:
        """A copy that equals that of any world with the same walls."""
        return self.model_copy(update={"step": 0, "time_limit": 0, "layouts": 0})

    def layout_of(self, seed: int) -> int:
        """The seed of an episode's generated map. Training episodes never get a validation or test episode's."""
        if not self.is_generated:
            return 0
        return seed if seed < FIRST_TRAINING_SEED else FIRST_TRAINING_SEED + (seed >> 32) % self.layouts

    def generated_map(self, layout: int) -> OccupancyMap:
        settings = {name: getattr(self, name) for name in GENERATOR_FIELDS if getattr(self, name) != "auto"}
        return _generate(self.map, layout, self.width, self.height, **settings)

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

    @field_validator("solid", mode="before")
    @classmethod
    def _list_one_name(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) and names != "auto" else names

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.steps_in(self.time_limit) > MAX_STEPS:
            raise ValueError(f"time_limit / step is over the limit of {MAX_STEPS:,} steps")
        if sum(len(wall) - 1 for wall in self.walls) + sum(map(len, self.polygons)) > MAX_SEGMENTS:
            raise ValueError(f"walls and polygons are over the limit of {MAX_SEGMENTS:,} segments")
        if any(len(set(line)) < 2 for line in self.walls + self.polygons):
            raise ValueError("walls and polygons need at least two different points each")
        if self.has_map_file and "." not in self.map:
            raise ValueError(f"map is neither a file's name nor a kind to generate. {suggest(self.map, KINDS)}")
        if self.resolution != "auto" and self.is_generated:  # with no map, it is the scale of a game's pixels
            raise ValueError("resolution needs a map that is an image, a Tiled level or a MovingAI file")
        if self.solid != "auto" and not self.has_map_file:
            raise ValueError("solid needs a map that is a Tiled level")
        for name in GENERATOR_FIELDS:
            if getattr(self, name) != "auto" and not self.is_generated:
                raise ValueError(f"{name} needs a generated map: one of {', '.join(KINDS)}")
        return self


def wall_segments(world: WorldSettings) -> tuple[list[tuple[Point, Point]], int]:
    """Each wall but a map's as (start, end), and how many of the first are polygons' edges, turned anticlockwise."""
    segments = []
    for polygon in world.polygons:
        area = sum(a[0] * b[1] - a[1] * b[0] for a, b in _segments_of(polygon, closed=True))
        segments += _segments_of(polygon if area > 0 else polygon[::-1], closed=True)
    polygon_edges = len(segments)
    for line in world.walls:
        segments += _segments_of(line)
    if world.walled and not world.map:
        x, y = world.width / 2, world.height / 2
        segments += _segments_of(((-x, -y), (x, -y), (x, y), (-x, y)), closed=True)
    return segments, polygon_edges


def _segments_of(line: tuple[Point, ...], closed: bool = False) -> list[tuple[Point, Point]]:
    """The (start, end) pairs along a line of points, without those of no length."""
    return [(a, b) for a, b in pairwise(line + line[:1] if closed else line) if a != b]
