"""All that is true of each world as a flat vector, for a critic that sees more than any agent does."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from steer_gym.sim.agents import Agents
from steer_gym.sim.data.records import Array


def true_state(teams: Sequence[Agents]) -> NDArray[np.float32]:
    """(worlds, size): the agents, then its obstacles, then the time, in SI units and the world's frame.

    An agent is 12 numbers: whether it is still playing, its radius, and the x and y of its position, velocity and
    heading, and of its target's position and velocity. An obstacle is 6: whether it is there, its radius, its position
    and its velocity. Whatever is not there is zeros.
    """
    worlds = teams[0]._batch.worlds
    count = teams[0]._batch.largest.obstacles  # the agents' bodies follow
    bodies = worlds.bodies
    is_there = bodies.present[:, :count]
    obstacles = _table(is_there, bodies.radius[:, :count], bodies.position[:, :count], bodies.velocity[:, :count])
    obstacles[~is_there] = 0
    tables = [*map(_agents_of, teams), obstacles]
    time = worlds.stats["time"].max(axis=1)
    return np.column_stack([*(table.reshape(len(time), -1) for table in tables), time.astype(np.float32)])


def _agents_of(team: Agents) -> Array:
    worlds = team._batch.worlds
    agents, targets = worlds.agents[team._own], worlds.targets
    own = team.rows[:, None], agents["target"]
    has_target = targets.present[own] & team.scenario.has_target
    return _table(
        worlds.stats["outcome"][team._own] == 0,
        agents["radius"],
        agents["position"],
        agents["velocity"],
        agents["heading"],
        np.where(has_target, targets.position[own], 0),
        np.where(has_target, targets.velocity[own], 0),
    )


def _table(flags: Array, radii: Array, *vectors: Array) -> Array:
    """(worlds, bodies, numbers). `vectors` are x + yj."""
    parts = [flags, radii, *(part for vector in vectors for part in (vector.real, vector.imag))]
    return np.stack(parts, axis=-1, dtype=np.float32)
