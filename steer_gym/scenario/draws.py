"""Checking the `[randomize]` table: which fields can be drawn, and from what ranges."""

import typing
from collections.abc import Mapping
from numbers import Real
from typing import Any

from pydantic import BaseModel

from steer_gym._errors import suggest
from steer_gym.scenario.sections.agent import Mount
from steer_gym.scenario.sections.fields import about
from steer_gym.scenario.settings import FrozenDict, flatten

MAX_DRAWS = 200
DRAWN_BY_PARTS = {"footprint": "agent.length and agent.width", "mount": "sensor.mount.ahead, .left and .yaw"}


def checked_ranges(table: Any) -> dict[str, tuple[float, float]]:
    """Ranges by dotted name. An empty list takes back an inherited range or, in place of the table, all."""
    if table == []:
        return FrozenDict()
    if not isinstance(table, Mapping):
        raise ValueError('give a table of fields and ranges, such as {"obstacles.count": [8, 24]}')
    ranges = {}
    for name, given in dict(flatten(table)).items():
        ends = given.tolist() if hasattr(given, "tolist") else given
        if isinstance(ends, list | tuple) and not ends:
            continue
        is_pair = isinstance(ends, list | tuple) and len(ends) == 2
        if not (is_pair and all(isinstance(end, Real) and not isinstance(end, bool) for end in ends)):
            raise ValueError(f"{name} needs a range, [least, greatest], not {given!r}{_advice(name)}")
        if not ends[0] <= ends[1]:
            raise ValueError(f"{name} needs [least, greatest], not {list(ends)}")
        ranges[name] = tuple(ends)
    if len(ranges) > MAX_DRAWS:
        raise ValueError(f"at most {MAX_DRAWS} fields can be drawn")
    return FrozenDict(ranges)


def _advice(name: str) -> str:
    parts = DRAWN_BY_PARTS.get(name.rpartition(".")[2])
    return f". Draw {parts}" if parts else ""


def is_whole(scenario: BaseModel, name: str) -> bool:
    """Whether a field takes whole numbers. Raises unless the field can be drawn."""
    *path, last = name.split(".")
    section: Any = scenario
    for part in (*path, last):
        members = _members_of(section)
        if part not in members:
            raise ValueError(f"randomize: there is no field {name}. {suggest(part, members)}")
        owner, section = section, members[part]
    if isinstance(owner, Mount):
        return False
    field = type(owner).model_fields[last] if isinstance(owner, BaseModel) else None
    if path[-2:] == ["task", "options"]:
        raise ValueError(f"randomize: {name} cannot be drawn, as a task is made once. Use state.random in the task")
    is_span = field is not None and about(field).is_span
    if field is None or not (is_span or _takes_a_number(field.annotation)):
        raise ValueError(f"randomize: {name} is not a number or a span, so it cannot be drawn{_advice(name)}")
    if about(field).is_fixed or section == "always":
        raise ValueError(f"randomize: {name} cannot be drawn, as every episode of a batch must have the same")
    return field.annotation is int


def with_value(settings: Any, path: list[str], value: float) -> Any:
    """A copy that is not validated, as one field's greatest need not go with the others' least."""
    old = _members_of(settings)[path[0]]
    if path[1:]:
        change = {path[0]: with_value(old, path[1:], value)}
    else:
        change = {path[0]: (value, value) if isinstance(old, tuple) else value}
    if isinstance(settings, Mount):
        return settings._replace(**change)
    return settings.model_copy(update=change) if isinstance(settings, BaseModel) else settings | change


def _members_of(section: Any) -> dict[str, Any]:
    if isinstance(section, Mount):
        return section._asdict()
    return dict(section) if isinstance(section, dict | BaseModel) else {}


def _takes_a_number(annotation: Any) -> bool:
    if annotation in (int, float):
        return True
    return typing.get_origin(annotation) in (typing.Union, typing.Annotated) and any(
        map(_takes_a_number, typing.get_args(annotation))
    )
