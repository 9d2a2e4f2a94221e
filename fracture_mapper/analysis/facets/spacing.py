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
from fracture_mapper.core.arrays import Floats, Indices, argmin_by_group, components, sums
from fracture_mapper.geometry.poles import angle_between, face_axes, facing
from fracture_mapper.geometry.vectors import dot, norm, unit

_LEAST_TILT_DEG = 0.25  # by which any joint may stray from its set's mean plane
_CONE_IN_RMS = math.sqrt(math.log(20))  # a 95% cone, in root-mean-square angles
# The faces among which a joint's next is sought. With 24, sparse faces read 10% too far apart.
_AROUND = 40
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
    pole = faces.mean_pole
    joint, sure = _joints(faces, pole)
    extents = _extents(faces, joint, pole)
    pairs, (poles, doubts) = np.stack(faces.neighbours(_AROUND)), _likeliest_poles(faces, pole)
    # Each plane is carried half way to the other face, and the step is measured there.
    steps, slack = _steps(faces, pairs, unit(poles[pairs].sum(0)), np.hypot(*doubts[pairs]) / 2)
    lower, upper, widths, shares = _gaps(joint[pairs], steps, slack, 2 * sure)
    near = widths <= _WIDEST * (extents[lower] + extents[upper])
    places = faces.centres[argmin_by_group(-faces.areas, joint), :2]
    ends = np.stack([places[lower[near]], places[upper[near]]], axis=1)
    counts = _multiples(widths[near])
    gaps = Spacings(ends, widths[near] / counts, counts * shares[near])
    return ExposedJoints(joint, sums(joint, faces.areas, extents), extents, gaps)


def _joints(faces: Faces, pole: Floats) -> tuple[Indices, float]:
    """Each face's joint, and the greatest step that may hide between two faces of one."""
    pairs = np.stack(faces.neighbours())
    tilts = np.average(angle_between(faces.poles, pole)[pairs], axis=0, weights=faces.areas[pairs])
    steps, slack = _steps(faces, pairs, pole, tilts)
    carries_on, own_slack = faces.carry_on(*pairs)
    level = np.abs(steps) <= slack
    apart = np.flatnonzero(~level & ~carries_on)
    # Each face's least step; where faces are sparse, the nearest one is several joints away.
    sizes = np.tile(np.abs(steps[apart]), 2)
    usual = (
        np.median(sizes[argmin_by_group(sizes, pairs[:, apart].ravel())])
        if len(apart)
        else math.inf
    )
    sure = _SURE * float(usual)
    first, second = pairs[:, (level & (slack <= sure)) | (carries_on & (own_slack <= sure))]
    return components(first, second, len(faces)), sure


def _steps(faces: Faces, pairs: Indices, poles: Floats, tilts: Floats) -> tuple[Floats, Floats]:
    """Along a pole from one face of each pair to the other, and how much of that a tilt of so many
    degrees could explain, since a tilted joint steps away from itself with distance."""
    chords = faces.centres[pairs[1]] - faces.centres[pairs[0]]
    slack = norm(chords) * np.tan(np.radians(tilts + _LEAST_TILT_DEG))
    return dot(chords, poles), slack + faces.misfits[pairs].sum(axis=0) + 1e-9


def _likeliest_poles(faces: Faces, mean: Floats) -> tuple[Floats, Floats]:
    """The likeliest pole of each face's joint, and its 95% cone in degrees.

    That is the face's own if the set scatters more than error explains, and else the set's.
    """
    excess = (angle_between(faces.poles, mean) * _CONE_IN_RMS) ** 2 - faces.errors**2
    scatter = max(float(np.average(excess, weights=faces.areas)), 1e-9)
    trust = (scatter / (scatter + faces.errors**2))[:, None]
    own = faces.poles * np.copysign(1, faces.poles @ mean)[:, None]
    return unit(trust * own + (1 - trust) * mean), faces.errors * np.sqrt(trust[:, 0])


def _extents(faces: Faces, joint: Indices, pole: Floats) -> Floats:
    extents = faces.extents[argmin_by_group(-faces.extents, joint)]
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
    joints: Indices, steps: Floats, slack: Floats, plain: float
) -> tuple[Indices, Indices, Floats, Floats]:
    """From each joint to the next one on either side, given the steps between their faces, and
    each gap's weight: a half if only one of its joints has the other for its next.

    A step over `plain` counts even if a tilt could explain it: to pass it by would widen the gaps.
    """
    steps = np.where(joints[0] < joints[1], steps, -steps)
    ends, pair = np.unique(np.sort(joints.T, axis=1), axis=0, return_inverse=True)
    # The closest faces of two joints say most about the step between them.
    mean = sums(pair, steps / slack**2, ends) / sums(pair, 1 / slack**2, ends)
    distinct = np.abs(mean) > np.minimum(slack[argmin_by_group(slack, pair)], plain)
    distinct &= ends[:, 0] != ends[:, 1]
    lower, upper = np.where(mean[:, None] > 0, ends, ends[:, ::-1])[distinct].T
    widths = np.abs(mean[distinct])
    nexts = np.append(argmin_by_group(widths, lower), argmin_by_group(widths, upper))
    kept, times = np.unique(nexts, return_counts=True)
    return lower[kept], upper[kept], widths[kept], times / 2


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
