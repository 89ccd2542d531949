"""Policy files: a tree of behaviours as data, which can be built, searched and changed."""

import copy
import inspect
import sys
import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import pydantic
import tomli_w

from steer_gym import steering
from steer_gym._errors import SteerGymError, suggest
from steer_gym._files import Format, write_bytes, write_text
from steer_gym._importing import import_object, own_sources, search_folders
from steer_gym.policies.parameters import PRIVILEGED, parameters_of
from steer_gym.policies.scripted import RESPONSE_TIME, ScriptedPolicy
from steer_gym.scenario import Scenario
from steer_gym.scenario.settings import Settings, explain
from steer_gym.steering import Steering, Tune
from steer_gym.steering.base import name_of

FORMAT = Format()
MAX_DEPTH = 30
BEHAVIOURS: dict[str, type[Steering]] = {
    name_of(cls): cls
    for cls in (*(getattr(steering, name) for name in steering.__all__), *PRIVILEGED)
    if issubclass(cls, Steering) and cls is not Steering
}
WEIGHT_RANGE = Tune(0.1, 20.0)
RESPONSE_RANGE = Tune(0.05, 1.0)

Address = tuple[str | int, ...]


class PolicyFields(Settings):
    description: str = ""
    response_time: Annotated[float, pydantic.Field(ge=0)] = RESPONSE_TIME
    steering: dict[str, Any]


@dataclass(frozen=True, eq=False)
class PythonObject:
    """A Python object where a file would have text: a user's class, or an argument that TOML cannot hold."""

    value: Any

    def __deepcopy__(self, memo: Any) -> "PythonObject":
        return self


class Tunable(NamedTuple):
    """A number in a policy file that may be tuned."""

    address: Address
    label: str
    value: float
    low: float
    high: float

    @property
    def is_wide(self) -> bool:
        """Whether the range is better searched by factors than by sums."""
        return self.low > 0 and self.high >= 10 * self.low


@dataclass(frozen=True)
class PolicyFile:
    document: dict[str, Any]
    source: str  # named in errors
    folder: Path | None = None  # where users' own modules are looked for first

    @classmethod
    def read(cls, path: Path) -> "PolicyFile":
        document = FORMAT.read(path)
        if "steering" not in document and document.keys() & {"extends", "world", "agent", "sensor"}:
            raise SteerGymError(f"{path} is a scenario, not a policy file. Check the order of the two.")
        return cls(document, str(path), path.parent)

    def storable(self) -> "PolicyFile":
        """The same policy with users' classes named as `module:Class`, or an error if TOML cannot hold it."""
        document = copy.deepcopy(self.document)
        folder = self.folder
        for table in _tables_in(document["steering"]):
            cls = self._class(table, "steering")
            for key, entry in list(table.items()):
                if not isinstance(entry, PythonObject):
                    continue
                if key == "type":
                    table[key], folder = _import_name(cls)
                elif entry.value is None and inspect.signature(cls).parameters[key].default is None:
                    del table[key]
                else:
                    kind = type(entry.value).__name__
                    raise SteerGymError(f"A policy file cannot hold {cls.__name__}'s {key}, which is a {kind}.")
        return PolicyFile(document, self.source, folder)

    def save(self, path: Path) -> None:
        stored = self.storable()
        for copy_path, content in stored._missing_modules(path.parent).items():
            write_bytes(copy_path, content)
        write_text(path, tomli_w.dumps({"version": FORMAT.version, **stored.document}))

    def _missing_modules(self, folder: Path) -> dict[Path, bytes]:
        """The user's modules that a file in `folder` would not find, there or in the working folder."""
        kinds = [table["type"] for table in _tables_in(self.document["steering"])]
        missing = {}
        for module in {kind.partition(":")[0].removesuffix(".py") for kind in kinds if ":" in kind}:
            found = own_sources(module, search_folders(folder))
            for name, file in own_sources(module, search_folders(self.folder)).items():
                if name in found and found[name].read_bytes() == file.read_bytes():
                    continue
                if (folder / name).exists():
                    raise SteerGymError(f"A policy file in {folder} would use the {name} there, and not {file}.")
                missing[folder / name] = file.read_bytes()
        return missing

    def behaviour(self) -> Steering:
        return self._behaviour(PolicyFields.parse(self.document, self.source).steering, "steering", [])

    def build(self, scenario: Scenario) -> ScriptedPolicy:
        file = PolicyFields.parse(self.document, self.source)
        built: list[Steering] = []  # a user's combinator may keep its parts where nothing else can find them
        behaviour = self._behaviour(file.steering, "steering", built)
        return ScriptedPolicy(scenario, behaviour, file.response_time, built)

    def tunables(self) -> list[Tunable]:
        """The numbers that the file spells out and that have a range. Leaving one out holds it fixed."""
        return list(self._tunables(self.document, ()))

    def with_values(self, values: Mapping[Address, Any]) -> "PolicyFile":
        document = copy.deepcopy(self.document)
        for (*parents, key), value in values.items():
            table: Any = document
            for parent in parents:
                table = table[parent]
            table[key] = value
        return PolicyFile(document, self.source, self.folder)

    def _class(self, table: Mapping[str, Any], place: str) -> type[Steering]:
        kind = table.get("type")
        if isinstance(kind, PythonObject):
            return kind.value
        if isinstance(kind, str) and ":" in kind:
            cls = import_object(kind, self.folder)
            if isinstance(cls, type) and issubclass(cls, Steering) and not inspect.isabstract(cls):
                return cls
            raise SteerGymError(f"{self.source}: {place}.type: {kind} is not a Steering class with get_steering.")
        if not isinstance(kind, str) or kind not in BEHAVIOURS:
            problem = "is missing" if kind is None else f"{kind!r} is unknown"
            hint = f"{suggest(str(kind), BEHAVIOURS)} Name your own as module:Class."
            raise SteerGymError(f"{self.source}: {place}.type {problem}. {hint}")
        return BEHAVIOURS[kind]

    def _behaviour(
        self, table: Mapping[str, Any], place: str, built: list[Steering], extra_keys: Sequence[str] = ()
    ) -> Steering:
        """The behaviour that `table` describes. It and all its parts are added to `built`."""
        if place.count(".") > MAX_DEPTH:
            raise SteerGymError(f"{self.source}: behaviours are nested more than {MAX_DEPTH} deep.")
        cls = self._class(table, place)
        arguments: dict[str, Any] = {}
        known = parameters_of(cls)
        for key, value in table.items():
            if key == "type":
                continue
            if key not in known:
                raise SteerGymError(
                    f"{self.source}: {place}: unknown key '{key}'. {suggest(key, [*known, *extra_keys])}"
                )
            if isinstance(value, PythonObject):
                value = value.value
            elif isinstance(value, dict):
                value = self._behaviour(value, f"{place}.{key}", built)
            elif _is_tables(value):
                if "weights" in known and any("weight" in child for child in value):
                    if "weights" in table:
                        raise SteerGymError(f"{self.source}: {place}: give weights or a weight for each, not both.")
                    arguments["weights"] = [child.get("weight", 1.0) for child in value]
                    value = [{k: v for k, v in child.items() if k != "weight"} for child in value]
                child_keys = ["weight"] if "weights" in known else []
                value = [
                    self._behaviour(child, f"{place}.{key}[{i}]", built, child_keys) for i, child in enumerate(value)
                ]
            elif isinstance(value, str) and value in BEHAVIOURS and cls in BEHAVIOURS.values():
                raise SteerGymError(f'{self.source}: {place}.{key} must be a table: {{ type = "{value}" }}.')
            elif key == "behaviours" and cls in BEHAVIOURS.values():
                raise SteerGymError(f"{self.source}: {place}.behaviours must list tables, each with a type.")
            arguments[key] = value
        try:
            built.append(cls(**arguments))
        except pydantic.ValidationError as error:
            raise SteerGymError(f"{self.source}: {place}: {explain(error)}") from None
        except Exception as error:  # a user's class may raise anything
            raise SteerGymError(f"{self.source}: {place}: {type(error).__name__}: {error}") from error
        return built[-1]

    def _tunables(self, table: Mapping[str, Any], address: Address) -> Iterator[Tunable]:
        cls = self._class(table, "steering") if address else None
        for key, value in table.items():
            if isinstance(value, dict):
                yield from self._tunables(value, (*address, key))
            elif _is_tables(value):
                for i, child in enumerate(value):
                    yield from self._tunables(child, (*address, key, i))
            elif key == "weights" and isinstance(value, list):
                for i, weight in enumerate(value):
                    yield _tunable((*address, key, i), f"weight {i + 1}", weight, WEIGHT_RANGE)
            elif type(value) in (int, float) and (span := _range_of(cls, key, value)):
                label = f"{name_of(cls)} {key}" if cls else key
                yield _tunable((*address, key), label, value, span)


def _tunable(address: Address, label: str, value: float, span: Tune) -> Tunable:
    """The range is widened to hold the present value."""
    return Tunable(address, label, value, min(span.low, value), max(span.high, value))


def _is_tables(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, dict) for each in value)


def _tables_in(table: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A behaviour's table, and those of all its parts."""
    yield table
    for value in table.values():
        if isinstance(value, dict):
            yield from _tables_in(value)
        elif _is_tables(value):
            for child in value:
                yield from _tables_in(child)


def _import_name(cls: type) -> tuple[str, Path]:
    """`module:Class` for a user's behaviour, and the folder that holds the module."""
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    if not file or cls.__module__ == "__main__" or "<locals>" in cls.__qualname__:
        raise SteerGymError(
            f"A policy file cannot name {cls.__name__}, which is defined in a script, a notebook or a function. "
            "Move the class to a module of its own."
        )
    return f"{cls.__module__}:{cls.__qualname__}", Path(file).parent


def _range_of(cls: type | None, key: str, value: float) -> Tune | None:
    if cls is None or key == "weight":
        return WEIGHT_RANGE if cls else RESPONSE_RANGE
    hints = [parameters_of(cls).get(key)]
    while hints:
        if isinstance(hint := hints.pop(), Tune):
            return hint
        hints += typing.get_args(hint)
    if cls in BEHAVIOURS.values() or not value:
        return None
    parameter = inspect.signature(cls).parameters[key]
    is_float = float in (type(value), type(parameter.default), parameter.annotation)
    return Tune(*sorted((value / 4, value * 4))) if is_float else None
