"""A surface as a whole: its area, slope and noise, and how small a face it can show."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fracture_mapper.core.arrays import Floats
from fracture_mapper.geometry.facets import Facets
from fracture_mapper.geometry.poles import downward, principal_axes
from fracture_mapper.geometry.vectors import dot
from fracture_mapper.surfaces.facets.cells import PointCells
from fracture_mapper.surfaces.facets.surface import CellSurface

_SAMPLE = 50_000  # cells
_STRAY = 10  # times the usual spacing; a cell so alone stands for no area
_NARROWEST = 3  # spacings
# A DSM smears a sheer step or an overhang into a ramp of up to about so many pixels, whose dip is
# not the joint's.
_SMEAR = 8


def least_width(cells: PointCells, spacing: Floats) -> Floats:
    """Of a face among cells of this spacing."""
    return np.maximum(_NARROWEST * spacing, _SMEAR * cells.pixel)


def survey_of(surface: CellSurface) -> Facets:
    """With no facets yet."""
    some = np.arange(0, len(surface), len(surface) // _SAMPLE + 1)
    cells, spacing = surface.cells, surface.spacing[some].astype(float)
    areas = np.where(spacing <= _STRAY * np.median(spacing), spacing**2, 0)
    xyz = cells.xyz[some] - np.average(cells.xyz[some], axis=0, weights=areas)
    slope = -downward(principal_axes(xyz, areas)[1][0])
    if cells.is_dsm:
        areas /= np.maximum(np.abs(surface.normals[some, 2]), 0.1)
    smooth = some[surface.thickness[some] <= np.median(surface.thickness[some])]
    around = surface.neighbours[smooth]
    steps = cells.samples[around] - cells.xyz[around].mean(axis=1, keepdims=True)
    scatter = np.sqrt(np.mean(dot(steps, surface.normals[smooth, None]) ** 2, axis=1))
    return replace(
        Facets.none(),
        surface_area=float(areas.sum()) * len(surface) / len(some),
        slope=slope,
        noise=float(np.median(scatter)),
        least_width=float(least_width(cells, np.median(spacing))),
    )
