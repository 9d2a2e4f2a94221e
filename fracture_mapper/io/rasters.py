"""Opening and creating rasters, with errors that say what is wrong and where."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.env import getenv, hasenv, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from fracture_mapper.core.errors import InputError, OutputError
from fracture_mapper.geometry.grid import Grid
from fracture_mapper.io.jpegs import check_jpeg
from fracture_mapper.io.placement import ORIENTATION, grid_of

BLOCK = 256
MAX_SIDE = 1_000_000
MAX_PIXELS = 200_000_000_000
# The layouts of an orthophoto with transparency, and of a DSM.
COLOURS = {"count": 4, "dtype": "uint8", "predictor": 2, "photometric": "rgb", "alpha": "yes"}
HEIGHTS = {"count": 1, "dtype": "float32", "predictor": 3, "nodata": float("nan")}
_LEAST_CACHE, _MOST_CACHE = 48 * 2**20, 2**30
_CACHED_ROWS = 2560  # the tallest block that any stage reads, with its margins


@contextmanager
def open_raster(path: Path) -> Iterator[rasterio.DatasetReader]:
    """Open a raster for reading, or say why it cannot be used."""
    with rasterio.Env(**_strictness(checked=True)):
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
            if dataset.driver == "JPEG":
                with reading(dataset):
                    check_jpeg(path)
            with _cache(dataset):
                yield dataset


def open_unscoped(path: Path) -> rasterio.DatasetReader:
    """A raster that stays open until it is let go, on any thread, as a `with` block's cannot."""
    with open_raster(path), warnings.catch_warnings(action="ignore"):
        dataset, cache = rasterio.open(path), getenv()["GDAL_CACHEMAX"]
    set_gdal_config("GDAL_CACHEMAX", cache)
    return dataset


def array_raster(pixels: NDArray[Any]) -> rasterio.io.DatasetWriter:
    """An array of rows, columns and perhaps bands as a raster in memory, read as files are."""
    array = np.asarray(pixels)
    if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "buif":
        raise InputError(
            f"An array of {array.dtype} with the shape {array.shape} is not a raster; give numbers "
            "in rows and columns, with any bands last."
        )
    bands = np.atleast_3d(array).transpose(2, 0, 1)
    kind = {"bool": "uint8", "float16": "float32"}.get(bands.dtype.name, bands.dtype.name)
    count, height, width = bands.shape
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        dataset = rasterio.open("The array", "w+", "MEM", width, height, count, dtype=kind)
    dataset.write(bands.astype(kind, copy=False))
    return dataset


def read_grid(path: Path) -> Grid:
    with open_raster(path) as dataset:
        return grid_of(dataset)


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
        for band, ((row, column), _) in product(dataset.indexes, dataset.block_windows(1)):
            offset, size = (
                dataset.get_tag_item(f"BLOCK_{fact}_{column}_{row}", "TIFF", bidx=band)
                for fact in ("OFFSET", "SIZE")
            )
            if not (offset and size) or int(offset) + int(size) > length:
                raise RasterioError("its end is missing")


@contextmanager
def reading(dataset: rasterio.DatasetReader, window: Window | None = None) -> Iterator[None]:
    """Turn a failed read into a sentence that names the file and the place."""
    for key, value in _strictness(checked=dataset.driver == "JPEG").items():
        set_gdal_config(key, value)  # other threads do not inherit them
    try:
        yield
    except RasterioError as error:
        place = f" from row {window.row_off}, column {window.col_off}" if window else ""
        raise InputError(
            f"{dataset.name} is truncated or damaged{place} ({_cause(error)}); "
            "copy or export it again."
        ) from error


def _strictness(*, checked: bool) -> dict[str, str]:
    """A JPEG file is `checked` once, as it is opened. One inside another raster is not."""
    return {
        "GDAL_ERROR_ON_LIBJPEG_WARNING": str(not checked),  # or a truncated JPEG reads as grey rock
        "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # that fast path misses truncation
    }


def own_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that each stage passes on: a facade's frame, and which way up a photo is."""
    return {
        key: text for key, text in tags.items() if key.startswith(("FRACTURE_MAPPER_", ORIENTATION))
    }


def _cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split()).split(". ")[0].rstrip(".")
