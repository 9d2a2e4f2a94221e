"""A stem is the sound part of a branch.

Thinning bends lines near a junction, and splits a crossing into two forks joined by a rung. So
branches are cut back from their nodes and the rungs are dropped; linking then rebuilds each
junction from the directions of the stems around it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fracture_mapper.tracing.curves import STRENGTH, WIDTH, XY, Curves, Flags, Floats, Indices
from fracture_mapper.tracing.graph import Graph, band_widths

# Sizes are in band widths.
_RUNG = 1.6
_CUT_BACK = 0.65
_SWOLLEN = 1.25  # behind a narrow fork, the band still holds two traces
_LONGEST_SWELLING = 12.0
_TAPERED = 0.85  # at a blunt tip, thinning hooks off into one corner
_LONGEST_HOOK = 1.5


@dataclass(frozen=True)
class Stems:
    curves: Curves
    widths: Floats
    strengths: Floats
    # For each end:
    tips: Floats
    node: Indices
    degree: Indices
    node_widths: Floats


def stems_of(graph: Graph) -> Stems:
    branches, lengths = graph.branches, graph.branches.lengths[:, None]
    junction, node_widths = (graph.degree > 2).reshape(-1, 2), graph.node_widths.reshape(-1, 2)
    rung = junction.all(axis=1) & (branches.lengths < _RUNG * node_widths.mean(axis=1))
    widths = branches.points[:, WIDTH]
    slim = widths <= np.repeat(_SWOLLEN * band_widths(branches, 0.35), branches.counts)
    full = widths >= np.repeat(_TAPERED * branches.quantile(WIDTH, 0.5), branches.counts)
    unsound = np.where(
        (graph.degree > 1).reshape(-1, 2),
        np.minimum(_depths(branches, slim), _LONGEST_SWELLING * node_widths),
        np.minimum(_depths(branches, full), _LONGEST_HOOK * node_widths),
    )
    cut = np.maximum(
        np.minimum(_CUT_BACK * node_widths, 0.2 * lengths), np.minimum(unsound, 0.6 * lengths)
    )
    cut *= np.minimum(0.8 * lengths / np.maximum(cut.sum(axis=1, keepdims=True), 1e-6), 1)
    kept = np.flatnonzero(~rung & (branches.lengths > 0))
    ends = (2 * kept[:, None] + (0, 1)).ravel()
    curves = branches.cut(kept, cut[kept, 0], lengths[kept, 0] - cut[kept, 1])
    return Stems(
        curves,
        graph.widths[kept],
        branches.quantile(STRENGTH, 0.5)[kept],
        curves.points[np.c_[curves.first, curves.last].ravel(), XY],
        graph.node[ends],
        graph.degree[ends],
        graph.node_widths[ends],
    )


def _depths(branches: Curves, sound: Flags) -> Floats:
    """How far in from each end the first sound point is. Every branch must have one."""
    index = np.flatnonzero(sound)
    first = index[np.searchsorted(index, branches.first)]
    last = index[np.searchsorted(index, branches.last, "right") - 1]
    arc = branches.arc
    return np.stack([arc[first] - arc[branches.first], arc[branches.last] - arc[last]], axis=1)
