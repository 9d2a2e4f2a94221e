"""What a network costs to keep and to run.

The tunnel-face paper's GFLOPs count each multiply-add twice. Speed is that of the network alone:
read CPU seconds on a busy machine, and megapixels a second on a GPU.
"""

from __future__ import annotations

import copy
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from fracture_mapper.models.backends import open_backend
from fracture_mapper.models.file import Model

_SIDE = 512  # px: the size at which the papers count
_TIMED_SECONDS = 0.5


def size_of(network: nn.Module) -> dict[str, float]:
    shapes_only = copy.deepcopy(network).eval().to("meta")
    with FlopCounterMode(display=False) as counter:
        shapes_only(torch.zeros(1, 3, _SIDE, _SIDE, device="meta"))
    return {
        "parameters_m": sum(weights.numel() for weights in network.parameters()) / 1e6,
        "multiply_adds_g": counter.get_total_flops() / 2e9,
    }


def speed_of(model: Model, device: str) -> dict[str, float]:
    """Of the model file in detect's own back end. CPU time hardly changes on a busy machine."""
    backend = open_backend(model, device, (_SIDE, _SIDE))
    tile = np.random.default_rng(0).integers(0, 256, (_SIDE, _SIDE, 3), np.uint8)

    def timed(count: int) -> tuple[float, float]:
        wall, cpu = time.perf_counter(), time.process_time()
        with ThreadPoolExecutor(backend.lanes) as threads:
            deque(threads.map(backend.predict, repeat([tile] * backend.batch, count)), 0)
        return time.perf_counter() - wall, time.process_time() - cpu

    timed(backend.lanes)  # the first tiles also set the back end up
    count = 2 * backend.lanes
    while (seconds := timed(count))[0] < _TIMED_SECONDS:
        count *= 4
    megapixels = count * backend.batch * _SIDE**2 / 1e6
    return {
        "megapixels_per_second": megapixels / seconds[0],
        "cpu_seconds_per_megapixel": seconds[1] / megapixels,
    }
