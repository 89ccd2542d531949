"""All that is true of one world as a flat vector, for a critic that sees more than any agent does."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from steer_gym.sim.agents import Agents
from steer_gym.sim.data.records import Array


def true_state(teams: Sequence[Agents]) -> NDArray[np.float32]:
    """The first world's agents, then its obstacles, then the time, in SI units and the world's frame.

    An agent is 12 numbers: whether it is still playing, its radius, and the x and y of its position, velocity and
    heading, and of its target's position and velocity. An obstacle is 6: whether it is there, its radius, its position
    and its velocity. Whatever is not there is zeros.
    """
    worlds = teams[0]._batch.worlds
    count = teams[0]._batch.largest.obstacles  # the agents' bodies follow
    bodies = worlds.bodies
    is_there = bodies.present[0, :count]
    obstacles = _table(is_there, bodies.radius[0, :count], bodies.position[0, :count], bodies.velocity[0, :count])
    obstacles[~is_there] = 0
    time = max(team.stats["time"][: team.members].max() for team in teams)
    return np.concatenate([*(_agents_of(team).ravel() for team in teams), obstacles.ravel(), [time]], dtype=np.float32)


def _agents_of(team: Agents) -> Array:
    worlds = team._batch.worlds
    agents, targets = worlds.agents[0, team.first : team.first + team.members], worlds.targets
    own = 0, agents["target"]
    has_target = targets.present[own] & team.scenario.has_target
    return _table(
        team.stats["outcome"][: team.members] == 0,
        agents["radius"],
        agents["position"],
        agents["velocity"],
        agents["heading"],
        np.where(has_target, targets.position[own], 0),
        np.where(has_target, targets.velocity[own], 0),
    )


def _table(flags: Array, radii: Array, *vectors: Array) -> Array:
    """A row for each body. `vectors` are x + yj."""
    return np.column_stack([flags, radii, *(part for vector in vectors for part in (vector.real, vector.imag))])
