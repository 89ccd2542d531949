"""Stable-Baselines3 models: making one from a recipe, and copying its weights out."""

import copy
import math
import warnings
from typing import Any

import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

from steer_gym._errors import SteerGymError
from steer_gym.envs.sb3 import SteerVecEnv
from steer_gym.learning.choice_policy import ChoicePolicy
from steer_gym.learning.move_policy import MoveScoringPolicy
from steer_gym.learning.rays import RayEncoder, wiring_of
from steer_gym.learning.recipe import Recipe
from steer_gym.learning.ring_policy import RingPolicy
from steer_gym.learning.ring_tables import ring_tables
from steer_gym.learning.sb3.hyperparameters import check_hyperparameters
from steer_gym.learning.sb3.wrappers import wrapped
from steer_gym.policies.network import Layer, Network, RayLayers, Wiring
from steer_gym.policies.preprocessing import Preprocessing
from steer_gym.scenario import Scenario
from steer_gym.sim.simulation import layout_of

SHORT_RUN = 1_000_000  # steps
ALGORITHMS: dict[str, Any] = {"ppo": PPO, "sac": SAC, "dqn": DQN, "recurrent-ppo": RecurrentPPO}


def new_model(recipe: Recipe, scenario: Scenario, env: VecEnv, seed: int | None, device: str = "cpu") -> Any:
    algorithm = ALGORITHMS[recipe.algorithm]
    shape: dict[str, Any] = {"net_arch": list(recipe.network.layers), "activation_fn": torch.nn.ReLU}
    if algorithm in (PPO, RecurrentPPO):
        shape["log_std_init"] = math.log(recipe.initial_noise)
    if algorithm is RecurrentPPO:
        shape["lstm_hidden_size"] = recipe.network.memory
    if recipe.network.ray_layers:
        wiring = [part.tolist() for part in wiring_of(layout_of(scenario), recipe.network.frames)]
        shape["features_extractor_class"] = RayEncoder
        shape["features_extractor_kwargs"] = {"wiring": wiring, "layers": list(recipe.network.ray_layers)}
    policy: Any = "MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy"
    if recipe.network.moves:
        policy, shape = MoveScoringPolicy, {"net_arch": shape["net_arch"], "frames": recipe.network.frames}
    if recipe.network.ring:
        policy, stack = RingPolicy, recipe.network.preprocessing
        tables = ring_tables(scenario, stack.frames)._asdict()
        shape = {"net_arch": shape["net_arch"], "tables": tables, "spans": list(stack.spans)}
    fixed = {
        "policy": policy,
        "env": env,
        "learning_rate": learning_rate_of(recipe),
        "policy_kwargs": shape,
        "seed": seed,
        "device": device,
    }
    hyperparameters = check_hyperparameters(recipe, algorithm, fixed)
    try:
        with warnings.catch_warnings():
            if scenario.agents > 1 or recipe.kept_share < 1:  # `ChooseSamples` leaves no small last batch
                warnings.filterwarnings("ignore", "You have specified a mini-batch size")
            return algorithm(**fixed, **hyperparameters)
    except (AssertionError, TypeError, ValueError, MemoryError) as error:
        raise SteerGymError(f"hyperparameters: {recipe.algorithm} refuses them: {error}") from None


def learning_rate_of(recipe: Recipe) -> LinearSchedule:
    # The last update gets the final rate, and in a short run it is too large a share to waste.
    final_rate = recipe.learning_rate / 10 if recipe.steps < SHORT_RUN else 0.0
    return LinearSchedule(recipe.learning_rate, final_rate, 1.0)


def check_model(recipe: Recipe, scenario: Scenario) -> None:
    """Refuse bad hyperparameters before a run folder is made for them."""
    new_model(recipe, scenario, wrapped(SteerVecEnv(scenario, recipe.num_envs), recipe), 0)


def network_of(policy: Any, stack: Preprocessing, interface: dict[str, Any]) -> Network | None:
    """An SB3 policy's deterministic action as plain arrays, or None if it has layers that a Network cannot run."""
    return None if hasattr(policy, "lstm_actor") else network_without_lstm(policy, stack, interface)


def lstm_of(policy: Any) -> list[Layer]:
    """Each LSTM layer as a dense one, from its input and its hidden state to its four gates, in torch's order."""
    layers = []
    for parts in policy.lstm_actor.all_weights if hasattr(policy, "lstm_actor") else ():
        from_input, from_hidden, *biases = (part.detach().cpu().numpy() for part in parts)
        layers.append((np.hstack([from_input, from_hidden]).T, sum(biases, np.zeros(len(from_input), np.float32))))
    return layers


def network_without_lstm(policy: Any, stack: Preprocessing, interface: dict[str, Any]) -> Network | None:
    if isinstance(policy, ChoicePolicy):
        output = "blend" if policy.action_space.shape else "argmax"
        return Network([], output, stack, interface, scorer=copy.deepcopy(policy.scorer()))
    actor = _actor_of(policy)
    if actor is None or getattr(policy, "use_sde", False):
        return None
    encoder, modules, output = actor
    dense = modules[::2]
    between = modules[1::2]
    activation = {torch.nn.ReLU: "relu", torch.nn.Tanh: "tanh"}.get(policy.activation_fn)
    is_plain = all(type(m) is torch.nn.Linear for m in dense) and all(type(m) is policy.activation_fn for m in between)
    if not activation or not is_plain or type(encoder) not in (FlattenExtractor, RayEncoder):
        return None
    rays = None
    if isinstance(encoder, RayEncoder):
        rays = RayLayers(Wiring(*map(np.asarray, encoder.wiring)), _arrays(encoder.layers))
    return Network(_arrays(dense), output, stack, interface, activation, rays)


def _actor_of(policy: Any) -> tuple[Any, list[Any], str] | None:
    """The encoder, the modules from it to the action, and how their output becomes the action."""
    actor: Any = getattr(policy, "actor", None)
    if hasattr(policy, "q_net"):  # DQN
        return policy.q_net.features_extractor, [*policy.q_net.q_net], "argmax"
    if hasattr(actor, "latent_pi"):  # SAC
        return actor.features_extractor, [*actor.latent_pi, actor.mu], "tanh"
    if isinstance(getattr(actor, "mu", None), torch.nn.Sequential):  # TD3 and DDPG, whose last module is the tanh
        return actor.features_extractor, [*actor.mu][:-1], "tanh"
    if hasattr(policy, "mlp_extractor"):  # PPO and A2C
        output = "clip" if policy.action_space.shape else "argmax"
        return policy.pi_features_extractor, [*policy.mlp_extractor.policy_net, policy.action_net], output
    return None


def _arrays(layers: Any) -> list[Layer]:
    return [
        (layer.weight.detach().cpu().numpy().T.copy(), layer.bias.detach().cpu().numpy().copy()) for layer in layers
    ]
