"""How well each region fits its plane: its misfit, its curve and the doubt in its pole."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fracture_mapper.core.arrays import Floats, Indices
from fracture_mapper.geometry.vectors import dot
from fracture_mapper.surfaces.facets.outlines import axes_within
from fracture_mapper.surfaces.facets.planes import Planes
from fracture_mapper.surfaces.facets.regions import sizes
from fracture_mapper.surfaces.facets.surface import Surface

_CONE_95 = 2.45  # standard deviations, in two dimensions
# Waves do not average out as noise does. They tilt a face as this many independent points would.
_WAVES = 6


@dataclass(frozen=True)
class Fits:
    misfits: Floats  # of the points themselves, not of the cells' means
    curved: Floats  # the share of the cells' variance about the plane that a steady curve explains
    pole_errors: Floats


def fits_of(surface: Surface, labels: Indices, planes: Planes) -> Fits:
    inside = np.flatnonzero(labels >= 0)
    region, cells = labels[inside], surface.cells
    shares = cells.counts[inside] / planes.weights[region]

    def mean(values: Floats) -> Floats:
        return np.bincount(region, shares * values)

    misfits = np.sqrt(mean(planes.offsets(region, cells.samples[inside]) ** 2))
    off = planes.offsets(region, cells.xyz[inside])
    steps = (cells.xyz[inside] - planes.centres[region]) / planes.spreads[region, 2:]
    x, y = (dot(steps, axis[region]) for axis in axes_within(planes.normals).swapaxes(0, 1))
    terms = [1, x, y, x * x, x * y, y * y]
    products, moments = np.empty((len(planes), 6, 6)), np.empty((len(planes), 6))
    for i, term in enumerate(terms):
        moments[:, i] = mean(term * off)
        for j in range(i + 1):
            products[:, i, j] = products[:, j, i] = mean(term * terms[j])
    curve = np.linalg.solve(products + 1e-9 * np.eye(6), moments[..., None])[..., 0]
    variance = np.maximum(planes.misfits**2, 1e-300)

    # What a cell's offset has in common with its neighbour's is waviness, and the rest is noise.
    beside = surface.neighbours[inside, 3]
    theirs = np.where(labels[beside] == region, planes.offsets(region, cells.xyz[beside]), 0)
    wavy = np.clip(mean(off * theirs), 0, variance)
    tilt = np.sqrt((variance - wavy) / sizes(labels) + wavy / _WAVES) / planes.spreads[:, 1]
    return Fits(misfits, dot(curve, moments) / variance, np.degrees(np.arctan(_CONE_95 * tilt)))
