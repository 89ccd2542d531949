"""Choosing the moves and paths that suit a scenario's vehicle, and finding their inputs in its observation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from steer_gym.policies.moves import CONSTANTS, ONE_AT, PLACES, ZERO_AT, Moves
from steer_gym.scenario import Scenario
from steer_gym.sim.compiler import entry
from steer_gym.sim.data.records import Array
from steer_gym.sim.motion.actions import Actions
from steer_gym.sim.motion.vehicles import take_action
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.sim.simulation import layout_of
from steer_gym.steering.body import Kinematics, body_of
from steer_gym.steering.perception.rays import SCANNER_FIELDS, scanners_of
from steer_gym.steering.rollouts.moves import arcs

Complexes = NDArray[np.complex128]

SPAN_ENDS = np.array([0.1, 0.25, 0.45, 0.7, 1.0])  # as shares of the horizon
HORIZON = 12.0  # radii of the agent, travelled at top speed
VIEW = np.radians(20.0)  # the standard deviation of the angles that a move's view averages over
VECTORS = ("velocity", "target_direction", "target_velocity", "route_point")
TURNED_MATES = 2


def _ring(size: float, count: int) -> list[complex]:
    return [size * np.exp(2j * np.pi * step / count) for step in range(count)]


# 16 or 32 of each, which fill the processor's vectors.
ACTIONS = {
    "point-mass": [0, *_ring(1.0, 15)],
    "velocity": [0, *_ring(1.0, 20), *_ring(0.5, 11)],
    "unicycle": [
        *arcs(1.0, 0, 0.12, 0.3, 0.6, 1),
        *arcs(0.55, 0, 0.12, 0.3, 0.6, 1),
        *arcs(0.2, 0, 0.2, 0.55),
        *arcs(0.0, 0, 0.3, 1),
        *arcs(-0.3, 0.1, 0.5),
    ],
}
ON_THE_SPOT = arcs(0.0, 0.12, 0.6)  # take the place of a unicycle's reversing moves where no ray looks behind
# A path holds its move for some spans, and then that move times a factor. A unicycle then goes straight
# instead, at the factor times its top speed, or for 0, at the speed of the move.
PATHS: dict[str, list[tuple[int, complex]]] = {
    "point-mass": [(1, 0), (3, 0), (2, 1j), (2, -1j)],
    "velocity": [(5, 1), (2, np.exp(1j)), (2, np.exp(-1j))],
    "unicycle": [(2, 0), (1, 1), (2, 1)],
}


def missing_for_moves(scenario: Scenario) -> str:
    """The setting that a network needs to score moves here, or nothing if the scenario has it."""
    if not scenario.sensor.rays:
        return "sensor.rays above 0"
    if scenario.agent.vehicle not in ACTIONS or scenario.largest.agent.has_outline:
        return "a disc that is no car"
    if any(scenario.sensor.mount) or any(name.startswith(SCANNER_FIELDS) for name in scenario.own_ranges):
        return "a scanner with no sensor.mount, whose range and field of view are not drawn"
    if scenario.agent.vehicle == "unicycle" and scenario.sensor.frame != "heading":
        return 'sensor.frame = "heading" for a unicycle'
    return ""


def moves_of(scenario: Scenario, frames: int) -> Moves:
    agent = scenario.settled.agent
    layout = layout_of(scenario)
    actions = Actions(agent).table if agent.actions == "discrete" else np.array(ACTIONS[agent.vehicle], complex)
    if agent.vehicle == "unicycle" and agent.actions != "discrete" and _is_blind_behind(layout):
        actions[actions.real < 0] = ON_THE_SPOT
    # The horizon is long enough to brake in, and to turn back.
    braking = 0.0 if agent.vehicle == "velocity" else agent.max_speed / agent.max_acceleration
    horizon = max(min(HORIZON * agent.radius, layout.ray_ranges.max()) / agent.max_speed, 2 * braking)
    durations = np.diff(SPAN_ENDS * horizon, prepend=0)
    carry, drive, directions = _paths(scenario, actions, durations)
    off_course = np.angle(np.exp(1j * layout.ray_angles)[:, None] / directions)
    views = np.exp(-0.5 * (off_course / VIEW) ** 2)
    has_rivals = "ray_team" in layout and len(scenario.teams) > 1
    tables = {
        "actions": _pairs(actions),
        "directions": _pairs(directions),
        "durations": durations,
        "carry": _pairs(carry),
        "drive": _pairs(drive),
        "top_speed": [scenario.agent.max_speed / agent.radius],
        "ray_ends": layout.ray_directions * layout.ray_ranges[:, None] / agent.radius,
        # Without normals, a disc behind the hit would stand out of a wall that the ray meets at a slant.
        "depth": ["ray_normal" in layout] * (1 + has_rivals),
        "views": views / np.maximum(views.sum(axis=0), 1),
        **_wiring(layout, frames, agent.radius),
    }
    return Moves(
        **{name: np.array(table, "i8" if name in PLACES else "f4", order="C") for name, table in tables.items()}
    )


def _pairs(values: Complexes) -> NDArray[np.float64]:
    return np.stack([values.real, values.imag], axis=1)


def _is_blind_behind(layout: ObservationLayout) -> bool:
    sector = scanners_of(layout).blind[0]
    return -sector["middle"].real > sector["cosine"]


def _paths(scenario: Scenario, actions: Complexes, durations: NDArray[np.float64]) -> tuple[NDArray[Any], ...]:
    """`carry` and `drive`, each (spans, paths), and the direction in which each move leads.

    The vehicle drives every path from rest and from top speed. The tables give both, and are linear in between.
    """
    body, vehicle, top_speed = body_of(scenario), scenario.agent.vehicle, scenario.agent.max_speed
    holds, factors = (np.repeat(each, len(actions)) for each in zip(*PATHS[vehicle], strict=True))
    first = np.tile(actions, len(PATHS[vehicle]))
    later = np.where(factors == 0, first.real, factors) if vehicle == "unicycle" else first * factors
    plans = np.where(np.arange(len(durations))[:, None] < holds, first, later)
    if vehicle == "point-mass":  # `Moves` applies its top speed, which is not linear
        body["max_speed"] = 1e9
    motions, means = Kinematics.zeros(2, len(first)), np.zeros((2, *plans.shape), complex)
    motions["heading"], motions["velocity"][1] = 1, top_speed
    for start in range(2):
        _follow(body, plans, durations, motions[start], means[start])
    slow, extra = means[0] / top_speed, (means[1] - means[0]) / top_speed
    slow_before, extra_before = np.insert(slow[:-1], 0, 0, axis=0), np.insert(extra[:-1], 0, 1, axis=0)
    carry = np.divide(extra, extra_before, out=np.zeros_like(extra), where=np.abs(extra_before) > 1e-6)
    directions = motions["heading"][0, : len(actions)] if vehicle == "unicycle" else np.exp(1j * np.angle(actions))
    return carry, slow - carry * slow_before, directions


@entry
def _follow(bodies: Array, plans: Complexes, durations: Array, motions: Array, means: Complexes) -> None:
    """Each path's mean velocity in each span, in steps like the simulator's. It carries on as it is during a delay."""
    body = bodies[0]
    for path, motion in enumerate(motions):
        time = 0.0
        for span, seconds in enumerate(durations):
            steps = max(round(seconds / body.dt), 1)
            for _ in range(steps):
                time += seconds / steps
                acting = min(max(time - body.delay, 0.0), seconds / steps)
                travel = motion.velocity * (seconds / steps - acting)
                travel += take_action(body, acting, motion, plans[span, path]) if acting > 0 else 0j
                means[span, path] += travel * (1 / seconds)


def _wiring(layout: ObservationLayout, frames: int, radius: float) -> dict[str, Any]:
    """The fields of `Moves` that say where things lie in the input. Paths start from the newest frame."""
    rays = len(layout.ray_angles)

    def places(name: str, count: int, frame: int = frames - 1) -> NDArray[np.int64]:
        if name not in layout:
            return np.full(count, ZERO_AT)
        block = layout.blocks[name]
        return len(CONSTANTS) + frame * layout.size + np.arange(block.start, block.stop)

    goals, goal_scales = [], []
    if "target_direction" in layout:
        goals.append([*places("target_direction", 2), *places("target_distance", 1), *places("target_velocity", 2)])
        goal_scales.append(layout.blocks["target_distance"].scale / radius)
    if "route_point" in layout:
        goals.append([*places("route_point", 2), ONE_AT, ZERO_AT, ZERO_AT])
        goal_scales.append(layout.blocks["route_point"].scale / radius)
    vectors = [places(name, 2, frame) for name in VECTORS if name in layout for frame in range(frames)]
    for name in ("mate_offset", "mate_velocity") if "mate_offset" in layout else ():
        vectors += list(places(name, 0).reshape(2, -1).T[:TURNED_MATES])
    of_rays = {"ray_distance": 1, "ray_normal": 2, "ray_velocity": 2, "ray_team": 1}
    others = [name for name in layout.blocks if name not in (*of_rays, *VECTORS)]
    return {
        "velocity": places("velocity", 2),
        "hits": np.vstack([places(name, parts * rays).reshape(parts, rays) for name, parts in of_rays.items()]).T,
        "goals": np.reshape(goals, (-1, 5)),
        "goal_scales": goal_scales,
        "vectors": vectors,
        "scans": [places("ray_distance", rays, frame) for frame in range(frames)],
        "rest": [place for name in others for place in places(name, 0)],
    }
