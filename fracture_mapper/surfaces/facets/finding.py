"""The search for facets, on one screen."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import shapely

from fracture_mapper.core.arrays import Floats, Indices, quantiles
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.facets import Facets
from fracture_mapper.geometry.poles import downward, principal_axes
from fracture_mapper.geometry.vectors import dot
from fracture_mapper.io.heights import Heights
from fracture_mapper.surfaces.facets.cells import Cells, cells_of_points
from fracture_mapper.surfaces.facets.dsm import cells_of_dsm
from fracture_mapper.surfaces.facets.fits import fits_of
from fracture_mapper.surfaces.facets.joints import are_joints
from fracture_mapper.surfaces.facets.outlines import extents, outlines_of
from fracture_mapper.surfaces.facets.planes import fit_planes
from fracture_mapper.surfaces.facets.regions import find_regions, kept, planes_of, sizes
from fracture_mapper.surfaces.facets.surface import Surface, surface_of

_FEWEST_CELLS = 30
_NARROWEST = 3  # spacings


def facets_of_points(progress: Progress, chunks: Iterable[Floats]) -> Facets:
    """The joint faces in a cloud, given as (n, 3) arrays of metres, which are read once."""
    with progress.part(0, 0.4):
        cells = cells_of_points(progress, chunks)
    with progress.part(0.4, 1):
        return _facets(progress, cells)


def facets_of_dsm(
    progress: Progress, heights: Heights, rock: shapely.Geometry | None = None
) -> Facets:
    """The joint faces in a DSM, or in its part `rock`. All is in ground x, y and height."""
    with progress.part(0, 0.3):
        cells = cells_of_dsm(progress, heights, rock)
    with progress.part(0.3, 1):
        return _facets(progress, cells)


def _facets(progress: Progress, cells: Cells) -> Facets:
    if len(cells) < 2 * _FEWEST_CELLS:
        return Facets.none()
    with progress.part(0, 0.35):
        surface = surface_of(progress, cells)
    with progress.part(0.35, 0.8):
        labels = _large_enough(surface, find_regions(progress, surface))
    survey = _survey(surface)
    if labels.max() < 0:
        return survey
    planes = planes_of(surface, labels)
    with progress.part(0.8, 0.95):
        outlines = outlines_of(progress, surface, labels, planes)
    fits = fits_of(surface, labels, planes)
    shapes = outlines.square_on(planes.normals)
    areas = shapely.area(shapes)
    progress.progress(0.97, "Telling joints from other surfaces")
    joints = np.flatnonzero(
        are_joints(surface, planes, outlines, fits, areas, survey.slope, survey.surface_area)
    )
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


def _large_enough(surface: Surface, labels: Indices) -> Indices:
    """Without the regions too small to have a plane, such as a scan line or a step in a DSM."""
    labels = kept(labels, sizes(labels) >= _FEWEST_CELLS)
    if labels.max() < 0:
        return labels
    inside = labels >= 0
    sampled = surface.cells.xyz[inside] * (1, 1, not surface.cells.is_dsm)
    spreads = fit_planes(labels[inside], sampled, np.ones(len(sampled))).spreads
    spacing = quantiles(surface.spacing[inside], labels[inside], len(spreads), 0.5)
    return kept(labels, math.sqrt(12) * spreads[:, 1] >= _NARROWEST * spacing)


def _survey(surface: Surface) -> Facets:
    """What is known of the whole surface, with no facets yet."""
    some = np.arange(0, len(surface), len(surface) // 50_000 + 1)
    cells, spacing = surface.cells, surface.spacing[some].astype(float)
    areas = np.where(spacing < 10 * np.median(spacing), spacing**2, 0)  # strays stand for none
    xyz = cells.xyz[some] - np.average(cells.xyz[some], axis=0, weights=areas)
    slope = -downward(principal_axes(xyz, areas)[1][0])
    if cells.is_dsm:
        areas /= np.maximum(np.abs(surface.normals[some, 2]), 0.1)
    around = surface.neighbours[some]
    steps = cells.samples[around] - cells.xyz[around].mean(axis=1, keepdims=True)
    scatter = np.sqrt(np.mean(dot(steps, surface.normals[some, None]) ** 2, axis=1))
    smooth = surface.thickness[some] <= np.median(surface.thickness[some])
    return replace(
        Facets.none(),
        surface_area=float(areas.sum()) * len(surface) / len(some),
        slope=slope,
        noise=float(np.median(scatter[smooth])),
        least_width=_NARROWEST * float(np.median(spacing)),
    )
