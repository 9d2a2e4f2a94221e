"""The orthophoto and DSM of `reconstruct`: how the rock is seen, and what the files claim.

They claim only what is known. With no tilt they are a face of unknown bearing, and with no scale
the orthophoto is a plain picture.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from rasterio import Affine
from rasterio.crs import CRS

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import OptionError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.geometry.frame import FACE, PLAN, Frame
from fracture_mapper.geometry.grid import PLAIN_TRANSFORM, Grid
from fracture_mapper.geometry.poles import face_axes, facing, normal, parse_orientation
from fracture_mapper.io.face_tags import FACE_CRS, RecordedFrame
from fracture_mapper.io.photos import OUR_NAME
from fracture_mapper.io.rasters import COLOURS, HEIGHTS, create_raster
from fracture_mapper.surfaces.cameras.placing import Placement
from fracture_mapper.surfaces.mosaic.facing import best_face
from fracture_mapper.surfaces.mosaic.mosaic import Mosaic
from fracture_mapper.surfaces.stereo.dense import Dense

_LEVEL = (0.0, 180.0)  # the face whose right is east and whose up is north


@dataclass(frozen=True)
class RasterOptions:
    """What the user asks of the rasters."""

    surface: str | None
    face: tuple[float, float] | None
    pixel_size: float | None
    ortho: Path | None
    dsm: Path | None
    depth: Path | None  # the DSM, or where it goes if none is named

    @classmethod
    def of(
        cls,
        job: Job,
        surface: str | None,
        face: str | None,
        pixel_size: float | None,
        ortho: Path | None,
        dsm: Path | None,
    ) -> RasterOptions:
        if face and surface == PLAN:
            raise OptionError("--face does not describe a plan; leave out that or --surface plan.")
        if (surface or face or pixel_size) and not (ortho or dsm):
            raise OptionError(
                "--surface, --face and --pixel-size describe the rasters; give --ortho or --dsm."
            )
        depth = dsm or (ortho.with_stem(f"{ortho.stem}_depth") if ortho else None)
        if depth:
            job.remove(depth)  # an earlier run's would not fit the new orthophoto
        plane = parse_orientation(face, "--face") if face else None
        return cls(surface, plane, pixel_size, ortho, dsm, depth)

    def check(self, scaled: bool, oriented: bool) -> None:
        for option, lack in (
            ("--face", self.face and not oriented and "tilt"),
            ("--pixel-size", self.pixel_size and not scaled and "scale"),
        ):
            if lack:
                raise OptionError(
                    f"The photos have no reference for their {lack}, so {option} means nothing; "
                    "leave that out, or give --gcp or --cameras."
                )


def write_rasters(
    job: Job, options: RasterOptions, placement: Placement, dense: Dense, scratch: Path
) -> Summary:
    to_true = _to_true_north(placement)
    face = _face(job, options, dense, to_true)
    axes = face_axes(*face) @ to_true if face else np.eye(3)
    with job.part(0.0, 0.25):
        mosaic = Mosaic.of(job, dense, axes, scratch, options.pixel_size)
    cells, to_world = _placed(placement, mosaic, face)
    depth = options.depth if placement.scaled else None
    if options.dsm and not depth:
        job.warn(f"{options.dsm.name} was not written, since there are no metres for its heights.")

    def tags(raster: Path) -> dict[str, str]:
        own = {"TIFFTAG_SOFTWARE": OUR_NAME}
        if placement.oriented and depth:
            crs = placement.crs.to_wkt() if placement.crs else None
            looks = face or (None if crs else _LEVEL)  # a plan on a site's own grid is a level face
            text = "{!r}/{!r}".format(*looks) if looks else None
            own |= RecordedFrame(text, depth, to_world, crs).tags(raster.parent)
        return own

    if depth:
        # A face's depths count from the middle of the rock, and a plan's heights from the datum.
        zero = (to_world[:, 3] - placement.scene.origin) @ axes[2]
        with job.part(0.25, 0.35), create_raster(job.stage(depth), cells, **HEIGHTS) as raster:
            raster.update_tags(**tags(depth))
            raster.units = ("metre",)
            for window, heights in mosaic.heights(job):
                raster.write(heights - np.float32(zero), 1, window=window)
    if options.ortho:
        finer = cells.transform @ Affine.scale(1 / mosaic.factor if placement.scaled else 1)
        pixels = Grid(cells.width * mosaic.factor, cells.height * mosaic.factor, finer, cells.crs)
        with (
            job.part(0.35, 1.0),
            create_raster(job.stage(options.ortho), pixels, **COLOURS) as raster,
        ):
            raster.update_tags(**tags(options.ortho))
            for window, bands in mosaic.colours(job):
                raster.write(bands, window=window)
    dip, direction = face if face and placement.oriented else (None, None)
    return {
        "surface": FACE if face else PLAN,
        "face_dip_deg": dip,
        "face_dip_direction_deg": direction,
        "pixel_size_m": mosaic.cell / mosaic.factor if placement.scaled else None,
        "dsm": str(depth) if depth else None,
    }


def _to_true_north(placement: Placement) -> Floats:
    """The turn from the scene's axes, which follow the map's grid."""
    middle, turn = shapely.points(placement.scene.origin[:2]), np.eye(3)
    left, _, right = np.linalg.svd(Frame.of(Path(), placement.crs, middle, PLAN).matrix)
    turn[:2, :2] = left @ right
    return turn


def _face(
    job: Job, options: RasterOptions, dense: Dense, to_true: Floats
) -> tuple[float, float] | None:
    """From true north; None for a plan."""
    if options.face or options.surface == PLAN:
        return options.face
    if not (fitted := best_face(job, dense)):
        return _LEVEL if options.surface == FACE else None
    dip, direction = (round(float(angle), 1) for angle in facing(to_true @ normal(*fitted)))
    return dip, direction % 360


def _placed(
    placement: Placement, mosaic: Mosaic, face: tuple[float, float] | None
) -> tuple[Grid, Floats]:
    """The DSM's grid, and the 3 x 4 matrix from its coordinates and values to the cloud's."""
    cell, origin, height = mosaic.cell, placement.scene.origin, mosaic.rows * mosaic.cell
    if face or not placement.oriented:
        middle = np.median(mosaic.dense.sample.points @ mosaic.axes[2])
        start = origin + np.array([*(mosaic.corner - (0, height)), middle]) @ mosaic.axes
        (left, top), crs = (0, height), FACE_CRS
    else:
        start, (left, top) = np.zeros(3), origin[:2] + mosaic.corner
        crs = CRS.from_wkt(placement.crs.to_2d().to_wkt()) if placement.crs else FACE_CRS
    place = (Affine(cell, 0, left, 0, -cell, top), crs)
    grid = Grid(
        mosaic.columns, mosaic.rows, *place if placement.scaled else (PLAIN_TRANSFORM, None)
    )
    return grid, np.column_stack([mosaic.axes.T, start])
