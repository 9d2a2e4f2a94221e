"""`detect`: an image to a probability raster on the same grid."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from concurrent.futures import wait
from contextlib import closing
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from fracture_mapper.detection.blending import Bytes, blended
from fracture_mapper.detection.crews import Crew, Order, cluster_crew, local_crew
from fracture_mapper.detection.enhancement import enhanced, model_steps
from fracture_mapper.detection.imagery import open_imagery
from fracture_mapper.detection.journal import Journal
from fracture_mapper.detection.probability import CERTAIN, NODATA, create_probability
from fracture_mapper.detection.rasters import own_tags
from fracture_mapper.detection.tasks import Reader, Tile, in_order, unpacked
from fracture_mapper.detection.tiling import Axis, windows
from fracture_mapper.errors import InputError
from fracture_mapper.job import Job, Summary
from fracture_mapper.models.backends import Backend, open_backend
from fracture_mapper.models.file import Model, load_model
from fracture_mapper.outputs.styles import probability_style

_FEWEST_TILES_TO_RESUME = 8
_LABEL = "Detecting fractures"


def detect(
    job: Job,
    image: Path,
    output: Path,
    *,
    model: str,
    device: str,
    tile_size: int | None,
    scheduler: str | None,
) -> Summary:
    segmenter = load_model(model)
    with open_imagery(image) as imagery:
        grid = imagery.grid
        rows, columns = plan_tiles(segmenter, (grid.height, grid.width), tile_size)
        shape = (rows.tile, columns.tile)
        if scheduler:
            name = model if model == segmenter.name else str(segmenter.path.absolute())
            hiring = cluster_crew(scheduler, Order(image, name, segmenter.sha256, device, shape))
        else:
            read = enhanced(imagery.read, grid, model_steps(segmenter))
            hiring = local_crew(read, open_backend(segmenter, device, shape))
        with hiring as crew:
            used = {
                "model": segmenter.name,
                "model_sha256": segmenter.sha256,
                "device": crew.description,
            }
            provenance = used | {
                "image": str(image),
                "threshold": str(segmenter.threshold),
                "tile_size": str(tile_size or segmenter.tile),
                "target": segmenter.card.get("target", "mask"),
            }
            lengthy = len(rows.starts) * len(columns.starts) >= _FEWEST_TILES_TO_RESUME
            journal = Journal(repr((provenance, shape)) if lengthy else None)
            job.at_end(journal.close)
            tags = own_tags(imagery.tags)
            mapped, marked, faint = 0, False, segmenter.threshold * CERTAIN / 2
            with (
                create_probability(job.stage(output), grid, provenance, tags) as raster,
                closing(_tiles(job, crew, windows(rows, columns), journal)) as tiles,
            ):
                for top, strip in blended(rows, columns, tiles):
                    raster.write(strip, 1, window=Window(0, top, grid.width, len(strip)))
                    mapped += int(np.count_nonzero(strip != NODATA))
                    marked = marked or bool((strip[strip != NODATA] > faint).any())
    if not mapped:
        raise InputError(
            f"{image} has no imagery, only nodata or blank collar; check its alpha band and its "
            "nodata value, or run trace if it is a mask."
        )
    if not marked:
        job.warn(
            f"The model sees no fracture at all in {image.name}; before taking the rock as intact, "
            "check that it is a photo and not a surface model, and that fractures show in it."
        )
    job.stage_companion(output.with_suffix(".qml"), probability_style())
    return {**used, "megapixels": mapped / 1e6, "tiles_resumed": journal.reused or None}


def plan_tiles(model: Model, shape: tuple[int, int], tile_size: int | None) -> tuple[Axis, Axis]:
    """The tiling of the rows and of the columns."""
    sides = model.fixed_shape or (tile_size or model.tile,) * 2
    rows, columns = (
        Axis.cover(length, side, model.overlap, fixed=model.fixed_shape is not None)
        for length, side in zip(shape, sides, strict=True)
    )
    return rows, columns


def probability_strips(
    read: Reader, rows: Axis, columns: Axis, backend: Backend, job: Job
) -> Iterator[tuple[int, Bytes]]:
    """Detection on pixels from anywhere: each strip's first row and its stored values."""
    with local_crew(read, backend) as crew:
        yield from blended(rows, columns, _tiles(job, crew, windows(rows, columns), Journal(None)))


def _tiles(job: Job, crew: Crew, places: list[Window], journal: Journal) -> Generator[Bytes]:
    groups = [places[start : start + crew.batch] for start in range(0, len(places), crew.batch)]
    batches = ([Tile(window, journal.known(window)) for window in group] for group in groups)
    for done, future in enumerate(in_order(crew.executor, crew.task, batches, 2 * crew.hands)):
        job.progress(done / len(groups), _LABEL)
        while wait([future], timeout=0.5).not_done:
            job.progress(done / len(groups), _LABEL)  # the listener's chance to cancel
        for window, found in zip(groups[done], future.result(), strict=True):
            yield unpacked(journal.exchange(window, found.digest, found.packed), window)
