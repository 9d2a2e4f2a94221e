"""Streams an image through a back end and blends the tiles into rows of probability."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from fracture_mapper.detection.imagery import Pixels
from fracture_mapper.detection.probability import CERTAIN, NODATA
from fracture_mapper.detection.rasters import BLOCK
from fracture_mapper.detection.tiling import Axis, Span
from fracture_mapper.job import Job
from fracture_mapper.models.backends import Backend

Reader = Callable[[Window], Pixels]
# Resampling and compression smear a collar's colour this far into the image.
_FRINGE = np.ones((5, 5), np.uint8)


def probability_strips(
    read: Reader, rows: Axis, columns: Axis, backend: Backend, job: Job
) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Each strip's first row and its stored values. Strips are whole blocks high, but the last."""
    height, width = rows.spans[-1].stop, columns.spans[-1].stop
    # Rows from `top` down that tiles may still add to. NaN marks pixels with no imagery.
    top, pending = 0, np.zeros((min(rows.tile + BLOCK, height), width), np.float32)

    def release(limit: int) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        nonlocal top
        while top < height and min(top + BLOCK, height) <= limit:
            yield top, _stored(pending[: min(BLOCK, height - top)])
            pending[:-BLOCK] = pending[BLOCK:]
            pending[-BLOCK:] = 0
            top += BLOCK

    for row, column, probability in _predictions(read, rows, columns, backend, job):
        yield from release(row.start)
        probability *= row.weights[:, None]
        probability *= column.weights
        pending[row.start - top : row.stop - top, column.start : column.stop] += probability
    yield from release(height)


def _stored(probability: NDArray[np.float32]) -> NDArray[np.uint8]:
    values = cv2.convertScaleAbs(probability, alpha=CERTAIN).clip(0, CERTAIN)
    values[np.isnan(probability)] = NODATA
    return values.astype(np.uint8, copy=False)


def _predictions(
    read: Reader, rows: Axis, columns: Axis, backend: Backend, job: Job
) -> Iterator[tuple[Span, Span, NDArray[np.float32]]]:
    """Every tile's probability, row by row. A tile with no imagery skips the network."""
    ahead: deque[tuple[Span, Span, NDArray[np.bool_] | None]] = deque()

    def tiles() -> Iterator[NDArray[np.uint8]]:
        places = [(row, column) for row in rows.spans for column in columns.spans]
        for row, column in job.track(places, "Detecting fractures"):
            pixels = read(Window.from_slices((row.start, row.stop), (column.start, column.stop)))
            ahead.append((row, column, pixels.valid if pixels.valid.any() else None))
            if ahead[-1][2] is not None:
                height, width = pixels.valid.shape
                margins = (0, rows.tile - height, 0, columns.tile - width)
                tile = cv2.copyMakeBorder(_filled(pixels), *margins, cv2.BORDER_REFLECT)
                yield np.asarray(tile, np.uint8)

    def empty_tiles() -> Iterator[tuple[Span, Span, NDArray[np.float32]]]:
        while ahead and ahead[0][2] is None:
            row, column, _ = ahead.popleft()
            yield row, column, np.full((len(row.weights), len(column.weights)), np.nan, np.float32)

    for padded in backend.predict(tiles()):
        yield from empty_tiles()
        row, column, valid = ahead.popleft()
        probability = padded[: len(row.weights), : len(column.weights)]
        probability[~np.asarray(valid)] = np.nan
        yield row, column, probability
    yield from empty_tiles()


def _filled(pixels: Pixels) -> NDArray[np.uint8]:
    """The tile with the colours of its imagery spread smoothly over the rest: an edge to nothing
    would look like a fracture, and what lies under a mask must not sway the result."""
    if pixels.valid.all():
        return pixels.rgb
    inner = cv2.erode(pixels.valid.view(np.uint8), _FRINGE)
    keep = (inner > 0 if inner.any() else pixels.valid)[..., None]
    levels: list[NDArray[Any]] = [np.dstack([pixels.rgb * keep, keep]).astype(np.float32)]
    while max(levels[-1].shape[:2]) > 1:
        levels.append(cv2.pyrDown(levels[-1]))
    colour = levels[-1][..., :3] / levels[-1][..., 3:]
    for level in levels[-2:0:-1]:
        coarse = cv2.resize(colour, level.shape[1::-1])
        colour = level[..., :3] + coarse * (1 - level[..., 3:])
    fill = cv2.resize(cv2.convertScaleAbs(colour), keep.shape[1::-1])
    return np.where(keep, pixels.rgb, fill)
