"""Lines drawn twice: within the snapping tolerance of another, from end to end or at one end."""

from __future__ import annotations

import numpy as np
import shapely

from fracture_mapper.core.arrays import Flags, Floats, Indices, Shapes, argmin_by_group
from fracture_mapper.geometry.polylines import Polylines, end_points
from fracture_mapper.geometry.vectors import norm

_PROBES = (0.37, 0.59)  # along a line; two, since a trace that crosses at one may be nearer there
_WOBBLE = 0.05  # by which two drawings of one stretch may differ in length


def laid_on_originals(lines: Polylines, tolerance: float, shortest: float) -> Polylines:
    """The lines, with each copy moved exactly onto its original, where it will count once.

    Left beside it, a copy would cross every other trace in a second place.
    """
    original = np.arange(len(lines))
    while len(left := np.flatnonzero(original == np.arange(len(lines)))):
        copy, host = _copies(lines.take(left), tolerance, shortest)
        if not len(copy):
            break
        original[left[copy]] = left[host]
    while (original[original] != original).any():
        original = original[original]
    copy = np.flatnonzero(original != np.arange(len(lines)))
    if not len(copy):
        return lines
    hosts, copies = lines.take(original[copy]).lines(), lines.take(copy).lines()
    tips = shapely.points(end_points(copies))
    start, stop = np.sort(shapely.line_locate_point(hosts[:, None], tips)).T
    laid = Polylines.of(hosts).cut(np.arange(len(hosts)), start, stop).lines()
    # The two ends of a ring are one point, which says nothing of the way round.
    moved = Polylines.of(np.where(stop - start > shapely.length(copies) / 2, laid, hosts))
    both = Polylines(np.vstack([lines.points, moved.points]), np.append(lines.counts, moved.counts))
    original[copy] = len(lines) + np.arange(len(copy))
    return both.take(original)


def _copies(paths: Polylines, tolerance: float, shortest: float) -> tuple[Indices, Indices]:
    copy = np.flatnonzero(paths.lengths > shortest)  # any stub lies near the trace that it crosses
    probes = (paths.starts[copy, None] + paths.lengths[copy, None] * _PROBES).ravel()
    copy = np.repeat(copy, len(_PROBES))
    beside = paths.nearest(paths.point_at(probes), tolerance, own=probes)[0]
    copy, host = copy[np.isfinite(beside)], paths.line_at(beside[np.isfinite(beside)])
    rank = np.argsort(np.argsort(-np.round(paths.lengths / tolerance, 3), kind="stable"))
    lines, paired = np.empty(len(paths), object), np.union1d(copy, host)
    lines[paired] = paths.take(paired).lines()
    tips = shapely.points(end_points(lines[copy]))
    likely = (rank[host] < rank[copy]) & shapely.dwithin(tips, lines[host, None], tolerance).all(1)
    copy, host = copy[likely], host[likely]
    within = shapely.covers(shapely.buffer(lines[host], tolerance), lines[copy])
    return copy[within], host[within]


def end_overlaps(lines: Shapes, tolerance: float, loose: Flags) -> Floats:
    """How far each end runs on along a line that carries it on. Line `n` has ends 2n and 2n + 1.

    It is sought only for the `loose` lines and for those that they may meet.
    """
    paths, tips, tree = (
        Polylines.of(lines),
        end_points(lines).reshape(-1, 2),
        shapely.STRtree(lines),
    )
    boxes = shapely.bounds(lines[loose]) + tolerance * np.array([-1, -1, 1, 1])
    sought = np.flatnonzero(
        np.isin(np.arange(len(tips)) // 2, tree.query(shapely.box(*boxes.T))[1])
    )
    point, host = tree.query(shapely.points(tips[sought]), "dwithin", tolerance)
    end = sought[point]
    end, host = end[end // 2 != host], host[end // 2 != host]
    along = shapely.line_locate_point(lines[host], shapely.points(tips[end]))
    end, other = np.tile(end, 2), np.r_[2 * host, 2 * host + 1]
    depth = np.r_[along, paths.lengths[host] - along]
    shorter = np.minimum(paths.lengths[end // 2], paths.lengths[other // 2])
    fits = (depth > tolerance) & (depth < shorter - tolerance)
    fits &= norm(paths.inward(end, depth) - tips[other]) <= tolerance + _WOBBLE * depth
    end, other, depth = end[fits], other[fits], depth[fits]
    shared = [shapely.points(paths.inward(end, share * depth)) for share in (*_PROBES, 0.9)]
    fits = shapely.dwithin(shared, lines[other // 2], tolerance).all(axis=0)
    end, depth, overlaps = end[fits], depth[fits], np.zeros(len(tips))
    longest = argmin_by_group(-depth, end)
    overlaps[end[longest]] = depth[longest]
    return overlaps


def shortened(lines: Shapes, overlaps: Floats) -> Shapes:
    """The lines less half of each overlap, so that they meet in its middle."""
    cut, lines = np.flatnonzero(overlaps.reshape(-1, 2).any(axis=1)), lines.copy()
    if len(cut):
        paths, (first, last) = Polylines.of(lines[cut]), overlaps.reshape(-1, 2)[cut].T / 2
        lines[cut] = paths.cut(np.arange(len(cut)), first, paths.lengths - last).lines()
    return lines
