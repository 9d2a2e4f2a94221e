"""Draws wide joints into the network's marks.

Inside a wide joint the network marks its lips, or nothing, and may take the dark for cover. All
that is wiped, and one line is drawn down the middle. Joints that reach a lip are carried on to that
line. Coarser scales are drawn last and wipe the finer, so no joint is marked twice.
"""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from fracture_mapper.core.arrays import Floats
from fracture_mapper.detection.blending import Bands
from fracture_mapper.detection.side_joints import Stroke, side_joints
from fracture_mapper.detection.wide_joints import FRINGE, WideJoint
from fracture_mapper.io.probability import CERTAIN, NODATA

# In working pixels. The network's own line down a narrower joint is better, and is kept.
_REDRAWN_FROM = 18
_SHIFT = 4  # bits of a pixel, for OpenCV's drawing


def draw_wide_joints(bands: Bands, window: Window, joints: list[WideJoint], wanted: Window) -> None:
    """Change the stored values of a window in place. They are right in its `wanted` part."""
    if not any(joint.reaches(wanted) for joint in joints):
        return
    missing = bands[0] == NODATA
    np.copyto(bands, 0, where=missing)
    marks = bands[0]
    scales = sorted({joint.scale for joint in joints})
    for scale in scales:
        alike = [joint for joint in joints if joint.scale == scale]
        redrawn = [joint for joint in alike if joint.width >= _REDRAWN_FROM]
        for joint in redrawn:
            _wipe(marks, window, joint.outline())
        for joint in alike if len(bands) > 1 else ():
            _wipe(bands[1], window, joint.outline(min(FRINGE, 1.5 * joint.width) * joint.bare))
        # What is drawn outside matters only to a coarser joint that looks at it.
        felt = [joint for joint in alike if scale < scales[-1] or joint.reaches(wanted)]
        strokes = [stroke for joint in felt for stroke in side_joints(marks, window, joint)]
        _draw(marks, window, strokes + [Stroke(joint.middle, CERTAIN) for joint in redrawn])
    np.copyto(bands, NODATA, where=missing)


def _wipe(band: NDArray[np.uint8], window: Window, outline: Floats) -> None:
    """Piece by piece, since the outline crosses itself on the inside of a bend."""
    one, other = _fixed(outline, window)
    pieces = np.stack([one[:-1], one[1:], other[1:], other[:-1]], axis=1)
    corners = pieces >> _SHIFT
    seen = (corners.max(axis=1) >= -1) & (corners.min(axis=1) <= band.shape[::-1])
    for piece in pieces[seen.all(axis=1)]:
        cv2.fillConvexPoly(band, piece, 0, shift=_SHIFT)


def _draw(marks: NDArray[np.uint8], window: Window, strokes: list[Stroke]) -> None:
    """As the network does: about 3.5 px wide, and strongest along the middle."""
    if not strokes:
        return
    ink = np.zeros_like(marks)
    for points, strength in sorted(strokes, key=lambda stroke: stroke.strength):
        cv2.polylines(ink, [_fixed(points, window)], False, strength, 2, cv2.LINE_AA, _SHIFT)
    np.maximum(marks, cv2.GaussianBlur(ink, (3, 3), 0), out=marks)


def _fixed(points: Floats, window: Window) -> NDArray[np.int32]:
    local = points - (window.col_off + 0.5, window.row_off + 0.5)
    return np.asarray(np.round(local * 2**_SHIFT), np.int32)
