"""In a fine mesh of joints, each stem is so short that it is all bend, and points nowhere.

The raster still shows the joint that it is part of, running on through the junctions on both sides.
So each short stem is turned to the direction in which the probability stays highest.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fracture_mapper.core.arrays import Floats, batches, ranks
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.sampling import by_block, sample
from fracture_mapper.geometry.vectors import norm
from fracture_mapper.io.probability import CERTAIN, Probability
from fracture_mapper.tracing.curves import XY, Curves
from fracture_mapper.tracing.stems import Stems

# These were chosen on two drawn sets, 8 px apart and at 30 to 90 degrees to each other.
_ARM_PX = 22.0  # each way from the stem's middle: past the second junction
_TURNS = np.radians(np.linspace(-45, 45, 13))
_SAMPLES = 23
_UNBROKEN = 0.8  # of the stem's own probability, under which the line is no joint
_TIE = 0.02  # directions whose mean probability is about this near the best are averaged


def straightened(progress: Progress, raster: Probability, stems: Stems, side: int) -> Stems:
    """The stems, with those of fine meshes laid along their joints."""
    curves, tips = stems.curves, stems.tips.reshape(-1, 2, 2).copy()
    short = np.flatnonzero(stems.meshed)
    middles, chords = tips[short].mean(axis=1), tips[short, 1] - tips[short, 0]
    angles, means = _best_lines(progress, raster, middles, np.arctan2(*chords.T[::-1]), side)
    found = means > _UNBROKEN * stems.strengths[short]
    halves, size = (
        _directions(angles) * norm(chords)[:, None] / 2,
        (raster.grid.width, raster.grid.height),
    )
    found &= (np.abs(halves) < np.minimum(middles, size - middles)).all(axis=1)  # on the raster
    short, halves = short[found], halves[found]
    tips[short] = np.stack([middles[found] - halves, middles[found] + halves], axis=1)

    counts, points = curves.counts[short], curves.points.copy()
    rank = ranks(counts)
    share = (rank / np.repeat(counts - 1, counts))[:, None]
    start, stop = np.repeat(tips[short], counts, axis=0).transpose(1, 0, 2)
    points[np.repeat(curves.first[short], counts) + rank, XY] = start + share * (stop - start)
    return replace(stems, curves=Curves(points, curves.counts), tips=tips.reshape(-1, 2))


def _best_lines(
    progress: Progress, raster: Probability, middles: Floats, guesses: Floats, side: int
) -> tuple[Floats, Floats]:
    """The angle of the best marked line through each point, and its mean probability."""
    angles, means = guesses.astype(float), np.empty(len(middles))
    blocks = by_block(raster.grid, middles, np.full(len(middles), _ARM_PX), side)
    for window, members in progress.track(blocks, "Tracing"):
        values, valid = raster.read_bytes(window)
        whole = valid * np.uint8(CERTAIN)  # or lines would be turned away from the imagery's edge
        for batch in batches(np.full(len(members), _SAMPLES)):
            some = members[batch]
            arms = _ARM_PX * _directions(angles[some, None] + _TURNS)
            ends = middles[some, None] - arms, middles[some, None] + arms
            marked, seen = (sample(one, window, *ends, _SAMPLES).sum(-1) for one in (values, whole))
            mean = marked / np.maximum(seen, 1)
            means[some] = mean.max(axis=1)
            same_peak = np.abs(np.arange(len(_TURNS)) - mean.argmax(axis=1)[:, None]) <= 2
            weights = np.exp((mean - means[some, None]) / _TIE) * same_peak
            angles[some] += (weights * _TURNS).sum(axis=1) / weights.sum(axis=1)
    return angles, means


def _directions(angles: Floats) -> Floats:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)
