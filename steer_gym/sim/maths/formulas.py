"""Formulas that the core's movers and the NumPy behaviours share. Each takes numbers or arrays."""

from typing import Any

import numpy as np

from steer_gym.sim.compiler import formula

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@formula
def scramble(bits: Any) -> Any:
    """SplitMix64's mixing function on uint64: nearby inputs give unrelated outputs."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@formula
def combine(first: Any, second: Any) -> Any:
    """One uint64 hash of two."""
    return scramble(scramble(first + GOLDEN) ^ second)


@formula
def unit_interval(bits: Any) -> Any:
    """Random uint64 bits as a number in [0, 1)."""
    return (bits >> np.uint64(11)) * 2.0**-53


@formula
def episode_seed(origin: Any, row: Any, episode: Any) -> Any:
    """A uint64 seed that JSON can hold. Bit 31 is set, so even its low 32 bits are no test seed."""
    return (combine(combine(origin, row), episode) >> np.uint64(11)) | np.uint64(2**31)


@formula
def look_ahead(distance: Any, speed: Any, cap: Any) -> Any:
    """Seconds to lead a moving body by: the time to cover the distance to it, up to a cap."""
    return np.minimum(distance / speed, cap)


@formula
def drift(value: Any, spread: Any, elapsed: Any, uniform: Any) -> Any:
    """One step of a random walk that is drawn back to 0 and has the standard deviation `spread`.

    `elapsed` is the step as a share of the time in which the walk forgets; `uniform` is in [0, 1).
    """
    kept, jitter = drift_factors(spread, elapsed)
    return kept * value + jitter * (uniform - 0.5)


@formula
def drift_factors(spread: Any, elapsed: Any) -> Any:
    """The share of its value that `drift` keeps, and the width of the uniform step that it adds."""
    kept = 1 / (1 + elapsed)
    return kept, spread * np.sqrt(12 * (1 - kept * kept))


@formula
def split_delay(delay: float, dt: float) -> tuple[int, float]:
    """A delay as whole steps, and the share of one more."""
    steps = int(delay / dt + 1e-9)
    share = delay / dt - steps
    return steps, share if share > 1e-9 else 0.0


@formula
def last_not_above(rising: Any, low: int, high: int, value: float) -> int:
    """The last index from `low` and below `high` whose number is at most `value`, or else `low`."""
    while high - low > 1:
        middle = (low + high) // 2
        if rising[middle] <= value:
            low = middle
        else:
            high = middle
    return low
