"""What a path costs: its departure from the preferred velocity, and how near it comes to the obstacles."""

from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.complex_lanes import ComplexLanes, load_vectors, scaled, store_vectors
from steer_gym.sim.maths.geometry import cross, dot, length, norm2
from steer_gym.sim.maths.simd import Lanes, bits, load, store, where
from steer_gym.sim.motion.shapes import Shaped
from steer_gym.sim.motion.vehicles import acceleration_of, has_wheels, turn_rate_of
from steer_gym.steering.body import OwnBody
from steer_gym.steering.gaps import NearObstacles, least_gaps
from steer_gym.steering.manoeuvres.records import Manoeuvre
from steer_gym.steering.rollouts.legs import asked_at, departure_from
from steer_gym.steering.rollouts.paths import drive, hunt
from steer_gym.steering.rollouts.records import PathRequest, Paths, PlannerSettings, Schedule

COLLISION = 40.0  # its cost, where standing still costs 1
FACING = 0.4  # the cost on wheels of facing away from the preferred direction
CREEP = 0.25  # the share of the margin that is kept from still things at no speed

Problem = tuple[PlannerSettings, Schedule, OwnBody, PathRequest]


@kernel
def roll_out(
    problem: Problem, near: NearObstacles, paths: Paths, at: int, first: int, last: int, enough: float, points: Array,
    manoeuvre: Manoeuvre, shaped: Shaped,
) -> None:  # fmt: skip
    """Advance and score the lanes from `at` on over samples `first` to `last`, or until all have cost `enough`.

    `points` gets each sample's positions, unless it is empty.
    """
    settings, schedule, body, request = problem
    position = load_vectors(paths.position, at)
    asked = (position, position.real, position.real) if shaped is None else asked_at(manoeuvre.leg, position)
    for sample in range(first, last):
        seconds, time = schedule.durations[sample], schedule.times[sample]
        step = drive(body, paths, at, seconds, asked, sample == 0, shaped)
        position, heading = load_vectors(paths.position, at), load_vectors(paths.heading, at)
        widest = widest_margin(settings, body, time) + (body.radius if body.outline.count else 0.0)
        to_movers, to_still = least_gaps(
            near, request.obstacles, position, step, time, seconds, widest, shaped, body.outline, heading
        )
        if settings.target_radius > 0:
            to_movers = min(to_movers, hunt(settings, body, request, paths, at, seconds))
        if shaped is not None and manoeuvre.leg.count:
            asked, velocity = asked_at(manoeuvre.leg, position), load_vectors(paths.velocity, at)
            cost = departure_from(manoeuvre.leg, asked, velocity, heading, request.slowness_cost)
        else:
            cost = _departure(problem, paths, at)
        cost = cost + _danger(problem, paths, at, sample, to_movers, to_still)
        cost = load(paths.cost, at) + cost * load(paths.is_running, at) * schedule.weights[sample]
        store(paths.cost, at, cost)
        if settings.reach > 0:
            _end_at_target(settings, request, paths, at, time)
        if len(points):
            store_vectors(points[sample], at, position)
        if not bits(cost < enough):
            return


@kernel
def bound_costs(problem: Problem, paths: Paths, at: int, has_leg: bool) -> None:
    """The cost so far, and the least still to come: a collision lasts, and a velocity takes time to change."""
    settings, schedule, body, request = problem
    rate = acceleration_of(body) / body.max_speed + (body.max_turn_rate if has_wheels(body) else 0.0)
    deviation = _deviation(settings, request, load_vectors(paths.velocity, at)) * ((not has_leg) / body.max_speed)
    to_come = deviation * 0
    for sample in range(schedule.first_samples, schedule.samples):
        deviation = max(deviation - rate * schedule.durations[sample], 0)
        collision = load(paths.has_collided, at) * (COLLISION * schedule.fading[sample])
        to_come = to_come + (deviation + collision) * schedule.weights[sample]
    store(paths.bound, at, load(paths.cost, at) + to_come * load(paths.is_running, at))


@inline
def widest_margin(settings: PlannerSettings, body: OwnBody, time: float) -> float:
    return max(settings.margin + settings.margin_growth * time, still_margin(settings, body))


@inline
def still_margin(settings: PlannerSettings, body: OwnBody) -> float:
    """At top speed."""
    return max(settings.margin, settings.lateness * body.max_speed)


@inline
def _departure(problem: Problem, paths: Paths, at: int) -> Lanes:
    settings, _, body, request = problem
    velocity = load_vectors(paths.velocity, at)
    slowness = max(request.speed - length(velocity), 0) * request.slowness_cost
    cost = (_deviation(settings, request, velocity) + slowness) * (1 / body.max_speed)
    if has_wheels(body):
        return cost + (1 - dot(load_vectors(paths.heading, at), request.direction)) * (FACING / 2)
    return cost


@inline
def _deviation(settings: PlannerSettings, request: PathRequest, velocity: ComplexLanes) -> Lanes:
    """In m/s, from the preferred velocity."""
    along, across = dot(velocity, request.direction), cross(request.direction, velocity)
    return length(complex(along - request.speed, across * settings.straightness))


@inline
def _danger(problem: Problem, paths: Paths, at: int, sample: int, to_movers: Lanes, to_still: Lanes) -> Lanes:
    """The cost of using up the margins, and of collisions. Where every path hits a wall, the slowest costs least."""
    settings, schedule, body, _ = problem
    speed = length(load_vectors(paths.velocity, at))
    if body.outline.count and has_wheels(body):  # its corners move as it turns
        speed = max(speed, abs(turn_rate_of(body, speed, load(paths.turn, at))) * body.radius)
    pace = speed * (1 / body.max_speed)
    creep, margin = CREEP * settings.margin, settings.margin + settings.margin_growth * schedule.times[sample]
    room = min(to_movers * (1 / margin), to_still / (creep + pace * (still_margin(settings, body) - creep)))
    depth = max(1 - room, 0)
    is_running = load(paths.is_running, at)
    has_collided = where(room < 0, max(load(paths.has_collided, at), is_running), load(paths.has_collided, at))
    has_crashed = where(to_still < 0, 1, load(paths.has_crashed, at))
    store(paths.has_collided, at, has_collided)
    store(paths.has_crashed, at, has_crashed)
    nearness = (settings.caution + pace * settings.braking) * min(depth * depth, 4)
    impact = has_crashed * pace * (1.0 if settings.target_radius == 0 else 0.0)  # the hunted gain nothing by stopping
    return (nearness + (has_collided + impact) * COLLISION) * schedule.fading[sample]


@inline
def _end_at_target(settings: PlannerSettings, request: PathRequest, paths: Paths, at: int, time: float) -> None:
    offset = load_vectors(paths.position, at) - (request.target_offset + scaled(request.target_velocity, time))
    is_there = norm2(offset) < (1 - load(paths.has_collided, at)) * settings.reach**2
    store(paths.is_running, at, where(is_there, 0, load(paths.is_running, at)))
