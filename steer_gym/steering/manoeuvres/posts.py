"""Turning the present leg of a way into posts, with the speeds at which the body can pass them and stop in time."""

import math

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.maths.complex_lanes import rotation
from steer_gym.sim.maths.geometry import clip
from steer_gym.sim.motion.vehicles import is_car
from steer_gym.steering.body import Kinematics, OwnBody
from steer_gym.steering.manoeuvres.records import MAX_POSTS, Leg, Manoeuvre
from steer_gym.steering.manoeuvres.search import gear_of, step_length
from steer_gym.steering.manoeuvres.surroundings import is_blind_in

BLIND_SPEED = 0.3  # m/s, in the gear in which the scanner does not look
BOLDNESS = 1.5  # a leg keeps the margin for its speed only to this factor, and leaves the rest to the rollouts


@kernel
def lay_leg(own: Manoeuvre, body: OwnBody, now: Kinematics, wanted: float, still_margin: float) -> None:
    """`wanted` is the intent's speed. With no way, or for a turn on the spot, the one post is where the body stands."""
    leg, way, last = own.leg, own.way, own.step
    leg.count, leg.pull, leg.pace = 1, 0.0, 0.3 * body.max_speed
    if own.step >= own.steps:
        return _set_post(leg, 0, now.position, now.heading, 0.0, 0.0)
    gear = gear_of(way[own.step])
    most = own.step + (MAX_POSTS - 1 if gear else 6)  # a turn on the spot must not be so far as to go the other way
    while last + 1 < min(own.steps, most) and gear_of(way[last + 1]) == gear:
        last += 1
    if gear == 0:
        return _set_post(leg, 0, now.position, way[last].heading, 0.0, 0.0)

    top = min(
        wanted, body.max_reverse_speed if gear < 0 else wanted, BLIND_SPEED if is_blind_in(own.known, gear) else wanted
    )
    stops = last + 1 < most if last + 1 < own.steps else own.ends_at_rest
    speed, leg.count = 0.0 if stops else top, last - own.step + 2
    beyond = way[last].position + way[last].heading * (0.5 * way[last].travel)
    _set_post(leg, leg.count - 1, beyond, way[last].heading, speed * gear, 0.0)
    for number in range(last, own.step - 1, -1):
        before, step = way[number - 1], way[number]
        curvature, room = step.turn / step.travel, min(before.gap, step.gap)
        speed = min(math.sqrt(speed**2 + body.max_braking * abs(step.travel) * (1.0 if speed else 0.6)), top)
        speed = min(speed, body.max_speed * clip(BOLDNESS * room / still_margin, 0.2, 1.0))
        if not is_car(body):
            speed = min(speed, 0.85 * body.max_turn_rate / max(abs(curvature), 1e-9))
        heading = before.heading * rotation(0.5 * step.turn)
        _set_post(leg, number - own.step, (before.position + step.position) * 0.5, heading, speed * gear, curvature)
    response = body.dt + body.lag + body.max_turn_rate / body.max_turn_acceleration
    leg.pull, leg.pace = gear / max(3 * step_length(body), 2 * speed * response), max(speed, leg.pace)


@inline
def _set_post(leg: Leg, number: int, place: complex, heading: complex, speed: float, curvature: float) -> None:
    leg.places[number], leg.headings[number] = place, heading
    leg.speeds[number], leg.curvatures[number] = speed, curvature
