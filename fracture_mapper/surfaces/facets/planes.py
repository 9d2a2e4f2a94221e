"""Least-squares planes through many groups of points at once.

A symmetric 3 x 3 matrix is held as six rows (xx, yy, zz, xy, xz, yz), with a column for each group.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fracture_mapper.core.arrays import Floats, Indices
from fracture_mapper.geometry.vectors import dot, unit

PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))


@dataclass(frozen=True)
class FittedPlanes:
    weights: Floats
    centres: Floats
    scatter: Floats  # the covariance about the centre
    normals: Floats
    spreads: Floats  # (n, 3) root mean square: off the plane, across it and along it

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def misfits(self) -> Floats:
        return self.spreads[:, 0]

    @property
    def widths(self) -> Floats:
        """Of the rectangles that have these spreads."""
        return np.asarray(np.sqrt(12) * self.spreads[:, 1])

    @property
    def thickness(self) -> Floats:
        """The misfit for the width: 0 for a plane, and near 1 for a bush."""
        return self.misfits / self.spreads[:, 1]

    def offsets(self, which: Indices, points: Floats) -> Floats:
        """The signed distance of each point from one of the planes."""
        return dot(points - self.centres.take(which, axis=0), self.normals.take(which, axis=0))

    def variance_along(self, which: Indices, directions: Floats) -> Floats:
        terms = (
            (1 if i == j else 2) * row[which] * directions[:, i] * directions[:, j]
            for row, (i, j) in zip(self.scatter, PAIRS, strict=True)
        )
        return np.asarray(sum(terms))

    def joined(self, group: Indices) -> FittedPlanes:
        return fit_planes(group, self.centres, self.weights, self.scatter)


def fit_planes(
    group: Indices, points: Floats, weights: Floats | Indices, scatter: Floats | None = None
) -> FittedPlanes:
    """A plane for each group, none of which is empty. Points may have a scatter of their own."""
    total = np.bincount(group, weights).astype(float)
    centres = np.stack([np.bincount(group, weights * axis) / total for axis in points.T], axis=-1)
    steps = [axis - centre[group] for axis, centre in zip(points.T, centres.T, strict=True)]
    pooled = np.empty((6, len(total)))
    for row, (i, j) in enumerate(PAIRS):
        products = steps[i] * steps[j] + (0 if scatter is None else scatter[row])
        pooled[row] = np.bincount(group, weights * products) / total
    return FittedPlanes(total, centres, pooled, *flattest(pooled))


def axes_within(normals: Floats) -> Floats:
    """Two unit vectors at right angles in each plane."""
    first = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    return np.stack([first, np.cross(normals, first)], axis=1)


def flattest(scatter: Floats) -> tuple[Floats, Floats]:
    """The normals and spreads of covariances.

    The eigenvalues are in closed form (Smith 1961, Communications of the ACM 4, 168), which is many
    times faster than LAPACK on matrices so small.
    """
    xx, yy, zz, xy, xz, yz = scatter.astype(float)
    mean = (xx + yy + zz) / 3
    a, b, c = xx - mean, yy - mean, zz - mean
    size = np.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
    determinant = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
    angle = np.arccos(np.clip(determinant / np.maximum(2 * size * size * size, 1e-300), -1, 1)) / 3
    most, least = mean + 2 * size * np.cos(angle), mean + 2 * size * np.cos(angle + 2 * np.pi / 3)
    a, b, c = xx - least, yy - least, zz - least
    # Each row of the adjugate lies along the normal; the longest is the best conditioned.
    diagonal = np.array([b * c - yz * yz, a * c - xz * xz, a * b - xy * xy])
    ab, ac, bc = xz * yz - xy * c, xy * yz - xz * b, xy * xz - a * yz
    best = diagonal.argmax(axis=0)
    rows = (diagonal[0], ab, ac), (ab, diagonal[1], bc), (ac, bc, diagonal[2])
    normals = unit(np.stack([np.choose(best, row) for row in rows], axis=-1), if_zero=3**-0.5)
    variances = np.stack([least, 3 * mean - most - least, most], axis=-1)
    return normals, np.sqrt(np.maximum(variances, 0))
