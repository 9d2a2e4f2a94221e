"""Trace: a new line through the user's clicks, along the fracture."""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np
import shapely
from numpy.typing import ArrayLike
from rasterio.windows import Window
from shapely.ops import substring

from fracture_mapper.commands.live.draft import Answer, Draft, Edit, Points, as_text, no_edit
from fracture_mapper.commands.live.reshaping import MOSTLY, SAME_FRACTURE, inherited, make_way
from fracture_mapper.commands.live.working_copy import WorkingCopy
from fracture_mapper.core.arrays import Floats, Shapes
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.alongside import Alongside
from fracture_mapper.geometry.polylines import Polylines
from fracture_mapper.geometry.vectors import dot, norm, unit
from fracture_mapper.tracing.following import SLACK

# Sizes are in the network's pixels.
ARM = 15.0  # of a line behind its end, which gives its heading
_SLACKS = (3.0, 40.0)  # however near or far the view is
_MOST_TILES = 256  # made ready for one view: 17 megapixels, from its middle outward


def view(work: WorkingCopy, extent: list[float]) -> Answer:
    follower = work.follower
    if follower and (window := follower.window(shapely.box(*extent))):
        x, y = window.col_off + window.width / 2, window.row_off + window.height / 2
        tiles = sorted(
            follower.tiles(window), key=lambda t: math.hypot(t.col_off - x, t.row_off - y)
        )
        prepare(work, tiles[:_MOST_TILES])
    return {}


def prepare(work: WorkingCopy, tiles: Collection[Window]) -> Answer:
    if follower := work.follower:
        follower.probability.progress = Progress()  # a block once begun is worth finishing
        for tile in work.job.track(tiles, "Looking for fractures in the view"):
            follower.tile_costs(tile)
    return {}


def preview(work: WorkingCopy, points: Points, reach: float) -> Answer:
    line = _drawn(work, points, reach)
    return {"shape": as_text(work.draft.frame.to_map(line)), "rough": bool(work.lacked)}


def trace(work: WorkingCopy, points: Points, reach: float) -> Answer:
    """The line takes the place of pieces under it, but does not begin or end along a trace."""
    draft, line, edit = work.draft, _drawn(work, points, reach), Edit("Trace a fracture")
    if line is None:
        return no_edit("Click at two points or more along the fracture.")
    width = SAME_FRACTURE * draft.pixel
    rows = draft.tree.query(line, "dwithin", width)  # with those of hidden sets, which count too
    if len(rows):
        covered = Alongside.of(draft.ground[rows], np.array([line]), width).shares >= MOSTLY
        stays = ~covered | draft.has_users_values[rows] | ~draft.is_shown(rows)
        line = _beyond(draft, line, draft.ground[rows[stays]], width)
        if line is None:
            hidden = "" if draft.is_shown(rows).all() else ", perhaps in a set that is hidden"
            return no_edit(f"That fracture is traced already{hidden}.")
    values = inherited(draft, None, make_way(draft, edit, line))
    edit.add("traces", draft.frame.to_map(line), values)
    return edit.answer()


def followed(work: WorkingCopy, points: Floats, slack: float) -> Floats:
    """On the ground. With no image it is the straight way."""
    frame, follower = work.draft.frame, work.follower
    if not follower:
        return points
    line = follower.follow(frame.to_map(shapely.LineString(points)), slack)
    return frame.points_to_ground(shapely.get_coordinates(line))


def heading(paths: Polylines, ends: ArrayLike, arm: float) -> tuple[Floats, Floats]:
    """Some ends' points, and the way that each looks. Line `n` has ends `2n` and `2n + 1`."""
    ends = np.asarray(ends)
    tips, behind = (paths.inward(ends, np.full(len(ends), depth)) for depth in (0.0, arm))
    return tips, unit(tips - behind)


def _drawn(work: WorkingCopy, points: Points, reach: float) -> shapely.LineString | None:
    draft = work.draft
    clicks, reach = draft.gesture(points, reach)
    if len(clicks) < 2:
        return None
    pixel = draft.pixel or reach
    line = shapely.LineString(followed(work, clicks, float(np.clip(reach / pixel, *_SLACKS))))
    for _ in range(2):
        line = _ended(draft, line, min(reach, SLACK * pixel) if work.follower else reach).reverse()
    return line


def _ended(draft: Draft, line: shapely.LineString, reach: float) -> shapely.LineString:
    """With its last point on the tip that faces it, or on the trace or edge that it runs into."""
    arm, reach = ARM * draft.pixel or reach, min(reach, line.length / 3)
    (tip,), (way,) = heading(Polylines.of(np.array([line])), [1], arm)
    others = draft.ground[draft.near(shapely.Point(tip), reach)]
    tips, ways = heading(Polylines.of(others), np.arange(2 * len(others)), arm)
    targets = tips[(norm(tips - tip) <= reach) & (dot(ways, way) < -0.5)]
    if not len(targets):
        ray = shapely.LineString([tip - reach * way, tip + reach * way])
        width = SAME_FRACTURE * draft.pixel
        runs_along = len(others) and Alongside.of(np.array([ray]), others, width).shares[0] > 0.5
        hosts = [*(() if runs_along else others), *draft.edges.geometries[draft.edges.query(ray)]]
        targets = shapely.get_coordinates(shapely.intersection(ray, np.array(hosts, object)))
    if not len(targets):
        return line
    target = targets[norm(targets - tip).argmin()]
    short = max(-float(dot(target - tip, way)), 0) + reach / 2
    return shapely.LineString([*substring(line, 0, line.length - short).coords, target])


def _beyond(
    draft: Draft, line: shapely.LineString, others: Shapes, width: float
) -> shapely.LineString | None:
    """The line less the ends that run along other traces; None if little else is left."""
    along = Alongside.of(np.array([line]), others, width)
    stretches, _ = along.apart(min(2 * width, line.length / 2))
    if not len(stretches):
        return None
    start, stop = shapely.line_locate_point(line, shapely.get_point(stretches[[0, -1]], [0, -1]))
    # A line that was put on a tip is beside that trace for its last step or two.
    cuts = line.length - stop > 2 * width, start > 2 * width
    line = substring(line, start if cuts[1] else 0, stop if cuts[0] else line.length)
    for is_cut in cuts:
        line = (_ended(draft, line, 3 * width) if is_cut else line).reverse()
    return line
