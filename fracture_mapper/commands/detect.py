"""`detect`: an image to a probability raster on the same grid."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from fracture_mapper.commands.cluster import RemoteJob, cluster_workers
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.core.threads import in_order
from fracture_mapper.detection.blending import Bands
from fracture_mapper.detection.blocks import probability_blocks
from fracture_mapper.detection.detector import Detector
from fracture_mapper.detection.plan import plan_detection
from fracture_mapper.detection.workers import local_workers
from fracture_mapper.io.face_tags import passed_on
from fracture_mapper.io.fingerprints import fingerprint
from fracture_mapper.io.imagery import open_imagery
from fracture_mapper.io.journal import Journal
from fracture_mapper.io.places import remember
from fracture_mapper.io.probability import CERTAIN, NODATA, add_provenance, create_probability
from fracture_mapper.models.file import load_model
from fracture_mapper.results.styles import probability_style

_FEWEST_TILES_TO_RESUME = 8
_SOME_ROCK = 0.02  # of the imagery; with less, the want of fractures is no news


def detect(
    job: Job,
    image: Path,
    output: Path,
    *,
    model: str,
    cover: str,
    device: str,
    tile_size: int | None,
    scheduler: str | None,
) -> Summary:
    segmenter = load_model(model)
    with open_imagery(image) as imagery:
        with job.part(0, 0.02):
            plan = plan_detection(
                imagery, segmenter, job, cover=cover == "auto", tile_size=tile_size
            )
        if scheduler:
            name = model if model == segmenter.name else str(segmenter.path.absolute())
            remote = RemoteJob(image, name, segmenter.sha256, device, plan)
            starting = cluster_workers(scheduler, remote)
        else:
            with ThreadPoolExecutor(1) as aside:
                compiling = aside.submit(Detector, imagery, segmenter, device, plan)
                job.once(fingerprint, image)  # meanwhile
            starting = local_workers(compiling.result())
        with starting as workers, job.part(0.02, 1):
            used = {
                "model": segmenter.name,
                "model_sha256": segmenter.sha256,
                "device": workers.device().description,
            }
            provenance = used | {
                "threshold": str(segmenter.threshold),
                "tile_size": str(tile_size or segmenter.tile),
                "target": segmenter.target,
                "cover": "auto" if plan.cover else "none",
                "working_pixel": str(plan.working_pixel),
            }
            if imagery.grid.orientation != 1:
                provenance["exif_orientation"] = str(imagery.grid.orientation)
            lengthy = plan.tile_count >= _FEWEST_TILES_TO_RESUME
            # Tiles are checked one by one, so an image that changed in part still resumes.
            journal = Journal(repr((provenance, image, plan)) if lengthy else None)
            provenance["image_fingerprint"] = job.once(fingerprint, image)
            provenance["image"] = remember(provenance["image_fingerprint"], image, output.parent)
            job.at_end(journal.close)
            tags = passed_on(imagery.tags, image, output)
            with (
                create_probability(
                    job.stage(output), imagery.grid, provenance, tags, cover=plan.cover
                ) as raster,
                closing(probability_blocks(imagery, plan, workers, journal, job)) as blocks,
            ):
                tally = _write(raster, blocks, segmenter.threshold)
                ended_on = workers.device()
                used["device"] = ended_on.description
                add_provenance(raster, device=ended_on.description)
                for change in ended_on.changes:
                    job.warn(change)
                if warning := tally.warning(image):
                    job.warn(warning)
                    add_provenance(raster, warnings=json.dumps([warning]))
    job.stage_companion(output.with_suffix(".qml"), probability_style())
    return {
        **used,
        "megapixels": tally.mapped / 1e6,
        "working_pixel": plan.working_pixel,
        "tiles_resumed": journal.reused or None,
    }


def _write(
    raster: DatasetWriter, blocks: Iterable[tuple[Window, Bands]], threshold: float
) -> _Tally:
    """On a thread of its own, so that this one is free to keep the network busy."""
    tally = _Tally(threshold)

    def store(window: Window, bands: Bands) -> None:
        raster.write(bands, window=window)
        tally.add(bands)

    with ThreadPoolExecutor(1, "writer") as writer:
        deque(in_order((writer.submit(store, *block) for block in blocks), 2), 0)
    return tally


@dataclass
class _Tally:
    threshold: float
    mapped: int = 0  # pixels
    rock: int = 0
    marked: bool = False  # whether there is even a faint sign of a fracture

    def add(self, bands: Bands) -> None:
        valid = bands[0] != NODATA
        self.mapped += int(np.count_nonzero(valid))
        self.rock += int(np.count_nonzero(bands[1] <= CERTAIN // 2 if len(bands) > 1 else valid))
        self.marked = self.marked or bool((bands[0][valid] > self.threshold * CERTAIN / 2).any())

    def warning(self, image: Path) -> str | None:
        if not self.mapped:
            raise InputError(
                f"{image} has no imagery, only nodata or blank collar; check its alpha band and "
                "its nodata value, or run trace if it is a mask."
            )
        if self.marked or self.rock < _SOME_ROCK * self.mapped:
            return None
        return (
            f"The model sees no fracture at all in {image.name}; before taking the rock as intact, "
            "check that it is a photo and not a surface model, and that fractures show in it."
        )
