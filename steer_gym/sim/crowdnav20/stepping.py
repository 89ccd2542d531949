"""The phases that take the place of the usual placing and moving."""

from steer_gym.sim.compiler import kernel
from steer_gym.sim.crowdnav20 import walking
from steer_gym.sim.crowdnav20.drawing import draw_everyone
from steer_gym.sim.data.model import Model
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import MAX_CLEARANCE, World
from steer_gym.sim.episode.spawning import give_up, ready_agents_and_target, start_streams
from steer_gym.sim.maths.geometry import dot, length, unit
from steer_gym.sim.motion.contacts import PARTED, begin_contact, end_contact
from steer_gym.sim.motion.driving import drive_agent
from steer_gym.sim.motion.shapes import go_on
from steer_gym.sim.phases import world_phase


@world_phase
def place_everyone(model: Model, scratch: Scratch, world: World) -> None:
    start_streams(world)
    ready_agents_and_target(world)
    if not draw_everyone(world):
        give_up(scratch, world)


@world_phase
def begin_sightings(model: Model, scratch: Scratch, world: World) -> None:
    walking.forget_sightings(world)
    walking.update_sightings(world)


@world_phase
def _move_everyone(model: Model, scratch: Scratch, world: World) -> None:
    """The original tests a step's positions at the start of the next. Testing them at once ends the same way."""
    robot = world.agents[0]
    walking.move_humans(world)
    go_on(robot, robot.velocity * world.params.dt, 1.0, True)
    world.stats[0].path_length += length(robot.velocity) * world.params.dt
    walking.update_sightings(world)  # before the newcomers, who are thus seen a step late
    walking.renew_humans(world)
    _test_overlaps(world)


MOVING = [walking.plan_humans, drive_agent, _move_everyone]


@kernel
def _test_overlaps(world: World) -> None:
    """Only the ends of steps count, so nothing stops the robot or pushes it aside."""
    robot = world.agents[0]
    robot.gap = MAX_CLEARANCE
    for slot in range(world.groups[0].count):
        body = world.bodies[slot]
        if not body.present:
            continue
        away = robot.position - body.position
        gap = length(away) - robot.radius - body.radius
        robot.gap = min(robot.gap, max(gap, 0.0))
        if gap < 0:
            closing_speed = dot(body.velocity - robot.velocity, unit(away, 1 + 0j))
            world.stats[0].obstacle_collisions += begin_contact(world, 0, slot, closing_speed)
        elif gap >= PARTED and robot.contacts > 0:
            end_contact(world, 0, slot)
