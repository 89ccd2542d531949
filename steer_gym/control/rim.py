"""Where a scanner's beams leave the robot's body. `learning/onnx_graph/scans.py` works out the same."""

import cmath
from typing import Any

import numpy as np

from steer_gym.scenario.outline import outward_normals
from steer_gym.scenario.sections import AgentSettings
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.steering.vectors import Floats

LEAST_RANGE = 0.02  # metres; no lidar measures less, and Hokuyo's drivers send their error codes below it


class Rim:
    """Angles are the scanner's own, and vectors are x + yj in the robot's frame. The body grows to hold the mount."""

    def __init__(self, agent: AgentSettings, layout: ObservationLayout) -> None:
        self.mount, self.axis = complex(*layout.mount[:2]), cmath.exp(1j * layout.mount[2])
        self.radius = max(agent.radius, abs(self.mount) + LEAST_RANGE)  # of a disc
        self.normals = outward_normals(agent.corners)  # of an outline's sides
        self.heights = np.maximum(((agent.corners - self.mount) / self.normals).real, LEAST_RANGE)  # above the mount

    def distances(self, angles: Floats) -> Any:
        """The metres that each beam runs inside the body, or one number for all."""
        if len(self.normals):
            outwards = np.cos(angles - np.angle(self.normals / self.axis)[:, None])  # (sides, beams)
            return (self.heights[:, None] / np.maximum(outwards, 1e-12)).min(axis=0)
        along = (self.mount / self.axis * np.exp(-1j * angles)).real if self.mount else 0.0
        return np.sqrt(along**2 + self.radius**2 - abs(self.mount) ** 2) - along
