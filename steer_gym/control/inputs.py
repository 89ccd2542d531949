"""Checking the numbers that a caller hands in."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError, suggest
from steer_gym.sim.sensing.layout import ObservationLayout
from steer_gym.steering.vectors import Floats, as_complex

NUMBERS = int, float, np.integer, np.floating
LARGEST = 1e12  # anything larger would overflow the rays' arithmetic
LONGEST_DT = 5.0  # seconds; pygame's clock gives milliseconds, which this catches


def as_numbers(value: Any, name: str) -> Floats:
    try:
        return np.asarray(value, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise SteerGymError(f"{name} must be an array of numbers, with rows of equal length.") from None


def finite(value: Any, name: str, shape: tuple[int, ...], meaning: str) -> Floats:
    """`value` with this shape, in which -1 stands for any length."""
    array = as_numbers(value, name)
    if array.size == 0 and shape[:1] in ((-1,), (0,)):
        return array.reshape(0, *shape[1:])
    if array.ndim != len(shape) or any(size not in (-1, given) for size, given in zip(shape, array.shape, strict=True)):
        got = "None" if value is None else f"the shape {array.shape}"
        raise SteerGymError(f"{name} must be {meaning}, but got {got}.")
    if not (np.abs(array) < LARGEST).all():
        raise SteerGymError(f"{name} holds NaN, infinity or a number beyond {LARGEST:g}.")
    return array


def pair(value: Any, name: str, meaning: str) -> complex:
    """Two numbers as x + yj."""
    array = as_numbers(value, name)
    if array.shape == (2,) and abs(number := complex(*array.tolist())) < LARGEST:  # quicker than `finite`
        return number
    return complex(*finite(value, name, (2,), meaning))


def one_or_each(value: Any, name: str, count: int) -> NDArray[np.complex128]:
    """One (x, y) for all agents or a row for each, as (count,) x + yj."""
    array = as_numbers(value, name)
    if array.shape in ((2,), (1, 2)):
        array = np.broadcast_to(array, (count, 2))
    return as_complex(finite(array, name, (count, 2), f"one (x, y), or {count} rows of them"))


def amount(value: Any, name: str, unit: str) -> float:
    if not (isinstance(value, NUMBERS) and 0 <= value < LARGEST):
        raise SteerGymError(f"{name} must be a number of {unit} from 0, not {value!r}.")
    return float(value)


def seconds(dt: Any, step: float, last: float) -> float:
    """`last` was the call before's. After a short one, a long one is a hitch and not another unit."""
    dt = step if dt is None else amount(dt, "dt", "seconds")
    if dt > max(LONGEST_DT, step) and not 0 < last < 1:
        raise SteerGymError(f"dt is {dt:g}, which looks like milliseconds. Give seconds.")
    return dt


def own_blocks(given: Mapping[str, Any] | None, layout: ObservationLayout, batch: tuple[int, ...]) -> dict[str, Floats]:
    """The blocks that the scenario's task observes, each with a row for each agent."""
    if not given and layout.size == layout.built_in_size:
        return {}
    given = given or {}
    shapes = {name: block.shape for name, block in layout.blocks.items() if block.start >= layout.built_in_size}
    for name in given.keys() - shapes.keys():
        raise SteerGymError(f"blocks: the scenario's task observes no '{name}'. {suggest(str(name), shapes)}")
    for name in shapes.keys() - given.keys():
        raise SteerGymError(f"The scenario's task observes '{name}'. Pass it as blocks={{'{name}': ...}}.")
    blocks = {}
    for name, shape in shapes.items():
        values = finite(given[name], f"blocks['{name}']", batch + shape, f"shaped {batch + shape}")
        blocks[name] = values if batch else values[None]
    return blocks
