"""The parameters that follow from others."""

import math

from steer_gym.sim.compiler import formula
from steer_gym.sim.data.model import MoverParams, Params
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.formulas import drift_factors

WANDER_MEMORY = 1.0  # seconds in which a wanderer forgets its turn rate


@formula
def derive(params: Params, teams: Array, groups: Array) -> None:
    """Fill in the fields that `data.model` marks as derived."""
    if params.time_limit > 0:
        params.max_steps = steps_in(params.time_limit, params.dt)
    _derive_mover(params.target.mover, params.dt)
    for group in groups:
        _derive_mover(group.mover, params.dt)
    for team in teams:
        team.task.survive_steps = steps_in(team.task.duration, params.dt)
        team.reward.step_discount = team.reward.discount**params.dt
        grid, size = team.visit_grid, params.high - params.low
        grid.origin = params.low
        grid.cell = team.task.cell_size
        grid.columns = max(1, math.ceil(size.real / grid.cell - 1e-9))
        grid.rows = max(1, math.ceil(size.imag / grid.cell - 1e-9))


@formula
def steps_in(seconds: float, dt: float) -> int:
    return max(1, math.ceil(seconds / dt - 1e-6))


@formula
def _derive_mover(mover: MoverParams, dt: float) -> None:
    angle = min(mover.max_turn_rate * dt, math.pi)
    mover.max_turn = complex(math.cos(angle), math.sin(angle))
    mover.wander_kept, mover.wander_jitter = drift_factors(mover.wander_rate, dt / WANDER_MEMORY)
    mover.per_avoid_distance = 1 / max(mover.avoid_distance, 1e-9)
