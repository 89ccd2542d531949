"""A force that stands for an exact action. No force can ask a unicycle to reverse, or to follow an arc."""

from typing import Any

import numpy as np

from steer_gym.sim.data.records import Array
from steer_gym.steering.vectors import Floats


class Planned(np.ndarray[Any, Any]):
    """A (batch, 2) force that carries a planner's actions through whatever only passes it on.

    Behaviours that return it as it is, or choose among forces with `np.where`, keep the actions. Arithmetic drops them.
    """

    actions: Array | None = None  # (batch,) x + yj, and NaN in rows that have none

    @classmethod
    def of(cls, force: Floats, actions: Array) -> "Planned":
        planned = force.view(cls)
        planned.actions = actions
        return planned

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array is self:  # it was changed in place
            self.actions = None
            return self
        return np.asarray(array)[()]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.actions = None
        super().__setitem__(key, value)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        result = super().__array_function__(function, types, arguments, options)
        if function is not np.where or len(arguments) != 3 or self.actions is None or result.shape != self.shape:
            return result
        chooses_first = np.broadcast_to(np.asarray(arguments[0], bool), self.shape)
        actions = np.where(chooses_first[:, 0], *map(actions_of, arguments[1:]))
        return Planned.of(result, np.where(chooses_first[:, 0] == chooses_first[:, 1], actions, np.nan))


def actions_of(force: Any) -> Any:
    """The (batch,) actions that a force stands for, or NaN."""
    return force.actions if isinstance(force, Planned) and force.actions is not None else complex(np.nan)
