"""A view is how a cloud is seen face on: the plane, the extent and the spacing of the points.

All of it is settled from a random sample, so the cloud itself is never held.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import shapely
from pyproj import CRS
from scipy.spatial import KDTree

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.frame import PLAN, Frame
from fracture_mapper.geometry.poles import exact_orientation_text, face_axes, facing, principal_axes
from fracture_mapper.io.clouds import Cloud
from fracture_mapper.io.heights import metres_per_height

_SAMPLE = 40_000
_FEWEST_POINTS = 100
_NEIGHBOURS = 20
_STEEP_DEG = 35
_LEAST_STEEP_SHARE = 0.15
# Below this, the depth of the points says nothing about which side of a wall is its foot.
_LEAST_LEAN = math.tan(math.radians(5))


@dataclass(frozen=True)
class FaceView:
    face: tuple[float, float]  # dip and dip direction
    origin: Floats  # a point of the face, in the cloud's coordinates
    matrix: Floats  # from a step in the cloud to metres right, up and toward the viewer
    low: Floats  # right and up; beyond these corners lie only stray points
    high: Floats
    spacing: float  # between neighbouring points, as seen
    count: int  # of usable points
    white: float  # the value of a full colour
    outside_guessed: bool  # nothing in the cloud says which side of it is the rock

    def project(self, xyz: Floats) -> Floats:
        return (xyz - self.origin) @ self.matrix.T

    def to_world(self, corner: Floats) -> Floats:
        """The 3 x 4 matrix back to the cloud, from face coordinates that start at `corner`."""
        back = np.linalg.inv(self.matrix)
        return np.column_stack([back, self.origin + back[:, :2] @ corner])


def choose_view(
    progress: Progress, cloud: Cloud, crs: CRS | None, face: tuple[float, float] | None
) -> FaceView:
    sample, count, white = _survey(progress, cloud)
    origin = np.median(sample, axis=0)
    to_metres = np.diag([1.0, 1.0, metres_per_height(crs)])
    to_metres[:2, :2] = Frame.of(cloud.path, crs, shapely.points(origin[:2]), PLAN).matrix
    ground = (sample - origin) @ to_metres.T
    face, guessed = (face, False) if face else _fitted_face(progress, cloud, ground)
    axes = face_axes(*face)
    seen = np.unique(ground @ axes[:2].T, axis=0)
    low, high = np.quantile(seen, [0.001, 0.999], axis=0)
    if len(seen) <= _NEIGHBOURS or np.min(high - low) <= 1e-4 * np.max(high - low):
        raise InputError(
            f"{cloud.path} covers no area when seen from {face[0]:g}/{face[1]:g}; "
            "check the cloud, and --face if you gave it."
        )
    reach = np.median(KDTree(seen).query(seen[::8], [_NEIGHBOURS + 1])[0])
    spacing = float(reach) * math.sqrt(math.pi / _NEIGHBOURS * len(sample) / count)
    margin = (high - low) / 4
    return FaceView(
        face, origin, axes @ to_metres, low - margin, high + margin, spacing, count, white, guessed
    )


def _survey(progress: Progress, cloud: Cloud) -> tuple[Floats, int, float]:
    """A random sample of the positions, the number of points, and the scale of their colours."""
    # A usual seed would repeat the numbers that placed a simulated cloud's points.
    rng = np.random.default_rng([cloud.count, _SAMPLE])
    samples, count, brightest = [], 0, 0.0
    for points in cloud.chunks(progress, "Reading the cloud"):
        samples.append(points.xyz[rng.random(len(points.xyz)) < _SAMPLE / cloud.count])
        count += len(points.xyz)
        if points.rgb is None:
            break
        brightest = max(brightest, float(np.nanmax(points.rgb, initial=0)))
    if sum(map(len, samples)) < _FEWEST_POINTS:
        raise InputError(f"{cloud.path} has only {count} usable points; export a dense cloud.")
    if not brightest:
        raise InputError(f"{cloud.path} has no colours; export it again with its RGB values.")
    # LAS should hold 16-bit colours but often holds 8-bit ones, and PLY may hold 0 to 1.
    white = next((top for top in (1, 255, 4095) if brightest <= top), 65535)
    return np.concatenate(samples), count, white


def _fitted_face(
    progress: Progress, cloud: Cloud, points: Floats
) -> tuple[tuple[float, float], bool]:
    """The plane of the steep parts, so that a quarry floor or a crest does not tilt it, and
    whether its outside is a guess."""
    distances, neighbours = KDTree(points).query(points, _NEIGHBOURS)
    dense = distances[:, -1] <= 5 * np.median(distances[:, -1])
    points, patches = points[dense], points[neighbours[dense]]
    patches -= patches.mean(axis=1, keepdims=True)
    normals = principal_axes(patches, np.ones(patches.shape[:2]))[1][:, 0]
    steep = np.abs(normals[:, 2]) < math.cos(math.radians(_STEEP_DEG))
    wall = points[steep] if steep.mean() >= _LEAST_STEEP_SHARE else points
    kept = np.ones(len(wall), bool)
    for _ in range(5):
        centred = wall - wall[kept].mean(axis=0)
        extents, axes = principal_axes(centred, kept)
        offsets = np.abs(centred @ axes[0])
        kept = offsets <= 4 * np.median(offsets)
    if extents[0] > 0.4 * extents[1]:
        progress.warn(
            f"{cloud.path} is far from one plane, so parts of it are seen at a slant; cut it into "
            "faces, or give --face for each."
        )
    # Outside is where the ground comes forward as it gets lower.
    outward = axes[0]
    level = np.array([outward[0], outward[1], 0.0])
    lean = np.cov(points @ level, points[:, 2])
    if abs(outward[2]) > 0.5:
        outward = outward * np.sign(outward[2])
    elif lean[0, 1] > 0:
        outward = -outward
    dip, direction = (round(float(angle), 1) for angle in facing(outward))
    guessed = bool(abs(outward[2]) <= 0.5 and abs(lean[0, 1]) < _LEAST_LEAN * lean[1, 1])
    if guessed:
        other = round(180 - dip, 1), round((direction + 180) % 360, 1)
        progress.warn(
            f"{cloud.path} is nearly vertical, so its outside is a guess, on which nothing will "
            f"be screened; run again with --face {exact_orientation_text(dip, direction)} or "
            f"--face {exact_orientation_text(*other)}, whichever way the face looks."
        )
    return (dip, direction % 360), guessed
