"""The fields of the layers that hold exposed joint faces."""

from __future__ import annotations

from fracture_mapper.results.fields.common import DIP, DIP_DIRECTION, SET_ID
from fracture_mapper.results.fields.kinematics import FAILURES
from fracture_mapper.results.fields.schema import Field

_FACET_ID = Field("facet_id", int, "Face", "The face's number, by falling area.")
FACETS = (
    _FACET_ID,
    SET_ID._replace(meaning="Its set, or 0 for none; NULL if it was not measured."),
    DIP._replace(meaning="Of the plane fitted to the face."),
    DIP_DIRECTION,
    Field("area_m2", float, "Area (m²)", "In its own plane."),
    Field("extent_m", float, "Extent (m)", "The greatest distance across it."),
    Field("misfit_mm", float, "Misfit (mm)", "The root mean square distance from its plane."),
    Field("plane_error_deg", float, "Plane error (°)", "The 95% uncertainty of the pole."),
    Field("joint_id", int, "Joint", "Shared by faces that lie on one plane."),
    Field("joint_extent_m", float, "Joint extent (m)", "Across all the faces of its joint."),
    *(Field(axis, float, axis.upper(), "Of its centre, as in the cloud or DSM.") for axis in "xyz"),
)
FACET_LAYERS = {
    "facets": (*FACETS, *FAILURES.values()),
    "facets_3d": FACETS[:6],
    "facet_record": (
        _FACET_ID,
        Field("deleted", bool, "Deleted", "Whether you deleted it, so that it stays out."),
    ),
}
