"""How functions of the core are compiled and cached."""

import functools
import hashlib
import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba import extending
from numba.core import compiler, event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_njit: Any = numba.njit  # its annotations lack the options below
intrinsic: Any = extending.intrinsic  # its annotations count the typing context among a call's arguments
_OPTIONS = {
    # Kernels allocate nothing, so they can do without reference counts, which cost more than the physics.
    "_nrt": False,
    "error_model": "numpy",
    # Nothing that reorders sums: a row's result must not depend on where a vectorised loop finds it.
    "fastmath": {"nnan", "nsz", "contract"},
    "no_cfunc_wrapper": True,
}


class _LinkOnly(compiler.Compiler):
    """Leaves a kernel as LLVM code, to be optimised once as part of the entry that calls it.

    Numba would optimise each function and make machine code of it, with all its callees, at every level of calls.
    That triples the wait for the first step.
    """

    def __init__(self, typing_context: Any, target_context: Any, library: Any, *others: Any) -> None:
        library = target_context.codegen().create_library("kernel")
        library._optimize_functions = lambda module: setattr(module, "data_layout", library.codegen._data_layout)
        library._optimize_final_module = lambda: None
        library._finalize_final_module = lambda: setattr(library, "_finalized", True)
        super().__init__(typing_context, target_context, library, *others)
        self.state.targetctx = self.state.targetctx.subtarget()
        self.state.targetctx.get_executable = lambda *details: object().__dir__  # any new builtin: it is only a key


# `_LinkOnly` reaches into Numba, so pyproject.toml admits only the versions that it has been tried with.
_CALLEE = {"no_cpython_wrapper": True, "pipeline_class": _LinkOnly, **_OPTIONS}


def kernel(function: Function) -> Function:
    """A function that only compiled code calls."""
    return _njit(forceinline=False, **_CALLEE)(function)  # or it would inherit that from its first caller


def inline(function: Function) -> Function:
    """A kernel on the hot path, merged into its callers so that no arguments are copied."""
    return _njit(forceinline=True, **_CALLEE)(function)


def exact(function: Function) -> Function:
    """An inline kernel that rounds after every operation, and so gives the same bits on any processor."""
    return _njit(forceinline=True, **_CALLEE | {"fastmath": False})(function)


def view(function: Function) -> Function:
    """A kernel that returns part of an array. Without reference counts, only pasting it in allows that."""
    return _njit(inline="always", **_OPTIONS)(function)


def formula(function: Function) -> Function:
    """A function that kernels call on numbers and Python calls on arrays."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def entry(function: Function, **options: bool) -> Function:
    """A kernel that Python calls: cached on disk, and free of the GIL.

    Numba checks only a function's own file before trusting its cache, and so would keep a stale callee.
    The cache is therefore filed under a hash of all the sources that it may call.
    """
    function.__qualname__ += f"_{_fingerprint(function.__module__)}"
    try:
        return _njit(cache=True, nogil=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # no folder is writable
        return _njit(nogil=True, **_OPTIONS, **options)(function)


@intrinsic
def keep_loops_rolled(typing_context: Any) -> Any:
    """Call this in an entry whose loops run only a few times, where unrolling them would cost more than it saves."""
    return numba.void(), lambda context, builder, signature, arguments: builder.function.attributes.add("optsize")


def specialise(dispatcher: Any, *arguments: Any) -> Callable[..., Any]:
    """The machine code of an `entry` for arguments of these types, without type checks on each call."""
    return dispatcher.compile(tuple(numba.typeof(argument) for argument in arguments))


@functools.cache
def _fingerprint(module: str) -> str:
    """A hash of every source that a kernel in `module` can call: that of its own package, and of those below it."""
    own = module.split(".")[1] if module.startswith("steer_gym.") else "sim"
    packages = {"sim"} if own == "sim" else {"sim", "steering", own}
    paths = sorted(path for package in packages for path in (Path(__file__).parent.parent / package).rglob("*.py"))
    sources = b"".join(path.read_bytes() for path in paths)
    checks_bounds = repr(numba.config.BOUNDSCHECK).encode()  # type: ignore[attr-defined]
    return hashlib.sha256(sources + checks_bounds).hexdigest()[:12]


class _Announcer(event.Listener):
    """Says that steer_gym is compiling, once in each spell of it that lasts long enough to be noticed."""

    NOTICE = "steer_gym: compiling. Each part is compiled once, on first use, which takes up to a minute."
    NOTICED = 0.5  # seconds
    PAUSE = 60.0  # seconds without compiling that end a spell

    def __init__(self) -> None:
        self._began = self._latest = -math.inf
        self._has_spoken = False

    def on_start(self, event: event.Event) -> None:
        if time.monotonic() - self._latest > self.PAUSE:
            self._began, self._has_spoken = time.monotonic(), False
        self.on_end(event)

    def on_end(self, event: event.Event) -> None:
        self._latest = time.monotonic()
        is_ours = event.data["dispatcher"].py_func.__module__.startswith("steer_gym.")
        if is_ours and not self._has_spoken and self._latest - self._began > self.NOTICED:
            self._has_spoken = True
            logging.getLogger("steer_gym").warning(self.NOTICE)


event.register("numba:compile", _Announcer())
