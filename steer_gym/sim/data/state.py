"""What changes as worlds run."""

from enum import IntEnum
from typing import Annotated, Any

import numpy as np

from steer_gym.sim.compiler import inline
from steer_gym.sim.data.arrays import Arrays, Columns
from steer_gym.sim.data.humans import Humans
from steer_gym.sim.data.model import Params, Start, TeamParams
from steer_gym.sim.data.records import Array, Int32, Record

MAX_CLEARANCE = 10.0  # metres; keeps the metric finite in an empty world
NOWHERE = 1e30 + 0j
BOUNDLESS = 1e30  # a wall margin that never runs out


class Outcome(IntEnum):
    RUNNING = 0
    SUCCESS = 1
    COLLISION = 2
    TIMEOUT = 3
    FAILURE = 4  # by the rules of a user's task


class Status(IntEnum):
    """Of a world. It says which phases apply to it."""

    ENDED = 0
    STARTING = 1
    RUNNING = 2
    UNPLACED = 3  # no room was found for someone; `EpisodeState.unplaced` says who


class Body(Record):
    """A target, an obstacle, or an agent as the others see it."""

    position: complex
    velocity: complex
    radius: float
    speed: float  # cruising speed; the body never goes faster
    wall_margin: float  # distance that the body can surely go before it meets a wall
    present: bool
    turn_rate: float  # a wanderer's
    waypoint: Int32  # the next of its loop
    # A walker's
    goal: complex
    place: Int32  # the goal's number among the floor's places
    ahead: complex  # the point of the way there that it is making for
    steps_ahead: Int32  # until it looks for the next such point
    patience: Int32  # steps until it gives up its goal
    listed_at: complex  # where `World.walls_nearby` was last filled for it
    walls_nearby: Int32  # how many that lists, or -1 if it must be filled again
    # A recorded person's
    person: Int32
    sample: Int32


class Agent(Record):
    team: int
    model: int  # which of the batch's models is its team's in this episode
    target: int  # which of the world's targets is its own
    position: complex
    velocity: complex
    heading: complex
    turn: float  # see `motion.vehicles`
    swing: float  # radians by which its heading turns in this step
    bend: float  # radians by which its velocity does: the same, until it slides
    frame: complex  # x axis of the last observation, and so of the next action
    acceleration: complex
    start: complex
    action: complex  # the last one, as the vehicle clamped it
    old_action: complex
    radius: float  # of its disc, or of the one that holds its outline
    has_outline: bool
    discount: float  # of the next step's reward
    is_solid: bool  # until it has finished and left
    skips_observing: bool
    is_in_polygon: bool  # only a hand-placed scene can bring that about
    touching_wall: bool  # this contact is already counted
    contacts: Int32  # how many bodies `World.touching` lists for it
    # What the last step brought, for the rules to judge
    old_velocity: complex
    old_heading: complex
    stop: float  # the fraction of the step at which another agent stopped it, or 1
    gap: float  # the least, to any wall, obstacle or other agent
    progress: float
    touched_target: bool
    is_at_target: bool  # within the task's tolerance, with no wall between
    has_caught: bool  # an agent of another team
    is_caught: bool
    passed_goal: bool  # one that is not the last
    # What a user's task says
    has_succeeded: bool
    has_failed: bool
    own_reward: float
    has_own_cost: bool
    own_cost: float
    # Its route
    route_point: complex  # the farthest that it can go straight to
    looked_from: complex  # where it was when that point was found, or NOWHERE if it must be found anew
    last_seen: complex  # the target's place, as far as the agent knows it
    has_seen: bool  # until then, `last_seen` is where the target began, and the route is not shown
    route_end: complex  # `last_seen` when the route was planned
    route_left: float


class GivenStart(Record):
    """What a user's task says of an agent's start. It outranks the scenario."""

    agent: Start
    velocity: complex
    target: Start


class Stream(Record):
    state: Annotated[int, np.uint64]


class EpisodeState(Record):
    model: int  # which of the batch's models the target and the obstacles move in
    clock: float  # seconds into the recording
    # Separate streams, so that nothing that an agent does can change the obstacles' paths.
    obstacle_random: Stream
    target_random: Stream
    target_command: complex  # velocity asked of an external target
    target_touched_at: float  # the fraction of the last step at which an agent first met the shared target
    index: int  # of the world in its batch
    seed: int
    origin: int  # the seed that later episodes' seeds are hashed from
    number: int  # episodes since that seed
    is_cramped: bool  # no places were found that leave an outline or a car room to turn
    unplaced: int  # a group's index, or -1 - t for team t and its targets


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
    cost: float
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
    total_cost: float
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

    The agents of all teams lie along one axis, team after team. Kernels know an agent by its `number` there.
    """

    status: Any  # a Status
    params: Params
    teams: Array  # (teams,) TeamParams
    groups: Array  # (groups,) GroupParams
    drawn: Array  # (draws,) the values of the randomised fields
    episode: EpisodeState
    targets: Columns  # (1 + agents,) Body: the shared target, and then a place for each agent's own
    bodies: Columns  # Body: the obstacles and then, if there are several, the agents. See `first_agent_body`
    crowd_velocities: Array  # (obstacles,) complex: what ORCA has chosen for the coming step
    walls_nearby: Array  # (obstacles, walls) uint32: those that each walker may soon have to mind
    humans: Humans
    agents: Array  # (agents,) Agent
    given_starts: Array  # (agents,) GivenStart
    stats: Array  # (agents,) EpisodeStats
    actions: Array  # (agents,) complex
    delayed_actions: Array  # (agents, steps) complex: the latest ones, the newest first
    route_lengths: Array  # (agents, nodes) float32 metres from each node of the floor to the target
    route_directions: Array  # (agents, nodes) uint8
    visited: Array  # (agents, cells) bool
    touching: Array  # (agents, contacts) int32: the bodies whose contacts are already counted
    is_ghost: Array  # (agents, recorded people) bool: appeared on top of the agent, and is not solid until they part


@inline
def team_of(world: World, number: int) -> TeamParams:
    return world.teams[world.agents[number].team]


@inline
def target_of(world: World, number: int) -> Body:
    return world.targets[world.agents[number].target]


@inline
def half_width_of(world: World, number: int) -> float:
    """A hand-placed disc may have a radius of its own."""
    agent = world.agents[number]
    return team_of(world, number).agent.half_width if agent.has_outline else agent.radius


@inline
def is_playing(world: World, number: int) -> bool:
    return world.stats[number].outcome == Outcome.RUNNING


@inline
def first_agent_body(world: World) -> int:
    """Where the obstacles end. They are padded to whole lanes with absent ones, and so are the agents after them."""
    return len(world.crowd_velocities)


@inline
def show_own_body(world: World, number: int, is_shown: bool) -> None:
    """An agent hides its body while it looks round."""
    if len(world.agents) > 1:
        world.bodies.present[first_agent_body(world) + number] = is_shown and world.agents[number].is_solid
