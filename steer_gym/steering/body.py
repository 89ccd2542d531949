"""What a policy knows of its own body, and how that body moves in free space."""

import numpy as np

from steer_gym.scenario import Scenario
from steer_gym.sim.building.params import own_params
from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.model import AgentParams, SensorParams
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.motion.vehicles import command_of, face_motion, take_action

REACTION_TIME = 0.1  # seconds; with shorter steps, behaviours still act on this time scale
PLANNED_WITH = "agent.", "world.step", "sensor.noise", "sensor.range", "sensor.fov", "sensor.mount."


class OwnBody(AgentParams):
    """One agent's size and limits in its present episode, with its step and its scanner."""

    fields = {"dt": float} | SensorParams.fields | AgentParams.fields  # in this order, or Numba warns of a subtype
    dt: float
    noise: float
    range: float
    fov: float


class Kinematics(Record):
    position: complex
    velocity: complex
    heading: complex
    turn: float  # see `sim.motion.vehicles`


def body_of(scenario: Scenario) -> Array:
    """(1,) OwnBody, as the scenario sets it or draws it from ranges of one value."""
    return drawn_bodies(own_params(scenario))


def drawn_bodies(params: Array) -> Array:
    """(rows,) OwnBody, from the simulator's (rows,) TeamParams."""
    bodies = OwnBody.zeros(len(params))
    bodies["dt"] = params["dt"]
    bodies[list(SensorParams.fields)], bodies[list(AgentParams.fields)] = params["sensor"], params["agent"]
    return bodies


def drawn_ranges(scenario: Scenario) -> dict[str, tuple[float, float]]:
    """The ranges in `[randomize]` that a policy plans with, for the team in play."""
    ranges = scenario.own_ranges.items()
    return {name: ends for name, ends in ranges if name.startswith(PLANNED_WITH) and name != "agent.clearance"}


def commands_of(body: Array, velocities: Array, actions: Array) -> Array:
    """(n,) what each clamped action asks of the (1,) body: a velocity, or on wheels, speed + j * turn."""
    commands = np.array(actions, complex)
    _ask(body, np.array(velocities, complex), commands)
    return commands


@entry
def _ask(body: Array, velocities: Array, actions: Array) -> None:
    for row in range(len(actions)):
        actions[row] = command_of(body[0], velocities[row], actions[row], body[0].dt)


@kernel
def drive_freely(body: OwnBody, motion: Kinematics, action: complex, dt: float) -> None:
    """The simulator's step, where nothing is in the way."""
    motion.position += take_action(body, dt, motion, action)
    face_motion(body, motion)
