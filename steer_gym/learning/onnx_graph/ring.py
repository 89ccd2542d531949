"""`policies.ring` as nodes."""

import numpy as np

from steer_gym.learning.onnx_graph.graph import Tensor
from steer_gym.policies.ring import DIRECTIONS, NEAREST, SOURCES, Ring


def scores(ring: Ring, inputs: Tensor) -> Tensor:
    """From (batch, inputs) to (batch, actions)."""
    graph = inputs.graph
    (fading, picks, factors, actions, places), (first, filters, layers, biases) = ring.tables, ring.weights
    near = graph.add("Where", fading > 0, (inputs * fading + 1.0).apply("Pow", -3.0) * NEAREST, inputs)
    near = graph.join(near, inputs.columns(0, 1) * 0.0 + 1.0)
    one, other = (near.apply("Gather", picks[part], axis=1) * factors[part] for part in (0, 1))
    values = ((one + other).apply("MatMul", first) + biases[0]).apply("Relu")  # (batch, directions, width)
    for taps, layer, bias in zip(filters, layers, biases[1:], strict=False):
        mixed = values.apply("Transpose", perm=[2, 0, 1]).apply("MatMul", taps[SOURCES].transpose(2, 0, 1))
        values += (mixed.apply("Transpose", perm=[1, 2, 0]).apply("MatMul", layer) + bias).apply("Relu")
    channels = places[:, 1].max() + 1
    outputs = values.apply("MatMul", layers[-1, :, :channels]) + biases[-1, :, :channels]
    readout = np.zeros((DIRECTIONS, channels, len(actions)))
    readout[:, 0, 0] = 1 / DIRECTIONS
    readout[places[:, 0], places[:, 1], np.arange(1, len(actions))] = 1
    return outputs.apply("Flatten").apply("MatMul", readout.reshape(-1, len(actions)))
