"""Circular windows, whose counts of crossings and ends favour no direction and no length.

The estimates are Mauldon's. They are written here over the mapped rim and the mapped disc, which
for a whole circle on flat ground gives n / 4r, m / (2 pi r^2) and (pi r / 2)(n / m).
"""

from __future__ import annotations

import math

import numpy as np
import shapely

from fracture_mapper.analysis.layers import Column, Floats, Layer
from fracture_mapper.analysis.network.clipping import clip
from fracture_mapper.analysis.sampling.crossings import crossings
from fracture_mapper.analysis.sampling.exposure import Exposure, ratio, round_size, sums
from fracture_mapper.errors import OptionError

MAX_CIRCLES = 10_000
ENDS_WANTED = 30  # in a circle, for a steady estimate
USUAL_CIRCLES = 100
# With more of its rim missing, a circle would favour some directions.
LEAST_MAPPED = 0.9
_QUARTER_STEPS = 45


def packed_circles(exposure: Exposure, radius: float | None = None) -> tuple[Floats, Floats]:
    """The centres and radii of circles that do not overlap, and are mapped enough to be used."""
    area = exposure.area
    roomiest = shapely.maximum_inscribed_circle(area, math.sqrt(area.area) / 200)
    if radius is None:
        share = max(ENDS_WANTED / max(len(exposure.ends), 1), 1 / USUAL_CIRCLES)
        wanted = round_size(math.sqrt(share * area.area / math.pi))
        radius = min(wanted, float(f"{0.95 * roomiest.length:.2g}"))
    if area.area / (4 * radius**2) > MAX_CIRCLES:
        raise OptionError(
            f"--radius {radius:g} would need more than the limit of {MAX_CIRCLES:,} circles; give "
            "a larger one."
        )
    # One centre is the roomiest place, so if any circle fits, one of these does.
    anchor = shapely.get_coordinates(roomiest)[0]
    low, high = (np.reshape(area.bounds, (2, 2)) - anchor) / (2 * radius)
    across, up = (np.arange(math.ceil(a), b) for a, b in zip(low, high, strict=True))
    centres = anchor + 2 * radius * np.stack(np.meshgrid(across, up[::-1]), -1).reshape(-1, 2)
    centres = centres[shapely.contains_xy(area, *centres.T)]
    rims = shapely.boundary(_discs(centres, radius))
    arcs, circle = clip(rims, area)
    mapped = sums(circle, shapely.length(arcs), rims) / shapely.length(rims) >= LEAST_MAPPED
    return centres[mapped], np.full(mapped.sum(), radius)


def measure_circles(
    exposure: Exposure, centres: Floats, radii: Floats
) -> tuple[Layer, dict[str, Column]]:
    """A row for each ground circle, and the estimates from all the usable ones together."""
    frame, discs = exposure.frame, _discs(centres, radii)
    rims = shapely.boundary(discs)
    arcs, circle = clip(rims, exposure.area)
    rim = sums(circle, shapely.length(arcs), discs)
    share = np.minimum(rim / shapely.length(rims), 1.0)
    usable = share >= LEAST_MAPPED
    found = crossings(arcs, exposure.lines)
    # A crossing on the point where a rim begins and ends is one crossing.
    closing = shapely.is_closed(arcs)[found.scanline]
    closing &= found.distance > shapely.length(arcs)[found.scanline] - exposure.rounding
    crossed, line = circle[found.scanline[~closing]], found.line[~closing]
    inside = shapely.STRtree(shapely.points(exposure.ends)).query(discs, "contains")[0]
    ends = np.bincount(inside, minlength=len(discs))

    windows = shapely.intersection(discs, exposure.area)
    stretch = (exposure.lengths / shapely.length(exposure.lines))[line]
    length = math.pi / 2 * ratio(sums(crossed, stretch, discs), rim) * shapely.area(windows)
    area = np.zeros(len(discs))
    area[usable] = exposure.ruler.areas(windows[usable])
    length, counted = np.where(usable, length, 0), ends * usable

    def estimates(length: Floats, ends: Column, area: Floats) -> dict[str, Column]:
        return {
            "p21": ratio(length, area * frame.metre),
            "p20": ratio(ends / 2, area * frame.metre**2),
            "mean_length_m": ratio(length * frame.metre, ends / 2),
        }

    columns = {
        "circle_id": np.arange(1, len(discs) + 1),
        "radius_m": radii * frame.metre,
        "mapped_share": share,
        "crossings": np.ma.array(np.bincount(crossed, minlength=len(discs)), mask=~usable),
        "ends": np.ma.array(ends, mask=~usable),
        **estimates(length, counted, area),
    }
    pooled = estimates(*(values.sum(keepdims=True) for values in (length, counted, area)))
    return Layer(columns, frame.to_map(discs), "Polygon", frame.crs), pooled


def _discs(centres: Floats, radii: Floats | float) -> Column:
    return np.asarray(shapely.buffer(shapely.points(centres), radii, quad_segs=_QUARTER_STEPS))
