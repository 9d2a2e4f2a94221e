"""The fields of the layers that `intensity` and `scanline` write.

None is called `scanlines` or `circles`, which are the names of the layers that users draw.
"""

from __future__ import annotations

from fracture_mapper.results.fields.analysis import SETS
from fracture_mapper.results.fields.schema import Field, named

_SET = named(SETS, "set_id", "name")
_DIRECTION = named(SETS, "azimuth_deg", "pitch_deg")
_SCANLINE_ID = Field("scanline_id", int, "Scanline", "The line's number, in the order given.")
_COUNT = Field("count", int, "Intersections", "The number of trace crossings.")
_FREQUENCIES = (
    Field("frequency_per_m", float, "Frequency (1/m)", "P10: crossings over unbroken length."),
    Field("corrected_per_m", float, "Corrected frequency (1/m)", "With Terzaghi's weights."),
)
_ALONG_A_LINE = (
    *_DIRECTION,
    Field("length_m", float, "Mapped length (m)", "The part inside the area."),
    Field("broken_length_m", float, "Broken length (m)", "Of that, the part in broken zones."),
    _COUNT,
    *_FREQUENCIES,
    Field("rqd", float, "RQD (%)", "The share of the length in pieces of 0.1 m or more."),
    Field("rqd_from_frequency", float, "RQD from frequency (%)", "100 exp(-0.1 f)(0.1 f + 1)."),
)
_SPACINGS = (
    _COUNT,
    *_FREQUENCIES,
    Field("gap_count", int, "Spacings", "The number measured between neighbouring traces."),
    Field("spacing_m", float, "Spacing (m)", "Their mean; apparent for a set with no plane."),
    Field("spacing_median_m", float, "Median spacing (m)", "Their median."),
    Field("spacing_min_m", float, "Least spacing (m)", "The closest pair."),
    Field("spacing_max_m", float, "Greatest spacing (m)", "The widest pair."),
    Field("spacing_class", str, "Spacing class", "The ISRM class of the mean."),
    Field("blind_zone", bool, "Blind zone", "Within 15° of the set: the spacing is too wide."),
)
_MAPPED_SHARE = Field("mapped_share", float, "Mapped share", "The part inside the area, 0-1.")

SAMPLING_LAYERS = {
    "intensity": (
        Field("row", int, "Row", "From 0 at the top."),
        Field("col", int, "Column", "From 0 at the left."),
        _MAPPED_SHARE,
        Field("broken_share", float, "Broken share", "The part in broken zones, 0-1."),
        Field("area_m2", float, "Mapped area (m²)", "Its part of the area, less broken zones."),
        Field("length_m", float, "Trace length (m)", "Inside the cell."),
        Field("p21", float, "P21 (m/m²)", "Length over mapped area; p21_set_N is one set's."),
        Field("p20", float, "P20 (1/m²)", "Half the uncensored ends, over mapped area."),
        Field("relative_p21", float, "Relative P21", "Over the whole area's; needs no scale."),
    ),
    "scanline_log": (_SCANLINE_ID, *_ALONG_A_LINE),
    "intersections": (
        _SCANLINE_ID,
        Field("trace_id", int, "Trace", "The trace that is crossed."),
        _SET[0],
        Field("distance_m", float, "Distance (m)", "From the start of the scanline."),
        Field("angle_deg", float, "Angle (°)", "Between the scanline and the trace, 0-90."),
        Field("weight", float, "Terzaghi weight", "1 / sin(angle), the angle held to 15° or more."),
    ),
    "scanline_sets": (_SCANLINE_ID, *_SET, *_SPACINGS),
    "scanline_spacing": (*_SET, *_SPACINGS),
    "scanline_directions": _ALONG_A_LINE,
    "circle_counts": (
        Field("circle_id", int, "Circle", "The circle's number, in the order given."),
        Field("radius_m", float, "Radius (m)", "On the ground."),
        _MAPPED_SHARE,
        Field("crossings", int, "Crossings", "n: where traces cross the rim."),
        Field("ends", int, "Ends", "m: the trace ends inside."),
        Field("p21", float, "Intensity (m/m²)", "n / 4r."),
        Field("p20", float, "Density (1/m²)", "m / 2πr²."),
        Field("mean_length_m", float, "Mean length (m)", "(πr / 2)(n / m)."),
    ),
}
