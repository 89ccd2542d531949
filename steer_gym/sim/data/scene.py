"""A world's true state, in the world's frame, for users to read and to place."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Disc:
    """A body, in metres and metres per second. Without a radius, it keeps the one that the scenario gives."""

    position: tuple[float, float]
    velocity: tuple[float, float] = (0.0, 0.0)
    radius: float | None = None


@dataclass(frozen=True)
class Scene:
    """A hand-placed start, for `env.reset(options={"scene": scene})`.

    Obstacles take the places of the scenario's, in order, and move as those would; places left over stay
    empty. Without a target, the seed places it.
    """

    agent: Disc
    target: Disc | None = None
    obstacles: Sequence[Disc] = ()
    heading: float | None = None  # radians; by default along the agent's velocity, or else along x


@dataclass(frozen=True)
class Member:
    """One agent of a team."""

    name: str  # such as "chasers_0"
    team: str
    body: Disc
    heading: float  # radians
    target: Disc | None
    outcome: str
    is_present: bool  # an agent that has finished may have left
    outline: Sequence[complex] = field(default=(), compare=False, repr=False)  # as a Snapshot's


class TaskMark(NamedTuple):
    """What a user's task draws, as x + yj in the world's frame: a circle, a line, or with neither, a cross."""

    position: complex
    radius: float | None
    end: complex | None


@dataclass(frozen=True, kw_only=True)
class Snapshot(Scene):
    """A moment of an episode. It is a Scene too, so an episode can start from it."""

    heading: float = 0.0
    frame: float  # radians from the world's x axis to the observation's
    seed: int
    steps: int
    time: float
    outcome: str  # "running", "success", "collision", "timeout" or "failure"
    collisions: int
    cells_visited: int
    ray_ends: NDArray[np.float64] = field(compare=False, repr=False)  # (rays, 2)
    ray_normals: NDArray[np.float64] = field(compare=False, repr=False)  # (rays, 2), zero for a miss
    members: Sequence[Member] = ()  # with teams: every agent, the snapshot's own `agent` included
    # For pictures only
    arena: tuple[complex, complex] = field(compare=False, repr=False)  # this episode's low and high corners
    outline: Sequence[complex] = field(default=(), compare=False, repr=False)  # the agent's corners, in its own frame
    mount: complex = field(default=0j, compare=False, repr=False)  # likewise, where the rays start
    route: Sequence[complex] | NDArray[np.complex128] = field(default=(), compare=False, repr=False)  # to the target
    marks: Sequence[TaskMark] = field(default=(), compare=False, repr=False)
