"""A region's outline, drawn round its cells as they lie in its plane."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from fracture_mapper.core.arrays import Floats, Indices, Shapes, quantiles
from fracture_mapper.core.progress import Progress
from fracture_mapper.core.threads import in_threads
from fracture_mapper.geometry.vectors import across, norm, unit
from fracture_mapper.surfaces.facets.planes import FittedPlanes, axes_within
from fracture_mapper.surfaces.facets.regions import sizes
from fracture_mapper.surfaces.facets.surface import CellSurface

_PIXELS = 3  # in a spacing
_MOST_PIXELS = 3000  # along a side
_BRIDGE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (4 * _PIXELS + 1,) * 2)
# The outermost cells lie about half a spacing inside the edge.
_SHRINK = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (4 * _PIXELS - 3,) * 2)
_MARGIN = 2 * _PIXELS + 2
_LEAST_HOLE = (5 * _PIXELS) ** 2  # smaller ones are chance gaps between points
_SPARSEST = 0.9  # the share of a region's cells that are as close as its spacing


@dataclass(frozen=True)
class RegionOutlines:
    """Polygons as they were sampled: square on, or in plan on a DSM."""

    flat: Shapes
    centres: Floats
    axes: Floats  # (n, 2, 3): the steps in space for a step in each of a polygon's x and y
    spacing: Floats

    def in_space(self, which: Indices, points: Floats) -> Floats:
        return self.centres[which] + self.steps(which, points)

    def steps(self, which: Indices, points: Floats) -> Floats:
        return np.asarray(np.einsum("ni,nij->nj", points, self.axes[which]))

    def polygons(self, which: Indices, origin: Floats) -> Shapes:
        """Some of them as Polygon Z."""
        points, at = shapely.get_coordinates(self.flat[which], return_index=True)
        moved = origin + self.in_space(which[at], points)
        return np.asarray(shapely.set_coordinates(shapely.force_3d(self.flat[which]), moved))

    def square_on(self, normals: Floats) -> Shapes:
        """All of them in their true shapes and sizes."""
        points, at = shapely.get_coordinates(self.flat, return_index=True)
        moved = np.einsum("nij,nj->ni", axes_within(normals)[at], self.steps(at, points))
        return np.asarray(shapely.set_coordinates(self.flat.copy(), moved))


def outlines_of(
    progress: Progress, surface: CellSurface, labels: Indices, planes: FittedPlanes
) -> RegionOutlines:
    inside = np.flatnonzero(labels >= 0)
    spacing = quantiles(surface.spacing[inside], labels[inside], len(planes), _SPARSEST)
    if surface.cells.is_dsm:
        seen: Floats = np.broadcast_to(np.eye(3)[:2], (len(planes), 2, 3))
        axes: Floats = seen - (planes.normals[:, :2] / planes.normals[:, 2:])[..., None] * (0, 0, 1)
    else:
        seen = axes = axes_within(planes.normals)
    members = np.split(inside[np.argsort(labels[inside])], np.cumsum(sizes(labels))[:-1])

    def outline(at: int) -> shapely.Polygon:
        points = (surface.cells.xyz[members[at]] - planes.centres[at]) @ seen[at].T
        return _around(points, spacing[at])

    calls = zip(progress.track(range(len(planes)), "Outlining the faces"))
    flat = np.fromiter(in_threads(outline, calls), object, len(planes))
    return RegionOutlines(flat, planes.centres, axes, spacing)


def extents(polygons: Shapes) -> tuple[Floats, Floats]:
    """The greatest and the least distance across each."""
    lengths, widths = np.empty((2, len(polygons)))
    for at, hull in enumerate(shapely.convex_hull(polygons)):
        corners = shapely.get_coordinates(hull)
        lengths[at] = norm(corners - corners[:, None]).max()
        widths[at] = np.ptp(corners @ unit(across(np.diff(corners, axis=0))).T, axis=0).min()
    return lengths, widths


def _around(points: Floats, spacing: float) -> shapely.Polygon:
    low, span = points.min(axis=0), np.ptp(points, axis=0)
    pixel = max(spacing / _PIXELS, span.max() / _MOST_PIXELS)
    columns, rows = np.rint((points - low) / pixel).astype(int).T + _MARGIN
    dots = np.zeros((rows.max() + _MARGIN + 1, columns.max() + _MARGIN + 1), np.uint8)
    dots[rows, columns] = 1
    filled = cv2.erode(cv2.dilate(dots, _BRIDGE), _SHRINK)
    rings, tree = cv2.findContours(filled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(ring) for ring in rings]
    outer = int(np.argmax(areas))
    holes = [int(i) for i in np.flatnonzero(tree[0, :, 3] == outer) if areas[i] > _LEAST_HOLE]
    shell, *inner = ((rings[i][:, 0] - _MARGIN) * pixel + low for i in (outer, *holes))
    polygon = shapely.Polygon(shell, inner)
    if not polygon.is_valid:  # it touches itself at a pixel's corner
        polygon = max(shapely.get_parts(polygon.buffer(pixel / 4)), key=shapely.area)
    return polygon.simplify(1.5 * pixel)
