"""The social force model of Helbing and Molnár, on the obstacles that the rays show."""

import math
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat

from steer_gym.sim.compiler import entry
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.geometry import closest_approach, dot, length, unit
from steer_gym.steering.base import Situation, Steering, Tune, parameters
from steer_gym.steering.perception.obstacles import ScanArrays, find_obstacles
from steer_gym.steering.vectors import Floats, as_complex, as_vectors

VIEW = math.cos(math.radians(100))  # of half the 200 degrees in which things have their full weight
THICKNESS = 0.3  # metres, the radius assumed for something that only one ray hits

Strength = Annotated[NonNegativeFloat, Tune(0.5, 30.0)]  # m/s, at contact
Falloff = Annotated[PositiveFloat, Tune(0.1, 1.5)]  # metres of gap over which the repulsion falls to 1/e


@parameters
class SocialForce(Steering):
    """The force of `intent`, plus a repulsion from each obstacle that falls exponentially with the gap to it.

    The policy's `response_time` is the model's relaxation time. The gap is the least in the next `look_ahead` seconds,
    which stretches the repulsion along the relative velocity as the model's ellipses do.
    """

    intent: Steering
    strength: Strength = 3.5
    falloff: Falloff = 0.3
    wall_strength: Strength = 5.0
    wall_falloff: Falloff = 0.2
    look_ahead: Annotated[NonNegativeFloat, Tune(0.0, 2.5)] = 0.5
    rear_weight: Annotated[float, Field(ge=0, le=1), Tune(0.0, 1.0)] = 0.5

    def get_steering(self, obs: Situation) -> Floats:
        forces = as_complex(obs.steer(self.intent))
        model = obs._constant(self, lambda: Repulsion.one(self).reshape(1))
        _repel(model, obs._bodies, obs._playing, as_complex(obs.velocity), as_complex(obs.heading), obs._scan(), forces)
        return as_vectors(forces)


class Repulsion(Record):
    strength: float
    falloff: float
    wall_strength: float
    wall_falloff: float
    look_ahead: float
    rear_weight: float


@entry
def _repel(
    models: Array, bodies: Array, rows: Array, velocities: Array, headings: Array, scan: ScanArrays, forces: Array
) -> None:
    model = models[0]
    for row in rows:
        for obstacle in scan.found[: find_obstacles(scan, row, bodies[row], THICKNESS)]:
            offset = closest_approach(obstacle.position, obstacle.extent)
            towards = unit(offset, headings[row])
            travel = (obstacle.velocity - velocities[row]) * model.look_ahead
            if obstacle.extent != 0:
                # Only the motion towards a wall brings it nearer.
                gap = length(offset) + min(dot(travel, towards), 0.0) - bodies[row].radius
                push = towards * (model.wall_strength * math.exp(-max(gap, 0.0) / model.wall_falloff))
            else:
                nearest = closest_approach(offset, travel)
                gap = length(nearest) - obstacle.radius - bodies[row].radius
                # Away from the obstacle both now and at its nearest, which is the normal of the model's ellipse.
                direction = unit(towards + unit(nearest, towards * -1j), towards)
                push = direction * (model.strength * math.exp(-max(gap, 0.0) / model.falloff))
            forces[row] -= push if dot(towards, headings[row]) > VIEW else push * model.rear_weight
