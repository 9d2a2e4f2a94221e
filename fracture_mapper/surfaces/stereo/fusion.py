"""Depth maps check each other, then share out the rock so that each part is in the cloud once."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import partial

import cv2
import numpy as np

from fracture_mapper.core.arrays import Flags, Floats, Indices
from fracture_mapper.geometry.grid import in_strips
from fracture_mapper.geometry.holes import filled
from fracture_mapper.surfaces.cameras.scene import Camera
from fracture_mapper.surfaces.stereo.pinholes import Transfer, epipolar_steps, pixel_grid, values_at
from fracture_mapper.surfaces.stereo.texture import mean

# In pixels of parallax: depths this close agree, and depths this close are of one surface.
_AGREEING, SAME_SURFACE = 1.0, 3.0
# A photo from nearly the same direction repeats the same mistakes, and fixes no depth.
_LEAST_ANGLE = math.radians(2)
_SPECK = 150  # px; leaves, ripples and chance matches make smaller patches
_SUBPIXELS = 4
# In px. Sky and water match nothing, but their rim takes the depth of the rock beside it.
_VOID, _RIM = 21, 6


def agreed(
    camera: Camera,
    nearness: Floats,
    sure: Flags,
    parallax: float,
    witnesses: Sequence[tuple[Camera, Floats]],
) -> Floats:
    """The depths that other photos' depth maps bear out, each the mean of all that agree.

    Two must agree, since a chance match is found from both of its photos. One will do where the
    match is `sure`. And no more may see through the place than agree on it.
    """
    checked = partial(_checked, camera, parallax, witnesses)
    nearness = in_strips(checked, 1, pixel_grid(camera)[1], nearness, sure)
    nearness = _without_specks(nearness, parallax)
    blank = np.pad(np.isnan(nearness), _VOID, constant_values=True)  # as is all beyond the photo
    voids = cv2.erode(blank.astype(np.uint8), np.ones((_VOID, _VOID), np.uint8))
    rims = cv2.dilate(voids, np.ones((_VOID + 2 * _RIM,) * 2, np.uint8))
    nearness[rims[_VOID:-_VOID, _VOID:-_VOID] > 0] = np.nan
    return _without_specks(nearness, parallax)


def _without_specks(nearness: Floats, parallax: float) -> Floats:
    steps = np.clip(np.nan_to_num(nearness) * parallax * _SUBPIXELS, 0, 32_000).astype(np.int16)
    kept = cv2.filterSpeckles(steps, 0, _SPECK, SAME_SURFACE * _SUBPIXELS)[0] > 0
    return np.where(kept, nearness, np.nan)


def _checked(
    camera: Camera,
    parallax: float,
    witnesses: Sequence[tuple[Camera, Floats]],
    rows: Floats,
    nearness: Floats,
    sure: Flags,
) -> Floats:
    known, columns = np.nan_to_num(nearness, nan=1 / parallax), pixel_grid(camera)[0]
    least = np.square(_LEAST_ANGLE * float(camera.lens.focal) / known)
    agreeing, against = np.zeros((2, *known.shape), np.int8)
    total = np.zeros_like(known)
    # On a slant, a pixel's step sideways is a step in depth too.
    slant = cv2.morphologyEx(known, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) * parallax / 2
    slack = _AGREEING * (1 + np.minimum(slant, 1))
    for other, theirs in witnesses:
        x, y, expected = Transfer(camera, other, columns, rows)(known)
        found = cv2.remap(theirs, x, y, cv2.INTER_LINEAR, borderValue=np.nan)
        nearer = (found / expected - 1) * known * parallax
        across, down = epipolar_steps(camera, other, columns, rows)
        agrees = (np.abs(nearer) < slack) & (across**2 + down**2 > least)
        agreeing += agrees
        against += nearer < -SAME_SURFACE
        total += np.where(agrees, nearer, 0)
    kept = (agreeing + sure >= 2) & (against <= agreeing)
    return np.where(kept, nearness + total / (agreeing + 1) / parallax, np.nan)


def coarseness(camera: Camera, nearness: Floats) -> Floats:
    """The logarithm of the area of rock in each pixel, and more toward the photo's corners."""
    smooth, focal = mean(mean(filled(nearness), 9), 9), float(camera.lens.focal)
    across, down = (cv2.Sobel(smooth, -1, *axis, scale=focal / 8) for axis in ((1, 0), (0, 1)))
    x, y = (
        (pixels - float(centre)) / focal
        for pixels, centre in zip(pixel_grid(camera), camera.lens.centre, strict=True)
    )
    plane = np.sqrt(across**2 + down**2 + (smooth - across * x - down * y) ** 2)
    return np.asarray(np.log(plane / (nearness**3 * focal**2) * (1 + x**2 + y**2) ** 2))


def best_seen(
    own: tuple[Camera, Floats, Floats],
    parallax: float,
    rivals: Iterable[tuple[Camera, Floats, Floats]],
) -> tuple[Indices, Indices]:
    """The rows and columns of the pixels whose rock no other photo shows finer.

    Each photo is a camera, its nearness and its coarseness.
    """
    camera, nearness, coarse = own
    rows, columns = (part.astype(np.float32) for part in np.nonzero(np.isfinite(nearness)))
    nearness, coarse = nearness[np.isfinite(nearness)], coarse[np.isfinite(nearness)]
    for other, their_nearness, their_coarse in rivals:
        x, y, expected = Transfer(camera, other, columns, rows)(nearness)
        apart = np.abs(values_at(their_nearness, x, y) / expected - 1) * nearness * parallax
        kept = ~((apart < SAME_SURFACE) & (values_at(their_coarse, x, y) < coarse))
        rows, columns, nearness, coarse = (a[kept] for a in (rows, columns, nearness, coarse))
    return rows.astype(int), columns.astype(int)
