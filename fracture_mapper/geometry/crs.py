"""Coordinate reference systems, and moving shapes between them."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError, ProjError

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import InputError, OptionError

LOCAL_REACH = 100_000  # a larger coordinate is a map's
HIGHEST = 10_000  # and a larger one is no height
ZONE_REACH_DEG = 10  # a country may carry one zone this far beyond its edge
_WIDEST_ZONE = 1_000_000  # UTM's eastings are all less, and most of its northings more
_LONG_DEG = 0.2  # about 20 km: far too long for the median trace of a map
_NEAR_ORIGIN = 10  # times its own size; no real site lies so near to 0°N 0°E


def as_crs(crs: Any) -> CRS | None:
    """A pyproj CRS from rasterio's or from text. A GeoPackage's placeholders count as none."""
    if not crs:
        return None
    known = CRS.from_user_input(crs).to_2d()
    return None if known.name.lower().startswith("undefined") else known


def given_crs(text: str | None) -> CRS | None:
    """The CRS of --crs."""
    try:
        return CRS.from_user_input(text) if text else None
    except CRSError as error:
        raise OptionError(f"--crs cannot be {text!r}; give a code such as EPSG:32633.") from error


def on_earth(crs: CRS | None) -> bool:
    """Whether a CRS is projected or geographic, rather than local or absent."""
    return crs is not None and (crs.is_projected or crs.is_geographic)


def has_northing_first(crs: CRS | None, near: Floats) -> bool:
    """Whether a place is on its map only with x and y swapped. With no CRS, on one like UTM."""
    if not crs:
        return bool(near[0] > _WIDEST_ZONE > near[1] > LOCAL_REACH)
    if not (crs.is_projected and (area := crs.area_of_use)):
        return False
    to_degrees = Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True).transform
    places = shapely.points(np.transpose(to_degrees(near[:2], near[1::-1])))
    own, swapped = shapely.distance(places, shapely.box(*area.bounds))
    return bool(swapped == 0 and own > ZONE_REACH_DEG)


def reproject(shapes: Any, source: CRS | None, target: CRS | None, path: Path) -> Any:
    """The shapes of the file `path`, in another CRS. As in QGIS, local ones stay where they are."""
    if not (on_earth(source) and on_earth(target)) or source == target:
        return shapes
    try:
        move = _transformer(source, target).transform
        return shapely.transform(shapes, lambda x, y: move(x, y, errcheck=True), interleaved=False)
    except ProjError as error:
        raise InputError(
            f"{path} has coordinates that do not fit its CRS or the other inputs' CRS; "
            "assign it the right CRS."
        ) from error


@lru_cache(maxsize=16)
def _transformer(source: CRS, target: CRS) -> Transformer:
    """Finding one takes longer than moving a line with it."""
    return Transformer.from_crs(source, target, always_xy=True)


def cannot_be_degrees(shapes: Any, crs: CRS | None) -> bool:
    """Whether shapes are only labelled as longitude and latitude, as any bare GeoJSON is."""
    if crs is None or not crs.is_geographic or not len(shapes):
        return False
    bounds = shapely.total_bounds(shapes).reshape(2, 2)
    usual, furthest = np.median(shapely.length(shapes)), np.abs(bounds).max(axis=0)
    near_origin = furthest.max() < _NEAR_ORIGIN * np.ptp(bounds, axis=0).max()
    return bool((furthest > (360, 90)).any() or usual > _LONG_DEG or near_origin)
