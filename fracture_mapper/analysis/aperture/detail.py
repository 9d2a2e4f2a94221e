"""The size of a pixel of real detail beside each trace.

An orthophoto is a mosaic of photos taken from different distances, and is often exported finer
than any of them resolved. So its detail is judged from place to place, by two signs:

- The rock's grain fades out below some wavelength. But smooth rock has no grain to lose, and a
  noisy camera adds some of its own.
- The walls of slots are blurred. But weathered lips are soft in the sharpest photo, so the slots
  around a trace only set bounds on what the grain says.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from fracture_mapper.analysis.aperture.greys import Level
from fracture_mapper.analysis.aperture.slot_readings import Search, SlotReadings
from fracture_mapper.analysis.aperture.stations import Stations, among_nearest, squares_under
from fracture_mapper.core.arrays import Floats, Indices, quantiles
from fracture_mapper.core.progress import Progress
from fracture_mapper.core.threads import in_threads
from fracture_mapper.geometry.sampling import by_block

_SQUARE = 96  # px
_RINGS = np.arange(5, _SQUARE // 2 + 1)  # waves across a square; joints swamp longer ones
_WAVES = np.round(np.hypot(fft.fftfreq(_SQUARE)[:, None], fft.rfftfreq(_SQUARE)) * _SQUARE)
_IN_RINGS = [np.flatnonzero(ring == _WAVES) for ring in _RINGS]
_AT_ONCE = 100  # squares
_ROUNDING = 1 / 12  # the variance that whole grey levels add
_BLANK = 1.0  # grey levels: a square with less contrast at every wavelength says nothing
# Grain has faded at this share of its contrast at wavelengths up to this many times as long.
_FADED, _LONGER = 0.4, 2.5
# There a wave spans this many pixels of real detail, on granite enlarged two to four times.
_PIXELS_IN_A_WAVE = 1.7
_NEAR_SQUARES, _NEAR_TRACES, _SHARPEST = 3, 9, 0.25
# In pixels of real detail: the blur of a crisp photo, and the most that can be taken out.
_CRISP_BLUR, _MOST_BLUR = 0.54, 1.6
_WIDEST_TELLING = 20.0  # px: a wider slot is sampled too coarsely to show its blur
_ALIKE = 1.25  # sizes within this factor are within the method's scatter
_COARSEST = 8.0


def detail_sizes(
    progress: Progress, search: Search, readings: SlotReadings, finest: float
) -> Floats:
    """For each trace, in the image's pixels. It is known to be no less than `finest`."""
    level, side, stations, blur = search.level, search.side, readings.stations, readings.blur
    count, sizes = len(blur), np.full(len(blur), float(finest))
    if not len(stations):
        return sizes
    traces, first, counts = np.unique(stations.trace, return_index=True, return_counts=True)
    places = stations.middles[first + counts // 2]
    narrow = readings.width < _WIDEST_TELLING * finest
    blur = np.where(narrow, blur, np.nan)[traces]
    most = among_nearest(blur, places, _NEAR_TRACES, 0.5) / _CRISP_BLUR
    least = among_nearest(blur, places, _NEAR_TRACES, _SHARPEST) / _MOST_BLUR
    if (most < _ALIKE * finest).all():
        return sizes
    grain = quantiles(_grain_sizes(progress, level, stations, side), stations.trace, count, 0.5)
    found = np.fmax(np.fmin(grain[traces], most), least).clip(1, _COARSEST)
    # An evenly blurred image has one resolution, and a sharp one has its pixels'. Less than half a
    # pixel is scatter, which would only make narrow slots come and go.
    usual = np.median(found)
    found[np.abs(np.log(found / usual)) < np.log(_ALIKE)] = usual
    sizes[traces] = np.where(found < _ALIKE * finest, finest, np.round(2 * found) / 2)
    return sizes


def _grain_sizes(progress: Progress, level: Level, stations: Stations, side: int) -> Floats:
    """At each station, the pixel that would just hold the rock's grain."""
    if min(level.grid.width, level.grid.height) < _SQUARE:
        return np.ones(len(stations))
    corners, square = squares_under(stations.middles, level.grid, _SQUARE)
    contrasts, middles = np.empty((len(corners), len(_RINGS)), np.float32), corners + _SQUARE / 2
    blocks = by_block(level.grid, middles, np.full(len(corners), _SQUARE / 2), side)

    def calls() -> Iterator[tuple[Indices, Floats]]:
        for window, members in progress.track(blocks, "Judging the resolution"):
            squares = sliding_window_view(level.grey(window), (_SQUARE, _SQUARE))
            for some in np.array_split(members, len(members) // _AT_ONCE + 1):
                columns, rows = (corners[some] - (window.col_off, window.row_off)).T
                yield some, squares[rows, columns]

    for some, found in in_threads(lambda some, squares: (some, _contrasts(squares)), calls()):
        contrasts[some] = found
    sizes = _fading(contrasts)
    return np.nan_to_num(among_nearest(sizes, middles, _NEAR_SQUARES, 0.5), nan=1)[square]


def _contrasts(squares: Floats) -> Floats:
    """Of each square at each of the rings, in grey levels to an octave of wavelengths.

    A joint fills one direction only, so it counts little in the median around a ring.
    """
    taper = np.outer(*[np.blackman(_SQUARE).astype(np.float32)] * 2)
    centred = squares - squares.mean(axis=(1, 2), keepdims=True)
    waves = fft.rfft2(centred * (taper / np.linalg.norm(taper))).reshape(len(squares), -1)
    power = waves.real**2 + waves.imag**2
    medians = np.transpose([_median(power.take(ring, axis=1)) for ring in _IN_RINGS])
    variance = np.maximum(medians / np.log(2) - _ROUNDING, 1e-3)  # the median is ln 2 of the mean
    return np.asarray(np.sqrt(variance * 2 * np.pi * np.log(2)) * _RINGS / _SQUARE)


def _median(rows: Floats) -> Floats:
    """Of each row. For such short ones, np.median takes several times as long."""
    count = rows.shape[1]
    return np.asarray(np.sort(rows)[:, [(count - 1) // 2, count // 2]].mean(axis=1))


def _fading(contrasts: Floats) -> Floats:
    """The pixel size at which each square's grain fades: 1 if it never does, NaN if it has none."""
    logs = ndimage.uniform_filter1d(np.log(np.nan_to_num(contrasts, nan=1e-3)), 5, axis=1)
    longer = [logs[:, (ring >= _RINGS) & (ring / _LONGER <= _RINGS)].max(axis=1) for ring in _RINGS]
    above = logs - np.transpose(longer) - np.log(_FADED)
    rows, first = np.arange(len(logs)), (above < 0).argmax(axis=1)
    before, after = above[rows, first - 1], above[rows, first]
    ring = _RINGS[first] + np.where(first > 0, after / np.maximum(before - after, 1e-6), 0)
    sizes = np.where(first > 0, _SQUARE / ring / _PIXELS_IN_A_WAVE, 1)
    return np.where(logs.max(axis=1) > np.log(_BLANK), sizes, np.nan)
