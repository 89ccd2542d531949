"""Overlay shapes that behaviours leave to explain themselves.

Points are x + yj in metres from the agent, in the observation's frame.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Force(NamedTuple):
    label: str
    vector: complex  # m/s


class Ring(NamedTuple):
    centre: complex
    radius: float


class Spot(NamedTuple):
    centre: complex


class Path(NamedTuple):
    """A way that the agent could go."""

    points: tuple[complex, ...]
    is_blocked: bool = False
    is_chosen: bool = False


Mark = Force | Path | Ring | Spot


class Legend(NamedTuple):
    """What a picture says beyond the snapshot."""

    drivers: Mapping[str, str]  # by team
    has_player: bool = False  # whether a person steers the snapshot's own agent
    has_driven_target: bool = False  # whether a person steers the target, which a moving view then follows
    modes: Mapping[str, Sequence[str]] = {}  # of the guards, by team
