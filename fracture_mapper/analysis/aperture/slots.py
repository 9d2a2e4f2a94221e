"""A slot is a dark band with brighter rock on both sides, as a profile across a trace shows it.

Its apparent width is taken at half its depth. Blur widens a narrow slot and makes it paler, so
the true width is found from the profile's shape, as that of a box seen through a Gaussian blur.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtr

from fracture_mapper.core.arrays import Flags, Floats, Indices

SAMPLES = 49
_MIDDLE = SAMPLES // 2
_SEARCH = 7  # samples either side of the line in which the slot's floor may lie
_FIRST_LOOK = 20  # samples either side of the floor in which the rock must come back
_OFF_LINE_PX = 3.0
_OFF_CENTRE = 0.3  # of the width; a line along the edge of a shadow is at 0.5
# Blur makes a hairline pale, but a wide pale band is a stain: apparent widths, and least contrasts.
_LEAST_CONTRAST = (5.0, 9.0), (0.12, 0.33)
_LEAST_DEPTH = 6.0  # grey levels
_DEPTH_IN_NOISE = 5.0

# Where a slot's shape is compared, in apparent widths from its middle.
SHAPE_PLACES = np.r_[np.linspace(0, 1.375, 12), 1.6, 1.85, 2.1]
_INSIDE = slice(1, 3)  # the places that span a slot's middle half
_BLUR_PX = (0.25, 1.3, 2.3)  # what the pixels alone cause; what is usual at most; the limit
_USUAL_CONTRAST, _CONTRAST_SPREAD = 0.67, 0.18
_PALE_CONTRAST, _PALE_SPREAD = 0.5, 0.04
_INDEPENDENT_PLACES = 6
_SHAPE_TOLERANCE = 0.01


@dataclass(frozen=True)
class Slots:
    seen: Flags  # whether there is imagery to judge by
    found: Flags
    width: Floats  # at half depth, in pixels
    shape: Floats  # the share of the rock's brightness that is missing, at SHAPE_PLACES
    offset: Floats  # of its middle from the profile's, in pixels
    rock: Floats  # the grey level on each side
    inside: Floats  # the median grey level of its middle half; with no slot, that on the line

    @classmethod
    def none(cls, count: int) -> Slots:
        shape = np.zeros((count, len(SHAPE_PLACES)), np.float16)
        seen, found = np.zeros((2, count), bool)
        width, offset, inside = np.zeros((3, count), np.float32)
        return cls(seen, found, width, shape, offset, np.zeros((count, 2), np.float32), inside)

    def take(self, which: Flags) -> Slots:
        return Slots(*(values[which] for values in vars(self).values()))

    def put(self, which: Indices | Flags, others: Slots) -> None:
        for name, values in vars(self).items():
            values[which] = getattr(others, name)


@dataclass(frozen=True)
class Boxes:
    """The sharp slots that blur would turn into some profiles."""

    width: Floats
    blur: Floats  # the most likely, with no leaning towards a sharp image
    filling: Floats  # the share of a slot's darkness that blur leaves in its middle half


def find_slots(profiles: Floats, noise: Floats, step: float, centred_from: Floats) -> Slots:
    """The slot at the middle of each profile, whose samples are `step` pixels apart or NaN.

    The line may run just beside its slot, but must be in the middle of one that is as many
    pixels wide as `centred_from`.
    """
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
        width = walls.sum(axis=0) * step
        start = np.round(walls + np.minimum(0.8 * width, 3 + width / 8) / step)
        span = np.ceil(np.clip(width / 2, 2, 4) / step)
        rock = (_along(totals, start + span) - _along(totals, start)) / span
        walls = _half_depth(sides, floor, rock)

    width, middle = walls.sum(axis=0), (walls[1] - walls[0]) / 2
    darker = rock.min(axis=0)
    contrast = np.interp(width * step, *_LEAST_CONTRAST)
    least = np.maximum(np.maximum(contrast * darker, _LEAST_DEPTH), _DEPTH_IN_NOISE * noise)
    allowed = np.where(
        width * step < centred_from, width / 2 + _OFF_LINE_PX / step, _OFF_CENTRE * width
    )
    found = (darker - floor > least) & (np.abs(darkest + middle - _MIDDLE) < allowed)

    places = (darkest + middle)[found, None] + outward[..., 1:2] * width[found, None] * SHAPE_PLACES
    seen = _between(profiles[found], places.clip(0, SAMPLES - 1))
    shape = np.zeros((len(profiles), len(SHAPE_PLACES)))
    shape[found] = np.nan_to_num(1 - seen / rock[:, found, None]).mean(axis=0)
    inside = profiles[:, _MIDDLE].copy()
    inside[found] = np.median(np.hstack(list(seen[..., _INSIDE])), axis=1)
    offset, whole = (darkest + middle - _MIDDLE) * step, np.isfinite(profiles).all(axis=1)
    return Slots(found | whole, found, width * step, shape, offset, rock.T, inside)


def _along(sides: Floats, index: Floats) -> Floats:
    """One sample of each side, and NaN past its end."""
    inside = np.fmin(index, sides.shape[2] - 1).astype(int)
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
    """Catmull-Rom interpolation: straight lines between samples would hide the shape."""
    before = places.astype(int)
    first = SAMPLES * np.arange(len(profiles))[:, None]
    a, b, c, d = (profiles.take(first + (before + k).clip(0, SAMPLES - 1)) for k in (-1, 0, 1, 2))
    t = places - before
    bend = 2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)
    return np.asarray(b + t / 2 * (c - a + t * bend))


def fit_boxes(apparent: Floats, shapes: Floats) -> Boxes:
    """Of slots with these apparent widths and shapes.

    Under heavy blur, a narrow black slot and a wider grey one differ only slightly in shape. Where
    the profile is too rough to tell, the fit leans to a dark slot and to little blur.
    """
    width, blur, templates, stretches = _blurred_boxes()
    centred, models, slack = (
        rows - rows.mean(axis=1, keepdims=True) for rows in (shapes, templates, stretches)
    )
    power = np.square(models).sum(axis=1)
    contrast = centred @ models.T / power
    # A small error in the apparent width stretches the shape, and is not held against a fit.
    slack -= models * ((slack * models).sum(axis=1) / power)[:, None]
    excused = np.square(centred @ slack.T) / np.square(slack).sum(axis=1)
    total = np.square(centred).sum(axis=1, keepdims=True)
    misfit = total * (1 + _SHAPE_TOLERANCE**2) - np.square(contrast) * power - excused + 1e-12
    least, usual, most = _BLUR_PX
    blur_px = apparent[:, None] * blur
    cost = (
        _INDEPENDENT_PLACES * np.log(misfit)
        + np.square((contrast - _USUAL_CONTRAST) / _CONTRAST_SPREAD)
        + np.square(np.maximum(_PALE_CONTRAST - contrast, 0) / _PALE_SPREAD)
        + 1e4 * (np.maximum(contrast - 1, 0) + np.maximum(least - blur_px, 0))
    )
    sharp = np.square(np.maximum(blur_px - usual, 0) / 0.5) + 1e4 * np.maximum(blur_px - most, 0)
    free, belief = _beliefs(cost), _beliefs(cost + sharp)
    filling = belief @ templates[:, _INSIDE].mean(axis=1)
    return Boxes(apparent * (belief @ width), apparent * (free @ blur), filling)


def _beliefs(cost: Floats) -> Floats:
    belief = np.exp((cost.min(axis=1, keepdims=True) - cost) / 2)
    return np.asarray(belief / belief.sum(axis=1, keepdims=True))


@cache
def _blurred_boxes() -> tuple[Floats, Floats, Floats, Floats]:
    """Boxes of unit contrast and apparent width: their width, blur, shape and its stretch."""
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
    shape = darkness(apparent * SHAPE_PLACES)
    stretch = darkness(apparent * SHAPE_PLACES * 1.01) - shape
    return 1 / apparent[:, 0], (blur / apparent)[:, 0], shape, stretch
