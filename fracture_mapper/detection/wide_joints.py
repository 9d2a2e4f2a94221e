"""Open joints too wide for the network, found by running it again on the image reduced.

Reduced, a shadow, a dyke or a stain can look like a joint too. So a line counts only where the
image shows a long, dark gap with lit rock at both lips.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window
from scipy.spatial import KDTree

from fracture_mapper.core.arrays import Flags, Floats
from fracture_mapper.detection.blending import Bands, blended
from fracture_mapper.detection.gap_lines import gap_lines
from fracture_mapper.detection.gap_shaping import centred, mask_at, normals, per_line, prolonged
from fracture_mapper.detection.gaps import DARK, REACH, Gaps, measure_gaps
from fracture_mapper.detection.network_input import filled, padded
from fracture_mapper.detection.overview import REDUCTION, Piece, reduced
from fracture_mapper.detection.tiling import Axis, windows
from fracture_mapper.geometry.polylines import Polylines
from fracture_mapper.geometry.vectors import norm
from fracture_mapper.io.imagery import Pixels
from fracture_mapper.models.backends import Backend


@dataclass(frozen=True)
class _Scale:
    """In working pixels. The network follows joints up to about 30 of its own pixels wide."""

    pixel: int
    narrowest: float  # a joint is followed down to this width, where the finer scale takes over
    wide: float  # and is kept if a quarter of it is this wide


_FINER, _COARSER = _Scale(REDUCTION, 8, 11), _Scale(REDUCTION**2, 40, 100)
_FOLLOWED = 0.7
_MARKED = 0.3  # probability
# In working pixels from a wall: where the lip's own marks lie, and how far the network may take
# the rock beside a black joint for cover.
_LIP, FRINGE = 5.0, 72.0
_OVERLAP = 48  # px, between the network's tiles
# These were set on sunlit granite. A joint's walls run side by side, and a shadow's do not. So the
# more uneven a gap is (its upper quartile of width over its median), the darker its floor must be
# (as a share of the rock's brightness).
_OPEN = (1.1, 1.3, 1.6, 1.8), (0.35, 0.21, 0.18, 0.0)
_LEAST_GAP_SHARE = 0.6
_LEAST_LENGTH = 7.0  # widths. The shadows of boulders and bushes are shorter.


@dataclass(frozen=True)
class WideJoint:
    """In the working grid's pixels."""

    middle: Floats  # points
    normal: Floats  # at each
    walls: Floats  # the distances from each point to the lips, against the normal and along it
    bare: Flags  # whether the coarser scale sees rock beyond each lip
    width: float  # that a quarter of it reaches
    scale: int  # the pixel that it was found at

    @cached_property
    def bounds(self) -> list[float]:
        points = self.outline(FRINGE).reshape(-1, 2)
        return [*points.min(axis=0).tolist(), *points.max(axis=0).tolist()]

    def reaches(self, window: Window) -> bool:
        left, top, right, bottom = self.bounds
        return bool(
            left - window.width < window.col_off < right
            and top - window.height < window.row_off < bottom
        )

    def outline(self, farther: Floats | float = 0.0) -> Floats:
        """Points just outside the lips: the two sides, by points, by x and y."""
        distances = (self.walls + farther + _LIP + self.scale / 4).T * [[-1], [1]]
        return np.asarray(self.middle + self.normal * distances[..., None])

    def part(self, run: slice, origin: Floats) -> WideJoint:
        """Some of its points, moved by an origin."""
        arrays = self.middle[run] + origin, self.normal[run], self.walls[run], self.bare[run]
        return WideJoint(*arrays, self.width, self.scale)


def find_wide_joints(block: Piece, own: Window, backend: Backend) -> list[WideJoint]:
    """The joints in a block of the overview, cut a little past the window that it decides."""
    joints = _joints(block.pixels, _FINER, backend)
    if min(block.pixels.valid.shape) >= 4 * REDUCTION:
        coarser = _joints(reduced(block.pixels), _COARSER, backend)
        joints += [joint for joint in coarser if not _is_followed(joint, joints)]
    origin = np.array([block.window.col_off, block.window.row_off]) * REDUCTION
    own_box, box = (np.array(each.toranges())[::-1].T for each in (own, block.window))
    # At the image's edge nothing is cut, so that a slanting joint is wiped to its corners.
    low, high = np.where(own_box == box, [[-np.inf], [np.inf]], own_box * REDUCTION - origin)
    parts = []
    for joint in joints:
        inside = ((joint.middle >= low) & (joint.middle <= high)).all(axis=1)
        inside = np.convolve(inside, (1, 1, 1))[1:-1] > 0
        runs = np.flatnonzero(np.diff(np.r_[0, inside, 0])).reshape(-1, 2)
        parts += [joint.part(slice(*run), origin) for run in runs]
    return parts


def _is_followed(joint: WideJoint, finer: list[WideJoint]) -> bool:
    """Whether one line of the finer scale, which is truer, has most of its wide part already."""
    widths = joint.walls.sum(axis=1)
    wide = widths >= np.median(widths)
    return any(
        np.mean(KDTree(rival.middle).query(joint.middle[wide])[0] < widths[wide] / 2) >= _FOLLOWED
        for rival in finer
        if rival.width > joint.width / 2
    )


def _joints(pixels: Pixels, scale: _Scale, backend: Backend) -> list[WideJoint]:
    if not pixels.valid.any():
        return []
    rgb = filled(pixels)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    around = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((REACH * 3 // 2 + 1,) * 2, np.uint8))
    dark = (grey < cv2.convertScaleAbs(around, alpha=DARK)) & pixels.valid
    side = int(0.75 * scale.wide / scale.pixel)
    broad = cv2.erode(dark.view(np.uint8), np.ones((side, side), np.uint8)) > 0
    if not broad.any():
        return []
    brightness = np.where(pixels.valid, grey, np.float32(np.nan))
    maps = _maps(rgb, broad, backend)
    lines = gap_lines(brightness, maps[0] > _MARKED * 255, dark, scale.narrowest / scale.pixel)
    if not (lines and (lines := centred(lines, brightness))):
        return []
    lines = prolonged(lines, dark, pixels.valid)
    normal = normals(lines)
    gaps = measure_gaps(brightness, lines.points[:, :2], normal)
    width = per_line(lines, gaps, gaps.width, 0.75)
    kept = (width * scale.pixel >= scale.wide) & _are_open_joints(lines, gaps, pixels.valid)
    # At a junction the profile runs off down the other joint.
    sound = gaps.found & (gaps.walls.max(axis=1) <= width[lines.owner])
    lit = mask_at(pixels.valid & ~dark, lines.points[:, :2]) & ~sound
    rock = (maps[1] < 128) & ~dark
    joints = []
    for line in np.flatnonzero(kept):
        run = np.arange(lines.first[line], lines.last[line] + 1)
        if (known := run[sound[run]]).size:
            walls = np.column_stack([np.interp(run, known, side) for side in gaps.walls[known].T])
            walls[lit[run]] = 0  # a bridge of rock keeps its own marks
            middle, beyond = lines.points[run, :2], (walls + FRINGE / 2 / scale.pixel) * (-1, 1)
            beside = middle[:, None] + normal[run, None] * beyond[..., None]
            bare = mask_at(rock, beside)
            size = scale.pixel
            joints.append(
                WideJoint(middle * size, normal[run], walls * size, bare, width[line] * size, size)
            )
    return joints


def _are_open_joints(lines: Polylines, gaps: Gaps, valid: Flags) -> Flags:
    usual, wide = (per_line(lines, gaps, gaps.width, share) for share in (0.5, 0.75))
    ends = lines.points[np.c_[lines.first, lines.last], :2]
    # A joint that leaves the image is longer than it looks.
    length = norm(ends[:, 1] - ends[:, 0]) + 1.5 * wide * (~mask_at(valid, ends)).sum(axis=1)
    seen = np.bincount(lines.owner, mask_at(valid, lines.points[:, :2]))
    return np.asarray(
        (np.bincount(lines.owner, gaps.found) >= _LEAST_GAP_SHARE * seen)
        & (length >= _LEAST_LENGTH * wide)
        & (per_line(lines, gaps, gaps.brightness, 0.5) <= np.interp(wide / usual, *_OPEN))
    )


def _maps(rgb: NDArray[np.uint8], wanted: Flags, backend: Backend) -> Bands:
    """Fractures and cover from 0 to 255. A tile with no wanted pixel is taken as cover."""
    rows, columns = (
        Axis.cover(length, side, _OVERLAP, fixed=True)
        for length, side in zip(wanted.shape, backend.shape, strict=True)
    )
    places, shape = windows(rows, columns), (2, rows.size, columns.size)
    tiles = {(each.row_off, each.col_off): np.zeros(shape, np.uint8) for each in places}
    for bands in tiles.values():
        bands[1] = 255

    def answer(batch: list[Window]) -> None:
        answers = backend.predict([padded(rgb[each.toslices()], backend.shape) for each in batch])
        for each, maps in zip(batch, answers, strict=True):
            maps = maps[:, : rows.size, : columns.size]
            tiles[each.row_off, each.col_off][: len(maps)] = maps.clip(0, 1) * 255

    asked, size = [each for each in places if wanted[each.toslices()].any()], backend.batch
    with ThreadPoolExecutor(backend.lanes) as threads:  # the last block has the machine to itself
        list(threads.map(answer, (asked[at : at + size] for at in range(0, len(asked), size))))
    return blended(rows, columns, tiles, Window(0, 0, columns.length, rows.length))
