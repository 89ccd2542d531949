"""Users' own models and functions as policies."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError, users_line
from steer_gym.policies.base import Policy
from steer_gym.policies.copying import Original
from steer_gym.policies.foreign import OnnxFunction, TorchFunction
from steer_gym.policies.interface import INTERFACE_KEY, Interface, check_interface, read_interface
from steer_gym.policies.look_ahead.policy import network_policy
from steer_gym.policies.own_route import finding_route
from steer_gym.policies.preprocessing import Preprocessing, find_preprocessing
from steer_gym.scenario import Scenario
from steer_gym.sim.motion.actions import Actions
from steer_gym.sim.simulation import layout_of

PROBES = 100  # observations that a function is shown, to see whether it remembers them
TRIAL_ROWS = 3  # neither 1 nor 2, so that no single action passes for a batch
KEYWORDS = ("state", "episode_start", "deterministic")  # of SB3's `predict`
Function = Callable[[Any], Any]


class ModelPolicy(Policy):
    """Anything with a `predict` for batches, recurrent or not. It gets those of SB3's keywords that it takes."""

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
        self._keywords = keywords_of(self.model.predict)
        _take_labels(self, model)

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
        offered = {"state": self._state, "episode_start": self.memory.steps == 0, "deterministic": True}
        output = self.model.predict(inputs, **{key: offered[key] for key in self._keywords})
        actions, self._state = output if isinstance(output, tuple) else (output, None)
        return actions

    def for_scenario(self, scenario: Scenario) -> Policy:
        return _take_labels(ModelPolicy(scenario, self.model, self.preprocessing, self.interface), self)


def keywords_of(predict: Function) -> tuple[str, ...]:
    try:
        parameters = inspect.signature(predict).parameters
    except (TypeError, ValueError):  # compiled code need not say
        return KEYWORDS
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return tuple(key for key in KEYWORDS if takes_any or key in parameters)


def _take_labels(policy: Policy, source: Any) -> Policy:
    """A user's object may say what it was given and what it cost to train, under the names that a Policy has."""
    given, seconds = getattr(source, "given", ()), getattr(source, "training_seconds", None)
    given = [given] if isinstance(given, str) else given
    if isinstance(given, list | tuple) and all(isinstance(phrase, str) for phrase in given):
        policy.given = tuple(given)
    if isinstance(seconds, Real) and 0 <= float(seconds) < np.inf:
        policy.training_seconds = float(seconds)
    return policy


def model_policy(scenario: Scenario, model: Any, path: Path | None = None, statistics: Path | None = None) -> Policy:
    """A user's model, fed as it was in training. The paths are those of `find_preprocessing`."""
    interface = interface_in(model)
    if interface and path:
        interface = read_interface(interface, path)
    if as_network := getattr(getattr(model, "policy", model), "looking_ahead", None):  # it takes no env's observation
        return _take_labels(network_policy(scenario, as_network(interface), str(path or "The model")), model)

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


class PlainModel:
    """A function of observations alone: a plain `predict`, a torch module or an ONNX model.

    It may return a tuple that starts with the actions and, where those are discrete, a score for each.
    """

    def __init__(self, function: Function, source: Any, actions: Actions) -> None:
        self.function = function
        self.choices = len(actions.table) if actions.is_discrete else 0
        self.__module__ = source.__module__  # so that a copy gets globals of its own

    def predict(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        output = self.function(observations)
        if isinstance(output, tuple) and (self.choices or np.ndim(output[0])):
            output = output[0]
        actions = np.asarray(output)
        return actions.argmax(-1) if actions.dtype.kind == "f" and actions.shape[-1:] == (self.choices,) else actions

    __call__ = predict


def plain_policy(scenario: Scenario, source: Any) -> Policy:
    """For a torch module, or an object whose `predict` keeps no SB3 state. It may take a batch or one observation."""
    if not hasattr(source, "predict"):
        function: Function = TorchFunction(source)
    else:
        function = partial(source.predict, **dict.fromkeys(keywords_of(source.predict), True))  # at most deterministic
    model, observations = PlainModel(function, source, Actions(scenario.agent)), _probes(scenario)[:TRIAL_ROWS]
    together = _trial(model, scenario, lambda call: call(observations.copy()))
    alone = _trial(model, scenario, lambda call: [call(each.copy()) for each in observations])
    if isinstance(together, Exception):
        if isinstance(alone, Exception):
            raise _misfit(type(source).__name__, scenario, together)
    elif isinstance(alone, Exception) or np.allclose(together, alone, atol=1e-3):
        return _take_labels(ModelPolicy(scenario, model, Preprocessing(), None), source)
    return _take_labels(function_policy(scenario, model), source)


def onnx_policy(scenario: Scenario, path: Path) -> Policy:
    function = OnnxFunction(path)
    interface = interface_in(function)

    def make(seen: Scenario) -> Policy:
        if interface:
            check_interface(interface, seen, str(path))
        model = PlainModel(function, function, Actions(seen.agent))
        inputs = np.tile(_probes(seen)[:TRIAL_ROWS], function.preprocessing.frames)
        if isinstance(error := _trial(model, seen, lambda call: call(inputs)), Exception):
            raise _misfit(str(path), seen, error)
        return _take_labels(ModelPolicy(seen, model, function.preprocessing, interface), function)

    return finding_route(scenario, interface, make)


def _trial(model: PlainModel, scenario: Scenario, use: Callable[[Function], Any]) -> NDArray[Any] | Exception:
    """The TRIAL_ROWS actions that come of using a copy of the model, or else what went wrong."""
    with suppress(Exception):  # pickling runs a user's code
        model = Original(model).copy(0)
    try:
        return Actions(scenario.agent).decode(use(model), (TRIAL_ROWS,))
    except Exception as error:
        return error


def _misfit(name: str, scenario: Scenario, error: Exception) -> SteerGymError:
    return SteerGymError(
        f"{name} does not turn {scenario.name}'s observations, of {layout_of(scenario).size} numbers, into actions. "
        f"With a batch of {TRIAL_ROWS}: {' '.join(str(error).split())}{users_line(error)}"
    )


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
        return _take_labels(FunctionPolicy(scenario, self.function, self.original), self)


def function_policy(scenario: Scenario, function: Function) -> Policy:
    """A function without memory is called itself, so that whatever else it does, such as logging, still shows."""
    observations = _probes(scenario)
    try:
        original = Original(function)
        trial = original.copy(0)
    except Exception as error:  # pickling runs a user's code
        if _has_memory(function, observations):
            raise SteerGymError(
                f"The function keeps state, so each episode needs its own copy, but it cannot be copied: {error}. "
                "Give it as an object with SB3's predict(), and forget the past where episode_start is true."
            ) from None
        return _take_labels(FunctionPolicy(scenario, function, None), function)
    has_memory = _has_memory(trial, observations)
    return _take_labels(FunctionPolicy(scenario, function, original if has_memory else None), function)


def _probes(scenario: Scenario) -> NDArray[np.float32]:
    """(PROBES, size) made-up observations."""
    space: Any = layout_of(scenario).space()
    random = np.random.default_rng(0)
    numbers = random.uniform(-1, 1, (PROBES, *space.shape)) * 10 ** random.uniform(-2, 0.5, (PROBES, 1))
    return np.clip(np.where(space.low < 0, numbers, abs(numbers)), space.low, space.high).astype(np.float32)


def _has_memory(function: Function, observations: NDArray[np.float32]) -> bool:
    """Whether its actions depend on the order of the observations."""
    actions = []
    for observation in (*observations, *observations[::-1]):
        try:
            actions.append(repr(np.asarray(function(observation.copy())).tolist()))
        except Exception as error:  # these observations are made up, so a failure counts as an action
            actions.append(type(error).__name__)
    return actions != actions[::-1]
