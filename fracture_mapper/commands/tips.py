"""`tips`: the free ends of the cracks in one raster, or in each frame of a sequence."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from fracture_mapper.core.errors import InputError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.core.layers import plain
from fracture_mapper.geometry.grid import Grid
from fracture_mapper.io.probability import open_probability
from fracture_mapper.io.rasters import read_grid
from fracture_mapper.papers.pixel_frame import PixelFrame
from fracture_mapper.papers.tips.finding import find_cracks
from fracture_mapper.papers.tips.layers import path_layer, tip_layer
from fracture_mapper.papers.tips.tracking import Tracker
from fracture_mapper.results.paper_layers import write_tips


def tips(
    job: Job,
    rasters: list[Path],
    output: Path,
    *,
    frame_rate: float | None,
    pixel_size: float | None,
    surface: str | None,
    threshold: float | None,
    min_length: float,
) -> Summary:
    frames = _in_order(job, rasters)
    scale = PixelFrame.of(job, frames[0], _common_grid(frames), pixel_size, surface)
    if len(frames) > 1 and not frame_rate:
        job.warn("There is no frame rate, so times and speeds are NULL; give --frame-rate.")
    tracker = Tracker()
    for index, path in enumerate(frames):
        share = 0.95 / len(frames)
        with job.part(share * index, share * (index + 1)), open_probability(path) as raster:
            level = threshold or raster.threshold
            tracker.add(find_cracks(job, raster, path.name, level, min_length))
    found = tip_layer(tracker.sightings, frames, scale, frame_rate or np.nan)
    with job.part(0.95, 1):
        write_tips(job, output, found, path_layer(tracker.sightings, found, scale))
    return {
        "tip_count": len(found),
        "frames": len(frames),
        "track_count": len(set(found["track_id"])),
        **{
            f"max_{speed}": max((v for v in plain(found[speed]) if v is not None), default=None)
            for speed in ("speed_m_s", "speed_px_s")
        },
    }


def _in_order(job: Job, rasters: list[Path]) -> list[Path]:
    """As given, unless a shell or a dialog has sorted frame 10 before frame 2."""

    def numbered(path: Path) -> list[int | str]:
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]

    def letters_and_digits(path: Path) -> str:  # all that most locales sort by
        return re.sub(r"[\W_]", "", str(path)).lower()

    by_number = sorted(rasters, key=numbered)
    by_text = (sorted(rasters, key=str), sorted(rasters, key=letters_and_digits))
    if rasters == by_number or rasters not in by_text:
        return rasters
    job.warn("The frames were in alphabetical order, and were put in the order of their numbers.")
    return by_number


def _common_grid(frames: list[Path]) -> Grid:
    grids: list[Grid] = []
    for path in frames:
        grids.append(read_grid(path))
        if grids[-1] != grids[0]:
            raise InputError(
                f"{path} has another size or place than {frames[0].name}, so they are not frames "
                "of one sequence; put them on one grid, or run tips on each alone."
            )
    return grids[0]
