"""A game's guard, which patrols, gives chase, searches and returns."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from steer_gym._errors import SteerGymError
from steer_gym.sim.data.records import Array, Record
from steer_gym.steering.base import Situation, Steering, Tune, parameters
from steer_gym.steering.roaming import Stroll, WalkingPace
from steer_gym.steering.targeting import SLOWEST, Pursue
from steer_gym.steering.vectors import Floats, as_complex, as_vectors
from steer_gym.steering.whereabouts import Patrols, Whereabouts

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
    sighting: complex
    stayed: float  # seconds at the place that it was going to
    gaze: complex  # the way that it faced on getting there
    held_at: complex
    held_for: float  # seconds without leaving that place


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
        duty = obs._storage(self, Duty.dtype)
        patrols = self._patrols(obs, where, duty)
        self._change_mode(obs, where, duty)
        mode = obs._memory.modes = duty["mode"].copy()
        is_idle = (mode == PATROL) & (patrols.counts == 0)
        on_duty = np.where(mode == PATROL, patrols.point(duty["passed"]), duty["post"])
        ends = np.where((mode == CHASE) | (mode == SEARCH), duty["sighting"], on_duty)
        stays = self._note_arrivals(obs, where, duty, ends, ~is_idle & (mode != CHASE))

        points, rows = ends.copy(), obs._playing[~(is_idle | stays)[obs._playing]]
        points[rows] = where.points_ahead(rows, ends[rows])
        aims = (points - where.positions) / where.frames
        obs._aims = as_vectors(aims)
        obs.mark(obs._aims, where=~is_idle)
        paces = np.array([self.pace, 1.0, self.search_pace, self.pace])[mode]
        wanted = _along(obs, aims, paces, (points == ends) & ((mode != PATROL) | (self.pause > 0)))
        gaze = duty["gaze"] * np.exp(2j * np.pi * duty["stayed"] / self.search_time) / where.frames
        wanted = np.where(
            stays, gaze * np.minimum(LOOKING_SPEED, paces * obs.body.max_speed) * (mode == SEARCH), wanted
        )
        force = np.where(is_idle[:, None], obs.steer(self.idle), as_vectors(wanted) - obs.velocity)
        return np.where(((mode == CHASE) & (points == ends))[:, None], obs.steer(self.chase), force)

    def _patrols(self, obs: Situation, where: Whereabouts, duty: Array) -> Patrols:
        """A line for each row. Guards that are new to their duty begin it."""
        new = np.flatnonzero((obs.steps == 0) | ~duty["has_begun"])
        of_map = obs._constant(self, lambda: _patrols_of_map(obs))
        if len(new):
            duty[new] = Duty.one(**dict.fromkeys(Duty.fields, 0) | {"has_begun": True, "line": -1})
            if where.patrols is None and len(of_map.counts):
                lines, duty["passed"][new], distances = of_map.nearest(where.positions[new])
                duty["line"][new] = np.where(distances <= self.patrol_reach, lines, -1)
        with_none = Patrols(of_map.points, np.append(of_map.firsts, 0), np.append(of_map.counts, 0))
        return where.patrols or with_none.chosen(duty["line"])

    def _change_mode(self, obs: Situation, where: Whereabouts, duty: Array) -> None:
        old, stayed, is_seen = duty["mode"], duty["stayed"], obs.target_visible
        duty["post"] = np.where(old == PATROL, where.positions, duty["post"])
        if is_seen.any():
            seen_at = where.positions + as_complex(obs.target_offset) * where.frames
            duty["sighting"] = np.where(is_seen, seen_at, duty["sighting"])
        is_over = (old == CHASE) | (stayed > np.array([self.pause, 0, self.search_time, 0])[old])
        following = np.array([PATROL, SEARCH, RETURN, PATROL])[old]
        duty["passed"] += is_over & (old == PATROL)
        duty["mode"] = np.where(is_seen, CHASE, np.where(is_over, following, old))
        duty["stayed"] *= ~(is_over | is_seen)
        duty["held_for"] *= ~(is_over | is_seen)

    def _note_arrivals(self, obs: Situation, where: Whereabouts, duty: Array, ends: Array, is_going: Array) -> Array:
        """(batch,) whether each guard stays where it is, as it has arrived or can get no farther."""
        body, here = obs.body, where.positions
        has_moved = np.abs(here - duty["held_at"]) > 2 * body.radius
        duty["held_at"] = np.where(has_moved, here, duty["held_at"])
        duty["held_for"] = (duty["held_for"] + body.dt) * (is_going & ~has_moved)
        is_there = np.abs(ends - here) < np.maximum(ARRIVED * body.radius, body.max_speed * body.dt)
        stays = is_going & (is_there | (duty["held_for"] > PATIENCE) | (duty["stayed"] > 0))
        duty["gaze"] = np.where(duty["stayed"] > 0, duty["gaze"], as_complex(obs.heading) * where.frames)
        duty["stayed"] = (duty["stayed"] + body.dt) * stays
        return stays & ((duty["mode"] == SEARCH) | (self.pause > 0) | is_there & (duty["mode"] == PATROL))


def _along(obs: Situation, aims: Array, paces: Array, will_stop: Array) -> Array:
    """The velocity towards each aim. A near one means a bend or a stop, so it is as fast as can be braked by there."""
    body, distances = obs.body, np.abs(aims)
    speeds = np.maximum(np.sqrt(body.max_braking * distances), SLOWEST * body.max_speed * ~will_stop)
    return aims / np.maximum(distances, 1e-9) * np.minimum(speeds, paces * body.max_speed)


def _patrols_of_map(obs: Situation) -> Patrols:
    lines = list(obs._scenario.map.level.patrols.values()) if obs._scenario.map else []
    return Patrols.of(np.concatenate([np.zeros(0, complex), *lines]), [len(line) for line in lines])
