"""The one conversion from a steering force to an action, for every vehicle."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from steer_gym.sim.compiler import entry
from steer_gym.sim.data.records import Array
from steer_gym.sim.motion.actions import Actions
from steer_gym.sim.motion.vehicles import action_for, command_towards, has_wheels
from steer_gym.steering.base import Situation
from steer_gym.steering.perception.rays import ALL_IN_VIEW, blindness, of_row
from steer_gym.steering.planned import actions_of
from steer_gym.steering.vectors import Floats, as_complex, as_vectors


def to_action(force: Floats, obs: Situation, actions: Actions, response_time: float) -> NDArray[Any]:
    """The action that best starts to change the velocity by `force` over `response_time` seconds."""
    action = actions_of(force)
    is_unplanned = np.isnan(action)
    if is_unplanned.any():
        converted, own = as_complex(force), (as_complex(obs.velocity), as_complex(obs.heading))
        blind = obs._scanners.blind if "ray_distance" in vars(obs) else ALL_IN_VIEW  # what never looks is not held back
        _convert(obs._bodies, float(response_time), actions.is_discrete, blind, own, converted)
        action = np.where(is_unplanned, converted, action)
    if actions.is_discrete:
        chosen = np.abs(action[:, None] - actions.table).argmin(axis=1)
        taken = actions.table[chosen]
    else:
        chosen = as_vectors(action).astype(np.float32)
        taken = as_complex(chosen)
    if "_odometry" in vars(obs):  # a behaviour has used it
        obs._odometry["action"] = taken
    return chosen


@entry
def _convert(
    bodies: Array, response_time: float, is_discrete: bool, blind: Array, own: tuple[Array, ...], forces: Array
) -> None:
    """Overwrite each force with its action. Nothing drives where no ray looks, though a disc may turn on the spot."""
    velocities, headings = own
    for row in range(len(forces)):
        body, velocity, heading = bodies[row], velocities[row], headings[row]
        seconds = max(response_time, body.dt)
        command = command_towards(body, heading, velocity + forces[row], seconds)
        if blindness(of_row(blind, row), body, heading, command) > 0:
            command = complex(0, command.imag) if has_wheels(body) and body.outline.count == 0 else 0j
        # A discrete velocity cannot change by a little, so it takes the whole change at once.
        forces[row] = action_for(body, velocity, command, seconds if is_discrete else body.dt, seconds)
