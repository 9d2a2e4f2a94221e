"""The joints behind one set's faces: which faces lie on the same joint, and how far apart they are.

A joint shows as a face only where a block has come away from it. One that shows nowhere doubles a
gap, which makes the rock look better than it is. So each joint is measured to the nearest plane
that any face around it shows, and not down its own step; and where the gaps are whole multiples of
one spacing, the joints that must lie between are counted. Among irregular gaps nothing betrays a
missing joint, and the spacing is an upper limit.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial.distance import pdist
from scipy.special import bdtrc

from fracture_mapper.analysis.facets.faces import Faces
from fracture_mapper.analysis.sampling.crossings import Spacings
from fracture_mapper.core.arrays import Floats, Indices, components, least, sums
from fracture_mapper.geometry.poles import angle_between, face_axes, facing

_LEAST_TILT_DEG = 0.25  # by which any joint may stray from its set's mean plane
_SURE = 0.25  # of the usual step: faces are known to be level only if they are to within this
_WIDEST = 2.0  # times two joints' extents; across more, they are in different outcrops
# Gaps are regular if so many of them lie so near to a multiple of the usual one, beyond chance.
_REGULAR_SHARE, _REGULAR_MISS, _REGULAR_CHANCE = 0.8, 0.25, 0.01


@dataclass(frozen=True, eq=False)
class ExposedJoints:
    of_face: Indices  # each face's joint, from 0
    areas: Floats  # that each joint exposes
    extents: Floats  # across all of a joint's faces
    gaps: Spacings  # along the set's pole


def exposed_joints(faces: Faces) -> ExposedJoints:
    """Of faces that are all of one set."""
    pole, (first, second) = faces.mean_pole, faces.neighbours()
    chords = faces.centres[second] - faces.centres[first]
    steps, distances = chords @ pole, np.linalg.norm(chords, axis=1)
    # A joint that is tilted from the mean steps away from itself with distance.
    pairs = np.stack([first, second])
    tilts = np.average(angle_between(faces.poles, pole)[pairs], axis=0, weights=faces.areas[pairs])
    slack = faces.misfits[pairs].sum(axis=0)
    slack += distances * np.tan(np.radians(tilts + _LEAST_TILT_DEG)) + 1e-9
    carries_on, own_slack = faces.carry_on(first, second)
    level = np.abs(steps) <= slack
    apart = np.flatnonzero(~level & ~carries_on)
    # Each face's least step; where faces are sparse, the nearest one is several joints away.
    sizes = np.tile(np.abs(steps[apart]), 2)
    usual = np.median(sizes[least(sizes, pairs[:, apart].ravel())]) if len(apart) else math.inf
    sure = _SURE * usual
    same = (level & (slack <= sure)) | (carries_on & (own_slack <= sure))
    joint = components(first[same], second[same], len(faces))
    extents = _extents(faces, joint, pole)
    lower, upper, widths = _gaps(joint[first], joint[second], steps, slack, 2 * sure)
    near = widths <= _WIDEST * (extents[lower] + extents[upper])
    places = faces.centres[least(-faces.areas, joint), :2]
    ends = np.stack([places[lower[near]], places[upper[near]]], axis=1)
    counts = _multiples(widths[near])
    gaps = Spacings(ends, widths[near] / counts, counts)
    return ExposedJoints(joint, sums(joint, faces.areas, extents), extents, gaps)


def _extents(faces: Faces, joint: Indices, pole: Floats) -> Floats:
    extents = faces.extents[least(-faces.extents, joint)]
    shared = np.flatnonzero(np.bincount(joint)[joint] > 1)
    if len(shared):
        shared = shared[np.argsort(joint[shared], kind="stable")]
        points, face = shapely.get_coordinates(
            faces.outlines[shared], include_z=True, return_index=True
        )
        numbers, owner = np.unique(joint[shared][face], return_inverse=True)
        flat = points @ face_axes(*map(float, facing(pole)))[:2].T
        hulls = shapely.convex_hull(shapely.linestrings(flat, indices=owner))
        spans = [pdist(shapely.get_coordinates(hull)).max(initial=0) for hull in hulls]
        extents[numbers] = np.maximum(extents[numbers], spans)
    return extents


def _gaps(
    one: Indices, other: Indices, steps: Floats, slack: Floats, plain: float
) -> tuple[Indices, Indices, Floats]:
    """From each joint to the next one on either side, given the steps between their faces.

    A step over `plain` counts even if a tilt could explain it: to pass it by would widen the gaps.
    """
    steps = np.where(one < other, steps, -steps)
    ends = np.sort(np.column_stack([one, other]), axis=1)
    ends, pair = np.unique(ends, axis=0, return_inverse=True)
    # The closest faces of two joints say most about the step between them.
    mean = sums(pair, steps / slack**2, ends) / sums(pair, 1 / slack**2, ends)
    distinct = np.abs(mean) > np.minimum(slack[least(slack, pair)], plain)
    distinct &= ends[:, 0] != ends[:, 1]
    lower, upper = np.where(mean[:, None] > 0, ends, ends[:, ::-1])[distinct].T
    widths = np.abs(mean[distinct])
    kept = np.union1d(least(widths, lower), least(widths, upper))
    return lower[kept], upper[kept], widths[kept]


def _multiples(widths: Floats) -> Floats:
    """How many spacings each gap holds: one, unless the set is regular."""
    for share in (0.5, 0.25) if len(widths) else ():  # as more of the joints are missing
        sizes = widths / np.quantile(widths, share, method="lower")
        counts = np.maximum(np.round(sizes), 1)
        misses = np.abs(sizes - counts)
        reach = np.quantile(misses, _REGULAR_SHARE, method="higher")
        # The gap that the others are measured in proves nothing.
        chance = bdtrc(np.sum(misses <= reach) - 2, len(widths) - 1, min(2 * reach, 1))
        if reach <= _REGULAR_MISS and chance <= _REGULAR_CHANCE:
            return counts
    return np.ones(len(widths))
