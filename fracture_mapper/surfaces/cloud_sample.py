"""A random sample of a cloud, from which its view and its shades are settled."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.poles import principal_axes
from fracture_mapper.io.clouds import Cloud
from fracture_mapper.io.clouds.mesh import blended

NEIGHBOURS = 20
# Below this, the depth of the points says nothing about which side of a wall is its foot.
LEAST_LEAN = math.tan(math.radians(5))
_SAMPLE = 40_000
_FEWEST_POINTS = 100
_STEEP_DEG = 35
_LEAST_STEEP_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class CloudSample:
    cloud: Cloud
    count: int  # of the cloud's usable points
    origin: Floats  # one of its middle places, in its own coordinates
    to_metres: Floats  # from a step in the cloud to east, true north and up
    points: Floats  # the sample, in those metres from the origin
    brightest: float  # of all its colours; 0 if they show nothing
    intensities: Floats  # of the sample's points that have one

    def in_metres(self, xyz: Floats) -> Floats:
        return (xyz - self.origin) @ self.to_metres.T

    @property
    def viewpoint(self) -> Floats | None:
        place = self.cloud.reference.viewpoint
        return None if place is None else self.in_metres(np.array(place))

    @cached_property
    def surface(self) -> tuple[Floats, Floats]:
        return with_normals(self.points)


def with_normals(points: Floats) -> tuple[Floats, Floats]:
    """The points less the stray ones, and a normal of either sign for each."""
    distances, neighbours = KDTree(points).query(points, NEIGHBOURS)
    dense = distances[:, -1] <= 5 * np.median(distances[:, -1])
    patches = points[neighbours[dense]]
    patches -= patches.mean(axis=1, keepdims=True)
    return points[dense], principal_axes(patches, np.ones(patches.shape[:2]))[1][:, 0]


def is_steep(normals: Floats) -> Flags:
    return np.asarray(np.abs(normals[:, 2]) < math.cos(math.radians(_STEEP_DEG)))


def is_wall(normals: Floats) -> Flags:
    """The steep parts, so that a quarry floor or a crest does not count; or all, if few are."""
    steep = is_steep(normals)
    return steep if steep.mean() >= _LEAST_STEEP_SHARE else np.ones_like(steep)


def take_sample(progress: Progress, cloud: Cloud) -> CloudSample:
    intensities: Floats = np.empty(0)
    if mesh := cloud.mesh:
        places = mesh.sample(np.arange(len(mesh.triangles)), _SAMPLE / mesh.areas.sum())
        xyz = np.vstack([blended(mesh.corners(some), weights) for some, weights in places])
        count = len(mesh.vertices)
        brightest = 255.0 if mesh.textures else _brightest([mesh.colours])
    else:
        xyz, count, brightest, intensities = _sampled(progress, cloud)
    origin = np.median(xyz, axis=0)
    to_metres = cloud.to_metres(origin)
    points = (xyz - origin) @ to_metres.T
    return CloudSample(cloud, count, origin, to_metres, points, brightest, intensities)


def _sampled(progress: Progress, cloud: Cloud) -> tuple[Floats, int, float, Floats]:
    # A usual seed would repeat the numbers that placed a simulated cloud's points.
    rng = np.random.default_rng([cloud.count, _SAMPLE])
    samples, count, top = [], 0, 0.0
    for points in cloud.chunks(progress, "Reading the cloud"):
        samples.append(points.take(rng.random(len(points.xyz)) < _SAMPLE / cloud.count))
        count += len(points.xyz)
        if points.rgb is not None:
            top = max(top, float(np.nanmax(points.rgb, initial=0)))
    if sum(len(some.xyz) for some in samples) < _FEWEST_POINTS:
        raise InputError(f"{cloud.path} has only {count} usable points; export a dense cloud.")
    intensities = np.concatenate([[], *(s.intensity for s in samples if s.intensity is not None)])
    intensities = intensities[np.isfinite(intensities)]
    # A scanner with no camera copies its intensity into the colours, which then give no apertures.
    is_grey = not any(np.ptp(some.rgb, axis=1).any() for some in samples if some.rgb is not None)
    is_copy = is_grey and len(np.unique(intensities)) > 1
    brightest = top if _brightest([some.rgb for some in samples]) and not is_copy else 0.0
    xyz = np.vstack([some.xyz for some in samples])
    return xyz, count, brightest, intensities


def _brightest(parts: list[Floats | None]) -> float:
    """0 where nearly all is one colour, as programs write for points that were never coloured."""
    colours = np.vstack([np.empty((0, 3)), *(part for part in parts if part is not None)])
    colours = colours[np.isfinite(colours).all(axis=1)]
    varied = len(colours) and np.ptp(np.quantile(colours, [0.001, 0.999], axis=0), axis=0).any()
    return float(colours.max()) if varied else 0.0
