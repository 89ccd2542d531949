"""Calling one method of a user's task, and checking what it returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError, suggest, users_line
from steer_gym.scenario.task import Task
from steer_gym.sim.data.records import Array
from steer_gym.sim.data.state import REWARD_TERMS, EpisodeStats
from steer_gym.sim.sensing.layout import HOW_TO_GET, MAX_OWN

Shapes = dict[str, tuple[int, ...]]  # of one row, by key

START_SHAPES: Shapes = {"position": (2,), "heading": (), "velocity": (2,), "target_position": (2,)}
ALLOWED_KEYS = {"outcome": ("success", "failure"), "start": tuple(START_SHAPES)}
# Behaviours read blocks as attributes of their Situation, which has these too.
SITUATION_NAMES = (
    "agent batch body dt layout mark memory offset_to random ray_hit ray_points route_offset steer steps target_offset"
)
BUILT_IN_KEYS = {
    "observe": {"velocity", *HOW_TO_GET, *SITUATION_NAMES.split()},
    "reward": {*REWARD_TERMS, "failure"},
    "metrics": {*EpisodeStats.fields, "is_failure", "episode", "terminal_observation", "final_obs", "final_info"}
    - {"cost"},
}


def call(task: Task, method: str, *arguments: Any) -> Any:
    try:
        return getattr(task, method)(*arguments)
    except Exception as error:  # a user's code may raise anything
        cause = f"{type(error).__name__}: {error}{users_line(error)}"
        raise SteerGymError(f"{type(task).__name__}.{method} raised {cause}") from error


def checked(task: Task, method: str, given: Any, batch: int, rows: Any, known: Shapes | None) -> dict[str, Array]:
    """The method's result as (batch, ...) arrays, finite in `rows`. `known` has the shapes of its earlier results."""

    def mistake(text: str) -> SteerGymError:
        return SteerGymError(f"{type(task).__name__}.{method}{text}")

    if not isinstance(given, Mapping):
        raise mistake(f" must return a dict of named arrays, not {type(given).__name__}.")
    if known is not None and given.keys() != known.keys():
        odd = next(iter(given.keys() ^ known.keys()))
        raise mistake(f" must return the same keys every time, but '{odd}' comes and goes.")
    arrays = {}
    for key, value in given.items():
        if known is None and (problem := _problem_with_key(method, key)):
            raise mistake(f" returned the key {key!r}, {problem}")
        array = _as_array(method, key, value, batch)
        if array is None or array.dtype.kind not in "bfiu":
            raise mistake(f": '{key}' must be an array of real numbers or booleans.")
        shape = known[key] if known else _shape_of_row(method, key, array)
        if array.shape != (batch, *shape):
            wanted = ", ".join(["batch", *map(str, shape)]) + ("" if shape else ",")
            raise mistake(f": '{key}' must have the shape ({wanted}), here {(batch, *shape)}, not {array.shape}.")
        if method == "outcome" and array.dtype.kind != "b":
            raise mistake(f": '{key}' must hold booleans, not {array.dtype}.")
        if method != "outcome":
            array = array.astype(np.float64)
            # The sum of squares is quickest. Only if that fails need the rows that count be picked out.
            if not np.vdot(array, array) <= MAX_OWN**2 and not (np.abs(array[rows]) <= MAX_OWN).all():
                raise mistake(f": '{key}' holds NaN, infinity or a number beyond {MAX_OWN:g}.")
        arrays[key] = array
    return arrays


def _as_array(method: str, key: str, value: Any, batch: int) -> Array | None:
    """A plain number stands for every row. NumPy's does not, as it usually comes from reducing across rows."""
    if type(value) in (bool, int, float):
        return np.full(batch, value)
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    is_one_point = method == "start" and START_SHAPES[key] == array.shape == (2,)
    return np.tile(array, (batch, 1)) if is_one_point else array


def _shape_of_row(method: str, key: str, array: Array) -> tuple[int, ...]:
    if method == "start":
        return START_SHAPES[key]
    return array.shape[1:] if method == "observe" else ()


def _problem_with_key(method: str, key: Any) -> str:
    if not (isinstance(key, str) and key.isidentifier()) or key.startswith("_"):
        return "but a key must be a word of letters, digits and underscores that starts with a letter."
    if method in ALLOWED_KEYS and key not in ALLOWED_KEYS[method]:
        return f"which it cannot have. {suggest(key, ALLOWED_KEYS[method])}"
    if key in BUILT_IN_KEYS.get(method, ()) or (method == "metrics" and key.startswith("reward_")):
        return "which is a built-in name. Choose another."
    return ""
