"""Muon (Jordan and others, 2024): a layer moves along its momentum with every singular value set to about 1.

torch's own takes no stacks of layers, and works in bfloat16, which most processors lack.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch

MOMENTUM = 0.9
POLYNOMIAL = (3.4445, -4.775, 2.0315)  # of the Newton-Schulz iteration, as Muon's authors chose it
ITERATIONS = 5
SIZE = 0.2  # of an update's entries beside the learning rate, which is about that of Adam's


class Muon(torch.optim.Adam):
    """`layers` are matrices, or stacks of them. The `others` are left to Adam."""

    def __init__(self, layers: Iterable[torch.Tensor], others: Iterable[torch.Tensor], rate: float) -> None:
        super().__init__([{"params": layers}, {"params": others}], rate, (MOMENTUM, 0.99))

    @classmethod
    def of(cls, module: torch.nn.Module, layers: list[Any], rate: float) -> "Muon":
        return cls(layers, [each for each in module.parameters() if not any(each is layer for layer in layers)], rate)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        for layer in group["params"]:
            state = self.state[layer]
            if not state:
                state.update(momentum=torch.zeros_like(layer), step=torch.zeros(()))
            state["step"] += 1  # Adam's loader expects one
            ahead = layer.grad.lerp(state["momentum"].lerp_(layer.grad, 1 - MOMENTUM), MOMENTUM)
            layer.sub_(orthogonalised(ahead), alpha=group["lr"] * SIZE * math.sqrt(max(layer.shape[-2:])))
            layer.grad = None  # so that Adam passes it by
        return super().step(closure)


def orthogonalised(matrices: torch.Tensor) -> torch.Tensor:
    a, b, c = POLYNOMIAL
    values = matrices.reshape(-1, *matrices.shape[-2:])
    values = values / (values.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(ITERATIONS):
        squares = values.mT @ values
        values = torch.baddbmm(values, values, torch.baddbmm(squares, squares, squares, beta=b, alpha=c), beta=a)
    return values.view(matrices.shape)
