"""Opening Stable-Baselines3's files without running code from them.

A zip's table of attributes and a saved VecNormalize are pickles. Here they may name only the classes that ordinary
models are made of. SB3 itself reads the weights, with torch's `weights_only`.
"""

import base64
import io
import json
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import EnumType
from pathlib import Path
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError, require
from steer_gym._files import MAX_MODEL_BYTES, MAX_NESTING, check_size, is_too_deep

IS_TRUSTED = ContextVar("is_trusted", default=False)
PICKLED = ":serialized:"

# The module of a saved policy's class names its algorithm. A2C's and DDPG's load as PPO's and TD3's.
ALGORITHMS = {
    "stable_baselines3.common.policies": "PPO",
    "stable_baselines3.sac.policies": "SAC",
    "stable_baselines3.dqn.policies": "DQN",
    "stable_baselines3.td3.policies": "TD3",
    "sb3_contrib.common.recurrent.policies": "RecurrentPPO",
    "sb3_contrib.tqc.policies": "TQC",
    "sb3_contrib.qrdqn.policies": "QRDQN",
    "sb3_contrib.crossq.policies": "CrossQ",
    "sb3_contrib.ars.policies": "ARS",
}
# A pickle may name a class that one of these packages defines, if it derives from one of SAFE_BASES.
SAFE_PACKAGES = (
    *("stable_baselines3.", "sb3_contrib.", "steer_gym.learning."),
    *("gymnasium.spaces.", "torch.nn.modules.activation.", "torch.optim.", "numpy.random."),
)
SAFE_BASES = {
    *("Module", "Optimizer", "Space", "BaseBuffer", "ActionNoise", "VecNormalize", "RunningMeanStd"),
    *("FloatSchedule", "LinearSchedule", "ConstantSchedule", "TrainFreq", "TrainFrequencyUnit"),
    *("BitGenerator", "SeedSequence"),
}
SAFE_NAMES = {
    *("collections.deque", "collections.OrderedDict", "numpy.dtype", "torch._utils._rebuild_tensor_v2"),
    *(f"numpy.{core}.{name}" for core in ("core", "_core") for name in ("numeric._frombuffer", "multiarray.scalar")),
    *("numpy.random._pickle.__generator_ctor", "numpy.random._pickle.__bit_generator_ctor"),
    "numpy.random.bit_generator.__pyx_unpickle_SeedSequence",
}


@contextmanager
def trusting(trust: bool) -> Iterator[None]:
    """With `trust`, files that are opened within the block may run code, be they policies, opponents or teachers."""
    token = IS_TRUSTED.set(trust or IS_TRUSTED.get())
    try:
        yield
    finally:
        IS_TRUSTED.reset(token)


class _SafeUnpickler(pickle.Unpickler):
    def __init__(self, content: bytes, path: Path) -> None:
        super().__init__(io.BytesIO(content))
        self.path = path

    def find_class(self, module: str, name: str) -> Any:
        full_name = f"{module}.{name}"
        if full_name == "numpy.ndarray" or full_name.endswith(".multiarray._reconstruct"):
            return lambda *_: np.empty(0)  # the pickle then sets its state; the real class could wrap raw memory
        if full_name == "torch.storage._load_from_bytes":  # the real one unpickles freely
            return lambda content: require("torch", "train").load(io.BytesIO(content), "cpu", weights_only=True)
        if full_name == "builtins.getattr":  # the first releases of Python 3.11 store an enum's member with it
            return self._member
        if full_name in SAFE_NAMES:
            return super().find_class(module, name)
        if f"{module}.".startswith(SAFE_PACKAGES) and name.isidentifier():
            found = super().find_class(module, name)
            is_defined_there = isinstance(found, type) and found.__module__ == module
            if is_defined_there and any(base.__name__ in SAFE_BASES for base in found.__mro__):
                return found
        raise self._refusal("code of its own" if module.startswith("cloudpickle") else f"a call to {full_name!r}")

    def _member(self, enum: Any, name: str) -> Any:
        if not isinstance(enum, EnumType):
            raise self._refusal("a call to 'builtins.getattr'")
        return enum[name]

    def _refusal(self, what: str) -> SteerGymError:
        return SteerGymError(
            f"{self.path} holds {what}, which ordinary Stable-Baselines3 files do not, and opening it would run that. "
            "If you trust the file, add --trust, or trust=True in Python."
        )


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    try:
        yield
    except SteerGymError:
        raise
    except Exception as error:  # unpickling may raise anything
        raise SteerGymError(f"{path} cannot be loaded: {type(error).__name__}: {error}") from error


def _unpickle(content: bytes, path: Path) -> Any:
    return pickle.loads(content) if IS_TRUSTED.get() else _SafeUnpickler(content, path).load()


def read_sb3_data(path: Path) -> dict[str, Any]:
    """A zip's table of attributes, with those that JSON cannot hold still pickled."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()), MAX_MODEL_BYTES)
            data = json.loads(archive.read("data").decode())
        data["policy_class"][PICKLED]
    except SteerGymError:
        raise
    except Exception as error:  # each kind of compression has errors of its own
        raise SteerGymError(f"{path} is not a Stable-Baselines3 model: {error}") from None
    if is_too_deep(data):
        raise SteerGymError(f"{path} is nested more than {MAX_NESTING} deep.")
    return data


def load_sb3_model(
    path: Path, env: Any = None, custom_objects: dict[str, Any] | None = None, device: str = "cpu"
) -> Any:
    """`custom_objects` replace attributes unread. Without them the model can act, but not learn."""
    data = read_sb3_data(path)
    torch = require("torch", "train")
    # SB3 would import the module that a stored env's id names. It makes an LSTM's last state anew.
    objects: dict[str, Any] = {"env": env, "_last_lstm_states": None}
    objects |= _in_place_of_training() if custom_objects is None else custom_objects
    with _opening(path):
        for key, value in data.items():
            if key not in objects and isinstance(value, dict) and PICKLED in value:
                objects[key] = _unpickle(base64.b64decode(value[PICKLED]), path)
        module = next((cls.__module__ for cls in objects["policy_class"].__mro__ if cls.__module__ in ALGORITHMS), None)
        if module is None:
            raise SteerGymError(f"{path} has no policy of SB3's. Load it yourself, and name it as module:object.")
        algorithm = getattr(require(module.partition(".")[0], "train"), ALGORITHMS[module])
        with torch.random.fork_rng(devices=[]):  # building the layers draws random weights
            return algorithm.load(path, env, device=device, custom_objects=objects)


def _in_place_of_training() -> dict[str, Any]:
    """Schedules are often the user's own functions. A seed would reseed the process."""
    rates = ("learning_rate", "lr_schedule", "clip_range", "exploration_schedule", "delta_std", "delta_std_schedule")
    unused = ("seed", "clip_range_vf", "action_noise", "ep_info_buffer", "ep_success_buffer")
    buffers: dict[str, Any] = {
        "replay_buffer_class": None,
        "replay_buffer_kwargs": {},
        "buffer_size": 1,
        "train_freq": 1,
    }
    return dict.fromkeys(rates, 0.0) | dict.fromkeys(unused) | buffers


def load_statistics(path: Path) -> Any:
    """What `VecNormalize.save` wrote."""
    vec_env = require("stable_baselines3.common.vec_env", "train")
    with _opening(path):
        check_size(path, path.stat().st_size, MAX_MODEL_BYTES)
        wrapper = _unpickle(path.read_bytes(), path)
    if not isinstance(wrapper, vec_env.VecNormalize):
        raise SteerGymError(f"{path} holds a {type(wrapper).__name__}, not what VecNormalize.save() writes.")
    return wrapper
