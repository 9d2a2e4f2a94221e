"""A cloud is a file of points, or a mesh that gives points, read a chunk at a time."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from fracture_mapper.io.clouds.e57 import open_e57
from fracture_mapper.io.clouds.las import open_las
from fracture_mapper.io.clouds.ply import open_ply
from fracture_mapper.io.clouds.points import Cloud, Points, Reference, not_a_cloud, reading
from fracture_mapper.io.clouds.text import open_text
from fracture_mapper.io.placement import crs_beside

__all__ = ["Cloud", "Points", "Reference", "open_cloud"]

_SIGNATURES = {b"LASF": open_las, b"ply": open_ply, b"ASTM-E57": open_e57}
_SIGNED = (".las", ".laz", ".ply", ".e57")


def open_cloud(path: Path) -> Cloud:
    with reading(path):
        with path.open("rb") as file:
            start = file.read(8)
        opener = next((way for mark, way in _SIGNATURES.items() if start.startswith(mark)), None)
        if not opener and path.suffix.lower() in _SIGNED:
            raise not_a_cloud(path)
        cloud = (opener or open_text)(path)
    return cloud if cloud.crs else replace(cloud, crs=crs_beside(path))
