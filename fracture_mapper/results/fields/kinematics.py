"""The fields of the layers that `kinematics` writes."""

from __future__ import annotations

from fracture_mapper.results.fields.common import DIP, DIP_DIRECTION, PLUNGE, SET_ID, SLOPE, TREND
from fracture_mapper.results.fields.schema import Field

PLANAR, WEDGE, TOPPLING = "planar_sliding", "wedge_sliding", "flexural_toppling"
DIRECT = "direct_toppling"
MODES = {
    PLANAR: "Planar sliding",
    WEDGE: "Wedge sliding",
    TOPPLING: "Flexural toppling",
    DIRECT: "Direct toppling",
}
# The summary's count of the sets or pairs that can fail in each mode.
COUNTS = {
    PLANAR: "planar_sets",
    WEDGE: "wedge_pairs",
    TOPPLING: "toppling_sets",
    DIRECT: "direct_toppling_pairs",
}
NONE = "none"  # in a list of dips or sets, where NULL would mean that it is not known

FAILURES = {
    name: Field(name, bool, label, "Whether the geometry allows it; NULL if not screened.")
    for name, label in MODES.items()
}
_AREA_SHARES = {
    name: Field(f"{name}_area_share", float, f"{label}, area", "Of the rock with a DSM, 0-1.")
    for name, label in MODES.items()
}


def _verdict(mode: str) -> tuple[Field, ...]:
    label = MODES[mode]
    return (
        FAILURES[mode],
        Field(f"{mode}_share", float, f"{label}, share", "Of the scatter, on the whole slope."),
        Field(f"{mode}_cut_deg", float, f"{label}, cut (°)", "Any steeper cut allows it."),
        _AREA_SHARES[mode],
        Field(f"{mode}_dips", str, f"{label}, if", "With no plane: the dips that would fail."),
        Field(f"{mode}_dip_share", float, f"{label}, dips", "Those, of all that it could have."),
    )


KINEMATIC_SETS = (
    SET_ID,
    Field("name", str, "Name", "The set's name; M1, M2 and so on for those given as --joints."),
    DIP,
    DIP_DIRECTION,
    Field("scatter_deg", float, "Scatter (°)", "The cone that holds 95% of its poles."),
    Field("scatter_assumed", bool, "Scatter assumed", "Whether too few poles were measured."),
    *(
        field
        for mode in (PLANAR, TOPPLING)
        for field in (
            *_verdict(mode),
            Field(f"{mode}_trace_share", float, f"{MODES[mode]}, traces", "The flagged share."),
        )
    ),
    PLUNGE._replace(meaning="With no plane: of its mean trace."),
    TREND._replace(meaning="With no plane: of its mean trace."),
)
KINEMATIC_WEDGES = (
    SET_ID,
    Field("other_set_id", int, "Other set", "The second set of the pair."),
    Field("name", str, "Sets", "The names of the two sets."),
    PLUNGE,
    TREND,
    *_verdict(WEDGE),
    Field("sliding_on", str, "Slides on", "both planes, or one set alone, by Hocking's test."),
    Field("secondary", bool, "Secondary zone", "Flatter than friction; may slide on one plane."),
    Field(f"{WEDGE}_pair_share", float, "Wedge sliding, pairs", "Of the pairs of fitted planes."),
    *_verdict(DIRECT),
    Field("base_sets", str, "Base", "Where the pair's columns could topple: their base, or none."),
)
KINEMATIC_ZONES = (
    Field("mode", str, "Mode", f"One of {', '.join(MODES)}."),
    Field("sets", str, "Sets", "The set, or the pair of sets, that can fail here."),
    Field("area_m2", float, "Area (m²)", "Along the surface."),
)
KINEMATIC_GAPS = (Field("reason", str, "Reason", "Why the slope of this rock is not known."),)
KINEMATIC_CUTS = (
    Field("cut_deg", float, "Cut (°)", "The dip of a cut that looks the way the slope does."),
    *(
        field
        for mode, label in MODES.items()
        for field in (
            FAILURES[mode]._replace(
                meaning="Whether it is possible; NULL if a missing dip decides."
            ),
            Field(f"{mode}_share", float, f"{label}, share", "Of the worst set or pair, 0-1."),
        )
    ),
)
KINEMATIC_SUMMARY = (
    Field("slope_source", str, "Slope from", "given, local (the DSM's) or face (the image's)."),
    *SLOPE,
    Field("friction_deg", float, "Friction (°)", "The joints' friction angle."),
    Field("lateral_limit_deg", float, "Lateral limit (°)", "For planar sliding and toppling."),
    Field("slope_window_m", float, "Slope window (m)", "The width of the local slope."),
    Field("slope_known_share", float, "Slope known", "The share of the rock that has a DSM."),
    Field("unscreened_sets", int, "Sets with no plane", "With any, counts are minima, never 0."),
    Field("unscreened_share", float, "Not screened", "Of trace length: in no set, with no plane."),
    Field(COUNTS[PLANAR], int, "Sliding sets, at least", "The number of sets that can slide."),
    Field(COUNTS[WEDGE], int, "Sliding wedges, at least", "The number of pairs that form one."),
    Field(COUNTS[TOPPLING], int, "Toppling sets, at least", "The number that can, by flexure."),
    Field(COUNTS[DIRECT], int, "Toppling pairs, at least", "The number whose columns can topple."),
    Field("steepest_cut_deg", float, "Steepest cut (°)", "With no mode possible, up to 90."),
    Field("cut_at_least_deg", float, "Cut, at least (°)", "The same, at the worst missing dips."),
    Field("cut_at_most_deg", float, "Cut, at most (°)", "The same, for sets with a plane alone."),
    *(
        Field(f"{name}_traces", int, f"{label}, traces", "The number flagged; 0 only if all clear.")
        for name, label in MODES.items()
    ),
    *(
        Field(f"{name}_readings", int, f"{MODES[name]}, readings", "The number that allow it.")
        for name in (PLANAR, TOPPLING)
    ),
    *(
        Field(f"{name}_facets", int, f"{label}, faces", "The number flagged; 0 only if all clear.")
        for name, label in MODES.items()
    ),
    *_AREA_SHARES.values(),
)
KINEMATIC_LAYERS = {
    "kinematic_zones": KINEMATIC_ZONES,
    "kinematic_gaps": KINEMATIC_GAPS,
    "kinematic_sets": KINEMATIC_SETS,
    "kinematic_wedges": KINEMATIC_WEDGES,
    "kinematic_cuts": KINEMATIC_CUTS,
    "kinematic_summary": KINEMATIC_SUMMARY,
}
