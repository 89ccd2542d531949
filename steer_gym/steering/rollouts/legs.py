"""Following a manoeuvre's leg: what it asks for at the place that each path has got to."""

from steer_gym.sim.compiler import inline
from steer_gym.sim.maths.complex_lanes import ComplexLanes, chosen, scaled
from steer_gym.sim.maths.geometry import clip, cross, dot, length, norm2
from steer_gym.sim.maths.simd import Lanes, where
from steer_gym.steering.gaps import FAR
from steer_gym.steering.manoeuvres.records import Leg

OFF_COURSE = 0.7  # the cost of facing a radian off the course, where standing still costs 1
Asked = tuple[ComplexLanes, Lanes, Lanes]  # the heading, the speed and the curvature


@inline
def asked_at(leg: Leg, position: ComplexLanes) -> Asked:
    """By the nearest post, with a heading that leads back onto the way."""
    speed = curvature = position.real * 0
    least, offset, heading = speed + FAR * FAR, position, position
    for post in range(leg.count):
        away = position - leg.places[post]
        is_nearer = norm2(away) < least
        least, offset = min(norm2(away), least), chosen(is_nearer, away, offset)
        heading = chosen(is_nearer, leg.headings[post], heading)
        speed, curvature = where(is_nearer, leg.speeds[post], speed), where(is_nearer, leg.curvatures[post], curvature)
    slope = clip(dot(heading, offset) * curvature, -0.2, 0.2) - cross(heading, offset) * leg.pull
    course = heading * complex(slope * 0 + 1, slope)
    return scaled(course, 1 / length(course)), speed, curvature


@inline
def departure_from(
    leg: Leg, asked: Asked, velocity: ComplexLanes, heading: ComplexLanes, slowness_cost: float
) -> Lanes:
    speed = dot(velocity, heading)
    slowness = max(abs(asked[1]) - abs(speed), 0) * slowness_cost
    return (abs(speed - asked[1]) + slowness) * (1 / leg.pace) + length(heading - asked[0]) * (
        OFF_COURSE * (1 + slowness_cost)
    )
