"""The last check of a command: could the body hold it, and then still brake short of every point of the scan?

If not, a slower or veering one is taken. The slowest is to brake, which an earlier call has checked.
`learning/onnx_graph/braking.py` has the same as nodes.
"""

import numpy as np

from steer_gym.control.rim import Rim
from steer_gym.control.scans import Scan
from steer_gym.control.stopping import turns_freely
from steer_gym.scenario import Scenario
from steer_gym.scenario.sections import AgentSettings
from steer_gym.sim.compiler import entry, inline, kernel
from steer_gym.sim.data.model import Outline
from steer_gym.sim.data.records import Array
from steer_gym.sim.maths.formulas import split_delay
from steer_gym.sim.maths.geometry import clip, closest_approach, cross, dot, length, norm2
from steer_gym.sim.motion.vehicles import acceleration_of, arc, follow, has_wheels, in_effect, is_car, turn_rate_of
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.steering.body import Kinematics, OwnBody, body_of
from steer_gym.steering.vectors import Floats

SHARES = np.array([1.0, 0.7, 0.4, 0.2, 0.05])  # of a command, in the order in which they are tried
VEERS = np.array([0.0, 0.3, -0.3])  # shares of the top turn rate, to pass what a command would graze
MARGIN = 0.003  # metres, at a crawl. A wider one would hold a policy for ever before a gap that it fits.
DRIFT, MOST_DRIFT = 0.05, 0.02  # the share of its way by which the body may be off the path, up to so many metres
ROUNDING = 1e-5  # metres; even float32 is finer than this
# A path is swept in straight stretches: so many while the command is held, and these shares of the time to stop.
# The first are short, as the way in which a turn dies out decides where the rest leads.
HOLDING, BRAKING = 3, np.diff(np.linspace(0, 1, 9) ** 2)
LAGS = 4.0  # time constants after which a body that lags has stopped
SHORT = 1e-3  # metres; the direction of a shorter stretch means little
ROLLING = 1e-4  # m/s, below which a car's turn rate says nothing of its steering
STOPS = 2  # the last choices have no speed: a disc's turn on the spot, and braking


def choices_of(agent: AgentSettings) -> tuple[Floats, Floats, Floats]:
    """For each choice, its share of a command's x and of its y, and the rad/s that it adds to that.

    Only a disc veers, as an outline could swing its tail to where the scanner does not look.
    """
    veers = VEERS * np.radians(agent.max_turn_rate) if turns_freely(agent) else np.zeros(1)
    shares = np.repeat(SHARES, len(veers))
    added = np.append(np.tile(veers, len(SHARES)), [0] * STOPS)
    return np.append(shares, [0] * STOPS), np.append(shares, [turns_freely(agent), 0]), added


class LastCheck:
    """A command or a velocity is x + yj in the robot's frame, or on wheels, speed + turn rate * 1j."""

    def __init__(self, scenario: Scenario, layout: ObservationLayout, rim: Rim) -> None:
        agent, step = scenario.settled.agent, scenario.settled.world.step
        self._body, self._rim, self._range = body_of(scenario), rim, layout.ray_ranges.max(initial=0)
        self._choices = choices_of(agent)
        self._most = np.radians(agent.max_turn_rate) if turns_freely(agent) else np.inf
        self._path = Kinematics.zeros(1 + HOLDING + len(BRAKING))
        self._ages = step * np.arange(split_delay(agent.delay, step)[0] + 2)
        self._sent_at, self._sent = np.zeros(1), np.zeros(1, complex)  # seconds ago, and the commands' integral since

    def note(self, command: complex, dt: float) -> None:
        """Every command that goes out, with the seconds until the next."""
        kept = self._sent_at.searchsorted(self._ages[-1]) + 1
        if dt > 0:
            self._sent_at = np.append(0, self._sent_at[:kept] + dt)
            self._sent = np.append(0, self._sent[:kept] + command * dt)

    def checked(
        self, command: complex, scan: Scan, shift: complex, turn: float, velocity: complex, dt: float
    ) -> tuple[complex, bool]:
        """The command to send, and whether it has lost all its speed. The robot has moved by `shift` and `turn`."""
        angles, distances = scan.angles[: scan.valid], scan.distances[: scan.valid]
        distances = np.where(distances < np.inf, distances, self._range)  # a miss shows no more than the range
        points = (self._rim.mount + self._rim.axis * np.exp(1j * angles) * distances - shift) * np.exp(-1j * turn)
        of_x, of_y, added = self._choices
        choices = command.real * of_x + 1j * (command.imag * of_y + added).clip(-self._most, self._most)
        earlier = np.diff(np.interp(self._ages, self._sent_at, self._sent)) / self._ages[1]  # each step's mean
        number = _first_safe(self._body, velocity, earlier, choices, dt, points, self._path)
        return complex(choices[number]), number >= len(choices) - STOPS


@entry
def _first_safe(
    bodies: Array, velocity: complex, earlier: Array, choices: Array, dt: float, points: Array, path: Array
) -> int:
    """A choice must keep the margin, or else as much of it as braking does. The last choice is to brake.

    The `earlier` commands, newest first, take effect as in the simulator: a delay between steps mixes two.
    """
    body, start, measured = bodies[0], path[0], _in_own_terms(bodies[0], velocity)
    start.position, start.heading = 0j, 1 + 0j
    start.velocity, start.turn = (complex(measured.real), measured.imag) if has_wheels(body) else (measured, 0.0)
    steps, share = split_delay(body.delay, body.dt)
    for age in range(steps - 1, -1, -1):
        _move(body, start, start, in_effect(earlier, age, share), body.dt, 0.0)
    needed = max(_least_gap(body, choices[-1], earlier[0], dt, points, path), 0.0) - ROUNDING
    for number in range(len(choices) - 1):
        if _least_gap(body, choices[number], earlier[0], dt, points, path) > needed:
            return number
    return len(choices) - 1


@kernel
def _least_gap(body: OwnBody, command: complex, last: complex, dt: float, points: Array, path: Array) -> float:
    """Up to MARGIN, on the way from `path[0]` that holds the command and then brakes."""
    share = split_delay(body.delay, body.dt)[1]
    for number in range(HOLDING - 1):
        mixed = command + (last - command) * share
        _move(body, path[number], path[number + 1], mixed, max(dt, body.dt) / (HOLDING - 1), 0.0)
    _move(body, path[HOLDING - 1], path[HOLDING], command * share, body.dt * (share > 0), 0.0)
    seconds = _time_to_stop(body, path[HOLDING])
    for number in range(len(BRAKING)):
        _move(body, path[HOLDING + number], path[HOLDING + number + 1], 0j, seconds * BRAKING[number], 0.5)
    # Whether the turn ends half a step sooner or later is not known, so the path widens as the body brakes.
    gap, held, lever_arm = MARGIN, path[HOLDING], body.radius if body.outline.count else 0.0
    spread = abs(turn_rate_of(body, length(held.velocity), held.turn)) * body.dt / 2
    for number in range(len(path) - 1):
        before, after = path[number], path[number + 1]
        lever = length(after.position - held.position) + lever_arm
        way = length(before.position - path[0].position) + lever_arm * length(before.heading - path[0].heading)
        doubt = spread * lever * (number >= HOLDING) + min(DRIFT * way, MOST_DRIFT)
        gap = min(gap, _gap_between(body, before, after, points, MARGIN + doubt) - doubt)
    return gap


@kernel
def _gap_between(body: OwnBody, before: Kinematics, after: Kinematics, points: Array, widest: float) -> float:
    """Up to `widest`, on the way from one pose to the next."""
    gap, within = widest, length(after.position - before.position) + 2 * (body.radius + widest)
    for point in points:
        start, end = point - before.position, point - after.position
        if norm2(start) > within * within:
            continue
        if body.outline.count == 0:
            gap = min(gap, length(closest_approach(start, end - start)) - body.radius)
        else:
            start, end = start * before.heading.conjugate(), end * after.heading.conjugate()
            gap = min(gap, _gap_to_stretch(body.outline, start, end - start))
    return gap


@kernel
def _move(body: OwnBody, old: Kinematics, new: Kinematics, command: complex, seconds: float, old_share: float) -> None:
    """The way is taken with the motion from `old_share` of the time before its end. At 0, that is the simulator's."""
    command = _in_own_terms(body, command)
    velocity, turn = follow(body, old.velocity, old.heading, old.turn, command, seconds)
    mean, mean_turn = follow(body, old.velocity, old.heading, old.turn, command, seconds * (1 - old_share))
    step, swing = arc(mean * seconds, turn_rate_of(body, dot(mean, old.heading), mean_turn) * seconds)
    new.position, new.heading, new.velocity, new.turn = old.position + step, old.heading * swing, velocity * swing, turn


@inline
def _in_own_terms(body: OwnBody, command: complex) -> complex:
    """A car's turn is the curvature of its path."""
    if not is_car(body):
        return command
    curvature = command.imag / command.real if abs(command.real) > ROLLING else 0.0
    return complex(command.real, clip(curvature, -body.max_turn, body.max_turn))


@inline
def _time_to_stop(body: OwnBody, motion: Kinematics) -> float:
    seconds = length(motion.velocity) / (body.max_braking if has_wheels(body) else acceleration_of(body))
    return max(seconds, abs(motion.turn) / body.max_turn_acceleration) + LAGS * body.lag


@inline
def _gap_to_stretch(outline: Outline, start: complex, extent: complex) -> float:
    """Along the axis that parts the two best, so it is too small only across from a corner."""
    gap = left = right = -1e300
    for side in range(outline.count):
        offset, normal = start - outline.corners[side], outline.normals[side]
        gap = max(gap, dot(offset, normal) + min(dot(extent, normal), 0.0))
        left, right = max(left, cross(extent, offset)), max(right, -cross(extent, offset))
    return max(gap, -min(left, right) / max(length(extent), SHORT))
