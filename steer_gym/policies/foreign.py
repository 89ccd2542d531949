"""Torch modules and ONNX files as functions on NumPy arrays of observations."""

import copy
import json
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steer_gym._errors import SteerGymError, require
from steer_gym._files import MAX_MODEL_BYTES, Document, Format, check_size, unchanged
from steer_gym.policies.interface import ACTION_SCALES, INTERFACE_KEY, read_interface
from steer_gym.policies.preprocessing import Preprocessing


def _with_interface(metadata: Document) -> Document:
    """Earlier exports describe their inputs for other programs only. Most of an interface follows from that."""
    if "observation_layout" not in metadata:
        return metadata
    layout, agent = metadata["observation_layout"], metadata["agent"]
    scales = {f"agent.{name}": agent[name] for name in ACTION_SCALES[agent["vehicle"]]}
    interface = {
        "version": 2,
        "sensor.frame": layout["frame"],
        "sensor.rays": len(layout["ray_angles_degrees"]),
        "blocks": list(layout["blocks"]),
        **{f"agent.{name}": agent[name] for name in ("vehicle", "max_speed", "actions")},
        "scales": {name: [value] * 2 for name, value in (scales | {"world.step": metadata["step"]}).items()},
    }
    return {**metadata, "interface": interface}


ONNX_FORMAT = Format(unchanged, _with_interface)  # of an export's inputs, outputs and metadata


def is_torch_module(source: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(source, torch.nn.Module)


class TorchFunction:
    """A copy of the module, on the CPU and in evaluation mode. The user's own stays as it is."""

    def __init__(self, module: Any) -> None:
        try:
            self.module = copy.deepcopy(module).cpu().float().eval().requires_grad_(False)
        except Exception as error:  # copying runs a user's code
            raise SteerGymError(f"The torch module cannot be copied: {error}") from None

    def __call__(self, observations: NDArray[np.float32]) -> Any:
        import torch

        with torch.no_grad():
            output = self.module(torch.tensor(observations))
        actions = output[0] if isinstance(output, tuple) else output
        if not isinstance(actions, torch.Tensor | np.ndarray):
            raise SteerGymError(f"The module must return actions, not a {type(actions).__name__}.")
        return np.asarray(actions)


def _read_onnx(path: Path) -> Any:
    """With any weights that lie in files beside it."""
    onnx = require("onnx", "export")
    check_size(path, size := path.stat().st_size, MAX_MODEL_BYTES)
    model = onnx.load(path, load_external_data=False)
    beside = {each.value for array in model.graph.initializer for each in array.external_data if each.key == "location"}
    check_size(path, size + sum((path.parent / name).stat().st_size for name in beside), MAX_MODEL_BYTES)
    onnx.load_external_data_for_model(model, str(path.parent))
    return model


class OnnxFunction:
    """The first output of a model whose one input is the observation. Our own exports say what they were made for."""

    def __init__(self, path: Path) -> None:
        try:
            model = _read_onnx(path)
            self._content = model.SerializeToString()
            inputs = self._session.get_inputs()
            is_ours = model.producer_name == "steer_gym"
            stored = {each.key: json.loads(each.value) for each in model.metadata_props if is_ours}
            metadata = ONNX_FORMAT.migrated(stored, path)
            self.preprocessing = Preprocessing.described_by(metadata)
            if "interface" in metadata:
                setattr(self, INTERFACE_KEY, read_interface(metadata["interface"], path))
        except SteerGymError:
            raise
        except Exception as error:  # protobuf and the runtime have kinds of their own
            raise SteerGymError(f"{path} is not a readable ONNX model: {error}") from None
        if metadata.get("units") == "si":
            raise SteerGymError(f"{path} takes a robot's scans, not observations. Export it without --units si.")
        if len(inputs) != 1 or inputs[0].type != "tensor(float)" or len(inputs[0].shape) not in (1, 2):
            found = ", ".join(f"{each.name} ({each.type}, {each.shape})" for each in inputs)
            raise SteerGymError(f"{path} must take one input, of float32 observations, but it takes: {found}.")
        self._name, self._shape = inputs[0].name, inputs[0].shape
        self.given, self.training_seconds = metadata.get("given", ()), metadata.get("training_seconds")

    def __call__(self, observations: NDArray[np.float32]) -> Any:
        """(batch, size). A model that was exported with no batch, or with a batch of one, is run for each row."""
        if len(self._shape) == 1:
            return np.array([self._run(row) for row in observations])
        if self._shape[0] == 1:
            return np.concatenate([self._run(row[None]) for row in observations])
        return self._run(observations)

    def _run(self, inputs: NDArray[np.float32]) -> Any:
        return self._session.run(None, {self._name: inputs})[0]

    @cached_property
    def _session(self) -> Any:
        runtime = require("onnxruntime", "export")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # the other cores belong to the other workers
        options.log_severity_level = 4  # or it prints each error as well as raising it
        return runtime.InferenceSession(self._content, options, ["CPUExecutionProvider"], enable_fallback=False)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_session"}
