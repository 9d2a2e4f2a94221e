"""Work shared among the cores. NumPy, OpenCV, SciPy and GEOS let threads run side by side."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import cv2

Result = TypeVar("Result")

# Each may hold 150 MB for a block of broken rock, and a gigapixel has to fit in 2 GB.
THREADS = min(cv2.getNumberOfCPUs(), 4)


def in_threads(task: Callable[..., Result], calls: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
    """The task's result for each tuple of arguments, in order.

    The tuples are drawn in the caller's thread, so making them may read a file or report progress.
    """
    with ThreadPoolExecutor(THREADS) as threads:
        yield from in_order((threads.submit(task, *arguments) for arguments in calls), THREADS)


def in_order(
    tasks: Iterable[Future[Result]], ahead: int, waiting: Callable[[], None] = lambda: None
) -> Generator[Result]:
    """The results of tasks that start as they are drawn. Few run `ahead`, so memory stays flat."""
    running: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            running.append(task)
            if len(running) > ahead:
                yield result(running.popleft(), waiting)
        while running:
            yield result(running.popleft(), waiting)
    finally:
        for task in running:
            task.cancel()


def result(task: Future[Result], waiting: Callable[[], None]) -> Result:
    """`waiting` is called first and then twice a second, and may raise to cancel."""
    waiting()
    while wait([task], timeout=0.5).not_done:
        waiting()
    return task.result()
