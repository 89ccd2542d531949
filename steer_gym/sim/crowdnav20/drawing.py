"""Where the robot and the humans start, and where they go. The order of the draws defines the test cases."""

import math

import numpy as np

from steer_gym.sim.compiler import kernel
from steer_gym.sim.data.humans import Twister
from steer_gym.sim.data.state import World
from steer_gym.sim.episode.room import ATTEMPTS
from steer_gym.sim.episode.spawning import target_start
from steer_gym.sim.maths.formulas import combine
from steer_gym.sim.maths.geometry import length
from steer_gym.sim.maths.rng import OBSTACLE_STREAM, between, seed_twister, twister_uniform

CASES, FIRST_CASE = 1000, 1425  # seed k below 1,000 is the authors' RandomState(1425 + 2k)
GOAL_CHANCE = 0.5  # that a varied human takes a new goal when its turn comes


@kernel
def draw_everyone(world: World) -> bool:
    """Whether everyone found room. If not, `episode.unplaced` says who did not."""
    seed_twister(world.humans.random[0], _twister_seed(world.episode.seed))
    world.episode.unplaced = -1
    if not _draw_robot(world):
        return False
    world.episode.unplaced = 0
    for slot in range(world.groups[0].count):
        world.bodies.present[slot] = False
    slot = 0
    while slot < world.groups[0].count and draw_human(world, slot):
        slot += 1
    return slot == world.groups[0].count


@kernel
def _twister_seed(seed: int) -> int:
    if seed < CASES:
        return FIRST_CASE + 2 * seed
    # The top bit keeps every other seed from repeating one of those cases.
    return int(np.int64(combine(np.uint64(seed), np.uint64(OBSTACLE_STREAM)) >> np.uint64(33))) + 2**31


@kernel
def _draw_robot(world: World) -> bool:
    """The start and the goal lie in the square that fits in the circle. One that was given stays where it is."""
    params, robot, goal, random = world.params, world.agents[0], world.targets[0], world.humans.random[0]
    given = world.given_starts[0].agent
    own_start, own_end = given if given.has_position else world.teams[0].agent.start, target_start(world)
    are_both_given = own_start.has_position and own_end.has_position
    side = math.sqrt(2) * world.groups[0].circle_radius
    for _ in range(ATTEMPTS):
        start = (_in_unit_square(random) - (0.5 + 0.5j)) * side
        end = (_in_unit_square(random) - (0.5 + 0.5j)) * side
        robot.position = own_start.position if own_start.has_position else start
        goal.position = own_end.position if own_end.has_position else end
        if are_both_given or length(goal.position - robot.position) >= params.target.min_distance:
            return True
    return False


@kernel
def draw_human(world: World, slot: int) -> bool:
    """Put a newcomer in the slot, clear of everyone, even of the one who is leaving it. Returns whether it fits."""
    group, humans, random = world.groups[0], world.humans, world.humans.random[0]
    radius = between(world.episode.obstacle_random, group.min_radius, group.max_radius)
    speed = between(world.episode.obstacle_random, group.min_speed, group.max_speed)
    humans.last_range[0] = group.orca.neighbour_range
    if group.varied:  # with the preset's values: 5 to 10 m, 0.5 to 1.5 m/s and 0.3 to 0.5 m
        humans.last_range[0] *= 0.5 + 0.5 * twister_uniform(random)
        speed *= 0.5 + twister_uniform(random)
        radius *= 1 + 2 / 3 * twister_uniform(random)
    for _ in range(ATTEMPTS):
        start = _on_circle(random) * group.circle_radius
        start += _in_unit_square(random) * group.circle_jitter  # always up and to the right, as in the original
        if _is_clear(world, start, radius, -1):
            body = world.bodies[slot]
            body.position = start
            body.goal = -start
            body.velocity = 0j
            body.radius = radius
            body.speed = speed
            body.present = True
            humans.is_new[slot] = True
            return True
    return False


@kernel
def draw_goal(world: World, slot: int) -> None:
    """Perhaps send a human to another place near the circle."""
    body, random = world.bodies[slot], world.humans.random[0]
    if twister_uniform(random) > GOAL_CHANCE:
        return
    for _ in range(ATTEMPTS):
        goal = _on_circle(random) * world.groups[0].circle_radius
        goal += (_in_unit_square(random) - (0.5 + 0.5j)) * body.speed
        if _is_clear(world, goal, body.radius, slot):
            body.goal = goal
            return


@kernel
def _is_clear(world: World, point: complex, radius: float, skipped_slot: int) -> bool:
    """Whether a disc keeps its distance from everyone's position and from everyone's goal."""
    group, robot = world.groups[0], world.agents[0]
    if length(point - robot.position) < radius + robot.radius + world.teams[0].agent.clearance:
        return False
    if length(point - world.targets[0].position) < radius + robot.radius + group.spacing:
        return False
    for slot in range(group.count):
        other = world.bodies[slot]
        if other.present and slot != skipped_slot:
            nearest = min(length(point - other.position), length(point - other.goal))
            if nearest < radius + other.radius + group.spacing:
                return False
    return True


@kernel
def _on_circle(random: Twister) -> complex:
    angle = 2 * math.pi * twister_uniform(random)
    return complex(math.cos(angle), math.sin(angle))


@kernel
def _in_unit_square(random: Twister) -> complex:
    x = twister_uniform(random)
    return complex(x, twister_uniform(random))
