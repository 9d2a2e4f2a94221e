"""The search for facets, on one screen.

    points -> cells -> surface -> flat regions -> outlines, fits and edges -> joints

No length is set beforehand: each is a multiple of the cells' spacing or of their scatter.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import shapely

from fracture_mapper.core.arrays import Floats, Indices, quantiles
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.facets import Facets
from fracture_mapper.geometry.poles import downward
from fracture_mapper.geometry.vectors import norm
from fracture_mapper.io.heights import Heights
from fracture_mapper.surfaces.facets.cells import PointCells, cells_of_points
from fracture_mapper.surfaces.facets.dsm import cells_of_dsm
from fracture_mapper.surfaces.facets.edges import edges_of
from fracture_mapper.surfaces.facets.fits import fits_of
from fracture_mapper.surfaces.facets.joints import Candidates, are_joints, are_whole
from fracture_mapper.surfaces.facets.outlines import extents, outlines_of
from fracture_mapper.surfaces.facets.planes import fit_planes
from fracture_mapper.surfaces.facets.regions import (
    across_waves,
    find_regions,
    kept,
    planes_of,
    sizes,
)
from fracture_mapper.surfaces.facets.surface import CellSurface, surface_of
from fracture_mapper.surfaces.facets.survey import least_width, survey_of

_FEWEST_CELLS = 30
_LOOSEST_RAMP = 0.08  # its misfit in plan, over its width there; a step has 0.14
_UNCHANGED = 0.95  # a region that is this share of a larger one is as good


def facets_of_points(progress: Progress, chunks: Iterable[Floats]) -> Facets:
    """The joint faces in a cloud, given as (n, 3) arrays of metres, which are read once."""
    with progress.part(0, 0.35):
        cells = cells_of_points(progress, chunks)
    with progress.part(0.35, 1):
        return _facets(progress, cells, np.eye(3)[2])


def facets_of_dsm(
    progress: Progress, heights: Heights, rock: shapely.Geometry | None = None
) -> Facets:
    """The joint faces in a DSM, or in its part `rock`. All is in `Frame.in_space` metres."""
    with progress.part(0, 0.2):
        cells = cells_of_dsm(progress, heights, rock)
    with progress.part(0.2, 1):
        axes = heights.frame.axes
        return _facets(progress, cells, np.asarray(np.eye(3) if axes is None else axes)[:, 2])


def _facets(progress: Progress, cells: PointCells, up: Floats) -> Facets:
    if len(cells) < 2 * _FEWEST_CELLS:
        return Facets.none()
    with progress.part(0, 0.3):
        surface = surface_of(progress, cells)
    with progress.part(0.3, 0.65):
        labels = find_regions(progress, surface)
    with progress.part(0.65, 0.8):
        labels = _large_enough(surface, _with_wavy_faces_whole(progress, surface, labels))
    survey = survey_of(surface)
    if labels.max() < 0:
        return survey
    planes = planes_of(surface, labels)
    with progress.part(0.8, 0.9):
        outlines = outlines_of(progress, surface, labels, planes)
    with progress.part(0.9, 0.95):
        edges = edges_of(progress, surface, planes, outlines)
    fits, shapes = fits_of(surface, labels, planes), outlines.square_on(planes.normals)
    areas, sparseness = shapely.area(shapes), outlines.spacing / np.median(surface.spacing)
    found = Candidates(planes, fits, edges, areas / survey.surface_area, sparseness)
    with progress.part(0.95, 1):
        joints = np.flatnonzero(are_joints(progress, found, survey.slope, up))
    joints = joints[np.argsort(-areas[joints], kind="stable")]
    lengths, widths = extents(shapes[joints])
    return replace(
        survey,
        centres=planes.centres[joints] + cells.origin,
        poles=-downward(planes.normals[joints]),
        outlines=outlines.polygons(joints, cells.origin),
        areas=areas[joints],
        lengths=lengths,
        widths=widths,
        misfits=fits.misfits[joints],
        pole_errors=fits.pole_errors[joints],
        counts=planes.weights[joints].astype(int),
    )


def _with_wavy_faces_whole(progress: Progress, surface: CellSurface, labels: Indices) -> Indices:
    """Regions are joined across waves where together they make one face."""
    with progress.part(0, 0.6):
        joined = across_waves(progress, surface, labels)
    both, largest = (joined >= 0) & (labels >= 0), np.zeros(joined.max() + 1, int)
    pairs, shared = np.unique(joined[both].astype(int) << 32 | labels[both], return_counts=True)
    np.maximum.at(largest, pairs >> 32, shared)
    joined = _large_enough(surface, kept(joined, largest < _UNCHANGED * sizes(joined)))
    if joined.max() < 0:
        return labels
    planes = planes_of(surface, joined)
    with progress.part(0.6, 0.8):
        outlines = outlines_of(progress, surface, joined, planes)
    with progress.part(0.8, 1):
        joined = kept(joined, are_whole(planes, edges_of(progress, surface, planes, outlines)))
    # Of a piece that is mostly in such a face, the crumbs left over are no face of their own.
    taken = np.bincount(labels + 1, joined >= 0)[1:]
    labels = kept(labels, taken < sizes(labels) / 2)
    return np.where(joined >= 0, joined + labels.max() + 1, labels)


def _large_enough(surface: CellSurface, labels: Indices) -> Indices:
    """Without the regions too small to have a plane, such as a scan line or a step in a DSM."""
    labels = kept(labels, sizes(labels) >= _FEWEST_CELLS)
    if labels.max() < 0:
        return labels
    inside = labels >= 0
    sampled = surface.cells.xyz[inside] * (1, 1, not surface.cells.is_dsm)
    widths = fit_planes(labels[inside], sampled, np.ones(len(sampled))).widths
    spacing = quantiles(surface.spacing[inside], labels[inside], len(widths), 0.5)
    if surface.cells.is_dsm:
        # A sheer step with some ground above and below it is fitted by a ramp, but loosely.
        planes = planes_of(surface, labels)
        widths[planes.misfits * norm(planes.normals[:, :2]) > _LOOSEST_RAMP * widths] = 0
    return kept(labels, widths >= least_width(surface.cells, spacing))
