"""Ending traces: at a restored tip, exactly on a host trace, or on the edge of the mapped area."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely

from fracture_mapper.detection.probability import Probability
from fracture_mapper.job import Job
from fracture_mapper.tracing.chains import mutually_best
from fracture_mapper.tracing.curves import (
    XY,
    Curves,
    Flags,
    Floats,
    Indices,
    Shapes,
    across,
    cross,
    dot,
    least,
    norm,
    ranks,
    unit,
)
from fracture_mapper.tracing.sampling import profiles

# Sizes are in band widths.
_ARM = 3.0
_LONGEST_RUN = 10.0  # a trace that meets its host at 6 degrees is hidden in it for this far
_SHORTFALL = 1.0
_SIDE_LANE = 0.35
_SAMPLES = 61
_EDGE_PIECE = 64  # vertices; short pieces make the outline quick to search
_NOTHING = -1


@dataclass(frozen=True)
class Rays:
    """For each end of each trace, the way in which it was heading when its stem stopped."""

    start: Floats
    heading: Floats
    width: Floats
    run: Floats  # how far the marked band goes on
    tip: Floats  # how far the trace goes on, if it ends in rock
    root: Floats  # the junction that it was cut from, or else its tip

    def at(self, ends: Indices, distance: Floats) -> Floats:
        return self.start[ends] + self.heading[ends] * distance[:, None]

    def reach(self, ends: Indices) -> Floats:
        return self.run[ends] + _SHORTFALL * self.width[ends]

    def lines(self, ends: Indices, distance: Floats) -> Shapes:
        near = self.at(ends, np.full(len(ends), 0.01))  # clear of its own trace
        return np.asarray(shapely.linestrings(np.stack([near, self.at(ends, distance)], axis=1)))


def cast_rays(
    job: Job,
    raster: Probability,
    bodies: Curves,
    widths: Floats,
    strengths: Floats,
    roots: Floats,
    attached: Flags,
    side: int,
) -> Rays:
    ends, width = np.arange(2 * len(bodies)), np.repeat(widths, 2)
    start = bodies.inward(ends, np.zeros(len(ends)))[:, XY].astype(float)
    heading = unit(start - bodies.inward(ends, _ARM * width)[:, XY])
    aside = across(heading) * _SIDE_LANE * width[:, None]
    lanes = start[:, None] + aside[:, None] * np.array([0, -1, 1])[:, None]
    far = lanes + (heading * _LONGEST_RUN * width[:, None])[:, None]
    runs = np.empty((len(ends), 3))
    for some, probability in profiles(job, raster, lanes, far, _SAMPLES, side):
        level = np.minimum(probability[:, 0, 0], strengths[some // 2]) / 2
        runs[some] = _first_fall(probability - level[:, None, None]) / (_SAMPLES - 1)
    runs *= _LONGEST_RUN * width[:, None]
    # A round cap is the pen's, not the fracture's. It shows as side lanes that stop early.
    rounding = (runs[:, 0] - runs[:, 1:].mean(axis=1)) / (1 - np.sqrt(1 - 4 * _SIDE_LANE**2))
    tip = np.maximum(runs[:, 0] - np.clip(rounding, 0, width / 2), 0.1)
    # Past its junction, a band belongs to another trace.
    tip = np.where(attached, np.clip(dot(roots - start, heading), 0.1, tip), tip)
    root = np.where(attached[:, None], roots, start + heading * tip[:, None])
    return Rays(start, heading, width, runs[:, 0], tip, root)


def _first_fall(excess: Floats) -> Floats:
    """Where each profile first drops below zero, to a fraction of a sample."""
    below = excess < 0
    index = np.where(below.any(axis=-1), below.argmax(axis=-1), _SAMPLES - 1)[..., None].clip(1)
    high, low = (np.take_along_axis(excess, index - back, axis=-1) for back in (1, 0))
    return np.asarray(index - 1 + np.clip(high / np.maximum(high - low, 1e-6), 0, 1))[..., 0]


def finish(
    bodies: Shapes, rays: Rays, closed: Flags, outline: shapely.Geometry, min_length: float
) -> tuple[Shapes, Indices]:
    """The whole traces of `min_length` or more, and which bodies they are."""
    hosts = np.r_[bodies, _edge_pieces(outline)]
    tree = shapely.STRtree(hosts)
    present = np.ones(len(hosts), bool)
    stop, host = rays.start.copy(), np.full(len(rays.start), _NOTHING)
    loose = np.flatnonzero(~np.repeat(closed, 2))
    stop[1::2][closed] = rays.start[0::2][closed]
    ends = loose
    while True:
        stop[ends], host[ends] = _stops(rays, ends, tree, present)
        added = norm(stop - rays.start).reshape(-1, 2).sum(axis=1)
        present[: len(bodies)] &= shapely.length(bodies) + added >= min_length
        ends = np.flatnonzero((host != _NOTHING) & ~present[host])
        if not ends.size:
            break
    loose = loose[present[loose // 2]]
    _meet(rays, loose, stop, host)
    guests = loose[(host[loose] != _NOTHING) & (host[loose] < len(bodies))]
    lines = _assemble(bodies, stop, host[guests], stop[guests])
    kept = np.flatnonzero(present[: len(bodies)])
    return lines[kept], kept


def _edge_pieces(outline: shapely.Geometry) -> Shapes:
    rings = shapely.get_rings(shapely.get_parts(outline))
    sides = shapely.get_num_coordinates(rings) - 1
    pieces = -(-sides // _EDGE_PIECE)
    done = ranks(pieces) * _EDGE_PIECE
    counts = np.minimum(np.repeat(sides, pieces) - done, _EDGE_PIECE) + 1
    first = np.repeat(np.cumsum(sides + 1) - sides - 1, pieces) + done
    points = shapely.get_coordinates(rings)[np.repeat(first, counts) + ranks(counts)]
    return Curves(points, counts).lines()


def _stops(
    rays: Rays, ends: Indices, tree: shapely.STRtree, present: Flags
) -> tuple[Floats, Indices]:
    """Where ends stop and on what: the first host ahead, one that they lie against, or nothing."""
    stop, host = rays.at(ends, rays.tip[ends]), np.full(len(ends), _NOTHING)
    lines = rays.lines(ends, rays.reach(ends))
    ray, other = tree.query(lines, "intersects")
    ray, other = ray[present[other]], other[present[other]]
    met = shapely.intersection(lines[ray], tree.geometries[other])
    points, pair = shapely.get_coordinates(met, return_index=True)
    first = least(norm(points - rays.start[ends[ray[pair]]]), ray[pair])
    stop[ray[pair[first]]], host[ray[pair[first]]] = points[first], other[pair[first]]

    missed = np.flatnonzero(host == _NOTHING)
    roots = shapely.points(rays.root[ends[missed]])
    ray, other = tree.query(roots, "dwithin", 0.5 * rays.width[ends[missed]] + 1)
    usable = present[other] & (other != ends[missed[ray]] // 2)
    ray, other = ray[usable], other[usable]
    ways = shapely.shortest_line(roots[ray], tree.geometries[other])
    first = least(shapely.length(ways), ray)
    stop[missed[ray[first]]] = shapely.get_coordinates(ways[first])[1::2]
    host[missed[ray[first]]] = other[first]
    return stop, host


def _meet(rays: Rays, ends: Indices, stop: Floats, host: Indices) -> None:
    """Give one end point to two ends that would cross on their way: a corner, or a shared foot."""
    hosted = host[ends] != _NOTHING
    reach = np.where(hosted, norm(stop[ends] - rays.start[ends]), rays.reach(ends))
    lines = rays.lines(ends, reach)
    a, b = ends[shapely.STRtree(lines).query(lines, "intersects")]
    sine = cross(rays.heading[a], rays.heading[b])
    apart = (a // 2 < b // 2) & (np.abs(sine) > 1e-3)
    a, b, sine = a[apart], b[apart], sine[apart]
    crossing = rays.at(a, cross(rays.start[b] - rays.start[a], rays.heading[b]) / sine)
    best = mutually_best(a, b, norm(crossing - rays.start[a]) + norm(crossing - rays.start[b]))
    a, b, crossing = a[best], b[best], crossing[best]
    beyond_a, beyond_b = (
        np.where(host[end] == _NOTHING, np.inf, norm(stop[end] - crossing)) for end in (a, b)
    )
    leader = np.where(beyond_a <= beyond_b, a, b)
    stop[a] = stop[b] = np.where((host[leader] == _NOTHING)[:, None], crossing, stop[leader])
    host[a] = host[b] = host[leader]


def _assemble(bodies: Shapes, stops: Floats, hosts: Indices, feet: Floats) -> Shapes:
    """The bodies with their end points, and with a vertex wherever another trace ends on them."""
    points, owner = shapely.get_coordinates(bodies, return_index=True)
    vertices = Curves(points, np.bincount(owner))
    steps = np.r_[0, norm(np.diff(points, axis=0))]
    along = np.cumsum(steps)
    along -= along[vertices.first][owner]
    foot_along = shapely.line_locate_point(bodies[hosts], shapely.points(feet))
    owner = np.r_[owner, hosts, np.arange(len(stops)) // 2]
    along = np.r_[along, foot_along, np.tile([-np.inf, np.inf], len(bodies))]
    order = np.lexsort((along, owner))
    lines = shapely.linestrings(np.r_[points, feet, stops][order], indices=owner[order])
    return np.asarray(shapely.remove_repeated_points(lines))
