"""Thinning peels a mask down to lines one pixel wide, keeping what is connected.

The rule is algorithm A1 of Guo and Hall (1989). Each pixel carries a code with one bit for each
marked neighbour, and only pixels on the shrinking outline are visited, so empty rock costs nothing.
"""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from fracture_mapper.core.arrays import Indices

Bytes = NDArray[np.uint8]

# (row, column) of the neighbour that each bit stands for, anticlockwise from the right.
NEIGHBOURS = np.array([(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)])
MAX_PASSES = 96  # a pass looks one pixel further, so this is also how far a change can be felt
_SURROUNDED = 255
_WORTH = np.array([[8.0, 4, 2], [16, 0, 1], [32, 64, 128]])  # of each neighbour's bit
_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool)


def _removable(bits: NDArray[np.bool_]) -> NDArray[np.bool_]:
    side, corner, next_side = bits[:, 0::2], bits[:, 1::2], np.roll(bits[:, 0::2], -1, axis=1)
    runs = (~side & (corner | next_side)).sum(axis=1)
    company = np.minimum((side | corner).sum(axis=1), (corner | next_side).sum(axis=1))
    sheltered = (bits[:, 1] | bits[:, 2] | ~bits[:, 7]) & bits[:, 0]
    return np.asarray((runs == 1) & (company >= 2) & (company <= 3) & ~sheltered)


def _steps() -> NDArray[np.bool_]:
    """The neighbours that a line goes on to: not a diagonal one that a side one leads to."""
    bits = _BITS.copy()
    bits[:, 1::2] &= ~(bits[:, 0::2] | np.roll(bits[:, 0::2], -1, axis=1))
    return bits


_REMOVABLE = _removable(_BITS), _removable(np.roll(_BITS, 4, axis=1))
STEPS = _steps()
DEGREE = STEPS.sum(axis=1).astype(np.uint8)


def thin(mask: Bytes) -> tuple[Indices, Bytes]:
    """Thin a 0/1 mask with an empty rim: the outline's flat indices, and every pixel's code.

    A patch too wide to thin in MAX_PASSES keeps a core, which `cores` finds.
    """
    offsets = NEIGHBOURS @ (mask.shape[1], 1)
    outline = np.flatnonzero(mask.view(bool))
    codes = np.asarray(cv2.filter2D(mask, -1, _WORTH), np.uint8).ravel()
    codes *= mask.ravel()
    outline = outline.compress(codes.take(outline) != _SURROUNDED)
    idle = 0
    for turn in range(MAX_PASSES):
        removable = _REMOVABLE[turn % 2].take(codes.take(outline))
        removed, parts = outline.compress(removable), [outline.compress(~removable)]
        idle = 0 if removed.size else idle + 1
        if idle == 2:
            break
        codes[removed] = 0
        for bit, offset in enumerate(offsets):
            neighbours = removed - offset
            code = codes.take(neighbours)
            parts.append(neighbours.compress(code == _SURROUNDED))
            codes[neighbours] = code & (_SURROUNDED ^ 1 << bit)
        outline = np.concatenate(parts)
    return np.sort(outline, kind="stable"), codes.reshape(mask.shape)


def cores(codes: Bytes) -> Bytes:
    """A 0/1 mask of what thinning left solid."""
    solid = (codes == _SURROUNDED).view(np.uint8)  # which the middle of a junction may be too
    return np.asarray(cv2.erode(solid, np.ones((2, 2), np.uint8))) if solid.any() else solid
