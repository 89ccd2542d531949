"""Checking a recipe's hyperparameters, many of which Stable-Baselines3 takes unchecked and fails on later."""

import inspect
import typing
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from steer_gym._errors import SteerGymError, suggest
from steer_gym.learning.recipe import Recipe
from steer_gym.scenario.settings import explain

SHARE = Field(ge=0, le=1)
POSITIVE = Field(gt=0)
RANGES = {
    **dict.fromkeys(("gamma", "gae_lambda", "tau", "exploration_initial_eps", "exploration_final_eps"), SHARE),
    **dict.fromkeys(("n_steps", "n_epochs", "batch_size", "buffer_size", "train_freq"), POSITIVE),
    **dict.fromkeys(("clip_range", "clip_range_vf", "max_grad_norm", "target_kl"), POSITIVE),
    **dict.fromkeys(("target_update_interval", "exploration_fraction", "stats_window_size"), POSITIVE),
    **dict.fromkeys(("learning_starts", "vf_coef"), Field(ge=0)),
    **dict.fromkeys(("gradient_steps", "sde_sample_freq"), Field(ge=-1)),
}


def check_hyperparameters(recipe: Recipe, algorithm: type, fixed: Collection[str]) -> dict[str, Any]:
    """The recipe's hyperparameters in the types that `algorithm` declares, so that 1e6 may stand for a count.

    The arguments named in `fixed` are the trainer's to set.
    """
    parameters = inspect.signature(algorithm).parameters
    known = [name for name in parameters if name not in fixed and not name.startswith("_")]
    checked: dict[str, Any] = {}
    for name, value in recipe.hyperparameters.items():
        if name not in known:
            raise SteerGymError(f"hyperparameters: {recipe.algorithm} takes no '{name}'. {suggest(name, known)}")
        annotation = parameters[name].annotation
        kinds = (annotation, *typing.get_args(annotation))
        kind = next((each for each in (float, int, bool) if each in kinds), None)
        if isinstance(value, str) and str in kinds:
            checked[name] = value
        elif kind is None:
            raise SteerGymError(f"hyperparameters: a recipe cannot set {name} to {value!r}.")
        elif isinstance(value, str):
            raise SteerGymError(f"hyperparameters: {name} cannot be the text '{value}'; leave out the quotes.")
        else:
            bounded: Any = Annotated[kind, RANGES.get(name)]
            try:
                checked[name] = TypeAdapter(bounded).validate_python(value)
            except ValidationError as error:
                raise SteerGymError(f"hyperparameters: {name}: {explain(error)}") from None
    return checked
