"""Measures the values that a network's heavy convolutions meet, for its 8-bit form."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor, nn

_HEAVY_WEIGHTS = 60_000
_CLIPPED = 1e-5  # the share of values left outside the range, at each end


@torch.no_grad()
def activation_ranges(network: nn.Module, batches: Iterable[Tensor]) -> dict[str, list[float]]:
    """The low and high input of each heavy convolution past the encoder, by its weight's name."""
    ranges: dict[str, list[float]] = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].flatten()
        count = max(int(len(values) * _CLIPPED), 1)
        low, high = (float(values.topk(count, largest=end).values[-1]) for end in (False, True))
        known = ranges.get(name, [0.0, 0.0])
        ranges[name] = [min(known[0], low), max(known[1], high)]

    hooks = [
        module.register_forward_pre_hook(partial(record, f"{name}.weight"))
        for name, module in network.named_modules()
        if isinstance(module, nn.Conv2d)
        and ".encoder." not in name
        and module.weight.numel() >= _HEAVY_WEIGHTS
    ]
    for rgb in batches if hooks else ():
        network(rgb)
    for hook in hooks:
        hook.remove()
    return ranges
