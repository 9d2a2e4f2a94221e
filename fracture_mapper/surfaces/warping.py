"""Drawing a photo on the grid of its face."""

from __future__ import annotations

import math

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.windows import Window

from fracture_mapper.geometry.grid import Grid
from fracture_mapper.io.imagery import Imagery
from fracture_mapper.io.photo_points import upright
from fracture_mapper.surfaces.perspective import Perspective

_MOST_SAMPLES = 8  # along each side of a pixel
_CENTRES = Affine.translation(0.5, 0.5)  # OpenCV counts from the middle of the first pixel


class Warp:
    def __init__(
        self, imagery: Imagery, view: Perspective, footprint: shapely.Polygon, grid: Grid
    ) -> None:
        self._view, self._footprint, self._grid = view, footprint, grid
        # Pixels far finer than the face's are averaged as they are read.
        steps = view.steps(view.to_photo(shapely.get_coordinates(footprint)))
        self._reduction = max(grid.transform.a / np.linalg.norm(steps, 2, axis=(1, 2)).max() / 2, 1)
        whole, read = imagery.grid, imagery.grid.reduced(self._reduction)
        self._pixels = imagery.read(
            Window(0, 0, whole.width, whole.height), (read.height, read.width)
        )
        to_read = ~_CENTRES @ ~read.transform @ whole.transform @ ~upright(whole)
        self._from_face = np.reshape(to_read, (3, 3)) @ np.linalg.inv(view.matrix)

    def block(self, window: Window) -> NDArray[np.uint8]:
        """Red, green, blue and alpha. Each pixel is the mean of all of the photo that it covers."""
        place = self._grid.transform @ Affine.translation(window.col_off, window.row_off)
        size = window.width, window.height
        shown = self._footprint & shapely.box(*place @ (0, 0), *place @ size)
        if not shown.area:
            return np.zeros((4, *size[::-1]), np.uint8)
        finest = self._view.finest(self._view.to_photo(shapely.get_coordinates(shown)))
        samples = int(
            np.clip(math.ceil(place.a / finest / self._reduction - 0.1), 1, _MOST_SAMPLES)
        )
        fine = cv2.warpPerspective(
            self._pixels.rgb,
            self._from_face @ np.reshape(place @ Affine.scale(1 / samples) @ _CENTRES, (3, 3)),
            (samples * size[0], samples * size[1]),
            flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        opaque = cv2.warpPerspective(
            self._pixels.valid.view(np.uint8),
            self._from_face @ np.reshape(place @ _CENTRES, (3, 3)),
            size,
            flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
        )
        valid = np.asarray(opaque, bool)
        if shown.area < 0.999999 * size[0] * size[1] * place.a**2:
            shapely.prepare(shown)
            valid &= shapely.contains_xy(shown, *place @ _CENTRES @ np.indices(size[::-1])[::-1])
        rgb = cv2.resize(fine, size, interpolation=cv2.INTER_AREA)
        return np.asarray(np.dstack([rgb, 255 * valid]).transpose(2, 0, 1) * valid, np.uint8)
