"""A trained network as an ONNX file, built from its plain arrays."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from steer_gym._errors import SteerGymError, require
from steer_gym._files import atomic
from steer_gym._version import __version__
from steer_gym.policies import make_policy
from steer_gym.policies.foreign import ModelPolicy
from steer_gym.policies.interface import interface_of
from steer_gym.policies.network import Network, NetworkPolicy
from steer_gym.scenario import Scenario
from steer_gym.sim.actions import Actions
from steer_gym.sim.layout import ObservationLayout
from steer_gym.steering.vectors import as_vectors

FORMAT_VERSION = 1
OPSET, IR_VERSION = 13, 7  # old enough for game engines' runtimes


def export_onnx(source: str, scenario: Scenario, path: Path) -> None:
    onnx = require("onnx", "export")
    network, actions = _network(source, scenario), Actions(scenario.agent)
    helper, nodes, arrays, flowing = onnx.helper, [], dict[str, Any](), "observation"
    for index, (weights, biases) in enumerate(network.layers):
        if index:
            nodes.append(helper.make_node(network.activation.title(), [flowing], [flowing := f"hidden_{index}"]))
        arrays |= {f"weights_{index}": weights, f"biases_{index}": biases}
        nodes.append(helper.make_node("Gemm", [flowing, f"weights_{index}", f"biases_{index}"], [f"dense_{index}"]))
        flowing = f"dense_{index}"
    action = helper.make_tensor_value_info("action", onnx.TensorProto.FLOAT, ["batch", 2])
    if network.output == "argmax":
        nodes.append(helper.make_node("ArgMax", [flowing], ["action"], axis=1, keepdims=0))
        action = helper.make_tensor_value_info("action", onnx.TensorProto.INT64, ["batch"])
    elif network.output == "tanh":
        nodes.append(helper.make_node("Tanh", [flowing], ["action"]))
    else:
        arrays |= {"low": np.array(-1, np.float32), "high": np.array(1, np.float32)}
        nodes.append(helper.make_node("Clip", [flowing, "low", "high"], ["action"]))
    width = len(network.layers[0][0])
    observation = helper.make_tensor_value_info("observation", onnx.TensorProto.FLOAT, ["batch", width])
    constants = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
    model = helper.make_model(
        helper.make_graph(nodes, "policy", [observation], [action], constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="steer_gym",
        producer_version=__version__,
    )
    table = as_vectors(actions.table).tolist() if actions.is_discrete else None
    metadata = {
        "version": FORMAT_VERSION,
        "observation_layout": ObservationLayout(scenario).describe(),
        "frames": network.frames,
        "agent": scenario.agent.model_dump(mode="json"),
        "discrete_actions": table,
        "step": scenario.world.step,
    }
    helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    onnx.checker.check_model(model)
    with atomic(path) as scratch:
        scratch.write_bytes(model.SerializeToString())


def _network(source: str, scenario: Scenario) -> Network:
    policy = make_policy(source, scenario)
    if isinstance(policy, NetworkPolicy):
        return policy.network
    if isinstance(policy, ModelPolicy) and hasattr(policy.model, "features_extractor_class"):
        from steer_gym.learning.models import network_of

        if network := network_of(policy.model, policy.frames, interface_of(scenario)):
            return network
    raise SteerGymError(
        f"{source} cannot be exported: only dense networks with ReLU or tanh can, not recurrent or scripted policies."
    )
