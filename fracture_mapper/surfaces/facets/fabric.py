"""Whether a face has parallel ones around it, as joints have and loose blocks have not."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtrc

from fracture_mapper.core.arrays import Floats, Indices, batches

_COMPARED = 400  # of the nearest faces
_CONES_DEG = (2, 5, 10, 15)
_AROUND_DEG = 35
_LEAST_EXCESS = 2  # times the faces that chance would put in a cone


def nearest(centres: Floats, count: int, some: Indices | slice = slice(None)) -> Indices:
    """The other faces nearest to each, as many as there are."""
    ranks = np.arange(2, min(count + 1, len(centres)) + 1)
    if not len(ranks):
        return np.empty((len(centres[some]), 0), int)
    return np.asarray(KDTree(centres).query(centres[some], ranks)[1])


def chance_of_parallels(centres: Floats, poles: Floats) -> Floats:
    """For each face, the chance of having so many parallel ones if the poles were haphazard.

    A binomial test of the poles in a narrow cone among those in a wide one, so that a broad
    leaning, such as rubble's to lie flat, counts for little.
    """
    chances = np.ones(len(poles))
    wide = np.cos(np.radians(_AROUND_DEG))
    for some in batches(np.full(len(poles), _COMPARED)):
        others = poles[nearest(centres, _COMPARED, some)]
        cosines = np.abs(np.einsum("nkj,nj->nk", others, poles[some]))
        around = np.count_nonzero(cosines > wide, axis=1)
        for narrow in np.cos(np.radians(_CONES_DEG)):
            within, share = np.count_nonzero(cosines > narrow, axis=1), (1 - narrow) / (1 - wide)
            is_peak = within > _LEAST_EXCESS * share * around
            chance = np.where(is_peak, bdtrc(within - 1, around, share), 1)
            chances[some] = np.minimum(chances[some], chance)
    return chances
