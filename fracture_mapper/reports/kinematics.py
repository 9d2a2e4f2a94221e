"""The report's part on kinematic screening: its figures, and the facts behind its text."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from fracture_mapper.analysis.kinematics.joints import LEAST_SHARE, taken_as_level
from fracture_mapper.analysis.kinematics.layers import UPRIGHT_DEG
from fracture_mapper.analysis.kinematics.zones import LEAST_KNOWN_SHARE
from fracture_mapper.analysis.sampling.exposure import Exposure
from fracture_mapper.core.layers import Row
from fracture_mapper.reports import maps
from fracture_mapper.reports.drawing import INK, PAGE_WIDTH_IN
from fracture_mapper.results.fields import table
from fracture_mapper.results.fields.kinematics import COUNTS, DIRECT, MODES, NONE
from fracture_mapper.results.kinematic_styles import MODE_COLOURS, UNSCREENED
from fracture_mapper.results.result import Result


def drawings(
    result: Result, exposure: Exposure, view: maps.MapView | None
) -> dict[str, Callable[[], Figure | None]]:
    return {
        "kinematics": lambda: maps.kinematic_map(view, result, exposure) if view else None,
        "cut-angle": lambda: cut_chart(result),
    }


def facts(result: Result) -> dict[str, Any] | None:
    """The screening's summary and tables, or None if the result has not been screened."""
    if "kinematic_summary" not in result:
        return None
    (summary,), sets, pairs = (_rows(result, name) for name in ("summary", "sets", "wedges"))
    unsolved = [row["name"] for row in sets if row["dip_deg"] is None]
    modes = [
        {
            "label": label,
            "found": [row["name"] for row in sets + pairs if row.get(mode)],
            # Format 1 stored 0 whatever had been left unscreened.
            "ruled_out": summary[COUNTS[mode]] == 0 and not unsolved,
            "traces_only": summary[f"{mode}_traces"] and not summary[COUNTS[mode]],
            "faces_only": summary[f"{mode}_facets"] and not summary[COUNTS[mode]],
            "if_dips": [
                {"name": row["name"], "dips": dips, "share": row[f"{mode}_dip_share"]}
                for row in sets + pairs
                if (dips := row.get(f"{mode}_dips")) not in (None, NONE)
            ],
        }
        for mode, label in MODES.items()
    ]
    other_cuts = (row.get(f"{m}_cut_deg") for row in sets + pairs for m in MODES if m != DIRECT)
    known = summary["slope_known_share"]
    return summary | {
        "sets": sets,
        "pairs": [
            row
            for row in pairs
            if row["wedge_sliding"] is not None or row["wedge_sliding_share"] is not None
        ],
        "modes": modes,
        "unsolved": unsolved,
        "lineless": [r["name"] for r in sets if r["dip_deg"] is None and r["trend_deg"] is None],
        "baseless": [row["name"] for row in pairs if row["base_sets"] == NONE],
        "taken_as_level": taken_as_level(result),
        "partial": known is not None and known < LEAST_KNOWN_SHARE,
        "means_only": summary["unscreened_sets"] is None,  # as format 1 was screened
        "overhangs": (summary["slope_dip_deg"] or 0) > UPRIGHT_DEG,
        "least_share": LEAST_SHARE,
        **{
            name: _whole_degrees(summary[f"{name}_deg"])
            for name in ("steepest_cut", "cut_at_least", "cut_at_most")
        },
        "cut_but_for_columns": _whole_degrees(
            min((c for c in other_cuts if c is not None), default=90)
        ),
        "whole_degrees": _whole_degrees,
    }


def cut_chart(result: Result) -> Figure | None:
    """A strip for each mode: the share of its worst set or pair that fails as the cut steepens."""
    if "kinematic_cuts" not in result or not len(cuts := result["kinematic_cuts"]):
        return None
    (summary,) = _rows(result, "summary")
    figure = Figure((PAGE_WIDTH_IN, 3.7), layout="constrained")
    strips = figure.subplots(len(MODES), sharex=True)
    angles, marks = cuts["cut_deg"], _marks(summary)
    doubt: dict[str, Any] = {"fc": "none", "ec": UNSCREENED, "hatch": "////", "lw": 0}
    keys: list[Any] = [Patch(fc=INK, alpha=0.15, lw=0, label="Possible")]
    for axes, (mode, label) in zip(strips, MODES.items(), strict=True):
        colour, unknown = MODE_COLOURS[mode], np.ma.getmaskarray(cuts[mode])
        possible = np.ma.filled(cuts[mode], False)
        for where, look in ((unknown, doubt), (possible, {"fc": colour, "alpha": 0.18, "lw": 0})):
            if where.any():  # from the last whole degree that is clear of it
                axes.axvspan(max(angles[where][0] - 1, 0), angles[where][-1], **look)
        axes.plot(angles, cuts[f"{mode}_share"], color=colour, lw=1.6, clip_on=False, zorder=3)
        for angle, style, _ in marks:
            axes.axvline(angle, color=INK, lw=0.9, ls=style, clip_on=False)
        axes.set(xlim=(0, 90), ylim=(0, 1), yticks=[0, 0.5, 1], xticks=range(0, 91, 10))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylabel(label.replace(" ", "\n"), rotation=0, ha="right", va="center")
    strips[-1].set_xlabel(
        f"Dip of a cut toward {round(summary['slope_dip_direction_deg']) % 360:03d} (°)"
    )
    if any(np.ma.is_masked(cuts[mode]) for mode in MODES):
        keys.append(Patch(label="Depends on a missing dip", **doubt))
    keys += [Line2D([], [], color=INK, lw=0.9, ls=style, label=text) for _, style, text in marks]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    return figure


def _marks(summary: Row) -> list[tuple[float, str, str]]:
    """The angle, line style and label of the steepest cut and of the slope itself."""
    marks = []
    if (steepest := _whole_degrees(summary["steepest_cut_deg"])) is not None:
        marks.append((float(steepest), "-", f"Steepest cut with no mode, {steepest}°"))
    if (dip := summary["slope_dip_deg"]) <= 90:
        marks.append((dip, ":", f"The slope, {dip:.0f}°"))
    return marks


def _whole_degrees(limit: float | None) -> int | None:
    """Rounded to the safe side."""
    return None if limit is None else math.floor(limit)


def _rows(result: Result, name: str) -> list[Row]:
    """With NULL for the fields that a screening in format 1 lacks."""
    return table(f"kinematic_{name}", result[f"kinematic_{name}"].rows()).rows()
