"""How each layer of a result looks in QGIS."""

from __future__ import annotations

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from fracture_mapper.geometry.poles import orientation_text
from fracture_mapper.results import palette
from fracture_mapper.results.classes import APERTURE_MM, BELOW_RESOLUTION, PERSISTENCE_M, Classes
from fracture_mapper.results.qml import (
    Category,
    Range,
    Style,
    Symbol,
    fill,
    hatch,
    line,
    marker,
    store_styles,
)
from fracture_mapper.results.templating import render
from fracture_mapper.results.typed import has_plane

TABLE = Style("Table")
# Past a few traces the lines get finer, or a dense map would hide its rock.
_DOMINANT_WIDTH_MM, _FINEST_WIDTH_MM, _FEW_TRACES = 0.65, 0.35, 150
_CONFIDENCE_LIMITS = (0.0, 0.6, 0.7, 0.8, 0.9, 1.0)
_DIP_LIMITS = (0, 15, 30, 45, 60, 75, 90)
_UNMEASURED = line("#999999", 0.25)
# A pale band is taken for no trace. Dashes would fill each other's gaps where domains meet.
_DOMAIN = fill(None, 0.35, outline="#0D0887", width=1.3)


def style_result(path: Path) -> None:
    """Store the styles and field aliases of whichever of a result's layers the file has."""
    present = {row["table_name"] for row in _rows(path, "SELECT table_name FROM gpkg_contents")}
    traces = [Style("Plain", symbol=line(palette.set_colour(1))), _confidence_style()]
    if "sets" in present:
        traces = trace_styles(path)
    facets = facet_styles(path) if "sets" in present else []
    styles = {
        "traces": traces,
        "traces_3d": traces[:1],
        "facets": facets,
        "facets_3d": facets,
        "nodes": [_node_style()],
        "branches": [_branch_style()],
        "near_misses": [Style("Near misses", symbol=marker("#E7298A", size=4, hollow=True))],
        "area": [Style("Outline", symbol=fill(None, outline="#222222"))],
        "cover": [
            Style("Shaded", symbol=fill(palette.COVER, palette.COVER_OPACITY, palette.COVER_EDGE))
        ],
        "broken_zones": [Style("Hatched", symbol=hatch(palette.BROKEN, "diagonal_x"))],
        "sets": [TABLE],
        "summary": [TABLE],
        "readings": [_reading_style(_sets(path))] if "sets" in present else [],
        "domains": [Style("Outline", symbol=_DOMAIN, label_field='"domain"')],
        "domain_sets": [TABLE],
    }
    for layer in styles.keys() & present:
        store_styles(path, layer, *styles[layer])


def trace_styles(path: Path) -> list[Style]:
    return [set_style(path), _persistence_style(), _aperture_style(), _confidence_style()]


def facet_styles(path: Path) -> list[Style]:
    sets = _sets(path)
    by_set = (
        Category(row["set_id"], set_plane_label(row), face_symbol(pen.colour))
        for row, pen in zip(sets, set_pens(sets), strict=True)
        if row["set_id"] and row.get("facet_count")
    )
    loose = Category(None, "In no set", face_symbol(palette.RANDOM_FILL, level=1))
    spans = list(pairwise(_DIP_LIMITS))
    by_dip = (
        Range(low, high, f"{low} to {high}°", face_symbol(colour))
        for (low, high), colour in zip(spans, palette.ramp(len(spans)), strict=True)
    )
    return [Style("By set", "set_id", (*by_set, loose)), Style("By dip", "dip_deg", tuple(by_dip))]


def face_symbol(colour: str, level: int = 2) -> Symbol:
    """A tint that lets the rock show, in a firm edge: from above, an upright face is all edge."""
    red, green, blue = bytes.fromhex(colour[1:])
    tint = f"{red},{green},{blue},{round(255 * palette.FACE_OPACITY)}"
    return replace(fill(tint, outline=colour, width=0.4), level=level)


def set_style(path: Path) -> Style:
    """Lines coloured by the sets in a result's `sets` table, the dominant set strongest."""
    sets = _sets(path)
    # Without this, a trace that the engineer has just drawn would be invisible.
    fresh = Category(None, "Not measured", line("#000000", 0.3, dashed=True, level=len(sets) + 1))
    return Style("By set", "set_id", (*set_categories(sets), fresh))


def set_categories(sets: Sequence[Mapping[str, Any]]) -> list[Category]:
    """For the sets that have traces; some are known only from faces or readings."""
    return [
        Category(row["set_id"], set_label(row), line(*pen, level=len(sets) - rank))
        for rank, (row, pen) in enumerate(zip(sets, set_pens(sets), strict=True))
        if row["count"]
    ]


def set_pens(sets: Sequence[Mapping[str, Any]]) -> list[palette.Pen]:
    """A pen for each row of `sets`, with the user's own colour, and its weight in millimetres."""
    count = max(sum(row["count"] or 0 for row in sets), _FEW_TRACES)
    width = round(max(_DOMINANT_WIDTH_MM * (_FEW_TRACES / count) ** 0.25, _FINEST_WIDTH_MM), 2)
    pens = (palette.set_pen(row["set_id"], alone=len(sets) == 1) for row in sets)
    return [
        palette.Pen(row.get("colour") or pen.colour, width * pen.weight, pen.dashed)
        for row, pen in zip(sets, pens, strict=True)
    ]


def set_name(row: Mapping[str, Any]) -> str:
    name = str(row.get("name") or (f"J{row['set_id']}" if row["set_id"] else "random"))
    return name if row["set_id"] else name.capitalize()


def set_direction(row: Mapping[str, Any]) -> str:
    """A set's azimuth or rake as "072°"; nothing for the random traces."""
    angle = row.get("azimuth_deg") if row.get("pitch_deg") is None else row["pitch_deg"]
    return f"{round(angle) % 180:03d}°" if row["set_id"] and angle is not None else ""


def set_plane_label(row: Mapping[str, Any]) -> str:
    """A set as "J1 072°", "J1 rake 072°" or, with a plane, "J1 65/162"."""
    orientation = set_direction(row)
    if orientation and row.get("pitch_deg") is not None:
        orientation = f"rake {orientation}"
    if row["set_id"] and has_plane(row):
        orientation = orientation_text(row["dip_deg"], row["dip_direction_deg"])
    return f"{set_name(row)} {orientation}".strip()


def set_label(row: Mapping[str, Any]) -> str:
    """A set in a legend, with its share of the trace length: "J1 65/162 (41%)"."""
    share = "" if row.get("length_share") is None else f"({row['length_share']:.0%})"
    if share == "(0%)":
        share = "(<1%)" if row["length_share"] else "(no traces)"
    return f"{set_plane_label(row)} {share}".strip()


def class_ranges(classes: Classes, unit: str) -> dict[str, str]:
    """Each class's name, with its range in words."""
    between = (f"{low:g} to {high:g}" for low, high in pairwise(classes.limits))
    ranges = (f"under {classes.limits[0]:g}", *between, f"over {classes.limits[-1]:g}")
    return {name: f"{span} {unit}" for name, span in zip(classes.names, ranges, strict=True)}


def probability_style() -> str:
    """QML for a probability raster: clear on sound rock, so that the image shows through."""
    # QGIS applies the band's scale before it colours, so the stops run from 0 to 1.
    stops = [(0, "#FDC328", 0), (0.1, "#FDC328", 0), (0.5, "#F2701D", 200), (1, "#C2003D", 255)]
    return render("probability.qml", stops=stops)


def _persistence_style() -> Style:
    rest = Category(None, "Not measured", _UNMEASURED)
    return Style("By persistence", "persistence", (*_ordered(PERSISTENCE_M, "m"), rest))


def _aperture_style() -> Style:
    fine = Category(BELOW_RESOLUTION, BELOW_RESOLUTION.capitalize(), line("#56B4E9", 0.25))
    rest = Category(None, "Not measured", _UNMEASURED)
    return Style("By aperture", "aperture_class", (fine, *_ordered(APERTURE_MM, "mm"), rest))


def _ordered(classes: Classes, unit: str) -> list[Category]:
    """A category for each class, darker and wider as the classes rise."""
    count = len(classes.names)
    colours = palette.ramp(count)
    return [
        Category(
            name,
            f"{name.capitalize()} ({span})",
            line(colours[rank], 0.3 + 0.6 * rank / (count - 1), level=rank + 1),
        )
        for rank, (name, span) in enumerate(class_ranges(classes, unit).items())
    ]


def _confidence_style() -> Style:
    # Categories of an expression, because ranges would hide the traces that were drawn by hand.
    spans = list(pairwise(_CONFIDENCE_LIMITS))
    rank = " + ".join(f"(confidence >= {limit})" for limit in _CONFIDENCE_LIMITS[1:-1])
    categories = (
        Category(index, f"{low:g} to {high:g}", line(colour))
        for index, ((low, high), colour) in enumerate(
            zip(spans, palette.ramp(len(spans)), strict=True)
        )
    )
    drawn = Category(None, "Drawn or edited", line("#009E73"))
    return Style("By confidence", rank, (*categories, drawn))


def _reading_style(sets: Sequence[Mapping[str, Any]]) -> Style:
    """Coloured like the traces of their set, and labelled as 65/162."""
    categories = [
        Category(row["set_id"], set_name(row), marker(pen.colour, "diamond", 3.4))
        for row, pen in zip(sets, set_pens(sets), strict=True)
        if row["set_id"] and row.get("reading_count")
    ]
    loose = Category(None, "In no set", marker(palette.RANDOM, "diamond", 3.4))
    label = "lpad(round(dip_deg), 2, '0') || '/' || lpad(round(dip_direction_deg) % 360, 3, '0')"
    return Style("By set", "set_id", (*categories, loose), label_field=label)


def _node_style() -> Style:
    kinds = {
        "I": ("I: ends in rock", "circle", 1.5),
        "Y": ("Y: abuts", "equilateral_triangle", 2.3),
        "X": ("X: crosses", "square", 1.6),
        "E": ("E: leaves the rock", "diamond", 1.8),
    }
    categories = (
        Category(kind, label, marker(palette.NODES[kind], shape, size))
        for kind, (label, shape, size) in kinds.items()
    )
    return Style("By kind", "kind", tuple(categories))


def _branch_style() -> Style:
    return Style(
        "By kind",
        "kind",
        (
            Category("CC", "CC: connected at both ends", line("#D55E00")),
            Category("CI", "CI: connected at one end", line("#0072B2")),
            Category("II", "II: isolated", line("#009E73")),
            Category(None, "Leaves the area", _UNMEASURED),
        ),
    )


def _sets(path: Path) -> list[dict[str, Any]]:
    return _rows(path, "SELECT * FROM sets ORDER BY set_id = 0, set_id")


def _rows(path: Path, query: str) -> list[dict[str, Any]]:
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(query)]
