"""`face-ortho`: a cloud is sampled, projected, rendered, and written as two rasters."""

from __future__ import annotations

import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from rasterio import Affine
from rasterio.windows import Window

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.geometry.crs import as_crs, cannot_be_degrees, reproject
from fracture_mapper.geometry.grid import PLAIN_TRANSFORM, Grid
from fracture_mapper.geometry.poles import parse_orientation
from fracture_mapper.io.clouds import Cloud, open_cloud
from fracture_mapper.io.face_tags import FACE_CRS, SHADE, RecordedFrame
from fracture_mapper.io.rasters import COLOURS, HEIGHTS, MAX_SIDE, create_raster
from fracture_mapper.io.vectors import read_lines
from fracture_mapper.surfaces.cloud_sample import take_sample
from fracture_mapper.surfaces.rendering import TILE, PointTiles, sort_into_tiles
from fracture_mapper.surfaces.shading import COLOUR, choose_shading
from fracture_mapper.surfaces.triangles import mesh_detail
from fracture_mapper.surfaces.unrolling import fit_sweep
from fracture_mapper.surfaces.view import FaceView, flat_view, unrolled_view

_FINEST_PIXEL = 0.1  # of the points' spacing
_FILL_SPACINGS = 6
_NOTABLE_BLANK = 0.01


def face_ortho(
    job: Job,
    source: Path,
    output: Path,
    *,
    face: str | None,
    pixel_size: float | None,
    along: Path | None,
    wall: str | None,
    chainage: float | None,
    shade: str,
    up: str | None,
    crs: str | None,
    unit: str | None,
    fill: int | None,
    depth: Path | None,
) -> Summary:
    depth = depth or output.with_stem(f"{output.stem}_depth")
    job.stage(depth)
    plane = parse_orientation(face, "--face") if face else None
    if along and face:
        raise OptionError("--face and --along both say how the rock is seen; give only one.")
    if not along and (wall or chainage):
        raise OptionError("--wall and --chainage describe a line; give that with --along.")
    cloud = open_cloud(source, up).placed(job, crs, unit)
    _check_reference(job, cloud, bool(face or along), bool(pixel_size))
    line = _read_line(job, along, cloud) if along else None
    with job.part(0.0, 0.25):
        sample = take_sample(job, cloud)
    shading = choose_shading(sample, shade)
    if line is None:
        view = flat_view(job, sample, plane)
    else:
        unrolling = fit_sweep(job, sample, sample.in_metres(line)[:, :2], chainage or 0.0, wall)
        view, wall = unrolled_view(sample, unrolling.sweep, unrolling.depths), unrolling.wall
    if cloud.mesh:
        view = replace(view, spacing=mesh_detail(cloud.mesh, view, shading))
    pixel_size = _checked_pixel_size(job, cloud, view, pixel_size)
    with job.part(0.25, 0.6):
        canvas = sort_into_tiles(job, cloud, view, shading, pixel_size, job.scratch(output))
    if canvas.strays and not (view.sweep or cloud.mesh):
        job.warn(
            f"{canvas.strays:,} stray points of {source} lie far from the rest, and were left out."
        )
    with job.part(0.6, 0.75):
        for tile in job.track(canvas.tiles, "Finding the nearest surface"):
            canvas.render(*tile)
    grid, frame = _placed(cloud, view, canvas, depth)
    if fill is None:
        fill = round(_FILL_SPACINGS * canvas.spacing / pixel_size)
    tags = {} if shading.kind == COLOUR else {SHADE: shading.kind}
    scaled = cloud.reference.scaled
    with job.part(0.75, 1.0):
        mapped, seen = _write(
            job, canvas, fill, grid, frame, tags, output, depth if scaled else None
        )
    if not mapped:
        raise InputError(
            f"{source} shows no surface at pixels of {pixel_size:g} m, only scattered points; crop "
            "it to the rock, or give a larger --pixel-size."
        )
    if tags:
        job.warn(
            f"The image shows the {shading.kind} of {source}, in which tight joints may not show, "
            "so the rock may be more fractured than it maps."
        )
    if (blank := 1 - mapped / seen) >= _NOTABLE_BLANK:
        job.warn(
            f"{blank:.0%} of what {source} shows is left blank, as bushes or as too sparse to map; "
            "crushed rock can pass for a bush, so check those parts on the rock or on photos."
        )
    dip, direction = view.face if frame and view.face else (None, None)
    edges = np.array(grid.outline.bounds[::2])
    first, last = sorted(view.sweep.chainage(edges).tolist()) if view.sweep else (None, None)
    return {
        "points": None if cloud.mesh else canvas.count,
        "triangles": len(cloud.mesh.triangles) if cloud.mesh else None,
        "shade": shading.kind,
        "face_dip_deg": dip,
        "face_dip_direction_deg": direction,
        "wall": wall,
        "chainage_from_m": first,
        "chainage_to_m": last,
        "point_spacing_m": view.spacing if scaled else None,
        "pixel_size_m": pixel_size if scaled else None,
        "width": grid.width,
        "height": grid.height,
        "covered_share": mapped / (grid.width * grid.height),
        "depth": str(depth) if scaled else None,
    }


def _check_reference(job: Job, cloud: Cloud, needs_tilt: bool, needs_scale: bool) -> None:
    """A cloud from photos alone may have no true scale, or no true up and north."""
    known = cloud.reference
    if known.scaled and known.oriented:
        return
    lacks, lost = ("tilt", "dips") if known.scaled else ("scale or tilt", "metres and no dips")
    cause = f"{cloud.path} was reconstructed with no reference for its {lacks}"
    remedy = "run reconstruct again with --gcp or --cameras"
    if needs_tilt or (needs_scale and not known.scaled):
        option = "--face or --along" if needs_tilt else "--pixel-size"
        raise OptionError(f"{cause}, so {option} means nothing; leave that out, or {remedy}.")
    job.warn(f"{cause}, so its image will give no {lost}; for those, {remedy}.")


def _read_line(job: Job, path: Path, cloud: Cloud) -> Floats:
    """In the cloud's coordinates, at height 0. Pieces that meet end to end are one line."""
    drawn = read_lines(path, job.warn)
    line = shapely.line_merge(shapely.multilinestrings(drawn.geometry), directed=True)
    if not isinstance(line, shapely.LineString):
        raise InputError(
            f"{path} has {shapely.get_num_geometries(line)} lines where one to unroll along was "
            "expected; give a layer with that line alone."
        )
    if not cannot_be_degrees(drawn.geometry, drawn.crs):
        line = reproject(line, drawn.crs, as_crs(cloud.crs), path)
    return np.pad(shapely.get_coordinates(line), ((0, 0), (0, 1)))


def _checked_pixel_size(job: Job, cloud: Cloud, view: FaceView, given: float | None) -> float:
    suitable = float(f"{view.spacing:.2g}")
    size, detail = given or suitable, "details" if cloud.mesh else "points"
    extent = float(np.max(view.high - view.low))
    if size < _FINEST_PIXEL * view.spacing or not 16 <= math.ceil(extent / size) <= MAX_SIDE:
        remedy = f"give a --pixel-size near {suitable:g}" if given else "crop it to one face"
        raise OptionError(
            f"Pixels of {size:g} m do not suit the extent of {cloud.path}, whose {detail} are "
            f"{suitable:g} m apart; {remedy}."
        )
    if size < view.spacing / 2:
        job.warn(
            f"The {detail} of {cloud.path} are {suitable:g} m apart, so most pixels of {size:g} m "
            "are interpolated, and narrow apertures will read too wide."
        )
    return size


def _placed(
    cloud: Cloud, view: FaceView, canvas: PointTiles, depth: Path
) -> tuple[Grid, RecordedFrame | None]:
    """The rasters' grid, and their frame if the cloud has true directions."""
    (left, top, width, height), size = canvas.used.flatten(), canvas.pixel_size
    if not cloud.reference.scaled:
        return Grid(width, height, PLAIN_TRANSFORM, None), None
    corner = np.array([view.low[0] + left * size, view.high[1] - (top + height) * size])
    zero = np.zeros(2) if view.sweep else corner  # so that an unrolled x is the chainage
    x, y = corner - zero
    grid = Grid(width, height, Affine(size, 0, x, 0, -size, y + height * size), FACE_CRS)
    if not cloud.reference.oriented:
        return grid, None
    face = "{!r}/{!r}".format(*view.face) if view.face else None
    crs = cloud.crs.to_wkt() if cloud.crs else None
    return grid, RecordedFrame(
        face, depth, view.to_world(zero), crs, view.outside_guessed, view.sweep
    )


def _write(
    job: Job,
    canvas: PointTiles,
    fill: int,
    grid: Grid,
    frame: RecordedFrame | None,
    tags: dict[str, str],
    output: Path,
    depth: Path | None,
) -> tuple[int, int]:
    """Write both rasters, and count the pixels that hold rock, and those that held anything."""
    left, top = canvas.used.flatten()[:2]
    mapped = seen = 0
    with ExitStack() as files:
        ortho = files.enter_context(create_raster(job.stage(output), grid, **COLOURS))
        ortho.update_tags(**tags, **(frame.tags(output.parent) if frame else {}))
        if depth:
            depths = files.enter_context(create_raster(job.stage(depth), grid, **HEIGHTS))
            depths.update_tags(**(frame.tags(depth.parent) if frame else {}))
            depths.units = ("metre",)
        for block in job.track(grid.blocks(TILE), "Writing the orthophoto"):
            place = Window(left + block.col_off, top + block.row_off, block.width, block.height)
            bands = np.moveaxis(canvas.read(place, fill), -1, 0)
            valid = np.isfinite(bands[3])
            seen += int(np.isfinite(bands[0]).sum())
            if depth:
                depths.write(bands[3], 1, window=block)
            bands[3] = 255
            ortho.write(np.where(valid, np.rint(bands), 0).astype(np.uint8), window=block)
            mapped += int(valid.sum())
    return mapped, seen
