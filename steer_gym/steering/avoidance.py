"""Behaviours that keep clear of things. Each is idle while nothing threatens."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat

from steer_gym.sim.compiler import entry
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths import geometry
from steer_gym.steering.base import Situation, Steering, Tune, parameters
from steer_gym.steering.body import REACTION_TIME
from steer_gym.steering.perception.hunted import ROUNDING
from steer_gym.steering.vectors import (
    Floats,
    as_complex,
    as_vectors,
    at_angle,
    dot,
    left_of,
    length,
    pick,
    rotate,
    scale,
    unit,
)

DEAD_CENTRE = 1e-4  # a normal this near to facing the ray has no side
CRAWL = 0.5  # share of top speed; an agent held below it keeps to the side that it chose, or it would dither


@parameters
class AvoidObstacles(Steering):
    """Three forward rays: steer to the side that each hit's normal lies on, harder when closer.

    It takes the sensor's rays nearest to its own three. A sensor of three rays is used as it is.
    """

    length: Annotated[PositiveFloat, Tune(0.5, 5.0)] = 3.0
    whisker_length: Annotated[PositiveFloat, Tune(0.5, 5.0)] = 2.0
    whisker_angle: Annotated[float, Field(ge=0, le=180), Tune(10.0, 80.0)] = 30.0
    braking: Annotated[NonNegativeFloat, Tune(0.0, 3.0)] = 0.5
    persistence: Annotated[NonNegativeFloat, Tune(0.0, 2.0)] = 0.5  # seconds in which a full alarm fades
    ignores_mates: bool = False  # for a flock, whose members fly right behind each other

    def get_steering(self, obs: Situation) -> Floats:
        dt = obs.body.dt
        if dt.min() >= REACTION_TIME:
            return self._look(obs, np.ones(obs.batch, bool))
        # The rays turn with the agent, so a force that followed them at once would spin a slow agent on the spot.
        held = obs.memory(self, np.zeros((obs.batch, 2)), "held")
        is_due = (obs.steps * dt + 1e-9) % REACTION_TIME < dt
        is_due |= obs._odometry["is_fresh"]
        held[:] = rotate(held, as_vectors(obs._odometry["rotation"]))
        if is_due.any():
            held[is_due] = self._look(obs, is_due)[is_due]
        else:
            obs._ray_vectors("ray_normal")  # an estimate must see every scan
        return held.copy()

    def _look(self, obs: Situation, is_due: NDArray[np.bool_]) -> Floats:
        scanners = obs._scanners
        is_fixed = obs.layout.frame == "heading" and not obs._draws_scanner
        rays = obs._constant(self, lambda: self._choose_rays(obs)) if is_fixed else self._choose_rays(obs)
        rows = np.arange(obs.batch)[:, None]
        own_rays = rows % len(scanners.rays), rays
        distances, ranges, directions = (
            obs.ray_distance[rows, rays],
            scanners.ranges[own_rays],
            scanners.directions[own_rays],
        )
        is_hit = (distances < ranges) & ~_hits_a_mate(obs, rays) if self.ignores_mates else distances < ranges
        lengths = np.minimum([self.whisker_length, self.length, self.whisker_length], ranges)
        if scanners.origins.any():
            distances = np.abs(scanners.origins + directions * distances)
        hits = directions, rays, is_hit, distances, lengths, obs._ray_vectors("ray_normal")
        own = obs._bodies, as_complex(obs.velocity), as_complex(obs.heading)
        kept, forces = (obs.memory(self, 0.0, "turn"), obs.memory(self, 0.0, "alarm")), np.zeros(obs.batch, complex)
        _turn_away(float(self.braking), float(self.persistence), np.flatnonzero(is_due), hits, own, kept, forces)
        return as_vectors(forces)

    def _choose_rays(self, obs: Situation) -> np.ndarray:
        """(batch, 3) indices of the right, centre and left ray."""
        directions = obs._scanners.directions
        if directions.shape[1] == 3:
            return np.broadcast_to(np.argsort(np.angle(directions)), (obs.batch, 3)).copy()
        wanted = rotate(at_angle(np.radians([-self.whisker_angle, 0, self.whisker_angle])), obs.heading[:, None])
        return dot(wanted[:, :, None], as_vectors(directions)[:, None]).argmax(axis=2)


@entry
def _turn_away(
    braking: float, persistence: float, rows: Array, hits: tuple[Array, ...], own: tuple[Array, ...],
    kept: tuple[Array, ...], forces: Array,
) -> None:  # fmt: skip
    directions, rays, is_hit, distances, lengths, normals = hits
    (bodies, velocities, headings), (turns, alarms) = own, kept
    for row in rows:
        body, greatest, new_turn, asks_left, asks_right = bodies[row], 0.0, 0.0, False, False
        for i, ray in enumerate(rays[row]):
            urgency = min((lengths[row, i] - distances[row, i]) / max(lengths[row, i] - body.radius, 1e-9), 1.0)
            if is_hit[row, i] and urgency > 0:
                is_right = geometry.cross(directions[row, i], normals[row, ray]) < -DEAD_CENTRE
                asks_left, asks_right = asks_left or not is_right, asks_right or is_right
                if urgency > greatest:
                    greatest, new_turn = urgency, -1.0 if is_right else 1.0
        # Turning away takes the rays off an obstacle before the agent is past it, so the alarm only fades.
        faded = max(alarms[row] - max(body.dt, REACTION_TIME) / max(persistence, 1e-9), 0.0)
        # Hits that ask for opposite turns would cancel, in a corner or before a pair of obstacles.
        # The most urgent one decides, and the turn is kept for as long as they disagree.
        is_split = asks_left and asks_right and turns[row] != 0
        is_dithering = geometry.length(velocities[row]) < CRAWL * body.max_speed and faded > 0
        if not (is_split or faded > greatest or is_dithering):
            turns[row] = new_turn
        alarms[row] = max(faded, greatest)
        sideways = headings[row] * complex(0, turns[row] * body.max_speed * alarms[row])
        forces[row] = sideways - velocities[row] * (braking * greatest)


def _hits_a_mate(obs: Situation, rays: NDArray[np.intp]) -> NDArray[np.bool_]:
    """For (batch, 3) rays. Without the team channel, a hit is a team-mate's if the sensor reports one there."""
    rows = np.arange(obs.batch)[:, None]
    if "ray_team" in obs.layout or "mate_offset" not in obs.layout:
        return obs.ray_team[rows, rays] > 0
    hits = obs.ray_points[rows, rays]
    reach = obs.body.radius + ROUNDING + 4 * obs.body.noise
    is_on = length(hits[:, :, None] - obs.mate_offset[:, None]) < reach[:, None, None]
    return np.any(is_on & (obs.mate_visible[:, None] > 0.5), axis=2)


@parameters
class AvoidCollisions(Steering):
    """Step aside from the neighbour that would pass within `margin` soonest."""

    horizon: Annotated[PositiveFloat, Tune(0.5, 5.0)] = 2.5
    margin: Annotated[NonNegativeFloat, Tune(0.0, 1.5)] = 0.5

    def get_steering(self, obs: Situation) -> Floats:
        relative = obs.neighbour_velocity - obs.velocity[:, None]
        when = -dot(obs.neighbour_offset, relative) / np.maximum(dot(relative, relative), 1e-12)
        passing = obs.neighbour_offset + scale(relative, when)
        room = obs.neighbour_radius + obs.body.radius[:, None] + self.margin
        is_threat = (obs.neighbour_radius > 0) & (when > 0) & (when < self.horizon) & (length(passing) < room)
        first = np.where(is_threat, when, np.inf).argmin(axis=1)
        miss = pick(passing, first)
        away = np.where((length(miss) > 1e-3)[:, None], -unit(miss), left_of(unit(pick(relative, first))))
        urgency = np.where(is_threat.any(axis=1), 1 - pick(when, first) / self.horizon, 0.0)
        return scale(away, urgency * obs.body.max_speed)


@parameters
class Separate(Steering):
    """Move away from every neighbour whose surface is within `distance` of the agent's.

    A sensor that reports team-mates but no neighbours has it keep away from those.
    """

    distance: Annotated[PositiveFloat, Tune(0.2, 4.0)] = 1.5

    def get_steering(self, obs: Situation) -> Floats:
        if "mate_offset" in obs.layout and "neighbour_offset" not in obs.layout:
            offsets, radii = obs.mate_offset, obs.mate_visible * obs.body.radius[:, None]
        else:
            offsets, radii = obs.neighbour_offset, obs.neighbour_radius
        gaps = length(offsets) - radii - obs.body.radius[:, None]
        urgency = np.where(radii > 0, np.clip(1 - gaps / self.distance, 0, 1), 0.0)
        return -scale(unit(offsets), urgency).sum(axis=1) * obs.body.max_speed[:, None]
