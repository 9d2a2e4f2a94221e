"""Finding the boxes that meet. Each is its lowest and its highest corner, in an (n, 2, 2) array."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import shapely

from fracture_mapper.core.arrays import Flags, Floats, Indices

INDEXED = 100_000  # at a time, since an entry of a tree takes ten times the memory of its box
SEARCHED = 2000
OUTWARD = np.array([[-1.0], [1.0]])  # times a distance, what grows a box by it


def meeting(these: Floats, those: Floats) -> Iterator[tuple[float, Indices, Indices]]:
    """Some of the pairs at a time, after the share of the search that is done."""
    if not len(those):
        return
    corners = those[:, 0]
    order = np.argsort(corners[:, np.ptp(corners, axis=0).argmax()])
    strips = np.array_split(order, -(-len(those) // INDEXED))
    for done, strip in enumerate(map(np.sort, strips)):
        boxes = those[strip]
        around = np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])
        near = np.flatnonzero(meet(these, around))
        tree = shapely.STRtree(shapely.linestrings(boxes))  # the cheapest shapes with these bounds
        for start in range(0, len(near), SEARCHED):
            some = near[start : start + SEARCHED]
            this, that = tree.query(shapely.linestrings(these[some]))
            yield (done + start / len(near)) / len(strips), some[this], strip[that]


def meet(these: Floats, those: Floats) -> Flags:
    """Whether each box meets the one in the same place."""
    x, y = (
        (these[..., 0, axis] <= those[..., 1, axis]) & (these[..., 1, axis] >= those[..., 0, axis])
        for axis in (0, 1)
    )
    return np.asarray(x & y)
