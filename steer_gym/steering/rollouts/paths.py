"""Advancing the paths in the lanes from `at` on by one sample: the vehicle, and a target that hunts it."""

from steer_gym.sim.compiler import inline
from steer_gym.sim.maths.complex_lanes import ComplexLanes, chosen, load_vectors, rotation, scaled, store_vectors
from steer_gym.sim.maths.geometry import clip, cross, dot, length
from steer_gym.sim.maths.simd import Lanes, load, store, where
from steer_gym.sim.motion.shapes import Shaped
from steer_gym.sim.motion.vehicles import AT_ONCE, acceleration_of, advance, has_wheels, is_car
from steer_gym.steering.body import REACTION_TIME, OwnBody
from steer_gym.steering.gaps import TINY
from steer_gym.steering.rollouts.legs import Asked
from steer_gym.steering.rollouts.records import PathRequest, Paths, PlannerSettings

HUNTER_LEAD = 0.7  # the most seconds by which a hunter aims ahead


@inline
def drive(
    body: OwnBody, paths: Paths, at: int, seconds: float, asked: Asked, is_first: bool, shaped: Shaped
) -> ComplexLanes:
    """Returns the step that each path has taken. One that follows a leg keeps the command that it began with."""
    old_velocity, heading = load_vectors(paths.velocity, at), load_vectors(paths.heading, at)
    command, course = load_vectors(paths.command, at), load_vectors(paths.course, at)
    if shaped is not None:
        share = load(paths.following, at)
        speed, turn = asked[1] * share, asked[2] if is_car(body) else asked[2] * asked[1] * share
        command, course = chosen(share >= 0, complex(speed, turn), command), chosen(share >= 0, asked[0], course)
    if has_wheels(body):
        command = _onto_course(body, heading, command, course, seconds)
    if shaped is not None and is_first:
        store_vectors(paths.command, at, command)
    turn, old_share = load(paths.turn, at), _old_share(body, seconds)
    velocity, heading, turn, step = advance(body, old_velocity, heading, turn, command, seconds, old_share)
    store_vectors(paths.position, at, load_vectors(paths.position, at) + step)
    store_vectors(paths.velocity, at, velocity)
    store_vectors(paths.heading, at, heading)
    store(paths.turn, at, turn)
    return step


@inline
def hunt(
    settings: PlannerSettings, body: OwnBody, request: PathRequest, paths: Paths, at: int, seconds: float
) -> Lanes:
    """On each path, the target keeps its speed and turns towards where the agent is going. Returns the gap to it."""
    speed, most = length(request.target_velocity), settings.target_turn_rate * seconds
    hunter, heading = load_vectors(paths.hunter, at), load_vectors(paths.hunter_heading, at)
    offset = load_vectors(paths.position, at) - hunter
    lead = min(length(offset) * (1 / max(speed, 1e-3)), HUNTER_LEAD)
    aim = offset + scaled(load_vectors(paths.velocity, at), lead)
    heading = heading * rotation(clip(cross(heading, aim) / max(dot(heading, aim), TINY), -most, most))
    travel = scaled(heading, speed * seconds)
    store_vectors(paths.hunter, at, hunter + travel)
    store_vectors(paths.hunter_heading, at, heading)
    return length(offset - travel) - (settings.target_radius + body.radius)


@inline
def _onto_course(
    body: OwnBody, heading: ComplexLanes, command: ComplexLanes, course: ComplexLanes, seconds: float
) -> ComplexLanes:
    """The command that turns to a direction, and slows by the angle still to turn. Without one, it is unchanged."""
    cosine, sine = dot(heading, course), cross(heading, course)
    error = where(cosine >= 0, sine, where(sine < 0, sine * 0 - 2, 2))
    if is_car(body):  # it must keep rolling to turn
        gain = 1 / max(abs(command.real) * (2 * max(seconds, body.dt) + body.lag), 0.3 * body.turning_radius)
        turn = command.imag + where(command.real < 0, -error, error) * gain
        return complex(command.real, clip(turn, -body.max_turn, body.max_turn))
    gain = 1 / (max(seconds, body.max_turn_rate / body.max_turn_acceleration) + body.lag)
    turn_rate = clip(command.imag + error * gain, -body.max_turn_rate, body.max_turn_rate)
    return complex(where(cosine >= 0, command.real * (1 - sine * sine), 0), turn_rate)


@inline
def _old_share(body: OwnBody, seconds: float) -> float:
    """The old velocity's share in a sample's travel. The simulator changes the velocity first and then moves."""
    # With the true share at short steps, every path that starts within `padding` of something would collide alike.
    share = max(0.5 - 0.5 * max(body.dt, REACTION_TIME) / seconds, 0.0)
    return share if acceleration_of(body) < AT_ONCE else 0.0
