"""The fields of the layers that `analyse` writes."""

from __future__ import annotations

from fracture_mapper.results.fields.common import DIP, DIP_DIRECTION, PLUNGE, SET_ID, SLOPE, TREND
from fracture_mapper.results.fields.kinematics import FAILURES, KINEMATIC_LAYERS
from fracture_mapper.results.fields.schema import Field

_TRACE_ID = Field("trace_id", int, "Trace", "The trace's number, kept from run to run.")
_LENGTH = Field(
    "length_m", float, "Length (m)", "With what cover hides; a lower bound if censored."
)
_AZIMUTH = Field("azimuth_deg", float, "Azimuth (°)", "In plan: 0-180, clockwise from true north.")
_PITCH = Field("pitch_deg", float, "Rake (°)", "On a face: 0-180, clockwise from the right.")
_DSM_COVER = Field("dsm_cover", float, "DSM cover", "The share that the DSM covers, 0-1.")
_APERTURE_CLASS = Field("aperture_class", str, "Aperture class", "ISRM, or below resolution.")
_P20 = Field("p20", float, "P20 (1/m²)", "Half the I and Y nodes, over the area less broken zones.")
_P21 = Field("p21", float, "P21 (m/m²)", "Trace length over the area, less broken zones.")
_P32 = Field("p32", float, "P32 (m²/m³)", "An estimate of joint area per volume of rock.")
_TYPED = (
    Field(
        "typed_fields", str, "Typed by you", "The fields that hold your values. Empty it to clear."
    ),
    Field("as_written", str, "As written", "A copy by which your edits are known; leave it alone."),
)
_LENGTHS = (
    Field("total_length_m", float, "Total length (m)", "Seen in the area, outside broken zones."),
    Field("censored_count", int, "Censored traces", "Traces that end at cover or leave the area."),
    Field("mean_length_m", float, "Mean length (m)", "Corrected for censoring."),
    Field("observed_length_m", float, "Mean mapped length (m)", "With no correction."),
    Field("length_model", str, "Length distribution", "The censored fit of least AIC."),
    Field("length_fits", str, "Length fits", "JSON: each model's parameters, likelihood and AIC."),
)


def _interval(name: str, unit: str, label: str) -> tuple[Field, ...]:
    return tuple(
        Field(f"{name}_{side}{unit}", float, label.format(side), f"The {limit} 95% limit.")
        for side, limit in (("low", "lower"), ("high", "upper"))
    )


TRACES = (
    _TRACE_ID,
    SET_ID,
    _LENGTH,
    Field("hidden_length_m", float, "Hidden length (m)", "Of that, under cover or in broken rock."),
    _AZIMUTH,
    _PITCH,
    Field("sinuosity", float, "Sinuosity", "Length over the distance between the ends."),
    Field("censored", bool, "Censored", "Whether it ends at cover, or leaves the area."),
    Field("termination", str, "Ends", "First and last end: r in rock, d on a trace, x censored."),
    Field("persistence", str, "Persistence", "The ISRM class of the fracture's length."),
    Field("aperture_mm", float, "Aperture (mm)", "The median apparent opening in the image."),
    Field("aperture_max_mm", float, "Greatest aperture (mm)", "The widest opening."),
    _APERTURE_CLASS,
    Field("aperture_limit_mm", float, "Aperture limit (mm)", "Below resolution means under this."),
    Field("confidence", float, "Confidence", "The network's, 0-1; NULL once a trace is edited."),
    DIP,
    DIP_DIRECTION,
    Field("fracture_id", int, "Fracture", "Shared by pieces that meet end to end."),
    Field("fracture_length_m", float, "Fracture length (m)", "Of all its pieces together."),
    Field("checksum", int, "Checksum", "Of the vertices, to tell which traces have been edited."),
    *_TYPED,
)
# Written only with a DSM or a known face.
SPATIAL_TRACES = (
    Field("plane_error_deg", float, "Plane error (°)", "The 95% uncertainty of the pole."),
    Field("plane_quality", float, "Plane quality", "1 less the misfit over the relief, 0-1."),
    Field("relief_mm", float, "Relief (mm)", "How far the trace leaves the face's own plane."),
    TREND,
    PLUNGE,
    _DSM_COVER,
    Field("chainage_m", float, "Chainage (m)", "Of its middle, on an unrolled cut or tunnel."),
)
OPTIONAL_TRACES = (*SPATIAL_TRACES, *FAILURES.values())
SETS = (
    SET_ID,
    Field("name", str, "Name", "J1, J2 and so on, or your own name for it."),
    Field("colour", str, "Colour", "Your own colour for it, as #rrggbb; NULL for the usual one."),
    Field("range_deg", str, "Range (°)", "The range or bin of directions, if one was given."),
    Field("count", int, "Traces", "The number of traces; 0 if only faces or readings show it."),
    Field("reading_count", int, "Readings", "The compass readings that have joined it."),
    Field("facet_count", int, "Faces", "The exposed faces that are in it."),
    Field("facet_area_m2", float, "Area of faces (m²)", "Of those faces together."),
    Field("length_share", float, "Share of length", "Of all trace length, 0-1."),
    _AZIMUTH,
    _PITCH,
    Field("spread_deg", float, "Spread (°)", "The length-weighted circular standard deviation."),
    *_LENGTHS,
    Field("persistence_m", float, "Persistence (m)", "Half its length is in traces this long."),
    Field("persistence", str, "Persistence", "The ISRM class of that length."),
    Field("persistence_source", str, "Persistence from", "traces or facets, whichever is longer."),
    Field("spacing_m", float, "Spacing (m)", "The mean: true with a plane, or else apparent."),
    Field("spacing_median_m", float, "Median spacing (m)", "Between neighbouring joints."),
    Field("spacing_class", str, "Spacing class", "The ISRM class of the mean spacing."),
    Field("spacing_source", str, "Spacing from", "traces, or facets if closer: an upper limit."),
    Field("aperture_mm", float, "Aperture (mm)", "The median of its traces' apertures."),
    _APERTURE_CLASS,
    Field("open_count", int, "Open traces", "Those wide enough to have an aperture."),
    Field("open_least_mm", float, "Narrowest open (mm)", "The least of their apertures."),
    Field("open_median_mm", float, "Median open (mm)", "The median of their apertures."),
    Field("open_widest_mm", float, "Widest open (mm)", "The greatest of their apertures."),
    _P20,
    _P21,
    DIP,
    DIP_DIRECTION,
    Field(
        "plane_source",
        str,
        "Plane from",
        "poles or directions (of traces), facets, poles and facets, readings, typed poles or "
        "typed.",
    ),
    Field("pole_count", int, "Poles", "The number of planes behind the mean."),
    Field("fisher_k", float, "Fisher k", "The concentration of the poles."),
    Field("alpha95_deg", float, "Alpha 95 (°)", "The 95% cone of the mean pole."),
    Field("apparent_spacing_m", float, "Apparent spacing (m)", "Along the surface of the DSM."),
    _P32,
    Field("chance", float, "Chance", "That random directions would make it; doubtful over 0.01."),
    *_interval("direction", "_deg", "Direction, {} (°)"),
    *_interval("spacing", "_m", "Spacing, {} (m)"),
    *_interval("mean_length", "_m", "Mean length, {} (m)"),
    *_interval("p21", "", "P21, {} (m/m²)"),
    Field("p21_least", float, "P21, least mapped (m/m²)", "With sensitivity moved by 0.25."),
    Field("p21_most", float, "P21, most mapped (m/m²)", "With sensitivity moved by 0.25."),
    *_TYPED,
)
NODES = (Field("kind", str, "Node", "I a tip, Y an abutment, X a crossing, E the area's edge."),)
BRANCHES = (
    _TRACE_ID,
    SET_ID,
    Field("kind", str, "Branch", "Its two ends: C connected, I isolated, E on the area's edge."),
    Field("length_m", float, "Length (m)", "From node to node."),
)
NEAR_MISSES = (
    _TRACE_ID,
    Field("other_id", int, "Other trace", "The trace that it nearly meets."),
    Field("kind", str, "Near miss", "undershoot, overshoot, end to end or overlap."),
    Field("gap_m", float, "Gap (m)", "The distance missed by, or the length of an overlap."),
)
AREA = (Field("area_m2", float, "Area (m²)", "The exposed rock that was mapped."),)
SUMMARY = (
    Field("format_version", int, "Format", "The version of this file's layout."),
    Field("surface", str, "Surface", "plan or face."),
    Field("area_source", str, "Area from", "What the area was taken from."),
    *AREA,
    Field("cover_share", float, "Cover", "The share of the mapped ground that cover hides, 0-1."),
    Field("broken_share", float, "Broken rock", "The share of the area in broken zones, 0-1."),
    Field("trace_count", int, "Traces", "In the area; pieces of one fracture count once."),
    Field("set_count", int, "Sets", "The number of sets, without the random traces."),
    Field("set_count_low", int, "Fewest sets", "Without the doubtful ones; NULL if not tested."),
    Field("set_count_high", int, "Most sets", "With those that just fell short."),
    *_LENGTHS,
    _P20,
    _P21,
    *(Field(f"nodes_{k.lower()}", int, f"{k} nodes", f"The number of {k} nodes.") for k in "IYXE"),
    *(
        Field(f"branches_{k.lower()}", int, f"{k} branches", f"The number of {k} branches.")
        for k in ("CC", "CI", "II", "CE", "IE", "EE")
    ),
    Field("connections_per_trace", float, "Connections per trace", "4 (Y + X) / (I + Y)."),
    Field("connections_per_branch", float, "Connections per branch", "(3Y + 4X) / branches."),
    Field("mean_branch_length_m", float, "Mean branch length (m)", "Length over (I + 3Y + 4X)/2."),
    Field("dimensionless_intensity", float, "Branch intensity B22", "P21 times branch length."),
    Field("largest_cluster_share", float, "Largest cluster", "Its share of all length, 0-1."),
    Field("plane_count", int, "Planes", "The number of traces with a fitted plane."),
    Field("facet_count", int, "Faces", "The number of exposed faces; NULL if none were sought."),
    Field("facet_area_m2", float, "Area of faces (m²)", "Of those faces together."),
    Field("facet_share", float, "Share in faces", "Of the surface that was searched, 0-1."),
    Field("facet_limit_m", float, "Narrowest face (m)", "A narrower one could not be seen."),
    Field("jv", float, "Jv (1/m)", "The volumetric joint count: the sum of 1 / true spacing."),
    Field("block_volume_m3", float, "Block volume (m³)", "The mean, from the true spacings."),
    Field("reading_count", int, "Readings", "The number of compass readings."),
    _P32,
    *SLOPE,
    _DSM_COVER,
    Field("dsm_noise_mm", float, "DSM noise (mm)", "Its standard deviation, measured or given."),
    Field("near_miss_count", int, "Near misses", "The number of places to inspect."),
    Field("snap_m", float, "Snapping tolerance (m)", "Ends nearer than this to a trace abut it."),
    Field("pixel_size_m", float, "Pixel size (m)", "Of the image, on the ground."),
    Field("warnings", str, "Warnings", "Those of every stage that made the result, one a line."),
    Field("model", str, "Model", "The network that found the traces."),
    Field("version", str, "Fracture Mapper", "The version that wrote the file."),
    Field("libraries", str, "Libraries", "The versions of GDAL, GEOS and PROJ."),
    Field("settings", str, "Settings", "JSON: the parameters and files that made the result."),
)
ANALYSIS_LAYERS = {
    "traces": TRACES + OPTIONAL_TRACES,
    "sets": SETS,
    "nodes": NODES,
    "branches": BRANCHES,
    "near_misses": NEAR_MISSES,
    "area": AREA,
    "cover": (),
    "broken_zones": (),
    "footprint": (),
    "area_record": (
        Field(
            "part",
            str,
            "Part",
            "outline before cover was left out, rock after, and unsearched where tracing found "
            "cover or a broken zone.",
        ),
    ),
    "summary": SUMMARY,
    "traces_3d": (_TRACE_ID, SET_ID, _LENGTH, DIP, DIP_DIRECTION),
    **KINEMATIC_LAYERS,
}
