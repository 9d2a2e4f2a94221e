"""A typed value is one that the user has put in place of ours, in `traces` or `sets`.

Each row carries a copy of the values that it was written with, so an edit shows however it was made
and wherever the row has been copied. A second field names the values that are the user's.
"""

from __future__ import annotations

import json
import math
import re
import sqlite3
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from fracture_mapper.core.arrays import batches
from fracture_mapper.core.layers import Layer, Row, plain
from fracture_mapper.results.tables import execute, table_names

MARK, WRITTEN = "typed_fields", "as_written"
PLANE, APERTURES = ("dip_deg", "dip_direction_deg"), ("aperture_mm", "aperture_max_mm")
OF_TRACES = ("set_id", *PLANE, *APERTURES)
OF_SETS = ("name", *PLANE, "fisher_k", "spacing_m", "persistence_m", "aperture_mm", "colour")
COPIED_OF_SETS = ("set_id", *OF_SETS)
COLOUR = re.compile("#[0-9a-fA-F]{6}")
# QGIS shows these to so many decimals, and a form that is saved writes them back so.
SHOWN_DECIMALS = {
    **dict.fromkeys((*PLANE, "fisher_k"), 1),
    **dict.fromkeys(APERTURES, 2),
    **dict.fromkeys(("spacing_m", "persistence_m"), 3),
}


def marks_of(row: Row) -> list[str]:
    return str(row.get(MARK) or "").replace(",", " ").split()


def has_plane(row: Mapping[str, Any]) -> bool:
    """A user may have typed only half of one."""
    return all(row.get(name) is not None for name in PLANE)


def stamped(layer: Layer, fields: tuple[str, ...], typed: Mapping[int, Row]) -> Layer:
    """With the marks of the rows that have typed values, and each row's copy of its values."""
    marks = np.full(len(layer), None, object)
    for row, values in typed.items():
        marks[row] = ", ".join(name for name in fields if name in values) or None
    layer = layer.with_columns({MARK: marks})
    return layer.with_columns({WRITTEN: np.array(_copies(layer, fields), object)})


def touched_rows(layer: Layer, fields: tuple[str, ...]) -> list[int]:
    """All that may hold a typed value, or did."""
    if not {*fields, MARK, WRITTEN} <= layer.columns.keys():
        return list(range(len(layer))) if layer.columns.keys() & set(fields) else []
    changed = layer[WRITTEN] != np.array(_copies(layer, fields), object)
    return list(np.flatnonzero(changed | layer[MARK].astype(bool)).tolist())


def typed_in(row: Row, fields: tuple[str, ...], looks_typed: Callable[[Row, str], bool]) -> Row:
    """The user's values in a row, with None for one that has just been cleared.

    `looks_typed` judges a row with no copy: a new one, or one of format 1.
    """
    written, typed = _written(row, fields), {}
    marked = marks_of(row if MARK in row else written or {})  # an export may leave that field out
    for name in (name for name in fields if name in row):
        value = None if row[name] == "" else row[name]
        if written is None:
            changed = value is not None and looks_typed(row, name)
        else:
            changed = not any(_same(value, old) for old in _as_shown(name, written[name]))
        if changed or name in marked:
            typed[name] = value
        elif written and name in marks_of(written):
            typed[name] = None
    return typed


def is_round(value: Any) -> bool:
    """People type a few decimals, and a measured figure has a dozen."""
    return not isinstance(value, float) or value == round(value, 4)


def typed_sets(db: sqlite3.Connection, rows: list[Row] | None = None) -> list[tuple[Any, Row]]:
    """The number and the typed values of each row of `sets` that has any.

    `rows` stand in for the stored ones.
    """
    if "sets" not in table_names(db):
        return []
    if rows is None:
        cursor = db.execute("SELECT * FROM sets")
        rows = [dict(zip((d[0] for d in cursor.description), row, strict=True)) for row in cursor]
    own = _own_names(db) if any(not row.get(WRITTEN) for row in rows) else ()

    def looks_typed(row: Row, name: str) -> bool:
        value = row[name]
        if name == "name":
            usual = f"J{row.get('set_id')}" if row.get("set_id") else "random"
            return value != usual and _plain_text(value) not in own
        if name in ("set_id", "colour") or row.get("count") is None:
            return name != "set_id"
        # Lines ruled on a drawing have round lengths and spacings of their own.
        is_ruled = name == "persistence_m" or _same(value, row.get("spacing_median_m"))
        is_unfitted = name in PLANE and not row.get("plane_source")
        return is_unfitted or (is_round(value) and not (is_ruled and name.endswith("_m")))

    found = ((row.get("set_id"), typed_in(row, COPIED_OF_SETS, looks_typed)) for row in rows)
    given = ((n, {name: v for name, v in typed.items() if v is not None}) for n, typed in found)
    return [(set_id, typed) for set_id, typed in given if typed]


def _own_names(db: sqlite3.Connection) -> Collection[str]:
    """The values of the field that gave the sets their names, if one did."""
    with suppress(sqlite3.Error, ValueError, TypeError, KeyError):
        field = json.loads(db.execute("SELECT settings FROM summary").fetchall()[0][0])["set_field"]
        return {_plain_text(v) for (v,) in execute(db, "SELECT DISTINCT {} FROM traces", field)}
    return ()


def _plain_text(value: Any) -> str:
    return " ".join((f"{value:.15g}" if isinstance(value, float) else str(value)).lower().split())


def _copies(layer: Layer, fields: tuple[str, ...]) -> list[str]:
    columns, copies = [layer[name] for name in (*fields, MARK)], []
    for some in batches(np.full(len(layer), len(columns))):
        rows = zip(*(plain(values[some]) for values in columns), strict=True)
        copies += [sys.intern(msgspec.json.encode(row).decode()) for row in rows]  # most are alike
    return copies


def _written(row: Row, fields: tuple[str, ...]) -> Row | None:
    with suppress(TypeError, ValueError):
        copy = list(json.loads(row.get(WRITTEN) or ""))
        if fields[-1] == "colour" and len(copy) == len(fields):  # format 2 had none
            copy.insert(-1, None)
        return dict(zip((*fields, MARK), copy, strict=True))
    return None


def _as_shown(name: str, value: Any) -> tuple[Any, ...]:
    """A value as it was written, and as a form would write it back."""
    is_rounded = name in SHOWN_DECIMALS and isinstance(value, float)
    return (value, round(value, SHOWN_DECIMALS[name])) if is_rounded else (value,)


def _same(one: Any, other: Any) -> bool:
    """Other formats, and QGIS's forms, keep fewer decimals than a GeoPackage does."""
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-6)
    return bool(one == other)
