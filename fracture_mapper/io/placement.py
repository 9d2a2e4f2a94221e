"""Where a raster lies and which way is up, from its own header and the small files beside it."""

from __future__ import annotations

import struct
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import rasterio
from affine import loadsw
from PIL import Image
from PIL.ExifTags import Base
from PIL.PngImagePlugin import PngImageFile
from pyproj import CRS
from pyproj.exceptions import CRSError

from fracture_mapper.core.errors import InputError
from fracture_mapper.geometry.frame import UPRIGHT
from fracture_mapper.geometry.grid import Grid

ORIENTATION = "EXIF_Orientation"


def grid_of(dataset: rasterio.DatasetReader) -> Grid:
    """GDAL passes over a .prj beside a photo, and over a world file that it cannot make out."""
    grid, path = Grid.of(dataset), Path(dataset.name)
    if not path.is_file():
        return grid
    world = world_file(path)
    if world and (not grid.georeferenced or world in map(Path, dataset.files)):
        grid = replace(grid, transform=_transform(world), crs=dataset.crs or None)
    if not grid.georeferenced:
        turn = dataset.tags().get(ORIENTATION) or _own_orientation(path, dataset.driver)
        return replace(grid, orientation=int(turn)) if turn in map(str, UPRIGHT) else grid
    if grid.crs is None and (crs := crs_beside(path)):
        return replace(grid, crs=rasterio.CRS.from_user_input(crs))
    return grid


def _own_orientation(path: Path, driver: str) -> str:
    """GDAL reports the tag of a JPEG, but not that of a TIFF or PNG."""
    with (
        suppress(OSError, SyntaxError, ValueError, struct.error),
        warnings.catch_warnings(action="ignore"),
    ):
        exif = Image.Exif()
        with path.open("rb") as file:
            if driver == "GTiff":  # Pillow opens only some layouts, but reads the tags of all
                exif.load_from_fp(file)
            elif driver == "PNG":
                exif.load(PngImageFile(file).info.get("exif", b""))
            return str(exif.get(Base.Orientation))
    return ""


def world_file(raster: Path) -> Path | None:
    ending = raster.suffix[1:].lower()
    return beside(raster, f".{ending[:1]}{ending[-1:]}w", f".{ending}w", ".wld")


def beside(path: Path, *endings: str) -> Path | None:
    """The first file that has the same name as another, with one of these endings."""
    names = (path.with_suffix(case) for ending in endings for case in (ending, ending.upper()))
    return next(filter(Path.is_file, names), None)


def crs_beside(path: Path) -> CRS | None:
    if not (prj := beside(path, ".prj")):
        return None
    try:
        crs = CRS.from_user_input(prj.read_text(encoding="utf-8-sig").strip())
    except (UnicodeError, CRSError) as error:
        raise InputError(
            f"{prj} does not hold a CRS as UTF-8 text; export it again, or delete it."
        ) from error
    code = crs.to_epsg(90)  # Esri's wording has no code, and the files that are written need one
    return CRS.from_epsg(code) if code else crs


def _transform(world: Path) -> rasterio.Affine:
    try:  # a world file has no thousands, so a comma is a decimal mark, as GDAL takes it too
        transform = loadsw(world.read_text(encoding="utf-8-sig").replace(",", "."))
    except ValueError:
        transform = None
    if transform is None or not 0 < abs(transform.determinant) < float("inf"):
        raise InputError(
            f"{world} is not a world file; save it as UTF-8 text with six numbers and nothing "
            "else, or delete it."
        )
    return transform
