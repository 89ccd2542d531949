"""The opponents of one turn of self-play: the team's own policy, and checkpoints from its pool."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steer_gym.policies import Policy, make_policy
from steer_gym.scenario import Scenario
from steer_gym.sim.agents import TrueState

MOST_OLDER = 4  # checkpoints in one turn, beside the latest; each costs a call to its network in every step


def draw_opponents(
    scenario: Scenario, pool: Sequence[Path], scripted_share: float, worlds: int, generator: np.random.Generator
) -> "Lineup":
    """Who drives the scenario's team in play in each world. `pool` is oldest first.

    The latest checkpoint gets half of the worlds that the script leaves, and older ones share the other half.
    """
    older = [pool[index] for index in generator.permutation(max(len(pool) - 1, 0))[:MOST_OLDER]]
    sources = [scenario.teams[scenario.team].policy, *pool[-1:], *older]
    is_scripted = generator.random(worlds) < (scripted_share if pool else 1)
    meets_older = generator.random(worlds) < (0.5 if older else 0)
    choices = np.select([is_scripted, meets_older], [0, 2 + generator.integers(len(older) or 1, size=worlds)], 1)
    return Lineup(scenario, sources, choices)


class Lineup(Policy):
    """World i follows `sources[choices[i]]`."""

    def __init__(self, scenario: Scenario, sources: Sequence[Any], choices: NDArray[np.int64]) -> None:
        super().__init__(scenario)
        self.sources = sources
        self.choices = choices
        self._parts: list[tuple[Policy, NDArray[np.bool_], NDArray[np.bool_]]] = []
        for index in np.unique(choices):
            policy = make_policy(sources[index], scenario)
            drives = np.repeat(choices == index, scenario.agents)
            sees = drives | policy.needs_whole_batch
            policy.open(int(sees.sum()))
            self._parts.append((policy, drives, sees))

    def watch(self, simulation: TrueState) -> None:
        for policy, _, _ in self._parts:
            policy.watch(simulation)

    def _choose(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        shape = (len(observations),) if self.actions.is_discrete else (len(observations), 2)
        actions = np.zeros(shape, np.int64 if self.actions.is_discrete else np.float64)
        for policy, drives, sees in self._parts:
            policy.memory.seeds[:] = self.memory.seeds[sees]
            policy.memory.steps[:] = self.memory.steps[sees]
            actions[drives] = policy.act(observations[sees])[drives[sees]]
        return actions

    def for_scenario(self, scenario: Scenario) -> Policy:
        return Lineup(scenario, self.sources, self.choices)
