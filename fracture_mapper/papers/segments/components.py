"""A component is a connected patch of fracture pixels, held as its outline and never as pixels.

Its offsets are the outline's distances from its fitted line. The tunnel-face paper calls them
widths, but they are half the width of a straight crack, and on a bent one they measure the bend.
"""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import Affine, features
from rasterio.windows import Window
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fracture_mapper.core.arrays import Column, Shapes
from fracture_mapper.core.layers import Layer
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.grid import slices_within
from fracture_mapper.papers.pixel_frame import PixelFrame
from fracture_mapper.papers.segments.joining import principal_axis

_SPECK_PX = 4
_MEASURES = ("length", "offset_mean", "offset_max", "width_mean", "width_max")


def patches_of(mask: NDArray[Any], window: Window, block: Window) -> list[shapely.Polygon]:
    """The outlines of the part of a window's mask that is in the block."""
    own = mask[slices_within(block, window)]
    place = Affine.translation(block.col_off, block.row_off)
    return [shapely.geometry.shape(s) for s, _ in features.shapes(own, own > 0, transform=place)]


def components_of(patches: list[shapely.Polygon]) -> list[Shapes]:
    """Patches that touch, at a corner or across a block's border, in groups."""
    if not patches:
        return []
    tree = shapely.STRtree(patches)
    first, second = tree.query(patches, "intersects")
    labels = connected_components(coo_array((np.ones(len(first)), (first, second))))[1]
    order = np.argsort(labels, kind="stable")
    return np.split(tree.geometries[order], np.flatnonzero(np.diff(labels[order])) + 1)


def measured(
    progress: Progress, groups: list[Shapes], scale: PixelFrame, shortest: float, widths: bool
) -> Layer:
    """The components whose fitted length, in ground units, is at least `shortest`."""
    rows, shapes = [], []
    for patches in progress.track(groups, "Measuring components"):
        ground = scale.to_ground(shapely.multipolygons(patches))
        if math.dist(ground.bounds[:2], ground.bounds[2:]) < shortest:
            continue
        shape = shapely.multipolygons(shapely.get_parts(shapely.union_all(patches)))
        # In units of a pixel's size, so that the tolerances below are in pixels.
        square = shapely.transform(scale.to_ground(shape), lambda xy: xy / scale.pixel)
        row = _fitted(square, scale)
        if row["length"] * scale.pixel >= shortest:
            rows.append(row | (_widths(square) if widths else {}))
            shapes.append(shape)
    table = Layer.table(rows, dict.fromkeys(("angle", *_MEASURES), float))
    order = np.argsort(-table["length"], kind="stable")
    columns: dict[str, Column] = {"component_id": np.arange(1, len(rows) + 1)}
    columns[scale.frame.angle_field] = table["angle"][order]
    for name in _MEASURES:
        columns[f"{name}_px"] = table[name][order]
        columns[f"{name}_m"] = table[name][order] * scale.pixel * scale.frame.metre
    return scale.layer(columns, np.array(shapes, object)[order], "MultiPolygon")


def _fitted(shape: shapely.MultiPolygon, scale: PixelFrame) -> dict[str, float]:
    """The paper's measures: from the outline's points, along and across their fitted line."""
    points, ring = shapely.get_coordinates(
        shapely.segmentize(shapely.get_parts(shape.boundary), 1.01), return_index=True
    )
    points = ((points[1:] + points[:-1]) / 2)[ring[1:] == ring[:-1]]
    centre, along = principal_axis(points)
    offsets = np.abs((points - centre) @ (-along[1], along[0]))
    return {
        "angle": float(scale.frame.angles(along)),
        "length": float(np.ptp(points @ along)),
        "offset_mean": float(offsets.mean()),
        "offset_max": float(offsets.max()),
    }


def _widths(shape: shapely.MultiPolygon) -> dict[str, float]:
    """The mean is that of the strip with this area and perimeter, however it bends or forks."""
    # Grown and simplified first, or the pixels' staircase would lengthen the perimeter.
    perimeter = shapely.simplify(shape.buffer(1, quad_segs=2), 0.9).length - 2 * math.pi
    mean = (perimeter - math.sqrt(max(perimeter**2 - 16 * shape.area, 0))) / 4
    widest = 2 * shapely.maximum_inscribed_circle(shape, 0.25).length
    return {"width_mean": mean, "width_max": max(widest, mean)}


def without_specks(mask: NDArray[np.uint8], connectivity: int) -> NDArray[np.uint8]:
    _, labels, sizes, _ = cv2.connectedComponentsWithStats(mask, connectivity=connectivity)
    return mask & (sizes[:, cv2.CC_STAT_AREA] > _SPECK_PX).take(labels.astype(np.intp))
