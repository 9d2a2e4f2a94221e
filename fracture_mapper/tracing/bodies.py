"""A body is a chain of linked stems: a smooth trace that still lacks its two ends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from fracture_mapper.core.arrays import Flags, Floats, Indices, ranks
from fracture_mapper.tracing.chains import FREE, Chains, both_ends, runs
from fracture_mapper.tracing.curves import NEW, STRENGTH, XY, Curves
from fracture_mapper.tracing.graph import band_widths
from fracture_mapper.tracing.overlaps import find_overlaps
from fracture_mapper.tracing.stems import Stems

# A long faint line is more often a fracture than a short strong one. In a logistic fit on KL5, the
# tunnel faces, the rock walls and the outcrops, the odds grew about as the root of the length.
_LENGTH_POWER = 0.55
_USUAL_PX = 45.0  # at which the threshold holds as it is; a line marked 0.7 then needs 10 px
_LONG_PX = 200.0  # beyond which length proves no more
_SURE = 0.9  # a higher probability proves no more either
# Enough smoothing to take out the pixels' staircase, which is up to 8% too long, and no more.
_SPACING_WIDTHS = 2 / 3
_SMOOTHING_PASSES = 3
_SHORTEST_WIDTHS = 2.0  # anything stubbier is a blot, or a bump on its host


@dataclass(frozen=True)
class Bodies:
    curves: Curves
    widths: Floats
    strengths: Floats
    shortest: Floats  # the length under which the finished trace would have no direction
    closed: Flags
    # For each end:
    attached: Flags  # it was cut from a junction or a corner
    trimmed: Flags  # the marks go on from it, but along the edge of cover or of the imagery

    @classmethod
    def loose(cls, curves: Curves, widths: Floats) -> Bodies:
        """Curves whose ends are all free."""
        closed, ends = np.zeros(len(curves), bool), np.zeros(2 * len(curves), bool)
        return cls(curves, widths, curves.mean(STRENGTH), widths, closed, ends, ends)

    @classmethod
    def none(cls) -> Bodies:
        return cls.loose(Curves(np.empty((0, 4)), np.empty(0, int)), np.empty(0))

    @classmethod
    def concatenate(cls, parts: Sequence[Bodies]) -> Bodies:
        curves, *others = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(Curves.concatenate(curves), *map(np.concatenate, others))

    @property
    def tips(self) -> Floats:
        """The place of each end."""
        return self.curves.points[np.c_[self.curves.first, self.curves.last].ravel(), XY]

    def take(self, body: Indices) -> Bodies:
        ends = both_ends(body)
        return Bodies(
            self.curves.take(body),
            self.widths[body],
            self.strengths[body],
            self.shortest[body],
            self.closed[body],
            self.attached[ends],
            self.trimmed[ends],
        )

    def without(self, hidden: Flags, false: Flags) -> Bodies:
        """The pieces that are left when some of the points are hidden, and some are false."""
        old = self.curves
        first, last = runs(old, ~hidden & ~false)
        first, last = first[last > first], last[last > first]
        counts, body = last - first + 1, np.searchsorted(old.last, first)
        curves = Curves(old.points[np.repeat(first, counts) + ranks(counts)], counts)
        uncut = np.c_[first == old.first[body], last == old.last[body]]
        beyond = np.c_[first - 1, last + 1].clip(0, len(false) - 1)
        return Bodies(
            curves,
            self.widths[body],
            curves.mean(STRENGTH),
            self.shortest[body],
            self.closed[body] & uncut.all(axis=1),
            self.attached[both_ends(body)] & uncut.ravel(),
            (false[beyond] & ~uncut).ravel(),
        )

    def joined(self, partner: Indices) -> Bodies:
        """With the ends that have partners joined to them."""
        chains = Chains.of(partner)
        curves, outer = chains.join(self.curves), chains.outer_ends
        first = outer[::2] // 2
        return Bodies(
            curves,
            self.widths[first],
            curves.mean(STRENGTH),
            self.shortest[first],
            self.closed[first],
            self.attached[outer],
            self.trimmed[outer],
        )


def bodies_of(stems: Stems, partner: Indices, even: float) -> Bodies:
    """Join the stems and smooth them, and part the traces that merely touch."""
    chains = Chains.of(partner)
    joined = chains.join(stems.curves)
    curves, source = joined.split(*find_overlaps(joined, band_widths(joined), even))
    del joined
    widths = band_widths(curves)
    end, old = chains.outer_ends[source].reshape(-1, 2), (source != NEW).reshape(-1, 2)
    attached = old & (stems.degree[end] > 1)
    widest = np.maximum(widths, (stems.node_widths[end] * attached).max(axis=1))
    smooth = [
        part.resampled(_SPACING_WIDTHS * widths[numbers]).smoothed(_SMOOTHING_PASSES)
        for numbers, part in curves.batches()
    ]
    return replace(
        Bodies.loose(Curves.concatenate(smooth), widths),
        shortest=_SHORTEST_WIDTHS * widest,
        closed=(old & (partner[end] != FREE)).all(axis=1),
        attached=attached.ravel(),
    )


def likely_real(bodies: Bodies, threshold: float) -> Flags:
    """Which bodies the probability supports."""
    lengths = np.minimum(bodies.curves.lengths + bodies.widths, _LONG_PX)
    odds = logit(np.minimum(bodies.strengths, _SURE)) + _LENGTH_POWER * np.log(lengths / _USUAL_PX)
    return np.asarray(odds >= logit(threshold))
