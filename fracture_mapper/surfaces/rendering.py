"""Rendering turns projected points into pixels: red, green, blue and depth, NaN where empty.

Points are first dealt into one file for each tile, so memory depends on neither their number nor
their order. Depth grows toward the viewer.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window, intersection

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.grid import slices_within
from fracture_mapper.io.clouds import Cloud
from fracture_mapper.io.clouds.points import CHUNK
from fracture_mapper.surfaces import relief
from fracture_mapper.surfaces.shading import COLOUR, RELIEF, Shading
from fracture_mapper.surfaces.triangles import mesh_pixels
from fracture_mapper.surfaces.view import FaceView

TILE = 1024
Image = NDArray[np.float32]

_RECORD = np.dtype([("pixel", "u4"), ("depth", "f4"), ("rgb", "u1", 3)])
# In point spacings: how thick one surface is, and how far apart two different ones are.
_THICKNESS, _SOLID_THICKNESS = 5, 0.1
_SEPARATION = 10
_NOISE_TILES = 6


@dataclass(frozen=True)
class PointTiles:
    """The points of a view, dealt into tiles. Pixel (0, 0) is the view's upper left corner."""

    folder: Path
    spacing: float  # metres between points, or a pixel if that is more
    pixel_size: float
    tiles: list[tuple[int, int]]  # the row and column of each that holds points
    used: Window
    count: int
    strays: int  # out of view
    is_solid: bool = False  # from a mesh, which nothing shows through
    shade: str = COLOUR

    def render(self, row: int, column: int) -> None:
        """Replace a tile's points by its pixels: the mean of the nearest surface in each."""
        nearest = np.full(TILE**2, -np.inf, np.float32)
        for points in self._points(row, column):
            np.maximum.at(nearest, points["pixel"], points["depth"])
        nearest -= (_SOLID_THICKNESS if self.is_solid else _THICKNESS) * self.spacing
        sums = np.zeros((5, TILE**2))
        for points in self._points(row, column):
            front = points[points["depth"] >= nearest[points["pixel"]]]
            for total, values in zip(sums, (*front["rgb"].T, front["depth"], None), strict=True):
                total += np.bincount(front["pixel"], values, TILE**2)
        means = sums[:4] / np.where(sums[4] > 0, sums[4], np.nan)
        image = np.ascontiguousarray(means.T, np.float32).reshape(TILE, TILE, 4)
        np.save(_file(self.folder, row, column, ".npy"), image)
        _file(self.folder, row, column, ".points").unlink()

    def read(self, window: Window, fill: int) -> Image:
        """The finished pixels of a window, with holes of up to `fill` pixels filled.

        In grey a bush is like broken rock, so there it loses its depth, though not its shade.
        """
        if self.shade == COLOUR:
            return self._filled(window, fill)
        wide = _grown(window, relief.MARGIN)
        image = self._filled(wide, fill)
        depth = image[..., 3] / self.pixel_size
        if self.shade == RELIEF:
            image[..., :3] = relief.shaded(depth, self._noise)[..., None]
        image[np.isnan(depth)] = np.nan
        image[~relief.shows_rock(depth, self._noise), 3] = np.nan
        return image[slices_within(window, wide)]

    @cached_property
    def _noise(self) -> float:
        some = self.tiles[:: len(self.tiles) // _NOISE_TILES + 1]
        windows = (Window(column * TILE, row * TILE, TILE, TILE) for row, column in some)
        pieces = (self._filled(_grown(intersection(w, self.used), 1), 2) for w in windows)
        return relief.noise_of(piece[..., 3] / self.pixel_size for piece in pieces)

    def _filled(self, window: Window, fill: int) -> Image:
        gap = 2 * math.ceil(self.spacing / self.pixel_size - 0.25) + 1
        margin = 6 * gap + 2 * fill
        left, top, width, height = window.flatten()
        wide = _grown(window, margin)
        image = np.full((wide.height, wide.width, 4), np.nan, np.float32)
        for row in range(wide.row_off // TILE, (top + height + margin - 1) // TILE + 1):
            for column in range(wide.col_off // TILE, (left + width + margin - 1) // TILE + 1):
                if (path := _file(self.folder, row, column, ".npy")).exists():
                    tile = Window(column * TILE, row * TILE, TILE, TILE)
                    part = intersection(tile, wide)
                    image[slices_within(part, wide)] = np.load(path, "r")[slices_within(part, tile)]
        if not self.is_solid:
            # The wider a speck, the deeper it must lie, or it may be an open joint.
            _drop_specks(image, gap, _SEPARATION * self.spacing)
            _drop_specks(image, 2 * gap - 1, 3 * _SEPARATION * self.spacing)
        _fill_holes(image, fill)
        return image[slices_within(window, wide)]

    def _points(self, row: int, column: int) -> Iterator[NDArray[np.void]]:
        with _file(self.folder, row, column, ".points").open("rb") as file:
            while len(points := np.fromfile(file, _RECORD, CHUNK)):
                yield points


def sort_into_tiles(
    progress: Progress,
    cloud: Cloud,
    view: FaceView,
    shading: Shading,
    pixel_size: float,
    folder: Path,
) -> PointTiles:
    if cloud.mesh:
        seen, spacing = mesh_pixels(progress, cloud.mesh, view, shading, pixel_size), pixel_size
    else:
        chunks, spacing = cloud.chunks(progress, "Projecting the points"), view.spacing
        seen = ((view.project(points.xyz), shading.colours(points)) for points in chunks)
    tiles = tile_points(seen, view.low, view.high, spacing, pixel_size, folder)
    if not tiles.count:
        raise InputError(f"{cloud.path} has no {shading.kind} on the face; give another --shade.")
    return replace(tiles, is_solid=bool(cloud.mesh), shade=shading.kind)


def tile_points(
    chunks: Iterable[tuple[Floats, NDArray[Any]]],
    low: Floats,
    high: Floats,
    spacing: float,
    pixel_size: float,
    folder: Path,
) -> PointTiles:
    """Points of right, up and depth between two corners, with colours from 0 to 255."""
    width, height = np.ceil((high - low) / pixel_size).astype(int)
    across = width // TILE + 1
    first, last, count, strays = np.array([height, width]), np.array([0, 0]), 0, 0
    tiles: set[tuple[int, int]] = set()
    for places, colours in chunks:
        right, up, depth = places.T
        x, y = (right - low[0]) / pixel_size, (high[1] - up) / pixel_size
        in_view = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        strays += len(in_view) - int(in_view.sum())
        if not len(inside := np.flatnonzero(in_view & np.isfinite(colours[:, 0]))):
            continue
        rows, columns = y[inside].astype(int), x[inside].astype(int)
        first = np.minimum(first, (rows.min(), columns.min()))
        last = np.maximum(last, (rows.max(), columns.max()))
        count += len(inside)
        records = np.empty(len(inside), _RECORD)
        records["pixel"] = rows % TILE * TILE + columns % TILE
        records["depth"] = depth[inside]
        records["rgb"] = np.rint(colours[inside])
        keys = rows // TILE * across + columns // TILE
        order = np.argsort(keys, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            row, column = divmod(int(keys[members[0]]), int(across))
            tiles.add((row, column))
            with _file(folder, row, column, ".points").open("ab") as file:
                file.write(records[members].tobytes())
    used = Window.from_slices(*np.column_stack([np.minimum(first, last), last + 1]).tolist())
    spacing = max(spacing, pixel_size)
    return PointTiles(folder, spacing, pixel_size, sorted(tiles), used, count, strays)


def _grown(window: Window, margin: int) -> Window:
    left, top, width, height = window.flatten()
    return Window(left - margin, top - margin, width + 2 * margin, height + 2 * margin)


def _file(folder: Path, row: int, column: int, suffix: str) -> Path:
    return folder / f"tile-{row}-{column}{suffix}"


def _drop_specks(image: Image, gap: int, separation: float) -> None:
    """Empty the pixels that show a far surface between a near one's points, or dust before it."""
    kernel = np.ones((gap, gap), np.uint8)
    for sign in (1, -1):
        depth = sign * image[..., 3]
        known = np.nan_to_num(depth, nan=float(np.finfo(np.float32).min))
        image[depth + separation < cv2.morphologyEx(known, cv2.MORPH_CLOSE, kernel)] = np.nan


def _fill_holes(image: Image, widest: int) -> None:
    """Grow the mean of the neighbouring pixels inward, in holes that a closing shuts."""
    known = np.isfinite(image[..., 3]).astype(np.uint8)
    side = widest + 1
    kernel = np.ones((side, side), np.uint8)
    # A kernel of even side has no middle, so the erosion takes the mirrored anchor.
    grown = cv2.dilate(known, kernel, anchor=(side // 2,) * 2)
    wanted = cv2.erode(grown, kernel, anchor=((side - 1) // 2,) * 2) > 0
    values = np.nan_to_num(image)
    for _ in range(widest):
        neighbours = cv2.boxFilter(known, -1, (3, 3), normalize=False)
        new = np.nonzero(wanted & (known == 0) & (neighbours > 0))
        if not len(new[0]):
            return
        sums = cv2.boxFilter(values, -1, (3, 3), normalize=False)
        image[new] = values[new] = sums[new] / neighbours[new][:, None]
        known[new] = 1
