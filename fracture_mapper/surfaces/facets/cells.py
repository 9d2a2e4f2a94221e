"""A cell is the mean of the points in one small cube, or in one small square of a DSM.

Cells even out a scan's density, drop its duplicates and average its noise. They are also few enough
for a whole survey to be searched at once, so no face is cut at the border of a block.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fracture_mapper.core.arrays import BATCH, Column, Floats, Indices
from fracture_mapper.core.progress import Progress
from fracture_mapper.core.threads import in_threads

MOST_CELLS = 2_500_000  # about 1.2 GB in the search
PLENTY = 200_000  # so few cells are searched at once; a smaller survey keeps all its detail
POINTS_IN_CELL = 9  # of a larger one, whose neighbouring points share their errors anyway
_MOST_HELD = 32_000_000  # points
_KEPT_APART = 0.8  # of a small cloud's points; the rest lie too near another to add anything
_BITS = 21  # for each axis in a cube's number
_NEAR_ENOUGH = 1.12
_TRIES = 8
_LABEL = "Averaging the points"
_SLABS = 16  # that are sorted apart, which is quicker and shares the work among the cores


@dataclass(frozen=True)
class PointCells:
    origin: Floats
    xyz: Floats  # from the origin, in single precision
    counts: Indices
    samples: Floats  # one of each cell's own points, which keeps the scatter that a mean loses
    pixel: float = 0.0  # of a DSM

    def __len__(self) -> int:
        return len(self.xyz)

    @property
    def is_dsm(self) -> bool:
        return self.pixel > 0

    @property
    def places(self) -> Floats:
        """What nearness is measured in. A DSM's cells are neighbours across any step."""
        return self.xyz[:, :2] if self.is_dsm else self.xyz


def cells_of_points(progress: Progress, chunks: Iterable[Floats]) -> PointCells:
    with progress.part(0, 0.7):
        points = _held(chunks)
    if len(points) < 2:
        return points
    with progress.part(0.7, 1):
        wanted = min(max(len(points) / POINTS_IN_CELL, PLENTY), MOST_CELLS)
        if len(points) < 10 * PLENTY:  # more would fill the cells, however often repeated
            distinct = _occupied(points, _breadth(points) / 2 ** (_BITS - 4))
            wanted = min(wanted, _KEPT_APART * distinct)
        return pooled(progress, points, wanted)


def pooled(progress: Progress, cells: PointCells, wanted: float) -> PointCells:
    """About so many larger cells."""
    keys = _cubes(cells, _size_for(progress, cells, wanted))

    def of_slab(low: int, high: int) -> tuple[Floats, Indices, Floats]:
        members = np.flatnonzero((keys >= low) & (keys <= high))
        own = keys[members]
        order = np.argsort(own)
        starts = np.flatnonzero(np.diff(own[order], prepend=-1))
        weights = cells.counts[members][order].astype(float)
        counts = np.add.reduceat(weights, starts)
        weighted = cells.xyz.take(members, axis=0).take(order, axis=0) * weights[:, None]
        xyz = np.add.reduceat(weighted, starts) / counts[:, None]
        samples = cells.samples[members[order[starts]]]
        return xyz.astype(np.float32), counts.astype(np.int32), samples

    with progress.part(1, 1):
        parts = in_threads(of_slab, progress.track(list(_slabs(keys)), _LABEL))
        xyz, counts, samples = map(np.concatenate, zip(*parts, strict=True))
    return replace(cells, xyz=xyz, counts=counts, samples=samples)


def _slabs(keys: Indices) -> Iterator[tuple[int, int]]:
    """The first and last numbers of runs of cubes, none empty, that hold like shares of them."""
    marks = np.quantile(_some(keys), np.arange(1, _SLABS) / _SLABS, method="lower")
    firsts = np.unique(np.append(marks, keys.min())).tolist()
    return ((low, high - 1) for low, high in pairwise([*firsts, int(keys.max()) + 1]))


def _held(chunks: Iterable[Floats]) -> PointCells:
    """The points as cells of one each. Of too many to hold, an even share is drawn at random."""
    rng, share = np.random.default_rng(_MOST_HELD), 1.0
    parts: list[tuple[Floats, Floats]] = []
    for chunk in chunks:
        kept = chunk if share == 1 else chunk[rng.random(len(chunk)) < share]
        if len(kept):
            middle = np.median(_some(kept), axis=0)
            parts.append((middle, (kept - middle).astype(np.float32)))
        if sum(len(part) for _, part in parts) > _MOST_HELD:
            share *= 0.75
            parts = [(middle, part[rng.random(len(part)) < 0.75]) for middle, part in parts]
    origin = np.quantile([m for m, _ in parts] or [np.zeros(3)], 0.5, axis=0, method="lower")
    for middle, part in parts:
        part += middle - origin
    xyz = np.concatenate([np.empty((0, 3), np.float32), *(part for _, part in parts)])
    return PointCells(origin, xyz, np.broadcast_to(np.int32(1), len(xyz)), xyz)


def _size_for(progress: Progress, cells: PointCells, wanted: float) -> float:
    """The side of the cubes of which about so many are occupied."""
    size, power = _breadth(cells) / math.sqrt(wanted), 2.0  # as for a surface
    count = _occupied(cells, size)
    for tried in range(_TRIES):
        progress.progress(tried / _TRIES, _LABEL)
        if 1 / _NEAR_ENOUGH < count / wanted < _NEAR_ENOUGH:
            break
        factor = (count / wanted) ** (1 / power)
        size, before = size * factor, count
        count = _occupied(cells, size)
        power = max(math.log(before / count) / math.log(factor), 0.5)
    return size


def _breadth(cells: PointCells) -> float:
    """The distance across most of the survey, whatever strays it has."""
    low, high = np.quantile(_some(cells.places), [0.02, 0.98], axis=0)
    return float(np.linalg.norm(high - low)) or 1.0


def _some(points: Column) -> Column:
    return points[:: len(points) // 5000 + 1]


def _occupied(cells: PointCells, size: float) -> int:
    keys = _cubes(cells, size)

    def in_slab(low: int, high: int) -> int:
        own = np.sort(keys[(keys >= low) & (keys <= high)])
        return int(np.count_nonzero(own[1:] != own[:-1])) + 1

    return sum(in_threads(in_slab, _slabs(keys)))


def _cubes(cells: PointCells, size: float) -> Indices:
    """The number of the cube that each cell is in. Far strays share the outermost ones."""
    keys, half = np.zeros(len(cells), np.int64), 2 ** (_BITS - 1)

    def number(start: int) -> None:
        some = keys[start : start + BATCH]
        for axis in cells.places[start : start + BATCH].T:
            some <<= _BITS
            some += np.clip(np.floor(axis / size + 0.37), -half, half - 1).astype(np.int32) + half

    list(in_threads(number, zip(range(0, len(cells), BATCH))))
    return keys
