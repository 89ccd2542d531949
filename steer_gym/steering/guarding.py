"""A game's guard, which patrols, gives chase, searches and returns."""

import cmath
import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from steer_gym._errors import SteerGymError
from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.geometry import length, unit
from steer_gym.steering.base import Situation, Steering, Tune, parameters
from steer_gym.steering.body import OwnBody
from steer_gym.steering.strolling import Stroll, WalkingPace
from steer_gym.steering.targeting import SLOWEST, Pursue
from steer_gym.steering.vectors import Floats, as_complex, as_vectors
from steer_gym.steering.whereabouts import Patrols, patrol_point

MODES = ("patrol", "chase", "search", "return")
PATROL, CHASE, SEARCH, RETURN = range(4)
ARRIVED = 1.5  # radii from a place
PATIENCE = 3.0  # seconds; a guard that gets no farther than twice its radius in so long gives a place up
LOOKING_SPEED = 0.3  # m/s; most bodies face the way that they move, so looking round is a small circle


class Duty(Record):
    """What a guard keeps in mind. Places are in the world's frame."""

    has_begun: bool
    mode: int
    line: int  # which of the map's patrols is its own, or -1
    passed: int  # points of its patrol
    post: complex  # where it left off
    end: complex  # where it goes to; in a search, that is the last sighting
    is_going: bool
    stayed: float  # seconds since it got there
    gaze: complex  # the way that it faced on getting there
    held_at: complex
    held_for: float  # seconds without leaving that place


class Orders(Record):
    pace: float
    pause: float
    search_pace: float
    search_time: float


class Senses(NamedTuple):
    """(batch,) arrays. All but the headings are in the world's frame."""

    positions: Array
    frames: Array
    headings: Array
    sees: Array
    sightings: Array


@parameters
class Guard(Steering):
    """Chase the target while it is seen, search where it was last seen, return, and go on with the patrol.

    It knows the map and its own place, and goes by routes. It avoids nothing, so make it the `intent` of a behaviour
    that does. `idle` steers a guard that has no patrol, and `chase` one that has a straight way to the target.
    """

    pace: WalkingPace = 0.4  # on patrol, and on the way back
    pause: Annotated[NonNegativeFloat, Tune(0.0, 5.0)] = 0.0  # seconds at each point of a patrol
    search_pace: WalkingPace = 0.8
    search_time: Annotated[PositiveFloat, Tune(0.5, 15.0)] = 4.0  # seconds of looking round
    patrol_reach: NonNegativeFloat = 2.0  # metres from its start within which a patrol of the map becomes its own
    idle: Steering = Field(default_factory=Stroll)
    chase: Steering = Field(default_factory=Pursue)

    def get_steering(self, obs: Situation) -> Floats:
        where = obs._memory.whereabouts
        if where is None or len(where.positions) != obs.batch:
            raise SteerGymError(
                "A guard must know the map and its own place: use steer(), or load it with the very env whose "
                "observations it gets."
            )
        duties, (orders, of_map) = obs._storage(self, Duty.dtype), obs._constant(self, lambda: self._constants(obs))
        if (is_new := (obs.steps == 0) | ~duties["has_begun"]).any():
            duties[is_new] = self._begin(where.positions[is_new], of_map if where.patrols is None else None)
        patrols = where.patrols or of_map.chosen(duties["line"])
        sightings = where.positions + as_complex(obs.target_offset) * where.frames
        senses = Senses(where.positions, where.frames, as_complex(obs.heading), obs.target_visible, sightings)
        _keep_watch(orders, obs._bodies, obs._playing, senses, patrols, duties)

        ends, modes = duties["end"], duties["mode"].copy()
        points, rows = ends.copy(), obs._playing[duties["is_going"][obs._playing]]
        points[rows] = where.points_ahead(rows, ends[rows])
        wanted = np.zeros(obs.batch, complex)
        _walk(orders, obs._bodies, obs._playing, senses, duties, points, wanted)
        is_idle, is_straight = (modes == PATROL) & (patrols.counts == 0), (modes == CHASE) & (points == ends)
        force = as_vectors(wanted) - obs.velocity
        for behaviour, steers in (self.idle, is_idle), (self.chase, is_straight):
            force = np.where(steers[:, None], obs.steer(behaviour), force)
        obs._memory.modes, obs._aims = modes, as_vectors((points - where.positions) / where.frames)
        obs.mark(obs._aims, where=~is_idle)
        return force

    def _constants(self, obs: Situation) -> tuple[Array, Patrols]:
        """The map's patrols end with an empty one, for the guards that have none."""
        lines = [*(obs._scenario.map.level.patrols.values() if obs._scenario.map else ()), np.zeros(0, complex)]
        return Orders.one(self).reshape(1), Patrols.of(np.concatenate(lines), [len(line) for line in lines])

    def _begin(self, positions: Array, patrols: Patrols | None) -> Array:
        duties = Duty.zeros(len(positions))
        duties["has_begun"], duties["line"] = True, -1
        if patrols and len(patrols.points):
            lines, duties["passed"], distances = patrols.nearest(positions)
            duties["line"] = np.where(distances <= self.patrol_reach, lines, -1)
        return duties


@entry
def _keep_watch(orders: Array, bodies: Array, rows: Array, senses: Senses, patrols: Patrols, duties: Array) -> None:
    """Choose each guard's mode, and the place that it goes to."""
    for row in rows:
        duty, here = duties[row], senses.positions[row]
        if duty.mode == PATROL:
            duty.post = here
        _change_mode(orders[0], duty, senses.sees[row])
        if duty.mode == CHASE:
            duty.end = senses.sightings[row]
        elif duty.mode != SEARCH:
            is_on_patrol = duty.mode == PATROL and patrols.counts[row] > 0
            duty.end = patrol_point(patrols, row, duty.passed) if is_on_patrol else duty.post
        if duty.stayed == 0:
            duty.gaze = senses.headings[row] * senses.frames[row]
        duty.is_going = duty.mode == CHASE or not _has_got_there(bodies[row], duty, here)
        if not duty.is_going:
            duty.stayed += bodies[row].dt


@kernel
def _change_mode(orders: Orders, duty: Duty, sees_target: bool) -> None:
    if sees_target:
        duty.mode = CHASE
    elif duty.mode == CHASE:
        duty.mode = SEARCH
    elif duty.mode == SEARCH and duty.stayed > orders.search_time:
        duty.mode = RETURN
    elif duty.mode == RETURN and duty.stayed > 0:
        duty.mode = PATROL
    elif duty.mode == PATROL and duty.stayed > orders.pause:
        duty.passed += 1
    else:
        return
    duty.stayed = duty.held_for = 0.0


@kernel
def _has_got_there(body: OwnBody, duty: Duty, here: complex) -> bool:
    """Or as far as it can, where a door is shut or others stand in the way."""
    duty.held_for += body.dt
    if length(here - duty.held_at) > 2 * body.radius:
        duty.held_at, duty.held_for = here, 0.0
    is_there = length(duty.end - here) < max(ARRIVED * body.radius, body.max_speed * body.dt)
    return is_there or duty.stayed > 0 or duty.held_for > PATIENCE + 4 * body.radius / body.max_speed


@entry
def _walk(
    orders: Array, bodies: Array, rows: Array, senses: Senses, duties: Array, points: Array, wanted: Array
) -> None:
    """The velocity towards each route's point. A near one is a bend or a stop, so the guard must be able to brake."""
    for row in rows:
        body, duty, aim = bodies[row], duties[row], points[row] - senses.positions[row]
        pace = 1.0 if duty.mode == CHASE else orders[0].search_pace if duty.mode == SEARCH else orders[0].pace
        if duty.is_going:
            speed = max(math.sqrt(body.max_braking * length(aim)), SLOWEST * body.max_speed)
            wanted[row] = unit(aim, 0j) * min(speed, pace * body.max_speed)
        elif duty.mode == SEARCH:
            turn = cmath.exp(2j * math.pi * duty.stayed / orders[0].search_time)
            wanted[row] = duty.gaze * turn * min(LOOKING_SPEED, pace * body.max_speed)
        wanted[row] *= senses.frames[row].conjugate()
