"""The sunlight in an image, judged from the rock around its traces.

A low sun leaves broad dark patches, but so do lichen and damp. They are taken for shadows if two
signs show light from one side: the patches are brighter-rimmed at one end than at the other,
and the lit rock between them is shaded more one way than across. The constants were set on drawn
relief in sun and cloud, and on photos of six sites.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.windows import Window

from fracture_mapper.analysis.aperture.greys import Level
from fracture_mapper.analysis.aperture.stations import STATION_PX, squares_under
from fracture_mapper.core.arrays import Flags, Floats, quantiles, sums
from fracture_mapper.core.progress import Progress
from fracture_mapper.core.threads import in_threads
from fracture_mapper.geometry.vectors import norm, unit

_SQUARE, _SQUARES = 512, 16  # their side in px, and the most that are looked at
_LIT_SHARE = 0.15  # of a square; if less of it is in the sun, it is taken to lie in shade
_DARK = 0.6  # of the lit rock's brightness
_NARROWEST = 5  # px
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (_NARROWEST, _NARROWEST))
_LONGEST = 10.0  # widths: a longer patch may be a joint that nobody has traced
_MOST_TRACED = 0.3  # of a patch; with more it is the traced band itself
_LEAST_SHADED = 0.02  # of the ground
# Pixels from a shadow's edge to its rim. A boulder is dim beside its shadow and bright farther on,
# and under a very low sun the two cancel at the near rim. The far one counts only if it is clear.
_NEAR_RIM, _FAR_RIM = 2, 7
_AROUND = 16  # px from a shadow, in which the relief that casts it is looked for
_STRETCH = 16  # px of rim that count as one piece of evidence
# How one-sided the rims are, from 0 to 1: to show a sun, and to show its direction as well.
_LEAST_LEAN, _CLEAR_LEAN, _LEAST_SIGMAS = 0.1, 0.2, 3.5
# How much the lit rock's changes favour one direction, from 0 to 1. Parmelan's close fissures alone
# give up to 0.11, and drawn relief under a low sun nearly always 0.13 or more.
_LEAST_SHADING = 0.12
_CLEAR_DAY = 0.2  # an open shadow's brightness under a clear sky, as at Granite Dells
_PLAIN = 0.01  # of its brightness in a pixel: rock that changes less shows nothing


@dataclass(frozen=True)
class Sun:
    lit: float  # the grey level of rock in the sun
    shade: float  # that of rock in an open shadow, as a share of it
    axis: Floats | None  # a unit step in columns and rows, towards it or away; None if unsure


@dataclass(frozen=True)
class _Square:
    grey: Floats  # in which lit rock is 1, and the traced bands are NaN
    ground: int  # pixels of imagery
    dark: Flags
    shadows: Flags  # the broad patches of that
    shades: Floats  # the brightness inside them


def find_sun(progress: Progress, level: Level, places: Floats, widths: Floats) -> Sun | None:
    """None if nothing casts shadows, as on an overcast day or under a high sun.

    The places and widths are those of the traces' dark bands, in the image's own pixels. The bands
    are what is in question, so they are no evidence.
    """
    grid, places, widths = level.grid, places / level.factor, widths / level.factor
    corners = squares_under(places, grid, _SQUARE)[0]
    chosen = corners[np.random.default_rng(0).permutation(len(corners))[:_SQUARES]]
    greys = [
        level.grey(grid.grown(Window(*corner, _SQUARE, _SQUARE), 0))
        for corner in progress.track(chosen.tolist(), "Judging the light")
    ]
    levels = [_lit_level(grey) for grey in greys]
    lit = float(np.quantile(levels, 0.75))
    calls = (
        (grey / np.float32(bright), _traced(grey.shape, places - corner, widths))
        for corner, grey, bright in zip(chosen, greys, levels, strict=True)
        if bright > _DARK * lit
    )
    squares = list(in_threads(_square, calls))
    shaded = [one for one in squares if one.shadows.any()]
    area = sum(np.count_nonzero(one.shadows) for one in shaded)
    if area <= _LEAST_SHADED * sum(one.ground for one in squares):
        return None
    lean, axis = _lean(shaded, _NEAR_RIM)
    if lean < _CLEAR_LEAN:
        far = _lean(shaded, _FAR_RIM)
        lean, axis = far if far[0] > _CLEAR_LEAN else (lean, axis)
    favoured, changes = np.sum(list(in_threads(_shading, zip(shaded))), axis=0)
    shading = abs(favoured) / max(changes.real, _PLAIN)
    shades = np.concatenate([one.shades for one in shaded])
    if np.hypot(lean / _LEAST_LEAN, shading / _LEAST_SHADING) < 1 or not len(shades):
        return None
    # Gullies are darker than open shadows, and slopes that the sun grazes are paler.
    shade = float(np.clip(_CLEAR_DAY, *np.quantile(shades, [0.1, 0.5])))
    return Sun(lit, shade, axis)


def _lit_level(grey: Floats) -> float:
    """The usual brightness of the rock that is not in shadow; 0 with no imagery."""
    values = grey[::4, ::4][np.isfinite(grey[::4, ::4])]
    if not len(values):
        return 0.0
    return float(np.median(values[values >= _DARK * np.quantile(values, 1 - _LIT_SHARE)]))


def _traced(shape: tuple[int, ...], places: Floats, widths: Floats) -> Flags:
    """The pixels of a square that the bands may cover."""
    mask, radii = np.zeros(shape, np.uint8), np.hypot(0.75 * widths + 1, STATION_PX / 2)
    near = np.abs(places - _SQUARE / 2).max(axis=1) < _SQUARE / 2 + radii
    for x, y, radius in np.column_stack([places, radii])[near].round().astype(int).tolist():
        cv2.circle(mask, (x, y), radius, 1, cv2.FILLED)
    return mask > 0


def _square(grey: Floats, traced: Flags) -> _Square:
    grey = np.asarray(cv2.GaussianBlur(grey, (5, 5), 0.7))
    dark = (grey < _DARK).astype(np.uint8)
    broad = cv2.morphologyEx(dark, cv2.MORPH_OPEN, _DISC)
    count, labels = cv2.connectedComponents(broad)
    patches, inside = np.asarray(labels, np.int32), broad > 0
    depths = np.asarray(cv2.distanceTransform(broad, cv2.DIST_L2, 3), np.float32)
    patch, depth = patches[inside], depths[inside]
    width = 2 * quantiles(depth, patch, count, 1.0)
    area = sums(patch, None, width)
    kept = (area < _LONGEST * width**2) & (sums(patch, traced[inside], width) < _MOST_TRACED * area)
    shadows, ground = kept.take(patches), int(np.count_nonzero(np.isfinite(grey)))
    # The half light at their edges would make shadows seem paler than they are.
    shades = grey[inside][kept[patch] & (depth > _NARROWEST / 2)]
    grey[traced] = np.nan
    return _Square(grey, ground, dark > 0, shadows, shades)


def _lean(squares: list[_Square], rim: int) -> tuple[float, Floats | None]:
    """How one-sided the rims are, and which way if that is clear.

    Only what chance could not give counts, or a lean that just passed would settle it alone.
    """
    leans = np.concatenate(list(in_threads(_leans, ((square, rim) for square in squares))))
    total, bound = leans[:, :2].sum(axis=0), leans[:, 2].sum()
    beyond = norm(total) ** 2 - _LEAST_SIGMAS**2 * np.square(leans[:, :2]).sum() / 2
    if beyond <= 0:
        return 0.0, None
    return beyond**0.5 / bound, unit(total) if norm(total) > _CLEAR_LEAN * bound else None


def _leans(square: _Square, away: int) -> Floats:
    """For each stretch of the shadows' rims, a vector to their brighter end, and its bound."""
    mask = square.shadows.astype(np.uint8)
    rims = np.flatnonzero(cv2.dilate(mask, np.ones((3, 3), np.uint8)) > mask)
    row, column = np.divmod(rims, mask.shape[1])
    slopes = _slopes(np.asarray(cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 2), np.float32))
    outward = -unit(np.column_stack([slope[row, column] for slope in slopes]))
    x, y = (np.column_stack([column, row]) + away * (outward + 1)).round().astype(int).T
    rim = np.pad(square.grey, away, constant_values=np.nan)[y, x]
    good = rim > _DARK
    if not good.any():
        return np.empty((0, 3))
    excess = rim[good] - rim[good].mean()
    keys = row[good] // _STRETCH * _SQUARE + column[good] // _STRETCH
    stretch = np.unique(keys, return_inverse=True)[1]
    parts = *(excess * outward[good].T), np.abs(excess)
    return np.column_stack([np.bincount(stretch, part) for part in parts])


def _shading(square: _Square) -> tuple[complex, float]:
    """The sum of the changes in lit rock by the shadows, their angles doubled, and its bound."""
    near = cv2.dilate(square.shadows.view(np.uint8), np.ones((2 * _AROUND + 1,) * 2, np.uint8))
    in_sun = near > cv2.dilate(square.dark.view(np.uint8), _DISC)
    lit = np.where(in_sun, square.grey, np.float32(np.nan))
    right, down = (slope[::2, ::2] for slope in _slopes(lit))
    changes = (right + 1j * down)[np.isfinite(right + down)]
    sizes = np.abs(changes) + _PLAIN
    return complex((changes**2 / sizes).sum()), float(sizes.sum())


def _slopes(values: Floats) -> list[Floats]:
    slopes = (cv2.Sobel(values, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    return [np.asarray(slope, np.float32) for slope in slopes]
