"""The workers' answers, asked for from the top down and kept until they are wanted."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from rasterio.windows import Window

from fracture_mapper.core.threads import in_order, result
from fracture_mapper.detection.blending import Corner
from fracture_mapper.detection.detector import Detector, Tile
from fracture_mapper.detection.overview import BLOCK, REDUCTION, Piece, block_rows, pieces_in
from fracture_mapper.detection.plan import Plan
from fracture_mapper.detection.tiling import windows
from fracture_mapper.detection.wide_joints import WideJoint
from fracture_mapper.detection.workers import Workers
from fracture_mapper.io.journal import Journal

_SPARE_ROWS = 4  # of tiles: those under a block, and some to run while wide joints are sought
_SPARE_GPU_PIXELS = 500_000_000  # what a GPU gets through in that time


class Answers:
    def __init__(
        self, plan: Plan, workers: Workers, journal: Journal, waiting: Callable[[], None]
    ) -> None:
        self.count = 0  # of tiles answered
        self._plan, self._workers, self._journal, self._waiting = plan, workers, journal, waiting
        places, size = windows(plan.rows, plan.columns), workers.batch
        batches = (
            [Tile(window, journal.known(window)) for window in places[start : start + size]]
            for start in range(0, len(places), size)
        )
        tasks = (workers.submit(Detector.tiles, batch) for batch in batches)
        self._coming = in_order(tasks, 2 * workers.count, waiting)
        self._packed: dict[Corner, bytes] = {}
        self._pieces: list[Piece] = []
        overview = block_rows(plan.rows.length, plan.columns.length)
        self._unsearched = deque(overview if plan.wide_joints else ())
        # Each with the first row of the working grid that it decides.
        self._searches: deque[tuple[int, Future[list[WideJoint]]]] = deque()
        self._joints: list[WideJoint] = []
        self._lead = self._tiles_above(BLOCK * REDUCTION * plan.wide_joints)
        self._lead += _SPARE_ROWS * len(plan.columns.starts)
        if plan.wide_joints and size > 1:
            self._lead += _SPARE_GPU_PIXELS // math.prod(plan.tile_shape)

    def keep_ahead(self, share: float) -> None:
        """Stay a steady way ahead of the share that is written, so that the network never rests."""
        total = self._plan.tile_count
        while self.count < min(share * total + self._lead, total):
            self._take()

    def pop(self, corner: Corner) -> bytes:
        """A tile's packed values."""
        while corner not in self._packed:
            self._take()
        return self._packed.pop(corner)

    def wide_joints_near(self, window: Window) -> list[WideJoint]:
        """Those that reach into a window, which must start no higher than the one before it."""
        top, bottom = window.toranges()[0]
        while self._unsearched and self._unsearched[0][0][1].row_off * REDUCTION < bottom:
            self._take()
        while self._searches and self._searches[0][0] < bottom:
            self._joints = [joint for joint in self._joints if joint.bounds[3] > top]
            self._joints += result(self._searches.popleft()[1], self._waiting)
        return [joint for joint in self._joints if joint.reaches(window)]

    def close(self) -> None:
        self._coming.close()
        for _, search in self._searches:
            search.cancel()

    def _take(self) -> None:
        for answer in next(self._coming):
            window = answer.window
            packed = self._journal.exchange(window, answer.digest, answer.packed)
            self._packed[window.row_off, window.col_off] = packed
            self._pieces += [answer.overview] if answer.overview else []
            self.count += 1
        while self._unsearched and self._is_read(self._unsearched[0][0][0]):
            self._search(self._unsearched.popleft())

    def _tiles_above(self, row: int) -> int:
        return len(self._plan.rows.starts_under(0, row)) * len(self._plan.columns.starts)

    def _is_read(self, block: Window) -> bool:
        return self.count >= self._tiles_above((block.row_off + block.height) * REDUCTION)

    def _search(self, row: list[tuple[Window, Window]]) -> None:
        for block, own in row:
            task = (block, own, pieces_in(block, self._pieces))
            search = self._workers.submit(Detector.wide_joints, task)
            self._searches.append((own.row_off * REDUCTION, search))
        top = self._unsearched[0][0][0].row_off if self._unsearched else math.inf
        self._pieces = [each for each in self._pieces if each.window.toranges()[0][1] > top]
