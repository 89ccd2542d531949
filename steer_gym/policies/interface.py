"""What a trained policy expects to see and do, and whether a scenario offers that."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError
from steer_gym.scenario import Scenario
from steer_gym.scenario.teams import full_name
from steer_gym.sim.simulation import layout_of
from steer_gym.steering.memory import Memory

LONGEST_LIST = 8
OWN_BLOCKS = "the task's blocks"
Padding = Literal["zero", "first"]  # what a stack holds for the steps before the episode


def interface_of(scenario: Scenario) -> dict[str, Any]:
    """The settings that give observations and actions their meaning, as plain data."""
    sensor = scenario.sensor
    agent = scenario.agent
    layout = layout_of(scenario)
    own = {name: list(block.shape) for name, block in layout.blocks.items() if block.start >= layout.built_in_size}
    ranges = sensor.ray_ranges.tolist()
    mates = {"sensor.mates": sensor.mates, "sensor.mate_range": sensor.mate_range} if sensor.mates else {}
    route = {"sensor.route_look_ahead": sensor.route_look_ahead} if sensor.route else {}
    return {
        "sensor.frame": sensor.frame,
        "sensor.rays": sensor.rays,
        "sensor.angles": sensor.ray_angles.round(6).tolist(),
        "sensor.range": ranges[0] if len(set(ranges)) == 1 else ranges,
        "sensor.neighbours": sensor.neighbours,
        **mates,
        **route,
        "blocks": list(layout.blocks),
        "agent.vehicle": agent.vehicle,
        "agent.max_speed": agent.max_speed,
        "agent.actions": agent.actions,
        "agent.directions": agent.directions if agent.actions == "discrete" else 0,
    } | ({OWN_BLOCKS: own} if own else {})


def check_interface(expected: dict[str, Any], scenario: Scenario, name: str) -> None:
    interface = interface_of(scenario)
    misfit = f"{name} does not fit {f'the team {scenario.team} in ' * bool(scenario.teams)}{scenario.name}"
    if missing := [block for block in expected.get(OWN_BLOCKS, ()) if block not in interface["blocks"]]:
        raise SteerGymError(
            f"{misfit}: it was trained with a task that observes {', '.join(missing)}. "
            "Use the scenario that holds that task."
        )
    for key, offered in interface.items():
        if expected.get(key, offered) != offered:  # a file is older than any key that it lacks
            raise SteerGymError(
                f"{misfit}: it was trained with {key} = {_brief(expected[key])}, but the scenario has "
                f"{_brief(offered)}. {_advice(key, scenario)}"
            )


def _brief(value: Any) -> str:
    """A long list of numbers, such as the rays' angles, by its ends."""
    is_long = isinstance(value, list) and len(value) > LONGEST_LIST and isinstance(value[0], float)
    return f"[{value[0]:g}, {value[1]:g}, ..., {value[-1]:g}]" if is_long else str(value)


def _advice(key: str, scenario: Scenario) -> str:
    field = full_name("sensor.fov" if key == "sensor.angles" and not scenario.sensor.angles else key, scenario.team)
    change = f"Change {field} to match" if "." in key else "Use the scenario of its training"
    return f"{change}, or train a network for this scenario."


def stack_frames(
    observations: NDArray[np.float32], frames: int, memory: Memory, padding: Padding = "zero"
) -> NDArray[np.float32]:
    """The last observations side by side, oldest first. SB3's VecFrameStack pads with zeros."""
    if frames == 1:
        return observations
    batch, size = observations.shape
    initial = np.zeros((batch, size * frames)) if padding == "zero" else np.tile(observations, frames)
    stack = memory.recall("frames", initial)
    stack[:] = np.concatenate([stack[:, size:], observations], axis=1)
    return stack.astype(np.float32)
