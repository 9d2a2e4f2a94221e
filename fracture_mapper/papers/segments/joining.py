"""Makes one set of segments from those of many blocks: joined in line, and met at junctions."""

from __future__ import annotations

import numpy as np
import shapely
from rasterio.windows import Window
from scipy.cluster.hierarchy import DisjointSet

from fracture_mapper.core.arrays import Floats
from fracture_mapper.papers.segments.hough import Segment

_OVERLAP_PX = 2  # a fracture along a border must be in one block or both, never in neither
_NEAR_PX = 3
_LEAST_SINE = 0.1


def clipped(found: list[Segment], window: Window, block: Window) -> list[Segment]:
    """A window's segments in the raster's coordinates, cut to the block that it was read for."""
    (top, bottom), (left, right) = block.toranges()
    box = shapely.box(left, top, right, bottom).buffer(_OVERLAP_PX, join_style="mitre")
    corner = (window.col_off, window.row_off)
    parts = ((shapely.LineString(line.ends + corner) & box, line.width) for line in found)
    return [Segment(shapely.get_coordinates(p), width) for p, width in parts if p.length > 1]


def joined(pieces: list[Segment], tolerance: float) -> list[Segment]:
    """Pieces that touch and lie on one line, refitted as one."""
    groups, shapes = DisjointSet(range(len(pieces))), _shapes(pieces)
    pairs = shapely.STRtree(shapes).query(shapes, "dwithin", _NEAR_PX).T.tolist()
    for pair in sorted(pairs, key=lambda pair: -min(pieces[index].length for index in pair)):
        if not groups.connected(*pair):
            both = [pieces[index] for index in sorted(set.union(*map(groups.subset, pair)))]
            line = _through(both)
            offsets = (np.concatenate([piece.ends for piece in both]) - line.ends[0]) @ line.across
            if np.abs(offsets).max() <= 0.6 * tolerance:
                groups.merge(*pair)
    return [_through([pieces[index] for index in sorted(group)]) for group in groups.subsets()]


def _through(pieces: list[Segment]) -> Segment:
    """The least-squares line through every point of some pieces."""
    if len(pieces) == 1:
        return pieces[0]
    lengths = np.array([piece.length for piece in pieces])
    # These two points have the mean and the spread of a whole piece.
    shares = 0.5 + np.array([-1, 1]) / 12**0.5
    points = np.concatenate([piece.at(shares * piece.length) for piece in pieces])
    centre, along = principal_axis(points, np.repeat(lengths, 2))
    distances = (np.concatenate([piece.ends for piece in pieces]) - centre) @ along
    width = float(np.average([piece.width for piece in pieces], weights=lengths))
    return Segment(centre + np.outer([distances.min(), distances.max()], along), width)


def principal_axis(points: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """A point on the line of least squared distances, and its direction."""
    spread = np.cov(points.T, aweights=weights, ddof=0)
    return np.average(points, axis=0, weights=weights), np.linalg.eigh(spread)[1][:, 1]


def meeting_at_crossings(lines: list[Segment], tolerance: float) -> list[Segment]:
    """Each end that lies in another segment's fracture, moved to where their lines cross."""
    if not lines:
        return []
    ends = np.concatenate([line.ends for line in lines])
    widest = max(line.width for line in lines)
    near = shapely.STRtree(_shapes(lines)).query(
        shapely.points(ends), "dwithin", widest / 2 + tolerance + _NEAR_PX
    )
    moves = np.full(len(ends), np.inf)
    for end, other in near.T.tolist():
        line, host = lines[end // 2], lines[other]
        sine, offset = line.along @ host.across, (host.ends[0] - ends[end]) @ host.across
        band = max(line.width, host.width) / 2 + tolerance + _NEAR_PX
        if abs(sine) < _LEAST_SINE or abs(offset) > band:
            continue
        move = offset / sine
        on_host = (ends[end] + move * line.along - host.ends[0]) @ host.along
        slack = band / abs(sine)
        if -slack <= on_host <= host.length + slack and abs(move) < min(
            abs(moves[end]), line.length / 3
        ):
            moves[end] = move
    moves[np.isinf(moves)] = 0
    return [
        Segment(line.ends + np.outer(move, line.along), line.width)
        for line, move in zip(lines, moves.reshape(-1, 2), strict=True)
    ]


def _shapes(lines: list[Segment]) -> Floats:
    return np.asarray(shapely.linestrings(np.reshape([line.ends for line in lines], (-1, 2, 2))))
