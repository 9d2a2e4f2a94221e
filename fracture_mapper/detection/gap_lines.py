"""The middle lines of the gaps that the network marks, each carried on through its junctions."""

from __future__ import annotations

import cv2
import numpy as np
import shapely
from rasterio.windows import Window
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

from fracture_mapper.core.arrays import Flags, Floats, Shapes, quantiles
from fracture_mapper.core.threads import in_threads
from fracture_mapper.detection.gaps import measure_gaps
from fracture_mapper.geometry.polylines import Polylines
from fracture_mapper.geometry.sampling import sample
from fracture_mapper.geometry.vectors import dot, norm, unit

_DIRECTIONS = 6  # tried across each mark; the width is then at most 4% too great
_OFF_MIDDLE = 0.3  # of the width: a mark farther out is a lip, or a joint that ends here
_LONGEST_LINK = 6.0  # widths, across a junction or a fallen block
_GREATEST_TURN = np.cos(np.radians(40))
_CHUNK = 4000


def gap_lines(grey: Floats, marked: Flags, dark: Flags, narrowest: float) -> Polylines | None:
    """Lines whose points have their gap's width as a third column, or None if there are none."""
    widths = _middles(grey, skeletonize(marked) & dark, narrowest)  # type: ignore[no-untyped-call]
    branches = _merged(_segments(skeletonize(widths > 0)), widths)  # type: ignore[no-untyped-call]
    if branches is None:
        return None
    # Thinning bends a line where it ends or forks.
    width = usual_widths(branches)
    kept = np.flatnonzero(branches.lengths > width + 2)
    if not kept.size:
        return None
    stems = branches.cut(kept, width[kept] / 4, branches.lengths[kept] - width[kept] / 4)
    return _merged(np.r_[stems.lines(), _links(stems, marked, dark)], widths)


def usual_widths(lines: Polylines) -> Floats:
    return quantiles(lines.points[:, 2], lines.owner, len(lines), 0.5)


def ends_of(lines: Polylines) -> tuple[Floats, Floats, Floats]:
    """Each end's place, the direction in which it points, and its line's width."""
    ends, width = np.arange(2 * len(lines)), np.repeat(usual_widths(lines), 2)
    tips, behind = (lines.inward(ends, depth)[:, :2] for depth in (0 * width, 2 * width + 4))
    return tips, unit(tips - behind), width


def _middles(grey: Floats, marks: Flags, narrowest: float) -> Floats:
    """A raster of gaps' widths, painted as a narrow band down the middle of each."""
    widths = np.zeros(grey.shape, np.float32)
    places = np.argwhere(marks)[:, ::-1] + 0.5
    chunks = ((grey, places[at : at + _CHUNK], narrowest) for at in range(0, len(places), _CHUNK))
    for middles, found in in_threads(_gaps_at, chunks):
        for middle, across in zip(middles.astype(int).tolist(), found.tolist(), strict=True):
            cv2.circle(widths, middle, max(round(across / 4), 1), across, -1)
    return widths


def _gaps_at(grey: Floats, points: Floats, narrowest: float) -> tuple[Floats, Floats]:
    """The middle and the width of each gap that has one of the points near its middle."""
    angles = np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS
    directions = np.c_[np.cos(angles), np.sin(angles)]
    tried = [measure_gaps(grey, points, np.broadcast_to(way, points.shape)) for way in directions]
    width = np.array([np.where(gaps.found, gaps.width, np.inf) for gaps in tried])
    best, width = width.argmin(axis=0), width.min(axis=0)
    walls = np.array([gaps.walls for gaps in tried])[best, np.arange(len(points))]
    aside = (walls[:, 1] - walls[:, 0]) / 2
    good = np.isfinite(width) & (width >= narrowest) & (np.abs(aside) <= _OFF_MIDDLE * width + 0.5)
    return (points + directions[best] * aside[:, None])[good], width[good]


def _segments(skeleton: Flags) -> Shapes:
    """A line between each pair of neighbouring pixels, but for diagonals that cut a corner."""
    padded = np.pad(skeleton, 1)
    rows, columns = np.nonzero(padded)
    pairs = []
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        joined = padded[rows + down, columns + right]
        if down and right:
            joined &= ~(padded[rows + down, columns] | padded[rows, columns + right])
        start = np.c_[columns[joined], rows[joined]] - 0.5
        pairs.append(np.stack([start, start + np.array([right, down])], axis=1))
    return np.asarray(shapely.linestrings(np.concatenate(pairs)))


def _merged(pieces: Shapes, widths: Floats) -> Polylines | None:
    if not len(pieces):
        return None
    lines = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(pieces)))
    xy = shapely.get_coordinates(lines)
    width = widths[xy[:, 1].astype(int), xy[:, 0].astype(int)]
    return Polylines(np.c_[xy, width], shapely.get_num_coordinates(lines))


def _links(stems: Polylines, marked: Flags, dark: Flags) -> Shapes:
    """Lines between ends that face each other over dark ground, or a little marked rock."""
    tips, headings, width = ends_of(stems)
    one, other = KDTree(tips).query_pairs(_LONGEST_LINK * width.max(), output_type="ndarray").T
    step = tips[other] - tips[one]
    length, wider = norm(step), np.maximum(width[one], width[other])
    # Within a gap's own width, a step aside means nothing.
    way = unit(step + (headings[one] - headings[other]) * wider[:, None] / 2)
    straightness = np.minimum(dot(headings[one], way), -dot(headings[other], way))
    near = (length > 0) & (length <= _LONGEST_LINK * wider) & (one // 2 != other // 2)
    possible = np.flatnonzero(near & (straightness > _GREATEST_TURN))
    # A thin joint that runs in at a slant must not take a wide one's place.
    unlike = np.abs(np.log((width[one] + 1) / (width[other] + 1)))
    order = possible[np.argsort((length / wider + 20 * (1 - straightness) + 3 * unlike)[possible])]
    if not order.size:
        return np.empty(0, object)
    whole, start, stop = Window(0, 0, *dark.shape[::-1]), tips[one[order]], tips[other[order]]
    unlit, passable = (
        sample(ground.view(np.uint8), whole, start, stop, 16).mean(axis=1)
        for ground in (dark, dark | marked)
    )
    lit_length = (1 - unlit) * length[order]
    sound = (passable >= 0.7) & (lit_length <= np.minimum(width[one], width[other])[order] + 1)
    taken: set[int] = set()
    links = []
    for pair in np.c_[one, other][order[sound]].tolist():
        if taken.isdisjoint(pair):
            taken.update(pair)
            links.append(shapely.LineString(tips[pair]))
    return np.array(links, object)
