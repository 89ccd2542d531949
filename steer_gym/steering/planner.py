"""Behaviours that roll out the vehicle's possible paths and take the best: `planner` and `dwa`."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from steer_gym.render.marks import Path, Spot
from steer_gym.sim.compiler import entry, kernel
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.complex_lanes import rotation
from steer_gym.sim.maths.geometry import cross, dot, length, limit, unit
from steer_gym.sim.motion.shapes import Shaped
from steer_gym.sim.motion.vehicles import action_for, has_wheels, turn_rate_of, turned
from steer_gym.steering.base import Situation, Steering, Tune, parameters
from steer_gym.steering.body import REACTION_TIME, OwnBody
from steer_gym.steering.gaps import NearObstacles
from steer_gym.steering.impatience import cost_of_slowness, is_time_to_retreat
from steer_gym.steering.manoeuvres.guiding import guide, has_shape
from steer_gym.steering.manoeuvres.records import Manoeuvre
from steer_gym.steering.manoeuvres.surroundings import MAX_KEPT
from steer_gym.steering.perception.obstacles import Obstacle, ScanArrays, find_obstacles
from steer_gym.steering.perception.odometry import Odometry
from steer_gym.steering.perception.rays import BlindSector, blindness, of_row
from steer_gym.steering.perception.unseen import add_rebounds, add_remembered, add_still_twins
from steer_gym.steering.planned import Planned
from steer_gym.steering.prefetch import prefetch
from steer_gym.steering.rollouts import moves
from steer_gym.steering.rollouts.records import (
    FIRST_MOVES,
    LANES,
    MAX_SAMPLES,
    PathRequest,
    Paths,
    PlannerMemory,
    PlannerSettings,
    Schedule,
    Trace,
)
from steer_gym.steering.rollouts.search import best_first_move, gather_obstacles
from steer_gym.steering.vectors import Floats, as_complex, as_vectors

FAR_AWAY = 1e6  # metres to a target that is out of sight
TURNING = 0.5  # the share of its top turn rate with which a vehicle on wheels must be able to curve onto the target
KEEP_RIGHT = complex(np.exp(-1j * np.radians(60)))  # it turns a deadlock among equals into a roundabout
NO_MANOEUVRE = Manoeuvre.zeros(1)
NOT_IN_DWA = ("second_move", "margin_growth", "memory", "rebounds", "reach", "target_turn_rate", "braking", "lateness")

Padding = Annotated[NonNegativeFloat, Tune(0.0, 0.3)]
Caution = Annotated[PositiveFloat, Tune(1.0, 40.0)]
FadeTime = Annotated[PositiveFloat, Tune(0.2, 4.0)]
Straightness = Annotated[float, Field(ge=0, le=1), Tune(0.2, 1.0)]
Inertia = Annotated[NonNegativeFloat, Tune(0.0, 0.2)]
Thickness = Annotated[NonNegativeFloat, Tune(0.1, 0.9)]
TargetRadius = Annotated[NonNegativeFloat, Tune(0.3, 2.0)]


@parameters
class Planner(Steering):
    """Do what `intent` wants, along the best of about 1,000 paths of two moves among the obstacles as they will be.

    A path's cost is its departure from the wanted velocity, plus its danger. The margin kept from things that move
    grows with time, as the prediction gets less sure, and danger fades with time, as there will be new plans.
    """

    intent: Steering
    first_move: Annotated[PositiveFloat, Tune(0.2, 1.2)] = 0.4  # seconds
    second_move: Annotated[PositiveFloat, Tune(0.4, 3.0)] = 0.8
    margin: Annotated[PositiveFloat, Tune(0.03, 0.8)] = 0.15  # metres
    margin_growth: Annotated[NonNegativeFloat, Tune(0.0, 0.8)] = 0.25  # m/s
    caution: Caution = 4.0  # the cost of using up the whole margin, where standing still costs 1
    fade_time: FadeTime = 0.8  # seconds in which danger falls to 1/e
    straightness: Straightness = 0.7  # how much going sideways costs
    inertia: Inertia = 0.02  # the cost of changing the velocity
    thickness: Thickness = 0.4  # metres, the radius assumed for something that only one ray hits
    memory: Annotated[NonNegativeFloat, Tune(0.0, 3.0)] = 1.0  # seconds for which what is out of sight is kept
    reach: Annotated[NonNegativeFloat, Tune(0.1, 0.8)] = 0.0  # above 0, a path ends this near to the target
    target_radius: TargetRadius = 0.0  # above 0, the target is avoided too
    target_turn_rate: Annotated[NonNegativeFloat, Tune(0.0, 240.0)] = 90.0  # deg/s at which it is taken to home in
    rebounds: bool = True  # whether what moves may bounce off walls
    padding: Padding = 0.0  # metres added to the radius of the agent
    braking: Annotated[NonNegativeFloat, Tune(0.0, 60.0)] = 0.0  # added to `caution` at top speed, and less when slower
    # Seconds by which a plain lidar's scans may be late. It is not tuned, as the simulator's scans never are.
    lateness: NonNegativeFloat = 0.3

    def get_steering(self, obs: Situation) -> Floats:
        lateness, turn_rate = (
            0.0 if "ray_velocity" in obs.layout else self.lateness,
            math.radians(self.target_turn_rate),
        )
        return _follow_best_path(self, obs, predicts=True, lateness=lateness, target_turn_rate=turn_rate)


@parameters
class Dwa(Steering):
    """The dynamic window approach: hold one move for the whole horizon, and take every obstacle to stand still."""

    intent: Steering
    horizon: Annotated[PositiveFloat, Tune(0.3, 3.0)] = 1.0
    margin: Annotated[PositiveFloat, Tune(0.1, 2.5)] = 0.4  # may be wide: nothing else allows for an obstacle's motion
    caution: Caution = 4.0
    fade_time: FadeTime = 0.8
    straightness: Straightness = 0.7
    inertia: Inertia = 0.02
    thickness: Thickness = 0.4
    target_radius: TargetRadius = 0.0
    padding: Padding = 0.0

    def get_steering(self, obs: Situation) -> Floats:
        return _follow_best_path(self, obs, predicts=False, first_move=self.horizon, **dict.fromkeys(NOT_IN_DWA, 0))


class _Workspace(NamedTuple):
    """A planner's settings and scratch space. All but `near` are (1,) records."""

    settings: Array
    second_moves: Array
    schedule: Array
    request: Array
    paths: Array
    near: NearObstacles


class _Rows(NamedTuple):
    """(batch,) arrays. Vectors are x + yj."""

    bodies: Array
    odometries: Array
    plans: Array
    remembered: Array  # (batch, capacity) Obstacle
    velocities: Array
    headings: Array
    target_offsets: Array
    target_velocities: Array
    forces: Array  # the intent's, and then the planner's
    actions: Array


def _follow_best_path(owner: Planner | Dwa, obs: Situation, **values: Any) -> Floats:
    forces, scan = as_complex(obs.steer(owner.intent)), obs._scan(assume_still=not values["predicts"])
    work = obs._constant(owner, lambda: _workspace(owner, obs, len(scan.found), values))
    offsets, velocities = np.full(obs.batch, FAR_AWAY, complex), np.zeros(obs.batch, complex)
    if "target_direction" in obs.layout:
        offsets = np.where(obs.target_visible, as_complex(obs.target_offset), offsets)
        velocities = as_complex(obs.target_velocity) if values["predicts"] else velocities
    kept = (
        obs._storage(owner, PlannerMemory.dtype),
        obs._storage(owner, Obstacle.dtype, len(scan.found) * values["predicts"]),
    )
    seen = as_complex(obs.velocity), as_complex(obs.heading), offsets, velocities
    rows = _Rows(obs._bodies, obs._odometry, *kept, *seen, forces, np.zeros(obs.batch, complex))
    traces = Trace.zeros(0 if obs._marks is None else FIRST_MOVES)
    points = np.zeros((MAX_SAMPLES if len(traces) else 0, 2, LANES), np.float32)
    manoeuvres, shaped = NO_MANOEUVRE, has_shape(obs) or None
    if shaped:
        margins = np.maximum(owner.margin, values["lateness"] * obs._bodies["max_speed"])
        manoeuvres = guide(obs, owner, forces, margins, values["predicts"])
    bodies_differ = obs._memory.params is not None
    _plan(work, scan, obs._scanners.blind, bodies_differ, obs._playing, rows, manoeuvres, shaped, points, traces)
    if obs._marks is not None:
        if manoeuvres["leg"]["count"][0]:
            way = manoeuvres["way"][0, manoeuvres["step"][0] : manoeuvres["steps"][0]]
            obs._marks += [Spot(point) for point in way["position"].tolist()]
        for trace in traces:
            path = (0j, *trace["points"][: trace["count"]].tolist())
            obs._marks.append(Path(path, bool(trace["has_collided"]), bool(trace["is_chosen"])))
    return Planned.of(as_vectors(rows.forces), rows.actions)


def _workspace(owner: Steering, obs: Situation, capacity: int, values: dict[str, Any]) -> _Workspace:
    tables = {"has_free_moves": moves.has_free_moves(obs.agent), "first_actions": moves.first_actions(obs.agent)}
    settings = PlannerSettings.one(owner, **values, **tables).reshape(1)
    scratch = (
        Schedule.zeros(1),
        PathRequest.zeros(1),
        Paths.zeros(1),
        NearObstacles.with_room_for(capacity + MAX_KEPT + 1),
    )
    return _Workspace(settings, moves.SECOND_TABLE, *scratch)


@entry
def _plan(
    work: _Workspace, scan: ScanArrays, blinds: Array, bodies_differ: bool, playing: Array, rows: _Rows,
    manoeuvres: Array, shaped: Shaped, points: Array, traces: Array,
) -> None:  # fmt: skip
    """Each row sees, searches and acts in one go, while its obstacles are in the processor's cache."""
    settings, schedule, request, paths = work.settings[0], work.schedule[0], work.request[0], work.paths[0]
    for number, row in enumerate(playing):
        body, odometry, plan, blind = rows.bodies[row], rows.odometries[row], rows.plans[row], of_row(blinds, row)
        problem, manoeuvre = (settings, schedule, body, request), of_row(manoeuvres, row)
        if bodies_differ or number == 0:
            moves.fill_schedule(settings, body, schedule)
        if odometry.is_fresh:
            plan.move, plan.remembered = 0j, 0
        _fill_request(rows, row, request)
        count = _see(settings, scan, row, body, odometry, plan, rows.remembered[row])
        if request.slowness_cost > 0:
            request.direction *= _way_out(settings, body, plan, blind, rows.headings[row], scan.found[:count])
        request.obstacles = gather_obstacles(problem, scan.found[:count], work.near, manoeuvre, shaped)
        _prefetch_row(scan, rows, playing[min(number + 1, len(playing) - 1)])
        last_move = turned(body, plan.move, odometry.rotation)
        moves.begin_first_moves(problem, blind, rows.headings[row], last_move, paths, manoeuvre.leg)
        best = best_first_move(
            problem,
            work.second_moves[0],
            work.near,
            paths,
            points[: 0 if row else MAX_SAMPLES],
            traces,
            manoeuvre,
            shaped,
        )
        plan.move = velocity = complex(float(paths.command[0, best]), float(paths.command[1, best]))
        if has_wheels(body):
            velocity = (
                rows.headings[row]
                * rotation(turn_rate_of(body, plan.move.real, plan.move.imag) * schedule.durations[0])
                * plan.move.real
            )
        rows.forces[row] = velocity - rows.velocities[row]
        # An intent such as wander aims relative to the heading. Taken up at every short step, it would go in circles.
        seconds = max(body.dt, REACTION_TIME) if settings.has_free_moves else body.dt
        rows.actions[row] = action_for(body, request.start.velocity, plan.move, body.dt, seconds)


@kernel
def _prefetch_row(scan: ScanArrays, rows: _Rows, row: int) -> None:
    prefetch(scan.channels[row])
    prefetch(scan.distances[row])
    prefetch(rows.odometries[row : row + 1])
    prefetch(rows.remembered[row, : rows.plans[row].remembered])


@kernel
def _see(
    settings: PlannerSettings,
    scan: ScanArrays,
    row: int,
    body: OwnBody,
    odometry: Odometry,
    plan: PlannerMemory,
    remembered: Array,
) -> int:
    """Fill `scan.found` with the obstacles as they are and may become, and return their number."""
    count = find_obstacles(scan, row, body, settings.thickness)
    if settings.predicts:
        count = add_remembered(scan, row, count, remembered[: plan.remembered], odometry, body.dt, settings.memory)
        plan.remembered = 0
        for i in range(count):
            remembered[plan.remembered] = scan.found[i]
            plan.remembered += not scan.found[i].is_guess
        if settings.lateness > 0:
            count = add_still_twins(scan.found, count)
    return add_rebounds(scan.found, count, settings.first_move + settings.second_move) if settings.rebounds else count


@kernel
def _fill_request(rows: _Rows, row: int, request: PathRequest) -> None:
    body, odometry, velocity = rows.bodies[row], rows.odometries[row], rows.velocities[row]
    start, given = request.start, odometry.start
    start.position, start.velocity = given.position, given.velocity
    start.heading, start.turn = given.heading, given.turn
    request.target_offset, request.target_velocity = rows.target_offsets[row], rows.target_velocities[row]
    preferred = limit(velocity + rows.forces[row], body.max_speed)
    request.speed = length(preferred)
    request.direction = preferred * (1 / request.speed) if request.speed > 1e-6 else rows.headings[row]
    if has_wheels(body) and dot(request.direction, unit(request.target_offset, 0j)) > 0.9:
        request.speed = min(
            request.speed, _speed_to_curve_onto(body, start.heading, request.target_offset - start.position)
        )
    preferred = request.direction * request.speed
    request.slowness_cost = cost_of_slowness(rows.plans[row].patience, odometry.is_fresh, velocity, preferred, body.dt)


@kernel
def _way_out(
    settings: PlannerSettings,
    body: OwnBody,
    plan: PlannerMemory,
    blind: BlindSector,
    heading: complex,
    obstacles: Array,
) -> complex:
    """How a blocked agent turns its preferred direction: right among equals, or round if no path leads back."""
    if has_wheels(body):
        can_get_away = settings.second_move > 0 or blindness(blind, body, heading, -1 + 0j) <= 0
        return -1 + 0j if is_time_to_retreat(plan.patience) and not can_get_away else 1 + 0j
    for each in obstacles:
        is_alike = each.velocity != 0 and abs(each.radius - body.radius) < 0.1 * body.radius
        if is_alike and length(each.position) < 6 * body.radius:
            return KEEP_RIGHT
    return 1 + 0j


@kernel
def _speed_to_curve_onto(body: OwnBody, heading: complex, offset: complex) -> float:
    """Any faster, and the point would lie inside the turning circle, where the vehicle would orbit it for ever."""
    aside = abs(cross(heading, offset)) if dot(heading, offset) > 0 else length(offset)
    return TURNING * body.max_turn_rate * length(offset) ** 2 / max(2 * aside, 1e-9)
