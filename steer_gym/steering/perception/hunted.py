"""A hunted agent has a body, which the sensors report like any other. No behaviour should steer round it."""

import numpy as np

from steer_gym.scenario import Scenario
from steer_gym.sim.compiler import entry
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.geometry import norm2
from steer_gym.steering.perception.observed import Observed
from steer_gym.steering.perception.rays import end_of, of_row
from steer_gym.steering.vectors import Floats, as_complex, length

ROUNDING = 1e-3  # metres


def hunts_a_team(scenario: Scenario) -> bool:
    return scenario.task.goal == "catch" and scenario.target_kind in scenario.teams


def hide_target(obs: Observed, name: str, block: Floats) -> None:
    """Take the target out of a block: a ray that hits it reads as a miss, and as a neighbour it has no radius.

    The rest of the hunted team stay, as one that is in the way is the nearest, and so the target.
    """
    if name == "neighbour_radius":
        is_target = length(obs.neighbour_offset - obs.target_offset[:, None]) < ROUNDING
        block[is_target & obs.target_visible[:, None]] = 0.0
    elif name == "ray_distance":
        scenario, layout = obs._scenario, obs.layout
        sensor, radius = scenario.sensor, scenario.largest.teams[scenario.target_kind].agent.outer_radius
        is_rival = np.full(block.shape, True)
        if "ray_team" in layout:
            is_rival = obs._observations[:, layout.blocks["ray_team"].start : layout.blocks["ray_team"].stop] < 0
        sector = np.radians(sensor.fov) / sensor.rays * sensor.sectors
        reaches = radius + ROUNDING + 4 * obs.body.noise
        targets = np.flatnonzero(obs.target_visible), as_complex(obs.target_offset), reaches
        _hide(obs._scanners.rays, float(sector), targets, is_rival, block)


@entry
def _hide(all_rays: Array, sector: float, targets: tuple[Array, ...], is_rival: Array, distances: Array) -> None:
    rows, offsets, reaches = targets
    for row in rows:
        for ray in of_row(all_rays, row):
            distance = distances[row, ray.index]
            is_on_it = norm2(end_of(ray, distance) - offsets[row]) < (reaches[row] + distance * sector) ** 2
            if is_on_it and is_rival[row, ray.index]:
                distances[row, ray.index] = ray.range
