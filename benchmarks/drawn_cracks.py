"""How closely `tips` and `segments` measure straight cracks of known ends, by crack width.

These are the 768 cracks on which the defaults were tuned. Every tip is found within 2.9 px, and
each crack gives one segment within 2.7% of its length.
"""

import tempfile
from pathlib import Path

import cv2
import numpy as np
import shapely
from rasterio.features import rasterize

from fracture_mapper import api
from fracture_mapper.io.vectors import read_layer

CELL, ACROSS = 300, 8  # one crack lies in each cell of a square
WIDTHS = (1, 2, 3, 5, 9, 15)


def measure(folder: Path, width: int, round_ends: bool) -> str:
    rng = np.random.default_rng(width)
    centres = (np.indices((ACROSS, ACROSS)).reshape(2, -1).T + 0.5) * CELL
    centres += rng.uniform(-10, 10, centres.shape)
    angles, lengths = rng.uniform(0, np.pi, len(centres)), rng.uniform(80, 240, len(centres))
    halves = np.column_stack([np.cos(angles), np.sin(angles)]) * lengths[:, None] / 2
    ends = np.stack([centres - halves, centres + halves], axis=1)
    cap = "round" if round_ends else "flat"
    slots = shapely.buffer(shapely.linestrings(ends), width / 2, cap_style=cap)
    mask, output = folder / "mask.png", folder / "out.gpkg"
    cv2.imwrite(str(mask), rasterize(slots, (CELL * ACROSS,) * 2, default_value=255, dtype="uint8"))
    api.tips(mask, output, overwrite=True)
    api.segments(mask, output, overwrite=True)
    tips, segments = read_layer(output, "tips"), read_layer(output, "segments")
    true_tips = shapely.points(ends.reshape(-1, 2) * (1, -1))
    (_, nearest), misses = shapely.STRtree(true_tips).query_nearest(
        tips.geometry, return_distance=True
    )
    true_directions = np.degrees(angles[nearest // 2]) + np.where(nearest % 2, 90, 270)
    turns = np.abs((tips["direction_deg"] - true_directions + 180) % 360 - 180)
    crack = shapely.STRtree(shapely.points(centres * (1, -1))).nearest(segments.geometry)
    errors = 100 * np.abs(segments["length_px"] / lengths[crack] - 1)
    return (
        f"| {width} | {cap} | {len(tips)} of {len(true_tips)} | {misses.mean():.1f}, "
        f"{misses.max():.1f} | {turns.mean():.1f}, {turns.max():.1f} | {len(segments)} of "
        f"{len(ends)} | {errors.mean():.1f}, {errors.max():.1f} |"
    )


if __name__ == "__main__":
    print("| Width | Ends | Tips | Place (px) | Direction (°) | Segments | Length (%) |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for width in WIDTHS:
            for round_ends in (False, True):
                print(measure(Path(scratch), width, round_ends), flush=True)
