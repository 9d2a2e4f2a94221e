"""Smooth guesses for the unknown pixels of an image."""

from __future__ import annotations

import cv2
import numpy as np

from fracture_mapper.core.arrays import Floats


def filled(image: Floats) -> Floats:
    """Each NaN takes the mean of the nearest known pixels, from ever smaller copies of the image.

    This is the pull and push of Gortler et al. (1996), "The Lumigraph".
    """
    known = np.isfinite(image)
    if known.all() or not known.any():
        return image
    height, width = image.shape
    total, share = (
        cv2.resize(part, ((width + 1) // 2, (height + 1) // 2), interpolation=cv2.INTER_AREA)
        for part in (np.where(known, image, 0), known.astype(image.dtype))
    )
    smaller = filled(total / np.where(share > 0, share, np.nan))
    return np.where(known, image, cv2.resize(smaller, (width, height)))
