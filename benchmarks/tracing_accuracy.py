"""Prints the tables behind the accuracy figures of docs/tracing.md.

    python -m benchmarks.tracing_accuracy [maps] [close] [kl5]

It needs the trace maps, the KL5 orthophoto and the scorer in ../shared.
"""

import importlib.util
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import shapely

from fracture_mapper import api
from tests.drawing import SIDE, draw, joint_set, marks, traced, with_gaps

SHARED = Path(__file__).resolve().parents[2] / "shared"
TOLERANCE_PX, SHORTEST_PX, MARGIN_PX, CROP_PX = 5, 100, 20, 5500
WIDER_PENS = ("3 x 3 square", "OpenCV 3", "5 px")
# The map, its units per pixel, the pen, and whether it has an 8 px gap every 200 px.
CASES = [
    *((name, 0.01, "3 px", gaps) for gaps in (False, True) for name in ("kb11", "kb7")),
    *((name, 0.01, pen, False) for pen in WIDER_PENS for name in ("kb11", "kb7")),
    *(
        (name, pixel, "3 px", gaps)
        for name, pixel in (("pontrelli", 0.01), ("hastholmen", 3.0))
        for gaps in (False, True)
    ),
]

spec = importlib.util.spec_from_file_location("scorer", SHARED / "tools/score_traces.py")
scorer = importlib.util.module_from_spec(spec)
spec.loader.exec_module(scorer)


def reference(name, pixel):
    """A map's lines in pixels. Of a large map, a square up and left from its middle."""
    lines = np.array(scorer.read_lines(SHARED / f"data/trace_maps/{name}.gpkg"))
    left, bottom, right, top = shapely.total_bounds(lines)
    if right - left > 2 * CROP_PX * pixel:
        left, top = (left + right) / 2 - CROP_PX * pixel, (bottom + top) / 2 + CROP_PX * pixel
        box = left, top - CROP_PX * pixel, left + CROP_PX * pixel, top
        lines = shapely.get_parts(shapely.clip_by_rect(lines, *box))
    return shapely.transform(lines, lambda xy: (xy - (left, top)) / (pixel, -pixel) + MARGIN_PX)


def drawn(lines, pen, shape):
    if pen == "3 x 3 square":
        hairlines = scorer.rasterize(list(lines), shape, default_value=255, dtype="uint8")
        return cv2.dilate(hairlines, np.ones((3, 3), np.uint8))
    if pen == "OpenCV 3":
        vertices = [np.int32(shapely.get_coordinates(line)) for line in lines]
        return cv2.polylines(np.zeros(shape, np.uint8), vertices, False, 255, 3)
    return draw(lines, int(pen.split()[0]), shape)


def orientation_error(found, wanted):
    """The median angle between each long line's chord and that of the trace at its middle."""
    wanted = wanted[shapely.length(wanted) >= SHORTEST_PX]
    middles = shapely.line_interpolate_point(wanted, 0.5, normalized=True)
    angles = []
    for lines in (wanted, found[shapely.STRtree(found).nearest(middles)]):
        first, last = (shapely.get_coordinates(shapely.get_point(lines, end)) for end in (0, -1))
        angles.append(np.degrees(np.arctan2(*(last - first).T)))
    return np.median(np.abs((angles[0] - angles[1] + 90) % 180 - 90))


def maps(folder):
    print("| Map | Pen | Gaps | Whole | Total length | Orientation error |\n" + "|---" * 6 + "|")
    for name, pixel, pen, gaps in CASES:
        wanted = reference(name, pixel)
        shape = tuple(shapely.total_bounds(wanted)[[3, 2]].astype(int) + MARGIN_PX)
        found = traced(drawn(with_gaps(wanted, 8, 200) if gaps else wanted, pen, shape))
        whole = scorer.whole_share(found, wanted, TOLERANCE_PX, SHORTEST_PX)
        length = shapely.length(found).sum() / shapely.length(wanted).sum() - 1
        print(
            f"| {name} | {pen} | {'yes' if gaps else 'no'} | {whole:.3f} | {length:+.1%} "
            f"| {orientation_error(found, wanted):.2f}° |"
        )


def close(folder):
    print("| Sets | Apart (px) | Whole | Total length |\n" + "|---" * 4 + "|")
    inner = shapely.box(MARGIN_PX, MARGIN_PX, SIDE - MARGIN_PX, SIDE - MARGIN_PX)
    for name, turns in (
        ("one", [0]),
        ("two at 90°", [0, 90]),
        ("two at 60°", [0, 60]),
        ("two at 30°", [0, 30]),
    ):
        for spacing in (8, 10):
            wholes, lengths = [], []
            for angle in range(0, 90, 17):
                joints = np.concatenate([joint_set(angle + turn, spacing) for turn in turns])
                found, wanted = (
                    shapely.get_parts(shapely.clip_by_rect(lines, *inner.bounds))
                    for lines in (traced(marks(joints)), joints)
                )
                wholes.append(scorer.whole_share(found, wanted, 3, SHORTEST_PX))
                lengths.append(shapely.length(found).sum() / shapely.length(wanted).sum() - 1)
            print(f"| {name} | {spacing} | {np.mean(wholes):.2f} | {np.mean(lengths):+.1%} |")


def kl5(folder):
    scene = SHARED / "data/validation/kl5"
    api.map(scene / "ortho.tif", folder / "kl5.gpkg")
    scorer.main("whole", folder / "kl5.gpkg", scene / "reference.gpkg", "0.06")
    scorer.main("found", folder / "kl5.gpkg", scene / "ortho.tif", scene / "label.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for table in (maps, close, kl5):
            if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
                table(Path(scratch))
