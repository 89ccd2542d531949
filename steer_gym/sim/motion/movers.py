"""How the target and the obstacles choose their velocities. All choose from the old state; then all move."""

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.model import GroupParams, Model, Motion, MoverParams
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Body, Stream, World, first_agent_body
from steer_gym.sim.maths.formulas import look_ahead
from steer_gym.sim.maths.geometry import closest_approach, cross, dot, from_wall, length, limit, unit
from steer_gym.sim.maths.rng import uniform
from steer_gym.sim.maths.simd import part
from steer_gym.sim.motion.bouncing import advance_obstacles, advance_target
from steer_gym.sim.phases import world_phase
from steer_gym.sim.space.floor import from_nearest_wall
from steer_gym.sim.space.neighbours import list_discs
from steer_gym.sim.space.walls import walls_near

FORESIGHT = 0.8  # seconds ahead that the target looks for obstacles
AVOIDANCE = 3.0  # how far a surface in contact outweighs where the mover wants to go


@world_phase
def move_target_and_obstacles(model: Model, scratch: Scratch, world: World) -> None:
    """Move them through one step, and leave the ways that they took in `scratch`."""
    advance_target(model, scratch, world)
    advance_obstacles(model, scratch, world)


@world_phase
def keep_velocities(model: Model, scratch: Scratch, world: World) -> None:
    for index in range(first_agent_body(world)):
        scratch.sweeps.old_velocity[index] = world.bodies.velocity[index]


@world_phase
def sweep_by_previous_velocities(model: Model, scratch: Scratch, world: World) -> None:
    """CrowdNav's quirk: the contact test takes each obstacle to have gone straight on as it was going."""
    for index in range(first_agent_body(world)):
        sweep = scratch.sweeps[index]
        sweep.travel = sweep.old_velocity * world.params.dt
        sweep.reach = world.bodies.radius[index] + length(sweep.travel)
        sweep.bounces = 0


@world_phase
def steer_obstacles(model: Model, scratch: Scratch, world: World) -> None:
    for group in world.groups:
        motion = group.mover.motion
        if motion != Motion.BOUNCE and motion != Motion.STILL and motion != Motion.REPLAY:
            _steer_group(model, scratch, world, group)


@kernel
def _steer_group(model: Model, scratch: Scratch, world: World, group: GroupParams) -> None:
    dt, mover = world.params.dt, group.mover
    for index in range(group.first, group.first + group.count):
        body = world.bodies[index]
        if mover.motion == Motion.WANDER:
            desired = _wander(mover, dt, body, world.episode.obstacle_random)
            body.velocity = _turn_towards(mover, body, desired + _push_of_walls(model, scratch, mover, body))
        elif mover.motion == Motion.WAYPOINTS:
            body.velocity = _follow_waypoints(model.waypoints, mover, dt, body)
        elif mover.motion == Motion.ORCA or mover.motion == Motion.ROUTE:
            body.velocity = world.crowd_velocities[index]
        else:
            raise NotImplementedError("This motion has no rule for obstacles.")


@world_phase
def steer_target(model: Model, scratch: Scratch, world: World) -> None:
    dt, mover, target = world.params.dt, world.params.target.mover, world.targets[0]
    motion = mover.motion
    if motion == Motion.WANDER or motion == Motion.EVADE or motion == Motion.PURSUE:
        desired = _wander(mover, dt, target, world.episode.target_random)
        if motion != Motion.WANDER:
            desired = _react_to_agent(world, desired)
        desired += _push_of_walls(model, scratch, mover, target) + _push_of_obstacles(scratch, world, mover, target)
        target.velocity = _turn_towards(mover, target, desired)
    elif motion == Motion.WAYPOINTS:
        target.velocity = _follow_waypoints(model.waypoints, mover, dt, target)
    elif motion == Motion.EXTERNAL:
        target.velocity = limit(world.episode.target_command, target.speed)
    elif motion != Motion.BOUNCE and motion != Motion.STILL and motion != Motion.NONE:
        raise NotImplementedError("This motion has no rule for the target.")


@inline
def _wander(mover: MoverParams, dt: float, body: Body, random: Stream) -> complex:
    """The direction in which a drifting turn rate takes the body."""
    body.turn_rate = mover.wander_kept * body.turn_rate + mover.wander_jitter * (uniform(random) - 0.5)
    # A rational rotation: exactly of length 1, with no square root for the rest of the step to wait on.
    half = 0.5 * body.turn_rate * dt
    return body.velocity * complex(1 - half * half, 2 * half) * (1 / ((1 + half * half) * max(body.speed, 1e-300)))


@kernel
def _react_to_agent(world: World, wander: complex) -> complex:
    """The direction in which a hunter or an evader wants to go, given the agent nearest to it."""
    params, target, agent, distance = world.params, world.targets[0], world.agents[0], 1e300
    for other in world.agents:
        if other.is_solid and length(other.position - target.position) < distance:
            agent, distance = other, length(other.position - target.position)
    hunts = params.target.mover.motion == Motion.PURSUE
    # An evader leads by half the time, or a fast agent's predicted place would lie beyond it.
    closing_speed = max(target.speed, 1e-9) if hunts else 2 * world.teams[agent.team].agent.max_speed
    lead = look_ahead(distance, closing_speed, params.target.max_look_ahead)
    towards = unit(agent.position + agent.velocity * lead - target.position, wander)
    if hunts:
        return towards
    return wander - towards * (2 * max(1 - distance / params.target.panic_radius, 0.0))


@inline
def _nearness(mover: MoverParams, gap: float) -> float:
    """1 in contact, falling to 0 at the distance from which the mover avoids things."""
    return max(1 - gap * mover.per_avoid_distance, 0.0)


@inline
def _push(mover: MoverParams, away: complex, radii: float) -> complex:
    distance = length(away)
    return away * (AVOIDANCE * _nearness(mover, max(distance - radii, 0.0)) ** 2 / max(distance, 1e-9))


@inline
def _push_of_walls(model: Model, scratch: Scratch, mover: MoverParams, body: Body) -> complex:
    if model.wall_tree.has_map:  # one push for each of a map's short walls would add up to far too much
        return _push(mover, from_nearest_wall(model.floor, body.position), body.radius)
    total = 0j
    if mover.avoid_distance > max(body.wall_margin, 0.0):
        for index in walls_near(model, scratch, body.position, body.radius + mover.avoid_distance):
            total += _push(mover, from_wall(model.walls[index], body.position), body.radius)
    return total


@inline
def _push_of_obstacles(scratch: Scratch, world: World, mover: MoverParams, body: Body) -> complex:
    """Away from where each obstacle nearby will pass closest."""
    obstacles, total = world.bodies, 0j
    if mover.avoid_distance > 0:
        reach = body.radius + mover.avoid_distance
        count = list_discs(
            scratch, obstacles.position, obstacles.radius, obstacles.present, body.position, reach, 0,
            first_agent_body(world), False,
        )  # fmt: skip
        for index in part(scratch.near_bodies, 0, count):
            other = obstacles[index]
            away, radii = body.position - other.position, body.radius + other.radius
            passing = closest_approach(away, (body.velocity - other.velocity) * FORESIGHT)
            total += _push(mover, passing, radii) * _nearness(mover, max(length(away) - radii, 0.0))
    return total


@inline
def _turn_towards(mover: MoverParams, body: Body, desired: complex) -> complex:
    """The body's new velocity: at its cruising speed, and as near to the desired direction as it can turn."""
    heading = body.velocity * (1 / max(body.speed, 1e-300))
    desired = unit(desired, heading)
    if dot(heading, desired) < mover.max_turn.real:
        desired = heading * (mover.max_turn if cross(heading, desired) >= 0 else mover.max_turn.conjugate())
    return desired * body.speed


@kernel
def _follow_waypoints(waypoints: Array, mover: MoverParams, dt: float, body: Body) -> complex:
    """The velocity that takes the body one step's distance along its loop."""
    place, left = body.position, body.speed * dt
    for _ in range(mover.waypoints):
        leg = waypoints[mover.first_waypoint + body.waypoint] - place
        place += limit(leg, left)
        left -= length(leg)
        if left < 0:
            break
        body.waypoint = (body.waypoint + 1) % mover.waypoints
    return (place - body.position) * (1 / dt)
