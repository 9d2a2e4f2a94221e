"""The local slope is the DSM's, averaged over the width of a block; zones are where it can fail.

Lengths and areas carry the nearest known slope on beyond the DSM. Screening never does.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import Affine, features

from fracture_mapper.analysis.dsm.surface import DsmSurface
from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.geometry.shapes import polygon_parts

LEAST_KNOWN_SHARE = 0.95  # of the rock, for the local slope to clear a set
_USUAL_WINDOW_M = 2.0
_CELLS_PER_WINDOW = 24
_FEWEST_CELLS = 200  # along the longer side, so that small faces get smooth outlines too


@dataclass(frozen=True)
class LocalSlope:
    surface: DsmSurface
    window: float  # metres
    stride: int  # cells of the surface's slope grid in each of these
    normals: Floats  # rows, columns, 3: outward, in east-north-up; NaN with no DSM, or on a roof

    @classmethod
    def of(cls, surface: DsmSurface, axes: Floats, window: float | None) -> LocalSlope:
        slopes = surface.slopes
        window = window or min(_USUAL_WINDOW_M, math.sqrt(surface.area.area) / 4)
        finest = min(
            window / slopes.cell / _CELLS_PER_WINDOW, max(slopes.stretch.shape) / _FEWEST_CELLS
        )
        stride = max(int(finest), 1)
        known, ground = _middles(slopes.measured, stride), _middles(slopes.places(), stride)
        known &= ~surface.is_roof(ground)
        gradient = _middles(slopes.averaged(window), stride)
        normals = np.full((*known.shape, 3), np.nan)
        normals[known] = surface.normals(ground[known], gradient[known]) @ axes
        return cls(surface, window, stride, normals)

    @cached_property
    def gaps(self) -> shapely.MultiPolygon:
        """The rock that the DSM does not reach, less the slivers along its edge."""
        left = self.surface.area.difference(self._outline(np.isfinite(self.normals[..., 0])))
        opened = left.buffer(-self._cell, join_style="mitre").buffer(self._cell, join_style="mitre")
        return _polygons(opened.intersection(left))

    @cached_property
    def known_area(self) -> float:
        """Of the rock whose slope is known, along the surface."""
        return self.area_of(self.surface.area.difference(self.gaps))

    @property
    def known_share(self) -> float:
        return float(1 - self.gaps.area / self.surface.area.area)

    @property
    def is_partial(self) -> bool:
        return self.known_share < LEAST_KNOWN_SHARE

    def area_of(self, shape: shapely.Geometry) -> float:
        return float(self.surface.areas(np.array([shape]))[0])

    def share_of(self, area: float) -> float | None:
        return min(area / self.known_area, 1.0) if self.known_area else None

    def at(self, ground: Floats) -> Floats:
        """The outward normals at ground points, NaN where the DSM does not show the rock."""
        slopes = self.surface.slopes
        (rows, columns), measured = slopes.locate(ground)
        normals = self.normals[rows // self.stride, columns // self.stride]
        return np.where((measured & slopes.on_rock[rows, columns])[..., None], normals, np.nan)

    def zone(self, cells: Flags) -> shapely.MultiPolygon:
        """The part of the mapped area that these cells cover, on the ground."""
        if not cells.any():
            return shapely.MultiPolygon()
        smooth = shapely.make_valid(shapely.simplify(self._outline(cells), self._cell))
        return _polygons(_polygons(smooth.intersection(self.surface.area)).difference(self.gaps))

    @property
    def _cell(self) -> float:
        return self.stride * self.surface.slopes.cell

    def _outline(self, cells: Flags) -> shapely.Geometry:
        surface = self.surface
        side, _, left, _, _, top = surface.slopes.transform[:6]
        to_dsm = Affine(side * self.stride, 0, left, 0, side * self.stride, top)
        outlines = features.shapes(cells.astype(np.uint8), cells, transform=to_dsm)
        in_dsm = shapely.MultiPolygon([shapely.geometry.shape(shape) for shape, _ in outlines])
        return surface.frame.to_ground(shapely.transform(in_dsm, surface.heights.to_map))


def _polygons(shape: shapely.Geometry) -> shapely.MultiPolygon:
    return shapely.MultiPolygon(list(polygon_parts(shape)))


def _middles(grid: NDArray[Any], stride: int) -> NDArray[Any]:
    rows, columns = (
        np.minimum(np.arange(0, size, stride) + stride // 2, size - 1) for size in grid.shape[:2]
    )
    return np.asarray(grid[np.ix_(rows, columns)])
