"""PPO's actor and critic on one ring. Saved models name `RingPolicy` by its import path, so it may not move."""

from collections.abc import Sequence
from typing import Any

import torch
from stable_baselines3.common.type_aliases import Schedule

from steer_gym.learning.choice_policy import ChoicePolicy, as_array
from steer_gym.learning.muon import Muon
from steer_gym.policies.ring import NEAREST, SOURCES, Ring, RingTables, RingWeights


class RingPolicy(ChoicePolicy):
    """`net_arch` has the ring's one width, for its first layer and for each block.

    Its input is a stack of frames, which starts full of the first observation and fades by `spans`.
    """

    def __init__(self, *arguments: Any, tables: dict[str, Any], spans: Sequence[int] = (), **options: Any) -> None:
        self.tables = RingTables(**tables)
        self.spans = tuple(spans)
        super().__init__(*arguments, **options)

    def _build(self, lr_schedule: Schedule) -> None:
        width, *blocks = map(int, self.net_arch)
        shapes = RingWeights.shapes(self.tables.picks.shape[2], len(blocks), width)
        first, filters, layers, biases = map(torch.zeros, shapes)
        for layer in (first, *layers):
            torch.nn.init.orthogonal_(layer)
        layers[-1, :, : self.tables.places[:, 1].max() + 1] *= 0.01  # all actions start alike
        filters.normal_(0, 0.2)[:, 0] += 0.5  # a direction at first hears most of itself
        self._adopt([first, filters, layers, biases], width, self.tables.actions)
        for name in ("fading", "picks", "factors", "places"):
            self.register_buffer(name, torch.tensor(getattr(self.tables, name)), persistent=False)
        self.optimizer = Muon.of(self, [self.weights[0], self.weights[2], self.critic[0].weight], lr_schedule(1))

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"tables": self.tables._asdict(), "spans": self.spans}

    def scorer(self) -> Ring:
        return Ring(self.tables, RingWeights(*map(as_array, self.weights)))

    def scores_and_pooled(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return super().scores_and_pooled(observations) if observations.is_cpu else self.in_torch(observations)

    def in_torch(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """What the kernels give, on any device."""
        fading, picks, factors, places = map(self.get_buffer, ("fading", "picks", "factors", "places"))
        first, filters, layers, biases = self.weights
        near = torch.where(fading > 0, NEAREST / (1 + fading * inputs) ** 3, inputs)
        features = (torch.nn.functional.pad(near, (0, 1), value=1.0)[:, picks] * factors).sum(dim=1)
        values = (features @ first + biases[0]).relu()
        for taps, layer, bias in zip(filters, layers, biases[1:], strict=False):
            values = values + (torch.einsum("bsc,sdc->bdc", values, taps[torch.tensor(SOURCES)]) @ layer + bias).relu()
        outputs = values @ layers[-1] + biases[-1]
        scores = torch.cat([outputs[..., 0].mean(dim=1, keepdim=True), outputs[:, places[:, 0], places[:, 1]]], dim=1)
        return scores, outputs.relu().mean(dim=1)
