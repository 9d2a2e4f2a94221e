"""The networks, in torch. Each returns one channel of logits, at the size of its input."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from fracture_mapper.errors import ModelError
from fracture_mapper.models.networks.msem import Msem

ARCHITECTURES: dict[str, Callable[..., nn.Module]] = {
    "msem": Msem,
    "msem-light": partial(Msem, light=True),
}


MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of ImageNet


class Standardised(nn.Module):
    """A network behind its input scaling. It takes RGB as bytes, or as floats from 0 to 1."""

    mean: Tensor
    spread: Tensor
    shift: Tensor  # added to the logits, so that 0.5 is the probability to trace at

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("mean", torch.tensor(MEAN).view(3, 1, 1))
        self.register_buffer("spread", torch.tensor(SPREAD).view(3, 1, 1))
        self.register_buffer("shift", torch.zeros(1))

    def forward(self, rgb: Tensor) -> Tensor:
        unit = rgb if rgb.is_floating_point() else rgb / 255
        logits: Tensor = self.network((unit - self.mean) / self.spread)
        return logits + self.shift


def build(
    architecture: str, switches: Mapping[str, Any] | None = None, *, pretrained: bool = False
) -> Standardised:
    """A new network. `pretrained` downloads ImageNet weights for its encoder."""
    if architecture not in ARCHITECTURES:
        names = ", ".join(ARCHITECTURES)
        raise ModelError(f"There is no architecture {architecture!r}; choose one of {names}.")
    return Standardised(ARCHITECTURES[architecture](pretrained=pretrained, **(switches or {})))
