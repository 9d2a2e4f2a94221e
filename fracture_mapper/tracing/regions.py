"""A region is as much of a raster as is linked at once, and is held in memory.

The skeleton of broken rock has ten times as many pieces as it has traces, too many to keep for a
gigapixel. So a large raster is traced in regions that overlap. Each keeps what lies in its own
core, and the bodies that this cuts are joined again at the seams between the cores.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import shapely
from rasterio import Affine
from rasterio.windows import Window
from scipy.spatial import KDTree
from shapely import affinity

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.geometry.clipping import stretches_in
from fracture_mapper.geometry.grid import Grid, slices_within, split
from fracture_mapper.geometry.shapes import polygon_parts
from fracture_mapper.geometry.vectors import cross, dot, turn, unit
from fracture_mapper.io.probability import Probability
from fracture_mapper.tracing.bodies import Bodies
from fracture_mapper.tracing.chains import best_partners
from fracture_mapper.tracing.curves import XY, Curves
from fracture_mapper.tracing.thinning import Bytes

SIDE = 6144  # of a core, at most
OVERLAP = 256  # around it: more than thinning can feel, or a usual link and its arm can reach
_READ_PX = 1024  # at a time, since reading makes several copies
# A drawn line may run exactly along the pixels' edges or middles, but never along this.
_SEAM_SHIFT = 0.137
_SLIVER_PX = 0.05  # a shorter piece has no heading
# Two regions see the same line, so its pieces may differ by very little. Sizes are in band widths.
_ALONG, _ASIDE, _DEGREES = 3.0, 0.5, 60.0


class Region(Probability):
    """A window of a raster, as a raster of its own."""

    def __init__(self, whole: Probability, window: Window) -> None:
        vars(self).update(vars(whole))
        self._whole, self._window = whole, window
        shape = window.height, window.width
        self._held = values, valid = np.empty(shape, np.uint8), np.empty(shape, bool)
        for block in split(window, _READ_PX):
            inside = slices_within(block, window)
            values[inside], valid[inside] = whole.read_bytes(block)
        placed = whole.grid.transform @ Affine.translation(window.col_off, window.row_off)
        self.grid = replace(whole.grid, width=window.width, height=window.height, transform=placed)

    @property
    def has_cover(self) -> bool:
        return self._whole.has_cover

    def read_bytes(self, window: Window) -> tuple[Bytes, Flags]:
        values, valid = self._held
        return values[window.toslices()], valid[window.toslices()]

    def valid(self, window: Window) -> Flags:
        return self.read_bytes(window)[1]

    def read_cover(self, window: Window) -> Bytes:
        left, top = window.col_off + self._window.col_off, window.row_off + self._window.row_off
        return self._whole.read_cover(Window(left, top, window.width, window.height))


def own_ground(grid: Grid, core: Window) -> shapely.Polygon:
    """What a core keeps. At the raster's edge nothing is cut."""
    (top, bottom), (left, right) = core.toranges()
    bounds = np.array([left, top, right, bottom])
    at_edge = bounds == (0, 0, grid.width, grid.height)
    return shapely.box(*bounds + np.where(at_edge, np.array([-1, -1, 1, 1]) * OVERLAP, _SEAM_SHIFT))


def seen_from(window: Window, shape: shapely.Geometry) -> shapely.MultiPolygon:
    """The part of a shape that is in or near a window, in the window's own pixels."""
    (top, bottom), (left, right) = window.toranges()
    near = shape.intersection(shapely.box(left, top, right, bottom).buffer(OVERLAP))
    return affinity.translate(shapely.MultiPolygon(list(polygon_parts(near))), -left, -top)


def cut_to(ground: shapely.Polygon, bodies: Bodies, corner: Floats) -> tuple[Bodies, Flags]:
    """A region's bodies moved to its corner and cut to some ground, and which ends were cut."""
    whole = Curves(
        bodies.curves.points + np.array([*corner, 0, 0], np.float32), bodies.curves.counts
    )
    starts, stops = stretches_in(Curves(whole.points[:, XY], whole.counts), ground, _SLIVER_PX)
    body = whole.line_at(starts)
    cut = np.c_[starts > whole.starts[body], stops < whole.stops[body]]
    pieces = replace(
        bodies.take(body),
        curves=whole.between(starts, stops),
        closed=bodies.closed[body] & ~cut.any(axis=1),
    )
    return pieces, cut.ravel()


def joined_at_seams(bodies: Bodies, at_seam: Flags) -> Bodies:
    """The bodies, with those joined whose ends at a seam carry straight on from each other."""
    ends = np.flatnonzero(at_seam)
    if not len(ends):
        return bodies
    tips, widths = bodies.tips[ends], bodies.widths[ends // 2]
    heading = unit(tips - bodies.curves.inward(ends, widths / 2)[:, XY])
    a, b = KDTree(tips).query_pairs(_ALONG * widths.max(), output_type="ndarray").T
    course = unit(heading[a] - heading[b])
    chord = (tips[b] - tips[a]) / np.maximum(widths[a], widths[b])[:, None]
    misfit = (
        (dot(course, chord) / _ALONG) ** 2
        + (cross(course, chord) / _ASIDE) ** 2
        + (turn(heading[a], -heading[b]) / _DEGREES) ** 2
    )
    a, b = ends[a], ends[b]
    fits = (misfit < 1) & (a // 2 != b // 2)
    return bodies.joined(best_partners(a[fits], b[fits], 1 - misfit[fits], len(at_seam)))
