"""The parameters that follow from others."""

import math

from steer_gym.sim.compiler import formula
from steer_gym.sim.data.model import AgentParams, MoverParams, Params, Vehicle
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
        derive_agent(team.agent)
        team.task.survive_steps = steps_in(team.task.duration, params.dt)
        team.reward.step_discount = team.reward.discount**params.dt
        grid, size = team.visit_grid, params.high - params.low
        grid.origin = params.low
        grid.cell = team.task.cell_size
        grid.columns = max(1, math.ceil(size.real / grid.cell - 1e-9))
        grid.rows = max(1, math.ceil(size.imag / grid.cell - 1e-9))


@formula
def derive_agent(agent: AgentParams) -> None:
    has_wheels = agent.vehicle == Vehicle.UNICYCLE or agent.vehicle == Vehicle.CAR
    agent.mount_axis = complex(math.cos(agent.mount_yaw), math.sin(agent.mount_yaw))
    # Swinging an outline or a mount round with every change of course would be nothing like a real body.
    agent.faces_motion = not has_wheels and agent.outline.count == 0 and agent.mount == 0 and agent.mount_yaw == 0
    agent.max_turn = agent.max_turn_rate
    if agent.vehicle == Vehicle.CAR:
        agent.max_turn = math.tan(agent.max_steering_angle) / agent.wheelbase
        agent.turning_radius, agent.max_turn_rate = 1 / agent.max_turn, agent.max_turn * agent.max_speed
    agent.low, agent.high = -agent.radius * (1 + 1j), agent.radius * (1 + 1j)
    agent.mount_sticks_out = abs(agent.mount) > agent.radius
    if agent.outline.count > 0:
        _derive_outline(agent)
    agent.half_width = max(-agent.low.imag, agent.high.imag) if has_wheels else agent.radius


@formula
def _derive_outline(agent: AgentParams) -> None:
    outline = agent.outline
    agent.radius, agent.low, agent.high, agent.mount_sticks_out = 0.0, 0j, 0j, False
    for number in range(outline.count):
        corner = outline.corners[number]
        side = outline.corners[(number + 1) % outline.count] - corner
        outline.normals[number] = side * (-1j / abs(side))
        agent.mount_sticks_out |= ((agent.mount - corner) / side).imag < 0
        agent.radius = max(agent.radius, abs(corner))
        agent.low = complex(min(agent.low.real, corner.real), min(agent.low.imag, corner.imag))
        agent.high = complex(max(agent.high.real, corner.real), max(agent.high.imag, corner.imag))


@formula
def steps_in(seconds: float, dt: float) -> int:
    return max(1, math.ceil(seconds / dt - 1e-6))


@formula
def _derive_mover(mover: MoverParams, dt: float) -> None:
    angle = min(mover.max_turn_rate * dt, math.pi)
    mover.max_turn = complex(math.cos(angle), math.sin(angle))
    mover.wander_kept, mover.wander_jitter = drift_factors(mover.wander_rate, dt / WANDER_MEMORY)
    mover.per_avoid_distance = 1 / max(mover.avoid_distance, 1e-9)
