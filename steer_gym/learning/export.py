"""A trained network as an ONNX file, built from its plain arrays or traced from a torch module."""

import os
from typing import Any, Literal

from steer_gym._errors import SteerGymError
from steer_gym._files import check_output, named_path, write_bytes
from steer_gym.learning.onnx_graph import layers
from steer_gym.learning.onnx_graph.controller import add_controller
from steer_gym.learning.onnx_graph.graph import Graph
from steer_gym.learning.onnx_graph.stopping import STATUSES
from steer_gym.learning.onnx_graph.tracing import TracedModule, trace
from steer_gym.policies import Policy, make_policy
from steer_gym.policies.adapters import ModelPolicy
from steer_gym.policies.foreign import ONNX_FORMAT, TorchFunction
from steer_gym.policies.interface import interface_of
from steer_gym.policies.loading import own_scenario
from steer_gym.policies.look_ahead.policy import LookAheadPolicy
from steer_gym.policies.look_ahead.translating import LookAhead
from steer_gym.policies.network import Layer, Network, NetworkPolicy
from steer_gym.policies.own_route import OwnRoutePolicy, with_route
from steer_gym.policies.preprocessing import Preprocessing
from steer_gym.policies.sb3_files import trusting
from steer_gym.scenario import Scenario, ScenarioSource, load_unfitted
from steer_gym.sim.motion.actions import Actions
from steer_gym.sim.simulation import layout_of
from steer_gym.steering.vectors import as_vectors

Units = Literal["scaled", "si"]


def export(
    policy: Any,
    out: str | os.PathLike[str],
    scenario: ScenarioSource | None = None,
    *,
    units: Units = "scaled",
    last_check: bool = True,
    trust: bool = False,
    **sections: Any,
) -> None:
    """Write a trained policy as ONNX.

    By default, the model maps the env's observation to its action. With `units="si"`, it maps a scan to a command,
    as `Controller.act` does, with its `last_check`. `scenario` defaults to the run's own, or else to Pursuit. Keywords
    change its sections. `trust` lets the policy's files run code.
    """
    if units not in ("scaled", "si"):
        raise SteerGymError(f'units must be "scaled" or "si", not {units!r}.')
    graph = Graph()
    path = named_path(os.fspath(out))
    check_output(path, [".onnx"])
    with trusting(trust):
        scenario = load_unfitted(own_scenario(policy) if scenario is None else scenario, **sections)
        loaded = make_policy(policy, scenario)
    labels = {"given": loaded.given, "training_seconds": loaded.training_seconds}
    if isinstance(loaded, OwnRoutePolicy):
        if units == "scaled":
            raise SteerGymError(
                "This network follows a route that steer_gym searches for in Python, so no model can take the env's "
                "observation. With --units si or --set sensor.route=true, the model takes a point on your own route."
            )
        loaded = loaded.follower  # the route's point becomes an input
        scenario = loaded.scenario
    look_ahead = None
    if isinstance(loaded, LookAheadPolicy):
        if units == "scaled":
            raise SteerGymError("A network that scores moves cannot be exported without its memory. Use --units si.")
        if loaded.look_ahead.finds_route:
            scenario = with_route(scenario)
        look_ahead = LookAhead(scenario, False, takes_other_blocks=not loaded.fits_any_sensor)
    network, preprocessing, lstm = _network(policy, loaded)
    if units == "si":
        add_controller(graph, scenario, network, preprocessing, lstm, last_check, look_ahead)
        metadata = _si_metadata(scenario)
    elif lstm:
        raise SteerGymError("A recurrent policy cannot be exported without its memory. Use --units si.")
    else:
        _add_network(graph, network, preprocessing, layout_of(scenario).size * network.frames)
        metadata = _metadata(scenario, preprocessing)
        trained_for = network.interface if isinstance(network, Network) else None
        metadata["interface"] = getattr(loaded, "interface", None) or trained_for or interface_of(scenario)
    write_bytes(path, graph.to_bytes({"version": ONNX_FORMAT.version} | metadata | labels))


def _add_network(graph: Graph, network: Network | TracedModule, preprocessing: Preprocessing, width: int) -> None:
    observation = graph.input("observation", ("batch", width))
    action = layers.choose_action(network, layers.encode(network, preprocessing, observation, width))
    if network.output == "argmax":
        graph.output(action, ("batch",), kind="INT64")
    else:
        graph.output(action, ("batch", 2))


def _network(source: Any, policy: Policy) -> tuple[Any, Preprocessing, list[Layer]]:
    """A Network or a TracedModule, its inputs, and any LSTM, which stands before the network's dense layers."""
    if isinstance(policy, ModelPolicy) and isinstance(function := getattr(policy.model, "function", 0), TorchFunction):
        return trace(function, policy.layout.size, policy.actions.is_discrete), Preprocessing(), []
    if isinstance(policy, NetworkPolicy | LookAheadPolicy):
        return policy.network, policy.network.preprocessing, []
    if isinstance(policy, ModelPolicy) and hasattr(policy.model, "features_extractor_class"):
        from steer_gym.learning.sb3.models import lstm_of, network_without_lstm

        if network := network_without_lstm(policy.model, policy.preprocessing, interface_of(policy.scenario)):
            return network, policy.preprocessing, lstm_of(policy.model)
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else type(source).__name__
    raise SteerGymError(
        f"{name} cannot be exported. Only a torch module that maps a batch of observations to actions can, or a dense "
        "ReLU or tanh network of PPO, A2C, SAC, TD3, DDPG or DQN, and not use_sde or scripted policies."
    )


def _si_metadata(scenario: Scenario) -> dict[str, Any]:
    layout = layout_of(scenario)
    return {
        "units": "si",
        "step": scenario.world.step,
        "agent": scenario.agent.model_dump(mode="json"),
        "frame": layout.frame,
        "mount": list(layout.mount),
        "ray_angles": layout.ray_angles.tolist(),
        "ray_ranges": layout.ray_ranges.tolist(),
        "statuses": STATUSES,
    }


def _metadata(scenario: Scenario, preprocessing: Preprocessing) -> dict[str, Any]:
    actions = Actions(scenario.agent)
    layout = layout_of(scenario)
    described = layout.describe()
    for name, block in layout.blocks.items():
        # "F" is column-major: a block shaped (rays, 2) holds every x, then every y.
        described["blocks"][name] |= {"order": "F", "low": block.low, "high": block.high}
    return {
        "observation_layout": described,
        **preprocessing.describe(),
        "agent": scenario.agent.model_dump(mode="json"),
        "discrete_actions": as_vectors(actions.table).tolist() if actions.is_discrete else None,
        "step": scenario.world.step,
    }
