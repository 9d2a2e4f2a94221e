"""Features are spots that can be recognised from one photo to another (SIFT; Lowe 2004).

OpenCV's SIFT is three times as fast as COLMAP's.
"""

from __future__ import annotations

import cv2
import numpy as np

from fracture_mapper.core.arrays import Column, Floats, Indices
from fracture_mapper.io.photos import Photo, read_photo

# SIFT holds 250 bytes for each pixel, so this is 1 GB.
_MOST_PIXELS = 4e6
_MOST_FEATURES = 8000
_CONTRAST = 0.02  # half the usual, for rock in shade
_RATIO = 0.8  # Lowe's: a match must be this much nearer than the next best


def reduction(size: tuple[int, int]) -> float:
    """The pixels of a photo along one of those in which its features are found."""
    return max(1.0, float(np.sqrt(size[0] * size[1] / _MOST_PIXELS)))


def find_features(photo: Photo) -> tuple[Floats, Column]:
    """Their places in the whole photo, and their descriptions. The largest come first."""
    width, height = (round(side / reduction(photo.size)) for side in photo.size)
    grey = cv2.cvtColor(read_photo(photo.path, (width, height)), cv2.COLOR_RGB2GRAY)
    sift = cv2.SIFT.create(0, 3, _CONTRAST, 10, 1.6, cv2.CV_8U, enable_precise_upscale=True)
    spots, descriptions = sift.detectAndCompute(grey, None)
    if not spots:
        return np.zeros((0, 2)), np.zeros((0, 128), np.uint8)
    facts = np.array([(spot.angle, *spot.pt, -spot.size) for spot in spots])
    kept = np.lexsort(facts.T)[:_MOST_FEATURES]
    return (facts[kept, 1:3] + 0.5) * photo.size / (width, height) - 0.5, descriptions[kept]


def root_sift(descriptions: Column) -> Floats:
    """Unit vectors that compare better (RootSIFT; Arandjelovic and Zisserman 2012)."""
    values = descriptions.astype(np.float32)
    return np.asarray(np.sqrt(values / np.maximum(values.sum(axis=1, keepdims=True), 1)))


def match(first: Column, second: Column) -> Indices:
    """Pairs of features that are alike, and like no other. None is in two pairs."""
    if min(len(first), len(second)) < 2:
        return np.zeros((0, 2), np.uint32)
    ours, theirs, found = root_sift(first), root_sift(second), []
    for start in range(0, len(ours), 1000):
        likeness = ours[start : start + 1000] @ theirs.T
        rows, best = np.arange(len(likeness)), likeness.argmax(axis=1)
        nearest = 1 - likeness[rows, best]  # half the square of the distance
        likeness[rows, best] = 0
        clear = nearest < _RATIO**2 * (1 - likeness.max(axis=1))
        found.append(np.column_stack([start + rows, best])[clear])
    pairs = np.concatenate(found)
    return np.asarray(pairs[np.bincount(pairs[:, 1])[pairs[:, 1]] == 1], np.uint32)
