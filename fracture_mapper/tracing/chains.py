"""A chain is a run of two-ended pieces, each joined to the next.

Pixel steps chain into branches, and branches into traces. Piece `p` has ends `2p` and `2p + 1`,
and `partner[end]` is the end that it is joined to, or FREE.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import (
    breadth_first_order,
    min_weight_full_bipartite_matching,
)

from fracture_mapper.core.arrays import Flags, Floats, Indices, argmin_by_group, components
from fracture_mapper.tracing.curves import Curves

FREE = -1
_ENDS_PER_SOLVE = 1000  # the solver is quadratic, so independent groups go in small batches


@dataclass(frozen=True)
class Chains:
    entries: Indices  # the end by which each piece is entered, chain after chain
    sizes: Indices

    @classmethod
    def of(cls, partner: Indices) -> Chains:
        """Follow the joins. A chain starts at its lowest free end, a ring at its lowest end."""
        ends = np.arange(len(partner))
        if not ends.size:
            return cls(ends, ends)
        joined = np.flatnonzero(partner > ends)
        chain = components(joined // 2, partner[joined] // 2, len(partner) // 2)
        heads = np.full(chain.max() + 1, 2 * len(ends))
        np.minimum.at(heads, np.repeat(chain, 2), np.where(partner == FREE, ends, ends + len(ends)))
        heads %= len(ends)
        exits = partner[heads]
        other_free = np.setdiff1d(np.flatnonzero(partner == FREE), heads, assume_unique=True)
        exits[chain[other_free // 2]] = other_free
        # With each chain leading on to the next, one walk in compiled code orders them all.
        onward = partner[ends ^ 1]
        onward[exits ^ 1] = np.roll(heads, -1)
        walk = csr_array(
            (np.ones(len(ends)), onward.clip(0), np.arange(len(ends) + 1)), (len(ends),) * 2
        )
        entries = breadth_first_order(walk, heads[0], return_predecessors=False)
        return cls(entries.astype(int), np.bincount(chain))

    @property
    def outer_ends(self) -> Indices:
        """The pieces' ends that are the chains' ends, two for each chain."""
        stops = np.cumsum(self.sizes)
        return np.stack([self.entries[stops - self.sizes], self.entries[stops - 1] ^ 1], 1).ravel()

    def arrange(self, pieces: Curves) -> Curves:
        """The pieces in the order and direction in which the chains pass through them."""
        return pieces.take(self.entries // 2, self.entries % 2 == 1)

    def join(self, pieces: Curves) -> Curves:
        return self.arrange(pieces).merged(self.sizes)


def both_ends(pieces: Indices) -> Indices:
    return (2 * pieces[:, None] + (0, 1)).ravel()


def runs(curves: Curves, wanted: Flags) -> tuple[Indices, Indices]:
    """The first and the last point of each unbroken run of wanted points on a curve."""
    joined = wanted & np.roll(wanted, 1)  # to the point before
    joined[curves.first] = False
    return np.flatnonzero(wanted & ~joined), np.flatnonzero(wanted & ~np.roll(joined, -1))


def partners(a: Indices, b: Indices, ends: int) -> Indices:
    partner = np.full(ends, FREE)
    partner[a], partner[b] = b, a
    return partner


def partners_at(place: Indices, passable: Indices) -> Indices:
    """Join the `passable` ends that share a place; no more than two may."""
    order = passable[np.argsort(place[passable], kind="stable")]
    shared = np.flatnonzero(np.diff(place[order]) == 0)
    return partners(order[shared], order[shared + 1], len(place))


def best_partners(a: Indices, b: Indices, gain: Floats, ends: int) -> Indices:
    """Choose among the possible joins a-b, one at most for each end, for the greatest total gain.

    Matching is solved as an assignment of ends to ends. The rare ring of odd length that this
    leaves undecided is settled by taking its best joins first.
    """
    partner = np.full(ends, FREE)
    group = components(a, b, ends)[a]
    sizes = np.bincount(group)
    batch = (np.cumsum(sizes) // _ENDS_PER_SOLVE)[group]
    order = np.argsort(batch, kind="stable")
    for joins in np.split(order, np.flatnonzero(np.diff(batch[order])) + 1) if len(a) else []:
        members, local = np.unique([a[joins], b[joins]], return_inverse=True)
        alone = np.arange(len(members))
        rows, columns = np.r_[local[0], local[1], alone], np.r_[local[1], local[0], alone]
        # Whole numbers, since the solver can cycle on nearly equal fractions.
        weights = np.r_[gain[joins], gain[joins], np.zeros(len(alone))] * 1e6 // 1 + 1
        _, choice = min_weight_full_bipartite_matching(
            csr_array((weights, (rows.astype(np.int32), columns.astype(np.int32)))), maximize=True
        )
        mutual = (choice[choice] == alone) & (choice != alone)
        partner[members[mutual]] = members[choice[mutual]]
    while (left := np.flatnonzero((partner[a] == FREE) & (partner[b] == FREE))).size:
        best = left[mutually_best(a[left], b[left], -gain[left])]
        partner[a[best]], partner[b[best]] = b[best], a[best]
    return partner


def mutually_best(a: Indices, b: Indices, cost: Floats) -> Indices:
    """Which pairs are the cheapest that either of their members is in."""
    favourites = argmin_by_group(np.repeat(cost, 2), np.stack([a, b], axis=1).ravel()) // 2
    return np.flatnonzero(np.bincount(favourites) == 2)
