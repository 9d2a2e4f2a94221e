"""Wavefront OBJ files, with the textures that their material libraries name.

trimesh needs twice the memory, and silently joins the wrong vertices where faces count back from
the latest one, or the file begins with a byte-order mark. It drops a texture that it cannot find.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyproj import CRS

from fracture_mapper.core.arrays import Floats, Indices
from fracture_mapper.geometry.crs import LOCAL_REACH
from fracture_mapper.io.clouds.mesh import Mesh, fan, named_file
from fracture_mapper.io.clouds.mesh_points import mesh_cloud
from fracture_mapper.io.clouds.points import (
    CHUNK,
    Cloud,
    Points,
    not_a_cloud,
    open_as_text,
)

_LINES = 100_000  # read at a time
_MAP_OPTIONS = re.compile(r"(-\w+(\s+([-+.\d]+|on|off))*\s+)*")
_ODM_MODEL = "odm_textured_model_geo"
_ODM_ORIGINS = ("odm_georeferencing_model_geo.txt", "coords.txt")
_ODM_ORIGIN = re.compile(r"WGS84 UTM (\d+)([NS])\s+(\S+)\s+(\S+)")


@dataclass
class _Parts:
    """What has been read so far, as an array for each block of lines."""

    vertices: list[Floats] = field(default_factory=list)
    uv: list[NDArray[np.float32]] = field(default_factory=list)
    corners: list[Indices] = field(default_factory=list)  # triangles, 3, the vertex and the uv
    material: list[Indices] = field(default_factory=list)
    materials: dict[str, int] = field(default_factory=lambda: {"": 0})
    libraries: list[str] = field(default_factory=list)
    material_in_use: int = 0

    def add(self, lines: list[str]) -> None:
        found: dict[str, list[str]] = {"v": [], "vt": []}
        before = [sum(map(len, blocks)) for blocks in (self.vertices, self.uv)]
        corners, faces = [], []
        for line in lines:
            key, rest = (*line.split(None, 1), "", "")[:2]
            if key in found:
                found[key].append(rest)
            elif key == "f":
                corners += (own := rest.partition("#")[0].split())
                faces.append((len(own), self.material_in_use, len(found["v"]), len(found["vt"])))
            elif key == "usemtl":
                self.material_in_use = self.materials.setdefault(rest.strip(), len(self.materials))
            elif key == "mtllib":
                self.libraries.append(rest.strip())
        if found["v"]:
            coloured = all(len(line.split()) >= 6 for line in found["v"])
            self.vertices.append(np.loadtxt(found["v"], usecols=range(3 + 3 * coloured), ndmin=2))
        if found["vt"]:
            self.uv.append(np.loadtxt(found["vt"], np.float32, usecols=(0, 1), ndmin=2))
        if faces:
            sizes, material, *known = np.transpose(faces)
            numbers = _numbers(corners)
            # They count from 1, or back from the latest. A corner with no uv becomes -1.
            latest = np.repeat(np.transpose(known) + before, sizes, axis=0)
            polygon, triangles = fan(sizes)
            numbers = np.where(numbers < 0, latest + numbers, numbers - 1)
            self.corners.append(numbers[triangles].astype(np.int32))
            self.material.append(material[polygon].astype(np.int32))


def open_obj(path: Path) -> Cloud:
    parts = _Parts()
    with open_as_text(path) as file:
        while lines := list(islice(file, _LINES)):
            parts.add(lines)
    if not parts.vertices:
        raise not_a_cloud(path)
    width = min(block.shape[1] for block in parts.vertices)
    rows = np.vstack([block[:, :width] for block in parts.vertices])
    vertices, colours = rows[:, :3], rows[:, 3:].astype(np.float32) if width > 3 else None
    crs = _place_odm_model(path, vertices)
    if not parts.corners:
        return _bare(path, Points(vertices, colours), crs)
    corners = np.concatenate(parts.corners)
    return mesh_cloud(path, Mesh(vertices, corners[..., 0], colours, *_textured(path, parts)), crs)


def _numbers(corners: list[str]) -> Indices:
    """The vertex and the uv of corners written as 1, 1/2, 1//3 or 1/2/3; 0 for no uv."""
    whole = [corner.replace("//", "/0/") if "/" in corner else f"{corner}/0" for corner in corners]
    return np.loadtxt(whole, np.int64, delimiter="/", usecols=(0, 1), ndmin=2)


def _textured(path: Path, parts: _Parts) -> tuple[Any, ...]:
    """The mesh's `uv`, `texture` and `textures`, if it has them."""
    if not (parts.uv and parts.libraries):
        return ()
    named: dict[str, Path] = {}
    missing = None
    for line in parts.libraries:
        # One name with spaces in it, or several names.
        whole = named_file(path.parent, line)
        several = [named_file(path.parent, word) for word in line.split()]
        for library in several if all(map(Path.is_file, several)) else [whole]:
            if library.is_file():
                named |= _textures(library)
            else:
                missing = library
    if len(named) == 1:
        named[""] = next(iter(named.values()))  # a lone material need not be called for
    wanted = [named.get(material, missing) for material in parts.materials]
    textures = tuple(dict.fromkeys(filter(None, wanted)))
    numbers = np.array([textures.index(own) if own else -1 for own in wanted], np.int32)
    places = np.concatenate([block[..., 1] for block in parts.corners])
    texture = np.where((places >= 0).all(axis=1), numbers[np.concatenate(parts.material)], -1)
    return (np.vstack(parts.uv)[places], texture, textures) if (texture >= 0).any() else ()


def _textures(library: Path) -> dict[str, Path]:
    found, material = {}, ""
    with open_as_text(library) as file:
        for key, rest in (words for line in file if len(words := line.split(None, 1)) == 2):
            if key == "newmtl":
                material = rest.strip()
            elif key.lower() == "map_kd":
                found[material] = named_file(library.parent, _MAP_OPTIONS.sub("", rest, count=1))
    return found


def _place_odm_model(path: Path, vertices: Floats) -> CRS | None:
    """OpenDroneMap takes an origin off its model, and keeps that and the CRS in another folder."""
    if not path.stem.startswith(_ODM_MODEL):
        return None
    folders = (path.parent, path.resolve().parents[1] / "odm_georeferencing")
    for record in filter(Path.is_file, (f / name for f in folders for name in _ODM_ORIGINS)):
        with open_as_text(record) as file:
            found = _ODM_ORIGIN.match(file.read(200))
        if found:
            if np.abs(vertices).max() < LOCAL_REACH:
                vertices[:, :2] += float(found[3]), float(found[4])
            return CRS.from_epsg((32600 if found[2] == "N" else 32700) + int(found[1]))
    return None


def _bare(path: Path, points: Points, crs: CRS | None) -> Cloud:
    def read() -> Iterator[tuple[Points, bool]]:
        for start in range(0, len(points.xyz), CHUNK):
            yield points.take(np.arange(start, min(start + CHUNK, len(points.xyz)))), True

    return Cloud(path, len(points.xyz), crs, read)
