"""Aperture is the apparent opening of a fracture at the surface, measured across its trace.

The slots are read once to judge the image's detail, and again at that detail where it is coarser
than the pixels. What is too narrow for it, or may be the shadow of a step, is given no width.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import shapely

from fracture_mapper.analysis.aperture.detail import detail_sizes
from fracture_mapper.analysis.aperture.greys import Greys, Level
from fracture_mapper.analysis.aperture.light import Sun, find_sun
from fracture_mapper.analysis.aperture.shadows import Relief, may_be_shadows, widest_openings
from fracture_mapper.analysis.aperture.slot_readings import Search, SlotReadings, read_slots
from fracture_mapper.analysis.aperture.stations import STATION_PX
from fracture_mapper.core.arrays import Flags, Floats, Indices, Shapes, quantiles, sums
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.boxes import OUTWARD, meeting
from fracture_mapper.geometry.vectors import across, norm
from fracture_mapper.io.imagery import Imagery

RESOLUTION_PX = 2.0  # of real detail, as are the sizes below
BLOCK = 2048
_DISTRICT_PX = 3_000_000  # of trace, as 80 megapixels of broken rock have
_JUNCTION_PX = 2 * STATION_PX
_STEPS_PX = (0.5, 1.0, 2.0)  # which reach across a slot of about 60 px
# Wider joints are looked for again in a coarser copy, whose steps reach across about 450 px.
_COARSER, _COARSE_STEPS_PX = 4, (1.0, 2.0, 4.0)
_CENTRED_PX = 60.0  # of the image: in a wider band, the line must run down the middle
_WIDE_PX = 40.0  # the least that the coarser copy is believed for
# A dark patch over this wide, and under this many widths long, is a hollow or a bush, not a joint.
_BROAD_PX, _WIDTHS_LONG = 10.0, 3.0
# A band this many times a slot's width, and this wide, is something else with the slot in it.
_ENCLOSING, _ENCLOSING_PX = 1.5, 8.0


class Opening(IntEnum):
    MEASURED = 0
    BELOW_RESOLUTION = 1
    NO_SLOT = 2  # a step, a shadow's edge, a pale vein, or no imagery
    MAY_BE_SHADOW = 3  # a dark band that a step could have cast, or a hollow


@dataclass(frozen=True)
class Apertures:
    median: Floats  # NaN unless measured
    maximum: Floats
    status: Indices
    limit: Floats  # the narrowest opening that could be measured beside each line


def measure_apertures(
    progress: Progress,
    imagery: Imagery,
    lines: Shapes,
    to_ground: Floats | None = None,
    working_pixel: float = 1.0,
    side: int = BLOCK,
    relief: Relief | None = None,
    to_pixels: Callable[[Shapes], Shapes] | None = None,
) -> Apertures:
    """The opening of each line, which is in the image's pixels, or on the ground with `to_pixels`.

    `to_ground` is the 2 x 2 matrix from (column, row) steps to ground steps. Without it, openings
    are in pixels. `working_pixel` is how many times the image is known to have been enlarged.
    """
    matrix = np.eye(2) if to_ground is None else to_ground
    found = np.empty((4, len(lines)))
    districts = _districts(lines, _pixel(matrix) if to_pixels else 1, _JUNCTION_PX * working_pixel)
    for done, (own, read) in enumerate(districts):
        placed = to_pixels(lines[read]) if to_pixels else lines[read]
        with progress.part(done / len(districts), (done + 1) / len(districts)):
            here = _in_district(progress, imagery, placed, matrix, working_pixel, side, relief)
        found[:, own] = np.array([*vars(here).values()])[:, np.searchsorted(read, own)]
    median, maximum, status, limit = found
    return Apertures(median, maximum, status.astype(int), limit)


def _districts(lines: Shapes, pixel: float, reach: float) -> list[tuple[Indices, Indices]]:
    """The lines in compact groups, each with few enough stations to hold at once.

    Each group is given again with the lines that may meet it, since its junctions must be known.
    """
    groups, lengths = [np.arange(len(lines))], np.nan_to_num(shapely.length(lines)) / pixel
    boxes = shapely.bounds(lines).reshape(-1, 2, 2) / pixel
    corners = np.nan_to_num(boxes[:, 0])
    while lengths.sum() / len(groups) > _DISTRICT_PX and 2 * len(groups) <= len(lines):
        halves = []
        for group in groups:
            longer = np.ptp(corners[group], axis=0).argmax()
            halves += np.array_split(group[np.argsort(corners[group, longer], kind="stable")], 2)
        groups = halves
    districts: list[tuple[Indices, Indices]] = []
    for own in groups:
        others = np.delete(np.arange(len(lines)), own)
        drawn = own[lengths[own] > 0] if len(others) else others
        pairs = meeting(boxes[others], boxes[drawn] + reach * OUTWARD)
        districts.append((own, np.unique(np.concatenate([own, *(others[n] for _, n, _ in pairs)]))))
    return districts


def _in_district(
    progress: Progress,
    imagery: Imagery,
    lines: Shapes,
    matrix: Floats,
    working_pixel: float,
    side: int,
    relief: Relief | None,
) -> Apertures:
    greys = Greys(imagery)
    search = Search(Level(greys, 1, working_pixel > 1), _STEPS_PX, side, _CENTRED_PX)
    with progress.part(0.0, 0.3):
        first = fine = read_slots(progress, search, lines, np.full(len(lines), working_pixel))
    with progress.part(0.3, 0.45):
        detail = detail_sizes(progress, search, first, working_pixel)
    if (detail > working_pixel).any():
        with progress.part(0.45, 0.75):
            fine = read_slots(progress, search, lines, detail, first)

    # A narrow slot that was seen is believed: the dark band around it is only a stain or a shadow.
    least, lengths = RESOLUTION_PX * detail, np.nan_to_num(shapely.length(lines))
    inner = fine.width > np.maximum(_ENCLOSING * first.width, _ENCLOSING_PX * detail)
    width = np.where(inner, first.width, fine.width)
    doubtful = ~(width <= _WIDE_PX / 2 * detail) & (lengths >= _WIDTHS_LONG * _WIDE_PX * detail)
    with progress.part(0.75, 0.9):
        factor = round(working_pixel)
        search = Search(Level(greys, _COARSER * factor), _COARSE_STEPS_PX, side, 0)
        wanted = np.where(doubtful, lines, shapely.LineString())
        coarse = read_slots(progress, search, wanted, detail / factor)
    with progress.part(0.9, 1.0):
        sun = _sun(progress, greys, (fine, coarse), detail)

    wide = (coarse.width >= _WIDE_PX * detail) & (_shortest(coarse.width, detail) <= lengths)
    narrow = _shortest(width, detail) <= lengths
    found = [_judged(each, matrix, least, sun, relief) for each in (coarse, first, fine)]
    # A wide band that may be a shadow gives way to a slot that was seen inside it.
    taken = [wide & (~narrow | (found[0].status == Opening.MEASURED)), narrow & inner, narrow]
    return Apertures(
        np.select(taken, [each.median for each in found], np.nan),
        np.select(taken, [each.maximum for each in found], np.nan),
        np.select(taken, [each.status for each in found], Opening.NO_SLOT),
        found[0].limit,
    )


def _shortest(width: Floats, detail: Floats) -> Floats:
    """The least length of a slot. A line that is in it for less only crosses some other joint."""
    return np.asarray(np.where(width > _BROAD_PX * detail, _WIDTHS_LONG, 1) * width)


def _sun(
    progress: Progress, greys: Greys, readings: tuple[SlotReadings, ...], detail: Floats
) -> Sun | None:
    trace = np.concatenate([each.trace for each in readings])
    if not len(trace):
        return None
    places = np.concatenate([each.bands.middle for each in readings])
    widths = np.concatenate([each.bands.width for each in readings])
    return find_sun(progress, Level(greys, round(np.median(detail[trace]))), places, widths)


def _judged(
    readings: SlotReadings, to_ground: Floats, least: Floats, sun: Sun | None, relief: Relief | None
) -> Apertures:
    """The openings that readings give. Under `least` of the image's pixels they are unresolved."""
    bands, trace, count = readings.bands, readings.trace, len(least)
    shadows = may_be_shadows(bands, sun, relief)
    at_most = np.where(shadows, widest_openings(bands, sun), bands.width)
    usual = quantiles(at_most, trace, count, 0.5)
    shadowed = 2 * sums(trace, shadows, least) > sums(trace, None, least)
    # A long trace may run through a short hollow.
    shadowed |= readings.length < _shortest(readings.width, least / RESOLUTION_PX)
    # A shadow too narrow to measure still shows that no wider opening is there.
    status = np.select(
        [np.isnan(usual), usual < least, shadowed],
        [Opening.NO_SLOT, Opening.BELOW_RESOLUTION, Opening.MAY_BE_SHADOW],
        Opening.MEASURED,
    )
    widths = bands.width * _pixel(to_ground) ** 2 / norm(across(bands.normal) @ to_ground.T)
    median = np.where(status == Opening.MEASURED, quantiles(widths, trace, count, 0.5), np.nan)
    widest = np.maximum(quantiles(_sustained(widths, trace, shadows), trace, count, 1.0), median)
    # A trace that is all junction still has a median, but its widest place means nothing.
    widest = np.where(readings.has_clear, widest, median)
    return Apertures(median, widest, status, least * _pixel(to_ground))


def _pixel(to_ground: Floats) -> float:
    return math.sqrt(abs(np.linalg.det(to_ground)))


def _sustained(widths: Floats, trace: Indices, shadows: Flags) -> Floats:
    """The width that holds over two stations running, so that no pit or shadow is the maximum."""
    widths = np.where(shadows, 0, widths)
    paired = np.minimum(widths, np.roll(widths, -1))
    return np.where(np.diff(trace, append=-1) == 0, paired, 0)
