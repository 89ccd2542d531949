"""Telling whether a user's code has been edited, be it in a module, a script or a notebook.

It goes by the compiled code, so comments and layout do not count, and no source file is needed.
"""

import dis
import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from steer_gym._importing import is_users_file

PYTHON = "Python {}.{}".format(*sys.version_info)


def fingerprint(owner: object, methods: Iterable[str]) -> str:
    """A digest of these methods, and of the user's own functions and constants that they name, at any depth."""
    facts: list[str] = []
    seen: set[int] = set()

    def visit(value: Any, names: list[str]) -> None:
        """Of a module, a class or a table, only what has one of these names counts."""
        value = _unwrapped(value)
        if isinstance(value, int | float | complex | str):
            facts.append(str(value))
        elif isinstance(value, np.ndarray | np.generic):
            facts.append(value.tobytes().hex())
        elif isinstance(value, FunctionType):
            if id(value) not in seen and is_users_file(value.__code__.co_filename):
                seen.add(id(value))
                visit_function(value)
        elif isinstance(value, tuple):
            for each in value:
                visit(each, names)
        else:
            members = _members(value)
            for name in filter(members.__contains__, names):
                visit(members[name], [each for each in names if each != name])

    def visit_function(function: FunctionType) -> None:
        instructions = list(_instructions(function.__code__))
        facts.extend(f"{operation} {argument!r}" for operation, argument in instructions)
        names = sorted({argument for _, argument in instructions if isinstance(argument, str)})
        if vars(owner).keys() & names:
            names.append("__init__")  # which gave those attributes their values
        named = [function.__globals__.get(name) for operation, name in instructions if operation == "LOAD_GLOBAL"]
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        visit((type(owner), *named, *enclosed, *defaults), names)

    visit(type(owner), list(methods))
    return f"{PYTHON}: {hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"


def is_edited(stored: str, current: str) -> bool:
    """Each version of Python compiles differently, so only fingerprints from the same one can tell."""
    return stored != current and stored.partition(":")[0] == current.partition(":")[0]


def _unwrapped(value: Any) -> Any:
    if isinstance(value, property):
        return value.fget
    return value if isinstance(value, type | ModuleType) else inspect.unwrap(value)


def _members(value: Any) -> dict[str, Any]:
    if isinstance(value, ModuleType):
        return vars(value) if is_users_file(getattr(value, "__file__", None)) else {}
    if isinstance(value, type):  # with every version of a name, for `super()`
        tables = [vars(each) for each in value.__mro__]
        return {name: tuple(table[name] for table in tables if name in table) for name in set().union(*tables)}
    return value if isinstance(value, dict) else {}


def _instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    for each in dis.get_instructions(code):
        if isinstance(each.argval, CodeType):
            yield from _instructions(each.argval)
        elif each.opname != "NOP":
            yield each.opname, sorted(map(repr, each.argval)) if isinstance(each.argval, frozenset) else each.argval
