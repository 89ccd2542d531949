"""Handing each agent's action to its vehicle."""

from steer_gym.sim.data.model import Model
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import World, team_of
from steer_gym.sim.motion.contacts import PARTED
from steer_gym.sim.motion.vehicles import delayed, drive
from steer_gym.sim.phases import agent_phase


@agent_phase
def drive_agent(model: Model, scratch: Scratch, world: World, number: int) -> None:
    """Begin the agent's step, and set the way that it means to take."""
    team, agent, stats = team_of(world, number), world.agents[number], world.stats[number]
    stats.steps += 1
    stats.time = stats.steps * team.dt
    stats.collided = False
    agent.old_velocity = agent.velocity
    agent.old_heading = agent.heading
    agent.old_action = agent.action
    agent.stop = 1.0
    # Wider gaps than this matter neither to the reward nor to a metric, so they are not measured.
    agent.gap = max(stats.min_clearance, team.task.near_miss, team.reward.proximity_range, 2 * PARTED)
    action = world.actions[number]
    if world.delayed_actions.shape[1] > 0:
        action = delayed(team.agent, team.dt, agent, world.delayed_actions[number], action)
    drive(team.agent, team.dt, agent, action)
