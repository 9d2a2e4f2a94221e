"""The work is done a photo at a time, and each step's arrays wait on disk for the next.

So memory does not grow with the number of photos, and a run that stopped goes on where it was.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fracture_mapper.core.progress import Progress
from fracture_mapper.surfaces.cameras.scene import PhotoScene
from fracture_mapper.surfaces.stereo.pinholes import MOST_PIXELS

_MEMORY = 2_400_000_000  # bytes, for all the threads
_PER_PHOTO_PIXEL, _PER_PINHOLE_PIXEL = 4, 70  # bytes that a thread holds, as measured
_STORED_PER_PIXEL = 18  # bytes: 14 of maps, and the points of rock that is in four photos


def stored_bytes(scene: PhotoScene) -> int:
    """About what a scene's store comes to."""
    pixels = (camera.lens.width * camera.lens.height for camera in scene.cameras)
    return _STORED_PER_PIXEL * sum(min(own, MOST_PIXELS) for own in pixels)


@dataclass(frozen=True)
class Store:
    folder: Path

    def has(self, kind: str, number: int) -> bool:
        return self._file(kind, number).exists()

    def save(self, kind: str, number: int, array: NDArray[Any]) -> None:
        unfinished = self._file(kind, number).with_suffix(".unfinished.npy")
        np.save(unfinished, array)
        unfinished.replace(self._file(kind, number))

    def load(self, kind: str, number: int) -> NDArray[Any]:
        """Only the parts that are used get read."""
        return np.asarray(np.load(self._file(kind, number), "r"))

    def _file(self, kind: str, number: int) -> Path:
        return self.folder / f"{kind}-{number}.npy"


def for_each(
    progress: Progress,
    label: str,
    scene: PhotoScene,
    task: Callable[[int], None],
    numbers: Collection[int],
) -> None:
    """Do a task for some photos, on as many cores as memory allows. It can be cancelled at once."""
    pixels = max(camera.lens.width * camera.lens.height for camera in scene.cameras)
    need = _PER_PHOTO_PIXEL * pixels + _PER_PINHOLE_PIXEL * min(pixels, MOST_PIXELS)
    threads = ThreadPoolExecutor(max(min(cv2.getNumberOfCPUs(), _MEMORY // need), 1))
    try:
        pending = {threads.submit(task, number) for number in numbers}
        while pending:
            progress.progress(1 - len(pending) / len(numbers), label)
            done, pending = wait(pending, 1, FIRST_COMPLETED)
            for future in done:
                future.result()
    finally:
        threads.shutdown(cancel_futures=True)
