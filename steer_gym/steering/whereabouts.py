"""What a guard knows beyond its observation: where it is, its patrol, and the ways about its level."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from steer_gym.scenario import Scenario
from steer_gym.sim.agents import TrueState
from steer_gym.sim.compiler import kernel
from steer_gym.sim.data.records import Array
from steer_gym.steering.routing import Router, walls_of


class Patrols(NamedTuple):
    """Lines of points, one after the other. One that ends where it began is a round, and any other goes to and fro."""

    points: Array  # x + yj
    firsts: Array  # (lines,)
    counts: Array  # (lines,) 0 for no patrol

    @classmethod
    def of(cls, points: Array, counts: Sequence[int]) -> "Patrols":
        sizes = np.array(counts, np.intp)
        return cls(points, sizes.cumsum() - sizes, sizes)

    def chosen(self, lines: Array) -> "Patrols":
        return Patrols(self.points, self.firsts[lines], self.counts[lines])

    def nearest(self, places: Array) -> tuple[Array, Array, Array]:
        """For each place: the nearest line, the number of its next point, and the distance to it."""
        lines, ends = np.repeat(np.arange(len(self.counts)), self.counts), self.points
        numbers = np.arange(len(ends)) - self.firsts[lines]
        legs, offsets = np.where(numbers > 0, np.roll(ends, 1) - ends, 0), places[:, None] - ends
        shares = np.clip((offsets * legs.conjugate()).real / np.maximum(np.abs(legs) ** 2, 1e-12), 0, 1)
        misses = np.abs(offsets - shares * legs)
        best = misses.argmin(axis=1)
        return lines[best], numbers[best], misses.min(axis=1)


@kernel
def patrol_point(patrols: Patrols, line: int, passed: int) -> complex:
    """The point that comes after so many others."""
    first, legs = patrols.firsts[line], patrols.counts[line] - 1
    is_round = patrols.points[first] == patrols.points[first + legs]
    turn = passed % max(legs if is_round else 2 * legs, 1)
    return patrols.points[first + min(turn, 2 * legs - turn)]


class Whereabouts(NamedTuple):
    """Arrays are (batch,) x + yj, in the world's frame."""

    positions: Array
    frames: Array  # each observation's x axis
    points_ahead: Callable[[Array, Array], Array]  # for some rows and their ends, as a Router's
    patrols: Patrols | None = None  # a line for each row, in place of the map's


class SimulatedLevel:
    """Tells agents in the simulator their whereabouts."""

    def __init__(self, scenario: Scenario, simulation: TrueState) -> None:
        self._scenario, self._simulation = scenario, simulation
        self._routers: dict[int, Router] = {}  # for the layouts in play

    def whereabouts(self) -> Whereabouts:
        self._positions, frames, self._seeds = self._simulation.own_places()
        return Whereabouts(self._positions, frames, self._points_ahead)

    def _points_ahead(self, rows: Array, ends: Array) -> Array:
        scenario, points = self._scenario, ends.copy()
        layouts = np.array([scenario.world.layout_of(seed) for seed in self._seeds.tolist()])
        self._routers = {layout: router for layout, router in self._routers.items() if layout in layouts}
        for layout in set(layouts[rows].tolist()):
            is_there = layouts[rows] == layout
            if layout not in self._routers:
                seed = int(self._seeds[rows[is_there][0]])
                self._routers[layout] = Router(scenario, walls_of(scenario.largest, seed))
            points[is_there] = self._routers[layout].points_ahead(self._positions[rows[is_there]], ends[is_there])
        return points
