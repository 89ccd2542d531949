"""The observation that the simulator would give, from what the caller knows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError
from steer_gym.scenario import Scenario
from steer_gym.sim.data.records import Array
from steer_gym.sim.sensing.layout import ObservationLayout

Blocks = dict[str, Array]  # by name, in real units, with a row for each agent; a vector is x + yj


class Agents(NamedTuple):
    """(n,) arrays. Vectors are x + yj in one fixed frame, and offsets start at the agent."""

    position: Array
    velocity: Array
    heading: Array
    target_offset: Array
    target_velocity: Array
    route_offset: Array
    age: Array  # seconds since each began

    def take(self, rows: Array) -> "Agents":
        return Agents(*(field[rows] for field in self))


def direction_of(vectors: Array, otherwise: Array | complex, shortest: float = 1e-12) -> Array:
    lengths = np.abs(vectors)
    return np.where(lengths > shortest, vectors / np.maximum(lengths, 1e-300), otherwise)


def heading_of(scenario: Scenario, velocity: Array, last: Array) -> Array:
    """A vehicle with no heading of its own faces the way that it moves."""
    if scenario.agent.vehicle == "unicycle":
        return last
    return direction_of(velocity, last, max(scenario.agent.hold_speed, 1e-12))


def frame_of(layout: ObservationLayout, agents: Agents) -> Array:
    """(n,) the observation's x axis."""
    if layout.frame == "target":
        return direction_of(agents.target_offset, agents.heading)
    return agents.heading if layout.frame == "heading" else np.ones_like(agents.heading)


def time_allowed(scenario: Scenario) -> float:
    """Seconds on the clock at the start."""
    step, steps = scenario.world.step, scenario.max_steps
    if scenario.task.goal == "survive":
        steps = min(steps, scenario.world.steps_in(scenario.task.duration))
    return steps * step


def state_blocks(scenario: Scenario, agents: Agents, frame: Array, sees_target: Array) -> Blocks:
    """Every block that needs no rays and no neighbours, whether the layout has it or not."""
    into_frame, look_ahead = frame.conjugate(), scenario.sensor.route_look_ahead
    return {
        "velocity": agents.velocity * into_frame,
        "heading": agents.heading * into_frame,
        "position": agents.position,
        "orientation": frame,
        "target_direction": direction_of(agents.target_offset, frame) * into_frame * sees_target,
        "target_distance": np.abs(agents.target_offset) * sees_target,
        "target_velocity": agents.target_velocity * into_frame * sees_target,
        "target_visible": sees_target,
        "time_left": time_allowed(scenario) - agents.age,
        "route_point": agents.route_offset * into_frame / np.maximum(np.abs(agents.route_offset) / look_ahead, 1),
    }


def pack(layout: ObservationLayout, blocks: Blocks) -> NDArray[np.float32]:
    """(n, size) observations: the reverse of `layout.unpack`."""
    count = len(blocks["velocity"])
    observations = np.empty((count, layout.size), np.float32)
    low, high = np.empty((2, layout.size), np.float32)
    for name, block in layout.blocks.items():
        if name not in blocks:
            raise SteerGymError(f"The policy observes {name}, which a controller cannot work out.")
        values = blocks[name]
        values = values.transpose(0, *range(values.ndim - 1, 0, -1)).reshape(count, -1)  # each row is column-major
        if values.dtype.kind == "c":
            values = np.concatenate([values.real, values.imag], axis=1)
        np.divide(values, block.scale, out=observations[:, block.start : block.stop])
        low[block.start : block.stop] = block.low
        high[block.start : block.stop] = block.high
    return np.minimum(np.maximum(observations, low, out=observations), high, out=observations)
