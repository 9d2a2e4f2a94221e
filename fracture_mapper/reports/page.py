"""The report's page: its figures, and the facts that its text is written from."""

from __future__ import annotations

import base64
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fracture_mapper.analysis.joints.sets import FACETS
from fracture_mapper.analysis.sampling.cells import Cells, measure_cells
from fracture_mapper.analysis.sampling.exposure import Exposure
from fracture_mapper.analysis.sets.directions import SURE
from fracture_mapper.analysis.sets.lengths import fits_from_json
from fracture_mapper.analysis.sets.ratings import RANDOM_SHARE, has_true_spacing, rqd_by_direction
from fracture_mapper.analysis.site import NO_AREA, NO_SCALE
from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.poles import orientation_text
from fracture_mapper.operations import OPERATIONS
from fracture_mapper.reports import charts, domains, kinematics, maps, rock_mass
from fracture_mapper.reports.backdrop import Backdrop
from fracture_mapper.reports.colours import colour_of
from fracture_mapper.reports.drawing import encode, house_style
from fracture_mapper.reports.stereonet import stereonet
from fracture_mapper.results.area import HULL, PIXELS
from fracture_mapper.results.classes import APERTURE_MM, BELOW_RESOLUTION, PERSISTENCE_M
from fracture_mapper.results.result import Result
from fracture_mapper.results.settings import FILES
from fracture_mapper.results.styles import class_ranges, set_direction, set_name
from fracture_mapper.results.typed import MARK, PLANE, has_plane, marks_of

Drawings = dict[str, Callable[[], Figure | None]]
_MEDIA = {"svg": "image/svg+xml", "jpeg": "image/jpeg"}
# As SVG a photograph would be ten times the size.
_PHOTOGRAPHIC = ("map",)
_IN_WORDS = {
    "set_id": "set",
    "name": "name",
    "dip_deg": "dip",
    "dip_direction_deg": "dip direction",
    "fisher_k": "Fisher k",
    "spacing_m": "spacing",
    "persistence_m": "persistence",
    "aperture_mm": "aperture",
    "aperture_max_mm": "greatest aperture",
}
_TOLD_IN_WORDS = (*FILES, "model", "surface", "face", "set_field", "sets", "facets")


def contents(
    progress: Progress,
    result: Result,
    exposure: Exposure,
    view: maps.MapView | None,
    backdrop: Backdrop | None,
    flattened: bool,
    observed: Row,
    save: Callable[[str, Figure], None],
) -> dict[str, Any]:
    """What the template needs. A `flattened` result lacks its DSM, so it cannot be sampled."""
    sampled = not (exposure.rock.is_empty or flattened)
    with progress.part(0.0, 0.2):
        cells = measure_cells(progress, exposure) if sampled and len(exposure.lines) else None
    progress.progress(0.2, "Logging scanlines")
    directions = rqd_by_direction(exposure) if sampled else None
    facts = _facts(result, directions)
    facts |= rock_mass.facts(result, facts["sets"], directions, observed)
    drawings = _drawings(result, exposure, view, backdrop, cells, sampled)
    if facts["domains"]:
        drawings["domain-map"] = lambda: maps.domain_map(view, result, exposure) if view else None
        drawings["domains"] = lambda: domains.comparison(facts["domains"], facts["coarse"])
    with progress.part(0.3, 1.0):
        figures = _pictures(progress, drawings, save)
    shown = {"figures": figures, "cells": cells, "has_backdrop": backdrop is not None}
    return shown | {"flattened": flattened, **facts}


def _drawings(
    result: Result,
    exposure: Exposure,
    view: maps.MapView | None,
    backdrop: Backdrop | None,
    cells: Cells | None,
    sampled: bool,
) -> Drawings:
    traced = [row for row in result["sets"].rows() if row["count"]]
    spaced = [row for row in traced if sampled and row["spacing_median_m"] is not None]
    spaced = [row for row in spaced if row["spacing_source"] != FACETS]
    return {
        "map": lambda: maps.trace_map(view, exposure, traced, backdrop) if view else None,
        "faces": lambda: maps.facet_map(view, result, exposure),
        "rose": lambda: charts.rose(result, exposure),
        "stereonet": lambda: stereonet(result),
        "lengths": lambda: charts.length_histogram(result),
        "length-fit": lambda: charts.length_curve(result),
        "spacing": lambda: charts.spacing_curves([(r, exposure.spacings(r)) for r in spaced]),
        "aperture": lambda: charts.aperture_histogram(result),
        "nodes": lambda: charts.node_triangle(result.summary),
        **kinematics.drawings(result, exposure, view),
        "intensity": lambda: maps.intensity_map(view, exposure, cells) if view and cells else None,
    }


def _pictures(
    progress: Progress, drawings: Drawings, save: Callable[[str, Figure], None]
) -> dict[str, str]:
    """Each figure that there is, as a data URI. Each is also handed to `save`."""
    pictures = {}
    for name in progress.track(drawings, "Drawing figures"):
        with house_style():
            figure = drawings[name]()
            if figure is None:
                continue
            shown = "jpeg" if name in _PHOTOGRAPHIC else "svg"
            data = encode(figure, shown)
            pictures[name] = f"data:{_MEDIA[shown]};base64,{base64.b64encode(data).decode()}"
            save(name, figure)
    return pictures


def _warnings(result: Result) -> dict[str, list[str]]:
    """Every warning of the result: the notices, and those that the page has its own words for."""
    stored = (result.summary["warnings"] or "").splitlines() or result.settings.warnings
    lines = result["traces"].geometry
    doubts = list(result.area.doubts(lines))
    reworded = {NO_SCALE, NO_AREA, *result.area.warnings(lines)} - set(doubts)
    text = "\n".join(dict.fromkeys([*stored, *doubts]))
    return {
        "notices": [warning for warning in text.splitlines() if warning not in reworded],
        "reworded": [warning for warning in stored if warning in reworded],
    }


def _typed(result: Result) -> Iterator[str]:
    """Each kind of value that is the user's own, in words."""
    marks = result["traces"].columns.get(MARK, ())
    counts = Counter(name for mark in filter(None, marks) for name in marks_of({MARK: mark}))
    for name, count in counts.items():
        yield f"the {_IN_WORDS[name]} of {count:,} trace{'s' * (count > 1)}"
    for row in result["sets"].rows():
        if words := [_IN_WORDS[name] for name in marks_of(row) if name in _IN_WORDS]:
            yield f"the {' and '.join(', '.join(words).rsplit(', ', 1))} of {set_name(row)}"


def _narrow_limit(traces: Layer) -> float | None:
    """The usual width, in millimetres, that a trace below resolution may have."""
    limits = traces.columns.get("aperture_limit_mm", np.full(len(traces), np.nan))
    limits = limits[(traces["aperture_class"] == BELOW_RESOLUTION) & np.isfinite(limits)]
    return float(np.median(limits)) if len(limits) else None


def _faces(result: Result) -> Row:
    faces = result.facets
    return {
        "count": len(faces),
        "strays": int((faces["set_id"] == 0).sum()) if faces else 0,
        "deleted": int(result["facet_record"]["deleted"].sum()) if "facet_record" in result else 0,
        "source": result.settings.facet_source,
        "alone": result.has_only_facets,
        "seen_on": maps.mean_plane(result) if faces and result.has_only_facets else None,
    }


def _facts(result: Result, directions: Layer | None) -> dict[str, Any]:
    """What the page says, as plain values."""
    settings, traces = result.settings.record(), result.fractures
    sought_cover = result.summary["cover_share"] or settings.get("cover") == "auto"

    def greatest(field: str, set_id: int, layer: Layer = traces) -> float | None:
        values = layer[field][(layer["set_id"] == set_id) & np.isfinite(layer[field])]
        return float(values.max()) if len(values) else None

    sets = [
        row
        | {
            **({} if has_plane(row) else dict.fromkeys(PLANE)),
            "typed": marks_of(row),
            "true_spacing": has_true_spacing(row),
            "label": set_name(row),
            "colour": colour_of(row),
            "direction": set_direction(row),
            "doubtful": (row.get("chance") or 0) > SURE,
            "longest_trace_m": greatest("length_m", row["set_id"]),
            "longest_face_m": greatest("joint_extent_m", row["set_id"], result.facets),
            "widest_mm": greatest("aperture_mm", row["set_id"]),
        }
        for row in result["sets"].rows()
    ]
    for row in sets:  # a set that nothing shows may still have been given a persistence
        lengths = row["longest_trace_m"], row["longest_face_m"] if row["set_id"] else None
        row["longest_m"] = max(filter(None, lengths), default=row["persistence_m"])
    return {
        "faces": _faces(result),
        "result": result,
        "summary": result.summary,
        "frame": result.frame,
        "sets": sets,
        "typed": list(_typed(result)),
        "has_planes": any(map(has_plane, sets))
        or bool(np.isfinite(traces["dip_deg"] + traces["dip_direction_deg"]).any()),
        "narrow_limit": _narrow_limit(traces),
        "screening": kinematics.facts(result),
        "directions": directions.rows() if directions else [],
        "fits": fits_from_json(result.summary["length_fits"]),
        "whole_image": result.summary["area_source"] == PIXELS and not sought_cover,
        "has_cover": bool(result.summary["cover_share"]),
        **_warnings(result),
        "modal_persistence": result.summary.get("format_version") == 1,
        "all_cover": result.area.is_all_cover,
        "has_broken": not result.area.broken.is_empty,
        "hull": result.summary["area_source"] == HULL and not result.has_only_facets,
        "automatic_count": int(np.isfinite(traces["confidence"]).sum()),
        "aperture_count": int(np.isfinite(traces["aperture_mm"]).sum()),
        "narrow_count": int((traces["aperture_class"] == BELOW_RESOLUTION).sum()),
        "persistence_ranges": class_ranges(PERSISTENCE_M, "m"),
        "random_share": RANDOM_SHARE,
        "aperture_class": APERTURE_MM.classify,
        "orientation_text": orientation_text,
        # By name alone: a client has no need of our folders. Windows paths take either slash.
        "files": {n: PureWindowsPath(settings[n]).name for n in FILES if settings.get(n)},
        "other_settings": {
            option.label: settings[option.name]
            for option in OPERATIONS["map"].options
            if option.name in settings and option.name not in _TOLD_IN_WORDS
        },
    }
