"""Reading the values that the user has typed into a result, and refusing impossible ones."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from fracture_mapper.analysis.typed import Typed
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.layers import Layer, Row, plain
from fracture_mapper.results.classes import BELOW_RESOLUTION
from fracture_mapper.results.exported import has_our_fields
from fracture_mapper.results.result import Result
from fracture_mapper.results.tables import database, execute, is_geopackage
from fracture_mapper.results.typed import (
    APERTURES,
    COLOUR,
    OF_TRACES,
    PLANE,
    is_round,
    touched_rows,
    typed_in,
    typed_sets,
)

_SET_NUMBERS = ("set_id", "moved_to")
_RANGES = {
    **dict.fromkeys(_SET_NUMBERS, (0, 99)),
    "dip_deg": (0, 90),
    "dip_direction_deg": (0, 360),
    **dict.fromkeys(APERTURES, (0, 100_000)),
    "fisher_k": (1, 100_000),
    **dict.fromkeys(("spacing_m", "persistence_m"), (0.001, 100_000)),
}


def read_typed(
    path: Path,
    layer: str | None,
    traces: Layer,
    earlier: Result | None,
    sets: list[Row] | None = None,
) -> Typed:
    """Of traces that were read from a layer of a file, and of the sets of their result.

    `sets` are rows that stand in for the result's own.
    """
    if not (earlier or has_our_fields(traces)):
        return Typed()
    layer = (layer or "traces").lower()
    _check_storage(path, layer)
    if earlier and layer != "traces" and path == earlier.path:
        earlier = None  # its sets and branches are those of other lines
    touched = _of_traces(traces, earlier)
    typed = {}
    for row, values in touched.items():
        if given := {name: value for name, value in values.items() if value is not None}:
            typed[row] = _checked(given, f"{_trace(traces, row)} of {path.name}")
    reopened = {row for row, values in touched.items() if values.keys() & set(APERTURES)}
    return Typed(typed, _of_sets(earlier.path, sets) if earlier else {}, frozenset(reopened))


def _of_traces(traces: Layer, earlier: Result | None) -> dict[int, Row]:
    rows = touched_rows(traces, OF_TRACES)

    @cache  # seldom needed, and there may be millions of branches to read
    def sets() -> dict[int | None, int | None]:
        if not (earlier and "branches" in earlier):
            return {}
        branches = earlier["branches"]
        return dict(zip(plain(branches["trace_id"]), plain(branches["set_id"]), strict=True))

    def looks_typed(row: Row, name: str) -> bool:
        if row.get("termination") is None:  # it has never been measured
            return True
        if name == "set_id":
            return bool(row[name] != sets().get(row.get("trace_id"), row[name]))
        if name in PLANE:
            return row.get("plane_error_deg") is None or is_round(row[name])
        return row.get("aperture_class") in (None, BELOW_RESOLUTION) or is_round(row[name])

    values = Layer({name: column[rows] for name, column in traces.columns.items()}).rows()
    return (
        {n: typed_in(row, OF_TRACES, looks_typed) for n, row in zip(rows, values, strict=True)}
        if rows
        else {}
    )


def _of_sets(path: Path, rows: list[Row] | None) -> dict[int, Row]:
    if not is_geopackage(path):
        return {}
    with database(path) as db:
        found = typed_sets(db, rows)
    sets: dict[int, Row] = {}
    for set_id, values in found:
        place = f"Set {set_id} of {path.name}"
        if "set_id" in values or set_id in sets or not isinstance(set_id, int):
            raise InputError(
                f"{path.name} has a changed, empty or repeated set_id in sets; put it back, and "
                "move traces between sets by their set_id in traces."
            )
        if not set_id and values.keys() & {*PLANE, "fisher_k", "spacing_m"}:
            raise InputError(
                f"{place} is the random traces, which have no plane or spacing; clear that value, "
                "and give the traces that share it a set_id of their own."
            )
        if checked := _checked(values, place):
            sets[set_id] = checked
    return sets


def _checked(values: Row, place: str) -> Row:
    checked: Row = {n: typed_number(n, v, place) for n, v in values.items() if n in _RANGES}
    if colour := str(values.get("colour", "")).strip():
        if not COLOUR.fullmatch(colour):
            raise InputError(f"{place} has a colour of {colour!r}; type one such as #0072b2.")
        checked["colour"] = colour
    if checked.get("aperture_mm", 0) > checked.get("aperture_max_mm", math.inf):
        raise InputError(f"{place} has an aperture_mm over its aperture_max_mm; correct one.")
    name = " ".join(str(values.get("name", "")).split())
    return checked | ({"name": name} if name else {})


def typed_number(name: str, value: Any, place: str) -> float:
    (low, high), whole = _RANGES[name], name in _SET_NUMBERS
    with suppress(TypeError, ValueError):
        if low <= (number := float(value)) <= high and (number.is_integer() or not whole):
            return int(number) if whole else number
    raise _impossible(name, value, place)


def _impossible(name: str, value: Any, place: str) -> InputError:
    low, high = _RANGES[name]
    return InputError(
        f"{place} has a {name} of {value!r}; type a {'whole ' * (name in _SET_NUMBERS)}number "
        f"from {low:g} to {high:,g}, or set it to NULL to have it measured."
    )


def _check_storage(path: Path, layer: str) -> None:
    """SQL can put anything in a field of numbers, and OGR would then read 'steep' as 0."""
    if not is_geopackage(path):
        return
    with database(path) as db:
        declared = db.execute("SELECT name, upper(type) FROM pragma_table_info(?)", (layer,))
        for name, kind in declared.fetchall():
            if name in OF_TRACES and not kind.startswith("TEXT"):
                allowed = ("null", "integer", "integer" if "INT" in kind else "real")
                query = "SELECT rowid, {1} FROM {0} WHERE typeof({1}) NOT IN (?, ?, ?) LIMIT 1"
                for fid, value in execute(db, query, layer, name, values=allowed).fetchall():
                    raise _impossible(name, value, f"The trace with fid {fid} of {path.name}")


def _trace(traces: Layer, row: int) -> str:
    (number,) = plain(traces["trace_id"][[row]]) if "trace_id" in traces.columns else (None,)
    return f"The new trace in row {row + 1}" if number is None else f"Trace {number}"
