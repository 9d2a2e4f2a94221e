"""Finding sets among trace directions, which are axial: 0 and 180 degrees are the same.

The densest range of directions is a set if chance would seldom make it. Its traces are then put
aside and the rest are tested in the same way, as Zhang, Assuncao and Kulldorff (2010) do, so that a
dominant set does not hide a lesser one. benchmarks/set_finding.py shows how often that errs.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from fracture_mapper.analysis.sets.bends import Bends
from fracture_mapper.analysis.sets.borders import SET_SPREADS, Peak, label_bins
from fracture_mapper.analysis.sets.scan import (
    BIN_DEG,
    BINS,
    MIDDLES,
    Window,
    bins_of,
    densest_window,
    effective_size,
)
from fracture_mapper.core.arrays import Flags, Floats, Indices, sums
from fracture_mapper.geometry.frame import axial


class _Levels(NamedTuple):
    """Of significance."""

    first: float  # for any set at all, which keeps isotropic rock free of them
    further: float  # for another, once the rock is known to have one
    possible: float  # for one that is only mentioned


MOST_SETS = 10
SURE = 0.01
# A missed set flatters the rock, and few traces would often miss one at SURE. They are counted by
# their effective size, so that tracing more scraps does not raise the bar.
FEW_TRACES, _AMONG_FEW, _AMONG_MANY = 50, _Levels(0.05, 0.1, 0.2), _Levels(SURE, SURE, 0.1)
# Lesser sets that each hold this share of the length are missed in a third of samples as small as
# KL5. Up to two are allowed for, each of at least so many traces.
_MISSED_SHARE, _MOST_MISSED, _MISSED_TRACES = 0.2, 2, 5
CONCEIVABLE = 0.3  # the search goes on past such a cluster, since a later one may vouch for it
# In a larger sample every slight unevenness is significant, though it is of no use to an engineer.
LARGEST_SAMPLE = 1000
LONGEST_WEIGHT = 0.9  # a quantile of length; a few long traces would otherwise drown the rest
MASTER_LENGTHS = 3.0  # times that length; a longer trace has lost most of its weight
# What makes one set, as geologists draw them on KL5 and Pontrelli:
REACH_DEG = 20.0  # no two sets are nearer than this
REACH_WINDOWS = 1.3  # a broad set reaches this far beyond its window, to take in its tails
# An unsure or a minor cluster this near a set, with no valley between, is part of it.
SHOULDER_DEG, MINOR_SHARE = 30.0, 0.1
FARTHEST_DEG = 45.0  # that a shoulder stretches a set
VALLEY = 0.5  # of the density of its lower side
LEAST_SET_SHARE = 0.03  # of the length
_VALLEY_SAMPLE = 100  # Schwarz's rule is too lenient with fewer traces
_ONE_SIDED = 1.645  # standard errors, at 5%
MOST_RANDOM_SHARE = 0.4  # beyond which a count that the user asks for is met by k-means


@dataclass(frozen=True)
class FoundSets:
    labels: Indices  # 0 for a random trace, and the same number for those of one set
    chances: tuple[float, ...] = ()  # for labels 1, 2...: that random directions would make it
    possible: tuple[float, ...] = ()  # the directions of further sets that just fell short


def mean_and_spread(angles: Floats, weights: Floats) -> tuple[float, float]:
    """The weighted axial mean and circular standard deviation, or NaN if they cancel out."""
    known = np.isfinite(angles)
    total = np.sum(weights[known] * np.exp(2j * np.radians(angles[known])))
    if abs(total) <= 1e-9 * weights[known].sum():
        return math.nan, math.nan
    resultant = min(abs(total) / weights[known].sum(), 1.0)
    spread = math.degrees(math.sqrt(2 * math.log(1 / resultant))) / 2
    return float(axial(np.degrees(np.angle(total)) / 2)), spread


def separation(first: Floats | float, second: Floats | float) -> Floats:
    """The acute angle between axial directions."""
    return np.asarray(np.abs((np.subtract(first, second) + 90) % 180 - 90))


def find_sets(
    angles: Floats, lengths: Floats, count: int | None = None, bends: Bends | None = None
) -> FoundSets:
    """The sets that the directions show, or else the best `count` sets.

    A few master joints are lost among many cracks, so the long random traces are tested alone too.
    """
    found = _scanned(angles, lengths, count, bends)
    if count or not len(angles):
        return found
    long = lengths > MASTER_LENGTHS * np.quantile(lengths, LONGEST_WEIGHT)
    left = np.flatnonzero(long & (found.labels == 0))
    masters, labels, chances = find_sets(angles[left], lengths[left]), found.labels, found.chances
    for label, chance in enumerate(masters.chances, 1):
        own = left[masters.labels == label]
        if chance <= SURE and lengths[own].sum() >= LEAST_SET_SHARE * lengths.sum():
            chances += (chance,)
            labels[own] = len(chances)
    return FoundSets(labels, chances, found.possible)


def may_be_two(angles: Floats, lengths: Floats) -> bool:
    """Whether a set is very broad, or has the flat top of two that overlap.

    Two like bells, each d from the middle, have a fourth cumulant of -2 d^4.
    """
    mean, spread = mean_and_spread(angles, lengths)
    if not REACH_DEG / 2 < spread <= REACH_DEG:
        return spread > REACH_DEG
    offsets = (angles - mean + 90) % 180 - 90
    variance = offsets.var()
    cumulant = np.mean((offsets - offsets.mean()) ** 4) - 3 * variance**2
    chance_error = math.sqrt(24 / len(angles)) * variance**2  # for a single bell
    return bool(-cumulant > max(_ONE_SIDED * chance_error, 2 * (REACH_DEG / 2) ** 4))


def room_for_sets(labels: Indices, lengths: Floats) -> int:
    """How many sets the random traces could hide, if they are too few to show them."""
    if labels.all() or not labels.any():
        return 0
    weights = np.minimum(lengths, np.quantile(lengths, LONGEST_WEIGHT))[labels == 0]
    share = lengths[labels == 0].sum() / lengths.sum()
    room = min(int(share / _MISSED_SHARE), len(weights) // _MISSED_TRACES, _MOST_MISSED)
    return room if effective_size(weights) < FEW_TRACES else 0


class _Sample(NamedTuple):
    bins: Indices
    weights: Floats

    @classmethod
    def of(cls, angles: Floats, lengths: Floats, longest: float) -> _Sample:
        return cls(bins_of(angles), np.minimum(lengths, longest))

    def within(self, bins: Flags) -> _Sample:
        return _Sample(self.bins[bins[self.bins]], self.weights[bins[self.bins]])

    def levels(self) -> _Levels:
        is_few = len(self.bins) < FEW_TRACES or effective_size(self.weights) < FEW_TRACES
        return _AMONG_FEW if is_few else _AMONG_MANY


def _scanned(angles: Floats, lengths: Floats, count: int | None, bends: Bends | None) -> FoundSets:
    if not len(angles):
        return FoundSets(np.zeros(0, np.intp))
    longest = float(np.quantile(lengths, LONGEST_WEIGHT))
    bins, weights = traces = _Sample.of(angles, lengths, longest)
    stretches = _Sample.of(*bends.stretches(angles, lengths), longest) if bends else traces
    shares = np.bincount(bins, lengths, BINS) / lengths.sum()
    clusters = _peaks(traces, stretches, shares, count)
    peaks, near_misses = (clusters, []) if count else _judged(clusters, traces)
    possible = tuple(cluster.mean for cluster in near_misses)
    size = min(effective_size(weights), LARGEST_SAMPLE)
    labels = label_bins(peaks, size * np.bincount(bins, weights, BINS) / weights.sum())[bins]
    labels[np.bincount(labels)[labels] < 2] = 0  # one trace is not a set
    if count is None:
        return FoundSets(labels, tuple(peak.chance for peak in peaks), possible)
    made = np.count_nonzero(np.unique(labels))
    if made == count and lengths[labels == 0].sum() < MOST_RANDOM_SHARE * lengths.sum():
        return FoundSets(labels)
    return FoundSets(_k_means(angles, shares, count))


def _peaks(traces: _Sample, stretches: _Sample, shares: Floats, count: int | None) -> list[Peak]:
    """Every cluster that may be a set, from the plainest down."""
    bins, weights = traces
    worth, mass = min(LARGEST_SAMPLE / len(bins), 1), sums(bins, weights, MIDDLES)
    peaks: list[Peak] = []
    free = np.ones(BINS, bool)
    while len(peaks) < (count or MOST_SETS) and shares[free].sum() >= LEAST_SET_SHARE:
        window = densest_window(*traces.within(free), free, worth)
        if window is None or (window.chance > CONCEIVABLE and not count):
            break
        if peaks and window.chance > SURE and len(stretches.bins) > len(bins):
            window = _judged_again(window, densest_window(*stretches.within(free), free, worth))
        inside = weights[np.isin(bins, window.bins)]
        counts = mass * worth * inside.sum() / (inside**2).sum()  # as so many equal traces
        for part in _parted(window.bins, counts):
            core = np.isin(np.arange(BINS), part)
            peak = Peak(_shape(part, mass)[0], core, _reach(part, mass), window.chance)
            if host := next((other for other in peaks if _is_shoulder(peak, other, counts)), None):
                core &= separation(MIDDLES, host.mean) <= FARTHEST_DEG
                wider = replace(host, core=host.core | core, reach=host.reach | core)
                peaks[peaks.index(host)] = wider
            elif shares[peak.reach & free].sum() >= LEAST_SET_SHARE:
                peaks.append(peak)
                free &= ~peak.reach
        free[window.bins] = False
    return peaks


def _judged_again(window: Window, of_stretches: Window | None) -> Window:
    """A doubtful cluster takes the chance of the straight stretches, if that is smaller.

    They only judge what whole traces propose, or the two limbs of curved joints would be two sets.
    Nor may they overrule it: on KB7 the limbs of the main set would drown the third.
    """
    if of_stretches and np.isin(of_stretches.bins, window.bins).mean() >= 0.5:
        return replace(window, chance=min(window.chance, of_stretches.chance))
    return window


def _judged(peaks: list[Peak], traces: _Sample) -> tuple[list[Peak], list[Peak]]:
    """The sets and the near misses. Each cluster that passes vouches for the plainer ones."""
    free, sets, possible = np.ones(BINS, bool), 0, 0
    for number, peak in enumerate(peaks, 1):
        levels = traces.within(free).levels()
        if peak.chance <= (levels.further if sets else levels.first if number == 1 else 0):
            sets = number
        if peak.chance <= levels.possible:
            possible = number
        free &= ~peak.reach
    return peaks[:sets], peaks[sets:possible]


def _shape(bins: Indices | Flags, mass: Floats) -> tuple[float, float]:
    return mean_and_spread(MIDDLES[bins], mass[bins])


def _reach(window: Indices, mass: Floats) -> Flags:
    middle = MIDDLES[window[0]] + (len(window) - 1) * BIN_DEG / 2
    broad = separation(MIDDLES, middle) <= REACH_WINDOWS * len(window) * BIN_DEG / 2
    return np.asarray(broad | (separation(MIDDLES, _shape(window, mass)[0]) <= REACH_DEG))


def _parted(window: Indices, counts: Floats) -> list[Indices]:
    """A window as its peaks, cut at each valley that is worth its two edges by Schwarz's rule."""
    if len(window) * BIN_DEG <= REACH_DEG:
        return [window]
    running = np.append(0, np.cumsum(counts[window]))
    moments = np.append(0, np.cumsum(counts[window] * np.arange(len(window)) * BIN_DEG))
    start, stop = np.triu_indices(len(window), 1)
    sides = np.array([running[start], running[-1] - running[stop]])
    widths = np.array([np.maximum(start, 1), len(window) - stop])
    means = np.array([moments[start], moments[-1] - moments[stop]]) / np.maximum(sides, 1e-9)
    floor, span = np.maximum(running[stop] - running[start], 0), stop - start
    even = (sides + floor) / (widths + span)
    gains = (rel_entr(sides, even * widths) + rel_entr(floor, even * span)).min(axis=0)
    deep = (floor / span < VALLEY * sides / widths).all(axis=0)
    gains[~deep | (means[1] - means[0] < REACH_DEG)] = 0
    best = gains.argmax()
    if gains[best] <= math.log(max(running[-1], _VALLEY_SAMPLE)):
        return [window]
    left, right = window[: start[best]], window[stop[best] :]
    return _parted(left, counts) + _parted(right, counts)


def _is_shoulder(peak: Peak, host: Peak, counts: Floats) -> bool:
    mean, spread = _shape(host.reach, counts)
    major = peak.chance <= SURE and counts[peak.core].sum() >= MINOR_SHARE * counts[host.core].sum()
    limit = max(SET_SPREADS * spread, REACH_DEG if major else SHOULDER_DEG)
    if separation(peak.mean, mean) >= limit:
        return False
    around = np.roll(np.arange(BINS), -int(separation(MIDDLES, mean).argmax()))
    first, last = np.flatnonzero((host.core | peak.core)[around])[[0, -1]]
    return len(_parted(around[first : last + 1], counts)) == 1


def _k_means(angles: Floats, histogram: Floats, count: int) -> Indices:
    """The best split into this many sets, with no random class, for data that do not show them."""
    doubled = histogram * np.exp(2j * np.radians(MIDDLES))
    cumulative = np.cumsum(histogram)
    splits = []
    for offset in np.arange(0.05, 1, 0.1):
        means = MIDDLES[np.searchsorted(cumulative, (np.arange(count) + offset) / count)]
        for _ in range(30):
            nearest = separation(MIDDLES, means[:, None]).argmin(axis=0)
            sums = (nearest == np.arange(count)[:, None]) @ doubled
            means = np.degrees(np.angle(sums)) / 2
        splits.append((np.abs(sums).sum(), means))
    means = max(splits, key=lambda split: split[0])[1]
    return np.asarray(separation(angles, means[:, None]).argmin(axis=0) + 1)
