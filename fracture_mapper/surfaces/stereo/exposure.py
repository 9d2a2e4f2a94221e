"""How much brighter and sharper each photo is than the others that show the same rock."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve

from fracture_mapper.core.arrays import Flags, Floats, Indices
from fracture_mapper.surfaces.cameras.scene import Camera, PhotoScene
from fracture_mapper.surfaces.stereo.pinholes import Bytes, pinhole, values_at
from fracture_mapper.surfaces.stereo.texture import blurred, grey_of

_REDUCTION = 4
_COMPARED = 10  # other photos, for each
_DETAIL_SCALE = 1500  # brings the contrast of fine detail into the range of a byte
_TOWARD_ONE = 1e-3  # of one pair's weight: it keeps the mean exposure, and a lone photo's own


def thumbnail_of(photo: Bytes, present: Flags) -> Bytes:
    """Red, green, blue and the contrast of fine detail; 0 where the photo is absent."""
    grey = blurred(grey_of(photo), 0.6)
    level = blurred(grey, 1.2)
    detail = np.minimum(_DETAIL_SCALE * np.abs(grey - level) / (level + 10), 255).astype(np.uint8)
    size = [-(-side // _REDUCTION) for side in present.shape[::-1]]
    small = cv2.resize(np.dstack([photo, detail]), size, interpolation=cv2.INTER_AREA)
    whole = cv2.resize(present.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST)
    return np.asarray(np.maximum(small, 1) * whole[..., None], np.uint8)


def thumbnail_at(thumbnail: Bytes, camera: Camera, points: Floats) -> Floats:
    """What a pinhole's thumbnail shows at some points, or NaN."""
    pixels = camera.lens.resized(*thumbnail.shape[1::-1]).pixels(camera.local(points))
    values = values_at(thumbnail, pixels[..., 0], pixels[..., 1])
    return np.where(values > 0, values, np.nan)


def levels(
    scene: PhotoScene, overlaps: Sequence[Indices], thumbnail: Callable[[int], Bytes]
) -> Floats:
    """For each photo, the factors by which its thumbnail's four bands exceed the usual.

    They are fitted to the median ratios at the tie points that pairs share, like the gains of
    Brown and Lowe (2007), "Automatic panoramic image stitching using invariant features".
    """
    count, pairs, ratios = len(scene.cameras), [], []
    logs = [
        np.log(thumbnail_at(thumbnail(number), pinhole(camera), scene.points[seen]))
        for number, (camera, seen) in enumerate(zip(scene.cameras, scene.seen, strict=True))
    ]
    for number, others in enumerate(overlaps):
        for other in others[:_COMPARED]:
            _, own, theirs = np.intersect1d(scene.seen[number], scene.seen[other], False, True)
            steps = logs[number][own] - logs[other][theirs]
            if len(steps := steps[np.isfinite(steps[:, 0])]):
                pairs.append((number, other))
                ratios.append([*np.median(steps[:, :3], axis=0), steps[:, 3].mean()])
    if not pairs:
        return np.ones((count, 4))
    rows = np.repeat(np.arange(len(pairs)), 2)
    terms = csr_array(
        (np.tile([1.0, -1], len(pairs)), (rows, np.ravel(pairs))), (len(pairs), count)
    )
    normal = terms.T @ terms + _TOWARD_ONE * eye_array(count)
    return np.asarray(np.exp(spsolve(normal.tocsc(), terms.T @ np.array(ratios))))
