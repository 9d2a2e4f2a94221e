"""PLY files: points, or a mesh with its textures as Metashape, MeshLab and Blender write them.

trimesh holds every point at once, keeps one texture of several, and refuses mixed polygons.
"""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fracture_mapper.core.errors import InputError
from fracture_mapper.io.clouds.columns import by_heading
from fracture_mapper.io.clouds.mesh import Mesh, fan, named_file
from fracture_mapper.io.clouds.mesh_points import mesh_cloud
from fracture_mapper.io.clouds.points import CHUNK, Cloud, Points

Rows = NDArray[np.void]
_HEADER_LINES = 2000
_TEXT_LINES = 100_000  # of faces, read at a time
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4"}
_TYPES |= {"uint": "u4", "float": "f4", "double": "f8"}  # numpy knows the other names
_VERTEX_UV = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))


@dataclass(frozen=True)
class _Element:
    count: int
    order: Any  # of bytes; empty for text
    properties: list[list[str]]  # a type and a name, or `list`, two types and a name

    @property
    def names(self) -> list[str]:
        return [words[-1] for words in self.properties]

    def rows(self, file: BinaryIO) -> Iterator[Rows]:
        """In blocks whose lists are all as long. They stop early if the file does."""
        left, most = self.count, CHUNK if self.order or not self._has_lists else _TEXT_LINES
        while left:
            wanted = min(most, left)
            blocks = [self._binary(file, wanted)] if self.order else self._text(file, wanted)
            if not (found := sum(map(len, blocks))):
                return
            yield from blocks
            left, most = left - found, min(2 * found, CHUNK) if self.order else most

    @property
    def _has_lists(self) -> bool:
        return any(words[0] == "list" for words in self.properties)

    def _type(self, kind: str) -> np.dtype[Any]:
        if not self.order:  # text often has more digits than the single precision it declares
            return np.dtype(float)
        return np.dtype(_TYPES.get(kind, kind)).newbyteorder(self.order)

    def _record(self, first: bytes) -> np.dtype[Any]:
        """The layout of the row that begins with these bytes."""
        fields: list[tuple[Any, ...]] = []
        for *kinds, name in self.properties:
            if kinds[0] == "list":
                size = np.frombuffer(first, self._type(kinds[1]), 1, np.dtype(fields).itemsize)
                fields.append((f"{name} size", self._type(kinds[1])))
                fields.append((name, self._type(kinds[2]), (int(size[0]),)))
            else:
                fields.append((name, self._type(kinds[0])))
        return np.dtype(fields)

    def _binary(self, file: BinaryIO, most: int) -> Rows:
        start = file.tell()
        record = self._record(file.read(4096))
        file.seek(start)
        data = file.read(most * record.itemsize)
        rows = np.frombuffer(data, record, len(data) // record.itemsize)
        for name in (name for name in record.names or () if name.endswith(" size")):
            if len(rows) and (others := rows[name] != rows[name][0]).any():
                rows = rows[: others.argmax()]
        file.seek(start + rows.nbytes)
        return rows

    def _text(self, file: BinaryIO, most: int) -> list[Rows]:
        lines = islice(filter(bytes.strip, file), most)
        if not self._has_lists:
            with warnings.catch_warnings(action="ignore"):  # about an early end
                return [np.loadtxt(lines, self._record(b""), ndmin=1)]
        alike = defaultdict(list)
        for line in lines:
            alike[len(words := line.split()), words[0]].append(line)
        blocks = (np.loadtxt(some, ndmin=2) for some in alike.values())
        return [block.view(self._record(block[0].tobytes()))[:, 0] for block in blocks]


def open_ply(path: Path) -> Cloud:
    with path.open("rb") as file:
        elements, textures = _header(file)
        start, vertex = file.tell(), next(iter(elements.values()))
        columns = by_heading(vertex.names)
        if next(iter(elements)) != "vertex" or not columns:
            raise InputError(f"{path} does not begin with vertices; export it again.")
        names = vertex.names
        xyz, rgb = ([names[n] for n in three or ()] for three in (columns.xyz, columns.rgb))
        intensity = None if columns.intensity is None else names[columns.intensity]
        if "face" in elements and elements["face"].count:
            blocks = {name: _all(element, file) for name, element in _up_to_faces(elements)}
            vertices = np.concatenate(blocks["vertex"])
            files = tuple(named_file(path.parent, name) for name in textures)
            points = Points.of(vertices, xyz, rgb, None)
            return mesh_cloud(path, _mesh(points, vertices, blocks["face"], files))

    def read() -> Iterator[tuple[Points, bool]]:
        with path.open("rb") as file:
            file.seek(start)
            for rows in vertex.rows(file):
                yield Points.of(rows, xyz, rgb, intensity), True

    return Cloud(path, vertex.count, None, read)


def _header(file: BinaryIO) -> tuple[dict[str, _Element], list[str]]:
    """Its elements in order, and the names of its textures."""
    elements: dict[str, _Element] = {}
    textures, order = [], None
    for _ in range(_HEADER_LINES):
        line = file.readline(4096).decode(errors="replace")
        match line.lower().split():
            case ["format", encoding, *_]:
                order = _BYTE_ORDERS[encoding]
            case ["comment", "texturefile", _, *_]:
                textures.append(line.split(None, 2)[2])
            case ["element", name, count]:
                elements[name] = _Element(int(count), order, [])
            case ["property", *words]:
                list(elements.values())[-1].properties.append(words)
            case ["end_header"] if elements and order is not None:
                return elements, textures
    raise ValueError("its header is not whole")


def _up_to_faces(elements: dict[str, _Element]) -> list[tuple[str, _Element]]:
    return list(elements.items())[: list(elements).index("face") + 1]


def _all(element: _Element, file: BinaryIO) -> list[Rows]:
    blocks = list(element.rows(file))
    if sum(map(len, blocks)) < element.count:
        raise ValueError("it ends early")
    return blocks


def _mesh(points: Points, vertices: Rows, faces: list[Rows], textures: tuple[Path, ...]) -> Mesh:
    own_uv = next((pair for pair in _VERTEX_UV if set(pair) <= set(vertices.dtype.names or ())), ())
    triangles, uv, texture = [], [], []
    for rows in faces:
        names = rows.dtype.names or ()
        corners = rows["vertex_indices" if "vertex_indices" in names else "vertex_index"]
        polygon, fanned = fan(np.full(len(rows), corners.shape[1]))
        triangles.append(own := corners.ravel()[fanned].astype(np.int32))
        if not textures:
            continue
        number = rows["texnumber"][polygon] if "texnumber" in names else np.zeros(len(own))
        if "texcoord" in names and rows["texcoord"].size:
            places = rows["texcoord"].reshape(-1, 2)[fanned]
        elif own_uv:
            places = np.stack([vertices[name][own] for name in own_uv], axis=-1)
        else:
            places, number = np.zeros((len(own), 3, 2)), np.full(len(own), -1)
        uv.append(places.astype(np.float32))
        texture.append(number.astype(np.int32))
    mesh = points.xyz, np.concatenate(triangles), points.rgb
    if not textures or (numbers := np.concatenate(texture)).max(initial=-1) < 0:
        return Mesh(*mesh)
    if numbers.max() >= len(textures):
        raise ValueError("a face has a texture that is not named")
    return Mesh(*mesh, np.concatenate(uv), numbers, textures)
