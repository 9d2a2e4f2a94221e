"""`detect`: an image to a probability raster on the same grid."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from rasterio.windows import Window

from fracture_mapper.detection.blending import probability_strips
from fracture_mapper.detection.imagery import open_imagery
from fracture_mapper.detection.probability import NODATA, create_probability
from fracture_mapper.detection.tiling import Axis
from fracture_mapper.errors import InputError
from fracture_mapper.job import Job, Summary
from fracture_mapper.models.backends import open_backend
from fracture_mapper.models.file import Model, load_model
from fracture_mapper.outputs.styles import probability_style

_OWN_TAGS = "FRACTURE_MAPPER_"


def detect(
    job: Job, image: Path, output: Path, *, model: str, device: str, tile_size: int | None
) -> Summary:
    segmenter = load_model(model)
    with open_imagery(image) as imagery:
        grid = imagery.grid
        rows, columns = plan_tiles(segmenter, (grid.height, grid.width), tile_size)
        backend = open_backend(segmenter, device, (rows.tile, columns.tile))
        used = {
            "model": segmenter.name,
            "model_sha256": segmenter.sha256,
            "device": backend.description,
        }
        provenance = used | {
            "image": str(image),
            "threshold": str(segmenter.threshold),
            "tile_size": str(tile_size or segmenter.tile),
        }
        tags = {key: text for key, text in imagery.tags.items() if key.startswith(_OWN_TAGS)}
        mapped = 0
        with create_probability(job.stage(output), grid, provenance, tags) as raster:
            for top, strip in probability_strips(imagery.read, rows, columns, backend, job):
                raster.write(strip, 1, window=Window(0, top, grid.width, len(strip)))
                mapped += int(np.count_nonzero(strip != NODATA))
    if not mapped:
        raise InputError(
            f"{image} has no imagery, only nodata or blank collar; check its alpha band and its "
            "nodata value."
        )
    job.stage_companion(output.with_suffix(".qml"), probability_style())
    return {**used, "megapixels": mapped / 1e6}


def plan_tiles(model: Model, shape: tuple[int, int], tile_size: int | None) -> tuple[Axis, Axis]:
    """The tiling of the rows and of the columns."""
    sides = model.fixed_shape or (tile_size or model.tile,) * 2
    rows, columns = (
        Axis.cover(length, side, model.overlap, fixed=model.fixed_shape is not None)
        for length, side in zip(shape, sides, strict=True)
    )
    return rows, columns
