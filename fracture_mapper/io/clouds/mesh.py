"""A mesh is triangles, with colours at their corners or from textures.

Its triangles are held in memory, and its textures are read one at a time.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, Resampling

from fracture_mapper.core.arrays import BATCH, Floats, Indices, spread
from fracture_mapper.core.errors import InputError
from fracture_mapper.geometry.vectors import cross, norm
from fracture_mapper.io.rasters import open_raster, reading

Texture = NDArray[np.uint8]  # rows, columns, 3
_WIDEST_TEXTURE = 16384  # pixels that are kept; OpenCV samples no more than twice this
_ROW = 4096
# Steps by the inverse powers of the plastic number fill a square evenly (Roberts's R2 sequence).
_EVEN_STEPS = np.array([0.7548776662466927, 0.5698402909980532])


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Floats
    triangles: Indices  # n x 3
    colours: NDArray[np.float32] | None = None  # of the vertices, on the file's own scale
    uv: NDArray[np.float32] | None = None  # n x 3 x 2, from each texture's lower left corner
    texture: Indices | None = None  # of each triangle, or -1
    textures: tuple[Path, ...] = ()  # some may be missing

    @cached_property
    def areas(self) -> Floats:
        parts = (
            norm(self.normals(some)) / 2 for some in in_batches(np.arange(len(self.triangles)))
        )
        return np.asarray(np.nan_to_num(np.concatenate(list(parts))))

    def corners(self, some: Indices) -> Floats:
        return self.vertices[self.triangles[some]]

    def normals(self, some: Indices) -> Floats:
        """Twice as long as their triangles are large, and outward if those are wound as usual."""
        corners = self.corners(some)
        return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])

    def by_texture(self) -> Iterator[tuple[Path | None, Indices]]:
        """The triangles that have each texture, and those that have none."""
        numbers = np.full(len(self.triangles), -1) if self.texture is None else self.texture
        order = np.argsort(numbers, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            number = numbers[members[0]]
            yield self.textures[number] if number >= 0 else None, members

    def sample(self, among: Indices, density: float) -> Iterator[tuple[Indices, Floats]]:
        """Points spread evenly over some triangles: the triangle of each, and three weights."""
        ends = np.cumsum(self.areas[among]) * density
        for first in range(0, int(ends[-1]), BATCH):
            numbers = np.arange(first, min(first + BATCH, int(ends[-1])))
            weights = numbers[:, None] * _EVEN_STEPS % 1
            weights = np.where(weights.sum(axis=1, keepdims=True) > 1, 1 - weights, weights)
            yield (
                among[np.searchsorted(ends, numbers + 0.5)],
                np.column_stack([1 - weights.sum(axis=1), weights]),
            )

    def texel(self, texture: Path, among: Indices) -> float:
        """The usual size of a texture's pixel on the triangles that have it, in their units."""
        with open_raster(texture) as dataset:
            pixels = dataset.width * dataset.height
        uv = np.asarray(self.uv)[among]
        covered = np.abs(cross(uv[:, 1] - uv[:, 0], uv[:, 2] - uv[:, 0])) / 2 * pixels
        sizes = np.sqrt(self.areas[among] / np.maximum(covered, 1e-9))
        return weighted_median(sizes, self.areas[among])

    def require_textures(self, path: Path) -> None:
        if missing := [own for own, _ in self.by_texture() if own and not own.is_file()]:
            others = f" and {len(missing) - 1} more" if missing[1:] else ""
            raise InputError(
                f"{path} takes its colours from {missing[0].name}{others}, which cannot be found; "
                "put the mesh's files in one folder, or give --shade relief."
            )


def in_batches(items: Indices) -> list[Indices]:
    return np.split(items, np.arange(BATCH, len(items), BATCH))


def weighted_median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights + 1e-30, method="inverted_cdf"))


def blended(corners: NDArray[np.floating], weights: Floats) -> Floats:
    """The values at points, from those at the three corners of each one's triangle."""
    return np.asarray(np.einsum("nc,ncv->nv", weights, corners))


def fan(sizes: Indices) -> tuple[Indices, Indices]:
    """Polygons as triangles: each one's polygon, and its corners among all of theirs."""
    polygon, rank = spread(np.maximum(sizes - 2, 0))
    first = (np.cumsum(sizes) - sizes)[polygon]
    return polygon, np.column_stack([first, first + rank + 1, first + rank + 2])


def named_file(folder: Path, name: str) -> Path:
    """A file that a mesh names, perhaps by its place and its capitals on another computer."""
    written = PureWindowsPath(name.strip().strip('"'))  # which takes either slash
    if (place := folder / written.as_posix()).is_file():
        return place
    alike = (path for path in folder.iterdir() if path.name.casefold() == written.name.casefold())
    return next(alike, place)


def read_texture(path: Path, shrink: float = 1.0) -> Texture:
    """With each so many of its pixels averaged into one."""
    with open_raster(path) as dataset, reading(dataset):
        shrink = max(shrink, max(dataset.shape) / _WIDEST_TEXTURE, 1)
        shape = [math.ceil(side / shrink) for side in dataset.shape]
        if dataset.colorinterp[0] == ColorInterp.palette:
            palette = np.array(list(dataset.colormap(1).values()), np.uint8)
            return np.asarray(palette[:, :3][dataset.read(1, out_shape=shape)])
        pixels = np.empty((*shape, 3), dataset.dtypes[0])
        bands = [1, 2, 3] if dataset.count >= 3 else [1, 1, 1]
        dataset.read(bands, out=np.moveaxis(pixels, -1, 0), resampling=Resampling.average)
    if pixels.dtype.kind == "f":
        return np.asarray(255 * pixels.clip(0, 1), np.uint8)
    return (pixels >> 8).astype(np.uint8) if pixels.itemsize > 1 else pixels


def colours_at(texture: Texture, uv: Floats) -> Floats:
    """Bilinear. A texture repeats beyond its edges."""
    uv = np.where((uv < -0.01) | (uv > 1.01), uv % 1, uv)
    pixels = (uv * (1, -1) + (0, 1)) * texture.shape[1::-1] - 0.5
    rows = np.resize(pixels.astype(np.float32), (len(uv) // _ROW + 1, _ROW, 2))  # as OpenCV needs
    found = cv2.remap(texture, rows, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(found.reshape(-1, 3)[: len(uv)], np.float32)
