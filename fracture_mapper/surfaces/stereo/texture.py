"""What is matched is a photo's texture: its detail, at one contrast whatever the light."""

from __future__ import annotations

import cv2
import numpy as np

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.surfaces.stereo.pinholes import Bytes

FLAT = 128
WINDOW = 7  # px a side, of the patches that are compared
_CONTRAST = 40
# Sigmas in px: the finest and coarsest detail, and how far its contrast is evened. Any wider, and
# a black joint drowns the rock's grain beside it, which then takes the joint's depth.
_FINEST, _COARSEST, _EVENED = 0.6, 2.0, 1.5
_NOISE = 0.6  # grey levels after a slight blur; a sensor's noise is not raised to full contrast


def texture_of(photo: Bytes, present: Flags) -> Bytes:
    """FLAT where there is nothing to match."""
    grey = blurred(grey_of(photo), _FINEST)
    detail = grey - blurred(grey, _COARSEST)
    spread = np.sqrt(blurred(detail**2, _EVENED)) + _NOISE
    texture = np.clip(FLAT + 0.5 + _CONTRAST * detail / spread, 0, 255)
    return np.where(present, texture, FLAT).astype(np.uint8)


def likeness(own: Floats, theirs: Floats) -> Floats:
    """The correlation of two textures, less FLAT, around each pixel: 1 if they are the same."""
    floor = (_CONTRAST / 10) ** 2  # so that two blanks are not alike
    energy = (mean(own**2) + floor) * (mean(theirs**2) + floor)
    return np.asarray(mean(own * theirs) / np.sqrt(energy))


def grey_of(photo: Bytes) -> Floats:
    return cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY).astype(np.float32)


def mean(image: Floats, side: int = WINDOW) -> Floats:
    return np.asarray(cv2.blur(image, (side, side)))


def blurred(image: Floats, sigma: float) -> Floats:
    side = 2 * int(2.5 * sigma + 0.5) + 1
    return np.asarray(cv2.GaussianBlur(image, (side, side), sigma))
