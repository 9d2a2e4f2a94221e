"""The CRS of a LAS file, with the units that its GeoTIFF keys give apart from any code."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import laspy
from pyproj import CRS
from pyproj.crs import CompoundCRS
from pyproj.database import get_units_map
from pyproj.exceptions import CRSError

_MODEL, _MAP_UNIT, _HEIGHT_CRS, _HEIGHT_UNIT = 1024, 3076, 4096, 4099
_PROJECTED = 1
_LOCAL = 'LOCAL_CS["Local",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
_HEIGHTS = 'VERT_CS["Height",VERT_DATUM["Unknown",2005],UNIT["metre",1],AXIS["Up",UP]]'


def las_crs(header: laspy.LasHeader) -> CRS | None:
    records = [*header.vlrs, *(header.evlrs or ())]
    keys = {key.id: key.value_offset for vlr in records for key in getattr(vlr, "geo_keys", ())}
    crs = heights = None
    with suppress(CRSError):  # a user-defined code: the run says that there is no CRS
        crs = header.parse_crs()
    if crs and len(crs.axis_info) > 2:
        return CRS(crs)
    if crs and crs.is_geographic and keys.get(_MODEL) == _PROJECTED:
        crs = None  # only the datum of a user-defined projection
    if crs is None or crs.is_projected:
        crs = _in_unit(crs or CRS(_LOCAL), keys.get(_MAP_UNIT)) or crs
    with suppress(CRSError):
        named = CRS.from_epsg(keys.get(_HEIGHT_CRS, 0))
        heights = named if named.is_vertical else None
    if _unit(keys.get(_HEIGHT_UNIT)):  # often feet, beside the code of a datum in metres
        heights = heights or CRS(_HEIGHTS)
        heights = _in_unit(heights, keys[_HEIGHT_UNIT]) or heights
    if heights is None or (crs is None and heights.axis_info[0].unit_conversion_factor == 1):
        return crs
    crs = crs or CRS(_LOCAL)
    return CRS(CompoundCRS(f"{crs.name} + {heights.name}", [crs, heights]).to_wkt())


def _unit(code: int | None) -> Any:
    units = get_units_map("EPSG", "linear").values()
    return next((unit for unit in units if unit.code == str(code)), None)


def _in_unit(crs: CRS, code: int | None) -> CRS | None:
    """A CRS with another unit on its axes, or None if the code changes nothing."""
    unit, record = _unit(code), crs.to_json_dict()
    if not unit or "coordinate_system" not in record:
        return None
    if abs(unit.conv_factor / crs.axis_info[0].unit_conversion_factor - 1) < 1e-9:
        return None
    for axis in record["coordinate_system"]["axis"]:
        axis["unit"] = {
            "type": "LinearUnit",
            "name": unit.name,
            "conversion_factor": unit.conv_factor,
        }
    record.pop("id", None)
    return CRS.from_json_dict(record | {"name": f"{crs.name} ({unit.name})"})
