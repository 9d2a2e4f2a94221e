"""`map`: the stages chained, with no logic of its own."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from fracture_mapper.commands.cached_probability import keep_probability
from fracture_mapper.commands.runner import call
from fracture_mapper.commands.site import Options, check_options
from fracture_mapper.commands.trace import length_in_pixels
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.io.rasters import read_grid
from fracture_mapper.operations import OPERATIONS


def map_image(
    job: Job,
    image: Path,
    output: Path,
    *,
    probability: Path | None,
    report: Path | None,
    **options: Any,
) -> Summary:
    frame = check_options(job, image, Options.of(options))  # now, and not after an hour's detection
    if (metres := options["min_length_m"]) is not None:
        options["min_length"] = length_in_pixels(metres, image, read_grid(image), frame)
        if frame.metres_per_unit:  # a scale that `trace` knows nothing of
            options["min_length_m"] = None
    raster = probability or job.scratch(output) / "intermediate-probability.tif"
    lines = job.scratch(output) / "intermediate-traces.gpkg"
    with job.part(0.0, 0.7):
        detected = call(OPERATIONS["detect"], job, {**options, "image": image, "output": raster})
        keep_probability(image, job.path_to_read(raster), options["model"])  # for the workbench
    with job.part(0.7, 0.85):
        call(
            OPERATIONS["trace"],
            job,
            {**options, "raster": job.path_to_read(raster), "output": lines},
        )
    with job.part(0.85, 0.95 if report else 1.0):
        values = {**options, "lines": lines, "image": image, "output": output}
        analysed = call(OPERATIONS["analyse"], job, values)
    if report:
        with job.part(0.95, 1.0):
            call(OPERATIONS["report"], job, {"result": output, "output": report})
    return {**detected, **analysed}
