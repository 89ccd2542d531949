"""The running sums behind an episode's metrics. docs/evaluation.md defines the metrics."""

from steer_gym.sim.compiler import entry, inline
from steer_gym.sim.data.arrays import ArraysList
from steer_gym.sim.data.model import Goal, Model
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import MAX_CLEARANCE, Agent, EpisodeStats, World, show_own_body, target_of, team_of
from steer_gym.sim.episode.rules import track_progress
from steer_gym.sim.maths.geometry import angle_between, length, norm2
from steer_gym.sim.maths.simd import part
from steer_gym.sim.motion.shapes import gap_to_body, gap_to_walls
from steer_gym.sim.motion.vehicles import face_motion
from steer_gym.sim.phases import agent_phase
from steer_gym.sim.space.neighbours import list_discs
from steer_gym.sim.space.walls import is_blocked


@agent_phase
def measure(model: Model, scratch: Scratch, world: World, number: int) -> None:
    team, agent, stats = team_of(world, number), world.agents[number], world.stats[number]
    face_motion(team.agent, agent)
    track_progress(world, number)
    is_near = stats.target_distance < team.task.tolerance and target_of(world, number).present
    agent.is_at_target = is_near and not is_blocked(model, scratch, agent.position, target_of(world, number).position)
    _measure_motion(team.dt, agent, stats)
    _measure_chase(world, number)


@inline
def _measure_motion(dt: float, agent: Agent, stats: EpisodeStats) -> None:
    acceleration = (agent.velocity - agent.old_velocity) * (1 / dt)
    stats.jerk += length(acceleration - agent.acceleration)
    agent.acceleration = acceleration
    stats.effort += norm2(agent.action) * dt
    stats.turning += angle_between(agent.old_heading, agent.heading)


@inline
def _measure_chase(world: World, number: int) -> None:
    team, agent = team_of(world, number), world.agents[number]
    stats, target = world.stats[number], target_of(world, number)
    stats.min_clearance = min(stats.min_clearance, agent.gap)
    stats.near_miss_steps += (agent.gap > 0) & (agent.gap < team.task.near_miss)
    stats.target_distance_sum += stats.target_distance
    if stats.intercept_time == 0 and target.present:
        # The first step at which a straight dash at top speed could have been there.
        reach = agent.radius + target.radius if team.task.goal == Goal.CATCH else team.task.tolerance
        path = length(target.position - agent.start) - reach
        if path <= team.agent.max_speed * stats.time + 1e-9:
            stats.intercept_time = stats.time
            stats.intercept_path = max(path, 0.0)


@entry
def measure_clearances(models: ArraysList, worlds: World, scratch: Scratch, first: int, out: Array) -> None:
    """(worlds, agents) gaps to the nearest body or wall, from agent `first` on. A step measures only small gaps."""
    for index in range(len(out)):
        world = worlds[index]
        model, bodies = models[world.episode.model], world.bodies
        for number in range(first, first + out.shape[1]):
            agent, gap = world.agents[number], MAX_CLEARANCE
            show_own_body(world, number, False)
            count = list_discs(
                scratch, bodies.position, bodies.radius, bodies.present, agent.position, gap + agent.radius, 0,
                len(bodies.radius), False,
            )  # fmt: skip
            show_own_body(world, number, True)
            for other in part(scratch.near_bodies, 0, count):
                gap = min(gap, gap_to_body(world, number, other, bodies.position[other]))
            out[index, number - first] = max(gap_to_walls(model, scratch, world, number, max(gap, 0.0)), 0.0)
