"""Curves are the polylines of a tracing, whose points also say what the raster showed there.

A point is (x, y, strength, width): its place in pixels, the probability there, and how wide the
marked band is. Curve `c` has two ends, numbered `2c` at its first point and `2c + 1` at its last.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fracture_mapper.core.arrays import (
    Floats,
    Indices,
    quantiles,
)
from fracture_mapper.geometry.polylines import Polylines

XY, STRENGTH, WIDTH = slice(0, 2), 2, 3
NEW = -1


class Curves(Polylines):
    @classmethod
    def concatenate(cls, parts: Sequence[Curves]) -> Curves:
        return cls(
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.counts for part in parts]),
        )

    @staticmethod
    def rounded(distance: Floats) -> Floats:
        """So that sums are exact, and a curve never depends on those stored before it."""
        return np.round(distance * 1024) / 1024

    def split(self, curve: Indices, start: Floats, stop: Floats) -> tuple[Curves, Indices]:
        """Take stretches, given in order, out of the curves.

        Also gives the old end that each new end is, or NEW.
        """
        source = np.sort(np.r_[np.arange(len(self)), curve])
        opens, closes = np.diff(source, prepend=-1) > 0, np.diff(source, append=len(self)) > 0
        low, high = np.zeros(len(source)), self.lengths[source]
        low[~opens], high[~closes] = stop, start
        ends = np.where(np.c_[opens, closes], 2 * source[:, None] + (0, 1), NEW)
        return self.cut(source, low, high), ends.ravel()

    def merged(self, sizes: Indices) -> Curves:
        """Each run of `sizes` consecutive curves as one."""
        return Curves(self.points, np.add.reduceat(self.counts, np.cumsum(sizes) - sizes))

    def mean(self, column: int) -> Floats:
        return np.add.reduceat(self.points[:, column], self.first, dtype=float) / self.counts

    def quantile(self, column: int, share: float) -> Floats:
        parts = [
            quantiles(part.points[:, column], part.owner, len(part), share)
            for _, part in self.batches()
        ]
        return np.concatenate(parts)
