"""A DSM's rock as cells, less the holes that its maker filled in."""

from __future__ import annotations

import math

import cv2
import numpy as np
import shapely
from rasterio import Affine, features
from rasterio.windows import Window

from fracture_mapper.core.arrays import Column, Floats
from fracture_mapper.core.progress import Progress
from fracture_mapper.io.heights import Heights
from fracture_mapper.surfaces.facets.cells import MOST_CELLS, PLENTY, PointCells

_BLOCK = 1024  # pixels
_WIDEST = 6  # pixels in the side of a cell, unless the cells would be too many
# A filled hole is smoother than anything measured: its grain is under these shares of the DSM's
# usual grain and of a pixel.
_FILL_OF_USUAL, _FILL_OF_PIXEL = 0.1, 0.02
_EXACT = 0.002  # of a pixel; a DSM whose usual grain is less is a model, and all as smooth
_GRAIN = np.outer((1, -2, 1), (1, -2, 1)) / 6  # takes out slope and curvature, and keeps noise
_GRAIN_PIXELS = 5  # across the least patch whose grain is judged
_STEEPEST_UNROLLED = math.tan(math.radians(65))


def cells_of_dsm(progress: Progress, heights: Heights, rock: shapely.Geometry | None) -> PointCells:
    grid = heights.grid
    searched = shapely.box(0, 0, grid.width, grid.height)
    if rock is not None:
        searched &= shapely.make_valid(shapely.transform(rock, heights.to_pixels))
    side = max(
        min(round(math.sqrt(searched.area / PLENTY)), _WIDEST),
        math.ceil(math.sqrt(searched.area / MOST_CELLS)),
        1,
    )
    parts: list[Floats] = [np.empty((0, 7))]
    for window in progress.track(grid.blocks(side * math.ceil(_BLOCK / side)), "Reading the DSM"):
        (top, bottom), (left, right) = window.toranges()
        within = shapely.clip_by_rect(searched, left, top, right, bottom)
        if within.area and min(window.width, window.height) >= max(side, 3):
            parts.append(_cells_within(heights, window, within, side))
    rows = np.concatenate(parts)
    if len(rows) and (usual := np.median(rows[:, 6])) > _EXACT * heights.cell:
        rows = rows[rows[:, 6] > min(_FILL_OF_USUAL * usual, _FILL_OF_PIXEL * heights.cell)]
    origin = rows[len(rows) // 2, :3].copy() if len(rows) else np.zeros(3)
    xyz, samples = ((rows[:, at : at + 3] - origin).astype(np.float32) for at in (0, 3))
    pixel = 0.0 if heights.frame.sweep else heights.cell  # rolled up again, it is a cloud
    return PointCells(origin, xyz, np.full(len(rows), side * side), samples, pixel)


def _cells_within(heights: Heights, window: Window, rock: shapely.Geometry, side: int) -> Floats:
    """A row for each whole cell of rock: its mean, one of its pixels, and its grain."""
    shape, frame = (window.height // side, window.width // side), heights.frame
    z: Column = heights.read(window)
    grain: Column = np.abs(cv2.filter2D(z - np.nanmax(z, initial=-1e4), -1, _GRAIN))
    grain = np.nan_to_num(grain, nan=heights.cell)
    if side < _GRAIN_PIXELS:
        grain = cv2.medianBlur(grain, _GRAIN_PIXELS)
    if frame.sweep:  # a cloud has no guard against steps smeared into ramps
        z = np.where(np.hypot(*np.gradient(z, heights.cell)) > _STEEPEST_UNROLLED, np.nan, z)
    z, grain = (values[: shape[0] * side, : shape[1] * side] for values in (z, grain))
    means, grains = (cv2.resize(v, shape[::-1], interpolation=cv2.INTER_AREA) for v in (z, grain))
    corner = np.array([window.col_off, window.row_off])
    placed = Affine.translation(*corner) @ Affine.scale(side)
    is_rock = features.geometry_mask([rock], shape, placed, invert=True)
    rows, columns = np.nonzero(is_rock & np.isfinite(means))
    firsts = corner + side * np.column_stack([columns, rows])

    def in_space(pixels: Floats, z: Column) -> Floats:
        return frame.in_space(np.column_stack([heights.to_ground(pixels), z]))

    middles = in_space(firsts + side / 2, means[rows, columns])
    samples = in_space(firsts + 0.5, z[rows * side, columns * side])
    return np.column_stack([middles, samples, grains[rows, columns]])
