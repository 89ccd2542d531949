"""Users' own models and functions as policies."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError
from steer_gym.policies.base import Policy
from steer_gym.policies.copying import Original
from steer_gym.policies.interface import INTERFACE_KEY, Interface, check_interface, read_interface
from steer_gym.policies.own_route import finding_route
from steer_gym.policies.preprocessing import Preprocessing, find_preprocessing
from steer_gym.scenario import Scenario
from steer_gym.sim.simulation import layout_of

PROBES = 100  # observations that a function is shown, to see whether it remembers them
Function = Callable[[Any], Any]


class ModelPolicy(Policy):
    """Anything with SB3's `predict`, recurrent or not."""

    def __init__(
        self, scenario: Scenario, model: Any, preprocessing: Preprocessing, interface: Interface | None
    ) -> None:
        super().__init__(scenario)
        _check_fit(model, interface, scenario)
        space = getattr(model, "action_space", None)
        if space not in (None, self.actions.space()):
            raise SteerGymError(f"The model acts in {space}, but {scenario.name} needs {self.actions.space()}.")
        # An SB3 algorithm's own policy acts alike, and pickles without the env and the buffers.
        self.model = model.policy if hasattr(model, "learn") and hasattr(model, "policy") else model
        self.preprocessing = preprocessing
        self.interface = interface

    def open(self, size: int) -> None:
        super().open(size)
        self._state: Any = None

    def keep(self, rows: NDArray[np.intp]) -> None:
        size = len(self.memory.steps)
        if self._state is not None:
            if not isinstance(self._state, tuple) or any(np.shape(part)[1:2] != (size,) for part in self._state):
                raise SteerGymError("For agents to come and go, a model's state must be shaped as RecurrentPPO's is.")
            self._state = tuple(part[:, rows] for part in self._state)
        super().keep(rows)

    def _choose(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        inputs = self.preprocessing(observations, self.memory)
        is_new = self.memory.steps == 0
        actions, self._state = self.model.predict(inputs, state=self._state, episode_start=is_new, deterministic=True)
        return actions

    def for_scenario(self, scenario: Scenario) -> Policy:
        return ModelPolicy(scenario, self.model, self.preprocessing, self.interface)


def model_policy(scenario: Scenario, model: Any, path: Path | None = None, statistics: Path | None = None) -> Policy:
    """A user's model, fed as it was in training. The paths are those of `find_preprocessing`."""
    interface = interface_in(model)
    if interface and path:
        interface = read_interface(interface, path)

    def make(seen: Scenario) -> Policy:
        frames = _check_fit(model, interface, seen)
        return ModelPolicy(seen, model, find_preprocessing(model, layout_of(seen), frames, path, statistics), interface)

    return finding_route(scenario, interface, make)


def interface_in(model: Any) -> Interface | None:
    """What our trainer recorded in the model, or else what our env recorded in its space."""
    env = getattr(getattr(model, "env", None), "unwrapped", None)  # stacking frames makes a new space
    holders = (model, getattr(model, "observation_space", None), getattr(env, "observation_space", None))
    return next((getattr(each, INTERFACE_KEY) for each in holders if hasattr(each, INTERFACE_KEY)), None)


def _check_fit(model: Any, interface: Interface | None, scenario: Scenario) -> int:
    """Refuse a model that takes other observations. Returns how many it takes at once."""
    if interface:
        check_interface(interface, scenario, "The model")
    size = layout_of(scenario).size
    shape = getattr(getattr(model, "observation_space", None), "shape", None) or (size,)
    frames, remainder = divmod(int(shape[0]), size)
    if remainder or len(shape) != 1:
        raise SteerGymError(f"The model takes observations shaped {shape}, but {scenario.name} gives ({size},).")
    return frames


class FunctionPolicy(Policy):
    """A function from one observation to one action. If it has memory, each row's episode gets a fresh copy of it."""

    is_batched = False

    def __init__(self, scenario: Scenario, function: Function, original: Original | None) -> None:
        """`original` is what `function_policy` finds."""
        self.function = function
        self.original = original
        super().__init__(scenario)

    def open(self, size: int) -> None:
        super().open(size)
        self._copies = [self.function] * size

    def keep(self, rows: NDArray[np.intp]) -> None:
        super().keep(rows)
        self._copies = [self._copies[row] for row in rows]

    def _choose(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        if self.original:
            for row in np.flatnonzero(self.memory.steps == 0).tolist():
                self._copies[row] = self.original.copy(int(self.memory.seeds[row]))
        return np.array([call(each.copy()) for call, each in zip(self._copies, observations, strict=True)])

    def for_scenario(self, scenario: Scenario) -> Policy:
        return FunctionPolicy(scenario, self.function, self.original)


def function_policy(scenario: Scenario, function: Function) -> Policy:
    """A function without memory is called itself, so that whatever else it does, such as logging, still shows."""
    space: Any = layout_of(scenario).space()
    random = np.random.default_rng(0)
    numbers = random.uniform(-1, 1, (PROBES, *space.shape)) * 10 ** random.uniform(-2, 0.5, (PROBES, 1))
    observations = np.clip(np.where(space.low < 0, numbers, abs(numbers)), space.low, space.high).astype(np.float32)
    try:
        original = Original(function)
        trial = original.copy(0)
    except Exception as error:  # pickling runs a user's code
        if _has_memory(function, observations):
            raise SteerGymError(
                f"The function keeps state, so each episode needs its own copy, but it cannot be copied: {error}. "
                "Give it as an object with SB3's predict(), and forget the past where episode_start is true."
            ) from None
        return FunctionPolicy(scenario, function, None)
    return FunctionPolicy(scenario, function, original if _has_memory(trial, observations) else None)


def _has_memory(function: Function, observations: NDArray[np.float32]) -> bool:
    """Whether its actions depend on the order of the observations."""
    actions = []
    for observation in (*observations, *observations[::-1]):
        try:
            actions.append(repr(np.asarray(function(observation.copy())).tolist()))
        except Exception as error:  # these observations are made up, so a failure counts as an action
            actions.append(type(error).__name__)
    return actions != actions[::-1]
