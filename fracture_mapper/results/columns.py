"""How QGIS shows a layer's table: the useful columns first, and numbers rounded.

Only the display changes. The stored values keep every digit.
"""

from __future__ import annotations

import math
import sqlite3
from collections.abc import Mapping
from typing import NamedTuple

from fracture_mapper.results.tables import execute
from fracture_mapper.results.typed import SHOWN_DECIMALS, WRITTEN

_ORIENTATION = ("azimuth_deg", "pitch_deg", "dip_deg", "dip_direction_deg")
_FIRST = {
    "traces": (
        *("trace_id", "set_id", "length_m", *_ORIENTATION, "aperture_mm", "aperture_class"),
        *("persistence", "confidence"),
    ),
    "sets": (
        *("set_id", "name", *_ORIENTATION, "count", "facet_count", "length_share"),
        *("spacing_m", "spacing_class"),
        *("persistence_m", "persistence", "aperture_mm", "aperture_class", "p21", "spread_deg"),
    ),
    "facets": ("facet_id", "set_id", *_ORIENTATION, "area_m2", "extent_m", "misfit_mm"),
    "summary": ("area_m2", "trace_count", "set_count", "p21", "p20", "mean_length_m", "warnings"),
    "domains": ("domain_id", "domain", "p21", "rqd", "rmr", "q", "smr", "set_count"),
    "domain_sets": ("domain", "name", *_ORIENTATION, "spacing_m", "persistence_m", "p21"),
}
_FOR_THE_PROGRAM = ("fid", "checksum", WRITTEN, "length_fits")
_AS_ENTERED = ("readings",)  # a saved form writes back what it shows
_SAMPLE = 2000  # rows, by which a column is judged


class Column(NamedTuple):
    name: str
    alias: str
    decimals: int | None
    hidden: bool


def shown_columns(db: sqlite3.Connection, layer: str, aliases: Mapping[str, str]) -> list[Column]:
    """In the order shown. A field with no alias is the user's: it is not rounded or put last."""
    ranked = []
    first = _FIRST.get(layer, ())
    for name, kind in db.execute(
        "SELECT name, type FROM pragma_table_info(?)", (layer,)
    ).fetchall():
        query = f"SELECT avg(abs(value)) FROM (SELECT {{}} AS value FROM {{}} LIMIT {_SAMPLE})"  # nosec B608
        is_number = kind == "REAL" and name in aliases and layer not in _AS_ENTERED
        usual = execute(db, query, name, layer).fetchone()[0] if is_number else None
        decimals = _decimals(name, usual) if is_number else None
        is_idle = is_number and usual is None and name not in SHOWN_DECIMALS  # nor to be typed in
        rank = (is_idle, first.index(name) if name in first else len(first))
        ranked.append(
            (rank, Column(name, aliases.get(name, ""), decimals, name in _FOR_THE_PROGRAM))
        )
    return [column for _, column in sorted(ranked, key=lambda entry: entry[0])]


def _decimals(name: str, usual: float | None) -> int:
    """Enough for three digits of a usual value, be the site a specimen or a region."""
    if name in SHOWN_DECIMALS:
        return SHOWN_DECIMALS[name]
    if name in ("x", "y", "z"):
        return 8 if abs(usual or 0) <= 180 and name != "z" else 3  # they may be degrees
    if name.endswith("_deg"):
        return 1
    if not (usual and math.isfinite(usual)):
        return 3
    return min(max(2 - math.floor(math.log10(usual)), 1), 12)
