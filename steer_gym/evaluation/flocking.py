"""How a team keeps together, measured after each step. docs/evaluation.md defines the figures."""

import numpy as np

from steer_gym.sim.compiler import entry, inline, kernel
from steer_gym.sim.data.arrays import ArraysList
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import BOUNDLESS, World
from steer_gym.sim.maths.geometry import norm2, unit
from steer_gym.sim.simulation import Simulation


class Totals(Record):
    """Sums over the steps, each counted once for every agent that took it."""

    weight: float
    polarisation: float
    spacing: float
    groups: float
    largest_group: float
    least_spacing: float  # not a sum


class Bird(Record):
    """An agent that took the latest step."""

    position: complex
    nearest2: float  # the squared distance to its nearest team-mate
    parent: int  # leads to the root of its group
    size: int  # of the group, at its root


class FlockMeter:
    """For the team in play, in each world of a simulation."""

    def __init__(self, simulation: Simulation) -> None:
        scenario = simulation.scenario
        self._simulation = simulation
        self._range = float(scenario.teams[scenario.team].group_range)
        self._totals = Totals.zeros(simulation.size)
        self._birds = Bird.zeros(scenario.agents)

    def measure(self, rows: Array) -> None:
        """Call this after each step, with the worlds that took it."""
        self._simulation.consult(_measure, rows, self._simulation.first, self._range, self._totals, self._birds)

    def values(self) -> dict[str, Array]:
        """A world's figures in each of its agents' rows. NaN if no two agents were ever playing."""
        totals = self._totals.repeat(len(self._birds))
        weight = np.where(totals["weight"] > 0, totals["weight"], np.nan)
        means = {name: totals[name] / weight for name in ("polarisation", "spacing", "groups", "largest_group")}
        return means | {"least_spacing": np.where(np.isnan(weight), np.nan, totals["least_spacing"])}


@entry
def _measure(
    models: ArraysList, worlds: World, scratch: Scratch, rows: Array, first: int, reach: float, totals: Array,
    birds: Array,
) -> None:  # fmt: skip
    for row in rows:
        world, total = worlds[row], totals[row]
        step = 0
        for stats in world.stats[first : first + len(birds)]:
            step = max(step, stats.steps)
        if step == 1:
            total.weight = total.polarisation = total.spacing = total.groups = total.largest_group = 0.0
            total.least_spacing = BOUNDLESS
        count, course = 0, 0j
        for number in range(first, first + len(birds)):
            if world.stats[number].steps == step:
                agent, bird = world.agents[number], birds[count]
                bird.position, bird.nearest2, bird.parent, bird.size = agent.position, BOUNDLESS, count, 1
                course += unit(agent.velocity, 0j)
                count += 1
        if count > 1:
            total.weight += count
            total.polarisation += abs(course)
            _add_distances(birds, count, reach, total)


@kernel
def _add_distances(birds: Array, count: int, reach: float, total: Totals) -> None:
    """One pass over the pairs finds the nearest neighbours, and joins the groups as a union-find does."""
    groups, largest = count, 1
    for first in range(count):
        for second in range(first):
            one, other = birds[first], birds[second]
            distance2 = norm2(one.position - other.position)
            one.nearest2 = min(one.nearest2, distance2)
            other.nearest2 = min(other.nearest2, distance2)
            if distance2 > reach * reach:
                continue
            root, others_root = _root(birds, first), _root(birds, second)
            if root != others_root:
                birds[root].parent = others_root
                birds[others_root].size += birds[root].size
                groups -= 1
                largest = max(largest, birds[others_root].size)
    total.groups += groups * count
    total.largest_group += largest
    for number in range(count):
        nearest = np.sqrt(birds[number].nearest2)
        total.spacing += nearest
        total.least_spacing = min(total.least_spacing, nearest)


@inline
def _root(birds: Array, number: int) -> int:
    while birds[number].parent != number:
        birds[number].parent = birds[birds[number].parent].parent  # halves the way for the next search
        number = birds[number].parent
    return number
