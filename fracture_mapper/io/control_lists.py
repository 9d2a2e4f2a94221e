"""Lists of cameras and of marks, as Metashape, Pix4D, OpenDroneMap and spreadsheets write them."""

from __future__ import annotations

import csv
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pyproj import CRS
from pyproj.exceptions import CRSError

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError
from fracture_mapper.io.heights import metres_per_height
from fracture_mapper.io.tables import (
    NoHeadingError,
    Table,
    as_number,
    read_table,
    read_text,
    table_of,
)
from fracture_mapper.operations.slopes import METRES_PER_UNIT

_LONGITUDE = ("lon", "long", "longitude")
_EAST, _NORTH = ("east", "easting", *_LONGITUDE), ("north", "northing", "lat", "latitude")
_HEADINGS = (
    ("image", "photo", "photoid", "name", "label", "file", "filename", "imagename", "camera"),
    ("x", "e", *_EAST),
    ("y", "n", *_NORTH),
    ("z", "h", "height", "elevation", "elev", "altitude", "alt"),
)
_NOT_A_PLACE = {"error", "err", "accuracy", "acc", "sd", "std", "rms", "sigma", "var"}
_NEEDS = "image, x, y and z"
_CRS = re.compile(
    r"(?P<wkt>[A-Z_]+CR?S\[.*\])|\+proj=[^,;]*(,[^,;]+)*|EPSG:*\s*(?P<code>\d+(\+\d+)?)"
    r"|WGS\s*84\s+UTM\s+(?P<zone>\d+)\s*(?P<side>[NS])",
    re.IGNORECASE,
)
_PHOTO = r".+?\.(?:jpe?g|png|tiff?)"  # whose name may have spaces
_CELL = re.compile(rf"^{_PHOTO}(?=\s)|\S+", re.IGNORECASE)
_MARK = re.compile(r"(\S*[^\s,;])\s+" * 5 + rf"({_PHOTO}|\S+)(?:\s+(.*))?", re.IGNORECASE)


@dataclass(frozen=True)
class ListedMark:
    name: str  # of its control point
    place: tuple[float, ...]
    pixel: tuple[float, float]
    photo: str


def camera_list(path: Path, given: CRS | None) -> tuple[CRS | None, list[tuple[int, str, Floats]]]:
    """The CRS, and each photo's line, name and place in that CRS's units, or else in metres."""
    lines = read_text(path).split("\n")
    table = _camera_table(path, lines)
    names, *axes = (_heading(table, words) for words in _HEADINGS)
    above = lines[: min(table.rows, default=1) - 1]
    crs = given or next(filter(None, (_crs_in(path, line) for line in above)), None)
    if _word(axes[0]) in _LONGITUDE and not (crs and crs.is_geographic):
        crs = CRS.from_epsg(4326)
    # A heading's unit is of use only where the CRS gives none.
    scale = np.where([crs is None] * 2 + [True], [_unit(name) for name in axes], math.nan)
    scale[2] /= metres_per_height(crs)
    rows = []
    for line, name, *cells in zip(table.rows, *map(table.column, (names, *axes)), strict=True):
        if not any(cells) or name.startswith("#"):  # a photo whose place is not known, or a total
            continue
        place = np.array([as_number(cell) for cell in cells])
        if np.isnan(place).any():
            raise InputError(
                f"{path} has {'; '.join(cells)} on line {line}, where x, y and z were expected; "
                "give three plain numbers."
            )
        rows.append((line, name, place * np.nan_to_num(scale, nan=1)))
    return crs, rows


def mark_list(path: Path) -> tuple[CRS | None, list[ListedMark]]:
    """A line with the CRS, then a line for each mark: x y z column row photo [name]."""
    numbered = enumerate(read_text(path).splitlines(), 1)
    lines = [(number, line.strip()) for number, line in numbered if _bare(line)[:1] not in "#"]
    first = lines[0][1] if lines else ""
    try:
        is_local = _bare(first).lower() == "local"
        crs = None if is_local else _crs_in(path, first) or CRS.from_user_input(_bare(first))
    except CRSError as error:
        raise InputError(
            f"{path} does not start with a CRS, as OpenDroneMap's gcp_list.txt does; make its "
            "first line a code such as EPSG:32633, or LOCAL for a site's own grid in metres."
        ) from error
    return crs, [_mark(path, *line) for line in lines[1:]]


def _mark(path: Path, number: int, line: str) -> ListedMark:
    spaced = _MARK.fullmatch(line)
    parted = (next(csv.reader([line], delimiter=own, skipinitialspace=True)) for own in "\t;,")
    for cells in (spaced.groups("") if spaced else (), *parted):
        values = [as_number(cell) for cell in cells[:5]]
        if len(cells) > 5 and cells[5] and np.isfinite(values).all():
            name = " ".join(cells[6:]).strip() or f"the point on line {number}"
            return ListedMark(name, tuple(values[:3]), (values[3], values[4]), cells[5].strip())
    raise InputError(
        f"{path} cannot be understood on line {number}; give x, y, z, the pixel's column and row, "
        "and the photo's name, with spaces between them."
    )


def _camera_table(path: Path, lines: list[str]) -> Table:
    with suppress(NoHeadingError):
        table = read_table(path, _is_header, _NEEDS)
        if any(any(row[1:]) for row in table.rows.values()):
            return table
    # Pix4D parts its cells with spaces, and Metashape's OPK with tabs under headings with commas.
    rows = [_spaced(line) for line in lines]
    if _CRS.match(_bare(lines[0])) and not any(map(_is_header, map(set, rows))):
        rows = [["image", "x", "y", "z"], *(row[:4] for row in rows[1:])]  # OpenDroneMap's geo.txt
    if found := table_of(path, enumerate(rows, 1), _is_header):
        return found
    raise NoHeadingError(f"{path} has no heading for {_NEEDS}; add that, and save it as CSV.")


def _spaced(line: str) -> list[str]:
    line = re.sub(r"^#\s*", "#", line.strip())
    return [cell.strip() for cell in line.split("\t")] if "\t" in line else _CELL.findall(line)


def _is_header(cells: set[str]) -> bool:
    return all(any(_word(cell) in words for cell in cells) for words in _HEADINGS)


def _heading(table: Table, words: tuple[str, ...]) -> str:
    """Measured places come before estimated ones, whose residuals would hide their errors."""
    return min(
        (name for name in table.names if _word(name) in words),
        key=lambda name: (
            not any(table.column(name)),
            "est" in _words(name),
            words.index(_word(name)),
        ),
    )


def _words(heading: str) -> list[str]:
    return re.findall("[a-z]+", heading.lower().replace("feet", "ft"))


def _word(heading: str) -> str:
    """What a heading is of: x in "X (m)", label in "#Label", and northing in "X (Northing)"."""
    first, second, *_ = words = [*_words(heading), "", ""]
    if _NOT_A_PLACE.intersection(words):
        return ""
    return second if first in ("x", "y") and second in _EAST + _NORTH else first


def _unit(heading: str) -> float:
    units = (METRES_PER_UNIT[word] for word in _words(heading)[1:] if word in METRES_PER_UNIT)
    return next(units, math.nan)


def _bare(line: str) -> str:
    """Less the quotes and empty cells that a spreadsheet adds."""
    return line.strip().strip('",;\t ')


def _crs_in(path: Path, line: str) -> CRS | None:
    if not (found := _CRS.search(",".join(next(csv.reader([line]), [])))):
        return None
    text = f"EPSG:{found['code']}" if found["code"] else found[0]
    if found["zone"]:
        text = f"EPSG:{(32600 if found['side'].upper() == 'N' else 32700) + int(found['zone'])}"
    try:
        crs = CRS.from_user_input(text)
    except CRSError as error:
        raise InputError(
            f"{path} names a CRS that is not known; put a code such as EPSG:32633 in its place."
        ) from error
    return crs.source_crs if crs.is_bound and found["wkt"] else crs
