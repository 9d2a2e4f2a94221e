"""A canvas is a square of ground before it is lit, and the random fields that shape it.

Heights are in pixels, so a slope on the canvas is a true slope.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np
from skimage.morphology import skeletonize

from ..examples import Array, disc

Choice = TypeVar("Choice")
SUPERSAMPLING = 3
_SHIFT = 4  # fractional bits of OpenCV's drawing coordinates


class Canvas:
    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.size, self.rng = size, rng
        self.y, self.x = np.mgrid[:size, :size].astype(np.float32)
        self.albedo: Array = np.ones((size, size, 3), np.float32)
        self.height: Array = np.zeros((size, size), np.float32)
        # Blocks step too sharply for their slopes to be taken from their heights.
        self.blocks: Array = np.zeros((size, size), np.float32)
        self.tilt: Array = np.zeros((2, size, size), np.float32)
        self.centrelines: Array = np.zeros((size, size), np.uint8)
        self.prominent: Array = np.zeros((size, size), np.uint8)  # the major ones among them
        self.hidden: Array = np.zeros((size, size), np.float32)  # 1 under cover
        self.trust: Array = np.ones((size, size), np.float32)

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def count(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def one_of(self, choices: Sequence[Choice]) -> Choice:
        return choices[self.count(0, len(choices) - 1)]

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def log_between(self, low: float, high: float) -> float:
        return math.exp(self.between(math.log(low), math.log(high)))

    def colour(self, rgb: tuple[float, float, float], spread: float = 0.1) -> Array:
        varied: Array = np.array(rgb) * self.rng.lognormal(0, spread, 3) * self.between(0.6, 1.3)
        return varied.astype(np.float32)

    def noise(
        self,
        scale: float,
        octaves: int = 1,
        gain: float = 0.5,
        stretch: float = 1.0,
        angle: float = 0.0,
    ) -> Array:
        """Smooth noise of unit variance, `scale` px across and `stretch` times that along."""
        side = self.size if stretch == 1 else int(self.size * 1.45)
        field: Array = np.zeros((2, 2), np.float32)
        for octave in range(octaves):
            cell = max(scale / 2**octave, 1)
            shape = (int(side / cell) + 3, int(side / cell / stretch) + 3)
            field = cv2.resize(field, shape[::-1], interpolation=cv2.INTER_CUBIC)
            field = field + self.rng.standard_normal(shape, np.float32) * gain**octave
            if cell == 1:
                break
        field = cv2.resize(field, (side, side), interpolation=cv2.INTER_CUBIC)
        if stretch != 1:
            turn: Array = cv2.getRotationMatrix2D((side / 2, side / 2), -math.degrees(angle), 1)
            turn[:, 2] -= (side - self.size) / 2
            field = cv2.warpAffine(field, turn, (self.size, self.size))
        mean, spread = cv2.meanStdDev(field)
        return (field - float(mean[0, 0])) / float(spread[0, 0])

    def patches(self, scale: float, level: float, softness: float, gain: float = 0.6) -> Array:
        """Ragged blobs, 1 inside: a higher level leaves fewer."""
        return np.asarray(np.clip((self.noise(scale, 6, gain) - level) / softness, 0, 1))

    def along(self, angle: float) -> Array:
        """Each pixel's coordinate in a direction, from the middle of the canvas."""
        middle = self.size / 2
        return np.asarray((self.x - middle) * math.cos(angle) + (self.y - middle) * math.sin(angle))

    def warped(self, field: Array, amplitude: float, scale: float) -> Array:
        x = self.x + amplitude * self.noise(scale, 4)
        y = self.y + amplitude * self.noise(scale, 4)
        return cv2.remap(field, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    def paint(self, colour: Array, opacity: Array) -> None:
        self.albedo += (colour - self.albedo) * as_rgb(opacity)

    def shade(self, factor: Array) -> None:
        self.albedo *= as_rgb(factor)

    def cover(self, colour: Array, opacity: Array) -> None:
        """Paint something that hides the rock, and the fractures with it."""
        self.paint(colour, opacity)
        hidden = blurred(opacity, 4)
        self.trust[(hidden > 0.35) & (blurred(self.centrelines.astype(np.float32), 2) > 0.01)] = 0
        self.centrelines[hidden > 0.5] = 0
        self.trust[hidden > 0.75] = 1
        self.hidden = np.maximum(self.hidden, hidden)

    def merge_close_lines(self, gap: int) -> None:
        """Mark lines up to `gap` px apart as one down their middle. A mesh of them is in doubt."""
        merged = cv2.morphologyEx(self.centrelines, cv2.MORPH_CLOSE, disc(gap // 2))
        self.trust[cv2.morphologyEx(merged, cv2.MORPH_OPEN, disc(gap)) > 0] = 0
        rounded = blurred(merged.astype(np.float32), 1.5) > 0.2
        self.centrelines = skeletonize(rounded).astype(np.uint8)  # type: ignore[no-untyped-call]


class Stencil:
    """Shapes drawn finer than the canvas, so that a hairline covers only part of a pixel."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._fine = np.zeros((size * SUPERSAMPLING,) * 2, np.uint8)

    def ribbon(self, left: Array, right: Array, opacity: float = 1.0) -> None:
        outline = _fixed_point(np.concatenate([left, right[::-1]]))
        cv2.fillPoly(self._fine, [outline], int(255 * opacity), shift=_SHIFT)

    def stroke(self, points: Array, width: float, opacity: float = 1.0) -> None:
        thickness = max(round(width * SUPERSAMPLING), 1)
        line = [_fixed_point(points)]
        cv2.polylines(self._fine, line, False, int(255 * opacity), thickness, shift=_SHIFT)

    def coverage(self) -> Array:
        coarse = cv2.resize(self._fine, (self._size,) * 2, interpolation=cv2.INTER_AREA)
        return coarse.astype(np.float32) / 255


def _fixed_point(points: Array) -> Array:
    return np.asarray(((points + 0.5) * SUPERSAMPLING - 0.5) * 2**_SHIFT, np.int32)


def as_rgb(field: Array) -> Array:
    return cv2.cvtColor(field.astype(np.float32, copy=False), cv2.COLOR_GRAY2RGB)


def blurred(field: Array, sigma: float) -> Array:
    if sigma < 3:
        return cv2.GaussianBlur(field, (0, 0), sigma)
    box = (int(sigma * 1.22) * 2 + 1,) * 2  # two passes of this have the same spread
    return cv2.blur(cv2.blur(field, box), box)
