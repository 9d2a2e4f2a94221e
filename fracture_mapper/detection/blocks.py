"""An image's way through the network, to blocks of probability on the image's own grid.

    tiles -> network -> blended blocks -> wide joints drawn in -> enlarged to the image's grid
         \\-> overview -> network at coarser scales -> wide joints -/

It all streams from the top down. Tiles wait, compressed, until the wide joints over them are known.
The calling thread only hands out the work, so that it does not hold a GPU back.
"""

from __future__ import annotations

import os
from collections.abc import Generator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from itertools import product

import cv2
import numpy as np
from rasterio.windows import Window

from fracture_mapper.core.progress import Progress
from fracture_mapper.core.threads import in_order
from fracture_mapper.detection.answers import Answers
from fracture_mapper.detection.blending import Bands, Corner, blended
from fracture_mapper.detection.detector import unpacked
from fracture_mapper.detection.plan import Plan
from fracture_mapper.detection.side_joints import REACH
from fracture_mapper.detection.wide_marks import draw_wide_joints
from fracture_mapper.detection.workers import Workers
from fracture_mapper.geometry.grid import slices_within
from fracture_mapper.geometry.resampling import Resampling
from fracture_mapper.io.imagery import Imagery
from fracture_mapper.io.journal import Journal
from fracture_mapper.io.probability import CERTAIN, NODATA

# In px of the image: a multiple of a GeoTIFF's own blocks. A wide joint is worked out afresh in
# each block that it reaches, so they are large.
_BLOCK = 2048
_WRITING_SHARE = 0.15  # of the time, which comes after the network


def probability_blocks(
    imagery: Imagery, plan: Plan, workers: Workers, journal: Journal, progress: Progress
) -> Generator[tuple[Window, Bands]]:
    """Windows that cover the image once, each with its stored values."""
    blocks, written = imagery.grid.blocks(_BLOCK), 0

    def report() -> None:
        shares = answers.count / plan.tile_count, written / len(blocks)
        done = (1 - _WRITING_SHARE) * shares[0] + _WRITING_SHARE * shares[1]
        progress.progress(done, "Detecting fractures")

    count = min(workers.count, os.cpu_count() or 1)
    with (
        closing(Answers(plan, workers, journal, report)) as answers,
        ThreadPoolExecutor(count, "blocks") as threads,
    ):
        start = _Blocks(imagery, plan, answers, threads).start
        tasks = (start(block, index / len(blocks)) for index, block in enumerate(blocks))
        for block, bands in zip(blocks, in_order(tasks, 2 * count, report), strict=True):
            yield block, bands
            written += 1
        report()


class _Blocks:
    def __init__(self, imagery: Imagery, plan: Plan, answers: Answers, threads: Executor) -> None:
        self._imagery, self._plan, self._answers, self._threads = imagery, plan, answers, threads
        self._working = imagery.grid.reduced(plan.working_pixel)
        self._tiles: dict[Corner, bytes] = {}  # kept packed, since they span the image's width

    def start(self, block: Window, share: float) -> Future[Bands]:
        """Blocks must come row by row. `share` is how many of them came before this one."""
        plan, imagery = self._plan, self._imagery
        resampling = Resampling(self._working, imagery.grid, block)
        wanted = block if plan.working_pixel == 1 else resampling.source
        around = self._working.grown(wanted, REACH)
        self._forget_above(around.row_off)
        self._answers.keep_ahead(share)
        joints = self._answers.wide_joints_near(around)
        around = around if any(joint.reaches(wanted) for joint in joints) else wanted
        packed, shape = self._tiles_under(around), (plan.rows.size, plan.columns.size)

        def finish() -> Bands:
            tiles = {corner: unpacked(tile, *shape) for corner, tile in packed.items()}
            bands = blended(plan.rows, plan.columns, tiles, around)
            draw_wide_joints(bands, around, joints, wanted)
            bands = np.ascontiguousarray(bands[:, *slices_within(wanted, around)])
            if plan.working_pixel > 1:
                bands = _enlarged(bands, resampling)
                np.copyto(bands, NODATA, where=~imagery.valid(block))
            return bands

        return self._threads.submit(finish)

    def _tiles_under(self, window: Window) -> dict[Corner, bytes]:
        rows, columns, (down, across) = self._plan.rows, self._plan.columns, window.toranges()
        corners = list(product(rows.starts_under(*down), columns.starts_under(*across)))
        for corner in corners:
            if corner not in self._tiles:
                self._tiles[corner] = self._answers.pop(corner)
        return {corner: self._tiles[corner] for corner in corners}

    def _forget_above(self, row: int) -> None:
        for corner in [each for each in self._tiles if each[0] + self._plan.rows.size <= row]:
            del self._tiles[corner]


def _enlarged(bands: Bands, resampling: Resampling) -> Bands:
    enlarged = []
    for band in bands:
        # The edge of the imagery is finer than the working grid, so values are spread past it.
        if (missing := band == NODATA).any():
            band = np.where(missing, cv2.dilate(band * ~missing, np.ones((5, 5), np.uint8)), band)
        enlarged.append(np.minimum(resampling.cubic(band), CERTAIN))
    return np.stack(enlarged)
