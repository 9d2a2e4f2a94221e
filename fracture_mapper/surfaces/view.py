"""A view is how a cloud is seen face on: the plane or the sweep, the extent, and the detail.

All of it is settled from a sample, so the cloud itself is never held.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.poles import exact_orientation_text, face_axes, facing, principal_axes
from fracture_mapper.geometry.sweep import Sweep
from fracture_mapper.io.clouds.mesh import in_batches
from fracture_mapper.surfaces.cloud_sample import (
    LEAST_LEAN,
    NEIGHBOURS,
    CloudSample,
    is_wall,
    with_normals,
)


@dataclass(frozen=True)
class FaceView:
    origin: Floats  # a point of the face, in the cloud's coordinates
    matrix: Floats  # from a step in the cloud to metres right, up and outward, or to the sweep's
    low: Floats  # right and up; beyond these corners lie only stray points
    high: Floats
    spacing: float  # between neighbouring points, as seen
    face: tuple[float, float] | None = None  # dip and dip direction, unless it is unrolled
    outside_guessed: bool = False  # nothing in the cloud says which side of it is the rock
    sweep: Sweep | None = None
    depths: tuple[float, float] = (-math.inf, math.inf)  # keep another wall from hiding this one

    def project(self, xyz: Floats) -> Floats:
        """Right, up and depth; NaN for what is not on an unrolled wall."""
        points = (xyz - self.origin) @ self.matrix.T
        return _unrolled(self.sweep, self.depths, points) if self.sweep else points

    def to_world(self, zero: Floats) -> Floats:
        """The 3 x 4 matrix back to the cloud, from face coordinates that start at `zero`."""
        back = np.linalg.inv(self.matrix)
        return np.column_stack([back, self.origin + back[:, :2] @ zero])


def flat_view(
    progress: Progress, sample: CloudSample, face: tuple[float, float] | None
) -> FaceView:
    face, guessed = (face, False) if face else _fitted_face(progress, sample)
    axes = face_axes(*face)
    low, high, spacing = _extent(
        sample, sample.points @ axes[:2].T, f"from {face[0]:g}/{face[1]:g}"
    )
    return FaceView(sample.origin, axes @ sample.to_metres, low, high, spacing, face, guessed)


def unrolled_view(sample: CloudSample, sweep: Sweep, depths: tuple[float, float]) -> FaceView:
    seen = _unrolled(sweep, depths, sample.points)
    spacing = _extent(sample, seen[np.isfinite(seen[:, 2]), :2], "along the line")[2]
    low, high = np.transpose([(curve.start, curve.stop) for curve in (sweep.line, sweep.section)])
    return FaceView(sample.origin, sample.to_metres, low, high, spacing, sweep=sweep, depths=depths)


def steep_plane(points: Floats) -> tuple[Floats, bool]:
    """A pole, of either sign, of the wall among some points, and whether it is far from a plane."""
    return _wall_plane(*with_normals(points))


def _unrolled(sweep: Sweep, depths: tuple[float, float], points: Floats) -> Floats:
    seen = sweep.unroll(points)
    return np.where((seen[:, 2:] >= depths[0]) & (seen[:, 2:] <= depths[1]), seen, np.nan)


def _extent(sample: CloudSample, seen: Floats, how: str) -> tuple[Floats, Floats, float]:
    """The corners around the sample as it is seen, and the spacing of the cloud's points."""
    seen = np.unique(seen, axis=0)
    low, high = np.quantile(seen, [0.001, 0.999], axis=0) if len(seen) else np.zeros((2, 2))
    if len(seen) <= NEIGHBOURS or np.min(high - low) <= 1e-4 * np.max(high - low):
        raise InputError(
            f"{sample.cloud.path} covers no area when seen {how}; check the cloud, and --face or "
            "--along if you gave it."
        )
    reach = np.median(KDTree(seen).query(seen[::8], [NEIGHBOURS + 1])[0])
    spacing = float(reach) * math.sqrt(math.pi / NEIGHBOURS * len(sample.points) / sample.count)
    margin = (high - low) / 4
    return low - margin, high + margin, spacing


def _wall_plane(points: Floats, normals: Floats) -> tuple[Floats, bool]:
    wall = points[is_wall(normals)]
    kept = np.ones(len(wall), bool)
    for _ in range(5):
        centred = wall - wall[kept].mean(axis=0)
        extents, axes = principal_axes(centred, kept)
        offsets = np.abs(centred @ axes[0])
        kept = offsets <= 4 * np.median(offsets)
    return axes[0], bool(extents[0] > 0.4 * extents[1])


def _fitted_face(progress: Progress, sample: CloudSample) -> tuple[tuple[float, float], bool]:
    """The plane of the wall, and whether its outside is a guess."""
    (pole, is_bent), path = _wall_plane(*sample.surface), sample.cloud.path
    if is_bent:
        progress.warn(
            f"{path} is far from one plane, so parts of it are seen at a slant; unroll it with "
            "--along, or cut it into faces and give --face for each."
        )
    outward, guessed = _outside(sample, pole)
    dip, direction = (round(float(angle), 1) for angle in facing(outward))
    if guessed:
        other = round(180 - dip, 1), round((direction + 180) % 360, 1)
        progress.warn(
            f"{path} is nearly vertical, so its outside is a guess, on which nothing will "
            f"be screened; run again with --face {exact_orientation_text(dip, direction)} or "
            f"--face {exact_orientation_text(*other)}, whichever way the face looks."
        )
    return (dip, direction % 360), guessed


def _outside(sample: CloudSample, pole: Floats) -> tuple[Floats, bool]:
    """The end of a wall's pole that points into the air, and whether that is a guess."""
    points, mesh = sample.surface[0], sample.cloud.mesh
    lean = np.cov(points @ (pole * (1, 1, 0)), points[:, 2])
    guessed = False
    if sample.viewpoint is not None:
        side = sample.viewpoint @ pole
    elif abs(pole[2]) > 0.5:
        side = pole[2]
    else:  # the ground comes forward as it gets lower
        side, guessed = -lean[0, 1], bool(abs(lean[0, 1]) < LEAST_LEAN * lean[1, 1])
        if guessed and mesh:  # most programs wind their triangles to face the air, but not all
            batches = in_batches(np.arange(len(mesh.triangles)))
            side = sum(np.nansum(mesh.normals(some), axis=0) for some in batches) @ pole
    return -pole if side < 0 else pole, guessed
