"""The report's part on the rock as a whole: its ratings, and its domains' beside them."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from fracture_mapper.analysis.domains import rate_domain
from fracture_mapper.analysis.facets.measures import has_stray_faces
from fracture_mapper.analysis.joints.sets import SAME_SET_DEG
from fracture_mapper.analysis.kinematics.joints import readings_of
from fracture_mapper.analysis.rock_mass.dfn import dfn_inputs
from fracture_mapper.analysis.rock_mass.observed import of_domain, updated
from fracture_mapper.analysis.rock_mass.totals import RockMass, is_coarse
from fracture_mapper.analysis.sets.ratings import Ratings, has_strays, with_more_sets
from fracture_mapper.core.arrays import ratio
from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.geometry.poles import angle_between, exact_orientation_text, normal
from fracture_mapper.reports.colours import set_colours
from fracture_mapper.results.fields import table
from fracture_mapper.results.palette import RANDOM_FILL
from fracture_mapper.results.result import Result
from fracture_mapper.results.typed import PLANE, has_plane


def facts(result: Result, sets: list[Row], directions: Layer | None, given: Row) -> dict[str, Any]:
    """`given` is what was observed, over what the result records."""
    summary, readings = result.summary, readings_of(result)
    observed = updated(_screened_slope(result) | result.settings.observed, given)
    further, listed = _further_sets(result), sum(1 for row in sets if row["set_id"])
    ratings = Ratings.of(
        sets,
        directions,
        result.settings.is_binned,
        (summary["set_count_high"] or summary["set_count"]) - summary["set_count"],
        summary["set_count"] - listed + _distinct(further, sets),
        has_strays(readings) or has_stray_faces(result.facets["set_id"], result.facets["area_m2"]),
    )
    mass = summary | ratings.mass_fields()
    mass["censored_share"] = float(ratio(summary["censored_count"], summary["trace_count"]))
    mass |= {"is_coarse": is_coarse(summary), "has_dsm": summary["dsm_cover"] is not None}
    if summary["slope_dip_deg"] is None and result.frame.face:
        mass["slope_dip_deg"], mass["slope_dip_direction_deg"] = result.frame.face
    added = readings["declination_deg"]
    return {
        "ratings": ratings,
        "coarse": mass["is_coarse"],
        "rock_mass": RockMass.of(mass, sets + further, observed),
        "is_observed": bool(observed.keys() - {"slope"}),
        "dfn": dfn_inputs(result).rows(),
        "domains": _domains(result, further, observed),
        "readings": {
            "count": np.ma.count(readings["set_id"]),
            "strays": int(np.ma.filled(readings["set_id"] == 0, False).sum()),
            "files": list(dict.fromkeys(filter(None, readings["read_from"]))),
            "declinations": np.unique(added[np.isfinite(added)]).tolist(),
        },
    }


def _screened_slope(result: Result) -> Row:
    row = result["kinematic_summary"].rows()[0] if "kinematic_summary" in result else {}
    if row.get("slope_source") != "given":
        return {}
    return {"slope": exact_orientation_text(row["slope_dip_deg"], row["slope_dip_direction_deg"])}


def _further_sets(result: Result) -> list[Row]:
    """Those that were given to the screening, as rows of `sets`."""
    rows = result["kinematic_sets"].rows() if "kinematic_sets" in result else []
    return table("sets", [row for row in rows if row["set_id"] is None]).rows()


def _distinct(further: list[Row], sets: list[Row]) -> int:
    """How many are surely not among the sets, each of which with no plane may be one of them."""
    joints = [row for row in sets if row["set_id"] != 0]
    poles, count = [normal(*(row[n] for n in PLANE)) for row in joints if has_plane(row)], 0
    for pole in (normal(*(row[n] for n in PLANE)) for row in further):
        count += all(angle_between(pole, known) > SAME_SET_DEG for known in poles)
        poles.append(pole)
    return max(count - sum(not has_plane(row) for row in joints), 0)


def _domains(result: Result, further: list[Row], observed: Row) -> list[Row]:
    """Rated afresh, since the report may have been told more than the analysis was."""
    if "domain_sets" not in result or "domains" not in result:
        return []
    sets, colours, rows = defaultdict(list), set_colours(result) | {0: RANDOM_FILL}, []
    for row in result["domain_sets"].rows():
        sets[row["domain_id"]].append(row | {"colour": colours.get(row["set_id"], "#7E03A8")})
    for row in result["domains"].rows():
        own = sets[row["domain_id"]]
        row |= {"sets": own, "rated": None, "is_observed": bool(of_domain(row))}
        if row["mapped_share"]:
            row |= with_more_sets(row, _distinct(further, own))
            row["rated"] = rate_domain(row, own + further, result.summary, observed)
            row |= row["rated"].fields()
        rows.append(row)
    return rows
