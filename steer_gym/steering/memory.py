"""A policy's memory and randomness, kept apart for each row of a batch."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steer_gym._errors import SteerGymError
from steer_gym.sim.maths.formulas import combine, unit_interval
from steer_gym.steering.whereabouts import Whereabouts

Constant = TypeVar("Constant")


class Memory:
    def __init__(self, size: int) -> None:
        self.seeds = np.zeros(size, np.uint64)
        self.steps = np.zeros(size, np.uint64)
        self.playing = np.arange(size)  # the rows whose actions will be used; costly behaviours skip the others
        # Outside the simulator, each row's measured (rotation, travel) since its last step, as `Odometry` has them.
        self.moves: NDArray[np.complex128] | None = None
        self.still_rays: NDArray[np.bool_] | None = None  # (rays,) hits that a robot's full scans show to stand still
        self.params: NDArray[Any] | None = None  # each row's TeamParams, where its body is drawn for each episode
        self.keeps_to_seen_space = False  # whether a behaviour remembers where the scanner has looked, and goes by that
        self.whereabouts: Whereabouts | None = None  # lent to guards
        self.modes: NDArray[Any] = np.zeros(1, np.int64)  # a guard's latest, for each row, as in `guarding.MODES`
        self._arrays: dict[Hashable, NDArray[Any]] = {}
        self._constants: dict[Hashable, Any] = {}
        self._recalled: set[Hashable] = set()
        self._owners: list[object] = []
        self._draws = 0

    def restart(self, rows: NDArray[np.intp], seeds: ArrayLike) -> None:
        self.seeds[rows] = seeds
        self.steps[rows] = 0

    def keep(self, rows: NDArray[np.intp]) -> None:
        """Go on with a batch of these rows, in this order. A row may be named twice, to be restarted as a new one."""
        self.seeds = self.seeds[rows]
        self.steps = self.steps[rows]
        self.playing = np.arange(len(rows))
        self._arrays = {key: array[rows] for key, array in self._arrays.items()}
        self.forget_constants()

    def forget_constants(self) -> None:
        """Call this when the step changes, as they depend on it and on the batch's size."""
        self._constants.clear()

    def end_step(self) -> None:
        self.steps += np.uint64(1)
        self._draws = 0
        self._recalled.clear()

    def number_of(self, owner: object) -> int:
        """Tells owners apart by identity, so that they need not be hashable, in a way that survives copying."""
        for number, each in enumerate(self._owners):
            if each is owner:
                return number
        self._owners.append(owner)
        return len(self._owners) - 1

    def recall(self, key: Hashable, initial: ArrayLike) -> NDArray[Any]:
        if key not in self._recalled:
            start = np.asarray(initial, np.float64)
            if start.ndim and len(start) != len(self.steps):
                raise SteerGymError(f"A memory starts as a number or a (batch, ...) array, not as {start.shape}.")
            if key not in self._arrays:
                self._arrays[key] = np.broadcast_to(start, (len(self.steps), *start.shape[1:])).copy()
            is_new = self.steps == 0
            self._arrays[key][is_new] = start[is_new] if start.ndim else start
            self._recalled.add(key)
        return self._arrays[key]

    def storage(self, key: Hashable, dtype: np.dtype[Any], *shape: int) -> NDArray[Any]:
        """A (batch, *shape) array for a kernel, which itself clears a row as its episode starts."""
        if key not in self._arrays or self._arrays[key].shape[1:] != shape:
            self._arrays[key] = np.zeros((len(self.steps), *shape), dtype)
        return self._arrays[key]

    def constant(self, key: Hashable, make: Callable[[], Constant]) -> Constant:
        """Something that is made once: settings, or a kernel's scratch space."""
        if key not in self._constants:
            self._constants[key] = make()
        return self._constants[key]

    def random(self) -> NDArray[np.float64]:
        # A hash of (seed, step, draw), so a row's numbers ignore its neighbours. The top bit sets
        # them apart from the simulator's.
        self._draws += 1
        return unit_interval(combine(combine(self.seeds, np.uint64(2**63 + self._draws)), self.steps))
