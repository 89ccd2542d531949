"""From inputs in SI units to the observation, as `sim/sensing` works it out. Vectors are in the robot's frame."""

import numpy as np

from steer_gym.learning.onnx_graph.graph import Graph, Tensor, Vector
from steer_gym.learning.onnx_graph.scans import ScanNodes
from steer_gym.scenario import Scenario
from steer_gym.sim.sensing.layout import ObservationLayout

Blocks = dict[str, Tensor | Vector]  # by name, in real units; a Vector is still to be turned into the frame
UNITS = {
    "ray_normal": "the unit normal of each beam's hit",
    "ray_velocity": "m/s, of what each beam hits",
    "ray_team": "for each beam's hit: 1 for a team-mate, -1 for another team's agent, or else 0",
    "mate_offset": "m, to the nearest team-mates in range, nearest first; zero where there is none",
    "mate_velocity": "m/s, of those team-mates",
    "mate_visible": "1 for each of those team-mates, and 0 where there is none",
    "neighbour_offset": "m, to the nearest obstacles, nearest first; zero where there is none",
    "neighbour_velocity": "m/s, of those obstacles",
    "neighbour_radius": "m, of those obstacles",
    "time_left": "s",
}


def pair(graph: Graph, name: str, meaning: str) -> Vector:
    return Vector.of_pairs(graph.input(name, ("batch", 2), meaning))


def target_blocks(graph: Graph, scenario: Scenario, layout: ObservationLayout, goal: Vector, frame: Vector) -> Blocks:
    velocity = goal * 0.0
    if not scenario.has_still_target:
        velocity = pair(graph, "target_velocity", "m/s, (ahead, left)")
    blocks: Blocks = {
        "target_direction": goal.direction(frame),
        "target_distance": goal.length(),
        "target_velocity": velocity,
    }
    if "target_visible" not in layout:
        return blocks
    is_seen = graph.input("target_visible", ("batch",), "1 while the target is in sight, or else 0").reshape(0, 1)
    return {name: values * is_seen for name, values in blocks.items()} | {"target_visible": is_seen}


def ray_blocks(graph: Graph, layout: ObservationLayout, scan: ScanNodes, frame: Vector) -> Blocks:
    chosen = scan.beams_of_rays(frame)

    def of_rays(values: Tensor) -> Tensor:
        return values.apply("GatherElements", chosen, axis=1)

    nearest = of_rays(scan.distances)
    blocks: Blocks = {"ray_distance": nearest}
    is_hit = nearest < layout.ray_ranges
    if "ray_team" in layout:
        teams = graph.input("ray_team", ("batch", "beams"), UNITS["ray_team"])
        blocks["ray_team"] = is_hit.choose(of_rays(teams), 0.0)
    for name in ("ray_normal", "ray_velocity"):
        if name in layout:
            given = Vector.of_pairs(graph.input(name, ("batch", "beams", 2), UNITS[name]))
            blocks[name] = Vector(is_hit.choose(of_rays(given.x), 0.0), is_hit.choose(of_rays(given.y), 0.0))
    return blocks


def pack(graph: Graph, layout: ObservationLayout, blocks: Blocks, frame: Vector) -> Tensor:
    """The (batch, size) observation. A block that `blocks` lacks becomes an input of that name."""
    parts = []
    for name, block in layout.blocks.items():
        values = blocks[name] if name in blocks else _block_as_input(graph, layout, name)
        if isinstance(values, Vector):
            values = values.into(frame).joined()
        if np.any(block.offset):
            values = values - np.asarray(block.offset, float)
        parts.append((values / np.asarray(block.scale, float)).clip(block.low, block.high))
    return graph.join(*parts)


def _block_as_input(graph: Graph, layout: ObservationLayout, name: str) -> Tensor | Vector:
    block = layout.blocks[name]
    given = graph.input(name, ("batch", *block.shape), UNITS.get(name, "as the task observes it"))
    if name in ("neighbour_offset", "neighbour_velocity", "mate_offset", "mate_velocity"):
        return Vector.of_pairs(given)
    return given.apply("Transpose", perm=[0, *range(len(block.shape), 0, -1)]).reshape(0, -1)  # column-major
