"""A user's own task, and how a scenario names one."""

import inspect
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from numpy.typing import ArrayLike, NDArray

from steer_gym._errors import SteerGymError
from steer_gym._importing import import_object, send_with_jobs
from steer_gym.scenario.settings import FrozenDict

TaskState = Any  # `steer_gym.TaskState`, which belongs to the simulator
ONLY_IN_PYTHON = " (a Python object)"  # ends the name of a task that no file can bring back
LIKELY_SLIPS = {
    "rewards": "reward",
    "outcomes": "outcome",
    "metric": "metrics",
    "observation": "observe",
    "observations": "observe",
}


class Task:
    """Your own reward terms, observation blocks, endings and metrics, in NumPy over a whole batch.

    Every method is optional. Arrays have one row for each agent of the batch, and a method returns the same keys on
    every call. Each env works on its own deep copy. docs/tasks.md is the guide.
    """

    def start(self, state: TaskState) -> Mapping[str, ArrayLike]:
        """Any of `position`, `heading`, `velocity` and `target_position`, to replace those that were drawn."""
        return {}

    def reset(self, state: TaskState, rows: NDArray[Any]) -> None:
        """Set up what you remember for these rows, whose episodes have just begun."""

    def reward(self, state: TaskState) -> Mapping[str, ArrayLike]:
        """Terms to add to this step's reward, each shaped (batch,)."""
        return {}

    def outcome(self, state: TaskState) -> Mapping[str, ArrayLike]:
        """`success`, `failure` or both: (batch,) booleans that end an episode."""
        return {}

    def metrics(self, state: TaskState) -> Mapping[str, ArrayLike]:
        """(batch,) values to average over each episode's steps."""
        return {}

    def cost(self, state: TaskState) -> ArrayLike:
        """(batch,) this step's cost, for safe RL, in place of 1 while the agent touches anything."""
        raise NotImplementedError

    def observe(self, state: TaskState) -> Mapping[str, ArrayLike]:
        """Blocks to append to the observation, each shaped (batch, ...) and scaled to about -1 to 1."""
        return {}

    def draw(self, state: TaskState) -> None:
        """Call `state.mark` for each thing that pictures should show."""


def overrides(task: Task, method: str) -> bool:
    own = getattr(type(task), method)
    return callable(own) and own is not getattr(Task, method)


def check_method_names(task: Task) -> None:
    """Every method is optional, so a misspelt one would otherwise be skipped in silence."""
    for slip, method in LIKELY_SLIPS.items():
        if inspect.isfunction(getattr(type(task), slip, None)) and not overrides(task, method):
            raise SteerGymError(
                f"{type(task).__name__}.{slip} would never be called. Did you mean '{method}'? "
                f"If it is a helper, name it _{slip}."
            )


def checked_options(options: dict[str, Any]) -> dict[str, Any]:
    """Runs store them as TOML and results as JSON, so both must be able to hold them."""
    try:
        tomli_w.dumps(options)
        json.dumps(options, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError(
            "give plain data: finite numbers, text, booleans, lists and tables. "
            "For anything else, make the task yourself and give that object as task.type"
        ) from None
    return FrozenDict(options)


def checked_source(source: Any) -> Any:
    """What `task.type` may hold."""
    is_name = isinstance(source, str) and (not source or ":" in source or source.endswith(ONLY_IN_PYTHON))
    if is_name or isinstance(source, Task) or (isinstance(source, type) and issubclass(source, Task)):
        return source
    raise ValueError(f"give a steer_gym.Task, or name one as module:Class, not {source!r}")


def name_of_source(source: Any) -> str:
    """`task.type` as text. It is `module:Class` only if importing and calling that gives the same task."""
    if isinstance(source, str):
        return source
    cls = source if isinstance(source, type) else type(source)
    has_own_state = source is not cls and (vars(source) or inspect.signature(cls).parameters)
    if has_own_state or module_file(cls) is None:
        return cls.__name__ + ONLY_IN_PYTHON
    return f"{cls.__module__}:{cls.__qualname__}"


def module_file(cls: type) -> Path | None:
    """None for a class that was defined in a script, a notebook or a function."""
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return Path(file) if file and cls.__module__ != "__main__" and "<locals>" not in cls.__qualname__ else None


def make_task(source: Any, options: Mapping[str, Any], folder: Path | None) -> Task:
    """A module is looked for in `folder`, then in the working folder, then among installed ones."""
    if isinstance(source, str) and source.endswith(ONLY_IN_PYTHON):
        raise SteerGymError(
            f"This scenario's task, {source.removesuffix(ONLY_IN_PYTHON)}, was an object in a script or a notebook, "
            "which its file cannot bring back. Pass the scenario that holds the task, or move the class to a module "
            "and set task.type to module:Class."
        )
    found = import_object(source, folder) if isinstance(source, str) else source
    send_with_jobs(found if isinstance(found, type) else type(found))
    if isinstance(found, Task) and not options:
        return found
    if isinstance(found, Task):
        raise SteerGymError(f"task.options needs a class as task.type, but got a {type(found).__name__} object.")
    if not (isinstance(found, type) and issubclass(found, Task)):
        raise SteerGymError(f"task.type: {source} is not a subclass of steer_gym.Task.")
    try:
        return found(**options)
    except Exception as error:  # a user's constructor may raise anything
        raise SteerGymError(f"Cannot make a {found.__name__} from task.options: {error}") from error
