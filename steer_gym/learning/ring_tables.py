"""Fitting a ring to a scenario: what each direction sees, and which actions it scores."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steer_gym.policies.ring import DIRECTIONS, RingTables
from steer_gym.scenario import Scenario
from steer_gym.sim.motion.actions import Actions
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.sim.simulation import layout_of
from steer_gym.steering.vectors import as_vectors

ANGLES = np.arange(DIRECTIONS) * (2 * np.pi / DIRECTIONS)
FADING = {"ray_distance": 1.5, "target_distance": 0.7}
CLOSE = (
    5.0  # radii: on a map, where bodies pass within centimetres of walls, a hit this far off has 1/8 of the nearness
)
CHANGE = 3.0  # the factor on a difference between frames, which is small beside the numbers themselves
STRENGTHS = (1.0, 0.45)  # of the actions in each direction
# The built-in blocks whose earlier frames it sees.
REMEMBERED = ("velocity", "position", "target_direction", "target_distance", "target_visible", "ray_distance")


class Feature(NamedTuple):
    """One number for each direction: `inputs[first] * first_factor + inputs[second] * second_factor`."""

    first: Any
    first_factor: Any
    second: Any = 0
    second_factor: Any = 0.0


def ring_tables(scenario: Scenario, frames: int) -> RingTables:
    layout = layout_of(scenario)
    fading = np.zeros(layout.size, np.float32)
    rates: dict[str, Any] = dict(FADING)
    if scenario.world.map:
        rates["ray_distance"] = layout.ray_ranges / (CLOSE * scenario.agent.outer_radius)
    for name in rates.keys() & layout.blocks.keys():
        fading[layout.blocks[name].start : layout.blocks[name].stop] = rates[name]
    first, first_factor, second, second_factor = (
        np.stack([np.broadcast_to(each, DIRECTIONS) for each in parts], axis=1)
        for parts in zip(*_features(layout, frames, scenario.agent.has_wheels), strict=True)
    )
    picks, factors = np.array([first, second], np.int64), np.array([first_factor, second_factor], np.float32)
    actions = _actions(scenario)
    return RingTables(np.tile(fading, frames), picks, factors, as_vectors(actions).astype(np.float32), _places(actions))


def _features(layout: ObservationLayout, frames: int, has_wheels: bool) -> Iterator[Feature]:
    """A vector is given along and across the direction, and an earlier number as its difference from the latest."""
    if layout.frame == "heading":
        yield from (Feature(frames * layout.size, part) for part in (np.cos(ANGLES), -np.sin(ANGLES)))
    latest = (frames - 1) * layout.size
    slots = list(_ray_slots(layout.ray_angles + layout.mount[2])) if len(layout.ray_angles) else []
    for start, (name, block) in itertools.product(range(0, latest + 1, layout.size), layout.blocks.items()):
        is_built_in = block.start < layout.built_in_size
        is_ray = is_built_in and name.startswith("ray_")
        if start < latest and is_built_in and name not in REMEMBERED:
            continue
        is_vector = block.shape[-1:] == (2,) and (len(block.shape) == 2 or not is_ray)
        is_vector &= not (name == "waiting_actions" and has_wheels)
        count = (block.stop - block.start) // (2 if is_vector else 1)
        for item, is_seen in slots if is_ray else ((index, 1.0) for index in range(count)):
            x, y = start + block.start + item, start + block.start + count + item
            if is_vector:
                cos, sin = np.cos(ANGLES) * is_seen, np.sin(ANGLES) * is_seen
                yield from (Feature(x, cos, y, sin), Feature(x, -sin, y, cos))
                if not is_built_in or name in ("position", "orientation"):  # these may be in another frame
                    yield from (Feature(x, 1.0), Feature(y, 1.0))
            elif start < latest:
                yield Feature(x, CHANGE * is_seen, x - start + latest, -CHANGE * is_seen)
            else:
                yield Feature(x, is_seen)


def _ray_slots(angles: NDArray[np.float64]) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float64]]]:
    """Slots lie evenly across each direction's wedge, as close as the rays do, so that every ray has one.

    For each, the nearest ray of each direction, and 1 if that is near enough to stand for it.
    """
    wedge, bearings = 2 * np.pi / DIRECTIONS, np.unique((angles % (2 * np.pi)).round(9))
    spacing = min(np.diff(bearings, append=bearings[0] + 2 * np.pi).min(), wedge)
    spacing = max(spacing, wedge / max(len(angles), 32))  # two rays that all but coincide need no slot each
    steps = math.ceil(wedge / spacing - 1e-6)
    for offset in np.arange(-(steps // 2), steps // 2 + 1) * (wedge / steps):
        apart = np.abs(np.angle(np.exp(1j * ((ANGLES + offset)[:, None] - angles))))
        yield apart.argmin(axis=1), (apart.min(axis=1) <= spacing / 2 + 1e-6).astype(float)


def _actions(scenario: Scenario) -> NDArray[np.complex128]:
    """On wheels, x is speed and y is turning, so a direction to the left turns left. Both can be full at once."""
    if scenario.agent.actions == "discrete":
        return Actions(scenario.agent).table
    ways = np.exp(1j * ANGLES)
    if scenario.agent.has_wheels:
        ways /= np.maximum(abs(ways.real), abs(ways.imag))
    return np.append(0, np.outer(STRENGTHS, ways)).round(7)


def _places(actions: NDArray[np.complex128]) -> NDArray[np.int64]:
    """Each action after the first is scored by the nearest direction, in its next free channel."""
    directions = np.round(np.angle(actions[1:]) / (2 * np.pi) * DIRECTIONS).astype(np.int64) % DIRECTIONS
    channels = [1 + (directions[:index] == direction).sum() for index, direction in enumerate(directions)]
    return np.stack([directions, channels], axis=1)
