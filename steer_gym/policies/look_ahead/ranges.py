"""What the one network for any robot has been trained across, and whether a scenario lies within that."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from steer_gym.scenario import Scenario

GOALS = ("reach", "arrive", "catch")
VIEW_AHEAD = 60.0  # degrees to each side


def misfit(ranges: Mapping[str, Sequence[float]], scenario: Scenario) -> str:
    """What the network was trained for and the scenario lacks, or nothing."""
    sensor, is_all_round = scenario.sensor, scenario.drawn({}).sensor.fov == 360
    needs = {
        "a target to reach or catch": scenario.has_target and scenario.task.goal in GOALS,
        'sensor.sight = "always"': sensor.sight == "always",
        'agent.actions = "continuous"': scenario.agent.actions == "continuous",
        "rays of one length that are evenly spaced": not sensor.angles and len(set(sensor.ray_ranges)) <= 1,
        'sensor.frame = "heading" unless the rays go all round': is_all_round or sensor.frame == "heading",
    }
    if lacking := [need for need, is_met in needs.items() if not is_met]:
        return lacking[0]
    for each in (scenario.drawn({}), scenario.largest):
        for name, value in _measures(each).items():
            low, high = ranges.get(name, (value, value))
            if not low * (1 - 1e-6) <= value <= high * (1 + 1e-6):
                span = f"from {low:g} to {high:g}" if high < 1e6 else f"of {low:g} or more"
                return f"{name} {span}, but the scenario has {value:g}"
        if not is_all_round and abs(math.remainder(each.sensor.mount.yaw, 360)) + VIEW_AHEAD > each.sensor.fov / 2:
            return f"a scanner that sees {VIEW_AHEAD:g}° to each side of straight ahead"
    return ""


def _measures(scenario: Scenario) -> dict[str, float]:
    agent, sensor = scenario.agent, scenario.sensor
    corners = agent.corners if agent.has_outline else np.array([-1 - 1j, 1 + 1j]) * agent.radius
    fields = {f"agent.{name}": getattr(agent, name) for name in ("max_speed", "delay", "lag")}
    fields |= {"a body's length": np.ptp(corners.real), "a body's width": np.ptp(corners.imag)}
    if agent.vehicle != "velocity":
        fields |= {"agent.max_acceleration": agent.max_acceleration, "agent.max_braking": agent.max_braking}
    if agent.vehicle == "unicycle":
        fields |= {f"agent.{name}": getattr(agent, name) for name in ("max_turn_rate", "max_turn_acceleration")}
    if agent.vehicle == "car":
        fields["a car's turning radius"] = agent.wheelbase / math.tan(math.radians(agent.max_steering_angle))
    fields |= {f"sensor.{name}": getattr(sensor, name) for name in ("rays", "fov", "noise")}
    fields |= {"sensor.range": sensor.ray_ranges.max(initial=0), "world.step": scenario.world.step}
    return {name: float(value) for name, value in fields.items() if not isinstance(value, str)}
