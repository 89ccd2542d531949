"""What an agent knows of its nearest team-mates."""

from steer_gym.sim.data.model import Model
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import World, first_agent_body, team_of
from steer_gym.sim.maths.geometry import norm2
from steer_gym.sim.phases import sensing_phase
from steer_gym.sim.sensing.layout import MAX_SPEED
from steer_gym.sim.sensing.observation import put_vector
from steer_gym.sim.space.neighbours import bodies_near, offer


@sensing_phase
def observe_mates(model: Model, scratch: Scratch, world: World, number: int, out: Array) -> None:
    """The nearest first. Places left over are all zero. Walls hide no team-mate."""
    sensor, agent, bodies, nearest = model.sensor, world.agents[number], world.bodies, scratch.nearest
    team, into_frame = team_of(world, number), agent.frame.conjugate()
    nearest.count = 0
    if sensor.mates == 0:
        return
    for index in bodies_near(scratch, world, agent.position, sensor.mate_range):
        other, distance2 = index - first_agent_body(world), norm2(bodies.position[index] - agent.position)
        if team.first <= other < team.first + team.count and other != number and distance2 <= sensor.mate_range**2:
            offer(nearest, sensor.mates, index, distance2)
    for i in range(sensor.mates):
        offset, velocity = 0j, 0j
        if i < nearest.count:
            offset, velocity = bodies.position[nearest.index[i]] - agent.position, bodies.velocity[nearest.index[i]]
        put_vector(out, sensor.at.mate_offset + i, sensor.mates, offset * into_frame * (1 / sensor.mate_range), 1.0)
        put_vector(out, sensor.at.mate_velocity + i, sensor.mates, velocity * into_frame * sensor.per_speed, MAX_SPEED)
        out[sensor.at.mate_visible + i] = i < nearest.count
