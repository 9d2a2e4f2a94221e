"""The networks, in torch. Each takes standardised RGB and returns one channel of logits."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch import nn

from fracture_mapper.errors import ModelError
from fracture_mapper.models.networks.msem import Msem

ARCHITECTURES: dict[str, Callable[..., nn.Module]] = {
    "msem": Msem,
    "msem-light": partial(Msem, light=True),
}


def build(
    architecture: str, switches: Mapping[str, Any] | None = None, *, pretrained: bool = False
) -> nn.Module:
    """A new network. `pretrained` downloads ImageNet weights for its encoder."""
    if architecture not in ARCHITECTURES:
        names = ", ".join(ARCHITECTURES)
        raise ModelError(f"There is no architecture {architecture!r}; choose one of {names}.")
    return ARCHITECTURES[architecture](pretrained=pretrained, **(switches or {}))
