"""Control is what ties photos to the ground: known places of cameras, or of marked points.

It comes from the photos' tags, a table of cameras or a list of control points, and always ends up
in metres on a map whose scale is true.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError
from fracture_mapper.geometry.crs import given_crs, has_northing_first, on_earth, reproject
from fracture_mapper.geometry.frame import PLAN, Frame
from fracture_mapper.io.heights import metres_per_height
from fracture_mapper.io.photos import Photo, listed
from fracture_mapper.io.tables import Table, as_number, read_table, read_text
from fracture_mapper.operations.slopes import METRES_PER_UNIT

Warn = Callable[[str], None]

WGS84 = CRS.from_epsg(4326)
FEWEST_PLACES = 3
_MOST_STRETCH = 0.002  # twice UTM's worst; past it a map's metres are not those of its heights
_SITE_DEG = 1.0  # of longitude
_DEGREES = (("lon", "long", "longitude"), ("lat", "latitude"))
_HEADINGS = (
    ("image", "photo", "name", "label", "file", "filename", "imagename", "camera"),
    ("x", "e", "east", "easting", *_DEGREES[0]),
    ("y", "n", "north", "northing", *_DEGREES[1]),
    ("z", "h", "height", "elevation", "elev", "altitude", "alt"),
)
_UTM = re.compile(r"WGS\s*84\s+UTM\s+(\d+)\s*([NS])", re.IGNORECASE)
_NUMBER = r"([-+\d.,eE]+|nan)\s+"
_MARK = re.compile(_NUMBER * 5 + r"(.+?\.(?:jpe?g|png|tiff?)|\S+)(?:\s+(.*))?", re.IGNORECASE)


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
    def is_header(cells: set[str]) -> bool:
        return all(any(_word(cell) in words for cell in cells) for words in _HEADINGS)

    table = read_table(path, is_header, "image, x, y and z")
    names, *axes = (
        next(name for word in words for name in table.names if _word(name) == word)
        for words in _HEADINGS
    )
    units = np.array([_unit(name) for name in axes])
    find, known, strangers = _finder(path, photos), dict[Path, KnownPlace](), []
    columns = (table.column(name) for name in (names, *axes))
    for line, name, *cells in zip(table.rows, *columns, strict=True):
        if not any(cells):  # a photo whose place is not known
            continue
        place = np.array([as_number(cell) for cell in cells])
        if np.isnan(place).any():
            raise InputError(
                f"{path} has {'; '.join(cells)} on line {line}, where x, y and z were expected; "
                "give three plain numbers."
            )
        if not (photo := find(name)):
            strangers.append(name)
            continue
        first = known.setdefault(photo.path, KnownPlace(photo.name, place, photo.path))
        if (first.place != place).any():
            raise InputError(f"{path} gives {name} a second place on line {line}; keep only one.")
    _check_named(path, len(known), "of the photos", strangers, warn)
    system = _table_crs(path, table, crs, axes, np.array([own.place for own in known.values()]))
    # A heading's unit is of use only where the CRS gives none.
    scale = np.where([system is None] * 2 + [True], units, math.nan)
    scale[2] /= metres_per_height(system)
    scaled = [replace(own, place=own.place * np.nan_to_num(scale, nan=1)) for own in known.values()]
    return _in_metres(path, system, scaled)


def read_control_points(path: Path, photos: Sequence[Photo], warn: Warn) -> Control:
    """A line with the CRS, then a line for each mark: x y z column row photo [name]."""
    numbered = enumerate((line.strip() for line in read_text(path).splitlines()), 1)
    lines = [(number, line) for number, line in numbered if line and not line.startswith("#")]
    crs = _header_crs(path, lines[0][1] if lines else "")
    find, known, strangers = _finder(path, photos), dict[tuple[float, ...], KnownPlace](), []
    for number, line in lines[1:]:
        parts = _MARK.fullmatch(line)
        values = [as_number(part) for part in parts.groups()[:5]] if parts else [math.nan]
        if not parts or np.isnan(values).any():
            raise InputError(
                f"{path} cannot be understood on line {number}; give x, y, z, the pixel's column "
                "and row, and the photo's name, with spaces between them."
            )
        if not (photo := find(parts[6])):
            strangers.append(parts[6])
            continue
        name = parts[7] or f"the point on line {number}"
        point = known.setdefault(tuple(values[:3]), KnownPlace(name, np.array(values[:3])))
        point.marks[photo.path] = values[3], values[4]
    usable = sum(len(point.marks) > 1 for point in known.values())
    _check_named(path, usable, "points that are marked in two photos", strangers, warn)
    return _in_metres(path, crs, list(known.values()))


def _word(heading: str) -> str:
    """What a heading starts with: x in "X (m)", and label in "#Label"."""
    found = re.search("[a-z]+", heading.lower())
    return found[0] if found else ""


def _unit(heading: str) -> float:
    words = re.findall("[a-z]+", heading.lower().replace("feet", "ft"))[1:]
    return next((METRES_PER_UNIT[word] for word in words if word in METRES_PER_UNIT), math.nan)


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


def _table_crs(
    path: Path, table: Table, given: str | None, axes: list[str], places: Floats
) -> CRS | None:
    code = re.search(r"EPSG:*\s*(\d+)", table.title, re.IGNORECASE)
    if given or code:
        return given_crs(given or f"EPSG:{code and code[1]}")
    if _word(axes[0]) in _DEGREES[0]:
        return WGS84
    spread, middle = np.ptp(places[:, :2], axis=0).max(), np.abs(places[:, :2]).mean(axis=0)
    if spread < 0.05 and 1 < middle.max() <= 180:  # no cameras stand within 5 cm
        raise InputError(f"{path} seems to be in degrees; give --crs, such as EPSG:4326.")
    return None


def _header_crs(path: Path, line: str) -> CRS | None:
    if line.lower() == "local":
        return None
    if utm := _UTM.fullmatch(line):
        line = f"EPSG:{(32600 if utm[2].upper() == 'N' else 32700) + int(utm[1])}"
    try:
        return CRS.from_user_input(line)
    except CRSError as error:
        raise InputError(
            f"{path} does not start with a CRS; make its first line a code such as EPSG:32633, or "
            "LOCAL for a site's own grid in metres."
        ) from error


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
