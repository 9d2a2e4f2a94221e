"""`trace`: whole traces and the mapped area, from a probability raster or a mask."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import shapely

from fracture_mapper.commands.tracing import trace_with_trials
from fracture_mapper.core.errors import OptionError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.geometry.crs import as_crs
from fracture_mapper.geometry.frame import Frame
from fracture_mapper.geometry.grid import Grid
from fracture_mapper.geometry.shapes import transformed
from fracture_mapper.io.probability import open_probability
from fracture_mapper.io.rasters import own_tags
from fracture_mapper.results.result import write_traced


def trace(
    job: Job,
    raster: Path,
    output: Path,
    *,
    sensitivity: float,
    min_length: float,
    min_length_m: float | None,
) -> Summary:
    with open_probability(raster) as probability, job.part(0.0, 0.9):
        grid = probability.grid
        frame = Frame.of(raster, as_crs(grid.crs), grid.outline)
        if min_length_m is not None:
            min_length = length_in_pixels(min_length_m, raster, grid, frame)
        found, trials = trace_with_trials(job, raster, probability, sensitivity, min_length)
    if not (found.broken_zones.is_empty or "model" in probability.provenance):
        job.warn(
            "Some marked patches are too wide or too tangled to trace, and were taken for broken "
            "rock; look at the mask or probability raster, in which rock must be 0."
        )
    settings = {
        **probability.provenance,
        "sensitivity": sensitivity,
        "min_length": min_length,
        "trials": trials,
        "tags": own_tags(probability.tags),
    }
    if grid.orientation != 1:  # a mask painted over a portrait photo keeps the photo's tag
        settings["exif_orientation"] = str(grid.orientation)
    lines, pixels, cover, broken = (
        transformed(shapes, grid.to_map)
        for shapes in (found.lines, found.footprint, found.cover, found.broken_zones)
    )
    confidence = found.confidence
    del found  # a second copy of every line
    if min_length_m:  # pixels need not be square, so their number was only a first sieve
        settings["min_length_m"] = min_length_m
        kept = shapely.length(frame.to_ground(lines)) >= min_length_m
        lines, confidence = lines[kept], confidence[kept]
    with job.part(0.9, 1.0):
        write_traced(
            job,
            output,
            lines,
            confidence,
            pixels,
            grid,
            settings,
            cover,
            broken,
            raster.parent,
        )
    return {"trace_count": len(lines)}


def length_in_pixels(metres: float, path: Path, grid: Grid, frame: Frame) -> float:
    """The fewest pixels of a raster that a line of this length can span."""
    if not frame.scaled:
        raise OptionError(
            f"{path} has no scale, which --min-length-m needs; give --min-length in pixels, or "
            "run map with --pixel-size."
        )
    corner = frame.points_to_ground(grid.to_map(np.array([[0.0, 0], [1, 0], [0, 1]])))
    return metres / float(np.linalg.norm(corner[1:] - corner[0], 2))
