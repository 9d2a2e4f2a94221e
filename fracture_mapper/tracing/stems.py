"""A stem is the sound part of a branch.

Thinning bends lines near a junction, and splits a crossing into two forks joined by a rung. So
branches are cut back from their nodes and the rungs are dropped; linking then rebuilds each
junction from the directions of the stems around it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from fracture_mapper.core.arrays import Flags, Floats, Indices, argmin_by_group
from fracture_mapper.tracing.chains import both_ends
from fracture_mapper.tracing.curves import STRENGTH, WIDTH, XY, Curves
from fracture_mapper.tracing.graph import Graph, band_widths

# Sizes are in band widths, and were chosen on drawn trace maps and meshes.
_RUNG = 1.6  # the longest, as where two traces cross at about 45 degrees
_MESH_RUNG = 1.2  # in a fine mesh a rung that is kept does no harm, as it is laid along a joint
_SURE_RUNG = 0.5  # a branch this short is a rung, even if its fork has another
_SWOLLEN = 1.25  # a wider band holds two traces
_LONGEST_SWELLING = 12.0  # behind a fork of 5 degrees


@dataclass(frozen=True)
class Stems:
    curves: Curves
    widths: Floats
    strengths: Floats
    meshed: Flags
    # For each end:
    tips: Floats
    node: Indices
    degree: Indices
    node_widths: Floats

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.curves.lines())


def stems_of(graph: Graph, distortion: float) -> Stems:
    """Cut the branches back by `distortion` band widths, or further where they are swollen."""
    branches, lengths = graph.branches, graph.branches.lengths[:, None]
    junction, node_widths = (graph.degree > 2).reshape(-1, 2), graph.node_widths.reshape(-1, 2)
    rung = _rungs(graph)
    swelling = np.minimum(_swelling(branches), _LONGEST_SWELLING * node_widths) * junction
    swelling[graph.meshed] = 0  # swollen at both ends, and best left centred
    cut = np.maximum(
        np.minimum(distortion * node_widths, 0.2 * lengths), np.minimum(swelling, 0.6 * lengths)
    )
    cut *= np.minimum(0.8 * lengths / np.maximum(cut.sum(axis=1, keepdims=True), 1e-6), 1)
    kept = np.flatnonzero(~rung & (branches.lengths > 0))
    ends = both_ends(kept)
    curves = branches.cut(kept, cut[kept, 0], lengths[kept, 0] - cut[kept, 1])
    return Stems(
        curves,
        graph.widths[kept],
        branches.quantile(STRENGTH, 0.5)[kept],
        graph.meshed[kept],
        curves.points[np.c_[curves.first, curves.last].ravel(), XY],
        graph.node[ends],
        graph.degree[ends],
        graph.node_widths[ends],
    )


def _rungs(graph: Graph) -> Flags:
    """Which branches only join the two forks of one crossing.

    Where joints are close, the true branches are nearly as short. But a fork has one rung only.
    """
    lengths = np.repeat(graph.branches.lengths, 2)
    shortest = np.zeros(len(lengths), bool)
    shortest[argmin_by_group(lengths, graph.node)] = True
    longest = np.repeat(np.where(graph.meshed, _MESH_RUNG, _RUNG), 2)
    limit = np.where(shortest & (graph.degree == 3), longest, _SURE_RUNG) * graph.node_widths
    between_junctions = (graph.degree > 2).reshape(-1, 2).all(axis=1)
    short = graph.branches.lengths < limit.reshape(-1, 2).mean(axis=1)
    return np.asarray(between_junctions & short)


def _swelling(branches: Curves) -> Floats:
    """How far in from each end the band is too wide to be one trace, as behind a narrow fork."""
    limit = _SWOLLEN * band_widths(branches, 0.35)
    slim = np.flatnonzero(branches.points[:, WIDTH] <= np.repeat(limit, branches.counts))
    first = slim[np.searchsorted(slim, branches.first)]
    last = slim[np.searchsorted(slim, branches.last, "right") - 1]
    arc = branches.arc
    return np.stack([arc[first] - arc[branches.first], arc[branches.last] - arc[last]], axis=1)
