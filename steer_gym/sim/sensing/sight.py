"""Whether an agent sees its target."""

import math

from steer_gym.sim.compiler import kernel
from steer_gym.sim.data.model import Model
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import World, first_agent_body, target_of, team_of
from steer_gym.sim.maths.geometry import closest_approach, dot, length, norm2
from steer_gym.sim.space.walls import is_blocked


@kernel
def sees_target(model: Model, scratch: Scratch, world: World, number: int) -> bool:
    """Sight goes from centre to centre. Other agents hide nothing, and nor does a disc that holds the target."""
    team, agent, target = team_of(world, number), world.agents[number], target_of(world, number)
    offset, sensor, bodies = target.position - agent.position, team.sensor, world.bodies
    if not target.present or length(offset) > sensor.sight:
        return False
    ahead = dot(offset, agent.heading * team.agent.mount_axis)
    if sensor.sight_angle < 2 * math.pi and ahead < length(offset) * math.cos(sensor.sight_angle / 2):
        return False
    for index in range(0 if sensor.sees_past_obstacles else first_agent_body(world)):
        start, radius2 = agent.position - bodies.position[index], bodies.radius[index] ** 2
        if bodies.present[index] and norm2(closest_approach(start, offset)) < radius2 < norm2(start + offset):
            return False
    return not is_blocked(model, scratch, agent.position, target.position)
