"""How a kinematic screening looks in QGIS: one colour for each mode, on zones and on traces."""

from __future__ import annotations

from pathlib import Path

from fracture_mapper.results.fields.kinematics import DIRECT, MODES, PLANAR, TOPPLING, WEDGE
from fracture_mapper.results.qml import Category, Style, Symbol, fill, hatch, line, store_styles
from fracture_mapper.results.styles import TABLE, face_symbol, facet_styles, trace_styles

MODE_COLOURS = {PLANAR: "#D7191C", WEDGE: "#F5A800", TOPPLING: "#5E3C99", DIRECT: "#0B7FAB"}
UNSCREENED = "#7B8794"
_ORDER = (PLANAR, TOPPLING, WEDGE, DIRECT)  # of several flags, that which needs fewest joints shows
_HATCHES = {PLANAR: "b_diagonal", TOPPLING: "f_diagonal", DIRECT: "vertical"}


def style_screening(path: Path, has_facets: bool) -> None:
    zones = tuple(
        Category(mode, f"{label} possible", _zone_symbol(mode)) for mode, label in MODES.items()
    )
    styles = {
        "traces": [_flag_style(), *trace_styles(path)],
        "kinematic_zones": [Style("By mode", "mode", zones)],
        "kinematic_gaps": [Style("Not screened", symbol=fill(UNSCREENED, 0.5, UNSCREENED))],
        **{f"kinematic_{name}": [TABLE] for name in ("sets", "wedges", "cuts", "summary")},
    }
    if has_facets:
        styles["facets"] = [_face_flag_style(), *facet_styles(path)]
    for layer, choices in styles.items():
        store_styles(path, layer, *choices)


def _zone_symbol(mode: str) -> Symbol:
    """Zones overlap, and their tints would mix to mud, so all but one are hatched."""
    colour = MODE_COLOURS[mode]
    return fill(colour, 0.22, colour) if mode == WEDGE else hatch(colour, _HATCHES[mode])


def _flag_style() -> Style:
    flagged = (
        Category(mode, MODES[mode], line(MODE_COLOURS[mode], 0.7, level=6 - rank))
        for rank, mode in enumerate(_ORDER)
    )
    others = (
        Category("none", "No failure found", line("#333333", 0.3, level=2)),
        Category("partly", "Partly screened", line(UNSCREENED, 0.3, dashed=True, level=2)),
        Category(None, "Not screened", line("#333333", 0.3, dashed=True)),
    )
    return Style("By failure mode", _verdict(), (*flagged, *others))


def _face_flag_style() -> Style:
    flagged = (
        Category(mode, MODES[mode], face_symbol(MODE_COLOURS[mode], level=6 - rank))
        for rank, mode in enumerate(_ORDER)
    )
    others = (
        Category("none", "No failure found", fill(None, outline="#333333", width=0.25)),
        Category(None, "Not fully screened", face_symbol(UNSCREENED)),
    )
    return Style("By failure mode", _verdict(), (*flagged, *others))


def _verdict() -> str:
    """An expression that gives a mode, none, partly or NULL."""
    cases = " ".join(f"WHEN \"{mode}\" THEN '{mode}'" for mode in _ORDER)
    known = [f'"{mode}" IS NOT NULL' for mode in _ORDER]
    clear = f"WHEN {' AND '.join(known)} THEN 'none' WHEN {' OR '.join(known)} THEN 'partly'"
    return f"CASE {cases} {clear} END"
