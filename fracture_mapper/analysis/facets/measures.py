"""What exposed faces add to a result: their own layer, and fields of its sets and its summary."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from fracture_mapper.analysis.facets.joining import MeasuredFaces
from fracture_mapper.analysis.facets.spacing import ExposedJoints, exposed_joints
from fracture_mapper.analysis.joints.sets import FACETS
from fracture_mapper.analysis.sets import intervals
from fracture_mapper.analysis.sets.statistics import persistence
from fracture_mapper.core.arrays import Floats, Indices, ratio
from fracture_mapper.core.layers import Layer, Row
from fracture_mapper.results.classes import SPACING_M
from fracture_mapper.results.fields.kinematics import MODES
from fracture_mapper.results.settings import FacetSearch

TRACES = "traces"
_STRAY_SHARE = 0.1  # of the faces' area; a set's own tails hold a few in a hundred


def joints_by_set(exposed: MeasuredFaces | None) -> dict[int, ExposedJoints]:
    if exposed is None:
        return {}
    numbers = np.unique(exposed.set_ids[exposed.set_ids > 0]).tolist()
    return {n: exposed_joints(exposed.faces.take(exposed.set_ids == n)) for n in numbers}


def with_faces(row: Row, exposed: MeasuredFaces | None, joints: dict[int, ExposedJoints]) -> Row:
    """A row of `sets`, with what its faces add.

    Traces and faces each miss joints and the ends of joints, so the less favourable of their
    spacings and of their persistences is the nearer to the truth.
    """
    spacing, length = (row.get(name, math.nan) for name in ("spacing_m", "persistence_m"))
    row = row | {
        "spacing_source": TRACES if spacing > 0 else None,
        "persistence_source": TRACES if length > 0 else None,
    }
    if exposed:
        areas = exposed.faces.areas[exposed.set_ids == row["set_id"]]
        row |= {"facet_count": len(areas), "facet_area_m2": areas.sum()}
    if not (own := joints.get(row["set_id"])):
        return row
    gaps, shown = own.gaps, persistence(own.extents, own.areas)
    if not shown["persistence_m"] <= length:
        row |= shown | {"persistence_source": FACETS}
    if gaps.mean > 0 and not gaps.mean >= spacing:
        row |= intervals.spacing_fields(gaps, np.ones(len(gaps.widths)), ()) | {
            "spacing_m": gaps.mean,
            "spacing_median_m": gaps.median,
            "spacing_class": SPACING_M.classify(gaps.mean),
            "spacing_source": FACETS,
        }
    return row


def facets_layer(facets: Layer, exposed: MeasuredFaces, joints: dict[int, ExposedJoints]) -> Layer:
    """With each face's set and joint, and without the flags of an earlier screening."""
    numbers, extents = np.arange(len(exposed.rows)), exposed.faces.extents.copy()
    for n, own in joints.items():
        members = np.flatnonzero(exposed.set_ids == n)
        numbers[members] = members[np.unique(own.of_face, return_index=True)[1]][own.of_face]
        extents[members] = own.extents[own.of_face]
    made = Layer.nulls(len(facets), {"set_id": int, "joint_id": int, "joint_extent_m": float})
    made["set_id"][exposed.rows] = exposed.set_ids
    made["joint_id"][exposed.rows] = 1 + np.unique(numbers, return_inverse=True)[1]
    made["joint_extent_m"][exposed.rows] = extents
    kept = {name: values for name, values in facets.columns.items() if name not in MODES}
    return replace(facets, columns=kept | made.columns)


def summary_fields(exposed: MeasuredFaces | None, search: FacetSearch | None) -> Row:
    if not (exposed and search):
        return {}
    area = exposed.faces.areas.sum()
    return {
        "facet_count": len(exposed.rows),
        "facet_area_m2": area,
        "facet_share": np.minimum(ratio(area, search.surface_m2 or 0), 1),
        "facet_limit_m": search.least_width_m,
    }


def has_stray_faces(set_ids: Indices, areas: Floats) -> bool:
    """Whether enough of the faces are in no set to count as random joints."""
    return bool(len(areas) and areas[set_ids == 0].sum() >= _STRAY_SHARE * areas.sum())
