"""The candidate moves: a first one, and then a second one."""

import math
from typing import Annotated

import numpy as np

from steer_gym.scenario.sections import AgentSettings
from steer_gym.sim.compiler import inline, kernel
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.complex_lanes import chosen, load_vectors, scaled, store_vectors
from steer_gym.sim.maths.geometry import dot, length, unit
from steer_gym.sim.maths.simd import RAY_LANES, Lanes, load, store, where
from steer_gym.sim.motion.actions import Actions
from steer_gym.sim.motion.vehicles import command_of, command_towards, has_wheels
from steer_gym.steering.body import OwnBody
from steer_gym.steering.manoeuvres.records import Leg
from steer_gym.steering.perception.rays import BlindSector, blindness
from steer_gym.steering.rollouts.costs import Problem
from steer_gym.steering.rollouts.records import (
    FIRST_MOVES,
    MAX_SAMPLES,
    SECOND_MOVES,
    Paths,
    PlannerSettings,
    Schedule,
)

FREE_MOVES = 3  # the first few moves are filled in for each row: the preferred one, the last one, and carrying on
FORBIDDEN = 1e6  # the cost of a move into space that no ray sees
FOLLOWERS = (
    (0, 1.0),
    (61, 0.65),
    (62, 0.4),
    (63, 0.2),
)  # the first moves that follow a leg, and their shares of its speed


def fan(speed: float, *degrees: float) -> list[complex]:
    angles = [side * angle for angle in degrees for side in ((1,) if angle in (0, 180) else (1, -1))]
    return [speed * np.exp(1j * np.radians(angle)) for angle in angles]


def arcs(speed: float, *turns: float) -> list[complex]:
    return [complex(speed, side * turn) for turn in turns for side in ((1, -1) if turn else (1,))]


# Velocities, as multiples of top speed in the preferred direction.
VELOCITIES = np.array(
    [0] * (FREE_MOVES + 1)
    + fan(1.0, 0, 8, 17, 28, 40, 54, 70, 88, 108, 130, 155, 180)
    + fan(0.7, 0, 12, 27, 45, 65, 90, 120, 150, 180)
    + fan(0.45, 0, 22, 48, 75, 105, 140, 180)
    + fan(0.2, 0, 35, 70, 110, 150, 180)
)
# Actions for wheels.
ARCS = np.array(
    [0] * FREE_MOVES
    + arcs(1.0, 0, 0.06, 0.14, 0.27, 0.45, 0.7, 1)
    + arcs(0.7, 0, 0.06, 0.14, 0.27, 0.45, 0.7, 1)
    + arcs(0.42, 0, 0.06, 0.14, 0.27, 0.45, 0.7, 1)
    + arcs(0.18, 0, 0.08, 0.2, 0.4, 0.8)
    + arcs(0.0, 0, 0.15, 0.45, 1)
    + arcs(-0.25, 0, 0.35)
    + arcs(-0.8, 0, 0.4)
)
# Each second move is a multiple of: the preferred velocity, top speed in its direction, top speed along the path,
# or the first move.
PREFERRED, AHEAD, OWN, SAME = range(4)
_SECOND: dict[int, list[complex]] = {
    PREFERRED: [1, 0.5, 0],
    AHEAD: fan(1.0, 25, 55, 90, 130, 180),
    OWN: fan(1.0, 0) + fan(0.6, 35),
    SAME: [1],
}
_FACTORS = np.tile(np.concatenate(list(_SECOND.values())), 2)


class SecondMoves(Record):
    """For the lanes that follow a pair of first moves."""

    parent: Annotated[Array, (np.float32, 2 * SECOND_MOVES)]  # 0 or 1
    kind: Annotated[Array, (np.float32, 2 * SECOND_MOVES)]
    turn: Annotated[Array, (np.float32, (2, 2 * SECOND_MOVES))]  # of unit length
    share: Annotated[Array, (np.float32, 2 * SECOND_MOVES)]  # of the speed


SECOND_TABLE = SecondMoves.one(
    parent=np.repeat([0, 1], SECOND_MOVES),
    kind=[kind for kind, moves in _SECOND.items() for _ in moves] * 2,
    turn=[np.cos(np.angle(_FACTORS)), np.sin(np.angle(_FACTORS))],
    share=np.abs(_FACTORS),
).reshape(1)


def has_free_moves(agent: AgentSettings) -> bool:
    """A point mass can reach any velocity by discrete pushes. Other vehicles then have only their few actions."""
    return agent.actions != "discrete" or agent.vehicle == "point-mass"


def first_actions(agent: AgentSettings) -> Array:
    """(FIRST_MOVES,) as shares of the limits."""
    if has_free_moves(agent):
        return ARCS if agent.has_wheels else VELOCITIES
    table = Actions(agent).table
    return table[np.linspace(0, len(table) - 1, FIRST_MOVES).round().astype(int)]


@kernel
def fill_schedule(settings: PlannerSettings, body: OwnBody, schedule: Schedule) -> None:
    """The samples do not depend on the step, and in each the agent travels little more than its radius."""
    for move in range(FIRST_MOVES):
        action = settings.first_actions[move]
        command = command_of(body, 0j, action, body.dt) if has_wheels(body) else scaled(action, body.max_speed)
        schedule.first_moves[0, move], schedule.first_moves[1, move] = command.real, command.imag
    longest = min(1.2 * body.half_width / body.max_speed, 0.3)
    if has_wheels(body):  # it passes closer to walls, having no way to sidestep
        longest *= 0.6
    most = MAX_SAMPLES // 2 if settings.second_move > 0 else MAX_SAMPLES
    first = min(max(math.ceil(settings.first_move / longest), 3), most)
    second = min(max(math.ceil(settings.second_move / longest), 3), MAX_SAMPLES - most)
    schedule.first_samples, schedule.samples, time = first, first + second, 0.0
    for sample in range(first + second):
        seconds = settings.first_move / first if sample < first else settings.second_move / second
        time += seconds
        schedule.durations[sample], schedule.times[sample] = seconds, time + body.delay
        schedule.weights[sample] = seconds / (settings.first_move + settings.second_move)
        schedule.fading[sample] = math.exp(-time / settings.fade_time)


@kernel
def begin_first_moves(
    problem: Problem, blind: BlindSector, heading: complex, last_move: complex, paths: Paths, leg: Leg
) -> None:
    """`heading` is the agent's as it observes, and the paths begin when the next action takes effect.

    No move goes the way that the scanner does not look, unless the `leg` does.
    """
    settings, schedule, body, request = problem
    start, is_relative = request.start, settings.has_free_moves and not has_wheels(body)
    for at in range(0, FIRST_MOVES, RAY_LANES):
        commands = load_vectors(schedule.first_moves, at)
        store_vectors(paths.command, at, commands * (request.direction if is_relative else 1 + 0j))
    present = complex(dot(start.velocity, start.heading), start.turn) if has_wheels(body) else start.velocity
    if settings.has_free_moves:
        preferred = command_towards(body, start.heading, request.direction * request.speed, max(0.3, body.dt))
        carrying_on = complex(present.real, 0.0) if has_wheels(body) else present
        for lane, command in enumerate((preferred, last_move, carrying_on)):
            paths.command[0, lane], paths.command[1, lane] = command.real, command.imag
    for at in range(0, FIRST_MOVES, RAY_LANES):
        store(paths.following, at, -1.0)
    for lane, share in FOLLOWERS:
        if leg.count and settings.has_free_moves:
            paths.following[lane], paths.command[0, lane], paths.command[1, lane] = share, present.real, present.imag
    per_x, per_y = 1 / body.max_speed, 1 / (body.max_turn if has_wheels(body) else body.max_speed)
    for at in range(0, FIRST_MOVES, RAY_LANES):
        commands = load_vectors(paths.command, at)
        change = commands - present
        cost = length(complex(change.real * per_x, change.imag * per_y)) * settings.inertia
        is_blind = (blindness(blind, body, heading, commands) > 0) & (commands.real * (leg.speeds[0] * leg.count) <= 0)
        store(paths.cost, at, where(is_blind & (load(paths.following, at) < 0), FORBIDDEN, cost))
        store_vectors(paths.position, at, start.position)
        store_vectors(paths.velocity, at, start.velocity)
        store_vectors(paths.heading, at, start.heading)
        store(paths.turn, at, start.turn)
        store_vectors(paths.course, at, 0j)
        store_vectors(paths.hunter, at, request.target_offset + request.target_velocity * body.delay)
        store_vectors(paths.hunter_heading, at, unit(request.target_velocity, 1 + 0j))
        store(paths.has_collided, at, 0.0)
        store(paths.has_crashed, at, 0.0)
        store(paths.is_running, at, 1.0)


@kernel
def begin_second_moves(
    problem: Problem, table: SecondMoves, paths: Paths, pair: tuple[int, int], first: int, has_leg: bool
) -> None:
    """Branch second moves off the two paths in `pair`, into the lanes from FIRST_MOVES + `first` on."""
    _, _, body, request = problem
    at, is_latter = FIRST_MOVES + first, load(table.parent, first) > 0
    for vectors in (paths.position, paths.velocity, paths.heading, paths.command, paths.hunter, paths.hunter_heading):
        _branch(vectors[0], pair, is_latter, at)
        _branch(vectors[1], pair, is_latter, at)
    for numbers in (paths.turn, paths.following, paths.has_collided, paths.has_crashed, paths.is_running, paths.cost):
        _branch(numbers, pair, is_latter, at)

    kind, share = load(table.kind, first), load(table.share, first)
    own = load_vectors(paths.heading, at)
    if not has_wheels(body):
        velocity = load_vectors(paths.velocity, at)
        own = chosen(length(velocity) > 1e-6, scaled(velocity, 1 / max(length(velocity), 1e-6)), request.direction)
    course = load_vectors(table.turn, first) * chosen(kind >= OWN, own, request.direction)
    speed = where(kind <= PREFERRED, share * request.speed, share * body.max_speed)
    command = complex(speed, speed * 0) if has_wheels(body) else scaled(course, speed)
    store_vectors(paths.command, at, chosen(kind < SAME, command, load_vectors(paths.command, at)))
    store_vectors(paths.course, at, chosen(kind < SAME, course, 0j))
    if has_leg:
        store(paths.following, at, where(kind <= PREFERRED, share, where(kind < SAME, -1, load(paths.following, at))))


@inline
def _branch(numbers: Array, pair: tuple[int, int], is_latter: Lanes, at: int) -> None:
    former = load(numbers, at) * 0 + numbers[np.uint64(pair[0])]
    store(numbers, at, where(is_latter, numbers[np.uint64(pair[1])], former))
