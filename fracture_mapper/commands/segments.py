"""`segments`: the tunnel-face paper's description of a mask, in straight lines and components."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.io.probability import CERTAIN, Probability, open_probability
from fracture_mapper.papers.pixel_frame import PixelFrame
from fracture_mapper.papers.segments.components import (
    components_of,
    measured,
    patches_of,
    without_specks,
)
from fracture_mapper.papers.segments.hough import Segment, find_segments
from fracture_mapper.papers.segments.joining import clipped, joined, meeting_at_crossings
from fracture_mapper.papers.segments.layers import segment_layer
from fracture_mapper.results.paper_layers import write_segments

BLOCK, _MARGIN = 1024, 64
_MOST_EDGES = 0.35  # changes between rock and fracture for each pixel; coin tosses have 1


def segments(
    job: Job,
    raster: Path,
    output: Path,
    *,
    bins: str,
    min_length: float,
    length_threshold: float | None,
    pixel_size: float | None,
    surface: str | None,
    tolerance: float,
    threshold: float | None,
) -> Summary:
    pieces: list[Segment] = []
    patches: list[shapely.Polygon] = []
    with open_probability(raster) as probability:
        grid = probability.grid
        scale = PixelFrame.of(job, raster, grid, pixel_size, surface)
        if length_threshold and not scale.frame.scaled:
            raise OptionError(
                f"{raster} has no scale for --length-threshold; give --pixel-size, or use "
                "--min-length, which is in pixels."
            )
        with job.part(0, 0.7):
            for block in job.track(grid.blocks(BLOCK), "Finding straight segments"):
                window = grid.grown(block, _MARGIN)
                mask = _mask(probability, window, threshold or probability.threshold, raster)
                if mask.any():
                    patches += patches_of(mask, window, block)
                    pieces += clipped(find_segments(mask, tolerance), window, block)
        is_marker = probability.provenance.get("target") == "centreline"
    whole = [line for line in joined(pieces, tolerance) if line.length >= min_length - tolerance]
    lines = sorted(meeting_at_crossings(whole, tolerance), key=lambda line: -line.length)
    ranges = [f"{low}-{low + int(bins)}" for low in range(0, 180, int(bins))]
    straight = segment_layer([line for line in lines if line.length >= min_length], scale, ranges)
    with job.part(0.7, 0.95):
        shortest = max(min_length * scale.pixel, length_threshold or 0)
        components = measured(job, components_of(patches), scale, shortest, not is_marker)
    if is_marker:
        job.warn(
            "The model marks centrelines at a fixed width, so the components' widths are NULL; "
            "analyse measures aperture on the image."
        )
    with job.part(0.95, 1):
        write_segments(job, output, straight, components, ranges)
    return {
        "segment_count": len(straight),
        "component_count": len(components),
        "groups": {text: int((straight["range_deg"] == text).sum()) for text in ranges},
    }


def _mask(probability: Probability, window: Window, level: float, path: Path) -> NDArray[np.uint8]:
    mask = (probability.read_bytes(window)[0] >= level * CERTAIN).view(np.uint8)
    edges = sum(np.count_nonzero(np.diff(mask, axis=axis)) for axis in (0, 1))
    if edges > _MOST_EDGES * max(mask.size, (2 * _MARGIN) ** 2):
        raise InputError(
            f"{path} is noise rather than fractures from row {window.row_off}, column "
            f"{window.col_off}; give a mask or a probability raster in which rock is 0."
        )
    # A pinhole would split a fracture's profile in two.
    return without_specks(1 - without_specks(1 - mask, 4), 8) if edges else mask
