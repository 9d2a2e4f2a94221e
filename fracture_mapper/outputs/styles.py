"""How each layer of a result looks in QGIS."""

from __future__ import annotations

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from fracture_mapper.outputs import palette
from fracture_mapper.outputs.qml import Category, Range, Style, fill, line, marker, store_styles
from fracture_mapper.outputs.templating import render

_DOMINANT_WIDTH_MM = 0.65
_CONFIDENCE_LIMITS = (0.0, 0.6, 0.7, 0.8, 0.9, 1.0)


def style_result(path: Path) -> None:
    """Store the styles and field aliases of whichever of a result's layers the file has."""
    present = {row["table_name"] for row in _rows(path, "SELECT table_name FROM gpkg_contents")}
    by_set = (set_style(path),) if "sets" in present else (Style("Plain", symbol=line("#D55E00")),)
    styles = {
        "traces": (*by_set, _confidence_style()),
        "nodes": (_node_style(),),
        "near_misses": (Style("Near misses", symbol=marker("#CC79A7", size=4, hollow=True)),),
        "area": (Style("Outline", symbol=fill(None, outline="#222222")),),
        "sets": (Style("Table"),),
        "summary": (Style("Table"),),
    }
    for layer, choices in styles.items():
        if layer in present:
            store_styles(path, layer, *choices)


def set_style(path: Path) -> Style:
    """Lines coloured by the sets in a result's `sets` table, the dominant set strongest."""
    sets = _rows(path, "SELECT * FROM sets ORDER BY set_id = 0, set_id")
    categories = [
        Category(
            row["set_id"],
            set_label(row),
            line(
                palette.set_colour(row["set_id"]),
                _DOMINANT_WIDTH_MM * palette.set_weight(row["set_id"]),
                palette.set_is_dashed(row["set_id"]),
                level=len(sets) - rank,
            ),
        )
        for rank, row in enumerate(sets)
    ]
    # Without this, a trace that the engineer has just drawn would be invisible.
    fresh = Category(None, "Not analysed", line("#000000", 0.4, dashed=True, level=len(sets) + 1))
    return Style("By set", "set_id", (*categories, fresh))


def set_name(row: Mapping[str, Any]) -> str:
    return str(row.get("name") or (f"J{row['set_id']}" if row["set_id"] else "Random"))


def set_label(row: Mapping[str, Any]) -> str:
    """A set as a legend gives it: "J1 072° (41%)", or "J1 65/072 (41%)" if its plane is known."""
    angle = row.get("azimuth_deg") if row.get("pitch_deg") is None else row["pitch_deg"]
    words = [set_name(row)]
    if row["set_id"] and row.get("dip_deg") is not None:
        words.append(f"{row['dip_deg']:02.0f}/{round(row['dip_direction_deg']) % 360:03d}")
    elif row["set_id"] and angle is not None:
        words.append(f"{round(angle) % 180:03d}°")
    if row.get("length_share") is not None:
        words.append(f"({row['length_share']:.0%})")
    return " ".join(words)


def probability_style() -> str:
    """QML for a probability raster: clear on sound rock, so that the image shows through."""
    # QGIS applies the band's scale before it colours, so the stops run from 0 to 1.
    stops = [(0, "#FDC328", 0), (0.1, "#FDC328", 0), (0.5, "#F2701D", 200), (1, "#C2003D", 255)]
    return render("probability.qml", stops=stops)


def _confidence_style() -> Style:
    limits = _CONFIDENCE_LIMITS
    colours = palette.ramp(len(limits) - 1)
    ranges = zip(limits, limits[1:], colours, strict=False)
    return Style(
        "By confidence",
        "confidence",
        tuple(Range(low, high, f"{low:g} to {high:g}", line(c)) for low, high, c in ranges),
    )


def _node_style() -> Style:
    kinds = {
        "I": ("I: ends in rock", "circle", 1.5),
        "Y": ("Y: abuts", "equilateral_triangle", 2.3),
        "X": ("X: crosses", "square", 1.6),
        "E": ("E: leaves the area", "diamond", 1.8),
    }
    categories = (
        Category(kind, label, marker(palette.NODES[kind], shape, size))
        for kind, (label, shape, size) in kinds.items()
    )
    return Style("By kind", "kind", tuple(categories))


def _rows(path: Path, query: str) -> list[dict[str, Any]]:
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(query)]
