"""Painting the ground: cover out of the rock or back into it, and what has been checked."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import shapely

from fracture_mapper.commands.live.draft import Answer, Edit, Points, as_text, no_edit
from fracture_mapper.commands.live.working_copy import WorkingCopy
from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.layers import Row
from fracture_mapper.geometry.shapes import polygon_parts, united, without_slivers
from fracture_mapper.results.area import HULL

_NEARLY_CLOSED = 0.15  # of a stroke's length, between its ends
_ROUNDNESS = 4  # segments in a quarter circle: few enough to edit by hand


class Patch(NamedTuple):
    fid: int
    shape: shapely.Geometry
    values: Row


def cover(work: WorkingCopy, points: Points, radius: float, hide: bool = True) -> Answer:
    draft, area = work.draft, work.saved.site.area
    stroke, radius = draft.gesture(points, radius)
    outline = None if area.source == HULL or area.outline.is_empty else area.outline
    painted = draft.frame.to_map(_painted(stroke, radius, draft.frame.to_ground(outline)))
    layer, fids = draft.layer("cover")
    patches = shapely.make_valid(layer.geometry)
    rows = np.flatnonzero(shapely.intersects(patches, painted))
    values = layer.take(rows).rows() or [{}] * len(rows)
    touched = list(map(Patch, fids[rows], patches[rows], values))
    if hide:
        return _hidden(united(painted if outline is None else painted & outline), touched)
    if np.ptp(stroke, axis=0).max() <= radius / 4:  # a click takes a whole patch
        click = draft.frame.to_map(shapely.Point(stroke[0]))
        painted = united([p.shape for p in touched if p.shape.intersects(click)] or painted)
    return _given_back(painted, touched)


def _hidden(painted: shapely.Geometry, touched: list[Patch]) -> Answer:
    """Patches that meet become one, unless the user has written something about them."""
    if painted.is_empty:
        return no_edit("That is outside the mapped ground.")
    plain = [patch for patch in touched if all(v is None for v in patch.values.values())]
    edit = Edit("Paint cover")
    edit.delete("cover", [patch.fid for patch in plain])
    for part in polygon_parts(united([painted, *(patch.shape for patch in plain)])):
        edit.add("cover", part)
    return edit.answer()


def _given_back(painted: shapely.Geometry, touched: list[Patch]) -> Answer:
    edit = Edit("Give back rock")
    for fid, shape, values in touched:
        left = united(shape - painted)
        if not (parts := list(polygon_parts(without_slivers(left) if left else left))):
            edit.delete("cover", [fid])
        elif left.area < shape.area:
            edit.reshape("cover", fid, parts[0])
            for part in parts[1:]:
                edit.add("cover", part, values)
    return edit.answer("There is no cover there.")


def check(
    work: WorkingCopy,
    extent: list[float] | None = None,
    shape: str | None = None,
    checked: bool = True,
) -> Answer:
    marked = united(shapely.box(*extent) if extent else shapely.from_wkb(shape))
    outline = work.saved.site.area.outline
    if not (outline.is_empty or marked.intersects(outline)):
        return no_edit("That is outside the mapped ground.")
    edit = Edit("Mark as checked" if checked else "Mark as not checked")
    return edit.note("checked", shape=as_text(marked), checked=checked).answer()


def _painted(stroke: Floats, radius: float, outline: shapely.Geometry | None) -> shapely.Geometry:
    """The brush's mark, and what it rings: by itself, or together with the edge of the ground."""
    if len(stroke) == 1:
        return shapely.Point(stroke[0]).buffer(radius, _ROUNDNESS)
    line = shapely.LineString(stroke).simplify(radius / 8)
    if np.hypot(*(stroke[0] - stroke[-1])) < _NEARLY_CLOSED * line.length:
        line = shapely.LineString([*line.coords, line.coords[0]])
    mark = line.buffer(radius, _ROUNDNESS)
    around = mark.buffer(radius).envelope
    rest = polygon_parts((around if outline is None else around & outline) - mark)
    hull = mark.convex_hull
    # The stroke may stop a little short of or past the edge, so a part need only be nearly inside.
    ringed = rest[shapely.area(shapely.intersection(rest, hull)) > 0.9 * shapely.area(rest)]
    ringed = ringed[~shapely.intersects(ringed, around.exterior)]
    filled = shapely.polygons(shapely.get_exterior_ring(polygon_parts(mark)))
    return united([*filled, *shapely.buffer(ringed, radius / 8, join_style="mitre")])
