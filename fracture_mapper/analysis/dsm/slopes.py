"""The slope grid is a coarse picture of a DSM's gradient, small enough to keep in memory.

Each cell holds the mean gradient, and the mean stretch: surface area over projected area. Noise
would pass for roughness and inflate that area, so the gradient is smoothed just enough first.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import Affine, features
from rasterio.windows import Window
from scipy import ndimage

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.grid import slices_within, split
from fracture_mapper.geometry.shapes import polygon_parts
from fracture_mapper.io.heights import Cells, Heights

# What smoothing may leave of the noise, as a variance of slope: it adds 0.1% to a length.
SLOPE_VARIANCE = 0.002
WIDEST_SMOOTHING = 12.0  # cells
_LONGEST_SIDE = 1024
_BLOCK = 1024
_FINEST = 4  # DSM cells a side, where the DSM has enough of them


@dataclass(frozen=True)
class Slopes:
    heights: Heights
    transform: Affine  # from this grid's pixels to the DSM's
    measured: Flags  # where the DSM has heights
    on_rock: Flags  # of those, where cover does not hide it; others copy the nearest such cell
    gradient: Floats  # rows, columns, 2: metres of height for a metre of ground x and y
    stretch: Floats

    @property
    def cell(self) -> float:
        return float(self.transform.a * self.heights.cell)

    def locate(self, ground: Floats) -> tuple[tuple[NDArray[np.intp], ...], Flags]:
        """The index of the cell nearest to each ground point, and whether the DSM is there."""
        pixels = self.heights.to_pixels(ground.reshape(-1, 2)).reshape(ground.shape)
        exact = np.floor((pixels - (self.transform.c, self.transform.f)) / self.transform.a)
        nearest = np.clip(exact, 0, np.array(self.measured.shape[::-1]) - 1).astype(int)
        index = nearest[..., 1], nearest[..., 0]
        return index, self.measured[index] & (exact == nearest).all(axis=-1)

    def places(self) -> Floats:
        """The middle of each cell, on the ground."""
        rows, columns = np.indices(self.measured.shape).reshape(2, -1) + 0.5
        pixels = np.column_stack([columns, rows]) * self.transform.a
        pixels += self.transform.c, self.transform.f
        return self.heights.to_ground(pixels).reshape(*self.measured.shape, 2)

    def averaged(self, width: float) -> Floats:
        """The gradient over a window of this width in metres, from the rock alone."""
        sigma = width / self.cell / math.sqrt(12)  # the spread of a box of that width
        known = np.where(self.on_rock[..., None], self.gradient, np.nan).astype(np.float32)
        smooth = _smoothed(known, min(sigma, max(self.measured.shape)))
        return np.where(self.on_rock[..., None], smooth, self.gradient)


def measure_slopes(
    progress: Progress, heights: Heights, window: Window, noise: float, cover: shapely.Geometry
) -> Slopes:
    """The slope grid of a window of the DSM, without cover: a bush is no slope of the rock."""
    hiding = shapely.STRtree(shapely.transform(polygon_parts(cover), heights.to_pixels))
    finest = min(_FINEST, math.ceil(min(window.width, window.height) / 32))
    factor = max(finest, math.ceil(max(window.width, window.height) / _LONGEST_SIDE))
    # The gradient of white noise under a Gaussian of s cells has variance 1 / (8 pi s^4).
    sigma = ((noise / heights.cell) ** 2 / (8 * math.pi * SLOPE_VARIANCE)) ** 0.25
    sigma = min(sigma, WIDEST_SMOOTHING)
    sums = np.zeros((math.ceil(window.height / factor), math.ceil(window.width / factor), 5))
    for block in progress.track(
        split(window, math.ceil(_BLOCK / factor) * factor), "Reading the DSM"
    ):
        wide = heights.grid.grown(block, math.ceil(3 * sigma) + 1)
        down, across = np.gradient(heights.read(wide))
        gradient = np.dstack([across, down]) @ heights.per_metre.astype("f4")
        inside = slices_within(block, wide)
        present = np.isfinite(down + across)[inside]
        gradient[_near(hiding, wide)] = np.nan
        coarse = _cell_sums(_smoothed(gradient, sigma)[inside], present, factor)
        row, column = (edge.start // factor for edge in slices_within(block, window))
        sums[row : row + len(coarse), column : column + coarse.shape[1]] = coarse
    on_rock, measured = sums[..., 3] > 0, sums[..., 4] > 0
    if measured.any() and not on_rock.any():  # the DSM is too coarse to tell rock from cover
        return measure_slopes(progress, heights, window, noise, shapely.MultiPolygon())
    if on_rock.any():
        nearest = ndimage.distance_transform_edt(~on_rock, None, False, True)
        sums = sums[tuple(nearest)]
    means = sums[..., :3] / np.maximum(sums[..., 3:4], 1)
    transform = Affine(factor, 0, window.col_off, 0, factor, window.row_off)
    return Slopes(heights, transform, measured, on_rock, means[..., :2], means[..., 2])


def _near(cover: shapely.STRtree, window: Window) -> Flags:
    """Which cells of a window have a neighbour under polygons, given in the DSM's pixels."""
    (top, bottom), (left, right) = window.toranges()
    near = cover.geometries[cover.query(shapely.box(left, top, right, bottom))]
    shape = (window.height, window.width)
    if not len(near):
        return np.zeros(shape, bool)
    under = features.rasterize(near, shape, transform=Affine.translation(left, top), dtype="uint8")
    return np.asarray(cv2.dilate(under, np.ones((3, 3), np.uint8)) > 0)


def _smoothed(gradient: Cells, sigma: float) -> Cells:
    """A Gaussian mean of the known values, NaN where the gradient is unknown itself."""
    known = np.isfinite(gradient[..., :1] + gradient[..., 1:])
    weighted = np.dstack([np.where(known, gradient, 0), known.astype(np.float32)])
    side = 2 * math.ceil(3 * sigma) + 1
    blurred = cv2.GaussianBlur(weighted, (side, side), sigma, borderType=cv2.BORDER_CONSTANT)
    return np.asarray(blurred[..., :2] / np.where(known, blurred[..., 2:], np.nan))


def _cell_sums(gradient: Cells, present: Flags, factor: int) -> Floats:
    """For each coarse cell, the sums of its two gradients and its stretch, their number, and
    the number of the DSM's cells that are present."""
    stretch = np.sqrt(1 + gradient[..., 0] ** 2 + gradient[..., 1] ** 2)
    values = np.nan_to_num(
        np.dstack([gradient, stretch, np.isfinite(stretch), present]), copy=False
    )
    for axis in (0, 1):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], factor), axis)
    return values.astype(float)
