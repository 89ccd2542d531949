"""What changes as worlds run."""

from enum import IntEnum
from typing import Annotated

import numpy as np

from steer_gym.sim.compiler import inline
from steer_gym.sim.data.arrays import Arrays, Columns
from steer_gym.sim.data.humans import Humans
from steer_gym.sim.data.model import Params, Start
from steer_gym.sim.data.records import Array, Int32, Record

MAX_CLEARANCE = 10.0  # metres; keeps the metric finite in an empty world
BOUNDLESS = 1e30  # a wall margin that never runs out


class Outcome(IntEnum):
    RUNNING = 0
    SUCCESS = 1
    COLLISION = 2
    TIMEOUT = 3
    FAILURE = 4  # by the rules of a user's task
    UNPLACED = 5  # no room was found for someone; `EpisodeState.unplaced` says who


class Body(Record):
    """The target, or an obstacle."""

    position: complex
    velocity: complex
    radius: float
    speed: float  # cruising speed; the body never goes faster
    wall_margin: float  # distance that the body can surely go before it meets a wall
    present: bool
    turn_rate: float
    goal: complex
    cursor: Int32  # next waypoint, current sample, or steps left to reach `goal`
    person: Int32


class Agent(Record):
    position: complex
    velocity: complex
    heading: complex
    turn_rate: float  # a unicycle's
    frame: complex  # x axis of the last observation, and so of the next action
    acceleration: complex
    start: complex
    action: complex  # the last one, as the vehicle clamped it
    old_action: complex
    radius: float
    discount: float  # of the next step's reward
    # What the last step brought, for the rules to judge
    old_velocity: complex
    old_heading: complex
    gap: float  # the least, to any wall or obstacle
    progress: float
    touched_target: bool
    is_caught: bool  # by an agent of another team
    passed_goal: bool  # one that is not the last
    touching_wall: bool  # this contact is already counted
    is_in_polygon: bool  # only a hand-placed scene can bring that about
    # Its route
    route_end: complex  # where the target was when the route was planned
    route_left: float
    # What a user's task says
    own_reward: float
    has_succeeded: bool
    has_failed: bool
    given_start: Start
    given_velocity: complex
    given_target_start: Start


class Stream(Record):
    state: Annotated[int, np.uint64]


class EpisodeState(Record):
    model: int  # which of the batch's models this episode takes place in
    clock: float  # seconds into the recording
    # Separate streams, so that nothing that an agent does can change the obstacles' paths.
    obstacle_random: Stream
    target_random: Stream
    target_command: complex  # velocity asked of an external target
    seed: int
    origin: int  # the seed that later episodes' seeds are hashed from
    number: int  # episodes since that seed
    unplaced: int  # a group's index, -1 for the agents and the target, or -2 - t for team t


class Info(Record):
    """What the envs report after each step. docs/environments.md defines the fields."""

    seed: int
    steps: int
    obstacle_collisions: int
    wall_collisions: int
    near_miss_steps: int
    cells_visited: int
    reward_success: float
    reward_collision: float
    reward_progress: float
    reward_time: float
    reward_proximity: float
    reward_effort: float
    time: float
    path_length: float
    target_distance: float
    min_clearance: float
    impact_speed: float
    effort: float
    jerk: float
    turning: float
    is_success: bool
    collided: bool


class StepResult(Info):
    """All that a step returns, but for the observation."""

    terminated: bool
    truncated: bool
    reward: float


class EpisodeStats(StepResult):
    """An agent's last step, and the running sums that become its episode's metrics."""

    outcome: int
    reward_failure: float  # reported only where a user's task can fail
    total_reward: float
    discounted_reward: float
    discounted_proximity: float
    target_distance_sum: float
    goals_passed: int
    agent_collisions: int
    intercept_time: float  # 0 until the target could have been reached
    intercept_path: float
    collision_position: complex  # of the agent, after the latest one


INFO_KEYS = tuple(Info.fields)
REWARD_TERMS = tuple(key.removeprefix("reward_") for key in INFO_KEYS if key.startswith("reward_"))


class World(Arrays):
    """One world, as a kernel sees it. In Python each array has one more axis, the first, over the batch's worlds.

    The batch has a row for each agent: row = world * agents + agent. Each team has a World of its own, and all of
    those share their `episode` and their `obstacles`.
    """

    params: Params
    groups: Array  # (groups,) GroupParams
    drawn: Array  # (draws,) the values of the randomised fields
    episode: EpisodeState
    targets: Columns  # (agents,) Body
    obstacles: Columns  # (obstacles,) Body, padded to whole lanes with absent ones. With teams, see `first_body`
    crowd_velocities: Array  # (obstacles,) complex: what ORCA has chosen for the coming step
    humans: Humans
    agents: Array  # (agents,) Agent
    stats: Array  # (agents,) EpisodeStats
    actions: Array  # (agents,) complex
    delayed_actions: Array  # (agents, steps) complex: the latest ones, the newest first
    route_lengths: Array  # (agents, nodes) float32 metres from each node of the floor to the target
    route_directions: Array  # (agents, nodes) uint8
    visited: Array  # (agents, cells) bool
    touching: Array  # (agents, obstacles) bool: this contact is already counted
    is_ghost: Array  # (agents, obstacles) bool: appeared on top of the agent, and is not solid until they part


@inline
def is_running(world: World) -> bool:
    """A world runs until every agent's episode has ended."""
    for stats in world.stats:
        if stats.outcome == Outcome.RUNNING:
            return True
    return False


@inline
def first_body(world: World) -> int:
    """Where the obstacles end. With teams, every agent's body follows them, so that all who look can see it."""
    return world.touching.shape[1]


@inline
def show_own_body(world: World, number: int, is_shown: bool) -> bool:
    """An agent hides its body while it looks round. Returns whether the body was there before."""
    if world.params.team.count == 0:
        return False
    body = world.obstacles[first_body(world) + world.params.team.first + number]
    was_shown = body.present
    body.present = is_shown
    return was_shown
