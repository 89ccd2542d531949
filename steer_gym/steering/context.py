"""Context steering: rate each direction for interest and for danger, and choose from the two maps."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from steer_gym.render.marks import Path
from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.geometry import dot, length, unit
from steer_gym.steering import vectors
from steer_gym.steering.base import Situation, Steering, Tune, parameters
from steer_gym.steering.body import OwnBody
from steer_gym.steering.perception.rays import end_of, of_row
from steer_gym.steering.vectors import Floats, as_complex, as_vectors

SLOTS = 32
DIRECTIONS = np.exp(2j * np.pi * np.arange(SLOTS) / SLOTS)  # from the wanted direction
COSINES, SINES = DIRECTIONS.real.copy(), DIRECTIONS.imag.copy()
DRAWN_LENGTH = 1.5  # metres, of a full slot in the overlay


@parameters
class Context(Steering):
    """Of the least dangerous directions, take the most interesting, and slow down by the danger that is left.

    Interest is highest in the direction that `intent` wants. Each ray's hit is a danger, greater when nearer, in the
    directions that would pass within `margin` of it. The maps keep the greatest value in each slot, so nothing cancels.
    """

    intent: Steering
    distance: Annotated[PositiveFloat, Tune(0.5, 5.0)] = 2.5  # metres within which a hit is a danger
    margin: Annotated[PositiveFloat, Tune(0.05, 1.2)] = 0.4
    look_ahead: Annotated[NonNegativeFloat, Tune(0.0, 2.0)] = 0.6  # seconds by which a hit may be moved on
    tolerance: Annotated[float, Field(ge=0, le=1), Tune(0.01, 0.6)] = 0.1  # danger above the least that is allowed
    inertia: Annotated[NonNegativeFloat, Tune(0.0, 2.0)] = 0.3  # the interest in keeping the present course
    braking: Annotated[NonNegativeFloat, Tune(0.0, 1.5)] = 0.5

    def get_steering(self, obs: Situation) -> Floats:
        preferred = vectors.limit(obs.velocity + obs.steer(self.intent), obs.body.max_speed)
        chosen, maps = as_complex(preferred), np.zeros((obs.batch, 2, SLOTS))
        own = as_complex(obs.velocity), as_complex(obs.heading)
        scan = obs.ray_distance, obs._ray_vectors("ray_velocity")
        settings = obs._constant(self, lambda: ContextSettings.one(self).reshape(1))
        _choose(settings, obs._bodies, obs._scanners.rays, obs._playing, own, scan, maps, chosen)
        if obs._marks is not None:
            wanted = complex(*preferred[0]) or complex(*obs.heading[0])
            for direction, interest, danger in zip(DIRECTIONS * wanted / abs(wanted), *maps[0], strict=True):
                is_masked = interest < 0
                obs._marks.append(Path((0j, direction * DRAWN_LENGTH * (danger if is_masked else interest)), is_masked))
        return as_vectors(chosen) - obs.velocity


class ContextSettings(Record):
    distance: float
    margin: float
    look_ahead: float
    tolerance: float
    inertia: float
    braking: float


@entry
def _choose(
    all_settings: Array, bodies: Array, rays: Array, rows: Array, own: tuple[Array, ...], scan: tuple[Array, ...],
    maps: Array, chosen: Array,
) -> None:  # fmt: skip
    """`chosen` holds each row's preferred velocity, and is overwritten. A masked slot's interest is set to -1."""
    settings, (velocities, headings), (distances, motions) = all_settings[0], own, scan
    for row in rows:
        body, interest, danger = bodies[row], maps[row, 0], maps[row, 1]
        forward = unit(chosen[row], headings[row])
        for ray in of_row(rays, row):
            distance = distances[row, ray.index]
            if distance < ray.range:
                lead = min(max(length(end_of(ray, distance)) - body.radius, 0.0) / body.max_speed, settings.look_ahead)
                hit = end_of(ray, distance) + motions[row, ray.index] * lead
                _add_danger(settings, body, hit * forward.conjugate(), danger)

        least = 1.0
        for slot in range(SLOTS):
            least = min(least, danger[slot])
        course = velocities[row] * forward.conjugate() * (settings.inertia / body.max_speed)
        pull = (1 + course) * (1 / (1 + settings.inertia))
        best = 0
        for slot in range(SLOTS):
            interest[slot] = 0.5 + 0.5 * dot(DIRECTIONS[slot], pull)
            if danger[slot] > least + settings.tolerance:
                interest[slot] = -1.0
            if interest[slot] > interest[best]:
                best = slot

        # Between two open slots, the peak of a parabola through the three gives a smooth direction.
        before, after = interest[best - 1], interest[(best + 1) % SLOTS]
        shift = 0.0
        if min(before, after) >= 0:
            shift = 0.5 * (after - before) / max(2 * interest[best] - before - after, 1e-12)
        angle = (best + shift) * (2 * math.pi / SLOTS)
        # The agent flees at least as fast as the danger that it turned from is great.
        speed = max(length(chosen[row]), body.max_speed * danger[0] if best else 0.0)
        speed *= max(1 - settings.braking * danger[best], 0.0)
        chosen[row] = forward * complex(math.cos(angle), math.sin(angle)) * speed


@kernel
def _add_danger(settings: ContextSettings, body: OwnBody, hit: complex, danger: Array) -> None:
    strength = min(1 - (length(hit) - body.radius) / settings.distance, 1.0)
    radius, per_margin = body.radius, 1 / settings.margin
    if strength > 0:
        for slot in range(SLOTS):
            along = COSINES[slot] * hit.real + SINES[slot] * hit.imag
            aside = abs(COSINES[slot] * hit.imag - SINES[slot] * hit.real)
            nearness = min(1 - (aside - radius) * per_margin, 1.0)
            danger[slot] = max(min(danger[slot], 1.0), strength * nearness if along > 0 else 0.0)
