"""Hidden ground is cover and broken zones, where no joint can be followed.

A trace stops at it, unless the joint clearly carries on beyond. And the edge of cover, which looks
much like a joint, is none.
"""

from __future__ import annotations

import numpy as np
import shapely
from scipy.spatial import KDTree

from fracture_mapper.core.arrays import Flags, Floats, Indices, batches
from fracture_mapper.core.threads import THREADS
from fracture_mapper.geometry.vectors import cross, dot, norm, turn, unit
from fracture_mapper.tracing.bodies import Bodies
from fracture_mapper.tracing.chains import best_partners, runs
from fracture_mapper.tracing.curves import XY, Curves

# Sizes are in working pixels. They were set by eye, on drawn bushes and on Granite Dells.
_EDGE_PX = 8.0  # a line this near to cover, and not leaving it, may be only the cover's edge
_FRAME_PX = 4.5  # the same, for the edge of the imagery
_LEAVING = 0.45  # the sine of the angle from which a line leaves the edge
_SHORTEST_EDGE_PX = 12.0  # a shorter stretch along the edge is only a wiggle of the outline
_STRAIGHT_DEGREES = 25.0  # a joint passes cover, or goes under it, with less of a bend than this
_ARM_PX = 40.0  # of a trace behind its end, which gives its course
FADE_PX = 14.0  # the network loses a joint up to this far from the cover
_SHORT_PX = FADE_PX + 6  # and a body stops short of its marks
_WIDEST_PX = 256.0  # of hidden ground that a trace is carried across
_OFFSET_PX = 4.0  # out of line, and for each pixel of the way across:
_OFFSET_PER_PIXEL = 0.05
_SAMPLES = 32
_NEIGHBOURS = 200  # about the most ends that one can have within reach, to size the batches


def visible(
    bodies: Bodies, hidden: shapely.Geometry, cover: shapely.Geometry, frame: shapely.Geometry
) -> Bodies:
    """The stretches of the bodies that are in the open, and follow neither cover nor frame.

    The frame is the outline of the imagery, along which a network's marks run together.
    """
    if not len(bodies.curves) or (hidden.is_empty and frame.is_empty):
        return bodies
    shapely.prepare(hidden)
    edges = [
        (KDTree(shapely.get_coordinates(shapely.segmentize(shape, 2.0))), near)
        for shape, near in ((cover, _EDGE_PX), (frame, _FRAME_PX))
        if not shape.is_empty
    ]
    inside, following = [], []
    for _, part in bodies.curves.batches():
        under = shapely.intersects_xy(hidden, *part.points[:, XY].T)
        following.append(np.zeros(len(under), bool))
        for edge, near in edges:
            following[-1] |= _following(part, edge, near, under)
        # One more point goes on each side, so that every end has room to be carried to the outline.
        inside.append(under[_neighbours(part, -1)] | under | under[_neighbours(part, 1)])
    return bodies.without(np.concatenate(inside), np.concatenate(following))


def _neighbours(curves: Curves, steps: int) -> Indices:
    """The point that is some steps on from each, or else the end of its curve."""
    owner = curves.owner
    return np.clip(np.arange(len(owner)) + steps, curves.first[owner], curves.last[owner])


def _following(curves: Curves, edge: KDTree, near: float, inside: Flags) -> Flags:
    """Which points run along an edge, other than on a joint that is passing by."""
    distance, _ = edge.query(
        curves.points[:, XY], distance_upper_bound=2 * _EDGE_PX, workers=THREADS
    )
    distance = np.minimum(distance, 2 * _EDGE_PX) * np.where(inside, -1, 1)
    owner, behind, ahead = curves.owner, _neighbours(curves, -3), _neighbours(curves, 3)
    leaving = np.abs(distance[ahead] - distance[behind])
    beside = (np.abs(distance) < near) & (
        leaving < _LEAVING * (curves.arc[ahead] - curves.arc[behind])
    )
    first, last = runs(curves, beside)
    curve = owner[first]
    start, stop = (curves.arc[point] - curves.arc[curves.first[curve]] for point in (first, last))
    away = np.bincount(owner, ~beside & ~inside) / curves.counts * curves.lengths
    course = curves.points[last, XY] - curves.points[first, XY]
    coming = curves.points[first, XY] - curves.at(curve, start - _ARM_PX)[:, XY]
    going = curves.at(curve, stop + _ARM_PX)[:, XY] - curves.points[last, XY]
    bend = np.maximum(*(np.abs(turn(course, arm)) * (norm(arm) > 1) for arm in (coming, going)))
    # A joint that passes is straight, and shows more of itself elsewhere: twice as much, if it is
    # seen to come but not to go.
    needed = np.where(np.minimum(norm(coming), norm(going)) > _SHORTEST_EDGE_PX, 1, 2)
    along = np.bincount(curve, stop - start, len(curves))[curve]
    passing = (bend < _STRAIGHT_DEGREES) | (stop - start < _SHORTEST_EDGE_PX)
    beside[beside] = np.repeat(~passing | (away[curve] < needed * along), last - first + 1)
    return np.asarray(beside)


def carried_across(bodies: Bodies, hidden: shapely.Geometry, valid: shapely.Geometry) -> Bodies:
    """The bodies, with those joined that are in line on the two sides of small hidden ground."""
    if hidden.is_empty or not len(bodies.curves):
        return bodies
    curves, ends = bodies.curves, np.arange(2 * len(bodies.curves))
    tips, behind = (curves.inward(ends, np.full(len(ends), d))[:, XY] for d in (0, _ARM_PX))
    shapely.prepare(hidden)  # or each tip is measured against every bush
    near = np.flatnonzero(shapely.dwithin(hidden, shapely.points(tips), _SHORT_PX))
    near = near[~bodies.closed[near // 2]]
    if not len(near):
        return bodies
    a, b, misfit = _in_line(tips[near], unit(tips - behind)[near], curves.lengths[near // 2])
    a, b = near[a], near[b]
    chord = tips[b] - tips[a]
    points = tips[a, None] + chord[:, None] * np.linspace(0, 1, _SAMPLES)[:, None]
    share = shapely.intersects_xy(hidden, points[..., 0], points[..., 1]).mean(axis=1)
    shapely.prepare(valid)
    joinable = (a // 2 != b // 2) & (share > 0) & ((1 - share) * norm(chord) < 2 * _SHORT_PX)
    joinable &= shapely.covers(valid, shapely.linestrings(points[:, [0, -1]]))
    return bodies.joined(best_partners(a[joinable], b[joinable], 1 - misfit[joinable], len(ends)))


def _in_line(tips: Floats, heading: Floats, lengths: Floats) -> tuple[Indices, Indices, Floats]:
    """Pairs of ends that point at each other, and how badly, from 0 to 1."""
    tree, pairs, misfits = KDTree(tips), [], []
    for ends in batches(np.full(len(tips), _NEIGHBOURS)):
        ahead = KDTree(tips[ends] + heading[ends] * _WIDEST_PX / 2)
        near = ahead.sparse_distance_matrix(tree, _WIDEST_PX / 2, output_type="ndarray")
        a, b = ends[near["i"]], near["j"]
        chord, course = tips[b] - tips[a], unit(heading[a] - heading[b])
        gap = dot(chord, course)
        misfit = np.hypot(
            turn(heading[a], -heading[b]) / _STRAIGHT_DEGREES,
            cross(course, chord) / (_OFFSET_PX + _OFFSET_PER_PIXEL * np.abs(gap)),
        )
        # More of the joint must be seen than is guessed, and enough on each side to have a course.
        seen = np.minimum(lengths[a] + lengths[b], 4 * np.minimum(lengths[a], lengths[b]))
        good = (a < b) & (gap > 0) & (gap < seen) & (misfit < 1)
        pairs.append([a[good], b[good]])
        # Of two ends in line, the nearer is the next piece of the joint.
        misfits.append((misfit[good] + gap[good] / _WIDEST_PX) / 2)
    a, b = np.concatenate(pairs, axis=1)
    return a, b, np.concatenate(misfits)
