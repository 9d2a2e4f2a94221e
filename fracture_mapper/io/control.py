"""Control is what ties photos to the ground: known places of cameras, or of marked points.

It comes from the photos' tags, a table of cameras or a list of control points, and always ends up
in metres on a map whose scale is true.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

import numpy as np
import shapely
from pyproj import CRS

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError, listed
from fracture_mapper.geometry.crs import given_crs, has_northing_first, on_earth, reproject
from fracture_mapper.geometry.frame import PLAN, Frame
from fracture_mapper.io.control_lists import camera_list, mark_list
from fracture_mapper.io.heights import metres_per_height
from fracture_mapper.io.photos import Photo

Warn = Callable[[str], None]

WGS84 = CRS.from_epsg(4326)
FEWEST_PLACES = 3
_MOST_STRETCH = 0.002  # twice UTM's worst; past it a map's metres are not those of its heights
_SITE_DEG = 1.0  # of longitude


@dataclass(frozen=True)
class KnownPlace:
    name: str
    place: Floats
    photo: Path | None = None  # that was taken from there
    marks: dict[Path, tuple[float, float]] = field(default_factory=dict)  # or the pixels it is at
    accuracy: tuple[float, float] | None = None  # in plan and in height, if it is stated


@dataclass(frozen=True)
class Control:
    source: Path | None  # None for the photos' own tags
    crs: CRS | None
    known: tuple[KnownPlace, ...]

    @property
    def kind(self) -> str:
        return "gcp" if self.known[0].marks else "cameras" if self.source else "tags"


def tagged_cameras(photos: Sequence[Photo]) -> Control | None:
    known = [
        KnownPlace(photo.name, np.array(photo.tags.place), photo.path, {}, photo.tags.accuracy)
        for photo in photos
        if photo.tags.place
    ]
    if not known:
        return None
    # A stray photo from another country could not be put on the site's map.
    middle = np.quantile([own.place[0] for own in known], 0.5, method="lower")
    near = [own for own in known if abs(own.place[0] - middle) < _SITE_DEG]
    return replace(_in_metres(photos[0].path, WGS84, near), source=None)


def read_cameras(path: Path, crs: str | None, photos: Sequence[Photo], warn: Warn) -> Control:
    system, rows = camera_list(path, given_crs(crs))
    find, known, strangers = _finder(path, photos), dict[Path, KnownPlace](), []
    for line, name, place in rows:
        if not (photo := find(name)):
            strangers.append(name)
            continue
        first = known.setdefault(photo.path, KnownPlace(photo.name, place, photo.path))
        if (first.place != place).any():
            raise InputError(f"{path} gives {name} a second place on line {line}; keep only one.")
    _check_named(path, len(known), "of the photos", strangers, warn)
    flat = np.array([own.place[:2] for own in known.values()])
    # No cameras stand within 5 cm.
    if not system and np.ptp(flat, axis=0).max() < 0.05 and 1 < np.abs(flat).max() <= 180:
        raise InputError(f"{path} seems to be in degrees; give --crs, such as EPSG:4326.")
    return _in_metres(path, system, list(known.values()))


def read_control_points(path: Path, photos: Sequence[Photo], warn: Warn) -> Control:
    crs, marks = mark_list(path)
    find, known, strangers = _finder(path, photos), dict[tuple[float, ...], KnownPlace](), []
    for mark in marks:
        if not (photo := find(mark.photo)):
            strangers.append(mark.photo)
            continue
        point = known.setdefault(mark.place, KnownPlace(mark.name, np.array(mark.place)))
        point.marks[photo.path] = mark.pixel
    usable = sum(len(point.marks) > 1 for point in known.values())
    _check_named(path, usable, "points that are marked in two photos", strangers, warn)
    return _in_metres(path, crs, list(known.values()))


def _finder(path: Path, photos: Sequence[Photo]) -> Callable[[str], Photo | None]:
    """Lists name photos in any case, with or without their ending and their folders."""
    by_stem = defaultdict(list)
    for photo in photos:
        by_stem[photo.path.stem.casefold()].append(photo)

    def find(name: str) -> Photo | None:
        given = PurePosixPath(name.casefold().replace("\\", "/"))
        alike = by_stem.get(given.name) or by_stem.get(given.stem, [])
        if len(alike) > 1:
            alike = [photo for photo in alike if given.match(photo.name.casefold())]
            if len(alike) != 1:
                raise InputError(
                    f"{path} names {name}, which could be several photos; give it with its "
                    "subfolder and ending."
                )
        return alike[0] if alike else None

    return find


def _check_named(path: Path, count: int, things: str, strangers: list[str], warn: Warn) -> None:
    others = listed(sorted(set(strangers)))
    if count < FEWEST_PLACES:
        remedy = f"check the names, since {others} are not in the folder" if others else "add more"
        raise InputError(
            f"{path} has {count} {things}, and at least {FEWEST_PLACES} are needed; {remedy}."
        )
    if others:
        warn(f"{path.name} names photos that are not among those used: {others}.")


def _in_metres(path: Path, crs: CRS | None, known: list[KnownPlace]) -> Control:
    """Degrees, feet and stretched maps are moved to the site's UTM zone."""
    if crs and (crs.is_geocentric or len(crs.axis_info) < 2):
        raise InputError(f"{path} is in {crs.name}, which is not a map with z up; project it.")
    places = np.array([own.place for own in known])
    # The photos cannot show this if the places are in one upright plane, as along a wall.
    if has_northing_first(crs, np.median(places, axis=0)):
        raise InputError(
            f"{path} seems to have its northings first, which would turn every dip direction; "
            "give x east and y north, and the right CRS."
        )
    if crs and on_earth(crs):
        flat, middle = crs.to_2d(), shapely.points(np.median(places[:, :2], axis=0))
        places[:, 2] *= metres_per_height(crs)
        step = Frame.of(path, flat, middle, PLAN).matrix
        is_true = np.abs(np.linalg.svd(step)[1] - 1).max() < _MOST_STRETCH
        if not (is_true and np.linalg.det(step) > 0 and metres_per_height(crs) == 1):
            centre = reproject(middle, flat, WGS84, path)
            zone = int(centre.x + 180) // 6 % 60 + 1
            crs = CRS.from_epsg((32600 if centre.y >= 0 else 32700) + zone)
            moved = reproject(shapely.points(places[:, :2]), flat, crs, path)
            places[:, :2] = shapely.get_coordinates(moved)
    else:
        places, crs = places * metres_per_height(crs), None
    in_metres = (replace(own, place=place) for own, place in zip(known, places, strict=True))
    return Control(path, crs, tuple(in_metres))
