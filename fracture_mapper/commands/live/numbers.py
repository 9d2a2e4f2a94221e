"""The numbers of a draft, laid out for the panel."""

from __future__ import annotations

import numpy as np

from fracture_mapper.analysis.sampling.exposure import Exposure
from fracture_mapper.analysis.sets.ratings import has_true_spacing
from fracture_mapper.commands.live.draft import Answer, as_text
from fracture_mapper.commands.live.working_copy import WorkingCopy
from fracture_mapper.core.arrays import Indices
from fracture_mapper.core.layers import Row
from fracture_mapper.geometry.frame import PLAN
from fracture_mapper.geometry.poles import normal, orientation_text
from fracture_mapper.reports.charts import PETAL_DEG, rose_shares
from fracture_mapper.reports.stereonet import equal_area
from fracture_mapper.reports.templating import number, percent
from fracture_mapper.results.result import Result
from fracture_mapper.results.styles import set_direction, set_label, set_pens
from fracture_mapper.results.typed import has_plane

_HEADLINES = {
    "trace_count": "Traces",
    "set_count": "Sets",
    "area_m2": "Rock (m²)",
    "cover_share": "Cover",
    "p21": "P21 (m/m²)",
    "mean_length_m": "Mean length (m)",
    "connections_per_branch": "Connections per branch",
}
_IF_ANY = {"broken_share": "Broken rock", "jv": "Jv (1/m)"}
UNMEASURED = -1


def numbers(work: WorkingCopy) -> Answer:
    draft = work.draft
    result, fids, outline = draft.measured(work.job), draft.fids, draft.area.outline
    summary, set_ids = result.summary, set_ids_of(result)
    rows = sorted(result["sets"].rows(), key=lambda row: (not row["set_id"], row["set_id"]))
    sets: list[Row] = [
        row
        | {"label": set_label(row), "direction": _direction(row)}
        | {"colour": pen.colour, "width_mm": pen.weight, "dashed": pen.dashed}
        | {"is_apparent": not has_true_spacing(row), "fids": fids[set_ids == row["set_id"]]}
        for row, pen in zip(rows, set_pens(rows), strict=True)
    ]
    checked = draft.checked if outline.is_empty else draft.checked & outline
    shown = _HEADLINES | {name: label for name, label in _IF_ANY.items() if summary[name]}
    readings = result["readings"].rows() if "readings" in result else []
    waiting = [
        f"Your edits to {name} count once they are saved."
        for name in ("readings", "domains", "facets")
        if (changes := draft.unsaved.layers.get(name)) and not changes.are_only_of("moved_to")
    ]
    return {
        "headlines": [_headline(name, label, summary[name]) for name, label in shown.items()],
        "summary": summary,
        "warnings": [*(summary["warnings"] or "").splitlines(), *waiting],
        "sensitivity": draft.sensitivity,
        "sets": sets,
        "unmeasured": fids[set_ids == UNMEASURED],
        "rose": _rose(result, fids, set_ids),
        "poles": _poles(result, fids, set_ids),
        "mean_poles": [_pole(row, row["fids"]) for row in sets if has_plane(row)],
        "readings": [_pole(row, fids[:0]) for row in readings if has_plane(row)],
        "checked": {
            "shape": as_text(checked or None),
            "share": checked.area / outline.area if outline.area else 0.0,
        },
    }


def set_ids_of(result: Result) -> Indices:
    """A trace that is not measured may still carry the set that was typed for it."""
    traces = result["traces"]
    is_measured = ~np.ma.getmaskarray(traces["fracture_id"])
    return np.where(is_measured, np.ma.filled(traces["set_id"], UNMEASURED), UNMEASURED)


def _headline(name: str, label: str, value: float | None) -> Row:
    text = percent(value) if name.endswith("_share") else number(value)
    return {"name": name, "label": label, "value": value, "text": text}


def _direction(row: Row) -> str:
    if row["set_id"] and has_plane(row):
        return orientation_text(row["dip_deg"], row["dip_direction_deg"])
    angle = set_direction(row)
    return f"rake {angle}" if angle and row["pitch_deg"] is not None else angle


def _rose(result: Result, fids: Indices, set_ids: Indices) -> Row:
    frame, petals = result.frame, []
    if (set_ids != UNMEASURED).any():
        shares = rose_shares(result, Exposure.of(result))
        angles = np.round(result["traces"][frame.angle_field], 6) % 180
        for index, start in enumerate(range(0, 180, PETAL_DEG)):
            parts = [{"set_id": n, "share": own[index]} for n, own in shares.items() if own[index]]
            petals.append(
                {
                    "from_deg": start,
                    "to_deg": start + PETAL_DEG,
                    "share": sum(part["share"] for part in parts),
                    "parts": parts,
                    "fids": fids[angles // PETAL_DEG == index],
                }
            )
    return {"angle": "azimuth" if frame.surface == PLAN else "rake", "petals": petals}


def _poles(result: Result, fids: Indices, set_ids: Indices) -> list[Row]:
    """One for each fracture, with all its pieces."""
    traces, pieces = result["traces"], dict[int, list[int]]()
    dips, directions = traces["dip_deg"], traces["dip_direction_deg"]
    for row in np.flatnonzero(np.isfinite(dips + directions) & (set_ids != UNMEASURED)):
        pieces.setdefault(int(traces["fracture_id"][row]), []).append(int(row))
    first = np.array([rows[0] for rows in pieces.values()], np.intp)
    places = equal_area(normal(dips[first], directions[first]))
    return [
        {"x": x, "y": y, "set_id": set_ids[rows[0]], "fids": fids[rows]}
        for (x, y), rows in zip(places, pieces.values(), strict=True)
    ]


def _pole(row: Row, fids: Indices) -> Row:
    x, y = equal_area(normal(row["dip_deg"], row["dip_direction_deg"]))
    return {"x": x, "y": y, "set_id": row["set_id"], "fids": fids}
