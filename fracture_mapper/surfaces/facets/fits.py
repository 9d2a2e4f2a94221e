"""How well each region fits its plane: its misfit, its curve and the doubt in its pole."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fracture_mapper.core.arrays import Floats, Indices, sums
from fracture_mapper.geometry.vectors import dot
from fracture_mapper.surfaces.facets.planes import FittedPlanes, axes_within
from fracture_mapper.surfaces.facets.regions import sizes
from fracture_mapper.surfaces.facets.surface import CellSurface

_CONE_95 = 2.45  # standard deviations, in two dimensions
# Waves do not average out as noise does. They tilt a face as this many independent points would.
_WAVES = 3
# Noise rounds a face's edges, which tilts it by up to this times (noise / width)²: fitted to
# synthetic boxes and stairs with noise of 1 to 5% of their widths.
_ROUNDING = 14
_POWERS = [(degree - i, i) for degree in range(4) for i in range(degree + 1)]  # of x and y
_CURVE_SHARE = 0.85  # of the waviness; a joint's has many wavelengths, and no cubic follows it so


@dataclass(frozen=True)
class Fits:
    cells: Indices
    misfits: Floats  # of the points themselves, not of the cells' means
    # How far it bows from its plane, over its spread across, if it is a piece of one smooth curve,
    # as of a boulder, a tunnel or a mound. Otherwise 0.
    bows: Floats
    pole_errors: Floats


def fits_of(surface: CellSurface, labels: Indices, planes: FittedPlanes) -> Fits:
    inside = np.flatnonzero(labels >= 0)
    region, cells, count = labels[inside], surface.cells, sizes(labels)
    shares = cells.counts[inside] / planes.weights[region]

    def mean(values: Floats) -> Floats:
        return sums(region, shares * values, planes)

    misfits = np.sqrt(mean(planes.offsets(region, cells.samples[inside]) ** 2))
    off, variance = planes.offsets(region, cells.xyz[inside]), planes.misfits**2
    # What a cell's offset has in common with its neighbour's is waviness, and the rest is noise.
    beside = surface.neighbours[inside, 3]
    theirs = np.where(labels[beside] == region, planes.offsets(region, cells.xyz[beside]), off)
    noise = np.minimum(mean((off - theirs) ** 2) / 2, variance)
    wavy = variance - noise
    tilt = np.sqrt(noise / count + wavy / _WAVES) / planes.spreads[:, 1]
    rounding = _ROUNDING * np.maximum(misfits**2 - wavy, 0) / planes.widths**2
    cones = np.degrees(np.arctan(np.hypot(_CONE_95 * tilt, rounding)))

    steps = (cells.xyz[inside] - planes.centres[region]) / planes.spreads[region, 2:]
    x, y = (dot(steps, axis[region]) for axis in axes_within(planes.normals).swapaxes(0, 1))
    curve = _variance_of_cubic(mean, x, y, off) - len(_POWERS) * noise / count
    is_curve = curve > np.maximum(_CURVE_SHARE * wavy, variance / 2)
    bows = np.sqrt(np.where(is_curve, curve, 0)) / planes.spreads[:, 1]
    return Fits(count, misfits, bows, cones)


def _variance_of_cubic(mean: Callable[[Floats], Floats], x: Floats, y: Floats, z: Floats) -> Floats:
    """How much of z's variance the best cubic in x and y explains, in each region."""
    moments, with_z, power_of_x = {}, {}, np.ones_like(x)
    for i in range(7):
        term = power_of_x
        for j in range(7 - i):
            moments[i, j] = mean(term)
            if (i, j) in _POWERS:
                with_z[i, j] = mean(term * z)
            term = term * y
        power_of_x = power_of_x * x
    products = np.array([[moments[i + k, j + m] for k, m in _POWERS] for i, j in _POWERS]).T
    known = np.array([with_z[power] for power in _POWERS]).T
    steadied = products + 1e-12 * np.eye(len(_POWERS))
    return dot(np.linalg.solve(steadied, known[..., None])[..., 0], known)
