"""Many lines laid end to end, so that one number, a station, names any place on any of them.

A station is the distance along the lines, with a break between one line and the next. Crossing,
snapping and cutting then become arithmetic on arrays of stations, with no overlay to go wrong.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import shapely

from fracture_mapper.core import arrays
from fracture_mapper.core.arrays import Flags, Floats, Indices, Shapes, batches, ranks, spread
from fracture_mapper.geometry.boxes import OUTWARD, meet, meeting
from fracture_mapper.geometry.vectors import cross, dot, norm

BREAK = 1.0
RUN = 8  # segments to an entry of the spatial index, which would otherwise dwarf the lines
SLACK = 1e-9  # as a share of a segment, so that rounding hides no crossing at a vertex
# Told how far a search has come, from 0 to 1, and how many crossings it has found.
Watcher = Callable[[float, int], None]


@dataclass(frozen=True, eq=False)
class Polylines:
    points: Floats  # x, y and any further columns, which are interpolated with them
    counts: Indices  # of each line's points; two or more

    @classmethod
    def of(cls, lines: Shapes) -> Self:
        return cls(shapely.get_coordinates(lines), shapely.get_num_coordinates(lines).astype(int))

    def __len__(self) -> int:
        return len(self.counts)

    def lines(self) -> Shapes:
        if not len(self):
            return np.empty(0, object)
        return np.asarray(shapely.linestrings(self.points[:, :2], indices=self.owner))

    @cached_property
    def first(self) -> Indices:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def last(self) -> Indices:
        return np.cumsum(self.counts) - 1

    @property
    def owner(self) -> Indices:
        """The line of each point."""
        return np.repeat(np.arange(len(self)), self.counts)

    @cached_property
    def arc(self) -> Floats:
        """The station of each point."""
        steps, size = np.zeros(len(self.points)), arrays.BATCH
        for start in range(0, len(steps), size):
            moves = np.diff(self.points[start : start + size + 1, :2], axis=0)
            steps[start + 1 : start + size + 1] = self.rounded(norm(moves))
        steps[self.first] = BREAK
        return np.cumsum(steps, out=steps)

    @staticmethod
    def rounded(distance: Floats) -> Floats:
        """Distances as they are added up: here, just as they are."""
        return distance

    @cached_property
    def starts(self) -> Floats:
        return self.arc[self.first]

    @cached_property
    def stops(self) -> Floats:
        return self.arc[self.last]

    @cached_property
    def lengths(self) -> Floats:
        return self.stops - self.starts

    def station(self, line: Indices, distance: Floats) -> Floats:
        """The stations at given distances along given lines, stopping at their ends."""
        stations = self.starts[line] + np.maximum(self.rounded(distance), 0)
        return np.asarray(np.minimum(stations, self.stops[line]))

    def line_at(self, stations: Floats) -> Indices:
        return np.searchsorted(self.starts, stations, "right") - 1

    def point_at(self, stations: Floats) -> Floats:
        if len(stations) > arrays.BATCH:
            parts = np.split(stations, range(arrays.BATCH, len(stations), arrays.BATCH))
            return np.concatenate([self.point_at(some) for some in parts])
        before = np.searchsorted(self.arc, stations, "right") - 1
        past = stations - self.arc[before]
        after = np.minimum(before + (past > 0), len(self.points) - 1)
        share = past / np.where(after > before, self.arc[after] - self.arc[before], 1)
        start, stop = self.points.take(before, axis=0), self.points.take(after, axis=0)
        return np.asarray(start + share.astype(start.dtype)[:, None] * (stop - start))

    def at(self, line: Indices, distance: Floats) -> Floats:
        """The points at given distances along given lines, stopping at their ends."""
        return self.point_at(self.station(line, distance))

    def between(self, starts: Floats, stops: Floats) -> Self:
        """The stretches between pairs of stations."""
        before, counts = self.points_around(starts, stops)
        return self.stretches(before, counts, self.point_at(starts), self.point_at(stops))

    def points_around(self, starts: Floats, stops: Floats) -> tuple[Indices, Indices]:
        """The first and the number of the points that take in each pair of stations."""
        before = np.searchsorted(self.arc, starts, "right") - 1
        return before, np.maximum(np.searchsorted(self.arc, stops) - before + 1, 2)

    def stretches(self, start: Indices, counts: Indices, heads: Floats, tails: Floats) -> Self:
        """Lines of consecutive points, with the first and the last of each moved."""
        pieces = self.runs(start, np.ones_like(start), counts)
        pieces.points[pieces.first], pieces.points[pieces.last] = heads, tails
        return pieces

    def take(self, line: Indices, flipped: Flags | bool = False) -> Self:
        start = np.where(flipped, self.last[line], self.first[line])
        return self.runs(start, np.where(flipped, -1, np.ones_like(start)), self.counts[line])

    def inward(self, end: Indices, depth: Floats) -> Floats:
        """The points at given depths in from given ends. Line `n` has ends `2n` and `2n + 1`."""
        line = end // 2
        return self.at(line, np.where(end % 2, self.lengths[line] - depth, depth))

    def cut(self, line: Indices, start: Floats, stop: Floats) -> Self:
        """The stretches of given lines between two distances."""
        return self.between(self.station(line, start), self.station(line, stop))

    def resampled(self, spacing: Floats | float) -> Self:
        """The same lines with evenly spread points, about `spacing` apart."""
        steps = np.maximum(np.round(self.lengths / spacing), 1).astype(int)
        line = np.repeat(np.arange(len(self)), steps + 1)
        return type(self)(self.at(line, ranks(steps + 1) * (self.lengths / steps)[line]), steps + 1)

    def smoothed(self, passes: int) -> Self:
        """Binomial smoothing, which holds the ends and leaves a straight line straight."""
        points = self.points.copy()
        for _ in range(passes):
            points[1:-1] = (points[:-2] + points[2:]) / 4 + points[1:-1] / 2
            points[self.first], points[self.last] = self.points[self.first], self.points[self.last]
        return type(self)(points, self.counts)

    def runs(self, start: Indices, step: Indices, counts: Indices) -> Self:
        """Lines made of consecutive points, read forward or backward."""
        points, done = np.empty((counts.sum(), self.points.shape[1]), self.points.dtype), 0
        for run in batches(counts):
            index = np.repeat(start[run], counts[run])
            index += np.repeat(step[run], counts[run]) * ranks(counts[run])
            self.points.take(index, axis=0, mode="clip", out=points[done : done + len(index)])
            done += len(index)
        return type(self)(points, counts)

    def batches(self) -> Iterator[tuple[Indices, Self]]:
        """Runs of lines with their numbers, few enough that work on their points stays small."""
        for line in batches(self.counts):
            start, counts = self.first[line[0]] if len(line) else 0, self.counts[line]
            yield line, type(self)(self.points[start : start + counts.sum()], counts)

    def crossings(
        self, other: Polylines, watch: Watcher | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Where these lines meet others: the station on each, and the sine of their angle.

        A meeting at a vertex is found once for each segment there. With `other` these same lines,
        each pair of segments is tried once, and no segment against its neighbour.
        """
        # Runs of long segments make large boxes, so the finer lines are the ones to index.
        ours, theirs = (each.lengths.sum() / max(len(each.points), 1) for each in (self, other))
        if 2 * theirs < ours:
            there, here, sines = other.crossings(self, watch)
            return here, there, sines
        indexed = _Runs.of(self, RUN)
        size = RUN if theirs <= ours else max(round(RUN * ours / theirs), 1)
        sought = indexed if other is self else _Runs.of(other, size)
        found, count = [np.empty((3, 0))], 0
        for done, their, our in meeting(sought.boxes, indexed.boxes):
            if other is self:
                their, our = their[their >= our], our[their >= our]
            pair, j, boxes = sought.segments_in(their, indexed.boxes.take(our, axis=0))
            pair, i, _ = indexed.segments_in(our[pair], boxes)
            j = j[pair]
            if other is self:
                i, j = i[j > i + 1], j[j > i + 1]
            along, across = self._vector(i), other._vector(j)
            offset, turn = other.points[j] - self.points[i], cross(along, across)
            with np.errstate(divide="ignore", invalid="ignore"):
                t, u = cross(offset, across) / turn, cross(offset, along) / turn
                sine = np.abs(turn) / np.hypot(*along.T) / np.hypot(*across.T)
            hit = (np.maximum(np.abs(t - 0.5), np.abs(u - 0.5)) <= 0.5 + SLACK) & (sine > 1e-7)
            stations = self._along(i[hit], t[hit]), other._along(j[hit], u[hit])
            found.append(np.stack([*stations, sine[hit]]))
            count += int(hit.sum())
            if watch:
                watch(done, count)
        here, there, sines = np.concatenate(found, axis=1)
        order = np.lexsort((here, there))  # and not that of the search
        return here[order], there[order], sines[order]

    def nearest(
        self, points: Floats, reach: float, own: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The station nearest to each point and its distance, or NaN if none is within reach.

        For points on these very lines, `own` gives their stations, and the stretch around each
        is passed over.
        """
        stations, distances = np.full((2, len(points)), np.nan)
        runs, around = _Runs.of(self, RUN), points[:, None] + reach * OUTWARD
        for _, point, run in meeting(around, runs.boxes):
            pair, i, _ = runs.segments_in(run, around.take(point, axis=0))
            point = point[pair]
            along, offset = self._vector(i), points[point] - self.points[i]
            with np.errstate(invalid="ignore"):  # a doubled vertex is no segment
                t = np.clip(dot(offset, along) / dot(along, along), 0, 1)
            distance, station = np.hypot(*(offset - t[:, None] * along).T), self._along(i, t)
            close = (distance <= reach) & ~(distance >= distances[point])
            if own is not None:
                elsewhere = self.line_at(self.arc[i]) != self.line_at(own[point])
                close &= elsewhere | (np.abs(station - own[point]) > 3 * reach)
            order = np.flatnonzero(close)[np.argsort(distance[close], kind="stable")]
            best = order[np.unique(point[order], return_index=True)[1]]
            stations[point[best]], distances[point[best]] = station[best], distance[best]
        return stations, distances

    def _vector(self, vertex: Indices) -> Floats:
        return np.asarray(self.points.take(vertex + 1, axis=0) - self.points.take(vertex, axis=0))

    def _along(self, vertex: Indices, share: Floats) -> Floats:
        low, high = self.arc[vertex], self.arc[vertex + 1]
        return np.asarray(np.clip(low + share * (high - low), low, high))


@dataclass(frozen=True, eq=False)
class _Runs:
    """Runs of the segments of some lines. A segment is named by its first vertex."""

    points: Floats
    first: Indices
    counts: Indices
    boxes: Floats
    margin: Floats  # no less than any segment's slack

    @classmethod
    def of(cls, paths: Polylines, size: int) -> _Runs:
        line, run = spread(-((1 - paths.counts) // size))
        points, first = paths.points, paths.first[line] + size * run
        counts = np.minimum(paths.last[line] - first, size)
        margin = SLACK * paths.lengths.max(initial=0) * OUTWARD
        last, boxes = points[first + counts], np.empty((len(first), 2, 2))
        for corner, extreme in enumerate((np.minimum, np.maximum)):
            extreme(extreme.reduceat(points, first), last, out=boxes[:, corner])
        boxes += margin
        return cls(points, first, counts, boxes, margin)

    def segments_in(self, runs: Indices, boxes: Floats) -> tuple[Indices, Indices, Floats]:
        """Of pairs of a run and a box, the segments that meet the box: pair, name and own box."""
        pair, step = spread(self.counts[runs])
        vertex = self.first[runs][pair] + step
        ends = self.points.take(vertex, axis=0), self.points.take(vertex + 1, axis=0)
        own = np.stack([np.minimum(*ends), np.maximum(*ends)], axis=1) + self.margin
        near = np.flatnonzero(meet(own, boxes.take(pair, axis=0)))
        return pair[near], vertex[near], own.take(near, axis=0)


def end_points(lines: Shapes) -> Floats:
    """The first and last point of each line, as (n, 2, 2)."""
    parts = (Polylines.of(lines[some]) for some in batches(shapely.get_num_coordinates(lines)))
    return np.concatenate([paths.points[np.c_[paths.first, paths.last]] for paths in parts])
