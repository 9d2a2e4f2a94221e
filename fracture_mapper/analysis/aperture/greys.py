"""The image in grey, which is gone over several times, at its own size and coarser."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.windows import Window

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.core.threads import THREADS, in_threads
from fracture_mapper.geometry.grid import Grid, slices_within
from fracture_mapper.io.imagery import Imagery

_TILE = 512
_SHARED_FROM = 2048  # pixels a side for each thread, or opening the file again costs more
# 335 megapixels, at a byte each: all that a district of sparse, long joints passes through.
_KEPT_TILES = 1280


class Greys:
    """Decoding costs more than measuring, so the tiles that were read last are kept."""

    def __init__(self, imagery: Imagery) -> None:
        self.grid = imagery.grid
        imagery.handles.open_more(min(THREADS, len(self.grid.blocks(_SHARED_FROM))))
        self._tile = lru_cache(_KEPT_TILES)(partial(_decoded, imagery))

    def read(self, window: Window) -> tuple[NDArray[np.uint8], Flags]:
        """The grey levels, and where there is imagery."""
        shape = window.height, window.width
        grey, valid = np.empty(shape, np.uint8), np.empty(shape, bool)
        edges = (range(start // _TILE * _TILE, stop, _TILE) for start, stop in window.toranges())
        for tile, its_grey, its_valid in in_threads(self._tile, product(*edges)):
            shared = tile.intersection(window)
            here, there = slices_within(shared, window), slices_within(shared, tile)
            grey[here], valid[here] = its_grey[there], its_valid[there]
        return grey, valid


def _decoded(imagery: Imagery, top: int, left: int) -> tuple[Window, NDArray[Any], Flags]:
    tile = imagery.grid.grown(Window(left, top, _TILE, _TILE), 0)
    pixels = imagery.read(tile)
    valid = np.broadcast_to(True, pixels.valid.shape) if pixels.valid.all() else pixels.valid
    return tile, cv2.cvtColor(pixels.rgb, cv2.COLOR_RGB2GRAY), valid


@dataclass(frozen=True)
class Level:
    """The image with each square of `factor` pixels a side averaged into one."""

    greys: Greys
    factor: int
    enlarged: bool = False

    @cached_property
    def grid(self) -> Grid:
        full = self.greys.grid
        return Grid(full.width // self.factor, full.height // self.factor, Affine.identity(), None)

    def grey(self, window: Window) -> Floats:
        """NaN where there is no imagery."""
        grey, valid = self.greys.read(Window(*(self.factor * value for value in window.flatten())))
        if self.factor > 1:
            size = window.width, window.height
            grey, seen = (
                np.asarray(cv2.resize(each, size, interpolation=cv2.INTER_AREA), np.uint8)
                for each in (grey, valid * np.uint8(255))
            )
            valid = seen > 127
        levels = grey.astype(np.float32)
        if not valid.all():
            levels[~valid] = np.nan
        return _without_blocks(levels, grey) if self.enlarged else levels


def _without_blocks(levels: Floats, grey: NDArray[np.uint8]) -> Floats:
    """An enlargement that repeats rows and columns, made again smoothly. Any other is unchanged.

    The edges of its blocks would pass for the sharp walls of slots, and for noise.
    """
    starts = [np.flatnonzero(np.r_[True, (a[1:] != a[:-1]).any(axis=1)]) for a in (grey, grey.T)]
    if any(len(start) == size for start, size in zip(starts, grey.shape, strict=True)):
        return levels
    y, x = (
        np.interp(np.arange(size) + 0.5, np.r_[start, size], np.arange(len(start) + 1) - 0.5)
        for start, size in zip(starts, grey.shape, strict=True)
    )
    x, y = np.meshgrid(x.astype(np.float32), y.astype(np.float32))
    original = levels[np.ix_(*starts)]
    return np.asarray(cv2.remap(original, x, y, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE))
