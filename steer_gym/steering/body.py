"""What a policy knows of its own body, and how that body moves in free space."""

import numpy as np
from numpy.typing import ArrayLike

from steer_gym.scenario import Scenario
from steer_gym.scenario.sections import AgentSettings
from steer_gym.sim.building.params import agent_params
from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.model import AgentParams
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.motion.vehicles import command_of, face_motion, take_action

REACTION_TIME = 0.1  # seconds; with shorter steps, behaviours still act on this time scale


class OwnBody(AgentParams):
    """One agent's limits in its present episode, with its step and its sensor's noise."""

    fields = {"dt": float, "noise": float} | AgentParams.fields  # first, or Numba warns that this is a subtype
    dt: float
    noise: float


class Kinematics(Record):
    position: complex
    velocity: complex
    heading: complex
    turn_rate: float


# The fields of OwnBody that a policy plans with, by their names in a scenario
FIELDS = {f"agent.{name}": name for name in AgentParams.fields if name != "clearance"}
FIELDS |= {"world.step": "dt", "sensor.noise": "noise"}


def body_of(agent: AgentSettings, dt: float, noise: float = 0.0) -> Array:
    """(1,) OwnBody."""
    return _joined(agent_params(agent).reshape(1), dt, noise)


def drawn_bodies(params: Array) -> Array:
    """(rows,) OwnBody, from the simulator's (rows,) TeamParams."""
    return _joined(params["agent"], params["dt"], params["sensor"]["noise"])


def _joined(agents: Array, dt: ArrayLike, noise: ArrayLike) -> Array:
    bodies = OwnBody.zeros(len(agents))
    bodies[list(AgentParams.fields)] = agents
    bodies["dt"], bodies["noise"] = dt, noise
    return bodies


def drawn_ranges(scenario: Scenario) -> dict[str, tuple[float, float]]:
    """The ranges in `[randomize]` that concern the body of the team in play, by the names of OwnBody's fields."""
    own = {name.removeprefix(f"teams.{scenario.team}."): ends for name, ends in scenario.randomize.items()}
    return {FIELDS[name]: ends for name, ends in own.items() if name in FIELDS}


def settled(scenario: Scenario) -> tuple[AgentSettings, float, float]:
    """The agent, the step and the noise as they are set, or as they are drawn from a range of one value."""
    values = {name: float(low) for name, (low, high) in drawn_ranges(scenario).items() if low == high}
    dt, noise = values.pop("dt", scenario.world.step), values.pop("noise", scenario.sensor.noise)
    return scenario.agent.model_copy(update=values), dt, noise


def commands_of(body: Array, velocities: Array, actions: Array) -> Array:
    """(n,) what each clamped action asks of the (1,) body: a velocity, or on wheels, speed + j * turn rate."""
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
    take_action(body, dt, motion, action)
    face_motion(body, motion)
    motion.position += motion.velocity * dt
