"""Following moves a rough line onto the fracture beside it.

The ground along the line is straightened into a strip. The cheapest way down the strip is found by
dynamic programming (Viterbi 1967), with a cost on bare rock, on every bend and on straying. A
least-cost path knows only the first, and so turns off along any stronger fracture that it meets.

Coordinates are (column, row), in the pixels that the network works at.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import shapely
from numpy.typing import NDArray

from fracture_mapper.core.arrays import Floats, Indices
from fracture_mapper.geometry.polylines import Polylines
from fracture_mapper.geometry.vectors import across, norm, unit

# The cost of a pixel of line at each of some points (..., 2): from 0 on a sure fracture to 1 on
# bare rock. The second argument is the side of the square around each that is searched.
Costs = Callable[[NDArray[np.float32], int], NDArray[np.float32]]

SLACK = 12.0  # px: how far from its fracture a rough vertex may be, unless the caller knows better
_STEP = 4  # cells along the strip, in which the line may move up to
_SWERVE = 8  # cells across it
# These three were tried with the constants in costs.py, and matter as little.
_LENGTH = 1.0  # the cost of any pixel of line
_BEND = 3.0  # px of bare rock that a bend of one radian costs
_MOVE = 1.0  # and that moving a vertex by a pixel costs; much more would leave a hook at each end
_BOW = 0.25  # of a leg's length: how far its fracture may stray from it
_STRAY = 0.7  # the cost of a pixel that far out, or in broken rock the line would wander
_MOST_CELLS = 80  # to each side
_CELLS_ALONG, _COARSEST = 320, 4  # a longer leg is first searched in cells of up to this many px
_CHUNK = 32  # steps whose costs are held at once
_UNSETTLED = 512  # steps; the way further back than this no longer depends on what lies ahead
_SMOOTHING_PASSES = 2
_SIMPLIFY_PX = 0.2


def follow_line(rough: Floats, costs: Costs, slack: float = SLACK) -> Floats:
    """The line along the fracture that passes within `slack` of each vertex of a rough one."""
    corners = _thinned(rough, slack)
    legs = norm(np.diff(corners, axis=0))
    if legs.sum() < 2 * _STEP or not legs.all():
        return rough
    cell = min(math.ceil(legs.max() / _CELLS_ALONG), _COARSEST)
    counts = np.maximum(np.round(legs / (cell * _STEP)), 1).astype(int)
    pins = np.append(0, np.cumsum(counts))
    guide = np.column_stack([np.interp(np.arange(pins[-1] + 1), pins, c) for c in corners.T])
    bows = _BOW * np.repeat(legs, counts) + slack
    side = math.ceil(min(bows.max() / cell, _MOST_CELLS))
    line = _cheapest(guide, pins, costs, cell, side, slack, bows)
    if cell > 1:
        guide = _smoothed(line, _STEP * cell, 2 * _SMOOTHING_PASSES, _STEP)
        ends = np.array([0, len(guide) - 1])
        line = _cheapest(guide, ends, costs, 1, 2 * cell + 2, cell, np.full(len(guide) - 1, np.inf))
    smooth = shapely.LineString(_smoothed(line, _STEP, _SMOOTHING_PASSES, _STEP))
    return np.array(shapely.simplify(smooth, _SIMPLIFY_PX, preserve_topology=False).coords)


def _thinned(rough: Floats, slack: float) -> Floats:
    """Vertices that are no further apart than they may be wrong say nothing of the direction."""
    kept = [rough[0]]
    for point in rough[1:-1]:
        if min(math.dist(point, kept[-1]), math.dist(point, rough[-1])) > max(slack, _STEP):
            kept.append(point)
    return np.array([*kept, rough[-1]])


def _smoothed(line: Floats, scale: float, passes: int, spacing: float) -> Floats:
    paths = Polylines(line, np.array([len(line)]))
    return paths.resampled(scale).smoothed(passes).resampled(spacing).points


def _cheapest(
    guide: Floats, pins: Indices, costs: Costs, cell: int, side: int, slack: float, bows: Floats
) -> Floats:
    """A point abreast of each of the guide's, up to `side` cells off; at `pins`, up to `slack`.

    `bows` says, for each step, how far off it would be surprising to find the fracture.
    """
    normals = across(unit(np.gradient(guide, axis=0)))
    offsets = np.arange(-side, side + 1) * cell
    swerves = np.arange(-_SWERVE, _SWERVE + 1)
    angles = np.arctan2(swerves, _STEP)
    bends = (_BEND * np.abs(angles[:, None] - angles)[..., None]).astype(np.float32)
    moved = np.where(np.abs(offsets) <= max(slack, cell), _MOVE * np.abs(offsets), np.inf)
    moved = moved.astype(np.float32)
    is_pin = np.isin(np.arange(len(guide)), pins)
    # The state is where a step ends, and its swerve. This is where that step began.
    origin = np.arange(len(offsets)) - swerves[:, None]
    outside = np.where((origin < 0) | (origin >= len(offsets)), np.inf, 0).astype(np.float32)
    origin = origin.clip(0, len(offsets) - 1)
    flat_origin = origin + len(offsets) * np.arange(len(swerves))[:, None]

    totals = [np.broadcast_to(moved, origin.shape)]
    places: list[int] = []

    def way_back() -> list[int]:
        swerve, place = np.unravel_index(totals[-1].argmin(), origin.shape)
        way = [place]
        for total in totals[-2::-1]:
            way.append(origin[swerve, way[-1]])
            swerve = (total[:, way[-1]] + bends[swerve, :, 0]).argmin()
        return [int(place) for place in reversed(way)]

    for first in range(0, len(guide) - 1, _CHUNK):
        part = slice(first, first + _CHUNK + 1)
        steps = _step_costs(guide[part], normals[part], offsets, swerves, costs, cell) + outside
        strays = np.abs(offsets / bows[first : first + _CHUNK, None])
        steps += (_STRAY * _STEP * cell * strays)[:, None]
        for index, step in enumerate(steps, first + 1):
            totals.append((totals[-1] + bends).min(axis=1).take(flat_origin) + step)
            if is_pin[index]:
                totals[-1] += moved
        if len(totals) > 2 * _UNSETTLED:  # so that memory stays flat
            places += way_back()[:_UNSETTLED]
            del totals[:_UNSETTLED]
    return np.asarray(guide + offsets[places + way_back(), None] * normals)


def _step_costs(
    guide: Floats, normals: Floats, offsets: Indices, swerves: Indices, costs: Costs, cell: int
) -> NDArray[np.float32]:
    """For each step along the guide, each swerve, and each offset at which it ends."""
    shares = (np.arange(_STEP) + 0.5) / _STEP
    along, sideways = (
        v[:-1, None] + shares[:, None] * np.diff(v, axis=0)[:, None] for v in (guide, normals)
    )
    points = along[:, :, None] + sideways[:, :, None] * offsets[:, None]
    strip = costs(points.astype(np.float32), cell)
    strip = np.pad(strip, ((0, 0), (0, 0), (_SWERVE, _SWERVE)), "edge")
    total = np.zeros((len(strip), len(swerves), len(offsets)), np.float32)
    for sample, share in enumerate(shares):
        back = np.rint(swerves * (1 - share)).astype(int)
        total += strip[:, sample][:, _SWERVE + np.arange(len(offsets)) - back[:, None]]
    lengths = np.hypot(norm(np.diff(guide, axis=0))[:, None], swerves * cell).astype(np.float32)
    return np.asarray((total / _STEP + _LENGTH) * lengths[..., None], np.float32)
