"""Whether a face has parallel ones around it, as joints have and loose blocks have not."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtrc

from fracture_mapper.core.arrays import Flags, Floats, Indices, batches, quantiles, sums
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.poles import angle_between
from fracture_mapper.geometry.vectors import dot, unit
from fracture_mapper.surfaces.facets.planes import axes_within

_COMPARED = 500  # of the nearest faces, so that the sets may change across a site
# Degrees: a narrow cone, and the wide one that it is compared with.
_CONES = ((2, 35), (5, 35), (10, 35), (15, 40), (22, 50))
_LEAST_EXCESS = 1.5  # times the faces that chance would put in a cone
# The chance of any false set in a survey. Twelve rough cuts reached 3e-3, and each real scan's best
# set 1e-5 or less. Where one set has shown that the rock is jointed, less is asked of the others.
_CHANCE, _FURTHER_CHANCE = 2e-4, 0.02
_CHANCE_AMONG_ALL = 0.05  # false sets of rough ground had 0.2 or more
_SCATTERS = 3  # from a set's pole, its faces lie within so many times their median angle
_NARROWEST_DEG, _WIDEST_DEG = 3, 18
_CROWD = math.cos(math.radians(15))
_STEADYING = 30  # faces, over which the crowding is averaged


def in_sets(
    progress: Progress, centres: Floats, poles: Floats, counted: Flags, flat: Flags
) -> tuple[Flags, Flags]:
    """Which faces are parallel to a sure set among the counted ones near them, and which to a
    likely one. It must show among all that are `flat` too, or the choosing may have made it."""
    places = centres[counted]
    chances, means, cones = _peaks(progress, places, poles[counted])
    sure, likely = np.zeros((2, len(poles)), bool)
    peaks = np.flatnonzero(chances < _FURTHER_CHANCE)
    flat_poles, own_poles, shows = poles[flat], poles[counted][peaks], np.ones(len(peaks), bool)
    for some, near in _nearby(centres[flat], places[peaks]):
        shows[some] = _crowds(own_poles[some], flat_poles[near])[0] < _CHANCE_AMONG_ALL
    peaks = peaks[shows]
    for some, nearest_peaks in _nearby(places[peaks], centres):
        near = peaks[nearest_peaks]
        held = np.abs(dot(poles[some, None], means[near])) >= np.cos(np.radians(cones))[near]
        sure[some], likely[some] = (held & (chances[near] < _CHANCE)).any(axis=1), held.any(axis=1)
    return sure, likely


def crowding(centres: Floats, poles: Floats) -> Floats:
    """How many times more the poles around each face are alike than if they were evenly spread."""
    times = np.zeros(len(poles))
    for some, near in _nearby(centres, centres):
        alike = np.count_nonzero(np.abs(dot(poles[some, None], poles[near])) > _CROWD, axis=1) - 1
        times[some] = alike / ((1 - _CROWD) * max(near.shape[1] - 1, 1))
    return np.asarray(times[nearest(centres, _STEADYING)].mean(axis=1)) if len(times) else times


def nearest(centres: Floats, count: int) -> Indices:
    """Each face and the others nearest to it, as many as there are."""
    return np.concatenate([near for _, near in _nearby(centres, centres, count + 1)])


def _peaks(progress: Progress, centres: Floats, poles: Floats) -> tuple[Floats, Floats, Floats]:
    """For each face whose pole is at a peak of those around it: the chance of such a peak anywhere
    among the faces, the peak's own pole, and the cone in degrees that holds its set."""
    chances, means, scatters = np.ones(len(poles)), poles.copy(), np.zeros(len(poles))
    for some, near in _nearby(centres, centres):
        progress.progress(some[0] / len(poles), "Telling joints from other surfaces")
        others = poles[near]
        chances[some], crowd = _crowds(poles[some], others)
        sides = np.sign(dot(poles[some, None], others))
        means[some] = unit(np.einsum("nk,nkj->nj", crowd * sides, others))
        face, other = np.nonzero(crowd)
        angles = angle_between(means[some[face]], others[face, other])
        scatters[some] = quantiles(angles, face, len(some), 0.5)
    is_fringe = angle_between(means, poles) > scatters + 0.1  # and so sees the crowd askew
    cones = np.clip(_SCATTERS * scatters, _NARROWEST_DEG, _WIDEST_DEG)
    return np.where(is_fringe, 1, chances * len(poles)), means, cones


def _crowds(poles: Floats, others: Floats) -> tuple[Floats, Flags]:
    """For each pole, the least chance of so many others in a cone about it, and which they are.

    A binomial test of the poles in a narrow cone against those in the ring around it. The ring is
    taken at its densest, by its first or second harmonic. So neither the flank of a broad leaning,
    as of a rough slope, nor a girdle, as of a tunnel, passes for a peak.
    """
    signed = dot(poles[:, None], others)
    face, other = np.nonzero(np.abs(signed) > math.cos(math.radians(_CONES[-1][1])))
    cosines = np.abs(signed[face, other])
    x, y = (dot(axis[face], others[face, other]) for axis in axes_within(poles).swapaxes(0, 1))
    x, y = (unit(np.column_stack([x, y])) * np.sign(signed[face, other, None])).T
    harmonics = (x, y), (x * x - y * y, 2 * x * y)

    def total(where: Flags, values: Floats | None = None) -> Floats:
        return sums(face[where], None if values is None else values[where], poles)

    chances, cones = [], np.cos(np.radians(_CONES))
    for narrow, wide in cones:
        in_ring = (cosines > wide) & (cosines <= narrow)
        within, ring = total(cosines > narrow) - 1, total(in_ring)
        power = np.max([total(in_ring, a) ** 2 + total(in_ring, b) ** 2 for a, b in harmonics], 0)
        densest = 1 + 2 * np.sqrt(np.maximum(power - ring, 0)) / np.maximum(ring, 1)
        odds = densest * (1 - narrow) / (narrow - wide)
        share, both = odds / (1 + odds), within + ring
        is_excess = within > _LEAST_EXCESS * share * both
        chances.append(np.where(is_excess, bdtrc(within - 1, both.astype(int), share), 1))
    return np.min(chances, axis=0), np.abs(signed) > cones[np.argmin(chances, axis=0), :1]


def _nearby(
    places: Floats, points: Floats, count: int = _COMPARED
) -> Iterator[tuple[Indices, Indices]]:
    """Some of the points at a time, with the places nearest to each."""
    if len(places) and len(points):
        tree, ranks = KDTree(places), np.arange(min(count, len(places))) + 1
        for some in batches(np.full(len(points), len(ranks))):
            yield some, tree.query(points[some], ranks)[1]
