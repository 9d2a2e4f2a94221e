"""What a sheet says and draws, as plain values for QGIS to lay out."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pyproj import CRS

from fracture_mapper.analysis.sampling.exposure import Exposure
from fracture_mapper.analysis.sets.directions import SURE
from fracture_mapper.analysis.sets.ratings import has_true_spacing
from fracture_mapper.analysis.site import NO_AREA, NO_SCALE
from fracture_mapper.core.layers import Row
from fracture_mapper.geometry.frame import PLAN
from fracture_mapper.geometry.poles import orientation_text
from fracture_mapper.operations.tracing import SENSITIVITY
from fracture_mapper.reports.charts import rose
from fracture_mapper.reports.drawing import house_style, shortened
from fracture_mapper.reports.sheet_view import SheetView, has_north, is_on_earth, is_photo
from fracture_mapper.reports.stereonet import stereonet
from fracture_mapper.reports.templating import number, percent
from fracture_mapper.results.area import HULL
from fracture_mapper.results.qml import Category, Style, line, style_text
from fracture_mapper.results.result import Result
from fracture_mapper.results.styles import set_categories, set_direction, set_name
from fracture_mapper.results.typed import PLANE, has_plane, marks_of

_MOST_SETS, _MOST_WARNINGS, _LONGEST_NAME = 8, 3, 16
_LESSER, _HIDDEN, _UNMEASURED = -1, -2, -3  # in place of a set's number
_LESSER_COLOUR = "#7B8794"
_DPI = 450
_NOTHING = number(None)
_KEY = {
    "*": "* Apparent: true spacing may be closer",
    "†": "† Typed in",
    "(": "( ) The widest",
    "?": "? A doubtful set",
}


def contents(result: Result, view: SheetView, hidden: Collection[int]) -> dict[str, Any]:
    """The `hidden` sets are left off the map, but stay in the table and the diagram."""
    sets: list[Row] = [
        row | {"name": shortened(set_name(row), _LONGEST_NAME)} for row in result["sets"].rows()
    ]
    mapped = (row for row in sets if row["set_id"] and row["count"])  # others leave no traces
    by_share = sorted(mapped, key=lambda row: -row["length_share"])
    lesser = by_share[_MOST_SETS:] if len(by_share) > _MOST_SETS + 1 else []
    main = [row for row in sets if row not in lesser]
    table = _table(result, main, lesser)
    marks = "".join(cell for row in table[1:] for cell in row[1:])
    notes = [
        *_findings(result),
        *(f"{row['name']} has no traces on this map." for row in sets if not row["count"]),
        *_warnings(result),
        *_on_the_map(view, [row["name"] for row in sets if row["set_id"] in hidden]),
    ]
    return {
        "style": style_text(_style(result, main, lesser, hidden)),
        "diagram": _diagram(_greyed(result, lesser)),
        "table": table,
        "key": "   ".join(text for mark, text in _KEY.items() if mark in marks),
        "notes": notes,
    }


def facts(result: Result, view: SheetView) -> dict[str, str]:
    """For the title block."""
    frame, area = view.frame, result.summary["area_m2"]
    face = f"Face {orientation_text(*frame.face)}" if frame.face else "Face"
    face = "Unrolled face" if frame.sweep else face
    if is_photo(frame):
        units = "Pixels" if result.settings.pixel_units == 1 else "Map units"
        grid = f"{'Metres' if frame.scaled else units} from the lower left corner"
    else:
        crs = CRS.from_user_input(frame.crs)
        grid = crs.name if is_on_earth(frame) else f"Local ({crs.axis_info[0].unit_name})"
    return {
        "view": "Plan" if frame.surface == PLAN else face,
        "grid": grid,
        "area": _NOTHING if area is None else f"{number(area)} m²",
    }


def _style(
    result: Result, main: Sequence[Row], lesser: Sequence[Row], hidden: Collection[int]
) -> Style:
    """Only what is on the map has a class, so that only that is in the legend."""
    shown = {row["set_id"] for row in main} - set(hidden)
    classes = [category for category in set_categories([*main, *lesser]) if category.value in shown]
    if drawn := [row for row in lesser if row["set_id"] not in hidden]:
        classes.append(Category(_LESSER, f"{len(drawn)} lesser sets", line(_LESSER_COLOUR, 0.25)))
    if np.ma.getmaskarray(result["traces"]["set_id"]).any() or not classes:
        classes.append(Category(_UNMEASURED, "Not measured", line("#000000", 0.2, dashed=True)))
    groups = {_HIDDEN: list(hidden), _LESSER: [row["set_id"] for row in lesser]}
    cases = "".join(
        f"WHEN set_id IN ({', '.join(map(str, ids))}) THEN {group} "
        for group, ids in groups.items()
        if ids
    )
    field = f"CASE {cases}WHEN set_id IS NULL THEN {_UNMEASURED} ELSE set_id END"
    return Style("Sheet", field, tuple(classes))


def _greyed(result: Result, lesser: Sequence[Row]) -> Result:
    """With the lesser sets in the one colour that they have on the map."""
    rows, ids = result["sets"].rows(), {row["set_id"] for row in lesser}
    colours = [_LESSER_COLOUR if row["set_id"] in ids else row.get("colour") for row in rows]
    sets = result["sets"].with_columns({"colour": np.array(colours, object)})
    return replace(result, readers={**result.readers, "sets": lambda: sets})


def _diagram(result: Result) -> dict[str, str] | None:
    """A PNG, because Qt draws SVG without the clipping that a stereonet needs."""
    with house_style():
        if figure := stereonet(result):
            caption = "Poles: lower hemisphere, equal area"
            figure.set_size_inches(5.4, 3.9)
        elif figure := rose(result, Exposure.of(result)):
            angles = "azimuths" if result.frame.surface == PLAN else "rakes"
            caption = f"Trace {angles}: equal area, by share of length"
        else:
            return None
        file = io.BytesIO()
        figure.savefig(file, format="png", dpi=_DPI, transparent=True)
    return {"caption": caption, "png": base64.b64encode(file.getvalue()).decode()}


def _table(result: Result, main: Sequence[Row], lesser: Sequence[Row]) -> list[list[str]]:
    """With its heading, and without the columns that would be empty."""
    if not main:
        return []
    rows = list(main)
    if lesser:
        rows.append(_together(lesser))
    whole = {"count": result.summary["trace_count"], "p21": result.summary["p21"]}
    whole["facet_count"] = result.summary["facet_count"] or None
    rows.append({"set_id": 0, "name": "All", **whole})
    angle = "Azimuth" if result.frame.surface == PLAN else "Rake"
    columns = {
        "Set": [set_name(row) for row in rows],
        angle: [set_direction(r) + " ?" * ((r.get("chance") or 0) > SURE) for r in rows],
        "Dip/\ndip dir.": [_plane(row) for row in rows],
        "Traces": [number(row["count"]) for row in rows],
        "Faces": [number(r.get("facet_count") if whole["facet_count"] else None) for r in rows],
        "Length\nshare": [percent(row.get("length_share")) for row in rows],
        "Spacing\n(m)": [_spacing(row) for row in rows],
        "Persist.\n(m)": [_size(row, "persistence_m") for row in rows],
        "Aperture\n(mm)": [_aperture(row) for row in rows],
        "P21\n(m/m²)": [number(row["p21"], 2) for row in rows],
    }
    filled = ([name, *(cell or _NOTHING for cell in cells)] for name, cells in columns.items())
    kept = [column for column in filled if set(column[1:]) != {_NOTHING}]
    return [list(row) for row in zip(*kept, strict=True)]


def _together(lesser: Sequence[Row]) -> Row:
    """One row for several sets, with their closest spacing, which might govern."""
    added = ("count", "facet_count", "length_share", "p21")
    sums = {name: sum(row[name] or 0 for row in lesser) or None for name in added}
    spaced = [row for row in lesser if row["spacing_m"] is not None]
    closest = min(spaced, key=lambda row: row["spacing_m"], default=None)
    return {"set_id": 0, "name": f"{len(lesser)} lesser sets", "closest": closest, **sums}


def _plane(row: Row) -> str:
    if not has_plane(row):
        return ""
    is_typed = bool(set(PLANE) & set(marks_of(row)))
    return orientation_text(row["dip_deg"], row["dip_direction_deg"]) + "†" * is_typed


def _spacing(row: Row) -> str:
    if row.get("closest"):
        return f"≥ {_spacing(row['closest'])}"
    is_apparent = row.get("spacing_m") is not None and not has_true_spacing(row)
    return _size(row, "spacing_m") + "*" * is_apparent


def _aperture(row: Row) -> str:
    """The median alone would hide a few open joints among many tight ones."""
    median, widest = _size(row, "aperture_mm"), number(row.get("open_widest_mm"), 2)
    return median if widest in (median, _NOTHING) else f"{median} ({widest})"


def _size(row: Row, field: str) -> str:
    return number(row.get(field), 2) + "†" * (field in marks_of(row))


def _findings(result: Result) -> Iterator[str]:
    summary, frame = result.summary, result.frame
    if result.area.is_all_cover:
        yield "No rock is exposed, so nothing was measured."
    elif not summary["trace_count"]:
        yield "No traces were mapped. That does not show the rock to be intact."
    elif frame.surface != PLAN:
        yield "Rake is a trace's angle on the face, clockwise from the right. It is not a dip."
    else:
        yield f"Azimuths are from {'true north' if has_north(frame) else 'the top of the map'}."
    if not frame.scaled:
        yield "There is no scale, so no length, spacing or aperture is given."
    if not result.area.broken.is_empty:
        yield (
            f"{percent(summary['broken_share'])} of the rock is too broken to trace, and counts "
            "as RQD 0. The figures are of the rest."
        )
    if summary["cover_share"] and not result.area.is_all_cover:
        yield f"Cover hides {percent(summary['cover_share'])} of the ground, and is left out."
    if summary["area_source"] == HULL and summary["trace_count"]:
        yield "The outline of the traces stands in for the mapped area, so P21 is approximate."
    if count := int(np.isfinite(result.fractures["confidence"]).sum()):
        share = "The" if count == summary["trace_count"] else f"{count:,} of the"
        yield (
            f"{share} traces were detected automatically. A missed one makes the rock look better "
            "than it is: confirm on site before design."
        )
    if (sensitivity := result.settings.mapping.get("sensitivity", SENSITIVITY)) < SENSITIVITY:
        yield f"Mapped at a low sensitivity, {sensitivity:g}, which leaves minor fractures out."


def _warnings(result: Result) -> Iterator[str]:
    """Those that the findings leave out, less any remedy that names an option."""
    lines = result["traces"].geometry
    doubts = list(result.area.doubts(lines))
    said = {NO_SCALE, NO_AREA, *result.area.warnings(lines)} - set(doubts)
    stored = (result.summary["warnings"] or "").splitlines()
    others = [text for text in dict.fromkeys([*doubts, *stored]) if text not in said]
    yield from (re.sub("; [^;]*--.*", ".", text) for text in others[:_MOST_WARNINGS])
    if others[_MOST_WARNINGS:]:
        yield "The report has further warnings."


def _on_the_map(view: SheetView, hidden: Sequence[str]) -> Iterator[str]:
    if hidden:
        yield f"Not drawn on the map: {', '.join(hidden)}."
    if view.strips > 1:
        yield f"The map runs on from strip to strip, {'rightward' if view.axis else 'downward'}."
    if view.is_mirrored:
        yield "The photo is stored as a mirror image, and is drawn so. Rakes are those of the rock."
