"""Ending traces: at a restored tip, exactly on a host trace, or on the edge of the mapped area."""

from __future__ import annotations

import numpy as np
import shapely

from fracture_mapper.core.arrays import (
    Flags,
    Floats,
    Indices,
    Shapes,
    argmin_by_group,
    batches,
    ranks,
)
from fracture_mapper.core.threads import in_threads
from fracture_mapper.geometry.polylines import Polylines
from fracture_mapper.geometry.vectors import cross, norm
from fracture_mapper.tracing.chains import both_ends, mutually_best
from fracture_mapper.tracing.curves import Curves
from fracture_mapper.tracing.rays import LONGEST_RUN, Rays

_ALONGSIDE_WIDTHS = 0.5  # a scrap this near to a longer trace lies in its band
_EDGE_PIECE = 64  # vertices; short pieces make the outline quick to search
_ENDS = 2000  # for a thread at a time
_NOTHING = -1


def finish(
    bodies: Shapes, rays: Rays, closed: Flags, outline: shapely.Geometry, min_length: Floats
) -> tuple[Shapes, Indices]:
    """The whole traces that reach their `min_length`, and which bodies they are."""
    hosts = np.r_[bodies, _edge_pieces(outline)]
    tree = shapely.STRtree(hosts)
    present = np.ones(len(hosts), bool)
    present[_doubles(bodies, rays, tree)] = False
    lengths = shapely.length(bodies)
    present[: len(bodies)] &= lengths + rays.tip.reshape(-1, 2).sum(axis=1) >= min_length
    own_stop, own_host = rays.start.copy(), np.full(len(rays.start), _NOTHING)
    own_stop[1::2][closed] = rays.start[0::2][closed]
    loose = orphans = np.flatnonzero(np.repeat(present[: len(bodies)] & ~closed, 2))
    # Dropping a short trace frees the ends that stopped on it, which may leave another too short.
    while True:
        parts = np.array_split(orphans, len(orphans) // _ENDS + 1)
        found = in_threads(_stops, ((rays, some, tree, present) for some in parts))
        own_stop[orphans], own_host[orphans] = map(np.concatenate, zip(*found, strict=True))
        stop, host = _met(rays, loose, own_stop, own_host)
        added = norm(stop - rays.start).reshape(-1, 2).sum(axis=1)
        short = np.flatnonzero(present[: len(bodies)] & (lengths + added < min_length))
        if not short.size:
            break
        present[short] = False
        loose = loose[present[loose // 2]]
        orphans = loose[np.isin(own_host[loose], short)]
    guests = loose[(host[loose] != _NOTHING) & (host[loose] < len(bodies))]
    kept, lines = np.flatnonzero(present[: len(bodies)]), []
    for batch in batches(shapely.get_num_coordinates(bodies[kept])):
        some = kept[batch]
        feet = guests[np.isin(host[guests], some)]
        hosts = np.searchsorted(some, host[feet])
        lines.append(_assemble(bodies[some], stop[both_ends(some)], hosts, stop[feet]))
    return np.concatenate(lines), kept


def _doubles(bodies: Shapes, rays: Rays, tree: shapely.STRtree) -> Indices:
    """Scraps that a longer trace was linked straight over, and that would count twice."""
    lengths, width = shapely.length(bodies), rays.width[::2]
    scraps = np.flatnonzero(lengths < LONGEST_RUN * width)
    middles = shapely.line_interpolate_point(bodies[scraps], 0.5, normalized=True)
    found, other = tree.query(middles, "dwithin", _ALONGSIDE_WIDTHS * width[scraps])
    scrap, cover = scraps[found], tree.geometries[other]
    hidden = (other < len(bodies)) & (shapely.length(cover) > lengths[scrap])
    for end in (2 * scrap, 2 * scrap + 1):
        hidden &= shapely.dwithin(
            shapely.points(rays.start[end]), cover, _ALONGSIDE_WIDTHS * width[scrap]
        )
    return np.asarray(scrap[hidden])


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
    lines = rays.lines(ends, rays.reach[ends])
    ray, other = tree.query(lines, "intersects")
    ray, other = ray[present[other]], other[present[other]]
    met = shapely.intersection(lines[ray], tree.geometries[other])
    points, pair = shapely.get_coordinates(met, return_index=True)
    first = argmin_by_group(norm(points - rays.start[ends[ray[pair]]]), ray[pair])
    stop[ray[pair[first]]], host[ray[pair[first]]] = points[first], other[pair[first]]

    missed = np.flatnonzero(host == _NOTHING)
    tips = shapely.points(stop[missed])
    ray, other = tree.query(tips, "dwithin", rays.touch[ends[missed]])
    usable = present[other] & (other != ends[missed[ray]] // 2)
    ray, other = ray[usable], other[usable]
    ways = shapely.shortest_line(tips[ray], tree.geometries[other])
    first = argmin_by_group(shapely.length(ways), ray)
    stop[missed[ray[first]]] = shapely.get_coordinates(ways[first])[1::2]
    host[missed[ray[first]]] = other[first]
    return stop, host


def _met(rays: Rays, ends: Indices, stop: Floats, host: Indices) -> tuple[Floats, Indices]:
    """Give one end point to two ends that would cross on their way: a corner, or a shared foot."""
    way = stop[ends] - rays.start[ends]
    blocked = (host[ends] != _NOTHING) & (np.abs(cross(way, rays.heading[ends])) < 1e-6)
    reach = np.where(blocked, norm(way), rays.reach[ends])
    lines = rays.lines(ends, reach)
    a, b = ends[shapely.STRtree(lines).query(lines, "intersects")]
    sine = cross(rays.heading[a], rays.heading[b])
    apart = (a // 2 < b // 2) & (np.abs(sine) > 1e-3)
    a, b, sine = a[apart], b[apart], sine[apart]
    crossing = rays.at(a, cross(rays.start[b] - rays.start[a], rays.heading[b]) / sine)
    best = mutually_best(a, b, norm(crossing - rays.start[a]) + norm(crossing - rays.start[b]))
    a, b, crossing = a[best], b[best], crossing[best]
    beyond_a, beyond_b = (
        np.where(
            (host[end] == _NOTHING) | (host[end] == other // 2), np.inf, norm(stop[end] - crossing)
        )
        for end, other in ((a, b), (b, a))
    )
    leader, corner = np.where(beyond_a <= beyond_b, a, b), np.isinf(np.minimum(beyond_a, beyond_b))
    stop, host = stop.copy(), host.copy()
    stop[a] = stop[b] = np.where(corner[:, None], crossing, stop[leader])
    host[a] = host[b] = np.where(corner, _NOTHING, host[leader])
    return stop, host


def _assemble(bodies: Shapes, stops: Floats, hosts: Indices, feet: Floats) -> Shapes:
    """The bodies with their end points, and with a vertex wherever another trace ends on them."""
    if not len(bodies):
        return bodies
    vertices = Polylines.of(bodies)
    points, owner = vertices.points, vertices.owner
    along = vertices.arc - vertices.starts[owner]
    foot_along = shapely.line_locate_point(bodies[hosts], shapely.points(feet))
    owner = np.r_[owner, hosts, np.arange(len(stops)) // 2]
    along = np.r_[along, foot_along, np.tile([-np.inf, np.inf], len(bodies))]
    order = np.lexsort((along, owner))
    lines = shapely.linestrings(np.r_[points, feet, stops][order], indices=owner[order])
    return np.asarray(shapely.remove_repeated_points(lines))
