"""Pointing an agent's rays from its mount, with the range and the field of view of its episode."""

import math

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import Model
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import World, team_of
from steer_gym.sim.maths.complex_lanes import rotation
from steer_gym.sim.maths.simd import RAY_LANES, load, store
from steer_gym.sim.space.walls import is_blocked


@inline
def aim(model: Model, scratch: Scratch, world: World, number: int, casts: int) -> None:
    """Fill `scratch.scanner` and `scratch.casts`, and make each of `scratch.hits` a miss."""
    agent, team, sensor, scanner = world.agents[number], team_of(world, number), model.sensor, scratch.scanner
    stretch = team.sensor.range / sensor.max_range if sensor.draws_range else 1.0
    scanner.position = agent.position + team.agent.mount * agent.heading
    scanner.stretch, scanner.max_range = stretch, sensor.max_range * stretch
    scanner.is_round, scanner.spacing = sensor.is_round, sensor.spacing
    scanner.first_angle = sensor.first_angle + team.agent.mount_yaw
    for first in range(0, casts, RAY_LANES):
        directions = complex(load(model.casts.x, first), load(model.casts.y, first)) * team.agent.mount_axis
        store(scratch.casts.x, first, directions.real)
        store(scratch.casts.y, first, directions.imag)
        store(scratch.hits.distance, first, load(model.casts.range, first) * stretch)
        store(scratch.hits.normal_x, first, 0.0)
        store(scratch.hits.normal_y, first, 0.0)
    if sensor.draws_fov:
        _spread(model, scratch, team.sensor.fov, team.agent.mount_yaw, casts)


@kernel
def _spread(model: Model, scratch: Scratch, fov: float, yaw: float, casts: int) -> None:
    """Lay the rays, or the edges of their sectors, across a field of view that has been drawn."""
    scanner, rays, has_sectors = scratch.scanner, model.sensor.rays, model.sensor.has_sectors
    scanner.is_round = fov > 2 * math.pi - 1e-9
    scanner.spacing = fov / (rays if scanner.is_round else rays - 1)
    scanner.first_angle = yaw if scanner.is_round else yaw - fov / 2
    step = rotation(scanner.spacing)
    direction = rotation(scanner.first_angle - 0.5 * scanner.spacing * has_sectors)
    for cast in range(casts):
        is_cut_off = has_sectors and not scanner.is_round and (cast == 0 or cast == rays)
        aimed = rotation(scanner.first_angle + fov * (cast > 0)) if is_cut_off else direction
        scratch.casts.x[cast], scratch.casts.y[cast] = aimed.real, aimed.imag
        direction *= step


@inline
def pokes_through_wall(model: Model, scratch: Scratch, world: World, number: int) -> bool:
    """Whether a scanner that sticks out of the body has got into a wall, or to its other side."""
    sticks_out = team_of(world, number).agent.mount_sticks_out
    return sticks_out and is_blocked(model, scratch, world.agents[number].position, scratch.scanner.position)
