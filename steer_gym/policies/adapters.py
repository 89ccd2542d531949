"""Users' own models and functions as policies."""

import json
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError, require
from steer_gym.policies.base import Policy
from steer_gym.policies.interface import check_interface
from steer_gym.policies.own_route import finding_route
from steer_gym.policies.preprocessing import Preprocessing, find_preprocessing
from steer_gym.scenario import Scenario
from steer_gym.sim.simulation import layout_of

# The module of a saved policy's class names its algorithm. A2C's and DDPG's load as PPO's and TD3's.
ALGORITHMS = {
    "stable_baselines3.common.policies": "PPO",
    "steer_gym.learning.move_policy": "PPO",
    "stable_baselines3.sac.policies": "SAC",
    "stable_baselines3.dqn.policies": "DQN",
    "stable_baselines3.td3.policies": "TD3",
    "sb3_contrib.common.recurrent.policies": "RecurrentPPO",
    "sb3_contrib.tqc.policies": "TQC",
    "sb3_contrib.qrdqn.policies": "QRDQN",
    "sb3_contrib.crossq.policies": "CrossQ",
    "sb3_contrib.ars.policies": "ARS",
}

INTERFACE_KEY = "steer_gym_interface"  # in the zips that our trainer writes, and so on a model loaded from one


class ModelPolicy(Policy):
    """Anything with SB3's `predict`, recurrent or not."""

    def __init__(
        self, scenario: Scenario, model: Any, preprocessing: Preprocessing, interface: dict[str, Any] | None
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
    interface = getattr(model, INTERFACE_KEY, None)

    def make(seen: Scenario) -> Policy:
        frames = _check_fit(model, interface, seen)
        return ModelPolicy(seen, model, find_preprocessing(model, layout_of(seen), frames, path, statistics), interface)

    return finding_route(scenario, interface, make)


def _check_fit(model: Any, interface: dict[str, Any] | None, scenario: Scenario) -> int:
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
    """A function from one observation to one action. It may keep state, so it plays one episode at a time."""

    is_batched = False

    def __init__(self, scenario: Scenario, function: Callable[[Any], Any]) -> None:
        super().__init__(scenario)
        self.function = function

    def _choose(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        return np.array([self.function(observation.copy()) for observation in observations])

    def for_scenario(self, scenario: Scenario) -> Policy:
        return FunctionPolicy(scenario, self.function)


def read_sb3_data(path: Path) -> dict[str, Any]:
    """The attributes that an SB3 zip stores as JSON. Reading them runs no code."""
    try:
        with zipfile.ZipFile(path) as archive:
            data = json.loads(archive.read("data"))
        data["policy_class"]["__module__"]
    except (OSError, KeyError, ValueError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise SteerGymError(f"{path} is not a Stable-Baselines3 model: {error}") from None
    return data


def load_sb3_model(
    path: Path, env: Any = None, custom_objects: dict[str, Any] | None = None, device: str = "cpu"
) -> Any:
    """This unpickles, so the file can run code. By default the model can act, but not learn."""
    if custom_objects is None:
        # Made anew each time, as SB3 writes into `replay_buffer_kwargs`. With a seed, it would reseed the process.
        custom_objects = {"buffer_size": 1, "replay_buffer_class": None, "replay_buffer_kwargs": {}, "seed": None}
    module = read_sb3_data(path)["policy_class"]["__module__"]
    if module not in ALGORITHMS:
        raise SteerGymError(f"{path} has a policy class from {module}. Load it yourself, and name it as module:object.")
    library = "sb3_contrib" if module.startswith("sb3_contrib") else "stable_baselines3"
    algorithm = getattr(require(library, "train"), ALGORITHMS[module])
    try:
        with require("torch", "train").random.fork_rng(devices=[]):  # building the layers draws random weights
            return algorithm.load(path, env, device=device, custom_objects=custom_objects)
    except Exception as error:  # unpickling may raise anything
        raise SteerGymError(f"{path} cannot be loaded: {type(error).__name__}: {error}") from error
