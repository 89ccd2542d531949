"""Former names."""

from steer_gym.scenario.free_space import free_space
from steer_gym.scenario.scenario import Scenario

map_of = Scenario.map_of


def floor_plan(scenario, seed):
    return scenario, seed


def open_floor(plan):
    return free_space(*plan)[1:]
