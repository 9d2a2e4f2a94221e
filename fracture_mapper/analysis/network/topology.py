"""The network of traces: nodes where they end or meet, and branches from node to node.

Classes follow Sanderson and Nixon (2015). Every trace end, every crossing and every place where an
end comes within the snapping tolerance of a trace is an event at a station. Events that coincide,
or lie within the tolerance along one trace, are one node, classed by how many branches it joins.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import NDArray

from fracture_mapper.analysis.network.copies import laid_on_originals
from fracture_mapper.core.arrays import Flags, Floats, Indices, Shapes, batches, components, sums
from fracture_mapper.geometry.clipping import clip, outline, stretches_in
from fracture_mapper.geometry.polylines import Polylines, Watcher

NODE_KINDS = ("I", "Y", "X", "E")
BRANCH_KINDS = ("CC", "CI", "II", "CE", "IE", "EE")
# An oblique overshoot runs beside its host for this many tolerances at most; 5 is 11.5 degrees.
OVERSHOOT = 5
COINCIDENT = 0.01  # of the tolerance: points this close are one and the same
_ALONG = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # where two branches are compared


@dataclass(frozen=True, eq=False)
class Network:
    """In ground coordinates. A trace that leaves the area and returns is several `lines`."""

    tolerance: float
    lines: Shapes  # the measuring copy: snapped, and clipped to the area
    trace: Indices  # for each line, the trace it belongs to, in rising order
    tips: Floats  # (n, 2, 2): its ends before snapping, which would turn a short line
    hidden: Floats  # how far it runs on unseen before the next line takes it up; 0 if it does not
    line_nodes: Indices  # (n, 2)
    nodes: Floats
    node_kinds: NDArray[np.str_]
    degrees: Indices  # the number of branches at each node
    branch_line: Indices
    branch_nodes: Indices  # (n, 2)
    branch_points: Indices  # (n, 2): how many of its line's points come before its own, and those
    overlaps: Shapes  # stretches that were drawn twice, and are counted once
    overlap_traces: Indices  # (n, 2): the trace that gave way, and the one that it lay on

    def branch_paths(self, branch: Indices) -> Polylines:
        """Some branches, cut anew from their lines, so that no vertex is held twice."""
        line, own = np.unique(self.branch_line[branch], return_inverse=True)
        paths, (skipped, counts) = Polylines.of(self.lines[line]), self.branch_points[branch].T
        ends = self.nodes[self.branch_nodes[branch].T]
        return paths.stretches(paths.first[own] + skipped, counts, *ends)

    def branch_batches(self) -> Iterator[Polylines]:
        return map(self.branch_paths, batches(self.branch_points[:, 1]))

    @property
    def branches(self) -> Shapes:
        return np.concatenate([paths.lines() for paths in self.branch_batches()])

    @property
    def ends(self) -> NDArray[np.str_]:
        """(n, 2): r for a line's end in rock, d against another trace, x on the area's edge."""
        kinds, degrees = self.node_kinds[self.line_nodes], self.degrees[self.line_nodes]
        return np.where(kinds == "E", "x", np.where(degrees > 1, "d", "r"))

    @property
    def tip_shares(self) -> Floats:
        """Each line's share of the I and Y nodes, which ends that meet there divide among them."""
        meeting = np.bincount(self.line_nodes.ravel(), minlength=len(self.nodes))
        shares = np.isin(self.node_kinds, ("I", "Y")) / np.maximum(meeting, 1)
        return np.asarray(shares[self.line_nodes].sum(axis=1))

    @property
    def branch_kinds(self) -> NDArray[np.object_]:
        rank = np.select([self.node_kinds == "E", self.node_kinds == "I"], [2, 1]).astype(np.int8)
        low, high = np.sort(rank[self.branch_nodes], axis=1).T
        return np.asarray(np.array(BRANCH_KINDS, object)[high * (high + 1) // 2 + low])

    @property
    def clusters(self) -> Indices:
        """For each branch, a number shared by all the branches that it is connected to."""
        before = np.flatnonzero(self.hidden)
        unseen = np.column_stack([self.line_nodes[before, 1], self.line_nodes[before + 1, 0]])
        links = np.concatenate([self.branch_nodes, unseen])
        return components(links[:, 0], links[:, 1], len(self.nodes))[self.branch_nodes[:, 0]]


def build_network(
    traces: Shapes | Polylines,
    area: shapely.Geometry | None,
    tolerance: float,
    edge_reach: float = 0.0,
    watch: Watcher = lambda fraction, crossings: None,
    known: shapely.Geometry | None = None,
) -> Network:
    """The network of ground lines. Ends within the tolerance or `edge_reach` of the edge are E.

    A trace that leaves the area and returns, but stays on the `known` ground, is hidden between.
    """
    drawn = traces if isinstance(traces, Polylines) else Polylines.of(traces)
    del traces  # each copy of the vertices is let go as soon as the next is made
    drawn = laid_on_originals(drawn, tolerance, OVERSHOOT * tolerance)
    starts, stops = stretches_in(drawn, area, tolerance)
    paths, trace = drawn.between(starts, stops), drawn.line_at(starts)
    run = _runs(drawn, starts, stops, known)
    del drawn
    tips = paths.points[np.c_[paths.first, paths.last]]
    watch(0, 0)
    edge_distance = outline(area).nearest(tips.reshape(-1, 2), max(tolerance, edge_reach))[1]
    stations, node, nodes, on_edge = _junctions(paths, np.isfinite(edge_distance), tolerance, watch)

    # There are millions of visits, nodes and branches, so their numbers are kept in 32 bits.
    line = paths.line_at(stations).astype(np.int32)
    first = np.flatnonzero(line[1:] == line[:-1]).astype(np.int32)
    # Each branch, as the two visits that it joins.
    spans: Indices = np.stack([first, first + 1], axis=1)
    twin = _twins(paths, stations[spans], node[spans], tolerance)
    repeats, twin, spans = spans[twin >= 0], spans[twin[twin >= 0]], spans[twin < 0]
    long = np.diff(stations[repeats])[:, 0] > OVERSHOOT * tolerance

    degrees = np.bincount(node[spans].ravel(), minlength=len(nodes))
    spans = _joined(spans, (degrees[node] == 2) & ~on_edge[node])
    wholes = _joined(spans, np.ones(len(stations), bool))
    used = np.bincount(node[spans].ravel(), minlength=len(nodes)) > 0
    renumbered = np.cumsum(used, dtype=np.int32) - 1
    watch(1, 0)
    kinds = np.select([on_edge, degrees > 3, degrees == 3], ["E", "X", "Y"], "I")
    piece = line[wholes[:, 0]]
    following = np.append(piece[1:], piece[-1:])
    taken_up = (following != piece) & (run[following] == run[piece])
    branch_line = np.searchsorted(wholes[:, 0], spans[:, 0], "right").astype(np.int32) - 1
    start, counts = paths.points_around(*stations[wholes].T)
    branch_points = np.column_stack(paths.points_around(*stations[spans].T)).astype(np.int32)
    branch_points[:, 0] -= start[branch_line]
    lines = paths.stretches(start, counts, *nodes[node[wholes.T]])
    network = Network(
        tolerance=tolerance,
        lines=np.empty(0, object),
        trace=trace[piece],
        tips=paths.point_at(stations[wholes].ravel()).reshape(-1, 2, 2),
        hidden=np.where(taken_up, starts[following] - stops[piece], 0.0),
        line_nodes=renumbered[node[wholes]],
        nodes=nodes[used],
        node_kinds=kinds[used],
        degrees=degrees[used].astype(np.int32),
        branch_line=branch_line,
        branch_nodes=renumbered[node[spans]],
        branch_points=branch_points,
        overlaps=paths.between(*stations[repeats[long]].T).lines(),
        overlap_traces=trace[line[np.stack([repeats[long, 0], twin[long, 0]], axis=1)]],
    )
    del paths, stations, node, nodes, line, first, spans, renumbered  # to make room for the shapes
    return replace(network, lines=np.concatenate([part.lines() for _, part in lines.batches()]))


def _runs(
    drawn: Polylines, starts: Floats, stops: Floats, known: shapely.Geometry | None
) -> Indices:
    """A number for each piece of a trace, shared by those that only hidden ground parts."""
    joined = np.zeros(len(starts), bool)
    after = np.flatnonzero(np.diff(drawn.line_at(starts)) == 0) + 1
    if known is not None and len(after):
        gaps = drawn.between(stops[after - 1], starts[after]).lines()
        inside, gap = clip(gaps, known)
        on_known = sums(gap, shapely.length(inside), gaps)
        joined[after] = np.isclose(on_known, shapely.length(gaps), rtol=1e-6, atol=0)
    return np.cumsum(~joined)


def _junctions(
    paths: Polylines, censored: Flags, tolerance: float, watch: Watcher
) -> tuple[Floats, Indices, Floats, Flags]:
    """Each visit of a line to a node, as a station and a node, in order; then each node's place
    and whether it is on the area's edge."""
    events, weight, links = _events(paths, censored, tolerance, watch)
    order = np.argsort(events, kind="stable").astype(np.int32)
    stations = events[order]
    near, stub = _follow_within(paths, stations, tolerance, OVERSHOOT * tolerance)
    links = np.hstack([[order[:-1][near], order[1:][near]], links])
    node = components(links[0], links[1], len(events)).astype(np.int32)
    del links

    places = np.stack([_mean(node, axis, weight) for axis in paths.point_at(events).T], axis=-1)
    on_edge = np.bincount(node[: len(censored)], censored, len(places)) > 0
    del events

    node, weight = node[order], weight[order]
    near |= (np.diff(node) == 0) & stub  # an oblique one
    opens = np.append(True, ~near)[: len(stations)]
    visits = _mean(np.cumsum(opens) - 1, stations, weight)
    # Averaging can round a station off the end of its line.
    low, high = stations[opens], stations[np.roll(opens, -1)]
    return np.clip(visits, low, high), node[opens], places, on_edge


def _events(
    paths: Polylines, censored: Flags, tolerance: float, watch: Watcher
) -> tuple[Floats, Floats, Indices]:
    """The station of each event, with the lines' ends first, and its say in where its node lies;
    then the pairs of events (2, n) that are at one place."""
    ends = np.stack([paths.starts, paths.stops], axis=1).ravel()
    hosts, misses = paths.nearest(paths.point_at(ends), tolerance, own=ends)
    # A censored end is no true end, so it is not drawn to a trace that it does not already touch.
    abutting = np.flatnonzero(misses <= np.where(censored, COINCIDENT, 1) * tolerance)
    watch(0, 0)
    here, there = paths.crossings(paths, watch)[:2]
    same_line = paths.line_at(here) == paths.line_at(there)
    apart = ~same_line | (np.abs(here - there) > tolerance)  # not a mere doubled vertex
    here, there = here[apart], there[apart]

    host_events = len(ends) + np.arange(len(abutting))
    crossing_events = len(ends) + len(abutting) + np.arange(len(here))
    pairs = [abutting, host_events], [crossing_events, crossing_events + len(here)]
    links = np.hstack(pairs, dtype=np.int32)
    # A node lies where traces cross, or else on the host, so that only loose ends move.
    weight = np.repeat([1.0, 1e6, 1e12], [len(ends), len(abutting), 2 * len(here)])
    weight[: len(ends)][censored] = 1e18
    return np.concatenate([ends, hosts[abutting], here, there]), weight, links


def _follow_within(paths: Polylines, stations: Floats, *reaches: float) -> list[Flags]:
    """For each reach, whether the next station is that near along the same line."""
    gaps = np.where(np.diff(paths.line_at(stations)) == 0, np.diff(stations), np.inf)
    return [gaps <= reach for reach in reaches]


def _twins(paths: Polylines, stations: Floats, nodes: Indices, tolerance: float) -> Indices:
    """For each branch that merely repeats another, that other's index; otherwise -1."""
    line = paths.line_at(stations[:, 0])
    last = np.diff(line, append=-1) != 0
    loose = last | np.roll(last, 1)
    low, high = np.sort(nodes, axis=1).T
    # Of two twins, a trace's loose end gives way to a through-going one, then shorter to longer.
    order = np.lexsort((paths.starts[line] - paths.stops[line], loose, high, low))
    paired = (np.diff(low[order]) == 0) & (np.diff(high[order]) == 0)
    first, second = order[:-1][paired], order[1:][paired]
    here, there = (
        paths.point_at((stations[each, :1] + np.diff(stations[each]) * _ALONG).ravel())
        for each in (first, second)
    )
    here, there = (points.reshape(-1, len(_ALONG), 2) for points in (here, there))
    apart = [np.linalg.norm(here - way, axis=2).max(axis=1) for way in (there, there[:, ::-1])]
    # A short stretch repeats another only as a stub, and a long one only from another trace.
    short = np.diff(stations[second])[:, 0] <= OVERSHOOT * tolerance
    lenient = np.where(short, loose[second], line[first] != line[second])
    same = np.minimum(*apart) <= np.where(lenient, 1, COINCIDENT) * tolerance
    twin = np.full(len(line), -1)
    twin[second[same]] = first[same]
    return twin


def _joined(spans: Indices, passable: Flags) -> Indices:
    """Spans of visits, with those that follow on at a passable visit made one."""
    breaks = (spans[1:, 0] != spans[:-1, 1]) | ~passable[spans[1:, 0]]
    opens = np.append(True, breaks)[: len(spans)]
    return np.stack([spans[opens, 0], spans[np.roll(opens, -1), 1]], axis=1)


def _mean(group: Indices, values: Floats, weights: Floats) -> Floats:
    return np.asarray(np.bincount(group, values * weights) / np.bincount(group, weights))
