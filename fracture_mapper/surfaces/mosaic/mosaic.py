"""A mosaic is the rock seen along one direction: heights in cells, and colours in finer pixels."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from rasterio.windows import Window

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.core.errors import OptionError
from fracture_mapper.core.progress import Progress
from fracture_mapper.core.threads import in_threads
from fracture_mapper.geometry.grid import split
from fracture_mapper.geometry.holes import filled
from fracture_mapper.io.rasters import MAX_SIDE
from fracture_mapper.surfaces.mosaic.facing import BACKGROUND
from fracture_mapper.surfaces.mosaic.painting import OrthoCanvas, enlarged
from fracture_mapper.surfaces.mosaic.seams import share_out
from fracture_mapper.surfaces.rendering import PointTiles, tile_points
from fracture_mapper.surfaces.stereo.dense import Dense
from fracture_mapper.surfaces.stereo.pinholes import Bytes
from fracture_mapper.surfaces.stereo.store import for_each

TILE, _MARGIN = 512, 64  # cells; the margin is wider than any blur, so tiles leave no mark
_CELL_SPACINGS = 1.5  # at least, so that every cell gets a point
_FILL = 2  # cells; a wider hole is nodata in the DSM
# Cells. A black, open joint gives no depth, but must not vanish from the orthophoto. So holes up
# to this width are coloured at the height of their rims.
_BRIDGED = 25
_NOTABLE = 0.01  # of the points
_FINEST_PIXEL = 0.5  # of the photos' own


@dataclass(frozen=True)
class Mosaic:
    dense: Dense
    axes: Floats  # rows: right, up and toward the viewer
    corner: Floats  # right and up, of the upper left
    factor: int  # pixels along the side of a cell
    _points: PointTiles

    @classmethod
    def of(
        cls,
        progress: Progress,
        dense: Dense,
        axes: Floats,
        folder: Path,
        pixel_size: float | None = None,
    ) -> Mosaic:
        """`folder` is for scratch files. Pixels are those of the photos unless a size is given."""
        own = float(f"{dense.ground_pixel:.2g}")
        pixel = pixel_size or own
        factor = math.ceil(_CELL_SPACINGS * dense.spacing / pixel)
        cell = factor * pixel
        sparsest = BACKGROUND * dense.spacing * max(pixel / own, 1)
        near = dense.sample.spacings < sparsest
        low, high = np.quantile(dense.sample.points[near] @ axes[:2].T, [0.001, 0.999], axis=0)
        low, high = low - (high - low) / 4, high + (high - low) / 4
        if pixel < _FINEST_PIXEL * own or not 16 <= max(high - low) / pixel <= MAX_SIDE:
            raise OptionError(
                f"Pixels of {pixel:g} do not suit this site, whose photos have pixels of {own:g}; "
                "give a --pixel-size near that, or reconstruct it in parts."
            )
        if near.mean() < 1 - _NOTABLE:
            progress.warn(
                f"{1 - near.mean():.0%} of the cloud is too far from the cameras for the pixels of "
                "the orthophoto and DSM, and is left out of them; to keep it, give a --pixel-size "
                f"of {own * dense.sample.spacings.max() / dense.spacing / BACKGROUND:.2g}."
            )
        with progress.part(0, 0.6):
            chunks = dense.chunks(progress, "Projecting the points", sparsest)
            seen = ((xyz @ axes.T, rgb) for xyz, rgb in chunks)
            points = tile_points(seen, low, high, dense.spacing, cell, folder)
        with progress.part(0.6, 1):
            tiles = progress.track(points.tiles, "Finding the nearest surface")
            list(in_threads(points.render, tiles))
        corner = np.array(
            [low[0] + points.used.col_off * cell, high[1] - points.used.row_off * cell]
        )
        return cls(dense, axes, corner, factor, points)

    @property
    def cell(self) -> float:
        return self._points.pixel_size

    @property
    def columns(self) -> int:
        return int(self._points.used.width)

    @property
    def rows(self) -> int:
        return int(self._points.used.height)

    def heights(self, progress: Progress) -> Iterator[tuple[Window, Floats]]:
        """Blocks of cells, NaN where no height was measured."""
        tiles = ((tile,) for tile in progress.track(self._tiles, "Writing the DSM"))
        return zip(self._tiles, in_threads(self._heights, tiles), strict=True)

    def colours(self, progress: Progress) -> Iterator[tuple[Window, Bytes]]:
        """Blocks of pixels: bands of red, green, blue and alpha."""
        scene, factor = self.dense.scene, self.factor
        canvas = OrthoCanvas(self._points.folder, TILE, factor)
        with progress.part(0, 0.5):
            photos = progress.track(self._photos, "Choosing the photos")
            calls = ((canvas, *tile) for tile in enumerate(photos))
            masks = list(in_threads(self._plan, calls))

        def paint(photo: int) -> None:
            canvas.paint(photo, scene.cameras[photo])

        with progress.part(0.5, 0.85):
            for_each(progress, "Colouring the orthophoto", scene, paint, list(canvas.tiles_of))
        with progress.part(0.85, 1):
            for number, tile in enumerate(progress.track(self._tiles, "Writing the orthophoto")):
                window = Window(*(factor * side for side in tile.flatten()))
                shown = np.unpackbits(masks[number]).reshape(TILE, TILE)
                alpha = shown.repeat(factor, 0).repeat(factor, 1)[..., None]
                rgba = np.dstack([canvas.take(number) * alpha, 255 * alpha])
                yield window, np.moveaxis(rgba[: window.height, : window.width], -1, 0)

    @cached_property
    def _tiles(self) -> list[Window]:
        return split(Window(0, 0, self.columns, self.rows), TILE)

    @cached_property
    def _photos(self) -> list[list[int]]:
        """For each tile, the photos that show rock in or near it."""
        found = defaultdict(list)
        for photo, outline in enumerate(self.dense.outlines):
            cells = (outline @ self.axes[:2].T - self.corner) / (self.cell, -self.cell)
            around = [cells + step for step in product((-2 * _MARGIN, 0, 2 * _MARGIN), repeat=2)]
            for column, row in np.unique(np.vstack(around) // TILE, axis=0).tolist():
                found[column * TILE, row * TILE].append(photo)
        return [found[tile.col_off, tile.row_off] for tile in self._tiles]

    def _heights(self, window: Window) -> Floats:
        (left, top, width, height), used = window.flatten(), self._points.used
        place = Window(used.col_off + left, used.row_off + top, width, height)
        return np.ascontiguousarray(self._points.read(place, _FILL)[..., 3])

    def _plan(self, canvas: OrthoCanvas, number: int, photos: list[int]) -> Bytes:
        """Share a tile among its photos, and give the bits of the cells that get a colour."""
        tile, side = self._tiles[number], TILE + 2 * _MARGIN
        window = Window(tile.col_off - _MARGIN, tile.row_off - _MARGIN, side, side)
        heights = self._heights(window)
        measured, coloured = np.isfinite(heights), np.zeros(heights.shape, bool)
        bordered = np.s_[_MARGIN - 1 : 1 - _MARGIN, _MARGIN - 1 : 1 - _MARGIN]
        if measured.any():
            points = self._places(window, filled(heights))
            bridged = _shaped(measured, cv2.MORPH_CLOSE, _BRIDGED)
            near = [_shaped(cells, cv2.MORPH_DILATE, 5) for cells in (measured, bridged)]
            for share in share_out(self.dense, photos, points, *near):
                coloured |= share.weight > 0
                gains = enlarged(share.gain, side // len(share.gain)) * share.weight[..., None]
                pixels = self.dense.scene.cameras[share.photo].pixels(points[bordered])
                # Cells level with the camera are out of its view, and land at infinity.
                pixels = np.clip(np.nan_to_num(pixels), -MAX_SIDE, MAX_SIDE).astype(np.float32)
                canvas.plan(number, share.photo, pixels, gains[bordered])
            # The pixels of a cell fade toward a neighbour that has no colour.
            coloured = bridged & _shaped(coloured, cv2.MORPH_ERODE, 3)
        return np.packbits(coloured[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN])

    def _places(self, window: Window, heights: Floats) -> Floats:
        columns, rows = np.meshgrid(*(np.arange(*run) + 0.5 for run in window.toranges()[::-1]))
        right, up = self.corner[0] + columns * self.cell, self.corner[1] - rows * self.cell
        return np.asarray(np.dstack([right, up, heights]) @ self.axes, np.float32)


def _shaped(cells: Flags, operation: int, width: int) -> Flags:
    shape = cv2.getStructuringElement(
        cv2.MORPH_ELLIPSE if width > 3 else cv2.MORPH_RECT, (width,) * 2
    )
    return np.asarray(cv2.morphologyEx(cells.astype(np.uint8), operation, shape) > 0)
