"""The 95% interval of each set's direction, spacing, mean length and P21.

The fractures in the area are taken as an independent sample of those in the rock, and the interval
is how far another such area might differ. For a mapped result it is then stretched to hold the
same interval at a lower and a higher sensitivity. benchmarks/set_intervals.py gives its coverage.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaincinv, stdtrit

from fracture_mapper.analysis.sampling.crossings import Spacings
from fracture_mapper.analysis.sets.scan import effective_size
from fracture_mapper.analysis.sets.sensitivity import Shift
from fracture_mapper.core.arrays import Floats, ratio
from fracture_mapper.core.layers import Row

_TAILS = np.array([0.025, 0.975])
_SIDES = np.array([-1, 1])
# A few gaps can look even by chance, so they are pooled with this many that are spaced at random.
_PRIOR_GAPS = 3


def direction_fields(mean: float, angles: Floats, seen: Floats, shifts: Sequence[Shift]) -> Row:
    """By the standard error of a weighted mean of doubled angles. The limits may pass 0 or 180."""
    known = np.isfinite(angles)
    if known.sum() < 2 or math.isnan(mean):
        return {}
    misses, weights = 2 * np.radians(angles[known] - mean), seen[known]
    size = max(effective_size(weights), 2)
    error = np.linalg.norm(weights * np.sin(misses)) / (weights @ np.cos(misses))
    half = math.degrees(error / 2) * math.sqrt(size / (size - 1)) * stdtrit(size - 1, _TAILS[1])
    turns = [0, *(shift.turn for shift in shifts)]
    low, high = np.clip([min(turns) - half, max(turns) + half], -90, 90)
    return {"direction_low_deg": mean + low, "direction_high_deg": mean + high}


def p21_fields(p21: float, seen: Floats, shifts: Sequence[Shift]) -> Row:
    factors = [shift.p21 for shift in shifts]
    low, high = p21 * _count_limits(effective_size(seen)) * _span(factors)
    moves = (
        {"p21_least": p21 * min(1, *factors), "p21_most": p21 * max(1, *factors)} if shifts else {}
    )
    return {"p21_low": low, "p21_high": high, **moves}


def length_fields(mean: float, seen: Floats, ends: Floats, shifts: Sequence[Shift]) -> Row:
    """Mauldon's mean is a ratio of two sums, whose error follows from each fracture's residual."""
    if len(seen) < 2 or not ends.any():
        return {}
    freedom = len(seen) - 1
    error = np.linalg.norm(seen / seen.sum() - ends / ends.sum()) * math.sqrt(len(seen) / freedom)
    # Length is skewed, so the few longest fractures decide how well its scatter is known.
    limits = np.exp(_SIDES * error * stdtrit(max(effective_size(seen) - 1, 1), _TAILS[1]))
    low, high = mean * limits * _span([shift.mean_length for shift in shifts])
    return {"mean_length_low_m": low, "mean_length_high_m": high}


def spacing_fields(gaps: Spacings, seen: Floats, shifts: Sequence[Shift]) -> Row:
    """Spacing is the inverse of a count, which varies less where the gaps are even (Cox 1962)."""
    if not gaps.mean > 0:
        return {}
    size = effective_size(seen)
    scatter = np.average((gaps.widths / gaps.mean - 1) ** 2, weights=gaps.weights)
    scatter = ((size - 1) * scatter + _PRIOR_GAPS) / (size - 1 + _PRIOR_GAPS)
    counts = _count_limits(size / scatter) * _span([shift.p21 for shift in shifts])
    high, low = ratio(gaps.mean, counts).tolist()
    return {"spacing_low_m": low, "spacing_high_m": high}


def _count_limits(count: float) -> Floats:
    """Garwood's limits for a Poisson count, as factors."""
    return np.asarray(gammaincinv([count, count + 1], _TAILS) / count)


def _span(factors: Sequence[float]) -> Floats:
    return np.array([min([1.0, *factors]), max([1.0, *factors])])
