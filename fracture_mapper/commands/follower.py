"""A follower moves lines onto the fractures of one image, reading only the ground beside them."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS
from rasterio.windows import Window, intersection

from fracture_mapper.commands.cached_probability import CachedProbability
from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.recent import Recent
from fracture_mapper.geometry.crs import as_crs, reproject
from fracture_mapper.geometry.grid import slices_within
from fracture_mapper.tracing.costs import BARE, MARGIN, WIDEST_JOINT, half_width, pixel_costs
from fracture_mapper.tracing.following import SLACK, follow_line

TILE = 256
_TILES = Recent(64 * 2**20)


class Follower:
    """For one thread. Shapes are in the CRS `crs`, and distances in the network's pixels."""

    def __init__(
        self, image: Path, probability: CachedProbability, crs: CRS | None, waits: bool = True
    ) -> None:
        self.probability, self.grid = probability, probability.grid
        self._waits = waits  # for the network; otherwise it goes by darkness where it must
        self.lacked: set[Window] = set()  # the tiles in which it did so
        self._box = shapely.box(0, 0, self.grid.width, self.grid.height)
        self._image, self._crs, self._image_crs = image, crs, as_crs(self.grid.crs)

    @property
    def outline(self) -> shapely.Polygon:
        return self.to_map(self._box)

    def to_pixels(self, shapes: shapely.Geometry) -> shapely.Geometry:
        placed = reproject(shapes, self._crs, self._image_crs, self._image)
        return shapely.transform(placed, self.grid.to_pixels)

    def to_map(self, shapes: shapely.Geometry) -> shapely.Geometry:
        placed = shapely.transform(shapes, self.grid.to_map)
        return reproject(placed, self._image_crs, self._crs, self._image)

    def window(self, shape: shapely.Geometry, margin: int = 0) -> Window | None:
        """The pixels around a shape, or None if it is off the image."""
        corners = np.reshape(self.to_pixels(shape).bounds, (2, 2))
        return self._within(corners[0] - margin, corners[1] + margin)

    def follow(self, rough: shapely.LineString, slack: float = SLACK) -> shapely.LineString:
        """What lies well off the image stays as it is."""
        line, near = self.to_pixels(rough), self._box.buffer(TILE, join_style="mitre")
        if not line.intersects(self._box):
            return rough
        points, parts = shapely.get_coordinates(line), []
        if slack:  # in a wide joint, any click is on it
            slack = max(slack, *(self._dark_around(point) for point in points[[0, -1]]))
        if not near.covers(line):
            points = _with_crossings(points, near.exterior)
        is_near = shapely.intersects_xy(near, *((points[1:] + points[:-1]) / 2).T)
        for legs in np.split(np.arange(len(is_near)), np.flatnonzero(np.diff(is_near)) + 1):
            run = points[legs[0] : legs[-1] + 2]
            parts.append(follow_line(run, self._costs, slack) if is_near[legs[0]] else run)
        whole = shapely.remove_repeated_points(shapely.LineString(np.concatenate(parts)))
        return self.to_map(whole)

    def evidence(self, line: shapely.LineString) -> float:
        """How plainly a fracture shows along the part of a line that is on the image, 0 to 1."""
        inside = self.to_pixels(line) & self._box
        points = shapely.get_coordinates(shapely.segmentize(inside, 2)).astype(np.float32)
        parts = [self._costs(points[None, n : n + TILE], 1) for n in range(0, len(points), TILE)]
        return 1 - float(np.hstack(parts).mean()) if parts else 0.0

    def tiles(self, window: Window) -> list[Window]:
        """Those that reach into a window."""
        (top, bottom), (left, right) = window.toranges()
        return [
            Window(x, y, min(TILE, self.grid.width - x), min(TILE, self.grid.height - y))
            for y in range(top - top % TILE, bottom, TILE)
            for x in range(left - left % TILE, right, TILE)
        ]

    def tile_costs(self, tile: Window) -> NDArray[np.uint8]:
        raster, around = self.probability, self.grid.grown(tile, MARGIN)
        if (costs := _TILES.get((raster.key, tile, False))) is not None:
            return costs
        if is_rough := not self._waits and bool(raster.missing(around)):
            self.lacked.add(tile)
        if (costs := _TILES.get((raster.key, tile, is_rough))) is None:
            probability = None if is_rough else raster.read_bytes(around)[0]
            costs = pixel_costs(raster.read_image(around), probability)
            costs = costs[slices_within(tile, around)].copy()
            _TILES.put((raster.key, tile, is_rough), costs)
        return costs

    def _dark_around(self, point: Floats) -> float:
        window = self._within(point - WIDEST_JOINT, point + WIDEST_JOINT)
        if window is None or not self._box.contains(shapely.Point(point)):
            return 0.0
        column, row = (point - (window.col_off, window.row_off)).astype(int)
        return half_width(self.probability.read_image(window), row, column)

    def _costs(self, points: NDArray[np.float32], cell: int) -> NDArray[np.float32]:
        self.probability.progress.progress(0, "Following fractures")
        flat = points.reshape(-1, points.shape[-2], 2)
        edge = flat[:, [0, -1]] if points.ndim > 3 else flat  # a strip's rows are straight
        window = self._within(edge.min(axis=(0, 1)) - cell - 1, edge.max(axis=(0, 1)) + cell + 1)
        if window is None:
            return np.ones(points.shape[:-1], np.float32)
        mosaic = np.empty((window.height, window.width), np.uint8)
        for tile in self.tiles(window):
            part = intersection(window, tile)
            mosaic[slices_within(part, window)] = self.tile_costs(tile)[slices_within(part, tile)]
        if cell > 1:
            mosaic = np.asarray(cv2.erode(mosaic, np.ones((cell | 1,) * 2, np.uint8)), np.uint8)
        at = flat - np.array([window.col_off + 0.5, window.row_off + 0.5], np.float32)
        read = cv2.remap(mosaic, at[..., 0], at[..., 1], cv2.INTER_LINEAR, borderValue=(BARE,))
        return np.asarray(read.reshape(points.shape[:-1]) / np.float32(BARE), np.float32)

    def _within(self, low: Floats, high: Floats) -> Window | None:
        size = self.grid.width, self.grid.height
        (left, top), (right, bottom) = np.clip([np.floor(low), np.ceil(high)], 0, size).tolist()
        is_empty = not (left < right and top < bottom)
        return None if is_empty else Window(*map(int, (left, top, right - left, bottom - top)))


def _with_crossings(points: Floats, ring: shapely.LinearRing) -> Floats:
    """With a vertex wherever the line crosses a ring."""
    legs = shapely.linestrings(np.stack([points[:-1], points[1:]], axis=1))
    crossings, leg = shapely.get_coordinates(shapely.intersection(legs, ring), return_index=True)
    order = np.lexsort((np.hypot(*(crossings - points[leg]).T), leg))
    return np.insert(points, leg[order] + 1, crossings[order], axis=0)
