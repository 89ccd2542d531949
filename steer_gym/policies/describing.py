"""A behaviour that was built in Python, described as a policy file so that its numbers can be searched."""

from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError
from steer_gym.policies.parameters import parameters_of
from steer_gym.policies.policy_file import BEHAVIOURS, PolicyFile, PythonObject
from steer_gym.steering import Steering
from steer_gym.steering.base import name_of
from steer_gym.steering.combinators import Combinator


def describe(behaviour: Steering, response_time: float) -> PolicyFile:
    """Every parameter is spelled out. What TOML cannot hold stays a `PythonObject`."""
    document = {"response_time": response_time, "steering": _table(behaviour)}
    policy_file = PolicyFile(document, type(behaviour).__name__)
    _check_same(behaviour, policy_file.behaviour())
    return policy_file


def _table(behaviour: Steering) -> dict[str, Any]:
    cls = type(behaviour)
    table: dict[str, Any] = {"type": name_of(cls) if cls in BEHAVIOURS.values() else PythonObject(cls)}
    for name in parameters_of(cls):
        if not hasattr(behaviour, name):
            raise SteerGymError(f"To be tuned, {cls.__name__} must keep its parameter '{name}' as self.{name}.")
        table[name] = _entry(getattr(behaviour, name))
    if isinstance(behaviour, Combinator):
        table["weights"] = list(behaviour.weights or [1.0] * len(behaviour.behaviours))
    return table


def _entry(value: Any) -> Any:
    if isinstance(value, Steering):
        return _table(value)
    if _is_behaviours(value):
        return [_table(each) for each in value]
    if isinstance(value, np.generic):
        value = value.item()
    return value if _is_plain(value) else PythonObject(value)


def _is_behaviours(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(each, Steering) for each in value)


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, bool | int | float | str)


def _check_same(original: Steering, rebuilt: Steering) -> None:
    """A constructor that changes its arguments would make every trial differ from the numbers reported."""
    for name in parameters_of(type(original)):
        before, after = getattr(original, name), getattr(rebuilt, name)
        if isinstance(before, Steering):
            _check_same(before, after)
        elif _is_behaviours(before):
            for pair in zip(before, after, strict=True):
                _check_same(*pair)
        elif isinstance(before, int | float) and before != after:
            raise SteerGymError(
                f"To be tuned, {type(original).__name__} must keep '{name}' as it was given, "
                f"but {before} became {after}."
            )
