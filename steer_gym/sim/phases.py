"""Phases, and running a list of them over a batch of worlds.

A phase is a kernel that does one thing to one world, or to one agent. Each is compiled by itself, when a scenario
first needs it. A `Plan` calls them by their addresses from one compiled loop, so a step enters the core only once.
"""

import itertools
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numba
import numpy as np
from numba.core import cgutils

from steer_gym.sim.compiler import entry, inline, intrinsic, keep_loops_rolled, specialise
from steer_gym.sim.data.arrays import ArraysList
from steer_gym.sim.data.records import Array, Record
from steer_gym.sim.data.scratch import Scratch
from steer_gym.sim.data.state import Status, World, is_playing
from steer_gym.sim.maths.simd import part
from steer_gym.sim.threads import ThreadPool

# Each phase is done for so many worlds before the next begins. A phase is mostly one chain of square roots and
# divisions, and the processor can overlap the chains of several worlds.
CHUNK = 16


class Phase:
    def __init__(self, function: Callable[..., None], loop: Any) -> None:
        """A copy of `loop` is made, in which the name `_phase` stands for `function`."""
        copy = types.FunctionType(loop.__code__, loop.__globals__ | {"_phase": inline(function)})
        copy.__module__ = function.__module__
        copy.__qualname__ = f"{function.__module__}.{function.__name__}"  # which names its file in the cache
        self._entry: Any = entry(copy, no_cpython_wrapper=True)

    def address(self, *arguments: Any) -> int:
        """Of its machine code."""
        compiled = _compiled(self._entry, *arguments)
        return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def _compiled(function: Any, *arguments: Any) -> Any:
    """The arguments have the same types in every scenario, so these are worked out only once."""
    if not function.overloads:
        specialise(function, *arguments)
    (compiled,) = function.overloads.values()
    return compiled


def world_phase(function: Callable[..., None]) -> Phase:
    """`function(model, scratch, world)`."""
    return Phase(function, _for_each_world)


def agent_phase(function: Callable[..., None]) -> Phase:
    """`function(model, scratch, world, number)`, for each agent that has not finished."""
    return Phase(function, _for_each_playing_agent)


def sensing_phase(function: Callable[..., None]) -> Phase:
    """`function(model, scratch, world, number, observation)`, for each agent."""
    return Phase(function, _for_each_observation)


_phase: Any = None


def _for_each_world(models: ArraysList, worlds: World, scratches: Scratch, chunk: Array, out: Array) -> None:
    keep_loops_rolled()
    for slot in range(len(chunk)):
        world = worlds[chunk[slot]]
        _phase(models[world.episode.model], scratches[slot], world)


def _for_each_playing_agent(models: ArraysList, worlds: World, scratches: Scratch, chunk: Array, out: Array) -> None:
    keep_loops_rolled()
    for slot in range(len(chunk)):
        world = worlds[chunk[slot]]
        for number in range(len(world.agents)):
            if is_playing(world, number):
                _phase(models[world.agents[number].model], scratches[slot], world, number)


def _for_each_observation(models: ArraysList, worlds: World, scratches: Scratch, chunk: Array, out: Array) -> None:
    keep_loops_rolled()
    for slot in range(len(chunk)):
        world = worlds[chunk[slot]]
        for number in range(len(world.agents)):
            if not world.agents[number].skips_observing:
                observation = out[chunk[slot] * len(world.agents) + number]
                _phase(models[world.agents[number].model], scratches[slot], world, number, observation)


# A phase in Python is given the worlds that it applies to, and the observations.
PythonPhase = Callable[[Array, Array], None]
Phases = Sequence[Phase | PythonPhase]


class NoRoom(Exception):
    """Some world's status is UNPLACED."""


class Call(Record):
    address: int
    status: int  # of the worlds that the phase applies to, or ANY


ANY = -1


class Plan:
    """Lists of phases, each for the worlds that have some status when its turn comes."""

    def __init__(
        self,
        models: ArraysList,
        worlds: World,
        scratches: Sequence[Scratch],
        pool: ThreadPool,
        *lists: tuple[Status | int, Phases],
    ) -> None:
        """`scratches` has one for each thread."""
        self._models, self._worlds, self._scratches, self._pool = models, worlds, scratches, pool
        phases = [(status, phase) for status, listed in lists for phase in listed]
        self._parts: list[PythonPhase] = []
        for is_compiled, group in itertools.groupby(phases, lambda each: isinstance(each[1], Phase)):
            run = list(group)
            self._parts += [self._in_core(run)] if is_compiled else [self._in_python(*each) for each in run]
        if len(self._parts) == 1:
            self.run = self._parts[0]  # type: ignore[method-assign, assignment]

    def run(self, indices: Array, out: Array) -> None:
        """`indices` are int64. `out` is float32, with a row for each agent of each world of the batch."""
        for run in self._parts:
            run(indices, out)

    def _in_core(self, phases: Iterable[tuple[int, Any]]) -> PythonPhase:
        models, worlds, scratches, pool = self._models, self._worlds, self._scratches, self._pool
        example = models, worlds, scratches[0], np.zeros(1, np.int64), np.zeros((1, 1), np.float32)
        calls = np.array([(phase.address(*example), status) for status, phase in phases], Call.dtype)
        make_calls = _compiled(_make_calls, calls, *example).entry_point

        def alone(indices: Array, out: Array) -> None:
            if not make_calls(calls, models, worlds, scratches[0], indices, out):
                raise NoRoom

        def in_threads(indices: Array, out: Array) -> None:
            size = -(-len(indices) // len(scratches))
            shares = [
                (calls, models, worlds, scratch, indices[thread * size : (thread + 1) * size], out)
                for thread, scratch in enumerate(scratches)
            ]
            if not all(pool.map(make_calls, shares)):
                raise NoRoom

        return alone if len(scratches) == 1 else in_threads

    def _in_python(self, status: int, phase: Any) -> PythonPhase:
        statuses, wanted = self._worlds.status, int(status)

        def run(indices: Array, out: Array) -> None:
            chosen = indices if wanted == ANY else indices[statuses[indices] == wanted]
            if len(chosen):
                phase(chosen, out)

        return run


@entry
def _make_calls(
    calls: Array, models: ArraysList, worlds: World, scratches: Scratch, indices: Array, out: Array
) -> bool:
    """Returns whether everyone found room."""
    keep_loops_rolled()
    chosen, failure = scratches[0].chunk, scratches[0].failure
    failure.is_unplaced = False
    for first in range(0, len(indices), len(chosen)):
        count = 0
        for turn in range(len(calls)):
            status = calls[turn].status
            if turn == 0 or status != calls[turn - 1].status:
                count = 0
                for index in part(indices, first, min(first + len(chosen), len(indices))):
                    chosen[count] = index
                    count += status == ANY or worlds[index].status == status
            if count > 0:
                _call(calls[turn].address, models, worlds, scratches, part(chosen, 0, count), out)
            if failure.is_unplaced:
                return False
    return True


@intrinsic
def _call(typing_context: Any, address: Any, models: Any, worlds: Any, scratches: Any, chunk: Any, out: Any) -> Any:
    """Call a phase as Numba itself would, so that its exceptions come through."""
    kinds = models, worlds, scratches, chunk, out

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        convention = context.call_conv
        function = builder.inttoptr(arguments[0], convention.get_function_type(numba.none, kinds).as_pointer())
        status, _ = convention.call_function(builder, function, numba.none, kinds, arguments[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)

    return numba.void(address, *kinds), generate
