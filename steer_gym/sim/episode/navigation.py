"""An agent's way to its target: the route, progress along it, and the next of several goals.

This comes between the moves of a step and its judging, and after a reset.
"""

import numpy as np

from steer_gym.sim.compiler import entry, inline, kernel
from steer_gym.sim.data.arrays import ArraysList
from steer_gym.sim.data.model import Aim, Goal, Model, Motion
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import NOWHERE, World, half_width_of, target_of, team_of
from steer_gym.sim.episode.room import ATTEMPTS, any_place, is_clear_place
from steer_gym.sim.episode.rules import reached_goal
from steer_gym.sim.maths.formulas import combine
from steer_gym.sim.maths.geometry import length
from steer_gym.sim.maths.rng import FIRST_GOAL_STREAM
from steer_gym.sim.maths.simd import part
from steer_gym.sim.phases import agent_phase
from steer_gym.sim.sensing.sight import sees_target
from steer_gym.sim.space import routes
from steer_gym.sim.space.search import UNREACHED

REPLAN = 0.5  # metres that a target may move before the route to it is planned again
ROUTE_HOPS = 128  # nodes within which the route's farthest visible point is looked for
LOOK_AGAIN = 0.15  # metres
ROUTE_GAP = 0.1  # metres beyond the margin that the line to that point keeps from corners, where it can


@agent_phase
def navigate(model: Model, scratch: Scratch, world: World, number: int) -> None:
    stats, team = world.stats[number], team_of(world, number)
    if not team.plans_routes and team.task.goals == 1:  # only another team has
        return
    if stats.steps == 0:
        _begin_leg(model, scratch, world, number)
    else:
        _watch_target(model, scratch, world, number)
        _follow_route(model, scratch, world, number)
        if _passes_goal(world, number):
            stats.goals_passed += 1
            _move_target_on(model, scratch, world, number)
            _begin_leg(model, scratch, world, number)
    if model.sensor.at.route_point >= 0:
        _look_along_route(model, scratch, world, number)


@inline
def _room(world: World, number: int) -> float:
    """The metres that a route keeps from walls."""
    return half_width_of(world, number) + team_of(world, number).agent.margin


@kernel
def _watch_target(model: Model, scratch: Scratch, world: World, number: int) -> None:
    """A route that is observed leads to where the target was last seen, so that it gives nothing away."""
    at, agent = model.sensor.at, world.agents[number]
    if at.target_visible < 0 or at.route_point < 0 or sees_target(model, scratch, world, number):
        agent.last_seen, agent.has_seen = target_of(world, number).position, True


@kernel
def _look_along_route(model: Model, scratch: Scratch, world: World, number: int) -> None:
    """The last point stands until the agent has moved enough to change it."""
    agent, end, floor = world.agents[number], world.agents[number].last_seen, model.floor
    enough = min(LOOK_AGAIN, 0.1 * length(agent.route_point - agent.position))
    if not agent.has_seen:
        agent.route_point = agent.position
    elif end != agent.route_end or length(agent.position - agent.looked_from) >= enough:
        room, directions = _room(world, number) + ROUTE_GAP, world.route_directions[number]
        agent.looked_from = agent.position
        agent.route_point = routes.point_ahead(
            floor, scratch.search.path, directions, agent.position, end, room, ROUTE_HOPS
        )


@entry
def trace_route(models: ArraysList, worlds: World, scratch: Scratch, index: int, number: int) -> int:
    """Leave an agent's route in `scratch.search.path`, for a picture, and return how many points it has."""
    world = worlds[index]
    floor, agent, path = models[world.agents[number].model].floor, world.agents[number], scratch.search.path
    directions = world.route_directions[number]
    if not agent.has_seen:
        return 0
    count = routes.trace(floor, path, directions, agent.position, agent.last_seen, len(floor.weights))
    routes.tighten(floor, path, count, _room(world, number))
    return count


@kernel
def _follow_route(model: Model, scratch: Scratch, world: World, number: int) -> None:
    agent = world.agents[number]
    if not team_of(world, number).plans_routes:
        return
    if length(agent.last_seen - agent.route_end) > REPLAN:
        _plan(model, scratch, world, number)
    left = routes.length_from(model.floor, world.route_lengths[number], agent.position)
    if (
        team_of(world, number).task.measures_along_route and left < UNREACHED / 2
    ):  # or the straight line's progress stands
        agent.progress = agent.route_left - left if agent.route_left < UNREACHED / 2 else 0.0
    agent.route_left = left


@kernel
def _passes_goal(world: World, number: int) -> bool:
    team, agent, stats = team_of(world, number), world.agents[number], world.stats[number]
    has_crashed = stats.collided and not team.task.slides
    is_last = stats.goals_passed + 1 >= team.task.goals
    agent.passed_goal = not is_last and not has_crashed and reached_goal(team, agent, stats)
    return agent.passed_goal


@kernel
def _move_target_on(model: Model, scratch: Scratch, world: World, number: int) -> None:
    """A drawn goal follows from the seed and the last goal alone, so every policy gets the same goals.

    Agents that share a target all get the same ones, each at its own pace.
    """
    params, target, stats, random = world.params, target_of(world, number), world.stats[number], scratch.sensor_random
    if len(model.goals) > 0:
        target.position = model.goals[stats.goals_passed]
        return
    owner = 0 if team_of(world, number).target == Aim.SHARED else 1 + number
    random.state = combine(np.uint64(stats.seed), np.uint64(FIRST_GOAL_STREAM + (owner << 20) + stats.goals_passed))
    last = target.position
    for attempt in range(ATTEMPTS):
        place = any_place(model, params, random)
        least_distance = params.target.min_distance * (1 - attempt / ATTEMPTS)  # there may be no place so far away
        if length(place - last) >= least_distance and _suits_goal(model, scratch, world, number, place):
            target.position = place
            return


@kernel
def _suits_goal(model: Model, scratch: Scratch, world: World, number: int, place: complex) -> bool:
    team, obstacles, radius = team_of(world, number), world.bodies, target_of(world, number).radius
    room = radius + 2 * team.agent.radius
    for group in world.groups:
        for index in range(group.first, group.first + (group.count if group.mover.motion == Motion.STILL else 0)):
            if obstacles.present[index] and length(obstacles.position[index] - place) < obstacles.radius[index] + room:
                return False
    return is_clear_place(model, scratch, world, team.agent, place, radius)


@kernel
def _begin_leg(model: Model, scratch: Scratch, world: World, number: int) -> None:
    team, agent = team_of(world, number), world.agents[number]
    stats, target = world.stats[number], target_of(world, number)
    stats.target_distance = shortest = length(target.position - agent.position)
    agent.last_seen, agent.has_seen = target.position, False
    _watch_target(model, scratch, world, number)
    if team.plans_routes:
        _plan(model, scratch, world, number)
        agent.route_left = routes.length_from(model.floor, world.route_lengths[number], agent.position)
    if team.task.measures_along_route:
        radius, room = half_width_of(world, number), _room(world, number)
        shortest = routes.shortest_way(model.floor, scratch.search, agent.position, target.position, radius, room)
    if team.task.measures_along_route or team.task.goals > 1:
        reach = agent.radius + target.radius if team.task.goal == Goal.CATCH else team.task.tolerance
        stats.intercept_path += max(shortest - reach, 0.0)
        stats.intercept_time = max(stats.intercept_path / team.agent.max_speed, team.dt)


@kernel
def _plan(model: Model, scratch: Scratch, world: World, number: int) -> None:
    """If the target is where the agent cannot go, there is no route, and the agent is sent straight at it."""
    agent, nodes = world.agents[number], len(model.floor.weights)
    lengths, directions = part(world.route_lengths[number], 0, nodes), part(world.route_directions[number], 0, nodes)
    agent.route_end, room = agent.last_seen, _room(world, number)
    agent.looked_from = NOWHERE
    routes.plan(model.floor, scratch.search, agent.route_end, room, lengths, directions)
