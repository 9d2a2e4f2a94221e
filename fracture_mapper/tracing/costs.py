"""What it costs a followed line to pass over each pixel: 0 on a sure fracture, BARE on bare rock.

The constants were tried on KL5, the outcrops, the rock walls and the tunnel faces. Halving or
doubling any of them changed little.
"""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from fracture_mapper.io.imagery import Pixels
from fracture_mapper.io.probability import CERTAIN

BARE = 255
MARGIN = 24  # px around a window that its costs depend on
# The user has said that a fracture is there, so a faint sign counts for much: the cost falls
# with the logarithm of the probability, from about this one up.
_FAINT = 0.05
_SIGN = np.log1p(np.arange(256) / CERTAIN / _FAINT) / np.log1p(1 / _FAINT)
_DARK_SHARE = 0.25  # of the evidence; it leads where the network sees nothing
_WIDEST_DARK = np.ones((21, 21), np.uint8)  # px; anything wider is a shadow or a stain
_HALF_DARK = 0.15  # a line this much darker than the rock beside it has half the evidence
_BLACK = 10  # grey levels that are mostly noise
WIDEST_JOINT = 96  # px
_OPEN = 0.4  # of the brightness of the rock; an open joint is darker


def pixel_costs(pixels: Pixels, probability: NDArray[np.uint8] | None) -> NDArray[np.uint8]:
    """With no probability, darkness alone decides."""
    grey = cv2.GaussianBlur(cv2.cvtColor(pixels.rgb, cv2.COLOR_RGB2GRAY), (0, 0), 1)
    beside = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, _WIDEST_DARK).astype(np.float32)
    darkness = np.square((beside - grey) / (beside + _BLACK))
    evidence = darkness / (darkness + _HALF_DARK**2)
    if probability is not None:
        # Blurring gives a flat-topped mark a crest, which keeps the line in its middle.
        sign = cv2.LUT(cv2.GaussianBlur(probability, (0, 0), 1), _SIGN.astype(np.float32))
        evidence = _DARK_SHARE * evidence + (1 - _DARK_SHARE) * sign
    return np.asarray(BARE * (1 - evidence * pixels.valid).clip(0) + 0.5).astype(np.uint8)


def half_width(pixels: Pixels, row: int, column: int) -> float:
    """Of the open joint that a pixel lies in, or 0 if it lies in none."""
    grey = cv2.blur(cv2.cvtColor(pixels.rgb, cv2.COLOR_RGB2GRAY), (5, 5))
    dark = (grey < _OPEN * np.quantile(grey[::4, ::4], 0.9)) & pixels.valid
    if not dark[row, column]:
        return 0.0
    depths = cv2.distanceTransform(dark.view(np.uint8), cv2.DIST_L2, 3)
    rows, columns = np.indices(dark.shape, sparse=True)
    reaches_it = np.hypot(rows - row, columns - column) <= depths
    return min(float(depths[reaches_it].max()), WIDEST_JOINT / 2)
