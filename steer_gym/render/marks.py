"""Overlay shapes that behaviours leave to explain themselves.

Points are x + yj in metres from the agent, in the observation's frame.
"""

from typing import NamedTuple


class Force(NamedTuple):
    label: str
    vector: complex  # m/s


class Ring(NamedTuple):
    centre: complex
    radius: float


class Spot(NamedTuple):
    centre: complex


Mark = Force | Ring | Spot
