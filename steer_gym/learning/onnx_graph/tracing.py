"""A user's torch module as nodes, recorded by torch's own exporter."""

import io
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError, require
from steer_gym.learning.onnx_graph.graph import Tensor
from steer_gym.policies.foreign import TorchFunction

OPSET = 14  # the oldest that has attention
CHECKED_ROWS = 64
TOLERANCE = 1e-3


@dataclass(frozen=True)
class TracedModule:
    """It stands where a Network would."""

    model: Any  # from a batch of observations to their actions or, for "argmax", to an action or a score for each
    output: str
    gives_scores: bool
    frames: int = 1

    def action(self, observations: Tensor) -> Tensor:
        """Not clipped: the vehicle limits it in its own way, as it did in the evaluation."""
        values = observations.graph.embed(self.model, observations)
        if self.gives_scores:
            return values.apply("ArgMax", result="action", axis=1, keepdims=0)
        return values.apply("Cast", result="action", to=7 if self.output == "argmax" else 1)  # int64 or float32


def trace(function: TorchFunction, size: int, is_discrete: bool) -> TracedModule:
    """A trace keeps only the branches that it took, so it is compared with the module on other observations."""
    import torch

    onnx, runtime = require("onnx", "export"), require("onnxruntime", "export")
    example, others = np.split(np.random.default_rng(0).uniform(-1, 1, (3 + CHECKED_ROWS, size)).astype("f"), [3])
    file: Any = io.BytesIO()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the newer exporter writes only opsets that game engines cannot read
            names: Any = {
                "input_names": ["inputs"],
                "output_names": ["outputs"],
                "dynamic_axes": {"inputs": {0: "batch"}},
            }
            torch.onnx.export(
                function.module, (torch.tensor(example),), file, opset_version=OPSET, dynamo=False, **names
            )
        session = runtime.InferenceSession(file.getvalue(), providers=["CPUExecutionProvider"])
        for batch in (others, *others[:, None]):
            found, expected = session.run(None, {"inputs": batch})[0], function(batch)
            if found.shape != expected.shape or not np.allclose(found, expected, TOLERANCE, TOLERANCE, equal_nan=True):
                raise ValueError("its trace acts otherwise than it does. Write an `if` on a tensor as torch.where")
    except Exception as error:  # torch and the runtime have kinds of their own
        raise SteerGymError(f"The torch module cannot be exported: {error}") from None
    model = onnx.load_from_string(file.getvalue())
    return TracedModule(model, "argmax" if is_discrete else "clip", is_discrete and expected.ndim == 2)
