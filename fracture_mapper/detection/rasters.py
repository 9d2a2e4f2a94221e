"""Opening rasters, and the grid that ties their pixels to the map.

Pixel coordinates are (column, row), with (0, 0) at the outer corner of the first pixel, so the
centre of the pixel at array index [r, c] is (c + 0.5, r + 0.5).
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.crs import CRS
from rasterio.env import getenv, hasenv, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from fracture_mapper.errors import InputError, OutputError

BLOCK = 256
MAX_SIDE = 1_000_000
MAX_PIXELS = 200_000_000_000
# How QGIS draws an image that has no georeferencing.
PLAIN_TRANSFORM = Affine.scale(1, -1)
_STRICT_READING = {
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # or a truncated JPEG reads as grey rock
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # that fast path misses truncation
}
_LEAST_CACHE, _MOST_CACHE = 48 * 2**20, 2**30
_CACHED_ROWS = 2560  # the tallest block that any stage reads, with its margins


@dataclass(frozen=True)
class Grid:
    width: int
    height: int
    transform: Affine  # pixel to map coordinates, as QGIS draws the raster
    crs: CRS | None

    @classmethod
    def of(cls, dataset: rasterio.DatasetReader) -> Grid:
        plain = dataset.transform.is_identity
        transform = PLAIN_TRANSFORM if plain else dataset.transform
        return cls(dataset.width, dataset.height, transform, None if plain else dataset.crs or None)

    @property
    def georeferenced(self) -> bool:
        return self.crs is not None or self.transform != PLAIN_TRANSFORM

    def to_map(self, pixels: NDArray[Any]) -> NDArray[np.float64]:
        """Map coordinates of (column, row) pairs."""
        return _apply(self.transform, pixels)

    def to_pixels(self, points: NDArray[Any]) -> NDArray[np.float64]:
        """(column, row) pairs of map coordinates."""
        return _apply(~self.transform, points)

    def blocks(self, side: int) -> list[Window]:
        """Windows that cover the grid once, row by row."""
        return [
            Window(left, top, min(side, self.width - left), min(side, self.height - top))
            for top in range(0, self.height, side)
            for left in range(0, self.width, side)
        ]

    def grown(self, window: Window, margin: int) -> Window:
        """A window with a margin on every side, as far as the grid goes."""
        return Window.from_slices(
            (
                max(window.row_off - margin, 0),
                min(window.row_off + window.height + margin, self.height),
            ),
            (
                max(window.col_off - margin, 0),
                min(window.col_off + window.width + margin, self.width),
            ),
        )


def _apply(transform: Affine, points: NDArray[Any]) -> NDArray[np.float64]:
    x, y = np.asarray(points[..., 0], float), np.asarray(points[..., 1], float)
    a, b, c, d, e, f = transform[:6]
    return np.stack([a * x + b * y + c, d * x + e * y + f], axis=-1)


@contextmanager
def open_raster(path: Path) -> Iterator[rasterio.DatasetReader]:
    """Open a raster for reading, or say why it cannot be used."""
    with rasterio.Env(**_STRICT_READING):
        try:
            with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                dataset = rasterio.open(path)
        except RasterioError as error:
            raise InputError(
                f"{path} cannot be opened as a raster ({_cause(error)}); copy it again or export "
                "it as a GeoTIFF."
            ) from error
        with dataset:
            if not dataset.count:
                raise InputError(f"{path} has no bands of its own; export one image as a GeoTIFF.")
            if max(dataset.shape) > MAX_SIDE or dataset.width * dataset.height > MAX_PIXELS:
                raise InputError(
                    f"{path} is {dataset.width} by {dataset.height} pixels, past the limit of "
                    f"{MAX_SIDE:,} a side and {MAX_PIXELS // 10**9} gigapixels; map it in parts."
                )
            if dataset.transform.is_identity and dataset.gcps[0]:
                raise InputError(
                    f"{path} is placed by control points only; warp it to a grid first."
                )
            if dataset.transform.is_degenerate:
                raise InputError(f"{path} has a pixel size of zero; mend its georeferencing.")
            with _cache(dataset):
                yield dataset


def _cache(source: rasterio.DatasetReader | None = None) -> rasterio.Env:
    """Size GDAL's cache, whose default is a share of RAM that a big raster fills.

    Tiles need little. Strips span the raster, and would be decoded again for each block along
    them. There is one cache for the process, so it never shrinks under another open raster.
    """
    need = getenv().get("GDAL_CACHEMAX", 0) if hasenv() else 0
    if source and not (source.driver == "GTiff" and source.block_shapes[0][1] < source.width):
        depth = sum(int(re.sub(r"\D", "", kind)) // 8 for kind in source.dtypes) + 1  # and a mask
        need = max(int(need), min(source.width * depth * _CACHED_ROWS, _MOST_CACHE))
    return rasterio.Env(GDAL_CACHEMAX=max(int(need), _LEAST_CACHE))


@contextmanager
def create_raster(path: Path, grid: Grid, **profile: Any) -> Iterator[rasterio.io.DatasetWriter]:
    """A new tiled, compressed GeoTIFF on a grid. Write whole blocks, each once."""
    placement = {"transform": grid.transform, "crs": grid.crs} if grid.georeferenced else {}
    layout = {
        "driver": "GTiff",
        "tiled": True,
        "blockxsize": BLOCK,
        "blockysize": BLOCK,
        "compress": "deflate",
        "zlevel": 1,
        "bigtiff": "if_safer",
    }
    try:
        with (
            _cache(),
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(
                path, "w", width=grid.width, height=grid.height, **placement, **layout | profile
            ) as dataset,
        ):
            yield dataset
        _check_whole(path)
    except RasterioError as error:
        raise OutputError(
            f"{path.name} cannot be written ({_cause(error)}); check that its disk has room."
        ) from error


def _check_whole(path: Path) -> None:
    """GDAL writes its last blocks on closing, and raises nothing if the disk refuses them."""
    length = path.stat().st_size
    with warnings.catch_warnings(action="ignore"), rasterio.open(path) as dataset:
        for (row, column), _ in dataset.block_windows(1):
            offset, size = (
                dataset.get_tag_item(f"BLOCK_{fact}_{column}_{row}", "TIFF", bidx=1)
                for fact in ("OFFSET", "SIZE")
            )
            if not (offset and size) or int(offset) + int(size) > length:
                raise RasterioError("its end is missing")


@contextmanager
def reading(dataset: rasterio.DatasetReader, window: Window | None = None) -> Iterator[None]:
    """Turn a failed read into a sentence that names the file and the place."""
    for key, value in _STRICT_READING.items():  # other threads do not inherit them
        set_gdal_config(key, value)
    try:
        yield
    except RasterioError as error:
        place = f" from row {window.row_off}, column {window.col_off}" if window else ""
        raise InputError(
            f"{dataset.name} is truncated or damaged{place} ({_cause(error)}); "
            "copy or export it again."
        ) from error


def own_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that this product wrote, such as a facade's frame, which each stage passes on."""
    return {key: text for key, text in tags.items() if key.startswith("FRACTURE_MAPPER_")}


def _cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split()).split(". ")[0].rstrip(".")
