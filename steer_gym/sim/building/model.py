"""What no step changes for a team: its sensor, the walls and the recording."""

import heapq
from typing import Any

import numpy as np

from steer_gym.scenario import Scenario, sections
from steer_gym.scenario.recordings import Recording
from steer_gym.sim.building.layouts import plain_walls, walls_and_floor
from steer_gym.sim.building.params import code_of, movers_of
from steer_gym.sim.data import model
from steer_gym.sim.data.arrays import Columns
from steer_gym.sim.data.model import Model
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.simd import MOST_RAY_LANES, padded
from steer_gym.sim.sensing.layout import ObservationLayout


def build_model(scenario: Scenario, layout: ObservationLayout, walls: dict[str, Any]) -> Model:
    """For the team in play, with no draws. `walls` has the fields that `layout_fields` gives."""
    samples, runs = _share_out(scenario.recording)
    waypoints = [complex(*point) for mover in movers_of(scenario) for point in mover.waypoints]
    discs = [(complex(x, y), radius) for x, y, radius in scenario.world.discs]
    return Model(
        sensor=_sensor(scenario, layout),
        ray_ranges=_rays(layout.ray_angles, scenario.sensor.ray_ranges).range,
        casts=_casts(scenario.settled.sensor, layout.ray_angles, scenario.sensor.ray_ranges),
        **walls,
        goals=np.array([complex(*goal) for goal in scenario.task.listed_goals], complex),
        draws=model.Draw.zeros(0),
        effects=model.Effect.zeros(0),
        given_discs=np.array(discs, model.GivenDisc.dtype),
        waypoints=np.array(waypoints, complex),
        samples=samples,
        runs=runs,
    )


def is_arena_drawn(scenario: Scenario) -> bool:
    return scenario.world.walled and scenario.draws_arena


def layout_fields(scenario: Scenario, seed: int) -> dict[str, Any]:
    """The Model's walls and floor in the episode with this seed."""
    if scenario.needs_floor:
        return walls_and_floor(scenario, seed)
    return plain_walls(scenario.largest.world, is_arena_drawn(scenario))


def _sensor(scenario: Scenario, layout: ObservationLayout) -> Array:
    sensor, angles = scenario.sensor, layout.ray_angles
    starts = {name: layout.blocks[name].start if name in layout else -1 for name in model.Offsets.fields}
    position = layout.blocks.get("position")
    is_even = len(angles) > 1 and not sensor.angles
    return model.Sensor.one(
        sensor,
        frame=code_of(model.Frame, sensor.frame),
        max_range=sensor.ray_ranges.max(initial=0),
        waiting=layout.blocks["waiting_actions"].shape[0] if "waiting_actions" in layout else 0,
        per_speed=1 / scenario.agent.max_speed,
        max_own_speed=layout.blocks["velocity"].high,
        origin=complex(*np.broadcast_to(position.offset, 2)) if position else 0j,
        max_position=position.high if position else 0,
        at=model.Offsets.one(**starts),
        draws_range="sensor.range" in scenario.own_ranges,
        draws_fov="sensor.fov" in scenario.own_ranges and is_even,
        has_sectors=sensor.sectors,
        is_round=sensor.fov == 360,
        first_angle=angles[0] if is_even else 0,
        spacing=angles[1] - angles[0] if is_even else 0,
    )


def _rays(angles: Array, ranges: Array | float) -> Columns:
    rays = Columns(model.Ray, padded(len(angles), MOST_RAY_LANES))
    rays.x[: len(angles)], rays.y[: len(angles)] = np.cos(angles), np.sin(angles)
    rays.range[:] = 1  # the padding has no direction, and so hits nothing
    rays.range[: len(angles)] = ranges
    return rays


def _casts(sensor: sections.SensorSettings, angles: Array, ranges: Array) -> Columns:
    if not (sensor.sectors and sensor.rays):
        return _rays(angles, ranges)
    spacing = angles[1] - angles[0]
    edges = np.append(angles, angles[-1] + spacing) - spacing / 2
    return _rays(edges if sensor.fov == 360 else edges.clip(angles[0], angles[-1]), ranges.max())


def _share_out(recording: Recording | None) -> tuple[Array, Array]:
    """Share people out among as few obstacles as possible, so that a step's cost ignores the recording's length."""
    if recording is None:
        return model.Sample.zeros(0), np.zeros(1, np.int64)
    obstacle_of = np.empty(recording.people, np.int64)
    free_from: list[tuple[float, int]] = []
    for person, (first, last) in enumerate(zip(*recording.spans, strict=True)):
        is_free = free_from and free_from[0][0] < first
        obstacle_of[person] = heapq.heappop(free_from)[1] if is_free else len(free_from)
        heapq.heappush(free_from, (last, int(obstacle_of[person])))
    samples = model.Sample.zeros(len(recording.time))
    for name in model.Sample.fields:
        samples[name] = getattr(recording, name)
    obstacle = obstacle_of[recording.person]
    return samples[np.argsort(obstacle, kind="stable")], np.append(0, np.cumsum(np.bincount(obstacle)))
