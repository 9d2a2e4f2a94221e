"""The kinds of array that pass between the parts, and arithmetic on groups of their entries."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]
Shapes = NDArray[Any]  # of Shapely geometries
Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

BATCH = 200_000  # entries, few enough that temporary arrays stay small


def sums(group: Indices, values: Any, like: Sized) -> Floats:
    """The total of each group's values, or its count if there are none; one for each of `like`."""
    return np.bincount(group, values, len(like)).astype(float)


def ratio(top: Any, bottom: Any) -> Floats:
    """A quotient that is NULL where there is nothing to divide by."""
    return np.asarray(np.divide(top, np.where(np.greater(bottom, 0), bottom, np.nan)))


def batches(sizes: Indices) -> list[Indices]:
    """The numbers of some items, in runs whose sizes add up to a bounded total."""
    batch = np.cumsum(sizes) // BATCH
    return np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(batch)) + 1)


def ranks(counts: Indices) -> Indices:
    """0, 1, 2, ... within each of consecutive runs of the given sizes."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def quantiles(values: Floats, group: Indices, groups: int, share: float) -> Floats:
    """The value that a share of each group lies below, or NaN if empty. None may be negative."""
    counts = np.bincount(group, minlength=groups)
    # Such floats sort as their bits do, and one sort of whole numbers is ten times faster.
    keys = group.astype(np.int64) << 32 | values.astype(np.float32).view(np.uint32)
    keys.sort(kind="stable")  # which gains from groups that are in order already
    ordered = np.append(keys.astype(np.uint32).view(np.float32), np.nan).astype(float)
    index = np.cumsum(counts) - counts + (share * (counts - 1) + 0.5).astype(int)
    return ordered[np.where(counts > 0, index, -1)]


def argmin_by_group(values: Floats, group: Indices) -> Indices:
    """Where the least value of each group that occurs is; the first, among equals."""
    order = np.lexsort((values, group))
    return order[np.diff(group[order], prepend=-1) > 0]


def spread(counts: Indices) -> tuple[Indices, Indices]:
    """For groups of these sizes, each member's group and its place in it."""
    return np.repeat(np.arange(len(counts)), counts), ranks(counts)


def components(a: Indices, b: Indices, size: int) -> Indices:
    """A number for each of `size` items, the same for all that the pairs a-b connect."""
    from scipy.sparse import csr_array  # slow to load, and the quick commands need none of SciPy
    from scipy.sparse.csgraph import connected_components

    graph = csr_array((np.ones(len(a)), (a, b)), (size, size))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)
