"""A network's layers as nodes. Inputs are (batch, width)."""

import numpy as np

from steer_gym.learning.onnx_graph import ring, stored_moves
from steer_gym.learning.onnx_graph.graph import Tensor
from steer_gym.learning.onnx_graph.tracing import TracedModule
from steer_gym.policies.move_scoring import MoveLayers
from steer_gym.policies.network import FADING, NEAREST, Layer, Network, RayLayers
from steer_gym.policies.preprocessing import Preprocessing
from steer_gym.policies.stored_moves import Moves


def encode(network: Network | TracedModule, preprocessing: Preprocessing, inputs: Tensor, width: int) -> Tensor:
    """All that comes before the dense layers, or before an LSTM."""
    values = _normalise(preprocessing, inputs, width)
    if isinstance(network, TracedModule):
        return values
    if isinstance(network.scorer, MoveLayers):
        return _move_scores(network.scorer, values)
    if network.scorer:
        return ring.scores(network.scorer, values)
    return _ray_layers(network.rays, values, width) if network.rays else values


def lstm_cell(layer: Layer, inputs: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """The next hidden and cell states. It is spelt out, as not every runtime has the LSTM operator."""
    size = len(layer[1]) // 4
    sums = inputs.graph.join(inputs, hidden).apply("Gemm", *layer)
    keep_new, keep_old, new, show = (sums.columns(gate * size, (gate + 1) * size) for gate in range(4))
    cell = keep_old.apply("Sigmoid") * cell + keep_new.apply("Sigmoid") * new.apply("Tanh")
    return show.apply("Sigmoid") * cell.apply("Tanh"), cell


def choose_action(network: Network | TracedModule, values: Tensor) -> Tensor:
    if isinstance(network, TracedModule):
        return network.action(values)
    for layer in network.layers[:-1]:
        values = values.apply("Gemm", *layer).apply(network.activation.title())
    if network.layers:
        values = values.apply("Gemm", *network.layers[-1])
    if network.scorer and network.output == "blend":
        shares = (values * network.scorer.sharpness).apply("Softmax", axis=1)
        return shares.apply("MatMul", network.scorer.actions, result="action")
    if network.output == "argmax":
        return values.apply("ArgMax", result="action", axis=1, keepdims=0)
    if network.output == "tanh":
        return values.apply("Tanh", result="action")
    return values.clip(-1, 1, result="action")


def _move_scores(scorer: MoveLayers, inputs: Tensor) -> Tensor:
    if isinstance(scorer.tables, Moves):
        features = stored_moves.features(scorer.tables, inputs)
    else:
        features = inputs.reshape(0, -1, len(scorer.actions)).apply("Transpose", perm=[0, 2, 1])
    weights = scorer.weights
    first = (features.apply("MatMul", weights.first) + weights.first_bias).apply("Relu")
    shared = first.apply("ReduceMean", axes=[1]).apply("MatMul", weights.sharing) + weights.second_bias
    second = (first.apply("MatMul", weights.second) + shared).apply("Relu")
    return second.apply("MatMul", weights.scoring[:, None]).apply("Flatten")


def _normalise(preprocessing: Preprocessing, inputs: Tensor, width: int) -> Tensor:
    normaliser = preprocessing.normaliser
    if normaliser is None:
        return inputs
    size = len(normaliser.mean)
    parts = inputs.reshape(0, width // size, size)
    values = ((parts - normaliser.mean) / normaliser.deviation).clip(-normaliser.clip, normaliser.clip)
    if size < width and preprocessing.padding == "zero":  # in training, the padding was added after normalising
        values *= parts.apply("Abs").apply("ReduceMax", axes=[2]).apply("Sign")
    return values.apply("Flatten")


def _ray_layers(rays: RayLayers, inputs: Tensor, width: int) -> Tensor:
    graph = inputs.graph
    distances, picks, turns, pooling, rest = rays.wiring
    nearness = (inputs * -FADING).apply("Exp") * NEAREST
    inputs = graph.add("Where", np.isin(np.arange(width), distances), nearness, inputs)
    values = inputs.apply("Gather", picks, axis=1).apply("Transpose", perm=[1, 0, 2])
    values = values.apply("MatMul", turns).apply("Transpose", perm=[1, 0, 2])  # (batch, rays, features)
    for weights, biases in rays.layers:
        values = (values.apply("MatMul", weights) + biases).apply("Relu")
    sectors = graph.add("MatMul", pooling, values).apply("Flatten")
    return graph.join(inputs.apply("Gather", rest, axis=1), sectors)
