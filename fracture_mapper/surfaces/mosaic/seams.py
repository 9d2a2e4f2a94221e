"""Which photo colours each cell of a tile, and how it is toned to match the others.

Detail comes from one photo, since a mean of several would double a joint wherever the DSM is a
little wrong. Tone comes from all that see the place, so it does not jump where one photo gives way
to the next. These are the two bands of Baumberg (2002), "Blending images for texturing 3D models".
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.geometry.vectors import dot, norm, unit
from fracture_mapper.surfaces.stereo.dense import Dense
from fracture_mapper.surfaces.stereo.exposure import thumbnail_at
from fracture_mapper.surfaces.stereo.fusion import SAME_SURFACE
from fracture_mapper.surfaces.stereo.pinholes import values_at
from fracture_mapper.surfaces.stereo.texture import blurred

# Sigmas in cells: of a seam, of the slopes and visibility that place it, and of tone.
_SEAM, _SLOPE, _SIGHT, _TONE = 1.0, 6.0, 2.5, 16.0
_TONE_STEP = 4  # cells between the places where tone is compared
_EDGE = 0.1  # of a photo's shorter side, over which its worth fades toward its edge
# Worths, beside 1 where a photo's depth map shows the cell: if it shows nothing there, and if it
# shows something in front. The last serves only a cell on a step, which no photo quite shows.
_UNCONFIRMED, _HIDDEN = 1e-2, 1e-6
_MOST_TONING = 2.0


@dataclass(frozen=True)
class Share:
    """A photo's part in a tile."""

    photo: int
    weight: Floats  # those of all photos add up to 1
    gain: Floats  # for red, green and blue, on a coarser grid


def share_out(
    dense: Dense, photos: Sequence[int], points: Floats, measured: Flags, wanted: Flags
) -> Iterator[Share]:
    """`points` are the cells' places, guessed where they are not `measured`."""
    smooth = blurred(points, _SLOPE)
    right, down = np.gradient(smooth, axis=1), np.gradient(smooth, axis=0)
    normals = unit(np.cross(down, right))
    few = np.s_[_TONE_STEP // 2 :: _TONE_STEP, _TONE_STEP // 2 :: _TONE_STEP]
    best, chosen = np.zeros(wanted.shape, np.float32), np.full(wanted.shape, -1)
    usable, tones = {}, {}
    total, mean = np.zeros((*best[few].shape, 1), np.float32), np.zeros_like(points[few])
    for photo in photos:
        worth = _worth(dense, photo, points, normals, measured) * wanted
        chosen[worth > best], best = photo, np.maximum(best, worth)
        tone = thumbnail_at(dense.thumbnail(photo), dense.pinholes[photo], points[few])[..., :3]
        weight = np.where(np.isfinite(tone[..., :1]), worth[few][..., None], 0)
        tone = np.asarray(np.nan_to_num(tone) / dense.levels[photo, :3], np.float32)
        total += weight
        mean += weight * tone
        usable[photo], tones[photo] = worth > 0, (tone, weight)
    total[total == 0] = 1
    mean /= total
    weights = {
        photo: blurred((chosen == photo).astype(np.float32), _SEAM) * usable[photo]
        for photo in np.unique(chosen[chosen >= 0]).tolist()
    }
    whole = np.maximum(sum(weights.values()), 1e-9)
    for photo, weight in weights.items():
        shown, say = tones[photo]
        # Both are blurred over the same places, so that the rock's own pattern cancels.
        say = say / total + np.float32(1e-3) * (say > 0)
        theirs, own = (blurred(part * say, _TONE / _TONE_STEP) + 1e-3 for part in (mean, shown))
        gain = np.clip(theirs / own, 1 / _MOST_TONING, _MOST_TONING) / dense.levels[photo, :3]
        yield Share(photo, weight / whole, gain.astype(np.float32))


def _worth(dense: Dense, photo: int, points: Floats, normals: Floats, measured: Flags) -> Floats:
    """More for a photo that is sharp, near, square on and sure to see the cell; 0 if it cannot."""
    camera = dense.pinholes[photo]
    lens, sights = camera.lens, camera.position.astype(np.float32) - points
    x, y, depth = np.moveaxis(sights @ -(lens.matrix @ camera.rotation).T.astype(np.float32), -1, 0)
    ahead, depth = depth > 0, np.maximum(depth, 1e-9)
    x, y = x / depth, y / depth
    inset = np.minimum(np.minimum(x, lens.width - 1 - x), np.minimum(y, lens.height - 1 - y))
    inside = np.clip(inset / (_EDGE * min(lens.width, lens.height)), 0, 1) * ahead
    thumbnail = dense.thumbnail(photo)[..., 0]
    across, down = thumbnail.shape[1] / lens.width, thumbnail.shape[0] / lens.height
    inside *= values_at(thumbnail, x * across - 0.5, y * down - 0.5) > 0  # the lens shows no more
    nearer = (values_at(dense.nearness(photo), x, y) - 1 / depth) * dense.parallax(photo)
    shown = blurred((np.abs(nearer) < SAME_SURFACE).astype(np.float32), _SIGHT) ** 4 + _UNCONFIRMED
    hidden = cv2.dilate((nearer > SAME_SURFACE).astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    sight = np.where(hidden, np.float32(_HIDDEN) * measured, shown)
    distance = norm(sights)
    square = np.maximum(dot(sights, normals) / distance, 0.05)
    fineness = float(dense.ground_pixel * dense.scene.cameras[photo].lens.focal) / distance
    sharpness = float(dense.levels[photo, 3])
    return np.asarray(inside * sight * (square * fineness * sharpness) ** 2)
