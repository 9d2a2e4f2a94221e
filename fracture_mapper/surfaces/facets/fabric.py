"""Whether a face has parallel ones around it, as joints have and loose blocks have not."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtrc

from fracture_mapper.core.arrays import Flags, Floats, Indices, batches, quantiles
from fracture_mapper.geometry.poles import angle_between
from fracture_mapper.geometry.vectors import unit

_COMPARED = 500  # of the nearest faces, so that the sets may change across a site
# Degrees: a narrow cone, and the wide one that it is compared with.
_CONES = ((2, 35), (5, 35), (10, 35), (15, 40), (22, 50))
_NEAR = 3  # the cone of those that holds most of an ordinary set
_LEAST_EXCESS = 2  # times the faces that chance would put in a cone


def nearest(centres: Floats, count: int) -> Indices:
    """Each face and the others nearest to it, as many as there are."""
    return _nearest(KDTree(centres), centres, count + 1)


@dataclass(frozen=True)
class Parallels:
    """For each face, the cone about its pole in which other poles crowd the most."""

    chances: Floats  # of such a crowd, if the poles were haphazard
    crowding: Floats  # the poles near its own, over the number in an even spread
    means: Floats  # the crowd's own pole
    scatters: Floats  # the median angle of the crowd from that, in degrees


def parallels_of(centres: Floats, poles: Floats) -> Parallels:
    """A binomial test of the poles in a narrow cone among those in a wide one, so that a broad
    leaning, such as rubble's to lie flat, counts for little."""
    found = Parallels(np.ones(len(poles)), np.zeros(len(poles)), poles.copy(), np.zeros(len(poles)))
    tree, (narrow, wide) = KDTree(centres), np.cos(np.radians(_CONES)).T[..., None]
    share = (1 - narrow) / (1 - wide)
    for some in filter(len, batches(np.full(len(poles), _COMPARED))):
        others = poles[_nearest(tree, centres[some], _COMPARED)]
        signed = _cosines(poles[some], others)
        cosines = np.abs(signed)
        within, around = (
            np.count_nonzero(cosines > cones[..., None], axis=2) - 1 for cones in (narrow, wide)
        )
        is_peak = within > _LEAST_EXCESS * share * around
        chances = np.where(is_peak, bdtrc(within - 1, around, share), 1)
        crowd = cosines > narrow[chances.argmin(axis=0)]
        found.crowding[some] = within[_NEAR] / ((1 - narrow[_NEAR]) * max(others.shape[1] - 1, 1))
        found.chances[some] = chances.min(axis=0)
        found.means[some] = unit(np.einsum("nk,nkj->nj", crowd * np.sign(signed), others))
        face, other = np.nonzero(crowd)
        angles = angle_between(found.means[some[face]], others[face, other])
        found.scatters[some] = quantiles(angles, face, len(some), 0.5)
    return found


def are_within(
    centres: Floats, poles: Floats, places: Floats, axes: Floats, cones: Floats
) -> Flags:
    """Whether each face's pole is in one of the cones, in degrees, of the places nearest to it."""
    within, tree = np.zeros(len(poles), bool), KDTree(places)
    for some in filter(len, batches(np.full(len(poles) if len(places) else 0, _COMPARED))):
        near = _nearest(tree, centres[some], _COMPARED)
        cosines = np.abs(_cosines(poles[some], axes[near]))
        within[some] = (cosines >= np.cos(np.radians(cones))[near]).any(axis=1)
    return within


def _nearest(tree: KDTree, points: Floats, count: int) -> Indices:
    return np.asarray(tree.query(points, np.arange(max(min(count, tree.n), 1)) + 1)[1])


def _cosines(poles: Floats, others: Floats) -> Floats:
    return np.asarray(np.einsum("nkj,nj->nk", others, poles))
