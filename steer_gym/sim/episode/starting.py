"""Starting an episode: its seed before everyone is placed, and its blank records after."""

import numpy as np

from steer_gym.sim.compiler import inline
from steer_gym.sim.data.model import Aim, Model, Motion
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import BOUNDLESS, MAX_CLEARANCE, Status, World, team_of
from steer_gym.sim.episode.rules import track_progress
from steer_gym.sim.maths.formulas import episode_seed
from steer_gym.sim.motion.bouncing import renew_margin
from steer_gym.sim.phases import agent_phase, world_phase
from steer_gym.sim.space.walls import is_in_polygon


@world_phase
def take_next_seed(model: Model, scratch: Scratch, world: World) -> None:
    """Go on to the next episode of the world's sequence."""
    episode = world.episode
    episode.number += 1
    episode.seed = episode_seed(np.uint64(episode.origin), np.uint64(episode.index), np.uint64(episode.number))
    world.status = Status.STARTING


@world_phase
def begin_episode(model: Model, scratch: Scratch, world: World) -> None:
    _begin_movers(model, scratch, world)
    for number in range(len(world.agents)):
        _begin_agent(model, scratch, world, number)
        _begin_target(world, number)


@agent_phase
def measure_start(model: Model, scratch: Scratch, world: World, number: int) -> None:
    track_progress(world, number)


@world_phase
def run_world(model: Model, scratch: Scratch, world: World) -> None:
    world.status = Status.RUNNING


@inline
def _begin_movers(model: Model, scratch: Scratch, world: World) -> None:
    """Set the wall margins. A body that never bounces need never look for walls."""
    world.episode.target_command = 0j
    world.targets[0].wall_margin = 0.0 if world.params.target.mover.motion > Motion.STILL else BOUNDLESS
    margins = world.bodies.wall_margin
    for index in range(len(margins)):
        margins[index] = BOUNDLESS
    for group in world.groups:
        if group.mover.motion != Motion.STILL and group.mover.motion != Motion.REPLAY:
            for index in range(group.first, group.first + group.count):
                renew_margin(model, scratch, world.bodies[index], group.mover.motion == Motion.BOUNCE)


@inline
def _begin_agent(model: Model, scratch: Scratch, world: World, number: int) -> None:
    agent, given = world.agents[number], world.given_starts[number]
    agent.start = agent.position
    agent.acceleration = agent.action = agent.old_action = 0j
    agent.turn = agent.swing = agent.bend = 0.0
    agent.discount = 1.0
    agent.is_solid = True
    agent.passed_goal = agent.has_caught = agent.is_caught = agent.has_failed = False
    agent.touching_wall, agent.contacts = False, 0
    agent.is_in_polygon = is_in_polygon(model, scratch, agent.position)
    given.agent.has_position = given.agent.has_heading = given.target.has_position = False
    given.velocity = 0j
    for person in range(world.is_ghost.shape[1]):
        world.is_ghost[number, person] = False
    for age in range(world.delayed_actions.shape[1]):
        world.delayed_actions[number, age] = 0j
    for cell in range(world.visited.shape[1]):
        world.visited[number, cell] = False
    world.stats[number] = scratch.blank_stats
    world.stats[number].seed = world.episode.seed
    world.stats[number].min_clearance = MAX_CLEARANCE


@inline
def _begin_target(world: World, number: int) -> None:
    """An agent that goes through several goals does so at its own pace, so it takes a copy of the shared target."""
    team, shared, own = team_of(world, number), world.targets[0], world.targets[1 + number]
    world.agents[number].target = 0 if team.target == Aim.SHARED and team.task.goals == 1 else 1 + number
    if team.target == Aim.SHARED and team.task.goals > 1:
        own.position, own.velocity, own.radius, own.present = shared.position, 0j, shared.radius, True
