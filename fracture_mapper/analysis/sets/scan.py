"""Which range of directions holds more trace length than chance would put there.

This is Kulldorff's (1997) scan statistic on the half circle. A window of every width is tried at
every direction, and the best is compared with the best that the same traces give when they are
turned at random. The chance is therefore right for any number of traces and any lengths.

There are three departures. A narrow window pays for the many places that it could lie in, or chance
clumps would outscore real, broad sets. For the first set the best few windows are judged together
as well, because evenly spaced sets hide each other. And for a further set, which scraps would
drown, traces are also weighted by the inverse variance of their direction: their length squared.
The best of these tries is compared with the best in each shuffle, so trying several costs no error.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from fracture_mapper.core.arrays import Flags, Floats, Indices, spread

BIN_DEG = 0.5
BINS = round(180 / BIN_DEG)
MIDDLES = (np.arange(BINS) + 0.5) * BIN_DEG
HANDFUL = 20  # traces
_SHUFFLES = 499
_TAKEN = -2.0  # as a bin's share, it puts any window over that bin out of the running


@dataclass(frozen=True)
class _Search:
    """These decide which sets are easiest to find, never how often chance passes for one."""

    widths_deg: tuple[int, ...]
    narrowness: float  # what a window pays, times the logarithm of the places that it could lie in
    together: int  # windows


# Each width is about a third more than the last. The first set is sought among broad windows, a
# further one may be narrow, and a handful of traces only shows a set by being nearly parallel.
_BROAD = _Search((10, 14, 19, 25, 32, 40, 50), 1.5, 3)
_FURTHER = _Search(_BROAD.widths_deg, 0.5, 1)
_TIGHT = _Search((1, 2, 3, 5, 7, 10, 14, 19), 0.5, 4)


@dataclass(frozen=True)
class Window:
    bins: Indices  # in clockwise order
    chance: float  # that traces in random directions would cluster as much


def bins_of(angles: Floats) -> Indices:
    # Lines drawn at whole degrees lie on the bins' edges, where rounding would part them.
    return np.asarray(np.floor(np.round(angles / BIN_DEG, 3)), np.intp) % BINS


def effective_size(weights: Floats) -> float:
    """Kish's: so many equal fractures would vary as much in total."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def densest_window(bins: Indices, weights: Floats, free: Flags, worth: float) -> Window | None:
    """The best window in the `free` bins, for traces there that each count as `worth` of one."""
    count = round(len(bins) * worth)
    if count < 2:
        return None
    places = np.random.default_rng(0).choice(np.flatnonzero(free), (_SHUFFLES, count))
    searches = [(weights, _BROAD)] if free.all() else [(weights, _FURTHER), (weights**2, _FURTHER)]
    if len(bins) <= HANDFUL:  # the two or three longest would have all the say, so count them too
        searches.append((np.ones(len(bins)), _TIGHT))
    tries = (_ranked(bins, each, free, places, search) for each, search in searches)
    ranks, windows = zip(*tries, strict=True)
    window, best = windows[np.argmin(ranks, axis=0)[0]], np.min(ranks, axis=0)
    return Window(window, float(np.mean(best <= best[0]))) if len(window) else None


def _ranked(
    bins: Indices, weights: Floats, free: Flags, places: Indices, search: _Search
) -> tuple[Indices, Indices]:
    """The rank of the real traces and then of each shuffle, and the real traces' best window."""
    sample = np.quantile(weights, np.linspace(0, 1, places.shape[1]))
    cells = (places + BINS * np.arange(_SHUFFLES)[:, None]).ravel()
    shuffled = np.bincount(cells, np.tile(sample, _SHUFFLES), _SHUFFLES * BINS)
    shares = np.vstack([np.bincount(bins, weights, BINS), shuffled.reshape(-1, BINS)])
    shares = np.where(free, shares / shares.sum(axis=1, keepdims=True), _TAKEN)
    size = effective_size(sample)
    taken = [_take_best(shares, size, search) for _ in range(search.together)]
    scores, windows = zip(*taken, strict=True)
    totals = -np.round(np.cumsum(np.maximum(scores, -search.narrowness * np.log(BINS)), axis=0), 6)
    ranks = np.min([np.searchsorted(np.sort(each), each, "right") for each in totals], axis=0)
    return ranks, windows[0] if np.isfinite(scores[0][0]) else windows[0][:0]


def _take_best(shares: Floats, size: float, search: _Search) -> tuple[Floats, Indices]:
    """Each row's best score, and the first row's window. The windows are then marked as taken."""
    rows, free = np.arange(len(shares)), shares >= 0
    widths = (np.array(search.widths_deg) / BIN_DEG).astype(int)
    left, room = np.maximum(shares, 0).sum(axis=1) + 1e-12, np.maximum(free.sum(axis=1), 1)
    around = np.hstack([np.zeros_like(shares[:, :1]), shares, shares[:, : widths[-1]]])
    running = np.cumsum(around, axis=1)
    starts = np.array([(running[:, w : w + BINS] - running[:, :BINS]).argmax(1) for w in widths])
    held = np.clip((running[rows, starts + widths[:, None]] - running[rows, starts]) / left, 0, 1)
    due = np.minimum(widths[:, None] / room, 1)
    gain = size * left * (rel_entr(held, due) + rel_entr(1 - held, np.maximum(1 - due, 1e-9)))
    scores = np.where(held > due, gain + search.narrowness * np.log(due), -np.inf)
    best = scores.argmax(axis=0)
    start, width = starts[best, rows], widths[best]
    row, step = spread(width)
    shares[row, (start[row] + step) % BINS] = _TAKEN
    return scores[best, rows], (start[0] + np.arange(width[0])) % BINS
