"""`policies/look_ahead/hits.py` as nodes, and the gaps to those hits. A graph must compare every pair."""

import math
from typing import Any, NamedTuple

import numpy as np

from steer_gym.learning.onnx_graph.carrying import CarriedState
from steer_gym.learning.onnx_graph.graph import Tensor, Vector
from steer_gym.learning.onnx_graph.vehicles import Motion, constant
from steer_gym.policies.look_ahead import hits as given
from steer_gym.policies.look_ahead.features import WIDEST_GAP
from steer_gym.scenario.outline import distance_outside, outward_normals
from steer_gym.scenario.sections import AgentSettings
from steer_gym.steering.gaps import FAR, TINY
from steer_gym.steering.manoeuvres.surroundings import LATELY
from steer_gym.steering.perception.rays import Scanners


class Hits(NamedTuple):
    """(batch, 1, hits) tensors."""

    centres: Vector
    velocities: Vector
    radii: Tensor  # -FAR for one that does not count


def gather_hits(
    agent: AgentSettings, body: Any, scanner: Scanners, pose: tuple[Vector, Vector, Vector], distances: Tensor,
    normals: Vector | None, velocities: Vector | None, memory: CarriedState,
) -> tuple[Hits, Hits]:  # fmt: skip
    """The still ones, and those that move. `pose` has the fixed place and frame, and the heading in that frame."""
    place, frame, _ = pose
    points, is_hit = _ends(scanner, distances), distances < scanner.ranges[0]
    places, motions = place + points.out_of(frame), velocities
    if motions is None:
        size = 4 + len(scanner.ranges[0])
        total = size * given.steps_back(body.dt)
        stored = memory.read(total)
        memory.keep(
            stored, memory.graph.join(stored, place.joined(), frame.joined(), distances).columns(size, size + total)
        )
        then, axis = (Vector.of_pairs(stored.columns(at, at + 2)) for at in (0, 2))
        way = _way_since(body, scanner, stored.columns(4, size), (places - then).into(axis))
        motions = way.out_of(axis).into(frame) / (given.steps_back(body.dt) * body.dt)
    is_moving, depth = is_hit & (motions.dot(motions) > 0.0), given.DEPTH if normals else 0.0
    centres, is_still = points - normals * depth if normals else points, is_hit & ~is_moving
    movers = centres, motions, is_moving.choose(depth, -FAR)
    radii = (is_hit if velocities is None else is_still).choose(depth, -FAR)
    if scanner.blind[0]["cosine"] < 1:
        kept, is_kept = _recall(agent, scanner, pose, places, is_still.choose(LATELY, 0.0), body.dt, memory)
        centres, radii = _beside(kept, centres), memory.graph.join(is_kept.choose(0.0, -FAR), radii)
    return _hits(centres, centres * 0.0, radii), _hits(*movers)


def _hits(centres: Vector, velocities: Vector, radii: Tensor) -> Hits:
    return Hits(centres.shaped(1, -1), velocities.shaped(1, -1), radii.reshape(0, 1, -1))


def _ends(scanner: Scanners, distances: Tensor) -> Vector:
    return Vector(distances * scanner.directions[0].real, distances * scanner.directions[0].imag) + constant(
        scanner.origins[0]
    )


def _beside(first: Vector, second: Vector) -> Vector:
    return Vector(first.x.graph.join(first.x, second.x), first.x.graph.join(first.y, second.y))


def _picked(vectors: Vector, places: Tensor) -> Vector:
    return Vector(*(part.apply("GatherElements", places, axis=1) for part in (vectors.x, vectors.y)))


def _way_since(body: Any, scanner: Scanners, earlier: Tensor, points: Vector) -> Vector:
    slack, offsets = given.SLACK + 3 * body.noise, (points - constant(scanner.origins[0])).shaped(-1, 1)
    along, distances = offsets.into(constant(scanner.directions[0])), offsets.length()
    spacings = scanner.rays[0]["spacing"][scanner.rays[0]["index"].argsort()]
    covers = (along.x > 0.0) & (along.y.apply("Abs") < distances * (given.COVER * spacings))
    votes = covers.choose((earlier.reshape(0, 1, -1) < distances + slack).choose(-FAR, 1.0), 0.0)
    has_passed = votes.apply("ReduceSum", np.array([2], np.int64), keepdims=0) > 1.5
    old = _ends(scanner, (earlier < scanner.ranges[0]).choose(earlier, FAR))
    apart = points.shaped(-1, 1) - old.shaped(1, -1)
    way = points - _picked(old, apart.dot(apart).apply("ArgMin", axis=2, keepdims=0))
    farthest = given.FASTEST * given.steps_back(body.dt) * body.dt
    return way * (has_passed & (way.length() > slack) & (way.length() < farthest)).choose(1.0, 0.0)


def _recall(
    agent: AgentSettings, scanner: Scanners, pose: tuple[Vector, Vector, Vector], new: Vector, new_lives: Tensor,
    dt: float, memory: CarriedState,
) -> tuple[Vector, Tensor]:  # fmt: skip
    """The point of each bearing, and whether it has one. A point is stored with the seconds that it has left."""
    (place, frame, heading), blind, size = pose, scanner.blind[0], given.BEARINGS + len(scanner.ranges[0])
    stored = memory.read(3 * size)
    x, y, lives = (stored.columns(part * size, (part + 1) * size) for part in range(3))
    points, lives = (Vector(x, y) - place).into(frame), lives - dt
    own, from_scanner = points.into(heading), points - constant(scanner.origins[0])
    is_hidden = from_scanner.dot(constant(blind["middle"])) > from_scanner.length() * blind["cosine"]
    gaps = _to_outline(agent, own) if agent.has_outline else own.length() - agent.radius
    distances = (is_hidden & (lives > 1e-4) & (gaps > -given.KEPT_WITHIN)).choose(own.length(), FAR).reshape(0, 1, -1)
    middles = constant(np.exp(2j * np.pi * np.arange(given.BEARINGS) / given.BEARINGS)[:, None])
    distances = (own.shaped(1, -1).dot(middles) > distances * math.cos(math.pi / given.BEARINGS)).choose(distances, FAR)
    nearest = distances.apply("ArgMin", axis=2, keepdims=0)
    is_kept = distances.apply("ReduceMin", axes=[2], keepdims=0) < 2 * agent.outer_radius + given.KEPT_BEYOND
    lives = is_kept.choose(lives.apply("GatherElements", nearest, axis=1), 0.0)
    memory.keep(stored, memory.graph.join(_beside(_picked(Vector(x, y), nearest), new).joined(), lives, new_lives))
    return _picked(points, nearest), is_kept


def gaps_to(agent: AgentSettings, hits: Hits, motion: Motion, step: Vector, time: float, seconds: float) -> Tensor:
    """(batch, moves), for paths that have taken `step` in the `seconds` up to `time`."""
    offsets = motion.position.shaped(-1, 1) - hits.centres - hits.velocities * time
    inner = -distance_outside(agent.corners, 0j) if agent.has_outline else agent.radius
    gaps = passing(offsets, step.shaped(-1, 1) - hits.velocities * seconds) - inner
    if agent.has_outline:
        gaps = gaps.apply("Min", _to_outline(agent, (offsets * -1.0).into(motion.heading.shaped(-1, 1))))
    return (gaps - hits.radii).apply("ReduceMin", axes=[2], keepdims=0).apply("Min", WIDEST_GAP)


def passing(offset: Vector, step: Vector) -> Tensor:
    """The least distance from the origin during a step that ends at `offset`."""
    return (offset - step * (offset.dot(step) / (step.dot(step) + TINY)).clip(0, 1)).length()


def _to_outline(agent: AgentSettings, points: Vector) -> Tensor:
    corners, heights, distances = agent.corners, [], []
    for corner, side, normal in zip(corners, np.roll(corners, 1) - corners, outward_normals(corners), strict=True):
        offset = points - constant(corner)
        share = (offset.dot(constant(side)) / abs(side) ** 2).clip(0, 1)
        heights.append(offset.dot(constant(normal)))
        distances.append((offset - Vector(share * side.real, share * side.imag)).length())
    height = points.x.graph.add("Max", *heights)
    return (height > 0.0).choose(points.x.graph.add("Min", *distances), height)
