"""The agents as bodies, which rays hit and other agents run into."""

from steer_gym.sim.compiler import inline
from steer_gym.sim.data.model import Model
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import EpisodeStats, World, first_agent_body, is_playing, team_of
from steer_gym.sim.maths.geometry import length
from steer_gym.sim.motion.shapes import straightened
from steer_gym.sim.phases import world_phase
from steer_gym.sim.space.neighbours import fill_grid


@world_phase
def retire_finished(model: Model, scratch: Scratch, world: World) -> None:
    """Only now, so that the last observations of a step show everyone who took it."""
    for number in range(len(world.agents)):
        team, agent, stats = team_of(world, number), world.agents[number], world.stats[number]
        if not is_playing(world, number):
            _clear_rewards(stats)
            agent.velocity, agent.swing, agent.bend = 0j, 0.0, 0.0
            agent.has_caught = False
            agent.is_solid = team.stays and not agent.is_caught
            world.bodies.present[first_agent_body(world) + number] = agent.is_solid


@inline
def _clear_rewards(stats: EpisodeStats) -> None:
    stats.reward = stats.reward_success = stats.reward_collision = stats.reward_failure = 0.0
    stats.reward_progress = stats.reward_time = stats.reward_proximity = stats.reward_effort = stats.cost = 0.0


@world_phase
def sweep_agents(model: Model, scratch: Scratch, world: World) -> None:
    """Put the paths that the agents mean to take, made straight, beside the obstacles' ways."""
    sweeps = scratch.sweeps
    for number in range(len(world.agents)):
        team, agent, sweep = team_of(world, number), world.agents[number], sweeps[first_agent_body(world) + number]
        sweep.start, sweep.travel, sweep.bounces = (
            agent.position,
            straightened(agent, agent.velocity * team.dt, True)[0],
            0,
        )
        fastest = team.agent.max_speed if team.task.slides else 0.0  # a push may speed it up
        sweep.reach = agent.radius + max(length(agent.velocity), fastest) * team.dt
    if world.params.is_crowded:
        fill_grid(scratch, sweeps.start, sweeps.reach, world.bodies.present)


@world_phase
def show_agents(model: Model, scratch: Scratch, world: World) -> None:
    for number in range(len(world.agents)):
        agent, body = world.agents[number], world.bodies[first_agent_body(world) + number]
        body.position, body.velocity, body.radius = agent.position, agent.velocity, agent.radius
        body.present = agent.is_solid
