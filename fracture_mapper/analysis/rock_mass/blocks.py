"""The size of the blocks that the sets cut."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.layers import Row

# Palmström's (2005) factor for common blocks; a cube's is 27. For two sets it is within about
# 10% of the rule 5 S1² S2 up to spacings of 1 to 4, and gives smaller blocks beyond that.
_BLOCK_SHAPE = 36
_LEAST_VOLUME_SHARE = 0.2  # of a box's; three sets that share a line cut columns, not blocks


def block_volume_of(sets: Sequence[Row], poles: Mapping[Any, Floats]) -> float:
    """From rows of sets, and the poles of those with a plane, by `set_id`.

    It is unknown while a mapped set has no true spacing: that set may be the closest of all.
    """
    spaced = [row for row in sets if row["set_id"] != 0 and (row["spacing_m"] or 0) > 0]
    if any(row["set_id"] not in poles for row in spaced):
        return math.nan
    return block_volume([poles[row["set_id"]] for row in spaced], [r["spacing_m"] for r in spaced])


def block_volume(poles: Sequence[Floats], spacings: Sequence[float]) -> float:
    """The mean, in m³, for sets of known true spacing whose joints run right through.

    Three planes meet at one corner, and there are as many blocks as corners. For three sets square
    to each other this is the product of their spacings. Sets that close no block are given
    Palmström's (2005) estimate from Jv, which allows for cross joints.
    """
    triples = [list(three) for three in itertools.combinations(range(len(poles)), 3)]
    skews = [abs(float(np.linalg.det(np.array(poles)[three]))) for three in triples]
    if max(skews, default=0) >= _LEAST_VOLUME_SHARE:
        boxes = (math.prod(spacings[n] for n in three) for three in triples)
        return 1 / sum(skew / box for skew, box in zip(skews, boxes, strict=True))
    return _BLOCK_SHAPE / sum(1 / s for s in spacings) ** 3 if len(spacings) else math.nan
