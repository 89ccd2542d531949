"""How the humans walk, and what the authors' scripted robots know of them."""

import numpy as np

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.crowdnav20 import single_orca
from steer_gym.sim.crowdnav20.drawing import draw_goal, draw_human
from steer_gym.sim.data.humans import CrowdScratch, Neighbour
from steer_gym.sim.data.model import Model
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import World
from steer_gym.sim.maths.geometry import length, limit
from steer_gym.sim.maths.simd import RAY_LANES, load, part, store, where
from steer_gym.sim.motion.contacts import end_contact
from steer_gym.sim.phases import world_phase

PREFERRED_SPEED = 1.0  # m/s, even for a human who could go faster
GOAL_PERIOD = 5.0  # seconds between the varied humans' chances of a new goal
SIGHT = 5.0  # metres between the surfaces
UNSEEN = 1e9  # out of everyone's range
NOWHERE, USUAL_RADIUS = 15 + 15j, 0.3  # of a human who has never been seen


@world_phase
def plan_humans(model: Model, scratch: Scratch, world: World) -> None:
    """Choose each human's velocity for the coming step, from the present state."""
    humans, group, bodies, robot = world.humans, world.groups[0], world.bodies, world.agents[0]
    for slot in range(group.count + 1):
        scratch.crowd.neighbours.x[slot] = UNSEEN
    for slot in range(group.count):
        if bodies.present[slot]:
            _show(scratch.crowd.neighbours[slot], bodies.position[slot], bodies.velocity[slot])
    if group.sees_agent:
        _show(scratch.crowd.neighbours[group.count], robot.position, robot.velocity)
    for slot in range(group.count):
        if humans.is_new[slot]:
            # The original builds a human's ORCA once, so it never learns the size of a later newcomer.
            humans.is_new[slot] = False
            humans.ranges[slot] = humans.last_range[0]
            for other in range(group.count):
                humans.radii[slot, other] = bodies.radius[other] + group.orca.padding
            humans.radii[slot, group.count] = robot.radius + group.orca.padding
        if bodies.present[slot]:
            world.crowd_velocities[slot] = _choose_velocity(scratch, world, slot)


@inline
def _show(neighbour: Neighbour, position: complex, velocity: complex) -> None:
    """Each number is rounded before any two are combined."""
    neighbour.x, neighbour.y = position.real, position.imag
    neighbour.velocity_x, neighbour.velocity_y = velocity.real, velocity.imag


@inline
def _choose_velocity(scratch: Scratch, world: World, slot: int) -> complex:
    group, body, crowd, radii = world.groups[0], world.bodies[slot], scratch.crowd, world.humans.radii[slot]
    horizon, dt = np.float32(group.orca.horizon), np.float32(world.params.dt)
    for first in range(0, group.count + 1, RAY_LANES):
        single_orca.set_lines(crowd.neighbours, first, slot, load(radii, first) + radii[slot], horizon, dt)
    count = _order_lines(crowd, group.count + 1, slot, world.humans.ranges[slot] ** 2)
    lines = part(crowd.lines[0], 0, min(count, group.orca.max_neighbours))
    preferred = np.complex64(limit(body.goal - body.position, PREFERRED_SPEED))
    return single_orca.best_velocity(lines, crowd.lines[1], np.float32(body.speed), preferred)


@inline
def _order_lines(crowd: CrowdScratch, slots: int, slot: int, range2: float) -> int:
    """Nearest first. Returns how many are in range.

    Each one's rank is the number that are nearer, which takes no branch to count. Of equals, the earlier slot is first.
    """
    neighbours, distances, lines, count = crowd.neighbours, crowd.neighbours.distance2, crowd.lines[0], 0
    distances[slot] = UNSEEN * UNSEEN
    for first in range(0, slots, RAY_LANES):
        own, own_slot = load(distances, first), load(neighbours.slot, first)
        rank = own * 0.0
        for other in range(slots):
            is_behind = (own > distances[other]) | ((own >= distances[other]) & (own_slot > neighbours.slot[other]))
            rank = rank + where(is_behind, 1.0, own * 0.0)
        store(neighbours.rank, first, rank)
    for other in range(slots):
        neighbour = neighbours[other]
        line = lines[np.uint32(neighbour.rank)]
        line.point = complex(neighbour.point_x, neighbour.point_y)
        line.direction = complex(neighbour.direction_x, neighbour.direction_y)
        count += neighbour.distance2 < range2
    return count


@kernel
def move_humans(world: World) -> None:
    for slot in range(world.groups[0].count):
        body = world.bodies[slot]
        if body.present:
            body.velocity = world.crowd_velocities[slot]
            body.position += body.velocity * world.params.dt


@kernel
def renew_humans(world: World) -> None:
    """Give varied humans their new goals, and then replace everyone who has arrived."""
    group, time, dt = world.groups[0], world.stats[0].time + 1e-9, world.params.dt
    if group.varied and time // GOAL_PERIOD > (time - dt) // GOAL_PERIOD:
        for slot in range(group.count):
            if world.bodies.present[slot]:
                draw_goal(world, slot)
    for slot in range(group.count):
        body = world.bodies[slot]
        if body.present and length(body.goal - body.position) < body.radius and draw_human(world, slot):
            end_contact(world, 0, slot)


@kernel
def forget_sightings(world: World) -> None:
    for sighting in world.humans.sightings:
        sighting.position = NOWHERE
        sighting.velocity = 0j
        sighting.radius = USUAL_RADIUS


@kernel
def update_sightings(world: World) -> None:
    """Nothing hides a human. One who is out of range is taken to go on as when last seen."""
    robot = world.agents[0]
    for slot in range(world.groups[0].count):
        body, sighting = world.bodies[slot], world.humans.sightings[slot]
        if body.present and length(body.position - robot.position) - body.radius - robot.radius <= SIGHT:
            sighting.position = body.position
            sighting.velocity = body.velocity
            sighting.radius = body.radius
        else:
            sighting.position += sighting.velocity * world.params.dt
