"""The two straight stretches of a trace that turns from one set into another.

The line between its ends lies in neither set, and so blurs both.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely

from fracture_mapper.core.arrays import Flags, Floats, Indices, Shapes, batches

_LEAST_TURN_DEG = 20.0  # no two sets are nearer than this
_LEAST_SHARE = 0.2  # of a trace; a shorter stretch is only the hook at its tip


@dataclass(frozen=True, eq=False)
class Bends:
    """A row for each trace, and a column for each stretch. A straight trace is all in the first."""

    turns: Floats  # degrees clockwise from the line between the trace's ends
    shares: Floats  # of its length

    @classmethod
    def of(cls, lines: Shapes, trace: Indices, count: int) -> Bends:
        """Each is cut where it strays farthest from that line, as Ramer (1972) first cuts one.

        `lines` are the pieces of `count` traces, in order along each.
        """
        turns, shares = np.zeros((count, 2)), np.tile([1.0, 0.0], (count, 1))
        vertices = np.bincount(trace, shapely.get_num_coordinates(lines), count).astype(int)
        for some in batches(vertices) if len(lines) else []:
            own = slice(*np.searchsorted(trace, [some[0], some[-1] + 1]))
            if own.stop > own.start:
                rows, angles, spans = _bent(lines[own], trace[own])
                turns[rows], shares[rows] = angles, spans / spans.sum(axis=1)[:, None]
        return cls(turns, shares)

    def take(self, which: Flags | Indices) -> Bends:
        return Bends(self.turns[which], self.shares[which])

    def stretches(self, angles: Floats, lengths: Floats) -> tuple[Floats, Floats]:
        """The direction and length of every stretch, from those of the traces."""
        real = self.shares > 0
        return (angles[:, None] + self.turns)[real], (lengths[:, None] * self.shares)[real]


def _bent(lines: Shapes, trace: Indices) -> tuple[Indices, Floats, Floats]:
    """The traces that are bent, with the turn and the span of each of their two stretches."""
    coordinates, line = shapely.get_coordinates(lines, return_index=True)
    points, owner = coordinates @ np.array([1, 1j]), trace[line]
    first = np.flatnonzero(np.diff(owner, prepend=-1))
    sizes = np.diff(first, append=len(points))
    start, chord = points[first], points[first + sizes - 1] - points[first]
    off = np.abs(((points - start.repeat(sizes)) * chord.conj().repeat(sizes)).imag)
    farthest = np.flatnonzero(off == np.maximum.reduceat(off, first).repeat(sizes))
    out = points[farthest[np.searchsorted(farthest, first)]] - start
    limbs = np.column_stack([out, chord - out])
    angles, spans = -np.angle(limbs * chord.conj()[:, None], deg=True), np.abs(limbs)
    bent = np.ptp(angles, axis=1) > _LEAST_TURN_DEG
    bent &= spans.min(axis=1) > _LEAST_SHARE * spans.sum(axis=1)
    return owner[first][bent], angles[bent], spans[bent]
