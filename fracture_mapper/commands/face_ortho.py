"""`face-ortho`: a cloud is surveyed, projected, rendered, and written as two rasters."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from pyproj import CRS
from pyproj.exceptions import CRSError
from rasterio import Affine
from rasterio.windows import Window

from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.geometry.grid import Grid
from fracture_mapper.geometry.poles import parse_orientation
from fracture_mapper.io.clouds import Cloud, open_cloud
from fracture_mapper.io.face_tags import FACE_CRS, RecordedFrame
from fracture_mapper.io.rasters import MAX_SIDE, create_raster
from fracture_mapper.surfaces.rendering import TILE, PointTiles, sort_into_tiles
from fracture_mapper.surfaces.view import FaceView, choose_view

_FINEST_PIXEL = 0.1  # of the points' spacing
_FILL_SPACINGS = 6


def face_ortho(
    job: Job,
    source: Path,
    output: Path,
    *,
    face: str | None,
    pixel_size: float | None,
    crs: str | None,
    fill: int | None,
    depth: Path | None,
) -> Summary:
    depth = depth or output.with_stem(f"{output.stem}_depth")
    job.stage(depth)
    plane = parse_orientation(face, "--face") if face else None
    cloud = open_cloud(source)
    world_crs = _world_crs(job, cloud, crs)
    with job.part(0.0, 0.25):
        view = choose_view(job, cloud, world_crs, plane)
    pixel_size = _checked_pixel_size(job, cloud, view, pixel_size)
    with job.part(0.25, 0.6):
        canvas = sort_into_tiles(job, cloud, view, pixel_size, job.scratch(output))
    if canvas.count < view.count:
        job.warn(
            f"{view.count - canvas.count:,} stray points of {source} lie far from the rest, "
            "and were left out."
        )
    with job.part(0.6, 0.75):
        for tile in job.track(canvas.tiles, "Finding the nearest surface"):
            canvas.render(*tile)
    left, top, width, height = canvas.used.flatten()
    corner = np.array([view.low[0] + left * pixel_size, view.high[1] - (top + height) * pixel_size])
    frame = RecordedFrame(
        "{!r}/{!r}".format(*view.face),
        depth,
        view.to_world(corner),
        world_crs.to_wkt() if world_crs else None,
        view.outside_guessed,
    )
    if fill is None:
        fill = round(_FILL_SPACINGS * canvas.spacing / pixel_size)
    with job.part(0.75, 1.0):
        mapped = _write(job, canvas, fill, frame, output)
    return {
        "points": canvas.count,
        "face_dip_deg": view.face[0],
        "face_dip_direction_deg": view.face[1],
        "point_spacing_m": view.spacing,
        "pixel_size_m": pixel_size,
        "width": width,
        "height": height,
        "covered_share": mapped / (width * height),
        "depth": str(depth),
    }


def _world_crs(job: Job, cloud: Cloud, given: str | None) -> CRS | None:
    try:
        crs = CRS.from_user_input(given) if given else cloud.crs
    except CRSError as error:
        raise OptionError(f"--crs cannot be {given!r}; give a code such as EPSG:32633.") from error
    if crs is None:
        job.warn(
            f"{cloud.path} records no CRS, so its coordinates are taken as metres with y north; "
            "give --crs if it has one."
        )
    elif crs.is_geocentric or len(crs.axis_info) < 2:
        raise InputError(
            f"{cloud.path} is in {crs.name}, which is not a map with z up; "
            "export it in a projected CRS."
        )
    return crs


def _checked_pixel_size(job: Job, cloud: Cloud, view: FaceView, given: float | None) -> float:
    suitable = float(f"{view.spacing:.2g}")
    size = given or suitable
    extent = float(np.max(view.high - view.low))
    if size < _FINEST_PIXEL * view.spacing or not 16 <= math.ceil(extent / size) <= MAX_SIDE:
        remedy = f"give a --pixel-size near {suitable:g}" if given else "crop it to one face"
        raise OptionError(
            f"Pixels of {size:g} m do not suit the extent of {cloud.path}, whose points are "
            f"{suitable:g} m apart; {remedy}."
        )
    if size < view.spacing / 2:
        job.warn(
            f"The points of {cloud.path} are {suitable:g} m apart, so most pixels of {size:g} m "
            "are interpolated, and narrow apertures will read too wide."
        )
    return size


def _write(job: Job, canvas: PointTiles, fill: int, frame: RecordedFrame, output: Path) -> int:
    """Write the orthophoto and the depth raster, and count the pixels that hold rock."""
    left, top, width, height = canvas.used.flatten()
    size = canvas.pixel_size
    grid = Grid(width, height, Affine(size, 0, 0, 0, -size, height * size), FACE_CRS)
    colour = {"count": 4, "dtype": "uint8", "predictor": 2, "photometric": "rgb", "alpha": "yes"}
    metres = {"count": 1, "dtype": "float32", "predictor": 3, "nodata": math.nan}
    mapped = 0
    with (
        create_raster(job.stage(output), grid, **colour) as ortho,
        create_raster(job.stage(frame.dsm), grid, **metres) as depth,
    ):
        ortho.update_tags(**frame.tags(output.parent))
        depth.update_tags(**frame.tags(frame.dsm.parent))
        depth.units = ("metre",)
        for block in job.track(grid.blocks(TILE), "Writing the orthophoto"):
            place = Window(left + block.col_off, top + block.row_off, block.width, block.height)
            bands = np.moveaxis(canvas.read(place, fill), -1, 0)
            valid = np.isfinite(bands[3])
            depth.write(bands[3], 1, window=block)
            bands[3] = 255
            ortho.write(np.where(valid, np.rint(bands), 0).astype(np.uint8), window=block)
            mapped += int(valid.sum())
    return mapped
