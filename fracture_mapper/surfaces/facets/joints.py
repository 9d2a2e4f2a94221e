"""Which flat regions are the faces of joints.

A crisp face, very flat and with edges all round, speaks for itself unless it lies in a heap of
others at odd angles, or is small and alone on rough ground. A rougher one looks just like a piece
of a blasted wall or of a muck pile, and is a joint only if far more faces are parallel to it than
chance would give.

The limits were set on the three real scans, a lawn, and synthetic rock, rubble and rough cuts.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fracture_mapper.core.arrays import Flags, Floats, Indices
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.poles import angle_between, principal_axes
from fracture_mapper.geometry.vectors import dot
from fracture_mapper.surfaces.facets.edges import Edges
from fracture_mapper.surfaces.facets.fabric import crowding, in_sets, nearest
from fracture_mapper.surfaces.facets.fits import Fits
from fracture_mapper.surfaces.facets.planes import FittedPlanes

_THICKEST = 0.2  # of a flat region: its misfit over its spread across
_BOWED = 0.03  # a turn of about 10°, which a face that ends at edges may make
# A small region may be thin by luck, so it is crisp at a less thickness than a large one.
_CRISP, _CRISP_POWER, _THICKEST_CRISP = 0.0145, 0.3, 0.1
_PLAIN = 0.25  # of that thickness; no piece of a rough surface that ends at edges is so flat
# The shares of an outline that may fade: of a crisp face, of one that is counted toward a set, and
# of one that is parallel to a set.
_CRISP_FADES, _FAIR_FADES, _MEMBER_FADES = 0.3, 0.5, 0.7
_STEPPED, _MEMBER_STEPPED = 0.3, 0.2  # the shares that must break, if it might be the ground
_WALLED = 0.5  # and if no other joint is near
_WHOLE_FADES, _THICKEST_WHOLE = 0.25, 0.15  # of a wavy face, with its pieces joined
_EDGED, _EDGED_FADES = 0.6, 0.1  # so plain an edge makes up for a bowed or a rougher face
_THICKEST_ALONE = 0.06  # of a face in no set
_DROPS = 0.15  # soil lies in hollows, so a level face must drop away along this share
_LEVEL_DEG, _LIKE_SLOPE_DEG, _RISER_DEG = 25, 20, 45
_REPOSE_DEG = 38  # the steepest that an apron of scree lies
_GROUND_SHARE = 0.2  # of the survey; a larger region may be the slope, whichever way it faces
_SLAB_FLAWS, _SLAB_SHARE = 2.5, 0.12  # rough cuts have 0.09 in parallel pieces so good
_FEWEST_LIKELY, _LIKELY_SHARE = 5, 0.08  # 1 of 250 rough cuts has so much in a likely set
_AROUND, _BESIDE = 20, 10  # nearest regions
_CROWDED = 2  # faces whose poles crowd less have no parallels to speak of
_HEAP, _FEWEST_IN_HEAP = 6, 15  # such faces beside one another, and in all
_LARGER = 4  # times the area
_OFF_PLANE = 10  # misfits
_ISLAND = 0.7  # the share of the regions around that are crisp
_SPARSE = 5  # times the usual spacing of cells, at which roughness no longer shows


@dataclass(frozen=True)
class Candidates:
    planes: FittedPlanes
    fits: Fits
    edges: Edges
    shares: Floats  # of the survey's area
    sparseness: Floats  # the spacing of its cells over the survey's

    @property
    def flaws(self) -> Floats:
        """Its thickness over the most that a crisp face of its size has."""
        return np.asarray(self.planes.thickness / (_CRISP * self.fits.cells**_CRISP_POWER))

    @property
    def is_edged(self) -> Flags:
        return (self.edges.breaks >= _EDGED) & (self.edges.fades <= _EDGED_FADES)


def are_whole(planes: FittedPlanes, edges: Edges) -> Flags:
    """Whether regions that were joined across waves are still flat, and end at edges."""
    is_edged = (edges.fades <= _WHOLE_FADES) & (edges.breaks >= _MEMBER_STEPPED)
    return is_edged & (planes.thickness < _THICKEST_WHOLE)


def are_joints(progress: Progress, found: Candidates, slope: Floats, up: Floats) -> Flags:
    planes, edges = found.planes, found.edges
    around = nearest(planes.centres, _AROUND)
    is_flat = planes.thickness < _THICKEST
    is_flat &= found.fits.bows <= np.where(edges.breaks >= _STEPPED, _BOWED, 0)
    is_crisp = is_flat & (found.flaws < 1) & (planes.thickness < _THICKEST_CRISP)
    is_crisp &= edges.fades + edges.bends / 2 <= _CRISP_FADES

    # The ground is flat too, and is told from a joint parallel to it by its want of steps.
    dips = angle_between(planes.normals, up)
    is_level, is_large = dips < _LEVEL_DEG, found.shares > _GROUND_SHARE
    is_clear = ~(is_level | is_large | _are_like_slope(planes, around, slope))
    is_sunk = is_level & (edges.drops < _DROPS) & (edges.breaks > 0)
    # Among crisp faces, one that ends where the scan saw nothing ends at an edge in shadow.
    is_island = is_crisp & (is_crisp[around].mean(axis=1) > _ISLAND)
    is_peerless = is_large & ~_have_peers(found, around, is_crisp)
    is_island &= ~is_peerless
    risers = (angle_between(planes.normals[:, None], planes.normals[around]) > _RISER_DEG).sum(1)
    is_stepped = (edges.breaks >= _STEPPED) & (is_crisp | (risers >= 2))
    is_fair = is_flat & (is_clear | is_island | is_stepped) & ~is_sunk
    is_fair &= edges.fades <= _FAIR_FADES

    # The better faces alone may show a set that the rest would drown.
    faces = planes.centres, planes.normals
    with progress.part(0, 0.4):
        of_all = in_sets(progress, *faces, is_fair, is_flat)
    with progress.part(0.4, 0.7):
        of_better = in_sets(progress, *faces, is_fair & (found.flaws < 2), is_flat)
    # Slabs that nearly follow the slope show few risers, but make up much of it.
    is_slab = is_flat & (edges.breaks >= _STEPPED) & (edges.fades <= _FAIR_FADES)
    is_slab &= (found.flaws < _SLAB_FLAWS) & ~is_sunk
    with progress.part(0.7, 1):
        of_slabs = np.array(in_sets(progress, *faces, is_slab, is_flat))
    of_slabs &= _share(found, of_slabs[0] & is_slab) >= _SLAB_SHARE
    is_sure, is_likely = of_slabs | of_all | of_better
    # A small scan has too few faces for a sure count, but a set may make up much of it.
    is_common = (of_all[1] | of_better[1]) & is_fair
    is_much = is_common.sum() >= _FEWEST_LIKELY and _share(found, is_common) >= _LIKELY_SHARE
    # Less is asked of a face in a set, since each one missed makes the joints seem further apart.
    passes = is_flat & (edges.fades <= _MEMBER_FADES)
    passes &= is_clear | (edges.breaks >= _MEMBER_STEPPED)
    passes |= found.is_edged & (planes.thickness < _THICKEST)
    in_set = is_likely & (is_sure.any() or is_much) & ((passes & ~is_sunk) | (is_crisp & ~is_large))

    beside, is_good = around[:, : _BESIDE + 1], is_crisp & is_fair
    in_heap, is_fallen = _rubble(found, beside, is_good & ~is_sure, in_set & is_sure.any())
    in_set &= ~np.where(is_sure, in_heap, is_fallen)
    weights = np.minimum(found.shares[beside], found.shares[:, None])
    among_joints = np.average((is_good | in_set)[beside], axis=1, weights=weights) >= 0.5
    is_plain = (found.flaws < _PLAIN) & (edges.breaks >= _WALLED)
    stands_alone = is_good & (among_joints | is_plain) & (is_island | is_stepped) & ~is_fallen
    stands_alone &= found.is_edged | (planes.thickness < _THICKEST_ALONE)
    is_apron = (dips < _REPOSE_DEG) & (edges.drops < _DROPS) & ~found.is_edged
    stands_alone &= ~(is_peerless & is_apron)
    return np.asarray(in_set | (stands_alone & (found.sparseness < _SPARSE)))


def _share(found: Candidates, which: Flags) -> float:
    """Less the largest, since one great slab is no evidence for pieces that happen to lie so."""
    return float(np.sort(found.shares[which])[:-1].sum())


def _have_peers(found: Candidates, around: Indices, is_crisp: Flags) -> Flags:
    """Whether a crisp face of like size lies off its plane, so that it is not the whole slope."""
    planes, shares = found.planes, found.shares
    steps = planes.centres[around] - planes.centres[:, None]
    is_off = np.abs(dot(steps, planes.normals[:, None])) > _OFF_PLANE * planes.misfits[:, None]
    is_like = is_crisp[around] & (shares[around] > shares[:, None] / _LARGER)
    return np.asarray((is_off & is_like).any(axis=1))


def _are_like_slope(planes: FittedPlanes, around: Indices, slope: Floats) -> Flags:
    """Parallel to the whole survey, or to the regions around, as in a tunnel or a pit."""
    near = planes.centres[around] - planes.centres[around].mean(axis=1, keepdims=True)
    local = principal_axes(near, np.ones(around.shape))[1][:, 0]
    angles = np.minimum(angle_between(planes.normals, slope), angle_between(planes.normals, local))
    return np.asarray(angles < _LIKE_SLOPE_DEG)


def _rubble(
    found: Candidates, beside: Indices, is_odd: Flags, in_set: Flags
) -> tuple[Flags, Flags]:
    """Which regions are deep in a heap, and which are in one, at its edge or on a stray block.

    `is_odd` marks the crisp faces of no sure set. One far larger than its neighbours is no block's.
    """
    planes, areas, is_loose = found.planes, found.shares, is_odd.copy()
    is_loose[is_odd] = crowding(planes.centres[is_odd], planes.normals[is_odd]) < _CROWDED
    rivals = (is_loose[beside] & (areas[beside] > areas[:, None] / _LARGER)).sum(axis=1)
    in_heap = (rivals >= _HEAP) & (is_loose.sum() > _FEWEST_IN_HEAP)
    is_fallen = in_heap[beside].any(axis=1) & (areas < _LARGER * np.median(areas[beside], axis=1))
    if in_set.any():
        is_fallen |= is_loose & (rivals >= 2) & (areas < np.median(areas[in_set]))
    return in_heap, is_fallen
