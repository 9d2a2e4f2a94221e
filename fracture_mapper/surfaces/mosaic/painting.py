"""The orthophoto is built up on disk a photo at a time, so that each is decoded only once."""

from __future__ import annotations

import math
import threading
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.geometry.vectors import norm
from fracture_mapper.io.photos import read_photo
from fracture_mapper.surfaces.cameras.scene import Camera
from fracture_mapper.surfaces.stereo.pinholes import Bytes

_FRACTIONS = 64  # of a grey level, in which the photos' shares are added up
_SHARP_ENOUGH = 1.3  # photo pixels to one of the orthophoto; past it, thin joints would break up


class OrthoCanvas:
    """Square tiles of cells, each cell `factor` pixels a side. Any thread may use it."""

    def __init__(self, folder: Path, side: int, factor: int) -> None:
        self._folder, self._factor = folder, factor
        self._shape = (side + 2) * factor, (side + 2) * factor, 3
        self.tiles_of: dict[int, list[int]] = defaultdict(list)  # for each photo
        self._turn = threading.Lock()

    def plan(self, tile: int, photo: int, pixels: Floats, gains: Floats) -> None:
        """Note where a tile's cells are in a photo, and how much each takes of its three colours.

        Both have a border of one cell, toward which the outermost pixels are interpolated.
        """
        left, top, width, height = cv2.boundingRect((gains[..., 0] > 0).astype(np.uint8))
        if width:
            corner = max(top - 2, 0), max(left - 2, 0)
            part = np.s_[corner[0] : top + height + 2, corner[1] : left + width + 2]
            np.savez(self._file(tile, photo), corner=corner, pixels=pixels[part], gains=gains[part])
            with self._turn:
                self.tiles_of[photo].append(tile)

    def paint(self, photo: int, camera: Camera) -> None:
        picture, factor = read_photo(camera.photo), self._factor
        for tile in self.tiles_of[photo]:
            with np.load(self._file(tile, photo)) as plan:
                (top, left), pixels, gains = plan["corner"] * factor, plan["pixels"], plan["gains"]
            self._file(tile, photo).unlink()
            colours = _drawn(picture, pixels, gains[..., 0] > 0, factor)
            share = cv2.multiply(
                colours, enlarged(gains, factor), scale=_FRACTIONS, dtype=cv2.CV_16U
            )
            with self._turn:
                self._add(tile, top, left, np.asarray(share, np.uint16))

    def take(self, tile: int) -> Bytes:
        """A finished tile, which is then forgotten."""
        file, inner = self._sums(tile), np.s_[self._factor : -self._factor]
        sums = np.load(file) if file.exists() else np.zeros(self._shape, np.uint16)
        file.unlink(missing_ok=True)
        return np.asarray(cv2.convertScaleAbs(sums[inner, inner], alpha=1 / _FRACTIONS), np.uint8)

    def _add(self, tile: int, top: int, left: int, share: NDArray[np.uint16]) -> None:
        if not (file := self._sums(tile)).exists():
            np.save(file, np.zeros(self._shape, np.uint16))  # in full, to find a full disk now
        np.load(file, "r+")[top : top + share.shape[0], left : left + share.shape[1]] += share

    def _sums(self, tile: int) -> Path:
        return self._folder / f"sums-{tile}.npy"

    def _file(self, tile: int, photo: int) -> Path:
        return self._folder / f"plan-{tile}-{photo}.npz"


def enlarged(cells: Floats, factor: int) -> Floats:
    return np.asarray(cv2.resize(cells, None, fx=factor, fy=factor))


def _drawn(picture: Bytes, pixels: Floats, used: Flags, factor: int) -> Bytes:
    """The picture at and between the cells' pixels."""
    low = np.maximum(pixels[used].min(axis=0) - 8 * factor, 0).astype(int)
    high = (pixels[used].max(axis=0) + 8 * factor).astype(int)
    part = picture[low[1] : high[1], low[0] : high[0]]
    steps = [np.median(norm(np.gradient(pixels, axis=axis)[used])) for axis in (0, 1)]
    if (scale := float(min(steps)) / factor) > _SHARP_ENOUGH:
        part = np.asarray(cv2.GaussianBlur(part, (0, 0), 0.4 * math.sqrt(scale**2 - 1)))
    places = enlarged(pixels - low.astype(np.float32), factor)
    return np.asarray(
        cv2.remap(part, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    )
