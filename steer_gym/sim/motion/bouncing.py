"""Moving the target and the obstacles along their velocities, and bouncing them off walls.

Most bodies are nowhere near a wall. Each keeps a margin, the distance that it can surely still go, and only a body
whose margin has run out is tested against the walls.
"""

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import Model, Motion
from steer_gym.sim.data.scratch import MAX_BOUNCES, Scratch, Sweep
from steer_gym.sim.data.state import Body, World, first_agent_body
from steer_gym.sim.maths.geometry import NEVER, dot, from_wall, unit, wall_contact
from steer_gym.sim.maths.simd import LANES, append_true, load, part, store
from steer_gym.sim.space.walls import wall_margin, walls_near


@inline
def advance_target(model: Model, scratch: Scratch, world: World) -> None:
    params, target, sweep = world.params, world.targets[0], scratch.target_sweeps[0]
    sweep.start = target.position
    sweep.travel = target.velocity * params.dt
    sweep.reach = target.radius + target.speed * params.dt + 1e-9
    world.episode.target_touched_at = NEVER
    sweep.bounces = 0
    target.position += sweep.travel
    target.wall_margin -= target.speed * params.dt
    if target.wall_margin <= 0:
        _bounce(model, scratch, params.dt, target, sweep, params.target.mover.motion == Motion.BOUNCE)


@inline
def advance_obstacles(model: Model, scratch: Scratch, world: World) -> None:
    dt, obstacles, sweeps = world.params.dt, world.bodies, scratch.sweeps
    near_a_wall = 0
    for first in range(0, first_agent_body(world), LANES):
        x, y = load(obstacles.position, first)
        velocity_x, velocity_y = load(obstacles.velocity, first)
        travel_x, travel_y = velocity_x * dt, velocity_y * dt
        distance = load(obstacles.speed, first) * dt
        margin = load(obstacles.wall_margin, first) - distance
        store(sweeps.start, first, (x, y))
        store(sweeps.travel, first, (travel_x, travel_y))
        store(sweeps.reach, first, load(obstacles.radius, first) + distance)
        store(sweeps.bounces, first, 0)
        store(obstacles.position, first, (x + travel_x, y + travel_y))
        store(obstacles.wall_margin, first, margin)
        near_a_wall = append_true(scratch.near_bodies, near_a_wall, first, margin <= 0.0)

    group = 0
    for index in part(scratch.near_bodies, 0, near_a_wall):
        while index >= world.groups[group].first + world.groups[group].count:
            group += 1
        _bounce(model, scratch, dt, obstacles[index], sweeps[index], world.groups[group].mover.motion == Motion.BOUNCE)


@kernel
def _bounce(model: Model, scratch: Scratch, dt: float, body: Body, sweep: Sweep, goes_straight: bool) -> None:
    """Take a body's step again, reflecting it off any walls in its way, and renew its margin."""
    position, velocity, seconds = sweep.start, body.velocity, dt
    near = walls_near(model, scratch, position, body.radius + body.speed * dt)
    for bounce in range(MAX_BOUNCES):
        fraction, hit = NEVER, -1
        for index in near:
            candidate = wall_contact(model.walls[index], position, velocity * seconds, body.radius)
            if candidate < fraction:
                fraction, hit = candidate, index
        position += velocity * (seconds * min(fraction, 1.0))
        if fraction > 1:
            break
        normal = unit(from_wall(model.walls[hit], position), 1 + 0j)
        velocity -= normal * (2 * dot(velocity, normal))
        seconds *= 1 - fraction
        sweep.bounces = bounce + 1
        sweep.bounce_fractions[bounce] = 1 - seconds / dt
        sweep.bounce_points[bounce] = position
    body.position = position
    body.velocity = velocity
    sweep.travel = position - sweep.start
    renew_margin(model, scratch, body, goes_straight)


@inline
def renew_margin(model: Model, scratch: Scratch, body: Body, goes_straight: bool) -> None:
    course = body.velocity * (1 / max(body.speed, 1e-300)) if goes_straight else 0j
    body.wall_margin = wall_margin(model, scratch, body.position, body.radius, course)
