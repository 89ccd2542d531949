"""Knowing when to stop short of a point, because others of one's own kind have gathered round it."""

import numpy as np
from numpy.typing import NDArray

from steer_gym.steering.base import Situation
from steer_gym.steering.vectors import Floats, cross, dot, length, scale, unit

PATIENCE = 1.0  # seconds without getting nearer
# In radii of the agent:
LARGEST_CROWD = 20.0  # from its edge to the point
NEARER = 0.25  # less than this is no progress
AT_HAND = 6.0  # a body within this distance may stand in the way


def is_crowded_out(obs: Situation, owner: object, offset: Floats) -> NDArray[np.bool_]:
    """(batch,) whether the agent has stopped getting nearer to a still point, with one like itself in the way.

    Where the task is only to reach the point, nobody stays on it, and it is never worth waiting.
    """
    if obs._scenario.task.goal == "reach" or "ray_normal" not in obs.layout:
        return np.zeros(obs.batch, bool)
    distance, body = length(offset), obs.body
    nearest, last, waited = (obs.memory(owner, *each) for each in ((np.inf, "nearest"), (0.0, "last"), (0.0, "waited")))
    has_jumped = np.abs(distance - last) > 2 * body.max_speed * body.dt
    is_progress = has_jumped | (distance < nearest - NEARER * body.radius)
    nearest[:] = np.where(is_progress, distance, nearest)
    waited[:] = np.where(is_progress, 0.0, waited + body.dt)
    last[:] = distance
    is_stalled = (waited > PATIENCE) & (distance < LARGEST_CROWD * body.radius)
    if not is_stalled.any():
        return np.zeros(obs.batch, bool)
    # Where two neighbouring rays hit a disc of the agent's own radius, they agree on its centre.
    radius = body.radius[:, None]
    centres = obs.ray_points - scale(obs.ray_normal, radius)
    is_alike = obs.ray_hit & (length(centres - np.roll(centres, 1, axis=1)) < 0.01 * radius + 4 * body.noise[:, None])
    way = unit(offset)[:, None]
    is_in_the_way = (dot(way, centres) > 0) & (np.abs(cross(way, centres)) < 3 * radius)
    return is_stalled & (is_alike & is_in_the_way & (length(centres) < AT_HAND * radius)).any(axis=1)
