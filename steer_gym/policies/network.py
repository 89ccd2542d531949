"""Trained networks from plain arrays, run without torch."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError
from steer_gym._files import atomic, check_version
from steer_gym.policies.base import Policy
from steer_gym.policies.interface import check_interface, stack_frames
from steer_gym.scenario import Scenario
from steer_gym.sim.compiler import entry

FORMAT_VERSION = 1
MAX_BYTES = 500_000_000
OUTPUTS = ("clip", "tanh", "argmax")
ACTIVATIONS: dict[str, Any] = {"relu": lambda sums: np.maximum(sums, 0), "tanh": np.tanh}
Matrix = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Network:
    """Dense layers, with one kind of activation between them."""

    layers: list[tuple[Matrix, Matrix]]  # weights (inputs, outputs) and biases (outputs,)
    output: str  # one of OUTPUTS: how the last layer becomes an action
    frames: int  # observations in one input, oldest first
    interface: dict[str, Any]  # what it was trained to see and do
    activation: str = "relu"  # a key of ACTIVATIONS

    def __call__(self, inputs: Matrix) -> NDArray[Any]:
        values = np.array(inputs, np.float32, order="C")
        for index, (weights, biases) in enumerate(self.layers):
            sums = np.tile(biases, (len(values), 1))
            _accumulate(values, weights, sums)
            values = ACTIVATIONS[self.activation](sums) if index < len(self.layers) - 1 else sums
        if self.output == "argmax":
            return values.argmax(axis=1)
        return np.tanh(values) if self.output == "tanh" else np.clip(values, -1, 1)

    def save(self, path: Path) -> None:
        header = {"version": FORMAT_VERSION, "output": self.output, "frames": self.frames, "interface": self.interface}
        arrays: dict[str, Any] = {"header": json.dumps(header | {"activation": self.activation})}
        for index, (weights, biases) in enumerate(self.layers):
            arrays |= {f"weights_{index}": weights, f"biases_{index}": biases}
        with atomic(path) as scratch:
            np.savez(scratch, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Network":
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                if sum(member.file_size for member in arrays.zip.infolist()) > MAX_BYTES:
                    raise ValueError("it is too large")
                header = check_version(json.loads(str(arrays["header"])), path, FORMAT_VERSION)
                layers = [
                    (_matrix(arrays[f"weights_{i}"]), _matrix(arrays[f"biases_{i}"])) for i in range(len(arrays) // 2)
                ]
            network = cls(
                layers,
                header["output"],
                int(header["frames"]),
                dict(header["interface"]),
                header.get("activation", "relu"),
            )
            if not layers or network.output not in OUTPUTS or network.activation not in ACTIVATIONS:
                raise ValueError("its header is incomplete")
            return network
        except SteerGymError:
            raise
        except (
            OSError,
            EOFError,
            ValueError,
            KeyError,
            TypeError,
            RuntimeError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise SteerGymError(f"{path} is not a readable network: {error}") from None


def _matrix(array: Any) -> Matrix:
    return np.ascontiguousarray(array, np.float32)


@entry
def _accumulate(inputs: Matrix, weights: Matrix, sums: Matrix) -> None:
    """`sums += inputs @ weights`, row by row: BLAS would round differently for each batch size."""
    for row in range(len(inputs)):
        for i in range(weights.shape[0]):
            value = inputs[row, i]
            if value != 0:
                for j in range(weights.shape[1]):
                    sums[row, j] += value * weights[i, j]


class NetworkPolicy(Policy):
    def __init__(self, scenario: Scenario, network: Network, name: str) -> None:
        super().__init__(scenario)
        check_interface(network.interface, scenario, name)
        width = self.layout.size * network.frames
        for weights, biases in network.layers:
            if biases.ndim != 1 or weights.shape != (width, len(biases)):
                raise SteerGymError(f"The layers of {name} do not fit together.")
            width = len(biases)
        self.network, self.name = network, name

    def _choose(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        return self.network(stack_frames(observations, self.network.frames, self.memory))

    def moved_to(self, scenario: Scenario) -> Policy:
        return NetworkPolicy(scenario, self.network, self.name)
