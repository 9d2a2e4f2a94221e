"""A cloud is a file of points, or a mesh that gives points, read a chunk at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.core.errors import OptionError
from fracture_mapper.geometry.crs import HIGHEST, LOCAL_REACH
from fracture_mapper.io.clouds.e57 import open_e57
from fracture_mapper.io.clouds.las import open_las
from fracture_mapper.io.clouds.obj import open_obj
from fracture_mapper.io.clouds.ply import open_ply
from fracture_mapper.io.clouds.points import (
    Cloud,
    Points,
    Reference,
    not_a_cloud,
    reading,
)
from fracture_mapper.io.clouds.text import open_text
from fracture_mapper.io.placement import crs_beside

__all__ = ["Cloud", "Points", "Reference", "open_cloud"]

_SIGNATURES = {b"LASF": open_las, b"ply": open_ply, b"ASTM-E57": open_e57}
_SIGNED = (".las", ".laz", ".ply", ".e57")
# These write y up unless they are told otherwise, and say who they are at the top of the file.
_Y_UP_PROGRAMS = re.compile(
    rb"^(?:#|comment).*?(blender|polycam|scaniverse|alicevision|modelio|sketchup|3ds max)",
    re.I | re.M,
)


def open_cloud(path: Path, up: str | None = None) -> Cloud:
    """Its points have z up, whichever axis is `up` in the file."""
    with reading(path):
        with path.open("rb") as file:
            start = file.read(500)
        opener = next((way for mark, way in _SIGNATURES.items() if start.startswith(mark)), None)
        if not opener and path.suffix.lower() in _SIGNED:
            raise not_a_cloud(path)
        cloud = (opener or (open_obj if path.suffix.lower() == ".obj" else open_text))(path)
    if (up or _up_axis(cloud, start)) == "y":
        cloud = _stood_up(cloud)
    return cloud if cloud.crs else replace(cloud, crs=crs_beside(path))


def _up_axis(cloud: Cloud, start: bytes) -> str:
    """A northing shows which axis is not up. With none, only the user can say."""
    program = _Y_UP_PROGRAMS.search(start)
    if not (cloud.mesh or program) or not len(xyz := cloud.first_places()):
        return "z"
    _, y, z = np.median(xyz, axis=0)
    if abs(y) > LOCAL_REACH:
        return "z"
    if z < -LOCAL_REACH and abs(y) < HIGHEST:
        return "y"
    if program:
        raise OptionError(
            f"{cloud.path} is from {program[1].decode()}, which often writes y up, and the wrong "
            "axis would turn every dip; give --up y or --up z."
        )
    return "z"


def _stood_up(cloud: Cloud) -> Cloud:
    def turned(xyz: Floats) -> Floats:
        return np.asarray(xyz[:, [0, 2, 1]] * (1, -1, 1))

    def read() -> Iterator[tuple[Points, Flags | bool]]:
        for points, wanted in cloud.read():
            yield replace(points, xyz=turned(points.xyz)), wanted

    mesh = cloud.mesh and replace(cloud.mesh, vertices=turned(cloud.mesh.vertices))
    return replace(cloud, read=read, mesh=mesh)
