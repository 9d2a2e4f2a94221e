"""Reading a raster along many short lines, a block at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from fracture_mapper.detection.probability import CERTAIN, Probability
from fracture_mapper.detection.rasters import Grid
from fracture_mapper.job import Job
from fracture_mapper.tracing.curves import Floats, Indices

_LINES_PER_CALL = 32_000  # OpenCV's limit on the rows of a map


def read_bytes(raster: Probability, window: Window) -> NDArray[np.uint8]:
    return np.asarray(cv2.convertScaleAbs(raster.read(window)[0], alpha=CERTAIN))


def by_block(grid: Grid, points: Floats, reach: float, side: int) -> list[tuple[Window, Indices]]:
    """The blocks that hold points, each as a window that covers `reach` around them all."""
    pixel = np.floor(points).astype(int).clip(0, (grid.width - 1, grid.height - 1))
    block = pixel[:, 1] // side * grid.width + pixel[:, 0] // side
    order = np.argsort(block, kind="stable")
    found = []
    for members in np.split(order, np.flatnonzero(np.diff(block[order])) + 1) if len(order) else []:
        low, high = pixel[members].min(axis=0), pixel[members].max(axis=0) + 1
        window = Window(*low.tolist(), *(high - low).tolist())
        found.append((grid.grown(window, int(reach) + 2), members))
    return found


def sample(pixels: NDArray[Any], window: Window, places: Floats) -> NDArray[Any]:
    """A window's pixels at rows of (x, y) places, and 0 outside it."""
    # Whole 32nds of a pixel stay exact in single precision, whichever window they are read from.
    local = np.round(places * 32) / 32 - (window.col_off + 0.5, window.row_off + 0.5)
    maps = local.astype(np.float32)
    return np.concatenate(
        [
            cv2.remap(pixels, maps[row : row + _LINES_PER_CALL], None, cv2.INTER_LINEAR)
            for row in range(0, len(maps), _LINES_PER_CALL)
        ]
    )


def profiles(
    job: Job, raster: Probability, start: Floats, stop: Floats, count: int, side: int
) -> Iterator[tuple[Indices, Floats]]:
    """Probability at `count` even places from each start to its stop.

    The second axis of `start` and `stop` holds lines that must be read together.
    """
    reach = np.abs(stop - start[:, :1]).max(initial=0) + np.ptp(start, axis=1).max(initial=0)
    share = np.linspace(0, 1, count)[:, None]
    for window, members in job.track(by_block(raster.grid, start[:, 0], reach, side), "Tracing"):
        values = read_bytes(raster, window)
        places = start[members, :, None] + share * (stop[members] - start[members])[:, :, None]
        rows = places.reshape(len(members), -1, 2)
        probability = sample(values, window, rows) / np.float32(CERTAIN)
        yield members, probability.reshape(places.shape[:3])
