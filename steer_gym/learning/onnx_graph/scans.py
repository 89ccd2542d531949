"""`control/scans.py` as nodes. A graph cannot sort, so beams are compared with directions by their dot products."""

import math

import numpy as np

from steer_gym.control import scans
from steer_gym.control.rim import LEAST_RANGE, Rim
from steer_gym.control.scans import MILLIMETRES, SLACK, TURN, WIDEST_SPACING, sectors_of
from steer_gym.learning.onnx_graph.graph import Graph, Tensor, Vector
from steer_gym.learning.onnx_graph.vehicles import constant
from steer_gym.sim.sensing.layout import ObservationLayout

MEANING = "m; inf for no return, -inf for too close, and NaN or 0 for an invalid reading"
LOWEST = float(np.finfo(np.float32).min)  # only -inf is lower
FAR = 1e30  # metres; it stands for no return
BEYOND = 1e4  # metres; no body needs so far to brake, and its square is still a float32


class ScanNodes:
    """The inputs `ranges` and `angles`. Results have a row for each of the batch. Vectors are the robot's."""

    def __init__(self, graph: Graph, layout: ObservationLayout, rim: Rim) -> None:
        self._layout, self._axis = layout, constant(rim.axis)
        self._ranges = graph.input("ranges", ("batch", "beams"), MEANING)
        self._angles = graph.input("angles", ("beams",), "radians, anticlockwise from the scanner's x axis").reshape(
            1, -1
        )
        self._directions = Vector.at_angle(self._angles)
        self._beams = (self._angles * 0.0 + 1.0).total()
        cover = graph.add("Div", np.pi, self._beams).clip(scans.LEAST_COVER, WIDEST_SPACING)
        self._cover = cover + 10 * SLACK
        self._is_valid = (self._ranges > LEAST_RANGE * (1 - 1e-6)) | (self._ranges < LOWEST)
        self._mount, inside = constant(rim.mount), _inside(rim, self._directions.out_of(self._axis))
        self.distances = self._is_valid.choose(self._ranges, FAR).apply("Max", inside).apply("Min", FAR)
        self._gaps = self.distances - inside

    def is_refused(self) -> Tensor:
        """Whether `ScanReader.read` would raise an error."""
        ranges, angles = self._ranges, self._angles
        is_far = (ranges > MILLIMETRES[0]) & (ranges < MILLIMETRES[1])
        is_near = self._is_valid & (ranges > 0.0) & ~(ranges > MILLIMETRES[0])
        is_negative = ((ranges < 0.0) & ~self._is_valid).any()
        are_degrees = (~(angles.apply("Abs") < 2 * TURN + SLACK)).any() | (angles.most() - angles.least() > 1.05 * TURN)
        sides = np.maximum(*sectors_of(self._layout)) + 10 * SLACK
        widest = self._cover.apply("Min", WIDEST_SPACING / 2 + 10 * SLACK).apply("Max", sides)
        along = _along(self._directions, self._layout.ray_angles)
        is_narrow = (along.most(axis=2) < widest.apply("Cos")).any()
        return (is_far.count() > is_near.count()) | is_negative | are_degrees | is_narrow

    def valid_share(self) -> Tensor:
        return self._is_valid.count() / self._beams

    def clear_share(self) -> Tensor:
        return (self._is_valid & (self._gaps > 0.0)).count() / self._beams

    def sees(self, direction: Vector, cone: np.ndarray, widest: float) -> Tensor:
        """Whether a valid beam covers each of the `cone`'s angles from a unit vector, up to the scanner's `widest`."""
        along = self._is_valid.reshape(0, 1, -1).choose(
            _along(self._directions.into(direction.into(self._axis)), cone), -1.0
        )
        is_needed = direction.into(self._axis).dot(constant(np.exp(-1j * cone))) > math.cos(widest) - SLACK
        return ~((along.most(axis=2) < self._cover.apply("Cos")) & is_needed).any()

    def least_gap(self, direction: Vector, side: float) -> Tensor:
        """Within `side` radians of a unit vector."""
        return (self._directions.dot(direction.into(self._axis)) > math.cos(side)).choose(self._gaps, FAR).least()

    def points(self) -> Vector:
        """Where each beam ends. A miss shows no more than the policy's range, and an invalid beam is out of reach."""
        ends = (self.distances < FAR / 2).choose(self.distances.apply("Min", BEYOND), self._layout.ray_ranges.max())
        return self._directions.out_of(self._axis) * self._is_valid.choose(ends, BEYOND) + self._mount

    def beams_of_rays(self, frame: Vector) -> Tensor:
        """(batch, rays): the valid beam with the nearest return in each sector, or with none there, the closest."""
        beams, angles = self._directions.into(frame), self._layout.ray_angles
        along, aside = _along(beams, angles), _along(beams, angles + np.pi / 2)
        right, left = (np.sin(side + SLACK)[:, None] for side in sectors_of(self._layout))
        is_in_sector = (along > 0.0) & (aside > -right) & (aside < left)
        nearness = (self.distances / float(self._layout.ray_ranges.max())).apply("Min", 1.0)
        ranks = is_in_sector.choose(nearness.reshape(0, 1, -1), along * -1.0 + 3.0)
        return self._is_valid.reshape(0, 1, -1).choose(ranks, 5.0).apply("ArgMin", axis=2, keepdims=0)


def _inside(rim: Rim, beams: Vector) -> Tensor:
    """`Rim.distances`."""
    if not len(rim.normals):
        along = beams.dot(constant(rim.mount))
        return (along * along + (rim.radius**2 - abs(rim.mount) ** 2)).apply("Sqrt") - along
    to_sides = [
        beams.x.graph.add("Div", height, beams.dot(constant(normal)).apply("Max", 1e-12))
        for normal, height in zip(rim.normals.tolist(), rim.heights.tolist(), strict=True)
    ]
    return to_sides[0].apply("Min", *to_sides[1:])


def _along(beams: Vector, angles: np.ndarray) -> Tensor:
    """(batch, angles, beams) cosines."""
    return beams.x.reshape(0, 1, -1) * np.cos(angles)[:, None] + beams.y.reshape(0, 1, -1) * np.sin(angles)[:, None]
