"""A slot is a dark band with brighter rock on both sides, as a profile across a trace shows it.

Its apparent width is taken at half its depth. Blur widens a narrow slot and makes it paler, so
the true width is found from the profile's shape, as that of a box seen through a Gaussian blur.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from fracture_mapper.tracing.curves import Flags, Floats

SAMPLES = 49
_MIDDLE = SAMPLES // 2
_SEARCH = 7  # samples either side of the line in which the slot's floor may lie
_FIRST_LOOK = 20  # samples either side of the floor in which the rock must come back
_OFF_LINE_PX = 3.0
_LEAST_CONTRAST = 0.12
_LEAST_DEPTH = 6.0  # grey levels
_DEPTH_IN_NOISE = 5.0

# Where a slot's shape is compared, in apparent widths from its middle.
SHAPE_PLACES = np.linspace(0, 1.5, 13)
_BLUR_PX = (0.45, 1.3, 2.3)  # what the pixels alone cause; what is usual at most; the limit
_USUAL_CONTRAST, _CONTRAST_SPREAD = 0.8, 0.15
_INDEPENDENT_PLACES = 7
_SHAPE_TOLERANCE = 0.001


@dataclass(frozen=True)
class Slots:
    found: Flags
    width: Floats  # at half depth, in pixels
    shape: Floats  # the share of the rock's brightness that is missing, at SHAPE_PLACES


def find_slots(profiles: Floats, noise: Floats, step: float) -> Slots:
    """The slot at the middle of each profile, whose samples are `step` pixels apart or NaN."""
    rows = np.arange(len(profiles))
    central = np.nan_to_num(profiles[:, _MIDDLE - _SEARCH : _MIDDLE + _SEARCH + 1], nan=np.inf)
    darkest = central.argmin(axis=1) + _MIDDLE - _SEARCH
    floor = profiles[rows, darkest]
    padded = np.pad(profiles, ((0, 0), (SAMPLES, SAMPLES)), constant_values=np.nan)
    outward = np.array([-1, 1])[:, None, None] * np.arange(_MIDDLE + _SEARCH + 1)
    sides = padded.take((rows * padded.shape[1] + darkest + SAMPLES)[:, None] + outward)
    totals = np.cumsum(sides, axis=2)

    rock = np.fmax.reduce(sides[..., :_FIRST_LOOK], axis=2).min(axis=0) + np.zeros((2, 1))
    walls = _half_depth(sides, floor, rock)
    for _ in range(2):
        # Each side has its own rock, close by, so that shadows and uneven light do not matter.
        width = np.nan_to_num(walls.sum(axis=0)) * step
        start = np.round(np.nan_to_num(walls) + np.minimum(0.8 * width, 3 + width / 8) / step)
        span = np.ceil(np.clip(width / 2, 2, 4) / step)
        rock = (_along(totals, start + span) - _along(totals, start)) / span
        walls = _half_depth(sides, floor, rock)

    width, middle = walls.sum(axis=0), (walls[1] - walls[0]) / 2
    darker = rock.min(axis=0)
    least = np.maximum(np.maximum(_LEAST_CONTRAST * darker, _LEAST_DEPTH), _DEPTH_IN_NOISE * noise)
    off_line = np.abs(darkest + middle - _MIDDLE) - width / 2
    found = (darker - floor > least) & (off_line * step < _OFF_LINE_PX)

    places = (darkest + middle)[found, None] + outward[..., 1:2] * width[found, None] * SHAPE_PLACES
    seen = _between(profiles[found], places.clip(0, SAMPLES - 1))
    shape = np.zeros((len(profiles), len(SHAPE_PLACES)))
    shape[found] = np.nan_to_num(1 - seen / rock[:, found, None]).mean(axis=0)
    return Slots(found, width * step, shape)


def _along(sides: Floats, index: Floats) -> Floats:
    """One sample of each side, and NaN past its end."""
    inside = np.minimum(index, sides.shape[2] - 1).astype(int)
    return np.where(
        index == inside, np.take_along_axis(sides, inside[..., None], 2)[..., 0], np.nan
    )


def _half_depth(sides: Floats, floor: Floats, rock: Floats) -> Floats:
    """How many samples from the floor each side first gets half way up to its rock."""
    level = (floor + rock) / 2
    past = (sides > level[..., None]).argmax(axis=2).astype(float)
    low, high = _along(sides, past - 1), _along(sides, past)
    return np.where(past > 0, past - 1 + (level - low) / np.maximum(high - low, 1e-6), np.nan)


def _between(profiles: Floats, places: Floats) -> Floats:
    before = np.minimum(places.astype(int), SAMPLES - 2)
    index = before + SAMPLES * np.arange(len(profiles))[:, None]
    return profiles.take(index) + (places - before) * (
        profiles.take(index + 1) - profiles.take(index)
    )


def true_widths(apparent: Floats, shapes: Floats) -> Floats:
    """The widths of the sharp slots that blur would turn into these.

    Under heavy blur, a narrow black slot and a wider grey one differ only slightly in shape. Where
    the profile is too rough to tell, the fit leans to a dark slot and to little blur.
    """
    width, blur, templates = _blurred_boxes()
    centred, models = (rows - rows.mean(axis=1, keepdims=True) for rows in (shapes, templates))
    power = np.square(models).sum(axis=1)
    contrast = centred @ models.T / power
    total = np.square(centred).sum(axis=1, keepdims=True)
    misfit = total - np.square(contrast) * power + _SHAPE_TOLERANCE**2 * total + 1e-12
    least, usual, most = _BLUR_PX
    blur_px = apparent[:, None] * blur
    cost = (
        _INDEPENDENT_PLACES * np.log(misfit)
        + np.square((contrast - _USUAL_CONTRAST) / _CONTRAST_SPREAD)
        + np.square(np.maximum(blur_px - usual, 0) / 0.5)
        + 1e4 * (np.maximum(contrast - 1, 0) + np.maximum(blur_px - most, 0))
        + 1e4 * np.maximum(least - blur_px, 0)
    )
    return np.asarray(apparent * width[cost.argmin(axis=1)])


def _blurred_boxes() -> tuple[Floats, Floats, Floats]:
    """Width, blur and shape of boxes of unit contrast whose apparent width is 1."""
    blur = np.geomspace(0.03, 8, 96)[:, None]

    def darkness(places: Floats) -> Floats:
        return np.asarray(ndtr((places + 0.5) / blur) - ndtr((places - 0.5) / blur))

    low, high = np.zeros_like(blur), 1 + 2 * blur
    half = darkness(low) / 2
    for _ in range(24):
        middle = (low + high) / 2
        inside = darkness(middle) > half
        low, high = np.where(inside, middle, low), np.where(inside, high, middle)
    apparent = low + high
    return 1 / apparent[:, 0], (blur / apparent)[:, 0], darkness(apparent * SHAPE_PLACES)
