"""Workers run a detector's tasks: this machine's threads, or the processes of a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from fracture_mapper.detection.detector import Detector, Device

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    executor: Executor
    run: Callable[[Callable[..., Any], Any], Any]  # calls a task with the detector and an item
    count: int  # tasks that run at once
    batch: int  # tiles in a task
    device: Callable[[], Device]  # as it is now

    def submit(self, task: Callable[[Detector, Item], Result], item: Item) -> Future[Result]:
        return self.executor.submit(self.run, task, item)


@contextmanager
def local_workers(detector: Detector) -> Iterator[Workers]:
    count = detector.backend.lanes + 1  # one reads and packs while the others wait on the network
    detector.share_image(count)
    with ThreadPoolExecutor(count, "tiles") as threads:
        yield Workers(
            threads,
            lambda task, item: task(detector, item),
            count,
            detector.backend.batch,
            detector.device,
        )
