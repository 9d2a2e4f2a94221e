"""Points as lines of text: XYZ, PTS, ASC, TXT and CSV, as scanners and spreadsheets save them."""

from __future__ import annotations

import csv
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from pyproj import CRS

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError
from fracture_mapper.io.clouds.columns import Columns, by_heading, by_value, name_and_unit
from fracture_mapper.io.clouds.points import (
    Cloud,
    Points,
    local_crs,
    not_a_cloud,
    open_as_text,
    truncated,
)
from fracture_mapper.io.tables import as_number
from fracture_mapper.operations.slopes import METRES_PER_UNIT

_LINES = 200_000  # read at a time
_FEW_LINES = 64  # few enough to read one by one
_TOP_LINES = 100  # titles and headings are among these
_SAMPLE = 1000
_DELIMITERS = (";", "|", "\t", ",", None)  # a comma may be a decimal one, so it comes late
_NO_VALUE = re.compile(r"|[+-]?(nan|inf)|#?n/?a|null|-+", re.IGNORECASE)
_THOUSANDS = {".": re.compile(r",(?=\d{3}(?!\d))"), ",": re.compile(r"\.(?=\d{3}(?!\d))")}
_UNITS = METRES_PER_UNIT | dict.fromkeys(("feet", "foot"), METRES_PER_UNIT["ft"])
_UNITS |= dict.fromkeys(("usft", "ftus", "sft", "us"), 1200 / 3937)


@dataclass(frozen=True)
class _Dialect:
    delimiter: str | None  # None for any run of spaces
    decimal: str = "."

    def cells(self, line: str) -> list[str]:
        if self.delimiter is None:
            return re.sub(r"\s+(?=[(\[][a-z])", "", line.replace('"', "")).split()
        return next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True), [])

    def number(self, cell: str) -> float:
        plain = _THOUSANDS[self.decimal].sub("", cell).replace(",", ".")
        try:
            return float(plain)
        except ValueError:
            return as_number(plain)

    def quickly(self, lines: list[str], columns: list[int]) -> Floats:
        """Raises ValueError unless every line is plain numbers."""
        if self.decimal == "," != self.delimiter:
            lines = _THOUSANDS[","].sub("", "".join(lines)).replace(",", ".").splitlines()
        with warnings.catch_warnings(action="ignore"):  # about empty lines
            return np.loadtxt(
                lines, delimiter=self.delimiter, usecols=columns, quotechar='"', ndmin=2
            )


def open_text(path: Path) -> Cloud:
    top, sample, count = _survey(path)
    dialect = _dialect(path, sample)
    rows = [cells for line in sample if _is_point(cells := dialect.cells(line))]
    first = next((n for n, line in enumerate(top) if _is_point(dialect.cells(line))), len(top))
    headings, columns = _layout(path, dialect, top[:first], rows)
    crs, to_unit = _units(path, [headings[n] for n in columns.xyz] if headings else [])
    # Cyclone's PTS gives the number of points above each scan.
    promised = sum(int(line) for line in top[max(first - 1, 0) : first] if line.strip().isdigit())

    def read() -> Iterator[tuple[Points, bool]]:
        done, found = first, 0
        with open_as_text(path) as file:
            body = islice(file, first, None)
            while lines := list(islice(body, _LINES)):
                values = _values(path, dialect, columns, lines, done)
                done, found = done + len(lines), found + len(values)
                named = dict(zip(columns.used, values.T, strict=True))
                points = Points.of(named, columns.xyz, columns.rgb, columns.intensity)
                yield replace(points, xyz=points.xyz * to_unit), True
        if found < promised:
            raise truncated(path, found, promised)

    return Cloud(path, count - first, crs, read, counted=False)


def _survey(path: Path) -> tuple[list[str], list[str], int]:
    """The first lines, some from all through the file, and the number of lines."""
    with open_as_text(path) as file:
        lines = list(islice(file, _LINES))
        top, sample, count = lines[:_TOP_LINES], list[str](), 0
        # A PTX's scans each need their pose, and an Esri grid holds only heights.
        is_other = path.suffix.lower() == ".ptx" or "".join(top[:1]).lower().startswith("ncols")
        if is_other or any("\0" in line for line in top):
            raise not_a_cloud(path)
        while lines:
            sample += lines[:: 1 + len(lines) // _SAMPLE]
            count += len(lines)
            lines = list(islice(file, _LINES))
    return top, sample[:: 1 + len(sample) // (2 * _SAMPLE)], count


def _is_point(cells: list[str]) -> bool:
    numbers = (cell for cell in cells if math.isfinite(as_number(cell)))
    return len(list(islice(numbers, 3))) == 3


def _dialect(path: Path, sample: list[str]) -> _Dialect:
    lines = [line for line in sample if re.search(r"\d", line)][-_TOP_LINES:]
    for dialect in map(_Dialect, _DELIMITERS):
        # Spaces pass as marks of thousands, so `1,5 2,5 3,5` must not be cut at its commas.
        if dialect.delimiter == "," and all(re.search(r",\d+\s+[-+\d]", line) for line in lines):
            continue
        if sum(_is_point(dialect.cells(line)) for line in lines) > len(lines) / 2:
            return replace(dialect, decimal=_decimal_mark([*map(dialect.cells, sample)]))
    raise not_a_cloud(path)


def _decimal_mark(rows: list[list[str]]) -> str:
    """The mark that ends numbers. One before three last digits may only be one of thousands."""
    numbers = [cell.strip() for cells in rows if _is_point(cells) for cell in cells]
    ends = [end for cell in numbers if (end := re.search(r"([.,]\d+)?([.,])(\d+)$", cell))]
    sure = [end for end in ends if (end[1][0] != end[2] if end[1] else len(end[3]) != 3)]
    marks = Counter(end[2] for end in sure or ends)
    return "," if marks[","] > marks["."] else "."


def _layout(
    path: Path, dialect: _Dialect, above: list[str], rows: list[list[str]]
) -> tuple[list[str], Columns]:
    """The headings, if there are any, and what the columns hold."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    values = np.array([[*map(dialect.number, cells)] for cells in rows if len(cells) == width])
    numbers = np.isfinite(values).mean(axis=0) > 0.5
    # Headings are not always divided as the numbers are.
    for line in reversed(above):
        for way in (dialect, *map(_Dialect, _DELIMITERS)):
            headings = way.cells(line.lstrip("#/ "))
            if (columns := by_heading(headings)) and max(columns.used) < width:
                if not numbers[len(headings) :].any():
                    return headings, columns
                if columns.xyz != (0, 1, 2):
                    raise InputError(
                        f"{path} has more numbers on a line than headings; give each a heading."
                    )
    whole = ~(np.nan_to_num(values) % 1).any(axis=0)
    if dialect.delimiter == "," and width >= 6 and whole.all():
        raise InputError(
            f"{path} seems to have commas both between its numbers and as their decimal marks; "
            "save it with decimal points, or give each column a heading."
        )
    # A point's number, its scan's, or its row and column in the scan.
    labels = int(whole.argmin())
    is_unique = len(np.unique(values[:, 0])) == len(values)
    before_place = np.count_nonzero(~whole[labels : labels + 3]) == 3
    numbered = width > 3 and labels in (1, 2) and (is_unique or before_place)
    if not numbers[1:3].all():
        raise not_a_cloud(path)
    if not numbers[0] or numbered:
        raise InputError(
            f"{path} begins its lines with a point's name or number, so either easting or "
            "northing may come next; add a line of headings, such as id,x,y,z."
        )
    return [], by_value(values, is_pts=path.suffix.lower() == ".pts")


def _units(path: Path, headings: list[str]) -> tuple[CRS | None, Floats]:
    """The CRS that the headings of x, y and z imply, and what brings z to its unit."""
    names, units = zip(*map(name_and_unit, headings or "xyz"), strict=True)
    across = _UNITS.get(units[0], 1.0)
    to_unit = np.array([1, 1, _UNITS.get(units[2], 1.0) / across if units[2] else 1])
    if names[0].startswith("lon"):
        return CRS.from_epsg(4326), to_unit
    if to_unit[2] != 1 and not units[0]:
        raise InputError(
            f"{path} has heights in {units[2]} and does not say what x and y are in; add that to "
            f"their headings, as in X ({units[2]})."
        )
    return local_crs(units[0], across) if across != 1 else None, to_unit


def _values(
    path: Path, dialect: _Dialect, columns: Columns, lines: list[str], above: int
) -> Floats:
    """The used columns. Halving finds the few odd lines without slowing the rest."""
    with suppress(ValueError):
        return dialect.quickly(lines, columns.used)
    if len(lines) > _FEW_LINES:
        half = len(lines) // 2
        parts = ((lines[:half], above), (lines[half:], above + half))
        return np.vstack([_values(path, dialect, columns, *part) for part in parts])
    rows = []
    for number, line in enumerate(lines, above + 1):
        cells = dialect.cells(line)
        row = [dialect.number(cells[n]) if n < len(cells) else math.nan for n in columns.used]
        figures = [n for n in columns.xyz if n < len(cells) and re.search(r"\d", cells[n])]
        if len(figures) < 2 or line.startswith(("#", "//")):
            continue  # a count, a remark, or the headings again
        if not all(
            n < len(cells) and (math.isfinite(value) or _NO_VALUE.fullmatch(cells[n].strip()))
            for n, value in zip(columns.xyz, row, strict=False)
        ):
            raise InputError(
                f"{path} is truncated or damaged on line {number:,}, which has no x, y and z "
                f"({line.strip()[:60]}); mend that line, or export it again."
            )
        rows.append(row)
    return np.array(rows).reshape(-1, len(columns.used))
