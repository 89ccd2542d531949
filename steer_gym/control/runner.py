"""A policy that decides at its own pace, however often it is called, for agents that come and go."""

import zlib
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steer_gym.control import driving
from steer_gym.policies import Policy
from steer_gym.policies.own_route import OwnRoutePolicy
from steer_gym.policies.scripted import ScriptedPolicy
from steer_gym.sim.building.params import own_params
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.maths.formulas import episode_seed, split_delay
from steer_gym.steering.body import body_of, commands_of
from steer_gym.steering.whereabouts import Whereabouts

# A decision may come early by this share of a call's length. With a half, scanners of 15 and 25 Hz would be on the
# very edge for a policy of 10 Hz.
EAGERNESS = 0.75
STEP_TOLERANCE = 0.02  # a scripted policy is told of a step that differs from its own by more than this share
SHIFT_SIZE = 50  # agents; more than so many take turns to decide
FRAME_RATE, MOST_SHIFTS = 60, 12  # a step has a turn for each frame of a usual game


class View(NamedTuple):
    """What some rows see as they decide."""

    observations: NDArray[np.float32]
    frames: Array  # each observation's x axis, in the caller's fixed frame
    poses: tuple[Array, Array] | None  # the positions, and those axes, in a frame that truly stands still
    whereabouts: Whereabouts | None = None


Look = Callable[[Array], View]


class Row(Record):
    """What is kept of an agent between calls, in the caller's fixed frame."""

    velocity: complex
    heading: complex
    turn: float
    is_new: bool  # it has chosen no action yet
    age: float  # seconds
    position: complex  # at the last decision
    frame: complex  # likewise
    target: complex  # where it was at the last decision
    target_age: float  # `age` at that time
    max_speed: float
    shift: int
    slot: int  # its row in that shift's memory
    mode: int  # a guard's
    sees_target: bool
    has_seen: bool
    last_seen: complex


class Shift:
    """Agents that decide together, with a copy of the policy that holds their memory."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.rows: Array = np.zeros(0, np.intp)
        self.waited = 0.0  # seconds since its last decision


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
        self.agent, self.step = self.scenario.settled.agent, self.scenario.settled.world.step
        self._body = body_of(self.scenario)
        self.faces_motion = bool(self._body["faces_motion"][0])
        # The latest actions, the newest first: those of wheels, or else vectors in the fixed frame.
        self.queue = np.zeros((0, split_delay(self.agent.delay, self.step)[0] + 2), complex)
        self._shifts = [Shift(policy)]
        self._turns = min(max(round(self.step * FRAME_RATE), 1), MOST_SHIFTS)  # in a step
        self._had_turns = 0  # in this one
        self._lag = 0.0  # seconds by which it began late
        self.last_dt = 0.0

    def enrol(self, ids: list[Hashable]) -> None:
        """Make these the agents, in this order. One that was absent in the last call starts afresh."""
        if ids == self._ids:
            return
        places = {each: place for place, each in enumerate(self._ids)}
        sources = np.array([places.get(each, -1) for each in ids], np.intp)
        is_new = sources < 0
        if is_new.all():
            self.rows = Row.zeros(len(ids))
            self.queue = np.zeros((len(ids), self.queue.shape[1]), complex)
        else:
            self.rows = self.rows[sources]
            self.queue = self.queue[sources]
        self.rows[is_new] = Row.zeros()
        self.rows["heading"][is_new] = 1
        self.rows["is_new"][is_new] = True
        self.rows["max_speed"][is_new] = self.agent.max_speed
        self.queue[is_new] = 0
        self._ids = ids
        self._share_out(is_new)

    def _share_out(self, is_new: Array) -> None:
        """Put each newcomer into a shift, and bring the shifts' memories into the order of the rows."""
        shift_of, slots = self.rows["shift"], self.rows["slot"]
        sizes = np.bincount(shift_of[~is_new], minlength=self._turns).tolist()
        for row in np.flatnonzero(is_new):
            shift_of[row] = chosen = min(range(self._turns), key=lambda each: max(sizes[each], SHIFT_SIZE - 1))
            sizes[chosen] += 1
        while any(sizes[len(self._shifts) :]):
            self._shifts.append(Shift(self.policy.for_scenario(self.scenario)))
        for number, shift in enumerate(self._shifts):
            rows = np.flatnonzero(shift_of == number)
            new = np.flatnonzero(is_new[rows])
            if len(new) == len(rows):
                shift.policy.open(len(rows))
            elif len(new) or not np.array_equal(slots[rows], np.arange(len(shift.rows))):
                shift.policy.keep(slots[rows])
            shift.rows, slots[rows] = rows, np.arange(len(rows))
            # Agent k gets the randomness that `Policy.predict` gives to row k.
            numbers = np.array([_number_of(self._ids[row]) for row in rows[new]], np.uint64)
            origins, trips = (np.full(len(new), each, np.uint64) for each in (self._origin, self._trip))
            shift.policy.memory.restart(new, episode_seed(origins, numbers, trips))

    def decide(self, dt: float, look: Look) -> None:
        """Bring each row's action up to date for the next `dt` seconds."""
        step, is_new = self.step, self.rows["is_new"]
        for shift in self._due(dt):
            if len(shift.rows):
                self._choose(
                    shift.policy, shift.rows, look, max(step, dt) if is_new[shift.rows].all() else shift.waited
                )
            shift.waited = 0.0
        if 0 < np.count_nonzero(is_new) <= SHIFT_SIZE:
            # A few newcomers need not wait for their shift's next decision, with which their memory begins.
            rows = np.flatnonzero(is_new)
            seeds = [self._shifts[each["shift"]].policy.memory.seeds[each["slot"]] for each in self.rows[rows]]
            self._stand_in.open(len(rows))
            self._stand_in.memory.restart(np.arange(len(rows)), seeds)
            self._choose(self._stand_in, rows, look, step)
        for shift in self._shifts:
            shift.waited += dt
        self.rows["age"] += dt
        self.last_dt = dt

    def _due(self, dt: float) -> list[Shift]:
        """The first shift begins each step, and the others follow at even intervals."""
        step, waited, late = self.step, self._shifts[0].waited, []
        if self.rows["is_new"].all():
            self._had_turns, waited, self._lag = 0, 0.0, 0.0
        elif waited > 0 and waited + self._lag + EAGERNESS * dt > step:
            # A network cannot be told its step, so its steps are kept right on average. A behaviour's are kept even.
            if not isinstance(self.policy, ScriptedPolicy):
                is_hitch = len(self._shifts) > 1 and waited > 1.5 * step  # to make up for it would bunch the turns
                self._lag = 0.0 if is_hitch else min(max(waited + self._lag - step, -step / 2), step / 2)
            late, self._had_turns, waited = self._shifts[self._had_turns :], 0, 0.0
        first = self._had_turns
        self._had_turns = max(first, 1, round((waited + dt) / (step - self._lag) * self._turns))
        return list(dict.fromkeys(self._shifts[first : self._had_turns] + late))

    def halt(self, dt: float) -> None:
        """The agents stand still for `dt` seconds, unasked. The next call decides anew."""
        self.queue[:] = 0
        self._shifts[0].waited = max(self._shifts[0].waited, self.step)
        self.rows["age"] += dt
        self.last_dt = dt

    def measure(self, velocities: Array) -> None:
        """Take in the (n,) true velocities. A vehicle with no heading of its own turns to face them."""
        driving.set_velocities(self._body, self.rows, velocities)

    def drive(self, dt: float) -> None:
        """Advance a game's velocities and headings by `dt`, with the scenario's delay."""
        driving.drive_frame(self._body.copy(), self.rows, self.queue, dt)

    def command(self, dt: float) -> complex:
        """What the first row, a robot, asks for the next `dt` seconds. The robot brings its own delay."""
        self._body["dt"] = dt
        return complex(commands_of(self._body, self.rows["velocity"], self.queue[:, 0])[0])

    @cached_property
    def _stand_in(self) -> Policy:
        return self.policy.for_scenario(self.scenario)

    def _choose(self, policy: Policy, rows: Array, look: Look, step: float) -> None:
        observations, frames, poses, whereabouts = look(rows)
        if isinstance(policy, ScriptedPolicy):
            _set_step(policy, step)
            policy.memory.whereabouts, policy.memory.params = whereabouts, self._own_params(policy, rows)
        if policy.plans_for_body or isinstance(policy, OwnRoutePolicy):
            policy.memory.moves = self._moves(rows, *poses) if poses else None
        actions = policy.actions.decode(policy.act(observations), (len(rows),))
        driving.enqueue_each(self._body, self.queue, rows, actions, frames)
        self.rows["is_new"][rows] = False
        self.rows["mode"][rows] = policy.memory.modes

    def _own_params(self, policy: Policy, rows: Array) -> Array | None:
        """A behaviour is told of top speeds that are not the scenario's."""
        speeds = self.rows["max_speed"][rows]
        if (speeds == self.agent.max_speed).all():
            return None
        params = policy.memory.constant("params", lambda: own_params(policy.scenario).repeat(len(rows)))
        params["agent"]["max_speed"] = speeds
        return params

    def _moves(self, rows: Array, positions: Array, frames: Array) -> Array:
        moves = np.stack([self.rows["frame"][rows], positions - self.rows["position"][rows]], axis=1)
        self.rows["position"][rows] = positions
        self.rows["frame"][rows] = frames
        return moves * frames.conjugate()[:, None]


def _number_of(name: Hashable) -> int:
    return int(name) % 2**64 if isinstance(name, int | np.integer) else zlib.crc32(repr(name).encode())


def _set_step(policy: ScriptedPolicy, step: float) -> None:
    """A behaviour works at any step, but its dead reckoning needs the true one."""
    world = policy.scenario.world
    if abs(step - world.step) > STEP_TOLERANCE * world.step:
        policy.scenario = policy.scenario.model_copy(update={"world": world.model_copy(update={"step": step})})
        policy.memory.forget_constants()
