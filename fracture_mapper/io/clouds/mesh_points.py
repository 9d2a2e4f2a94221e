"""A mesh as a cloud, of points spread evenly over it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pyproj import CRS

from fracture_mapper.core.errors import InputError
from fracture_mapper.io.clouds.mesh import Mesh, blended, colours_at, read_texture
from fracture_mapper.io.clouds.points import Cloud, Points, check_precision

# Two points for each triangle keep all of a fine mesh's shape. A coarse one's flat parts need more.
_POINTS_A_TRIANGLE = 2
_FEWEST, _MOST = 200_000, 20_000_000


def mesh_cloud(path: Path, mesh: Mesh, crs: CRS | None = None) -> Cloud:
    if not 0 <= mesh.triangles.min() <= mesh.triangles.max() < len(mesh.vertices):
        raise ValueError("a face has a vertex that is not there")
    if not mesh.areas.any():
        raise InputError(f"{path} has only faces with no area; export it again.")
    check_precision(path, mesh.vertices)
    count = int(np.clip(_POINTS_A_TRIANGLE * len(mesh.triangles), _FEWEST, _MOST))

    def read() -> Iterator[tuple[Points, bool]]:
        for name, among in mesh.by_texture():
            texture = read_texture(name) if name and name.is_file() else None
            for triangle, weights in mesh.sample(among, count / mesh.areas.sum()):
                rgb = np.full(weights.shape, np.nan) if mesh.textures else None
                if texture is not None and mesh.uv is not None:
                    rgb = colours_at(texture, blended(mesh.uv[triangle], weights))
                elif mesh.colours is not None and not mesh.textures:
                    rgb = blended(mesh.colours[mesh.triangles[triangle]], weights)
                xyz = blended(mesh.corners(triangle), weights)
                yield Points(xyz, None if rgb is None else rgb.astype(np.float32)), True

    return Cloud(path, count, crs, read, counted=False, mesh=mesh)
