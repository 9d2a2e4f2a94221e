"""Join, Split and Erase: what a click or a stroke does to the traces."""

from __future__ import annotations

import itertools

import numpy as np
import shapely

from fracture_mapper.commands.live.draft import Answer, Draft, Edit, Points, no_edit
from fracture_mapper.commands.live.drawing import ARM, followed, heading
from fracture_mapper.commands.live.reshaping import cut_into, inherited, make_way, on_map, stretch
from fracture_mapper.commands.live.working_copy import WorkingCopy
from fracture_mapper.core.arrays import Floats, Indices, Shapes
from fracture_mapper.geometry.polylines import Polylines
from fracture_mapper.geometry.vectors import cross, dot, norm, unit

JOINING = "joining"  # what is rejected when two ends are to stay apart
_WIDEST_GAP = 25  # reaches: from a click in a gap to either end
_ENDS_TRIED = 12
_CUT = 1.5  # snapping tolerances; the analysis joins ends that are less than one apart


def erase(work: WorkingCopy, points: Points, reach: float) -> Answer:
    draft = work.draft
    rows = _touched(draft, *draft.gesture(points, reach))
    edit = Edit(f"Erase {len(rows)} traces" if len(rows) > 1 else "Erase a trace")
    edit.delete("traces", draft.fids[rows])
    return edit.answer("There is no trace there.")


def split(work: WorkingCopy, points: Points, reach: float) -> Answer:
    draft, edit = work.draft, Edit("Split a trace")
    stroke, reach = draft.gesture(points, reach)
    half = _CUT * draft.snap / 2
    for row in _touched(draft, stroke, reach):
        line = draft.ground[row]
        cuts = np.sort(shapely.line_locate_point(line, _cuts(draft, row, stroke, reach)))
        cuts = cuts[(np.diff(cuts, prepend=0) > 4 * half) & (line.length - cuts > 4 * half)]
        if not len(cuts):
            continue
        spans = zip([0, *(cuts + half)], [*(cuts - half), line.length], strict=True)
        cut_into(draft, edit, row, (stretch(draft, row, *span) for span in spans))
        for at in shapely.get_coordinates(draft.frame.to_map(line.interpolate(cuts))):
            edit.note("rejected", what=JOINING, at=at)
    return edit.answer("Click on a trace, away from its ends, or draw across it.")


def join(work: WorkingCopy, points: Points, reach: float) -> Answer:
    draft = work.draft
    stroke, reach = draft.gesture(points, reach)
    ends = None if _is_click(stroke, reach) else _ends_of_stroke(draft, stroke, reach)
    ends = ends or _ends_around(draft, (stroke[0] + stroke[-1]) / 2, reach)
    if not ends:
        return no_edit("Drag from one piece to the other, or click in the gap between them.")
    return joining(work, *ends).answer()


def joining(work: WorkingCopy, one: int, other: int) -> Edit:
    """Two traces made one through two of their ends. The longer keeps its number and values."""
    draft = work.draft
    if draft.ground[other // 2].length > draft.ground[one // 2].length:
        one, other = other, one
    rows = np.array([one // 2, other // 2])
    paths, ends = Polylines.of(draft.ground[rows]), [one % 2, 2 + other % 2]
    tips, ways = heading(paths, ends, ARM * draft.pixel)
    # Ends that have passed each other are cut back, or the trace would double on itself.
    way, step = unit(ways[0] - ways[1]), tips[1] - tips[0]
    back = max(abs(float(cross(way, step))) - float(dot(way, step)), 0) / 2
    first, last = (
        stretch(draft, row, *((0, length - cut) if end % 2 else (cut, length)))
        for row, end, length, cut in zip(
            rows, ends, paths.lengths, np.minimum(back, paths.lengths / 2), strict=True
        )
    )
    first, last = first[:: 1 if one % 2 else -1], last[:: -1 if other % 2 else 1]
    bridge = followed(work, np.array([first[-1, :2], last[0, :2]]), 0)
    heights = np.linspace(first[-1, 2], last[0, 2], len(bridge))
    whole = np.concatenate([first, np.column_stack([bridge, heights])[1:-1], last])
    edit, fids = Edit("Join two traces"), draft.fids[rows]
    edit.reshape("traces", fids[0], on_map(draft, rows[0], whole[:: 1 if one % 2 else -1]))
    gap = shapely.LineString(bridge)
    between = make_way(draft, edit, gap, rows.tolist()) if gap.length else rows[:0]
    if values := inherited(draft, rows[0], [rows[1], *between]):
        edit.write("traces", fids[0], values)
    edit.delete("traces", fids[1:])
    return edit


def reshaped(draft: Draft, row: int, start: float, stop: float, to: Floats | None) -> Edit:
    """A trace cut to a stretch of itself, and perhaps carried on from the nearer end to a point."""
    points = stretch(draft, row, start, stop)
    if to is not None:
        end = int(norm(points[-1, :2] - to) < norm(points[0, :2] - to))
        points = np.insert(points, end * len(points), [*to, points[-end, 2]], axis=0)
    edit = Edit("End a trace on another")
    edit.reshape("traces", draft.fids[row], on_map(draft, row, points))
    return edit


def _is_click(stroke: Floats, reach: float) -> bool:
    return bool(norm(stroke - stroke[0]).max() <= reach / 2)


def _touched(draft: Draft, stroke: Floats, reach: float) -> Indices:
    if not _is_click(stroke, reach):
        line = shapely.LineString(stroke)
        if len(crossed := draft.near(line, 0)):
            return crossed
        return draft.near(line, reach / 2)[:1]  # as when it is drawn along a trace
    return draft.near(shapely.Point(stroke[0]), reach)[:1]


def _cuts(draft: Draft, row: int, stroke: Floats, reach: float) -> Shapes:
    """Where a stroke crosses a trace. A click near a junction means the junction."""
    line, click = draft.ground[row], shapely.Point(stroke[0])
    if not _is_click(stroke, reach):
        return np.asarray(
            shapely.points(shapely.get_coordinates(line & shapely.LineString(stroke)))
        )
    others = draft.ground[np.setdiff1d(draft.near(click, reach), row)]
    links = shapely.shortest_line(shapely.intersection(line, click.buffer(reach)), others)
    junctions = shapely.get_point(links[shapely.length(links) <= draft.snap], 0)
    return np.append(junctions[np.argsort(shapely.distance(junctions, click))], click)[:1]


def _ends_of_stroke(draft: Draft, stroke: Floats, reach: float) -> tuple[int, int] | None:
    """Of the traces at its two ends, those whose own ends face each other best."""
    starts, stops = (draft.near(shapely.Point(point), reach) for point in stroke[[0, -1]])
    pairs = [(a, b) for a in starts for b in stops if a != b]
    if not pairs:
        return None
    ends = np.array([(2 * a + i, 2 * b + j) for a, b in pairs for i in (0, 1) for j in (0, 1)])
    misses = sum(
        shapely.distance(draft.ground[ends[:, side] // 2], shapely.Point(stroke[-side]))
        for side in (0, 1)
    )
    one, other = ends[(_awkwardness(draft, ends, reach) + misses).argmin()].tolist()
    return one, other


def _ends_around(draft: Draft, click: Floats, reach: float) -> tuple[int, int] | None:
    """The two that face each other best across a point."""
    rows = draft.near(shapely.Point(click), _WIDEST_GAP * reach)
    ends = np.concatenate([2 * rows, 2 * rows + 1])
    distances = norm(heading(draft.paths, ends, 0)[0] - click)
    ends = ends[np.argsort(distances)[:_ENDS_TRIED]]
    pairs = np.array([(a, b) for a, b in itertools.combinations(ends, 2) if a // 2 != b // 2])
    if not len(pairs):
        return None
    gaps = shapely.linestrings(heading(draft.paths, pairs.ravel(), 0)[0].reshape(-1, 2, 2))
    misses = shapely.distance(gaps, shapely.Point(click))
    costs = np.where(misses <= 1.5 * reach, _awkwardness(draft, pairs, reach) + misses, np.inf)
    one, other = pairs[costs.argmin()].tolist()
    return (one, other) if np.isfinite(costs.min()) else None


def _awkwardness(draft: Draft, pairs: Indices, reach: float) -> Floats:
    """The gap between pairs of ends, counted longer the less they face each other."""
    (a, out), (b, back) = (heading(draft.paths, ends, ARM * draft.pixel) for ends in pairs.T)
    return np.asarray((norm(b - a) + 2 * reach) * (2 + dot(out, back)))
