"""Line sampling: where traces cross scanlines, and the spacings between those crossings.

Everything is in ground coordinates. A scanline here is already cut to the area, so one that passes
over a hole is two, and no spacing is ever measured across a gap.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import shapely

from fracture_mapper.core.arrays import Floats, Indices, Shapes
from fracture_mapper.geometry.clipping import clip
from fracture_mapper.geometry.polylines import Polylines
from fracture_mapper.geometry.shapes import polygon_parts

SHALLOWEST_DEG = 15.0
SCANLINES = 500  # across the area, for a set's spacing
HEAVIEST = 5.0  # the most that one wide spacing may count for
_FEW_RINGS = 10
_VERTICES = 500_000  # of the lines that are searched at a time


@dataclass(frozen=True)
class Crossings:
    """In order along each scanline."""

    scanline: Indices
    line: Indices
    distance: Floats  # from the scanline's start
    sine: Floats  # of the angle between the two, at the crossing
    points: Floats


@dataclass(frozen=True)
class Spacings:
    """The gaps between neighbouring traces. Weights make up for the wide ones that did not fit."""

    ends: Floats  # (n, 2, 2)
    widths: Floats
    weights: Floats

    @property
    def mean(self) -> float:
        return float(np.average(self.widths, weights=self.weights)) if len(self.ends) else math.nan

    @property
    def median(self) -> float:
        if not len(self.ends):
            return math.nan
        return float(np.quantile(self.widths, 0.5, weights=self.weights, method="inverted_cdf"))


def parallel_lines(area: shapely.Geometry, direction: Floats, step: float) -> Shapes:
    """Lines a step apart along a unit direction, centred on the area and cut to it."""
    if area.is_empty:
        return np.empty(0, object)
    axes = _axes(direction)
    (start, low), (stop, high) = _extent(area, axes)
    count = max(round((high - low) / step), 1)
    offsets = (low + high) / 2 + (np.arange(count) - (count - 1) / 2) * step
    ends = np.stack(np.broadcast_arrays([start - step, stop + step], offsets[:, None]), axis=-1)
    lines = shapely.linestrings(ends @ axes)
    if (rings := len(shapely.get_rings(polygon_parts(area)))) > _FEW_RINGS:
        # In short steps, a long oblique line's boxes hold few of the holes that it misses.
        lines = shapely.segmentize(lines, (stop - start) / (2 * math.sqrt(rings)))
    return clip(lines, area, 1e-6 * step)[0]


def crossings(scanlines: Shapes, lines: Shapes) -> Crossings:
    """Each place where a line crosses or touches a scanline, once."""
    # In short steps, a long oblique scanline's boxes hold few of the lines that it misses.
    steps = np.clip(math.sqrt(len(lines)), 1, 300)
    # Holes cut the scanlines short, so it is their spread and not their length that counts.
    spread = np.ptp(shapely.get_coordinates(scanlines), axis=0).max() if len(scanlines) else 1
    step = max(spread, 1e-9) / steps
    paths, found = Polylines.of(shapely.segmentize(scanlines, step)), []
    parts = shapely.get_num_coordinates(lines).sum() // _VERTICES + 1
    for some in np.array_split(np.arange(len(lines)), parts):
        targets = Polylines.of(lines[some])
        here, there, sine = paths.crossings(targets)
        found.append((here, some[targets.line_at(there)], sine))
    here, line, sine = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((here, line))
    repeat = (np.diff(line[order], prepend=-1) == 0) & (
        np.diff(here[order], prepend=-np.inf) < 1e-6 * min(step, 1)
    )
    order = order[~repeat][np.argsort(here[order[~repeat]], kind="stable")]
    here, scanline = here[order], paths.line_at(here[order])
    distance = here - paths.starts[scanline]
    return Crossings(scanline, line[order], distance, sine[order], paths.point_at(here))


def terzaghi(sine: Floats) -> Floats:
    """The weight that makes up for a scanline's missing traces that run nearly along it."""
    return np.asarray(1 / np.maximum(sine, math.sin(math.radians(SHALLOWEST_DEG))))


def set_spacings(lines: Shapes, area: shapely.Geometry, direction: Floats) -> Spacings:
    """The spacings of a set whose mean lies along a unit direction, on scanlines square to it."""
    if area.is_empty or len(lines) < 2 or not np.isfinite(direction).all():
        return Spacings(np.empty((0, 2, 2)), np.empty(0), np.empty(0))
    axes = _axes(direction)
    low, high = _extent(area, axes)
    scanlines = parallel_lines(area, axes[1], (high - low)[0] / SCANLINES)
    found = crossings(scanlines, lines)
    first = np.flatnonzero((np.diff(found.scanline) == 0) & (np.diff(found.line) != 0))
    widths = found.distance[first + 1] - found.distance[first]
    ends = np.stack([found.points[first], found.points[first + 1]], axis=1)
    # A gap of width w fits along only L - w of a scanline of length L (Horvitz and Thompson).
    lengths = np.sort(shapely.length(scanlines))
    beyond = np.append(np.cumsum(lengths[::-1])[::-1], 0)
    longer = np.searchsorted(lengths, widths)
    room = (beyond[longer] - widths * (len(lengths) - longer)) / beyond[0]
    return Spacings(ends, widths, 1 / np.maximum(room, 1 / HEAVIEST))


def _axes(direction: Floats) -> Floats:
    return np.array([direction, [-direction[1], direction[0]]])


def _extent(area: shapely.Geometry, axes: Floats) -> Floats:
    points = shapely.get_coordinates(area) @ axes.T
    return np.array([points.min(axis=0), points.max(axis=0)])
