"""The graph of a skeleton, and its cleaning: spurs, small loops and sharp corners."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fracture_mapper.core.arrays import Flags, Floats, Indices, argmin_by_group, components
from fracture_mapper.geometry.vectors import turn
from fracture_mapper.tracing.chains import Chains, partners_at
from fracture_mapper.tracing.curves import NEW, STRENGTH, WIDTH, XY, Curves

# Sizes are in band widths, so that a wide mask behaves as a thin one does. They were chosen on
# drawn trace maps.
_NARROWEST = 3.0  # pixels; in thinner bands the pixel, not the width, sets the size of artefacts
_MESH = 3.0  # the longest branch of a fine mesh, as joints up to about 12 px apart make
_MESH_BRANCHES = 16  # fewer are only one untidy junction, as on KL5
_SPUR = 0.9  # a shorter dead end is a bump on the band's edge
_LOOP = 7.0  # a shorter way round encloses a flaw, not a block
_CORNER_DEGREES = 35.0  # from which linking decides whether a trace goes round a turn
_ROUNDS = 4  # taking one spur away may leave another


@dataclass(frozen=True)
class Graph:
    branches: Curves
    node: Indices  # of each end

    @cached_property
    def degree(self) -> Indices:
        """How many ends meet at each end's node."""
        return np.bincount(self.node)[self.node]

    @cached_property
    def meshed(self) -> Flags:
        """Which branches are in a fine mesh: short, and joined to many others like them."""
        short = self.branches.lengths < _MESH * self._usual_widths
        short &= (self.degree > 2).reshape(-1, 2).all(axis=1)
        a, b = self.node.reshape(-1, 2)[short].T
        mesh = components(a, b, self.node.max(initial=0) + 1)[a]
        short[short] = np.bincount(mesh)[mesh] >= _MESH_BRANCHES
        return np.asarray(short)

    @cached_property
    def widths(self) -> Floats:
        """Of each branch's band. In a fine mesh it is mostly junction, so its waist is taken."""
        widths = self._usual_widths.copy()
        widths[self.meshed] = band_widths(self.branches.take(np.flatnonzero(self.meshed)), 0)
        return widths

    @cached_property
    def _usual_widths(self) -> Floats:
        return band_widths(self.branches)

    @cached_property
    def node_widths(self) -> Floats:
        """The width of the bands that meet at each end's node, weighted by their lengths."""
        weights = np.repeat(self.branches.lengths + 1, 2)
        total = np.bincount(self.node, weights * np.repeat(self.widths, 2))
        return total[self.node] / np.bincount(self.node, weights)[self.node]

    def without(self, unwanted: Flags) -> Graph:
        """The other branches, those that now meet in twos joined into one."""
        kept = np.flatnonzero(~unwanted)
        rest = Graph(self.branches.take(kept), self.node.reshape(-1, 2)[kept].ravel())
        chains = Chains.of(partners_at(rest.node, np.flatnonzero(rest.degree == 2)))
        return Graph(chains.join(rest.branches), rest.node[chains.outer_ends])


def band_widths(curves: Curves, share: float = 0.5) -> Floats:
    """The width that a share of each curve's band lies under."""
    return np.maximum(curves.quantile(WIDTH, share), _NARROWEST)


def cleaned(graph: Graph) -> Graph:
    """The graph without spurs and small loops. No two nodes that stay are ever disconnected."""
    for _ in range(_ROUNDS):
        unwanted = _spurs(graph) | _small_loops(graph)
        if not unwanted.any():
            break
        graph = graph.without(unwanted)
    return graph


def _spurs(graph: Graph) -> Flags:
    """Dead ends that barely leave the band that they grow from."""
    ends = np.arange(len(graph.node))
    rooted = (graph.degree > 2) & (graph.degree[ends ^ 1] == 1)
    short = np.repeat(graph.branches.lengths, 2) < _SPUR * graph.node_widths
    return np.asarray((rooted & short).reshape(-1, 2).any(axis=1))


def _small_loops(graph: Graph) -> Flags:
    """Small rings, and all but the best of the short ways between the same two nodes."""
    lengths = graph.branches.lengths
    low, high = np.sort(graph.node.reshape(-1, 2), axis=1).T
    unwanted = lengths < _LOOP * graph.node_widths[::2]
    ways = np.flatnonzero(unwanted & (low != high))
    effort = lengths / graph.branches.mean(STRENGTH)
    unwanted[
        ways[argmin_by_group(effort[ways], (low * (high.max(initial=0) + 1) + high)[ways])]
    ] = False
    return np.asarray(unwanted)


def split_at_corners(graph: Graph, arm_widths: float) -> Graph:
    """Make a node of each sharp turn, where one fracture may have ended and another begun."""
    found = []
    for numbers, part in graph.branches.batches():
        branch, along = _corners(part, arm_widths * graph.widths[numbers])
        found.append((numbers[branch], along))
    branch, along = (np.concatenate(parts) for parts in zip(*found, strict=True))
    pieces, source = graph.branches.split(branch, along, along)
    node = graph.node[source]
    node[source == NEW] = graph.node.max(initial=0) + 1 + np.arange(2 * len(branch)) // 2
    return Graph(pieces, node)


def _corners(branches: Curves, arms: Floats) -> tuple[Indices, Floats]:
    """The branch of each corner, and how far along it the corner is."""
    owner = branches.owner
    along = branches.arc - branches.arc[branches.first][owner]
    arm = arms[owner]
    here = branches.points[:, XY]
    behind, ahead = (branches.at(owner, along + side * arm)[:, XY] for side in (-1, 1))
    sharpness = np.abs(turn(here - behind, ahead - here))
    sharp = np.flatnonzero(
        (sharpness > _CORNER_DEGREES)
        & (np.minimum(along, branches.lengths[owner] - along) > arm * 0.6)
    )
    apart = np.diff(branches.arc[sharp], prepend=-np.inf) > arm[sharp] / 2
    corners = sharp[argmin_by_group(-sharpness[sharp], np.cumsum(apart))]
    return owner[corners], along[corners]
