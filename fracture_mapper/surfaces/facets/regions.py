"""A region is a connected piece of the surface that lies in one plane.

Each begins as the cells around a smooth spot. Neighbouring regions that share a plane are merged,
the most alike first, and then take in the cells along their edges, whose own neighbourhoods reach
round the corner. A cell's label is its region's number, or -1.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fracture_mapper.core.arrays import Flags, Floats, Indices, argmin_by_group, components
from fracture_mapper.core.progress import Progress
from fracture_mapper.core.threads import in_threads
from fracture_mapper.geometry.vectors import dot
from fracture_mapper.surfaces.facets.planes import FittedPlanes, fit_planes
from fracture_mapper.surfaces.facets.surface import CellSurface

BUSHY = 0.5  # the thickness of a neighbourhood that is no surface at all
_BATCH = 50_000  # cells for a thread
_NEAREST = 7  # of the neighbours, with the cell itself: those that touch it
_EDGE = 2.5  # times as rough as its smoothest neighbour, a neighbourhood spans an edge
_SEED_DEG = 10
_LABEL = "Finding flat faces"
_ALIKE_DEG = 16  # past this, a region is merged only as a wave within a larger one's scatter
_WAVE = 2.5  # misfits
_STEP = 3  # misfits between two planes where they meet
_CREASE = 10  # misfits between them further off; a steady curve gives about as much
_ROUNDS = 12  # of merging, at each angle
_REACH = 2.8  # misfits from its plane, within which a region takes a cell in
_HANDICAP = 4  # times the noise, over the square root of the cells


@dataclass(frozen=True)
class _Turn:
    """One round of merging and growing."""

    angles: tuple[int, ...]  # regions that differ by up to each of these are merged, in order
    fewest: int  # cells in a region that is then kept
    # A region's misfit widens what it takes in, up to this many times the roughness of its
    # neighbourhoods. With no limit, one that has taken in a step may take in them all.
    waviest: float
    rings: int = 3  # of cells, by which a region may grow
    is_grown: bool = True


_FIRST, _SECOND = _Turn((4, 8, 12, 16), 5, 2, is_grown=False), _Turn((16,), 12, 2)
_WAVY = _Turn((16, 30), 12, 1000, rings=10)


def find_regions(progress: Progress, surface: CellSurface) -> Indices:
    progress.progress(0, _LABEL)
    with progress.part(0.1, 0.7):
        labels = _taken(progress, surface, _seeds(surface), _FIRST)
    with progress.part(0.7, 1):
        return _connected(surface, _taken(progress, surface, labels, _SECOND))


def across_waves(progress: Progress, surface: CellSurface, labels: Indices) -> Indices:
    """Larger regions, in which the pieces of a wavy joint are one. So may those of a rough slope
    be, or of a flight of low steps."""
    return _taken(progress, surface, labels, _WAVY)


def _taken(progress: Progress, surface: CellSurface, labels: Indices, turn: _Turn) -> Indices:
    for start, step in ((0, _merged), (0.5, _claimed)):
        with progress.part(start, start + 0.5):
            labels = step(progress, surface, labels, turn) if labels.max() >= 0 else labels
    return labels


def sizes(labels: Indices) -> Indices:
    return np.bincount(labels + 1)[1:]


def kept(labels: Indices, which: Flags) -> Indices:
    """The labels with only some regions left, numbered afresh."""
    return np.append(np.where(which, np.cumsum(which) - 1, -1), -1).astype(np.int32)[labels]


def planes_of(surface: CellSurface, labels: Indices, is_grown: bool = True) -> FittedPlanes:
    """A region that is not yet grown may be a single cell, and leans on its neighbourhoods."""
    cells, inside = surface.cells, np.flatnonzero(labels >= 0)
    scatter = None if is_grown else surface.scatter[:, inside]
    return fit_planes(labels[inside], cells.xyz[inside], cells.counts[inside], scatter)


def _seeds(surface: CellSurface) -> Indices:
    """Each smooth cell goes with the smoothest like neighbour, and so on to a smoothest one."""
    roughness, normals = surface.roughness, surface.normals
    smooth, towards = surface.thickness < BUSHY, np.arange(len(surface))
    best = roughness.copy()
    for other in surface.neighbours.T[1:_NEAREST]:
        theirs = roughness[other]
        smooth &= roughness < _EDGE * theirs
        alike = np.abs(dot(normals, normals.take(other, axis=0))) > _cos(_SEED_DEG)
        better = alike & (theirs < best)
        towards, best = np.where(better, other, towards), np.where(better, theirs, best)
    while not np.array_equal(further := towards[towards], towards):
        towards = further
    labels = np.where(smooth, towards, -1)
    return kept(labels, sizes(labels) > 0)


def _merged(progress: Progress, surface: CellSurface, labels: Indices, turn: _Turn) -> Indices:
    planes = planes_of(surface, labels, turn.is_grown)
    noise = _noise(surface, labels)
    a, b, meeting = _borders(surface, labels)
    now: Indices = np.arange(len(planes))
    for angle in progress.track(turn.angles, _LABEL):
        for _ in range(_ROUNDS):
            leeway = np.clip(planes.misfits, noise, turn.waviest * noise)
            group = _one_round(planes, leeway, a, b, meeting, angle)
            if group is None:
                break
            noise = np.bincount(group, noise * planes.weights) / np.bincount(group, planes.weights)
            planes, now = planes.joined(group), group[now]
            a, b, meeting = _distinct(group[a], group[b], meeting)
    labels = np.append(now, -1)[labels]
    return kept(labels, sizes(labels) >= turn.fewest)


def _one_round(
    planes: FittedPlanes, leeway: Floats, a: Indices, b: Indices, meeting: Floats, angle: float
) -> Indices | None:
    """The new number of each region, when those that can have joined a larger neighbour."""
    cosines = dot(planes.normals.take(a, axis=0), planes.normals.take(b, axis=0))
    near = np.flatnonzero(np.abs(cosines) > _cos(angle))
    a, b, cosines, where = a[near], b[near], cosines[near], meeting[near, :3] / meeting[near, 3:]
    is_less = planes.weights[a] <= planes.weights[b]
    small, large = np.where(is_less, a, b), np.where(is_less, b, a)
    variances = leeway**2
    share = planes.weights[small] / (planes.weights[small] + planes.weights[large])
    variance = share * variances[small] + (1 - share) * variances[large]
    step = planes.offsets(small, where) - np.sign(cosines) * planes.offsets(large, where)
    apart = planes.offsets(large, planes.centres[small]) ** 2
    apart += planes.variance_along(small, planes.normals[large])
    is_alike = np.abs(cosines) > _cos(_ALIKE_DEG)
    allowed = np.where(is_alike, _CREASE**2 * variance, _WAVE**2 * variances[large])
    fits = np.flatnonzero((step**2 < _STEP**2 * variance) & (apart < allowed))
    if not len(fits):
        return None
    small, large = small[fits], large[fits]
    # Only a region that stays put takes others in, or unlike ones would be chained together.
    stays = np.ones(len(planes), bool)
    stays[small] = False
    open_ = np.flatnonzero(stays[large])
    best = open_[argmin_by_group(-np.abs(cosines[fits][open_]), small[open_])]
    target = np.arange(len(planes))
    target[small[best]] = large[best]
    return np.asarray((np.cumsum(target == np.arange(len(planes))) - 1)[target])


def _borders(surface: CellSurface, labels: Indices) -> tuple[Indices, Indices, Floats]:
    """The pairs of regions that touch, with the sum and the number of the places where they do."""
    xyz = surface.cells.xyz

    def of_batch(start: int) -> tuple[Indices, Indices, Floats]:
        own, others = (
            labels[start : start + _BATCH, None],
            surface.neighbours[start : start + _BATCH],
        )
        theirs = labels[others[:, 1:_NEAREST]]
        cell, rank = np.nonzero((own != theirs) & (own >= 0) & (theirs >= 0))
        middles = (xyz.take(start + cell, axis=0) + xyz.take(others[cell, rank + 1], axis=0)) / 2
        meeting = np.column_stack([middles, np.ones(len(cell))])
        return _distinct(own[cell, 0], theirs[cell, rank], meeting)

    parts = in_threads(of_batch, zip(range(0, len(labels), _BATCH)))
    a, b, meeting = map(np.concatenate, zip(*parts, strict=True))
    return _distinct(a, b, meeting)


def _distinct(a: Indices, b: Indices, meeting: Floats) -> tuple[Indices, Indices, Floats]:
    """Each pair of different regions once."""
    differ = np.flatnonzero(a != b)
    keys = (np.minimum(a, b).astype(np.int64) << 32 | np.maximum(a, b))[differ]
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    totals = np.add.reduceat(meeting.take(differ[order], axis=0), starts)
    return keys[starts] >> 32, keys[starts] & 0xFFFFFFFF, totals


def _claimed(progress: Progress, surface: CellSurface, labels: Indices, turn: _Turn) -> Indices:
    """Each cell near a border goes to the nearest of its neighbours' planes, if it is on it."""
    planes, noise = planes_of(surface, labels, turn.is_grown), _noise(surface, labels)
    reach, close, loose = (
        _REACH * np.clip(planes.misfits, noise, times * noise)
        for times in (turn.waviest, _FIRST.waviest, _WAVY.waviest)
    )
    # Of two planes that a cell is on, it goes to the larger, so that none lingers along an edge.
    handicap = _HANDICAP * np.median(noise) / np.sqrt(sizes(labels))

    def owners(cells: Indices) -> Indices:
        around = np.sort(labels[surface.neighbours[cells, :_NEAREST]], axis=1)
        at, rank = np.nonzero(np.diff(around, axis=1, prepend=-1))
        cell, region = cells[at], around[at, rank]
        off = np.abs(planes.offsets(region, surface.cells.xyz.take(cell, axis=0)))
        cosines = dot(surface.normals.take(cell, axis=0), planes.normals.take(region, axis=0))
        # Far from a wavy plane, a cell that faces another way is part of a step.
        allowed = np.where(labels[cell] == region, loose[region], reach[region])
        allowed = np.where(np.abs(cosines) > _cos(_WAVY.angles[-1]), allowed, close[region])
        cost = np.full(around.shape, np.inf, np.float32)
        cost[at, rank] = np.where(off < allowed, off + handicap[region], np.inf)
        best = np.arange(len(cells)), cost.argmin(axis=1)
        return np.where(np.isfinite(cost[best]), around[best], -1)

    is_border, labels = np.zeros(len(labels), bool), labels.copy()
    for other in surface.neighbours.T[1:_NEAREST]:
        is_border |= labels[other] != labels
    for _ in progress.track(range(turn.rings), _LABEL):
        cells = np.flatnonzero(is_border)
        shares = np.array_split(cells, len(cells) // _BATCH + 1)
        new = np.concatenate(list(in_threads(owners, zip(shares))))
        is_border[:] = False
        is_border[surface.neighbours[cells[new != labels[cells]]]] = True
        labels[cells] = new
    return kept(labels, sizes(labels) > 0)


def _noise(surface: CellSurface, labels: Indices) -> Floats:
    """The mean roughness of each region's neighbourhoods."""
    return np.asarray(np.bincount(labels + 1, surface.roughness)[1:] / sizes(labels))


def _connected(surface: CellSurface, labels: Indices) -> Indices:
    """A region that has lost its middle becomes two."""
    others = surface.neighbours[:, 1:_NEAREST]
    same = (labels[others] == labels[:, None]) & (labels >= 0)[:, None]
    cell = np.repeat(np.arange(len(labels), dtype=np.int32), same.sum(axis=1))
    parts = np.where(labels >= 0, components(cell, others[same], len(labels)), -1)
    return kept(parts, sizes(parts) > 0)


def _cos(degrees: float) -> float:
    return math.cos(math.radians(degrees))
