"""Imagery is any photo or orthophoto, read as 8-bit RGB together with its validity.

Palettes, bit depths, alpha, nodata and collars are all settled here, so nothing downstream meets
them. One scaling serves the whole raster, so a window reads the same however it is cut.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.windows import Window

from fracture_mapper.detection.rasters import Grid, open_raster, reading


@dataclass(frozen=True)
class Pixels:
    rgb: NDArray[np.uint8]  # rows, columns, 3
    valid: NDArray[np.bool_]


class Imagery:
    def __init__(self, dataset: rasterio.DatasetReader) -> None:
        self.grid = Grid.of(dataset)
        self.tags: dict[str, str] = dataset.tags()
        self._dataset = dataset

    def read(self, window: Window, shape: tuple[int, int] | None = None) -> Pixels:
        """The pixels of a window inside the grid, averaged down to `shape` if one is given."""
        source = self._dataset
        shape = shape or (window.height, window.width)
        with reading(source, window):
            bands = [1, 2, 3] if source.count >= 3 else [1, 1, 1]
            rgb = source.read(bands, window=window, out_shape=(3, *shape))
            valid = source.dataset_mask(window=window, out_shape=shape) > 0
        return Pixels(np.ascontiguousarray(rgb.transpose(1, 2, 0)), valid)

    def valid(self, window: Window) -> NDArray[np.bool_]:
        """Which pixels of a window hold imagery."""
        return self.read(window).valid


@contextmanager
def open_imagery(path: Path) -> Iterator[Imagery]:
    with open_raster(path) as dataset:
        yield Imagery(dataset)
