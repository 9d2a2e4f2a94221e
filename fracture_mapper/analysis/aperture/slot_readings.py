"""Reading the slots along traces.

At each station, a few parallel profiles of the image are averaged and searched for a dark slot.
Stations beside another trace are left out, since a junction looks wide. Profiles are laid out in
pixels of real detail, so an enlarged or blurred image reads as a sharp one of the same rock does.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import shapely
from rasterio.windows import Window
from scipy.spatial import KDTree

from fracture_mapper.analysis.aperture.greys import Level
from fracture_mapper.analysis.aperture.shadows import DarkBands
from fracture_mapper.analysis.aperture.slots import (
    SAMPLES,
    Boxes,
    Slots,
    find_slots,
    fit_boxes,
)
from fracture_mapper.analysis.aperture.stations import STATION_PX, Stations
from fracture_mapper.core.arrays import Flags, Floats, Indices, Shapes, quantiles, sums
from fracture_mapper.core.progress import Progress
from fracture_mapper.core.threads import THREADS, in_threads
from fracture_mapper.geometry.sampling import by_block, sample
from fracture_mapper.geometry.vectors import across

_PROFILES = 10
_LEAST_SLOT_SHARE = 0.5
_TYPICAL = 0.15  # a station this close to its trace's median width shows the trace's shape
_STATIONS = 1500  # at a time, so that their profiles stay in the processor's cache
_CHUNK = 20_000


@dataclass(frozen=True)
class Search:
    level: Level
    steps: tuple[float, ...]  # between a profile's samples; the finest that shows a slot is used
    side: int  # of the blocks that are read, in the image's pixels
    centred_from: float  # a line at the edge of a band of as many pixels follows a shadow


@dataclass(frozen=True)
class SlotReadings:
    """Of the traces that show a slot along at least half of their length."""

    width: Floats  # for each trace, the median in the image's pixels; NaN with no slot
    blur: Floats  # for each trace, in the same pixels
    length: Floats  # for each trace, over which the slot shows at half that width or more
    has_clear: Flags  # for each trace, whether any of its slot is clear of junctions
    stations: Stations  # every one that was looked at
    slots: Slots  # at each of them
    bands: DarkBands  # at those that count
    trace: Indices  # of each band


def read_slots(
    progress: Progress,
    search: Search,
    lines: Shapes,
    scales: Floats,
    before: SlotReadings | None = None,
) -> SlotReadings:
    """`scales` is the size of a pixel of real detail beside each line, in the level's pixels.

    A line that was read `before` at the same scale is not read again.
    """
    count, factor = len(lines), search.level.factor
    stations = Stations.along(lines, search.level, scales)
    trace, slots = stations.trace, Slots.none(len(stations))
    unread = np.ones(len(stations), bool)
    if before:
        same = before.stations.scale == scales[before.stations.trace]
        unread = ~np.isin(trace, before.stations.trace[same])
        slots.put(~unread, before.slots.take(same))
    with progress.part(0.0, 0.9):
        _fill(progress, search, stations, np.flatnonzero(unread), slots)
    seen = slots.seen
    with progress.part(0.9, 1.0):
        clear = seen & ~_beside_another(progress, stations, slots, count)
    has_clear = np.bincount(trace[clear & slots.found], minlength=count) > 0
    judged = np.where(has_clear[trace], clear, seen)
    used = np.flatnonzero(judged & slots.found)
    slotted = np.bincount(trace[used], minlength=count) >= np.maximum(
        _LEAST_SLOT_SHARE * np.bincount(trace[judged], minlength=count), 1
    )
    used = used[slotted[trace[used]]]

    group = (np.cumsum(slotted) - 1)[trace[used]]
    apparent, rock, size = slots.width[used], slots.rock[used], factor * stations.scale[used]
    usual = quantiles(apparent, group, slotted.sum(), 0.5)
    boxes = _pooled_boxes(apparent, slots.shape[used], group, usual)
    widths = np.sqrt(np.maximum(apparent**2 - (usual**2 - boxes.width**2)[group], 0))
    beside = rock.mean(axis=1)
    tone = (beside - (beside - slots.inside[used]) / boxes.filling[group]) / rock.max(axis=1)
    normal = across(stations.headings(used))
    middle = factor * stations.middles[used] + (size * slots.offset[used])[:, None] * normal
    blur = np.full(count, np.nan)
    blur[slotted] = boxes.blur * scales[slotted] * factor
    whole = shapely.length(lines)[trace[used]]
    bands = DarkBands(middle, normal, size * widths, whole, size, rock.max(axis=1), tone)
    width = quantiles(bands.width, trace[used], count, 0.5)
    # Where another open joint crosses, the slot has no walls, but it is still dark.
    dark = quantiles((slots.inside[used] + rock.min(axis=1)) / 2, trace[used], count, 0.5)
    crossed = seen & ~clear & (slots.inside < dark[trace])
    shown = np.where(
        slots.found, 2 * factor * stations.scale * slots.width >= width[trace], crossed
    )
    length = factor * sums(trace[shown], stations.length[shown], width)
    return SlotReadings(width, blur, length, has_clear, stations, slots, bands, trace[used])


def _fill(
    progress: Progress, search: Search, stations: Stations, which: Indices, slots: Slots
) -> None:
    """Put in the slots at some of the stations."""
    level, side = search.level, max(search.side // search.level.factor, 1)
    reach = (SAMPLES / 2 * search.steps[-1] + STATION_PX) * stations.scale[which]
    blocks = by_block(level.grid, stations.middles[which], reach, side)

    def look(grey: Floats, window: Window, left: Indices) -> None:
        for step in search.steps:
            profiles, noise = _profiles(grey, window, stations, left, step)
            here = find_slots(profiles, noise, step, search.centred_from / stations.scale[left])
            slots.put(left, replace(here, seen=here.seen | slots.seen[left]))
            left = left[~here.found]
            if not left.size:
                break

    def calls() -> Iterator[tuple[Floats, Window, Indices]]:
        for window, members in progress.track(blocks, "Measuring apertures"):
            grey = level.grey(window)
            for some in np.array_split(which[members], len(members) // _STATIONS + 1):
                yield grey, window, some

    list(in_threads(look, calls()))


def _profiles(
    grey: Floats, window: Window, stations: Stations, which: Indices, step: float
) -> tuple[Floats, Floats]:
    """Each station's mean profile, and the noise of that mean."""
    starts = stations.places(which, (np.arange(_PROFILES) + 0.5) / _PROFILES - 0.5)
    reach = stations.scale[which, None] * step * (SAMPLES // 2)
    half = (across(stations.headings(which)) * reach)[:, None]
    rows = sample(grey, window, starts - half, starts + half, SAMPLES)
    changes = np.nan_to_num(np.abs(np.diff(rows[:, :, ::4], axis=1)))
    return rows.mean(axis=1), changes.mean(axis=(1, 2)) / np.sqrt(_PROFILES)


def _beside_another(progress: Progress, stations: Stations, slots: Slots, traces: int) -> Flags:
    """Which stations reach into the slot of another trace."""
    trace, middles = stations.trace, stations.middles
    usual = quantiles(slots.width[slots.found], trace[slots.found], traces, 0.5)
    radius = np.append((np.nan_to_num(usual)[trace] / 2 + 0.35 * STATION_PX) * stations.scale, 0)
    tree = KDTree(middles, balanced_tree=False)
    others = np.append(trace, -1)
    beside = np.zeros(len(trace), bool)
    for some in progress.track(
        np.array_split(np.arange(len(trace)), len(trace) // _CHUNK + 1), "Finding junctions"
    ):
        distance, near = tree.query(
            middles[some], 8, distance_upper_bound=2 * radius.max(), workers=THREADS
        )
        touching = distance < radius[some, None] + radius[near]
        beside[some] = (touching & (others[near] != trace[some, None])).any(axis=1)
    return beside


def _pooled_boxes(apparent: Floats, shapes: Floats, group: Indices, usual: Floats) -> Boxes:
    """One for each trace. One profile is too noisy to show the blur, so a trace's are pooled."""
    typical = np.abs(apparent / usual[group] - 1) <= _TYPICAL
    totals = [np.bincount(group[typical], column) for column in shapes[typical].T]
    pooled = np.stack(totals, axis=1) / np.bincount(group[typical])[:, None]
    chunks = np.array_split(np.arange(len(usual)), len(usual) // _STATIONS + 1)
    fits = [vars(fit_boxes(usual[some], pooled[some])).values() for some in chunks]
    return Boxes(*map(np.concatenate, zip(*fits, strict=True)))
