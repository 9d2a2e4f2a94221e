"""A tiling covers a raster with equal, overlapping tiles whose weights add up to one everywhere.

The attention modules pool over a whole tile, so neighbours disagree where they overlap. Each tile
fades out towards its edges, where it also sees least, and no seam is left.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

STRIDE = 32  # the networks take sides that are multiples of this


@dataclass(frozen=True)
class Span:
    start: int
    stop: int
    weights: NDArray[np.float32]


@dataclass(frozen=True)
class Axis:
    """The tiles along one side. `tile` exceeds their length only on a side shorter than a tile."""

    tile: int
    spans: tuple[Span, ...]

    @classmethod
    def cover(cls, length: int, largest: int, overlap: int, *, fixed: bool = False) -> Axis:
        """The fewest tiles that will do, each shrunk to what they need unless it is fixed."""
        largest = largest if fixed else largest // STRIDE * STRIDE
        overlap = min(overlap, largest // 2)
        count = max(math.ceil((length - overlap) / (largest - overlap)), 1)
        needed = (length + (count - 1) * overlap) / count
        tile = largest if fixed else max(math.ceil(needed / STRIDE), 2) * STRIDE
        size = min(tile, length)
        starts = np.linspace(0, length - size, count).round().astype(int).tolist()
        fade = np.minimum(np.arange(size) + 0.5, size - np.arange(size) - 0.5) ** 2
        total = np.zeros(length)
        for start in starts:
            total[start : start + size] += fade
        weights = ((fade / total[start : start + size]).astype(np.float32) for start in starts)
        return cls(tile, tuple(Span(s, s + size, w) for s, w in zip(starts, weights, strict=True)))
