"""Reading a scan's depths where it has no colours: its hollows as dark lines, and its bushes.

Depths and sizes are in pixels. The constants were set by eye, on two real scans and on drawn rock.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fracture_mapper.core.arrays import Flags, Floats

MARGIN = 64  # how far around a pixel all this looks
_CLEAN_NOISE = 0.15  # a noisier scan is smoothed more, up to
_WIDEST_SIGMA = 4.0
_FLAT_GREY, _SHEER_SHARE = 175, 0.7
_DARK_BEND = 0.2  # radians in a width of the smoothing; it leaves a third of the light
# A model draws lines through any faint web, so bends like those around them are not shown at all.
_LEAST_BEND, _USUAL_SHARE, _JOINT_BEND, _AROUND = 0.04, 0.8, 0.25, 12
# Leaves lie at all depths: most of them stray from their neighbours by this much, or by so many
# times the scan's noise.
_LEAF_STRAY, _LEAF_NOISES, _LEAF_SHARE, _BUSH_SIGMA = 0.45, 3.0, 0.5, 4
# So do thin beds and small blocks, but those have faces, which a median keeps. Of their pixels
# under a quarter are spikes, and of a real bush's a third or more.
_SPIKE_STRAY, _SPIKE_NOISES, _SPIKE_SHARE, _SPIKE_SIGMA = 0.3, 2.0, 0.33, 6
_NARROWEST_ROCK = 19  # no trace can be seen on a scrap, so it would pass for intact rock


def noise_of(depths: Iterable[Floats]) -> float:
    """How far a pixel strays from its neighbours, on the smoother parts of some pieces of scan."""
    strays = (np.abs(z - _smoothed(z, 1.0)) / _steepness(z) for z in depths)
    usual = np.concatenate([_smoothed(own, _BUSH_SIGMA)[np.isfinite(own)] for own in strays])
    return float(np.quantile(usual, 0.25)) if len(usual) else 0.0


def shaded(depth: Floats, noise: float) -> Floats:
    """Greys that are dark where the rock is hollow along a line.

    A lamp would hide the joints that run toward it. The greatest bend in any direction, which is
    the principal curvature, favours none.
    """
    sigma = float(np.clip(math.sqrt(noise / _CLEAN_NOISE), 1, _WIDEST_SIGMA))
    down, across, steepness = _slopes(depth, sigma)
    (yy, yx), (xy, xx) = (np.gradient(sigma * slope / steepness) for slope in (down, across))
    mean, spread = (xx + yy) / 2, np.hypot(xx - yy, xy + yx) / 2
    usual = _smoothed(np.minimum(np.abs(mean) + spread, _JOINT_BEND), _AROUND)
    hollow = np.fmax(mean + spread - np.fmax(_USUAL_SHARE * usual, _LEAST_BEND), 0)
    tilt = _SHEER_SHARE + (1 - _SHEER_SHARE) / np.nan_to_num(steepness, nan=1)
    return np.asarray(_FLAT_GREY * tilt * np.exp(-hollow / _DARK_BEND))


def shows_rock(depth: Floats, noise: float) -> Flags:
    """Where there are neither bushes nor mere scraps of surface."""
    mean, steepness = _smoothed(depth, 1.0), _steepness(depth)
    median = cv2.medianBlur(np.nan_to_num(np.where(np.isnan(depth), mean, depth)).astype("f4"), 3)

    def share(surface: NDArray[Any], least: float, sigma: float) -> Floats:
        strays = np.abs(depth - surface) / steepness
        return _smoothed(np.where(np.isnan(strays), np.nan, strays > least), sigma)

    rough = share(mean, max(_LEAF_STRAY, _LEAF_NOISES * noise), _BUSH_SIGMA)
    spiky = share(median, max(_SPIKE_STRAY, _SPIKE_NOISES * noise), _SPIKE_SIGMA)
    bushes = ((rough > _LEAF_SHARE) & (spiky > _SPIKE_SHARE)).astype(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (_NARROWEST_ROCK,) * 2)
    rock = np.isfinite(depth) & (
        cv2.dilate(bushes, np.ones((3, 3), np.uint8), iterations=_BUSH_SIGMA) == 0
    )
    return np.asarray(cv2.morphologyEx(rock.astype(np.uint8), cv2.MORPH_OPEN, disc) > 0)


def _steepness(depth: Floats) -> Floats:
    """What a difference of depth is divided by, to give a distance square to the rock."""
    return _slopes(depth, 2.5)[2]


def _slopes(depth: Floats, sigma: float) -> tuple[Floats, Floats, Floats]:
    """Down and across, and the surface's area for a unit of the image's."""
    down, across = (_smoothed(np.asarray(np.gradient(depth, axis=n)), sigma) for n in (0, 1))
    return down, across, np.sqrt(1 + down**2 + across**2)


def _smoothed(values: Floats, sigma: float) -> Floats:
    """A Gaussian mean of the known values, which reaches a little way into holes."""
    known, side = np.isfinite(values), 2 * math.ceil(3 * sigma) + 1
    sums, weights = (
        cv2.GaussianBlur(part.astype(np.float32), (side, side), sigma)
        for part in (np.where(known, values, 0), known)
    )
    return np.asarray(sums / np.where(weights > 1e-3, weights, np.nan))
