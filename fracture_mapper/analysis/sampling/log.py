"""A scanline log is what a tape laid along some lines would record: crossings, and rock between.

Only the stretches inside the mapped area are logged. No piece of intact rock and no spacing
reaches from one stretch to the next. A broken zone adds length with no intact rock in it, and has
no part in frequency or spacing, which it would dilute.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from fracture_mapper.analysis.sampling.crossings import (
    SHALLOWEST_DEG,
    Crossings,
    Spacings,
    crossings,
    parallel_lines,
    terzaghi,
)
from fracture_mapper.analysis.sampling.exposure import Exposure
from fracture_mapper.core.arrays import Column, Flags, Floats, Indices, Shapes, ratio, sums
from fracture_mapper.core.layers import Row
from fracture_mapper.geometry.clipping import clip
from fracture_mapper.geometry.polylines import Polylines
from fracture_mapper.results.classes import SPACING_M

RQD_PIECE_M = 0.1
FAN_DIRECTIONS = 12
FAN_LINES = 10  # about, in each direction
_LEAST_FILLED = 0.01  # scattered specks of rock would otherwise ask for any number of lines


@dataclass(frozen=True, eq=False)
class ScanlineSpacings:
    """The spacings between neighbouring traces of one set."""

    scanline: Indices
    widths: Floats
    blind: Flags  # measured too nearly along the set to be corrected in full


@dataclass(frozen=True, eq=False)
class Log:
    exposure: Exposure
    broken: Floats  # the length of each scanline in broken zones
    lengths: Floats  # and in the traced rock
    intact: Floats  # of that, the length in pieces that count for RQD
    # One entry for each crossing, in order along the scanlines:
    found: Crossings  # with the stretches as its scanlines
    scanline: Indices
    distances: Floats
    sines: Floats

    @classmethod
    def of(cls, exposure: Exposure, scanlines: Shapes) -> Log:
        """The log of some ground lines, which may bend and may leave the area."""
        stretches, owner = clip(scanlines, exposure.traced, exposure.rounding)
        in_zones, zone_owner = clip(scanlines, exposure.broken, exposure.rounding)
        found = crossings(stretches, exposure.lines)
        paths, totals = Polylines.of(stretches), exposure.surface.lengths(stretches)
        here = np.minimum(
            paths.starts[found.scanline] + found.distance, paths.stops[found.scanline]
        )
        stations, pieces = exposure.split(paths, totals, here)
        sound = pieces * (np.round(pieces, 6) >= RQD_PIECE_M)

        # A tape would also run over the unmapped ground before each stretch.
        tape = np.append(0.0, np.cumsum(pieces))
        first = np.searchsorted(owner, owner)
        flat = np.cumsum(paths.stops - paths.starts) - (paths.stops - paths.starts)
        starts = shapely.line_locate_point(scanlines[owner], shapely.get_point(stretches, 0))
        unmapped = np.maximum(starts - (flat - flat[first]), 0)
        zero = tape[np.searchsorted(stations, paths.starts[first])] - unmapped
        return cls(
            exposure,
            sums(zone_owner, exposure.surface.lengths(in_zones), scanlines),
            sums(owner, totals, scanlines),
            sums(owner[paths.line_at(stations[:-1])], sound, scanlines),
            found,
            owner[found.scanline],
            tape[np.searchsorted(stations, here)] - zero[found.scanline],
            _sines(exposure, stretches, found),
        )

    @property
    def set_ids(self) -> Indices:
        return self.exposure.set_ids[self.found.line]

    @property
    def mapped(self) -> Flags:
        """Which scanlines enter the area at all."""
        return self.lengths + self.broken > 0

    def totals(self, group: Indices, size: int, of_area: bool = False) -> dict[str, Column]:
        """Frequency and RQD, with each scanline counted in one of `size` groups.

        Lines that stand for the whole area may miss a broken zone by chance. With `of_area`, RQD
        therefore takes the zones' share of the area, which is what ever more lines would find.
        """
        groups, metre = range(size), self.exposure.frame.metre
        length, broken = sums(group, self.lengths, groups), sums(group, self.broken, groups)
        mapped = np.where(length + broken > 0, (length + broken) * metre, np.nan)
        unbroken = 1 - self.exposure.broken_share if of_area else ratio(length, length + broken)

        def with_zones(rqd: Floats) -> Floats:
            return np.where(np.isnan(mapped), np.nan, np.nan_to_num(rqd) * unbroken)

        count = np.bincount(group[self.scanline], minlength=len(groups))
        frequency = ratio(count, length * metre)
        weights = sums(group[self.scanline], terzaghi(self.sines), groups)
        return {
            "length_m": mapped,
            "broken_length_m": np.where(np.isnan(mapped), np.nan, broken * metre),
            "count": np.ma.array(count, mask=length == 0),
            "frequency_per_m": frequency,
            "corrected_per_m": ratio(weights, length * metre),
            "rqd": with_zones(
                np.minimum(100 * ratio(sums(group, self.intact, groups), length), 100)
            ),
            "rqd_from_frequency": with_zones(rqd_from_frequency(frequency)),
        }

    def gaps(self, row: Row) -> ScanlineSpacings:
        """The gaps of a row of `sets`, each made square to its plane, or else to its traces."""
        frame, found = self.exposure.frame, self.found
        angle = row[frame.angle_field]
        is_set = bool(row["set_id"]) if frame.sweep else angle is not None
        own = np.flatnonzero((self.set_ids == row["set_id"]) & is_set)
        # A wandering trace may cross twice, but is not its own neighbour.
        pairs = (np.diff(found.scanline[own]) == 0) & (np.diff(found.line[own]) != 0)
        pairs &= np.diff(found.distance[own]) > self.exposure.rounding
        near, far = own[:-1][pairs], own[1:][pairs]
        steps = found.points[far] - found.points[near]
        direction = np.broadcast_to(frame.directions(angle or 0.0), steps.shape)
        sines = self.exposure.surface.sines(found.points[near] + steps / 2, steps, direction)
        if frame.sweep:  # a set has no one direction there, so each trace gives its own
            sines = (self.sines[near] + self.sines[far]) / 2
        straightness = np.hypot(*steps.T) / (found.distance[far] - found.distance[near])
        apart = (self.distances[far] - self.distances[near]) * straightness * frame.metre
        blind = sines < math.sin(math.radians(SHALLOWEST_DEG - 1e-6))
        widths = apart / terzaghi(sines)
        if (pole := self.exposure.pole_of(row)) is None or not len(near):
            return ScanlineSpacings(self.scanline[near], widths, blind)
        # Gaps between two outcrops of one joint are dropped, so each has its number as a weight.
        ends = np.stack([found.points[near], found.points[far]], axis=1)
        true = self.exposure.surface.spacings(
            Spacings(ends, widths, np.arange(len(near), dtype=float)), pole
        )
        kept = true.weights.astype(int)
        return ScanlineSpacings(self.scanline[near[kept]], true.widths, blind[kept])

    def set_rows(self, row: Row) -> tuple[list[Row], Row]:
        """One set's spacing on each mapped scanline, and on all of them together."""
        gaps, own = self.gaps(row), self.set_ids == row["set_id"]
        counts = sums(self.scanline[own], None, self.lengths)
        weights = sums(self.scanline[own], terzaghi(self.sines[own]), self.lengths)

        def summed(lines: slice, which: Any) -> Row:
            length = self.lengths[lines].sum() * self.exposure.frame.metre
            return {
                "set_id": row["set_id"],
                "name": row["name"],
                "count": int(counts[lines].sum()),
                "frequency_per_m": float(ratio(counts[lines].sum(), length)),
                "corrected_per_m": float(ratio(weights[lines].sum(), length)),
                **_spacing(gaps.widths[which], gaps.blind[which]),
            }

        first = np.searchsorted(gaps.scanline, np.arange(len(self.lengths) + 1))
        each = [
            {"scanline_id": n + 1, **summed(slice(n, n + 1), slice(first[n], first[n + 1]))}
            for n in np.flatnonzero(self.lengths > 0).tolist()
        ]
        return each, summed(slice(None), gaps.blind if gaps.blind.all() else ~gaps.blind)


def fan(
    exposure: Exposure, directions: int = FAN_DIRECTIONS, step: float | None = None
) -> tuple[Shapes, Indices, Floats]:
    """Parallel lines across the area in evenly spread directions.

    Returns the ground lines, the number of each one's direction, and the directions' angles.
    """
    angles = np.arange(directions) * 180 / directions
    hull = exposure.rock.convex_hull
    step = step or math.sqrt(max(exposure.rock.area, _LEAST_FILLED * hull.area)) / FAN_LINES
    sheaves = [parallel_lines(hull, along, step) for along in exposure.frame.directions(angles)]
    direction = np.repeat(np.arange(directions), [len(sheaf) for sheaf in sheaves])
    return np.concatenate(sheaves), direction, angles


def rqd_from_frequency(frequency: Any) -> Any:
    """Priest and Hudson's RQD, in percent, for joints spaced at random."""
    mean_count = RQD_PIECE_M * frequency
    return 100 * np.exp(-mean_count) * (mean_count + 1)


def _spacing(widths: Floats, blind: Flags) -> Row:
    if not len(widths):
        return {"gap_count": 0}
    return {
        "gap_count": len(widths),
        "spacing_m": widths.mean(),
        "spacing_median_m": np.median(widths),
        "spacing_min_m": widths.min(),
        "spacing_max_m": widths.max(),
        "spacing_class": SPACING_M.classify(widths.mean()),
        "blind_zone": bool(blind.any()),
    }


def _sines(exposure: Exposure, stretches: Shapes, found: Crossings) -> Floats:
    """A slope changes the angle at which two lines meet."""
    if exposure.surface.is_flat:
        return np.minimum(found.sine, 1.0)

    def tangents(lines: Shapes, distances: Floats) -> Floats:
        behind, ahead = (
            shapely.get_coordinates(shapely.line_interpolate_point(lines, np.maximum(at, 0)))
            for at in (distances - exposure.rounding, distances + exposure.rounding)
        )
        return np.asarray(ahead - behind)

    traces = exposure.lines[found.line]
    across = tangents(traces, shapely.line_locate_point(traces, shapely.points(found.points)))
    return exposure.surface.sines(
        found.points, tangents(stretches[found.scanline], found.distance), across
    )
