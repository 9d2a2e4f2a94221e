"""`rectify`: points on one photo fix its perspective, which is checked and then taken out."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS
from rasterio import Affine

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.geometry.crs import (
    HIGHEST,
    LOCAL_REACH,
    ZONE_REACH_DEG,
    given_crs,
    has_northing_first,
    on_earth,
    reproject,
)
from fracture_mapper.geometry.frame import PLAN, Frame
from fracture_mapper.geometry.grid import Grid
from fracture_mapper.geometry.poles import exact_orientation_text
from fracture_mapper.io.face_tags import FACE, FACE_CRS
from fracture_mapper.io.heights import metres_per_height
from fracture_mapper.io.imagery import open_imagery
from fracture_mapper.io.photo_points import PhotoPoints, read_photo_points, typed_corners, upright
from fracture_mapper.io.rasters import BLOCK, create_raster
from fracture_mapper.surfaces.perspective import Perspective, length_errors, rectangle, surveyed
from fracture_mapper.surfaces.warping import Warp

_LONGEST_SIDE = 32_000  # px; OpenCV warps no more
_GROWTH, _MOST_GROWTH = 4, 50  # times the photo's pixels: by default, and if they are asked for
# Shares of a length. Beyond the first it is worth a warning, and beyond the second it is useless.
_DOUBTFUL, _USELESS = 0.02, 0.1
_MOST_STRETCH = 0.1  # an ordinary lens and its centring give a few hundredths
# What a slip in the table gives far more often than real rock does:
_LEVEL_DEG, _OVERHANG_DEG, _WIDEST_M = 20.0, 95.0, 200.0


def rectify(
    job: Job,
    photo: Path,
    output: Path,
    *,
    width: float | None,
    height: float | None,
    points: Path | None,
    corners: str | None,
    margin: float | None,
    pixel_size: float | None,
    crs: str | None,
) -> Summary:
    if bool(points) == bool(corners) or bool(width) != bool(height) or (corners and not width):
        raise OptionError(
            "Give either a rectangle's four corners with its --width and --height, or --points of "
            "known position."
        )
    with open_imagery(photo) as imagery:
        stored = imagery.grid
        if max(stored.width, stored.height) > _LONGEST_SIDE:
            raise InputError(f"{photo} is over {_LONGEST_SIDE:,} pixels long; give a single photo.")
        turn = upright(stored)
        frame = shapely.box(*turn @ (0, 0), *turn @ (stored.width, stored.height))
        marks = (
            read_photo_points(points, stored, bool(width))
            if points
            else typed_corners(str(corners))
        )
        name, seen, face = points.name if points else "--corners", marks.seen, None
        _check_marks(name, marks, frame)
        if marks.known is None:
            known = rectangle(seen, width or 0, height or 0)
        elif marks.known.shape[1] == 3:
            known, face = _on_their_plane(job, points or photo, seen, marks.known, crs)
        else:
            known = _as_seen(job, name, seen, marks.known)
        view, residual = _fitted(job, name, seen, known, frame)
        footprint = view.footprint(frame, seen)
        if margin:
            footprint &= shapely.box(*known.min(axis=0) - margin, *known.max(axis=0) + margin)
        error = length_errors(seen, known, view.to_photo(shapely.get_coordinates(footprint))).max()
        if error > _DOUBTFUL:
            job.warn(
                f"If the points are a pixel out, lengths at the image's edge are {error:.0%} out; "
                "spread them more widely, or keep to the rock near them with --margin."
            )
        grid = _grid(footprint, view.finest(seen), pixel_size, frame.area)
        warp = Warp(imagery, view, footprint, grid)
    colour = {"count": 4, "dtype": "uint8", "predictor": 2, "photometric": "rgb", "alpha": "yes"}
    with create_raster(job.stage(output), grid, **colour) as flat:
        if face:
            flat.update_tags(**{FACE: exact_orientation_text(*face)})
        for block in job.track(grid.blocks(BLOCK), "Making the photo square-on"):
            flat.write(warp.block(block), window=block)
    return {
        "point_count": len(seen),
        "residual_m": residual,
        "pixel_size_m": grid.transform.a,
        "width": grid.width,
        "height": grid.height,
        "face_dip_deg": face[0] if face else None,
        "face_dip_direction_deg": face[1] if face else None,
    }


def _check_marks(name: str, marks: PhotoPoints, frame: shapely.Polygon) -> None:
    count = len(marks.seen)
    if count < 4 or (marks.known is None and count > 4):
        raise InputError(
            f"{name} has {count} points; give a rectangle's four corners, or else four or more "
            "points of known position and no --width or --height."
        )
    if len(outside := np.flatnonzero(~shapely.dwithin(frame, shapely.points(marks.seen), 1))):
        _, bottom, right, _ = frame.bounds
        raise InputError(
            f"Point {outside[0] + 1} of {name} is not on the photo, which is {right:g} by "
            f"{-bottom:g} pixels; count columns and rows from its top left, or draw over it."
        )


def _on_their_plane(
    job: Job, path: Path, seen: Floats, xyz: Floats, crs: str | None
) -> tuple[Floats, tuple[float, float]]:
    if not (system := given_crs(crs)):
        if has_northing_first(None, xyz[0]):
            raise InputError(
                f"{path} seems to have its northings first, which would turn the face; give x "
                "east and y north, or --crs if they are."
            )
        job.warn(f"{path.name} is taken as metres with y north; give --crs if it has one.")
    elif not on_earth(system):
        raise OptionError(f"--crs {crs} is not a map with z up; give the survey in one that is.")
    elif not _in_its_zone(path, system, xyz[0]):
        raise InputError(
            f"The points of {path} lie far outside the area of --crs {crs}; check that, and that "
            "x is east and y is north."
        )
    to_metres = np.diag([1.0, 1.0, metres_per_height(system)])
    to_metres[:2, :2] = Frame.of(path, system, shapely.points(xyz[:, :2]), PLAN).matrix
    places, face = surveyed(seen, (xyz - xyz[0]) @ to_metres.T)
    relief = np.abs(places[:, 2]).max()
    if relief > _DOUBTFUL * np.ptp(places, axis=0).max():
        job.warn(
            f"The points of {path.name} lie up to {relief:.2g} m off one plane, and such relief "
            "distorts an oblique photo; choose points on the flat of the face."
        )
    if not _LEVEL_DEG < face[0] < 180 - _LEVEL_DEG:
        job.warn(
            f"The points of {path.name} are on nearly level rock, so the image was turned to its "
            "strike; if x and y run right and up a face, leave out z."
        )
    elif face[0] > _OVERHANG_DEG:
        job.warn(
            f"The face overhangs by {face[0] - 90:.0f}°; if it does not, x and y are swapped in "
            f"{path.name}, and its bearing is wrong too."
        )
    return places[:, :2] - places[:, :2].min(axis=0), face


def _in_its_zone(path: Path, crs: CRS, point: Floats) -> bool:
    """Far outside it, as when north comes first, a projection's scale is far from true."""
    if not (zone := crs.area_of_use):
        return True
    place = reproject(shapely.Point(point[:2]), crs, CRS(4326), path)
    width = (zone.east - zone.west) % 360 or 360
    east_of_middle = (place.x - zone.west - width / 2 + 180) % 360 - 180
    beyond = abs(east_of_middle) - width / 2, zone.south - place.y, place.y - zone.north
    return bool(max(beyond) < ZONE_REACH_DEG)


def _as_seen(job: Job, name: str, seen: Floats, known: Floats) -> Floats:
    """Chainage may run to the left, or depth downwards, but a mirrored face has the wrong rakes."""
    if abs(known[0, 0]) > LOCAL_REACH and abs(known[0, 1]) < HIGHEST:
        raise InputError(
            f"In {name}, x seems to be a map's and y a height, which would shorten a face that is "
            "askew; give east, north and z, or count x along the face from a nearby zero."
        )
    view = Perspective.through(seen, known)
    if not (view.nearness(seen) > 0).all() or not view.mirrors:
        return known
    axis = int(np.diagonal(view.steps(seen).mean(axis=0)).argmin())
    job.warn(
        f"In {name}, {('x runs to the left', 'y runs down')[axis]}, so it was given the other "
        "sign to show the face as it is seen; if it does not, the points are mixed up."
    )
    return np.asarray(known * np.where(np.arange(2) == axis, -1, 1))


def _fitted(
    job: Job, name: str, seen: Floats, known: Floats, frame: shapely.Polygon
) -> tuple[Perspective, float | None]:
    """The perspective and its root-mean-square misfit, which four points cannot show."""
    view, middle = Perspective.through(seen, known), seen.mean(axis=0, keepdims=True)
    if not (view.nearness(seen) > 0).all() or length_errors(seen, known, middle)[0] > _USELESS:
        raise InputError(
            f"The points of {name} are nearly in line, too close together, or mixed up; spread "
            "them round the face, and check which position belongs to which."
        )
    misses = np.linalg.norm(view.to_face(seen) - known, axis=1)
    worst, span = int(misses.argmax()), np.ptp(known, axis=0).max()
    # The fit shares one point's error among all, so little of it shows.
    if (share := 4 * misses[worst] / span) > _DOUBTFUL:
        text = (
            f"The points of {name} misfit by up to {misses[worst]:.2g} m, at point {worst + 1}; "
            "check their positions, and that the face is flat and the lens draws straight lines."
        )
        if share > 2 * _USELESS:
            raise InputError(text)
        job.warn(text)
    if span > _WIDEST_M:
        job.warn(f"The points of {name} are {span:,.0f} m apart; check that they are in metres.")
    if (stretch := view.stretch(frame)) > _MOST_STRETCH:
        job.warn(
            f"No camera would see the points so, unless the photo was cropped: the face seems "
            f"stretched by {stretch:.0%}; check their positions, or the width and height."
        )
    right, up = np.linalg.solve(view.steps(middle)[0], (0, 1))
    if up < abs(right):
        job.warn(
            "The top of the face is not at the top of the photo, so the image was turned; if "
            f"that is wrong, so are its rakes: check the axes of {name}."
        )
    return view, math.sqrt(np.mean(misses**2)) if len(seen) > 4 else None


def _grid(footprint: shapely.Polygon, finest: float, given: float | None, pixels: float) -> Grid:
    left, bottom, right, top = footprint.bounds
    suitable = max(finest, math.sqrt(footprint.area / pixels / _GROWTH))
    size = given or float(f"{suitable:.3g}")
    width, height = math.ceil((right - left) / size), math.ceil((top - bottom) / size)
    if min(width, height) < 16 or width * height > _MOST_GROWTH * pixels:
        raise OptionError(
            f"Pixels of {size:g} m make an image of {width:,} by {height:,}; give a --pixel-size "
            f"near {suitable:.2g}, or a --margin."
        )
    return Grid(width, height, Affine(size, 0, left, 0, -size, top), FACE_CRS)
