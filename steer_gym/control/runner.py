"""A policy that decides at its own pace, however often it is called, for agents that come and go."""

import zlib
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steer_gym.policies import Policy
from steer_gym.policies.own_route import OwnRoutePolicy
from steer_gym.policies.scripted import ScriptedPolicy
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.formulas import episode_seed, split_delay
from steer_gym.steering.odometry import Motion, drive_each, limits_of

# A decision may come early by this share of a call's length. With a half, scanners of 15 and 25 Hz would be on the
# very edge for a policy of 10 Hz.
EAGERNESS = 0.75
STEP_TOLERANCE = 0.02  # a scripted policy is told of a step that differs from its own by more than this share


class View(NamedTuple):
    """What some rows see as they decide."""

    observations: NDArray[np.float32]
    frames: Array  # each observation's x axis, in the caller's fixed frame
    poses: tuple[Array, Array] | None  # the positions, and those axes, in a frame that truly stands still


Look = Callable[[Array], View]


class Row(Record):
    """What is kept of an agent between calls, in the caller's fixed frame."""

    heading: complex
    turn_rate: float
    is_new: bool  # it has chosen no action yet
    age: float  # seconds
    position: complex  # at the last decision
    frame: complex  # likewise
    target: complex  # where it was at the last decision
    target_age: float  # `age` at that time


class PolicyRunner:
    """Holds each action for one step of the policy's scenario, so that its memory sees the time base that it knows."""

    def __init__(self, policy: Policy, seed: int, trip: int) -> None:
        self.policy = policy
        self.scenario = policy.scenario
        self.layout = policy.layout
        self.rows = Row.zeros(0)
        self._origin = seed % 2**64
        self._trip = trip
        self._ids: list[Hashable] = []
        self._limits = limits_of(self.scenario.agent, self.scenario.world.step)
        self._delay = split_delay(self.scenario.agent.delay, self.scenario.world.step)
        # The latest actions, the newest first: a unicycle's own, or else vectors in the fixed frame.
        self._queue = np.zeros((0, self._delay[0] + 2), complex)
        self._waited = 0.0  # seconds since the last decision
        self._lag = 0.0  # by which that decision was late
        self.last_dt = 0.0

    def enrol(self, ids: list[Hashable]) -> None:
        """Make these the agents, in this order. One that was absent in the last call starts afresh."""
        if ids == self._ids:
            return
        places = {each: place for place, each in enumerate(self._ids)}
        sources = np.array([places.get(each, -1) for each in ids], np.intp)
        new = np.flatnonzero(sources < 0)
        if len(new) == len(ids):
            self.policy.open(len(ids))
            self.rows = Row.zeros(len(ids))
            self._queue = np.zeros((len(ids), self._queue.shape[1]), complex)
        else:
            self.policy.keep(sources)
            self.rows = self.rows[sources]
            self._queue = self._queue[sources]
        self.rows[new] = Row.zeros()
        self.rows["heading"][new] = 1
        self.rows["is_new"][new] = True
        self._queue[new] = 0
        # Agent k gets the randomness that `Policy.predict` gives to row k.
        numbers = np.array([_number_of(ids[row]) for row in new], np.uint64)
        origins, trips = (np.full(len(new), each, np.uint64) for each in (self._origin, self._trip))
        self.policy.memory.restart(new, episode_seed(origins, numbers, trips))
        self._ids = ids

    def decide(self, dt: float, look: Look) -> None:
        """Bring each row's action up to date for the next `dt` seconds."""
        step, is_new = self.scenario.world.step, self.rows["is_new"]
        if is_new.all():
            self._choose(self.policy, np.arange(len(is_new)), look, max(step, dt))
            self._waited = self._lag = 0.0
        elif self._waited > 0 and self._waited + self._lag + EAGERNESS * dt > step:
            self._choose(self.policy, np.arange(len(is_new)), look, self._waited)
            # A network cannot be told its step, so its steps are kept right on average. A behaviour's are kept even.
            if not isinstance(self.policy, ScriptedPolicy):
                self._lag = min(max(self._waited + self._lag - step, -step / 2), step / 2)
            self._waited = 0.0
        elif is_new.any():
            # Newcomers need not wait for the others' next decision, with which their memory begins.
            rows = np.flatnonzero(is_new)
            self._stand_in.open(len(rows))
            self._stand_in.memory.restart(np.arange(len(rows)), self.policy.memory.seeds[rows])
            self._choose(self._stand_in, rows, look, step)
        self._waited += dt
        self.rows["age"] += dt
        self.last_dt = dt

    def halt(self, dt: float) -> None:
        """The agents stand still for `dt` seconds, unasked. The next call decides anew."""
        self._queue[:] = 0
        self._waited = max(self._waited, self.scenario.world.step)
        self.rows["age"] += dt
        self.last_dt = dt

    def face_motion(self, velocities: Array) -> None:
        """A vehicle with no heading of its own faces the way that it moves."""
        agent = self.scenario.agent
        if agent.vehicle != "unicycle":
            self.rows["heading"] = direction_of(velocities, self.rows["heading"], max(agent.hold_speed, 1e-12))

    def drive(self, velocities: Array, dt: float, is_delayed: bool) -> Array:
        """(n,) the velocities that the scenario's vehicle has after `dt`. Its heading and turn rate go into `rows`.

        A real robot brings its own delay, but a game's agents are given the scenario's.
        """
        motions = Motion.zeros(len(velocities))
        motions["velocity"] = velocities
        motions["heading"] = self.rows["heading"]
        motions["turn_rate"] = self.rows["turn_rate"]
        self._limits["dt"] = dt
        steps, share = self._delay if is_delayed else (0, 0.0)
        drive_each(self._limits, motions, self._queue[:, steps] * (1 - share) + self._queue[:, steps + 1] * share)
        self.rows["heading"] = motions["heading"]
        self.rows["turn_rate"] = motions["turn_rate"]
        return motions["velocity"]

    def wheel_command(self) -> tuple[float, float]:
        """The speed and the turn rate that the first row, a unicycle, asks for."""
        action, limits = self._queue[0, 0], self._limits[0]
        speed = max(action.real * limits["max_speed"], -limits["max_reverse_speed"])
        return float(speed), float(action.imag * limits["max_turn_rate"])

    @cached_property
    def _stand_in(self) -> Policy:
        return self.policy.for_scenario(self.scenario)

    def _choose(self, policy: Policy, rows: Array, look: Look, step: float) -> None:
        observations, frames, poses = look(rows)
        if isinstance(policy, ScriptedPolicy):
            _set_step(policy, step)
        if isinstance(policy, ScriptedPolicy | OwnRoutePolicy):
            policy.memory.moves = self._moves(rows, *poses) if poses else None
        actions = policy.actions.decode(policy.act(observations), (len(rows),))
        if self.scenario.agent.vehicle == "unicycle":
            actions = np.clip(actions.real, -1, 1) + 1j * np.clip(actions.imag, -1, 1)
        else:
            actions = actions / np.maximum(np.abs(actions), 1) * frames
        self.rows["is_new"][rows] = False
        self._queue[rows] = np.concatenate([actions[:, None], self._queue[rows, :-1]], axis=1)

    def _moves(self, rows: Array, positions: Array, frames: Array) -> Array:
        moves = np.stack([self.rows["frame"][rows], positions - self.rows["position"][rows]], axis=1)
        self.rows["position"][rows] = positions
        self.rows["frame"][rows] = frames
        return moves * frames.conjugate()[:, None]


def direction_of(vectors: Array, otherwise: Array | complex, shortest: float = 1e-12) -> Array:
    lengths = np.abs(vectors)
    return np.where(lengths > shortest, vectors / np.maximum(lengths, 1e-300), otherwise)


def _number_of(name: Hashable) -> int:
    return int(name) % 2**64 if isinstance(name, int | np.integer) else zlib.crc32(repr(name).encode())


def _set_step(policy: ScriptedPolicy, step: float) -> None:
    """A behaviour works at any step, but its dead reckoning needs the true one."""
    world = policy.scenario.world
    if abs(step - world.step) > STEP_TOLERANCE * world.step:
        policy.scenario = policy.scenario.model_copy(update={"world": world.model_copy(update={"step": step})})
        policy.memory.forget_constants()
