"""Former names."""

from steer_gym.sim.building import layouts
from steer_gym.sim.building.layouts import new_search, plain_walls, wall_segments  # noqa: F401


def walls_and_floor(plan):
    return layouts.walls_and_floor(*plan)
