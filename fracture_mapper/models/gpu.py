"""Inference through torch, in batches: half precision on a GPU, and any network being trained."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fracture_mapper.errors import DeviceError

_PIXELS_PER_BATCH = 2**23


class TorchBackend:
    def __init__(self, network: nn.Module, device: str, shape: tuple[int, int]) -> None:
        self._device = torch.device(device)
        self._half = self._device.type != "cpu"
        self._network = network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._batch = max(_PIXELS_PER_BATCH // (shape[0] * shape[1]), 1) if self._half else 1
        name = f"{torch.cuda.get_device_name()}, " if self._device.type == "cuda" else ""
        self.description = f"{device} ({name}torch, {'f16' if self._half else 'f32'})"

    def predict(self, tiles: Iterable[NDArray[np.uint8]]) -> Iterator[NDArray[np.float32]]:
        stream = iter(tiles)
        running: list[Tensor] = []
        while True:
            batch = list(islice(stream, self._batch))  # read while the device works on the last
            finished = [maps.cpu() for maps in running]
            running = self._start(batch) if batch else []
            for maps in finished:
                yield from maps.float().numpy()
            if not running:
                return

    def _start(self, tiles: list[NDArray[np.uint8]]) -> list[Tensor]:
        """Queue tiles on the device, in smaller batches from now on if they do not fit."""
        while True:
            try:
                starts = range(0, len(tiles), self._batch)
                return [self._forward(tiles[start : start + self._batch]) for start in starts]
            except RuntimeError as error:
                if "out of memory" not in str(error):  # Apple's GPU has no exception of its own
                    raise
                if self._batch == 1:
                    raise DeviceError(
                        f"One tile does not fit in the memory of {self.description}; "
                        "give a smaller --tile-size, or use --device cpu."
                    ) from error
                self._batch //= 2

    @torch.no_grad()
    def _forward(self, tiles: list[NDArray[np.uint8]]) -> Tensor:
        rgb = torch.from_numpy(np.stack(tiles))
        if self._device.type == "cuda":
            rgb = rgb.pin_memory()
        rgb = rgb.to(self._device, non_blocking=self._device.type == "cuda").permute(0, 3, 1, 2)
        with torch.autocast(self._device.type, torch.float16, enabled=self._half):
            logits: Tensor = self._network(rgb)
        return logits[:, 0].sigmoid()
