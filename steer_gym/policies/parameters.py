"""A behaviour's parameters, as its class declares them: a dataclass's fields, or the arguments of `__init__`."""

import inspect
from dataclasses import fields, is_dataclass
from typing import Any

from steer_gym.policies.crowdnav20 import SightedOrca, SightedSocialForce
from steer_gym.policies.orca import Orca
from steer_gym.steering import Steering

PRIVILEGED = (Orca, SightedOrca, SightedSocialForce)  # the behaviours that read the true state


def parameters_of(cls: type) -> dict[str, Any]:
    """The annotation of each parameter."""
    if is_dataclass(cls):
        return {field.name: field.type for field in fields(cls) if field.init}
    arguments = inspect.signature(cls).parameters.values()
    return {
        each.name: each.annotation for each in arguments if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }


def has_users_code(value: Any) -> bool:
    """Whether `value` is a behaviour or a function of the user's own, or holds one among its parameters."""
    if isinstance(value, list | tuple):
        return any(map(has_users_code, value))
    if not isinstance(value, Steering):
        return callable(value)
    return not type(value).__module__.startswith("steer_gym.") or has_users_code(_arguments_of(value))


def _arguments_of(behaviour: Steering) -> list[Any]:
    return [getattr(behaviour, name, None) for name in parameters_of(type(behaviour))]


def holds(value: Any, kinds: type | tuple[type, ...]) -> bool:
    """Whether `value` is a behaviour of these kinds, or holds one among its parameters."""
    if isinstance(value, list | tuple):
        return any(holds(each, kinds) for each in value)
    if not isinstance(value, Steering):
        return False
    return isinstance(value, kinds) or holds(_arguments_of(value), kinds)
