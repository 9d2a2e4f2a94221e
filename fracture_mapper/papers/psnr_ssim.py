"""How far enhancement has changed an image, in the two measures that the papers use."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
from skimage.metrics import structural_similarity

from fracture_mapper.io.imagery import Pixels
from fracture_mapper.models.enhancement_steps import Array, luma

SSIM_WINDOW = 7  # px


@dataclass
class Likeness:
    """PSNR and SSIM between two images' grey levels, summed block by block over valid pixels."""

    pixels: int = 0
    squared_error: float = 0.0
    windows: int = 0
    similarity: float = 0.0

    def add(self, before: Pixels, after: Pixels, inside: tuple[slice, slice]) -> None:
        old, new = luma(before.rgb), luma(after.rgb)
        errors = (old.astype(np.int64) - new)[inside][after.valid[inside]]
        self.pixels += errors.size
        self.squared_error += float(errors @ errors)
        whole = _whole_windows(after.valid)[inside]
        if whole.any():
            _, local = structural_similarity(  # type: ignore[no-untyped-call]
                np.float32(old), np.float32(new), win_size=SSIM_WINDOW, data_range=255, full=True
            )
            self.windows += int(whole.sum())
            self.similarity += float(local[inside][whole].sum(dtype=float))

    @property
    def psnr(self) -> float | None:
        """None if no grey level changed, as it is then infinite."""
        if not self.squared_error:
            return None
        return 10 * math.log10(255**2 * self.pixels / self.squared_error)

    @property
    def ssim(self) -> float | None:
        return self.similarity / self.windows if self.windows else None


def _whole_windows(valid: Array) -> Array:
    window = np.ones((SSIM_WINDOW,) * 2, np.uint8)
    return cv2.erode(valid.view(np.uint8), window, borderValue=(0,)) > 0
