"""Near misses are the places where a little more snapping would change the network."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely

from fracture_mapper.analysis.network.topology import Network
from fracture_mapper.core.arrays import Column, Floats, Indices, Shapes
from fracture_mapper.geometry.polylines import Polylines

REACH = 5  # tolerances


@dataclass(frozen=True)
class NearMisses:
    points: Shapes  # on the ground
    traces: Indices  # (n, 2): the trace that misses, and the one that it misses
    kinds: Column
    gaps: Floats


def find_near_misses(network: Network) -> NearMisses:
    paths, reach = Polylines.of(network.lines), REACH * network.tolerance
    ends, nodes = np.stack([paths.starts, paths.stops], axis=1), network.line_nodes
    loose = network.node_kinds[nodes] == "I"
    ends, nodes = ends[loose], nodes[loose]
    hosts, gaps = paths.nearest(network.nodes[nodes], reach, own=ends)
    near = np.isfinite(hosts)
    ends, nodes, hosts, gaps = ends[near], nodes[near], hosts[near], gaps[near]
    line, host = paths.line_at(ends), paths.line_at(hosts)

    stub = np.zeros(len(network.nodes), bool)
    crossing = (network.node_kinds[network.branch_nodes] == "X").any(axis=1)
    short = np.concatenate([part.lengths <= 2 * reach for part in network.branch_batches()])
    stub[network.branch_nodes[crossing & short]] = True
    at_tip = np.minimum(hosts - paths.starts[host], paths.stops[host] - hosts) < network.tolerance
    kinds = np.select([stub[nodes], at_tip], ["overshoot", "end to end"], "undershoot")

    pairs = np.stack([line, host], axis=1)
    # Two ends that face each other find the same gap.
    key = np.column_stack([np.sort(pairs, axis=1), np.round(gaps / network.tolerance, 6)])
    key = np.column_stack([key, np.where(at_tip, -1, nodes)])
    once = np.sort(np.unique(key, axis=0, return_index=True)[1])
    middles = shapely.line_interpolate_point(network.overlaps, 0.5, normalized=True)
    return NearMisses(
        points=np.append(shapely.points(network.nodes[nodes[once]]), middles),
        traces=np.concatenate([network.trace[pairs[once]], network.overlap_traces]),
        kinds=np.array([*kinds[once].tolist(), *["overlap"] * len(middles)], object),
        gaps=np.append(gaps[once], shapely.length(network.overlaps)),
    )
