"""Points marked on one photo, with where they are on the rock.

Places in the photo are pixels right and up from its top left corner, as a viewer shows it.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio import Affine

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.layers import plain
from fracture_mapper.geometry.frame import UPRIGHT
from fracture_mapper.geometry.grid import PLAIN_TRANSFORM, Grid
from fracture_mapper.io.tables import as_number, read_table
from fracture_mapper.io.text_shapes import TEXT_ENDINGS
from fracture_mapper.io.vectors import layer_kinds, read_layer

_PIXELS, _NEEDS = {"column", "row"}, "each point's column and row"
_AXES = ("x|e|east|easting", "y|n|north|northing", "z|elevation|height|rl")


@dataclass(frozen=True, eq=False)
class PhotoPoints:
    seen: Floats  # in the photo
    known: Floats | None  # x, y and perhaps z; None for the corners of a rectangle


def upright(grid: Grid) -> Affine:
    """From the stored columns and rows to places in the photo."""
    (a, b), (d, e) = UPRIGHT[grid.orientation]
    turned = Affine(a, b, 0, d, e, 0) @ PLAIN_TRANSFORM
    x, y = turned @ (grid.width, grid.height)
    return Affine.translation(-min(x, 0), -max(y, 0)) @ turned


def typed_corners(text: str) -> PhotoPoints:
    numbers = [as_number(part) for part in re.findall(r"[^\s,;()\[\]]+", text)]
    if len(numbers) != 8 or not np.isfinite(numbers).all():
        raise OptionError(
            f"--corners cannot be {text!r}; give the column and row of four corners, such as "
            '"210,180 1630,95 1655,1190 190,1040".'
        )
    return PhotoPoints(np.reshape(numbers, (4, 2)) * (1, -1), None)


def read_photo_points(path: Path, grid: Grid, are_corners: bool) -> PhotoPoints:
    """From a table of pixel numbers, or a layer that was drawn over the photo in a GIS."""
    fields, places = _read(path)
    if fields.keys() >= _PIXELS:  # QGIS may have made points of a table's x and y
        seen = _numbers(path, [fields["column"], fields["row"]]) * (1, -1)
    elif places is not None:
        seen = np.column_stack(upright(grid) @ tuple(grid.to_pixels(places).T))
    else:
        raise InputError(f"{path} has no heading for {_NEEDS}; add that.")
    if are_corners:
        return PhotoPoints(seen, None)
    x, y, z = (
        next((fields[n] for n in fields if re.fullmatch(rf"({axis})([ _(\[]+m\W*)?", n)), None)
        for axis in _AXES
    )
    if x is None or y is None:
        raise InputError(
            f"{path} has no fields x and y for where its points are; add those, or give --width "
            "and --height if they are the corners of a rectangle."
        )
    # A z that is blank or the same throughout is only a column that was not needed.
    return PhotoPoints(seen, _numbers(path, [x, y, z] if z and len({*z}) > 1 else [x, y]))


def _read(path: Path) -> tuple[dict[str, list[Any]], Floats | None]:
    """The fields, and the points' map coordinates unless it is only a table."""
    if path.suffix.lower() in TEXT_ENDINGS:
        table = read_table(path, _PIXELS.issubset, _NEEDS)
        return {name.lower(): table.column(name) for name in table.names}, None
    names = list(layer_kinds(path))
    if len(names := [name for name in names if name.lower() == "points"] or names) != 1:
        raise InputError(f"{path} has {len(names)} layers; call the one that is meant points.")
    layer = read_layer(path, names[0])
    fields = {name.lower(): plain(values) for name, values in layer.columns.items()}
    if not layer.kind:
        return fields, None
    if (shapely.get_num_coordinates(layer.geometry) != 1).any():
        raise InputError(f"{path} has shapes that are not single points; give a layer of points.")
    return fields, shapely.get_coordinates(layer.geometry)


def _numbers(path: Path, columns: list[list[Any]]) -> Floats:
    numbers = np.array([list(map(as_number, cells)) for cells in columns]).T
    if len(bad := np.flatnonzero(np.isnan(numbers).any(axis=1))):
        raise InputError(f"Point {bad[0] + 1} of {path} lacks a number; fill it in, or delete it.")
    return numbers
