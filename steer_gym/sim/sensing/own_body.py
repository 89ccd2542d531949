"""What an agent may observe of itself: its size and limits, and the actions that have yet to take effect."""

import numpy as np

from steer_gym.sim.compiler import formula
from steer_gym.sim.data.model import Model, TeamParams
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import World, team_of
from steer_gym.sim.maths.formulas import split_delay
from steer_gym.sim.maths.geometry import clip
from steer_gym.sim.motion.vehicles import turned
from steer_gym.sim.phases import sensing_phase
from steer_gym.sim.sensing.layout import MAX_BODY, OWN_BODY
from steer_gym.sim.sensing.observation import put_vector

_SCALES = np.array([*OWN_BODY.values()])


@sensing_phase
def observe_body(model: Model, scratch: Scratch, world: World, number: int, out: Array) -> None:
    sensor, team, into_frame = model.sensor, team_of(world, number), world.agents[number].frame.conjugate()
    steps, share = split_delay(team.agent.delay, world.params.dt)
    for age in range(sensor.waiting):
        action = world.delayed_actions[number, age] if age < steps + (share > 0) else 0j
        put_vector(out, sensor.at.waiting_actions + age, sensor.waiting, turned(team.agent, action, into_frame), 1.0)
    if sensor.at.own_body >= 0:
        for place, value in enumerate(body_numbers(team)):
            out[sensor.at.own_body + place] = clip(value / _SCALES[place], -MAX_BODY, MAX_BODY)


@formula
def body_numbers(team: TeamParams) -> tuple[float, ...]:
    """In the order of `OWN_BODY`."""
    body, sensor = team.agent, team.sensor
    size = body.high.real, -body.low.real, body.high.imag, -body.low.imag, body.radius
    speeds = body.max_speed, min(body.max_reverse_speed, body.max_speed), body.max_acceleration, body.max_braking
    turning = body.max_turn_rate, body.max_turn_rate / body.max_turn_acceleration, body.turning_radius
    scanner = body.mount.real, body.mount.imag, body.mount_yaw, sensor.range, sensor.fov
    return size + speeds + turning + (body.delay, body.lag) + scanner
